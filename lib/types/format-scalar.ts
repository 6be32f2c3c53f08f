import { FRACTION_DIGITS, type Scalar, type TimeUnit, type Type } from './type.js'

const SECONDS_PER_DAY = 86_400
/** The Gregorian calendar repeats after 400 years, which brings any day within the range of `Date`. */
const DAYS_PER_ERA = 146_097

/**
 * Returns the exact text of `value`, as in Iceberg's JSON single-value serialization: all digits of a decimal, ISO 8601
 * for dates and times, and hex for bytes.
 */
export function formatScalar(value: Scalar, type: Type): string {
  switch (type.kind) {
    case 'decimal':
      return formatDecimal(value as bigint, type.scale)
    case 'date':
      return formatDate(value as number)
    case 'time':
      return splitInstant(value as bigint, type.unit).timeOfDay
    case 'timestamp': {
      const { days, timeOfDay } = splitInstant(value as bigint, type.unit)
      return `${formatDate(days)}T${timeOfDay}${type.utc ? '+00:00' : ''}`
    }
    case 'uuid':
      return formatHex(value as Uint8Array).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
    default:
      if (value instanceof Uint8Array) return formatHex(value)
      return Object.is(value, -0) ? '-0.0' : String(value)
  }
}

function formatHex(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('hex')
}

function padWithZeros(value: number | bigint, digits: number): string {
  return String(value).padStart(digits, '0')
}

function formatDecimal(unscaled: bigint, scale: number): string {
  if (scale === 0) return String(unscaled)
  const digits = padWithZeros(unscaled < 0n ? -unscaled : unscaled, scale + 1)
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}

function formatDate(days: number): string {
  const eras = Math.floor(days / DAYS_PER_ERA)
  const date = new Date((days - eras * DAYS_PER_ERA) * SECONDS_PER_DAY * 1000)
  const year = date.getUTCFullYear() + eras * 400
  const sign = year < 0 ? '-' : year > 9999 ? '+' : ''
  return `${sign}${padWithZeros(Math.abs(year), 4)}-${padWithZeros(date.getUTCMonth() + 1, 2)}-${padWithZeros(date.getUTCDate(), 2)}`
}

const TICKS_PER_DAY: Record<TimeUnit, bigint> = { ms: 86_400_000n, us: 86_400_000_000n, ns: 86_400_000_000_000n }

function splitInstant(ticks: bigint, unit: TimeUnit): { days: number; timeOfDay: string } {
  const ticksPerDay = TICKS_PER_DAY[unit]
  const remainder = Number(ticks % ticksPerDay)
  const ticksOfDay = remainder < 0 ? remainder + Number(ticksPerDay) : remainder
  const digits = FRACTION_DIGITS[unit]
  const fraction = ticksOfDay % 10 ** digits
  const seconds = (ticksOfDay - fraction) / 10 ** digits
  const time = `${padWithZeros(Math.floor(seconds / 3600), 2)}:${padWithZeros(Math.floor(seconds / 60) % 60, 2)}:${padWithZeros(seconds % 60, 2)}`
  return {
    days: Number(ticks / ticksPerDay) - (remainder < 0 ? 1 : 0),
    timeOfDay: fraction === 0 ? time : `${time}.${padWithZeros(fraction, digits)}`,
  }
}
