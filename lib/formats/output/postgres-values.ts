import type { ErrorCode } from '../../common/error-codes.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { createTextConstant, TextBuffer } from '../../common/text-buffer.js'
import { getSrid } from '../../geometry/crs.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createScanner, getFormatWithSrid } from '../../geometry/scan.js'
import { EWKB_SRID } from '../../geometry/type-code.js'
import { computeMaxWkbSize, writeWkb } from '../../geometry/wkb-writer.js'
import type { Nesting } from '../../parquet/nesting.js'
import { getScalar } from '../../parquet/scalars.js'
import type { Leaf } from '../../parquet/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import type { Field } from '../../types/type.js'
import { type FieldSyntax, FieldWriter, type ValueWriter } from './field-writer.js'
import type { TextRows } from './text-rows.js'
import type { ValueReader } from './value-reader.js'

/** Each level of a Postgres literal doubles the quotes and backslashes of the levels inside it. */
const MAX_NESTING = 12
/** The kinds of type whose text needs no quotes as an element of a record or an array. */
const BARE_KINDS = ['boolean', 'int', 'float', 'decimal', 'uuid']
const BYTEA_KINDS = ['binary', 'fixed', 'geometry', 'geography']
const [BIG_ENDIAN_HEX, LITTLE_ENDIAN_HEX] = ['00', '01'].map(createTextConstant)

