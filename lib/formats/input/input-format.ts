import type { ErrorContext } from '../../common/errors.js'
import type { SourceColumn } from '../../data/convert/converted-column.js'
import { type Cells, copyCells } from '../../data/text/cells.js'
import type { CsvSyntax } from '../../data/text/csv/csv-parser.js'
import { buildColumn } from '../../data/text/decode-cells.js'
import type { JsonBlock } from '../../data/text/json/json-splitter.js'
import type { getGeometryDeclarations } from '../../detect/declarations.js'
import type { Column } from '../../parquet/column.js'
import { buildLeaves, type Leaf } from '../../parquet/schema.js'
import type { Storage, StoredObject } from '../../storage/storage.js'
import type { StructType } from '../../types/type.js'

export type GeometryDeclarations = ReturnType<typeof getGeometryDeclarations>

/** Where a record is in the input. `file` is absent for a stream, and for rows that are passed as objects. */
export type RecordPosition = Pick<ErrorContext, 'file' | 'line' | 'row'>

/** A row keyed by column name, or GeoJSON. */
export interface InputRecord {
  value: unknown
  position: RecordPosition
}

/**
 * One top-level column of a `ColumnBatch`. The decoding methods are shortcuts that skip the JavaScript values. If one
 * returns undefined or throws `RejectedError`, the values decide whether the column is accepted.
 */
export interface InputColumn {
  name: string
  /** Whether it is a GeoParquet covering, which is derived from the geometry, so that the table need not have it. */
  isCovering?: boolean
  /** Returns the value of each row. */
  listValues(): unknown[]
  /** Returns a column for each of `leaves`, which are those of one top-level field of the table. */
  decodeLeaves(leaves: Leaf[]): Column[] | undefined
  /** Returns the column as byte arrays, which may be serialized geometry. */
  decodeByteArrays(): SourceColumn | undefined
  /** Returns the column as valid JSON text, in which null is absent. */
  getJsonCells?(): Cells | undefined
}

export interface ColumnBatch {
  rowCount: number
  columns: InputColumn[]
  /** The geometry columns that the file's schema declares. */
  declarations?: GeometryDeclarations
  getPosition(row: number): RecordPosition
}

export interface RecordBatch {
  /** Each must be consumed before the next is requested, since its producer may reuse it. */
  records: Iterable<InputRecord>
  /** The same records before they are parsed, for a shortcut that skips the JavaScript values. */
  json?: { block: JsonBlock; file: string | undefined }
}

export type InputBatch = ColumnBatch | RecordBatch

/** What it takes to parse lines from the middle of a text file. */
export type LineDialect = { format: 'json' } | { format: 'csv'; syntax: CsvSyntax; names: string[] }

/** The offset and number of a line that starts a record. */
export interface LineStart {
  start: number
  line: number
}

/** May consume whole records from the line at `from` on, in place of the reader that calls it. Returns the next line. */
export type SkipLines = (dialect: LineDialect, from: LineStart) => Promise<LineStart>

export interface ParsedLines {
  /** Their lines are counted from 1. */
  batches: InputBatch[]
  lineCount: number
}

/** Yields the rows of `file`, for a table with `tableSchema`. */
export type BatchReader = (storage: Storage, file: StoredObject, tableSchema: StructType) => AsyncIterable<InputBatch>

const [TEXT_LEAF] = buildLeaves({
  kind: 'struct',
  fields: [{ name: 'text', type: { kind: 'string' }, required: false }],
})

/** Returns `cells` as a column of strings. */
export function decodeTextColumn(cells: Cells): SourceColumn {
  return { leaf: TEXT_LEAF, column: buildColumn(cells, TEXT_LEAF, copyCells(cells)) }
}

/** Returns `position` as a message names it, such as `places.ndjson, line 7`. */
export function formatPosition({ file, line, row }: RecordPosition): string {
  if (line !== undefined) return `${file ?? 'The input'}, line ${line}`
  return file === undefined ? `rows[${row}]` : `${file}, row ${row}`
}
