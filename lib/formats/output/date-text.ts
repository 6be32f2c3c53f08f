import { writeDigits } from '../../common/number-text.js'
import type { TextBuffer } from '../../common/text-buffer.js'
import { formatScalar } from '../../types/format-scalar.js'

const MICROS_PER_DAY = 86_400_000_000
const DATE_SLOTS = 2 ** 14
const DATE_LENGTH = 'YYYY-MM-DD'.length
/** A slot holds a day number and its text. */
const SLOT_BYTES = 16
const NO_DAY = 0x7f
/** A direct-mapped cache, indexed by the low bits of a day number. */
const cachedDates = Buffer.alloc(DATE_SLOTS * SLOT_BYTES, NO_DAY)
const cacheView = new DataView(cachedDates.buffer)
const MAX_TIMESTAMP_BYTES = 32
const [LETTER_T, POINT] = Buffer.from('T.')
/** The two digits of each number below 60 and a colon, as a little-endian word. */
const TIME_FIELDS = Int32Array.from({ length: 60 }, (_, value) =>
  Buffer.from(`${value}:`.padStart(3, '0')).readIntLE(0, 3),
)

/** Appends the date `days`, which must be in the years 1 to 9999. */
export function writeDate(days: number, buffer: TextBuffer): void {
  const offset = (days & (DATE_SLOTS - 1)) * SLOT_BYTES
  if (cacheView.getInt32(offset, true) !== days) {
    cacheView.setInt32(offset, days, true)
    cachedDates.write(formatScalar(days, { kind: 'date' }), offset + 4)
  }
  buffer.reserve(MAX_TIMESTAMP_BYTES)
  const { view, length } = buffer
  view.setFloat64(length, cacheView.getFloat64(offset + 4, true), true)
  view.setUint16(length + 8, cacheView.getUint16(offset + 12, true), true)
  buffer.length = length + DATE_LENGTH
}

/** Appends the timestamp `micros`, which must be a safe integer, as `formatScalar` gives it without a time zone. */
export function writeTimestamp(micros: number, buffer: TextBuffer): void {
  const days = Math.floor(micros / MICROS_PER_DAY) | 0
  const microsOfDay = micros - days * MICROS_PER_DAY
  const seconds = (microsOfDay / 1e6) | 0
  const fraction = (microsOfDay - seconds * 1e6) | 0
  const minutes = (seconds / 60) | 0
  const hours = (minutes / 60) | 0
  writeDate(days, buffer)
  const { view, length } = buffer
  view.setInt32(length, LETTER_T | (TIME_FIELDS[hours] << 8), true)
  view.setInt32(length + 4, TIME_FIELDS[minutes - hours * 60], true)
  view.setInt32(length + 7, (TIME_FIELDS[seconds - minutes * 60] & 0xffff) | (POINT << 16), true)
  buffer.length = fraction > 0 ? writeDigits(view, length + 10, fraction, 6) : length + 9
}
