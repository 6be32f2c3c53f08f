import { heap } from '../../../parquet/arena.js'
import { ABSENT, type ByteText, type Cells, createAbsentCells } from '../cells.js'

/** Parsed CSV, as the range of each field in `text`. A blank line is a record too. */
export class CsvRecords {
  /** The start and end of each field. */
  private ranges = heap.allocateInts(1024)
  private rangeCount = 0
  /** For each record and for the end of the last, its index in `ranges`. */
  private readonly rangeIndexes = [0]
  /** For each record and for the end of the last, the number of lines before it. */
  readonly lineOffsets = [0]
  /** The length of the text that the records take. */
  length = 0
  /** The index of the first record with a malformed or unclosed quote. */
  malformedIndex: number | undefined

  constructor(readonly text: ByteText) {}

  get count(): number {
    return this.rangeIndexes.length - 1
  }

  addField(start: number, end: number): void {
    if (this.rangeCount === this.ranges.length) {
      const larger = heap.allocateInts(4 * this.rangeCount)
      larger.set(this.ranges)
      this.ranges = larger
    }
    this.ranges[this.rangeCount++] = start
    this.ranges[this.rangeCount++] = end
  }

  /** Ends a record at the offset `end`, which has `lineCount` lines before it. */
  endRecord(end: number, lineCount: number): void {
    this.length = end
    this.rangeIndexes.push(this.rangeCount)
    this.lineOffsets.push(lineCount)
  }

  getFieldCount(record: number): number {
    return (this.rangeIndexes[record + 1] - this.rangeIndexes[record]) / 2
  }

  /** Returns the fields of `record` as byte strings. */
  listFields(record: number): string[] {
    return Array.from({ length: this.getFieldCount(record) }, (_, field) => {
      const index = this.rangeIndexes[record] + 2 * field
      return this.text.bytes.toString('latin1', this.ranges[index], this.ranges[index + 1])
    })
  }

  /**
   * Returns whether `record`, from `firstField` on, is a blank line or has only empty fields, like the unused rows of a
   * spreadsheet.
   */
  isBlank(record: number, firstField = 0): boolean {
    const { ranges } = this
    const start = this.rangeIndexes[record] + 2 * firstField
    const end = this.rangeIndexes[record + 1]
    if (end - start === 2) return /^[ \t]*$/.test(this.text.slice(ranges[start], ranges[start + 1]))
    for (let index = start; index < end; index += 2) if (ranges[index] < ranges[index + 1]) return false
    return true
  }

  /** Returns the indexes of the records that are not blank. With `keepsEmptyRecords`, only a blank line is left out. */
  listRows(keepsEmptyRecords = false): number[] {
    const rows: number[] = []
    for (let record = 0; record < this.count; record++)
      if ((keepsEmptyRecords && this.getFieldCount(record) > 1) || !this.isBlank(record)) rows.push(record)
    return rows
  }

  /** Returns the field at `fieldIndex` of each of `rows`. It is absent if the record lacks it, or it equals `nullText`. */
  getCells(rows: number[], fieldIndex: number, nullText: string | undefined): Cells {
    const { text, ranges, rangeIndexes } = this
    const cells = createAbsentCells(text, rows.length)
    const nullLength = nullText?.length ?? -1
    for (let row = 0; row < rows.length; row++) {
      const index = rangeIndexes[rows[row]] + 2 * fieldIndex
      if (index >= rangeIndexes[rows[row] + 1]) continue
      const start = ranges[index]
      const end = ranges[index + 1]
      const isNull = end - start === nullLength && (nullLength === 0 || text.slice(start, end) === nullText)
      cells.starts[row] = isNull ? ABSENT : start
      cells.ends[row] = end
    }
    return cells
  }
}
