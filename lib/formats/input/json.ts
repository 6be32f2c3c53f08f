import { isUtf8 } from 'node:buffer'
import { LosslessNumber, parse } from 'lossless-json'
import { asBuffer } from '../../common/bytes.js'
import { getErrorMessage, RejectedError } from '../../common/errors.js'
import { SHORT_INTEGER } from '../../data/text/cell-values.js'
import { type JsonBlock, type JsonFragment, JsonSplitter } from '../../data/text/json/json-splitter.js'
import { countCharacter, SPLIT_BYTES } from '../../data/text/text-format.js'
import type { TextReader } from '../../data/text/text-reader.js'
import { isJsonObject } from '../../geometry/crs.js'
import type { StructType } from '../../types/type.js'
import { formatPosition, type InputBatch, type InputRecord, type ParsedLines, type SkipLines } from './input-format.js'
import { listMembers } from './json-members.js'

type Json = Record<string, unknown>

export function isNumber(value: unknown): value is number | LosslessNumber {
  return typeof value === 'number' || value instanceof LosslessNumber
}

/** Returns `text` as a double if that prints as `text` again, and otherwise as a `LosslessNumber`. */
export function parseExactNumber(text: string): number | LosslessNumber {
  const value = Number(text)
  return String(value) === text ? value : new LosslessNumber(text)
}

/** Returns the names of the members of a record whose numbers are coordinates, which are stored as doubles. */
function listGeometryNames({ fields }: StructType): Set<string> {
  const names = new Set(['geometry'])
  for (const { name, type, geometry } of fields) {
    if (geometry || type.kind === 'geometry' || type.kind === 'geography') names.add(name)
    else if (name.toLowerCase() === 'geometry') names.delete('geometry')
  }
  return names
}

/**
 * Gives `object`, the result of `JSON.parse` for `text`, the exact numbers of `text`, except within its members named in
 * `geometryNames`. Returns false if a name is repeated or escaped.
 */
function restoreNumbers(object: Json, text: string, geometryNames?: Set<string>): boolean {
  const members = listMembers(text)
  if (members.length !== Object.keys(object).length) return false
  for (const [name, json] of members) {
    if (name.includes('\\') || !Object.hasOwn(object, name)) return false
    const value = object[name]
    if (typeof value === 'number') {
      if (!SHORT_INTEGER.test(json)) object[name] = parseExactNumber(json)
    } else if (Array.isArray(value)) {
      if (value.length > 0) object[name] = parse(json, null, parseExactNumber)
    } else if (isJsonObject(value)) {
      const isGeometry = geometryNames?.has(name) && countCharacter(json, ':') === Object.keys(value).length
      if (!isGeometry && !restoreNumbers(value, json)) return false
    }
  }
  return true
}

/** Parses the JSON object `text` as lossless-json does, which takes several times as long as `JSON.parse`. */
function parseExactObject(text: string, geometryNames: Set<string>): unknown {
  try {
    const object = JSON.parse(text)
    if (restoreNumbers(object, text, geometryNames)) return object
  } catch {
    // The second parser reports the position.
  }
  return parse(text, null, parseExactNumber)
}

function parseRecord(text: string, line: number, file: string | undefined, geometryNames: Set<string>): InputRecord {
  try {
    return { value: parseExactObject(text, geometryNames), position: { file, line } }
  } catch (cause) {
    const [, problem, offset = 0] = /^(.*?)(?: at position (\d+))?$/s.exec(getErrorMessage(cause)) ?? []
    const position = { file, line: line + text.slice(0, Number(offset)).split('\n').length - 1 }
    const fix = /^(NaN|Infinity)/.test(text.slice(Number(offset)))
      ? 'Write null for a missing value, or "NaN", "Infinity" and "-Infinity" in quotes.'
      : undefined
    const message = `${formatPosition(position)}: not valid JSON. ${problem}.`
    throw new RejectedError('INVALID_RECORD', message, { ...position, fix, cause })
  }
}

