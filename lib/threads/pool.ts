import { createRequire } from 'node:module'
import { Worker } from 'node:worker_threads'
import { awaitAll } from '../common/concurrency.js'
import { isRoutedStorage, shareGrants } from '../storage/routed.js'
import type { SharedGrants } from '../storage/shared-grants.js'
import type { Storage } from '../storage/storage.js'
import { type ClonedError, restoreError } from './cloned-error.js'

export interface ThreadContext<Event> {
  storage: Storage
  /** Sends `event` to the calling thread. The buffers in `transferList` are moved instead of copied. */
  emit(event: Event, transferList?: ArrayBuffer[]): void
}

/** A function that any thread can run. Its input, output and events are structured-cloned between threads. */
export interface ThreadJob<Input, Output, Event = never> {
  /** The key under which `bin/worker.ts` imports the job. */
  name: 'rewrite' | 'validate' | 'export' | 'insert'
  run(context: ThreadContext<Event>, input: Input): Promise<Output>
}

export interface WorkerData {
  jobName: ThreadJob<unknown, unknown>['name']
  grants?: SharedGrants
}

export type WorkerMessage<Output, Event> = { event: Event } | { output: Output } | { error: ClonedError }

class WorkerThread<Input, Output, Event> {
  readonly worker: Worker
  private readonly crashed: Promise<never>

  constructor(workerData: WorkerData) {
    // The caller's flags, such as `--input-type`, may not suit a file.
    this.worker = new Worker(createRequire(import.meta.url).resolve('#worker'), { workerData, execArgv: [] })
    this.crashed = new Promise((_, reject) => this.worker.once('error', reject))
    this.crashed.catch(() => {})
  }

  run(input: Input, onEvent: (event: Event) => void): Promise<Output> {
    const finished = new Promise<Output>((resolve, reject) => {
      this.worker.removeAllListeners('message').on('message', (message: WorkerMessage<Output, Event>) => {
        if ('event' in message) onEvent(message.event)
        else if ('output' in message) resolve(message.output)
        else reject(restoreError(message.error))
      })
    })
    this.worker.postMessage(input)
    return Promise.race([finished, this.crashed])
  }
}

/** The calling thread and `threadCount - 1` workers, which load `job` at once and keep their state between runs. */
export class ThreadPool<Input, Output, Event = never> {
  private readonly threads: WorkerThread<Input, Output, Event>[]

  /** Starts no worker if `storage` is the caller's own, since another thread cannot recreate it. */
  constructor(
    private readonly storage: Storage,
    private readonly job: ThreadJob<Input, Output, Event>,
    threadCount: number,
  ) {
    const length = isRoutedStorage(storage) ? threadCount - 1 : 0
    this.threads = Array.from({ length }, () => new WorkerThread({ jobName: job.name, grants: shareGrants(storage) }))
  }

  /** Runs the job once on every thread. Throws the first error only after all have finished, so that none outlives it. */
  run(input: Input, onEvent: (event: Event) => void = () => {}): Promise<Output[]> {
    return awaitAll([
      ...this.runOnWorkers(input, onEvent),
      this.job.run({ storage: this.storage, emit: (event) => onEvent(event) }, input),
    ])
  }

  /** Runs the job once on every thread but the calling one. */
  runOnWorkers(input: Input, onEvent: (event: Event) => void): Promise<Output>[] {
    return this.threads.map((thread) => thread.run(input, onEvent))
  }

  /** Awaits `promise`, after which the workers do not keep the process running, in case the caller never continues. */
  async waitFor(promise: Promise<unknown>): Promise<void> {
    for (const { worker } of this.threads) worker.ref()
    await promise.finally(() => {
      for (const { worker } of this.threads) worker.unref()
    })
  }

  async stop(): Promise<void> {
    await Promise.all(this.threads.map(({ worker }) => worker.terminate()))
  }
}
