import type { TableMetadata } from '../iceberg/metadata.js'
import { getSnapshot } from '../iceberg/snapshots.js'
import { getBaseName, getParentLocation, isRemote, toAbsoluteLocation, toLocalPath } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { MovedTableError, type Table } from './catalog.js'

/** Returns the location of the first file that a read of the current snapshot opens. */
function getSnapshotRoot(metadata: TableMetadata): string | undefined {
  const snapshot = getSnapshot(metadata)
  return snapshot?.['manifest-list'] ?? snapshot?.manifests?.[0]
}

/** Returns a function that maps a location below `from` to one below `to`, and returns any other unchanged. */
export function createPathMapper(from: string, to: string): (location: string) => string {
  const normalizeLocation = (location: string): string =>
    toLocalPath(location)
      .replace(/^s3[an]:/, 's3:')
      .replace(/^\.\//, '')
  const prefix = `${normalizeLocation(from).replace(/\/+$/, '')}/`
  return (location) =>
    normalizeLocation(location).startsWith(prefix)
      ? `${to}/${normalizeLocation(location).slice(prefix.length)}`
      : location
}

/** Returns the directory that a table has been copied or moved to, or undefined if it is at `metadata.location`. */
export async function findMovedDirectory(
  storage: Storage,
  metadata: TableMetadata,
  metadataLocation: string,
): Promise<string | undefined> {
  const directory = getParentLocation(getParentLocation(metadataLocation))
  const isAbsolute = isRemote(metadata.location) || /^(\/|[a-z]:)/i.test(toLocalPath(metadata.location))
  if (getBaseName(getParentLocation(metadataLocation)) !== 'metadata') return undefined
  if (isAbsolute && toAbsoluteLocation(metadata.location) === directory) return undefined
  const snapshotRoot = getSnapshotRoot(metadata)
  if (snapshotRoot === undefined) return directory
  const moved = createPathMapper(metadata.location, directory)(snapshotRoot)
  return moved.startsWith(`${directory}/`) && (await storage.stat(moved)) ? directory : undefined
}

/** Throws `MovedTableError` if the files of `table` are beside its metadata file, and not where it records them. */
export async function assertNotMoved(storage: Storage, table: Table): Promise<void> {
  const { metadata, metadataLocation } = table
  const root = getSnapshotRoot(metadata)
  const directory = root && (await findMovedDirectory(storage, metadata, metadataLocation))
  if (directory && !(await storage.stat(root))) throw new MovedTableError(table, directory)
}
