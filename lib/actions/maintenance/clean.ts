import { loadTable, type Table } from '../../catalog/catalog.js'
import { isServiceManaged } from '../../catalog/service-managed.js'
import { sumBy } from '../../common/collections.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { listDataDirectories, setCleanedBefore } from '../../iceberg/clean-guard.js'
import { findRetainedSnapshots, removeSnapshots } from '../../iceberg/expiry.js'
import { getMetadataDirectory, type Snapshot, type TableMetadata } from '../../iceberg/metadata.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import { getRewritesDirectory } from '../../rewrite/plan.js'
import { getBaseName } from '../../storage/location.js'
import type { Storage, StoredObject } from '../../storage/storage.js'
import { assertSoleEntry, isNessieTable } from '../../table/catalog-entries.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { runWithLease } from '../../table/lease.js'
import { listObjects } from '../../table/list-objects.js'
import { findUnloggedMetadataFiles } from '../../table/metadata-files.js'
import { getTableSettings } from '../../table/properties.js'
import { getSourceIndexLocation, SOURCE_INDEX_KEY } from '../../table/source-index/source-index.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { isManagedFile, ReachableFiles } from './reachable-files.js'
import { findUnneededIndexFiles } from './service-managed-files.js'

const DEFAULT_GRACE_MS = 3 * 24 * 3_600_000
const MIN_UNGUARDED_GRACE_MS = 3_600_000
/** Marks the snapshot that `clean` adds in a REST catalog. */
export const CLEAN_SNAPSHOT_KEY = 'geoberg.clean'

export interface CleanOptions {
  table: string
  /**
   * Expires snapshots that have not been current for this long. A target table defaults to its
   * `history.expire.max-snapshot-age-ms`, or 5 days. A user-managed table keeps all its snapshots by default.
   */
  olderThanMs?: number
  /** The minimum age of an orphan file to remove, since a running job may still commit it. Default: 3 days. */
  graceMs?: number
  dryRun?: boolean
}

export interface CleanResult extends TableResult {
  expiredSnapshots: number
  removedFiles: number
  removedBytes: number
  /** Files that nothing refers to, left until their grace period is over. */
  waitingFiles: number
}

/**
 * Expires old snapshots, and removes the unreferenced files that geoberg wrote. It lists the files, finds the reachable
 * ones, commits on that same version, and only then removes. A later commit that adds a removed file is rejected by
 * `CleanGuard`.
 */
export async function cleanTable(context: Context, options: CleanOptions): Promise<CleanResult> {
  for (const name of ['olderThanMs', 'graceMs'] as const) {
    if (!((options[name] ?? 0) >= 0))
      throw new RejectedError(
        'INVALID_OPTION',
        buildMessage`${referToOption(name)} must be 0 or more, got ${options[name]}.`,
      )
  }
  const table = await loadTable(context.catalog, options.table)
  if (isNessieTable(table.metadata))
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `${table.name} is in Nessie, whose other branches and earlier commits may need the files that it does not.`,
      { table: table.name, fix: "Use Nessie's garbage collector." },
    )
  const runCleanup = (): Promise<CleanResult> =>
    isServiceManaged(table.metadata)
      ? removeStateFiles(context, table, options)
      : expireAndRemove(context, table.metadata, options)
  return options.dryRun ? runCleanup() : runWithLease(context, options.table, 'clean', runCleanup)
}

/** Cleans a service-managed table, of which geoberg owns only files in the warehouse. */
async function removeStateFiles(context: Context, table: Table, options: CleanOptions): Promise<CleanResult> {
  const { name } = table
  const notice = `S3 Tables expires the snapshots of ${name} and removes its unreferenced files.`
  if (options.olderThanMs !== undefined)
    throw new RejectedError('UNSUPPORTED_FEATURE', notice, {
      table: name,
      fix: buildMessage`Omit ${referToOption('olderThanMs')}, and set maxSnapshotAgeHours in its maintenance configuration.`,
    })
  context.onWarning(notice)
  const unneeded = [
    // An entry in another catalog is a registered copy, which does not know the service's later snapshots.
    ...(context.catalog.endpoint ? await findUnneededIndexFiles(context, table) : []),
    ...(await listObjects(context.storage, getRewritesDirectory(context, name))),
  ]
  // `CleanGuard` does not cover these files, so the grace period must outlast any pending commit.
  const graceMs = Math.max(options.graceMs ?? DEFAULT_GRACE_MS, MIN_UNGUARDED_GRACE_MS)
  const filesToDelete = unneeded.filter(({ modifiedMs }) => modifiedMs < Date.now() - graceMs)
  if (!options.dryRun) await context.storage.remove(filesToDelete.map(({ location }) => location))
  return {
    ...(await buildTableResult(context, { table, changed: filesToDelete.length > 0 })),
    expiredSnapshots: 0,
    removedFiles: filesToDelete.length,
    removedBytes: sumBy(filesToDelete, ({ size }) => size),
    waitingFiles: unneeded.length - filesToDelete.length,
  }
}

/** Adds a snapshot that changes no file. In a REST catalog, only a new snapshot makes every pending commit conflict. */
function addEmptySnapshot(storage: Storage, metadata: TableMetadata): Promise<TableMetadata> {
  const sourceIndex = getSourceIndexLocation(metadata)
  const summary = { [CLEAN_SNAPSHOT_KEY]: 'true', ...(sourceIndex && { [SOURCE_INDEX_KEY]: sourceIndex }) }
  return writeSnapshot(storage, metadata, {
    operation: 'replace',
    summary,
    havasuBounds: getTableSettings(metadata).havasuBounds,
  })
}

