import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { windowSql } from '../../lib/index.js'
import { corpus } from '../support/corpus.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { findMisreads } from './support/misreads.js'
import { callDuckdb2, callPython } from './support/programs.js'
import { readParquetRows } from './support/readers.js'
import { createPlacesSource, createTargetTable, getFields, getIds, SMALL_FILES } from './support/source-fixture.js'

const V3 = { formatVersion: 3 }
const V3_READERS = { readers: ['Iceberg Java', 'DuckDB', 'DuckDB 2.0'] }
const WITH_SPARK = { readers: [...V3_READERS.readers, 'Spark'] }

async function queryDuckdbWindow(table, bbox, windowCrs) {
  return callPython('run_duckdb_sql', {
    sql: (await windowSql(table.context, { table: table.name, engine: 'duckdb', bbox, windowCrs })).sql,
  })
}

/** Returns the `geometry` values of `rows` as sorted WKT, parsed by Shapely. */
const listGeometryAsWkt = async (rows) =>
  (await callPython('convert_to_wkt', { values: rows.map((row) => row.geometry) })).sort()

describe.each(['wkb', 'ewkb', 'wkt', 'geojson'])('native geometry made from %s', (encoding) => {
  const places = createPlacesSource(encoding)
  const wkbEquivalent = createPlacesSource()
  let table

  beforeAll(async () => {
    for (const source of [places, wkbEquivalent]) await source.add(2000, { region: 'north' })
    table = await createTargetTable()
    await table.migrate(places.directory, { ...V3, ...SMALL_FILES, crs: 'OGC:CRS84', bboxColumns: false })
  })

  test('reads as ISO WKB in Java, DuckDB and Spark', async () => {
    const { metadata } = await table.load()
    expect(getFields(metadata).find(({ name }) => name === 'geometry').type).toMatch(/^geometry/)
    expect(await findMisreads(table, wkbEquivalent.rows, WITH_SPARK)).toEqual([])
  })

  test('DuckDB skips files on the native bounds alone', async () => {
    const fullScan = await table.read('DuckDB')
    expect(Object.keys(fullScan.rows[0])).not.toContain('geometry_xmin')

    const { rows, files } = await queryDuckdbWindow(table, [10, 10, 40, 40])
    expect(getIds(rows)).toEqual(getIds(await places.findIntersecting([10, 10, 40, 40])))
    expect(files).toBeLessThan(fullScan.files / 2)
  })

  test('so does DuckDB 2.0, which has no exact test without the spatial extension', async () => {
    const window = 'POLYGON ((10 10, 40 10, 40 40, 10 40, 10 10))'
    const { rows, files } = await callDuckdb2('run_duckdb_sql', {
      sql: `FROM iceberg_scan(?) WHERE geometry && '${window}'::GEOMETRY`,
      parameters: [(await table.load()).metadataLocation],
    })
    const values = rows.map((row) => row.geometry)
    const intersects = await callPython('compute_intersections', { values, windows: [window] })
    expect(getIds(rows.filter((_, index) => intersects[index]))).toEqual(getIds(await places.findIntersecting(window)))
    expect(files).toBeLessThan((await table.read('DuckDB 2.0')).files / 2)
  })
})

test('a clustered v2 table becomes a v3 table, which can be clustered in turn', async () => {
  const places = createPlacesSource()
  await places.add(500)
  const havasu = await createTargetTable()
  await havasu.migrate(places.directory, { havasuBounds: true, cluster: true, workers: 1 })
  const table = await createTargetTable({ warehouse: havasu.context.warehouse }, 'lake.native')
  await table.migrate(havasu.name, { ...V3, crs: 'OGC:CRS84' })
  expect(await findMisreads(table, places.rows, V3_READERS)).toEqual([])

  await table.cluster({ ...SMALL_FILES, all: true })
  expect(await findMisreads(table, places.rows, V3_READERS)).toEqual([])
  const across = await places.findIntersecting([170, -50, 180, 50], [-180, -50, -170, 50])
  expect(getIds((await queryDuckdbWindow(table, [170, -50, -170, 50])).rows)).toEqual(getIds(across))
})

test('PyIceberg says that it cannot read native geometry', async () => {
  const places = createPlacesSource()
  await places.add(10)
  const table = await createTargetTable()
  await table.migrate(places.directory, { ...V3, crs: 'OGC:CRS84' })
  await expect(table.read('PyIceberg')).rejects.toThrow(/Cannot .* geometry/)
})

test('nanosecond timestamps are kept on request', async () => {
  const { directory, files } = (await callPython('write_kinds', { directory: createTempDirectory() }))[
    'timestamp in ns'
  ]
  const table = await createTargetTable()
  await table.migrate(directory, { ...V3, crs: 'OGC:CRS84', casts: { v: 'timestamp_ns' } })

  expect(getFields((await table.load()).metadata)[0].type).toBe('timestamp_ns')
  expect(await findMisreads(table, await readParquetRows(files[0].file), V3_READERS)).toEqual([])
})

describe.skipIf(!corpus)('real data', () => {
  test.each([
    'geo/airports.parquet',
    'geo/us-states-epsg5070.parquet',
    'geo/nyc-boroughs-epsg2263.parquet',
    'geo/bathymetry-z.parquet',
    'geo/overture-buildings-100.parquet',
    'geo-spec/crs/example-crs_vermont-custom.parquet',
    'geo/natural-earth/natural-earth_countries-geography.parquet',
  ])('%s keeps its geometry, before and after clustering', async (file) => {
    // DuckDB's iceberg extension has no geography type yet.
    const readers = file.includes('geography') ? ['Iceberg Java'] : [...V3_READERS.readers]
    if (!/epsg|custom/.test(file)) readers.push('Spark')
    const shapes = await listGeometryAsWkt(await readParquetRows(join(corpus, file)))
    const table = await createTargetTable()
    for (const step of [() => table.migrate(join(corpus, file), V3), () => table.cluster({ all: true })]) {
      await step()
      for (const reader of readers)
        expect(await listGeometryAsWkt((await table.read(reader)).rows), reader).toEqual(shapes)
    }
  })

  test("DuckDB's query works on a column with a projected CRS, which Spark rejects", async () => {
    const table = await createTargetTable()
    await table.migrate(join(corpus, 'geo/nyc-boroughs-epsg2263.parquet'), V3)
    const { rows } = await queryDuckdbWindow(table, [988_000, 215_000, 988_100, 215_100])
    expect(rows.map((row) => row.BoroName)).toEqual(['Manhattan'])
    const centralPark = await queryDuckdbWindow(table, [-73.97, 40.78, -73.96, 40.79], 'EPSG:4326')
    expect(centralPark.rows.map((row) => row.BoroName)).toEqual(['Manhattan'])
    await expect(table.read('Spark')).rejects.toThrow(/ST_INVALID_CRS_VALUE/)
  })
})

test('a column of unknown CRS is queried in DuckDB, and rejected for Spark, which cannot open it', async () => {
  const places = createPlacesSource()
  await places.add(300)
  const table = await createTargetTable()
  await table.migrate(places.directory, { ...V3, crs: 'srid:0' })
  const bbox = [0, 0, 90, 60]
  expect(getIds((await queryDuckdbWindow(table, bbox)).rows)).toEqual(getIds(await places.findIntersecting(bbox)))
  await expect(table.read('Spark')).rejects.toThrow(/ST_INVALID_CRS_VALUE/)
  await expect(windowSql(table.context, { table: table.name, engine: 'spark', bbox })).rejects.toThrow(/srid:0/)
})
