import { RejectedError } from '../../common/errors.js'
import { isNumber } from '../../formats/input/json.js'
import { formatType } from '../../types/glue-printer.js'
import { parseScalar } from '../../types/parse-scalar.js'
import type { Scalar, Type } from '../../types/type.js'

const NUMERIC_KINDS = new Set(['int', 'float', 'decimal'])
const EXAMPLES: Record<string, string> = {
  boolean: 'true or false',
  date: '2024-05-31',
  time: '23:59:59.5',
  timestamp: '2024-05-31T23:59:59.5Z',
  binary: 'hex digits',
  fixed: 'hex digits',
  uuid: '123e4567-e89b-12d3-a456-426614174000',
}

/** Returns a short description of `value` for an error message. */
export function formatValue(value: unknown): string {
  if (value instanceof Uint8Array) return `a value of ${value.length} bytes`
  if (Array.isArray(value)) return 'a list'
  if (typeof value === 'object' && value !== null && !isNumber(value)) return 'an object'
  const text = typeof value === 'string' ? JSON.stringify(value.slice(0, 100)) : String(value)
  return text.length > 60 ? `${text.slice(0, 60)}...` : text
}

/** Returns the number `text` without its exponent and without rounding: `1.25e1` becomes `12.5`. */
function expandExponent(text: string): string {
  const match = /^(-?)(\d+)(?:\.(\d+))?e([+-]?\d{1,2})$/i.exec(text)
  if (!match) return text
  const [, sign, whole, fraction = '', exponent] = match
  const point = whole.length + Number(exponent)
  const digits = `${'0'.repeat(Math.max(-point, 0))}${whole}${fraction}`.padEnd(point, '0')
  return `${sign}${digits.slice(0, Math.max(point, 0))}.${digits.slice(Math.max(point, 0))}`
}

function convertNumber(text: string, type: Type): Scalar | undefined {
  if (type.kind === 'string') return text
  return NUMERIC_KINDS.has(type.kind)
    ? parseScalar(type, type.kind === 'float' ? text : expandExponent(text))
    : undefined
}

function convertValue(value: unknown, type: Type): Scalar | undefined {
  const { kind } = type
  // UTF-8 has no way to store half of a surrogate pair.
  if (typeof value === 'string') return /\p{Surrogate}/u.test(value) ? undefined : parseScalar(type, value)
  if (typeof value === 'boolean') return kind === 'boolean' ? value : undefined
  if (typeof value === 'number' && kind === 'float') return type.bits === 64 ? value : Math.fround(value)
  if (Number.isSafeInteger(value) && kind === 'int' && type.signed && Math.abs(value as number) < 2 ** (type.bits - 1))
    return type.bits === 64 ? BigInt(value as number) : (value as number) | 0
  if (isNumber(value) || typeof value === 'bigint') return convertNumber(String(value), type)
  if (value instanceof Date && !Number.isNaN(value.getTime()) && (kind === 'date' || kind === 'timestamp')) {
    return parseScalar(type, value.toISOString().replace('T00:00:00.000Z', ''))
  }
  if (!(value instanceof Uint8Array)) return undefined
  const length = kind === 'fixed' ? type.length : kind === 'uuid' ? 16 : undefined
  // A copy, as the caller may reuse its buffer for the next row.
  return kind === 'binary' || kind === 'string' || value.length === length ? new Uint8Array(value) : undefined
}

/** Converts `value` to the primitive `type`. Throws rather than round or truncate, except to the nearest float. */
export function coerceScalar(value: unknown, type: Type): Scalar {
  const scalar = convertValue(value, type)
  const overflows = typeof scalar === 'number' && Math.abs(scalar) === Infinity && !String(value).endsWith('Infinity')
  if (scalar !== undefined && !overflows) return scalar
  throw new RejectedError('INVALID_VALUE', `${formatValue(value)} is not a valid ${formatType(type)}.`, {
    fix: EXAMPLES[type.kind] && `Write it like this: ${EXAMPLES[type.kind]}.`,
  })
}
