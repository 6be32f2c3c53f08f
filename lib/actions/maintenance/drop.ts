import { loadTable, type Table } from '../../catalog/catalog.js'
import { isServiceManaged } from '../../catalog/service-managed.js'
import { sumBy } from '../../common/collections.js'
import { mapConcurrently } from '../../common/concurrency.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { listDataDirectories } from '../../iceberg/clean-guard.js'
import { removeSnapshots } from '../../iceberg/expiry.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import { getMetadataDirectory, type TableMetadata } from '../../iceberg/metadata.js'
import { getBaseName } from '../../storage/location.js'
import type { Storage, StoredObject } from '../../storage/storage.js'
import { findOtherEntryMarker, isEntryMarker, isNessieTable } from '../../table/catalog-entries.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { runWithLease } from '../../table/lease.js'
import { listObjects } from '../../table/list-objects.js'
import { findEarlierMetadataFiles } from '../../table/metadata-files.js'
import { getTableSettings } from '../../table/properties.js'
import { parseSourceIndexUuid } from '../../table/source-index/shards.js'
import { isSyncedFile, readSourceIndex } from '../../table/source-index/source-index.js'
import { getStateDirectory } from '../../table/state.js'
import { isManagedFile } from './reachable-files.js'
import { listExternalIndexFiles } from './service-managed-files.js'

const CONCURRENT_CHECKS = 32

export interface DropOptions {
  table: string
  /** Drop the table even if its source could not restore its rows. A user-managed table then loses only its entry. */
  force?: boolean
  dryRun?: boolean
}

export interface DropResult {
  table: string
  /** Data files, manifests and source index files. */
  removedFiles: number
  removedBytes: number
  /** Files of other engines, which stay in the table's data directory. */
  keptFiles: number
  /** Set if only the catalog entry is removed. `register` restores the table from this file. */
  metadataLocation?: string
}

/** Returns why migrating the source again would not restore every row of the table, or undefined if it would. */
async function findDataLoss(storage: Storage, metadata: TableMetadata): Promise<string | undefined> {
  if (metadata['current-snapshot-id'] === undefined) return undefined
  if (!getTableSettings(metadata).syncEnabled) return 'it has been detached from its source'
  const sourceIndex = await readSourceIndex(storage, metadata)
  for await (const { location } of streamLiveFiles(storage, metadata, { content: 'data', statistics: false }))
    if (!sourceIndex || !isSyncedFile(sourceIndex, location)) return `${location} has rows from an external writer`
  const rewritten = [...(sourceIndex?.sources.values() ?? [])].filter(({ group }) => group)
  const stored = await mapConcurrently(rewritten, CONCURRENT_CHECKS, ({ location }) => storage.stat(location))
  const missing = rewritten.find((_, index) => !stored[index])
  return missing && `its source file ${missing.location} no longer exists`
}

async function assertNoDataLoss(storage: Storage, { name, metadata }: Table): Promise<void> {
  const reason = await findDataLoss(storage, metadata)
  if (!reason) return
  throw new RejectedError('WRONG_TABLE_KIND', `${name} may hold the only copy of some rows, because ${reason}.`, {
    table: name,
    fix: buildMessage`Add ${referToOption('force', true)} to delete them.`,
  })
}

/** Lists the files of the table's directories. Only those that are named after its UUID are `managed`. */
async function listTableFiles(
  storage: Storage,
  metadata: TableMetadata,
): Promise<Record<'managed' | 'externalData' | 'metadataDirectory', StoredObject[]>> {
  const metadataDirectory = await listObjects(storage, getMetadataDirectory(metadata))
  const data = (await Promise.all(listDataDirectories(metadata).map((path) => listObjects(storage, path)))).flat()
  const all = new Map([...data, ...metadataDirectory].map((object) => [object.location, object]))
  return {
    managed: [...all.values()].filter(({ location }) => isManagedFile(metadata, location)),
    externalData: data.filter(({ location }) => !isManagedFile(metadata, location)),
    metadataDirectory,
  }
}

const listLocations = (objects: StoredObject[]): string[] => objects.map(({ location }) => location)

function buildDropResult(table: string, files: Awaited<ReturnType<typeof listTableFiles>>): DropResult {
  const removedBytes = sumBy(files.managed, ({ size }) => size)
  return { table, removedFiles: files.managed.length, removedBytes, keptFiles: files.externalData.length }
}

