import { randomUUID } from 'node:crypto'
import { type Catalog, MovedTableError, type Table } from '../../catalog/catalog.js'
import { findMovedDirectory } from '../../catalog/moved.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { readSnapshotManifests } from '../../iceberg/live-files.js'
import { getMetadataDirectory, type TableMetadata } from '../../iceberg/metadata.js'
import { readMetadata, serializeMetadata } from '../../iceberg/metadata-file.js'
import { toAbsoluteLocation } from '../../storage/location.js'
import { createOverlayStorage } from '../../storage/overlay.js'
import { removeOtherEntryMarkers } from '../../table/catalog-entries.js'
import { commitWithRetry } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getTableSettings } from '../../table/properties.js'
import { recordRegistration } from '../../table/registration.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { relocateTable } from './relocate.js'

export interface RegisterOptions {
  /** The table's current `*.metadata.json`. */
  metadataLocation: string
  table: string
  dryRun?: boolean
}

/**
 * Registers an existing Iceberg table, writing nothing to its directory. If it has been copied or moved from the
 * location that it records, the entry gets new manifests that point at the files' current locations.
 */
export async function registerTable(context: Context, options: RegisterOptions): Promise<TableResult> {
  const { storage } = context
  const catalog = acceptMovedTables(context.catalog)
  const { table: name, dryRun } = options
  const metadataLocation = toAbsoluteLocation(options.metadataLocation)
  const existingTable = await catalog.load(name)
  if (!(await storage.stat(metadataLocation))) {
    throw new RejectedError('FILE_NOT_FOUND', `There is no file ${metadataLocation}.`, {
      file: metadataLocation,
      fix: "Name the table's current metadata/*.metadata.json.",
    })
  }
  const metadata = await readMetadata(storage, metadataLocation)
  const { syncEnabled } = getTableSettings(metadata)
  const movedDirectory = await findMovedDirectory(storage, metadata, metadataLocation)
  // A table in a moved directory warehouse is found under its name, and is repaired in place.
  const repairsInPlace = movedDirectory !== undefined && existingTable?.metadataLocation === metadataLocation
  if (existingTable && !repairsInPlace) {
    assertSameTable(existingTable, metadata, metadataLocation)
    return buildTableResult(context, { table: existingTable, changed: false })
  }
  if (movedDirectory === undefined) {
    await readSnapshotManifests(storage, metadata)
    const table = dryRun
      ? { name, metadata, metadataLocation, token: '' }
      : await catalog.register(name, metadataLocation)
    // Such an entry writes its metadata files among those of the old catalog.
    if (!dryRun && table.metadataLocation === metadataLocation)
      await recordRegistration(context, name, metadataLocation)
    context.onWarning(
      buildMessage`From here on ${name} does not see commits made through another catalog, nor that catalog those made here. To work on a table in its own REST catalog, use ${referToOption('catalogUri')}.`,
    )
    return buildTableResult(context, { table, changed: true })
  }

  if (syncEnabled && !repairsInPlace) {
    throw new RejectedError(
      'TABLE_MOVED',
      `This target table was created at ${metadata.location} and cannot sync from ${movedDirectory} as ${name}.`,
      {
        table: name,
        fix: buildMessage`Move it back, register it in the warehouse that holds it under its name there, or create a new one with ${referToJob('migrate')}.`,
      },
    )
  }
  context.onWarning(
    `The table was written at ${metadata.location} and is now at ${movedDirectory}, so it gets new manifests.`,
  )
  const writeContext = dryRun ? { ...context, storage: createOverlayStorage(storage) } : context
  const relocated = await relocateTable(writeContext, metadata, movedDirectory, catalog.getTableLocation(name))
  if (catalog.endpoint && !dryRun) {
    // Updates cannot carry a table's history and row ids over, so the server gets a whole metadata file.
    const relocatedLocation = `${getMetadataDirectory(relocated)}/00000-${randomUUID()}.metadata.json`
    await storage.write(relocatedLocation, serializeMetadata(relocated))
    return buildTableResult(context, { table: await catalog.register(name, relocatedLocation), changed: true })
  }
  const committed = await commitWithRetry(
    { catalog, storage },
    name,
    (table) => {
      if (table?.token !== existingTable?.token)
        throw new RejectedError('COMMIT_CONFLICT', `Another writer has just changed ${name}.`, {
          table: name,
          fix: 'Register it again.',
        })
      return relocated
    },
    { dryRun },
  )
  if (repairsInPlace && !dryRun) await removeOtherEntryMarkers(storage, relocated, catalog.getEntryId(name))
  return buildTableResult(writeContext, committed)
}

/** Returns `catalog` with a `load` that returns a moved table instead of throwing `MovedTableError`. */
function acceptMovedTables(catalog: Catalog): Catalog {
  return {
    endpoint: catalog.endpoint,
    load: (name) =>
      catalog.load(name).catch((error) => {
        if (error instanceof MovedTableError) return error.table
        throw error
      }),
    commit: (name, base, metadata) => catalog.commit(name, base, metadata),
    register: (name, metadataLocation) => catalog.register(name, metadataLocation),
    list: () => catalog.list(),
    drop: (table) => catalog.drop(table),
    getTableLocation: (name) => catalog.getTableLocation(name),
    getEntryId: (name) => catalog.getEntryId(name),
  }
}

/** Throws unless the registered table is the same as `metadata` and includes its commit. */
function assertSameTable({ name, metadata: registered }: Table, metadata: TableMetadata, location: string): void {
  const isSameTable = registered['table-uuid'] === metadata['table-uuid']
  const snapshotId = metadata['current-snapshot-id']
  const hasSnapshot =
    snapshotId === undefined || registered.snapshots.some((candidate) => candidate['snapshot-id'] === snapshotId)
  if (isSameTable && hasSnapshot && metadata['last-updated-ms'] <= registered['last-updated-ms']) return
  const relation = isSameTable ? 'the same table, but lacks the commit of' : 'a different table from'
  throw new RejectedError('TABLE_EXISTS', `${name} already exists, and is ${relation} ${location}.`, {
    table: name,
    file: location,
    fix: 'Choose another name.',
  })
}
