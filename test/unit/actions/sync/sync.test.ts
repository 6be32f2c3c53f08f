import { copyFileSync, existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { commitCluster } from '../../../../lib/actions/cluster/commit.js'
import { planCluster } from '../../../../lib/actions/cluster/plan.js'
import { detachTable } from '../../../../lib/actions/maintenance/detach.js'
import { readSnapshotManifests } from '../../../../lib/iceberg/live-files.js'
import { setProperties } from '../../../../lib/iceberg/metadata.js'
import { buildNameMapping, getNameMapping, setNameMapping } from '../../../../lib/iceberg/name-mapping.js'
import { getCurrentSchema, setCurrentSchema } from '../../../../lib/iceberg/schema.js'
import { writeSnapshot } from '../../../../lib/iceberg/write-snapshot.js'
import { cluster } from '../../../../lib/index.js'
import { runRewrite } from '../../../../lib/rewrite/run.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { getSourceIndexLocation, readSourceIndex } from '../../../../lib/table/source-index/source-index.js'
import { getStateDirectory } from '../../../../lib/table/state.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

async function createThreeFileTable({ clustered = false } = {}) {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('k=1/a.parquet', createPoints(0))
  await fixture.writeParquet('k=1/b.parquet', createPoints(10))
  await fixture.writeParquet('k=2/c.parquet', createPoints(20))
  await fixture.migrate({ cluster: clustered })
  fixture.storage.take()
  return fixture
}

const takeSourceReads = (fixture) => [
  ...new Set(fixture.storage.take('read').filter((location) => location.startsWith(fixture.source))),
]

/** Commits as an external writer does: without the source index in the snapshot summary. */
const commitExternalSnapshot = (fixture, change) =>
  updateTable(fixture.context, TABLE, async ({ metadata }) =>
    writeSnapshot(fixture.storage, metadata, await change(metadata)),
  )

/** Replaces the files of partition `k` by one of the same rows, as a compaction does. */
async function compactPartition(fixture, k) {
  const files = (await fixture.listDataFiles()).filter((file) => file.partition[0] === k)
  const list = files.map((file) => `'${file.location}'`)
  await fixture.writeParquet(
    '../compacted.parquet',
    `SELECT id, geom FROM read_parquet([${list}], hive_partitioning = false)`,
  )
  const location = `${fixture.root}/compacted.parquet`
  const rows = files.reduce((total, file) => total + file.rows, 0)
  const add = [{ content: 'data', location, specId: 0, partition: [k], rows, size: statSync(location).size }]
  await commitExternalSnapshot(fixture, () => ({ operation: 'replace', add, remove: files }))
}

describe.each([false, true])('a target table (clustered: %s)', (clustered) => {
  it('reads no footer and writes nothing while nothing changes', async () => {
    const fixture = await createThreeFileTable({ clustered })
    expect((await fixture.sync()).changed).toBe(false)
    expect((await fixture.migrate({ cluster: clustered })).changed).toBe(false)
    expect(fixture.storage.calls.filter(({ method }) => ['write', 'create', 'remove'].includes(method))).toEqual([])
    expect(takeSourceReads(fixture)).toEqual([])
  })

  it('ingests new files and partitions, reading only those', async () => {
    const fixture = await createThreeFileTable({ clustered })
    await fixture.writeParquet('k=3/d.parquet', createPoints(30))
    expect((await fixture.sync()).intake).toEqual({
      added: 1,
      changed: 0,
      removed: 0,
      borrowed: clustered ? 0 : 1,
      converted: clustered ? 1 : 0,
    })
    expect([...new Set(takeSourceReads(fixture))]).toEqual([fixture.createPath('k=3/d.parquet')])
    expect(await fixture.readIds()).toEqual(createRange(0, 40))
  })

  it('removes a deleted file, and leaves other partitions unchanged', async () => {
    const fixture = await createThreeFileTable({ clustered })
    const untouched = (await fixture.listDataFiles()).filter((file) => file.partition[0] === 2n)
    rmSync(fixture.createPath('k=1/a.parquet'))
    expect(await fixture.sync()).toMatchObject({ rows: 20, intake: { removed: 1 } })
    expect(await fixture.readIds()).toEqual(createRange(10, 20))
    expect(await fixture.listDataFiles()).toEqual(expect.arrayContaining(untouched))
  })

  it('notices a file overwritten in place with the same size', async () => {
    const fixture = await createThreeFileTable({ clustered })
    await fixture.writeParquet('../next.parquet', createPoints(40))
    const next = readFileSync(`${fixture.root}/next.parquet`)
    expect(next.length).toBe(statSync(fixture.createPath('k=1/b.parquet')).size)
    writeFileSync(fixture.createPath('k=1/b.parquet'), next)
    expect((await fixture.sync()).intake.changed).toBe(1)
    expect(await fixture.readIds()).toEqual([...createRange(0), ...createRange(20), ...createRange(40)])
  })

  it('syncs a partition that is moved', async () => {
    const fixture = await createThreeFileTable({ clustered })
    renameSync(`${fixture.source}/k=2`, `${fixture.source}/k=9`)
    await fixture.sync()
    expect((await fixture.readRows('id')).map((row) => row.k)).toEqual([...Array(20).fill(1n), ...Array(10).fill(9n)])
  })

  it('syncs columns that are added, reordered and widened', async () => {
    const fixture = await createThreeFileTable({ clustered })
    await fixture.writeParquet(
      'k=1/d.parquet',
      `SELECT 'new' AS note, 'POINT (1 1)' AS geom, 5000000000 AS id, 7 AS geom_xmin`,
    )
    await fixture.sync()
    await cluster(fixture.context, { table: TABLE, all: true })
    const rows = await fixture.readRows('id, note, geom_xmin')
    expect(rows).toHaveLength(31)
    expect([rows[0], rows[30]]).toEqual([
      { id: '0', note: null, geom_xmin: null, k: 1n },
      { id: '5000000000', note: 'new', geom_xmin: 7, k: 1n },
    ])
  })

  it('stops and keeps the table when the source is deleted', async () => {
    const fixture = await createThreeFileTable({ clustered })
    const before = await fixture.readMetadata()
    rmSync(fixture.source, { recursive: true })
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'SOURCE_EMPTY', context: { table: TABLE } })
    expect(await fixture.readMetadata()).toEqual(before)
  })

  it('ingests no row twice after an external writer compacts it', async () => {
    const fixture = await createThreeFileTable({ clustered })
    await compactPartition(fixture, 1n)
    expect((await fixture.sync()).changed).toBe(clustered)
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    await fixture.writeParquet('k=2/c.parquet', createPoints(40))
    await fixture.sync()
    await cluster(fixture.context, { table: TABLE, all: true })
    rmSync(fixture.createPath('k=1/d.parquet'))
    await fixture.sync()
    expect(await fixture.readIds()).toEqual([...createRange(0, 20), ...createRange(40)])
  })

  it('stops when rows that an external writer has moved must be removed, until it is rebuilt', async () => {
    const fixture = await createThreeFileTable({ clustered })
    await compactPartition(fixture, 1n)
    rmSync(fixture.createPath('k=1/a.parquet'))
    for (const dryRun of [true, false])
      await expect(fixture.sync({ dryRun })).rejects.toMatchObject({
        code: 'SYNC_STOPPED',
        context: { table: TABLE },
        message: expect.stringMatching(/rebuild: true/),
      })
    expect(await fixture.readIds()).toEqual(createRange(0, 30))
    await fixture.sync({ rebuild: true })
    expect(await fixture.readIds()).toEqual(createRange(10, 20))
  })
})

