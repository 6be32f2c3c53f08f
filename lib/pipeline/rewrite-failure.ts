import { THROTTLING_ERROR } from './contract/task-batches.js'

/** An error that the state machine has caught. `Cause` is JSON for a handler's error, and text for its own. */
export interface CaughtError {
  Error?: string
  Cause?: string
}

export const THROTTLING_REASON =
  "Lambda throttled the rewrite: the account's concurrency quota is exhausted. Raise the quota, or lower clustering.concurrency."

/** Returns the message of a caught error. */
export function getFailureReason({ Error: name = 'Unknown', Cause = name }: CaughtError): string {
  if (name === THROTTLING_ERROR) return THROTTLING_REASON
  try {
    return JSON.parse(Cause).errorMessage ?? Cause
  } catch {
    return name.endsWith('ExceedToleratedFailureThreshold')
      ? 'A task ran out of time or memory. Raise clustering.taskMemoryMb.'
      : Cause
  }
}
