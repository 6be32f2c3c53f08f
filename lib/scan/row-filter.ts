import type { Batch } from '../data/read/batch.js'
import type { Filter } from '../expressions/bound-tree.js'
import { applyFilter, type RowInput } from '../expressions/row-evaluator.js'
import type { GeometryColumn } from '../table/geometry-column.js'

export interface RowFilter {
  /** What statistics leave to be tested. */
  filter: Filter
  /** Is called once for each invalid geometry that is tested, with its row in the file. */
  onInvalid(column: GeometryColumn, row: number, problem: string, value: Uint8Array): void
}

/** Returns one byte per row of `batch`: 1 if it is not deleted and matches `filter`, and otherwise 0. */
export async function computeMatchMask(batch: Batch, { filter, onInvalid }: RowFilter): Promise<Uint8Array> {
  const keep = batch.keep?.slice() ?? new Uint8Array(batch.rowCount).fill(1)
  const reported = new Set<string>()
  const reportInvalid: RowInput['onInvalid'] = (column, { entry, bytes, start, end }, problem) => {
    // Several predicates may test one value.
    const key = `${column.fieldId}.${entry}`
    if (!reported.has(key)) onInvalid(column, batch.firstRow + entry, problem, bytes.subarray(start, end))
    reported.add(key)
  }
  await applyFilter(filter, { columns: batch.columns, onInvalid: reportInvalid }, keep)
  return keep
}

/** Returns the indexes of the rows of `batch` that are not deleted and match `rowFilter`. */
export async function findMatchingRows(batch: Batch, rowFilter: RowFilter): Promise<Int32Array> {
  const keep = await computeMatchMask(batch, rowFilter)
  const rows = new Int32Array(batch.rowCount)
  let count = 0
  for (let row = 0; row < keep.length; row++) if (keep[row]) rows[count++] = row
  return rows.subarray(0, count)
}
