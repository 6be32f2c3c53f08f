import { ConflictError, NotFoundError } from '../../common/errors.js'
import { type BoundingBox, unionBboxes } from '../../geometry/bounding-box.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getSnapshot } from '../../iceberg/snapshots.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { SOURCE_INDEX_KEY } from '../../table/source-index/source-index.js'
import type { DataFileReader } from '../read/data-file-reader.js'
import type { FileScanTask } from '../read/file-scan-task.js'
import { indexLeavesById } from '../read/read-target.js'
import { summarizeGeometry } from './bbox-values.js'
import { FooterBounds } from './footer-bounds.js'
import { computeRowBounds } from './row-bounds.js'

/** The Havasu bounds of one file, by field id. */
export type HavasuBounds = Map<number, BoundingBox>

/** Returns the geometry columns that can have Havasu bounds, which are those without a native type. */
export function listTaggedColumns(metadata: TableMetadata): GeometryColumn[] {
  return getGeometryColumns(metadata).filter(({ native }) => !native)
}

/** Returns the bounds of `columns` in `file`: from its footer where that can be trusted, and otherwise from its values. */
export async function computeFileBounds(
  file: DataFileReader,
  columns: GeometryColumn[],
  tableUuid: string,
): Promise<HavasuBounds> {
  const bounds: HavasuBounds = new Map()
  for (const column of columns) {
    const { fieldId } = column
    const leaf = indexLeavesById(file.target.schema).get(fieldId) as Leaf
    const addBbox = (bbox: BoundingBox | undefined): void => {
      if (bbox) bounds.set(fieldId, unionBboxes(bounds.get(fieldId), bbox))
    }
    const footerBounds = new FooterBounds(file, column, tableUuid)
    await footerBounds.verifyCovering({ isExhaustive: true })
    for (const rowGroup of file.parquet.rowGroups) {
      const stored = footerBounds.getRowGroupBounds(rowGroup)
      // Havasu bounds cannot wrap around the antimeridian.
      if (stored && (!stored.bbox || stored.bbox.xmin <= stored.bbox.xmax)) {
        addBbox(stored.bbox)
        continue
      }
      for await (const batch of file.readBatches({ rowGroup, fieldIds: [fieldId] })) {
        addBbox(summarizeGeometry(computeRowBounds(batch.columns.get(fieldId) as Column, leaf, column)).bbox)
      }
    }
  }
  return bounds
}

/** Returns whether `error` shows that the in-place file of `task` was changed or removed in its source. */
export function isSourceChangedError(error: unknown, task: FileScanTask): boolean {
  return task.version !== undefined && (error instanceof NotFoundError || error instanceof ConflictError)
}

/** Returns the summary of a snapshot that changes only Havasu bounds, and so keeps the current source index. */
export function buildBoundsSummary(metadata: TableMetadata): Record<string, string> {
  const sourceIndex = getSnapshot(metadata)?.summary?.[SOURCE_INDEX_KEY]
  return { 'geoberg.job': 'havasu-bounds', ...(sourceIndex && { [SOURCE_INDEX_KEY]: sourceIndex }) }
}
