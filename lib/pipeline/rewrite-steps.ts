import { commitSettings } from '../actions/cluster/cluster.js'
import { type ClusterResult, commitCluster } from '../actions/cluster/commit.js'
import { type ClusterPlan, planCluster } from '../actions/cluster/plan.js'
import { commitConversion } from '../actions/sync/sync-source.js'
import { loadTable, type Table } from '../catalog/catalog.js'
import { sumBy } from '../common/collections.js'
import { getErrorText, RejectedError } from '../common/errors.js'
import { discardAbandonedRewrites, discardRewrite, loadPlan, storePlan } from '../rewrite/plan.js'
import { getGroupSizeBytes } from '../rewrite/task-planner.js'
import type { RewritePlan } from '../rewrite/types.js'
import { getBaseName } from '../storage/location.js'
import { acquireLease, LeaseHeldError, releaseLease, renewLease } from '../table/lease.js'
import type { RewriteRecord, RewriteRequest, RunningRewrite } from './contract/records.js'
import { rewriteRequestCodec } from './contract/stored-keys.js'
import { getSourceTableName } from './contract/table-names.js'
import {
  type ControlStep,
  computeLeaseMs,
  getNextTaskBatch,
  type TaskBatch,
  type TaskCounts,
  type TaskOutcome,
  THROTTLING_ERROR,
} from './contract/task-batches.js'
import { computeSettingsDigest, type Pipeline } from './deployment.js'
import { describeRewrite, startRewrite } from './executions.js'
import { addFailure } from './failures.js'
import { renderPipelineText } from './notation.js'
import { sendRequest } from './queues.js'
import { readRewrites, updateRewrites } from './record-store.js'
import { type CaughtError, getFailureReason, THROTTLING_REASON } from './rewrite-failure.js'
import { getClusterOptions, readMaxPlanBytes } from './rewrite-options.js'
import { acquireTaskSlots, releaseTaskSlots } from './task-slots.js'

interface BatchState extends TaskBatch, TaskCounts {
  table: string
  plan: string
  /** Set while the batch waits for task slots: the delay before the next attempt. */
  waitSeconds?: number
  /** Set by the state machine once the batch has run. */
  outcomes?: TaskOutcome[]
}

/** The payload that passes from state to state. Running executions contain its keys. */
export type RewriteState =
  | BatchState
  | {
      phase: 'done'
      result?: ClusterResult
      /** Why nothing was committed or, with `result`, why no execution continues this one. */
      reason?: string
      /** The ARN of the execution that rewrites the remaining files. */
      nextExecution?: string
    }

export interface ControlEvent {
  step: ControlStep
  execution: string
  request: RewriteRequest
  /** The last step's output, with the error that the state machine has caught since. */
  state: RewriteState & { error?: CaughtError }
  /** Whether the state machine honors `waitSeconds`. An execution keeps the definition that it started with. */
  canWait?: boolean
}

export function computeSnapshotDigest({ metadata }: Table): string {
  return String(metadata['current-snapshot-id'])
}

/** Removes the plan at `location` with its spill and results, even if the plan file no longer exists. */
function discardPlan(pipeline: Pipeline, location: string): Promise<void> {
  return discardRewrite(pipeline, { location, id: getBaseName(location) })
}

/** Removes the plan and lease of `running`, and records its success or `failure`. Idempotent. */
async function finishRewrite(
  pipeline: Pipeline,
  table: string,
  running: RunningRewrite,
  failure?: string,
): Promise<RewriteRecord> {
  const { execution, plan, operation, inputDigest } = running
  if (plan) await discardPlan(pipeline, plan)
  await releaseTaskSlots(pipeline, execution)
  await releaseLease(pipeline, table, execution)
  if (failure) pipeline.telemetry.count('RewritesFailed')
  const settingsDigest = computeSettingsDigest(pipeline.deployment)
  return updateRewrites(pipeline, table, (record) => {
    if (record.running?.execution !== execution) return undefined
    return failure
      ? {
          failures: {
            ...addFailure(record.failures, { ...running.taskFailure, inputDigest, settingsDigest, reason: failure }),
            operation,
          },
        }
      : {}
  })
}

