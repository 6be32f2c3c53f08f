import { createTextConstant, type TextBuffer } from '../../common/text-buffer.js'
import type { Leaf } from '../../parquet/schema.js'
import { writeDate, writeTimestamp } from './date-text.js'

const [TRUE, FALSE, UTC_OFFSET] = ['true', 'false', '+00:00'].map(createTextConstant)
/** A 64-bit integer whose upper half is below this is exact as a double. */
const SAFE_UPPER_HALF = 2 ** 21
const MAX_DIRECT_SCALE = 9
/** The days of 0001-01-01 and 9999-12-31, between which every format writes a date alike. */
const [FIRST_PLAIN_DAY, LAST_PLAIN_DAY] = [-719_162, 2_932_896]

/** Appends the value at `source[start..end]`. Returns false, and appends nothing, for a rare value. */
export type ScalarWriter = (buffer: TextBuffer, source: DataView, start: number, end: number) => boolean

/** Returns the 64-bit integer at `offset`, or NaN unless it is a safe integer. */
function readSafeInteger(source: DataView, offset: number): number {
  const upper = source.getInt32(offset + 4, true)
  return Math.abs(upper) < SAFE_UPPER_HALF ? upper * 2 ** 32 + source.getUint32(offset, true) : Number.NaN
}

const writeText: ScalarWriter = (buffer, source, start, end) => {
  buffer.writeBytes(source, start, end)
  return true
}

const writeJsonText: ScalarWriter = (buffer, source, start, end) => {
  buffer.writeJsonText(source, start, end)
  return true
}

const writeHex: ScalarWriter = (buffer, source, start, end) => {
  buffer.writeHex(source, start, end)
  return true
}

const writeBoolean: ScalarWriter = (buffer, source, start) => {
  buffer.writeConstant(source.getUint8(start) ? TRUE : FALSE)
  return true
}

const writeFloat: ScalarWriter = (buffer, source, start, end) => {
  const value = end - start === 8 ? source.getFloat64(start, true) : source.getFloat32(start, true)
  if (!Number.isFinite(value)) return false
  buffer.writeNumber(value)
  return true
}

const writePlainDate: ScalarWriter = (buffer, source, start) => {
  const days = source.getInt32(start, true)
  if (days < FIRST_PLAIN_DAY || days > LAST_PLAIN_DAY) return false
  writeDate(days, buffer)
  return true
}

const writeLocalTimestamp: ScalarWriter = (buffer, source, start) => {
  const micros = readSafeInteger(source, start)
  if (Number.isNaN(micros)) return false
  writeTimestamp(micros, buffer)
  return true
}

const writeUtcTimestamp: ScalarWriter = (buffer, source, start, end) => {
  if (!writeLocalTimestamp(buffer, source, start, end)) return false
  buffer.writeConstant(UTC_OFFSET)
  return true
}

function writeDecimal(buffer: TextBuffer, source: DataView, start: number, end: number, scale: number): boolean {
  const unscaled = end - start === 8 ? readSafeInteger(source, start) : source.getInt32(start, true)
  if (Number.isNaN(unscaled)) return false
  buffer.writeDecimal(unscaled, scale)
  return true
}

const writeInteger: ScalarWriter = (buffer, source, start, end) => writeDecimal(buffer, source, start, end, 0)

/**
 * Returns a writer of the text that `formatScalar` gives for `leaf`, or with `escapesJson` of a JSON string's content.
 * Returns undefined for a rare type.
 */
export function selectScalarWriter({ type, physical }: Leaf, escapesJson = false): ScalarWriter | undefined {
  if (type.kind === 'string') return escapesJson ? writeJsonText : writeText
  if (type.kind === 'binary') return writeHex
  if (type.kind === 'boolean') return writeBoolean
  if (type.kind === 'date') return writePlainDate
  if (type.kind === 'timestamp' && type.unit === 'us') return type.utc ? writeUtcTimestamp : writeLocalTimestamp
  if (physical === 'DOUBLE' || physical === 'FLOAT') return writeFloat
  if (physical !== 'INT32' && physical !== 'INT64') return undefined
  if (type.kind === 'int') return writeInteger
  if (type.kind !== 'decimal' || type.scale > MAX_DIRECT_SCALE) return undefined
  return (buffer, source, start, end) => writeDecimal(buffer, source, start, end, type.scale)
}
