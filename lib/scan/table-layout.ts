import { sumBy } from '../common/collections.js'
import { KiB } from '../common/units.js'
import { estimateDecodedBytes } from '../data/read/projected-file-reader.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { collectStoredInvalidValues } from '../data/statistics/find-invalid-values.js'
import { FooterBounds } from '../data/statistics/footer-bounds.js'
import { InvalidValueCollector } from '../data/statistics/invalid-values.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import { coalesceRanges, type ParquetFile } from '../parquet/file.js'
import type { RowGroup } from '../parquet/footer.js'
import { LARGE_PAGE_BYTES } from '../parquet/large-page.js'
import type { Leaf } from '../parquet/schema.js'
import type { Context } from '../table/context.js'
import { isManagedDataFile } from '../table/file-names.js'
import { pruneFiles } from './file-pruning.js'
import { bindFilter } from './filter.js'
import { selectGeometryColumn } from './geometry-selection.js'
import { openFiles } from './open-files.js'
import { MAX_KEPT_BYTES } from './row-group-scan.js'
import { loadTableView } from './table-view.js'

/** A large page is streamed from its start, so the bytes that were read ahead with its header are fetched twice. */
const LARGE_PAGE_REFETCH_BYTES = 64 * KiB

export interface BoundedRows {
  rowCount: number
  sizeBytes: number
  /**
   * The bounding box that a query prunes on, which may wrap around the antimeridian. Without one, every query reads
   * these rows unless `hasNoBounds` is set.
   */
  bbox?: BoundingBox
}

interface RowGroupLayout extends BoundedRows {
  /** The most bytes that a query of the default columns fetches for it, once its file is open. */
  readBytes: number
  /** If more than this fraction of its rows match, a query reads it in two passes. Absent if that cannot happen. */
  twoPassFraction?: number
  /** It has only null, empty or invalid values, and so intersects no window. */
  hasNoBounds: boolean
}

export interface FileLayout extends BoundedRows {
  location: string
  /** The most bytes that a query fetches to open the file: its tail, and the values that verify its statistics. */
  openBytes: number
  rowGroups: RowGroupLayout[]
}

export interface LayoutOptions {
  table: string
  snapshot?: bigint
  geometry?: string
  /** Files whose partition values or statistics rule out a matching row are omitted. */
  where?: string | string[]
}

/**
 * Returns the most bytes that a window query fetches for `rowGroup`: the geometry's chunks, then those of the other
 * selected leaves, and the page indexes. A request that starts at or after `tailStart` is served with the footer.
 */
function computeReadBytes(parquet: ParquetFile, rowGroup: RowGroup, leafSets: Leaf[][], tailStart: number): number {
  const { chunks } = rowGroup
  const requests = [
    ...leafSets.map((leaves) => leaves.map(({ index }) => chunks[index])),
    chunks.flatMap(({ offsetIndex }) => offsetIndex ?? []),
    chunks.flatMap(({ columnIndex }) => columnIndex ?? []),
  ].flatMap((ranges) => coalesceRanges(parquet, ranges))
  const maxLargePageCount = sumBy(leafSets.flat(), ({ index }) =>
    Math.floor(chunks[index].uncompressedBytes / LARGE_PAGE_BYTES),
  )
  return (
    sumBy(requests, ({ start, end }) => (start < tailStart ? end - start : 0)) +
    maxLargePageCount * LARGE_PAGE_REFETCH_BYTES
  )
}

/** Returns the `twoPassFraction` of `rowGroup`. With an offset index, a second pass skips the pages of the first. */
function computeTwoPassFraction(rowGroup: RowGroup, geometryLeaves: Leaf[]): number | undefined {
  const positionBytes = rowGroup.rowCount * Float64Array.BYTES_PER_ELEMENT
  const fraction = MAX_KEPT_BYTES / (estimateDecodedBytes(rowGroup, geometryLeaves) + positionBytes)
  return fraction < 1 && rowGroup.chunks.some(({ offsetIndex }) => !offsetIndex) ? fraction : undefined
}

/** Returns the trusted bounding box of each file, from its manifest entry, and of each row group, from its footer. */
export async function readTableLayout(context: Context, options: LayoutOptions): Promise<FileLayout[]> {
  const view = await loadTableView(context, options.table, options.snapshot)
  const column = selectGeometryColumn(view.geometry, options.geometry)
  const candidates = await pruneFiles(context.storage, view, await bindFilter(view, options.where))
  const files = candidates.map(({ entry }) => entry)
  const layouts: FileLayout[] = []
  const { schema } = view.target
  const selected = { ...schema, fields: schema.fields.filter(({ name }) => view.defaultColumns.includes(name)) }
  const otherIds = [...indexLeavesById(selected).keys()].filter((id) => id !== column.fieldId)
  for await (const { entry, file } of openFiles(context.storage, view, files, { isUncached: true })) {
    const { parquet } = file
    const tailStart = parquet.size - parquet.bytesRead
    const leafSets = [[column.fieldId], otherIds].map((fieldIds) => file.listSourceLeaves(fieldIds))
    const footerBounds = new FooterBounds(file, column, view.metadata['table-uuid'])
    await footerBounds.verifyCovering()
    if (isManagedDataFile(view.metadata['table-uuid'], entry.location))
      await collectStoredInvalidValues(file, view.target, column, new InvalidValueCollector(view.metadata))
    const rowGroups = parquet.rowGroups.map((rowGroup) => {
      const bounds = footerBounds.getRowGroupBounds(rowGroup)
      const sizeBytes = rowGroup.chunks.reduce((total, { start, end }) => total + end - start, 0)
      return {
        rowCount: rowGroup.rowCount,
        sizeBytes,
        readBytes: computeReadBytes(parquet, rowGroup, leafSets, tailStart),
        twoPassFraction: computeTwoPassFraction(rowGroup, leafSets[0]),
        bbox: bounds?.bbox,
        hasNoBounds: bounds !== undefined && !bounds.bbox,
      }
    })
    const bbox = entry.bboxes[view.geometry.indexOf(column)]
    layouts.push({
      location: entry.location,
      rowCount: entry.rows,
      sizeBytes: parquet.size,
      openBytes: parquet.bytesRead,
      bbox,
      rowGroups,
    })
    context.onProgress({ step: 'reading footers', done: layouts.length, total: files.length })
  }
  return layouts
}
