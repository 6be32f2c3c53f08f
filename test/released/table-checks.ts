import { expect, onTestFinished, vi } from 'vitest'
import * as geoberg from '../../lib/index.js'
import { RecordingStorage } from './recording-storage.js'
import { getCoordinates } from './source-files.js'
import { WAREHOUSE } from './table-scenarios.js'

export const MONTH_MS = 30 * 24 * 3_600_000
const WINDOW = { xmin: -30, ymin: -20, xmax: 10, ymax: 15 }

/** Makes `Date.now()` continue from `timeMs` until the test ends, so that no result depends on a fixture's age. */
export function setClock(timeMs) {
  const startMs = performance.now()
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => Math.floor(timeMs + performance.now() - startMs))
  onTestFinished(() => spy.mockRestore())
}

/** Returns a context on a copy of `objects`, with a directory catalog. */
export const restoreWarehouse = (objects) =>
  geoberg.connect({ warehouse: WAREHOUSE, storage: new RecordingStorage(geoberg, objects) })

/** By table name: the columns that it has besides id, name, region and geometry. */
const EXTRA_VALUES = {
  in_place: () => ({ all_null: null }),
  converted: (id, [lon, lat]) => ({ lon, lat, unsigned: String(id), seen: '2024-01-02T03:04:05.123456' }),
  encodings: (_, point) => ({
    geoarrow: point,
    ewkt: point,
    feature: point,
    feature_feature: '{"type":"Feature","id":1,"properties":{},"geometry":null}',
  }),
  wide: (id) => ({ padding: `row ${id}`.repeat(id < 10 ? 8000 : 1) }),
}
const GEOMETRY_COLUMNS = ['geometry', 'geoarrow', 'ewkt', 'feature']

function createExpectedRow(table, id) {
  const geometry = getCoordinates(id)
  const region = Math.floor(id / 10) % 2 ? 'odd' : 'even'
  return { id, name: `row ${id}`, region, geometry, ...EXTRA_VALUES[table.split('.')[1]]?.(id, geometry) }
}

async function readRows(context, options) {
  const rows = []
  for await (const row of (await geoberg.query(context, options)).rows()) {
    for (const column of GEOMETRY_COLUMNS) if (column in row) row[column] = row[column].coordinates
    rows.push(row)
  }
  return rows.sort((a, b) => a.id - b.id)
}

/** Asserts that `table` has exactly the rows `ids`, that a pruned query finds its share of them, and that it is valid. */
export async function expectRows(context, table, ids) {
  const expected = ids.map((id) => createExpectedRow(table, id))
  expect(await readRows(context, { table })).toEqual(expected)
  const { xmin, ymin, xmax, ymax } = WINDOW
  const inWindow = expected.filter(({ geometry: [x, y] }) => x >= xmin && x <= xmax && y >= ymin && y <= ymax)
  expect(await readRows(context, { table, bbox: WINDOW })).toEqual(inWindow)
  expect(await geoberg.validate(context, { table })).toMatchObject({ faults: [] })
}

/** Returns the version of every object below `prefix`, by location. */
export async function listVersions({ storage }, prefix) {
  const versions = {}
  for await (const { location, version } of storage.list(prefix)) versions[location] = version
  return versions
}
