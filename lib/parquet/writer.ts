import { KiB } from '../common/units.js'
import type { StructType } from '../types/type.js'
import { heap } from './arena.js'
import { releaseBuffer } from './buffer-pool.js'
import { type EncodedChunk, encodeChunk } from './chunk-encoder.js'
import { COMPRESSORS, type CodecName } from './codecs.js'
import type { Column } from './column.js'
import type { ByteRange, Footer, RowGroup } from './footer.js'
import {
  CREATED_BY,
  encodeColumnIndex,
  encodeFileEnd,
  encodeOffsetIndex,
  encodeRowGroupMetadata,
  MAGIC,
  type WrittenChunk,
} from './footer-writer.js'
import { buildLeaves, getLeafField, type Leaf } from './schema.js'

export const DEFAULT_COMPRESSION_LEVEL = 1

const STAGING_BYTES = 256 * KiB

export interface Sink {
  /** `bytes` may be reused once the promise settles. */
  write(bytes: Uint8Array): Promise<void>
}

export interface WrittenFooter extends Footer {
  rowGroups: (Omit<RowGroup, 'chunks'> & { chunks: WrittenChunk[] })[]
  size: number
}

/** Streams a Parquet file with page indexes. Columns have the levels and types of `leaves`. */
export class ParquetWriter {
  readonly leaves: Leaf[]
  /** Bytes written so far. */
  size = MAGIC.length
  private readonly queued: Uint8Array[] = [MAGIC]
  private readonly staging = heap.allocateBytes(STAGING_BYTES)
  private writtenRowCount = 0
  private readonly rowGroups: WrittenFooter['rowGroups'] = []

  constructor(
    private readonly sink: Sink,
    private readonly schema: StructType,
    private readonly codec: CodecName = 'zstd',
  ) {
    this.leaves = buildLeaves(schema)
  }

  /** Encodes and writes one row group. `columns` are ordered by leaf index. */
  async writeRowGroup(columns: Column[], level = DEFAULT_COMPRESSION_LEVEL): Promise<void> {
    const compress = await COMPRESSORS[this.codec].load()
    const encode = (leaf: Leaf): EncodedChunk =>
      encodeChunk(columns[leaf.index], leaf, { compress, level, unordered: Boolean(getLeafField(leaf).geometry) }, heap)
    if (columns[0].rowCount > 0) await this.writeChunks(columns[0].rowCount, this.leaves.map(encode))
  }

  /** Writes chunks that were compressed with this writer's codec, and frees their bytes. */
  async writeChunks(rowCount: number, encoded: EncodedChunk[]): Promise<void> {
    const codec = COMPRESSORS[this.codec].id
    const chunks = encoded.map(
      ({ parts, ...chunk }): WrittenChunk => ({ ...chunk, ...this.enqueueParts(parts), codec }),
    )
    await this.flush()
    this.rowGroups.push({ firstRow: this.writtenRowCount, rowCount, chunks })
    this.writtenRowCount += rowCount
  }

  /** Writes the footer. Closing the sink is left to the caller. */
  async close(keyValues = new Map<string, string>()): Promise<WrittenFooter> {
    const enqueueIndex = (index: Uint8Array | undefined): ByteRange | undefined => index && this.enqueueParts([index])
    const chunks = this.rowGroups.flatMap((rowGroup): WrittenChunk[] => rowGroup.chunks)
    for (const chunk of chunks) chunk.columnIndex = enqueueIndex(encodeColumnIndex(chunk))
    for (const chunk of chunks) chunk.offsetIndex = enqueueIndex(encodeOffsetIndex(chunk))
    const { schema, leaves, writtenRowCount: rowCount, rowGroups } = this
    const footer = { schema, leaves, legacyLayouts: [], rowCount, rowGroups, keyValues, createdBy: CREATED_BY }
    const encoded = rowGroups.map((group) => encodeRowGroupMetadata(leaves, group.rowCount, group.chunks))
    this.enqueueParts([encodeFileEnd(footer, encoded)])
    await this.flush()
    return { ...footer, size: this.size }
  }

  private enqueueParts(parts: Uint8Array[]): ByteRange {
    const start = this.size
    for (const part of parts) {
      this.queued.push(part)
      this.size += part.length
    }
    return { start, end: this.size }
  }

  /** Writes the queued parts, coalescing small ones in a reused buffer to reduce garbage collection. */
  private async flush(): Promise<void> {
    let stagedBytes = 0
    for (const part of this.queued.splice(0)) {
      if (stagedBytes > 0 && stagedBytes + part.length > this.staging.length) {
        await this.sink.write(this.staging.subarray(0, stagedBytes))
        stagedBytes = 0
      }
      if (part.length > this.staging.length) await this.sink.write(part)
      else {
        this.staging.set(part, stagedBytes)
        stagedBytes += part.length
      }
      // A part that shares its buffer is in an arena.
      if (part.length === part.buffer.byteLength) releaseBuffer(part)
    }
    if (stagedBytes > 0) await this.sink.write(this.staging.subarray(0, stagedBytes))
  }
}
