// Every job against Apache Iceberg's own REST server, with Iceberg Java and PyIceberg as other writers.
import { cpSync, mkdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test, vi } from 'vitest'
import * as geoberg from '../../lib/index.js'
import { toLocalPath } from '../../lib/storage/location.js'
import { runGeoberg } from '../support/cli.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { listenOnLoopback } from '../support/rest-server.js'
import { createPoints, createRange } from '../support/source-fixture.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { listFiles, readColumnValues } from '../support/user-managed-table.js'
import { defineCatalogContract } from '../unit/catalog/contract.js'
import { startRestPeers } from './rest-server/peers.js'

const { uri, callJava, callPython, stop } = await startRestPeers()
afterAll(stop)

const ORIGIN_WKB = `0101000000${'0'.repeat(32)}`

async function connectToServer(catalogUri = uri) {
  const messages = []
  const onWarning = (message) => messages.push(message)
  return { ...(await geoberg.connect({ catalogUri, warehouse: createTempDirectory(), onWarning })), messages }
}

/** Starts a proxy of the server. `intercept` receives each request and a function that forwards it. */
function startProxy(intercept) {
  return listenOnLoopback((request) =>
    intercept(request, async () => {
      const { method, url, body } = request
      const response = await fetch(uri + url, { method, body: body.length > 0 ? body : undefined })
      return { status: response.status, body: Buffer.from(await response.arrayBuffer()) }
    }),
  )
}

const addsSnapshot = ({ body }) => body.includes('add-snapshot')
const readIds = async (context, table) => (await readColumnValues(context, table, 'id')).map(Number)

async function expectIds(context, table, expected) {
  expect(await readIds(context, table)).toEqual(expected)
  expect(await callJava('read', table)).toEqual(expected)
  expect((await callPython('read_rows', table, ['id'])).map(({ id }) => id)).toEqual(expected)
}

async function writeSourceFile(source, directory, sql) {
  mkdirSync(join(source, directory), { recursive: true })
  await duckdb(`COPY (${sql}) TO ${quoteSqlString(join(source, directory, 'data.parquet'))}`)
}

describe('contract', () => defineCatalogContract(() => connectToServer()))

test.each([1, 2])(
  'a v%d table of PyIceberg is tagged and clustered in place, between other commits',
  async (version) => {
    const context = await connectToServer()
    const table = `users.v${version}`
    await callPython('create_table', table, version)
    await callPython('append_rows', table, createRange(0, 100))
    const tagged = await geoberg.sync(context, { table })
    expect(tagged).toMatchObject({ changed: true, geometry: { geom: 'wkb' }, havasuTags: false })
    expect(context.messages).toEqual([expect.stringMatching(/Havasu readers will not see/)])
    expect((await context.catalog.load(table)).metadata.schemas).toHaveLength(1)

    await callJava('append', table, 100, ORIGIN_WKB)
    await callPython('add_column', table)
    for (const dryRun of [true, false]) expect((await geoberg.sync(context, { table, dryRun })).changed).toBe(false)
    await geoberg.cluster(context, { table, bboxColumns: true, rowGroupRows: 10 })
    await geoberg.insert(context, { table, rows: [{ id: 101, geom: 'POINT (1 1)' }] })
    await callPython('append_rows', table, [102])
    await expectIds(context, table, createRange(0, 103))
    const bbox = { xmin: 0.5, ymin: 0.5, xmax: 2.5, ymax: 2.5 }
    expect(await (await geoberg.query(context, { table, bbox })).count()).toBe(3)
    const { snapshots } = await geoberg.history(context, { table })
    expect(snapshots.map(({ snapshotId }) => String(snapshotId)).sort()).toEqual(
      (await callPython('list_snapshot_ids', table)).sort(),
    )
    expect(await geoberg.status(context, { tables: table })).toMatchObject([
      { state: 'tagged', warnings: expect.arrayContaining([expect.stringMatching(/Havasu readers will not see/)]) },
    ])
    expect((await geoberg.setGeometry(context, { table, geometry: { geom: 'none' } })).geometry).toEqual({})
  },
)

