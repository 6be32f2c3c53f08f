import type { ErrorCode } from '../../../common/error-codes.js'
import type { RejectedError } from '../../../common/errors.js'
import { formatSize } from '../../../common/units.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../../geometry/json-scanner.js'
import { COMMA } from '../../../geometry/text-scanner.js'
import { ByteText } from '../cells.js'
import { createRecordError } from '../record-error.js'
import { MAX_RECORD_BYTES } from '../text-format.js'
import { type Member, ObjectReader } from './json-objects.js'
import { MAX_DEPTH, skipSpace } from './json-syntax.js'

const LINE_FEED = 0x0a
const BACKSLASH = 0x5c
/** GeoJSON text sequences put this before each record. */
const RECORD_SEPARATOR = 0x1e
const FEATURES_MEMBER = /"features"\s*:\s*$/
const LOOK_BEHIND = 100
const MAX_CHARACTER_BYTES = 4

/** A record that is valid JSON. `start` and `end` are offsets in the text of its block. */
export interface JsonRecord {
  start: number
  end: number
  /** The line on which it starts. */
  line: number
  members: Member[]
}

/** Consecutive valid records. */
export interface JsonBlock {
  text: ByteText
  /** The offset of `text` in all the bytes that have been pushed. */
  offset: number
  /** Equal for two blocks if no bracket lies between them. */
  arrayIndex: number
  records: JsonRecord[]
}

/** The other members of a FeatureCollection, or a record that is not valid JSON. */
export interface JsonFragment {
  bytes: Buffer
  line: number
}

/**
 * Splits streamed JSON into records: consecutive objects, the items of a top-level array, or the features of a
 * FeatureCollection. The other members of a collection follow as a fragment.
 */
export class JsonSplitter {
  private text = new ByteText([])
  /** The next byte of `text` to read, and the offset of `text` in all the bytes that have been pushed. */
  private offset = 0
  private textOffset = 0
  /** `line` is the line of the bytes up to `lineEnd`, the offset of a line feed or of the end of `text`. */
  private line = 1
  private lineEnd = 0
  private readonly chunks: Uint8Array[] = []
  private chunkBytes = 0
  private arrayIndex = 0
  /** The depth at which records begin: 0, 1 in an array, or 2 in a collection. */
  private recordDepth = 0
  /** The current collection, up to its first feature. */
  private collection: JsonFragment | undefined

  constructor(
    private readonly file: string | undefined,
    /** Returns whether an object that starts with `prefix`, followed by a `features` array, is a collection. */
    private readonly isCollection: (prefix: string) => boolean,
  ) {}

  /** Returns the line after the bytes that have been pushed, or undefined if they end within a record. */
  findNextLine(): number | undefined {
    return this.offset === this.text.length && this.chunkBytes === 0 ? this.getLine(this.offset) : undefined
  }

  /** Counts `lineCount` lines of whole records that are not pushed. */
  skipLines(lineCount: number): void {
    this.line += lineCount
  }

  /** Yields the records that `chunk` completes. An incomplete record is read again only once its bytes have doubled. */
  *push(chunk: Uint8Array): Generator<JsonBlock | JsonFragment> {
    this.chunks.push(chunk)
    this.chunkBytes += chunk.length
    const unreadBytes = this.text.length - this.offset
    if (this.chunkBytes >= unreadBytes || unreadBytes + this.chunkBytes > MAX_RECORD_BYTES) yield* this.flush()
  }

  /** Yields the remaining records. Throws if the last is incomplete. */
  *end(): Generator<JsonBlock | JsonFragment> {
    yield* this.flush(true)
    if (this.offset < this.text.length || this.recordDepth > 0)
      throw this.createError(this.getRecordLine(), 'a bracket is never closed')
  }

  /** Yields every complete record that has been pushed. `isFinal` tells that no bytes follow. */
  *flush(isFinal = false): Generator<JsonBlock | JsonFragment> {
    this.getLine(this.offset)
    this.text = new ByteText([this.text.bytes.subarray(this.offset, this.text.length), ...this.chunks.splice(0)])
    this.textOffset += this.offset
    this.offset = this.chunkBytes = 0
    this.lineEnd = this.findLineEnd(0)
    const { text } = this
    for (let previousOffset = -1; this.offset > previousOffset; ) {
      previousOffset = this.offset
      const records = this.readRecords()
      if (records.length > 0) yield { text, offset: this.textOffset, arrayIndex: this.arrayIndex, records }
      const byte = text.bytes[this.offset]
      if (byte === OPEN_OBJECT || (byte === CLOSE_ARRAY && this.collection)) yield* this.readByBrackets()
      else if (this.offset < text.length) this.readBetweenRecords(isFinal)
    }
    if (text.length - this.offset > MAX_RECORD_BYTES) {
      const problem = `a record is over the limit of ${formatSize(MAX_RECORD_BYTES)}`
      throw this.createError(this.getRecordLine(), problem, 'LIMIT_EXCEEDED')
    }
  }

