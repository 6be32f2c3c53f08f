import type { ErrorCode } from '../../common/error-codes.js'
import { buildMessage, type MessageText, referToJob, referToOption } from '../../common/message.js'
import { asInt32Array, asUint8Array } from '../../parquet/arena.js'
import type { DirectValues } from '../../parquet/column.js'
import { decodeScalars, encodeScalars, type StoredType } from '../../parquet/scalars.js'
import { createExactCast, formatExactText } from '../../types/cast-scalar.js'
import { formatType } from '../../types/glue-printer.js'
import type { PrimitiveType, Scalar } from '../../types/type.js'

/** The name of the loss that allows truncating nanoseconds to microseconds. */
export const SUB_MICROSECOND = 'sub-microsecond'

/** The reason that a value is rejected, without its file, column and row. */
export interface ValueProblem {
  code: ErrorCode
  /** The predicate of a sentence about the row, such as `is null`. */
  problem: string
  fix?: MessageText
}

/** Thrown by a cast for a value that the target type cannot represent. */
export class CastError extends Error {
  /** The index of the value among those being cast. */
  index = 0

  constructor(readonly details: ValueProblem) {
    super(details.problem)
  }
}

export type ScalarCast = (value: Scalar) => Scalar
export type Cast = (values: DirectValues) => DirectValues

export type DurationUnit = 's' | 'ms' | 'us' | 'ns'

/** The unit of a duration in a file, and in the table. Both store it as a plain 64-bit integer. */
export interface DurationChange {
  from: DurationUnit
  to: DurationUnit
}

const NANOS_PER_UNIT = { ns: 1n, us: 1000n, ms: 1_000_000n, s: 1_000_000_000n }
const NANOS_PER_DAY = 86_400_000_000_000n
const MAX_QUOTED_LENGTH = 60
const BYTE_KINDS = ['string', 'binary', 'geometry', 'geography', 'fixed', 'uuid', 'other']

function checkRange(value: bigint, min: bigint, max: bigint): bigint {
  if (value < min || value > max)
    throw new CastError({
      code: 'INVALID_VALUE',
      problem: `holds ${value}, which is too large for the table's type`,
      fix: 'Correct the value in the source, or leave that file out.',
    })
  return value
}

function createIntCast({ bits, signed }: Extract<PrimitiveType, { kind: 'int' }>): ScalarCast {
  const min = signed ? -(2n ** BigInt(bits - 1)) : 0n
  const max = min + 2n ** BigInt(bits) - 1n
  return (value) => {
    const checked = checkRange(BigInt(value as number | bigint), min, max)
    return bits === 64 ? checked : Number(checked)
  }
}

function createUnitCast(fromNanos: bigint, toNanos: bigint, mayTruncate: boolean): ScalarCast {
  const toLong = createIntCast({ kind: 'int', bits: 64, signed: true })
  if (fromNanos >= toNanos) return (value) => toLong(BigInt(value as number | bigint) * (fromNanos / toNanos))
  const divisor = toNanos / fromNanos
  return (value) => {
    const remainder = (((value as bigint) % divisor) + divisor) % divisor
    if (remainder !== 0n && !mayTruncate) {
      throw new CastError({
        code: 'LOSSY_CONVERSION',
        problem: `holds ${value} ns, which is not a whole number of microseconds`,
        fix: buildMessage`Drop the nanoseconds with ${referToOption('acceptLoss', [SUB_MICROSECOND])}. To keep those of a timestamp, use ${referToOption('formatVersion', 3)} and give the column the type timestamp_ns or timestamptz_ns with ${referToOption('casts')}. Wherobots cannot read such a table.`,
      })
    }
    return toLong(((value as bigint) - remainder) / divisor)
  }
}

/** Returns an order-preserving cast of single values, or undefined if `from` cannot be cast to `to`. */
export function findScalarCast(from: PrimitiveType, to: PrimitiveType, losses: string[] = []): ScalarCast | undefined {
  if (BYTE_KINDS.includes(from.kind) && BYTE_KINDS.includes(to.kind)) {
    return (value) => (typeof value === 'string' && to.kind !== 'string' ? Buffer.from(value) : value)
  }
  if (from.kind === 'int' && to.kind === 'int') return createIntCast(to)
  if (from.kind === 'float' && to.kind === 'float') return from.bits <= to.bits ? (value) => value : undefined
  if (to.kind === 'decimal' && (from.kind === 'int' ? 0 : from.kind === 'decimal' && from.scale) === to.scale) {
    const max = 10n ** BigInt(to.precision) - 1n
    return (value) => checkRange(BigInt(value as number | bigint), -max, max)
  }
  if ((to.kind === 'time' || to.kind === 'timestamp') && from.kind === to.kind) {
    return createUnitCast(NANOS_PER_UNIT[from.unit], NANOS_PER_UNIT[to.unit], losses.includes(SUB_MICROSECOND))
  }
  if (from.kind === 'date' && to.kind === 'timestamp')
    return createUnitCast(NANOS_PER_DAY, NANOS_PER_UNIT[to.unit], false)
  return from.kind === to.kind && from.kind !== 'decimal' ? (value) => value : undefined
}

