import { randomUUID } from 'node:crypto'
import type { Table } from '../../catalog/catalog.js'
import { sumBy } from '../../common/collections.js'
import { ConflictError, RejectedError } from '../../common/errors.js'
import { updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import { readSnapshotManifests } from '../../iceberg/live-files.js'
import { computeManifestTotals } from '../../iceberg/manifest-file.js'
import { resolveRewriteOptions } from '../../rewrite/options.js'
import { storePlan } from '../../rewrite/plan.js'
import type { RewritePlan } from '../../rewrite/types.js'
import { resolveSource } from '../../sources/resolve-source.js'
import type { Listing } from '../../sources/source.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { LeaseHeldError } from '../../table/lease.js'
import { getTableSettings } from '../../table/properties.js'
import { buildTableResult } from '../table-result.js'
import { readSourcePrimaryIds, recordPrimaryGeometry } from '../tag/primary-geometry.js'
import { renewBboxes } from './bbox-renewal.js'
import { computeFingerprint, type SourceChanges } from './changes.js'
import { commitSync, findFilesToRemove, stageInPlaceFiles } from './commit.js'
import { limitConversion } from './conversion-limit.js'
import { FooterStore } from './footers/footer-store.js'
import type { IngestionPlan } from './ingestion/ingestion.js'
import { type IngestionOptions, mergeIngestionSettings } from './ingestion/settings.js'
import type { ConversionOptions, PendingSync, SyncParameters, SyncResult } from './options.js'
import {
  computeCommitRequirements,
  createPendingMetadata,
  type IngestionCounts,
  type PendingCommit,
} from './pending-commit.js'
import { planSync, type SyncRequest, storeSyncOptions, summarizePlan } from './plan.js'
import { type ConversionOperation, parsePendingCommit } from './stored-commit.js'

/** The limit on planning attempts. A sync is planned again if its source or table changes before the commit. */
const MAX_ATTEMPTS = 8
const ZERO_COUNTS: IngestionCounts = { added: 0, changed: 0, removed: 0, borrowed: 0, converted: 0 }

function assertSyncedFrom(name: string, { metadata }: Table, source: string): void {
  const settings = getTableSettings(metadata)
  if (settings.syncEnabled && settings.source === source) return
  const state = !settings.source
    ? 'was not created from a source'
    : settings.syncEnabled
      ? `is synced from ${settings.source}`
      : 'has been detached'
  throw new RejectedError('TABLE_EXISTS', `${name} exists and ${state}, so it is unchanged.`, {
    table: name,
    fix: `Use another table name for ${source}.`,
  })
}

async function buildUnchangedResult(context: Context, { name, table }: SyncRequest): Promise<SyncResult> {
  if (table) return buildTableResult(context, { table, changed: false })
  return { table: name, metadataLocation: '', changed: false, rows: 0, files: 0, geometry: {} }
}

/** Stores new options and restores erased geometry tags and bounds, for a table with no files to ingest. */
async function repairTable(
  context: Context,
  { name, source, options }: SyncRequest,
  listing: Listing,
  requested: IngestionOptions,
): Promise<SyncResult> {
  const { dryRun } = options
  const updateMetadata = async (table: Table): ReturnType<typeof updateHavasuBounds> => {
    assertSyncedFrom(name, table, source.id)
    const settings = mergeIngestionSettings(name, table.metadata, requested, options)
    const metadata = storeSyncOptions(table.metadata, settings, options.statistics)
    const readDeclaredIds = () => readSourcePrimaryIds(context.storage, metadata, listing)
    return updateHavasuBounds(context, await recordPrimaryGeometry(context, metadata, metadata, readDeclaredIds), {
      dryRun,
    })
  }
  return {
    ...(await buildTableResult(context, await updateTable(context, name, updateMetadata, { dryRun }))),
    intake: ZERO_COUNTS,
  }
}

/** Estimates the result of a dry run. Each converted file counts as one output file, and its rows before deletes. */
async function previewChanges(
  context: Context,
  request: SyncRequest,
  changes: SourceChanges,
  ingestion: IngestionPlan,
  counts: IngestionCounts,
): Promise<SyncResult> {
  const { name, table, options } = request
  const before = await buildUnchangedResult(context, request)
  const retained = options.rebuild ? { rows: 0, files: 0 } : before
  const removed =
    table && !options.rebuild
      ? await findFilesToRemove(context.storage, table.metadata, {
          table: name,
          removedDataFiles: changes.removedDataFiles,
          rebuild: false,
        })
      : []
  return {
    ...before,
    changed: true,
    rows: changes.filesToIngest.reduce(
      (total, file) => total + ingestion.getRowCount(file),
      removed.reduce((total, file) => total - file.rows, retained.rows),
    ),
    files: retained.files - removed.length + counts.borrowed + counts.converted,
    geometry: Object.fromEntries(
      getGeometryColumns(ingestion.pendingMetadata).map((column) => [column.name, column.encoding]),
    ),
    intake: counts,
  }
}

async function applyChanges(
  context: Context,
  request: SyncRequest,
  changes: SourceChanges,
  ingestion: IngestionPlan,
  { rewrite, deferred }: ConversionOptions,
): Promise<SyncResult> {
  const { name, table, options } = request
  const counts = {
    ...changes.counts,
    borrowed: ingestion.inPlaceFiles.length,
    converted: ingestion.filesToConvert.length,
  }
  if (options.dryRun) return previewChanges(context, request, changes, ingestion, counts)
  const removal = {
    table: name,
    removedSources: changes.removedSources,
    removedDataFiles: changes.removedDataFiles,
    rebuild: options.rebuild,
  }
  // The commit checks this too, but only after the costly conversion.
  const removed = table && counts.converted > 0 ? await findFilesToRemove(context.storage, table.metadata, removal) : []
  const pending: PendingCommit = {
    ...removal,
    id: randomUUID(),
    requirements: computeCommitRequirements(table?.metadata),
    pendingMetadata: createPendingMetadata(ingestion.pendingMetadata, table?.metadata),
    addedSources: changes.filesToIngest.map((file) => ({
      location: file.location,
      version: file.version,
      fingerprint: computeFingerprint(file),
      rowCount: ingestion.getRowCount(file),
    })),
    staged: await stageInPlaceFiles(context, ingestion),
    counts,
  }
  if (counts.converted === 0)
    return { ...(await buildTableResult(context, await commitSync(context, pending))), intake: counts }

  const { planConversion, runConversion } = await import('./conversion.js')
  const { rowCount: rowCountBefore } = computeManifestTotals(
    table ? await readSnapshotManifests(context.storage, table.metadata) : [],
  )
  const tableRowCount =
    rowCountBefore - sumBy(removed, (file) => file.rows) + sumBy(pending.addedSources, (source) => source.rowCount)
  const plan = await planConversion(
    context,
    ingestion,
    changes.unchangedSources,
    pending,
    resolveRewriteOptions(rewrite, tableRowCount),
  )
  if (!deferred) return { ...(await buildTableResult(context, await runConversion(context, plan))), intake: counts }
  await storePlan(context, plan)
  return {
    ...(await buildUnchangedResult(context, request)),
    intake: counts,
    pending: { kind: 'conversion', plan: plan.location },
  }
}

/** Loads the table `name` and resolves its source. Throws if that table exists and is not synced from `sourceText`. */
export async function createSyncRequest(
  context: Context,
  name: string,
  sourceText: string,
  parameters: SyncParameters,
): Promise<SyncRequest> {
  const { planning: options } = parameters
  // The table is loaded before the source is listed, so a listing never replaces a newer one.
  const table = await context.catalog.load(name)
  const settings = mergeIngestionSettings(name, table?.metadata, parameters.ingestion, options)
  const source = await resolveSource(context, sourceText, settings)
  if (table) assertSyncedFrom(name, table, source.id)
  return { name, table, source, settings, options }
}

async function attemptSync(
  context: Context,
  name: string,
  sourceText: string,
  parameters: SyncParameters,
  footers: FooterStore,
): Promise<SyncResult> {
  const request = await createSyncRequest(context, name, sourceText, parameters)
  const { table, options } = request
  const plan = await planSync(context, request, footers)
  if (plan.kind === 'footers')
    return { ...(await buildUnchangedResult(context, request)), pending: plan satisfies PendingSync }
  if (plan.kind === 'unchanged')
    return { ...(await repairTable(context, request, plan.listing, parameters.ingestion)), ...summarizePlan(plan) }
  const { changes, ingestion } =
    parameters.conversion.deferred && !options.rebuild ? limitConversion(plan.changes, plan.ingestion) : plan
  const result = await applyChanges(context, request, changes, ingestion, parameters.conversion)
  return { ...result, ...summarizePlan(plan), created: !table && result.changed }
}

async function syncWithRetry(
  context: Context,
  name: string,
  source: string,
  parameters: SyncParameters,
): Promise<SyncResult> {
  const footers = new FooterStore(context, name, parameters.planning.dryRun)
  for (let attempt = 1; ; attempt++) {
    try {
      const result = await attemptSync(context, name, source, parameters, footers)
      // The checkpoints are a cache, which the next sync removes if this fails.
      if (result.pending?.kind !== 'footers') await footers.discard().catch(() => {})
      return result
    } catch (error) {
      if (!(error instanceof ConflictError) || error instanceof LeaseHeldError || attempt === MAX_ATTEMPTS) throw error
    }
  }
}

/** Makes the target table `name` equal to `source`, and creates it if it does not exist. */
export async function syncSource(
  context: Context,
  name: string,
  source: string,
  parameters: SyncParameters,
): Promise<SyncResult> {
  return renewBboxes(context, await syncWithRetry(context, name, source, parameters), parameters)
}

/** Finishes a sync that `deferConversion` left pending, once every task of its plan has run. The caller discards the plan. */
export async function commitConversion(context: Context, plan: RewritePlan): Promise<SyncResult> {
  const conversion = plan as RewritePlan<ConversionOperation>
  const committed = await (await import('./conversion.js')).commitConvertedFiles(context, conversion)
  return { ...(await buildTableResult(context, committed)), intake: parsePendingCommit(conversion.operation).counts }
}
