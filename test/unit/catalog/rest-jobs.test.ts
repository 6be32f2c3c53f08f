// What jobs report and keep when their table is in a REST catalog.
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { setCurrentSnapshot } from '../../../lib/iceberg/snapshots.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import * as geoberg from '../../../lib/index.js'
import { LocalStorage } from '../../../lib/storage/local.js'
import { isRemote } from '../../../lib/storage/location.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createErrorReply } from '../../support/rest-server.js'
import { createPoints, createSourceFixture } from '../../support/source-fixture.js'
import { commitAsExternalWriter, listFiles, readColumnValues } from '../../support/user-managed-table.js'
import { addsSnapshot, startRestFixture } from './rest-fixture.js'

const table = 'db.t'
const insertRow = (context, id) => geoberg.insert(context, { table, rows: [{ id, geom: 'POINT (1 2)' }] })
const readIds = async (context, name = table) => (await readColumnValues(context, name, 'id')).map(Number)

async function createTaggedTable(fixture) {
  const context = await fixture.createTable()
  await geoberg.setGeometry(context, { table, geometry: { geom: 'wkb' } })
  await insertRow(context, 1)
  return context
}

async function createSource() {
  const { source, writeParquet } = await createSourceFixture()
  await writeParquet('a.parquet', createPoints(0))
  return source
}

test('every statement runs on a table in a nested namespace', async () => {
  const fixture = await startRestFixture()
  await fixture.createTable('b.t')
  const context = await fixture.createTable('a.b.t')
  const createIndex = 'CREATE SPATIAL INDEX FOR A.B.T USING hilbert(geom, 10)'
  const sql = `ALTER TABLE a.b.t SET GEOMETRY FIELDS geom AS 'wkb'; ${createIndex}`
  await expect(geoberg.execute(context, { sql })).rejects.toThrow(/so run .*cluster.* once instead/)
  await geoberg.cluster(context, { table: 'a.b.t', bboxColumns: true })
  const results = await geoberg.execute(context, {
    sql: `INSERT INTO wherobots.a.b.t VALUES (1, ST_Point(1, 2)), (2, ST_Point(50, 60));
      ${createIndex};
      SELECT count(*) FROM a.b.t WHERE ST_Intersects(geom, ST_PolygonFromEnvelope(0, 0, 5, 5));
      SELECT id FROM a.b.t WHERE id > 1`,
  })
  expect(results.map(({ job }) => job)).toEqual(['insert', 'cluster', 'count', 'query'])
  expect(results[1].result).toMatchObject({ table: 'a.b.t', changed: true, rows: 2, havasuTags: false })
  expect(results[2].result.rows).toBe(1)
  expect([await readIds(context, 'a.b.t'), await readIds(context, 'b.t')]).toEqual([[1, 2], []])
})

test.each([
  ['insert', (context) => insertRow(context, 3)],
  ['execute', (context) => geoberg.execute(context, { sql: 'INSERT INTO db.t VALUES (3, NULL)' })],
  ['rollback', (context) => geoberg.rollback(context, { table })],
])('%s, which a second run would repeat, does not suggest one after an unknown outcome', async (_, runJob) => {
  const fixture = await startRestFixture()
  const context = await createTaggedTable(fixture)
  await insertRow(context, 2)
  fixture.intercept = ({ method }, forward) => (method === 'POST' ? createErrorReply(504, 'Timeout') : forward())
  const error = await runJob(context).catch((thrown) => thrown)
  expect(error).toBeInstanceOf(geoberg.UnknownOutcomeError)
  expect(error.message).toMatch(/Could not confirm the commit.*history.*snapshot.* \d+/)
  expect(error.message).not.toContain('only what is missing')
})

test('status says that a reserved table has not been created yet', async () => {
  const fixture = await startRestFixture({ canStage: false })
  const context = await fixture.connect()
  fixture.intercept = (request, forward) => (addsSnapshot(request) ? createErrorReply(403, 'Denied') : forward())
  await expect(geoberg.migrate(context, { source: await createSource(), table })).rejects.toThrow(/Denied/)
  expect(await geoberg.status(await fixture.connect())).toMatchObject([
    { table, state: 'unreadable', reason: expect.stringMatching(/reserved.*migrate/) },
  ])
})

test('no file of a Nessie table is deleted, since other branches may refer to it', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.connect()
  await geoberg.migrate(context, { source: await createSource(), table })
  await geoberg.cluster(context, { table, all: true })
  await commitAsExternalWriter(context, table, (metadata) => setProperties(metadata, { 'nessie.commit.id': '2e1c' }))
  const files = listFiles(fixture.server.getLocation(table))
  await expect(geoberg.clean(context, { table, olderThanMs: 0, graceMs: 0 })).rejects.toThrow(/other branches/)
  expect(await geoberg.drop(context, { table })).toMatchObject({ removedFiles: 0 })
  expect(listFiles(fixture.server.getLocation(table))).toEqual(files)
})

