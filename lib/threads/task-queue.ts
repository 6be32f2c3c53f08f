/** Task indexes from 0 to `total`. Threads share `nextIndex` and increment it atomically. */
export interface TaskQueue {
  total: number
  nextIndex: Int32Array
}

export function createTaskQueue(total: number): TaskQueue {
  return { total, nextIndex: new Int32Array(new SharedArrayBuffer(4)) }
}

/** Yields each index that this thread claims. Once the caller stops iterating, no thread claims another. */
export function* claimTasks({ total, nextIndex }: TaskQueue): Generator<number> {
  try {
    for (let index = Atomics.add(nextIndex, 0, 1); index < total; index = Atomics.add(nextIndex, 0, 1)) yield index
  } finally {
    Atomics.store(nextIndex, 0, total)
  }
}
