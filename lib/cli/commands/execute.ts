import { readFile } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import type { Command } from 'commander'
import type { StatementResult } from '../../actions/execute/execute.js'
import { isSystemError, NotFoundError, RejectedError } from '../../common/errors.js'
import type { Context } from '../../table/context.js'
import { describeResult } from '../describe-result.js'
import { DRY_RUN_FLAG } from '../flags.js'
import { printResult, runWithContext } from '../session.js'
import { describeClustering, summarizeDryRun } from './cluster.js'
import { describeInsert } from './insert.js'
import { addOutputFlags, type OutputFlags, planOutput, printCount, printRows } from './query-printing.js'

interface ExecuteFlags extends OutputFlags {
  file?: string
  dryRun?: boolean
}

async function readSqlFile(file: string): Promise<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(
      await (file === '-' ? buffer(process.stdin) : readFile(file)),
    )
  } catch (cause) {
    const name = file === '-' ? 'Standard input' : file
    if (!isSystemError(cause))
      throw new RejectedError('INVALID_STATEMENT', `${name} is not UTF-8 text.`, {
        file,
        cause,
        fix: 'Save it as UTF-8.',
      })
    if (cause.code !== 'ENOENT' && cause.code !== 'EISDIR') throw cause
    throw new NotFoundError('FILE_NOT_FOUND', `There is no file ${file}.`, { file, cause })
  }
}

/** Returns the SQL that `argument` or `file` holds or names. With neither, reads standard input unless it is a terminal. */
async function readSql(command: Command, argument: string | undefined, file: string | undefined): Promise<string> {
  if (/^--?[\w-]+(=.*)?$/.test(argument ?? '')) command.error(`error: unknown option '${argument}'`)
  if (argument !== undefined && file !== undefined) command.error('error: give either SQL or --file, not both')
  if (argument === undefined && file === undefined && process.stdin.isTTY)
    command.error('error: give SQL as an argument, with --file or on standard input')
  if (argument === undefined) return readSqlFile(file ?? '-')
  return /^(-|\S+\.sql)$/i.test(argument) ? readSqlFile(argument) : argument
}

/** Prints the result of a statement that changes a table. With `isMessage`, it goes to standard error as text. */
async function printChange(
  command: Command,
  context: Context,
  { job, result }: Exclude<StatementResult, { job: 'query' | 'count' }>,
  { dryRun, isMessage }: { dryRun?: boolean; isMessage: boolean },
): Promise<void> {
  const print = (json: unknown, text: string): void =>
    isMessage ? context.onWarning(text) : printResult(command, json, () => text)
  if (job === 'insert') return print(result, describeInsert(result, dryRun))
  if (job === 'setGeometry') return print(result, describeResult(result, dryRun))
  if (!dryRun) return print(result, describeClustering(result))
  const { summary, text } = await summarizeDryRun(result)
  print(summary, text)
}

async function runExecute(argument: string | undefined, flags: ExecuteFlags, command: Command): Promise<void> {
  const { parseStatements } = await import('../../expressions/statement-grammar.js')
  const statements = parseStatements(await readSql(command, argument, flags.file))
  const plan = planOutput(command, flags)
  const selectCount = statements.filter(({ kind }) => kind === 'select').length
  if (plan.output !== undefined && selectCount !== 1) {
    const problem = `--output takes the rows of one SELECT of columns, but the SQL has ${selectCount}.`
    throw new RejectedError('INVALID_OPTION', problem, { option: 'output' })
  }
  const { dryRun, invalid } = flags
  const isMessage = selectCount > 0 && plan.output === undefined
  const { runStatements } = await import('../../actions/execute/execute.js')
  await runWithContext(command, (context) =>
    runStatements(
      context,
      statements,
      { dryRun, invalid, defaultLimit: plan.previewLimit },
      async (outcome, statement) => {
        if (outcome.job === 'count') return printCount(command, context, outcome.result)
        if (outcome.job !== 'query') return printChange(command, context, outcome, { dryRun, isMessage })
        if (dryRun && plan.output !== undefined) return context.onWarning(`Would write ${plan.output}.`)
        const isPath = statement.table.length === 1
        await printRows(context, isPath ? statement.table[0] : outcome.result.table, outcome.result, plan)
        if (
          statement.kind === 'select' &&
          statement.limit === undefined &&
          outcome.result.stats.rows === plan.previewLimit
        )
          context.onWarning(`Stopped at ${plan.previewLimit} rows. For more, add LIMIT or --format.`)
      },
    ),
  )
}

const STATEMENTS_HELP = `
Statements, separated by ";":
  SELECT * | columns | count(*) FROM db.t [WHERE ...] [LIMIT n]
  INSERT INTO db.t (geom, id) VALUES (ST_GeomFromWKT('POINT (1 1)'), 1)
  ALTER TABLE db.t SET GEOMETRY FIELDS geom AS 'wkt', other AS 'none'
  CREATE SPATIAL INDEX FOR db.t USING hilbert(geom, 10) [WHERE ...] [OPTIONS map(...)]

The index is built by k-d splits, as by the cluster command.`

export function addExecuteCommand(program: Command): void {
  const command = program
    .command('execute')
    .description("run Havasu's SQL statements")
    .argument('[sql]', 'statements or a .sql file (default: standard input)')
    .option('-f, --file <file>', 'read the statements from a file')
    .option(...DRY_RUN_FLAG)
    // SQL may start with a comment, which looks like an option. `readSql` rejects an actual one.
    .allowUnknownOption()
    .addHelpText('after', STATEMENTS_HELP)
  addOutputFlags(command).action(runExecute)
}
