import { mapConcurrently } from '../../common/concurrency.js'
import { ConflictError } from '../../common/errors.js'
import { planFiles, UNPINNED } from '../../data/read/plan-files.js'
import { computeHavasuBounds, updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import type { DataFile } from '../../iceberg/data-file.js'
import { listLiveFiles } from '../../iceberg/live-files.js'
import { type StagedFiles, stageFiles } from '../../iceberg/manifest-writer.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import { resolveSource } from '../../sources/resolve-source.js'
import { isRemote } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import { type CommitResult, commitWithRetry } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import type { InvalidOrigin } from '../../table/invalid-origins.js'
import { getTableSettings } from '../../table/properties.js'
import { findChangedFiles, recordRewrites } from '../../table/source-index/file-groups.js'
import {
  createSourceIndex,
  readSourceIndex,
  type SourceEntry,
  type SourceIndex,
  writeSourceIndex,
} from '../../table/source-index/source-index.js'
import { updateInvalidOrigins } from '../cluster/invalid-origins.js'
import { createSyncStoppedError } from './changes.js'
import type { IngestionPlan } from './ingestion/ingestion.js'
import { getIngestionSettings } from './ingestion/settings.js'
import {
  applyPendingMetadata,
  assertCommitRequirements,
  computeCommitRequirements,
  type PendingCommit,
} from './pending-commit.js'
import { assertNoExternalValues } from './replaced-values.js'
import { releaseUuid } from './uuid-reservation.js'

/** On S3, a new listing is cheaper than more stat requests than this. */
const MAX_STAT_REQUESTS = 200
const BOUNDS_CONCURRENCY = 16
/** The snapshot summary key for `PendingCommit.id`, by which a retry detects that it has already committed. */
const SYNC_KEY = 'geoberg.sync'

/** The source files of one file group, and the data files that a conversion wrote from them. */
interface ConvertedGroup {
  replaced: { location: string }[]
  outputFiles: DataFile[]
}

/** Writes the manifests of the in-place files, which all commit attempts share. */
export function stageInPlaceFiles(
  { storage, onProgress }: Context,
  { pendingMetadata, inPlaceFiles, readEntries }: IngestionPlan,
): Promise<StagedFiles> {
  const { havasuBounds } = getTableSettings(pendingMetadata)
  if (!havasuBounds) return stageFiles(storage, pendingMetadata, readEntries())
  let done = 0
  const addBounds = async (file: DataFile & { version?: string }): Promise<DataFile> => {
    const geometryBounds = await computeHavasuBounds(storage, pendingMetadata, file, file.version)
    onProgress({ step: 'finding bounds', done: ++done, total: inPlaceFiles.length })
    return { ...file, geometryBounds }
  }
  async function* readEntriesWithBounds(): AsyncIterable<DataFile> {
    const batch: DataFile[] = []
    for await (const file of readEntries()) {
      if (batch.push(file) === 8 * BOUNDS_CONCURRENCY)
        yield* await mapConcurrently(batch.splice(0), BOUNDS_CONCURRENCY, addBounds)
    }
    yield* await mapConcurrently(batch, BOUNDS_CONCURRENCY, addBounds)
  }
  return stageFiles(storage, pendingMetadata, readEntriesWithBounds(), { havasuBounds })
}

/** Returns the live files to remove. Throws if an external writer has moved or deleted rows of one. */
export async function findFilesToRemove(
  storage: Storage,
  metadata: TableMetadata,
  { table, removedDataFiles, rebuild }: Pick<PendingCommit, 'table' | 'removedDataFiles' | 'rebuild'>,
): Promise<DataFile[]> {
  if (removedDataFiles.length === 0 && !rebuild) return []
  if (rebuild) {
    const { data, deletes } = await listLiveFiles(storage, metadata, { statistics: false })
    return [...data, ...deletes]
  }
  const locations = new Set(removedDataFiles)
  const liveFiles = await planFiles(storage, metadata, {
    versions: UNPINNED,
    select: (entry) => (locations.has(entry.location) ? entry : undefined),
  })
  const filesByLocation = new Map(liveFiles.map((file) => [file.entry.location, file]))
  return removedDataFiles.map((location) => {
    const file = filesByLocation.get(location)
    if (!file || file.task.deletes.length > 0) throw createSyncStoppedError(table, location)
    return file.entry
  })
}

async function assertSourcesUnchanged(
  context: Context,
  { addedSources, pendingMetadata: { metadata: pendingMetadata } }: PendingCommit,
): Promise<void> {
  const versioned = addedSources.filter(({ version }) => version !== undefined)
  let changed: SourceEntry | undefined
  if (versioned.length > MAX_STAT_REQUESTS && isRemote(versioned[0].location)) {
    const source = await resolveSource(
      context,
      getTableSettings(pendingMetadata).source as string,
      getIngestionSettings(pendingMetadata),
    )
    const versions = new Map((await source.list()).files.map(({ location, version }) => [location, version]))
    changed = versioned.find(({ location, version }) => versions.get(location) !== version)
  } else [changed] = await findChangedFiles(context.storage, versioned)
  if (changed)
    throw new ConflictError('FILE_CHANGED', `${changed.location} was changed while it was being ingested.`, {
      file: changed.location,
      fix: 'Sync again.',
    })
}

async function buildSourceIndex(
  storage: Storage,
  metadata: TableMetadata,
  { rebuild, removedSources, removedDataFiles, addedSources }: PendingCommit,
  converted: ConvertedGroup[],
): Promise<SourceIndex> {
  const sourceIndex = (rebuild ? undefined : await readSourceIndex(storage, metadata)) ?? createSourceIndex()
  for (const location of removedSources) sourceIndex.sources.delete(location)
  for (const location of removedDataFiles) sourceIndex.outputs.delete(location)
  for (const source of addedSources) sourceIndex.sources.set(source.location, { ...source })
  // The delete files of a source table belong to the source, so they do not count as external deletes.
  const rewrites = converted.map(({ replaced, outputFiles }) => ({
    replaced: replaced.map(({ location }) => ({ location })),
    outputFiles,
  }))
  recordRewrites(sourceIndex, rewrites)
  return sourceIndex
}

/**
 * Commits the schema, in-place files, `converted` files and source index atomically. Throws `ConflictError` if the
 * table or a source file has changed since `pending` was planned.
 */
export async function commitSync(
  context: Context,
  pending: PendingCommit,
  converted: ConvertedGroup[] = [],
  invalidOrigins: InvalidOrigin[] = [],
): Promise<CommitResult> {
  const { storage } = context
  const outputFiles = converted.flatMap((group) => group.outputFiles)
  const addsFiles = outputFiles.length + pending.counts.borrowed > 0
  const committed = await commitWithRetry(context, pending.table, async (table) => {
    if (table?.metadata.snapshots.some((snapshot) => snapshot.summary?.[SYNC_KEY] === pending.id)) return undefined
    assertCommitRequirements(pending, table?.metadata)
    const metadata = applyPendingMetadata(table?.metadata, pending.pendingMetadata)
    if (!pending.rebuild) await assertNoExternalValues(storage, pending.table, table?.metadata, metadata)
    const remove = await findFilesToRemove(storage, metadata, pending)
    await assertSourcesUnchanged(context, pending)
    // Written in each attempt, because the clean job may have removed the index of an attempt that conflicted.
    const summary = await writeSourceIndex(
      storage,
      metadata,
      await buildSourceIndex(storage, metadata, pending, converted),
    )
    const next = await writeSnapshot(storage, metadata, {
      operation: remove.length === 0 ? 'append' : addsFiles ? 'overwrite' : 'delete',
      add: outputFiles,
      staged: [pending.staged],
      remove,
      summary: { ...summary, [SYNC_KEY]: pending.id },
      havasuBounds: getTableSettings(metadata).havasuBounds,
    })
    return updateHavasuBounds(context, await updateInvalidOrigins(storage, next, invalidOrigins))
  })
  if (pending.requirements === computeCommitRequirements(undefined)) await releaseUuid(context, pending.table)
  return committed
}
