import type { ThreadJob } from '../threads/pool.js'
import { claimTasks, type TaskQueue } from '../threads/task-queue.js'
import { runGather } from './gather.js'
import type { Phase } from './results.js'
import { runScatter } from './scatter.js'
import type { RewritePlan } from './types.js'

/** Runs tasks of one phase of `plan` until none is left, and emits an event after each. */
export const REWRITE_JOB: ThreadJob<{ plan: RewritePlan; phase: Phase; queue: TaskQueue }, void, 'done'> = {
  name: 'rewrite',
  async run({ storage, emit }, { plan, phase, queue }) {
    for (const index of claimTasks(queue)) {
      await (phase === 'scatter' ? runScatter : runGather)({ storage }, plan, index)
      emit('done')
    }
  },
}
