import { sumBy } from '../../common/collections.js'
import { MiB } from '../../common/units.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { TAIL_BYTES } from '../../parquet/file.js'
import { createSpatialPredicate } from '../../scan/filter.js'
import { createProjection } from '../../scan/projection.js'
import { TableScan } from '../../scan/table-scan.js'
import type { TableView } from '../../scan/table-view.js'
import { createBboxWindow } from '../../scan/window.js'
import { createOverlayStorage } from '../../storage/overlay.js'
import type { Storage } from '../../storage/storage.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { selectEvenly } from './sample.js'

/** A query that may read more than this is measured on an even selection of its files, and scaled by their size. */
const MAX_MEASURED_BYTES = 512 * MiB

/** The stored files that a layout describes. */
export interface LayoutSource {
  view: TableView
  column: GeometryColumn
  /** Whether a query of the layout uses statistics. */
  prune: boolean
}

/**
 * Returns the bytes that a query of `window` with the default columns and no cached footer reads from `source`.
 * `maxBytes` is their upper bound.
 */
export async function measureBytesRead(
  storage: Storage,
  { view, column, prune }: LayoutSource,
  window: BoundingBox,
  maxBytes: number,
): Promise<number> {
  const filter = createSpatialPredicate(view, column, createBboxWindow(window, column))
  const request = { filter, prune, limit: Number.POSITIVE_INFINITY, invalid: 'null' } as const
  const candidates = (await new TableScan(storage, view, request).listCandidateFiles()).map(({ entry }) => entry)
  // Opening a small file reads all of it.
  const smallFileBytes = sumBy(candidates, ({ size }) => (size <= TAIL_BYTES ? size : 0))
  const largeFiles = candidates.filter(({ size }) => size > TAIL_BYTES)
  if (largeFiles.length === 0) return smallFileBytes
  const files = selectEvenly(largeFiles, Math.ceil((largeFiles.length * MAX_MEASURED_BYTES) / maxBytes))
  // Each storage has its own cache.
  const scan = new TableScan(createOverlayStorage(storage), { ...view, files }, request)
  for await (const _batch of scan.readMatches(createProjection(view.target.schema, view.defaultColumns).fieldIds));
  return smallFileBytes + Math.round((scan.stats.bytesRead * sumBy(largeFiles, ({ size }) => size)) / scan.stats.bytes)
}
