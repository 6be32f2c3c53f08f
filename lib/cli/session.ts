import type { Command } from 'commander'
import type { ConnectOptions } from '../actions/connect.js'
import { createCommandLineNotation } from '../common/command-line-notation.js'
import { Message, type MessageText, type Notation, renderText } from '../common/message.js'
import type { Context } from '../table/context.js'
import { writeStdout } from './stdout.js'

export interface GlobalOptions
  extends Pick<ConnectOptions, 'warehouse' | 'catalog' | 'catalogUri' | 'catalogWarehouse'> {
  json?: boolean
}

/** The global options that select the tables, and that a suggested command must therefore repeat. */
const CONNECTION_OPTIONS = ['warehouse', 'catalog', 'catalogUri', 'catalogWarehouse']

/** Returns the connection options that the user has set. A REST catalog's variables do not apply to another catalog. */
function getConnectionOptions(command: Command): Record<string, string> {
  const options = command.optsWithGlobals()
  const isInUse = (name: string): boolean => {
    const source = command.getOptionValueSourceWithGlobals(name)
    if (source === 'env') return options.catalog === 'rest' || !/^catalog./.test(name)
    return source === 'cli' || source === 'implied'
  }
  return Object.fromEntries(CONNECTION_OPTIONS.filter(isInUse).map((name) => [name, options[name]]))
}

/** Returns the notation for messages of `command`, whose suggested commands repeat the connection options in use. */
export function getNotation(command: Command): Notation {
  return createCommandLineNotation(getConnectionOptions(command))
}

/** Runs `job` in the context that the global options of `command` select, with messages and progress on stderr. */
export async function runWithContext<T>(command: Command, job: (context: Context) => Promise<T>): Promise<T> {
  const { connect } = await import('../actions/connect.js')
  const bar = process.stderr.isTTY ? (await import('./progress-bar.js')).createProgressBar() : undefined
  const onWarning = (message: MessageText): void => {
    bar?.clear()
    console.error(renderText(message, getNotation(command)))
  }
  try {
    const context = await connect({ ...getConnectionOptions(command), onWarning, onProgress: bar?.show })
    return await job({ ...context, onWarning })
  } finally {
    bar?.clear()
  }
}

/** Returns `value` as indented JSON, with each bigint as a string and each `Message` in the notation of `command`. */
export function formatJson(command: Command, value: unknown): string {
  function replaceValue(this: Record<string, unknown>, key: string, serialized: unknown): unknown {
    const original = this[key]
    if (original instanceof Message) return renderText(original, getNotation(command))
    return typeof serialized === 'bigint' ? String(serialized) : serialized
  }
  return JSON.stringify(value, replaceValue, 2)
}

/** Prints `result` as JSON under `--json`, and otherwise the text that `describe` returns for it. */
export function printResult<T>(command: Command, result: T, describe: (result: T) => MessageText): void {
  const { json } = command.optsWithGlobals<GlobalOptions>()
  writeStdout(`${json ? formatJson(command, result) : renderText(describe(result), getNotation(command))}\n`)
}

/** Runs `job` as `runWithContext` does, and prints its result as `printResult` does. */
export async function runAndPrint<T>(
  command: Command,
  job: (context: Context) => Promise<T>,
  describe: (result: T) => MessageText,
): Promise<void> {
  printResult(command, await runWithContext(command, job), describe)
}
