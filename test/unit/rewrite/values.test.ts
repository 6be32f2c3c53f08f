import fc from 'fast-check'
import { expect, it } from 'vitest'
import { mapFields } from '../../../lib/types/map-fields.js'
import { duckdb, quoteSqlString, readRowsWithDuckdb } from '../../support/duckdb.js'
import {
  createUniformRandom,
  encodeWkb,
  formatPoint,
  generateRandomColumns,
  writeParquet,
} from '../../support/random-tables.js'
import { rewriteFiles } from '../../support/rewrite.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const wktSql = `CASE WHEN i % 50 = 0 THEN NULL WHEN i % 50 = 1 THEN 'POINT EMPTY' ELSE ${formatPoint(createUniformRandom(1), createUniformRandom(2))} END`

it('keeps every value of random nested schemas, with and without a spill', async () => {
  const spilled = new Set()
  const options = fc.constantFrom(
    'COMPRESSION snappy',
    'COMPRESSION zstd, PARQUET_VERSION v2',
    'DICTIONARY_SIZE_LIMIT 0',
  )
  const property = fc.asyncProperty(
    generateRandomColumns,
    options,
    fc.boolean(),
    fc.boolean(),
    async (columns, option, hasLowMemory, isWkt) => {
      const select = (from, to) =>
        `SELECT i, ${isWkt ? wktSql : encodeWkb(wktSql)} AS g, ${columns} FROM range(${from}, ${to}) t(i)`
      const sources = [
        await writeParquet(`${createTempDirectory()}/a.parquet`, select(0, 2500), `${option}, ROW_GROUP_SIZE 2048`),
        await writeParquet(`${createTempDirectory()}/b.parquet`, select(2500, 2600)),
      ]
      const rewriteOptions = { rowGroupRows: 300, memoryBytes: hasLowMemory ? 2 ** 20 : undefined }
      const { paths, plan } = await rewriteFiles(sources, {
        geometry: 'g',
        encoding: isWkt ? 'wkt' : 'wkb',
        rewriteOptions,
      })
      spilled.add(plan.scatters.length > 0)
      expect((await readRowsWithDuckdb(paths)).sort()).toEqual((await readRowsWithDuckdb(sources)).sort())
    },
  )
  await fc.assert(property, { seed: 11, numRuns: Number(process.env.GEOBERG_RUNS ?? 25), endOnFailure: true })
  expect(spilled).toEqual(new Set([true, false]))
})

it('writes statistics that never make DuckDB miss a row', async () => {
  const columns = {
    big: '(hash(i)::HUGEINT - 9223372036854775808)::BIGINT',
    wide: '((hash(i)::HUGEINT - 9223372036854775808) * 999)::DECIMAL(30, 3)',
    text: "repeat(['é', 'z', '\u{10FFFF}', '~'][1 + i % 4], 30 + i % 5) || i",
    blob: "unhex(repeat('ff', i % 40) || md5(i::VARCHAR))",
    ratio: "CASE WHEN i % 90 = 0 THEN 'nan'::DOUBLE WHEN i % 7 = 0 THEN '-0.0'::DOUBLE ELSE i % 3 END",
    small: '((hash(i) % 4294967296)::BIGINT - 2147483648)::INT',
  }
  const select = Object.entries(columns).map(([name, sql]) => `${sql} AS ${name}`)
  const source = await writeParquet(`${createTempDirectory()}/a.parquet`, `SELECT i, ${select} FROM range(200) t(i)`)
  const { paths } = await rewriteFiles([source], { rewriteOptions: { rowGroupRows: 4 } })
  for (const [name, sql] of Object.entries(columns)) {
    for (const i of [0, 2, 7, 39, 90, 123, 198]) {
      const queryMatches = (path) =>
        duckdb(
          `SELECT i FROM ${quoteSqlString(path)} WHERE ${name} = ${sql.replace(/\bi\b/g, `${i}::BIGINT`)} ORDER BY i`,
        )
      const found = await queryMatches(paths[0])
      expect(found).toContainEqual({ i: String(i) })
      if (name !== 'ratio') expect(found).toEqual(await queryMatches(source))
    }
  }
})

it('keeps invalid UTF-8 byte for byte', async () => {
  const source = await writeParquet(
    `${createTempDirectory()}/a.parquet`,
    "SELECT unhex('ff' || md5(i::VARCHAR)) AS text FROM range(9) t(i)",
  )
  const castTo = (kind) => (schema) => ({ ...schema, fields: [{ ...schema.fields[0], type: { kind } }] })
  const asText = await rewriteFiles([source], { reshape: castTo('string') })
  const asBinary = await rewriteFiles(asText.paths, { reshape: castTo('binary') })
  expect(asText.outputFiles[0].lowerBounds.size).toBe(0)
  expect(await readRowsWithDuckdb(asBinary.paths)).toEqual(await readRowsWithDuckdb([source]))
})

it('fills in, reorders and widens the columns of older files', async () => {
  const directory = createTempDirectory()
  const sources = [
    await writeParquet(
      `${directory}/new.parquet`,
      "SELECT 1::BIGINT AS n, 0.5::DOUBLE AS f, 1.5::DECIMAL(20, 2) AS d, [{a: 1, b: ['x']}] AS l, 'y' AS added",
    ),
    await writeParquet(
      `${directory}/old.parquet`,
      `SELECT * FROM (VALUES ([{a: 2}, NULL], -7.25::DECIMAL(5, 2), 2.5::FLOAT, -3), ([], NULL, NULL, 4), (NULL, 0, 0, NULL)) t(l, d, f, n)`,
    ),
  ]
  const { paths } = await rewriteFiles(sources, {
    reshape: (schema) => mapFields(schema, (field) => ({ ...field, required: false })),
  })
  expect((await readRowsWithDuckdb(paths)).map((row) => JSON.parse(row))).toEqual([
    { n: 1, f: 0.5, d: 1.5, l: [{ a: 1, b: ['x'] }], added: 'y' },
    { n: -3, f: 2.5, d: -7.25, l: [{ a: 2, b: null }, null], added: null },
    { n: 4, f: null, d: null, l: [], added: null },
    { n: null, f: 0, d: 0, l: null, added: null },
  ])
})

it('rejects a cast that would lose part of a value, naming the row, unless the loss is accepted', async () => {
  const source = await writeParquet(
    `${createTempDirectory()}/a.parquet`,
    "SELECT unnest([NULL, '2020-01-01 00:00:00.000001', '1960-01-01 00:00:00.000001999'])::TIMESTAMP_NS AS t",
  )
  const reshape = (schema) => ({
    ...schema,
    fields: [{ ...schema.fields[0], type: { kind: 'timestamp', unit: 'us', utc: false } }],
  })
  await expect(rewriteFiles([source], { reshape })).rejects.toMatchObject({
    code: 'LOSSY_CONVERSION',
    context: { file: source, column: 't', row: 2 },
  })
  const { paths } = await rewriteFiles([source], { reshape, target: { losses: ['sub-microsecond'] } })
  expect((await readRowsWithDuckdb(paths)).at(-1)).toBe('{"t":"1960-01-01 00:00:00.000001"}')
})
