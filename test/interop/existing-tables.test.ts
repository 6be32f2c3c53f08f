// Tables that other engines made, after geoberg has rewritten their manifests, their files or their history.
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { listLiveFiles, readSnapshotManifests } from '../../lib/iceberg/live-files.js'
import { getPartitionSpec } from '../../lib/iceberg/partition.js'
import { clean, query, register, rollback } from '../../lib/index.js'
import { corpus } from '../support/corpus.js'
import { ICEBERG_TABLES, readCorpusMetadata } from '../support/iceberg-corpus.js'
import { createTargetTable, expectRows } from './support/source-fixture.js'

const POINT = `concat('POINT (', id % 97, ' ', id % 89, ')')`
const countRows = async (table, where) => (await query(table.context, { table: table.name, where })).count()
const countSparkRows = async (table, where = 'true') =>
  Number((await table.runSparkSql(`SELECT count(*) AS n FROM lake.places WHERE ${where}`)).rows[0].n)

describe.skipIf(!corpus)('a corpus table that was registered away from its location', () => {
  test.each(Object.entries(ICEBERG_TABLES))('%s has %i rows in another engine', async (name, expectedRowCount) => {
    const table = await createTargetTable()
    await register(table.context, { table: table.name, metadataLocation: readCorpusMetadata(name) })
    const { location } = (await table.load()).metadata
    expect(location).toBe(table.context.catalog.getTableLocation(table.name))
    // Spark has no time type. The filter keeps it from counting from the manifests alone.
    const rowCount =
      name === 'column-defaults' ? (await table.read('DuckDB')).rows.length : await countSparkRows(table, '_pos >= 0')
    expect(rowCount).toBe(expectedRowCount)
  })
})

test.each([1, 2])(
  'a v%i table with every transform and evolved specs is filtered and clustered as Spark has it',
  async (version) => {
    const table = await createTargetTable()
    const insertRows = (firstId) =>
      table.runSparkSql(`INSERT INTO lake.places SELECT id, concat('é', id % 3, 'x'), id % 5 * -1.25, date_add(DATE '1969-12-30', CAST(id % 4 AS int)),
      if(id % 7 = 0, NULL, timestamp_seconds(id % 3 * 3000 - 3000)), ${POINT} FROM range(${firstId}, ${firstId + 24})`)
    const alterTable = async (...changes) => {
      for (const change of changes) await table.runSparkSql(`ALTER TABLE lake.places ${change}`)
    }
    await table.runSparkSql(`CREATE TABLE lake.places (id int, name string, price decimal(5, 2), opened date, seen timestamp, geometry string)
    USING iceberg PARTITIONED BY (truncate(10, id), years(opened), price) TBLPROPERTIES ('format-version' = '${version}')`)
    await insertRows(-12)
    await alterTable('DROP PARTITION FIELD price', 'DROP PARTITION FIELD years(opened)', 'ALTER COLUMN id TYPE bigint')
    await alterTable(
      'ADD PARTITION FIELD bucket(2, name)',
      'ADD PARTITION FIELD hours(seen)',
      'ALTER COLUMN price TYPE decimal(20, 2)',
    )
    await insertRows(100)
    await alterTable(
      'DROP PARTITION FIELD hours(seen)',
      'DROP PARTITION FIELD bucket(2, name)',
      'RENAME COLUMN geometry TO shape',
    )
    await alterTable(
      'ADD PARTITION FIELD months(opened)',
      'ADD PARTITION FIELD days(seen)',
      'ADD PARTITION FIELD truncate(2, name)',
    )
    await insertRows(200)
    const { rows } = await table.read('Iceberg Java')
    const filters = [
      'id < 3',
      'price = -2.5',
      `name = 'é1x'`,
      `opened >= '1970-01-01'`,
      `seen < '1970-01-01 00:00:00Z'`,
      'seen is null',
    ]
    const expected = []
    for (const where of filters) expected.push(await countSparkRows(table, where))
    expect(Math.min(...expected)).toBeGreaterThan(0)

    const jobs = [
      () => table.sync({ havasuBounds: true }),
      () => table.cluster({ havasuBounds: false, bboxColumns: true }),
    ]
    for (const job of jobs) {
      expect(await job()).toMatchObject({ changed: true, rows: 72, geometry: { shape: 'wkt' } })
      await expectRows(table, rows, ['Iceberg Java'])
      for (const [index, where] of filters.entries()) {
        expect([await countRows(table, where), await countSparkRows(table, where)], where).toEqual([
          expected[index],
          expected[index],
        ])
      }
    }
    const { metadata } = await table.load()
    const { data } = await listLiveFiles(table.context.storage, metadata)
    const transforms = new Set(
      data.flatMap((file) => getPartitionSpec(metadata, file.specId).fields.map((field) => field.transform)),
    )
    expect([...transforms]).toEqual(
      expect.arrayContaining(['identity', 'bucket[2]', 'truncate[2]', 'year', 'month', 'day', 'hour']),
    )
  },
)

