import type { Notation, OptionValue } from './message.js'

/** The flags and commands that are not the kebab case of their name in the library. */
const COMMAND_LINE_NAMES: Record<string, string> = {
  memoryBytes: 'memory',
  targetFileBytes: 'target-file-size',
  olderThanMs: 'older-than',
  graceMs: 'grace',
  ignorePartitionKeys: 'ignore-partition-key',
  casts: 'cast',
  excludeColumns: 'exclude-column',
  partitionTypes: 'partition-type',
  windowSql: 'sql',
}

/** The options that commands take as arguments, in their order. */
const POSITIONAL_OPTIONS = ['source', 'metadataLocation', 'table', 'tables']
/** The list options whose flag takes all items in one comma-separated value. Other lists repeat their flag. */
const COMMA_SEPARATED_OPTIONS = ['points', 'columns', 'bbox']

/** Returns the command, or the flag without its dashes, for the job or option `name` of the library. */
export function toCommandLineName(name: string): string {
  return COMMAND_LINE_NAMES[name] ?? name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)
}

/** Returns `text` as one word of a shell command. */
export function quoteShellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`
}

function listValues(option: string, value: OptionValue): string[] {
  if (typeof value !== 'object') return [String(value)]
  if (!Array.isArray(value)) return Object.entries(value).map(([key, item]) => `${key}=${item}`)
  return COMMA_SEPARATED_OPTIONS.includes(option) ? [value.join(',')] : value
}

function formatFlag(option: string, value: OptionValue = true): string {
  const name = toCommandLineName(option)
  if (typeof value === 'boolean') return value ? `--${name}` : `--no-${name}`
  return listValues(option, value)
    .map((item) => `--${name} ${quoteShellWord(item)}`)
    .join(' ')
}

/** Returns the shell command that runs `job` with `options`. */
export function formatCommand(job: string, options: Record<string, OptionValue | undefined>): string {
  const present = Object.keys(options).filter((name) => options[name] !== undefined)
  const argumentNames = job === 'setGeometry' ? ['table', 'geometry'] : POSITIONAL_OPTIONS
  const positional = argumentNames.filter((name) => present.includes(name))
  return [
    'geoberg',
    toCommandLineName(job),
    ...positional.flatMap((name) => listValues(name, options[name] as OptionValue).map(quoteShellWord)),
    ...present.filter((name) => !positional.includes(name)).map((name) => formatFlag(name, options[name])),
  ].join(' ')
}

/** Returns the notation of flags and shell commands. `globalOptions` are appended to each command that has options. */
export function createCommandLineNotation(globalOptions: Record<string, string | undefined> = {}): Notation {
  return {
    formatOption: ({ option, value }) => (POSITIONAL_OPTIONS.includes(option) ? option : formatFlag(option, value)),
    formatJob: ({ job, options }) =>
      `\`${formatCommand(job, Object.keys(options).length > 0 ? { ...options, ...globalOptions } : {})}\``,
  }
}
