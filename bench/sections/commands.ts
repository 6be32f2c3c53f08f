import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { formatCount } from '../../lib/common/units.js'
import { type DataSet, loadDataSet } from '../data-sets.js'
import type { LibraryCall } from '../jobs.js'
import { formatRatioAtMost, formatSeconds, printTable, type Row } from '../markdown.js'
import { type Run, removeDirectory } from '../run.js'
import { cliPath, runGeobergJob, timeProcess } from '../tools.js'

const SMALL_ROWS = 10_000
const INSERTED_ROWS = 10_000
const table = 'bench.t'

/** A command's arguments, and the library call that does the same, if there is one. */
type Step = [args: string[], call?: LibraryCall]
type FrontEnd = 'CLI' | 'library'

function writeFeatures(path: string): void {
  const formatFeature = (id: number): string =>
    JSON.stringify({ type: 'Feature', properties: {}, geometry: { type: 'Point', coordinates: [id / 100, id % 90] } })
  writeFileSync(path, Array.from({ length: INSERTED_ROWS }, (_, id) => formatFeature(id)).join('\n'))
}

/** Returns every command that works without AWS, in an order in which each has work to do. */
async function listSteps(run: Run, data: DataSet, warehouse: string): Promise<Record<string, Step>> {
  const { directory: source, encoding } = data
  const [bbox] = await run.createWindows(data, 0.01, 1)
  const near = bbox.slice(0, 2)
  const file = join(warehouse, 'features.ndjson')
  writeFeatures(file)
  const output = join(warehouse, 'report.html')
  const metadataLocation = join(warehouse, 'bench', 't', 'metadata', 'v1.metadata.json')
  const sql = `SELECT count(*) FROM ${table} WHERE ST_Intersects(geometry, ST_MakeEnvelope(${bbox}))`
  const createStep = (command: string, flags: string[] = [], options = {}, job = command): Step => [
    [command, table, ...flags],
    { job, options: { table, ...options } } as LibraryCall,
  ]
  const count = createStep('query', ['--bbox', `${bbox}`, '--count'], { bbox })
  const createRowsStep = (flags: string[], options: object, format: 'ndjson' | 'postgres'): Step => [
    ['query', table, ...flags, '--format', format],
    { job: 'query', options: { table, ...options }, format },
  ]
  const report = createStep('report', ['--output', output], { output })
  const createGeometryStep = (geometry: string): Step =>
    createStep('set-geometry', [`geometry=${geometry}`], { geometry: { geometry } }, 'setGeometry')
  return {
    type: [['type', 'array<struct<id:bigint,tags:map<string,string>>>', '--as', 'iceberg']],
    inspect: [['inspect', source], { job: 'inspect', options: { source } }],
    'query --count, of the files': [
      ['query', source, '--bbox', `${bbox}`, '--count'],
      { job: 'query', options: { table: source, bbox } },
    ],
    migrate: [['migrate', source, table], { job: 'migrate', options: { source, table } }],
    register: [
      ['register', metadataLocation, 'bench.registered'],
      { job: 'register', options: { metadataLocation, table: 'bench.registered' } },
    ],
    sync: createStep('sync'),
    'set-geometry, none': createGeometryStep('none'),
    'set-geometry': createGeometryStep(encoding),
    'query --count, unclustered': count,
    'report, unclustered': report,
    cluster: createStep('cluster'),
    'cluster again': createStep('cluster'),
    'query --count': count,
    'query --near': createRowsStep(['--near', `${near}`, '--limit', '10'], { near, limit: 10 }, 'ndjson'),
    'query --format postgres': createRowsStep(['--bbox', `${bbox}`], { bbox }, 'postgres'),
    'execute, a count': [['execute', sql], { job: 'execute', options: { sql } }],
    sql: createStep('sql', ['--bbox', `${bbox}`, '--engine', 'athena'], { bbox, engine: 'athena' }, 'windowSql'),
    validate: createStep('validate'),
    report,
    'sync --havasu-bounds': createStep('sync', ['--havasu-bounds'], { havasuBounds: true }),
    status: [['status'], { job: 'status', options: {} }],
    history: createStep('history'),
    detach: createStep('detach'),
    [`insert, ${formatCount(INSERTED_ROWS, 'row')}`]: createStep('insert', [file], { file }),
    rollback: createStep('rollback'),
    resume: createStep('resume'),
    pause: createStep('pause'),
    clean: createStep('clean', ['--older-than', '0s'], { olderThanMs: 0 }),
    'drop --dry-run': createStep('drop', ['--dry-run', '--force'], { dryRun: true, force: true }),
  }
}

/** Returns the seconds of each step through `frontEnd`, on a new table. */
async function timeSteps(run: Run, data: DataSet, frontEnd: FrontEnd): Promise<Map<string, number>> {
  const warehouse = run.createJobDirectory()
  const times = new Map<string, number>()
  for (const [name, [args, call]] of Object.entries(await listSteps(run, data, warehouse))) {
    if (frontEnd === 'CLI') times.set(name, timeProcess([cliPath, '--warehouse', warehouse, ...args]))
    else if (call) times.set(name, (await runGeobergJob('callLibrary', { warehouse, ...call })).wall)
  }
  removeDirectory(warehouse)
  return times
}

export async function runCommandsSection(run: Run): Promise<void> {
  const rows = new Map<string, Row>()
  const ratios: Row = { Command: 'validate over cluster' }
  for (const [name, rowCount] of [
    ['buildings', SMALL_ROWS] as const,
    ['buildings', run.settings.rows] as const,
    ['small-files', run.settings.rows] as const,
  ]) {
    const data = await loadDataSet(name, rowCount)
    for (const frontEnd of ['CLI', 'library'] as const) {
      const column = `${formatCount(data.rowCount, 'row')}, ${formatCount(data.fileCount, 'file')}: ${frontEnd}`
      console.error(`commands: ${column}`)
      const times = await timeSteps(run, data, frontEnd)
      for (const [command, time] of times)
        rows.set(command, { Command: command, ...rows.get(command), [column]: formatSeconds(time) })
      ratios[column] = formatRatioAtMost(Number(times.get('validate')) / Number(times.get('cluster')), 0.5)
    }
  }
  printTable(
    'Every command',
    'One run each, on the buildings and on the small files. The CLI is timed as a whole process, and the library from ' +
      'after its import. Target: `validate` in half the time of `cluster`.',
    [...rows.values(), ratios],
  )
}
