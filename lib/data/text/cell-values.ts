import { parseLeadingDate, parseScalar } from '../../types/parse-scalar.js'
import type { Scalar, Type } from '../../types/type.js'

/** What R, databases and Hive write for a missing value. In a string column these are ordinary text. */
export const NULL_SPELLINGS = new Set(['NA', 'NULL', '\\N'])
export const NON_FINITE = /^(?:nan|[+-]?inf(?:inity)?)$/i
export const TIMESTAMP =
  /^\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6}0*)?)?(Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?$/

export const SHORT_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/
const PLAIN_NUMBER = /^-?\d{1,100}(?:\.\d+)?$/

function parseDouble(text: string): number | undefined {
  if (PLAIN_NUMBER.test(text)) return Number(text)
  if (NON_FINITE.test(text)) return /nan/i.test(text) ? Number.NaN : text[0] === '-' ? -Infinity : Infinity
  const value = parseScalar({ kind: 'float', bits: 64 }, text) as number | undefined
  return Number.isFinite(value) ? value : undefined
}

function parseFloat32(text: string): number | undefined {
  const value = parseDouble(text)
  return Number.isFinite(value) && !Number.isFinite(Math.fround(value as number)) ? undefined : value
}

/**
 * Returns a function that parses a trimmed cell as `type`, or returns undefined if it is not exactly representable.
 * An integer may be a `number`. As in Athena, a date may be days since 1970, and a timestamp milliseconds.
 */
export function createCellParser(type: Type): (text: string) => Scalar | undefined {
  switch (type.kind) {
    case 'int':
      return (text) => {
        const value = SHORT_INTEGER.test(text) ? Number(text) : Number.NaN
        return Math.abs(value) < 2 ** (type.bits - 1) ? value : parseScalar(type, text)
      }
    case 'float':
      return type.bits === 64 ? parseDouble : parseFloat32
    case 'date':
      return (text) =>
        text.length === 10 ? parseLeadingDate(text) : /^-?\d{1,6}$/.test(text) ? Number(text) : undefined
    case 'timestamp':
      return (text) => parseScalar(type, text) ?? (/^-?\d{12,15}$/.test(text) ? BigInt(text) * 1000n : undefined)
    case 'binary':
      return (text) => (/^[A-Za-z0-9+/]*={0,2}$/.test(text) ? Buffer.from(text, 'base64') : undefined)
    default:
      return (text) => parseScalar(type, text)
  }
}
