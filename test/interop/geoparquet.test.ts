// The GeoParquet metadata of data files and exports, as GeoPandas, SedonaDB and geoparquet-validator read it.
import { execFileSync, spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { runGeoberg } from '../support/cli.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { encodeWkbPoint, readColumnValues } from '../support/user-managed-table.js'
import { createTargetTable } from './support/source-fixture.js'

const bin = installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url))
const script = fileURLToPath(new URL('python/geo_readers.py', import.meta.url))

const callPython = (name, args) =>
  JSON.parse(
    execFileSync(join(bin, 'python'), [script, name, JSON.stringify(args)], { encoding: 'utf8', stdio: 'pipe' }),
  )

function writeSource(options) {
  const directory = createTempDirectory()
  callPython('write_source', { path: join(directory, 'source.parquet'), ...options })
  return directory
}

/** Runs `migrate --cluster` on `source`, and returns the table with functions that run the CLI on it. */
async function createClusteredTable(source, ...flags) {
  const table = await createTargetTable()
  const runCommand = (...args) => {
    const { status, stdout, stderr } = runGeoberg(['--warehouse', table.context.warehouse, ...args], {
      encoding: 'buffer',
    })
    expect(status, String(stderr)).toBe(0)
    return stdout
  }
  runCommand('migrate', source, table.name, '--cluster', ...flags)
  return {
    ...table,
    runCommand,
    async listPaths() {
      const { data } = await listLiveFiles(table.context.storage, (await table.load()).metadata)
      for (const { location } of data) expect(location).toContain('/geoberg-')
      return data.map(({ location }) => location)
    },
    exportFile() {
      const path = join(createTempDirectory(), 'export.parquet')
      writeFileSync(path, runCommand('query', table.name, '--format', 'geoparquet'))
      return path
    },
  }
}

function expectValid(paths, conformanceClass = 'all') {
  for (const path of paths) {
    const { status, stdout } = spawnSync(
      join(bin, 'geoparquet-validator'),
      ['check', '--class', conformanceClass, path],
      { encoding: 'utf8' },
    )
    expect(status, stdout).toBe(0)
  }
}

const readGeoMetadata = (paths) => callPython('read_key_values', { paths }).map(({ geo }) => JSON.parse(geo))
const readCoveringNames = (paths, column = 'geometry') =>
  readGeoMetadata(paths).map(({ columns }) => columns[column].covering?.bbox.xmin[0])