/** Returns the rewrite record of `table`, after cleaning up an execution that ended without doing so itself. */
export async function recoverRewrites(pipeline: Pipeline, table: string): Promise<RewriteRecord> {
  const record = await readRewrites(pipeline, table)
  if (!record.running) return record
  const { execution } = record.running
  const { status = 'DELETED', error } = (await describeRewrite(pipeline.deployment, execution)) ?? {}
  if (status === 'RUNNING') return record
  // The execution may have finished normally since the first read.
  const latest = await readRewrites(pipeline, table)
  if (latest.running?.execution !== execution) return latest
  const reason = error === THROTTLING_ERROR ? THROTTLING_REASON : `${execution} ended as ${status}.`
  return finishRewrite(pipeline, table, latest.running, latest.running.taskError ?? reason)
}

/** Returns the state that runs `batch`, or that waits if other executions hold the task slots. */
async function startBatch(
  pipeline: Pipeline,
  { request, execution, canWait }: ControlEvent,
  plan: string,
  { scatters, gathers }: TaskCounts,
  batch: TaskBatch,
): Promise<RewriteState> {
  const { concurrency } = pipeline.deployment.settings.clustering
  await renewLease(pipeline, request.table, execution, computeLeaseMs(batch.items.length, concurrency))
  const progress = { done: batch.done, total: scatters + gathers }
  await updateRewrites(pipeline, request.table, ({ running, failures }) =>
    running?.execution === execution
      ? { failures, running: { ...running, plan, progress, taskError: undefined, taskFailure: undefined } }
      : undefined,
  )
  const state = { ...batch, scatters, gathers, table: request.table, plan }
  const needsSlots = canWait && batch.phase !== 'commit'
  const waitSeconds = needsSlots && (await acquireTaskSlots(pipeline, { execution, scatters, gathers }))
  return waitSeconds ? { ...state, waitSeconds } : state
}

/** Returns the batch to run after `state`: the same one after a wait, its throttled tasks, or the next one. */
function selectBatch({ deployment }: Pipeline, state: BatchState): TaskBatch {
  const { phase, items, done, outcomes = [] } = state
  if (state.waitSeconds) return { phase, items, done }
  const throttled = outcomes.flatMap((outcome) => (typeof outcome === 'number' ? [] : outcome.throttledIndex))
  if (throttled.length === items.length)
    throw new RejectedError('REWRITE_FAILED', THROTTLING_REASON, { table: state.table })
  const doneCount = done + items.length - throttled.length
  return throttled.length > 0
    ? { phase, items: throttled, done: doneCount }
    : getNextTaskBatch(doneCount, state, deployment.settings.clustering.concurrency)
}

async function createClusterPlan(
  pipeline: Pipeline,
  { table, options, previousRewrites }: RewriteRequest,
): Promise<RewritePlan | undefined> {
  await discardAbandonedRewrites(pipeline, table)
  const maxBytes = options?.maxBytes ?? (await readMaxPlanBytes(pipeline, table, options?.all))
  const plan = await planCluster(
    pipeline,
    getClusterOptions(pipeline.deployment.settings, { ...options, maxBytes, previousRewrites, table }),
  )
  if (plan) await storePlan(pipeline, plan)
  return plan
}

async function planRewrite(pipeline: Pipeline, event: ControlEvent): Promise<RewriteState> {
  const { request, execution } = event
  const { table, conversion } = request
  if (pipeline.deployment.settings.reportOnly) return { phase: 'done', reason: 'The pipeline is set to reportOnly.' }
  const operation = conversion ? 'convert' : 'cluster'
  try {
    await acquireLease(pipeline, table, { operation, token: execution, durationMs: computeLeaseMs(1, 1) })
  } catch (error) {
    if (!(error instanceof LeaseHeldError)) throw error
    if (conversion) await discardPlan(pipeline, conversion.plan)
    return { phase: 'done', reason: renderPipelineText(pipeline, table, getErrorText(error)) }
  }
  const recordRunning = (running: RunningRewrite): Promise<unknown> =>
    updateRewrites(pipeline, table, (record) => ({ ...record, running }))
  await recordRunning({ execution, operation, ...conversion })
  const inputDigest = conversion
    ? conversion.inputDigest
    : computeSnapshotDigest(await loadTable(pipeline.catalog, table))
  await recordRunning({ execution, operation, ...conversion, inputDigest })

  const rewritePlan = conversion
    ? await loadPlan(pipeline, conversion.plan)
    : await createClusterPlan(pipeline, request)
  if (!rewritePlan) {
    const result = await commitSettings(pipeline, { ...request.options, table })
    await finishRewrite(pipeline, table, { execution, operation })
    return { phase: 'done', result }
  }
  const counts = { scatters: rewritePlan.scatters.length, gathers: rewritePlan.gathers.length }
  const batch = getNextTaskBatch(0, counts, pipeline.deployment.settings.clustering.concurrency)
  return startBatch(pipeline, event, rewritePlan.location, counts, batch)
}

