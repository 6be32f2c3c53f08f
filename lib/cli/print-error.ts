import { type Command, CommanderError } from 'commander'
import { describeError, type ErrorReport, GeobergError, isSystemError, RejectedError } from '../common/errors.js'
import { formatJson, type GlobalOptions, getNotation } from './session.js'
import { writeStdout } from './stdout.js'

const ROW_COMMANDS = ['query', 'execute']

/**
 * Prints `error` of `program` to stderr, and under `--json` also as JSON to stdout. Returns the exit status.
 * The JSON of `ROW_COMMANDS` replaces the text on stderr, since a reader of their stdout would take it for a row.
 */
export function printError(program: Command, error: unknown): number {
  const isUsageError = error instanceof CommanderError
  if (isUsageError && error.exitCode === 0) return 0
  const report: ErrorReport = isUsageError
    ? { code: 'INVALID_OPTION', message: error.message.replace(/^error: /, '') }
    : describeError(error, getNotation(program))
  const { json } = program.opts<GlobalOptions>()
  const isJsonOnStderr = json && (ROW_COMMANDS.includes(program.args[0]) || isFailedWrite(error))
  // Commander has already printed a usage error.
  if (!isUsageError && !isJsonOnStderr) {
    const isUnexpected = error instanceof Error && !(error instanceof GeobergError || isSystemError(error))
    console.error(`geoberg: ${isUnexpected ? error.stack : report.message}`)
  }
  if (isJsonOnStderr) console.error(formatJson(program, { error: report }))
  else if (json) writeStdout(`${formatJson(program, { error: report })}\n`)
  return isUsageError || error instanceof RejectedError ? 2 : 1
}

/** Returns whether `error` may have come from writing to stdout, which then cannot take the error either. */
function isFailedWrite(error: unknown): boolean {
  return isSystemError(error) && error.syscall === 'write'
}
