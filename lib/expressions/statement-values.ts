import { isGeometryConstructor, toGeometryLiteral } from './geometry-constructors.js'
import type { IndexOptions, InsertValue } from './statement-tree.js'
import type { Token, TokenReader } from './tokenizer.js'
import { type Operand, toLiteral, toText } from './value-grammar.js'

const NUMERIC_INDEX_OPTIONS = new Map<string, Exclude<keyof IndexOptions, 'all'>>([
  ['target-file-size-bytes', 'targetFileBytes'],
  ['row-group-rows', 'rowGroupRows'],
  ['memory-bytes', 'memoryBytes'],
  ['workers', 'workers'],
  ['compression-level', 'compressionLevel'],
])

/** The options of Iceberg's `rewrite_data_files` that tune Spark's job or its choice of files, but not the rows. */
const IGNORED_INDEX_OPTIONS = `compression-factor delete-file-threshold delete-ratio-threshold
  max-concurrent-file-group-rewrites max-file-group-size-bytes max-file-size-bytes max-files-to-rewrite
  min-file-size-bytes min-input-files partial-progress.enabled partial-progress.max-commits
  partial-progress.max-failed-commits remove-dangling-deletes rewrite-job-order shuffle-partitions-per-file
  use-starting-sequence-number`.split(/\s+/)

/** Throws at the first of `names` that repeats an earlier one. */
export function assertDistinctNames(reader: TokenReader, names: { name: string; token: Token }[]): void {
  const seen = new Set<string>()
  for (const { name, token } of names) {
    if (seen.has(name)) throw reader.createExpectedError('a name that is not yet in the list', token)
    seen.add(name)
  }
}

/** Returns the arguments of the call `operand` in pairs. Throws if their number is odd. */
function listPairs(reader: TokenReader, operand: Extract<Operand, { form: 'call' }>): [Operand, Operand][] {
  const { operands, token } = operand
  if (operands.length % 2 !== 0) throw reader.createExpectedError('a call with a value after each key', token)
  return Array.from({ length: operands.length / 2 }, (_, index) => [operands[2 * index], operands[2 * index + 1]])
}

/** Returns the keys of `pairs`. Throws unless they are distinct text. */
function listKeys(reader: TokenReader, pairs: [Operand, Operand][]): string[] {
  const keys = pairs.map(([key]) => ({ name: toText(reader, key), token: key.token }))
  assertDistinctNames(reader, keys)
  return keys.map(({ name }) => name)
}

/** Returns the value that `operand` has in a row of VALUES. */
export function toInsertValue(reader: TokenReader, operand: Operand): InsertValue {
  const { offset } = operand.token
  const formatPosition = (): string => reader.getPosition(offset).description
  const convert = (nested: Operand): InsertValue => toInsertValue(reader, nested)
  if (isGeometryConstructor(operand))
    return { formatPosition, kind: 'geometry', geometry: toGeometryLiteral(reader, operand) }
  if (operand.form === 'word') {
    if (/^default$/i.test(operand.token.text)) return { formatPosition, kind: 'default' }
    return { formatPosition, kind: 'literal', literal: { form: 'string', text: toText(reader, operand) } }
  }
  if (operand.form === 'call' && operand.name === 'ARRAY')
    return { formatPosition, kind: 'list', elements: operand.operands.map(convert) }
  if (operand.form === 'call' && operand.name === 'MAP') {
    const pairs = listPairs(reader, operand)
    return { formatPosition, kind: 'map', entries: pairs.map(([key, value]) => [convert(key), convert(value)]) }
  }
  if (operand.form === 'call' && operand.name === 'NAMED_STRUCT') {
    const pairs = listPairs(reader, operand)
    const names = listKeys(reader, pairs)
    return { formatPosition, kind: 'struct', members: pairs.map(([, value], index) => [names[index], convert(value)]) }
  }
  return { formatPosition, kind: 'literal', literal: toLiteral(reader, operand) }
}

/** Returns the options that `operand`, the `map(...)` after OPTIONS, sets, and the keys in it that have no effect. */
export function toIndexOptions(
  reader: TokenReader,
  operand: Operand,
): { options: IndexOptions; ignoredOptions: string[] } {
  if (operand.form !== 'call' || operand.name !== 'MAP')
    throw reader.createExpectedError("map('key', 'value', ...)", operand.token)
  const pairs = listPairs(reader, operand)
  const options: IndexOptions = {}
  const ignoredOptions: string[] = []
  for (const [index, key] of listKeys(reader, pairs).entries()) {
    const [{ token: keyToken }, value] = pairs[index]
    const { text } = toLiteral(reader, value)
    const numericOption = NUMERIC_INDEX_OPTIONS.get(key)
    if (numericOption) {
      if (!/^\d+$/.test(text)) throw reader.createExpectedError('a whole number', value.token)
      options[numericOption] = Number(text)
    } else if (key === 'rewrite-all') {
      if (!/^(true|false)$/i.test(text)) throw reader.createExpectedError("'true' or 'false'", value.token)
      options.all = text.toLowerCase() === 'true'
    } else if (IGNORED_INDEX_OPTIONS.includes(key)) {
      ignoredOptions.push(key)
    } else {
      const fix = `The options are ${[...NUMERIC_INDEX_OPTIONS.keys()].join(', ')} and rewrite-all.`
      throw reader.createExpectedError('the name of an option', keyToken, fix)
    }
  }
  return { options, ignoredOptions }
}
