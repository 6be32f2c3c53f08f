import type { Catalog } from '../catalog/catalog.js'
import type { MessageText } from '../common/message.js'
import type { Storage } from '../storage/storage.js'

export interface Progress {
  /** The current step, such as `reading footers`. */
  step: string
  done: number
  total: number
}

/** The dependencies of every job, the same for the CLI, a Lambda function and a library caller. */
export interface Context {
  /** An absolute directory or `s3://bucket/prefix`, without a trailing slash. */
  warehouse: string
  storage: Storage
  catalog: Catalog
  /** Receives each message that does not stop the job. */
  onWarning(message: MessageText): void
  onProgress(progress: Progress): void
}
