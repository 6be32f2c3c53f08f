import { parse } from 'lossless-json'
import { RejectedError } from '../../common/errors.js'
import { createCellParser, NON_FINITE, NULL_SPELLINGS } from '../../data/text/cell-values.js'
import { ABSENT, type Cells, getCellText } from '../../data/text/cells.js'
import { assertFieldCounts, type CsvBlock, readBlocks } from '../../data/text/csv/csv-blocks.js'
import { detectSyntax, makeNamesUnique } from '../../data/text/csv/csv-header.js'
import { type CsvSyntax, parseRecords } from '../../data/text/csv/csv-parser.js'
import { decodePrimitive } from '../../data/text/decode-cells.js'
import { isNullAt } from '../../data/text/json/json-objects.js'
import { skipValue } from '../../data/text/json/json-syntax.js'
import { createRecordError } from '../../data/text/record-error.js'
import { fromByteString } from '../../data/text/text-format.js'
import type { TextReader } from '../../data/text/text-reader.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import { parseScalar } from '../../types/parse-scalar.js'
import { type Field, getChildFields, type StructType } from '../../types/type.js'
import {
  type ColumnBatch,
  decodeTextColumn,
  type InputColumn,
  type ParsedLines,
  type SkipLines,
} from './input-format.js'

const SPACE = 0x20
const MAX_NULL_LENGTH = Math.max(...Array.from(NULL_SPELLINGS, ({ length }) => length))

function trimCell(text: string): string | null {
  const trimmed = text.trim()
  return trimmed === '' || NULL_SPELLINGS.has(trimmed) ? null : trimmed
}

/** Returns `cells` without their leading and trailing spaces, and with those that mean null absent. */
function trimCells(cells: Cells): Cells {
  const { text } = cells
  const [starts, ends] = [cells.starts.slice(), cells.ends.slice()]
  for (let row = 0; row < starts.length; row++) {
    if (starts[row] === ABSENT) continue
    while (starts[row] < ends[row] && text.bytes[starts[row]] === SPACE) starts[row]++
    while (starts[row] < ends[row] && text.bytes[ends[row] - 1] === SPACE) ends[row]--
    const isShort = ends[row] - starts[row] <= MAX_NULL_LENGTH
    if (isShort && trimCell(text.slice(starts[row], ends[row])) === null) starts[row] = ABSENT
  }
  return { text, starts, ends }
}

function getJsonCells(cells: Cells): Cells | undefined {
  const { text, starts, ends } = trimCells(cells)
  for (let row = 0; row < starts.length; row++) {
    if (starts[row] === ABSENT) continue
    if (skipValue(text.bytes, starts[row], 0) !== ends[row]) return undefined
    if (isNullAt(text, starts[row])) starts[row] = ABSENT
  }
  return { text, starts, ends }
}

/** Returns `text` as the input value of `field`. Text that the field cannot take is left for its coercion to reject. */
function parseField(text: string, field: Field | undefined): unknown {
  if (!field || (field.type.kind === 'string' && !field.geometry)) return text === '' ? null : text
  const trimmed = trimCell(text)
  if (trimmed === null) return null
  if (field.type.kind === 'float' && NON_FINITE.test(trimmed)) return createCellParser(field.type)(trimmed)
  try {
    return getChildFields(field.type).length > 0 ? parse(trimmed) : trimmed
  } catch {
    return trimmed
  }
}

function decodeCells(cells: Cells, leaf: Leaf): Column {
  const { type } = leaf
  // For other types, the parser of source files also takes Athena's forms, such as a date as a number of days.
  const isNumeric = type.kind === 'int' || type.kind === 'float'
  return decodePrimitive(cells, leaf, isNumeric ? createCellParser(type) : (text) => parseScalar(type, text), () => {
    throw new RejectedError('INVALID_VALUE', `A cell is not of the type ${type.kind}.`)
  })
}

/** `field` is the table's field of that `name`. */
function createInputColumn(cells: Cells, name: string, field: Field | undefined): InputColumn {
  return {
    name,
    listValues: () =>
      Array.from(cells.starts, (_, row) => parseField(fromByteString(getCellText(cells, row) ?? ''), field)),
    decodeLeaves: ([leaf]) => (leaf.fieldPath.length > 1 ? undefined : [decodeCells(cells, leaf)]),
    decodeByteArrays: () => decodeTextColumn(trimCells(cells)),
    getJsonCells: () => getJsonCells(cells),
  }
}

function findField({ fields }: StructType, name: string): Field | undefined {
  return (
    fields.find((field) => field.name === name) ??
    fields.find((field) => field.name.toLowerCase() === name.toLowerCase())
  )
}

/** The columns of a file, and the table's field for each. */
type Header = { name: string; field: Field | undefined }[]

const matchNames = (names: string[], tableSchema: StructType): Header =>
  names.map((name) => ({ name, field: findField(tableSchema, name) }))

/** Returns the batch of `rows`, which are records of `block`, or none if there are no rows. */
function createBatches(block: CsvBlock, rows: number[], header: Header, location?: string): ColumnBatch[] {
  if (rows.length === 0) return []
  assertFieldCounts(block, rows, { location, fieldCount: header.length, isDeclared: false })
  const { records, line } = block
  const columns = header.map(({ name, field }, index) =>
    createInputColumn(records.getCells(rows, index, ''), name, field),
  )
  const getPosition: ColumnBatch['getPosition'] = (row) => ({
    file: location,
    line: line + records.lineOffsets[rows[row]],
  })
  return [{ rowCount: rows.length, columns, getPosition }]
}

/** Implements `parseLines`. */
export function parseCsvLines(
  bytes: Uint8Array,
  { syntax, names }: { syntax: CsvSyntax; names: string[] },
  tableSchema: StructType,
): ParsedLines | undefined {
  const records = parseRecords(bytes, syntax, false)
  if (records.length < bytes.length || records.malformedIndex !== undefined) return undefined
  const block = { start: 0, end: bytes.length, line: 1, records }
  const batches = createBatches(block, records.listRows(), matchNames(names, tableSchema))
  return { batches, lineCount: records.lineOffsets[records.count] }
}

/** Yields the rows of the CSV in `reader`, with the column names of its first record. */
export async function* readCsvBatches(
  reader: TextReader,
  tableSchema: StructType,
  skipLines?: SkipLines,
): AsyncGenerator<ColumnBatch> {
  const { location } = reader
  const { syntax, start, line } = await detectSyntax(reader)
  for await (const first of readBlocks(reader, syntax, start, line)) {
    const { records } = first
    const [headerRecord, ...rows] = records.listRows()
    if (headerRecord === undefined) continue
    const names = makeNamesUnique(records.listFields(headerRecord).map((text) => fromByteString(text).trim()))
    const header = matchNames(names, tableSchema)
    if (!header.some(({ field }) => field)) {
      const problem = 'the text is not JSON, and as a CSV header it names no column of the table'
      throw createRecordError(location, first.line + records.lineOffsets[headerRecord], problem, {
        fix: `Start the file with column names, such as ${tableSchema.fields[0].name}.`,
      })
    }
    yield* createBatches(first, rows, header, location)
    let next = { start: first.end, line: first.line + records.lineOffsets[records.count] }
    if (skipLines && syntax.newline === '\n') next = await skipLines({ format: 'csv', syntax, names }, next)
    for await (const block of readBlocks(reader, syntax, next.start, next.line))
      yield* createBatches(block, block.records.listRows(), header, location)
    return
  }
}
