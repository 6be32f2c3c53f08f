import { setProperties, type TableMetadata } from '../iceberg/metadata.js'
import { getSnapshot } from '../iceberg/snapshots.js'

/**
 * The `timestamp-ms` of the first snapshot in which no Havasu bound was copied from an unchecked GeoParquet covering.
 * Tables that were written before coverings were checked do not have it.
 */
export const VERIFIED_BOUNDS_KEY = 'geoberg.havasu-bounds.verified-from-ms'

/** Returns whether, in `snapshotId`, the Havasu bounds of files that geoberg did not write can be used to skip them. */
export function areBoundsVerified(metadata: TableMetadata, snapshotId?: bigint): boolean {
  // Without the setting, geoberg has never computed bounds for such a file.
  if (metadata.properties['geoberg.havasu-bounds'] === undefined) return true
  const snapshot = getSnapshot(metadata, snapshotId)
  return !snapshot || snapshot['timestamp-ms'] >= Number(metadata.properties[VERIFIED_BOUNDS_KEY])
}

/** Returns `metadata` with the bounds of its current snapshot, and of all later ones, marked as verified. */
export function markBoundsVerified(metadata: TableMetadata): TableMetadata {
  return setProperties(metadata, { [VERIFIED_BOUNDS_KEY]: String(getSnapshot(metadata)?.['timestamp-ms'] ?? 0) })
}
