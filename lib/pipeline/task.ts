import { getErrorText } from '../common/errors.js'
import { runGather } from '../rewrite/gather.js'
import { discardRewrite, loadPlan } from '../rewrite/plan.js'
import { runScatter } from '../rewrite/scatter.js'
import type { TaskPhase } from './contract/task-batches.js'
import type { Pipeline } from './deployment.js'
import { describeFailure } from './failures.js'
import { renderPipelineText } from './notation.js'
import { updateRewrites } from './record-store.js'
import { limitTaskMemory } from './rewrite-options.js'

export interface TaskEvent {
  table: string
  plan: string
  phase: TaskPhase
  index: number
}

/** Runs one scatter or gather task of a stored plan. */
export async function runTask(pipeline: Pipeline, { table, plan: location, phase, index }: TaskEvent): Promise<void> {
  const stored = await loadPlan(pipeline, location)
  const plan = { ...stored, options: limitTaskMemory(pipeline.deployment.settings, stored.options) }
  try {
    await (phase === 'scatter' ? runScatter : runGather)(pipeline, plan, index)
  } catch (error) {
    const taskError = renderPipelineText(pipeline, table, getErrorText(error))
    await updateRewrites(pipeline, table, ({ running, failures }) =>
      running?.plan === location
        ? { failures, running: { ...running, taskError, taskFailure: describeFailure(error) } }
        : undefined,
    )
    throw error
  } finally {
    // When another task fails the execution, this one continues, and may write its spill after all spill was removed.
    if (!(await pipeline.storage.stat(location))) await discardRewrite(pipeline, plan)
  }
}
