import type { Field, Type } from '../../../types/type.js'
import { ABSENT, type Cells, getCellText, mapCells } from '../cells.js'
import {
  fromByteString,
  type ScanOptions,
  type ScanResult,
  type TextDeclaration,
  type TextFormat,
} from '../text-format.js'
import type { Split } from '../text-layout.js'
import type { TextReader } from '../text-reader.js'
import { TypeInference } from '../type-inference.js'
import { assertFieldCounts, readBlocks } from './csv-blocks.js'
import { assertNamed, type CsvStart, detectSyntax, makeNamesUnique, readHeader, skipLines } from './csv-header.js'
import { type CsvSyntax, parseRecords } from './csv-parser.js'
import type { CsvRecords } from './csv-records.js'
import { endsWithTotals, startsWithUnits } from './odd-rows.js'

/** Matches a value such as `1,5`, whose comma cannot separate thousands. */
const DECIMAL_COMMA = /^\s*-?(?:\d+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}),\d+)\s*$/

/** What a catalog declares about delimited text. */
export interface CsvOptions {
  syntax: CsvSyntax
  headerLineCount: number
  /** The cell that means null, if any does. */
  nullText?: string
  /** The delimiters of nested values, by depth. */
  nestedDelimiters: string[]
}

export interface CsvDialect extends Omit<CsvOptions, 'headerLineCount'> {
  /** For each field of the schema, its index in a record. */
  columnIndexes: number[]
  /** The indexes in a record of the numbers that have a decimal comma. */
  decimalCommaIndexes: number[]
  /** Whether a record of empty fields is a row. */
  keepsEmptyRecords: boolean
}

const replaceDecimalCommas = (cells: Cells): Cells => mapCells(cells, (cell) => cell.replace(',', '.'))

function addToInference(inference: TypeInference, { text, starts, ends }: Cells, splitIndex: number): void {
  for (let row = 0; row < starts.length && !inference.isString; row++)
    if (starts[row] !== ABSENT) inference.addText(text, starts[row], ends[row], splitIndex)
}

/** Infers the type of one column, both with a decimal point and with a decimal comma. */
class ColumnInference {
  readonly withPoint = new TypeInference()
  private readonly withComma = new TypeInference()
  private hasDecimalComma = false

  constructor(private allowsComma: boolean) {}

  addCells(cells: Cells, splitIndex: number): void {
    addToInference(this.withPoint, cells, splitIndex)
    if (!this.allowsComma || this.withComma.isString) return
    for (let row = 0; row < cells.starts.length && this.allowsComma; row++) {
      const text = getCellText(cells, row) ?? ''
      this.allowsComma = !text.includes('.')
      this.hasDecimalComma ||= DECIMAL_COMMA.test(text)
    }
    if (this.allowsComma) addToInference(this.withComma, replaceDecimalCommas(cells), splitIndex)
  }

  get usesComma(): boolean {
    return this.allowsComma && this.hasDecimalComma && !this.withComma.isString
  }

  getType(): Type {
    return (this.usesComma ? this.withComma : this.withPoint).getType()
  }
}

/** Reads the records from `from` on, passes the rows of each split to `onRows`, and returns the splits. */
async function scanRows(
  reader: TextReader,
  from: CsvStart,
  fieldCount: number,
  { declaration, maxSplitCount }: ScanOptions<CsvOptions>,
  onRows: (records: CsvRecords, rows: number[], splitIndex: number) => void,
): Promise<Split[]> {
  const splits: Split[] = []
  for await (const block of readBlocks(reader, from.syntax, from.start, from.line)) {
    const rows = block.records.listRows(declaration !== undefined)
    assertFieldCounts(block, rows, {
      location: reader.location,
      fieldCount,
      isDeclared: declaration !== undefined,
    })
    if (rows.length === 0) continue
    onRows(block.records, rows, splits.length)
    splits.push({ start: block.start, end: block.end, line: block.line, rowCount: rows.length })
    if (splits.length === maxSplitCount) break
  }
  return splits
}

async function scanDeclared(
  reader: TextReader,
  declaration: TextDeclaration<CsvOptions>,
  scanOptions: ScanOptions<CsvOptions>,
): Promise<ScanResult<CsvDialect>> {
  const { columns } = declaration
  const { headerLineCount, ...options } = declaration.options
  const start = await reader.findTextStart()
  const from = await skipLines(reader, { syntax: options.syntax, start, line: 1 }, headerLineCount)
  return {
    splits: await scanRows(reader, from, columns.length, scanOptions, () => {}),
    schema: { kind: 'struct', fields: columns },
    firstValueSplits: columns.map(() => 0),
    dialect: { ...options, columnIndexes: [...columns.keys()], decimalCommaIndexes: [], keepsEmptyRecords: true },
  }
}