describe('external writers', () => {
  async function deleteId(fixture, id) {
    await fixture.writeParquet('../delete.parquet', `SELECT ${id}::INT AS id`, ', FIELD_IDS {id: 1}')
    const location = `${fixture.root}/delete.parquet`
    const file = { content: 'equality-deletes', location, specId: 0, partition: [1n], rows: 1, equalityIds: [1] }
    await commitExternalSnapshot(fixture, () => ({
      operation: 'delete',
      add: [{ ...file, size: statSync(location).size }],
    }))
  }

  it.each([false, true])('never restores a row that they deleted (applied by a rewrite: %s)', async (applied) => {
    const fixture = await createThreeFileTable({ clustered: true })
    await deleteId(fixture, 12)
    if (applied) await cluster(fixture.context, { table: TABLE, all: true })
    rmSync(fixture.createPath('k=1/a.parquet'))
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'SYNC_STOPPED', context: { table: TABLE } })
  })

  it('never restores a deleted row through a file that joined its group later', async () => {
    const fixture = await createThreeFileTable({ clustered: true })
    await deleteId(fixture, 12)
    await cluster(fixture.context, { table: TABLE, all: true })
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    await fixture.sync()
    await cluster(fixture.context, { table: TABLE, all: true })
    rmSync(fixture.createPath('k=1/d.parquet'))
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'SYNC_STOPPED', context: { table: TABLE } })
    expect(await fixture.readIds()).not.toContain(12)
  })

  it('stops when the snapshot with the source index has been expired', async () => {
    const fixture = await createThreeFileTable()
    await compactPartition(fixture, 1n)
    await updateTable(fixture.context, TABLE, ({ metadata }) => ({
      ...metadata,
      snapshots: metadata.snapshots.slice(-1),
    }))
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'SYNC_STOPPED',
      message: expect.stringMatching(/expired the snapshot/),
    })
    await fixture.sync({ rebuild: true })
    expect(await fixture.readIds()).toEqual(createRange(0, 30))
  })

  it('keeps a column that they renamed, and one that they dropped, as they left it', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, 'POINT (0 0)' AS unwanted`))
    await fixture.migrate()
    await updateTable(fixture.context, TABLE, ({ metadata }) => {
      const [id, geom] = getCurrentSchema(metadata).fields
      const next = setCurrentSchema(metadata, { kind: 'struct', fields: [id, { ...geom, name: 'shape' }] })
      return setNameMapping(next, buildNameMapping(getCurrentSchema(next), undefined, getNameMapping(next)))
    })
    await fixture.writeParquet('b.parquet', createPoints(1, 1, `, 'POINT (0 0)' AS unwanted`))
    expect((await fixture.sync()).geometry).toEqual({ shape: 'wkt' })
    expect((await fixture.readFields()).map((field) => field.name)).toEqual(['id', 'shape'])
  })
})

describe('concurrent changes', () => {
  /** Runs `action` once, just before the next write to a matching location. */
  function runBeforeWrite(fixture, pattern, action) {
    fixture.storage.before = async (method, location) => {
      if (method !== 'write' || !pattern.test(location)) return
      fixture.storage.before = async () => {}
      await action()
    }
  }

  it('keeps both changes when another writer commits between load and commit, and retries only the commit', async () => {
    const fixture = await createThreeFileTable()
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    runBeforeWrite(fixture, /metadata\.json$/, async () => {
      await updateTable(fixture.context, TABLE, ({ metadata }) => setProperties(metadata, { owner: 'maps' }))
      fixture.storage.take()
    })
    await fixture.sync()
    expect(takeSourceReads(fixture)).toEqual([])
    expect((await fixture.readMetadata()).properties.owner).toBe('maps')
    expect(await fixture.readIds()).toEqual(createRange(0, 40))
  })

  it('ingests each file once when eight syncs run at once', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    const results = await Promise.all(createRange(0, 8).map(() => fixture.migrate()))
    expect(results.filter((result) => result.changed)).toHaveLength(1)
    expect(await fixture.readIds()).toEqual(createRange(0))
  })

  it('does not commit a file that changes after its footer was read', async () => {
    const fixture = await createThreeFileTable()
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    runBeforeWrite(fixture, /\.avro$/, () => fixture.writeParquet('k=1/d.parquet', createPoints(40, 3)))
    expect((await fixture.sync()).rows).toBe(33)
  })

  it.each([true, false])(
    'keeps the new rows when a file is overwritten while it is clustered (synced: %s)',
    async (synced) => {
      const fixture = await createThreeFileTable()
      const plan = await planCluster(fixture.context, { table: TABLE })
      await runRewrite(fixture.context, plan)
      await fixture.writeParquet('k=1/a.parquet', createPoints(40))
      if (synced) await fixture.sync()
      expect((await commitCluster(fixture.context, plan)).rewritten.groupsDiscarded).toBe(1)
      await fixture.sync()
      expect(await fixture.readIds()).toEqual([...createRange(10, 20), ...createRange(40)])
    },
  )

  it('invalidates merged groups together', async () => {
    const fixture = await createThreeFileTable({ clustered: true })
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    await fixture.migrate({ cluster: true })
    await cluster(fixture.context, { table: TABLE, all: true })
    rmSync(fixture.createPath('k=1/d.parquet'))
    expect((await fixture.sync()).intake).toMatchObject({ removed: 1, converted: 2 })
    expect(await fixture.readIds()).toEqual(createRange(0, 30))
  })
})

describe('geometry in later files', () => {
  const selectWkb = (hex) => `SELECT 1 AS id, unhex('${hex}') AS geom`
  const POINT = '000000000000F03F0000000000000040'

  it('is tagged in a new column, and in one that was all null, but not in one that held other text', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, NULL::VARCHAR AS late, 'words' AS note`))
    await fixture.migrate()
    await fixture.writeParquet(
      'b.parquet',
      createPoints(1, 1, `, 'POINT (1 2)' AS late, 'POINT (1 2)' AS note, 'POINT (1 2)' AS added`),
    )
    expect((await fixture.sync()).geometry).toEqual({ geom: 'wkt', late: 'wkt', added: 'wkt' })
  })

  it('is not tagged in a column that was null at first and then held other text', async () => {
    const fixture = await createSourceFixture()
    for (const [id, value] of ['NULL', `'words'`, `'POINT (1 2)'`].entries()) {
      await fixture.writeParquet(`${id}.parquet`, createPoints(id, 1, `, ${value}::VARCHAR AS note`))
      expect((await fixture.migrate()).geometry).toEqual({ geom: 'wkt' })
    }
  })

  it('is not tagged again after none', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, 'POINT (1 2)' AS other`))
    await fixture.migrate()
    expect(await fixture.migrate({ geometry: { other: 'none' } })).toMatchObject({
      changed: true,
      geometry: { geom: 'wkt' },
    })
    await fixture.writeParquet('b.parquet', createPoints(1, 1, `, 'POINT (1 2)' AS other`))
    expect((await fixture.sync()).geometry).toEqual({ geom: 'wkt' })
  })

  it('widens wkb to ewkb', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectWkb(`0101000000${POINT}`))
    await fixture.migrate()
    await fixture.writeParquet('b.parquet', selectWkb(`0101000020E6100000${POINT}`))
    expect((await fixture.sync()).geometry).toEqual({ geom: 'ewkb' })
  })

  it('stops the sync if it has another encoding and conversion is forbidden', async () => {
    const fixture = await createThreeFileTable()
    await fixture.writeParquet('k=1/d.parquet', `SELECT 1 AS id, '{"type":"Point","coordinates":[1,2]}' AS geom`)
    await expect(fixture.sync({ convert: false })).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      context: { column: 'geom' },
      message: expect.stringMatching(/tagged wkt, but the new files have GeoJSON/),
    })
  })

  it('stops the sync if it declares another CRS', async () => {
    const fixture = await createSourceFixture()
    const declareCrs = (crs) =>
      `, KV_METADATA {geo: '${JSON.stringify({ columns: { geom: { encoding: 'WKB', crs } } })}'}`
    await fixture.writeParquet('a.parquet', selectWkb(`0101000000${POINT}`), declareCrs('EPSG:4326'))
    await fixture.migrate()
    await fixture.writeParquet('b.parquet', selectWkb(`0101000000${POINT}`), declareCrs('EPSG:3857'))
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'CRS_MISMATCH',
      context: { file: fixture.createPath('b.parquet') },
      message: expect.stringMatching(/EPSG:4326 in geo\.t but the CRS EPSG:3857/),
    })
  })
})

describe('size', () => {
  it('ingests many files over several invocations, reading each footer once, and commits once', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('0.parquet', createPoints(0, 1))
    for (const index of createRange(1, 4499))
      copyFileSync(fixture.createPath('0.parquet'), `${fixture.source}/${index}.parquet`)

    for (const done of [2000, 4000, 4500]) {
      expect((await fixture.migrate({ deadline: 0 })).pending).toEqual({ kind: 'footers', done, total: 4500 })
      expect(await fixture.context.catalog.load(TABLE)).toBeUndefined()
    }
    const result = await fixture.migrate({ deadline: 0 })

    expect(result).toMatchObject({ changed: true, rows: 4500, files: 4500 })
    expect(result.pending).toBeUndefined()
    expect((await fixture.readMetadata()).snapshots).toHaveLength(1)
    expect(fixture.storage.take('read').filter((location) => location.startsWith(fixture.source)).length).toBeLessThan(
      4520,
    )
    for await (const { location } of fixture.storage.list(`${fixture.context.warehouse}/_geoberg`))
      expect.fail(location)
  })

  it('ignores and removes a footer checkpoint of another format', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    const location = `${getStateDirectory(fixture.context, TABLE)}/footers/old.v2-${process.versions.modules}`
    await fixture.storage.write(location, Buffer.from('unreadable'))
    expect((await fixture.migrate()).rows).toBe(10)
    expect(existsSync(location)).toBe(false)
  })

  it('does not accumulate manifests', async () => {
    const fixture = await createThreeFileTable()
    for (const index of createRange(0, 50)) {
      copyFileSync(fixture.createPath('k=1/a.parquet'), fixture.createPath(`k=1/${index}.parquet`))
      await fixture.sync()
    }
    expect((await readSnapshotManifests(fixture.storage, await fixture.readMetadata())).length).toBeLessThan(20)
  })
})

describe('the source index', () => {
  it('is rejected when it is of an unknown version or corrupt', async () => {
    const fixture = await createThreeFileTable()
    const location = getSourceIndexLocation(await fixture.readMetadata())
    const index = JSON.parse(readFileSync(location, 'utf8'))
    writeFileSync(index.sources[0].location, 'x')
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'CORRUPT_METADATA' })
    writeFileSync(location, JSON.stringify({ ...index, version: 2 }))
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'UNSUPPORTED_VERSION',
      message: expect.stringMatching(/version 2/),
    })
    expect((await fixture.sync({ rebuild: true })).rows).toBe(30)
  })
})

describe('detach', () => {
  it('rewrites the in-place files, so that the source can be deleted', async () => {
    const fixture = await createThreeFileTable()
    expect(await detachTable(fixture.context, { table: TABLE, dryRun: true })).toMatchObject({
      changed: true,
      copied: 3,
    })
    expect(fixture.storage.take('write', 'create')).toEqual([])
    expect(await detachTable(fixture.context, { table: TABLE })).toMatchObject({
      changed: true,
      copied: 3,
      borrowed: 0,
    })
    rmSync(fixture.source, { recursive: true })

    expect(await fixture.readIds()).toEqual(createRange(0, 30))
    expect((await fixture.sync()).changed).toBe(false)
    expect((await detachTable(fixture.context, { table: TABLE })).changed).toBe(false)
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'TABLE_EXISTS',
      message: expect.stringMatching(/has been detached/),
    })
  })

  it('rewrites a table that clustering would gain nothing for', async () => {
    const fixture = await createThreeFileTable()
    await fixture.sync({ geometry: { geom: 'none' } })
    expect((await detachTable(fixture.context, { table: TABLE })).borrowed).toBe(0)
    rmSync(fixture.source, { recursive: true })
    expect(await fixture.readIds()).toEqual(createRange(0, 30))
  })

  it('can keep in-place files, pinned to the same versions', async () => {
    const fixture = await createThreeFileTable()
    expect(await detachTable(fixture.context, { table: TABLE, keepBorrowing: true })).toMatchObject({
      copied: 0,
      borrowed: 3,
    })
    await fixture.writeParquet('k=1/d.parquet', createPoints(30))
    expect((await fixture.sync()).rows).toBe(30)
    expect((await readSourceIndex(fixture.storage, await fixture.readMetadata())).sources.size).toBe(3)
  })

  it('keeps syncing if an in-place file has changed', async () => {
    const fixture = await createThreeFileTable()
    await fixture.writeParquet('k=1/a.parquet', createPoints(40))
    await expect(detachTable(fixture.context, { table: TABLE, sync: false })).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      message: expect.stringMatching(/`sync\(/),
    })
    await fixture.sync()
    expect(await fixture.readIds()).toEqual([...createRange(10, 20), ...createRange(40)])
  })
})
