import type { Table } from '../../catalog/catalog.js'
import { getErrorText } from '../../common/errors.js'
import type { MessageText } from '../../common/message.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getMaxGroupBytes, validateRewriteOptions } from '../../rewrite/options.js'
import type { Storage } from '../../storage/storage.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { readSourceIndex } from '../../table/source-index/source-index.js'
import { countFilesWithoutBboxes } from './bbox-coverage.js'
import { type Candidate, listCandidates } from './candidates.js'
import { groupByPartition, selectFileGroups } from './file-groups.js'
import { applyClusterSettings, findClusterError } from './prepare.js'

/** The data files that are not clustered yet. */
export interface Backlog {
  fileCount: number
  sizeBytes: number
  /** The commit time of the newest of those files, unless its snapshot has expired. */
  newestMs?: number
  /** The fraction of the table's rows that is clustered, from 0 to 1. */
  clusteredFraction: number
  /** The files whose values in the table's bbox columns may be null or stale. */
  withoutBboxCount: number
  /** The files of small sorted runs that `cluster` would merge. Counted only if every file is clustered. */
  mergeCount: number
  /** The message of the error that `cluster` would throw with the table's current settings. */
  obstacle?: MessageText
}

async function countFilesToMerge(storage: Storage, metadata: TableMetadata, clustered: Candidate[]): Promise<number> {
  const maxBytes = getMaxGroupBytes(validateRewriteOptions())
  const partitions = groupByPartition(clustered, await readSourceIndex(storage, metadata))
  return partitions.flatMap((files) => selectFileGroups(files, maxBytes, false).flat()).length
}

export async function computeClusterBacklog({ storage }: Pick<Context, 'storage'>, table: Table): Promise<Backlog> {
  const metadata = applyClusterSettings(table.metadata, {})
  const commitTimes = new Map(metadata.snapshots.map((snapshot) => [snapshot['snapshot-id'], snapshot['timestamp-ms']]))
  let [fileCount, sizeBytes, newestMs, rowCount, clusteredRowCount] = [0, 0, 0, 0, 0]
  const clustered: Candidate[] = []
  for await (const candidate of listCandidates(storage, metadata, getGeometryColumns(metadata))) {
    const { file, run } = candidate
    rowCount += file.rows
    if (run) {
      clusteredRowCount += file.rows
      clustered.push(candidate)
      continue
    }
    fileCount++
    sizeBytes += file.size
    newestMs = Math.max(newestMs, commitTimes.get(file.snapshotId) ?? 0)
  }
  const error = await findClusterError(storage, table.name, metadata)
  return {
    fileCount,
    sizeBytes,
    newestMs: newestMs || undefined,
    clusteredFraction: rowCount > 0 ? clusteredRowCount / rowCount : 1,
    withoutBboxCount: fileCount > 0 ? await countFilesWithoutBboxes(storage, table.metadata) : 0,
    mergeCount: fileCount === 0 ? await countFilesToMerge(storage, metadata, clustered) : 0,
    obstacle: error && getErrorText(error),
  }
}
