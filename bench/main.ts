// Runs geoberg and its peers in turn on the same data and cores, and prints Markdown. See `npm run bench -- --help`.
import '../test/support/offline.js'
import { readFileSync } from 'node:fs'
import { availableParallelism, cpus, totalmem } from 'node:os'
import { Command, InvalidArgumentError, Option } from 'commander'
import { formatCount, formatSize } from '../lib/common/units.js'
import { DEFAULT_COMPRESSION_LEVEL } from '../lib/parquet/writer.js'
import { dataSetNames } from './data-sets.js'
import { peerNames, Run, removeDirectory, type Settings } from './run.js'
import { runClusterSection } from './sections/cluster.js'
import { runCommandsSection } from './sections/commands.js'
import { runExportSection } from './sections/export.js'
import { runInsertSection } from './sections/insert.js'
import { runLambdasSection } from './sections/lambdas.js'
import { runLayoutSection } from './sections/layout.js'
import { runMemorySection } from './sections/memory.js'
import { runMigrateSection, runSyncSection } from './sections/migrate.js'
import { runPipelineSection } from './sections/pipeline.js'
import { runQuerySection } from './sections/query.js'
import { runStartUpSection } from './sections/start-up.js'

const sections: Record<string, (run: Run) => Promise<void>> = {
  cluster: runClusterSection,
  layout: runLayoutSection,
  pipeline: runPipelineSection,
  lambdas: runLambdasSection,
  query: runQuerySection,
  export: runExportSection,
  memory: runMemorySection,
  insert: runInsertSection,
  migrate: runMigrateSection,
  sync: runSyncSection,
  'start-up': runStartUpSection,
  commands: runCommandsSection,
}

function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected an integer of at least 1.')
  return Number(text)
}

const createChoicesOption = (flags: string, description: string, names: readonly string[]): Option =>
  new Option(flags, description).choices(names).default(names, 'all')

const settings = new Command('npm run bench --')
  .description('Measure geoberg beside its peers. Needs Python 3, and about 20 GB of disk below .local/bench.')
  .addOption(createChoicesOption('--sections <names...>', 'what to measure', Object.keys(sections)))
  .addOption(
    createChoicesOption(
      '--data <names...>',
      'data sets for the cluster, layout, pipeline, query and export sections',
      dataSetNames,
    ),
  )
  .addOption(createChoicesOption('--peers <names...>', 'peers for the cluster and migrate sections', peerNames))
  .option('--no-peers', 'leave the peers out of those sections')
  .option('--rows <count>', 'rows in each data set', parsePositiveInteger, 3_000_000)
  .option('--repeats <count>', 'runs behind each median', parsePositiveInteger, 3)
  .option('--level <level>', 'zstd level, for every tool', parsePositiveInteger, DEFAULT_COMPRESSION_LEVEL)
  .option(
    '--row-group-rows <count>',
    "rows in a row group, for every tool (default: geoberg's choice)",
    parsePositiveInteger,
  )
  .parse()
  .opts<Settings & { sections: string[] }>()
settings.peers ||= []

const pins = readFileSync(new URL('python/requirements.txt', import.meta.url), 'utf8').match(/^\S+==\S+$/gm) ?? []
console.log(`# Benchmark

- Machine: ${formatCount(availableParallelism(), 'core')} of ${cpus()[0].model}, ${formatSize(totalmem())}, ${process.platform} ${process.arch}.
- Data: ${formatCount(settings.rows, 'row')} per data set. Times are medians of ${formatCount(settings.repeats, 'run')} unless a table says otherwise.
- geoberg runs on Node 24 unless a column says otherwise. Peers: ${pins.join(', ')}.
- Every job has a process of its own and may use all cores. For geoberg and the peers alike, the clock starts after the
  interpreter has started and the imports are done. geoberg's worker threads start, and load their code, on the clock.
`)

const run = new Run(settings)
process.once('exit', () => removeDirectory(run.directory))
process.once('SIGINT', () => process.exit(130))
for (const name of settings.sections) {
  const start = performance.now()
  await sections[name](run)
  console.error(`The ${name} section took ${((performance.now() - start) / 1000).toFixed(0)} s`)
}
