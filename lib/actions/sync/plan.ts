import type { Table } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { readSnapshotManifests } from '../../iceberg/live-files.js'
import { computeManifestTotals } from '../../iceberg/manifest-file.js'
import { createTableMetadata, type TableMetadata } from '../../iceberg/metadata.js'
import { assertOutsideTables } from '../../sources/data-files.js'
import type { Listing, Source, SourceFile } from '../../sources/source.js'
import { addMissingBboxColumns } from '../../table/bbox-columns.js'
import type { Context } from '../../table/context.js'
import { reconcileGeometryTags } from '../../table/geometry-tags.js'
import { getTableSettings, setTableSettings } from '../../table/properties.js'
import { createSourceIndex, readSourceIndex, type SourceIndex } from '../../table/source-index/source-index.js'
import { readSourcePrimaryIds, recordPrimaryGeometry } from '../tag/primary-geometry.js'
import { describeRebuild, findChanges, type SourceChanges } from './changes.js'
import { invalidateSources, planWithColumnRewrite } from './column-rewrite.js'
import { checkConversion, summarizeConversion } from './conversion-policy.js'
import type { FooterStore } from './footers/footer-store.js'
import { skipWithoutGeometry } from './footers/sample-files.js'
import { planFileIngestion } from './ingestion/file-ingestion.js'
import type { IngestionPlan, IngestionRequest } from './ingestion/ingestion.js'
import { type IngestionSettings, setIngestionSettings } from './ingestion/settings.js'
import { planTableIngestion } from './ingestion/table-ingestion.js'
import { prepareNewTable } from './new-table.js'
import type { PlanningOptions, StatisticsOptions, SyncResult } from './options.js'
import { rethrowWithPoints } from './point-suggestion.js'
import type { RewriteScope } from './schema/column-change.js'
import { needsIngestedUnits } from './schema/file-schema.js'
import { isNewTable } from './schema/target-schema.js'
import { assertNoOverlap, rejectEmptySource } from './source-checks.js'
import { countOmittedFiles, listSource } from './source-listing.js'

export type SyncPlan =
  | { kind: 'unchanged'; listing: Listing }
  | { kind: 'footers'; done: number; total: number }
  | { kind: 'changes'; listing: Listing; changes: SourceChanges; ingestion: IngestionPlan }

/** Returns what the result of a sync says about `plan`: the files that it converts, and those that it omits. */
export function summarizePlan(
  plan: Exclude<SyncPlan, { kind: 'footers' }>,
): Pick<SyncResult, 'conversion' | 'omitted'> {
  const conversion = plan.kind === 'changes' ? summarizeConversion(plan.ingestion.filesToConvert) : undefined
  const omitted = countOmittedFiles(plan.listing)
  return { ...(conversion && { conversion }), ...(omitted && { omitted }) }
}

export interface SyncRequest {
  name: string
  table: Table | undefined
  source: Source
  settings: IngestionSettings
  options: PlanningOptions
}

/** Returns `metadata` with `settings` and `statistics` stored, and its geometry tags reconciled. */
export function storeSyncOptions(
  metadata: TableMetadata,
  settings: IngestionSettings,
  statistics: StatisticsOptions,
): TableMetadata {
  return setIngestionSettings(setTableSettings(reconcileGeometryTags(metadata), statistics), settings)
}

function createTargetMetadata({ catalog }: Context, { name, source, options }: SyncRequest): TableMetadata {
  const metadata = createTableMetadata({
    location: catalog.getTableLocation(name),
    schema: { kind: 'struct', fields: [] },
    formatVersion: options.formatVersion,
    // Iceberg Java then deletes no data files when it drops the table or expires snapshots.
    properties: { 'gc.enabled': 'false' },
  })
  return setTableSettings(metadata, { source: source.id, syncEnabled: true })
}

async function requireSourceIndex({ storage }: Context, { name, table, options }: SyncRequest): Promise<SourceIndex> {
  if (!table || options.rebuild) return createSourceIndex()
  const sourceIndex = await readSourceIndex(storage, table.metadata)
  if (sourceIndex) return sourceIndex
  throw new RejectedError(
    'SYNC_STOPPED',
    `${name} can no longer be synced: an external writer has expired the snapshot that recorded its source index.`,
    { table: name, fix: describeRebuild(name) },
  )
}

/** Returns whether every file that the table has after `changes` is one that `ingestion` converts. */
async function convertsWholeTable(
  { storage }: Context,
  { table, options }: SyncRequest,
  changes: SourceChanges,
  { filesToConvert, inPlaceFiles }: IngestionPlan,
): Promise<boolean> {
  if (filesToConvert.length === 0 || inPlaceFiles.length > 0) return false
  if (!table || options.rebuild) return true
  const { fileCount } = computeManifestTotals(await readSnapshotManifests(storage, table.metadata))
  return fileCount <= changes.removedDataFiles.length
}

