// At level 1, zstd spends most of its time on short matches. In digits, coordinates and random identifiers these save
// nothing over entropy coding, so a smaller hash table is faster, and its output is often smaller too.
import { KiB } from '../common/units.js'

/** zstd's `hashLog` values to try, fastest first. */
const HASH_LOGS = [6, 9, 12]
/** How much larger than with zstd's own parameters a page may become. */
const MAX_SIZE_RATIO = 1.005
/** A trial compresses a page several times, so a short column has none. Later ones follow changes in the data. */
const FIRST_TRIAL_PAGE = 4
const PAGES_PER_TRIAL = 128
const MIN_TRIAL_BYTES = 16 * KiB

/** Chooses the hash table size for the pages of one column. */
export class HashLogTuner {
  private pageCount = 0
  private hashLog: number | undefined

  /**
   * Returns the `hashLog` for a page of `pageBytes`, or undefined for zstd's own. `measure` returns the page's
   * compressed size with a `hashLog`.
   */
  chooseHashLog(pageBytes: number, measure: (hashLog: number | undefined) => number): number | undefined {
    if (pageBytes < MIN_TRIAL_BYTES) return undefined
    if (this.pageCount++ % PAGES_PER_TRIAL === FIRST_TRIAL_PAGE) {
      const maxBytes = MAX_SIZE_RATIO * measure(undefined)
      this.hashLog = HASH_LOGS.find((hashLog) => measure(hashLog) <= maxBytes)
    }
    return this.hashLog
  }
}
