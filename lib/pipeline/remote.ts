import { setTimeout as sleep } from 'node:timers/promises'
import { computeClusterBacklog } from '../actions/cluster/backlog.js'
import type { ClusterResult, RewriteTotals } from '../actions/cluster/commit.js'
import { type ClusterOptions, planCluster } from '../actions/cluster/plan.js'
import { applyClusterSettings, findClusterError } from '../actions/cluster/prepare.js'
import { loadTable } from '../catalog/catalog.js'
import { GeobergError, RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { formatSize } from '../common/units.js'
import { resolveRewriteOptions } from '../rewrite/options.js'
import { createFileSelector } from '../scan/file-pruning.js'
import { moveColumnFirst } from '../scan/geometry-selection.js'
import type { Context } from '../table/context.js'
import { getGeometryColumns } from '../table/geometry-tags.js'
import type { Deployment } from './contract/records.js'
import { getSourceTableName } from './contract/table-names.js'
import { THROTTLING_ERROR } from './contract/task-batches.js'
import { type Estimate, estimateCost } from './cost.js'
import { readDeployment } from './deployment.js'
import { describeRewrite, startRewrite } from './executions.js'
import { readRewrites } from './record-store.js'
import { THROTTLING_REASON } from './rewrite-failure.js'
import { getClusterOptions } from './rewrite-options.js'
import type { RewriteState } from './rewrite-steps.js'

const INITIAL_POLL_INTERVAL_MS = 500
const MAX_POLL_INTERVAL_MS = 10_000

export interface RemoteResult extends ClusterResult {
  /** The ARN of the first execution. With `all`, a large table takes several. */
  execution: string
}

async function readDeploymentForRewrite(context: Context, options: ClusterOptions): Promise<Deployment> {
  const { table } = options
  const deployment = await readDeployment(context)
  const { settings } = deployment
  if (options.workers !== undefined) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('workers')} has no effect on a remote rewrite.`,
      { fix: "Set the pipeline's clustering.concurrency instead." },
    )
  }
  resolveRewriteOptions(options)
  if (getSourceTableName(settings, table) !== table || settings.icebergTables[table]?.cluster) return deployment
  throw new RejectedError('WRONG_TABLE_KIND', `The pipeline may not rewrite ${table}.`, {
    table,
    fix: 'Name one of its target tables, or give the table a "cluster" entry in icebergTables.',
  })
}

/** Rejects invalid `options` before an execution starts, where they would count as a failure and raise the alarm. */
async function validateClusterRequest(context: Context, options: ClusterOptions): Promise<void> {
  const metadata = applyClusterSettings((await loadTable(context.catalog, options.table)).metadata, options)
  const error = await findClusterError(context.storage, options.table, metadata)
  if (error) throw error
  await createFileSelector(metadata, options.where)
  moveColumnFirst(getGeometryColumns(metadata), options.geometry)
}

/** Estimates the tasks and cost of `clusterRemote`. Returns undefined if there is nothing to cluster. */
export async function estimateRemote(context: Context, options: ClusterOptions): Promise<Estimate | undefined> {
  const { settings } = await readDeploymentForRewrite(context, options)
  const plan = await planCluster(context, getClusterOptions(settings, options))
  return plan && estimateCost(plan, settings.clustering)
}

async function waitForRewrite(
  context: Context,
  deployment: Deployment,
  table: string,
  execution: string,
): Promise<{ result: ClusterResult; nextExecution?: string }> {
  for (let intervalMs = INITIAL_POLL_INTERVAL_MS; ; intervalMs = Math.min(intervalMs * 1.2, MAX_POLL_INTERVAL_MS)) {
    await sleep(intervalMs)
    const { status = 'DELETED', output = '{}', error, cause } = (await describeRewrite(deployment, execution)) ?? {}
    if (status === 'SUCCEEDED') {
      const { result, reason, nextExecution } = JSON.parse(output) as Extract<RewriteState, { phase: 'done' }>
      if (!result) throw new GeobergError('REWRITE_ABORTED', reason as string, { table })
      if (!reason) return { result, nextExecution }
      throw new GeobergError('REWRITE_FAILED', `Only a part of ${table} was rewritten: ${reason}`, { table })
    }
    if (error === THROTTLING_ERROR) throw new GeobergError('REWRITE_FAILED', THROTTLING_REASON, { table })
    if (status !== 'RUNNING')
      throw new GeobergError(
        'REWRITE_FAILED',
        `The rewrite of ${table} ended as ${status}${cause ? `: ${cause}` : '.'}`,
        { table },
      )
    const { running } = await readRewrites(context, table)
    if (running?.execution === execution && running.progress) context.onProgress({ step: 'tasks', ...running.progress })
  }
}

/** Returns `result` with the totals of `earlier`, the result of the execution that it continues, added. */
function mergeResults(earlier: ClusterResult, result: ClusterResult): ClusterResult {
  const rewritten = { ...earlier.rewritten } as RewriteTotals
  for (const key of Object.keys(rewritten) as (keyof RewriteTotals)[]) rewritten[key] += result.rewritten?.[key] ?? 0
  return { ...result, changed: true, rewritten }
}

/** Waits for `execution` and for those that continue it, and returns their combined result. */
async function waitForExecutions(
  context: Context,
  deployment: Deployment,
  table: string,
  execution: string,
): Promise<ClusterResult> {
  context.onWarning(`Started ${execution}`)
  const { result, nextExecution } = await waitForRewrite(context, deployment, table, execution)
  if (!nextExecution) return result
  return mergeResults(result, await waitForExecutions(context, deployment, table, nextExecution))
}

/** Clusters a table on the deployed pipeline, and waits for the execution, which outlives this process. */
export async function clusterRemote(context: Context, options: ClusterOptions): Promise<RemoteResult> {
  const { table: name, dryRun, ...rest } = options
  if (dryRun)
    throw new RejectedError('INVALID_OPTION', buildMessage`clusterRemote does not accept ${referToOption('dryRun')}.`, {
      fix: 'Call estimateRemote instead.',
    })
  const deployment = await readDeploymentForRewrite(context, options)
  await validateClusterRequest(context, getClusterOptions(deployment.settings, options))
  const execution = await startRewrite(deployment, { table: name, options: rest })
  const result = await waitForExecutions(context, deployment, name, execution)
  const { sizeBytes } = await computeClusterBacklog(context, await loadTable(context.catalog, name))
  if (sizeBytes > 0 && !options.where)
    context.onWarning(`${formatSize(sizeBytes)} is still unclustered. Cluster the table again to rewrite it.`)
  return { ...result, execution }
}
