import { loadTable } from '../../catalog/catalog.js'
import type { Snapshot } from '../../iceberg/metadata.js'
import { walkAncestors } from '../../iceberg/snapshots.js'
import type { Context } from '../../table/context.js'
import { getTableSettings } from '../../table/properties.js'

/** The counts come from the snapshot's summary, and are absent where its writer gave none. */
export interface HistoryEntry {
  snapshotId: bigint
  parentId?: bigint
  /** ISO 8601 */
  time: string
  operation?: string
  engine?: string
  /** `aside` is no ancestor of the current snapshot: it was rolled back, staged, or made on another branch. */
  state: 'current' | 'ancestor' | 'aside'
  /** The branches and tags that point at it. */
  refs: string[]
  /** Before deletes. */
  rows?: number
  files?: number
  addedFiles?: number
  removedFiles?: number
}

export interface History {
  table: string
  /** The reason for which the pipeline skips the table, if it is paused. */
  paused?: string
  /** Newest first. */
  snapshots: HistoryEntry[]
}

export async function readHistory(context: Context, { table }: { table: string }): Promise<History> {
  const { metadata } = await loadTable(context.catalog, table)
  const ancestors = new Set(walkAncestors(metadata))
  const buildEntry = (snapshot: Snapshot): HistoryEntry => {
    const { 'snapshot-id': snapshotId, summary = {} } = snapshot
    const parseCount = (key: string): number | undefined =>
      summary[key] === undefined ? undefined : Number(summary[key])
    const lineageState = ancestors.has(snapshot) ? 'ancestor' : 'aside'
    return {
      snapshotId,
      parentId: snapshot['parent-snapshot-id'],
      time: new Date(snapshot['timestamp-ms']).toISOString(),
      operation: summary.operation,
      engine: summary['engine-name'],
      state: snapshotId === metadata['current-snapshot-id'] ? 'current' : lineageState,
      refs: Object.keys(metadata.refs).filter((name) => metadata.refs[name]['snapshot-id'] === snapshotId),
      rows: parseCount('total-records'),
      files: parseCount('total-data-files'),
      addedFiles: parseCount('added-data-files'),
      removedFiles: parseCount('deleted-data-files'),
    }
  }
  const newestFirst = metadata.snapshots.toReversed().sort((a, b) => b['timestamp-ms'] - a['timestamp-ms'])
  return { table, paused: getTableSettings(metadata).paused, snapshots: newestFirst.map(buildEntry) }
}
