/** The counts that a task has read or written, which are compared before the commit. */
export interface RewriteCounters {
  /** Rows of input files, deleted ones included. */
  rowsRead: number
  /** Level entries and values of the rows kept, by field id. */
  leaves: Map<number, [number, number]>
}

export const createRewriteCounters = (): RewriteCounters => ({ rowsRead: 0, leaves: new Map() })

export function countLeaf({ leaves }: RewriteCounters, id: number, entryCount: number, valueCount: number): void {
  const [entryTotal, valueTotal] = leaves.get(id) ?? [0, 0]
  leaves.set(id, [entryTotal + entryCount, valueTotal + valueCount])
}
