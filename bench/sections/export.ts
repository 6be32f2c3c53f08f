import { join } from 'node:path'
import { FORMAT_NAMES } from '../../lib/formats/output/registry.js'
import { computeMedian, formatRatio, formatRatioAtLeast, formatSeconds, printTable, type Row } from '../markdown.js'
import { assertEqual, type Run, removeDirectory } from '../run.js'
import type { Timing } from '../timing.js'
import { runGeobergJob, runPython } from '../tools.js'

const FORMATS = FORMAT_NAMES.filter((format) => format !== 'table')

export async function runExportSection(run: Run): Promise<void> {
  const { repeats, level } = run.settings
  const rows: Row[] = []
  for (const data of await run.loadDataSets(['places', 'buildings', 'points', 'held-out'])) {
    const { root: warehouse } = await run.getOutput('geoberg', data)
    const { directory } = await run.getOutput('duckdb', data)
    for (const format of FORMATS) {
      console.error(`export: ${data.name} as ${format}`)
      const timeExport = async (write: (output: string) => Promise<Timing>): Promise<Timing> => {
        const outputDirectory = run.createJobDirectory()
        return write(join(outputDirectory, 'output')).finally(() => removeDirectory(outputDirectory))
      }
      const timeGeoberg = (major: 20 | 24): Promise<Timing> =>
        timeExport(async (output) => {
          const result = await runGeobergJob('exportAll', { warehouse, format, output }, major)
          assertEqual(`Rows exported from ${data.name}`, result.rows, data.rowCount)
          return result
        })
      const [geoberg, duckdb]: Timing[][] = [[], []]
      for (let round = 0; round < repeats; round++) {
        geoberg.push(await timeGeoberg(24))
        duckdb.push(
          await timeExport((output) => runPython('export', 'export_rows', { data, directory, format, output, level })),
        )
      }
      const getMedian = (timings: Timing[], key: 'wall' | 'cpu'): number =>
        computeMedian(timings.map((timing) => timing[key]))
      rows.push({
        'Data set': data.name,
        Format: format,
        geoberg: formatSeconds(getMedian(geoberg, 'wall')),
        duckdb: formatSeconds(getMedian(duckdb, 'wall')),
        'Speed-up': formatRatioAtLeast(getMedian(duckdb, 'wall') / getMedian(geoberg, 'wall'), 1),
        'In CPU time': formatRatio(getMedian(duckdb, 'cpu') / getMedian(geoberg, 'cpu')),
        'On Node 20': formatRatio(getMedian(duckdb, 'wall') / (await timeGeoberg(20)).wall),
      })
    }
  }
  printTable(
    'Full export',
    'Wall time to a file, each tool from its own sorted copy; Node 20 ran once. DuckDB writes the nearest equivalent: its ' +
      'own text for nested values in CSV, tab-separated text with hex WKB for Postgres, and Arrow through pyarrow. Target: 1x.',
    rows,
  )
}