  /** Reads valid records and their separators, up to anything else. */
  private readRecords(): JsonRecord[] {
    const { bytes } = this.text
    const reader = new ObjectReader(this.text)
    const records: JsonRecord[] = []
    for (;;) {
      const start = skipSpace(bytes, this.offset)
      const isSeparator = bytes[start] === COMMA || bytes[start] === RECORD_SEPARATOR
      this.offset = isSeparator ? start + 1 : start
      if (isSeparator) continue
      const members = bytes[start] === OPEN_OBJECT ? reader.readMembers(start, this.recordDepth) : undefined
      if (!members || (this.recordDepth === 0 && this.hasFeatures(start, members))) return records
      records.push({ start, end: reader.end, line: this.getLine(start), members })
      this.offset = reader.end
    }
  }

  private hasFeatures(start: number, members: Member[]): boolean {
    const { bytes } = this.text
    for (const member of members)
      if (bytes[member.start] === OPEN_ARRAY && member.name === 'features')
        if (this.isFeaturesArray(member.start, () => bytes.subarray(start, member.start))) return true
    return false
  }

  private isFeaturesArray(offset: number, getPrefix: () => Buffer): boolean {
    const before = this.text.bytes.toString('latin1', Math.max(offset - LOOK_BEHIND, 0), offset)
    return FEATURES_MEMBER.test(before) && this.isCollection(getPrefix().toString('latin1'))
  }

  /** Reads an object, or the end of a collection, by counting brackets. Stops at the features of a collection. */
  private *readByBrackets(): Generator<JsonFragment> {
    const { bytes, length } = this.text
    const start = this.offset
    const line = this.getRecordLine()
    const prefix = bytes[start] === CLOSE_ARRAY ? (this.collection as JsonFragment).bytes : undefined
    const copyUpTo = (end: number): Buffer => Buffer.concat([prefix ?? Buffer.alloc(0), bytes.subarray(start, end)])
    const endDepth = prefix ? 0 : this.recordDepth
    for (let offset = start, depth = this.recordDepth, inString = false; offset < length; offset++) {
      const byte = bytes[offset]
      if (inString) {
        if (byte === LINE_FEED) throw this.createError(this.getLine(offset), 'a string is not closed')
        if (byte === BACKSLASH && bytes[offset + 1] !== LINE_FEED) offset++
        inString = byte !== QUOTE
      } else if (byte === QUOTE) inString = true
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++depth > MAX_DEPTH) {
          const problem = `the value is nested more than ${MAX_DEPTH} levels deep`
          throw this.createError(this.getLine(offset), problem, 'LIMIT_EXCEEDED')
        }
        if (byte !== OPEN_ARRAY || depth !== 2 || endDepth !== 0) continue
        if (!this.isFeaturesArray(offset, () => copyUpTo(offset))) continue
        this.collection = { bytes: copyUpTo(offset + 1), line }
        this.passBracket(offset, 2)
        return
      } else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === endDepth) {
        if (prefix) this.collection = undefined
        this.passBracket(offset, endDepth)
        yield { bytes: copyUpTo(offset + 1), line }
        return
      }
    }
  }

  private readBetweenRecords(isFinal: boolean): void {
    const { offset, recordDepth } = this
    const { bytes, length } = this.text
    if (bytes[offset] === (recordDepth === 0 ? OPEN_ARRAY : CLOSE_ARRAY)) {
      this.passBracket(offset, 1 - recordDepth)
      return
    }
    if (bytes[offset] >= 0x80 && offset + MAX_CHARACTER_BYTES > length && !isFinal) return
    const [character] = bytes.toString('utf8', offset, offset + MAX_CHARACTER_BYTES)
    if (character.trim() !== '') {
      const expected = 'Expected GeoJSON, or one JSON object for each row'
      throw this.createError(this.getLine(offset), `${JSON.stringify(character)} does not begin an object. ${expected}`)
    }
    this.offset += Buffer.byteLength(character)
  }

  private passBracket(offset: number, recordDepth: number): void {
    this.offset = offset + 1
    this.recordDepth = recordDepth
    this.arrayIndex++
  }

  /** Returns the line on which the record at `offset` starts. The end of a collection continues its start. */
  private getRecordLine(): number {
    const line = this.getLine(this.offset)
    return this.text.bytes[this.offset] === CLOSE_ARRAY ? (this.collection?.line ?? line) : line
  }

  /** Returns the line of the byte at `offset`, which must not be less than in an earlier call. */
  private getLine(offset: number): number {
    for (; this.lineEnd < offset; this.lineEnd = this.findLineEnd(this.lineEnd + 1)) this.line++
    return this.line
  }

  private findLineEnd(start: number): number {
    const offset = this.text.bytes.indexOf(LINE_FEED, start)
    return offset < 0 ? this.text.length : offset
  }

  private createError(line: number, problem: string, code: ErrorCode = 'INVALID_RECORD'): RejectedError {
    return createRecordError(this.file, line, problem, { code })
  }
}
