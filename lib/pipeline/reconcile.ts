import { syncTable } from '../actions/sync/sync.js'
import { loadTable, type Table } from '../catalog/catalog.js'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { getGeometryColumns, reconcileGeometryTags } from '../table/geometry-tags.js'
import { getTableSettings } from '../table/properties.js'
import { type CheckOutcome, describePause, type ReconcileRequest } from './check-outcome.js'
import { computeSettingsDigest, type Pipeline } from './deployment.js'
import { clusterIfDue } from './maintenance.js'
import { buildReportOutcome, recordSync, syncTargetTable } from './target-sync.js'
import { reconcileWithdrawal } from './withdrawal.js'

function getPausedOutcome({ name, metadata }: Table): CheckOutcome | undefined {
  const { paused } = getTableSettings(metadata)
  return paused ? { state: 'paused', reason: describePause(name, paused) } : undefined
}

/** Defers the check while an external writer is active. A commit now would make its next one retry and erase the tag. */
function getWriterActiveOutcome({ deployment }: Pipeline, { metadata }: Table): CheckOutcome | undefined {
  const dueAtMs = metadata['last-updated-ms'] + deployment.settings.writerIdleMs
  const reason = 'An external writer is committing. The table will be tagged once it has been idle for lullMinutes.'
  return dueAtMs > Date.now() ? { state: 'waiting', reason, dueAtMs } : undefined
}

/** Tags, and if configured clusters, a table without a source: a user-managed table or a detached target table. */
async function reconcileUnsyncedTable(
  pipeline: Pipeline,
  request: ReconcileRequest,
  table: Table,
  state: 'tagged' | 'detached',
): Promise<CheckOutcome> {
  const { reportOnly: dryRun, havasuBounds, icebergTables } = pipeline.deployment.settings
  const { status } = request
  const cluster = icebergTables[table.name]?.cluster
  const isUnchanged =
    status.metadataLocation === table.metadataLocation &&
    status.settingsDigest === computeSettingsDigest(pipeline.deployment)
  let outcome: CheckOutcome = { state, metadataLocation: table.metadataLocation }
  let hasGeometry = getGeometryColumns(table.metadata).length > 0
  if (!isUnchanged) {
    const waiting = getWriterActiveOutcome(pipeline, table)
    if (waiting) return waiting
    const requestedBounds = cluster === 'havasu-bounds' || havasuBounds
    const bounds = state === 'tagged' && table.metadata['format-version'] < 3 ? requestedBounds : undefined
    const result = await syncTable(pipeline, { table: table.name, havasuBounds: bounds, dryRun })
    hasGeometry = Object.keys(result.geometry).length > 0
    if (dryRun && hasGeometry) return buildReportOutcome(result)
    outcome = { state, ...recordSync(pipeline, result) }
  }
  if (!hasGeometry) {
    return {
      ...outcome,
      state: 'skipped',
      reason: buildMessage`No column contains only geometry. See ${referToJob('inspect', { source: table.name })}.`,
      code: 'NO_GEOMETRY',
    }
  }
  return cluster ? { ...outcome, ...(await clusterIfDue(pipeline, request)) } : outcome
}

async function reconcileUserManagedTable(pipeline: Pipeline, request: ReconcileRequest): Promise<CheckOutcome> {
  const { name, glueTable } = request
  if (!pipeline.deployment.settings.icebergTables[name]) {
    const location = glueTable?.StorageDescriptor?.Location ?? 's3://...'
    const reason = `It is a user-managed Iceberg table. To let the pipeline tag it, add "${name}": {"location": "${location}"} to icebergTables.`
    return { state: 'skipped', reason, code: 'SOURCE_NOT_ALLOWED' }
  }
  const table = await loadTable(pipeline.catalog, name)
  return getPausedOutcome(table) ?? reconcileUnsyncedTable(pipeline, request, table, 'tagged')
}

async function reconcileSource(pipeline: Pipeline, request: ReconcileRequest): Promise<CheckOutcome | undefined> {
  if (/[^a-z0-9_.-]|\..*\./.test(request.name)) {
    const reason = buildMessage`Iceberg engines cannot use its name. Run ${referToJob('migrate', { source: `glue:${request.name}`, table: '<table>' })} with another name for the target table.`
    return request.glueTable && { state: 'skipped', reason, code: 'INVALID_TABLE_NAME' }
  }
  const targetTable = await pipeline.catalog.load(request.target)
  if (targetTable && getTableSettings(targetTable.metadata).source !== `glue:${request.name}`) {
    throw new RejectedError(
      'TABLE_EXISTS',
      `${request.target} exists and is not the target table of ${request.name}.`,
      { table: request.target, fix: 'Rename it, or exclude the source.' },
    )
  }
  const withdrawal = await reconcileWithdrawal(pipeline, request, targetTable)
  if (withdrawal) return withdrawal
  if (!targetTable && !request.glueTable) return undefined
  if (targetTable) {
    const hasErasedTags = reconcileGeometryTags(targetTable.metadata) !== targetTable.metadata
    const deferral =
      getPausedOutcome(targetTable) ?? (hasErasedTags ? getWriterActiveOutcome(pipeline, targetTable) : undefined)
    if (deferral) return deferral
    if (!getTableSettings(targetTable.metadata).syncEnabled)
      return reconcileUnsyncedTable(pipeline, request, targetTable, 'detached')
  }
  return syncTargetTable(pipeline, request, targetTable)
}

/** Brings the Iceberg table of `request.name` up to date. Returns undefined if neither it nor its source exists. */
export function reconcileTable(pipeline: Pipeline, request: ReconcileRequest): Promise<CheckOutcome | undefined> {
  return request.target === request.name
    ? reconcileUserManagedTable(pipeline, request)
    : reconcileSource(pipeline, request)
}
