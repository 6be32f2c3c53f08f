import { isUtf8 } from 'node:buffer'
import { formatScalar } from './format-scalar.js'
import { parseScalar } from './parse-scalar.js'
import type { PrimitiveType, Scalar, Type } from './type.js'

/** Returns the same value in another type, or undefined if that type cannot represent it exactly. */
export type ExactCast = (value: Scalar) => Scalar | undefined

type FloatType = Extract<PrimitiveType, { kind: 'float' }>

const NANOS_PER_TICK = { ns: 1n, us: 1000n, ms: 1_000_000n, day: 86_400_000_000_000n }
const MAX_FLOAT32_DIGITS = 9

export const isNumericType = ({ kind }: { kind: string }): boolean => ['int', 'float', 'decimal'].includes(kind)

/** Returns whether `type` is Parquet's `INTERVAL`. */
export const isInterval = (type: Type): boolean => type.kind === 'other' && type.name === 'interval'

const isByteType = ({ kind }: PrimitiveType): boolean => ['binary', 'fixed', 'geometry', 'geography'].includes(kind)

const roundFloat = (value: number, { bits }: FloatType): number => (bits === 64 ? value : Math.fround(value))

/** Returns the ISO 8601 duration for the months, days and milliseconds in `bytes`. */
function formatInterval(bytes: Uint8Array): string {
  const [months, days, milliseconds] = [0, 4, 8].map((offset) => Buffer.from(bytes).readUInt32LE(offset))
  return `P${months}M${days}DT${milliseconds / 1000}S`
}

/** Returns the text of `value`. A float has the fewest digits that identify it in its own `type`. */
export function formatExactText(value: Scalar, type: PrimitiveType): string {
  if (isInterval(type)) return formatInterval(value as Uint8Array)
  if (type.kind !== 'float' || type.bits === 64 || !value) return formatScalar(value, type)
  for (let digits = 1; digits < MAX_FLOAT32_DIGITS; digits++) {
    const rounded = Number((value as number).toPrecision(digits))
    if (Math.fround(rounded) === value) return String(rounded)
  }
  return String(Number((value as number).toPrecision(MAX_FLOAT32_DIGITS)))
}

/** Casts a float to an integer by its binary value, and to a decimal by its shortest text. */
function castFromFloat(value: number, from: FloatType, to: PrimitiveType): Scalar | undefined {
  if (to.kind === 'float') return Object.is(roundFloat(value, to), value) ? value : undefined
  if (Object.is(value, -0)) return undefined
  if (Number.isInteger(value)) return parseScalar(to, String(BigInt(value)))
  const [mantissa, exponent] = formatExactText(value, from).split('e-')
  if (!exponent) return parseScalar(to, mantissa)
  const leadingZeros = '0'.repeat(Number(exponent) - 1)
  return parseScalar(to, `${value < 0 ? '-' : ''}0.${leadingZeros}${mantissa.replace(/[-.]/g, '')}`)
}

function createNumericCast(from: PrimitiveType, to: PrimitiveType): ExactCast {
  if (from.kind === 'float') return (value) => castFromFloat(value as number, from, to)
  if (to.kind !== 'float') return (value) => parseScalar(to, formatScalar(value, from))
  if (from.kind === 'int') {
    return (value) => {
      const float = roundFloat(Number(value), to)
      return BigInt(float) === BigInt(value as number | bigint) ? float : undefined
    }
  }
  return (value) => {
    const float = roundFloat(Number(formatScalar(value, from)), to)
    return castFromFloat(float, to, from) === value ? float : undefined
  }
}

function createInstantCast(from: PrimitiveType, to: PrimitiveType): ExactCast {
  const [fromNanos, toNanos] = [from, to].map((type) => NANOS_PER_TICK['unit' in type ? type.unit : 'day'])
  return (value) => {
    const nanoseconds = BigInt(value as number | bigint) * fromNanos
    const ticks = nanoseconds / toNanos
    if (ticks * toNanos !== nanoseconds || BigInt.asIntN(64, ticks) !== ticks) return undefined
    return to.kind === 'date' ? Number(ticks) : ticks
  }
}

/** Parses `text` as `type`. Unlike `parseScalar`, rejects an integer that a float would round. */
function parseExactText(text: string, type: PrimitiveType): Scalar | undefined {
  const value = parseScalar(type, text)
  if (type.kind !== 'float' || !/^[+-]?\d+$/.test(text)) return value
  return Number.isFinite(value) && BigInt(value as number) === BigInt(text) ? value : undefined
}

/** Returns the cast of values of `from` to `to`. It rejects every value if the types have none in common. */
export function createExactCast(from: PrimitiveType, to: PrimitiveType): ExactCast {
  if (isByteType(to)) {
    return (value) => {
      const bytes = isByteType(from) ? (value as Uint8Array) : Buffer.from(formatExactText(value, from))
      return to.kind === 'fixed' && bytes.length !== to.length ? undefined : bytes
    }
  }
  if (isByteType(from) || from.kind === 'string') {
    return (value) => {
      if (typeof value === 'string') return parseExactText(value, to)
      return isUtf8(value as Uint8Array) ? parseExactText(Buffer.from(value as Uint8Array).toString(), to) : undefined
    }
  }
  if (to.kind === 'string') return (value) => formatExactText(value, from)
  if (isNumericType(from) && isNumericType(to)) return createNumericCast(from, to)
  const areInstants = [from, to].every(({ kind }) => kind === 'date' || kind === 'timestamp')
  return areInstants ? createInstantCast(from, to) : () => undefined
}

/**
 * Returns a test of whether a value of `from` can be restored from its cast to `to`. It is stricter than the cast, which
 * also accepts the text `007` as 7 and a timestamp without a time zone as UTC.
 */
export function createLosslessTest(from: PrimitiveType, to: PrimitiveType): (value: Scalar) => boolean {
  const isZoned = (type: PrimitiveType): boolean => type.kind === 'timestamp' && type.utc
  const isTextual = (type: PrimitiveType): boolean => type.kind === 'string' || isByteType(type)
  if (isZoned(from) !== isZoned(to) && !isTextual(from) && !isTextual(to)) return () => false
  const cast = createExactCast(from, to)
  if (!isTextual(from) || isTextual(to)) return (value) => cast(value) !== undefined
  return (value) => {
    const result = cast(value)
    return result !== undefined && formatExactText(result, to) === value
  }
}
