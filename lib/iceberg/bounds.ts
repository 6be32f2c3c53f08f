import { asBuffer } from '../common/bytes.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import type { ZmRanges } from '../geometry/zm-ranges.js'
import type { Scalar, Type } from '../types/type.js'

/** Iceberg's default: bounds keep this many code points of a string, or bytes of a binary value. */
export const BOUND_LENGTH = 16

const TICKS_PER_DAY = { ms: 86_400_000n, us: 86_400_000_000n, ns: 86_400_000_000_000n }

/** Encodes `value` in Iceberg's single-value binary form. `type` is the table's type, and `value` is in its unit. */
export function encodeBound(type: Type, value: Scalar): Uint8Array {
  if (value instanceof Uint8Array) return value
  if (typeof value === 'string') return Buffer.from(value)
  if (typeof value === 'boolean') return Buffer.of(Number(value))
  if (type.kind === 'decimal') return encodeUnscaled(BigInt(value))
  const is32Bit = type.kind === 'date' || ('bits' in type && type.bits < 64)
  const bytes = Buffer.allocUnsafe(is32Bit ? 4 : 8)
  if (type.kind === 'float') is32Bit ? bytes.writeFloatLE(Number(value)) : bytes.writeDoubleLE(Number(value))
  else is32Bit ? bytes.writeInt32LE(Number(value)) : bytes.writeBigInt64LE(BigInt(value))
  return bytes
}

