import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { UnknownOutcomeError } from '../../../lib/common/errors.js'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { getCurrentSchema } from '../../../lib/iceberg/schema.js'
import * as geoberg from '../../../lib/index.js'
import { createErrorReply } from '../../support/rest-server.js'
import { createPoints, createRange, createSourceFixture } from '../../support/source-fixture.js'
import { listFiles, readColumnValues } from '../../support/user-managed-table.js'
import { defineCatalogContract } from './contract.js'
import { addsSnapshot, startRestFixture } from './rest-fixture.js'

const table = 'db.t'
const insertRow = (context, id) => geoberg.insert(context, { table, rows: [{ id }] })
const readIds = async (context) => (await readColumnValues(context, table, 'id')).map(Number)
const loseConnection = () => Promise.reject(new Error('closed'))

describe('contract', () => defineCatalogContract(async () => (await startRestFixture()).connect()))

test('overrides win over defaults, and set the prefix, the URI and the namespace separator', async () => {
  const fixture = await startRestFixture({ prefix: 'catalogs/a%3Ab/', separator: '~' })
  fixture.server.config = {
    defaults: { prefix: 'unused', uri: `${fixture.uri}/unused`, 'namespace-separator': '%7E' },
    overrides: { prefix: 'catalogs/a%3Ab', uri: `${fixture.uri}/moved` },
  }
  await fixture.connect({ catalogUri: `${fixture.uri}/base/v1/`, catalogWarehouse: 'a b&c' })
  expect(fixture.requests[0].url).toBe('/base/v1/config?warehouse=a%20b%26c')
  const { catalog } = await fixture.createTable('a.b.c.t')
  expect(fixture.requests.at(-1).url).toBe('/moved/v1/catalogs/a%3Ab/namespaces/a%7Eb%7Ec/tables/t')
  expect(await catalog.list()).toEqual(['a.b.c.t'])
})

test('a listing follows pages and nested namespaces, and names a namespace that it may not read', async () => {
  const fixture = await startRestFixture()
  const names = ['a.1', 'a.2', 'a.3', 'a.4', 'a.5', 'a.x.1', 'a.y.1', 'a.z.z.1', 'b.1', 'c.1']
  for (const name of [...names, 'secret.1']) await fixture.createTable(name)
  fixture.intercept = ({ url }, forward) => (url.includes('secret/') ? createErrorReply(403, 'Denied') : forward())
  expect(await (await fixture.connect()).catalog.list()).toEqual(names)
  expect(fixture.messages).toEqual(['Could not list secret: HTTP 403: Denied.'])
})

test.each([
  ['rejects', () => createErrorReply(400, 'One level only')],
  ['ignores', () => ({ body: { namespaces: [['db']] } })],
])('a listing ends if the server %s the parent namespace', async (_, reply) => {
  const fixture = await startRestFixture()
  const { catalog } = await fixture.createTable()
  fixture.intercept = ({ url }, forward) => (url.includes('parent=') ? reply() : forward())
  expect(await catalog.list()).toEqual([table])
})

test('a commit sends its requirements with the exact snapshot id', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  await insertRow(context, 1)
  const { metadata } = await context.catalog.load(table)
  await insertRow(context, 2)
  const body = String(fixture.requests.findLast(addsSnapshot).body)
  expect(body).toContain(`"ref":"main","snapshot-id":${metadata['current-snapshot-id']}}`)
  expect(body).toContain(`"parent-snapshot-id":${metadata['current-snapshot-id']},`)
  const { requirements, updates } = JSON.parse(body)
  expect(requirements[0]).toEqual({ type: 'assert-table-uuid', uuid: metadata['table-uuid'] })
  expect(updates.map(({ action }) => action)).toEqual(['add-snapshot', 'set-snapshot-ref'])
})

describe.each([
  ...[500, 502, 503, 504].map((status) => [status, () => createErrorReply(status, 'Failed')]),
  ['a closed connection', loseConnection],
  ['a 200 without a body', () => ({ status: 200 })],
])('after %s', (_, createReply) => {
  test('a commit that is found to have succeeded is a success', async () => {
    const fixture = await startRestFixture()
    const context = await fixture.createTable()
    fixture.intercept = ({ method }, forward) => (method === 'POST' ? forward().then(createReply) : forward())
    await insertRow(context, 1)
    await geoberg.pause(context, { table })
    expect(await readIds(context)).toEqual([1])
  })

  test('the outcome is otherwise unknown, and the files stay for a commit that arrives late', async () => {
    const fixture = await startRestFixture()
    const context = await fixture.createTable()
    const delayed = []
    fixture.intercept = (request, forward) =>
      addsSnapshot(request) && delayed.push(forward) ? createReply() : forward()
    await expect(insertRow(context, 1)).rejects.toThrow(UnknownOutcomeError)
    expect(delayed).toHaveLength(1)
    await delayed[0]()
    expect(await readIds(context)).toEqual([1])
  })
})

