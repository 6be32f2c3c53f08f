import { beforeAll, describe, expect, test } from 'vitest'
import { windowSql } from '../../../lib/index.js'
import { createPlacesSource, createTargetTable, getIds, SMALL_FILES } from '../support/source-fixture.js'
import { ENGINES, READER_NAMES, SQL_RUNNERS } from '../support/sql-runners.js'

const WINDOW = [10, 10, 40, 40]

/** Runs the SQL for `window`, which is a bbox or a shape. */
async function runWindowSql(table, engine, window) {
  const option = Array.isArray(window) ? 'bbox' : 'intersects'
  const printed = await windowSql(table.context, { table: table.name, engine, [option]: window })
  const { rows, bytes, files } = await SQL_RUNNERS[engine](table, printed.sql)
  return { ids: getIds(rows), bytes, files, bboxFilter: printed.bboxFilter }
}

async function createPlacesTable(encoding = 'wkb', count = 500) {
  const places = createPlacesSource(encoding)
  await places.add(count)
  const table = await createTargetTable()
  await table.migrate(places.directory)
  return { table, places }
}

describe.each(['wkb', 'ewkb', 'wkt', 'geojson'])('over %s', (encoding) => {
  let table
  let places
  const before = {}

  beforeAll(async () => {
    ;({ table, places } = await createPlacesTable(encoding, 5000))
    for (const engine of ENGINES) before[engine] = await runWindowSql(table, engine, WINDOW)
    await table.cluster({ rowGroupRows: 125, targetFileBytes: 25_000 })
  })

  test.each(ENGINES)("%s finds Shapely's rows, in a fraction of the bytes once clustered", async (engine) => {
    const expectedIds = getIds(await places.findIntersecting(WINDOW))
    const after = await runWindowSql(table, engine, WINDOW)
    expect(before[engine].ids).toEqual(expectedIds)
    expect(after.ids).toEqual(expectedIds)
    expect(after.bytes).toBeLessThan(before[engine].bytes / 2)
  })

  test('DuckDB opens few of the files', async () => {
    expect((await runWindowSql(table, 'duckdb', WINDOW)).files).toBeLessThan((await table.read('DuckDB')).files / 2)
  })

  test('all stay right when new files arrive, across the antimeridian and along a line', async () => {
    await places.add(1000)
    await table.sync()
    const across = getIds(await places.findIntersecting([170, -20, 180, 20], [-180, -20, -170, 20]))
    const along = getIds(await places.findIntersecting([5, -80, 5, 80]))
    for (const engine of ENGINES) {
      expect(await runWindowSql(table, engine, [170, -20, -170, 20])).toMatchObject({ ids: across, bboxFilter: true })
      expect((await runWindowSql(table, engine, [5, -80, 5, 80])).ids).toEqual(along)
    }
  })
})

test('a shape that intersects both sides of a window across the antimeridian is returned once', async () => {
  const { table, places } = await createPlacesTable()
  for (const engine of ENGINES) {
    expect((await runWindowSql(table, engine, [0.01, -90, 0, 90])).ids).toEqual(
      getIds(await places.findIntersecting([-180, -90, 180, 90])),
    )
  }
})

test.each([
  ['with statistics', 'full'],
  ['without statistics', 'none'],
])('a geometry that Spark moves is still found, in a file %s', async (_, metrics) => {
  const { table, places } = await createPlacesTable()
  await table.cluster(SMALL_FILES)
  const properties = ['xmin', 'ymin', 'xmax', 'ymax'].map(
    (bound) => `'write.metadata.metrics.column.geometry_${bound}' = '${metrics}'`,
  )
  await table.runSparkSql(`ALTER TABLE lake.places SET TBLPROPERTIES (${properties})`)
  await table.runSparkSql(`UPDATE lake.places SET geometry = ST_AsBinary(ST_Point(20, 20)) WHERE id = 0`)
  const others = getIds(await places.findIntersecting(WINDOW))
  expect(others).not.toContain(0)

  for (const engine of ENGINES) {
    expect(await runWindowSql(table, engine, WINDOW)).toMatchObject({ ids: [0, ...others], bboxFilter: false })
  }
  await table.cluster(SMALL_FILES)
  for (const engine of ENGINES) {
    expect(await runWindowSql(table, engine, WINDOW)).toMatchObject({ ids: [0, ...others], bboxFilter: true })
  }
})

test("an external writer's rows without bbox values keep the bbox filter", async () => {
  const { table, places } = await createPlacesTable()
  await table.cluster(SMALL_FILES)
  await table.runSparkSql(
    `INSERT INTO lake.places SELECT 9000, NULL, NULL, NULL, ST_AsBinary(ST_Point(20, 20)), NULL, NULL, NULL, NULL`,
  )

  const ids = [...getIds(await places.findIntersecting(WINDOW)), 9000]
  for (const engine of ENGINES)
    expect(await runWindowSql(table, engine, WINDOW)).toMatchObject({ ids, bboxFilter: true })
})

test('quotes in the name of a column stay part of the name', async () => {
  const { table, places } = await createPlacesTable()
  await table.runSparkSql('ALTER TABLE lake.places RENAME COLUMN geometry TO `a "b" ``c`` \'d\'; --`')
  await table.cluster(SMALL_FILES)

  const ids = getIds(await places.findIntersecting(WINDOW))
  for (const engine of ENGINES)
    expect(await runWindowSql(table, engine, WINDOW)).toMatchObject({ ids, bboxFilter: true })
})

describe.each([2, 3])('a shape on a v%i table', (formatVersion) => {
  const engines = ENGINES.filter((engine) => formatVersion === 2 || engine !== 'trino')
  const places = createPlacesSource()
  let table

  beforeAll(async () => {
    await places.add(5000)
    table = await createTargetTable()
    const layout = { rowGroupRows: 125, targetFileBytes: 25_000, workers: 1 }
    await table.migrate(places.directory, { formatVersion, crs: 'OGC:CRS84', cluster: true, ...layout })
  })

  test.each([
    ['a polygon with a hole', ['POLYGON ((10 10, 50 10, 30 45, 10 10), (25 15, 35 15, 30 30, 25 15))']],
    [
      'overlapping polygons and a line',
      ['POLYGON ((0 0, 30 0, 0 30, 0 0))', 'POLYGON ((1 1, 30 1, 30 30, 1 1))', 'LINESTRING (0 30, 30 50)'],
    ],
    [
      'both sides of the antimeridian',
      ['POLYGON ((165 -20, 180 -20, 180 20, 165 -20))', 'POLYGON ((-180 -20, -165 20, -180 20, -180 -20))'],
    ],
  ])("%s gives Shapely's rows, in a fraction of the bytes", async (_, parts) => {
    const expectedIds = getIds(await places.findIntersecting(...parts))
    expect(expectedIds.length).toBeGreaterThan(20)
    for (const engine of engines) {
      const { ids, bytes } = await runWindowSql(table, engine, `GEOMETRYCOLLECTION (${parts})`)
      expect(ids, engine).toEqual(expectedIds)
      expect(bytes, engine).toBeLessThan((await table.read(READER_NAMES[engine])).bytes / 2)
    }
  })

  test('an empty shape gives no row', async () => {
    for (const engine of engines) expect((await runWindowSql(table, engine, 'POLYGON EMPTY')).ids).toEqual([])
  })
})
