import { type Command, InvalidArgumentError, Option } from 'commander'
import type { QueryOptions } from '../../actions/query/query.js'
import { collectValues, parseCount, parseSnapshotId } from '../arguments.js'
import { BBOX_FLAG, GEOMETRY_COLUMN_FLAG } from '../flags.js'
import { runWithContext } from '../session.js'
import { readShapeText } from '../shape-argument.js'
import { addOutputFlags, type OutputFlags, planOutput, printCount, printRows } from './query-printing.js'

const parseNumber = (text: string): number => (text.trim() === '' ? Number.NaN : Number(text))

interface QueryFlags
  extends OutputFlags,
    Pick<QueryOptions, 'geometry' | 'where' | 'near' | 'radius' | 'limit' | 'snapshot' | 'prune' | 'windowCrs'> {
  bbox?: string
  intersects?: string
  columns?: string[]
  count?: boolean
}

function parsePoint(text: string): [number, number] {
  const ordinates = text
    .trim()
    .split(/\s*,\s*|\s+/)
    .map(parseNumber)
  if (ordinates.length === 2 && ordinates.every(Number.isFinite)) return ordinates as [number, number]
  throw new InvalidArgumentError('Expected two numbers, x,y, such as -73.98,40.75.')
}

function parseRadius(text: string): number {
  if (parseNumber(text) >= 0) return parseNumber(text)
  throw new InvalidArgumentError('Expected a number of 0 or more, without a unit.')
}

async function toQueryOptions(table: string, flags: QueryFlags): Promise<QueryOptions> {
  const { parseBbox } = await import('../../scan/window.js')
  const { splitColumnList } = await import('../../scan/column-path.js')
  return {
    ...flags,
    table,
    bbox: flags.bbox === undefined ? undefined : parseBbox(flags.bbox),
    intersects: flags.intersects === undefined ? undefined : readShapeText(flags.intersects),
    columns: flags.columns?.flatMap(splitColumnList),
  }
}

async function runQuery(table: string, flags: QueryFlags, command: Command): Promise<void> {
  const plan = flags.count ? undefined : planOutput(command, flags)
  const options = await toQueryOptions(table, { ...flags, limit: flags.limit ?? plan?.previewLimit })
  const { queryTable } = await import('../../actions/query/query.js')
  await runWithContext(command, async (context) => {
    const result = await queryTable(context, options)
    if (!plan) {
      await result.count()
      return printCount(command, context, result.stats)
    }
    await printRows(context, table, result, plan)
    if (flags.limit === undefined && result.stats.rows === plan.previewLimit) {
      context.onWarning(`Stopped at ${plan.previewLimit} rows. For more, add --limit, --count or --format.`)
    }
  })
}

export function addQueryCommand(program: Command): void {
  const command = program
    .command('query')
    .description('print or count the rows that match a window or a filter, or are nearest to a point')
    .argument('<table>', 'db.table, or a Parquet file, directory or glob')
    .addOption(new Option(...BBOX_FLAG).conflicts('intersects'))
    .option('--intersects <shape>', 'WKT, GeoJSON, or a file that holds either')
    .option(
      '--window-crs <crs>',
      "the CRS of --bbox, --intersects or --near, such as EPSG:4326 (default: the column's, or longitude and latitude for GeoJSON)",
    )
    .option(...GEOMETRY_COLUMN_FLAG)
    .option('--columns <list>', 'columns or nested paths, such as id,brand.names.primary,tags.name', collectValues)
    .option(
      '--where <filter>',
      `an SQL condition, such as "kind = 'cafe' and rating > 4"; may be repeated`,
      collectValues,
    )
    .option('--near <x,y>', 'order the rows by their distance from this point; needs --limit or --radius', parsePoint)
    .option('--radius <distance>', 'the largest distance from --near, in meters on longitude and latitude', parseRadius)
    .option('--limit <rows>', 'stop after this many rows', parseCount)
    .option('--snapshot <id>', 'read an earlier snapshot', parseSnapshotId)
    .option('--count', 'print only how many rows match')
    .option('--no-prune', 'read every row instead of trusting statistics')
  addOutputFlags(command).action(runQuery)
}