/** Returns whether the bytes of `source` are valid for `target` without a change. */
function isCopy(source: StoredType, target: StoredType): boolean {
  if (source.physical !== target.physical || source.width !== target.width) return false
  const [from, to] = [source.type, target.type]
  if (from.kind === 'int' && to.kind === 'int')
    return from.signed === to.signed || (!from.signed && from.bits < to.bits)
  if (from.kind === 'decimal' && to.kind === 'decimal') return from.scale === to.scale
  if ('unit' in from && 'unit' in to) return from.unit === to.unit
  if (BYTE_KINDS.includes(from.kind) && BYTE_KINDS.includes(to.kind)) return true
  // Some writers leave the annotation off dates and times.
  return (
    from.kind === to.kind || (from.kind === 'int' && from.signed && ['date', 'time', 'timestamp'].includes(to.kind))
  )
}

function widenInts(values: DirectValues, signed: boolean): DirectValues {
  const ints = asInt32Array(values.bytes)
  const words = new Int32Array(2 * ints.length)
  for (let i = 0; i < ints.length; i++) {
    words[2 * i] = ints[i]
    words[2 * i + 1] = signed ? ints[i] >> 31 : 0
  }
  return { kind: 'fixed', count: ints.length, width: 8, bytes: asUint8Array(words) }
}

function widenFloats({ bytes, count }: DirectValues): DirectValues {
  const doubles = new Float64Array(new Float32Array(bytes.buffer, bytes.byteOffset, count))
  return { kind: 'fixed', count, width: 8, bytes: asUint8Array(doubles) }
}

/** Returns `copy` if no cast is needed, a cast that may throw `CastError`, or undefined if `source` cannot be cast. */
export function findCast(source: StoredType, target: StoredType, losses?: string[]): Cast | 'copy' | undefined {
  if (isCopy(source, target)) return 'copy'
  const [from, to] = [source.type, target.type]
  const cast = findScalarCast(from, to, losses)
  if (!cast || (BYTE_KINDS.includes(to.kind) && target.width > 0)) return undefined
  if (from.kind === 'int' && to.kind === 'int' && to.signed && source.width < target.width) {
    return (values) => widenInts(values, from.signed)
  }
  if (source.physical === 'FLOAT' && target.physical === 'DOUBLE') return widenFloats
  return createValuesCast(cast, source, target)
}

/** Returns whether `findCast` checks and keeps every value of `from` as `to`, as it does for Iceberg's promotions. */
function isSchemaEvolution(from: PrimitiveType, to: PrimitiveType): boolean {
  if (from.kind === 'decimal' && to.kind === 'decimal') return from.scale === to.scale && from.precision <= to.precision
  if (from.kind === 'float' && to.kind === 'float') return from.bits <= to.bits
  if (from.kind === 'fixed' && to.kind === 'fixed') return from.length === to.length
  if (from.kind === 'int' && to.kind === 'int') return from.signed || from.bits < to.bits
  const areByteArrays = [from, to].every(({ kind }) => ['string', 'binary', 'geometry', 'geography'].includes(kind))
  // Hive and Impala write text without its annotation, and its bytes are kept even if they are not UTF-8.
  return from.kind === to.kind || (areByteArrays && (to.kind !== 'string' || from.kind === 'binary'))
}

/**
 * Returns a cast between any two types that throws `CastError` for a value that would change, or undefined if the types
 * are left to `findCast`.
 */
export function findDriftCast(source: StoredType, target: StoredType): Cast | undefined {
  const [from, to] = [source.type, target.type]
  if (isSchemaEvolution(from, to)) return undefined
  const castExactly = createExactCast(from, to)
  const cast: ScalarCast = (value) => {
    const result = castExactly(value)
    if (result !== undefined) return result
    const text = JSON.stringify(formatExactText(value, from).slice(0, MAX_QUOTED_LENGTH))
    throw new CastError({
      code: 'LOSSY_CONVERSION',
      problem: `holds the ${formatType(from)} ${text}, which ${formatType(to)} cannot represent exactly`,
      fix: buildMessage`Choose a type that holds it with ${referToOption('casts')}.`,
    })
  }
  return createValuesCast(cast, source, target)
}

function createValuesCast(cast: ScalarCast, source: StoredType, target: StoredType): Cast {
  return (values) => {
    const scalars = decodeScalars(values, source)
    let index = 0
    try {
      for (; index < scalars.length; index++) scalars[index] = cast(scalars[index])
    } catch (error) {
      if (error instanceof CastError) error.index = index
      throw error
    }
    return encodeScalars(scalars, target)
  }
}

/** Returns a cast of durations to the unit `to`. It throws `CastError` on overflow, or on a remainder not in `losses`. */
export function createDurationCast(
  { from, to }: DurationChange,
  source: StoredType,
  target: StoredType,
  losses: string[] = [],
): Cast {
  const toLong = createIntCast({ kind: 'int', bits: 64, signed: true })
  const mayTruncate = to === 'us' && losses.includes(SUB_MICROSECOND)
  const fix =
    to === 'us'
      ? buildMessage`Drop the nanoseconds with ${referToOption('acceptLoss', [SUB_MICROSECOND])}, or keep them in a new table with ${referToOption('formatVersion', 3)}.`
      : buildMessage`Run ${referToJob('sync', { rebuild: true })}, which selects a finer unit.`
  const cast: ScalarCast = (value) => {
    const nanoseconds = (value as bigint) * NANOS_PER_UNIT[from]
    if (mayTruncate || nanoseconds % NANOS_PER_UNIT[to] === 0n) return toLong(nanoseconds / NANOS_PER_UNIT[to])
    throw new CastError({
      code: 'LOSSY_CONVERSION',
      problem: `holds ${value} ${from}, which is not a whole number of the column's unit, ${to}`,
      fix,
    })
  }
  return createValuesCast(cast, source, target)
}