/** Yields `chunks`, each after its complete characters are checked. Throws `RejectedError` unless they are UTF-8. */
async function* validateUtf8(
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
  file: string | undefined,
): AsyncGenerator<Uint8Array> {
  const assertValid = (bytes: Uint8Array): void => {
    if (isUtf8(bytes)) return
    throw new RejectedError('INVALID_RECORD', `${file ?? 'The input'} is neither Parquet nor UTF-8 text.`, {
      file,
      fix: 'Save it as UTF-8, plain or gzipped.',
    })
  }
  let lastCharacter: Uint8Array = new Uint8Array(0)
  for await (const chunk of chunks) {
    const bytes = lastCharacter.length > 0 ? Buffer.concat([lastCharacter, chunk]) : chunk
    const tail = bytes.subarray(-3)
    const leadIndex = tail.findLastIndex((byte) => byte >= 0xc0)
    const end = leadIndex < 0 || bytes[bytes.length - 1] < 0x80 ? bytes.length : bytes.length - tail.length + leadIndex
    assertValid(bytes.subarray(0, end))
    lastCharacter = bytes.subarray(end)
    yield chunk
  }
  assertValid(lastCharacter)
}

function* createBatches(
  parts: Iterable<JsonBlock | JsonFragment>,
  tableSchema: StructType,
  file?: string,
): Generator<InputBatch> {
  function* parseRecords(part: JsonBlock | JsonFragment): Generator<InputRecord> {
    const geometryNames = listGeometryNames(tableSchema)
    if (!('records' in part)) yield parseRecord(part.bytes.toString(), part.line, file, geometryNames)
    else
      for (const { start, end, line } of part.records)
        yield parseRecord(part.text.bytes.toString('utf8', start, end), line, file, geometryNames)
  }
  for (const part of parts)
    yield { records: parseRecords(part), json: 'records' in part ? { block: part, file } : undefined }
}

/** Implements `parseLines`. The records are read as features, so that any bracket between them shows. */
export function parseJsonLines(bytes: Uint8Array, tableSchema: StructType): ParsedLines | undefined {
  if (['features"', 'FeatureCollection'].some((name) => asBuffer(bytes).includes(name))) return undefined
  const splitter = new JsonSplitter(undefined, () => true)
  const parts = [...splitter.push(Buffer.from('{"features":[')), ...splitter.push(bytes)]
  const nextLine = splitter.findNextLine()
  if (nextLine === undefined || !parts.every((part) => 'records' in part)) return undefined
  return { batches: [...createBatches(parts, tableSchema)], lineCount: nextLine - 1 }
}

/** Yields the records of the GeoJSON or NDJSON in `reader`. */
export async function* readJsonBatches(
  reader: TextReader,
  tableSchema: StructType,
  skipLines?: SkipLines,
): AsyncGenerator<InputBatch> {
  const file = reader.location
  const hasFeaturesColumn = tableSchema.fields.some(({ name }) => name.toLowerCase() === 'features')
  const splitter = new JsonSplitter(file, (prefix) => !hasFeaturesColumn || prefix.includes('"FeatureCollection"'))
  async function* pushChunks(chunks: AsyncIterable<Uint8Array> | Uint8Array[]): AsyncGenerator<InputBatch> {
    for await (const chunk of validateUtf8(chunks, file)) yield* createBatches(splitter.push(chunk), tableSchema, file)
  }
  let start = 0
  const head = skipLines && (await reader.readBytes(0, SPLIT_BYTES))
  if (head?.length === SPLIT_BYTES) {
    start = head.lastIndexOf('\n') + 1
    yield* pushChunks([head.subarray(0, start)])
    const line = splitter.findNextLine()
    if (skipLines && start > 0 && line !== undefined) {
      const next = await skipLines({ format: 'json' }, { start, line })
      splitter.skipLines(next.line - line)
      start = next.start
    }
  }
  yield* pushChunks(reader.readAll(start))
  yield* createBatches(splitter.end(), tableSchema, file)
}
