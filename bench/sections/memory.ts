import { MiB } from '../../lib/common/units.js'
import { loadDataSet } from '../data-sets.js'
import {
  formatMebibytes,
  formatRatioAtLeast,
  formatRatioAtMost,
  formatSeconds,
  markIfMissed,
  printTable,
  type Row,
} from '../markdown.js'
import { type Run, removeDirectory, sumParquetBytes } from '../run.js'
import { runPython } from '../tools.js'

const MEMORY_BYTES = 512 * MiB
const ALLOWANCE_BYTES = 200 * MiB
/** With the default 3M rows, 8M lines make a file of just over 2 GB. */
const LARGE_FILE_SCALE = 8 / 3

export async function runMemorySection(run: Run): Promise<void> {
  const { rows } = run.settings
  const base = await loadDataSet('points', rows)
  const tenfold = await loadDataSet('points', rows * 10)
  const largeFile = await loadDataSet('lines', Math.round(rows * LARGE_FILE_SCALE), 1)
  const table: Row[] = []
  let baseWall = 0
  for (const data of [base, tenfold, await loadDataSet('places', rows), largeFile]) {
    console.error(`memory: ${data.name}, ${data.rowCount} rows`)
    const output = await run.cluster(data, { memoryBytes: MEMORY_BYTES })
    await run.verifyOutput('geoberg', output, data)
    const rowGroups = await runPython<{ rows: number }[]>('measure', 'read_row_groups', { directory: output.directory })
    removeDirectory(output.root)
    const rowGroupRows = Math.max(...rowGroups.map((group) => group.rows))
    const peer =
      run.settings.peers.includes('duckdb') &&
      (await run.sort('duckdb', data, { memoryBytes: MEMORY_BYTES, rowGroupRows }))
    if (peer) removeDirectory(peer.root)
    if (data === base) baseWall = output.wall
    table.push({
      'Data set': data.name,
      Rows: data.rowCount,
      Files: data.fileCount,
      Source: formatMebibytes(sumParquetBytes(data.directory)),
      'Peak memory': markIfMissed(
        formatMebibytes(output.peakBytes),
        output.peakBytes <= MEMORY_BYTES + ALLOWANCE_BYTES,
      ),
      Wall: formatSeconds(output.wall),
      ...(peer && {
        DuckDB: formatSeconds(peer.wall),
        "DuckDB's peak memory": formatMebibytes(peer.peakBytes),
        'Speed-up': formatRatioAtLeast(peer.wall / output.wall, 2),
      }),
      ...(data === tenfold && { 'Time for 10x the rows': formatRatioAtMost(output.wall / baseWall, 12) }),
    })
  }
  const limit = `\`--memory ${MEMORY_BYTES / MiB}MB\`, and the same \`memory_limit\` for DuckDB, one run each`
  const target = `a resident peak within that plus ${formatMebibytes(ALLOWANCE_BYTES)}, and at most 12x the time for 10x the rows`
  printTable('Cluster: memory and scale', `With ${limit}. Target: ${target}.`, table)
}
