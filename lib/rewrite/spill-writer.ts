import { asUint8Array } from '../parquet/arena.js'
import type { ByteRange } from '../parquet/footer.js'
import { TemporaryFile } from '../parquet/temporary-file.js'
import type { ObjectWriter } from '../storage/storage.js'
import { getMaxCellBytes, type RewriteOptions } from './options.js'
import { ROW_OVERHEAD_BYTES } from './rows.js'

// A spill object is a sequence of segments, and a segment has one extent per cell, in cell order. An extent is fetched
// by one read. It is a single block, or, if the rewrite has `stagingBytes`, several blocks with a header each.

/** A block's stored and uncompressed length, as 32-bit integers. */
export const BLOCK_HEADER_BYTES = 8

/** The rows that one batch has in one cell. */
export interface SpillBlock {
  stored: Uint8Array
  /** The uncompressed length. */
  length: number
  rowCount: number
}

export interface SpillWriter {
  /** Adds the blocks of one batch, in cell order. A cell without rows has none. */
  writeBatch(blocks: Iterable<SpillBlock | undefined>): Promise<void>
  /** Returns the index of each segment, as `ScatterResult.blockIndexes` describes it. */
  close(): Promise<Float64Array[]>
  abort(): Promise<void>
}

/** Returns the maximum decoded size of an extent with several blocks. A gather cannot split an extent into passes. */
export function getMaxExtentBytes(options: RewriteOptions): number {
  return getMaxCellBytes(options) / 4
}

/** Writes each batch as one segment. */
class DirectSpillWriter implements SpillWriter {
  private readonly segmentIndexes: Float64Array[] = []
  private endOffset = 0

  constructor(private readonly object: ObjectWriter) {}

  async writeBatch(blocks: Iterable<SpillBlock | undefined>): Promise<void> {
    const index: number[] = []
    for (const block of blocks) {
      if (block) await this.object.write(block.stored)
      this.endOffset += block?.stored.length ?? 0
      index.push(this.endOffset, block?.length ?? 0, block?.rowCount ?? 0)
    }
    this.segmentIndexes.push(Float64Array.from(index))
  }

  async close(): Promise<Float64Array[]> {
    await this.object.close()
    return this.segmentIndexes
  }

  abort(): Promise<void> {
    return this.object.abort()
  }
}

interface StagedExtent {
  /** The range of each block in the temporary file. */
  blocks: (ByteRange & { length: number })[]
  length: number
  rowCount: number
}

/** Stages batches in a temporary file and then writes them by cell, so that a cell takes one read for many batches. */
class MergingSpillWriter implements SpillWriter {
  private readonly output: DirectSpillWriter
  private file = new TemporaryFile()
  private stagedBytes = 0
  /** The extents of each cell. */
  private readonly cells: StagedExtent[][] = []

  constructor(
    object: ObjectWriter,
    private readonly maxStagedBytes: number,
    private readonly maxExtentBytes: number,
  ) {
    this.output = new DirectSpillWriter(object)
  }

  async writeBatch(blocks: Iterable<SpillBlock | undefined>): Promise<void> {
    let cell = 0
    for (const block of blocks) {
      this.cells[cell] ??= []
      if (block) this.stageBlock(this.cells[cell], block)
      cell++
    }
    if (this.stagedBytes >= this.maxStagedBytes) await this.flushSegments()
  }

  async close(): Promise<Float64Array[]> {
    await this.flushSegments()
    return this.output.close()
  }

  abort(): Promise<void> {
    this.file.close()
    return this.output.abort()
  }

  private stageBlock(extents: StagedExtent[], { stored, length, rowCount }: SpillBlock): void {
    const last = extents.at(-1)
    if (!last || last.length + length + (last.rowCount + rowCount) * ROW_OVERHEAD_BYTES > this.maxExtentBytes)
      extents.push({ blocks: [], length: 0, rowCount: 0 })
    const extent = extents[extents.length - 1]
    extent.blocks.push({ ...this.file.append(stored), length })
    extent.length += length
    extent.rowCount += rowCount
    this.stagedBytes += stored.length
  }

  /** Removes the first extent of each cell, and yields its bytes. */
  private *readSegment(): Generator<SpillBlock | undefined> {
    for (const extents of this.cells) {
      const extent = extents.shift()
      const parts = extent?.blocks.flatMap((block) => [
        asUint8Array(Int32Array.of(block.end - block.start, block.length)),
        this.file.read(block),
      ])
      yield extent && parts && { stored: Buffer.concat(parts), length: extent.length, rowCount: extent.rowCount }
    }
  }

  private async flushSegments(): Promise<void> {
    while (this.cells.some((extents) => extents.length > 0)) await this.output.writeBatch(this.readSegment())
    this.file.close()
    this.file = new TemporaryFile()
    this.stagedBytes = 0
  }
}

/** Returns a writer to `object`, which merges batches if `options.stagingBytes` is set. */
export function createSpillWriter(object: ObjectWriter, options: RewriteOptions): SpillWriter {
  return options.stagingBytes
    ? new MergingSpillWriter(object, options.stagingBytes, getMaxExtentBytes(options))
    : new DirectSpillWriter(object)
}