/** Commits the table without snapshots before it removes a file, so a crash leaves a table that can be dropped again. */
async function purgeTable(context: Context, loaded: Table, force: boolean | undefined): Promise<DropResult> {
  const { storage, catalog } = context
  const { name } = loaded
  const { table } = await updateTable(context, name, async (current) => {
    const { metadata } = current
    if (metadata['table-uuid'] !== loaded.metadata['table-uuid'])
      throw new RejectedError('COMMIT_CONFLICT', `${name} has just been replaced by another table.`, { table: name })
    if (!force) await assertNoDataLoss(storage, current)
    if (metadata.snapshots.length === 0) return undefined
    const snapshotIds = new Set(metadata.snapshots.map((snapshot) => snapshot['snapshot-id']))
    return { ...removeSnapshots(metadata, snapshotIds), 'current-snapshot-id': undefined }
  })
  const files = await listTableFiles(storage, table.metadata)
  await storage.remove(listLocations(files.managed))
  const keptLocation = await catalog.drop(table)
  // A table that was renamed in a REST catalog keeps its directory, where a later one may have metadata files too.
  const loggedNames = new Set(table.metadata['metadata-log'].map((entry) => getBaseName(entry['metadata-file'])))
  const earlierFiles = listLocations(findEarlierMetadataFiles(files.metadataDirectory, table.metadataLocation))
  await storage.remove([
    ...earlierFiles.filter((location) => !catalog.endpoint || loggedNames.has(getBaseName(location))),
    ...listLocations(files.metadataDirectory).filter(isEntryMarker),
    keptLocation,
  ])
  return buildDropResult(name, files)
}

/** Drops a service-managed table, which its service can drop only together with all its files. */
async function dropWithService(context: Context, table: Table, { force, dryRun }: DropOptions): Promise<DropResult> {
  const { storage, catalog } = context
  const { name, metadata } = table
  if (getTableSettings(metadata).source === undefined)
    throw new RejectedError(
      'WRONG_TABLE_KIND',
      `${name} is a user-managed table, and S3 Tables cannot drop it without deleting its rows.`,
      {
        table: name,
        fix: 'Drop it with its own engine.',
      },
    )
  if (!force) await assertNoDataLoss(storage, table)
  const result = { table: name, removedFiles: 0, removedBytes: 0, keptFiles: 0 }
  for await (const { size } of streamLiveFiles(storage, metadata, { statistics: false })) {
    result.removedFiles++
    result.removedBytes += size
  }
  if (dryRun) return result
  await runWithLease(context, name, 'drop', () => catalog.drop(table, { purge: true }))
  await storage.remove(listLocations(await listExternalIndexFiles(context, table)))
  await removeStateDirectory(context, name)
  return result
}

/** Keeps source indexes, which belong to tables that have had `name` before a rename, or have it in another catalog. */
async function removeStateDirectory(context: Context, name: string): Promise<void> {
  const locations = listLocations(await listObjects(context.storage, getStateDirectory(context, name)))
  await context.storage.remove(locations.filter((location) => parseSourceIndexUuid(location) === undefined))
}

async function dropEntry({ catalog }: Context, table: Table, dryRun: boolean | undefined): Promise<DropResult> {
  const metadataLocation = dryRun ? table.metadataLocation : await catalog.drop(table)
  return { table: table.name, removedFiles: 0, removedBytes: 0, keptFiles: 0, metadataLocation }
}

/**
 * Removes a target table from the catalog, with the files that geoberg wrote for it. Source files and the files of
 * other engines stay. So does every file of a user-managed table, and of a table that another catalog entry shares.
 */
export async function dropTable(context: Context, { table: name, force, dryRun }: DropOptions): Promise<DropResult> {
  const { storage, catalog } = context
  const table = await loadTable(catalog, name)
  if (isServiceManaged(table.metadata) && catalog.endpoint)
    return dropWithService(context, table, { table: name, force, dryRun })
  if (getTableSettings(table.metadata).source === undefined) {
    if (force) return dropEntry(context, table, dryRun)
    throw new RejectedError('WRONG_TABLE_KIND', `${name} is a user-managed table, which geoberg did not create.`, {
      table: name,
      fix: buildMessage`Drop it with its own engine, or add ${referToOption('force', true)} to remove only its catalog entry.`,
    })
  }
  if (isServiceManaged(table.metadata) || isNessieTable(table.metadata)) {
    const owner = isNessieTable(table.metadata) ? 'other branches in Nessie' : 'its entry in S3 Tables'
    context.onWarning(`The files of ${name} stay, because ${owner} may need them.`)
    return dropEntry(context, table, dryRun)
  }
  const files = await listTableFiles(storage, table.metadata)
  const otherMarker = findOtherEntryMarker(listLocations(files.metadataDirectory), catalog.getEntryId(name))
  if (otherMarker) {
    context.onWarning(`The files of ${name} stay, because the table named in ${otherMarker} shares them.`)
    return dropEntry(context, table, dryRun)
  }
  if (dryRun) {
    if (!force) await assertNoDataLoss(storage, table)
    return buildDropResult(name, files)
  }
  const result = await runWithLease(context, name, 'drop', () => purgeTable(context, table, force))
  await removeStateDirectory(context, name)
  return result
}
