import { formatSize } from '../../lib/common/units.js'
import { intersectsBbox } from '../../lib/geometry/bounding-box.js'
import type { DataSet } from '../data-sets.js'
import { formatRatioAtLeast, markIfMissed, printTable, type Row } from '../markdown.js'
import { assertEqual, type Run } from '../run.js'
import { runGeobergJob, runPython } from '../tools.js'

const WINDOWS = [
  { degrees: 0.001, count: 50, small: true },
  { degrees: 0.01, count: 50, small: true },
  { degrees: 0.1, count: 20, small: false },
  { degrees: 1, count: 10, small: false },
  { degrees: 10, count: 3, small: false },
]

async function countIntersectedRowGroups(run: Run, tool: 'geoberg' | 'duckdb', data: DataSet): Promise<number> {
  const groups = await run.readRowGroups(tool, data)
  const windows = await run.createWindows(data, 0, 1000)
  const hits = windows.flatMap(([xmin, ymin, xmax, ymax]) =>
    groups.filter((group) => intersectsBbox(group, { xmin, ymin, xmax, ymax })),
  )
  return hits.length / windows.length
}

async function measureBytesPerWindow(run: Run, data: DataSet): Promise<Row[]> {
  const windowSets = await Promise.all(WINDOWS.map(({ degrees, count }) => run.createWindows(data, degrees, count)))
  const measureInDuckdb = async (tool: 'geoberg' | 'duckdb'): Promise<{ rows: number; bytes: number }[]> =>
    runPython('measure', 'measure_window_bytes', {
      data,
      directory: (await run.getOutput(tool, data)).directory,
      windowSets,
    })
  const hilbert = await measureInDuckdb('duckdb')
  const inDuckdbOnClustered = await measureInDuckdb('geoberg')
  const inGeoberg = await runGeobergJob('queryWindows', {
    warehouse: (await run.getOutput('geoberg', data)).root,
    windowSets,
  })
  return WINDOWS.map(({ degrees, count, small }, index) => {
    for (const totals of [inDuckdbOnClustered, inGeoberg])
      assertEqual(`Rows in ${degrees}° of ${data.name}`, totals[index].rows, hilbert[index].rows)
    return {
      'Data set': data.name,
      Window: `${degrees}°`,
      Rows: Math.round(hilbert[index].rows / count),
      'Hilbert output in DuckDB': formatSize(hilbert[index].bytes / count),
      'Clustered output in DuckDB': formatSize(inDuckdbOnClustered[index].bytes / count),
      'Clustered output in geoberg': formatSize(inGeoberg[index].bytes / count),
      'Saving in DuckDB': formatRatioAtLeast(hilbert[index].bytes / inDuckdbOnClustered[index].bytes, small ? 1.8 : 1),
      'Saving in geoberg': formatRatioAtLeast(hilbert[index].bytes / inGeoberg[index].bytes, small ? 4 : 1),
    }
  })
}

export async function runLayoutSection(run: Run): Promise<void> {
  const intersectionRows: Row[] = []
  for (const data of (await run.loadDataSets()).filter(({ partitions }) => !partitions)) {
    const average = await countIntersectedRowGroups(run, 'geoberg', data)
    intersectionRows.push({
      'Data set': data.name,
      'Row groups': (await run.readRowGroups('geoberg', data)).length,
      'Hilbert output': (await countIntersectedRowGroups(run, 'duckdb', data)).toFixed(2),
      geoberg: markIfMissed(average.toFixed(2), average <= 1.15 || !['places', 'points'].includes(data.name)),
    })
  }
  printTable(
    'Layout: row groups touched by a point-sized window',
    'The average over 1,000 windows centered on rows. Target: at most 1.15 on point data.',
    intersectionRows,
  )

  const bytes: Row[] = []
  for (const data of await run.loadDataSets(['places', 'buildings', 'held-out'])) {
    console.error(`layout: ${data.name}`)
    bytes.push(...(await measureBytesPerWindow(run, data)))
  }
  printTable(
    'Layout: bytes read per window',
    'Every column of the rows in the window, with footers cached. All three find the same number of rows. ' +
      'Where no row of a row group passes the filter, DuckDB reads only its bbox columns. ' +
      'Target: up to 0.01°, savings of 1.8x in DuckDB and 4x in geoberg; no larger window worse.',
    bytes,
  )
}
