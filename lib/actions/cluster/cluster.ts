import { loadTable } from '../../catalog/catalog.js'
import { updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import { type RewritePool, rewriteAndCommit, startPoolEarly } from '../../rewrite/run.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { buildTableResult } from '../table-result.js'
import { buildClusterResult, type ClusterResult, commitCluster } from './commit.js'
import { type ClusterOptions, type ClusterPlan, planCluster } from './plan.js'
import { applyClusterSettings } from './prepare.js'

export interface ClusterOutcome extends ClusterResult {
  /** Under `dryRun`, the rewrite that would be run. */
  plan?: ClusterPlan
}

/** Commits the settings in `options`, for a run that has no file to rewrite. */
export async function commitSettings(context: Context, options: ClusterOptions): Promise<ClusterResult> {
  const { dryRun } = options
  const committed = await updateTable(
    context,
    options.table,
    ({ metadata }) => updateHavasuBounds(context, applyClusterSettings(metadata, options), { dryRun }),
    { dryRun },
  )
  return buildClusterResult(context, committed)
}

/** Rewrites a table's files on this machine, so that each row group has a small bounding box. */
export async function clusterTable(context: Context, options: ClusterOptions): Promise<ClusterOutcome> {
  let pool: RewritePool | undefined
  try {
    const plan = await planCluster(context, options, (groups, workers) => {
      if (!options.dryRun) pool = startPoolEarly(context, groups, workers)
    })
    if (!plan) return await commitSettings(context, options)
    if (!options.dryRun)
      return await rewriteAndCommit(context, plan, () => commitCluster(context, plan), undefined, pool)
    const table = await loadTable(context.catalog, options.table)
    return { ...(await buildTableResult(context, { table, changed: true })), plan }
  } finally {
    await pool?.stop()
  }
}
