import { sumBy } from '../../common/collections.js'
import { CorruptError, RejectedError } from '../../common/errors.js'
import { MiB } from '../../common/units.js'
import { type Arena, heap } from '../../parquet/arena.js'
import { ChunkReader, getByteRangesForRows } from '../../parquet/chunk-reader.js'
import type { Column } from '../../parquet/column.js'
import { openParquet, type ParquetFile, preloadRanges, type ReadBytes } from '../../parquet/file.js'
import type { RowGroup } from '../../parquet/footer.js'
import { readPageLocations } from '../../parquet/page-index.js'
import { readColumnBatches } from '../../parquet/row-group-reader.js'
import type { Leaf } from '../../parquet/schema.js'
import { isRemote } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import type { Field } from '../../types/type.js'
import { type Conversion, convertColumn, findConversionSources } from '../convert/conversions.js'
import { openTextFile } from '../text/text-file.js'
import { type Batch, type RowRange, splitRange } from './batch.js'
import { type ColumnReader, createColumnReader } from './column-readers.js'
import { assertNoLeafDropped, type LeafMatch, matchFields } from './field-matching.js'
import type { FileScanTask } from './file-scan-task.js'
import { indexLeavesById, type ReadTarget } from './read-target.js'

const DEFAULT_BATCH_BYTES = 16 * MiB
/** The part of a batch that one column of long values may take. Consumers copy and expand those several times. */
const LONG_VALUE_FRACTION = 1 / 8
const LOCAL_PRELOAD_BYTES = 2 * MiB

export interface BatchOptions {
  rowGroup: RowGroup
  /** The field ids of the leaves to read. */
  fieldIds: number[]
  /** In order and without overlap. Default: all rows. */
  ranges?: RowRange[]
  /** The approximate memory limit of one batch. */
  batchBytes?: number
  /** The memory that the caller allocates per row, which counts toward `batchBytes`. */
  bytesPerRow?: number
  /** The memory for the pages being read, if more than the default is available. */
  maxPageBytes?: number
  /** The arena that batches are allocated in. The caller may reset it between batches. */
  arena?: Arena
  /** Reads the row group's chunks, which the caller has preloaded. */
  read?: ReadBytes
}

/** The deletes of one data file. */
export interface Deletes {
  /** The leaves that `computeKeepMask` needs in its batch. */
  fieldIds: number[]
  /** Returns one byte per row of `batch`, 0 if it is deleted, or undefined if no row is. */
  computeKeepMask(batch: Batch): Uint8Array | undefined
}

/** Returns an estimate of the memory that `leaves` of `rowGroup` take once decoded. */
export function estimateDecodedBytes(rowGroup: RowGroup, leaves: Leaf[]): number {
  return leaves.reduce((total, leaf) => {
    const { entryCount, uncompressedBytes, statistics } = rowGroup.chunks[leaf.index]
    const valueCount = entryCount - Math.min(statistics.nullCount ?? 0, entryCount)
    const valueBytes = leaf.width
      ? Math.max(uncompressedBytes, valueCount * Math.min(leaf.width, 4))
      : uncompressedBytes + valueCount * 4
    return total + valueBytes + entryCount * (leaf.maxRep > 0 ? 2 : 1)
  }, 0)
}

/** Reads a Parquet file as the leaf columns of `target`, applying field matching, casts, constants and conversions. */
export class ProjectedFileReader {
  private readonly columnReaders = new Map<number, ColumnReader>()
  private readonly matchLeaf: (target: Leaf) => LeafMatch

  constructor(
    readonly task: FileScanTask,
    readonly target: ReadTarget,
    readonly parquet: ParquetFile,
  ) {
    this.matchLeaf = matchFields(parquet, target)
  }

  /** Returns the file's leaf for `fieldId`, or undefined if the field is missing, constant or converted. */
  findSourceLeaf(fieldId: number): Leaf | undefined {
    if (this.task.constants.has(fieldId) || this.findConversion(fieldId)) return undefined
    const { isExact, source } = this.matchLeaf(this.getTargetLeaf(fieldId))
    return isExact ? source : undefined
  }

  /** Throws if writing the target's leaves would lose values that this file holds for one of the target's fields. */
  assertRewritable(): void {
    const { schema } = this.target
    const isComputed = ({ id }: Field): boolean =>
      this.task.constants.has(id as number) || this.findConversion(id as number) !== undefined
    const fields = schema.fields.filter((field) => !isComputed(field))
    assertNoLeafDropped(this.parquet, { ...this.target, schema: { ...schema, fields } })
  }

  /** Returns the file's leaves that are read to compute `fieldIds`. */
  listSourceLeaves(fieldIds: number[]): Leaf[] {
    return [...new Set(fieldIds.flatMap((id) => this.getColumnReader(id).sources))]
  }

