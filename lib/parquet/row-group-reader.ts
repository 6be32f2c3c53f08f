import { sumBy } from '../common/collections.js'
import { mapConcurrently } from '../common/concurrency.js'
import { MiB } from '../common/units.js'
import { type Arena, heap } from './arena.js'
import type { ChunkReader } from './chunk-reader.js'
import type { Column } from './column.js'
import { decodeBlock, encodeBlock, trimDictionary } from './column-spill.js'
import { concatColumns } from './concat.js'
import type { ByteRange } from './footer.js'
import { advanceCursor, type Cursor, START_CURSOR, sliceColumn } from './levels.js'
import { TemporaryFile } from './temporary-file.js'

const DEFAULT_MAX_PAGE_BYTES = 48 * MiB
const CONCURRENT_REMOTE_READS = 8

export interface RowGroupReadOptions {
  /** The rows to read, in order and counted from the start of the row group. No batch crosses two ranges. */
  ranges: ByteRange[]
  /** Passed to `ChunkReader.read`. */
  maxValueBytes: number
  /** The memory for the current pages and dictionaries of all chunks but the largest. At least 48 MiB is used. */
  maxPageBytes?: number
  isRemote: boolean
  /** Holds the batches. The caller may reset it between two of them. */
  arena: Arena
}

export interface ColumnBatch {
  /** The first row, counted from the start of the row group. */
  start: number
  rowCount: number
  /** One for each reader. */
  columns: Column[]
}

/** Serializes `run` with only the dictionary entries that it uses. */
const encodeRun = (run: Column): Uint8Array =>
  encodeBlock({ rowCount: run.rowCount, columns: new Map([[0, trimDictionary(run, heap)]]) }, heap)
const decodeRun = (block: Uint8Array): Column => decodeBlock(block).columns.get(0) as Column

/** Yields the rows of `ranges` from one chunk, in runs of at most one range. */
class RunReader {
  private rangeIndex = 0
  private position = 0
  /** The start and end in the temporary file of each run that has been spilled, last run first. */
  private readonly spilledOffsets: number[] = []
  private run: Column | undefined
  private cursor: Cursor = START_CURSOR

  constructor(
    readonly chunk: ChunkReader,
    private readonly file: TemporaryFile,
    private readonly options: RowGroupReadOptions,
  ) {}

  /** Reads the next run if the current one is used up, and returns the number of rows that `take` can return. */
  async fill(arena: Arena): Promise<number> {
    this.run ??= this.spilledOffsets.length > 0 ? this.readSpilledRun() : await this.readRun(arena)
    return this.run.rowCount - this.cursor.row
  }

  /** Returns the next `rowCount` rows of the current run. */
  take(rowCount: number, arena: Arena): Column {
    const [run, from] = [this.run as Column, this.cursor]
    const to = advanceCursor(run, this.chunk.leaf.maxDef, from, rowCount)
    const isUsedUp = to.row === run.rowCount
    // The rest of the run has to outlive the arena's next reset.
    this.run = isUsedUp ? undefined : from.row === 0 && arena !== heap ? concatColumns([run]) : run
    this.cursor = isUsedUp ? START_CURSOR : to
    return isUsedUp && from.row === 0 ? run : concatColumns([sliceColumn(run, from, to)], arena)
  }

  /** Writes all runs after the first to the temporary file, and frees the chunk's page and dictionary. */
  async spill(): Promise<void> {
    this.run = decodeRun(encodeRun(this.run as Column))
    while (this.rangeIndex < this.options.ranges.length) {
      const { start, end } = this.file.append(encodeRun(await this.readRun(heap)))
      this.spilledOffsets.push(end, start)
    }
    this.spilledOffsets.reverse()
    this.chunk.close()
  }

  private readSpilledRun(): Column {
    const [start, end] = this.spilledOffsets.splice(-2)
    return decodeRun(this.file.read({ start, end }))
  }

  private async readRun(arena: Arena): Promise<Column> {
    const { start, end } = this.options.ranges[this.rangeIndex]
    if (start > this.position) await this.chunk.skip(start - this.position)
    this.position = Math.max(this.position, start)
    const run = await this.chunk.read(end - this.position, arena, this.options.maxValueBytes)
    this.position += run.rowCount
    if (this.position === end) this.rangeIndex++
    return run
  }
}

/** Reads the first run of each reader, and spills those whose pages do not fit in `maxPageBytes`. */
async function spillExcess(readers: RunReader[], options: RowGroupReadOptions): Promise<void> {
  const maxPageBytes = Math.max(options.maxPageBytes ?? 0, DEFAULT_MAX_PAGE_BYTES)
  const bySize = readers.toSorted((a, b) => a.chunk.uncompressedBytes - b.chunk.uncompressedBytes).slice(0, -1)
  if (sumBy(bySize, ({ chunk }) => chunk.uncompressedBytes) <= maxPageBytes) return
  let heldBytes = 0
  let spillsAll = false
  await mapConcurrently(bySize, options.isRemote ? CONCURRENT_REMOTE_READS : 1, async (reader, index) => {
    await reader.fill(heap)
    // Where most chunks will be spilled, holding the few that fit saves little time.
    spillsAll ||= reader.chunk.heldBytes * (bySize.length - index) > 2 * maxPageBytes
    if (spillsAll || heldBytes + reader.chunk.heldBytes > maxPageBytes) await reader.spill()
    else heldBytes += reader.chunk.heldBytes
  })
}

/**
 * Reads `chunks` of one row group side by side, and closes them. A batch is shorter than its range where a chunk has
 * long values. Where the chunks' pages do not fit in memory together, the excess is read through a temporary file.
 */
export async function* readColumnBatches(
  chunks: ChunkReader[],
  options: RowGroupReadOptions,
): AsyncGenerator<ColumnBatch> {
  const { ranges, arena } = options
  const file = new TemporaryFile()
  const readers = chunks.map((chunk) => new RunReader(chunk, file, options))
  try {
    if (ranges.length > 0) await spillExcess(readers, options)
    for (const range of ranges) {
      for (let { start } = range; start < range.end; ) {
        const available = await Promise.all(readers.map((reader) => reader.fill(arena)))
        const rowCount = available.reduce((a, b) => Math.min(a, b), range.end - start)
        yield { start, rowCount, columns: readers.map((reader) => reader.take(rowCount, arena)) }
        start += rowCount
      }
    }
  } finally {
    file.close()
    for (const chunk of chunks) chunk.close()
  }
}
