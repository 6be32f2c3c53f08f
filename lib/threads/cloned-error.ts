import {
  deserializeError,
  GeobergError,
  isSystemError,
  type SerializedError,
  serializeError,
} from '../common/errors.js'

/** A thrown value as it passes between threads. Structured cloning keeps only an error's message and stack. */
export type ClonedError = { serialized: SerializedError } | { thrown: unknown }

export function cloneError(error: unknown): ClonedError {
  const known = isSystemError(error) ? new GeobergError('IO_ERROR', error.message, { file: error.path }) : error
  return known instanceof GeobergError ? { serialized: serializeError(known) } : { thrown: error }
}

export function restoreError(cloned: ClonedError): unknown {
  return 'serialized' in cloned ? deserializeError(cloned.serialized) : cloned.thrown
}
