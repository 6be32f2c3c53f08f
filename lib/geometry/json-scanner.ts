import { readDecimal } from './decimal.js'
import { FAILED, MAX_NESTING } from './scanner.js'
import { COMMA, encodeAscii, SPACE, TextScanner } from './text-scanner.js'

export const QUOTE = 0x22
export const OPEN_ARRAY = 0x5b
export const CLOSE_ARRAY = 0x5d
export const OPEN_OBJECT = 0x7b
export const CLOSE_OBJECT = 0x7d
const COLON = 0x3a
const BACKSLASH = 0x5c
const LOWER_U = 0x75

export const NULL = encodeAscii('null')
const LITERALS = [NULL, encodeAscii('true'), encodeAscii('false')]
const ESCAPES = encodeAscii('"\\/bfnrt')
const HEX_DIGITS = encodeAscii('0123456789abcdefABCDEF')
const NOT_JSON = 'it is not well-formed JSON'

/** Skips JSON values of any content, and validates their syntax. */
export abstract class JsonScanner extends TextScanner {
  protected readonly open = OPEN_ARRAY
  protected readonly close = CLOSE_ARRAY

  /** Returns the offset after `text`, or `FAILED` if `text` is not at `start`. */
  protected skipText(start: number, text: Uint8Array): number {
    const { bytes } = this
    const { length } = text
    if (start + length > this.end) return FAILED
    for (let index = 0; index < length; index++) if (bytes[start + index] !== text[index]) return FAILED
    return start + length
  }

  /** Returns the offset of a member's value, given the offset after its name. */
  protected skipColon(start: number): number {
    if (start === FAILED) return FAILED
    const offset = this.skipSpace(start)
    return this.peek(offset) === COLON ? this.skipSpace(offset + 1) : this.fail(NOT_JSON)
  }

  protected skipString(start: number): number {
    if (this.peek(start) !== QUOTE) return this.fail(NOT_JSON)
    const { bytes, end } = this
    for (let offset = start + 1; offset < end; offset++) {
      const byte = bytes[offset]
      if (byte === QUOTE) return offset + 1
      if (byte < SPACE) break
      if (byte !== BACKSLASH) continue
      const escaped = this.peek(++offset)
      if (escaped !== LOWER_U && !ESCAPES.includes(escaped)) break
      for (let remainingDigits = escaped === LOWER_U ? 4 : 0; remainingDigits > 0; remainingDigits--) {
        if (!HEX_DIGITS.includes(this.peek(++offset))) return this.fail(NOT_JSON)
      }
    }
    return this.fail(NOT_JSON)
  }

  protected skipValue(start: number, depth: number): number {
    const byte = this.peek(start)
    if (byte === QUOTE) return this.skipString(start)
    if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) return this.skipContainer(start, byte === OPEN_OBJECT, depth)
    let stop = readDecimal(this.view, start, this.end, true, this.vertex, 0)
    for (let index = 0; stop === FAILED && index < LITERALS.length; index++)
      stop = this.skipText(start, LITERALS[index])
    return stop === FAILED ? this.fail(NOT_JSON) : stop
  }

  private skipContainer(start: number, isObject: boolean, depth: number): number {
    if (depth > MAX_NESTING) return this.failTooDeep()
    const close = isObject ? CLOSE_OBJECT : CLOSE_ARRAY
    let offset = this.skipSpace(start + 1)
    if (this.peek(offset) === close) return offset + 1
    for (;;) {
      if (isObject) offset = this.skipColon(this.skipString(offset))
      if (offset !== FAILED) offset = this.skipValue(offset, depth + 1)
      if (offset === FAILED) return FAILED
      offset = this.skipSpace(offset)
      if (this.peek(offset) !== COMMA) return this.skipByte(offset, close)
      offset = this.skipSpace(offset + 1)
    }
  }
}
