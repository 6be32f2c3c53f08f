import type { TextBuffer } from '../../common/text-buffer.js'
import { getSrid } from '../../geometry/crs.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createTextWriter, writeGeometryText } from '../../geometry/geometry-text.js'
import { createScanner, getFormatWithSrid } from '../../geometry/scan.js'
import { POINT_SYNTAXES } from '../../geometry/text-writer.js'
import { readPlainPoint } from '../../geometry/wkb-scanner.js'
import type { Nesting } from '../../parquet/nesting.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { type FieldSyntax, FieldWriter, type ValueWriter } from './field-writer.js'
import type { TextRows } from './text-rows.js'
import type { ValueReader } from './value-reader.js'

const QUOTE = 0x22
/** The kinds of type that need no quotes around their text. Integers and finite floats keep all digits. */
const UNQUOTED_KINDS = ['int', 'float', 'boolean']
const point = new Float64Array(4)

/** With `doublesQuotes`, JSON is written as it appears inside a quoted CSV cell. */
export type JsonSyntax = FieldSyntax & { doublesQuotes?: boolean }

const adaptQuotes = (text: string, { doublesQuotes }: JsonSyntax): string =>
  doublesQuotes ? text.replaceAll('"', '""') : text

/** Returns a writer of `nesting` as JSON, with geometry as GeoJSON. A map key is a string whatever its type. */
export function createJsonWriter(rows: TextRows, nesting: Nesting, outer: JsonSyntax = {}, isKey = false): FieldWriter {
  const syntax = { nullText: 'null', ...outer }
  const inner = { doublesQuotes: outer.doublesQuotes }
  const { kind } = nesting.field.type
  const [first, second] = nesting.children
  const createList = (brackets: string, item: FieldWriter): FieldWriter =>
    FieldWriter.createList(rows, nesting, { ...syntax, open: brackets[0], separator: ',', close: brackets[1] }, item)
  if (kind === 'struct') return createObjectWriter(rows, nesting.children, syntax, nesting)
  if (kind === 'list') return createList('[]', createJsonWriter(rows, first, inner))
  if (kind === 'map' && first.children.length > 0)
    return createList('[]', createObjectWriter(rows, nesting.children, inner))
  if (kind === 'map') {
    const entry = [
      createJsonWriter(rows, first, inner, true),
      createJsonWriter(rows, second, { ...inner, prefix: ':' }),
    ]
    return createList('{}', FieldWriter.createStruct(rows, undefined, {}, entry))
  }
  const leaf = rows.leaves[nesting.firstLeaf]
  const geometry = rows.findGeometry(leaf)
  const quoteText = adaptQuotes('"', syntax)
  const quote = !isKey && (geometry || UNQUOTED_KINDS.includes(kind)) ? '' : quoteText
  if (geometry) {
    const finish = syntax.doublesQuotes ? doubleQuotes : undefined
    return FieldWriter.createLeaf(
      rows,
      nesting,
      { ...syntax, finish },
      createGeometryWriter(rows, nesting, geometry, 'geojson'),
    )
  }
  // The only floats that reach this are NaN and the infinities, which JSON lacks.
  const floatQuote = kind === 'float' && !isKey ? quoteText : ''
  const writeOther: ValueWriter = (index) =>
    rows.buffer.writeAscii(floatQuote + rows.formatValue(leaf, index) + floatQuote)
  const closing = kind === 'string' && syntax.doublesQuotes ? { finish: closeDoubledString } : { close: quote }
  return FieldWriter.createLeaf(
    rows,
    nesting,
    { ...syntax, open: quote, ...closing, escapesJson: true },
    writeOther,
    leaf,
  )
}

/** Returns a writer of a JSON object with `fields`, followed by `syntax.close`. */
export function createObjectWriter(
  rows: TextRows,
  fields: Nesting[],
  syntax: JsonSyntax = {},
  nesting?: Nesting,
): FieldWriter {
  const members = fields.map((member, index) => {
    const prefix = adaptQuotes(`${index > 0 ? ',' : ''}${JSON.stringify(member.field.name)}:`, syntax)
    return createJsonWriter(rows, member, { prefix, doublesQuotes: syntax.doublesQuotes })
  })
  return FieldWriter.createStruct(rows, nesting, { ...syntax, open: '{', close: `}${syntax.close ?? ''}` }, members)
}

/** Returns a writer of a cell: plain text, WKT, JSON for a nested value, or nothing for null. */
export function createCellWriter(rows: TextRows, nesting: Nesting, syntax: JsonSyntax = {}): FieldWriter {
  if (nesting.children.length > 0 || nesting.field.type.kind === 'struct')
    return createJsonWriter(rows, nesting, { ...syntax, nullText: '' })
  const leaf = rows.leaves[nesting.firstLeaf]
  const geometry = rows.findGeometry(leaf)
  if (geometry)
    return FieldWriter.createLeaf(rows, nesting, syntax, createGeometryWriter(rows, nesting, geometry, 'wkt'))
  return FieldWriter.createLeaf(
    rows,
    nesting,
    syntax,
    (index) => rows.buffer.writeAscii(rows.formatValue(leaf, index)),
    leaf,
  )
}

function doubleQuotes(buffer: TextBuffer, start: number): void {
  buffer.doubleQuotesFrom(start)
}

/** Doubles the quotes within the string at `start`, whose opening quote is doubled already, and closes it. */
function closeDoubledString(buffer: TextBuffer, start: number): void {
  buffer.doubleQuotesFrom(start + 2)
  buffer.writeByte(QUOTE)
  buffer.writeByte(QUOTE)
}

function createGeometryWriter(
  { buffer, readers }: TextRows,
  { firstLeaf }: Nesting,
  column: GeometryColumn,
  format: 'geojson' | 'wkt',
): ValueWriter {
  const reader = readers[firstLeaf]
  if (column.encoding === 'wkt' && format === 'wkt')
    return (index) => buffer.writeBytes(reader.view, reader.seek(index), reader.end)
  if (column.encoding === 'geojson' && format === 'geojson') return (index) => writeOnOneLine(reader, index, buffer)
  const flat = new FlatGeometry()
  const scanner = createScanner(getFormatWithSrid(column.encoding), { flat })
  const writer = createTextWriter(flat, format, buffer)
  const srid = getSrid(column.crs)
  const isWkb = column.encoding === 'wkb' || column.encoding === 'ewkb'
  const pointSyntax = POINT_SYNTAXES[format]
  return (index) => {
    const start = reader.seek(index)
    if (
      isWkb &&
      readPlainPoint(reader.view, start, reader.end, point, 0) &&
      buffer.writePairs(point, 0, 1, pointSyntax)
    )
      return
    scanner.scan(reader.bytes, start, reader.end)
    // The SRID is omitted if it equals the column's.
    if (flat.srid === srid) flat.srid = 0
    if (flat.srid === 0 && !flat.hasCurves) writer.write()
    else writeGeometryText(flat, format, buffer)
  }
}

/** Copies the JSON at `index` with line breaks replaced by spaces. Valid JSON has them only as white space. */
function writeOnOneLine(reader: ValueReader, index: number, buffer: TextBuffer): void {
  const { bytes } = reader
  const start = reader.seek(index)
  const { end } = reader
  const target = buffer.reserve(end - start)
  let offset = buffer.length
  for (let sourceOffset = start; sourceOffset < end; sourceOffset++)
    target[offset++] = Math.max(bytes[sourceOffset], 0x20)
  buffer.length = offset
}
