// Reads the usual machine-written form of a value from its bytes, without the string and the bigint of `parseScalar`.
// Each function returns NaN for any other form.
import { POWERS_OF_TEN } from '../../common/exact-arithmetic.js'
import { EXACT_DIGITS } from '../../geometry/decimal.js'

const [SPACE, PLUS, MINUS, POINT, ZERO, COLON, UPPER_T, UPPER_Z] = Buffer.from(' +-.0:TZ')
const DATE_LENGTH = '2024-05-31'.length
const SECONDS_LENGTH = '2024-05-31T23:59:59'.length
const MAX_FRACTION_DIGITS = 6
const [FIRST_YEAR, END_YEAR] = [1700, 2250]
/** The days since 1970 of the first of each month. The microseconds of these years are safe integers. */
const monthStarts = new Int32Array(12 * (END_YEAR - FIRST_YEAR) + 1)

function readDigits(bytes: Buffer, start: number, end: number): number {
  let value = 0
  for (let offset = start; offset < end; offset++) {
    const digit = bytes[offset] - ZERO
    if (digit >>> 0 > 9) return Number.NaN
    value = 10 * value + digit
  }
  return value
}

/** Reads an integer such as `-12`, of at most 15 digits and without a leading zero. */
export function readInteger(bytes: Buffer, start: number, end: number): number {
  const first = bytes[start] === MINUS ? start + 1 : start
  if (end <= first || end - first > EXACT_DIGITS || (bytes[first] === ZERO && end - first > 1)) return Number.NaN
  return first > start ? -readDigits(bytes, first, end) : readDigits(bytes, first, end)
}

/** Reads `true` as 1 and `false` as 0. */
export function readBoolean(bytes: Buffer, start: number, end: number): number {
  const word = end - start === 4 ? 'true' : 'false'
  if (end - start !== word.length) return Number.NaN
  for (let index = 0; index < word.length; index++)
    if (bytes[start + index] !== word.charCodeAt(index)) return Number.NaN
  return +(word === 'true')
}

function getMonthStart(index: number): number {
  monthStarts[index] ||= Date.UTC(FIRST_YEAR, index) / 86_400_000
  return monthStarts[index]
}

/** Reads a date such as `2024-05-31`, as days since 1970. */
export function readDate(bytes: Buffer, start: number, end: number): number {
  if (end - start !== DATE_LENGTH || bytes[start + 4] !== MINUS || bytes[start + 7] !== MINUS) return Number.NaN
  const year = readDigits(bytes, start, start + 4)
  const month = readDigits(bytes, start + 5, start + 7)
  const day = readDigits(bytes, start + 8, end)
  if (!(year >= FIRST_YEAR && year < END_YEAR && month >= 1 && month <= 12 && day >= 1)) return Number.NaN
  const index = (12 * (year - FIRST_YEAR) + month - 1) | 0
  const days = getMonthStart(index) + day - 1
  return days < getMonthStart(index + 1) ? days : Number.NaN
}

/** Returns `end` less the length of a final `Z`, `+00` or `+00:00`. */
export function trimUtcOffset(bytes: Buffer, start: number, end: number): number {
  if (end - start <= SECONDS_LENGTH) return end
  if (bytes[end - 1] === UPPER_Z) return end - 1
  const hoursEnd = bytes[end - 3] === COLON && readDigits(bytes, end - 2, end) === 0 ? end - 3 : end
  return bytes[hoursEnd - 3] === PLUS && readDigits(bytes, hoursEnd - 2, hoursEnd) === 0 ? hoursEnd - 3 : end
}

/** Reads a timestamp such as `2024-05-31T23:59:59.5`, as microseconds since 1970. */
export function readTimestamp(bytes: Buffer, start: number, end: number): number {
  const fractionDigits = end - start - SECONDS_LENGTH - 1
  const hasFraction = fractionDigits > 0 && fractionDigits <= MAX_FRACTION_DIGITS && bytes[start + 19] === POINT
  if (!hasFraction && end - start !== SECONDS_LENGTH) return Number.NaN
  const separator = bytes[start + DATE_LENGTH]
  if ((separator !== UPPER_T && separator !== SPACE) || bytes[start + 13] !== COLON || bytes[start + 16] !== COLON)
    return Number.NaN
  const hours = readDigits(bytes, start + 11, start + 13)
  const minutes = readDigits(bytes, start + 14, start + 16)
  const seconds = readDigits(bytes, start + 17, start + 19)
  if (hours > 23 || minutes > 59 || seconds > 59) return Number.NaN
  const fraction = hasFraction
    ? readDigits(bytes, start + 20, end) * POWERS_OF_TEN[MAX_FRACTION_DIGITS - fractionDigits]
    : 0
  return (86_400 * readDate(bytes, start, start + DATE_LENGTH) + 3600 * hours + 60 * minutes + seconds) * 1e6 + fraction
}
