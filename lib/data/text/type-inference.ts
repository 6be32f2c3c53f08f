import { EXACT_DIGITS, readDecimal } from '../../geometry/decimal.js'
import { parseLeadingDate } from '../../types/parse-scalar.js'
import type { Type } from '../../types/type.js'
import { NON_FINITE, NULL_SPELLINGS, TIMESTAMP } from './cell-values.js'
import type { ByteText } from './cells.js'
import { readBoolean, readDate, readInteger, readTimestamp, trimUtcOffset } from './plain-values.js'

/** Each bit is a type that can hold a value without loss. */
const [LONG, DOUBLE, BOOLEAN, DATE, LOCAL_TIMESTAMP, UTC_TIMESTAMP] = [1, 2, 4, 8, 16, 32]
const TEMPORAL = DATE | LOCAL_TIMESTAMP | UTC_TIMESTAMP
const ANY = LONG | DOUBLE | BOOLEAN | TEMPORAL

const TYPES: [bit: number, type: Type][] = [
  [LONG, { kind: 'int', bits: 64, signed: true }],
  [DOUBLE, { kind: 'float', bits: 64 }],
  [BOOLEAN, { kind: 'boolean' }],
  [DATE, { kind: 'date' }],
  [LOCAL_TIMESTAMP, { kind: 'timestamp', unit: 'us', utc: false }],
  [UTC_TIMESTAMP, { kind: 'timestamp', unit: 'us', utc: true }],
]

/** Neither accepts a leading zero or plus sign, which belong to postal codes and telephone numbers. */
const INTEGER = /^-?(?:0|[1-9]\d*)$/
const NUMBER = /^-?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)(?:[eE][+-]\d{1,3})?$/
/** Without a sign in its exponent, a value such as `12E3` may be a code. */
const UNSIGNED_EXPONENT = /^-?(?:[1-9]\d*\.\d+[eE]|\de)\d{1,3}$/
const MAX_DOUBLE_DIGITS = 17
const [MINUS, POINT, NINE] = Buffer.from('-.9')
const decimal = new Float64Array(1)

function classifyInteger(text: string): number {
  if (text.length <= 15) return LONG | DOUBLE
  const value = BigInt(text)
  return (BigInt.asIntN(64, value) === value ? LONG : 0) | (Number.isSafeInteger(Number(text)) ? DOUBLE : 0)
}

/** Returns whether the number `text` is in the range of a double, and has no more digits than one that was printed. */
function fitsDouble(text: string): boolean {
  const hasExponent = text.includes('e') || text.includes('E')
  if (text.length <= MAX_DOUBLE_DIGITS + 1 && !hasExponent) return true
  const value = Math.abs(Number(text))
  if (text.length <= MAX_DOUBLE_DIGITS + 2 && text[0] === '-' && !hasExponent) return true
  const digits = text.replace(/[eE].*|[-.]/g, '').replace(/^0+|0+$/g, '')
  if (value === Infinity || (value === 0 && digits !== '') || digits.length > 100) return false
  return digits.length <= MAX_DOUBLE_DIGITS || value.toExponential(digits.length - 1).replace(/e.*|\./g, '') === digits
}

/** Returns whether a range of `text` is a number without an exponent that is too short to lose a digit as a double. */
function isShortDecimal({ bytes, view }: ByteText, start: number, end: number): boolean {
  let maxLength = EXACT_DIGITS
  for (let offset = start; offset < end; offset++) {
    if (bytes[offset] > NINE) return false
    if (bytes[offset] === POINT) maxLength = MAX_DOUBLE_DIGITS + (bytes[start] === MINUS ? 2 : 1)
  }
  return end - start <= maxLength && readDecimal(view, start, end, true, decimal, 0) === end
}

/** Returns whether a range of `text` is a value in its usual form that leaves `candidates` as they are. */
function isPlainValue(text: ByteText, start: number, end: number, candidates: number): boolean {
  const { bytes } = text
  if (candidates === DOUBLE) return isShortDecimal(text, start, end)
  if (candidates === (LONG | DOUBLE)) return !Number.isNaN(readInteger(bytes, start, end))
  if (candidates === BOOLEAN) return !Number.isNaN(readBoolean(bytes, start, end))
  if (candidates === DATE) return !Number.isNaN(readDate(bytes, start, end))
  const localEnd = trimUtcOffset(bytes, start, end)
  const type = localEnd < end ? UTC_TIMESTAMP : LOCAL_TIMESTAMP
  return candidates === type && !Number.isNaN(readTimestamp(bytes, start, localEnd))
}

function classifyTemporal(text: string): number {
  if (parseLeadingDate(text) === undefined) return 0
  if (text.length === 10) return DATE
  const match = TIMESTAMP.exec(text)
  return match ? (match[1] ? UTC_TIMESTAMP : LOCAL_TIMESTAMP) : 0
}

function classifyText(text: string, candidates: number): number {
  if (candidates & (LONG | DOUBLE)) {
    if (INTEGER.test(text)) return classifyInteger(text)
    if (NUMBER.test(text) || UNSIGNED_EXPONENT.test(text)) return fitsDouble(text) ? DOUBLE : 0
    if (NON_FINITE.test(text)) return DOUBLE
  }
  return candidates & BOOLEAN && /^(?:true|false)$/i.test(text) ? BOOLEAN : classifyTemporal(text)
}

/** Infers the narrowest type that holds every value of one column. */
export class TypeInference {
  /** The index of the first split with a value. */
  firstValueSplit = Number.POSITIVE_INFINITY
  private candidates = ANY

  /** Returns whether further values cannot change the type. */
  get isString(): boolean {
    return this.candidates === 0
  }

  /** Adds the value from `start` to `end` of `text`, which is in the split at `splitIndex`. */
  addText(text: ByteText, start: number, end: number, splitIndex: number): void {
    if (splitIndex < this.firstValueSplit) this.firstValueSplit = splitIndex
    if (this.candidates === 0 || isPlainValue(text, start, end, this.candidates)) return
    const trimmed = text.slice(start, end).trim()
    const types = classifyText(trimmed, this.candidates)
    if (types !== 0 || (trimmed !== '' && !NULL_SPELLINGS.has(trimmed))) this.candidates &= types
  }

  /** Adds a value that its file marks as a string, and so is at most a date or a timestamp. */
  addString(text: ByteText, start: number, end: number, splitIndex: number): void {
    if (splitIndex < this.firstValueSplit) this.firstValueSplit = splitIndex
    if (this.candidates === 0 || (this.candidates & TEMPORAL && isPlainValue(text, start, end, this.candidates))) return
    this.candidates &= classifyTemporal(text.slice(start, end))
  }

  getType(): Type {
    if (this.firstValueSplit === Number.POSITIVE_INFINITY) return { kind: 'null' }
    const match = this.candidates === ANY ? undefined : TYPES.find(([bit]) => this.candidates & bit)
    return match?.[1] ?? { kind: 'string' }
  }
}
