// The keys and values of these types are in the payloads of running executions, so they cannot be renamed.
import { MiB } from '../../common/units.js'
import { MINUTE_MS } from './durations.js'

export type ControlStep = 'plan' | 'advance' | 'commit' | 'abandon'
export type TaskPhase = 'scatter' | 'gather'

/** The name of errors that the state machine does not retry. */
export const FINAL_ERROR = 'GeobergRefused'
export const THROTTLING_ERROR = 'Lambda.TooManyRequestsException'
export const TASK_ATTEMPTS = 3
/** The part size of the handlers' multipart uploads. Each part is billed as one PUT. */
export const UPLOAD_PART_BYTES = 32 * MiB

/** Concurrency slots are idle only at the end of a batch, so this bounds the idle fraction. */
const TASKS_PER_SLOT = 10
/** A phase of this many tasks is one batch at any concurrency. LocalStack cannot enter a Distributed Map twice. */
const MIN_BATCH_SIZE = 100
/** An execution has 25,000 history events, and a batch takes about 15. */
const MAX_BATCH_COUNT = 1000
/** Indexes and outcomes of this many tasks stay below the 256 KiB of a payload. */
const MAX_BATCH_SIZE = 5000
const TASK_TIMEOUT_MS = 15 * MINUTE_MS

export interface TaskCounts {
  scatters: number
  gathers: number
}

export interface TaskBatch {
  phase: TaskPhase | 'commit'
  /** Indexes into the plan's scatters or gathers. */
  items: number[]
  /** Tasks of both phases that finished in earlier batches. */
  done: number
}

/** The index of a finished task, or the marker of one that Lambda throttled at every attempt. */
export type TaskOutcome = number | { throttledIndex: number }

export function getTaskBatchSize({ scatters, gathers }: TaskCounts, concurrency: number): number {
  return Math.min(
    Math.max(MIN_BATCH_SIZE, concurrency * TASKS_PER_SLOT, Math.ceil((scatters + gathers) / MAX_BATCH_COUNT)),
    MAX_BATCH_SIZE,
  )
}

/** Returns the batch that follows `done` finished tasks. Every scatter ends before any gather starts. */
export function getNextTaskBatch(done: number, counts: TaskCounts, concurrency: number): TaskBatch {
  const isScatter = done < counts.scatters
  const first = isScatter ? done : done - counts.scatters
  const length = Math.min((isScatter ? counts.scatters : counts.gathers) - first, getTaskBatchSize(counts, concurrency))
  const items = Array.from({ length }, (_, index) => first + index)
  return { phase: length === 0 ? 'commit' : isScatter ? 'scatter' : 'gather', items, done }
}

/** Returns a lease duration in which `taskCount` tasks and the next step can use every attempt up to its timeout. */
export function computeLeaseMs(taskCount: number, concurrency: number): number {
  return (Math.ceil(taskCount / concurrency) + 1) * TASK_ATTEMPTS * TASK_TIMEOUT_MS
}