async function scanInferred(reader: TextReader, scanOptions: ScanOptions<CsvOptions>): Promise<ScanResult<CsvDialect>> {
  const beforeHeader = await detectSyntax(reader)
  const { syntax, start, line } = beforeHeader
  const firstBlock = await readBlocks(reader, syntax, start, line).next()
  const header = readHeader(firstBlock.value?.records, syntax)
  // Spreadsheets write semicolons where the comma is the decimal separator.
  const columns = header.names.map(() => new ColumnInference(syntax.delimiter === ';'))
  const from = await skipLines(reader, beforeHeader, header.lineCount)
  let [hasUnits, hasTotals] = [false, (): boolean => false]
  const splits = await scanRows(reader, from, columns.length, scanOptions, (records, rows, splitIndex) => {
    hasUnits ||= splitIndex === 0 && startsWithUnits(records, rows)
    hasTotals = () => endsWithTotals(records, rows)
    for (const [index, column] of columns.entries()) column.addCells(records.getCells(rows, index, ''), splitIndex)
  })
  const hasValues = columns.map((column) => column.getType().kind !== 'null')
  assertNamed(header, hasValues, reader.location)
  const names = makeNamesUnique(header.names)
  const columnIndexes = [...names.keys()].filter((index) => header.names[index] !== '' || hasValues[index])
  const fields = columnIndexes.map(
    (index): Field => ({ name: names[index], type: columns[index].getType(), required: false }),
  )
  return {
    splits,
    schema: { kind: 'struct', fields },
    warnings: [hasUnits && 'first row looks like units', hasTotals() && 'last row looks like totals or a note']
      .filter(Boolean)
      .map((finding) => `${reader.location}: its ${finding}, but is read as data. If it is not data, remove it.`),
    firstValueSplits: columnIndexes.map((index) => columns[index].withPoint.firstValueSplit),
    dialect: {
      syntax,
      nullText: '',
      nestedDelimiters: [],
      columnIndexes,
      decimalCommaIndexes: columnIndexes.filter((index) => columns[index].usesComma),
      keepsEmptyRecords: false,
    },
  }
}

/** Splits `cell` as Hive's LazySimpleSerDe does: each level of nesting takes the next of `delimiters`. */
function splitNested(cell: string | undefined, type: Type, delimiters: string[], nullText?: string): unknown {
  if (cell === undefined || cell === nullText) return null
  const [delimiter, ...inner] = delimiters
  const items = cell === '' ? [] : cell.split(delimiter)
  if (type.kind === 'list') return items.map((item) => splitNested(item, type.element.type, inner, nullText))
  if (type.kind === 'struct') {
    if (items.length > type.fields.length) throw new TypeError(`it has ${items.length} fields`)
    return Object.fromEntries(
      type.fields.map((field, index) => [field.name, splitNested(items[index], field.type, inner, nullText)]),
    )
  }
  if (type.kind !== 'map') return fromByteString(cell)
  const splitEntry = (entry: string): [string, unknown] => {
    const [key, ...rest] = entry.split(inner[0])
    const value = rest.length > 0 ? rest.join(inner[0]) : undefined
    return [fromByteString(key), splitNested(value, type.value.type, inner.slice(1), nullText)]
  }
  return Object.fromEntries(items.map(splitEntry))
}

/** Delimited text: CSV, TSV and Hive's text format. */
export const csvFormat: TextFormat<CsvDialect, CsvOptions> = {
  scan: (reader, options) =>
    options.declaration ? scanDeclared(reader, options.declaration, options) : scanInferred(reader, options),

  parseSplit(bytes, split, dialect) {
    const { syntax, nullText } = dialect
    const records = parseRecords(bytes, syntax, true)
    const rows = records.listRows(dialect.keepsEmptyRecords)
    return {
      getCells(fieldIndex, type) {
        const index = dialect.columnIndexes[fieldIndex]
        const cells = records.getCells(rows, index, nullText)
        const usesComma = type.kind !== 'string' && dialect.decimalCommaIndexes.includes(index)
        return usesComma ? replaceDecimalCommas(cells) : cells
      },
      getLine: (row) => split.line + records.lineOffsets[rows[row]],
      parseNested: (cell, type) => splitNested(cell, type, dialect.nestedDelimiters, nullText),
    }
  },
}
