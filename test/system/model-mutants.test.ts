// Shows that the model notices a job that hides a storage error, by wrapping each job so that it does.
import { expect, test, vi } from 'vitest'
import { ConflictError } from '../../lib/common/errors.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { isInjected } from './model/faults.js'
import { JOBS, Sequence } from './model/sequence.js'

const MAX_SEQUENCES = 200

const ERROR_HANDLERS = {
  success: () => 0,
  conflict: () => Promise.reject(new ConflictError('COMMIT_CONFLICT', 'A conflict that did not happen.')),
}

test.each([
  [
    'sync',
    'success',
    /in-place files that have changed|null or stale bbox values|the table does not exist|rows of the table/,
  ],
  ['cluster', 'success', /file groups that a successful cluster left/],
  ['rollback', 'success', /whether a successful rollback made its snapshot current|changed files of that snapshot/],
  ['clean', 'success', /snapshots and files that a successful clean left/],
  ['detach', 'success', /of a detached table|that a detached table reads/],
  ['count', 'success', /rows in a window/],
  ['sync', 'conflict', /A conflict that did not happen/],
])('the model fails if %s reports a storage error as %s', async (name, outcome, expectedMessage) => {
  vi.useFakeTimers({ toFake: ['Date'] })
  const runMutant = (...args) =>
    JOBS[name](...args).catch((error) => (isInjected(error) ? ERROR_HANDLERS[outcome]() : Promise.reject(error)))
  const runSequences = async () => {
    for (let seed = 1; seed <= MAX_SEQUENCES; seed++) {
      vi.setSystemTime(Date.UTC(2027, 0, 1))
      await new Sequence(seed, {}, { ...JOBS, [name]: runMutant }).run(createTempDirectory())
    }
  }
  await expect(runSequences()).rejects.toThrow(expectedMessage)
})
