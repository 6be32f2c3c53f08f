// What the pipeline stores in the warehouse or sends between handlers. stored-keys.ts has the serialized keys.
import type { ClusterOptions } from '../../actions/cluster/plan.js'
import type { ErrorCode } from '../../common/error-codes.js'
import type { PipelineSettings } from './settings.js'

/** What `cdk deploy` stores in the warehouse for the handlers and the command line. */
export interface Deployment {
  name: string
  settings: PipelineSettings
  /** The KMS key of each directory that does not use the bucket's default key. */
  keys: { directory: string; key: string }[]
  eventQueue: string
  tableQueue: string
  stateMachine: string
}

/** A message on the table queue: `table` may have changed before `requestedAtMs`. */
export interface SyncRequest {
  /** A table of a watched database, never a target table. */
  table: string
  requestedAtMs: number
  /** The Glue table whose change is the only cause of this request. The change may be the pipeline's own commit. */
  changedGlueTable?: string
  /** Resets the recorded failures. */
  retry?: boolean
  /** Only S3 notifications caused this request, so it may wait for others to follow. */
  debounce?: boolean
}

/** The input of a state machine execution. */
export interface RewriteRequest {
  /** The Iceberg table. */
  table: string
  /** The location of a conversion plan and the digest of its source. If absent, the execution clusters `table`. */
  conversion?: { plan: string; inputDigest?: string }
  /** The ids of the rewrites that earlier executions of this `all` request committed. */
  previousRewrites?: string[]
  /** These take precedence over the pipeline's settings. */
  options?: Omit<ClusterOptions, 'table' | 'dryRun'>
}

/** The facts of an error that decide what the pipeline does next. */
export interface FailureCause {
  code?: ErrorCode
  /** The file that was rejected. */
  file?: string
  /** The same input and settings would fail again. */
  needsSetting?: boolean
}

/** A source file that syncs omit while it has `version`. */
export interface SkippedFile {
  location: string
  version: string
  code: ErrorCode
  reason: string
}

/** The failures of a check or a rewrite since its last success. */
export interface Failures extends FailureCause {
  consecutiveCount: number
  /** How many of them had `inputDigest`. */
  sameInputCount: number
  /** Absent if no digest was computed. */
  inputDigest?: string
  /** The counts restart when this changes. */
  settingsDigest: string
  failedAtMs: number
  reason: string
}

export type TableState =
  | 'following'
  | 'tagged'
  | 'checking'
  | 'importing'
  | 'converting'
  | 'waiting'
  | 'paused'
  | 'detached'
  | 'reported'
  | 'skipped'
  | 'retrying'
  | 'stopped'

/** The outcome of the last check of a watched table. Only checks write it, and those of one table run serially. */
export interface StatusRecord {
  state: TableState
  /** The cause of `state`, with the suggested fix. */
  reason?: string
  /** The code of the error in `reason`, if it describes one. */
  code?: ErrorCode
  /** The Iceberg table: the target table, or the watched table itself. */
  target?: string
  /** The metadata file of `target` when it was last found up to date. */
  metadataLocation?: string
  settingsDigest: string
  /** When the last check began. It covers every earlier change. */
  checkedAtMs: number
  syncedAtMs?: number
  cleanedAtMs?: number
  /** Since when the unclustered size has been at or above the threshold. */
  backlogSinceMs?: number
  /** When the check that is already queued will run. */
  nextCheckAtMs?: number
  /** Set while a check runs. The next check finds it set only if this one was killed. */
  running?: { inputDigest?: string }
  /** The source's digest, if the last full check found nothing to do at `metadataLocation`. */
  idleDigest?: string
  /** The metadata file of `target` while that is withdrawn from the catalog. */
  withdrawnLocation?: string
  skippedFiles?: SkippedFile[]
  /** The warnings of the last sync. */
  warnings?: string[]
  failures?: Failures
}

export type RewriteOperation = 'cluster' | 'convert'

export interface RunningRewrite {
  /** The execution's ARN, which is also the token of its lease. */
  execution: string
  operation: RewriteOperation
  plan?: string
  inputDigest?: string
  /** Task counts as of the last completed task batch. */
  progress?: { done: number; total: number }
  /** The message of the last failed task. The state machine reports only that some task failed. */
  taskError?: string
  taskFailure?: FailureCause
}

/** The rewrites of one Iceberg table. */
export interface RewriteRecord {
  running?: RunningRewrite
  failures?: Failures & { operation: RewriteOperation }
}
