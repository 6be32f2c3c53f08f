import { sumBy } from '../common/collections.js'
import { MiB } from '../common/units.js'
import type { Context } from '../table/context.js'
import { runWithLease } from '../table/lease.js'
import { ThreadPool } from '../threads/pool.js'
import { createTaskQueue } from '../threads/task-queue.js'
import { discardAbandonedRewrites, discardRewrite, storePlan } from './plan.js'
import { getGroupSizeBytes } from './task-planner.js'
import type { FileGroup, RewritePlan } from './types.js'
import { REWRITE_JOB } from './worker.js'

/** A smaller rewrite finishes before a worker thread has started. */
const MIN_THREADED_BYTES = 32 * MiB

export type RewritePool = ReturnType<typeof startRewritePool>

function startRewritePool({ storage }: Context, threadCount: number) {
  return new ThreadPool(storage, REWRITE_JOB, threadCount)
}

/** Starts the workers for `groups`, so that they load during planning. Returns undefined if they may not be needed. */
export function startPoolEarly(context: Context, groups: FileGroup[], workers: number): RewritePool | undefined {
  // With this much input, every worker gets a task.
  const isLarge = sumBy(groups, getGroupSizeBytes) >= (workers * MIN_THREADED_BYTES) / 2
  return isLarge ? startRewritePool(context, workers) : undefined
}

/** Stores the plan and runs its tasks on this machine, and stops the workers. The calling thread is one of them. */
export async function runRewrite(context: Context, plan: RewritePlan, startedPool?: RewritePool): Promise<void> {
  await storePlan(context, plan)
  const usesThreads = sumBy(plan.groups, (group) => group.decodedBytes) >= MIN_THREADED_BYTES
  const taskCounts = { scatter: plan.scatters.length, gather: plan.gathers.length }
  const threadCount = Math.min(plan.options.workers, Math.max(taskCounts.scatter, taskCounts.gather))
  const pool = startedPool ?? startRewritePool(context, usesThreads ? threadCount : 1)
  try {
    for (const phase of ['scatter', 'gather'] as const) {
      const total = taskCounts[phase]
      if (total === 0) continue
      let done = 0
      context.onProgress({ step: phase, done, total })
      await pool.run({ plan, phase, queue: createTaskQueue(total) }, () =>
        context.onProgress({ step: phase, done: ++done, total }),
      )
    }
  } finally {
    await pool.stop()
  }
}

/** Runs `plan` and then `commit` under the table's lease, and removes the spill whether or not they succeed. */
export function rewriteAndCommit<T>(
  context: Context,
  plan: RewritePlan<{ kind: string }>,
  commit: () => Promise<T>,
  precondition?: () => Promise<void>,
  pool?: RewritePool,
): Promise<T> {
  return runWithLease(context, plan.table, plan.operation.kind, async () => {
    await precondition?.()
    await discardAbandonedRewrites(context, plan.table)
    try {
      await runRewrite(context, plan, pool)
      return await commit()
    } finally {
      // The next rewrite removes what is left, so this failure must not replace the outcome.
      await discardRewrite(context, plan).catch(() => {})
    }
  })
}
