import type { ErrorCode } from './error-codes.js'
import {
  joinTexts,
  LIBRARY_NOTATION,
  Message,
  type MessagePart,
  type MessageText,
  type Notation,
  renderText,
} from './message.js'

/** What an error is about. Each key is present only where it applies. */
export interface ErrorContext {
  /** The library's name of the option that is invalid, or that the suggested fix sets. */
  option?: string
  table?: string
  file?: string
  column?: string
  /** Counted from 0 within `file`. */
  row?: number
  /** Counted from 1 within a text `file`. */
  line?: number
}

export interface ErrorDetails extends ErrorContext {
  /** What the user can do about the error, as complete sentences. */
  fix?: MessageText
  cause?: unknown
}

/** An error as JSON, with its options and jobs written in one `Notation`. `message` ends with `fix`. */
export interface ErrorReport extends ErrorContext {
  code: ErrorCode
  message: string
  fix?: string
}

/** Base class of every error whose message is written for the user. `message` is `problem` followed by `fix`. */
export class GeobergError extends Error {
  readonly context: ErrorContext
  readonly fix: MessageText | undefined

  constructor(
    readonly code: ErrorCode,
    readonly problem: MessageText,
    { fix, cause, ...context }: ErrorDetails = {},
  ) {
    const text = joinTexts([problem, fix])
    super(text.toString(), cause === undefined ? undefined : { cause })
    const option = text.parts.find((part) => typeof part === 'object' && 'option' in part)?.option
    this.context = option === undefined ? context : { option, ...context }
    this.fix = fix
    // Node prints an error's enumerable properties, and `message` already has the text of these.
    Object.defineProperties(this, { problem: { enumerable: false }, fix: { enumerable: false } })
  }

  override get name(): string {
    return this.constructor.name
  }
}

/** Input or usage that geoberg does not accept. A retry cannot succeed; the command line exits with status 2. */
export class RejectedError extends GeobergError {}

/** Bytes that violate their format. */
export class CorruptError extends RejectedError {}

export class NotFoundError extends RejectedError {}

/** A precondition failed because another writer came first. Nothing was changed. */
export class ConflictError extends GeobergError {}

/** A commit may or may not have been applied, so its files must be kept. */
export class UnknownOutcomeError extends GeobergError {}

/** Returns the message of any thrown value, keeping the options and jobs that it refers to. */
export function getErrorText(error: unknown): MessageText {
  if (error instanceof GeobergError) return joinTexts([error.problem, error.fix])
  return error instanceof Error ? error.message : String(error)
}

/** Returns the message of any thrown value, in the library's notation. */
export function getErrorMessage(error: unknown): string {
  return getErrorText(error).toString()
}

/** Returns whether `error` is a failed system call, such as a write to a full disk. */
export function isSystemError(error: unknown): error is NodeJS.ErrnoException {
  return error instanceof Error && 'syscall' in error
}

/** Returns the code, message and context of any thrown value, with options and jobs written in `notation`. */
export function describeError(error: unknown, notation: Notation = LIBRARY_NOTATION): ErrorReport {
  const message = renderText(getErrorText(error), notation)
  if (error instanceof GeobergError) {
    return { code: error.code, message, ...error.context, fix: error.fix && renderText(error.fix, notation) }
  }
  return isSystemError(error) ? { code: 'IO_ERROR', message, file: error.path } : { code: 'INTERNAL_ERROR', message }
}

const ERROR_CLASSES = { CorruptError, NotFoundError, RejectedError, ConflictError, UnknownOutcomeError, GeobergError }

/** A `GeobergError` as plain data, since structured cloning between threads drops an error's class and properties. */
export interface SerializedError {
  className: keyof typeof ERROR_CLASSES
  code: ErrorCode
  problem: readonly MessagePart[]
  fix?: readonly MessagePart[]
  context: ErrorContext
}

/** Returns `error` as plain data. A subclass declared elsewhere is recorded as its nearest class in this module. */
export function serializeError(error: GeobergError): SerializedError {
  const names = Object.keys(ERROR_CLASSES) as SerializedError['className'][]
  return {
    className: names.find((name) => error instanceof ERROR_CLASSES[name]) ?? 'GeobergError',
    code: error.code,
    problem: joinTexts([error.problem]).parts,
    fix: error.fix === undefined ? undefined : joinTexts([error.fix]).parts,
    context: error.context,
  }
}

export function deserializeError({ className, code, problem, fix, context }: SerializedError): GeobergError {
  return new ERROR_CLASSES[className](code, new Message(problem), { ...context, fix: fix && new Message(fix) })
}
