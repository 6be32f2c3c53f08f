import { getGlueClient, getGlueTable, getMetadataLocation } from '../catalog/glue-api.js'
import { describeError, RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { SkippedSourceError } from '../sources/source.js'
import { LeaseHeldError } from '../table/lease.js'
import { skipsGeometry } from './alarms.js'
import type { CheckOutcome, ReconcileRequest } from './check-outcome.js'
import { DAY_MS, MINUTE_MS } from './contract/durations.js'
import type { Failures, StatusRecord, SyncRequest, TableState } from './contract/records.js'
import { getTargetTableName, isSelected } from './contract/table-names.js'
import { computeSettingsDigest, type Pipeline } from './deployment.js'
import {
  addFailure,
  computeBackoffEnd,
  describeFailure,
  getFailuresForSettings,
  isExhausted,
  MAX_ATTEMPTS,
} from './failures.js'
import { isCleanDue } from './maintenance.js'
import { createPipelineNotation, renderPipelineText } from './notation.js'
import { MAX_DELAY_MS, sendRequest } from './queues.js'
import { reconcileTable } from './reconcile.js'
import { readStatus, removeStatus, updateRewrites, writeStatus } from './record-store.js'
import { recoverRewrites } from './rewrite-steps.js'
import { computeSourceDigest } from './source-digest.js'
import { findSkipError } from './target-sync.js'

/** A `ReconcileRequest` before the source is listed. `targetLocation` is the current metadata file of `target`. */
type CheckRequest = Omit<ReconcileRequest, 'rewrites' | 'sourceDigest' | 'inputDigest'> & { targetLocation?: string }

const CLOCK_SKEW_MS = 2000
/** S3 notifications cause at most one check of a table in this time. */
const DEBOUNCE_MS = MINUTE_MS
const STATES_WITHOUT_DIGEST: TableState[] = ['paused', 'detached', 'importing']
/** A check that is due later than this is left to the full resync. */
const MAX_REQUEUE_DELAY_MS = 2 * 60 * MINUTE_MS
const KILLED_REASON = buildMessage`The check ran out of time or memory. Raise syncMemoryMb, or run ${referToJob('migrate')} or ${referToJob('sync')} on a larger machine.`

/** Returns whether the check in `status` covers `request`. This keeps the pipeline's own commits from causing a loop. */
async function isCovered(
  { retry, requestedAtMs, changedGlueTable }: SyncRequest,
  status: StatusRecord,
): Promise<boolean> {
  if (retry || status.running) return false
  if (requestedAtMs + CLOCK_SKEW_MS < status.checkedAtMs) return true
  if (!status.metadataLocation || !changedGlueTable || changedGlueTable !== status.target) return false
  const glueTable = await getGlueTable(getGlueClient(), changedGlueTable)
  return glueTable !== undefined && getMetadataLocation(glueTable) === status.metadataLocation
}

/**
 * Returns when to retry. A stopped table is retried daily, since a cause such as a permission is not in `inputDigest`,
 * unless only a setting can fix it.
 */
function computeNextAttemptMs(failures: Failures, inputDigest: string | undefined): number {
  if (failures.inputDigest !== inputDigest) return 0
  if (failures.needsSetting) return Number.POSITIVE_INFINITY
  const latestMs = failures.failedAtMs + DAY_MS
  return isExhausted(failures, inputDigest) ? latestMs : Math.min(computeBackoffEnd(failures, MINUTE_MS), latestMs)
}

function buildFailureOutcome(failures: Failures): CheckOutcome {
  const { consecutiveCount, sameInputCount, reason, code } = failures
  const dueAtMs = sameInputCount < MAX_ATTEMPTS ? computeBackoffEnd(failures, MINUTE_MS) : undefined
  return { state: consecutiveCount < MAX_ATTEMPTS ? 'retrying' : 'stopped', reason, code, failures, dueAtMs }
}

/** Runs `reconcileTable`, and converts an error to an outcome that adds it to `previousFailures`. */
async function tryReconcile(
  pipeline: Pipeline,
  request: ReconcileRequest,
  previousFailures: Failures | undefined,
): Promise<CheckOutcome | undefined> {
  try {
    return await reconcileTable(pipeline, request)
  } catch (error) {
    const { name, target, inputDigest } = request
    const { message: reason, code } = describeError(error, createPipelineNotation(pipeline, name))
    if (error instanceof LeaseHeldError) return { state: 'waiting', reason, code, dueAtMs: Date.now() + MAX_DELAY_MS }
    const settingsDigest = computeSettingsDigest(pipeline.deployment)
    const failures = addFailure(previousFailures, {
      ...describeFailure(error),
      inputDigest,
      settingsDigest,
      reason,
      code,
    })
    if (!(error instanceof RejectedError)) {
      pipeline.telemetry.log('The check failed', { error })
      return buildFailureOutcome(failures)
    }
    // An existing target table that is no longer synced raises the alarm, whatever the cause.
    const hasTarget = target !== name && (await getGlueTable(getGlueClient(), target))
    return { state: error instanceof SkippedSourceError && !hasTarget ? 'skipped' : 'stopped', reason, code, failures }
  }
}

/** Returns the digest of the source's listing, unless the check is not expected to list it or is partway through it. */
async function computeDigestIfUseful(pipeline: Pipeline, request: CheckRequest): Promise<string | undefined> {
  const { name, target, glueTable, targetLocation, status } = request
  if (target === name || !glueTable || (STATES_WITHOUT_DIGEST.includes(status.state) && !status.failures))
    return undefined
  if (findSkipError(pipeline.deployment.settings, name, glueTable, targetLocation !== undefined)) return undefined
  // The first listing of a source may exhaust the memory.
  if (status.checkedAtMs === 0) await writeStatus(pipeline, name, { ...status, running: {} })
  return computeSourceDigest(pipeline, name)
}

/** Returns whether nothing has changed or become due since a check that found nothing to do. */
function isIdle({ status, targetLocation }: CheckRequest, sourceDigest: string | undefined): boolean {
  return (
    sourceDigest !== undefined &&
    status.idleDigest === sourceDigest &&
    status.metadataLocation === targetLocation &&
    !status.backlogSinceMs &&
    !isCleanDue(status)
  )
}

/** Reconciles the table unless it is idle or in backoff, which `retry` resets. Returns undefined if it no longer exists. */
async function reconcileWithBackoff(pipeline: Pipeline, request: CheckRequest): Promise<CheckOutcome | undefined> {
  const { name, target, glueTable, targetLocation, status, retry } = request
  const settingsDigest = computeSettingsDigest(pipeline.deployment)
  if (retry) await updateRewrites(pipeline, target, (record) => record.failures && { running: record.running })
  const rewrites = await recoverRewrites(pipeline, target)
  let failures = retry ? undefined : getFailuresForSettings(status.failures, settingsDigest)
  if (status.running) {
    const reason = renderPipelineText(pipeline, name, KILLED_REASON)
    failures = addFailure(failures, { ...status.running, settingsDigest, reason, code: 'LIMIT_EXCEEDED' })
    if (!retry) return buildFailureOutcome(failures)
  }

  const sourceDigest = await computeDigestIfUseful(pipeline, request)
  const { state, reason, code, warnings, idleDigest, metadataLocation } = status
  if (!rewrites.running && !rewrites.failures && isIdle(request, sourceDigest))
    return { state, reason, code, warnings, idleDigest, metadataLocation, syncedAtMs: Date.now() }
  const inputDigest = [
    sourceDigest ?? glueTable?.VersionId,
    glueTable?.IsRegisteredWithLakeFormation,
    targetLocation,
  ].join()
  const nextAttemptMs = failures ? computeNextAttemptMs(failures, inputDigest) : 0
  if (nextAttemptMs > Date.now())
    return { state, reason, code, failures, dueAtMs: state === 'retrying' ? nextAttemptMs : undefined }
  await writeStatus(pipeline, name, { ...status, failures, running: { inputDigest } })
  return tryReconcile(pipeline, { ...request, rewrites, sourceDigest, inputDigest }, failures)
}

/** Queues a check for `dueAtMs`, unless the one queued for `queuedForMs` runs by then. Returns when the next one runs. */
async function requeueCheck(
  pipeline: Pipeline,
  table: string,
  dueAtMs: number | undefined,
  queuedForMs = 0,
): Promise<number | undefined> {
  const now = Date.now()
  const pendingMs = queuedForMs > now + CLOCK_SKEW_MS ? queuedForMs : undefined
  if (dueAtMs === undefined || dueAtMs > now + MAX_REQUEUE_DELAY_MS || (pendingMs && pendingMs <= dueAtMs))
    return pendingMs
  await sendRequest(pipeline.deployment, { request: 'check', table }, dueAtMs - now)
  return Math.min(dueAtMs, now + MAX_DELAY_MS)
}

/** Reads the Glue entries of `name`, and returns its `stored` status without what `retry` or new settings invalidate. */
async function readCheckRequest(
  { deployment }: Pipeline,
  { table: name, retry = false }: SyncRequest,
  stored: StatusRecord | undefined,
  deadlineMs: number,
): Promise<CheckRequest> {
  const settingsDigest = computeSettingsDigest(deployment)
  const glueTable = await getGlueTable(getGlueClient(), name)
  const target = glueTable && getMetadataLocation(glueTable) ? name : getTargetTableName(name)
  // The reconciliation repeats this request, and records its error in the status.
  const targetEntry = target === name ? glueTable : await getGlueTable(getGlueClient(), target).catch(() => undefined)
  const targetLocation = targetEntry && getMetadataLocation(targetEntry)
  const status: StatusRecord = { state: 'checking', settingsDigest, checkedAtMs: 0, ...stored, target }
  if (retry || status.settingsDigest !== settingsDigest)
    Object.assign(status, { idleDigest: undefined, skippedFiles: undefined })
  if (stored?.target !== target || (retry && !targetEntry)) status.syncedAtMs = undefined
  return { name, target, glueTable, targetLocation, status, retry, deadlineMs }
}

/** Reconciles `request.table` and records the outcome. Throws only if the outcome cannot be recorded. */
export async function checkTable(pipeline: Pipeline, request: SyncRequest, deadlineMs: number): Promise<void> {
  const { telemetry, deployment } = pipeline
  const { table: name } = request
  const checkedAtMs = Date.now()
  if (!isSelected(deployment.settings, name)) return removeStatus(pipeline, name)
  const stored = await readStatus(pipeline, name)
  if (stored && (await isCovered(request, stored))) return
  if (stored && request.debounce && checkedAtMs < stored.checkedAtMs + DEBOUNCE_MS) {
    const nextCheckAtMs = await requeueCheck(pipeline, name, stored.checkedAtMs + DEBOUNCE_MS, stored.nextCheckAtMs)
    if (nextCheckAtMs !== stored.nextCheckAtMs) await writeStatus(pipeline, name, { ...stored, nextCheckAtMs })
    return
  }

  const checkRequest = await readCheckRequest(pipeline, request, stored, deadlineMs)
  const outcome = await reconcileWithBackoff(pipeline, checkRequest)
  if (!outcome) return removeStatus(pipeline, name)

  const { status, target, glueTable } = checkRequest
  const { dueAtMs, raisesAlarm, ...changes } = outcome
  const { syncedAtMs, cleanedAtMs, backlogSinceMs, withdrawnLocation, skippedFiles } = status
  const record: StatusRecord = {
    ...{ syncedAtMs, cleanedAtMs, backlogSinceMs, withdrawnLocation, skippedFiles },
    ...changes,
    reason: outcome.reason && renderPipelineText(pipeline, name, outcome.reason),
    target,
    settingsDigest: computeSettingsDigest(deployment),
    checkedAtMs,
    nextCheckAtMs: await requeueCheck(pipeline, name, dueAtMs, status.nextCheckAtMs),
  }
  await writeStatus(pipeline, name, record)
  telemetry.log('Checked', { state: record.state, reason: record.reason, code: record.code })
  telemetry.count('TablesChecked')
  if (record.state === 'stopped' || raisesAlarm) telemetry.count('TablesStopped')
  if (skipsGeometry(record, glueTable)) telemetry.count('TablesSkipped')
}
