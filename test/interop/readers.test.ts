import { beforeAll, describe, expect, test } from 'vitest'
import { findMisreads } from './support/misreads.js'
import { callPython } from './support/programs.js'
import { buildBboxFilter } from './support/readers.js'
import {
  createPlacesSource,
  createTargetTable,
  expectRows,
  getIds,
  REQUIRED_READERS,
  SMALL_FILES,
} from './support/source-fixture.js'

const ALL_READERS = [...REQUIRED_READERS, 'DuckDB 2.0', 'Spark', 'Trino']
const WINDOW = [10, 10, 40, 40]

/** Returns the file count if the reader reports one, and otherwise the byte count. */
const getReadCost = ({ files, bytes }) => files ?? bytes

describe.each(['wkb', 'geojson'])('a partitioned table of %s', (encoding) => {
  const places = createPlacesSource(encoding)
  let table

  beforeAll(async () => {
    for (const region of ['north', 'south', 'north']) await places.add(1000, { region })
    table = await createTargetTable()
    expect((await table.migrate(places.directory)).geometry).toEqual({ geometry: encoding })
  })

  test('reads as its source while the files are imported in place', async () => {
    expect(await findMisreads(table, places.rows, { readers: ALL_READERS, filteredColumns: ['id', 'region'] })).toEqual(
      [],
    )
  })

  test('reads the same once clustered', async () => {
    expect((await table.cluster({ rowGroupRows: 50, targetFileBytes: 12_000 })).files).toBeGreaterThan(10)
    expect(await findMisreads(table, places.rows, { readers: ALL_READERS, filteredColumns: ['id', 'region'] })).toEqual(
      [],
    )
  })

  test.each(ALL_READERS)('%s skips most of it on the bbox columns, and loses no row', async (reader) => {
    const fullScan = await table.read(reader)
    // DuckDB prunes files only on plain comparisons, which suffice for a fully clustered table.
    const filtered = await table.read(reader, buildBboxFilter(WINDOW, { orNull: !reader.startsWith('DuckDB') }))

    const expectedIds = getIds(await places.findIntersecting(WINDOW))
    expect(expectedIds.length).toBeGreaterThan(20)
    expect(getIds(filtered.rows)).toEqual(expect.arrayContaining(expectedIds))
    expect(getReadCost(filtered)).toBeLessThan(getReadCost(fullScan) / 2)
  })

  test('after a sync, the plain bbox filter keeps the rows of the new files', async () => {
    await places.add(1000, { region: 'east' })
    await table.sync()

    await expectRows(table, places.rows, ALL_READERS)
    const expectedIds = getIds(await places.findIntersecting(WINDOW))
    for (const reader of ALL_READERS) {
      const { rows } = await table.read(reader, buildBboxFilter(WINDOW, { orNull: false }))
      expect(getIds(rows), reader).toEqual(expect.arrayContaining(expectedIds))
    }
  })
})

test('Havasu bounds are unreadable only for PyIceberg, and only while they are on', async () => {
  const places = createPlacesSource()
  await places.add(500)
  const table = await createTargetTable()
  await table.migrate(places.directory, { havasuBounds: true })
  await expectRows(table, places.rows, ['Iceberg Java', 'DuckDB', 'DuckDB 2.0', 'Spark', 'Trino'])
  await table.cluster(SMALL_FILES)
  await expectRows(table, places.rows, ['Iceberg Java', 'DuckDB', 'DuckDB 2.0', 'Spark', 'Trino'])
  await expect(table.read('PyIceberg')).rejects.toThrow(/ResolveError/)

  await table.sync({ havasuBounds: false })
  await expectRows(table, places.rows)
})

test('DuckDB 1.5 needs its setting only for files with GeoParquet metadata, which clustering adds on request alone', async () => {
  const places = createPlacesSource()
  await places.add(100)
  const table = await createTargetTable()
  await table.migrate(places.directory, { crs: 'OGC:CRS84' })
  const readWithDefaults = async () =>
    callPython('run_duckdb_sql', { sql: 'FROM iceberg_scan(?)', parameters: [(await table.load()).metadataLocation] })

  await table.cluster()
  expect((await readWithDefaults()).rows).toHaveLength(100)

  await table.cluster({ all: true, geoparquet: true })
  await expect(readWithDefaults()).rejects.toThrow(/failed to cast column/)
  await expectRows(table, places.rows, [...REQUIRED_READERS, 'DuckDB 2.0'])
})
