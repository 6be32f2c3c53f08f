// The entry point of every worker thread of a `ThreadPool`.
import { parentPort, workerData } from 'node:worker_threads'
import { createRoutedStorage } from '../lib/storage/routed.js'
import { cloneError } from '../lib/threads/cloned-error.js'
import type { ThreadContext, ThreadJob, WorkerData, WorkerMessage } from '../lib/threads/pool.js'

const JOB_LOADERS: Record<WorkerData['jobName'], () => Promise<ThreadJob<never, unknown, unknown>>> = {
  rewrite: async () => (await import('../lib/rewrite/worker.js')).REWRITE_JOB,
  validate: async () => (await import('../lib/actions/validate/file-check.js')).VALIDATE_JOB,
  export: async () => (await import('../lib/actions/export/threaded-export.js')).EXPORT_JOB,
  insert: async () => (await import('../lib/actions/insert/threaded-text.js')).INSERT_JOB,
}

const { jobName, grants }: WorkerData = workerData
const job = JOB_LOADERS[jobName]()
const postMessage = (message: WorkerMessage<unknown, unknown>, transferList?: ArrayBuffer[]): void =>
  parentPort?.postMessage(message, transferList)
const context: ThreadContext<unknown> = {
  storage: createRoutedStorage(grants),
  emit: (event, transferList) => postMessage({ event }, transferList),
}

parentPort?.on('message', async (input: unknown) => {
  try {
    postMessage({ output: await (await job).run(context, input as never) })
  } catch (error) {
    postMessage({ error: cloneError(error) })
  }
})
