import { type ErrorContext, RejectedError } from '../../common/errors.js'
import { buildMessage } from '../../common/message.js'
import { formatPosition, type RecordPosition } from '../../formats/input/input-format.js'

/** Returns `cause` with its problem between `prefix` and `suffix`, and `context` added. The code and fix are kept. */
export function wrapRejection(
  cause: RejectedError,
  prefix: string,
  context: ErrorContext = {},
  suffix = '',
): RejectedError {
  const { code, problem, fix } = cause
  return new RejectedError(code, buildMessage`${prefix}${problem}${suffix}`, {
    ...cause.context,
    ...context,
    fix,
    cause,
  })
}

/** Returns the result of `operation`, or undefined if it throws `RejectedError`. */
export function runUnlessRejected<Result>(operation: () => Result): Result | undefined {
  try {
    return operation()
  } catch (error) {
    if (error instanceof RejectedError) return undefined
    throw error
  }
}

/** Runs `operation`, and adds the result of `getPosition` to a `RejectedError` that it throws. */
export function runAtPosition<Result>(getPosition: () => RecordPosition, operation: () => Result): Result {
  try {
    return operation()
  } catch (cause) {
    if (!(cause instanceof RejectedError)) throw cause
    const position = getPosition()
    throw wrapRejection(cause, `${formatPosition(position)}: `, position)
  }
}
