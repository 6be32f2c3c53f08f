import { copyBytes, copyPair } from './bytes.js'
import { POWERS_OF_TEN } from './exact-arithmetic.js'
import { MAX_NUMBER_BYTES, writeDigits, writeDouble } from './number-text.js'
import { KiB } from './units.js'

/** From this length, `copyWithin` is faster than a loop. */
const MIN_MEMMOVE_BYTES = 128
const QUOTE = 0x22
const MINUS = 0x2d
const POINT = 0x2e
const BACKSLASH = 0x5c
/** The two hex digits of each byte, as a little-endian pair. */
const HEX_PAIRS = Uint16Array.from(
  { length: 256 },
  (_, byte) => (byte >> 4).toString(16).charCodeAt(0) | ((byte & 15).toString(16).charCodeAt(0) << 8),
)
const JSON_ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, byte) =>
  JSON.stringify(String.fromCharCode(byte)).slice(1, -1),
)

/** Returns whether any byte of the 32-bit `word` is a control character, a quote or the byte that fills `special`. */
function needsEscape(word: number, special: number): boolean {
  const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ special) - 0x01010101)
  return (borrows & ~word & 0x80808080) !== 0
}

/**
 * Text that is padded to at least two words, and appended eight bytes at a time. No eight bytes of UTF-8 are a NaN, so
 * a double holds them exactly.
 */
export interface TextConstant {
  words: Float64Array
  length: number
}

/** The text before, within, between and after pairs of numbers. `inner` and `outer` have at most eight bytes. */
export type PairSyntax = Record<'open' | 'inner' | 'outer' | 'close', TextConstant>

const EMPTY_CONSTANT: TextConstant = { words: new Float64Array(2), length: 0 }

export function createTextConstant(text: string): TextConstant {
  if (text === '') return EMPTY_CONSTANT
  const length = Buffer.byteLength(text)
  const words = new Float64Array(Math.max(Math.ceil(length / 8), 2))
  Buffer.from(words.buffer).write(text)
  return { words, length }
}

/** Holds the argument of `writeNumber`, which V8 would allocate if it were passed to a function that is not inlined. */
const pendingNumber = new Float64Array(1)

/** A growable buffer of UTF-8 text, written without intermediate JavaScript strings. */
export class TextBuffer {
  bytes = new Uint8Array(16 * KiB)
  view = new DataView(this.bytes.buffer)
  length = 0

  /** Returns a copy of the content from `start` in memory of its own, and empties the buffer. */
  takeBytes(start = 0): Buffer {
    const chunk = Buffer.allocUnsafeSlow(this.length - start)
    chunk.set(this.bytes.subarray(start, this.length))
    this.length = 0
    return chunk
  }

  /** Ensures capacity for `count` more bytes, and returns the backing array. */
  reserve(count: number): Uint8Array {
    if (this.length + count > this.bytes.length) this.grow(count)
    return this.bytes
  }

  writeByte(byte: number): void {
    this.reserve(1)[this.length++] = byte
  }

  writeAscii(text: string): void {
    const bytes = this.reserve(text.length)
    let offset = this.length
    for (let index = 0; index < text.length; index++) bytes[offset++] = text.charCodeAt(index)
    this.length = offset
  }

  writeBytes(source: DataView, start: number, end: number): void {
    this.reserve(end - start)
    this.length = copyBytes(source, start, end, this.view, this.length)
  }

  writeConstant({ words, length }: TextConstant): void {
    this.reserve(length + 16)
    const { view, length: offset } = this
    // Most constants take no loop, whose number of iterations would be mispredicted.
    view.setFloat64(offset, words[0], true)
    view.setFloat64(offset + 8, words[1], true)
    for (let index = 2; 8 * index < length; index++) view.setFloat64(offset + 8 * index, words[index], true)
    this.length = offset + length
  }

  /** Appends copies of its own content: the pairs `from` to `to` of start and end offsets in `ranges`. */
  writeRanges(ranges: Int32Array, from: number, to: number, separator: TextConstant): void {
    for (let index = from; index < to; index++) {
      if (separator.length > 0 && index > from) this.writeConstant(separator)
      const start = ranges[2 * index]
      const count = ranges[2 * index + 1] - start
      const bytes = this.reserve(count + 16)
      const { view, length } = this
      let offset = 0
      for (; offset < count && count < MIN_MEMMOVE_BYTES; offset += 16)
        if (Number.isNaN(copyPair(view, start + offset, length + offset))) break
      if (offset < count) bytes.copyWithin(length, start, start + count)
      this.length = length + count
    }
  }

  writeHex(source: DataView, start: number, end: number): void {
    this.reserve((end - start) * 2)
    const { view } = this
    let offset = this.length
    let index = start
    for (; index + 4 <= end; index += 4, offset += 8) {
      const word = source.getInt32(index, true)
      view.setInt32(offset, HEX_PAIRS[word & 0xff] | (HEX_PAIRS[(word >> 8) & 0xff] << 16), true)
      view.setInt32(offset + 4, HEX_PAIRS[(word >> 16) & 0xff] | (HEX_PAIRS[word >>> 24] << 16), true)
    }
    for (; index < end; index++, offset += 2) view.setUint16(offset, HEX_PAIRS[source.getUint8(index)], true)
    this.length = offset
  }

