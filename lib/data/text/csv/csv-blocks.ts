import { formatCount, formatSize } from '../../../common/units.js'
import { createRecordError } from '../record-error.js'
import { MAX_RECORD_BYTES, SPLIT_BYTES } from '../text-format.js'
import { assertUtf8, type TextReader } from '../text-reader.js'
import { type CsvSyntax, parseRecords } from './csv-parser.js'
import type { CsvRecords } from './csv-records.js'

export interface CsvBlock {
  start: number
  end: number
  line: number
  records: CsvRecords
}

/** Yields the records from the offset `start`, which is on `line`, in blocks. Throws for a malformed quote. */
export async function* readBlocks(
  reader: TextReader,
  syntax: CsvSyntax,
  start: number,
  line: number,
): AsyncGenerator<CsvBlock> {
  const { location } = reader
  for (let requestedBytes = SPLIT_BYTES, isComplete = false; !isComplete; ) {
    const bytes = await reader.readBytes(start, start + requestedBytes)
    isComplete = bytes.length < requestedBytes
    const records = parseRecords(bytes, syntax, isComplete)
    const { length, malformedIndex, lineOffsets } = records
    assertUtf8(bytes.subarray(0, length), location, line)
    if (malformedIndex !== undefined) {
      const problem = 'a quoted field is not closed, or has text after its closing quote'
      throw createRecordError(location, line + lineOffsets[malformedIndex], problem, {
        fix: 'Write a quote inside a quoted field twice.',
      })
    }
    if (length > 0) yield { start, end: start + length, line, records }
    else if (requestedBytes >= MAX_RECORD_BYTES && !isComplete) {
      const problem = `a quote is not closed, or the record is over the limit of ${formatSize(MAX_RECORD_BYTES)}`
      throw createRecordError(location, line, problem, { code: 'LIMIT_EXCEEDED' })
    }
    start += length
    line += lineOffsets[records.count]
    requestedBytes = length > 0 ? SPLIT_BYTES : 4 * requestedBytes
  }
}

interface ExpectedFields {
  location: string | undefined
  fieldCount: number
  /** Whether a catalog gives `fieldCount`. As in Hive, missing fields are then null. */
  isDeclared: boolean
}

/** Throws if one of `rows`, which are records of `block`, lacks a field or has a value beyond the last column. */
export function assertFieldCounts({ records, line }: CsvBlock, rows: number[], expected: ExpectedFields): void {
  const { location, fieldCount, isDeclared } = expected
  const row = rows.find((record) => {
    const count = records.getFieldCount(record)
    return count < fieldCount ? !isDeclared : count > fieldCount && !records.isBlank(record, fieldCount)
  })
  if (row === undefined) return
  const problem = `the record has ${formatCount(records.getFieldCount(row), 'field')}, but the ${isDeclared ? 'table' : 'header'} has ${fieldCount}`
  throw createRecordError(location, line + records.lineOffsets[row], problem, {
    fix: isDeclared
      ? 'Add the missing columns in Glue or, if fields are quoted, use OpenCSVSerde.'
      : 'Quote fields that contain the delimiter, and remove any title above the header or note below the data.',
  })
}
