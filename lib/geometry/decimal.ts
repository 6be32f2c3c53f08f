import { computeProductError, POWERS_OF_TEN } from '../common/exact-arithmetic.js'
import { FAILED } from './scanner.js'

/** A double represents any integer of this many digits exactly. */
export const EXACT_DIGITS = 15
/** The digits after `EXACT_DIGITS` that are accumulated in a second number. */
const MAX_EXTRA_DIGITS = 7
/** The integer part is accumulated in 32 bits, which is enough for any coordinate on Earth. */
const MAX_INTEGER_DIGITS = 9

const PLUS = 0x2b
const MINUS = 0x2d
const DOT = 0x2e
const ZERO = 0x30
const LOWER_E = 0x65

const decoder = new TextDecoder()

/** Returns a mask of the bytes of `word`, four little-endian characters, that precede the first one that is no digit. */
export function maskLeadingDigits(word: number): number {
  const otherBytes = ((word + 0x46464646) | (word - 0x30303030)) & 0x80808080
  return (((otherBytes & (0 - otherBytes)) >>> 7) - 1) | 0
}

/** Returns the value of the four digits in `word`. A zero byte counts as the digit 0. */
export function parseFourDigits(word: number): number {
  const digits = word & 0x0f0f0f0f
  const pairs = (Math.imul(digits, 10) + (digits >>> 8)) & 0x00ff00ff
  return (pairs & 0xff) * 100 + (pairs >>> 16)
}

/**
 * Parses the decimal number at `start` into `output[outputIndex]`, rounded exactly as by `Number`, and returns the
 * offset after it or `FAILED`. `isJson` requires JSON's stricter syntax. A returned double would be heap-allocated.
 */
export function readDecimal(
  view: DataView,
  start: number,
  end: number,
  isJson: boolean,
  output: Float64Array,
  outputIndex: number,
): number {
  if (start >= end) return FAILED
  const sign = view.getUint8(start)
  const digitsStart = sign === MINUS || (sign === PLUS && !isJson) ? start + 1 : start
  let offset = digitsStart
  let integerPart = 0
  let byte = 0
  for (; offset < end; offset++) {
    byte = view.getUint8(offset)
    if ((byte - ZERO) >>> 0 > 9) break
    integerPart = (integerPart * 10 + (byte - ZERO)) | 0
  }
  const integerDigits = offset - digitsStart
  let leading = integerPart
  if (isJson && integerDigits !== 1 && (integerDigits === 0 || view.getUint8(digitsStart) === ZERO)) return FAILED

  let decimals = 0
  let extra = 0
  let extraDigits = 0
  if (byte === DOT) {
    const fractionStart = ++offset
    const exactEnd = Math.min(end, fractionStart + EXACT_DIGITS - integerDigits)
    for (; offset + 4 <= exactEnd; offset += 4) {
      const word = view.getInt32(offset, true)
      if (maskLeadingDigits(word) !== -1) break
      leading = leading * 10_000 + parseFourDigits(word)
    }
    for (; offset < end; offset++) {
      byte = view.getUint8(offset)
      if ((byte - ZERO) >>> 0 > 9) break
      if (offset < exactEnd) leading = leading * 10 + (byte - ZERO)
      else {
        extra = (extra * 10 + (byte - ZERO)) | 0
        extraDigits++
      }
    }
    decimals = offset - fractionStart
    if (isJson && decimals === 0) return FAILED
  }
  if (integerDigits + decimals === 0) return FAILED
  if ((byte | 0x20) === LOWER_E)
    return parseWithNumber(view, start, skipExponent(view, offset + 1, end), output, outputIndex)
  if (integerDigits > MAX_INTEGER_DIGITS || extraDigits > MAX_EXTRA_DIGITS)
    return parseWithNumber(view, start, offset, output, outputIndex)

  // One division of two exact doubles is correctly rounded.
  const value =
    extraDigits === 0 ? leading / POWERS_OF_TEN[decimals] : divideLong(leading, extra, extraDigits, decimals)
  if (Number.isNaN(value)) return parseWithNumber(view, start, offset, output, outputIndex)
  output[outputIndex] = sign === MINUS ? -value : value
  return offset
}

/**
 * Returns `(leading * 10^extraDigits + extra) / 10^decimals`, computed in double-double arithmetic. Returns NaN if the
 * result is too near the midpoint of two doubles to decide the rounding.
 */
function divideLong(leading: number, extra: number, extraDigits: number, decimals: number): number {
  const shift = POWERS_OF_TEN[extraDigits]
  const divisor = POWERS_OF_TEN[decimals]
  const shifted = leading * shift
  const quotient = (shifted + extra) / divisor
  const product = quotient * divisor
  const remainder =
    shifted - product + extra + computeProductError(leading, shift) - computeProductError(quotient, divisor)
  const correction = remainder / divisor
  const errorBound = quotient * 2 ** -80
  const value = quotient + (correction + errorBound)
  return value === quotient + (correction - errorBound) ? value : Number.NaN
}

function skipExponent(view: DataView, start: number, end: number): number {
  const hasSign = start < end && (view.getUint8(start) === PLUS || view.getUint8(start) === MINUS)
  const digitsStart = hasSign ? start + 1 : start
  let offset = digitsStart
  while (offset < end && (view.getUint8(offset) - ZERO) >>> 0 <= 9) offset++
  return offset === digitsStart ? FAILED : offset
}

function parseWithNumber(
  view: DataView,
  start: number,
  stop: number,
  output: Float64Array,
  outputIndex: number,
): number {
  if (stop !== FAILED) {
    output[outputIndex] = Number(decoder.decode(new Uint8Array(view.buffer, view.byteOffset + start, stop - start)))
  }
  return stop
}
