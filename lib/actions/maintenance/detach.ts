import { loadTable, type Table } from '../../catalog/catalog.js'
import { ConflictError, getErrorText, RejectedError } from '../../common/errors.js'
import { buildMessage, type MessageText, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getDataDirectory } from '../../iceberg/metadata.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import type { RewriteOptions } from '../../rewrite/options.js'
import { resolveSource } from '../../sources/resolve-source.js'
import type { SourceFile } from '../../sources/source.js'
import { assertSourceIsCurrent } from '../../sources/table-source.js'
import { isWithin } from '../../storage/location.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getTableSettings, setTableSettings } from '../../table/properties.js'
import { findChangedFiles } from '../../table/source-index/file-groups.js'
import {
  createSourceIndex,
  isInPlace,
  readSourceIndex,
  writeSourceIndex,
} from '../../table/source-index/source-index.js'
import { clusterTable } from '../cluster/cluster.js'
import { findChanges } from '../sync/changes.js'
import { getIngestionSettings } from '../sync/ingestion/settings.js'
import type { SyncResult } from '../sync/options.js'
import { removePartitionKeys } from '../sync/schema/partition-columns.js'
import { retainRewrittenFiles } from '../sync/source-listing.js'
import { syncTable } from '../sync/sync.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { computeContentVersions } from './content-versions.js'

/** How many times the source may change during the copy. */
const MAX_COPY_ATTEMPTS = 4

export interface DetachOptions extends Omit<Partial<RewriteOptions>, 'stagingBytes'> {
  table: string
  /** Skip the copy. The table then still needs the source's files, and cannot be read if one is overwritten. */
  keepBorrowing?: boolean
  /** `false` detaches the table as it is, without the changes to the source since the last sync. Default: `true`. */
  sync?: boolean
  dryRun?: boolean
}

export interface DetachResult extends TableResult {
  /** Source files that were copied into the table. */
  copied: number
  /** Source files that the table still reads. */
  borrowed: number
}

/** Returns the live data files that are imported in place. Without a source index, those outside the data directory. */
async function listInPlaceFiles({ storage }: Context, metadata: TableMetadata): Promise<string[]> {
  const sourceIndex = await readSourceIndex(storage, metadata)
  const locations: string[] = []
  for await (const { location } of streamLiveFiles(storage, metadata, { content: 'data', statistics: false })) {
    const source = sourceIndex?.sources.get(location)
    if (sourceIndex ? source && isInPlace(source) : !isWithin(location, getDataDirectory(metadata)))
      locations.push(location)
  }
  return locations
}

async function hasChangedInPlaceFiles({ storage }: Context, metadata: TableMetadata): Promise<boolean> {
  const sources = [...((await readSourceIndex(storage, metadata))?.sources.values() ?? [])]
  return (await findChangedFiles(storage, sources.filter(isInPlace))).length > 0
}

async function listSourceFiles(context: Context, metadata: TableMetadata): Promise<SourceFile[]> {
  const settings = getIngestionSettings(metadata)
  const source = await resolveSource(
    { ...context, onWarning() {} },
    getTableSettings(metadata).source as string,
    settings,
  )
  const sourceIndex = (await readSourceIndex(context.storage, metadata)) ?? createSourceIndex()
  return removePartitionKeys(retainRewrittenFiles(await source.list(), sourceIndex), settings.ignorePartitionKeys).files
}

/** Syncs the table. Returns undefined if its source has no files, and throws if the sync is rejected otherwise. */
async function syncBeforeDetach(
  context: Context,
  metadata: TableMetadata,
  options: DetachOptions,
): Promise<SyncResult | undefined> {
  const { table } = options
  try {
    await assertSourceIsCurrent(context, getTableSettings(metadata).source)
    return await syncTable(context, options)
  } catch (error) {
    if (!(error instanceof RejectedError)) throw error
    const isSourceEmpty = await listSourceFiles(context, metadata).then(
      (files) => files.length === 0,
      () => false,
    )
    if (isSourceEmpty) {
      context.onWarning(`${getTableSettings(metadata).source} has no data files, so ${table} is detached as it is.`)
      return undefined
    }
    throw new RejectedError(
      error.code,
      buildMessage`${table} was not detached, because it cannot be synced first. ${getErrorText(error)}`,
      {
        ...error.context,
        table,
        cause: error,
        fix: buildMessage`${referToJob('detach', { table, sync: false })} omits the changes to the source since the last sync.`,
      },
    )
  }
}

function omitRepeatedWarnings(context: Context): Context {
  const messages = new Set<string>()
  const onWarning = (message: MessageText): void => {
    if (!messages.has(message.toString())) context.onWarning(message)
    messages.add(message.toString())
  }
  return { ...context, onWarning }
}

