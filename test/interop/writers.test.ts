// Iceberg Java and Spark change tables in the directory catalog, which they know as the Hadoop catalog.
import { existsSync, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { createInterruptingContext, getGeometryTags } from './support/interference.js'
import { createPlacesSource, createTargetTable, expectRows, SMALL_FILES } from './support/source-fixture.js'

const MERGE_ON_READ = `TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')`
const COMPACT = `CALL system.rewrite_data_files(table => 'lake.places', options => map('rewrite-all', 'true'))`

async function createMigratedTable(options = {}) {
  const places = createPlacesSource()
  const files = [await places.add(150), await places.add(150)]
  const table = await createTargetTable()
  await table.migrate(places.directory, options)
  return { table, places, files }
}

/** A table that Spark made, tagged in place. */
async function createSparkTable() {
  const places = createPlacesSource()
  const files = [await places.add(150), await places.add(150)]
  const table = await createTargetTable()
  const [first, second] = files.map((file) => `SELECT * FROM parquet.\`${file}\``)
  await table.runSparkSql(`CREATE TABLE lake.places USING iceberg AS ${first}`)
  await table.runSparkSql(`INSERT INTO lake.places ${second}`)
  expect((await table.sync()).geometry).toEqual({ geometry: 'wkb' })
  return { table, places, files }
}

describe.each([
  ['a target table', createMigratedTable],
  ['a user-managed table of Spark', createSparkTable],
])('%s', (_, createFixture) => {
  test('gets its tag back after a Java commit, under a new name too, and then sync changes nothing', async () => {
    const { table, places } = await createFixture()
    await table.commitWithJava('append', 1000)
    expect(await getGeometryTags(table)).toEqual({})
    expect((await table.sync()).changed).toBe(true)
    expect(await getGeometryTags(table)).toEqual({ geometry: 'wkb' })
    await expectRows(table, [...places.rows, { id: '1000' }])

    await table.runSparkSql('ALTER TABLE lake.places RENAME COLUMN geometry TO shape')
    await table.sync()
    expect(await getGeometryTags(table)).toEqual({ shape: 'wkb' })
    expect((await table.sync()).changed).toBe(false)
    await expectRows(table, [
      ...places.rows.map(({ geometry, ...row }) => ({ ...row, shape: geometry })),
      { id: '1000' },
    ])
  })

  const changes = {
    'an append': { run: (table) => table.commitWithJava('append', 1000) },
    'an equality delete': { run: (table) => table.commitWithJava('equality-delete', 7) },
    'a position delete': {
      conflicts: true,
      sql: [`ALTER TABLE lake.places SET ${MERGE_ON_READ}`, 'DELETE FROM lake.places WHERE id = 7'],
    },
    'a copy-on-write delete': { conflicts: true, sql: ['DELETE FROM lake.places WHERE id = 7'] },
    'an update': {
      conflicts: true,
      sql: [`ALTER TABLE lake.places SET ${MERGE_ON_READ}`, `UPDATE lake.places SET name = 'x' WHERE id = 7`],
    },
    'a compaction': { conflicts: true, sql: [COMPACT] },
    'a rewrite of manifests': { sql: [`CALL system.rewrite_manifests('lake.places')`] },
    // It takes the field id that the rewrite gave its first bbox column.
    'an added column': {
      conflicts: true,
      sql: [
        'ALTER TABLE lake.places ADD COLUMN rank double',
        'INSERT INTO lake.places SELECT id + 1000, name, brand, tags, geometry, 0.5 FROM lake.places WHERE id = 7',
      ],
    },
    'a renamed column': { sql: ['ALTER TABLE lake.places RENAME COLUMN name TO title'] },
    'a dropped column': { sql: ['ALTER TABLE lake.places DROP COLUMN brand'] },
    'a new partition field': { sql: ['ALTER TABLE lake.places ADD PARTITION FIELD bucket(2, id)'] },
  }

  test.each(Object.entries(changes))(
    'keeps %s that commits during a rewrite',
    async (_, { run, sql = [], conflicts }) => {
      const { table } = await createFixture()
      let expected
      const interrupted = await createInterruptingContext(table, async () => {
        await run?.(table)
        for (const statement of sql) await table.runSparkSql(statement)
        expected = (await table.read('Iceberg Java')).rows
      })

      const rewrite = interrupted.cluster({ ...SMALL_FILES, bboxColumns: true })
      if (conflicts) await expect(rewrite).rejects.toMatchObject({ code: 'COMMIT_CONFLICT' })
      else expect((await rewrite).changed).toBe(true)
      await expectRows(table, expected, ['Iceberg Java', 'DuckDB'])

      const again = await table.cluster({ ...SMALL_FILES, bboxColumns: true })
      expect(again.rows).toBe(expected.length)
      await expectRows(table, expected, ['Iceberg Java', 'DuckDB'])
      expect(await getGeometryTags(table)).toEqual({ geometry: 'wkb' })
    },
  )
})

test('a column added during a rewrite does not stop it once the bbox columns exist', async () => {
  const { table, places } = await createMigratedTable()
  await table.cluster()
  const interrupted = await createInterruptingContext(table, () =>
    table.runSparkSql('ALTER TABLE lake.places ADD COLUMN rank double'),
  )

  expect((await interrupted.cluster({ ...SMALL_FILES, all: true })).changed).toBe(true)
  expect((await table.read('DuckDB')).rows[0]).toHaveProperty('rank', null)
  await expectRows(table, places.rows)
})

test('no row is ingested twice after Spark compacts a target table', async () => {
  const { table, places } = await createMigratedTable()
  await table.runSparkSql(COMPACT)
  await table.sync()
  await expectRows(table, places.rows)

  await places.add(50)
  await table.sync()
  await table.cluster(SMALL_FILES)
  await table.sync()
  await expectRows(table, places.rows)
})

describe.each(['imported in place', 'clustered', 'detached'])(
  'once a target table is %s, its source is unchanged by',
  (stage) => {
    async function prepareStage() {
      const { table, places, files } = await createMigratedTable()
      if (stage === 'clustered') await table.cluster()
      files.push(await places.add(10))
      await table.sync()
      if (stage === 'detached') await table.detach()
      const readContents = () => files.map((file) => existsSync(file) && readFileSync(file, 'hex'))
      return { table, readContents, before: readContents() }
    }

    test("Java's drop with purge", async () => {
      const { table, readContents, before } = await prepareStage()
      const { metadataLocation } = await table.load()
      await table.commitWithJava('purge')
      expect(existsSync(metadataLocation)).toBe(false)
      expect(readContents()).toEqual(before)
    })

    test("Java's snapshot expiry, and Spark's purge and orphan removal", async () => {
      const { table, readContents, before } = await prepareStage()
      await table.runSparkSql('DELETE FROM lake.places')
      await expect(table.commitWithJava('expire')).rejects.toThrow(/GC is disabled/)
      await expect(table.runSparkSql(`CALL system.remove_orphan_files('lake.places')`)).rejects.toThrow(
        /GC is disabled/,
      )
      await expect(table.runSparkSql('DROP TABLE lake.places PURGE')).rejects.toThrow(/GC is disabled/)
      expect(readContents()).toEqual(before)
    })
  },
)

test("Java's expiry keeps the live files of a user-managed table after Havasu bounds are added and removed", async () => {
  const { table, places } = await createSparkTable()
  await table.sync({ havasuBounds: true })
  await table.commitWithJava('expire')
  await table.sync({ havasuBounds: false })
  await table.commitWithJava('expire')
  await expectRows(table, places.rows)

  await table.cluster({ bboxColumns: true })
  await table.commitWithJava('expire')
  await expectRows(table, places.rows)
})

test('Havasu bounds come back after Spark rewrites the manifests', async () => {
  const { table } = await createMigratedTable({ havasuBounds: true })
  const readBboxes = async () => {
    const { data } = await listLiveFiles(table.context.storage, (await table.load()).metadata)
    return Object.fromEntries(data.map((file) => [file.location, file.geometryBounds]))
  }
  const before = await readBboxes()
  await table.runSparkSql(`ALTER TABLE lake.places SET TBLPROPERTIES ('commit.manifest.target-size-bytes' = '4000')`)
  await table.runSparkSql(`CALL system.rewrite_manifests('lake.places')`)
  expect(await readBboxes()).not.toEqual(before)

  await table.sync()
  expect(await readBboxes()).toEqual(before)
})
