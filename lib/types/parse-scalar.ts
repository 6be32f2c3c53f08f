import { FRACTION_DIGITS, type Scalar, type TimeUnit, type Type } from './type.js'

const DAY_MS = 86_400_000
const [MINUS, ZERO] = [0x2d, 0x30]
const TICKS_PER_SECOND = { ms: 1000n, us: 1_000_000n, ns: 1_000_000_000n }
/** The usual timestamp: whole seconds, and no offset. */
const WHOLE_SECONDS = /^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\dZ?$/
const MAX_CACHED_DATES = 50_000
/** Keyed by the digits of a date, such as 20240131. */
const dateCache = new Map<number, number | undefined>()

/** Returns the number that the characters of `text` from `start` to `end` spell, or NaN if one is not a digit. */
function parseDigits(text: string, start: number, end: number): number {
  let value = 0
  for (let index = start; index < end; index++) {
    const digit = text.charCodeAt(index) - ZERO
    if (!(digit >= 0 && digit <= 9)) return Number.NaN
    value = 10 * value + digit
  }
  return value
}

/** Returns the decimal `text` times 10^`scale`, or undefined if that is not an integer. */
function parseUnscaled(text: string, scale: number): bigint | undefined {
  const match = /^([+-]?)(\d{0,60})(?:\.(\d{0,60}))?$/.exec(text)
  if (!match || !/\d/.test(text)) return undefined
  const [, sign, integerPart, fraction = ''] = match
  if (/[1-9]/.test(fraction.slice(scale))) return undefined
  return BigInt(`${sign}0${integerPart}${fraction.slice(0, scale).padEnd(scale, '0')}`)
}

function parseAnyDate(text: string): number | undefined {
  const time = Date.parse(`${text}T00:00:00Z`)
  // Date.parse turns 30 February into March.
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(`${text}T`) ? time / DAY_MS : undefined
}

/** Returns the days since 1970 of the ISO date that starts `text`, or undefined if there is none. */
export function parseLeadingDate(text: string): number | undefined {
  const key = 10_000 * parseDigits(text, 0, 4) + 100 * parseDigits(text, 5, 7) + parseDigits(text, 8, 10)
  if (Number.isNaN(key) || text.charCodeAt(4) !== MINUS || text.charCodeAt(7) !== MINUS) return undefined
  let days = dateCache.get(key)
  if (days !== undefined) return days
  if (dateCache.size === MAX_CACHED_DATES) dateCache.clear()
  days = parseAnyDate(text.slice(0, 10))
  dateCache.set(key, days)
  return days
}

function parseDate(text: string): number | undefined {
  return text.length === 10 ? parseLeadingDate(text) : parseAnyDate(text)
}

function parseTime(text: string, unit: TimeUnit): bigint | undefined {
  const match = /^([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(\.\d+)?)?$/.exec(text)
  if (!match) return undefined
  const seconds = Number(match[1]) * 3600 + Number(match[2]) * 60 + Number(match[3] ?? 0)
  return parseUnscaled(`${seconds}${match[4] ?? ''}`, FRACTION_DIGITS[unit])
}

function parseWholeSeconds(text: string, unit: TimeUnit): bigint | undefined {
  const days = parseLeadingDate(text)
  if (days === undefined) return undefined
  const seconds = 3600 * parseDigits(text, 11, 13) + 60 * parseDigits(text, 14, 16) + parseDigits(text, 17, 19)
  return BigInt(days * 86_400 + seconds) * TICKS_PER_SECOND[unit]
}

function parseTimestamp(text: string, unit: TimeUnit): bigint | undefined {
  if (WHOLE_SECONDS.test(text)) return parseWholeSeconds(text, unit)
  const match = /^([+-]?\d+-\d\d-\d\d)(?:[T ]([\d:.]+)(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/.exec(text)
  if (!match) return undefined
  const [day, time] = [parseDate(match[1]), parseTime(match[2] ?? '00:00', unit)]
  if (day === undefined || time === undefined) return undefined
  const offsetSeconds = (match[3] === '-' ? -60 : 60) * (Number(match[4] ?? 0) * 60 + Number(match[5] ?? 0))
  return BigInt(day * 86_400 - offsetSeconds) * TICKS_PER_SECOND[unit] + time
}

/** Parses `text` as a value of `type`, or returns undefined if it is not exactly representable. Bytes are hex. */
export function parseScalar(type: Type, text: string): Scalar | undefined {
  switch (type.kind) {
    case 'string':
      return text
    case 'boolean':
      return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined
    case 'int': {
      const value = parseUnscaled(text, 0)
      if (value === undefined || (type.signed ? BigInt.asIntN : BigInt.asUintN)(type.bits, value) !== value) break
      return type.bits === 64 ? value : Number(value)
    }
    case 'float':
      if (!/^(NaN|[+-]?(Infinity|(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?))$/.test(text)) break
      return type.bits === 64 ? Number(text) : Math.fround(Number(text))
    case 'decimal': {
      const value = parseUnscaled(text, type.scale)
      return value !== undefined && (value < 0n ? -value : value) < 10n ** BigInt(type.precision) ? value : undefined
    }
    case 'date':
      return parseDate(text)
    case 'time':
      return parseTime(text, type.unit)
    case 'timestamp': {
      const ticks = parseTimestamp(text, type.unit)
      return ticks !== undefined && BigInt.asIntN(64, ticks) === ticks ? ticks : undefined
    }
    case 'uuid':
      return parseScalar({ kind: 'fixed', length: 16 }, text.replaceAll('-', ''))
    case 'binary':
    case 'fixed': {
      const bytes = Buffer.from(text, 'hex')
      const isValid = bytes.length * 2 === text.length && (type.kind !== 'fixed' || bytes.length === type.length)
      return isValid ? bytes : undefined
    }
  }
  return undefined
}