test('a commit by Java or PyIceberg just before ours gives a 409, and no row is lost', async () => {
  const table = 'users.contended'
  await callPython('create_table', table)
  await callPython('append_rows', table, createRange(0, 50))
  const interferences = [() => callJava('append', table, 50, ORIGIN_WKB), () => callPython('append_rows', table, [51])]
  const statuses = []
  const context = await connectToServer(
    await startProxy(async (request, forward) => {
      if (!addsSnapshot(request)) return forward()
      await interferences.shift()?.()
      const reply = await forward()
      statuses.push(reply.status)
      return reply
    }),
  )
  await geoberg.setGeometry(context, { table, geometry: { geom: 'wkb' } })
  await geoberg.cluster(context, { table, bboxColumns: true })
  expect(statuses).toEqual([409, 409, 200])
  await expectIds(context, table, createRange(0, 52))
})

test('a target table in a nested namespace goes through every job', async () => {
  const context = await connectToServer()
  const [source, table] = [createTempDirectory(), 'lake.geo.places']
  await writeSourceFile(source, 'region=a', createPoints(0, 10, ", {'names': ['x']} AS details"))
  expect(await geoberg.migrate(context, { source, table, dryRun: true })).toMatchObject({ rows: 10 })
  expect(await context.catalog.list()).not.toContain(table)
  expect(await geoberg.migrate(context, { source, table })).toMatchObject({ created: true, intake: { borrowed: 1 } })
  expect(await context.catalog.list()).toContain(table)
  const { location } = (await context.catalog.load(table)).metadata
  expect(location).toMatch(/^file:.*\/tables\/lake\/geo\/places$/)
  expect((await geoberg.sync(context, { table })).changed).toBe(false)

  await writeSourceFile(source, 'region=b', createPoints(10, 10, ", 'new' AS added"))
  await geoberg.sync(context, { table })
  await geoberg.cluster(context, { table })
  await expectIds(context, table, createRange(0, 20))
  const rows = await callPython('read_rows', table, ['id', 'region', 'details', 'added', 'geom_xmin'])
  expect([rows[1], rows[11]]).toEqual([
    { id: 1, region: 'a', details: { names: ['x'] }, added: null, geom_xmin: 1 },
    { id: 11, region: 'b', details: null, added: 'new', geom_xmin: 11 },
  ])
  const bbox = { xmin: 8.5, ymin: 8.5, xmax: 11.5, ymax: 11.5 }
  const { sql } = await geoberg.windowSql(context, { table, bbox, engine: 'duckdb' })
  expect(await callPython('read_ids_with_duckdb', sql)).toEqual([9, 10, 11])
  expect((await geoberg.inspect(context, { source: table })).rows).toBe(20)
  expect((await geoberg.validate(context, { table })).faults).toEqual([])
  await geoberg.report(context, { table, output: join(createTempDirectory(), 'report.html') })

  await callPython('create_tag', table)
  rmSync(join(source, 'region=a'), { recursive: true })
  await geoberg.sync(context, { table, rebuild: true })
  await expectIds(context, table, createRange(10, 10))
  await geoberg.rollback(context, { table })
  await expectIds(context, table, createRange(0, 20))
  await geoberg.resume(context, { table })
  await geoberg.sync(context, { table, rebuild: true })
  await geoberg.detach(context, { table })
  rmSync(source, { recursive: true })
  expect((await geoberg.clean(context, { table, olderThanMs: 0, graceMs: 0 })).expiredSnapshots).toBeGreaterThan(2)
  expect(await callPython('list_snapshot_ids', table)).toHaveLength(2)
  await expectIds(context, table, createRange(10, 10))

  await geoberg.drop(context, { table, force: true })
  expect(await context.catalog.load(table)).toBeUndefined()
  expect(listFiles(toLocalPath(location)).filter((name) => !name.endsWith('.crc'))).toEqual([])
})