test("a v3 table keeps its row lineage and loses its deleted rows, whatever Spark's deletion vectors hold", async () => {
  const table = await createTargetTable()
  await table.runSparkSql(`CREATE TABLE lake.places USING iceberg
    TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')
    AS SELECT id, ${POINT} AS geometry FROM range(0, 270000, 1, 1)`)
  // Each 65,536 positions are one container: an array, a bitset, runs, and so on.
  await table.runSparkSql(
    'DELETE FROM lake.places WHERE id % 5000 = 1 OR id BETWEEN 65536 AND 131071 AND id % 3 = 0 OR id BETWEEN 140000 AND 200000',
  )
  await table.runSparkSql(`UPDATE lake.places SET geometry = 'POINT (0 0)' WHERE id = 2`)
  const computeDigest = async () =>
    (
      await table.runSparkSql(
        'SELECT count(*) AS n, count(DISTINCT _row_id) AS ids, sum(hash(id, geometry, _row_id, _last_updated_sequence_number)) AS sum FROM lake.places',
      )
    ).rows[0]
  const before = await computeDigest()
  expect(await table.sync()).toMatchObject({ rows: Number(before.n), geometry: { geometry: 'wkt' } })
  await table.cluster({ bboxColumns: true })
  expect(await computeDigest()).toEqual(before)
  const { metadata } = await table.load()
  expect((await listLiveFiles(table.context.storage, metadata)).deletes).toEqual([])
  expect(JSON.stringify(metadata.schemas)).not.toContain('havasu')

  await table.runSparkSql(`INSERT INTO lake.places VALUES (-1, 'POINT (1 1)', NULL, NULL, NULL, NULL)`)
  expect(await computeDigest()).toMatchObject({ n: `${Number(before.n) + 1}`, ids: `${Number(before.n) + 1}` })
})

test.each([
  ['snappy', 'snappy'],
  ['zstd', 'zstandard'],
  ['uncompressed', 'null'],
])('manifests that Spark writes as %s are read', async (codec, headerCodec) => {
  const table = await createTargetTable()
  await table.runSparkSql(`CREATE TABLE lake.places USING iceberg TBLPROPERTIES ('write.manifest.compression-codec' = '${codec}')
    AS SELECT id, ${POINT} AS geometry FROM range(50)`)
  const [{ location }] = await readSnapshotManifests(table.context.storage, (await table.load()).metadata)
  expect(readFileSync(location, 'latin1')).toMatch(new RegExp(`avro.codec.${headerCodec}`, 's'))
  expect(await countRows(table)).toBe(50)
})

test('other engines read and write a table after a rollback and a clean', async () => {
  const table = await createTargetTable()
  const options = { table: table.name }
  await table.runSparkSql(`CREATE TABLE lake.places USING iceberg AS SELECT id, ${POINT} AS geometry FROM range(50)`)
  await table.sync()
  await table.cluster({ bboxColumns: true })
  const { rows } = await table.read('Iceberg Java')
  await table.runSparkSql('DELETE FROM lake.places WHERE id < 10')
  await table.cluster({ all: true })
  await rollback(table.context, options)
  await rollback(table.context, options)
  const cleaned = await clean(table.context, { ...options, olderThanMs: 0 })
  expect(cleaned).toMatchObject({ rows: 50, expiredSnapshots: 3 })
  expect(cleaned.removedFiles).toBeGreaterThan(0)
  await expectRows(table, rows)
  await table.runSparkSql('INSERT INTO lake.places VALUES (50, NULL, NULL, NULL, NULL, NULL)')
  await expectRows(table, [...rows, { id: '50' }])
})
