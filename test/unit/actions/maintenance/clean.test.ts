import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs'
import { afterEach, expect, test, vi } from 'vitest'
import { registerTable } from '../../../../lib/actions/register/register.js'
import { listLiveFiles, readSnapshotManifests } from '../../../../lib/iceberg/live-files.js'
import { setProperties } from '../../../../lib/iceberg/metadata.js'
import { writeSnapshot } from '../../../../lib/iceberg/write-snapshot.js'
import { clean, pause, resume, rollback } from '../../../../lib/index.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { createDataFileLocation } from '../../../../lib/table/file-names.js'
import { runWithLease } from '../../../../lib/table/lease.js'
import { createDirectoryContext, createFileEntry, overrideMethods } from '../../../support/iceberg.js'
import { createTargetTable } from '../../../support/target-table.js'
import { createTempDirectory } from '../../../support/temp-directory.js'
import {
  commitAsExternalWriter,
  createUserManagedTable,
  listFiles,
  readColumnValues,
} from '../../../support/user-managed-table.js'

const DAY_MS = 86_400_000
const NO_RETENTION = { olderThanMs: 0, graceMs: 0 }

function advanceClockByDays(days) {
  const now = Date.now()
  vi.useFakeTimers({ toFake: ['Date'], now: now + days * DAY_MS, shouldAdvanceTime: true })
}
afterEach(() => vi.useRealTimers())

async function writeOrphanFile({ directory, readMetadata }) {
  const location = createDataFileLocation(`${directory}/data`, (await readMetadata())['table-uuid'])
  writeFileSync(location, 'never committed')
  return location
}

test('it removes superseded data files, manifests and source indexes, and nothing that geoberg did not write', async () => {
  const { context, table, directory, source, write, sync, cluster, readIds, readMetadata } = await createTargetTable()
  await cluster()
  await cluster({ all: true })
  const externalFiles = [
    'data/part-0.parquet',
    'metadata/x-m0.avro',
    createDataFileLocation('data', crypto.randomUUID()),
  ]
  for (const name of externalFiles) writeFileSync(`${directory}/${name}`, 'external')
  const [before, sources] = [listFiles(context.warehouse), listFiles(source)]
  const planned = await clean(context, { table, ...NO_RETENTION, dryRun: true })
  expect(listFiles(context.warehouse)).toEqual(before)
  expect(await clean(context, { table, olderThanMs: 0 })).toMatchObject({
    expiredSnapshots: 2,
    removedFiles: planned.removedFiles,
  })

  const { data } = await listLiveFiles(context.storage, await readMetadata())
  expect(listFiles(`${directory}/data`)).toHaveLength(data.length + 2)
  expect(listFiles(directory).filter((name) => name.endsWith('.avro'))).toHaveLength(
    (await readSnapshotManifests(context.storage, await readMetadata())).length + 2,
  )
  expect(listFiles(directory)).toEqual(expect.arrayContaining(externalFiles))
  expect(listFiles(source)).toEqual(sources)
  expect((await clean(context, { table, ...NO_RETENTION })).changed).toBe(false)
  await write('a', 5)
  await sync()
  expect(await readIds()).toEqual([2, 5])
})

test('by default a snapshot stays for five days after it was replaced, however old it is', async () => {
  const { context, table, cluster, readIds } = await createTargetTable()
  await cluster()
  advanceClockByDays(30)
  await rollback(context, { table })
  advanceClockByDays(4)
  expect(await clean(context, { table })).toMatchObject({ changed: false, removedFiles: 0 })
  advanceClockByDays(2)
  expect((await clean(context, { table })).expiredSnapshots).toBe(1)
  expect(await readIds()).toEqual([1, 2])
})

test('tagged snapshots and the minimum of a branch are kept with their files', async () => {
  const { context, table, cluster, readIds, readMetadata } = await createTargetTable()
  await cluster()
  const snapshotId = (await readMetadata())['current-snapshot-id']
  for (let run = 0; run < 3; run++) await cluster({ all: true })
  await commitAsExternalWriter(context, table, (base) => ({
    ...setProperties(base, { 'history.expire.min-snapshots-to-keep': '2' }),
    refs: { ...base.refs, audit: { 'snapshot-id': snapshotId, type: 'tag' } },
  }))
  expect((await clean(context, { table, ...NO_RETENTION })).expiredSnapshots).toBe(2)
  expect((await readMetadata())['snapshot-log']).toHaveLength(2)
  await rollback(context, { table, snapshot: snapshotId })
  expect(await readIds()).toEqual([1, 2])
})

test("the source index can still be found behind other engines' commits", async () => {
  const { context, table, write, sync, cluster, readIds } = await createTargetTable()
  await cluster()
  for (let commit = 0; commit < 2; commit++) {
    await commitAsExternalWriter(context, table, (base) =>
      writeSnapshot(context.storage, base, { operation: 'append' }),
    )
  }
  expect((await clean(context, { table, ...NO_RETENTION })).expiredSnapshots).toBe(1)
  await write('c', 3)
  await sync()
  expect(await readIds()).toEqual([1, 2, 3])
})