  /** Appends the content of a JSON string, without its enclosing quotes. */
  writeJsonText(source: DataView, start: number, end: number): void {
    const textStart = this.length
    this.writeBytes(source, start, end)
    if (!this.needsEscapeFrom(textStart)) return
    this.length = textStart
    for (let offset = start; offset < end; offset++) {
      const byte = source.getUint8(offset)
      if (byte >= 0x20 && byte !== QUOTE && byte !== BACKSLASH) this.writeByte(byte)
      else this.writeAscii(JSON_ESCAPES[byte])
    }
  }

  /** Returns whether the content from `start` has a control character, a double quote or the ASCII `specialByte`. */
  needsEscapeFrom(start: number, specialByte = BACKSLASH): boolean {
    const special = specialByte * 0x01010101
    this.reserve(4)
    const { view, length } = this
    view.setInt32(length, 0x20202020)
    for (let offset = start; offset < length; offset += 4)
      if (needsEscape(view.getInt32(offset, true), special)) return true
    return false
  }

  /** Doubles each double quote from `start`. */
  doubleQuotesFrom(start: number): void {
    if (!this.needsEscapeFrom(start)) return
    const count = this.length - start
    // The output, at most twice as long as the input, never overtakes a copy of the input at this offset.
    const copyOffset = this.length + 2
    const bytes = this.reserve(count + 2).copyWithin(copyOffset, start, this.length)
    let offset = start
    for (let sourceOffset = copyOffset; sourceOffset < copyOffset + count; sourceOffset++) {
      const byte = bytes[sourceOffset]
      bytes[offset] = byte
      bytes[offset + 1] = QUOTE
      offset += 1 + (((byte ^ QUOTE) - 1) >>> 31)
    }
    this.length = offset
  }

  /** Encloses the content from `start` in double quotes, and changes nothing inside it. */
  encloseFrom(start: number): void {
    const bytes = this.reserve(2).copyWithin(start + 1, start, this.length)
    bytes[start] = bytes[this.length + 1] = QUOTE
    this.length += 2
  }

  /** Replaces each byte from `start` whose entry in `escapes` is not 0 with a backslash and that entry. */
  escapeFrom(start: number, escapes: Uint8Array): void {
    let escapeCount = 0
    for (let offset = start; offset < this.length; offset++) escapeCount += +(escapes[this.bytes[offset]] !== 0)
    const bytes = this.reserve(escapeCount)
    let offset = this.length
    this.length += escapeCount
    while (escapeCount > 0) {
      const byte = bytes[--offset]
      bytes[offset + escapeCount] = escapes[byte] || byte
      if (escapes[byte] !== 0) bytes[offset + --escapeCount] = BACKSLASH
    }
  }

  /** Appends the shortest digits that round-trip `value`. */
  writeNumber(value: number): void {
    pendingNumber[0] = value
    this.writePendingNumber()
  }

  /**
   * Appends `count` pairs of `numbers`, which begin at `start` and are 4 apart. Returns false, and appends nothing, if
   * `writeDouble` cannot write one of them.
   */
  writePairs(numbers: Float64Array, start: number, count: number, { open, inner, outer, close }: PairSyntax): boolean {
    const initialLength = this.length
    this.writeConstant(open)
    this.reserve((2 * count + 1) * MAX_NUMBER_BYTES)
    const { view } = this
    let offset = this.length
    this.length = initialLength
    for (let position = 0; position < 2 * count; position++) {
      const isSecond = position & 1
      const value = numbers[start + 2 * position - isSecond]
      view.setUint8(offset, MINUS)
      offset = writeDouble(view, offset + +(value < 0), Math.abs(value))
      if (offset < 0) return false
      const separator = isSecond ? outer : inner
      view.setFloat64(offset, separator.words[0], true)
      offset += separator.length
    }
    this.length = offset - outer.length
    this.writeConstant(close)
    return true
  }

  /** Appends the safe integer `unscaled`, with its last `scale` digits, at most 9, after a decimal point. */
  writeDecimal(unscaled: number, scale: number): void {
    if (unscaled < 0) this.writeByte(MINUS)
    const fraction = scale > 0 ? Math.abs(unscaled) % POWERS_OF_TEN[scale] : 0
    const whole = scale > 0 ? (Math.abs(unscaled) - fraction) / POWERS_OF_TEN[scale] : Math.abs(unscaled)
    const high = whole < 1e9 ? 0 : Math.floor(whole / 1e9) | 0
    this.reserve(MAX_NUMBER_BYTES)
    if (high > 0) this.length = writeDigits(this.view, this.length, high, 1)
    this.length = writeDigits(this.view, this.length, (whole - high * 1e9) | 0, high > 0 ? 9 : 1)
    if (scale === 0) return
    this.view.setUint8(this.length, POINT)
    this.length = writeDigits(this.view, this.length + 1, fraction | 0, scale)
  }

  private writePendingNumber(): void {
    const value = pendingNumber[0]
    this.reserve(MAX_NUMBER_BYTES)[this.length] = MINUS
    const end = writeDouble(this.view, this.length + +(value < 0), Math.abs(value))
    if (end >= 0) this.length = end
    else this.writeAscii(Object.is(value, -0) ? '-0.0' : String(value))
  }

  private grow(count: number): void {
    const larger = new Uint8Array(Math.max(this.bytes.length * 2, this.length + count))
    larger.set(this.bytes.subarray(0, this.length))
    this.bytes = larger
    this.view = new DataView(larger.buffer)
  }
}
