import { ByteText } from '../cells.js'
import { CsvRecords } from './csv-records.js'

const [TAB, LINE_FEED, CARRIAGE_RETURN, SPACE, UPPER_N] = [0x09, 0x0a, 0x0d, 0x20, 0x4e]
const NONE = -1

/** How the records of a CSV file are delimited. All members are byte strings. */
export interface CsvSyntax {
  delimiter: string
  /** `\n` also covers `\r\n`. */
  newline: '\n' | '\r'
  /** Absent if fields are never quoted. */
  quote?: string
  /** Makes the next character literal. With `quote`, it applies only to a quote and to itself. */
  escape?: string
  /** Whether one space after a delimiter is part of it. */
  skipsSpace?: boolean
}

/** Finds the fields of a text, and removes their quotes and escape characters in place. */
class CsvParser {
  private readonly bytes: Buffer
  private readonly length: number
  private readonly delimiter: Buffer
  private readonly newline: number
  private readonly quote: number
  private readonly escape: number
  /** By byte, whether it may end the literal text of a field: at 0 outside quotes, and at 256 inside. */
  private readonly isSyntax = new Uint8Array(512)
  /** The next byte to read, and the end of the current field's value so far. */
  private offset = 0
  private valueEnd = 0
  private lineCount = 0
  private isMalformed = false

  constructor(
    private readonly records: CsvRecords,
    private readonly syntax: CsvSyntax,
  ) {
    this.bytes = records.text.bytes
    this.length = records.text.length
    this.delimiter = Buffer.from(syntax.delimiter, 'latin1')
    this.newline = syntax.newline.charCodeAt(0)
    this.quote = syntax.quote?.charCodeAt(0) ?? NONE
    this.escape = syntax.escape?.charCodeAt(0) ?? NONE
    for (const byte of [0, this.newline, this.escape, this.delimiter[0]]) if (byte >= 0) this.isSyntax[byte] = 1
    for (const byte of [0, this.newline, this.escape, this.quote]) if (byte >= 0) this.isSyntax[256 + byte] = 1
  }

  parse(isComplete: boolean): void {
    const { bytes, length, records } = this
    while (this.offset < length) {
      while (this.readField()) {
        this.offset += this.delimiter.length
        if (this.syntax.skipsSpace && bytes[this.offset] === SPACE) this.offset++
      }
      if (this.offset === length && !isComplete) return
      if (this.isMalformed) records.malformedIndex ??= records.count
      if (this.offset < length) this.lineCount++
      this.offset = Math.min(this.offset + 1, length)
      records.endRecord(this.offset, this.lineCount)
    }
  }

  /** Reads a field up to the delimiter or line end that follows it, and returns whether that is a delimiter. */
  private readField(): boolean {
    const isQuoted = this.bytes[this.offset] === this.quote && this.offset < this.length
    if (isQuoted) this.offset++
    const start = this.offset
    this.valueEnd = start
    if (isQuoted) this.readQuoted()
    else this.readUnquoted()
    this.records.addField(start, this.valueEnd)
    return this.offset < this.length && this.bytes[this.offset] !== this.newline
  }

  private readUnquoted(): void {
    const { bytes } = this
    for (;;) {
      const start = this.offset
      const byte = this.copyLiteralText(0)
      const { offset } = this
      if (byte === this.newline || offset === this.length) {
        if (this.newline === LINE_FEED && offset > start && bytes[this.valueEnd - 1] === CARRIAGE_RETURN)
          this.valueEnd--
        return
      }
      if (this.isEscapeAt(offset)) this.offset++
      else if (this.isDelimiterAt(offset)) return
      this.copyByte()
    }
  }

  /** A quote is literal, and the record malformed, unless it is doubled or only white space follows it in its field. */
  private readQuoted(): void {
    const { bytes, length, quote } = this
    for (let byte = this.copyLiteralText(256); this.offset < length; byte = this.copyLiteralText(256)) {
      const next = this.offset + 1
      if (byte === quote ? bytes[next] === quote && next < length : this.isEscapeAt(this.offset)) this.offset++
      else if (byte === quote) {
        const end = next === length ? next : this.findFieldEnd(next)
        if (end !== NONE) {
          this.offset = end
          return
        }
        this.isMalformed = true
      }
      this.copyByte()
    }
    this.isMalformed = true
  }

  /** Returns the offset of the delimiter or line end after the white space at `start`, or `NONE`. */
  private findFieldEnd(start: number): number {
    for (let offset = start; offset < this.length; offset++) {
      const byte = this.bytes[offset]
      if (byte === this.newline || this.isDelimiterAt(offset)) return offset
      if (byte !== SPACE && (byte < TAB || byte > CARRIAGE_RETURN)) break
    }
    return NONE
  }

  /** Appends bytes to the value up to one that is syntax in the table at `tableOffset`, and returns that byte. */
  private copyLiteralText(tableOffset: number): number {
    const { bytes, isSyntax } = this
    let { offset, valueEnd } = this
    let byte = bytes[offset]
    if (valueEnd === offset) {
      while (isSyntax[tableOffset + byte] === 0) byte = bytes[++offset]
      valueEnd = offset
    } else for (; isSyntax[tableOffset + byte] === 0; byte = bytes[++offset]) bytes[valueEnd++] = byte
    this.offset = offset
    this.valueEnd = valueEnd
    return byte
  }

  private copyByte(): void {
    const byte = this.bytes[this.offset++]
    if (byte === this.newline) this.lineCount++
    this.bytes[this.valueEnd++] = byte
  }

  /** Hive's `\N` is not an escape, but null. */
  private isEscapeAt(offset: number): boolean {
    if (this.bytes[offset] !== this.escape || offset + 1 === this.length) return false
    const next = this.bytes[offset + 1]
    return this.quote === NONE ? next !== UPPER_N : next === this.quote || next === this.escape
  }

  private isDelimiterAt(offset: number): boolean {
    const { bytes, delimiter } = this
    for (let index = 0; index < delimiter.length; index++) if (bytes[offset + index] !== delimiter[index]) return false
    return delimiter.length > 0
  }
}

/** Parses `bytes`. Unless the text `isComplete`, what follows its last line end is left unparsed. */
export function parseRecords(bytes: Uint8Array, syntax: CsvSyntax, isComplete: boolean): CsvRecords {
  const records = new CsvRecords(new ByteText([bytes]))
  new CsvParser(records, syntax).parse(isComplete)
  return records
}
