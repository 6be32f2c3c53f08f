import { isUtf8 } from 'node:buffer'
import { NotFoundError, RejectedError } from '../../common/errors.js'
import { findTextFormat } from '../../data/text/extensions.js'
import { openFileReader, openStreamReader, type TextLocation, type TextReader } from '../../data/text/text-reader.js'
import { toAbsoluteLocation } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import type { StructType } from '../../types/type.js'
import { parseCsvLines, readCsvBatches } from './csv.js'
import type { BatchReader, InputBatch, LineDialect, LineStart, ParsedLines, SkipLines } from './input-format.js'
import { parseJsonLines, readJsonBatches } from './json.js'
import { readParquetBatches } from './parquet.js'

const HEADER_BYTES = 16
const SNIFFED_TEXT_BYTES = 1024

interface InputFormat {
  /** Returns whether the file at `location`, whose first bytes are `header` in Latin-1, has this format. */
  matches(header: string, location: string): boolean
  readBatches: BatchReader
}

/** A file that matches none of these is read as text, which has no magic number. */
const INPUT_FORMATS: InputFormat[] = [
  { matches: (header) => header.startsWith('PAR1'), readBatches: readParquetBatches },
]

/** The input of an insert. Exactly one member must be set. */
export interface InsertInput {
  /** Objects keyed by column name, or GeoJSON Features. */
  rows?: Iterable<object> | AsyncIterable<object>
  /** A CSV, GeoJSON, NDJSON or Parquet file, on disk or S3. */
  file?: string
  /** CSV, GeoJSON or NDJSON, such as standard input. */
  stream?: AsyncIterable<Uint8Array>
}

/** Yields the records of JSON, which starts with a bracket, or else of CSV. An extension of either takes precedence. */
async function* readTextBatches(
  reader: TextReader,
  tableSchema: StructType,
  skipLines?: SkipLines,
): AsyncGenerator<InputBatch> {
  // GeoJSON text sequences start with a record separator.
  const head = (await reader.read(0, SNIFFED_TEXT_BYTES)).replace(/^\xef\xbb\xbf/, '').replace('\x1e', '')
  const format = findTextFormat(reader.location ?? '') ?? (/^\s*([[{]|$)/.test(head) ? 'json' : 'csv')
  yield* format === 'json'
    ? readJsonBatches(reader, tableSchema, skipLines)
    : readCsvBatches(reader, tableSchema, skipLines)
}

/** A `SkipLines` for `file`. */
export type LineConsumer = (file: TextLocation, dialect: LineDialect, from: LineStart) => Promise<LineStart>

/**
 * Parses `bytes`, whole lines of which the first starts a record. Returns undefined, or throws `RejectedError`, unless they
 * are whole records that mean the same without the rest of their file.
 */
export function parseLines(bytes: Uint8Array, dialect: LineDialect, tableSchema: StructType): ParsedLines | undefined {
  if (!isUtf8(bytes)) return undefined
  return dialect.format === 'json' ? parseJsonLines(bytes, tableSchema) : parseCsvLines(bytes, dialect, tableSchema)
}

/**
 * Yields the records of `input`, for a table with `tableSchema`. After the first records of an uncompressed text file,
 * `consumeLines` may be called once, and the lines that it consumes are skipped.
 */
export async function* readInput(
  storage: Storage,
  input: InsertInput,
  tableSchema: StructType,
  consumeLines?: LineConsumer,
): AsyncGenerator<InputBatch> {
  const { rows, file, stream } = input
  const inputCount = [rows, file, stream].filter((member) => member !== undefined).length
  if (inputCount !== 1) {
    throw new RejectedError('INVALID_OPTION', `Exactly one of rows, file and stream must be set, got ${inputCount}.`)
  }
  if (rows) {
    let row = 0
    for await (const value of rows) yield { records: [{ value, position: { row: row++ } }] }
  } else if (stream) {
    yield* readTextBatches(await openStreamReader(stream), tableSchema)
  } else {
    const location = toAbsoluteLocation(file as string)
    const stored = await storage.stat(location)
    if (!stored) {
      throw new NotFoundError('FILE_NOT_FOUND', `There is no file ${file}.`, {
        file: location,
        fix: 'Name one CSV, GeoJSON, NDJSON or Parquet file.',
      })
    }
    const header = Buffer.from(await storage.read(location, { range: { start: 0, end: HEADER_BYTES } }))
    const format = INPUT_FORMATS.find(({ matches }) => matches(header.toString('latin1'), location))
    if (format) return yield* format.readBatches(storage, stored, tableSchema)
    const reader = await openFileReader(storage, stored)
    const skipLines = reader.isGzipped ? undefined : consumeLines?.bind(undefined, stored)
    yield* readTextBatches(reader, tableSchema, skipLines)
  }
}
