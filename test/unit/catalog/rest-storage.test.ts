// Tables on S3 that only the catalog's credentials can reach, and those whose service owns their location.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Worker } from 'node:worker_threads'
import { afterEach, expect, test, vi } from 'vitest'
import { removeSnapshots } from '../../../lib/iceberg/expiry.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import * as geoberg from '../../../lib/index.js'
import { shareGrants } from '../../../lib/storage/routed.js'
import { cliPath } from '../../support/cli.js'
import { startS3Server } from '../../support/s3-server.js'
import { createPoints, createRange, createSourceFixture } from '../../support/source-fixture.js'
import { commitAsExternalWriter, listFiles, readColumnValues } from '../../support/user-managed-table.js'
import { startRestFixture } from './rest-fixture.js'

const table = 'db.t'
const HOUR_MS = 3_600_000

afterEach(() => {
  vi.unstubAllEnvs()
  vi.useRealTimers()
})

/** Starts S3 and a catalog that vends keys named after their expiry. S3 accepts only those, until they expire. */
async function startVendingFixture({ deniedOperations = [], ...settings } = {}) {
  const s3 = await startS3Server(
    (accessKeyId, operation) => Number(accessKeyId) > Date.now() && !deniedOperations.includes(operation),
  )
  const createCredentials = (expiresMs) => ({
    's3.access-key-id': String(expiresMs),
    's3.secret-access-key': 'vended-secret',
    's3.session-token': 'vended-token',
    's3.session-token-expires-at-ms': String(expiresMs),
  })
  const getAccess = (_, { location }) => ({
    config: { 's3.endpoint': s3.endpoint, ...createCredentials(1) },
    'storage-credentials': [
      { prefix: 's3', config: createCredentials(2) },
      { prefix: location, config: createCredentials(Date.now() + HOUR_MS) },
    ],
  })
  const fixture = await startRestFixture({ getAccess, ...settings }, s3.storage, 's3://bucket')
  const { source, writeParquet } = await createSourceFixture()
  await writeParquet('a.parquet', createPoints(0))
  return Object.assign(fixture, { s3, source, writeParquet, context: await fixture.connect() })
}

/** Commits as a service that compacts the table, and expires the snapshot that has the source index. */
function replaceSnapshotAsService(context) {
  return commitAsExternalWriter(context, table, async (metadata) =>
    removeSnapshots(
      await writeSnapshot(context.storage, metadata, { operation: 'replace' }),
      new Set([metadata['current-snapshot-id']]),
    ),
  )
}

