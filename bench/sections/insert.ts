import { join } from 'node:path'
import { formatRatio, formatSeconds, printTable, type Row } from '../markdown.js'
import { assertEqual, type Run, removeDirectory } from '../run.js'
import type { Timing } from '../timing.js'
import { runGeobergJob, runPython } from '../tools.js'

const MAX_INSERTED_ROWS = 500_000
const TABLE_ROWS = 1000

export async function runInsertSection(run: Run): Promise<void> {
  const rowCount = Math.min(run.settings.rows, MAX_INSERTED_ROWS)
  const table: Row[] = []
  for (const data of await run.loadDataSets(['points', 'buildings', 'held-out'])) {
    for (const format of ['parquet', 'csv', 'ndjson']) {
      console.error(`insert: ${data.name}, ${format}`)
      const directory = run.createJobDirectory()
      const [source, file] = [join(directory, 'source.parquet'), join(directory, `input.${format}`)]
      await runPython('insert', 'write_input', { data, path: source, rowCount: TABLE_ROWS })
      await runPython('insert', 'write_input', { data, path: file, rowCount })
      const timing = await runGeobergJob('insert', { warehouse: join(directory, 'warehouse'), source, file })
      assertEqual('Rows inserted', timing.inserted, rowCount)
      const peer = await runPython<Timing>('insert', 'load_file', { path: file, database: join(directory, 'a.duckdb') })
      removeDirectory(directory)
      table.push({
        'Data set': data.name,
        Format: format,
        geoberg: formatSeconds(timing.wall),
        DuckDB: formatSeconds(peer.wall),
        'Speed-up': formatRatio(peer.wall / timing.wall),
        'Speed-up in CPU time': formatRatio(peer.cpu / timing.cpu),
        'Rows per CPU second': Math.round(rowCount / timing.cpu),
      })
    }
  }
  const note = `${rowCount} rows into a clustered table, against DuckDB loading them into a database file. One run each.`
  printTable('Insert', note, table)
}
