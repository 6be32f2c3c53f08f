import { availableParallelism } from 'node:os'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { MiB } from '../common/units.js'
import type { RowRange } from '../data/read/batch.js'
import type { FileScanTask } from '../data/read/file-scan-task.js'

/** A task has about this many stored bytes, unless that is fewer rows than `MIN_TASK_ROWS`. */
const TASK_BYTES = 4 * MiB
const MIN_TASK_ROWS = 32_768
const MAX_TASK_FILES = 128
/** Starting a worker and compiling its code takes about as long as two tasks. */
const MIN_TASKS_PER_THREAD = 3
/** The calling thread consumes all results, and cannot keep up with more. */
const MAX_DEFAULT_THREADS = 8

/** How many files the threads are given at a time, since each holds a copy of their entries. */
export const FILES_PER_RUN = 2048

/** The row groups of one file whose first row is in a range. */
export interface FileSplit extends RowRange {
  fileIndex: number
}

/** Returns consecutive tasks of similar size that cover `files`, planned from their manifest entries alone. */
export function splitFiles(files: Pick<FileScanTask, 'rows' | 'size' | 'deletes'>[]): FileSplit[][] {
  const tasks: FileSplit[][] = []
  let splits: FileSplit[] = []
  let filledFraction = 0
  for (const [fileIndex, { rows, size, deletes }] of files.entries()) {
    const taskCount = Math.min(size / TASK_BYTES, rows / MIN_TASK_ROWS)
    // Each split would load the file's deletes again.
    const splitCount = deletes.length > 0 ? 1 : Math.max(Math.floor(taskCount), 1)
    const getStart = (index: number): number =>
      index < splitCount ? Math.floor((index * rows) / splitCount) : Number.POSITIVE_INFINITY
    for (let index = 0; index < splitCount; index++) {
      splits.push({ fileIndex, start: getStart(index), end: getStart(index + 1) })
      filledFraction += Math.max(taskCount / splitCount, 1 / MAX_TASK_FILES)
      if (filledFraction < 1) continue
      tasks.push(splits)
      splits = []
      filledFraction = 0
    }
  }
  if (splits.length > 0) tasks.push([...(tasks.pop() ?? []), ...splits])
  return tasks
}

/** Returns how many threads `taskCount` tasks justify, at most `workers`. */
export function chooseThreadCount(
  taskCount: number,
  workers = Math.min(availableParallelism(), MAX_DEFAULT_THREADS),
): number {
  if (!(Number.isInteger(workers) && workers >= 1)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('workers')} must be a whole number of 1 or more, got ${workers}.`,
    )
  }
  return Math.max(Math.min(workers, Math.floor(taskCount / MIN_TASKS_PER_THREAD)), 1)
}
