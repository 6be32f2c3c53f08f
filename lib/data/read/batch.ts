import type { Column } from '../../parquet/column.js'

export interface RowSpan {
  /** The position of the first row in the file. */
  firstRow: number
  rowCount: number
  /** Per row, 0 if it has been deleted. Absent if none has. */
  keep?: Uint8Array
}

export interface Batch extends RowSpan {
  /** The columns by field id, with the levels and physical types of `buildLeaves(target.schema)`. */
  columns: Map<number, Column>
}

/** Rows counted from the start of a row group. `end` is exclusive. */
export interface RowRange {
  start: number
  end: number
}

/** Splits a range into consecutive ranges of at most `maxRowCount` rows. */
export function splitRange({ start, end }: RowRange, maxRowCount: number): RowRange[] {
  return Array.from({ length: Math.ceil((end - start) / maxRowCount) }, (_, index) => ({
    start: start + index * maxRowCount,
    end: Math.min(start + (index + 1) * maxRowCount, end),
  }))
}
