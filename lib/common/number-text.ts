import { computeProductError, POWERS_OF_TEN } from './exact-arithmetic.js'

const ZERO = 0x30
const POINT = 0x2e

/** The maximum number of bytes that writing a number overwrites. */
export const MAX_NUMBER_BYTES = 32

/** Half the distance from a double to its neighbors, indexed by its exponent bits. */
const HALF_GAPS = Float64Array.from({ length: 2047 }, (_, bits) => 2 ** (bits - 1076))
/** An upper bound on the error of the last nine of 17 digits. */
const ERROR_BOUND = 1e-6

const doubleView = new DataView(new ArrayBuffer(8))

/** A double of this magnitude has no fraction bits, so adding it rounds to an integer. */
const ROUNDING_BIAS = 1.5 * 2 ** 52
const roundToEven = (value: number): number => value + ROUNDING_BIAS - ROUNDING_BIAS

/** The four digits of each integer below 10,000, as a little-endian word. */
const DIGIT_WORDS = new Int32Array(10_000)
for (
  let high = 0, pairs = Array.from({ length: 100 }, (_, pair) => 0x3030 + ((pair / 10) | 0) + ((pair % 10) << 8));
  high < 100;
  high++
)
  for (let low = 0; low < 100; low++) DIGIT_WORDS[100 * high + low] = pairs[high] | (pairs[low] << 16)

// Each function below writes at `offset` of `view`, and returns the offset after its text. It may overwrite up to
// three more bytes.

function writeShortDigits(view: DataView, offset: number, value: number, width: number): number {
  const digitCount = Math.max(value > 99 ? (value > 999 ? 4 : 3) : value > 9 ? 2 : 1, width)
  view.setInt32(offset, DIGIT_WORDS[value] >> (32 - 8 * digitCount), true)
  return offset + digitCount
}

/** Writes the integer `value`, which is below 1e9, padded with zeros to at least `width` digits. */
export function writeDigits(view: DataView, offset: number, value: number, width: number): number {
  if (value < 10_000 && width <= 4) return writeShortDigits(view, offset, value, width)
  const high = (value / 10_000) | 0
  const end =
    high < 10_000 && width <= 8
      ? writeShortDigits(view, offset, high, width - 4)
      : writeDigits(view, offset, high, width - 4)
  view.setInt32(end, DIGIT_WORDS[value - high * 10_000], true)
  return end + 4
}

function trimTrailingZeros(view: DataView, end: number): number {
  let last = end - 1
  while (view.getUint8(last) === ZERO) last--
  return view.getUint8(last) === POINT ? last : last + 1
}

/**
 * Writes the shortest digits that round-trip the positive `value`, several times faster than `String` does. Returns -1
 * if `value` is outside 1e-5 to 1e8, or in the rare case that the rounding cannot be decided.
 */
export function writeDouble(view: DataView, offset: number, value: number): number {
  if (!(value >= 1e-5 && value < 1e8)) return -1
  const scaled = roundToEven(value * 1e7)
  if (scaled / 1e7 !== value) return writeLongDouble(view, offset, value)
  // Most coordinates have at most seven decimals. A text of at most 15 digits that round-trips is the shortest.
  const integerPart = value | 0
  const fraction = (scaled - integerPart * 1e7) | 0
  const high = (fraction / 10_000) | 0
  const pointOffset =
    integerPart < 10_000 ? writeShortDigits(view, offset, integerPart, 1) : writeDigits(view, offset, integerPart, 1)
  // `high` has three digits, so the decimal point replaces a leading zero.
  view.setInt32(pointOffset, DIGIT_WORDS[high] + POINT - ZERO, true)
  view.setInt32(pointOffset + 4, DIGIT_WORDS[fraction - high * 10_000], true)
  return trimTrailingZeros(view, pointOffset + 8)
}

/** Scales `value` exactly to 17 digits, then writes the fewest digits (15, 16 or 17) that round-trip. */
function writeLongDouble(view: DataView, offset: number, value: number): number {
  let decimals = 9
  while (value * POWERS_OF_TEN[decimals] < 1e16) decimals++
  const scale = POWERS_OF_TEN[decimals]
  const high = Math.floor((value * scale) / 1e9)
  const low = value * scale - high * 1e9 + computeProductError(value, scale)
  doubleView.setFloat64(0, value)
  const highWord = doubleView.getInt32(0)
  // A power of two is nearer to its lower neighbor than to its upper one.
  if ((highWord & 0xfffff) === 0 && doubleView.getInt32(4) === 0) return -1
  const halfGap = HALF_GAPS[highWord >>> 20] * scale
  let rounded = roundToEven(low)
  for (let unit = 10; unit <= 100; unit *= 10) {
    const shorter = roundToEven(low / unit) * unit
    const margin = halfGap - Math.abs(shorter - low)
    if (margin > ERROR_BOUND) rounded = shorter
    else if (margin > -ERROR_BOUND) return -1
  }
  if (rounded < 0 || rounded >= 1e9) return -1

  // The digits are written at `offset + 1`, and those before the decimal point are then shifted left.
  const end = writeDigits(view, writeDigits(view, offset + 1, high | 0, Math.max(decimals - 8, 8)), rounded | 0, 9)
  const pointOffset = end - decimals - 1
  for (let index = offset; index < pointOffset; index++) view.setUint8(index, view.getUint8(index + 1))
  view.setUint8(pointOffset, POINT)
  return trimTrailingZeros(view, end)
}
