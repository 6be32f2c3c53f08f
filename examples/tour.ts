// `npm start`: builds the example lake, then takes it through the real command line, one step at a time.
import { execFileSync } from 'node:child_process'
import { readdirSync, rmSync, statSync } from 'node:fs'
import { join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import { styleText } from 'node:util'
import Table from 'cli-table3'
import type { Inspection } from '../lib/actions/inspect/inspect.js'
import { formatCount, formatSize } from '../lib/common/units.js'
import { buildLake, LAKE_CREDITS } from './lake.js'

const resolveProjectPath = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url))
const directory = relative('.', resolveProjectPath('.local/example'))
const warehouse = join(directory, 'warehouse')
const LISBON = '-9.25,38.68,-9.05,38.8'

function printStep(title: string): void {
  console.log(`\n${process.stdout.isTTY ? styleText('bold', title) : title}`)
}

/** Shows a command, runs it, and returns what it printed. */
function runGeoberg(...args: string[]): string {
  console.log(`$ geoberg ${args.join(' ')}`)
  const command = [
    resolveProjectPath('dist/bin/geoberg.js'),
    '--warehouse',
    warehouse,
    '--catalog',
    'directory',
    ...args,
  ]
  return execFileSync(process.execPath, command, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trimEnd()
}

function printTable(head: string[], rows: string[][]): void {
  const table = new Table({ head, style: { head: [], border: [], compact: true } })
  table.push(...rows)
  console.log(table.toString())
}

function sumFileBytes(root: string, includesFile: (name: string) => boolean): number {
  const entries = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter(includesFile)
  const files = entries.map((name) => statSync(join(root, name))).filter((entry) => entry.isFile())
  return files.reduce((sum, file) => sum + file.size, 0)
}

const isDataFile = (name: string): boolean => name.endsWith('.parquet')

function countLisbon(): string[] {
  const stats = JSON.parse(runGeoberg('query', 'lake.places', '--bbox', LISBON, '--count', '--json'))
  return [stats.rows, stats.filesRead, stats.rowGroupsRead].map(String).concat(formatSize(stats.bytesRead))
}

printStep('1. An example lake: plain Parquet, with nothing to say which columns hold geometry')
rmSync(directory, { recursive: true, force: true })
const lake = buildLake(join(directory, 'lake'))
const lakeBytes = sumFileBytes(join(directory, 'lake'), isDataFile)
console.log(`Wrote ${formatCount(lake.length, 'table')}, ${formatSize(lakeBytes)}, to ${join(directory, 'lake')}.`)
console.log(LAKE_CREDITS.replaceAll('. ', '.\n'))
console.log(`Every command below also has --warehouse ${warehouse}.`)

printStep('2. Detect the geometry from the values')
printTable(
  ['Table', 'Rows', 'Column', 'Stored as', 'Detected', 'Shapes'],
  lake.flatMap((table) => {
    const { rows, columns }: Inspection = JSON.parse(runGeoberg('inspect', table.directory, '--json'))
    return columns.flatMap(({ name, type, geometry }) =>
      geometry
        ? [[table.name, rows.toLocaleString('en-US'), name, type, geometry.encoding, geometry.geometryTypes.join(', ')]]
        : [],
    )
  }),
)

printStep('3. Tag it in Iceberg tables that import the files in place')
for (const table of lake) runGeoberg('migrate', table.directory, `lake.${table.name}`)
const [data, metadata] = [sumFileBytes(warehouse, isDataFile), sumFileBytes(warehouse, (name) => !isDataFile(name))]
console.log(`Tagging wrote ${formatSize(data)} of data and ${formatSize(metadata)} of metadata.`)

printStep('4. Count the places around Lisbon, cluster, and count again')
const before = countLisbon()
console.log(runGeoberg('cluster', 'lake.places'))
const after = countLisbon()
printTable(
  ['', 'Places found', 'Files read', 'Row groups read', 'Bytes read'],
  [
    ['Before clustering', ...before],
    ['After clustering', ...after],
  ],
)

printStep('5. Fetch rows')
console.log(runGeoberg('query', 'lake.places', '--bbox', LISBON, '--columns', 'name,admin,location', '--limit', '3'))

printStep('6. See both layouts on a map')
console.log(runGeoberg('report', 'lake.places', '--output', join(directory, 'report.html')))

printStep('Now try your own data. Its files are only ever read.')
console.log('  npx geoberg inspect <file, directory, glob or s3://prefix>')
console.log('  npx geoberg migrate <the same> mydb.mytable --cluster')
