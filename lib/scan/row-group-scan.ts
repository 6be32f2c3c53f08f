import { MiB } from '../common/units.js'
import { type Batch, type RowRange, splitRange } from '../data/read/batch.js'
import type { DataFileReader } from '../data/read/data-file-reader.js'
import { listFilterFieldIds } from '../expressions/bound-tree.js'
import type { Arena } from '../parquet/arena.js'
import type { Column } from '../parquet/column.js'
import { estimateColumnBytes } from '../parquet/column-size.js'
import { concatColumns } from '../parquet/concat.js'
import type { RowGroup } from '../parquet/footer.js'
import { advanceCursor, START_CURSOR, sliceColumn } from '../parquet/levels.js'
import type { Leaf } from '../parquet/schema.js'
import { takeRows } from '../parquet/take.js'
import { joinRanges, type Span } from './prune.js'
import { findMatchingRows, type RowFilter } from './row-filter.js'

/** Limits a batch by rows too, since rows take many times their encoded size as objects or without a dictionary. */
const MAX_BATCH_ROWS = 32_768
/** Rows times columns. Larger batches of a wide table outlive the young generation, and their garbage accumulates. */
const MAX_BATCH_VALUES = 2 ** 19
const ALL_ROWS = new Int32Array(MAX_BATCH_ROWS).map((_, row) => row)
/**
 * Once the matches in the filter columns exceed this size, the remaining rows are read in one pass with all columns.
 */
export const MAX_KEPT_BYTES = 8 * MiB
/** Decoding a gap of up to this many rows costs less than starting a new batch. */
const MAX_GAP_ROWS = 256

interface RowGroupSource {
  file: DataFileReader
  rowGroup: RowGroup
  leaves: Map<number, Leaf>
}

/** The part of a row group that statistics could not rule out. */
export interface RowGroupScan extends RowGroupSource, RowFilter {
  spans: Span[]
}

/** Some rows, with their columns by field id. */
export interface ColumnBatch {
  rowCount: number
  columns: Map<number, Column>
}

/** Matching rows of one file. */
export interface Matches extends ColumnBatch {
  /** Returns the position in the file of the row at `index`. */
  getFileRow(index: number): number
}

export function readRanges(
  { file, rowGroup }: Omit<RowGroupSource, 'leaves'>,
  fieldIds: number[],
  ranges: RowRange[],
  arena?: Arena,
): AsyncIterable<Batch> | Batch[] {
  const maxRowCount = Math.min(MAX_BATCH_ROWS, Math.ceil(MAX_BATCH_VALUES / fieldIds.length))
  const batchRanges = ranges.flatMap((range) => splitRange(range, maxRowCount))
  return batchRanges.length > 0 ? file.readBatches({ rowGroup, fieldIds, ranges: batchRanges, arena }) : []
}

function takeColumns(
  batch: Batch,
  fieldIds: number[],
  rows: Int32Array,
  leaves: Map<number, Leaf>,
): Map<number, Column> {
  const takeColumn = (column: Column, id: number): Column =>
    rows.length === batch.rowCount ? column : takeRows(column, rows, leaves.get(id) as Leaf)
  return new Map(fieldIds.map((id) => [id, takeColumn(batch.columns.get(id) as Column, id)]))
}

/** Counts the matching rows, stopping once `limit` is reached. Spans whose rows all match are not read. */
export async function countMatches(scan: RowGroupScan, limit: number): Promise<number> {
  const { filter, spans } = scan
  const isKnown = (span: Span): boolean => span.isAllMatching && scan.file.task.deletes.length === 0
  let count = spans.filter(isKnown).reduce((total, { start, end }) => total + end - start, 0)
  for await (const batch of readRanges(
    scan,
    listFilterFieldIds(filter),
    joinRanges(spans.filter((span) => !isKnown(span))),
  )) {
    count += (await findMatchingRows(batch, scan)).length
    if (count >= limit) break
  }
  return count
}

/** Yields at most `limit` matching rows. While matches are few, the other columns are read only at their positions. */
export async function* readMatches(
  scan: RowGroupScan,
  fieldIds: number[],
  limit: number,
  arena?: Arena,
): AsyncGenerator<Matches> {
  if (scan.spans.every((span) => span.isAllMatching)) {
    const maxRowCount = scan.file.task.deletes.length > 0 ? Number.POSITIVE_INFINITY : limit
    const ranges = joinRanges(scan.spans).map(({ start, end }) => ({ start, end: Math.min(end, start + maxRowCount) }))
    yield* readInOnePass({ ...scan, filter: true }, fieldIds, ranges, limit, arena)
    return
  }
  const searchResult = await findMatches(scan, fieldIds, limit)
  yield* readPositions(scan, fieldIds, searchResult.positions, searchResult.keptColumns)
  yield* readInOnePass(scan, fieldIds, searchResult.unsearchedRanges, limit - searchResult.positions.length)
}