const hasIngested = ({ intake: ingestion }: Partial<SyncResult> = {}): boolean =>
  ingestion !== undefined && ingestion.added + ingestion.changed + ingestion.removed > 0

/** Returns the result of a dry run for a table that `synced`, a dry run too, would change. */
async function previewDetach(
  context: Context,
  metadata: TableMetadata,
  { intake: ingestion, created: _created, ...synced }: SyncResult,
  { table, keepBorrowing: keepInPlace }: DetachOptions,
): Promise<DetachResult> {
  const sourceIndex = (await readSourceIndex(context.storage, metadata)) ?? createSourceIndex()
  const removed = new Set(findChanges(table, sourceIndex, await listSourceFiles(context, metadata)).removedDataFiles)
  const kept = (await listInPlaceFiles(context, metadata)).filter((location) => !removed.has(location))
  const inPlaceCount = kept.length + (ingestion?.borrowed ?? 0)
  return { ...synced, copied: keepInPlace ? 0 : inPlaceCount, borrowed: keepInPlace ? inPlaceCount : 0 }
}

/**
 * Syncs a table, copies the files that it imports in place, and disables its sync, so that the source can be retired.
 * On a table that is detached already, `keepBorrowing` records the current versions of the unchanged in-place files.
 */
export async function detachTable(context: Context, options: DetachOptions): Promise<DetachResult> {
  const { table: name, keepBorrowing: keepInPlace, dryRun } = options
  const loadMetadata = async (): Promise<TableMetadata> => (await loadTable(context.catalog, name)).metadata
  const metadata = await loadMetadata()
  const { source, syncEnabled } = getTableSettings(metadata)
  if (!source)
    throw new RejectedError(
      'WRONG_TABLE_KIND',
      `${name} is a user-managed table, so it has no source to be detached from.`,
      { table: name },
    )

  const syncContext = omitRepeatedWarnings(context)
  const synced =
    syncEnabled && options.sync !== false ? await syncBeforeDetach(syncContext, metadata, options) : undefined
  if (dryRun && synced && hasIngested(synced)) return previewDetach(context, metadata, synced, options)
  if (!syncEnabled && !keepInPlace && (await hasChangedInPlaceFiles(context, metadata)))
    await detachTable(context, { ...options, keepBorrowing: true })
  let copiedCount = 0
  for (let attempt = 1; !keepInPlace; attempt++) {
    const inPlaceCount = (await listInPlaceFiles(context, await loadMetadata())).length
    if (inPlaceCount > 0) await clusterTable(context, { ...options, copy: true })
    copiedCount += inPlaceCount
    // Source files may arrive during a long copy or conversion.
    const resynced = synced && !dryRun ? await syncBeforeDetach(syncContext, metadata, options) : undefined
    if (!hasIngested(resynced)) break
    copiedCount += resynced?.intake?.converted ?? 0
    if (attempt === MAX_COPY_ATTEMPTS) {
      throw new ConflictError(
        'FILE_CHANGED',
        `${name} was not detached, because ${source} changed during each of ${attempt} copies.`,
        { table: name, fix: 'Stop its writers, then detach again.' },
      )
    }
  }

  let remainingCount = 0
  const disableSync = async (table: Table): Promise<TableMetadata> => {
    const detached = setTableSettings(table.metadata, { syncEnabled: false })
    const inPlaceFiles = copiedCount > 0 && dryRun ? [] : await listInPlaceFiles(context, table.metadata)
    remainingCount = inPlaceFiles.length
    if (remainingCount > 0 && !keepInPlace) {
      throw new ConflictError(
        'FILE_CHANGED',
        `${name} still imports ${formatCount(remainingCount, 'file')} in place, as its source has changed.`,
        { table: name, fix: buildMessage`Run ${referToJob('sync', { table: name })}, then detach again.` },
      )
    }
    const sourceIndex = dryRun ? undefined : await readSourceIndex(context.storage, detached)
    if (!sourceIndex?.sources.size) return detached
    if (remainingCount > 0) {
      const sources = inPlaceFiles.flatMap((location) => sourceIndex.sources.get(location) ?? [])
      const versions = await computeContentVersions(context, table, sources)
      if (versions.size === 0) return detached
      for (const entry of sources) entry.version = versions.get(entry.location) ?? entry.version
    }
    // With an empty source index, later rewrites may mix the source's rows with inserted ones.
    const summary = await writeSourceIndex(
      context.storage,
      detached,
      remainingCount > 0 ? sourceIndex : createSourceIndex(),
    )
    return writeSnapshot(context.storage, detached, {
      operation: 'replace',
      summary,
      havasuBounds: getTableSettings(detached).havasuBounds,
    })
  }
  const result = await buildTableResult(context, await updateTable(context, name, disableSync, { dryRun }))
  return { ...result, changed: result.changed || copiedCount > 0, copied: copiedCount, borrowed: remainingCount }
}
