import { ConflictError, NotFoundError } from '../common/errors.js'

export function createFileNotFoundError(location: string): NotFoundError {
  return new NotFoundError('FILE_NOT_FOUND', `${location} does not exist.`, { file: location })
}

/** Returns the error for a read of `location` whose `version` precondition failed. */
export function createFileChangedError(location: string): ConflictError {
  return new ConflictError('FILE_CHANGED', `${location} has changed since it was listed.`, { file: location })
}

/** Returns the error for a write to `location` whose `WriteCondition` failed. */
export function createWriteConflictError(location: string): ConflictError {
  return new ConflictError('COMMIT_CONFLICT', `${location} was changed by another writer.`, { file: location })
}
