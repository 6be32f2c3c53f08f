import { isUtf8 } from 'node:buffer'
import { asDataView, asFloat64Array, asInt32Array, asUint8Array } from './arena.js'
import { type DirectValues, type FixedValues, getValueBytes } from './column.js'
import type { Leaf } from './schema.js'

/** Longer bounds are truncated, which keeps footers small. */
const MAX_BOUND_BYTES = 32
const SIGN_BIT = 1 << 31

export interface MinMax {
  min?: Uint8Array
  max?: Uint8Array
  nanCount: number
}

/** The output of the scan functions: the indexes of the minimum and the maximum. */
const minMaxIndexes = new Int32Array(2)

function scanInts(ints: Int32Array, signMask: number): void {
  for (let i = 0, min = ints[0] ^ signMask, max = min, end = ints.length; i < end; i++) {
    const value = ints[i] ^ signMask
    if (value <= min) {
      min = value
      minMaxIndexes[0] = i
    }
    if (value >= max) {
      max = value
      minMaxIndexes[1] = i
    }
  }
}

function scanLongs(words: Int32Array, signMask: number): void {
  let minHigh = words[1] ^ signMask
  let minLow = words[0] ^ SIGN_BIT
  for (let offset = 0, maxHigh = minHigh, maxLow = minLow, end = words.length; offset < end; offset += 2) {
    const high = words[offset + 1] ^ signMask
    const low = words[offset] ^ SIGN_BIT
    if (high <= minHigh && (high < minHigh || low <= minLow)) {
      minHigh = high
      minLow = low
      minMaxIndexes[0] = offset >> 1
    }
    if (high >= maxHigh && (high > maxHigh || low >= maxLow)) {
      maxHigh = high
      maxLow = low
      minMaxIndexes[1] = offset >> 1
    }
  }
}

/** Sets `minMaxIndexes` and returns the number of NaNs. */
function scanFloats(floats: Float32Array | Float64Array): number {
  let nanCount = 0
  for (let i = 0, min = floats[0], max = floats[0], end = floats.length; i < end; i++) {
    const value = floats[i]
    if (value <= min) {
      min = value
      minMaxIndexes[0] = i
    }
    if (value >= max) {
      max = value
      minMaxIndexes[1] = i
    }
    nanCount += +Number.isNaN(value)
  }
  return nanCount
}

/** Returns whether byte range a sorts before byte range b, given that their first four bytes are equal. */
function isSuffixLess(view: DataView, aStart: number, aEnd: number, bStart: number, bEnd: number): boolean {
  const length = Math.min(aEnd - aStart, bEnd - bStart)
  let offset = 4
  while (offset + 4 <= length && view.getInt32(aStart + offset, true) === view.getInt32(bStart + offset, true))
    offset += 4
  while (offset < length && view.getUint8(aStart + offset) === view.getUint8(bStart + offset)) offset++
  return offset < length
    ? view.getUint8(aStart + offset) < view.getUint8(bStart + offset)
    : aEnd - aStart < bEnd - bStart
}

/** Sets `minMaxIndexes`, comparing unsigned bytes. `signMask` makes the first byte signed, for decimals. */
function scanByteArrays(view: DataView, offsets: Int32Array, width: number, count: number, signMask: number): void {
  let [min, minStart, minEnd, max, maxStart, maxEnd] = [0, 0, 0, 0, 0, 0]
  for (let i = 0; i < count; i++) {
    const start = width ? i * width : offsets[i] + 4
    const end = width ? start + width : offsets[i + 1]
    // The first four bytes, as one integer, decide nearly every comparison.
    let prefix = SIGN_BIT ^ signMask
    if (end - start >= 4) prefix ^= view.getInt32(start)
    else for (let offset = start; offset < end; offset++) prefix ^= view.getUint8(offset) << (24 - 8 * (offset - start))
    if (i === 0 || prefix < min || (prefix === min && isSuffixLess(view, start, end, minStart, minEnd))) {
      min = prefix
      minStart = start
      minEnd = end
      minMaxIndexes[0] = i
    }
    if (i === 0 || prefix > max || (prefix === max && isSuffixLess(view, maxStart, maxEnd, start, end))) {
      max = prefix
      maxStart = start
      maxEnd = end
      minMaxIndexes[1] = i
    }
  }
}

