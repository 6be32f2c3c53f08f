import { sumBy } from '../common/collections.js'
import { MiB } from '../common/units.js'
import type { Batch } from '../data/read/batch.js'
import { type DataFileReader, openDataFile } from '../data/read/data-file-reader.js'
import { getStoredFieldIds } from '../data/write/row-group-encoder.js'
import type { Arena } from '../parquet/arena.js'
import type { Column, Values } from '../parquet/column.js'
import { preloadRanges, type ReadBytes } from '../parquet/file.js'
import type { ByteRange, RowGroup } from '../parquet/footer.js'
import { takeRows } from '../parquet/take.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { countLeaf, type RewriteCounters } from './counters.js'
import { computeAddedBytes, getMaxDefinitionLevel, ROW_OVERHEAD_BYTES, type Rows } from './rows.js'
import type { FileGroup, RewriteTarget, Slice } from './types.js'

const PREFETCHED_FOOTERS = 8
const MAX_PRELOAD_BYTES = 16 * MiB

/** Returns the maximum size of the row groups that are fetched together. */
export function getMaxPreloadBytes(partBytes: number): number {
  return Math.min(partBytes / 2, MAX_PRELOAD_BYTES)
}

function removeDeletedRows(
  { rowCount, columns, keep }: Batch,
  target: RewriteTarget,
  fieldIds: number[],
  arena: Arena,
): Rows {
  const liveRows = keep && new Int32Array(rowCount).map((_, row) => row).filter((row) => keep[row])
  const getLiveColumn = (id: number): Column => {
    const column = columns.get(id) as Column
    return liveRows ? takeRows(column, liveRows, { maxDef: getMaxDefinitionLevel(target, id) }, arena) : column
  }
  return { rowCount: liveRows?.length ?? rowCount, columns: new Map(fieldIds.map((id) => [id, getLiveColumn(id)])) }
}

/** Yields the open file of each slice. On S3 it prefetches footers, to avoid one round trip per small file. */
async function* openFilesInOrder(
  storage: Storage,
  target: RewriteTarget,
  group: FileGroup,
  slices: Slice[],
): AsyncGenerator<[DataFileReader, Slice]> {
  const pendingFiles = new Map<number, Promise<DataFileReader>>()
  const prefetchCount = isRemote(group.files[0].location) ? PREFETCHED_FOOTERS : 0
  for (const [index, slice] of slices.entries()) {
    for (let next = index + pendingFiles.size; next <= Math.min(index + prefetchCount, slices.length - 1); next++) {
      const file = openDataFile(storage, group.files[slices[next].file], target)
      // A rejection is thrown when this file is awaited.
      file.catch(() => {})
      pendingFiles.set(next, file)
    }
    yield [await (pendingFiles.get(index) as Promise<DataFileReader>), slice]
    pendingFiles.delete(index)
  }
}

/** Yields each of `rowGroups`. On S3, neighbors of at most `maxBytes` in all are preloaded, which takes one request. */
async function* preloadRowGroups(
  file: DataFileReader,
  rowGroups: RowGroup[],
  fieldIds: number[],
  maxBytes: number,
): AsyncGenerator<{ rowGroup: RowGroup; read?: ReadBytes }> {
  const leaves = file.listSourceLeaves(fieldIds)
  const listChunks = ({ chunks }: RowGroup): ByteRange[] => leaves.map(({ index }) => chunks[index])
  const canPreload = isRemote(file.task.location) && !file.task.text
  const runs: RowGroup[][] = []
  let runBytes = Number.POSITIVE_INFINITY
  for (const rowGroup of rowGroups) {
    const sizeBytes = sumBy(listChunks(rowGroup), ({ start, end }) => end - start)
    if (!canPreload || runBytes + sizeBytes > maxBytes) {
      runs.push([])
      runBytes = 0
    }
    runs[runs.length - 1].push(rowGroup)
    runBytes += sizeBytes
  }
  for (const run of runs) {
    const read = run.length > 1 ? await preloadRanges(file.parquet, run.flatMap(listChunks)) : undefined
    for (const rowGroup of run) yield { rowGroup, read }
  }
}

export interface ReadRowsOptions {
  target: RewriteTarget
  group: FileGroup
  slices: Slice[]
  /** The approximate maximum size of one part of a batch. */
  partBytes: number
  /** A batch is yielded once it has this many bytes. */
  batchBytes: number
  counters: RewriteCounters
  arena: Arena
}

/** Yields the live rows of `options.slices` in batches. The arena is reset when the next batch is requested. */
export async function* readBatches(storage: Storage, options: ReadRowsOptions): AsyncGenerator<Rows[]> {
  const { target, partBytes, counters, arena } = options
  const fieldIds = getStoredFieldIds(target)
  let parts: Rows[] = []
  let sizeBytes = 0
  const counted = new Map<Values, number>()
  arena.used = 0
  for await (const [file, { fromRow, toRow }] of openFilesInOrder(storage, target, options.group, options.slices)) {
    file.assertRewritable()
    const rowGroups = file.parquet.rowGroups.filter(({ firstRow }) => firstRow >= fromRow && firstRow < toRow)
    for await (const { rowGroup, read } of preloadRowGroups(file, rowGroups, fieldIds, getMaxPreloadBytes(partBytes))) {
      for await (const part of file.readBatches({
        rowGroup,
        read,
        fieldIds,
        batchBytes: partBytes,
        bytesPerRow: ROW_OVERHEAD_BYTES,
        maxPageBytes: arena.capacity / 2,
        arena,
      })) {
        const rows = removeDeletedRows(part, target, fieldIds, arena)
        counters.rowsRead += part.rowCount
        for (const [id, { entryCount, values }] of rows.columns) countLeaf(counters, id, entryCount, values.count)
        if (rows.rowCount > 0) parts.push(rows)
        sizeBytes += computeAddedBytes(rows, counted)
        if (sizeBytes < options.batchBytes) continue
        if (parts.length > 0) yield parts
        parts = []
        counted.clear()
        sizeBytes = arena.used = 0
      }
    }
  }
  if (parts.length > 0) yield parts
}
