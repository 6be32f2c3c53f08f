import type { Table } from '../catalog/catalog.js'
import { getMetadataDirectory, type TableMetadata } from '../iceberg/metadata.js'
import { getParentLocation, toAbsoluteLocation } from '../storage/location.js'
import type { Storage, StoredObject } from '../storage/storage.js'
import { findOtherEntryMarker } from './catalog-entries.js'
import { listObjects } from './list-objects.js'
import { getTableSettings } from './properties.js'

const METADATA_FILE = /\/(?:v(\d+)|(\d{5,})-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json$/
const SEQUENTIAL_FILE = /\/v\d+[^/]*$/
/** Each metadata file lists every snapshot, so their total size is quadratic in the commits unless old ones go. */
const DEFAULT_LOG_LENGTH = 10
/** Commits between two listings of the metadata directory. */
const DISCARD_INTERVAL = 10

/** Returns the version in the name of a metadata file, or NaN for any other file. */
const parseVersion = (location: string): number => Number(METADATA_FILE.exec(location)?.slice(1).join(''))

/** Returns whether commits discard the metadata files that leave the log. By default, those of a target table do. */
function discardsOldMetadata(metadata: TableMetadata): boolean {
  const enabled = metadata.properties['write.metadata.delete-after-commit.enabled']?.toLowerCase() ?? 'true'
  return enabled === 'true' && getTableSettings(metadata).source !== undefined
}

/** Returns `metadata` with a shorter `metadata-log`, if it discards old files and sets no length of its own. */
export function trimMetadataLog(metadata: TableMetadata): TableMetadata {
  if (!discardsOldMetadata(metadata) || 'write.metadata.previous-versions-max' in metadata.properties) return metadata
  return { ...metadata, 'metadata-log': metadata['metadata-log'].slice(-DEFAULT_LOG_LENGTH) }
}

/** Returns the metadata files of `objects` that precede the one at `location` in its directory, oldest first. */
export function findEarlierMetadataFiles(objects: StoredObject[], location: string): StoredObject[] {
  const getDirectory = (file: string): string => toAbsoluteLocation(getParentLocation(file))
  return objects
    .filter(
      (object) =>
        parseVersion(object.location) < parseVersion(location) &&
        getDirectory(object.location) === getDirectory(location),
    )
    .sort((a, b) => parseVersion(a.location) - parseVersion(b.location))
}

/** Returns a target table's metadata files that precede the oldest one in its `metadata-log`, oldest first. */
export function findUnloggedMetadataFiles(metadata: TableMetadata, objects: StoredObject[]): StoredObject[] {
  const oldest = metadata['metadata-log'][0]?.['metadata-file']
  if (getTableSettings(metadata).source === undefined || oldest === undefined) return []
  return findEarlierMetadataFiles(objects, oldest)
}

/**
 * Frees the space of the metadata files that have left the log of `table`, which `entryId` has just committed. A
 * `vN.metadata.json` is emptied and left to `clean`: creating it is the commit, so a delayed writer must find it there.
 */
export async function discardOldMetadata(storage: Storage, table: Table, entryId: string): Promise<void> {
  const { metadata, metadataLocation } = table
  const version = parseVersion(metadataLocation)
  if (version <= DEFAULT_LOG_LENGTH || version % DISCARD_INTERVAL !== 0 || !discardsOldMetadata(metadata)) return
  const objects = await listObjects(storage, getMetadataDirectory(metadata))
  const locations = objects.map(({ location }) => location)
  if (findOtherEntryMarker(locations, entryId)) return
  const unlogged = findUnloggedMetadataFiles(metadata, objects)
  if (!SEQUENTIAL_FILE.test(metadataLocation))
    return storage.remove(unlogged.map(({ location }) => location).filter((file) => !SEQUENTIAL_FILE.test(file)))
  for (const { location, size, version: ifVersion } of unlogged)
    if (size > 0 && SEQUENTIAL_FILE.test(location)) await storage.write(location, new Uint8Array(), { ifVersion })
}
