import type { ErrorCode } from '../../common/error-codes.js'
import { type ErrorDetails, RejectedError } from '../../common/errors.js'

/** Returns the error for the record at `line` of `file`, which is undefined for a stream. */
export function createRecordError(
  file: string | undefined,
  line: number,
  problem: string,
  { code = 'INVALID_RECORD', ...details }: ErrorDetails & { code?: ErrorCode } = {},
): RejectedError {
  return new RejectedError(code, `${file ?? 'The input'}, line ${line}: ${problem}.`, { ...details, file, line })
}
