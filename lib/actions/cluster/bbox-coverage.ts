import { buildMessage, type MessageText, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { Storage } from '../../storage/storage.js'
import { hasBboxColumns } from '../../table/bbox-columns.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { listCandidates } from './candidates.js'

/** Counts the live files whose bbox values geoberg did not compute. Returns 0 for a table without bbox columns. */
export async function countFilesWithoutBboxes(storage: Storage, metadata: TableMetadata): Promise<number> {
  if (!hasBboxColumns(metadata)) return 0
  let fileCount = 0
  for await (const { hasBboxValues } of listCandidates(storage, metadata, getGeometryColumns(metadata)))
    if (!hasBboxValues) fileCount++
  return fileCount
}

export function describeMissingBboxes(table: string, fileCount: number): MessageText {
  return buildMessage`${table} is not fully clustered: the bbox columns of ${formatCount(fileCount, 'file')} may be null or stale, so a filter on them can miss rows. Run ${referToJob('cluster', { table })}.`
}

/** Warns if a filter on the bbox columns of `metadata` can miss rows. */
export async function warnOfMissingBboxes(context: Context, table: string, metadata: TableMetadata): Promise<void> {
  const fileCount = await countFilesWithoutBboxes(context.storage, metadata)
  if (fileCount > 0) context.onWarning(describeMissingBboxes(table, fileCount))
}