test('uncommitted output, temporary files and spill are removed after the grace period', async () => {
  const fixture = await createTargetTable()
  const { context, table, cluster } = fixture
  await cluster()
  const orphanFile = await writeOrphanFile(fixture)
  const temporaryFiles = [
    orphanFile.replace(/[^/]+$/, '.$&.ab12.tmp'),
    `${context.warehouse}/_geoberg/db/t/rewrites/x/spill`,
  ]
  for (const location of temporaryFiles) await context.storage.write(location, Buffer.of(1))
  expect(await clean(context, { table })).toMatchObject({ changed: false, waitingFiles: 2 })
  advanceClockByDays(4)
  expect(await clean(context, { table })).toMatchObject({ removedFiles: 3, waitingFiles: 0 })
  expect([orphanFile, ...temporaryFiles].filter(existsSync)).toEqual([])
})

test('a commit whose process crashed before the response keeps its files', async () => {
  const { context, table, cluster, readIds, readMetadata } = await createTargetTable()
  const commit = async (...args) => {
    await context.catalog.commit(...args)
    throw new Error('killed')
  }
  await expect(cluster({}, { ...context, catalog: overrideMethods(context.catalog, { commit }) })).rejects.toThrow(
    'killed',
  )
  advanceClockByDays(100)
  await clean(context, { table })
  expect((await readMetadata()).snapshots.map((snapshot) => snapshot.summary.operation)).toEqual(['replace'])
  expect(await readIds()).toEqual([1, 2])
})

test.each(['before', 'after'])(
  'a delayed job that commits just %s clean does leaves no table without its files',
  async (order) => {
    const fixture = await createTargetTable()
    const { context, table, cluster, readMetadata } = fixture
    await cluster()
    const location = await writeOrphanFile(fixture)
    const job = () =>
      updateTable(context, table, (base) =>
        writeSnapshot(context.storage, base.metadata, { operation: 'append', add: [createFileEntry(location)] }),
      )
    let outcome
    const commit = async (...args) => {
      if (order === 'before') outcome ??= await job()
      const committed = await context.catalog.commit(...args)
      outcome ??= await job().catch((error) => error)
      return committed
    }
    advanceClockByDays(4)
    await clean({ ...context, catalog: overrideMethods(context.catalog, { commit }) }, { table })
    const isLive = (await listLiveFiles(context.storage, await readMetadata())).data.some(
      (file) => file.location === location,
    )
    expect([isLive, existsSync(location)]).toEqual([order === 'before', order === 'before'])
    if (order === 'after') expect(outcome).toMatchObject({ code: 'COMMIT_CONFLICT', context: { file: location } })
  },
)

test('nothing is removed while a rewrite runs, a manifest is unreadable, or the commit fails', async () => {
  const { context, table, directory, cluster, readMetadata } = await createTargetTable()
  await cluster()
  const [{ location }] = await readSnapshotManifests(context.storage, await readMetadata())
  const before = listFiles(directory)
  const expectCleanRejection = (changes) =>
    expect(clean({ ...context, ...changes }, { table, ...NO_RETENTION })).rejects
  await runWithLease(context, table, 'cluster', () =>
    expectCleanRejection().toMatchObject({ code: 'LEASE_HELD', context: { table } }),
  )
  await expectCleanRejection({
    catalog: overrideMethods(context.catalog, { commit: () => Promise.reject(new Error('timed out')) }),
  }).toThrow('timed out')
  expect(listFiles(directory)).toEqual(before)
  rmSync(location)
  await expectCleanRejection().toMatchObject({ code: 'FILE_NOT_FOUND', context: { file: location } })
  expect(listFiles(directory)).toHaveLength(before.length - 1)
})

test('a table that is also written through another entry or a copied warehouse is rejected', async () => {
  const { context, table, cluster } = await createTargetTable()
  await cluster()
  const copy = createDirectoryContext(context.storage, createTempDirectory())
  cpSync(context.warehouse, copy.warehouse, { recursive: true })
  await expect(clean(copy, { table, ...NO_RETENTION })).rejects.toMatchObject({
    code: 'TABLE_EXISTS',
    message: expect.stringMatching(/shares its directory/),
  })
  const { metadataLocation } = await context.catalog.load(table)
  await registerTable(context, { metadataLocation, table: 'db.fork' })
  await cluster({ table: 'db.fork', all: true })
  await expect(clean(context, { table, ...NO_RETENTION })).rejects.toMatchObject({
    code: 'TABLE_EXISTS',
    message: expect.stringMatching(/with the table at .*fork/),
  })
  expect(await readColumnValues(context, 'db.fork', 'id')).toEqual([1, 2])
})

test('a user-managed table keeps its history by default, and always its external files', async () => {
  const userTable = await createUserManagedTable({ id: 'int' })
  const first = await userTable.append('SELECT 1 AS id')
  await userTable.snapshot({ operation: 'delete', remove: [first] })
  await userTable.append('SELECT 2 AS id')
  advanceClockByDays(100)
  expect((await clean(userTable.context, { table: userTable.name })).changed).toBe(false)
  expect((await clean(userTable.context, { table: userTable.name, olderThanMs: DAY_MS })).expiredSnapshots).toBe(2)
  expect(existsSync(first.location)).toBe(true)
  expect(await userTable.values('id')).toEqual([2])
})

test("a target table's metadata files are removed once they have left its log", async () => {
  const { context, table, directory } = await createTargetTable()
  await commitAsExternalWriter(context, table, (base) =>
    setProperties(base, { 'write.metadata.previous-versions-max': '2' }),
  )
  for (const job of [pause, resume, pause]) await job(context, { table })
  advanceClockByDays(4)
  await clean(context, { table })
  expect(listFiles(`${directory}/metadata`).filter((name) => /^v\d/.test(name))).toEqual(
    [3, 4, 5].map((n) => `v${n}.metadata.json`),
  )
})
