import type { DataSetName } from '../data-sets.js'
import { computeMedian, formatMilliseconds, formatRatioAtLeast, printTable, type Row } from '../markdown.js'
import { assertEqual, type Run } from '../run.js'
import { runGeobergJob, runPython } from '../tools.js'

const WINDOW_DEGREES = 0.01
const FILTERED_WINDOW_DEGREES = 0.1
const WINDOW_COUNT = 50
/** DuckDB reads every geometry for each point, so it is timed on the first few. */
const DUCKDB_POINT_COUNT = 5
const FILTERS: Partial<Record<DataSetName, string>> = {
  places: `confidence > 0.9 AND categories."primary" LIKE 'b%'`,
  buildings: 'height > 10 AND class IS NOT NULL',
  wkt: 'area_in_meters BETWEEN 400 AND 500',
  points: "speed > 25 AND seen_at >= '2020-01-01'",
  'held-out': "tags['baban'] IS NULL AND assessed_value > 1000",
}

function compareTimes(geobergSeconds: number[], duckdbSeconds: number[], target: number): Row {
  const [geoberg, duckdb] = [geobergSeconds, duckdbSeconds].map(computeMedian)
  return {
    geoberg: formatMilliseconds(geoberg),
    duckdb: formatMilliseconds(duckdb),
    'Speed-up': formatRatioAtLeast(duckdb / geoberg, target),
  }
}

async function measureWindows(run: Run, degrees: number, target: number, filters?: typeof FILTERS): Promise<Row[]> {
  const rows: Row[] = []
  for (const data of await run.loadDataSets(['places', 'buildings', 'wkt', 'points', 'held-out'])) {
    console.error(`query: ${data.name}`)
    const windows = await run.createWindows(data, degrees, WINDOW_COUNT)
    const where = filters?.[data.name as DataSetName]
    const [{ root: warehouse }, { directory }] = [
      await run.getOutput('geoberg', data),
      await run.getOutput('duckdb', data),
    ]
    const [geoberg] = await runGeobergJob('queryWindows', { warehouse, windowSets: [windows], where })
    const args = { data, directory, windows, where }
    const duckdb = await runPython<{ rows: number; seconds: number[] }>('measure', 'measure_window_times', args)
    assertEqual(`Rows in windows of ${data.name}`, geoberg.rows, duckdb.rows)
    rows.push({
      'Data set': data.name,
      Rows: Math.round(geoberg.rows / windows.length),
      ...compareTimes(geoberg.seconds, duckdb.seconds, target),
    })
  }
  return rows
}

async function measureNearest(run: Run): Promise<Row[]> {
  const rows: Row[] = []
  for (const data of await run.loadDataSets(['places', 'points'])) {
    console.error(`nearest: ${data.name}`)
    const windows = await run.createWindows(data, WINDOW_DEGREES, WINDOW_COUNT)
    const points = windows.map(([x, y]): [number, number] => [x, y])
    const { root: warehouse } = await run.getOutput('geoberg', data)
    const { directory } = await run.getOutput('duckdb', data)
    const sharedPoints = points.slice(0, DUCKDB_POINT_COUNT)
    const { meters } = await runGeobergJob('queryNearest', { warehouse, points: sharedPoints })
    const { seconds } = await runGeobergJob('queryNearest', { warehouse, points })
    const args = { directory, points: sharedPoints }
    const duckdb = await runPython<{ meters: number; seconds: number[] }>('measure', 'measure_nearest_times', args)
    assertEqual(`Meters to the nearest rows of ${data.name}`, Math.round(meters), Math.round(duckdb.meters))
    rows.push({ 'Data set': data.name, ...compareTimes(seconds, duckdb.seconds, 3) })
  }
  return rows
}

export async function runQuerySection(run: Run): Promise<void> {
  const method = 'in a second pass, each on its own output. geoberg returns objects and DuckDB an Arrow table.'
  printTable(
    'Query: a small window, warm',
    `The median of ${WINDOW_COUNT} windows of ${WINDOW_DEGREES}°, ${method} Target: 2x.`,
    await measureWindows(run, WINDOW_DEGREES, 2),
  )
  printTable(
    'Query: a window with an attribute filter, warm',
    `The median of ${WINDOW_COUNT} windows of ${FILTERED_WINDOW_DEGREES}°, ${method} Target: 3x.`,
    await measureWindows(run, FILTERED_WINDOW_DEGREES, 3, FILTERS),
  )
  printTable(
    'Query: the ten nearest rows, warm',
    `The median of ${WINDOW_COUNT} points, or ${DUCKDB_POINT_COUNT} for DuckDB, ${method} Target: 3x.`,
    await measureNearest(run),
  )
}