  async *readBatches(options: BatchOptions): AsyncGenerator<Batch> {
    const { rowGroup, batchBytes = DEFAULT_BATCH_BYTES, arena = heap } = options
    const deletes = await this.loadDeletes()
    const fieldIds = [...new Set([...options.fieldIds, ...(deletes?.fieldIds ?? [])])]
    const sources = this.listSourceLeaves(fieldIds)
    const readers = await this.createChunkReaders(sources, options, batchBytes)
    // Each leaf that is filled in rather than read takes an id per row.
    const decodedBytes =
      estimateDecodedBytes(rowGroup, sources) +
      rowGroup.rowCount * (4 * Math.max(fieldIds.length - sources.length, 1) + (options.bytesPerRow ?? 0))
    const batchRowCount = Math.ceil(rowGroup.rowCount / Math.ceil(decodedBytes / batchBytes))

    const ranges = (options.ranges ?? [{ start: 0, end: rowGroup.rowCount }]).flatMap((range) =>
      splitRange(range, batchRowCount),
    )
    const batches = readColumnBatches(readers, {
      ranges,
      maxValueBytes: batchBytes * LONG_VALUE_FRACTION,
      maxPageBytes: options.maxPageBytes,
      isRemote: isRemote(this.task.location),
      arena,
    })
    for await (const { start, rowCount, columns: sourceColumns } of batches) {
      const span = { firstRow: rowGroup.firstRow + start, rowCount }
      const stored = new Map(sources.map((leaf, index) => [leaf, sourceColumns[index]]))
      const batch: Batch = { ...span, columns: new Map() }
      const readColumn = (id: number): void => {
        const columnReader = this.getColumnReader(id)
        const columns = columnReader.sources.map((leaf) => stored.get(leaf) as Column)
        if (!batch.columns.has(id)) batch.columns.set(id, columnReader.read(columns, batch))
      }
      // Deletes come first, so that a conversion does not reject a value in a deleted row.
      deletes?.fieldIds.forEach(readColumn)
      batch.keep = deletes?.computeKeepMask(batch)
      fieldIds.forEach(readColumn)
      yield batch
    }
  }

  /** Returns the deletes that `readBatches` applies. This class applies none. */
  protected async loadDeletes(): Promise<Deletes | undefined> {
    return undefined
  }

  /** Returns a reader for each of `sources`. Their pages are preloaded if they fit in one batch. */
  private async createChunkReaders(
    sources: Leaf[],
    { rowGroup, ranges, read: readPreloaded }: BatchOptions,
    batchBytes: number,
  ): Promise<ChunkReader[]> {
    const isPartial = ranges && (ranges[0]?.start !== 0 || ranges[0].end < rowGroup.rowCount)
    const pages = isPartial ? await readPageLocations(this.parquet, rowGroup, sources) : []
    const byteRanges = sources.flatMap((leaf, index) => {
      const [chunk, pageLocations] = [rowGroup.chunks[leaf.index], pages[index]]
      return pageLocations && ranges ? getByteRangesForRows(chunk, pageLocations, ranges) : [chunk]
    })
    // From a local disk, pages are best read one by one, so that each is still in cache when it is decoded.
    const isRemoteFile = isRemote(this.task.location)
    const canPreload =
      sumBy(byteRanges, ({ start, end }) => end - start) <= (isRemoteFile ? batchBytes : LOCAL_PRELOAD_BYTES)
    const read = readPreloaded ?? (canPreload ? await preloadRanges(this.parquet, byteRanges) : undefined)
    const windowBytes = canPreload ? batchBytes : isRemoteFile ? Math.ceil(batchBytes / sources.length) : 0
    return sources.map(
      (leaf, index) => new ChunkReader(this.parquet, rowGroup, leaf, { pages: pages[index], read, windowBytes }),
    )
  }

  private getTargetLeaf(fieldId: number): Leaf {
    const leaf = indexLeavesById(this.target.schema).get(fieldId)
    if (!leaf)
      throw new RejectedError(
        'COLUMN_NOT_FOUND',
        `Reading ${this.task.location} needs field ${fieldId}, which is not a column of the table.`,
        { file: this.task.location },
      )
    return leaf
  }

  private findConversion(fieldId: number): Conversion | undefined {
    return this.target.conversions?.find((conversion) => conversion.fieldId === fieldId)
  }

  private getColumnReader(fieldId: number): ColumnReader {
    const columnReader = this.columnReaders.get(fieldId) ?? this.buildColumnReader(fieldId)
    this.columnReaders.set(fieldId, columnReader)
    return columnReader
  }

  private buildColumnReader(fieldId: number): ColumnReader {
    const leaf = this.getTargetLeaf(fieldId)
    const conversion = this.findConversion(fieldId)
    const sources = conversion ? findConversionSources(conversion, this.parquet, this.target) : []
    if (!conversion || sources.length === 0)
      return createColumnReader(this.task, this.matchLeaf(leaf), leaf, this.target.losses)
    const { location } = this.task
    return {
      sources,
      read: (columns, { firstRow, keep }) =>
        convertColumn(
          conversion,
          columns.map((column, index) => ({ leaf: sources[index], column })),
          leaf,
          { location, firstRow },
          keep,
        ),
    }
  }
}

/** Reads the footer of the file of `task`. Throws unless it is text, or Parquet with the expected row count. */
export async function openTaskFile(storage: Storage, task: FileScanTask): Promise<ParquetFile> {
  if (task.text) return openTextFile(storage, task, task.text)
  if (task.format && task.format !== 'PARQUET') {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `${task.location} is in ${task.format} format. geoberg reads Parquet data files only.`,
      { file: task.location },
    )
  }
  const parquet = await openParquet(storage, task)
  if (parquet.rowCount !== task.rows) {
    throw new CorruptError(
      'FILE_CHANGED',
      `${task.location} has ${parquet.rowCount} rows, but its table says ${task.rows}. It has been changed.`,
      { file: task.location },
    )
  }
  return parquet
}
