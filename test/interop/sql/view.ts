import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { windowSql } from '../../../lib/index.js'
import { runGeoberg } from '../../support/cli.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { callDuckdb2, callPython } from '../support/programs.js'
import { createPlacesSource, createTargetTable, getIds } from '../support/source-fixture.js'
import { createView, ENGINES, queryIntersecting, queryView, READER_NAMES, runScript } from '../support/sql-runners.js'

const TRIANGLE = 'POLYGON ((10 10, 50 10, 30 45, 10 10))'
const ACROSS_ANTIMERIDIAN = 'MULTIPOLYGON (((165 -9, 180 -9, 180 9, 165 -9)), ((-180 -9, -165 9, -180 9, -180 -9)))'
const FROM_TEXT = { duckdb: 'ST_GeomFromText', spark: 'ST_GeomFromWKT', trino: 'ST_GeometryFromText' }
const COLUMNS = ['id', 'name', 'brand', 'tags', 'geometry']
const SHAPE_ENGINES = ['duckdb', 'trino']
const LAYOUT = { rowGroupRows: 125, targetFileBytes: 25_000, workers: 1 }

const selectIntersecting = (engine, column = 'geometry') =>
  `SELECT id FROM VIEW WHERE ST_Intersects(${column}, ${FROM_TEXT[engine]}('${TRIANGLE}'))`

describe.each([
  [2, 'wkb'],
  [2, 'wkt'],
  [3, 'wkb'],
])('the definitions for a v%i table of %s', (formatVersion, encoding) => {
  const engines = ENGINES.filter((engine) => formatVersion === 2 || engine !== 'trino')
  const shapeEngines = engines.filter((engine) => SHAPE_ENGINES.includes(engine))
  const places = createPlacesSource(encoding)
  const fullScanBytes = {}
  let table

  beforeAll(async () => {
    await places.add(5000)
    table = await createTargetTable()
    await table.migrate(places.directory, { formatVersion, crs: 'OGC:CRS84', cluster: true, ...LAYOUT })
    for (const engine of engines) {
      await createView(table, engine)
      fullScanBytes[engine] = (await table.read(READER_NAMES[engine])).bytes
    }
  })

  test.each(engines)('give %s a view with a geometry column and no bbox columns', async (engine) => {
    expect(Object.keys((await queryView(table, engine, 'SELECT * FROM VIEW LIMIT 1')).rows[0])).toEqual(COLUMNS)
    const { rows, bytes } = await queryView(table, engine, selectIntersecting(engine))
    expect(getIds(rows)).toEqual(getIds(await places.findIntersecting(TRIANGLE)))
    // The view hides the columns that prune, so only the projection saves bytes. Spark and Trino read small files whole.
    expect(bytes).toBeLessThan(fullScanBytes[engine] * (engine === 'duckdb' ? 1 : 1.01))
  })

  test.each(shapeEngines)("give %s Shapely's rows for any shape, in a fraction of the bytes", async (engine) => {
    for (const shape of [TRIANGLE, ACROSS_ANTIMERIDIAN, 'LINESTRING (5 -30, 9 30)']) {
      const { rows, bytes } = await queryIntersecting(table, engine, shape)
      expect(getIds(rows), shape).toEqual(getIds(await places.findIntersecting(shape)))
      expect(Object.keys(rows[0])).toEqual(COLUMNS)
      expect(bytes, shape).toBeLessThan(fullScanBytes[engine] / 2)
    }
    expect((await queryIntersecting(table, engine, 'POLYGON EMPTY')).rows).toEqual([])
  })

  test('stay right, and still skip data, after Spark leaves bbox values null and stale', async () => {
    const others = getIds(await places.findIntersecting(TRIANGLE))
    const [first, second] = others
    const copyGeometry = (id) => `(SELECT geometry FROM lake.places WHERE id = ${id})`
    expect(others).not.toContain(0)
    await table.runSparkSql(
      `INSERT INTO lake.places SELECT 9000, name, brand, tags, geometry, NULL, NULL, NULL, NULL FROM lake.places WHERE id = ${first}`,
    )
    await table.runSparkSql(
      `MERGE INTO lake.places t USING ${copyGeometry(second)} s ON t.id = 0 WHEN MATCHED THEN UPDATE SET geometry = s.geometry`,
    )

    for (const engine of engines) {
      expect(getIds((await queryView(table, engine, selectIntersecting(engine))).rows)).toEqual([0, ...others, 9000])
    }
    for (const engine of shapeEngines) {
      const { rows, bytes } = await queryIntersecting(table, engine, TRIANGLE)
      expect(getIds(rows), engine).toEqual([0, ...others, 9000])
      // Spark's MERGE may rewrite one file, and DuckDB then reads every footer.
      expect(bytes, engine).toBeLessThan(fullScanBytes[engine] * 0.75)
    }
  })
})

