import { parseScalar } from '../types/parse-scalar.js'
import { FRACTION_DIGITS, type Scalar, type Type } from '../types/type.js'

/** Where a literal lies among the values of a type. */
export interface Operand {
  /** The literal itself, or the nearest value on one side of it. */
  value: Scalar
  /** The sign of the literal minus `value`. If it is not 0, the type has no value between the two. */
  offset: -1 | 0 | 1
}

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i
const MAX_FLOAT32 = 3.4028234663852886e38
const SECONDS_PER_DAY = 86_400n

/** An exact rational number. `denominator` is positive. */
interface Fraction {
  numerator: bigint
  denominator: bigint
}

function parseNumber(text: string): Fraction | undefined {
  const match = NUMBER.exec(text)
  if (!match) return undefined
  const [, sign, integerDigits, fractionDigits = '', exponent = '0'] = match
  const shift = BigInt(Number(exponent) - fractionDigits.length)
  const digits = BigInt(`${sign}0${integerDigits}${fractionDigits}`)
  return shift < 0n
    ? { numerator: digits, denominator: 10n ** -shift }
    : { numerator: digits * 10n ** shift, denominator: 1n }
}

/** Parses a time or timestamp as seconds, with every digit of its fraction. */
function parseSeconds(kind: 'time' | 'timestamp', text: string): Fraction | undefined {
  const [, head = text, digits = '', tail = ''] = /^(.*\d\d:\d\d:\d\d)\.(\d+)(.*)$/.exec(text) ?? []
  const milliseconds = parseScalar({ kind, unit: 'ms', utc: true }, head + tail) as bigint | undefined
  if (milliseconds === undefined) return undefined
  const denominator = 10n ** BigInt(digits.length)
  return { numerator: (milliseconds / 1000n) * denominator + BigInt(digits), denominator }
}

/** Locates `fraction` times `10 ** scale` among the integers from `-limit - 1` to `limit`. */
function locateInteger({ numerator, denominator }: Fraction, scale: number, limit: bigint): Operand {
  const scaled = numerator * 10n ** BigInt(scale)
  const remainder = scaled % denominator
  const floor = scaled / denominator - (remainder < 0n ? 1n : 0n)
  if (floor > limit) return { value: limit, offset: 1 }
  return floor < -limit - 1n ? { value: -limit - 1n, offset: -1 } : { value: floor, offset: remainder === 0n ? 0 : 1 }
}

function locateInt32(fraction: Fraction): Operand {
  const { value, offset } = locateInteger(fraction, 0, 2n ** 31n - 1n)
  return { value: Number(value), offset }
}

/** Rounds `text` to the type's precision, as SQL engines do, so that `0.1` equals the float that prints as 0.1. */
function locateFloat(text: string, bits: number): Operand | undefined {
  if (/^[+-]?nan$/i.test(text)) return { value: Number.NaN, offset: 0 }
  if (/^[+-]?inf(inity)?$/i.test(text)) return { value: Number(text.replace(/inf.*/i, 'Infinity')), offset: 0 }
  if (!NUMBER.test(text)) return undefined
  const value = bits === 64 ? Number(text) : Math.fround(Number(text))
  if (Number.isFinite(value)) return { value, offset: 0 }
  const sign = value < 0 ? -1 : 1
  return { value: sign * (bits === 64 ? Number.MAX_VALUE : MAX_FLOAT32), offset: sign }
}

/** Locates the literal `text` among the values of `type`. Returns undefined if it is not a literal of that kind. */
export function locateLiteral(type: Type, text: string): Operand | undefined {
  const maxLong = 2n ** 63n - 1n
  switch (type.kind) {
    case 'float':
      return locateFloat(text, type.bits)
    case 'int': {
      const number = parseNumber(text)
      return number && (type.bits === 64 ? locateInteger(number, 0, maxLong) : locateInt32(number))
    }
    case 'decimal': {
      const number = parseNumber(text)
      return number && locateInteger(number, type.scale, 10n ** BigInt(type.precision) - 1n)
    }
    case 'date': {
      const seconds = parseSeconds('timestamp', text)
      return seconds && locateInt32({ ...seconds, denominator: seconds.denominator * SECONDS_PER_DAY })
    }
    case 'time':
    case 'timestamp': {
      const seconds = parseSeconds(type.kind, text)
      return seconds && locateInteger(seconds, FRACTION_DIGITS[type.unit], maxLong)
    }
    default: {
      const spelling = type.kind === 'boolean' ? text.replace(/^0$/, 'false').replace(/^1$/, 'true') : text
      const value = parseScalar(type.kind === 'fixed' ? { kind: 'binary' } : type, spelling)
      return value === undefined ? undefined : { value, offset: 0 }
    }
  }
}
