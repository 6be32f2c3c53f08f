import { RejectedError } from '../common/errors.js'
import type { TableMetadata } from './metadata.js'
import { walkAncestors } from './snapshots.js'

const DEFAULT_MAX_AGE_MS = 5 * 24 * 3_600_000

export interface Retention {
  /** Overrides the table's `history.expire.max-snapshot-age-ms`, but not a branch's own setting. */
  maxAgeMs?: number
  nowMs: number
}

function getRetentionProperty(metadata: TableMetadata, name: string): number | undefined {
  const key = `history.expire.${name}`
  const text = metadata.properties[key]
  if (text === undefined || /^\d+$/.test(text)) return text === undefined ? undefined : Number(text)
  throw new RejectedError(
    'INVALID_PROPERTY',
    `The table property ${key} is "${text}", expected a non-negative integer.`,
  )
}

/**
 * Returns the ids of the snapshots that the spec's retention policy keeps, and of any that was current within the
 * maximum age. Otherwise an old snapshot would expire as soon as it was replaced, while it has readers and before it
 * could be rolled back to.
 */
export function findRetainedSnapshots(metadata: TableMetadata, { maxAgeMs, nowMs }: Retention): Set<bigint> {
  const maxSnapshotAgeMs = maxAgeMs ?? getRetentionProperty(metadata, 'max-snapshot-age-ms') ?? DEFAULT_MAX_AGE_MS
  // A commit's timestamp can be later than `nowMs`, and an age of 0 must still retain nothing.
  const isWithin = (timeMs: number, ageMs: number): boolean => Math.max(nowMs - timeMs, 0) < ageMs
  const retained = new Set<bigint>()
  for (const [name, ref] of Object.entries(metadata.refs)) {
    const history = [...walkAncestors(metadata, ref['snapshot-id'])]
    const maxRefAgeMs = Number(ref['max-ref-age-ms'] ?? getRetentionProperty(metadata, 'max-ref-age-ms') ?? Infinity)
    if (name !== 'main' && !isWithin(history[0]['timestamp-ms'], maxRefAgeMs)) continue
    retained.add(ref['snapshot-id'])
    if (ref.type === 'tag') continue
    const minSnapshotCount =
      ref['min-snapshots-to-keep'] ?? getRetentionProperty(metadata, 'min-snapshots-to-keep') ?? 1
    for (const [index, snapshot] of history.entries()) {
      if (
        index >= minSnapshotCount &&
        !isWithin(snapshot['timestamp-ms'], Number(ref['max-snapshot-age-ms'] ?? maxSnapshotAgeMs))
      )
        break
      retained.add(snapshot['snapshot-id'])
    }
  }
  // Staged snapshots are on no branch yet, and an external writer may have trimmed the log.
  for (const snapshot of metadata.snapshots) {
    if (!isWithin(snapshot['timestamp-ms'], maxSnapshotAgeMs)) continue
    retained.add(snapshot['snapshot-id']).add(snapshot['parent-snapshot-id'] ?? snapshot['snapshot-id'])
  }
  metadata['snapshot-log'].forEach((entry, index, log) => {
    if (log[index + 1] && isWithin(log[index + 1]['timestamp-ms'], maxSnapshotAgeMs)) retained.add(entry['snapshot-id'])
  })
  if (metadata['current-snapshot-id'] !== undefined) retained.add(metadata['current-snapshot-id'])
  return retained
}

/** Removes the snapshots `ids` and every reference to them. Returns `metadata` itself if `ids` is empty. */
export function removeSnapshots(metadata: TableMetadata, ids: Set<bigint>): TableMetadata {
  if (ids.size === 0) return metadata
  const isRetained = (item: { 'snapshot-id': bigint }): boolean => !ids.has(item['snapshot-id'])
  const log = metadata['snapshot-log']
  return {
    ...metadata,
    snapshots: metadata.snapshots.filter(isRetained),
    refs: Object.fromEntries(Object.entries(metadata.refs).filter(([, ref]) => isRetained(ref))),
    // A gap would make time travel find a snapshot that was not current then.
    'snapshot-log': log.slice(log.findLastIndex((entry) => !isRetained(entry)) + 1),
    statistics: metadata.statistics?.filter(isRetained),
    'partition-statistics': metadata['partition-statistics']?.filter(isRetained),
  }
}