const createByteTable = (getEntry: (character: string) => string | undefined): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => getEntry(String.fromCharCode(byte))?.charCodeAt(0) ?? 0)
const COPY_ESCAPES = createByteTable((character) => ({ '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't' })[character])
const ELEMENT_ESCAPES = createByteTable((character) => /["\\]/.exec(character)?.[0])

export type FindSpatialColumn = (field: Field) => GeometryColumn | undefined

interface FieldScope {
  rows: TextRows
  column: string
  depth: number
  findSpatialColumn: FindSpatialColumn
}

/** Returns a writer of a row with `fields` as a line of COPY's text format. */
export function createCopyLineWriter(
  rows: TextRows,
  fields: Nesting[],
  findSpatialColumn: FindSpatialColumn,
): FieldWriter {
  const cells = fields.map((nesting, index) => {
    const scope = { rows, column: nesting.field.name, depth: 0, findSpatialColumn }
    return createLiteralWriter(nesting, { prefix: index > 0 ? '\t' : '', nullText: '\\N' }, scope)
  })
  return FieldWriter.createStruct(rows, undefined, { close: '\n' }, cells)
}

/** Escapes the text from `start` for `depth` enclosing records or arrays, which have the same rules, and for COPY. */
function escapeText(buffer: TextBuffer, start: number, depth: number): void {
  for (let level = 0; level < depth; level++) buffer.escapeFrom(start, ELEMENT_ESCAPES)
  buffer.escapeFrom(start, COPY_ESCAPES)
}

/** Returns `text` as `escapeText` escapes it. Punctuation is escaped in advance, so that no row is scanned again. */
function escapeConstant(text: string, depth: number): string {
  const buffer = new TextBuffer()
  buffer.writeAscii(text)
  escapeText(buffer, 0, depth)
  return buffer.takeBytes().toString()
}

/** Returns `syntax` with `open` and `close`, inside the quotes that an element needs at `depth`. */
function quoteSyntax(
  syntax: FieldSyntax,
  depth: number,
  open = '',
  close = '',
): FieldSyntax & { open: string; close: string } {
  const quote = depth > 0 ? escapeConstant('"', depth - 1) : ''
  return { ...syntax, open: quote + escapeConstant(open, depth), close: close + quote }
}

/** Returns the syntax of a string, which is escaped before its closing quote is written. */
function createStringSyntax(syntax: FieldSyntax, { column, depth }: FieldScope): FieldSyntax {
  const { open } = quoteSyntax(syntax, depth)
  const close = createTextConstant(open)
  const finish = (buffer: TextBuffer, quoteStart: number): void => {
    const start = quoteStart + open.length
    if (buffer.needsEscapeFrom(start)) {
      if (buffer.bytes.subarray(start, buffer.length).includes(0))
        throw createLoadError('LOSSY_CONVERSION', column, 'holds text with a NUL character')
      escapeText(buffer, start, depth)
    }
    buffer.writeConstant(close)
  }
  return { ...syntax, open, finish }
}

/** Returns a writer of the Postgres input text of `nesting`. */
function createLiteralWriter(nesting: Nesting, syntax: FieldSyntax, scope: FieldScope): FieldWriter {
  const { rows, column, depth, findSpatialColumn } = scope
  if (depth > MAX_NESTING)
    throw createLoadError(
      'UNSUPPORTED_TYPE',
      column,
      `is nested more than ${MAX_NESTING} levels deep (a map counts as two)`,
    )
  const { field, children, firstLeaf } = nesting
  const spatial = findSpatialColumn(field)
  if (spatial) {
    const writeHex = createSpatialWriter(rows.readers[firstLeaf], spatial, rows.buffer)
    return FieldWriter.createLeaf(rows, nesting, syntax, writeHex)
  }
  const createRecord = (record: Nesting | undefined, recordSyntax: FieldSyntax, recordDepth: number): FieldWriter => {
    const members = children.map((child, index) =>
      createLiteralWriter(child, { prefix: index > 0 ? ',' : '' }, { ...scope, depth: recordDepth + 1 }),
    )
    return FieldWriter.createStruct(rows, record, quoteSyntax(recordSyntax, recordDepth, '(', ')'), members)
  }
  const createArray = (item: FieldWriter, separator: string): FieldWriter =>
    FieldWriter.createList(rows, nesting, quoteSyntax({ ...syntax, separator }, depth, '{', '}'), item)
  const { kind } = field.type
  if (kind === 'struct') return createRecord(nesting, syntax, depth)
  if (kind === 'map') return createArray(createRecord(undefined, {}, depth + 1), ',')
  if (kind === 'list') {
    const item = createLiteralWriter(children[0], { nullText: 'NULL' }, { ...scope, depth: depth + 1 })
    // PostGIS separates its values in an array by colons, and a domain over such an array inherits that.
    return createArray(item, findSpatialColumn(getInnermostElement(field)) ? ':' : ',')
  }
  const leaf = rows.leaves[firstLeaf]
  const writeOther: ValueWriter = (index) => rows.buffer.writeAscii(formatPrimitive(scope, leaf, index))
  const createLeaf = (leafSyntax: FieldSyntax): FieldWriter =>
    FieldWriter.createLeaf(rows, nesting, leafSyntax, writeOther, leaf)
  if (kind === 'string') return createLeaf(createStringSyntax(syntax, scope))
  if (BARE_KINDS.includes(kind)) return createLeaf(syntax)
  return createLeaf(quoteSyntax(syntax, depth, BYTEA_KINDS.includes(kind) ? '\\x' : ''))
}

function getInnermostElement(field: Field): Field {
  return field.type.kind === 'list' ? getInnermostElement(field.type.element) : field
}

function formatPrimitive({ rows, column }: FieldScope, leaf: Leaf, index: number): string {
  const { type } = leaf
  const text = rows.formatValue(leaf, index)
  if (type.kind === 'date') return toPostgresYear(text)
  if (type.kind !== 'time' && type.kind !== 'timestamp') return text
  if (type.unit === 'ns' && (getScalar(rows.readers[leaf.index].values, index, leaf) as bigint) % 1000n !== 0n)
    throw createLoadError('LOSSY_CONVERSION', column, `holds ${text}, which is finer than a microsecond`)
  return toPostgresYear(text)
}

/** Rewrites the year of ISO 8601 `text` for Postgres, which accepts no sign and calls the year 0 "1 BC". */
function toPostgresYear(text: string): string {
  const match = /^([+-]\d+|0000)(-.*)/.exec(text)
  if (!match) return text
  const year = Number(match[1])
  return year > 0 ? year + match[2] : `${String(1 - year).padStart(4, '0')}${match[2]} BC`
}

/** Returns a writer of hex EWKB. A value without an SRID gets that of `crs`. */
function createSpatialWriter(reader: ValueReader, { encoding, crs }: GeometryColumn, buffer: TextBuffer): ValueWriter {
  const srid = getSrid(crs)
  const header = new DataView(new ArrayBuffer(8))
  const writeWithSrid = (view: DataView, start: number, end: number): void => {
    const isLittleEndian = view.getUint8(start) === 1
    const typeCode = view.getInt32(start + 1, isLittleEndian)
    const addsSrid = srid !== undefined && (typeCode & EWKB_SRID) === 0
    if (addsSrid) {
      header.setInt32(0, typeCode | EWKB_SRID, isLittleEndian)
      header.setInt32(4, srid, isLittleEndian)
      buffer.writeConstant(isLittleEndian ? LITTLE_ENDIAN_HEX : BIG_ENDIAN_HEX)
      buffer.writeHex(header, 0, 8)
    }
    buffer.writeHex(view, addsSrid ? start + 5 : start, end)
  }
  if (encoding === 'wkb' || encoding === 'ewkb')
    return (index) => writeWithSrid(reader.view, reader.seek(index), reader.end)
  const flat = new FlatGeometry()
  const scanner = createScanner(getFormatWithSrid(encoding), { flat })
  const wkb = new TextBuffer()
  return (index) => {
    scanner.scan(reader.bytes, reader.seek(index), reader.end)
    wkb.reserve(computeMaxWkbSize(flat))
    writeWithSrid(wkb.view, 0, writeWkb(flat, true, wkb.view, 0))
  }
}

function createLoadError(code: ErrorCode, column: string, reason: string): RejectedError {
  return new RejectedError(code, `Column ${column} cannot be loaded into Postgres: it ${reason}.`, {
    column,
    fix: buildMessage`Select the other columns with ${referToOption('columns')}.`,
  })
}
