import { formatCount } from '../../common/units.js'
import type { Context } from '../../table/context.js'

/** Bounds memory for input that has a distinct key in every row. */
const MAX_NAMES = 1000
const OTHER_NAMES = '(other columns)'

/** Counts the input values that an insert drops, by column. */
export class IgnoredColumns {
  private readonly counts = new Map<string, number>()

  has(path: string): boolean {
    return this.counts.has(path)
  }

  add(path: string, count = 1): void {
    const name = this.counts.size < MAX_NAMES || this.counts.has(path) ? path : OTHER_NAMES
    this.counts.set(name, (this.counts.get(name) ?? 0) + count)
  }

  /** Returns the counts since the last call, or undefined if there are too many paths to tell apart. */
  takeCounts(): [path: string, count: number][] | undefined {
    const counts = [...this.counts].filter(([, count]) => count > 0)
    for (const [path] of counts) this.counts.set(path, 0)
    return this.counts.size < MAX_NAMES ? counts : undefined
  }

  /** Passes the column names to `onWarning`, and returns the counts as a member of the result. */
  report({ onWarning }: Pick<Context, 'onWarning'>): { ignoredColumns?: Record<string, number> } {
    if (this.counts.size === 0) return {}
    const names = Array.from(this.counts, ([name, count]) => `${JSON.stringify(name)} (${formatCount(count, 'value')})`)
    onWarning(`Ignored, because the table has no such column: ${names.join(', ')}.`)
    return { ignoredColumns: Object.fromEntries(this.counts) }
  }
}