test('clean keeps the files of a snapshot that another engine adds meanwhile to an expiring one', async () => {
  const fixture = await startRestFixture()
  const context = await createTaggedTable(fixture)
  const first = (await context.catalog.load(table)).metadata
  await geoberg.cluster(context, { table, bboxColumns: true })
  let snapshot
  fixture.intercept = async ({ body }, forward) => {
    if (!body.includes('remove-snapshots')) return forward()
    fixture.intercept = (_, forwardLater) => forwardLater()
    await commitAsExternalWriter(context, table, async (metadata) => {
      const branchBase = setCurrentSnapshot(metadata, first['current-snapshot-id'])
      const written = await writeSnapshot(context.storage, branchBase, { operation: 'append' })
      snapshot = written['current-snapshot-id']
      return { ...written, refs: metadata.refs }
    })
    return forward()
  }
  expect(await geoberg.clean(context, { table, olderThanMs: 0 })).toMatchObject({ expiredSnapshots: 1 })
  await geoberg.rollback(context, { table, snapshot })
  expect(await readIds(context)).toEqual([1])
})

describe('a new table that the catalog puts on S3', () => {
  /** Returns a context whose `s3://` locations are in memory. Only the buckets `source` and `state` have a KMS key. */
  async function connectWithS3() {
    const [local, s3] = [new LocalStorage(), new MemoryStorage()]
    const hasKey = (location) => /^s3:\/\/(source|state)\//.test(location)
    const selectStorage = (location) => (isRemote([location].flat()[0] ?? '') ? s3 : local)
    const storage = Object.fromEntries(
      ['read', 'write', 'create', 'list', 'remove'].map((method) => [
        method,
        (location, ...rest) => selectStorage(location)[method](location, ...rest),
      ]),
    )
    storage.stat = async (location) => {
      const object = await selectStorage(location).stat(location)
      return object && hasKey(location) ? { ...object, kmsKey: 'key' } : object
    }
    storage.writesWithKmsKey = async (location) => hasKey(location)
    return (await startRestFixture({}, s3, 's3://tables')).connect({ storage, warehouse: 's3://state/w' })
  }

  test('holds copies of local files, and imports those on S3 in place', async () => {
    const [context, source] = [await connectWithS3(), await createSource()]
    expect((await geoberg.migrate(context, { source, table })).intake).toMatchObject({ borrowed: 0, converted: 1 })
    await context.storage.write('s3://plain/p/a.parquet', readFileSync(`${source}/a.parquet`))
    const { intake } = await geoberg.migrate(context, { source: 's3://plain/p', table: 'db.remote' })
    expect(intake).toMatchObject({ borrowed: 1, converted: 0 })
  })

  test('gets no unencrypted copy of an encrypted file', async () => {
    const [context, source] = [await connectWithS3(), await createSource()]
    // A file with this key cannot be imported in place.
    await context.storage.write('s3://source/p/a#1.parquet', readFileSync(`${source}/a.parquet`))
    await expect(geoberg.migrate(context, { source: 's3://source/p', table })).rejects.toThrow(
      'into s3://tables/db/t, which has no KMS key',
    )
    const toNative = { source: 's3://source/p', table, formatVersion: 3, crs: 'OGC:CRS84' }
    await expect(geoberg.migrate(context, toNative)).rejects.toThrow('which has no KMS key')
    expect((await geoberg.migrate(context, { ...toNative, convert: true })).intake).toMatchObject({ converted: 1 })
  })
})

describe('the copy of a table that is registered in a REST catalog', () => {
  async function createCopy() {
    const original = await createTaggedTable(await startRestFixture())
    const fixture = await startRestFixture()
    const context = await fixture.connect()
    const registerCurrent = async () =>
      geoberg.register(context, { table, metadataLocation: (await original.catalog.load(table)).metadataLocation })
    await registerCurrent()
    await geoberg.migrate(context, { source: table, table: 'db.copy', formatVersion: 3, crs: 'OGC:CRS84' })
    return { original, context, messages: fixture.messages, registerCurrent }
  }

  test('is not detached until it has the commits of the old catalog', async () => {
    const { original, context, messages, registerCurrent } = await createCopy()
    await insertRow(original, 2)
    await insertRow(context, 3)
    await geoberg.sync(context, { table: 'db.copy' })
    expect(messages.join()).toContain((await original.catalog.load(table)).metadataLocation)
    await expect(geoberg.detach(context, { table: 'db.copy' })).rejects.toThrow(/lacks commits/)

    await geoberg.drop(context, { table, force: true })
    await registerCurrent()
    await geoberg.detach(context, { table: 'db.copy' })
    expect(await readIds(context, 'db.copy')).toEqual([1, 2])
  })

  test('is detached after commits through the new catalog', async () => {
    const { context } = await createCopy()
    await insertRow(context, 2)
    await insertRow(context, 3)
    await geoberg.detach(context, { table: 'db.copy' })
    expect(await readIds(context, 'db.copy')).toEqual([1, 2, 3])
  })
})
