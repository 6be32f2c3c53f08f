import { expect, test } from 'vitest'
import { setProperties } from '../../../../lib/iceberg/metadata.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { buildGeoOption, buildPointSql, runCli } from '../../../support/geo-metadata.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const TWO_COLUMNS = `SELECT 1 AS id, ${buildPointSql(1, 1)} AS centroid, ${buildPointSql(2, 2)} AS outline`
const DECLARED = { centroid: {}, outline: {} }

const getPrimaryName = async (fixture, table = TABLE) => getGeometryColumns(await fixture.readMetadata(table))[0].name
const removeRecord = (fixture) =>
  updateTable(fixture.context, TABLE, ({ metadata }) =>
    setProperties(metadata, { 'geoberg.primary-geometry': undefined }),
  )

async function createTable(options = {}) {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', TWO_COLUMNS, buildGeoOption(DECLARED, 'outline'))
  await fixture.migrate(options)
  return fixture
}

test.each([2, 3])(
  'queries, SQL and rewritten files of a v%i table use the declared primary column',
  async (formatVersion) => {
    const fixture = await createTable({ formatVersion, cluster: true })
    expect(runCli(fixture, 'query', TABLE, '--bbox', '1.5,1.5,3,3', '--count').stdout.trim()).toBe('1')
    expect(runCli(fixture, 'sql', TABLE, '--engine', 'duckdb', '--bbox', '1.5,1.5,3,3').stdout).toContain(
      'outline_xmin',
    )
    const [feature] = JSON.parse(runCli(fixture, 'query', TABLE, '--format', 'geojson').stdout).features
    expect(feature.geometry.coordinates).toEqual([2, 2])
    const [{ location }] = await fixture.listDataFiles()
    const [{ geo }] = await duckdb(
      `SELECT decode(value) AS geo FROM parquet_kv_metadata(${quoteSqlString(location)}) WHERE key = 'geo'`,
    )
    expect(JSON.parse(geo).primary_column).toBe('outline')
  },
)

test('a copy of a table has the same primary column', async () => {
  const fixture = await createTable()
  await fixture.migrate({ source: TABLE, table: 'geo.copy', formatVersion: 3 })
  expect(await getPrimaryName(fixture, 'geo.copy')).toBe('outline')
})

test.each(['recorded', 'not recorded'])('a primary column that is %s stays when a sync tags another', async (state) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('b.parquet', `SELECT 1 AS id, NULL::BLOB AS centroid, ${buildPointSql(2, 2)} AS outline`)
  await fixture.migrate()
  if (state === 'not recorded') await removeRecord(fixture)
  await fixture.writeParquet('a.parquet', TWO_COLUMNS, buildGeoOption(DECLARED, 'centroid'))
  expect(Object.keys((await fixture.sync()).geometry)).toEqual(['outline', 'centroid'])
})

test('a sync without new files records the declared column of a table that has no record, once', async () => {
  const fixture = await createTable()
  await removeRecord(fixture)
  expect(await getPrimaryName(fixture)).toBe('centroid')
  expect((await fixture.sync()).changed).toBe(true)
  expect(await getPrimaryName(fixture)).toBe('outline')
  expect(fixture.messages.join()).toContain('primary geometry column is now outline, not centroid')
  expect((await fixture.sync()).changed).toBe(false)
})

test('a table that is tagged in place takes the primary column from its data files', async () => {
  const fixture = await createTable()
  await updateTable(fixture.context, TABLE, ({ metadata }) =>
    setProperties(metadata, { 'geoberg.primary-geometry': undefined, 'geoberg.following': 'false' }),
  )
  await fixture.sync()
  expect(await getPrimaryName(fixture)).toBe('outline')
})

test('set-geometry changes the primary column only with --primary', async () => {
  const fixture = await createTable({ geometry: { centroid: 'none' } })
  await removeRecord(fixture)
  expect(runCli(fixture, 'set-geometry', TABLE, '--primary', 'centroid').stderr).toContain('not a geometry column')
  expect(runCli(fixture, 'set-geometry', TABLE, 'centroid=wkb').status).toBe(0)
  expect(await getPrimaryName(fixture)).toBe('outline')
  expect(runCli(fixture, 'set-geometry', TABLE, '--primary', 'centroid').status).toBe(0)
  await fixture.sync()
  expect(await getPrimaryName(fixture)).toBe('centroid')
})

test('a rebuild takes the primary column of the regenerated source', async () => {
  const fixture = await createTable()
  await fixture.writeParquet('a.parquet', TWO_COLUMNS, buildGeoOption(DECLARED, 'centroid'))
  await fixture.sync()
  expect(await getPrimaryName(fixture)).toBe('outline')
  await fixture.sync({ rebuild: true })
  expect(await getPrimaryName(fixture)).toBe('centroid')
})
