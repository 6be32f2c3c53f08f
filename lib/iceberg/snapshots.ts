import { NotFoundError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { getCommitTime, type Snapshot, type TableMetadata } from './metadata.js'

/** Returns the snapshot `snapshotId`, by default the current one, which is undefined if the table has none. */
export function getSnapshot(metadata: TableMetadata, snapshotId?: bigint): Snapshot | undefined {
  const id = snapshotId ?? metadata['current-snapshot-id']
  if (id === undefined) return undefined
  const snapshot = metadata.snapshots.findLast((candidate) => candidate['snapshot-id'] === id)
  if (!snapshot)
    throw new NotFoundError('SNAPSHOT_NOT_FOUND', `The table has no snapshot ${id}.`, {
      fix: buildMessage`List its snapshots with ${referToJob('history')}.`,
    })
  return snapshot
}

/** Yields the snapshot `snapshotId`, by default the current one, and its unexpired ancestors, newest first. */
export function* walkAncestors(metadata: TableMetadata, snapshotId?: bigint): Generator<Snapshot> {
  const unvisited = new Map<bigint | undefined, Snapshot>(
    metadata.snapshots.map((candidate) => [candidate['snapshot-id'], candidate]),
  )
  let snapshot = getSnapshot(metadata, snapshotId)
  while (snapshot) {
    yield snapshot
    unvisited.delete(snapshot['snapshot-id'])
    snapshot = unvisited.get(snapshot['parent-snapshot-id'])
  }
}

/** Points the main branch at one of the table's snapshots. */
export function setCurrentSnapshot(
  metadata: TableMetadata,
  id: bigint,
  timeMs = getCommitTime(metadata),
): TableMetadata {
  return {
    ...metadata,
    'last-updated-ms': timeMs,
    'current-snapshot-id': id,
    refs: { ...metadata.refs, main: { ...metadata.refs.main, 'snapshot-id': id, type: 'branch' } },
    'snapshot-log': [...metadata['snapshot-log'], { 'timestamp-ms': timeMs, 'snapshot-id': id }],
  }
}