function computeFloatMinMax({ bytes, width, count }: FixedValues): MinMax {
  const floats = width === 8 ? asFloat64Array(bytes) : new Float32Array(bytes.buffer, bytes.byteOffset, count)
  const nanCount = scanFloats(floats)
  // Engines disagree on where NaN sorts, so bounds beside one could lose rows in some of them.
  if (nanCount > 0) return { nanCount }
  const encode = (value: number): Uint8Array =>
    asUint8Array(width === 8 ? Float64Array.of(value) : Float32Array.of(value))
  return { min: encode(floats[minMaxIndexes[0]] || -0), max: encode(floats[minMaxIndexes[1]] || 0), nanCount }
}

/**
 * Returns a lower bound of `value`, or with `isUpper` an upper bound, of at most `MAX_BOUND_BYTES`. Text stays valid
 * UTF-8. Returns undefined if there is no such bound.
 */
function truncateBound(value: Uint8Array, isText: boolean, isUpper: boolean): Uint8Array | undefined {
  if (value.length <= MAX_BOUND_BYTES) return new Uint8Array(value)
  let length = MAX_BOUND_BYTES
  if (isUpper) while (length > 0 && value[length - 1] >= (isText ? 0x7f : 0xff)) length--
  else if (isText) while (length > 0 && (value[length] & 0xc0) === 0x80) length--
  if (isUpper && length === 0) return undefined
  const bound = new Uint8Array(value.subarray(0, length))
  if (isUpper) bound[length - 1]++
  return bound
}

/**
 * Sets `minMaxIndexes`. Returns false if engines disagree on the order of `type`: Iceberg Java compares uuids as
 * signed, contrary to the spec.
 */
function findMinMaxIndexes(values: DirectValues, { type, physical, width }: Leaf): boolean {
  // Comparing bytes orders decimals only if they have the same length.
  if (type.kind === 'decimal' && physical === 'BYTE_ARRAY') return false
  const unsigned = type.kind === 'int' && !type.signed ? SIGN_BIT : 0
  if (physical === 'INT32') scanInts(asInt32Array(values.bytes), unsigned)
  else if (physical === 'INT64') scanLongs(asInt32Array(values.bytes), unsigned)
  else if (['boolean', 'string', 'binary', 'fixed', 'decimal'].includes(type.kind)) {
    const offsets = values.kind === 'variable' ? values.offsets : minMaxIndexes
    scanByteArrays(asDataView(values.bytes), offsets, width, values.count, type.kind === 'decimal' ? SIGN_BIT : 0)
  } else return false
  return true
}

/** Returns the bounds of `values` in the order of the type of `leaf`, encoded as in Parquet statistics. */
export function computeMinMax(values: DirectValues, leaf: Leaf): MinMax {
  if (values.count === 0) return { nanCount: 0 }
  if (values.kind === 'fixed' && (leaf.physical === 'FLOAT' || leaf.physical === 'DOUBLE'))
    return computeFloatMinMax(values)
  if (!findMinMaxIndexes(values, leaf)) return { nanCount: 0 }
  const isText = leaf.type.kind === 'string'
  const [min, max] = Array.from(minMaxIndexes, (index, position) => {
    const value = getValueBytes(values, index)
    return values.kind === 'fixed' ? new Uint8Array(value) : truncateBound(value, isText, position === 1)
  })
  return min && max && (!isText || (isUtf8(min) && isUtf8(max))) ? { min, max, nanCount: 0 } : { nanCount: 0 }
}
