/// <reference lib="es2024.sharedmemory" />
import { setImmediate } from 'node:timers/promises'
import { sumBy } from '../common/collections.js'
import { KiB, MiB } from '../common/units.js'
import type { Storage } from '../storage/storage.js'
import { type ClonedError, cloneError, restoreError } from './cloned-error.js'
import { type ThreadJob, ThreadPool } from './pool.js'
import { claimTasks, createTaskQueue, type TaskQueue } from './task-queue.js'

/** A thread pauses while this much of its output has not been consumed. */
const MAX_PENDING_BYTES = 32 * MiB
/** What an item counts toward that limit besides its `buffers`. */
const ITEM_OVERHEAD_BYTES = 16 * KiB

/** A result of a task. `buffers` move between threads without a copy, so each must have its memory to itself. */
export type StreamItem = object & { buffers?: Uint8Array[] }

/** Prepares one thread for the tasks of `input`, and returns the function that yields the items of a task. */
export type StartTasks<Input, Item> = (storage: Storage, input: Input) => (taskIndex: number) => AsyncIterable<Item>

interface StreamInput<Input> {
  input: Input
  queue: TaskQueue
}

/** An item of a task, or without one the end of that task. */
interface TaskEvent<Item> {
  taskIndex: number
  item?: Item
  error?: ClonedError
  /** The producing thread's counter, from which the consumer subtracts `sizeBytes`. */
  pendingBytes: Int32Array
  sizeBytes: number
}

export interface StreamJob<Input, Item> extends ThreadJob<StreamInput<Input>, void, TaskEvent<Item>> {
  startTasks: StartTasks<Input, Item>
}

/** Runs the tasks that this thread claims, until none is left or one fails. */
async function* produceEvents<Item extends StreamItem>(
  queue: TaskQueue,
  runTask: (taskIndex: number) => AsyncIterable<Item>,
  onError: (error: unknown) => ClonedError,
): AsyncGenerator<TaskEvent<Item>> {
  const pendingBytes = new Int32Array(new SharedArrayBuffer(4))
  for (const taskIndex of claimTasks(queue)) {
    try {
      for await (const item of runTask(taskIndex)) {
        const sizeBytes = Math.min(
          ITEM_OVERHEAD_BYTES + sumBy(item.buffers ?? [], ({ length }) => length),
          MAX_PENDING_BYTES,
        )
        Atomics.add(pendingBytes, 0, sizeBytes)
        yield { taskIndex, item, pendingBytes, sizeBytes }
        for (
          let total = Atomics.load(pendingBytes, 0);
          total > MAX_PENDING_BYTES;
          total = Atomics.load(pendingBytes, 0)
        )
          await Atomics.waitAsync(pendingBytes, 0, total).value
      }
    } catch (error) {
      yield { taskIndex, error: onError(error), pendingBytes, sizeBytes: 0 }
      return
    }
    yield { taskIndex, pendingBytes, sizeBytes: 0 }
  }
}

function markConsumed({ pendingBytes, sizeBytes }: TaskEvent<unknown>): void {
  Atomics.sub(pendingBytes, 0, sizeBytes)
  Atomics.notify(pendingBytes, 0)
}

export function defineStreamJob<Input, Item extends StreamItem>(
  name: StreamJob<Input, Item>['name'],
  startTasks: StartTasks<Input, Item>,
): StreamJob<Input, Item> {
  return {
    name,
    startTasks,
    async run({ storage, emit }, { input, queue }) {
      for await (const event of produceEvents(queue, startTasks(storage, input), cloneError))
        emit(
          event,
          event.item?.buffers?.map(({ buffer }) => buffer as ArrayBuffer),
        )
    },
  }
}

/** Runs the tasks of a `StreamJob` on several threads, and returns their items as one thread would. */
export class OrderedStream<Input, Item extends StreamItem> {
  private readonly pool: ThreadPool<StreamInput<Input>, void, TaskEvent<Item>>

  constructor(
    private readonly storage: Storage,
    private readonly job: StreamJob<Input, Item>,
    threadCount: number,
  ) {
    this.pool = new ThreadPool(storage, job, threadCount)
  }

  /**
   * Yields the items of each task in task order, and throws a task's error after the items before it. The calling thread
   * runs tasks only while it has no item to yield, so that it never holds up the workers.
   */
  async *run(input: Input, taskCount: number): AsyncGenerator<Item> {
    const queue = createTaskQueue(taskCount)
    const received = new Map<number, TaskEvent<Item>[]>()
    let wake = (): void => {}
    const receive = (event: TaskEvent<Item>): void => {
      received.set(event.taskIndex, [...(received.get(event.taskIndex) ?? []), event])
      wake()
    }
    let crash: { error: unknown } | undefined
    const onCrash = (error: unknown): void => {
      crash = { error }
      wake()
    }
    const local = produceEvents(queue, this.job.startTasks(this.storage, input), (thrown) => ({ thrown }))
    let isLocalIdle = true
    const stepLocal = async (): Promise<void> => {
      isLocalIdle = false
      const next = await local.next()
      isLocalIdle = !next.done
      if (!next.done) receive(next.value)
    }
    const takeEvent = async (taskIndex: number): Promise<TaskEvent<Item>> => {
      for (;;) {
        const event = received.get(taskIndex)?.shift()
        if (event) return event
        if (crash) throw crash.error
        if (isLocalIdle) stepLocal().catch(onCrash)
        await this.pool.waitFor(new Promise<void>((resolve) => (wake = resolve)))
        // Local reads are synchronous, so messages from the workers arrive only here.
        await setImmediate()
      }
    }

    const workers = this.pool.runOnWorkers({ input, queue }, receive).map((finished) => finished.catch(onCrash))
    try {
      for (let taskIndex = 0; taskIndex < taskCount; ) {
        const event = await takeEvent(taskIndex)
        markConsumed(event)
        if (event.error) throw restoreError(event.error)
        if (event.item) yield event.item
        else received.delete(taskIndex++)
      }
      await this.pool.waitFor(Promise.all(workers))
    } finally {
      for (const events of received.values()) events.forEach(markConsumed)
      await this.pool.waitFor(local.return(undefined))
    }
  }

  /** Ends the workers. It must be called, also when the items of `run` are not all consumed. */
  stop(): Promise<void> {
    return this.pool.stop()
  }
}
