import { getErrorText, RejectedError } from '../common/errors.js'
import { buildMessage } from '../common/message.js'
import { readSnapshotManifests } from '../iceberg/live-files.js'
import { computeManifestTotals } from '../iceberg/manifest-file.js'
import type { CommitResult } from '../table/commit.js'
import type { Context } from '../table/context.js'
import { describeTaggedColumns, hasHavasuTags } from '../table/dropped-tags.js'
import { getGeometryColumns } from '../table/geometry-tags.js'
import type { GeometryEncoding } from '../types/type.js'

/** The result of every job that changes a table. */
export interface TableResult {
  table: string
  metadataLocation: string
  changed: boolean
  /** Live rows, after deletes. */
  rows: number
  /** Set if the deletes were too many to apply just for a count, so that `rows` is an upper bound. */
  includesDeleted?: true
  /** Live data files. */
  files: number
  geometry: Record<string, GeometryEncoding>
  /** For a v1 or v2 table with geometry in a REST catalog: whether the server has kept what Havasu readers need. */
  havasuTags?: boolean
}

export async function buildTableResult(
  context: Pick<Context, 'storage' | 'catalog' | 'onWarning'>,
  { table, changed, isPreview }: CommitResult,
): Promise<TableResult> {
  const { rowCount, fileCount, deleteFileCount } = computeManifestTotals(
    await readSnapshotManifests(context.storage, table.metadata),
  )
  const geometry = Object.fromEntries(getGeometryColumns(table.metadata).map(({ name, encoding }) => [name, encoding]))
  const reportsTags = context.catalog.endpoint && !isPreview && describeTaggedColumns(table.metadata) !== ''
  const result = {
    table: table.name,
    metadataLocation: table.metadataLocation,
    changed,
    rows: rowCount,
    files: fileCount,
    geometry,
    ...(reportsTags && { havasuTags: hasHavasuTags(table.metadata) }),
  }
  if (deleteFileCount === 0) return result
  const { countDeletedRows } = await import('../data/read/deleted-row-count.js')
  try {
    return { ...result, rows: rowCount - (await countDeletedRows(context.storage, table.metadata)) }
  } catch (error) {
    // The job has committed, so this failure is only a warning.
    if (!(error instanceof RejectedError)) throw error
    context.onWarning(buildMessage`The row count of ${table.name} includes deleted rows. ${getErrorText(error)}`)
    return { ...result, includesDeleted: true }
  }
}
