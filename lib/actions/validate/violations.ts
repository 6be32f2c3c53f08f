import type { MessageText } from '../../common/message.js'

export type ViolationKind =
  | 'invalid-value'
  | 'mixed-srids'
  | 'missing-file'
  | 'changed-file'
  | 'unreadable-file'
  | 'wrong-bounds'
  | 'wrong-bbox-value'

export interface Violation {
  kind: ViolationKind
  message: string
  /** What the user can do about it. */
  fix?: MessageText
  file?: string
  column?: string
  /** Counted from 0 within the file. */
  row?: number
}

/** The content of a `ViolationList`, which is all that remains of it in another thread. */
export interface Violations {
  readonly entries: { violation: Violation; key?: string }[]
  /** The violations that are counted and have no entry. */
  readonly omittedCounts: Partial<Record<ViolationKind, number>>
}

/** Counts every violation, and lists the first `maxListed` of each kind. */
export class ViolationList implements Violations {
  readonly listed: Violation[] = []
  readonly counts: Violations['omittedCounts'] = {}
  readonly entries: Violations['entries'] = []
  readonly omittedCounts: Violations['omittedCounts'] = {}
  private readonly keys = new Set<string>()

  constructor(readonly maxListed: number) {}

  /** Adds `violation`, unless one with the same `key` has been added. */
  add(violation: Violation, key?: string): void {
    if (key !== undefined && this.keys.has(key)) return
    if (key !== undefined) this.keys.add(key)
    const { kind } = violation
    const count = (this.counts[kind] ?? 0) + 1
    this.counts[kind] = count
    if (count <= this.maxListed) this.listed.push(violation)
    if (count <= this.maxListed || key !== undefined) this.entries.push({ violation, key })
    else this.omittedCounts[kind] = (this.omittedCounts[kind] ?? 0) + 1
  }

  /** Adds the violations of a list with the same `maxListed`. */
  merge({ entries, omittedCounts }: Violations): void {
    for (const { violation, key } of entries) this.add(violation, key)
    for (const [kind, count] of Object.entries(omittedCounts) as [ViolationKind, number][])
      this.counts[kind] = (this.counts[kind] ?? 0) + count
  }
}
