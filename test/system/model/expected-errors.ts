import { isInjected, WAREHOUSE } from './faults.js'
import { SOURCE } from './source-model.js'

const COMMITTING_STEPS = ['sync', 'cluster', 'externalWriter', 'rollback', 'clean']
const LEASING_STEPS = ['sync', 'cluster', 'clean']
const REWRITING_JOBS = ['sync', 'cluster']

const REWRITE_STATE = /\/rewrites\//
const TABLE_FILE = new RegExp(`^${WAREHOUSE}/db/`)
const SOURCE_FILE = new RegExp(`^${SOURCE}/`)

/** The errors with which one of `jobs` may end if one of `steps` ran during it. `file` matches the error's context. */
const CONCURRENCY_ERRORS = [
  // The other job crashed and left its lease.
  { jobs: LEASING_STEPS, steps: LEASING_STEPS, code: 'LEASE_HELD' },
  { jobs: REWRITING_JOBS, steps: COMMITTING_STEPS, code: 'COMMIT_CONFLICT', message: /was being clustered/ },
  { jobs: ['rollback'], steps: COMMITTING_STEPS, code: 'COMMIT_CONFLICT', message: /rollback/ },
  // A source file was removed between the listing and the read of its rows.
  { jobs: ['sync'], steps: ['changeSource'], code: 'FILE_NOT_FOUND', file: SOURCE_FILE },
  // The job's lease expired, and the next holder removed its plan, spill or task results.
  { jobs: REWRITING_JOBS, steps: LEASING_STEPS, code: 'REWRITE_ABORTED', file: REWRITE_STATE },
  { jobs: REWRITING_JOBS, steps: LEASING_STEPS, code: 'FILE_NOT_FOUND', file: REWRITE_STATE },
  // `clean` removed the job's uncommitted files, or the snapshot that it was reading.
  { jobs: REWRITING_JOBS, steps: ['clean'], code: 'COMMIT_CONFLICT', message: /grace period/ },
  { jobs: [...REWRITING_JOBS, 'rollback', 'clean'], steps: ['clean'], code: 'FILE_NOT_FOUND', file: TABLE_FILE },
]

/** Returns whether `error` says that a source file is no longer as the table recorded it. */
export const isSourceChangedError = ({ code, context }) =>
  ['FILE_CHANGED', 'FILE_NOT_FOUND'].includes(code) && SOURCE_FILE.test(context.file)

/**
 * Returns whether what happened during `job` accounts for its `error`. An injected fault accounts only for an error that has
 * that fault as its cause. `isInterleaved` means that the job ran inside another one, which may hold the lease.
 */
export function isExplained(error, { job, faults, concurrentSteps, isInterleaved }) {
  if (isInjected(error)) return faults.length > 0
  if (isInterleaved) return error.code === 'LEASE_HELD'
  return CONCURRENCY_ERRORS.some(
    ({ jobs, steps, code, file, message }) =>
      jobs.includes(job) &&
      steps.some((step) => concurrentSteps.includes(step)) &&
      error.code === code &&
      (file?.test(error.context.file) ?? true) &&
      (message?.test(error.message) ?? true),
  )
}
