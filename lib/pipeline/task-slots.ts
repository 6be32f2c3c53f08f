// Limits the tasks of all executions together to `clustering.concurrency`, with a FIFO queue in the warehouse.
import { sumBy } from '../common/collections.js'
import { updateState } from '../table/state.js'
import { getRewriteRecordsDirectory } from './contract/locations.js'
import type { TaskCounts } from './contract/task-batches.js'
import type { Pipeline } from './deployment.js'
import { describeRewrite } from './executions.js'

/** The polling interval per round of tasks that is ahead in the queue. */
const POLL_SECONDS_PER_ROUND = 5
/** A poll takes 9 of an execution's 25,000 history events, so this interval lasts for its 7 days. */
const MAX_POLL_SECONDS = 400

/** An execution that runs tasks or waits to. It is stored under these keys. */
interface QueueEntry extends TaskCounts {
  execution: string
}

async function updateQueue(pipeline: Pipeline, change: (queue: QueueEntry[]) => QueueEntry[]): Promise<QueueEntry[]> {
  const location = `${getRewriteRecordsDirectory(pipeline.warehouse)}/.task-queue.json`
  const queue = await updateState<QueueEntry[]>(pipeline, location, (stored) => {
    const changed = change(stored ?? [])
    return stored || changed.length > 0 ? changed : undefined
  })
  return queue ?? []
}

/** Removes `execution` from the queue, which frees its slots. Idempotent. */
export async function releaseTaskSlots(pipeline: Pipeline, execution: string): Promise<void> {
  await updateQueue(pipeline, (queue) => queue.filter((entry) => entry.execution !== execution))
}

/**
 * Adds `entry` to the queue unless it is there. Returns undefined if its tasks may run, and otherwise the seconds until
 * the next attempt. The entries before it only leave, so it keeps its slots until `releaseTaskSlots`.
 */
export async function acquireTaskSlots(pipeline: Pipeline, entry: QueueEntry): Promise<number | undefined> {
  const { concurrency } = pipeline.deployment.settings.clustering
  const isEntry = ({ execution }: QueueEntry): boolean => execution === entry.execution
  const countSlots = ({ scatters, gathers }: QueueEntry): number => Math.min(Math.max(scatters, gathers), concurrency)
  const queue = await updateQueue(pipeline, (stored) => (stored.some(isEntry) ? stored : [...stored, entry]))
  const earlier = queue.slice(0, queue.findIndex(isEntry))
  if (sumBy([...earlier, entry], countSlots) <= concurrency) return undefined

  // An execution that was stopped or timed out has not released its slots.
  const [{ execution: oldest }] = earlier
  if ((await describeRewrite(pipeline.deployment, oldest))?.status !== 'RUNNING') {
    await releaseTaskSlots(pipeline, oldest)
    return acquireTaskSlots(pipeline, entry)
  }
  const roundCount = sumBy(earlier, ({ scatters, gathers }) => scatters + gathers) / concurrency
  const seconds = Math.min(POLL_SECONDS_PER_ROUND * Math.ceil(roundCount), MAX_POLL_SECONDS)
  return Math.ceil(seconds * (0.75 + Math.random() / 2))
}