test('a commit that a proxy repeats is applied once, and a throttled one is sent again', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  const replies = [() => createErrorReply(429, 'Slow down'), (forward) => forward().then(forward)]
  fixture.intercept = (request, forward) => (addsSnapshot(request) ? replies.shift()(forward) : forward())
  await insertRow(context, 1)
  expect(await readIds(context)).toEqual([1])
})

test('a rejected commit gives the reason of the server', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  fixture.intercept = (request, forward) => (addsSnapshot(request) ? createErrorReply(403, 'Read-only') : forward())
  await expect(insertRow(context, 1)).rejects.toThrow('Could not commit to db.t: HTTP 403: Read-only.')
})

test('a commit in flight fails once `clean` has removed its files', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  await insertRow(context, 1)
  await insertRow(context, 2)
  fixture.intercept = async (request, forward) => {
    if (!addsSnapshot(request)) return forward()
    fixture.intercept = (_, forwardLater) => forwardLater()
    expect((await geoberg.clean(context, { table, graceMs: 0 })).removedFiles).toBeGreaterThan(0)
    return forward()
  }
  await expect(insertRow(context, 3)).rejects.toThrow(/grace period/)
  expect(await readIds(context)).toEqual([1, 2])
  await geoberg.rollback(context, { table })
  expect(await readIds(context)).toEqual([1])
})

test('a server that keeps Havasu keys gets the tags, and loses them with `none`', async () => {
  const fixture = await startRestFixture({ keepsTags: true })
  const context = await fixture.createTable()
  for (const [encoding, tag] of [['wkb', 'wkb'], ['ewkb', 'ewkb'], ['wkb', 'wkb'], ['none']]) {
    const result = await geoberg.setGeometry(context, { table, geometry: { geom: encoding } })
    expect([result.geometry.geom, result.havasuTags]).toEqual([tag, tag && true])
    expect(getCurrentSchema((await context.catalog.load(table)).metadata).fields[1].geometry).toBe(tag)
  }
  expect(fixture.messages).toEqual([])
})

test('a server that drops them is reported once, and is not asked again', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  const tagColumn = () => geoberg.setGeometry(context, { table, geometry: { geom: 'wkb' } })
  expect(await tagColumn()).toMatchObject({ changed: true, geometry: { geom: 'wkb' }, havasuTags: false })
  fixture.requests.length = 0
  expect(await tagColumn()).toMatchObject({ changed: false, havasuTags: false })
  expect(fixture.requests.filter(({ method }) => method !== 'GET')).toEqual([])
  await insertRow(context, 1)
  expect(fixture.messages).toEqual([expect.stringMatching(/Havasu readers will not see the geometry tags of db.t/)])
  await geoberg.sync(context, { table, havasuBounds: true })
  expect(fixture.messages.at(-1)).toMatch(/Havasu bounds of db.t help no reader/)
})

test.each([true, false])(
  'a failed migration leaves no table, and no file after `clean` (staged: %s)',
  async (canStage) => {
    const fixture = await startRestFixture({ canStage })
    const context = await fixture.connect()
    const { source, writeParquet } = await createSourceFixture()
    await writeParquet('a.parquet', createPoints(0))
    const migrate = () => geoberg.migrate(context, { source, table, formatVersion: 3, crs: 'OGC:CRS84' })
    fixture.intercept = (request, forward) => (addsSnapshot(request) ? createErrorReply(403, 'Denied') : forward())
    await expect(migrate()).rejects.toThrow(/Denied/)
    expect(await context.catalog.load(table)).toBeUndefined()
    expect(fixture.server.tables.has(table)).toBe(!canStage)
    fixture.intercept = (_, forward) => forward()
    expect(await migrate()).toMatchObject({ created: true, rows: 10 })
    await geoberg.clean(context, { table, graceMs: 0 })
    expect(listFiles(join(fixture.server.getLocation(table), 'data'))).toHaveLength(1)
    expect(await readIds(context)).toEqual(createRange(0))
  },
)

test('a table that requires server-side planning is not read', async () => {
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  fixture.server.getAccess = () => ({ config: { 'scan-planning-mode': 'server' } })
  await expect(readIds(context)).rejects.toMatchObject({ code: 'UNSUPPORTED_FEATURE' })
})

test('a spec that the server would renumber is rejected', async () => {
  const { catalog } = await (await startRestFixture()).createTable()
  const base = await catalog.load(table)
  const spec = { 'spec-id': 5, fields: [{ name: 'id', transform: 'identity', 'source-id': 1, 'field-id': 1000 }] }
  const next = { ...setProperties(base.metadata, { a: '1' }), 'partition-specs': [spec], 'default-spec-id': 5 }
  await expect(catalog.commit(table, base, next)).rejects.toThrow(/partition spec 5/)
})

test.each([
  [{ catalog: 'rest' }, /needs catalogUri/],
  [{ catalog: 'directory', catalogUri: 'http://127.0.0.1' }, /catalogUri needs/],
  [{ catalogUri: '127.0.0.1:8181' }, /must be an http/],
  [{ warehouse: 'arn:aws:s3tables:us-east-1:111122223333:bucket/b' }, /catalogWarehouse/],
])('%j is rejected', (options, message) => expect(geoberg.connect(options)).rejects.toThrow(message))