async function* readInOnePass(
  scan: RowGroupScan,
  fieldIds: number[],
  ranges: RowRange[],
  limit: number,
  arena?: Arena,
): AsyncGenerator<Matches> {
  const { filter, leaves } = scan
  const filterIds = listFilterFieldIds(filter)
  let remainingCount = limit
  for await (const batch of readRanges(scan, [...fieldIds, ...filterIds], ranges, arena)) {
    const matching = batch.keep || filter !== true ? await findMatchingRows(batch, scan) : ALL_ROWS
    const rows = matching.subarray(0, Math.min(remainingCount, batch.rowCount))
    const getFileRow = (index: number): number => batch.firstRow + rows[index]
    if (rows.length > 0)
      yield { rowCount: rows.length, columns: takeColumns(batch, fieldIds, rows, leaves), getFileRow }
    remainingCount -= rows.length
    if (remainingCount === 0) return
  }
}

interface SearchResult {
  /** The positions of the matching rows in the file. */
  positions: number[]
  /** Their values in the selected columns that the filter also reads. */
  keptColumns: Map<number, Column>
  unsearchedRanges: RowRange[]
}

async function findMatches(scan: RowGroupScan, selectedIds: number[], limit: number): Promise<SearchResult> {
  const fieldIds = listFilterFieldIds(scan.filter)
  const keptIds = fieldIds.filter((id) => selectedIds.includes(id))
  const ranges = joinRanges(scan.spans)
  const positions: number[] = []
  const parts: Map<number, Column>[] = []
  let searchedRowCount = scan.rowGroup.rowCount
  let keptBytes = 0
  for await (const batch of readRanges(scan, fieldIds, ranges)) {
    const rows = (await findMatchingRows(batch, scan)).subarray(0, limit - positions.length)
    if (rows.length === 0) continue
    for (const row of rows) positions.push(batch.firstRow + row)
    const part = takeColumns(batch, keptIds, rows, scan.leaves)
    parts.push(part)
    keptBytes += [...part.values()].reduce((total, column) => total + estimateColumnBytes(column), 8 * rows.length)
    if (positions.length === limit) break
    if (keptBytes <= MAX_KEPT_BYTES) continue
    searchedRowCount = batch.firstRow + batch.rowCount - scan.rowGroup.firstRow
    break
  }
  const concatParts = (id: number): Column =>
    parts.length === 1 ? (parts[0].get(id) as Column) : concatColumns(parts.map((part) => part.get(id) as Column))
  return {
    positions,
    keptColumns: new Map(parts.length > 0 ? keptIds.map((id) => [id, concatParts(id)]) : []),
    unsearchedRanges: ranges.flatMap(({ start, end }) =>
      end > searchedRowCount ? [{ start: Math.max(start, searchedRowCount), end }] : [],
    ),
  }
}

function* toRowRanges(positions: number[], { firstRow }: RowGroup): Generator<RowRange> {
  for (const position of positions) yield { start: position - firstRow, end: position - firstRow + 1 }
}

/** Yields the rows at the ascending `positions` of the file. `keptColumns` has those of their columns already read. */
export async function* readPositions(
  scan: RowGroupSource,
  fieldIds: number[],
  positions: number[],
  keptColumns = new Map<number, Column>(),
): AsyncGenerator<Matches> {
  const unreadIds = fieldIds.filter((id) => !keptColumns.has(id))
  const cursors = new Map([...keptColumns.keys()].map((id) => [id, START_CURSOR]))
  let nextIndex = 0
  for await (const batch of readRanges(
    scan,
    unreadIds,
    joinRanges(toRowRanges(positions, scan.rowGroup), MAX_GAP_ROWS),
  )) {
    const firstIndex = nextIndex
    while (nextIndex < positions.length && positions[nextIndex] < batch.firstRow + batch.rowCount) nextIndex++
    if (nextIndex === firstIndex) continue
    const rows = new Int32Array(nextIndex - firstIndex).map(
      (_, index) => positions[firstIndex + index] - batch.firstRow,
    )
    const columns = takeColumns(batch, unreadIds, rows, scan.leaves)
    for (const [id, column] of keptColumns) {
      const from = cursors.get(id) ?? START_CURSOR
      const to = advanceCursor(column, (scan.leaves.get(id) as Leaf).maxDef, from, rows.length)
      columns.set(id, sliceColumn(column, from, to))
      cursors.set(id, to)
    }
    yield { rowCount: rows.length, columns, getFileRow: (index) => positions[firstIndex + index] }
  }
}
