import { expect, test } from 'vitest'
import { createPostgresEncoding } from '../../../lib/formats/output/postgres.js'
import { shredRows } from '../../../lib/parquet/shred.js'
import { parseGlueType } from '../../../lib/types/glue.js'
import { collectItems } from '../../support/tables.js'

/** Returns the COPY lines of a column `v` of `type` with `values`. */
async function writeLines(type, ...values) {
  const schema = { kind: 'struct', fields: [{ name: 'v', type, required: false }] }
  const batch = {
    rowCount: values.length,
    columns: shredRows(
      schema,
      values.map((v) => ({ v })),
    ),
  }
  const encoding = createPostgresEncoding({ table: 'db.t', schema, geometry: [], readBatches: () => [batch] })
  return Buffer.concat((await collectItems(encoding.encodeParts())).flatMap(({ buffers }) => buffers)).toString()
}

const buildNestedListType = (depth) => parseGlueType(`${'array<'.repeat(depth)}string${'>'.repeat(depth)}`)

test('nesting deeper than 12 levels is rejected, since each level doubles the quoting', async () => {
  expect(await writeLines(buildNestedListType(12), [])).toBe('{}\n')
  await expect(writeLines(buildNestedListType(13), [])).rejects.toMatchObject({
    code: 'UNSUPPORTED_TYPE',
    context: { column: 'v', option: 'columns' },
  })
})

test('nanoseconds are written only where Postgres would not round them', async () => {
  const type = { kind: 'timestamp', unit: 'ns', utc: false }
  expect(await writeLines(type, 1000n)).toBe('1970-01-01T00:00:00.000001000\n')
  await expect(writeLines(type, 1001n)).rejects.toMatchObject({
    code: 'LOSSY_CONVERSION',
    message: expect.stringContaining('00.000001001'),
  })
})

test('text in an array is quoted, and escaped for the array and for COPY', async () => {
  expect(await writeLines(buildNestedListType(1), ['a-1', 'Null', null, '', 'a"\\\tb'], null)).toBe(
    `${String.raw`{"a-1","Null",NULL,"","a\\"\\\\\tb"}`}\n\\N\n`,
  )
})

test('the default table is the last part of a nested name', async () => {
  const schema = parseGlueType('struct<v:int>')
  const [header] = await collectItems(createPostgresEncoding({ table: 'a.b.t', schema, geometry: [] }).writeFile([]))
  expect(header).toMatch(/COPY "?t"? /)
})