async function expireAndRemove(
  context: Context,
  listedMetadata: TableMetadata,
  options: CleanOptions,
): Promise<CleanResult> {
  const { storage, catalog } = context
  const { table, dryRun, graceMs = DEFAULT_GRACE_MS } = options
  const nowMs = Date.now()
  const isPastGrace = (object: StoredObject): boolean => object.modifiedMs < nowMs - graceMs
  const metadataFiles = await listObjects(storage, getMetadataDirectory(listedMetadata))
  await assertSoleEntry(
    storage,
    metadataFiles.map(({ location }) => location),
    catalog.getEntryId(table),
  )
  const dataFiles = await Promise.all(
    listDataDirectories(listedMetadata).map((directory) =>
      listObjects(storage, directory, (location) => isManagedFile(listedMetadata, location)),
    ),
  )
  const managedFiles = new Map(
    [...dataFiles.flat(), ...metadataFiles]
      .filter(({ location }) => isManagedFile(listedMetadata, location))
      .map((object) => [object.location, object]),
  )

  const reachable = new ReachableFiles(storage)
  let plan = { expired: [] as Snapshot[], unneeded: [] as StoredObject[], filesToDelete: [] as StoredObject[] }
  let retainedIds = new Set<bigint>()
  const committed = await updateTable(
    context,
    table,
    async ({ metadata }) => {
      if (metadata['table-uuid'] !== listedMetadata['table-uuid'])
        throw new RejectedError('COMMIT_CONFLICT', `${table} has just been replaced by another table.`, { table })
      const expired = findExpiredSnapshots(metadata, options, nowMs)
      const next = removeSnapshots(metadata, new Set(expired.map((snapshot) => snapshot['snapshot-id'])))
      retainedIds = new Set(next.snapshots.map((snapshot) => snapshot['snapshot-id']))
      const needed = await reachable.listNames(metadata, next.snapshots)
      const released = await reachable.listExpiringNames(metadata, expired)
      const unneeded = [...managedFiles.values()].filter(({ location }) => !needed.has(getBaseName(location)))
      const wasCommitted = ({ location }: StoredObject): boolean => released.has(getBaseName(location))
      const orphanFiles = unneeded.filter((object) => !wasCommitted(object) && isPastGrace(object))
      plan = { expired, unneeded, filesToDelete: [...unneeded.filter(wasCommitted), ...orphanFiles] }
      if (orphanFiles.length === 0) return next
      const newestMs = orphanFiles.reduce((time, { modifiedMs }) => Math.max(time, modifiedMs), 0)
      // Commits even if the property is unchanged, so that any pending commit conflicts and is checked again.
      const guarded = { ...setCleanedBefore(next, Math.floor(newestMs) + 1) }
      return catalog.endpoint && !dryRun ? addEmptySnapshot(storage, guarded) : guarded
    },
    { dryRun },
  )

  // No requirement of a REST commit covers a new branch or a staged snapshot, so the server may have accepted one.
  const { metadata: committedMetadata } = committed.table
  const addedSnapshots = committedMetadata.snapshots.filter((snapshot) => !retainedIds.has(snapshot['snapshot-id']))
  const addedNames = await reachable.listNames(committedMetadata, addedSnapshots)
  const rewriteFiles = await listObjects(storage, getRewritesDirectory(context, table))
  const auxiliaryFiles = [
    ...rewriteFiles,
    // A REST server owns the metadata files.
    ...(catalog.endpoint ? [] : findUnloggedMetadataFiles(committedMetadata, metadataFiles)),
  ].filter(isPastGrace)
  const filesToDelete = [...plan.filesToDelete, ...auxiliaryFiles].filter(
    ({ location }) => !addedNames.has(getBaseName(location)),
  )
  if (!dryRun && filesToDelete.length > 0) await storage.remove(filesToDelete.map(({ location }) => location))
  if (getTableSettings(listedMetadata).source === undefined && plan.expired.length > 0) {
    context.onWarning(
      `Files that other engines wrote for the expired snapshots stay. Their orphan removal can delete them.`,
    )
  }
  return {
    ...(await buildTableResult(context, committed)),
    changed: committed.changed || filesToDelete.length > 0,
    expiredSnapshots: plan.expired.length,
    removedFiles: filesToDelete.length,
    removedBytes: sumBy(filesToDelete, ({ size }) => size),
    waitingFiles: plan.unneeded.length - plan.filesToDelete.length,
  }
}

function findExpiredSnapshots(metadata: TableMetadata, { olderThanMs }: CleanOptions, nowMs: number): Snapshot[] {
  const { source, syncEnabled } = getTableSettings(metadata)
  if (source === undefined && olderThanMs === undefined) return []
  const retained = findRetainedSnapshots(metadata, { maxAgeMs: olderThanMs, nowMs })
  if (syncEnabled) {
    // After external commits the source index is found through their ancestors, so those are retained. The loop also
    // visits the ids that it adds.
    const snapshots = new Map(metadata.snapshots.map((snapshot) => [snapshot['snapshot-id'], snapshot]))
    for (const id of retained) {
      const snapshot = snapshots.get(id)
      if (!snapshot?.summary?.[SOURCE_INDEX_KEY]) retained.add(snapshot?.['parent-snapshot-id'] ?? id)
    }
  }
  return metadata.snapshots.filter((snapshot) => !retained.has(snapshot['snapshot-id']))
}
