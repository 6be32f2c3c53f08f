import { createHash } from 'node:crypto'
import { RejectedError } from '../common/errors.js'
import { getMetadataDirectory, type TableMetadata } from '../iceberg/metadata.js'
import { getBaseName } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'

// After a table is registered twice or its warehouse is copied, two catalog entries write to one directory, and each
// would remove the other's files as orphans. So an entry writes a marker file there before it adds a snapshot.
const MARKER = /^geoberg-entry-[0-9a-f]{16}\.txt$/

const getMarkerName = (entryId: string): string =>
  `geoberg-entry-${createHash('sha256').update(entryId).digest('hex').slice(0, 16)}.txt`

export const isEntryMarker = (location: string): boolean => MARKER.test(getBaseName(location))

const isOtherMarker = (location: string, entryId: string): boolean =>
  isEntryMarker(location) && getBaseName(location) !== getMarkerName(entryId)

/** Writes the marker of `entryId`, a result of `Catalog.getEntryId`, unless it exists. */
export async function writeEntryMarker(storage: Storage, metadata: TableMetadata, entryId: string): Promise<void> {
  const location = `${getMetadataDirectory(metadata)}/${getMarkerName(entryId)}`
  if (!(await storage.stat(location))) await storage.write(location, Buffer.from(entryId))
}

/** Removes the markers that were moved or copied with a table. Their entries write to its old directory. */
export async function removeOtherEntryMarkers(
  storage: Storage,
  metadata: TableMetadata,
  entryId: string,
): Promise<void> {
  const markers: string[] = []
  for await (const { location } of storage.list(getMetadataDirectory(metadata)))
    if (isOtherMarker(location, entryId)) markers.push(location)
  await storage.remove(markers)
}

/** Returns a marker among `locations` that an entry other than `entryId` wrote. */
export function findOtherEntryMarker(locations: string[], entryId: string): string | undefined {
  return locations.find((location) => isOtherMarker(location, entryId))
}

/**
 * Returns whether `metadata` is from Nessie. It shows one snapshot of one branch, while its other branches and earlier
 * commits refer to files of the same table.
 */
export const isNessieTable = (metadata: TableMetadata): boolean => 'nessie.commit.id' in metadata.properties

/** Throws `RejectedError` if `locations`, a listing of the metadata directory, has the marker of another entry. */
export async function assertSoleEntry(storage: Storage, locations: string[], entryId: string): Promise<void> {
  const otherMarker = findOtherEntryMarker(locations, entryId)
  if (!otherMarker) return
  const otherEntryId = new TextDecoder().decode(await storage.read(otherMarker))
  throw new RejectedError(
    'TABLE_EXISTS',
    `The table at ${entryId} shares its directory with the table at ${otherEntryId}, whose files would be removed as orphan files.`,
    { file: otherMarker, fix: `If that table is no longer used, delete ${otherMarker} and run the job again.` },
  )
}
