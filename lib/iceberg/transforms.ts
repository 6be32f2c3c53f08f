import { RejectedError } from '../common/errors.js'
import type { Scalar, Type } from '../types/type.js'
import { encodeBound, truncateValue } from './bounds.js'

/** A partition transform, bound to the type of its source column. */
export interface Transform {
  resultType: Type
  /** Whether this result compares with other such results as their source values do, unless the results are equal. */
  keepsOrder(result: Scalar): boolean
  apply(value: Scalar | null): Scalar | null
}

const INT: Type = { kind: 'int', bits: 32, signed: true }
const LONG: Type = { kind: 'int', bits: 64, signed: true }
const TICKS_PER_HOUR = { ms: 3_600_000n, us: 3_600_000_000n, ns: 3_600_000_000_000n }
const DAYS_PER_400_YEARS = 146_097

/** Returns the transform `text` bound to `source`, or undefined if the spec does not define it. */
export function findTransform(text: string, source: Type): Transform | undefined {
  const [, name, parameter] = /^([a-z]+)(?:\[\s*(\d+)\s*\])?$/.exec(text.toLowerCase()) ?? []
  const width = Number(parameter)
  const createTransform = (
    resultType: Type,
    apply: (value: Scalar) => Scalar | null,
    keepsOrder: Transform['keepsOrder'] = () => true,
  ): Transform => ({
    resultType,
    keepsOrder,
    apply: (value) => (value === null ? null : apply(value)),
  })
  const toHours = (value: Scalar): number =>
    source.kind === 'timestamp' ? Number(divideFloor(value as bigint, TICKS_PER_HOUR[source.unit])) : Number(value) * 24
  const toDays = (value: Scalar): number => Math.floor(toHours(value) / 24)

  if (name === 'identity') return createTransform(source, (value) => value)
  if (name === 'void') return createTransform(source, () => null)
  if (name === 'bucket' && width > 0)
    return createTransform(
      INT,
      (value) => (computeBucketHash(source, value) & 0x7fffffff) % width,
      () => false,
    )
  if (name === 'truncate' && width > 0)
    return createTransform(
      source,
      (value) => truncateScalar(source, value, width),
      (result) => !mayHaveOverflowed(source, result, width),
    )
  if (name === 'year') return createTransform(INT, (value) => Math.floor(toMonths(toDays(value)) / 12))
  if (name === 'month') return createTransform(INT, (value) => toMonths(toDays(value)))
  if (name === 'day') return createTransform({ kind: 'date' }, toDays)
  if (name === 'hour') return createTransform(INT, toHours)
  return undefined
}

/** Returns the transform `text` bound to `source`. Throws `RejectedError` if it is unknown. */
export function requireTransform(text: string, source: Type): Transform {
  const transform = findTransform(text, source)
  if (transform) return transform
  throw new RejectedError(
    'UNSUPPORTED_FEATURE',
    `The table is partitioned by the unknown transform "${text}", so geoberg can only read it.`,
  )
}

function divideFloor(value: bigint, divisor: bigint): bigint {
  return value / divisor - (value % divisor < 0n ? 1n : 0n)
}

/** Returns the months since January 1970. The calendar repeats every 400 years, which keeps `days` in `Date` range. */
function toMonths(days: number): number {
  const cycles = Math.floor(days / DAYS_PER_400_YEARS)
  const date = new Date((days - cycles * DAYS_PER_400_YEARS) * 86_400_000)
  return (cycles * 400 + date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth()
}

/** Returns whether `result` may have overflowed: as in Iceberg Java, truncating near the minimum integer wraps. */
function mayHaveOverflowed(type: Type, result: Scalar, width: number): boolean {
  return type.kind === 'int' && BigInt(result as number) >= 2n ** BigInt(type.bits - 1) - BigInt(width)
}

function truncateScalar(type: Type, value: Scalar, width: number): Scalar {
  if (typeof value === 'number') return (Math.floor(value / width) * width) | 0
  if (typeof value !== 'bigint') return truncateValue(value as string | Uint8Array, width)
  const floored = divideFloor(value, BigInt(width)) * BigInt(width)
  return type.kind === 'int' ? BigInt.asIntN(64, floored) : floored
}

/** Hashes `value`: integers as longs and timestamps as microseconds, so that a promoted column keeps its buckets. */
export function computeBucketHash(type: Type, value: Scalar): number {
  if (type.kind === 'timestamp' && type.unit === 'ns')
    return computeBucketHash(LONG, divideFloor(value as bigint, 1000n))
  return hashMurmur3(encodeBound(typeof value === 'number' ? LONG : type, value))
}

/** Hashes `bytes` with Murmur3, x86 32-bit variant, seed 0. */
export function hashMurmur3(bytes: Uint8Array): number {
  const rotateLeft = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits))
  let hash = 0
  for (let offset = 0; offset < bytes.length; offset += 4) {
    // Bytes past the end are undefined, which shifts as 0.
    const word = bytes[offset] | (bytes[offset + 1] << 8) | (bytes[offset + 2] << 16) | (bytes[offset + 3] << 24)
    hash ^= Math.imul(rotateLeft(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593)
    if (offset + 4 <= bytes.length) hash = (Math.imul(rotateLeft(hash, 13), 5) + 0xe6546b64) | 0
  }
  hash ^= bytes.length
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return hash ^ (hash >>> 16)
}
