// Each function validates the JSON at an offset of a `ByteText`, and returns the offset after it or `FAILED`.
// The constants are not imported, since V8 inlines only those that a module keeps to itself.
const FAILED = -1
const TAB = 0x09
const LINE_FEED = 0x0a
const CARRIAGE_RETURN = 0x0d
const SPACE = 0x20
const QUOTE = 0x22
const PLUS = 0x2b
const COMMA = 0x2c
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const NINE = 0x39
const COLON = 0x3a
const OPEN_ARRAY = 0x5b
const BACKSLASH = 0x5c
const LOWER_E = 0x65
const LOWER_F = 0x66
const LOWER_N = 0x6e
const LOWER_T = 0x74
const OPEN_OBJECT = 0x7b
const LOWER_CASE = 0x20

export const MAX_DEPTH = 256

const ESCAPE = /^(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/

export function skipSpace(bytes: Buffer, start: number): number {
  let offset = start
  for (let byte = bytes[offset]; byte <= SPACE; byte = bytes[++offset])
    if (byte !== SPACE && byte !== LINE_FEED && byte !== CARRIAGE_RETURN && byte !== TAB) break
  return offset
}

export function skipString(bytes: Buffer, start: number): number {
  if (bytes[start] !== QUOTE) return FAILED
  for (let offset = start + 1; ; offset++) {
    const byte = bytes[offset]
    if (byte === QUOTE) return offset + 1
    if (byte < SPACE) return FAILED
    if (byte !== BACKSLASH) continue
    if (bytes[++offset] !== QUOTE && !ESCAPE.test(bytes.toString('latin1', offset, offset + 5))) return FAILED
  }
}

/** There must be at least one digit. */
function skipDigits(bytes: Buffer, start: number): number {
  let offset = start
  while ((bytes[offset] - ZERO) >>> 0 <= 9) offset++
  return offset > start ? offset : FAILED
}

function skipNumber(bytes: Buffer, start: number): number {
  let offset = start + +(bytes[start] === MINUS)
  offset = bytes[offset] === ZERO ? offset + 1 : skipDigits(bytes, offset)
  if (offset !== FAILED && bytes[offset] === POINT) offset = skipDigits(bytes, offset + 1)
  if (offset === FAILED || (bytes[offset] | LOWER_CASE) !== LOWER_E) return offset
  return skipDigits(bytes, offset + (bytes[offset + 1] === PLUS || bytes[offset + 1] === MINUS ? 2 : 1))
}

function skipLiteral(bytes: Buffer, start: number, literal: string): number {
  for (let index = 1; index < literal.length; index++)
    if (bytes[start + index] !== literal.charCodeAt(index)) return FAILED
  return start + literal.length
}

/** Returns the offset of a member's value, given the offset after its name. */
export function skipColon(bytes: Buffer, start: number): number {
  if (start === FAILED) return FAILED
  const offset = skipSpace(bytes, start)
  return bytes[offset] === COLON ? skipSpace(bytes, offset + 1) : FAILED
}

/** `depth` is the number of arrays and objects around the value. */
export function skipValue(bytes: Buffer, start: number, depth: number): number {
  const first = bytes[start]
  if (first === QUOTE) return skipString(bytes, start)
  if (first <= NINE) return skipNumber(bytes, start)
  if (first === LOWER_N) return skipLiteral(bytes, start, 'null')
  if (first === LOWER_T) return skipLiteral(bytes, start, 'true')
  if (first === LOWER_F) return skipLiteral(bytes, start, 'false')
  if ((first !== OPEN_ARRAY && first !== OPEN_OBJECT) || depth === MAX_DEPTH) return FAILED
  // A closing bracket's code is 2 above that of its opening bracket.
  const close = first + 2
  let offset = skipSpace(bytes, start + 1)
  if (bytes[offset] === close) return offset + 1
  for (;;) {
    if (first === OPEN_OBJECT) offset = skipColon(bytes, skipString(bytes, offset))
    if (offset === FAILED) return FAILED
    offset =
      bytes[offset] >= MINUS && bytes[offset] <= NINE ? skipNumber(bytes, offset) : skipValue(bytes, offset, depth + 1)
    if (offset === FAILED) return FAILED
    offset = skipSpace(bytes, offset)
    if (bytes[offset] !== COMMA) return bytes[offset] === close ? offset + 1 : FAILED
    offset = skipSpace(bytes, offset + 1)
  }
}
