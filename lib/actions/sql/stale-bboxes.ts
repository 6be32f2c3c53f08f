import { mapConcurrently } from '../../common/concurrency.js'
import { openDataFile } from '../../data/read/data-file-reader.js'
import { type PlannedFile, planFiles, UNPINNED } from '../../data/read/plan-files.js'
import type { LiveFile } from '../../iceberg/data-file.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { Storage } from '../../storage/storage.js'
import { isManagedDataFile } from '../../table/file-names.js'
import { readSourceIndex } from '../../table/source-index/source-index.js'

const FOOTER_READ_CONCURRENCY = 16

/**
 * Returns the location of a live file from an external writer that may have values in the columns `bboxIds`, if there
 * is one. That writer may have changed a geometry and kept its old bounding box.
 */
export async function findExternalFileWithBboxes(
  storage: Storage,
  metadata: TableMetadata,
  bboxIds: number[],
): Promise<string | undefined> {
  const earlierSnapshotIds = listSnapshotsWithoutFields(metadata, bboxIds)
  const filesWithoutNullCounts: LiveFile[] = []
  for await (const file of streamLiveFiles(storage, metadata, { content: 'data' })) {
    if (isManagedDataFile(metadata['table-uuid'], file.location) || earlierSnapshotIds.has(file.snapshotId)) continue
    const nullCounts = bboxIds.map((id) => file.nullCounts?.get(id))
    if (nullCounts.some((count) => count !== undefined && count < file.rows)) return file.location
    if (nullCounts.includes(undefined)) filesWithoutNullCounts.push(omitStatistics(file))
  }
  if (filesWithoutNullCounts.length === 0) return undefined

  const sources = (await readSourceIndex(storage, metadata))?.sources
  const target = { schema: getCurrentSchema(metadata), nameMapping: getNameMapping(metadata) }
  const hasBboxColumns = async ({ task }: PlannedFile): Promise<boolean> => {
    if (task.format && task.format !== 'PARQUET') return true
    const reader = await openDataFile(storage, task, target)
    return bboxIds.some((id) => reader.findSourceLeaf(id))
  }
  const candidates = filesWithoutNullCounts.filter((file) => !sources?.has(file.location))
  const planned = await planFiles(storage, metadata, { entries: candidates, ignoreDeletes: true, versions: UNPINNED })
  const results = await mapConcurrently(planned, FOOTER_READ_CONCURRENCY, hasBboxColumns)
  return candidates[results.indexOf(true)]?.location
}

/** Returns the ids of the snapshots whose schema has none of `fieldIds`. */
function listSnapshotsWithoutFields(metadata: TableMetadata, fieldIds: number[]): Set<bigint> {
  const schemas = metadata.schemas.filter(({ fields }) => fields.every(({ id }) => !fieldIds.includes(id)))
  const schemaIds = new Set<number | undefined>(schemas.map((schema) => schema['schema-id']))
  const snapshots = metadata.snapshots.filter((snapshot) => schemaIds.has(snapshot['schema-id']))
  return new Set(snapshots.map((snapshot) => snapshot['snapshot-id']))
}

function omitStatistics(file: LiveFile): LiveFile {
  const { columnSizes, valueCounts, nullCounts, nanCounts, lowerBounds, upperBounds, ...rest } = file
  return rest
}
