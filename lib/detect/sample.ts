import { KiB, MiB } from '../common/units.js'
import { isNumeric, parseCoordinateText } from '../data/convert/coordinates.js'
import { heap } from '../parquet/arena.js'
import { ByteArrayCursor } from '../parquet/byte-array-cursor.js'
import { ChunkReader } from '../parquet/chunk-reader.js'
import type { Column } from '../parquet/column.js'
import type { ParquetFile } from '../parquet/file.js'
import type { RowGroup } from '../parquet/footer.js'
import { decodeNumbers } from '../parquet/numbers.js'
import type { Leaf } from '../parquet/schema.js'
import { getChunkStatistics } from '../parquet/statistics.js'
import { getBaseName } from '../storage/location.js'
import type { ColumnEvidence } from './classify.js'

const GROUPS_PER_FILE = 2
const VALUES_PER_GROUP = 128
/** Sampling of a column stops after this many values if none resembles geometry. */
export const REJECTION_SAMPLE_SIZE = 16
export const BYTE_TYPES = ['binary', 'string', 'fixed', 'geometry', 'geography']

const INITIAL_BATCH_SIZE = 128
const MAX_BATCH_SIZE = 64 * 1024
const WINDOW_BYTES = 64 * KiB
const MAX_VALUE_BYTES = 2 * MiB

export interface CandidateColumn extends ColumnEvidence {
  /** Its numbers are sampled, as it may be a longitude or latitude. */
  numeric: boolean
  /** Text that is neither a number nor a missing value counts as infinity. */
  numbers: number[]
}

/** Returns up to `count` evenly spaced indexes below `total`, including the first and the last. */
export function selectEvenIndexes(total: number, count: number): number[] {
  const indexCount = Math.min(total, count)
  return Array.from({ length: indexCount }, (_, step) => Math.round((step * (total - 1)) / Math.max(indexCount - 1, 1)))
}

/** Returns the row groups of `file` in which `leaf` is not known to be all null or empty. */
export function findRowGroupsWithValues(file: ParquetFile, leaf: Leaf): RowGroup[] {
  return file.rowGroups.filter(({ rowCount, chunks }) => {
    if (rowCount === 0) return false
    const { nullCount, max } = getChunkStatistics(file, leaf, chunks[leaf.index])
    return nullCount !== rowCount && max !== ''
  })
}

/** Yields the batches of a chunk that have values. The batch size doubles, to cross long runs of nulls quickly. */
async function* readBatchesWithValues(
  file: ParquetFile,
  rowGroup: RowGroup,
  leaf: Leaf,
): AsyncGenerator<{ column: Column; firstRow: number }> {
  const reader = new ChunkReader(file, rowGroup, leaf, { windowBytes: WINDOW_BYTES })
  try {
    for (
      let row = 0, batchSize = INITIAL_BATCH_SIZE;
      row < rowGroup.rowCount;
      batchSize = Math.min(2 * batchSize, MAX_BATCH_SIZE)
    ) {
      const column = await reader.read(batchSize, heap, MAX_VALUE_BYTES)
      if (column.values.count > 0) yield { column, firstRow: rowGroup.firstRow + row }
      row += column.rowCount
    }
  } finally {
    reader.close()
  }
}

/**
 * Adds to `column` the first values of the first and last row groups of `file`, or of the others if those have none.
 */
export async function sampleLeaf(file: ParquetFile, leaf: Leaf, column: CandidateColumn): Promise<void> {
  const hasNumbers = column.numeric && isNumeric(leaf)
  if (!hasNumbers && !BYTE_TYPES.includes(leaf.type.kind)) return
  const { counters, numbers } = column
  const countSampled = (): number => counters.sampled + numbers.length
  const initialCount = countSampled()
  const rowGroups = findRowGroupsWithValues(file, leaf)
  const selectedGroups = selectEvenIndexes(rowGroups.length, GROUPS_PER_FILE).map((index) => rowGroups[index])
  for (const rowGroup of new Set([...selectedGroups, ...(column.repeated ? [] : rowGroups)])) {
    const isRejected =
      counters.sampled >= REJECTION_SAMPLE_SIZE && counters.validCounts.size + counters.nearMissCount === 0
    if (countSampled() > initialCount && (isRejected || !selectedGroups.includes(rowGroup))) break
    const targetCount = countSampled() + VALUES_PER_GROUP
    for await (const batch of readBatchesWithValues(file, rowGroup, leaf)) {
      if (hasNumbers) numbers.push(...decodeNumbers(batch.column.values, leaf).subarray(0, VALUES_PER_GROUP))
      else {
        const cursor = new ByteArrayCursor(batch.column, leaf.maxDef)
        const describePosition = (): string =>
          `${column.repeated ? '' : `row ${batch.firstRow + cursor.entry} of `}${getBaseName(file.location)}`
        while (countSampled() < targetCount && cursor.next()) {
          if (cursor.isNull) continue
          counters.add(cursor.bytes, cursor.start, cursor.end, describePosition)
          const number = column.numeric ? parseCoordinateText(cursor.bytes, cursor.start, cursor.end) : null
          if (number !== null) numbers.push(number ?? Number.POSITIVE_INFINITY)
        }
      }
      if (countSampled() > targetCount - VALUES_PER_GROUP / 2) break
    }
  }
  if (countSampled() > initialCount) column.filesSampled++
}