/** Queues a check of `table`, which records the new state and starts the next rewrite if a backlog remains. */
async function requestCheck({ deployment }: Pipeline, table: string): Promise<void> {
  await sendRequest(deployment, { request: 'check', table: getSourceTableName(deployment.settings, table) })
}

async function readRunningRewrite(
  pipeline: Pipeline,
  { request, execution }: ControlEvent,
): Promise<RunningRewrite | undefined> {
  const { running } = await readRewrites(pipeline, request.table)
  return running?.execution === execution ? running : undefined
}

/** Returns whether `plan` has left files of an `all` request, which no check would find, since they are clustered. */
function hasRemainingFiles({ options }: RewriteRequest, plan: ClusterPlan): boolean {
  return Boolean(options?.all && options.maxBytes === undefined && plan.operation.isPartial)
}

async function commitRewrite(pipeline: Pipeline, event: ControlEvent, location: string): Promise<RewriteState> {
  const { table, conversion } = event.request
  const running = await readRunningRewrite(pipeline, event)
  if (!running)
    throw new RejectedError('REWRITE_ABORTED', `This execution is no longer the rewrite of ${table}.`, { table })
  const rewritePlan = await loadPlan<never>(pipeline, location)
  const result = await (conversion ? commitConversion(pipeline, rewritePlan) : commitCluster(pipeline, rewritePlan))
  pipeline.telemetry.count('RewritesCommitted')
  pipeline.telemetry.count('BytesRewritten', sumBy(rewritePlan.groups, getGroupSizeBytes))
  const isContinued = hasRemainingFiles(event.request, rewritePlan)
  try {
    await finishRewrite(pipeline, table, running)
    if (isContinued) {
      const previousRewrites = [...(event.request.previousRewrites ?? []), rewritePlan.id]
      const nextExecution = await startRewrite(pipeline.deployment, { ...event.request, previousRewrites })
      return { phase: 'done', result, nextExecution }
    }
    await requestCheck(pipeline, table)
  } catch (error) {
    // The commit has succeeded. Throwing would repeat it, and the next check cleans up in any case.
    pipeline.onWarning(getErrorText(error))
    if (isContinued) return { phase: 'done', result, reason: renderPipelineText(pipeline, table, getErrorText(error)) }
  }
  return { phase: 'done', result }
}

async function abortRewrite(pipeline: Pipeline, event: ControlEvent): Promise<RewriteState> {
  const running = await readRunningRewrite(pipeline, event)
  const { state } = event
  const wasTask = (state.phase === 'scatter' || state.phase === 'gather') && !state.outcomes
  const reason = (wasTask && running?.taskError) || getFailureReason(state.error ?? {})
  if (running) {
    await finishRewrite(pipeline, event.request.table, running, reason)
    await requestCheck(pipeline, event.request.table)
  }
  return { phase: 'done', reason }
}

/** Runs one step of the state machine other than a task. `payload.request` is the execution's input, as stored. */
export async function runControlStep(pipeline: Pipeline, payload: ControlEvent): Promise<RewriteState> {
  const event = { ...payload, request: rewriteRequestCodec.decode(payload.request) }
  const { step, state, execution } = event
  pipeline.telemetry.log('Rewrite step', { step, execution })
  if (step === 'plan') return planRewrite(pipeline, event)
  if (step === 'abandon') return abortRewrite(pipeline, event)
  if (state.phase === 'done') return state
  if (step === 'commit') return commitRewrite(pipeline, event, state.plan)
  return startBatch(pipeline, event, state.plan, state, selectBatch(pipeline, state))
}
