import type { ErrorCode } from '../common/error-codes.js'
import { RejectedError } from '../common/errors.js'
import { DAY_MS } from './contract/durations.js'
import type { FailureCause, Failures } from './contract/records.js'

/** The number of failures on one input after which a check or a rewrite stops. */
export const MAX_ATTEMPTS = 3

/** A change to a bucket's versioning or encryption also fixes these, and is in no digest. */
const BUCKET_DEPENDENT_CODES: ErrorCode[] = ['BUCKET_NOT_VERSIONED', 'CONVERSION_REQUIRED']

/** Returns the cause of `error`, which is empty unless the input was rejected. */
export function describeFailure(error: unknown): FailureCause {
  if (!(error instanceof RejectedError)) return {}
  const { code, context } = error
  const hasOption = context.option !== undefined && context.option !== 'exclude'
  return { code, file: context.file, needsSetting: (hasOption && !BUCKET_DEPENDENT_CODES.includes(code)) || undefined }
}

/** Returns `failures` with `failure` counted. The counts restart if the settings have changed. */
export function addFailure(
  failures: Failures | undefined,
  failure: Pick<Failures, 'inputDigest' | 'settingsDigest' | 'reason'> & FailureCause,
): Failures {
  const previous = getFailuresForSettings(failures, failure.settingsDigest)
  const isSameInput = previous && (previous.inputDigest === undefined || previous.inputDigest === failure.inputDigest)
  return {
    ...failure,
    consecutiveCount: (previous?.consecutiveCount ?? 0) + 1,
    sameInputCount: isSameInput ? previous.sameInputCount + 1 : 1,
    failedAtMs: Date.now(),
  }
}

export function getFailuresForSettings(failures: Failures | undefined, settingsDigest: string): Failures | undefined {
  return failures?.settingsDigest === settingsDigest ? failures : undefined
}

export function isExhausted(failures: Failures, inputDigest: string | undefined): boolean {
  return (failures.needsSetting || failures.sameInputCount >= MAX_ATTEMPTS) && failures.inputDigest === inputDigest
}

/** Returns when the backoff ends. It starts at `initialDelayMs` and quadruples with each failure, up to a week. */
export function computeBackoffEnd(failures: Failures, initialDelayMs: number): number {
  return failures.failedAtMs + Math.min(initialDelayMs * 4 ** (failures.consecutiveCount - 1), 7 * DAY_MS)
}
