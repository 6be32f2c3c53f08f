import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { buildProgram } from '../../../lib/cli/program.js'
import {
  createCommandLineNotation,
  formatCommand,
  toCommandLineName,
} from '../../../lib/common/command-line-notation.js'
import { ERROR_CODES } from '../../../lib/common/error-codes.js'
import { CorruptError, describeError, deserializeError, serializeError } from '../../../lib/common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../../lib/common/message.js'

const sourceText = readdirSync('lib', { recursive: true })
  .filter((path) => path.endsWith('.ts') && !path.endsWith('error-codes.ts'))
  .map((path) => readFileSync(`lib/${path}`, 'utf8'))
  .join('\n')
const findNames = (pattern) => [...new Set(Array.from(sourceText.matchAll(pattern), ([, name]) => name))]

const error = new CorruptError('CORRUPT_DATA_FILE', 'a.parquet is truncated.', {
  file: 'a.parquet',
  fix: buildMessage`Set ${referToOption('memoryBytes')} or run ${referToJob('sync', { table: 'db.t', rebuild: true })}.`,
})

it('writes options and jobs in the notation of each interface', () => {
  expect(error.message).toBe(
    'a.parquet is truncated. Set memoryBytes or run `sync(context, { table: "db.t", rebuild: true })`.',
  )
  const fix = 'Set --memory or run `geoberg sync db.t --rebuild --catalog glue`.'
  expect(describeError(error, createCommandLineNotation({ catalog: 'glue' }))).toEqual({
    code: 'CORRUPT_DATA_FILE',
    message: `a.parquet is truncated. ${fix}`,
    option: 'memoryBytes',
    file: 'a.parquet',
    fix,
  })
})

it('keeps the class, code, context and references of an error between threads', () => {
  const copy = deserializeError(structuredClone(serializeError(error)))
  const notation = createCommandLineNotation()
  expect(copy).toBeInstanceOf(CorruptError)
  expect(describeError(copy, notation)).toEqual(describeError(error, notation))
})

it.each(["it's; $(exit 1) *", '<a>', 'a b\nc'])('passes %j through a shell as one argument', (source) => {
  const command = formatCommand('migrate', { source }).replace('geoberg migrate', 'printf %s')
  expect(execFileSync('sh', ['-c', command], { encoding: 'utf8' })).toBe(source)
})

it('refers only to options and jobs that the command line has', () => {
  const program = buildProgram()
  const flags = [program, ...program.commands].flatMap(({ options }) =>
    options.map(({ long }) => long.replace(/^--(no-)?/, '')),
  )
  const commands = program.commands.map((command) => command.name())
  const options = findNames(/referToOption\('(\w+)'/g).filter((name) => !['source', 'table'].includes(name))
  expect(options.length).toBeGreaterThan(10)
  expect(options.map(toCommandLineName).filter((name) => !flags.includes(name))).toEqual([])
  expect(
    findNames(/referToJob\('(\w+)'/g)
      .map(toCommandLineName)
      .filter((name) => !commands.includes(name)),
  ).toEqual([])
})

it('uses and documents every error code', () => {
  const documented = Array.from(
    readFileSync('docs/errors.md', 'utf8').matchAll(/^\| `([A-Z_]+)` \|/gm),
    ([, code]) => code,
  )
  expect(documented.sort()).toEqual([...ERROR_CODES].sort())
  expect(ERROR_CODES.filter((code) => !sourceText.includes(`'${code}'`))).toEqual([])
})
