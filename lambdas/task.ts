import { runTask, type TaskEvent } from '../lib/pipeline/task.js'
import { runStep } from './connect.js'

/** Returns only the task's index, since a batch's outputs share one payload. Results are stored in the warehouse. */
export async function handler(event: TaskEvent): Promise<number> {
  await runStep(event.table, (pipeline) => runTask(pipeline, event))
  return event.index
}
