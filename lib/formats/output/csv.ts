import { createTextConstant, type TextBuffer } from '../../common/text-buffer.js'
import { buildNesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { Encoding } from './encoding.js'
import { FieldWriter } from './field-writer.js'
import { createCellWriter } from './json-fields.js'
import { TextRows } from './text-rows.js'

const [NEWLINE, RETURN, QUOTE, COMMA, APOSTROPHE] = Buffer.from('\n\r",\'')
const STARTS_FORMULA = Array.from({ length: 256 }, (_, byte) => '=+-@\t\r'.includes(String.fromCharCode(byte)))
/** A signed number or a telephone number, which can call no function and name no cell. */
const SIGNED_NUMBER = /^[+-][\d .()-]*$/
const NEVER_QUOTED = new Set(['boolean', 'int', 'float', 'decimal', 'date', 'time', 'timestamp', 'uuid'])

export interface CsvOptions {
  /** Put an apostrophe before text that a spreadsheet would run as a formula. Default: true. */
  escapeFormulas?: boolean
}

function needsCellQuotes(buffer: TextBuffer, start: number): boolean {
  if (start === buffer.length) return true
  if (!buffer.needsEscapeFrom(start, COMMA)) return false
  const { bytes, length } = buffer
  let needsQuotes = false
  for (let offset = start; offset < length && !needsQuotes; offset++) {
    const byte = bytes[offset]
    needsQuotes = byte <= COMMA && (byte === COMMA || byte === QUOTE || byte === NEWLINE || byte === RETURN)
  }
  return needsQuotes
}

function quoteIfNeeded(buffer: TextBuffer, start: number): void {
  if (!needsCellQuotes(buffer, start)) return
  buffer.doubleQuotesFrom(start)
  buffer.encloseFrom(start)
}

/** Quotes a cell whose own quotes are doubled already. */
function encloseIfNeeded(buffer: TextBuffer, start: number): void {
  if (needsCellQuotes(buffer, start)) buffer.encloseFrom(start)
}

function escapeFormula(buffer: TextBuffer, start: number): void {
  if (start === buffer.length || !STARTS_FORMULA[buffer.bytes[start]]) return
  if (SIGNED_NUMBER.test(Buffer.from(buffer.bytes.buffer).toString('latin1', start, buffer.length))) return
  buffer.reserve(1).copyWithin(start + 1, start, buffer.length++)
  buffer.bytes[start] = APOSTROPHE
}

function escapeFormulaAndQuote(buffer: TextBuffer, start: number): void {
  escapeFormula(buffer, start)
  quoteIfNeeded(buffer, start)
}

/**
 * Returns the encoding of `stream` as RFC 4180 CSV with a header. Null is an empty cell, the empty string is `""`, geometry is WKT and
 * nested data is JSON.
 */
export function createCsvEncoding(stream: RowStream, options: CsvOptions = {}): Encoding {
  const fields = buildNesting(stream.schema).children
  const escapeText = options.escapeFormulas === false ? quoteIfNeeded : escapeFormulaAndQuote
  const rows = new TextRows(stream)
  const { buffer } = rows
  for (const [index, { field }] of fields.entries()) {
    const start = buffer.length
    buffer.writeConstant(createTextConstant(field.name))
    escapeText(buffer, start)
    buffer.writeByte(index === fields.length - 1 ? NEWLINE : COMMA)
  }
  const cells = fields.map((nesting, index) => {
    const { type, geometry } = nesting.field
    const prefix = index > 0 ? ',' : ''
    if (nesting.children.length > 0)
      return createCellWriter(rows, nesting, { prefix, doublesQuotes: true, finish: encloseIfNeeded })
    // WKT has no quotes.
    if (stream.geometry.some(({ fieldId }) => fieldId === nesting.field.id))
      return createCellWriter(rows, nesting, { prefix, finish: encloseIfNeeded })
    const finish =
      type.kind === 'string' && !geometry ? escapeText : NEVER_QUOTED.has(type.kind) ? undefined : quoteIfNeeded
    return createCellWriter(rows, nesting, { prefix, finish })
  })
  return rows.createEncoding(FieldWriter.createStruct(rows, undefined, { close: '\n' }, cells), buffer.takeBytes())
}
