import { sumBy } from '../../common/collections.js'
import type { Arena } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import { estimateColumnBytes } from '../../parquet/column-size.js'
import { concatColumns } from '../../parquet/concat.js'
import type { RowBatch } from '../../scan/row-stream.js'

export interface BatchGroup {
  batches: RowBatch[]
  rowCount: number
  /** True for a last group that reaches neither minimum. */
  isRemainder: boolean
}

/** Groups `batches` until they reach `minRowCount` or `minSizeBytes`, for formats with overhead per batch. */
export async function* groupBatches(
  batches: AsyncIterable<RowBatch>,
  minRowCount: number,
  minSizeBytes: number,
): AsyncGenerator<BatchGroup> {
  const pending: RowBatch[] = []
  let [rowCount, sizeBytes] = [0, 0]
  for await (const batch of batches) {
    pending.push(batch)
    rowCount += batch.rowCount
    sizeBytes += sumBy(batch.columns, estimateColumnBytes)
    if (rowCount < minRowCount && sizeBytes < minSizeBytes) continue
    yield { batches: pending.splice(0), rowCount, isRemainder: false }
    rowCount = sizeBytes = 0
  }
  if (pending.length > 0) yield { batches: pending, rowCount, isRemainder: true }
}

/** Returns the column `leafIndex` of all `batches`, copied to `arena` if there are several. */
export function joinColumn(batches: RowBatch[], leafIndex: number, arena: Arena): Column {
  const parts = batches.map(({ columns }) => columns[leafIndex])
  return parts.length === 1 ? parts[0] : concatColumns(parts, arena)
}
