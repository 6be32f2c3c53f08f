import { expect, test } from 'vitest'
import { rollBackTable } from '../../../../lib/actions/maintenance/rollback.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { buildGeoOption, buildPointSql, MERCATOR, runCli, WGS84 } from '../../../support/geo-metadata.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const POINT = buildPointSql(1, 2)
const METERS = buildPointSql(500_000, 600_000)
const WINDOW_IN_METERS = '400000,500000,600000,700000'

const queryRows = (fixture, ...args) =>
  runCli(fixture, 'query', TABLE, '--format', 'ndjson', ...args)
    .stdout.trim()
    .split('\n')
    .map((line) => JSON.parse(line))
const getColumn = async (fixture) => getGeometryColumns(await fixture.readMetadata())[0]

/** Migrates a file made of the arguments `before`, and then replaces it with one made of `after`. */
async function regenerateSource(before, after, options = {}) {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', ...before)
  await fixture.migrate(options)
  await fixture.writeParquet('a.parquet', ...after)
  return fixture
}

test.each([
  ['an integer to text', '7', `'seven'`, 'seven'],
  ['text to a struct', `'seven'`, '{a: 7}', { a: 7 }],
  ['a member of a struct', '{a: 1, b: 2}', `{a: 'x', b: 2}`, { a: 'x', b: 2 }],
  ['the element of a list', '[1]', `['x']`, ['x']],
])('a rebuild changes %s, and keeps the other field ids', async (_name, before, after, expected) => {
  const select = (value) => [`SELECT 1 AS id, ${value} AS value, ${POINT} AS geom`]
  const fixture = await regenerateSource(select(before), select(after))
  expect(runCli(fixture, 'sync', TABLE, '--rebuild').status).toBe(0)
  expect(queryRows(fixture, '--columns', 'id,value')).toEqual([{ id: 1, value: expected }])
  expect(await fixture.readFields()).toMatchObject([{ id: 1 }, { name: 'value' }, { id: 3 }])
  expect((await fixture.sync()).changed).toBe(false)
})

test.each([2, 3])('a rebuild changes the CRS of a clustered v%i table', async (formatVersion) => {
  const fixture = await regenerateSource(
    [`SELECT 1 AS id, ${POINT} AS geom`, buildGeoOption({ geom: { crs: WGS84 } })],
    [`SELECT 2 AS id, ${METERS} AS geom`, buildGeoOption({ geom: { crs: MERCATOR } })],
    { formatVersion, cluster: true },
  )
  await expect(fixture.sync()).rejects.toMatchObject({
    code: 'CRS_MISMATCH',
    context: { column: 'geom' },
    message: expect.stringMatching(/rebuild: true/),
  })
  await fixture.sync({ rebuild: true })
  expect((await getColumn(fixture)).crs).toEqual(MERCATOR)
  await fixture.migrate({ cluster: true })
  expect((await fixture.readFields()).map(({ name }) => name).join()).toMatch(
    /^id,geom,geom_xmin,geom_ymin,geom_xmax,geom_ymax$/,
  )
  expect(queryRows(fixture, '--bbox', WINDOW_IN_METERS, '--columns', 'id')).toEqual([{ id: 2 }])
  expect(runCli(fixture, 'validate', TABLE).status).toBe(0)
})

test.each([
  ['WKB to WKT', POINT, `'POINT (1 2)'`, 'wkt', {}],
  ['WKT to GeoJSON', `'POINT (1 2)'`, `'{"type":"Point","coordinates":[1,2]}'`, 'geojson', {}],
  ['WKT to hex WKB', `'POINT (1 2)'`, `hex(${POINT})`, 'wkb', { convert: true }],
])('a rebuild changes %s', async (_name, before, after, encoding, options) => {
  const fixture = await regenerateSource(
    [`SELECT 1 AS id, ${before} AS geom`],
    [`SELECT 2 AS id, ${after} AS geom`],
    options,
  )
  expect((await fixture.sync({ rebuild: true })).geometry).toEqual({ geom: encoding })
  expect(queryRows(fixture, '--bbox', '0,0,3,3', '--columns', 'id')).toEqual([{ id: 2 }])
})

test('a rebuild drops a geometry column that the source has renamed', async () => {
  const fixture = await regenerateSource([`SELECT ${POINT} AS geom`], [`SELECT ${POINT} AS shape`])
  expect((await fixture.sync({ rebuild: true })).geometry).toEqual({ shape: 'wkb' })
})

test('a rebuild takes another crs for points', async () => {
  const select = (x, y) => [`SELECT 1 AS id, ${x}::DOUBLE AS x, ${y}::DOUBLE AS y`]
  const fixture = await regenerateSource(select(1, 2), select(500_000, 600_000), { points: ['x', 'y'] })
  expect(runCli(fixture, 'sync', TABLE, '--rebuild', '--crs', 'EPSG:3857').status).toBe(0)
  expect(await getColumn(fixture)).toMatchObject({ name: 'geometry', crs: 'EPSG:3857' })
  expect(queryRows(fixture, '--bbox', WINDOW_IN_METERS, '--columns', 'id')).toEqual([{ id: 1 }])
})

test.each([{}, { formatVersion: 3 }, { points: ['x', 'y'] }])(
  'a rebuild of an unchanged source with %j keeps the schema',
  async (options) => {
    const file = [
      `SELECT 1.5::DOUBLE AS x, 2.5::DOUBLE AS y, [{a: 1}] AS list, ${POINT} AS geom`,
      buildGeoOption({ geom: { crs: WGS84 } }),
    ]
    const fixture = await regenerateSource(file, file, options)
    const { schemas, properties } = await fixture.readMetadata()
    await fixture.sync({ rebuild: true })
    expect((await fixture.readMetadata()).schemas).toEqual(schemas)
    expect((await fixture.readMetadata()).properties).toEqual(properties)
  },
)

test('a rebuild that would leave no geometry is rejected', async () => {
  const fixture = await regenerateSource([`SELECT ${POINT} AS geom`], ['SELECT 1 AS geom'])
  await expect(fixture.sync({ rebuild: true })).rejects.toMatchObject({ code: 'NO_GEOMETRY' })
})

test('a rollback to before a column was replaced is rejected', async () => {
  const select = (value) => [`SELECT ${value} AS value, ${POINT} AS geom`]
  const fixture = await regenerateSource(select('7'), select(`'seven'`), { cluster: true })
  await fixture.sync({ rebuild: true })
  await expect(rollBackTable(fixture.context, { table: TABLE })).rejects.toMatchObject({
    code: 'SNAPSHOT_UNAVAILABLE',
    message: expect.stringMatching(/column value/),
  })
})
