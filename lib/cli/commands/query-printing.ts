// How `query` and `execute` print rows and counts.
import { type Command, Option } from 'commander'
import type { QueryOptions, QueryResult } from '../../actions/query/query.js'
import { RejectedError } from '../../common/errors.js'
import { formatCount, formatInteger, formatSize } from '../../common/units.js'
import { type EncodeOptions, FORMAT_NAMES, type FormatName, OUTPUT_FORMATS } from '../../formats/output/registry.js'
import type { QueryStats } from '../../scan/table-scan.js'
import type { Context } from '../../table/context.js'
import { parseCount } from '../arguments.js'
import { type GlobalOptions, printResult } from '../session.js'
import { inferFormat, saveOutput, streamOutput } from './query-output.js'

/** The default limit on a terminal. */
const PREVIEW_ROWS = 40

export interface OutputFlags extends EncodeOptions, Pick<QueryOptions, 'invalid'> {
  format?: FormatName
  output?: string
}

/** Where and how rows are written. */
export interface OutputPlan {
  /** Undefined for standard output. */
  output: string | undefined
  format: FormatName
  encodeOptions: EncodeOptions
  /** The limit of a query that has none. Set only for the default format of a terminal. */
  previewLimit: number | undefined
}

function describeStats({
  rows,
  files,
  filesRead,
  rowGroupsRead,
  rowGroupsSkipped,
  bytes,
  bytesRead,
}: QueryStats): string {
  const rowGroups = `${formatCount(rowGroupsRead, 'row group')} (${formatInteger(rowGroupsSkipped)} skipped)`
  const read = `${formatInteger(filesRead)} of ${formatCount(files, 'file')}, ${rowGroups}`
  return `${formatCount(rows, 'row')}. Read ${read}, ${formatSize(bytesRead)} (the table has ${formatSize(bytes)}).`
}

/** Returns the output that `flags` select. Throws if that would write a binary format to a terminal. */
export function planOutput(command: Command, flags: OutputFlags): OutputPlan {
  const { stdout } = process
  const { json } = command.optsWithGlobals<GlobalOptions>()
  const output = flags.output === '-' ? undefined : flags.output
  const isTerminal = stdout.isTTY && output === undefined
  const format = flags.format ?? (output !== undefined ? inferFormat(output) : isTerminal && !json ? 'table' : 'ndjson')
  if (isTerminal && OUTPUT_FORMATS[format].isBinary) {
    throw new RejectedError('INVALID_OPTION', `The ${format} format is binary, and standard output is a terminal.`, {
      option: 'format',
      fix: 'Write it to a file with -o, or pipe it to a program.',
    })
  }
  const { escapeFormulas, postgresTable, postgresMode, postgis, workers } = flags
  const width = (isTerminal && stdout.columns) || undefined
  return {
    output,
    format,
    encodeOptions: { escapeFormulas, postgresTable, postgresMode, postgis, width, workers },
    previewLimit: !flags.format && format === 'table' ? PREVIEW_ROWS : undefined,
  }
}

/** Writes the rows of `result`, a query of the table or path `source`, and then says what was read. */
export async function printRows(
  context: Context,
  source: string,
  result: QueryResult,
  plan: OutputPlan,
): Promise<void> {
  const { output, format, encodeOptions } = plan
  const chunks = result.encode(format, encodeOptions)
  await (output === undefined ? streamOutput(chunks, format) : saveOutput(context, source, chunks, output))
  context.onWarning(describeStats(result.stats))
}

export function printCount(command: Command, context: Context, stats: QueryStats): void {
  printResult(command, stats, ({ rows }) => String(rows))
  if (!command.optsWithGlobals<GlobalOptions>().json) context.onWarning(describeStats(stats))
}

export function addOutputFlags(command: Command): Command {
  return command
    .addOption(
      new Option('--format <format>', 'by default table on a terminal, and otherwise ndjson').choices(FORMAT_NAMES),
    )
    .addOption(
      new Option(
        '-o, --output <file>',
        'write a file on disk or S3, which appears only when complete; its extension sets the default format',
      ).conflicts('count'),
    )
    .addOption(
      new Option('--invalid <action>', 'fail on an invalid geometry value (the default), or export it as null').choices(
        ['error', 'null'],
      ),
    )
    .option('--workers <n>', 'threads for a whole large table (default: one per core, up to 8)', parseCount)
    .option('--no-escape-formulas', 'csv: leave text that a spreadsheet would run as a formula as it is')
    .option('--postgres-table <name>', "postgres: the table to load, name or schema.name (default: the table's name)")
    .option('--postgres-mode <mode>', 'postgres: create (the default), replace or append to the table')
    .option('--no-postgis', 'postgres: keep geometry as bytea or text')
}
