import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, migrate, query } from '../../../../lib/index.js'
import { buildLeaves } from '../../../../lib/parquet/schema.js'
import { getChunkStatistics } from '../../../../lib/parquet/statistics.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { writeParquet } from '../../../support/query-sources.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

/**
 * What pyarrow 10.0.1 writes for a column `kind` of two chunks, [cafe, bar] and [zoo, museum], that share a dictionary.
 * Its statistics have the max `cafe`.
 */
const ARROW_10_FILE = `
UEFSMRUEFUAVQkwVCBUAEgAAIDgEAAAAY2FmZQMAAABiYXIBBzB6b28GAAAAbXVzZXVtFQAVFBUYLBUIFRAVBhUGHDYAKARjYWZlGANiYXIAAAAKJAIA
AAAIAQID5AAmvgEcFQwZNRAABhkYBGtpbmQVAhYIFrABFrYBJmYmCBw2ACgEY2FmZRgDYmFyABksFQQVABUCABUAFRAVAgAAABUEGSw1ABgGc2NoZW1h
FQIAFQwlAhgEa2luZCUATBwAAAAWCBkcGRwmvgEcFQwZNRAABhkYBGtpbmQVAhYIFrABFrYBJmYmCBw2ACgEY2FmZRgDYmFyABksFQQVABUCABUAFRAV
AgAAABawARYIJggWtgEUAAAZHBgMQVJST1c6c2NoZW1hGMwBLy8vLy81QUFBQUFRQUFBQUFBQUtBQXdBQmdBRkFBZ0FDZ0FBQUFBQkJBQUVBQUFBdVAv
Ly93UUFBQUFCQUFBQUZBQUFBQkFBR0FBSUFBWUFCd0FNQUJBQUZBQVFBQUFBQUFBQkJSUUFBQUJFQUFBQUlBQUFBQVFBQUFBQUFBQUFCQUFBQUd0cGJt
UUFBQUFBQ0FBSUFBQUFCQUFJQUFBQURBQUFBQWdBREFBSUFBY0FDQUFBQUFBQUFBRWdBQUFBQkFBRUFBUUFBQUE9ABggcGFycXVldC1jcHAtYXJyb3cg
dmVyc2lvbiAxMC4wLjEZHBwAAAB+AQAAUEFSMQ==`

test('the text bounds of Arrow 10, which can omit values, skip no row', async () => {
  const table = join(createTempDirectory(), 'kinds.parquet')
  writeFileSync(table, Buffer.from(ARROW_10_FILE, 'base64'))
  const context = await connect({ warehouse: createTempDirectory() })
  expect(await (await query(context, { table, where: "kind = 'zoo'" })).count()).toBe(1)
  expect(await (await query(context, { table, where: "kind <= 'cafe'" })).count()).toBe(2)
})

test('such a file is converted, so that DuckDB skips no row either', async () => {
  const [source, warehouse] = [createTempDirectory(), createTempDirectory()]
  writeFileSync(join(source, 'kinds.parquet'), Buffer.from(ARROW_10_FILE, 'base64'))
  await writeParquet(join(source, 'points.parquet'), `select 'cafe' as kind, 'POINT (1 2)' as geometry`)
  const countMatches = (directory) =>
    duckdb(
      `select count(*)::int as n from read_parquet(${quoteSqlString(`${directory}/**/*.parquet`)}) where kind = 'zoo'`,
    )

  const { conversion } = await migrate(await connect({ warehouse }), { source, table: 'db.t' })

  expect(conversion).toMatchObject({ files: 1, reasons: [{ reason: expect.stringContaining('kind is categorical') }] })
  expect([await countMatches(source), await countMatches(warehouse)]).toEqual([[{ n: 0 }], [{ n: 1 }]])
})

test.each([
  ['parquet-cpp version 1.5.1-SNAPSHOT', undefined],
  ['parquet-cpp-arrow version 5.0.0', undefined],
  ['parquet-cpp-arrow version 6.0.0', 0],
  ['parquet-mr version 1.12.0', 0],
])('a null count of 0 for text by %s is read as %s', (createdBy, expected) => {
  const [leaf] = buildLeaves({ kind: 'struct', fields: [{ name: 'kind', type: { kind: 'string' }, required: false }] })
  const chunk = { entryCount: 4, statistics: { nullCount: 0 } }
  expect(getChunkStatistics({ createdBy }, leaf, chunk).nullCount).toBe(expected)
})