describe('covering', () => {
  /** Row `id` is a diagonal in the cell (id % 10, id / 10) of a grid. */
  const BBOXES = Array.from({ length: 100 }, (_, id) => {
    const [x, y] = [id % 10, Math.floor(id / 10)]
    return [x + 0.1, y + 0.1, x + 0.7, y + 0.7]
  })
  const WKT = BBOXES.map(([xmin, ymin, xmax, ymax]) => `LINESTRING (${xmin} ${ymin}, ${xmax} ${ymax})`)
  const WINDOW = [2.5, 2.5, 3.5, 3.5]
  const EXPECTED_IDS = [22, 23, 32, 33]
  const padBboxes = (margin) =>
    BBOXES.map((bbox) => bbox.map((bound, position) => bound + (position < 2 ? -margin : margin)))

  test.each([
    ['exact doubles', {}, []],
    ['floats rounded outward', { bboxes: padBboxes(1e-6), bbox_type: 'float32', bbox_name: 'extent' }, []],
    ['padded bounding boxes', { bboxes: padBboxes(0.05) }, []],
    ['a v3 table', {}, ['--format-version', '3', '--convert']],
  ])('data files and exports keep it: %s', async (_, options, flags) => {
    const table = await createClusteredTable(writeSource({ wkt: WKT, ...options }), '--row-group-rows', '30', ...flags)
    for (const paths of [await table.listPaths(), [table.exportFile()]]) {
      expect(callPython('read_ids', { paths, bbox: WINDOW })).toEqual(EXPECTED_IDS)
      expectValid(paths)
    }
  })

  test('data files and exports keep it beside an empty and a null geometry', async () => {
    const source = writeSource({ wkt: [...WKT, 'POLYGON EMPTY', null], bboxes: [...BBOXES, [], null] })
    const table = await createClusteredTable(source)
    const [dataPaths, exportPaths] = [await table.listPaths(), [table.exportFile()]]
    for (const paths of [dataPaths, exportPaths]) {
      expect(callPython('read_ids', { paths, bbox: WINDOW })).toEqual(EXPECTED_IDS)
    }
    expectValid(exportPaths)
    // Those two rows get their own data file, which cannot have the bounds that the distribution class requires.
    for (const conformanceClass of ['core', 'covering']) expectValid(dataPaths, conformanceClass)
  })

  test('an export has no row group of only the last null geometries', async () => {
    const source = createTempDirectory()
    await duckdb(`COPY (SELECT if(i < 20000, 'POINT (' || i % 170 || ' ' || i % 83 || ')', NULL) AS geometry
      FROM range(20003) t(i)) TO ${quoteSqlString(join(source, 'a.parquet'))}`)
    const path = (await createClusteredTable(source)).exportFile()
    expect(
      await duckdb(`SELECT count(*)::INT AS total, count(bbox)::INT AS withBbox FROM ${quoteSqlString(path)}`),
    ).toEqual([{ total: 20003, withBbox: 20000 }])
    expectValid([path])
  })

  test.each([
    ['is too small', [9.1, 9.1, 9.6, 9.7]],
    ['wraps the antimeridian', [9.1, 9.1, -170, 9.7]],
    ['is null', null],
  ])('data files declare none, and exports a correct one, if one bounding box %s', async (_, bbox) => {
    const source = writeSource({ wkt: WKT, bboxes: BBOXES.with(99, bbox) })
    const table = await createClusteredTable(source, '--row-group-rows', '30')
    expect(readCoveringNames(await table.listPaths())).toEqual([undefined])
    expect(callPython('read_ids', { paths: [table.exportFile()], bbox: [9.65, 9.65, 10, 10] })).toEqual([99])
  })

  test('it stays with its own geometry column, which stays primary when another is clustered by', async () => {
    const table = await createClusteredTable(writeSource({ wkt: WKT, bboxes: BBOXES, centroid: true }))
    table.runCommand('cluster', table.name, '--all', '--geometry', 'centroid')
    const paths = await table.listPaths()
    expect(readGeoMetadata(paths)).toMatchObject([{ primary_column: 'geometry' }])
    expect([readCoveringNames(paths), readCoveringNames(paths, 'centroid')]).toEqual([['bbox'], [undefined]])
  })

  test('clustering restores it for files that have lost it', async () => {
    const table = await createClusteredTable(writeSource({ wkt: WKT }))
    table.runCommand('cluster', table.name, '--all', '--no-geoparquet')
    table.runCommand('cluster', table.name, '--all', '--geoparquet')
    expect(callPython('read_ids', { paths: await table.listPaths(), bbox: WINDOW })).toEqual(EXPECTED_IDS)
  })

  test('an export of plain WKT has an exact one, and can be inserted into its table', async () => {
    const source = createTempDirectory()
    await duckdb(`COPY (SELECT i::INT AS id, 'POINT (' || (20000000.25 + i) || ' 5)' AS geometry FROM range(3) t(i))
      TO ${quoteSqlString(join(source, 'a.parquet'))}`)
    const table = await createClusteredTable(source)
    const path = table.exportFile()
    expect(callPython('read_ids', { paths: [path], bbox: [20000000.5, 0, 20000002, 9] })).toEqual([1])
    expectValid([path])
    table.runCommand('detach', table.name)
    table.runCommand('insert', table.name, path)
    expect(await readColumnValues(table.context, table.name, 'id')).toEqual([0, 0, 1, 1, 2, 2])
  })
})

describe('the CRS of a v3 table', () => {
  const V3 = ['--format-version', '3', '--convert']

  test.each([
    ['EPSG:3857', '+proj=merc +a=6378137 +b=6378137'],
    ['+proj=laea +lat_0=10 +lon_0=20 +datum=WGS84', '+proj=laea +lat_0=10 +lon_0=20'],
  ])('%s reaches GeoPandas and SedonaDB from data files and exports', async (crs, expected) => {
    const table = await createClusteredTable(writeSource({ wkt: ['POINT (1000 2000)'], crs }), ...V3)
    for (const path of [...(await table.listPaths()), table.exportFile()]) {
      for (const reader of ['GeoPandas', 'SedonaDB'])
        expect(callPython('read_crs', { path, reader })).toContain(expected)
      expectValid([path])
    }
  })

  test('projjson:<key> in the Parquet type names a footer key', async () => {
    const source = writeSource({ wkt: ['POINT (1 2)'], crs: '+proj=laea +lat_0=10 +lon_0=20 +datum=WGS84' })
    const paths = await (await createClusteredTable(source, ...V3)).listPaths()
    const [{ logical_type }] = await duckdb(`FROM parquet_schema(${quoteSqlString(paths[0])}) WHERE name = 'geometry'`)
    const [keyValues] = callPython('read_key_values', { paths })
    const definition = keyValues[/projjson:([\w.]+)/.exec(logical_type)[1]]
    expect(JSON.parse(definition)).toEqual(readGeoMetadata([join(source, 'source.parquet')])[0].columns.geometry.crs)
  })

  test('a CRS known only by its code reaches both readers from data files and exports', async () => {
    const source = createTempDirectory()
    await duckdb(
      `COPY (SELECT ${encodeWkbPoint(1000, 2000, 32633)} AS geometry) TO ${quoteSqlString(join(source, 'a.parquet'))}`,
    )
    const table = await createClusteredTable(source, ...V3)
    const paths = [...(await table.listPaths()), table.exportFile()]
    for (const path of paths) {
      for (const reader of ['GeoPandas', 'SedonaDB'])
        expect(callPython('read_crs', { path, reader })).toContain('+proj=utm +zone=33')
    }
    expectValid(paths.slice(1))
  })
})
