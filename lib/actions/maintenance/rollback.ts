import { loadTable } from '../../catalog/catalog.js'
import { mapConcurrently } from '../../common/concurrency.js'
import { ConflictError, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import { type Snapshot, setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import { getSnapshot, setCurrentSnapshot, walkAncestors } from '../../iceberg/snapshots.js'
import { matchesVersion } from '../../storage/content-version.js'
import type { Storage } from '../../storage/storage.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { setTableSettings } from '../../table/properties.js'
import { assertNoReplacedColumns } from '../../table/replaced-fields.js'
import { readSourceIndex, SOURCE_INDEX_KEY } from '../../table/source-index/source-index.js'
import { warnOfMissingBboxes } from '../cluster/bbox-coverage.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { CLEAN_SNAPSHOT_KEY } from './clean.js'

const CONCURRENT_CHECKS = 32

export interface RollbackOptions {
  table: string
  /** Any snapshot that `history` lists, so a rollback can be undone. Defaults to the parent of the current one. */
  snapshot?: bigint
  dryRun?: boolean
}

export interface RollbackResult extends TableResult {
  snapshotId: bigint
}

/** Makes an earlier snapshot current, and pauses the pipeline for the table, which would otherwise redo the work. */
export async function rollBackTable(
  context: Context,
  { table, dryRun, ...options }: RollbackOptions,
): Promise<RollbackResult> {
  const { metadata: loadedMetadata } = await loadTable(context.catalog, table)
  const snapshotId = options.snapshot ?? getParentSnapshotId(loadedMetadata, table)
  if (snapshotId !== loadedMetadata['current-snapshot-id'])
    await assertSnapshotReadable(context.storage, loadedMetadata, snapshotId)
  const committed = await updateTable(
    context,
    table,
    ({ metadata }) => {
      if (metadata['current-snapshot-id'] === snapshotId) return undefined
      if (metadata['current-snapshot-id'] !== loadedMetadata['current-snapshot-id']) {
        throw new ConflictError(
          'COMMIT_CONFLICT',
          `Another writer has just committed to ${table}, and a rollback would undo that too.`,
          { table, fix: buildMessage`See ${referToJob('history', { table })}, then try again.` },
        )
      }
      const { 'snapshot-id': existingId } = getSnapshot(metadata, snapshotId) as Snapshot
      // The property has the source index of the snapshot that is being left. The commit records that of the new one.
      const next = setProperties(setCurrentSnapshot(metadata, existingId), { [SOURCE_INDEX_KEY]: undefined })
      return setTableSettings(next, {
        paused: `rolled back to snapshot ${snapshotId}`,
      })
    },
    { dryRun, isIdempotent: options.snapshot !== undefined },
  )
  await warnOfMissingBboxes(context, table, committed.table.metadata)
  return { ...(await buildTableResult(context, committed)), snapshotId }
}

function getParentSnapshotId(metadata: TableMetadata, table: string): bigint {
  // A snapshot that `clean` added has the rows of its parent, so undoing it alone would change nothing.
  const lastChange = [...walkAncestors(metadata)].find(({ summary }) => !summary?.[CLEAN_SNAPSHOT_KEY])
  const parent = lastChange?.['parent-snapshot-id']
  if (parent !== undefined && metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === parent)) return parent
  throw new RejectedError('SNAPSHOT_NOT_FOUND', `${table} has no earlier snapshot to roll back to.`, {
    table,
    fix: buildMessage`${referToJob('history', { table })} lists its snapshots.`,
  })
}

/** Throws if a file of `snapshotId` is missing, or its version differs from the source index. */
async function assertSnapshotReadable(storage: Storage, metadata: TableMetadata, snapshotId: bigint): Promise<void> {
  assertNoReplacedColumns(metadata, snapshotId)
  const sourceIndex = await readSourceIndex(storage, metadata, snapshotId)
  const locations = new Set<string>()
  for await (const { location } of streamLiveFiles(storage, metadata, { snapshotId, statistics: false }))
    locations.add(location)
  const changedFiles = await mapConcurrently(locations, CONCURRENT_CHECKS, async (location) => {
    const stored = await storage.stat(location)
    if (!stored) return [{ file: location, change: 'does not exist' }]
    const version = sourceIndex?.sources.get(location)?.version ?? stored.version
    return (await matchesVersion(storage, stored, version)) ? [] : [{ file: location, change: 'has changed' }]
  })
  const [first, ...others] = changedFiles.flat()
  if (first === undefined) return
  const suffix = others.length > 0 ? ` (and ${formatCount(others.length, 'more file')})` : ''
  throw new RejectedError(
    'SNAPSHOT_UNAVAILABLE',
    `Snapshot ${snapshotId} can no longer be read as it was: ${first.file} ${first.change}${suffix}.`,
    { file: first.file, fix: 'Choose another snapshot.' },
  )
}