test('a table is copied to v3, and a moved copy is registered', async () => {
  const context = await connectToServer()
  await callPython('create_table', 'users.original')
  await callPython('append_rows', 'users.original', createRange(0, 10))
  await geoberg.sync(context, { table: 'users.original' })
  const copy = await geoberg.migrate(context, { source: 'users.original', formatVersion: 3, crs: 'OGC:CRS84' })
  expect(copy).toMatchObject({ table: 'users_geo.original', rows: 10 })
  expect(copy.havasuTags).toBeUndefined()
  await geoberg.detach(context, { table: copy.table })
  await geoberg.insert(context, { table: copy.table, rows: [{ id: 10, geom: 'POINT (1 1)' }] })
  expect((await context.catalog.load(copy.table)).metadata).toMatchObject({ 'format-version': 3, 'next-row-id': 11 })
  expect(await callJava('read', copy.table)).toEqual(createRange(0, 11))

  const { metadata, metadataLocation } = await context.catalog.load('users.original')
  const directory = createTempDirectory()
  cpSync(toLocalPath(metadata.location), directory, { recursive: true })
  await geoberg.register(context, {
    metadataLocation: metadataLocation.replace(metadata.location, directory),
    table: 'users.moved',
  })
  await expectIds(context, 'users.moved', createRange(0, 10))
})

test('without staging, the field ids that the server assigns do not change what a column holds', async () => {
  const isStaged = ({ body }) => body.includes('"stage-create":true')
  const context = await connectToServer(
    await startProxy((request, forward) => (isStaged(request) ? { status: 400 } : forward())),
  )
  const [source, table] = [createTempDirectory(), 'lake.unstaged']
  await writeSourceFile(source, 'region=a', `SELECT {'names': ['x']} AS details, * FROM (${createPoints(0, 2)})`)
  await geoberg.migrate(context, { source, table, cluster: true })
  expect(await callPython('read_rows', table, ['id', 'region', 'details', 'geom_xmin'])).toEqual(
    [0, 1].map((id) => ({ id, region: 'a', details: { names: ['x'] }, geom_xmin: id })),
  )
  expect(await callJava('read', table)).toEqual([0, 1])
  await writeSourceFile(source, 'region=b', createPoints(2, 1))
  await geoberg.sync(context, { table })
  await expectIds(context, table, [0, 1, 2])
})

test('botocore computes the same SigV4 signature for every request', async () => {
  vi.stubEnv('GEOBERG_CATALOG_SIGNING_NAME', 's3tables')
  const prefix = encodeURIComponent('arn:aws:s3tables:us-east-1:111122223333:bucket/b')
  const requests = []
  const proxyUri = await startProxy((request, forward) => {
    requests.push({ ...request })
    request.url = request.url.replace(`/${prefix}`, '')
    return request.url.endsWith('/config') ? { body: { defaults: { prefix }, overrides: {} } } : forward()
  })
  const context = await connectToServer(proxyUri).finally(() => vi.unstubAllEnvs())
  await callPython('create_table', 'users.signé')
  await geoberg.setGeometry(context, { table: 'users.signé', geometry: { geom: 'wkb' } })
  await context.catalog.list()
  expect(requests.filter(({ method }) => method === 'POST')).toHaveLength(1)
  for (const { method, url, headers, body } of requests) {
    const [, names, signature] = /us-east-1\/s3tables\/aws4_request, SignedHeaders=(.*), Signature=(.*)/.exec(
      headers.authorization,
    )
    const signedHeaders = Object.fromEntries(names.split(';').map((name) => [name, headers[name]]))
    const request = { method, url: proxyUri + url, headers: signedHeaders, body: String(body) }
    expect(await callPython('compute_signature', request, 's3tables', 'us-east-1', 'test')).toBe(signature)
  }
})

test('the command line reports the dropped tags, and its suggestions name the catalog', async () => {
  const [source, cwd] = [createTempDirectory(), createTempDirectory()]
  await writeSourceFile(source, '.', createPoints(0))
  const runCommand = (...args) => runGeoberg([...args, '--catalog', 'rest', '--catalog-uri', uri], { cwd })
  const migrated = runCommand('migrate', source, 'cli.points')
  expect(migrated.stdout).toContain('Havasu tags: dropped by the catalog')
  expect(migrated.stderr).toContain('Havasu readers will not see')
  expect(runCommand('rollback', 'cli.points').stderr).toContain(
    `history cli.points --catalog rest --catalog-uri ${uri}`,
  )
  const env = { ...process.env, GEOBERG_CATALOG_URI: uri }
  expect(runGeoberg(['status'], { cwd, env }).stdout).toContain('cli.points')
  expect(runGeoberg(['status', '--catalog', 'directory'], { cwd, env }).stdout).toContain('No tables')
})
