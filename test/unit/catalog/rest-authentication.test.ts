import { inspect } from 'node:util'
import { afterEach, expect, test, vi } from 'vitest'
import { isCleartext, readAuthentication } from '../../../lib/catalog/rest/settings.js'
import * as geoberg from '../../../lib/index.js'
import { createErrorReply, listenOnLoopback } from '../../support/rest-server.js'
import { startRestFixture } from './rest-fixture.js'

const SECRET = 's3cr3t/+ =value'
const table = 'db.t'

afterEach(() => {
  vi.unstubAllEnvs()
  vi.useRealTimers()
})

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`GEOBERG_CATALOG_${name}`, value)
}

const inspectFully = (value) => inspect(value, { depth: null, showHidden: true })

test('a bearer token goes with every request, and into no context, property or error', async () => {
  setVariables({ TOKEN: `${SECRET}\n` })
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  await geoberg.setGeometry(context, { table, geometry: { geom: 'wkb' } })
  expect(new Set(fixture.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${SECRET}`]))
  fixture.intercept = ({ headers }) => createErrorReply(401, `${headers.authorization} is invalid`)
  const error = await context.catalog.load(table).catch((thrown) => thrown)
  expect(error.message).toMatch(/HTTP 401: Bearer \*\*\* is invalid. Check GEOBERG_CATALOG_TOKEN/)
  expect(inspectFully([context, error, fixture.server.tables, fixture.messages])).not.toContain('s3cr3t')
})

test('client credentials get a token, and a new one before it expires or once it is rejected', async () => {
  vi.useFakeTimers({ toFake: ['Date'] })
  const forms = []
  const tokenUri = await listenOnLoopback(({ body }) => ({
    body: {
      access_token: `token${forms.push(Object.fromEntries(new URLSearchParams(String(body))))}`,
      expires_in: 3600,
    },
  }))
  setVariables({ CLIENT_ID: 'id', CLIENT_SECRET: SECRET, OAUTH_URI: tokenUri, SCOPE: 'PRINCIPAL_ROLE:ALL' })
  const fixture = await startRestFixture()
  const context = await fixture.createTable()
  const getToken = async () => (await context.catalog.load(table)) && fixture.requests.at(-1).headers.authorization
  expect(await getToken()).toBe('Bearer token1')
  vi.setSystemTime(Date.now() + 3_590_000)
  expect(await Promise.all([getToken(), getToken()])).toEqual(['Bearer token2', 'Bearer token2'])
  fixture.intercept = ({ headers }, forward) => (headers.authorization.endsWith('2') ? { status: 419 } : forward())
  expect(await getToken()).toBe('Bearer token3')
  const form = { grant_type: 'client_credentials', client_id: 'id', client_secret: SECRET, scope: 'PRINCIPAL_ROLE:ALL' }
  expect(forms).toEqual([form, form, form])
  expect(inspectFully([context, fixture.requests])).not.toContain('s3cr3t')
})

test("the catalog's own token endpoint is the default, and its error does not repeat the secret", async () => {
  setVariables({ CLIENT_ID: 'id', CLIENT_SECRET: SECRET })
  const fixture = await startRestFixture()
  fixture.intercept = ({ body }) => ({ status: 400, body: { error: 'invalid_client', error_description: `${body}` } })
  const error = await fixture.connect().catch((thrown) => thrown)
  expect(error.message).toMatch(/v1\/oauth\/tokens: HTTP 400: invalid_client: .*client_secret=\*\*\*&/)
  expect(inspectFully(error)).not.toContain('s3cr3t')
})

test('no redirect or configuration takes a secret to another origin', async () => {
  const strayRequests = []
  const otherUri = await listenOnLoopback((request) => strayRequests.push(request) && { status: 404 })
  setVariables({ CLIENT_ID: 'id', CLIENT_SECRET: SECRET })
  const overrides = { uri: otherUri, 'oauth2-server-uri': otherUri }
  const fixture = await startRestFixture({ config: { defaults: {}, overrides } })
  fixture.intercept = ({ url }, forward) =>
    url.endsWith('tokens') ? { body: { access_token: 'token', expires_in: 0 } } : forward()
  const { catalog } = await fixture.createTable()
  expect(fixture.messages).toEqual([expect.stringContaining(`credentials go only to ${fixture.uri}`)])
  fixture.intercept = () => ({ status: 307, headers: { location: otherUri } })
  await expect(catalog.load(table)).rejects.toThrow(/HTTP 307. Redirects are not followed/)
  expect(strayRequests).toEqual([])
})

test("a table's own token is used for its requests until it is rejected", async () => {
  setVariables({ TOKEN: 'catalog-token' })
  const fixture = await startRestFixture({ getAccess: () => ({ config: { token: 'table-token' } }) })
  const context = await fixture.createTable()
  await geoberg.pause(context, { table })
  expect(fixture.requests.at(-1).headers.authorization).toBe('Bearer table-token')
  fixture.intercept = ({ headers }, forward) => (headers.authorization.includes('table') ? { status: 401 } : forward())
  expect((await geoberg.resume(context, { table })).changed).toBe(true)
})

test.each([
  [{ TOKEN: `a\n${SECRET}` }, '', /not printable ASCII/],
  [{ CLIENT_SECRET: SECRET }, '', /CLIENT_ID is not set/],
  [{ TOKEN: SECRET, CLIENT_ID: 'id', CLIENT_SECRET: SECRET }, '', /Unset one/],
  [{}, 'user:s3cr3t@', /without a user, password or query/],
])('invalid settings are rejected before any request, without the secret: %#', async (variables, userInfo, message) => {
  setVariables(variables)
  const fixture = await startRestFixture()
  const error = await fixture
    .connect({ catalogUri: fixture.uri.replace('//', `//${userInfo}`) })
    .catch((thrown) => thrown)
  expect(error.message).toMatch(message)
  expect(inspectFully(error)).not.toContain('s3cr3t')
  expect(fixture.requests).toEqual([])
})

test.each(['s3tables', 'glue'])('the endpoint of %s implies SigV4 with that name and its region', (signingName) => {
  setVariables({ TOKEN: SECRET })
  expect(readAuthentication(`https://${signingName}.eu-west-1.amazonaws.com/iceberg`)).toEqual({
    kind: 'sigv4',
    signingName,
    region: 'eu-west-1',
  })
})

test('only HTTP to another machine counts as cleartext', () => {
  const uris = ['http://catalog.invalid', 'https://catalog.invalid', 'http://localhost:8181', 'http://[::1]']
  expect(uris.filter(isCleartext)).toEqual(['http://catalog.invalid'])
})
