import { expect, test } from 'vitest'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createPoints, createSourceFixture } from '../../../support/source-fixture.js'

/** The values of each file. DuckDB shreds a file by its most frequent structure, and stores the rest in `value`. */
const FILES = [
  [`{a: 1, b: 'x'}`, `{a: 'text', b: 'y', c: [true]}`, `{a: 2, b: NULL}`, '7', 'NULL'],
  [`{a: 'q', A2: {'é': [1.5, NULL]}}`, `{a: 'r', A2: {'é': []}}`],
  [
    `{i8: -1::TINYINT, i16: 300::SMALLINT, i64: -5000000000, f: 0.1::FLOAT, d: 0.1::DOUBLE, yes: true, no: false,
      d8: -1.25::DECIMAL(12, 2), d16: -1.25::DECIMAL(30, 2), day: DATE '1960-01-02', time: TIME '01:02:03',
      local: TIMESTAMP '2020-01-02 03:04:05', instant: TIMESTAMPTZ '2020-01-02 03:04:05+00',
      nanos: TIMESTAMP_NS '2020-01-02 03:04:05.000000006', bytes: '\\xFF'::BLOB,
      uuid: '00112233-4455-6677-8899-aabbccddeeff'::UUID}`,
  ],
  ['3', '4', `'s'`],
  [`[{a: 1}, NULL]`],
]

test('variants keep their values and types, however each file shreds them', async () => {
  const fixture = await createSourceFixture()
  for (const [index, values] of FILES.entries()) {
    const selects = values.map((value, row) => createPoints(10 * index + row, 1, `, (${value})::VARIANT AS v`))
    await fixture.writeParquet(`${index}.parquet`, selects.join(' UNION ALL '))
    if (index === 1) await fixture.migrate()
  }
  await fixture.sync()
  const describe = (variant) => `id, (${variant})::JSON::VARCHAR AS json, variant_typeof(${variant}) AS type`
  const expected = await duckdb(
    `SELECT ${describe('v')} FROM ${quoteSqlString(`${fixture.source}/*.parquet`)} ORDER BY id`,
  )
  expect(expected).toHaveLength(FILES.flat().length)
  expect(await fixture.readRows(describe('variant_bytes_to_variant(v.metadata || v.value)'))).toEqual(expected)
  expect((await fixture.readFields())[2]).toMatchObject({
    doc: 'Parquet variant',
    type: { fields: [{ name: 'metadata' }, { name: 'value' }] },
  })
})
