import type { BoundingBox } from './bounding-box.js'
import { EXACT_DIGITS, maskLeadingDigits, parseFourDigits, readDecimal } from './decimal.js'
import { FAILED } from './scanner.js'

const SPACE = 0x20
const CLOSE_WKT = 0x29
const COMMA = 0x2c
const MINUS = 0x2d
const DOT = 0x2e
const ZERO = 0x30
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const CLOSE_OBJECT = 0x7d

/** A fraction of at most two words is read without a loop, as if padded with zeros. */
const SHORT_DECIMALS = 8
const SHORT_SCALE = 10 ** SHORT_DECIMALS

const decimalOutput = new Float64Array(1)

/**
 * Reads a valid line or ring in the usual machine-written form: two ordinates per vertex, and at most one space after a
 * comma. This fast path is a third faster than the scanner. `start` is after the opening bracket. Expands `bbox` and
 * returns the offset after the closing bracket. Returns `FAILED` for any other input, which the scanner then reads.
 */
export function readPlainPath(
  bytes: Uint8Array,
  view: DataView,
  start: number,
  end: number,
  isJson: boolean,
  isRing: boolean,
  bbox: BoundingBox,
): number {
  // The last byte is a sentinel that stops every loop below, so none needs a bounds check.
  if (bytes[end - 1] !== (isJson ? CLOSE_OBJECT : CLOSE_WKT)) return FAILED
  let { xmin, ymin, xmax, ymax } = bbox
  const lastFractionOffset = bytes.length - SHORT_DECIMALS - 1
  let x = 0
  let firstX = 0
  let firstY = 0
  let isShortNumber = true
  for (let offset = start, ordinate = 0; ; ordinate++) {
    const isY = (ordinate & 1) === 1
    if (bytes[offset] === SPACE) offset++
    if (isJson && !isY && bytes[offset++] !== OPEN_ARRAY) return FAILED

    const numberStart = offset
    let value = 0
    if (isShortNumber) {
      const negative = +(bytes[offset] === MINUS)
      offset += negative
      const digitsStart = offset
      let integerPart = 0
      for (let digit = bytes[offset] - ZERO; digit >>> 0 <= 9; digit = bytes[++offset] - ZERO)
        integerPart = (Math.imul(integerPart, 10) + digit) | 0
      const integerDigits = offset - digitsStart
      if (integerDigits === 0 || (integerDigits > 1 && bytes[digitsStart] === ZERO)) return FAILED
      isShortNumber = integerDigits <= EXACT_DIGITS - SHORT_DECIMALS && offset < lastFractionOffset
      let fraction = 0
      if (isShortNumber && bytes[offset] === DOT) {
        const high = view.getInt32(++offset, true)
        const highMask = maskLeadingDigits(high)
        if (highMask === 0) return FAILED
        const low = view.getInt32(offset + 4, true)
        // The second word counts only if the first has four digits.
        const lowMask = maskLeadingDigits(low) & (highMask >> 31)
        fraction = Math.imul(parseFourDigits(high & highMask), 10_000) + parseFourDigits(low & lowMask)
        offset += (64 - Math.clz32(highMask) - Math.clz32(lowMask)) >> 3
        isShortNumber = (bytes[offset] - ZERO) >>> 0 > 9
      }
      // One division of two exact doubles is correctly rounded.
      value = ((integerPart * SHORT_SCALE + fraction) / SHORT_SCALE) * (1 - 2 * negative)
    }
    if (!isShortNumber) {
      offset = readDecimal(view, numberStart, end, isJson, decimalOutput, 0)
      if (offset === FAILED) return FAILED
      value = decimalOutput[0]
    }

    if (!isY) {
      x = value
      if (bytes[offset++] !== (isJson ? COMMA : SPACE)) return FAILED
      continue
    }
    if (ordinate === 1) {
      firstX = x
      firstY = value
    }
    if (x < xmin) xmin = x
    if (x > xmax) xmax = x
    if (value < ymin) ymin = value
    if (value > ymax) ymax = value
    if (isJson && bytes[offset++] !== CLOSE_ARRAY) return FAILED
    const next = bytes[offset++]
    if (next === COMMA) continue
    const isValid = isRing ? ordinate >= 7 && x === firstX && value === firstY : ordinate >= 3
    if (!isValid || next !== (isJson ? CLOSE_ARRAY : CLOSE_WKT)) return FAILED
    bbox.xmin = xmin
    bbox.ymin = ymin
    bbox.xmax = xmax
    bbox.ymax = ymax
    return offset
  }
}
