import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { copyBytes } from '../../../lib/common/bytes.js'
import { createTextConstant, TextBuffer } from '../../../lib/common/text-buffer.js'
import { connect, query } from '../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { collectItems } from '../../support/tables.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const ROW_COUNT = 12_000
const COLUMN_TYPES = {
  id: 'BIGINT',
  seen: 'TIMESTAMP',
  kind: 'VARCHAR',
  note: 'VARCHAR',
  items: 'STRUCT(a INT, b VARCHAR[])[]',
}
const directory = createTempDirectory()
const source = join(directory, 'source.parquet')

beforeAll(() =>
  duckdb(`COPY (
    SELECT i * 1000003 - 5000000 AS id,
      make_timestamp((hash(i) % 8000000000000000)::BIGINT // if(i % 2 = 0, 1, 1000000) * if(i % 2 = 0, 1, 1000000) - 2000000000000000) AS seen,
      [NULL, 'a,b', 'c"d', 'é'][1 + (hash(i, 1) % 4)::INT] AS kind,
      repeat('x', 1 + (hash(i, 2) % 200)::INT) || i AS note,
      if(i % 5 = 0, NULL, [if(k = 2, NULL, {a: i + k, b: if(k = 1, NULL, ['p', NULL, 'q' || k][:i % 4])}) FOR k IN range(i % 7)])::${COLUMN_TYPES.items} AS items,
      if(i % 11 = 0, NULL, 'POINT (' || i % 170 || '.5 ' || i % 80 || ')')::GEOMETRY AS g
    FROM range(${ROW_COUNT}) t(i)
  ) TO ${quoteSqlString(source)}`),
)

/** Exports `source` to a file, and returns its quoted path and the number of chunks. */
async function exportSource(format) {
  const result = await query(await connect({ warehouse: createTempDirectory() }), { table: source })
  const chunks = await collectItems(result.encode(format))
  const path = join(directory, `output.${format}`)
  writeFileSync(path, Buffer.concat(chunks))
  return { path: quoteSqlString(path), chunkCount: chunks.length }
}

const computeDigest = (relation, expressions) =>
  duckdb(`SELECT count(*) AS rowCount, sum(hash(${expressions})) AS hash FROM ${relation}`)
const formatColumns = (types) => `{${Object.entries(types).map(([name, type]) => `${name}: '${type}'`)}}`
const ATTRIBUTES = Object.keys(COLUMN_TYPES).join()

test('DuckDB reads the rows of the source from NDJSON of many blocks', async () => {
  const { path, chunkCount } = await exportSource('ndjson')
  const columns = formatColumns({ ...COLUMN_TYPES, g: 'STRUCT(type VARCHAR, coordinates DOUBLE[])' })
  const wkt = `'POINT (' || g.coordinates[1] || ' ' || g.coordinates[2]::INT || ')'`

  expect(chunkCount).toBeGreaterThan(5)
  expect(await computeDigest(`read_json(${path}, columns = ${columns})`, `${ATTRIBUTES}, ${wkt}`)).toEqual(
    await computeDigest(quoteSqlString(source), `${ATTRIBUTES}, g::VARCHAR`),
  )
})

test('DuckDB reads the rows of the source from CSV of many blocks', async () => {
  const { path } = await exportSource('csv')
  const columns = formatColumns({ ...COLUMN_TYPES, items: 'JSON', g: 'VARCHAR' })
  const rows = `(SELECT * REPLACE (items::${COLUMN_TYPES.items} AS items) FROM read_csv(${path}, header = true, columns = ${columns}))`

  expect(await computeDigest(rows, `${ATTRIBUTES}, g`)).toEqual(
    await computeDigest(quoteSqlString(source), `${ATTRIBUTES}, g::VARCHAR`),
  )
})

test('each bound of the covering of points is a coordinate', async () => {
  const { path } = await exportSource('geoparquet')
  const coordinates = `regexp_extract_all(g::VARCHAR, '[\\d.]+')::DOUBLE[]`

  expect(await computeDigest(`read_parquet(${path})`, 'id, bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax')).toEqual(
    await computeDigest(
      `(SELECT id, ${coordinates} AS c FROM ${quoteSqlString(source)})`,
      'id, c[1], c[2], c[1], c[2]',
    ),
  )
})

test('bytes that are copied as doubles keep the bits of a NaN', () => {
  const nanBytes = fc.array(fc.constantFrom(0x7f, 0xff, 0xf0, 0xf1, 0, 1), { maxLength: 160, size: 'max' })
  const property = fc.property(nanBytes, (values) => {
    const { buffer: memory, length } = Uint8Array.from(values)
    const target = new Uint8Array(length)
    copyBytes(new DataView(memory), 0, length, new DataView(target.buffer), 0)
    expect([...target]).toEqual(values)

    const buffer = new TextBuffer()
    buffer.writeBytes(new DataView(memory), 0, length)
    buffer.writeRanges(Int32Array.of(0, length, 0, length), 0, 2, createTextConstant(','))
    expect([...buffer.takeBytes(length)]).toEqual([...values, 0x2c, ...values])
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})
