import { join } from 'node:path'
import type { DataSet } from '../data-sets.js'
import {
  computeMedian,
  formatMebibytes,
  formatRatio,
  formatRatioAtLeast,
  formatRatioAtMost,
  formatSeconds,
  printTable,
  type Row,
} from '../markdown.js'
import {
  listParquetFiles,
  type RewriteOutput,
  type Run,
  removeDirectory,
  type Sorter,
  sumParquetBytes,
} from '../run.js'
import type { Timing } from '../timing.js'
import { runGeobergJob } from '../tools.js'

/** A peer that took this much longer than the fastest in the first round is not run again. */
const CONTENDER_MARGIN = 1.25

const canSort: Record<Sorter, (data: DataSet) => boolean> = {
  duckdb: () => true,
  sedonadb: (data) => data.encoding !== 'geojson',
  'geoparquet-io': (data) => data.encoding === 'wkb' && !data.partitions,
}

type Rounds = Map<Sorter | 'geoberg', RewriteOutput[]>
type Clock = 'wall' | 'cpu'

async function runRounds(run: Run, data: DataSet, peers: Sorter[]): Promise<Rounds> {
  const rounds: Rounds = new Map()
  const getFirstTiming = (tool: Sorter): Timing => rounds.get(tool)?.[0] as Timing
  for (const tool of ['geoberg', ...peers] as const) rounds.set(tool, [await run.getOutput(tool, data)])
  const isNearFastest = (peer: Sorter, clock: Clock): boolean =>
    getFirstTiming(peer)[clock] <= CONTENDER_MARGIN * Math.min(...peers.map((other) => getFirstTiming(other)[clock]))
  const contenders = peers.filter((peer) => isNearFastest(peer, 'wall') || isNearFastest(peer, 'cpu'))
  for (let round = 1; round < run.settings.repeats; round++) {
    for (const tool of ['geoberg', ...contenders] as const) {
      const output = await (tool === 'geoberg' ? run.cluster(data) : run.sort(tool, data))
      removeDirectory(output.root)
      rounds.get(tool)?.push(output)
    }
  }
  return rounds
}

export async function runClusterSection(run: Run): Promise<void> {
  const tables: Record<Clock | 'size', Row[]> = { wall: [], cpu: [], size: [] }
  const { level } = run.settings
  for (const data of await run.loadDataSets()) {
    console.error(`cluster: ${data.name}`)
    const peers = run.settings.peers.filter((peer) => peer !== 'pyiceberg').filter((peer) => canSort[peer](data))
    const rounds = await runRounds(run, data, peers)
    const onNode20 = await run.cluster(data, {}, 20)
    await run.verifyOutput('geoberg on Node 20', onNode20, data)
    removeDirectory(onNode20.root)
    const { directory } = await run.getOutput('geoberg', data)
    const scratchDirectory = run.createJobDirectory()
    const floor = await runGeobergJob('measureFloor', {
      source: listParquetFiles(data.directory),
      output: listParquetFiles(directory),
      level,
      scratchFile: join(scratchDirectory, 'pages'),
    })
    removeDirectory(scratchDirectory)

    for (const clock of ['wall', 'cpu'] as const) {
      const medians = [...rounds].map(
        ([tool, outputs]) => [tool, computeMedian(outputs.map((output) => output[clock]))] as const,
      )
      const [geobergMedian, ...peerMedians] = medians.map(([, value]) => value)
      const best = Math.min(...peerMedians)
      tables[clock].push({
        'Data set': data.name,
        ...Object.fromEntries(medians.map(([tool, value]) => [tool, formatSeconds(value)])),
        'geoberg, Node 20': formatSeconds(onNode20[clock]),
        ...(peers.length > 0 && {
          'Speed-up': formatRatioAtLeast(best / geobergMedian, 2),
          'Speed-up, Node 20': formatRatio(best / onNode20[clock]),
        }),
        ...(clock === 'cpu' && { 'Codecs alone': formatSeconds(floor.codecs), 'I/O alone': formatSeconds(floor.io) }),
      })
    }
    const duckdb = rounds.get('duckdb')?.[0]
    tables.size.push({
      'Data set': data.name,
      'Row group': Math.max(...(await run.readRowGroups('geoberg', data)).map((group) => group.rows)),
      Source: formatMebibytes(sumParquetBytes(data.directory)),
      ...Object.fromEntries(
        [...rounds].map(([tool, [output]]) => [tool, formatMebibytes(sumParquetBytes(output.directory))]),
      ),
      ...(duckdb && {
        'geoberg over DuckDB': formatRatioAtMost(sumParquetBytes(directory) / sumParquetBytes(duckdb.directory), 1),
      }),
    })
  }
  printTable(
    'Cluster: wall time',
    `Target: 2x the fastest peer. Node 20, and any peer over ${CONTENDER_MARGIN}x slower than the fastest, ran once. ` +
      "Every tool's output holds the source's rows, by DuckDB's count and hash. SedonaDB cannot read GeoJSON text. " +
      'geoparquet-io sorts one WKB file, so it is given the source joined into one, with the bbox columns already in it.',
    tables.wall,
  )
  printTable(
    'Cluster: CPU time',
    'Target: 2x the fastest peer. "Codecs alone" is decompressing the source\'s pages and compressing the output\'s. ' +
      '"I/O alone" is reading the source, and writing and syncing the output.',
    tables.cpu,
  )
  printTable(
    'Cluster: size',
    `Target: no larger than DuckDB's. All write zstd level ${level}, and the peers are given the rows of geoberg's ` +
      'largest row group. All write the four bbox columns.',
    tables.size,
  )
}
