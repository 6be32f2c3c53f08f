import { CorruptError } from '../common/errors.js'
import { type ParquetFile, preloadRanges } from './file.js'
import type { ByteRange, RowGroup } from './footer.js'
import type { Leaf } from './schema.js'
import { getTrustedBounds, type Statistics } from './statistics.js'
import { readColumnIndex, readOffsetIndex } from './thrift-structs.js'

/** A data page with its header. Rows count from the start of the row group. */
export interface PageLocation extends ByteRange {
  firstRow: number
  rowCount: number
}

export interface PageStatistics extends Statistics {
  allNull: boolean
}

/** Keyed by the footer's own range objects, so an index lives as long as its open file. */
const indexCache = new WeakMap<ByteRange, unknown>()

async function readIndexes<T>(
  file: ParquetFile,
  ranges: (ByteRange | undefined)[],
  parse: (bytes: Uint8Array, position: number) => T,
): Promise<(T | undefined)[]> {
  const missing = ranges.filter((range): range is ByteRange => range !== undefined && !indexCache.has(range))
  const read = await preloadRanges(file, missing)
  for (const range of missing) {
    const bytes = await read(range.start, range.end)
    try {
      indexCache.set(range, parse(bytes, ranges.indexOf(range)))
    } catch (cause) {
      throw new CorruptError(
        'CORRUPT_DATA_FILE',
        `${file.location} has a corrupt page index at offset ${range.start}.`,
        { file: file.location, cause },
      )
    }
  }
  return ranges.map((range) => range && (indexCache.get(range) as T))
}

/** Reads the offset index of each of `leaves`. An item is undefined if the chunk has none. */
export function readPageLocations(
  file: ParquetFile,
  rowGroup: RowGroup,
  leaves: Leaf[],
): Promise<(PageLocation[] | undefined)[]> {
  const ranges = leaves.map((leaf) => rowGroup.chunks[leaf.index].offsetIndex)
  return readIndexes(file, ranges, (bytes) =>
    readOffsetIndex(bytes).map(({ offset, compressedSize, firstRow }, index, pages): PageLocation => {
      const rowCount = (pages[index + 1]?.firstRow ?? rowGroup.rowCount) - firstRow
      if (!(rowCount >= 0 && compressedSize > 0) || (index === 0 && firstRow !== 0))
        throw new RangeError('Pages are out of order.')
      return { start: offset, end: offset + compressedSize, firstRow, rowCount }
    }),
  )
}

/** Reads the column index of each of `leaves`, with one item per page. An item is undefined if the chunk has none. */
export function readPageStatistics(
  file: ParquetFile,
  rowGroup: RowGroup,
  leaves: Leaf[],
): Promise<(PageStatistics[] | undefined)[]> {
  const ranges = leaves.map((leaf) => rowGroup.chunks[leaf.index].columnIndex)
  return readIndexes(file, ranges, (bytes, position) => {
    const { nullPages, minValues, maxValues, nullCounts } = readColumnIndex(bytes)
    return nullPages.map((allNull, page): PageStatistics => {
      const raw = { min: minValues[page], max: maxValues[page] }
      const nullCount = nullCounts[page] >= 0 ? nullCounts[page] : undefined
      return { allNull, nullCount, ...(allNull ? {} : getTrustedBounds(raw, leaves[position], file.createdBy)) }
    })
  })
}