test('a table is written with the most specific vended credentials, and holds copies of its source files', async () => {
  const { context, source, writeParquet, s3, server } = await startVendingFixture()
  const migrated = await geoberg.migrate(context, { source, table })
  expect(migrated.intake).toMatchObject({ borrowed: 0, converted: 1 })
  expect(migrated.conversion.reasons[0].reason).toMatch(/credentials cover only the table's location/)
  await writeParquet('b.parquet', createPoints(10))
  await geoberg.sync(context, { table })
  expect(await readColumnValues(context, table, 'id')).toEqual(createRange(0, 20))
  expect(JSON.stringify(server.tables.get(table).metadata.properties)).not.toContain('vended')
  await geoberg.drop(context, { table })
  for await (const { location } of s3.storage.list('s3://bucket')) expect.fail(`${location} was not removed`)
})

test('vended credentials are renewed before they expire, also for a staged table and in a worker thread', async () => {
  vi.useFakeTimers({ toFake: ['Date'] })
  const fixture = await startVendingFixture()
  const { context, source } = fixture
  // The conversion starts with a load, after each of two plans has staged the table.
  fixture.intercept = ({ method }, forward) => {
    const isStaged = fixture.requests.filter(({ body }) => body.includes('stage-create')).length === 2
    if (isStaged && method === 'GET') {
      vi.setSystemTime(Date.now() + 2 * HOUR_MS)
      fixture.intercept = (_, forwardLater) => forwardLater()
    }
    return forward()
  }
  const { metadataLocation } = await geoberg.migrate(context, { source, table })
  expect(fixture.requests.filter(({ body }) => body.includes('"location":"s3://bucket/db/t","schema"'))).toHaveLength(1)

  vi.setSystemTime(Date.now() + 2 * HOUR_MS)
  const script = `import { parentPort, workerData } from 'node:worker_threads'
    import { createRoutedStorage } from '${new URL('../../../dist/lib/storage/routed.js', import.meta.url)}'
    parentPort.postMessage(await createRoutedStorage(workerData.grants).read(workerData.metadataLocation))`
  const workerData = { grants: shareGrants(context.storage), metadataLocation }
  const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(script)}`), { workerData, execArgv: [] })
  const [bytes] = await once(worker, 'message').finally(() => worker.terminate())
  expect(Buffer.from(bytes)).toEqual(Buffer.from(await fixture.s3.storage.read(metadataLocation)))
})

test("the user's own AWS credentials never go to an endpoint that the catalog names", async () => {
  const { context, source, s3, server } = await startVendingFixture()
  server.getAccess = () => ({ config: { 's3.endpoint': s3.endpoint } })
  await expect(geoberg.migrate(context, { source, table })).rejects.toThrow(/Could not write s3:/)
  expect(s3.requests).toEqual([])
})

test('a service-managed table is created without staging, synced after expiry, and never listed or deleted from', async () => {
  const { context, source, writeParquet, s3, server, messages } = await startVendingFixture({
    canStage: false,
    requiresPurge: true,
    deniedOperations: ['list', 'delete'],
    getLocation: () => 's3://0123abcd--table-s3',
  })
  const migrated = await geoberg.migrate(context, { source, table })
  expect(migrated.conversion.reasons[0].reason).toMatch(/S3 Tables keeps all files/)
  expect(messages).toContainEqual(expect.stringMatching(/compacts db.t by default, which can undo its clustering/))
  expect(messages).toContainEqual(expect.stringMatching(/source index of db.t is kept in/))
  expect(server.tables.get(table).metadata.properties['gc.enabled']).toBeUndefined()

  await replaceSnapshotAsService(context)
  // The service would remove any other file as unreferenced.
  for await (const { location } of s3.storage.list('s3://0123abcd--table-s3'))
    expect(location).toMatch(/\.(avro|parquet|metadata\.json)$/)
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 100 * HOUR_MS })
  expect(await geoberg.clean(context, { table })).toMatchObject({ expiredSnapshots: 0, removedFiles: 0 })
  await writeParquet('b.parquet', createPoints(10))
  expect((await geoberg.sync(context, { table })).intake).toMatchObject({ added: 1, borrowed: 0 })
  await geoberg.cluster(context, { table, all: true })
  expect(await readColumnValues(context, table, 'id')).toEqual(createRange(0, 20))
  expect((await geoberg.status(context))[0].warnings).toContainEqual(expect.stringMatching(/can undo its clustering/))
  await expect(geoberg.clean(context, { table, olderThanMs: 0 })).rejects.toThrow(/S3 Tables expires the snapshots/)

  rmSync(join(source, 'a.parquet'))
  await expect(geoberg.drop(context, { table })).rejects.toThrow(/may hold the only copy/)
  await geoberg.drop(context, { table, force: true })
  expect([server.tables.size, listFiles(context.warehouse)]).toEqual([0, []])
  expect(s3.requests.filter(({ operation }) => ['list', 'delete'].includes(operation))).toEqual([])
})

test('a rollback to a snapshot of the service does not leave a later source index in use', async () => {
  const { context, source, writeParquet } = await startVendingFixture({ getLocation: () => 's3://0123abcd--table-s3' })
  await geoberg.migrate(context, { source, table })
  await replaceSnapshotAsService(context)
  await writeParquet('b.parquet', createPoints(10))
  await geoberg.sync(context, { table })
  await geoberg.rollback(context, { table })
  await expect(geoberg.sync(context, { table })).rejects.toThrow(/expired the snapshot that recorded its source index/)
  expect(await geoberg.sync(context, { table, rebuild: true })).toMatchObject({ rows: 20 })
})

test('a service-managed table of another engine is not dropped, since that would delete its rows', async () => {
  const fixture = await startVendingFixture({ getLocation: () => 's3://0123abcd--table-s3' })
  const context = await fixture.createTable()
  await expect(geoberg.drop(context, { table, force: true })).rejects.toThrow(/without deleting its rows/)
  expect(fixture.server.tables.size).toBe(1)
})

test('the source index of a service-managed table outlives other entries that share its state directory', async () => {
  const settings = { canStage: false, requiresPurge: true, getLocation: () => 's3://0123abcd--table-s3' }
  const { context, source, writeParquet } = await startVendingFixture(settings)
  const { metadataLocation } = await geoberg.migrate(context, { source, table })
  const { warehouse, storage } = context
  const otherCatalog = await (await startRestFixture()).connect({ warehouse })
  await geoberg.migrate(otherCatalog, { source, table })
  await geoberg.drop(otherCatalog, { table })

  const directoryCatalog = await geoberg.connect({ warehouse, storage })
  await geoberg.register(directoryCatalog, { table, metadataLocation })
  await writeParquet('b.parquet', createPoints(10))
  await geoberg.sync(context, { table })
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 100 * HOUR_MS })
  await geoberg.clean(directoryCatalog, { table })
  await geoberg.drop(directoryCatalog, { table })
  expect(await geoberg.sync(context, { table })).toMatchObject({ changed: false, rows: 20 })
})

test('the worker threads of a command use vended credentials', async () => {
  const { uri, source, writeParquet, context, s3 } = await startVendingFixture()
  rmSync(join(source, 'a.parquet'))
  const sql = createPoints(0, 20_000, ", repeat('x', 1000) || i AS padding")
  for (const part of [1, 2]) await writeParquet(`part=${part}/a.parquet`, sql, ', COMPRESSION uncompressed')
  // The first data file waits for the second, which only the other thread can then write.
  const waiting = new Map()
  s3.hooks.beforeWrite = (location) =>
    location.endsWith('.parquet') &&
    new Promise((resolve) => {
      if (waiting.set(location, resolve).size >= 2) for (const release of waiting.values()) release()
    })
  const flags = ['--catalog-uri', uri, '--warehouse', context.warehouse, '--workers', '2', '--memory', '128MB']
  const env = { ...process.env, GEOBERG_CATALOG_SIGNING_NAME: 'execute-api' }
  const { stdout } = await promisify(execFile)(process.execPath, [cliPath, 'migrate', source, table, ...flags], {
    env,
  })
  expect(stdout).toContain('created; 40,000 rows')
})