/** Decodes `bound` as `type`. Accepts the narrower bounds that older files have for a promoted column. */
export function decodeBound(type: Type, bound: Uint8Array): Scalar {
  const bytes = asBuffer(bound)
  const is32Bit = bytes.length === 4
  switch (type.kind) {
    case 'boolean':
      return bytes[0] !== 0
    case 'date':
      return bytes.readInt32LE()
    case 'int':
      if (type.bits < 64) return bytes.readInt32LE()
      return is32Bit ? BigInt(bytes.readInt32LE()) : bytes.readBigInt64LE()
    case 'float':
      return is32Bit ? bytes.readFloatLE() : bytes.readDoubleLE()
    case 'time':
    case 'timestamp':
      return is32Bit ? BigInt(bytes.readInt32LE()) * TICKS_PER_DAY[type.unit] : bytes.readBigInt64LE()
    case 'decimal':
      return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`))
    case 'string':
      return bytes.toString()
    default:
      return bound
  }
}

/** Encodes `value` in big-endian two's complement, in `width` bytes or else the minimum number. */
export function encodeUnscaled(value: bigint, width?: number): Buffer {
  let size = width ?? 1
  while (width === undefined && BigInt.asIntN(size * 8, value) !== value) size++
  const digits = BigInt.asUintN(size * 8, value).toString(16)
  return Buffer.from(digits.padStart(size * 2, '0'), 'hex')
}

/** Compares two values of one type in Iceberg's order: strings by their UTF-8 bytes, -0 before 0, NaN last. */
export function compareScalars(a: Scalar, b: Scalar): number {
  if (a instanceof Uint8Array) return Buffer.compare(a, b as Uint8Array)
  if (typeof a === 'string') return a === b ? 0 : Buffer.compare(Buffer.from(a), Buffer.from(b as string))
  if (a < b) return -1
  if (a > b) return 1
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || Number(Object.is(b, -0)) - Number(Object.is(a, -0))
}

/** Returns the first `length` code points or bytes of `value`. */
export function truncateValue<T extends string | Uint8Array>(value: T, length: number): T {
  if (typeof value !== 'string') return Buffer.from(value.subarray(0, length)) as Uint8Array as T
  return (value.length <= length ? value : [...value.slice(0, length * 2)].slice(0, length).join('')) as T
}

/** Encodes the lower bound for `min`, truncated to `length`. Returns undefined for NaN. */
export function encodeLowerBound(type: Type, min: Scalar, length = BOUND_LENGTH): Uint8Array | undefined {
  if (Number.isNaN(min)) return undefined
  const isTruncatable = type.kind === 'string' || type.kind === 'binary'
  return encodeBound(type, isTruncatable ? truncateValue(min as string | Uint8Array, length) : min)
}

/** Encodes the upper bound for `max`, truncated to `length`. Returns undefined if no such bound exists. */
export function encodeUpperBound(type: Type, max: Scalar, length = BOUND_LENGTH): Uint8Array | undefined {
  if (Number.isNaN(max)) return undefined
  if (type.kind !== 'string' && type.kind !== 'binary') return encodeBound(type, max)
  const fullValue = max as string | Uint8Array
  const prefix = truncateValue(fullValue, length)
  if (prefix.length === fullValue.length) return encodeBound(type, prefix)
  const isText = typeof prefix === 'string'
  const units = isText ? Array.from(prefix, (char) => char.codePointAt(0) as number) : [...prefix]
  const last = units.findLastIndex((unit) => unit < (isText ? 0x10ffff : 0xff))
  if (last < 0) return undefined
  // The code point after U+D7FF is U+E000: surrogates have no UTF-8 form.
  const incremented = [...units.slice(0, last), units[last] === 0xd7ff ? 0xe000 : units[last] + 1]
  return isText ? Buffer.from(String.fromCodePoint(...incremented)) : Buffer.from(incremented)
}

/** Encodes the bounds of a v3 geometry or geography column as x, y, z and m. With m alone, z is NaN. */
export function encodeGeometryBounds(
  bbox: BoundingBox,
  { z, m }: ZmRanges = {},
): { lower: Uint8Array; upper: Uint8Array } {
  const listZm = (bound: 'min' | 'max'): number[] => (m ? [z?.[bound] ?? Number.NaN, m[bound]] : z ? [z[bound]] : [])
  return {
    lower: encodePoint(bbox.xmin, bbox.ymin, ...listZm('min')),
    upper: encodePoint(bbox.xmax, bbox.ymax, ...listZm('max')),
  }
}

/** Decodes v3 bounds. For geography, `xmin > xmax` means that the bounding box crosses the antimeridian. */
export function decodeGeometryBounds(lower?: Uint8Array, upper?: Uint8Array): BoundingBox | undefined {
  const isPoint = (bytes?: Uint8Array): bytes is Uint8Array => [16, 24, 32].includes(bytes?.length ?? 0)
  return isPoint(lower) && isPoint(upper)
    ? createBoundingBox(decodePoint(lower, 0, true), decodePoint(upper, 0, true))
    : undefined
}

/** Encodes a Havasu bound, which is a WKB point. */
export function encodeHavasuBound(x: number, y: number): Buffer {
  return Buffer.concat([Buffer.of(1, 1, 0, 0, 0), encodePoint(x, y)])
}

export function decodeHavasuBounds(lower?: Uint8Array, upper?: Uint8Array): BoundingBox | undefined {
  return lower && upper && createBoundingBox(decodeWkbPoint(lower), decodeWkbPoint(upper))
}

type Point = [x: number, y: number]

function encodePoint(...ordinates: number[]): Buffer {
  const bytes = Buffer.allocUnsafe(8 * ordinates.length)
  for (const [index, ordinate] of ordinates.entries()) bytes.writeDoubleLE(ordinate, 8 * index)
  return bytes
}

function decodePoint(bytes: Uint8Array, offset: number, littleEndian: boolean): Point {
  if (bytes.length < offset + 16) return [Number.NaN, Number.NaN]
  const view = new DataView(bytes.buffer, bytes.byteOffset + offset)
  return [view.getFloat64(0, littleEndian), view.getFloat64(8, littleEndian)]
}

function decodeWkbPoint(bytes: Uint8Array): Point {
  const littleEndian = bytes[0] === 1
  const hasSrid = (bytes[littleEndian ? 4 : 1] & 0x20) !== 0
  return decodePoint(bytes, hasSrid ? 9 : 5, littleEndian)
}

function createBoundingBox([xmin, ymin]: Point, [xmax, ymax]: Point): BoundingBox | undefined {
  return [xmin, ymin, xmax, ymax].some(Number.isNaN) ? undefined : { xmin, ymin, xmax, ymax }
}
