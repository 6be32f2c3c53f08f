import { type Backlog, computeClusterBacklog } from '../actions/cluster/backlog.js'
import { cleanTable } from '../actions/maintenance/clean.js'
import { loadTable } from '../catalog/catalog.js'
import { buildMessage, referToJob } from '../common/message.js'
import { formatCount, formatSize } from '../common/units.js'
import { hasBboxColumns } from '../table/bbox-columns.js'
import { readCurrentLease } from '../table/lease.js'
import type { CheckOutcome, ReconcileRequest } from './check-outcome.js'
import { DAY_MS, MINUTE_MS } from './contract/durations.js'
import type { StatusRecord } from './contract/records.js'
import { computeSettingsDigest, type Pipeline } from './deployment.js'
import { startRewrite } from './executions.js'
import { computeBackoffEnd, getFailuresForSettings, isExhausted } from './failures.js'
import { computeSnapshotDigest } from './rewrite-steps.js'

type MaintenanceOutcome = Omit<CheckOutcome, 'state'>

const INITIAL_REWRITE_BACKOFF_MS = 15 * MINUTE_MS

/** Returns the backoff that delays a rewrite of `inputDigest`, or undefined if one may start. */
export function getRewriteBackoff(
  { deployment }: Pipeline,
  { name, rewrites }: ReconcileRequest,
  inputDigest: string | undefined,
): MaintenanceOutcome | undefined {
  const failures = getFailuresForSettings(rewrites.failures, computeSettingsDigest(deployment))
  if (!failures) return undefined
  const code = 'REWRITE_FAILED'
  if (isExhausted(failures, inputDigest)) {
    const reason = buildMessage`Rewriting stopped after ${formatCount(failures.sameInputCount, 'attempt')}: ${failures.reason} Fix the cause, then run ${referToJob('retry', { table: name })}.`
    return { raisesAlarm: true, reason, code }
  }
  const dueAtMs = computeBackoffEnd(failures, INITIAL_REWRITE_BACKOFF_MS)
  const reason = `A rewrite failed and will be retried after ${new Date(dueAtMs).toISOString()}: ${failures.reason}`
  return dueAtMs > Date.now() ? { reason, code, dueAtMs } : undefined
}

/** Returns why the automatic rewrite of `backlog` does not start yet, or undefined if it is due. */
function findClusterDelay(
  { deployment }: Pipeline,
  { status }: ReconcileRequest,
  backlog: Backlog,
): MaintenanceOutcome | undefined {
  const { thresholdBytes, debounceMs } = deployment.settings.clustering
  if (backlog.mergeCount > 0) return undefined
  if (backlog.fileCount === 0) return {}
  if (backlog.sizeBytes < thresholdBytes) {
    return {
      reason: `${formatSize(backlog.sizeBytes)} is unclustered. A rewrite starts at ${formatSize(thresholdBytes)}.`,
    }
  }
  const backlogSinceMs = status.backlogSinceMs ?? Date.now()
  const dueAtMs = Math.min((backlog.newestMs ?? 0) + debounceMs, backlogSinceMs + DAY_MS)
  const reason = 'It will be clustered once files stop arriving.'
  return dueAtMs > Date.now() ? { backlogSinceMs, dueAtMs, reason } : undefined
}

/**
 * Starts a rewrite once the backlog reaches `thresholdBytes` and no file has arrived for `debounceMs`, or after a day.
 * Missing bbox values make filters on a target table miss rows, so they start one at once, whatever the settings.
 */
export async function clusterIfDue(pipeline: Pipeline, request: ReconcileRequest): Promise<MaintenanceOutcome> {
  const { clustering, icebergTables, tables } = pipeline.deployment.settings
  const { name, target: table, status, rewrites } = request
  const noBacklog = { backlogSinceMs: undefined }
  if (rewrites.running) return noBacklog
  const current = await loadTable(pipeline.catalog, table)
  const isAutomatic = clustering.automatic && tables[name]?.cluster !== false
  const needsBboxes = table !== name && hasBboxColumns(current.metadata)
  if (!isAutomatic && !needsBboxes) return noBacklog
  const backlog = await computeClusterBacklog(pipeline, current)
  const isUrgent = needsBboxes && backlog.withoutBboxCount > 0
  if (!isAutomatic && !isUrgent) return noBacklog
  if (backlog.fileCount > 0 && backlog.obstacle && !icebergTables[table])
    return { ...noBacklog, reason: backlog.obstacle }
  const delay = isUrgent ? undefined : findClusterDelay(pipeline, request, backlog)
  if (delay) return { ...noBacklog, ...delay }
  const backoff = getRewriteBackoff(pipeline, request, computeSnapshotDigest(current))
  if (backoff) return { backlogSinceMs: status.backlogSinceMs ?? Date.now(), ...backoff }
  const execution = await startRewrite(pipeline.deployment, { table })
  pipeline.telemetry.log('Started a rewrite', { execution, bytes: backlog.sizeBytes })
  return { ...noBacklog, idleDigest: undefined }
}

export function isCleanDue({ cleanedAtMs = 0 }: StatusRecord): boolean {
  return cleanedAtMs + DAY_MS <= Date.now()
}

/** Cleans the target table once a day. It sets `gc.enabled=false`, so no other tool removes its obsolete files. */
export async function cleanIfDue(
  pipeline: Pipeline,
  { target: table, status }: ReconcileRequest,
): Promise<MaintenanceOutcome> {
  if (!isCleanDue(status) || (await readCurrentLease(pipeline, table))) return {}
  const { metadataLocation } = await cleanTable(pipeline, { table })
  return { cleanedAtMs: Date.now(), metadataLocation }
}
