// The limits of one execution of the pipeline. The rest of a larger table goes to the next execution.
import { GiB } from '../common/units.js'

/** So that planning and committing each fit one invocation. */
export const MAX_PLAN_BYTES = 1024 * GiB
/** Every task loads the whole plan. */
export const MAX_PLAN_FILES = 50_000
