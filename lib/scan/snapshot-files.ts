import type { FileScanTask } from '../data/read/file-scan-task.js'
import { planFiles, UNPINNED } from '../data/read/plan-files.js'
import { getManifestBbox } from '../data/statistics/manifest-bbox.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import type { LiveFile } from '../iceberg/data-file.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import type { Leaf } from '../parquet/schema.js'
import type { Storage } from '../storage/storage.js'
import { areBoundsVerified } from '../table/bounds-trust.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { MetricsCollector } from './file-metrics.js'

/** A file scan task with its manifest entry. Column statistics are omitted, to bound the memory of a large table. */
export interface SnapshotFile extends LiveFile, FileScanTask {
  /** For each geometry column, the result of `getManifestBbox`. */
  bboxes: (BoundingBox | undefined)[]
  /** Whether `pinVersions` has looked up `version`, which it does when the file is first read. */
  isVersionResolved?: boolean
}

/**
 * Returns the data files of `snapshotId`, each with its bounding box for every column of `geometry`. The metrics of
 * `filterLeaves` are cached with them.
 */
export async function listSnapshotFiles(
  storage: Storage,
  metadata: TableMetadata,
  snapshotId: bigint | undefined,
  geometry: GeometryColumn[],
  filterLeaves: Leaf[],
): Promise<SnapshotFile[]> {
  const bboxOptions = { tableUuid: metadata['table-uuid'], hasVerifiedBounds: areBoundsVerified(metadata, snapshotId) }
  const collector = new MetricsCollector(filterLeaves)
  const planned = await planFiles(storage, metadata, {
    snapshotId,
    statistics: geometry.length > 0 || filterLeaves.length > 0,
    versions: UNPINNED,
    select(file) {
      collector.addEntry(file)
      const { columnSizes, valueCounts, nullCounts, nanCounts, lowerBounds, upperBounds, splitOffsets, ...entry } = file
      const bboxes = geometry.map((column) => getManifestBbox(file, column, bboxOptions))
      return { ...entry, geometryBounds: undefined, bboxes }
    },
  })
  const files = planned.map(({ entry, task }) => Object.assign(entry, task))
  collector.cacheMetrics(files)
  return files
}
