import { join } from 'node:path'
import { formatMebibytes, formatRatio, formatSeconds, printTable, type Row } from '../markdown.js'
import { type Run, removeDirectory, sumParquetBytes } from '../run.js'
import { runGeobergJob } from '../tools.js'

/** Measures the constants of lib/pipeline/cost.ts. */
export async function runPipelineSection(run: Run): Promise<void> {
  const table: Row[] = []
  for (const data of await run.loadDataSets(run.settings.data.filter((name) => name !== 'small-files'))) {
    const warehouse = join(run.directory, `pipeline-${data.name}`)
    const measured = await runGeobergJob('runPipelineTasks', { warehouse, source: data.directory })
    removeDirectory(warehouse)
    const sourceBytes = sumParquetBytes(data.directory)
    table.push({
      'Data set': data.name,
      Source: formatMebibytes(sourceBytes),
      Decoded: formatRatio(measured.decodedBytes / sourceBytes),
      Spill: formatRatio(measured.spillBytes / sourceBytes),
      Output: formatRatio(measured.outputBytes / sourceBytes),
      CPU: formatSeconds(measured.cpu),
      'Decoded MB per CPU second': Math.round(measured.decodedBytes / 1e6 / measured.cpu),
      'Peak memory': formatMebibytes(measured.peakBytes),
    })
  }
  printTable(
    'Pipeline tasks',
    'Scatter and gather on one thread, one run each. Sizes are relative to the source.',
    table,
  )
}