/** Reads the footers that `request` needs. Returns the progress if `deadline` passes first. */
async function readFooters(
  request: IngestionRequest,
  footers: FooterStore,
  deadline: number | undefined,
): Promise<{ done: number; total: number } | undefined> {
  const { context, source, metadata, listing, files, settings, overrides } = request
  await assertOutsideTables(context.storage, listing.directories)
  if (isNewTable(metadata) && Object.keys(overrides).length === 0 && !settings.points)
    await skipWithoutGeometry(context.storage, source, listing)
  const readAll = async (selected: SourceFile[]) => {
    const done = await footers.read(selected, listing.partitionKeys, deadline)
    return done === undefined ? undefined : { done, total: selected.length }
  }
  return (await readAll(files)) ?? (needsIngestedUnits(request, footers) ? readAll(listing.files) : undefined)
}

/** Plans the ingestion of a source of files. Returns the progress of reading footers if `deadline` passes first. */
async function planSourceFiles(
  request: IngestionRequest,
  footers: FooterStore,
  deadline: number | undefined,
): Promise<IngestionPlan | { done: number; total: number }> {
  try {
    return (await readFooters(request, footers, deadline)) ?? (await planFileIngestion(request, footers))
  } catch (error) {
    if (!isNewTable(request.metadata)) throw error
    return rethrowWithPoints(request.context.storage, request.files, error)
  }
}

/** Compares the source with the source index, and plans the ingestion of the difference. Commits nothing. */
export function planSync(context: Context, request: SyncRequest, footers: FooterStore): Promise<SyncPlan> {
  return planWithColumnRewrite(request.table?.metadata, request.settings, (rewriteScope) =>
    planChanges(context, request, footers, rewriteScope),
  )
}

async function planChanges(
  context: Context,
  request: SyncRequest,
  footers: FooterStore,
  rewriteScope: RewriteScope | undefined,
): Promise<SyncPlan> {
  const { name, table, source, settings, options } = request
  const metadata = storeSyncOptions(
    table?.metadata ?? createTargetMetadata(context, request),
    settings,
    options.statistics,
  )
  const sourceIndex = await requireSourceIndex(context, request)
  const target = { name, location: metadata.location }
  // Checked before the listing, which would otherwise reject the source for containing the warehouse's tables.
  assertNoOverlap(context, target, source, source.directories)
  const listing = await listSource(context, request, sourceIndex)
  if (listing.files.length === 0) rejectEmptySource(table?.name, source)
  if (!source.directories) assertNoOverlap(context, target, source, listing.directories)
  const sourceChanges = findChanges(name, sourceIndex, listing.files)
  const changes = invalidateSources(name, sourceChanges, sourceIndex, listing.files, rewriteScope)
  if (changes.filesToIngest.length + changes.removedSources.length === 0) return { kind: 'unchanged', listing }

  const [ingestedLocation] = sourceIndex.sources.keys()
  const ingestionRequest: IngestionRequest = {
    context,
    table: name,
    source: source.id,
    metadata,
    origin: ingestedLocation ? `${name} (from files such as ${ingestedLocation})` : name,
    listing,
    files: changes.filesToIngest,
    settings,
    overrides: options.overrides,
    rebuild: options.rebuild,
    rewriteScope,
  }
  const ingestion = listing.table
    ? await planTableIngestion(ingestionRequest, listing.table)
    : await planSourceFiles(ingestionRequest, footers, options.deadline)
  if ('done' in ingestion) return { kind: 'footers', ...ingestion }
  const { filesToConvert } = ingestion
  // Point columns and native geometry exist only by conversion, so asking for them accepts its cost.
  const policy = {
    convert: settings.convert,
    isUnlimited: Boolean(settings.points) || metadata['format-version'] === 3,
  }
  await checkConversion(context, { ...target, exists: table !== undefined }, filesToConvert, policy)
  if (options.dryRun && filesToConvert.length > 0)
    await (await import('./trial-conversion.js')).convertSample(context.storage, ingestion)
  // A conversion clusters the rows that it rewrites. A filter on bbox columns would miss the rows of any other file.
  const needsBboxColumns =
    getTableSettings(ingestion.pendingMetadata).bboxColumns !== false &&
    (await convertsWholeTable(context, request, changes, ingestion))
  const readDeclaredIds = () => readSourcePrimaryIds(context.storage, ingestion.pendingMetadata, listing)
  let pendingMetadata = await recordPrimaryGeometry(context, metadata, ingestion.pendingMetadata, readDeclaredIds, {
    rebuild: options.rebuild,
  })
  if (needsBboxColumns) pendingMetadata = addMissingBboxColumns(pendingMetadata)
  if (!table && !options.dryRun) {
    pendingMetadata = await prepareNewTable(context, name, pendingMetadata, filesToConvert.length > 0)
    // A catalog may reveal the table's location and credentials only now. This plan's warnings have been given.
    const quietContext = { ...context, onWarning() {} }
    const assigned = { name, location: pendingMetadata.location }
    assertNoOverlap(context, assigned, source, listing.directories)
    if (ingestion.inPlaceFiles.some(({ location }) => context.catalog.getImportObstacle?.(name, location)))
      return planChanges(quietContext, request, footers, rewriteScope)
    if (assigned.location !== target.location)
      await checkConversion(quietContext, { ...assigned, exists: false }, filesToConvert, policy)
  }
  return { kind: 'changes', listing, changes, ingestion: { ...ingestion, pendingMetadata } }
}