test("Athena's definitions run in Trino, and its view calls no spatial function", async () => {
  const [places, table] = [createPlacesSource(), await createTargetTable()]
  await places.add(500)
  await table.migrate(places.directory, { cluster: true, workers: 1 })
  const { sql } = await windowSql(table.context, { table: table.name, engine: 'athena', view: true })
  expect(sql.slice(0, sql.indexOf(';'))).not.toContain('ST_')
  await runScript(table, 'trino', sql)

  expect(Object.keys((await queryView(table, 'trino', 'SELECT * FROM VIEW LIMIT 1')).rows[0])).toEqual(COLUMNS)
  const { rows } = await queryIntersecting(table, 'trino', TRIANGLE)
  expect(getIds(rows)).toEqual(getIds(await places.findIntersecting(TRIANGLE)))
})

test('the definitions handle a nested column, a projected CRS, and columns with the names that they use', async () => {
  const source = join(createTempDirectory(), 'a.parquet')
  const columns = `id, 'a' AS filename, 1 AS query_shape, {'shape': 'POINT (' || id * 10 || ' 20)'} AS site`
  await duckdb(`COPY (SELECT ${columns} FROM range(8) t(id)) TO ${quoteSqlString(source)}`)
  const table = await createTargetTable()
  await table.migrate(source, { crs: 'EPSG:2263' })

  for (const prepare of [() => {}, () => table.cluster()]) {
    await prepare()
    for (const engine of ENGINES) {
      await createView(table, engine)
      expect(getIds((await queryView(table, engine, selectIntersecting(engine, 'site_shape'))).rows)).toEqual([2, 3, 4])
    }
    for (const engine of SHAPE_ENGINES)
      expect(getIds((await queryIntersecting(table, engine, TRIANGLE)).rows)).toEqual([2, 3, 4])
  }
  const selectCrs = async (engine, call) =>
    (await queryView(table, engine, `SELECT ${call} AS crs FROM VIEW`)).rows[0].crs
  expect(await selectCrs('duckdb', 'ST_CRS(site_shape)')).toBe('EPSG:2263')
  expect(await selectCrs('spark', 'ST_SRID(site_shape)')).toBe('2263')
})

test('the SQL that migrate prints reads a table of GeoParquet files in both releases of DuckDB', async () => {
  const source = join(createTempDirectory(), 'a.parquet')
  await duckdb(`COPY (SELECT id, 'POINT (1 2)'::GEOMETRY AS geometry FROM range(3) t(id)) TO ${quoteSqlString(source)}`)
  const { stdout } = runGeoberg(['migrate', source, 'lake.places', '--warehouse', join(createTempDirectory(), "it's")])
  const [, sql] = /^Read it in DuckDB:\n((?: {2}.*\n)+)For a view.*`geoberg sql lake.places --view/m.exec(stdout)

  for (const call of [callPython, callDuckdb2])
    expect(getIds((await call('run_duckdb_sql', { sql })).rows)).toEqual([0, 1, 2])
  await expect(callPython('run_duckdb_sql', { sql: sql.replace(/SET.*/, '') })).rejects.toThrow(/failed to cast/)
})
