import { ConflictError, NotFoundError } from '../common/errors.js'
import { buildMessage, type MessageText, referToJob } from '../common/message.js'
import { readAhead } from '../common/read-ahead.js'
import { KiB, MiB } from '../common/units.js'
import { DataFileReader, openDataFile } from '../data/read/data-file-reader.js'
import type { ParquetFile } from '../parquet/file.js'
import { Cache } from '../storage/cache.js'
import { parseContentVersion } from '../storage/content-version.js'
import { isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import { getTableSettings } from '../table/properties.js'
import { readInPlaceVersions } from '../table/source-index/source-index.js'
import type { SnapshotFile } from './snapshot-files.js'
import type { TableView } from './table-view.js'

const REMOTE_FOOTERS_AHEAD = 16

export interface OpenFile {
  entry: SnapshotFile
  /** `file.parquet.bytesRead` counts only the reads through this reader. */
  file: DataFileReader
}

/** A parsed footer retains the tail of its file, and the page indexes that are read later. */
const footerCache = new Cache<ParquetFile>(
  128 * MiB,
  ({ bytesRead, rowGroups, leaves }) => bytesRead + (rowGroups.length + 1) * leaves.length * 2 * KiB,
)

/** Sets the `version` of each of `files` from the source index, unless it is already resolved. */
export async function pinVersions(storage: Storage, view: TableView, files: SnapshotFile[]): Promise<void> {
  const unresolved = files.filter(({ isVersionResolved }) => !isVersionResolved)
  if (unresolved.length === 0) return
  const locations = unresolved.map(({ location }) => location)
  const versions = await readInPlaceVersions(storage, view.metadata, locations, view.snapshotId)
  for (const file of unresolved) Object.assign(file, { version: versions.get(file.location), isVersionResolved: true })
}

/**
 * Opens `entry` after `pinVersions`. Its footer is cached, since data files are immutable and in-place files are
 * pinned. `isUncached` reads the footer regardless.
 */
export async function openFile(
  storage: Storage,
  view: TableView,
  entry: SnapshotFile,
  { isUncached = false } = {},
): Promise<OpenFile> {
  const key = [entry.location, entry.version, entry.size, entry.rows].join('\0')
  const cached = isUncached ? undefined : footerCache.get(storage, key)
  if (cached) return { entry, file: new DataFileReader(storage, entry, view.target, { ...cached, bytesRead: 0 }) }
  const file = await openDataFile(storage, entry, view.target).catch((error) => {
    throw wrapReadError(error, view, entry)
  })
  footerCache.set(storage, key, { ...file.parquet })
  return { entry, file }
}

/** Returns `remoteCount` if any of `files` is remote, and otherwise 1, since local reads are synchronous. */
export function getReadAheadCount(files: SnapshotFile[], remoteCount: number): number {
  return files.some(({ location }) => isRemote(location)) ? remoteCount : 1
}

export async function* openFiles(
  storage: Storage,
  view: TableView,
  files: SnapshotFile[],
  options?: { isUncached: boolean },
): AsyncGenerator<OpenFile> {
  await pinVersions(storage, view, files)
  yield* readAhead(files, getReadAheadCount(files, REMOTE_FOOTERS_AHEAD), (entry) =>
    openFile(storage, view, entry, options),
  )
}

function suggestFix({ name: table, metadata, snapshotId }: TableView, location: string, version: string): MessageText {
  if (snapshotId !== undefined) return `Snapshot ${snapshotId} can no longer be read in full.`
  if (getTableSettings(metadata).syncEnabled) return buildMessage`Run ${referToJob('sync', { table })}, then try again.`
  const restore = buildMessage`it, or ingest the source as it is now into a new table with ${referToJob('migrate')}.`
  if (isRemote(location) || parseContentVersion(version).sha256 !== undefined) return buildMessage`Restore ${restore}`
  return buildMessage`If only its permissions, owner or links changed, run ${referToJob('detach', { table, keepBorrowing: true })}. Otherwise restore ${restore}`
}

/** Returns `error`, wrapped with a suggested fix if it shows that an in-place file has changed or is missing. */
export function wrapReadError(error: unknown, view: TableView, { location, version }: SnapshotFile): unknown {
  if (!version || !(error instanceof ConflictError || error instanceof NotFoundError)) return error
  const change = error instanceof NotFoundError ? 'been removed' : 'changed'
  return new ConflictError(
    'FILE_CHANGED',
    `The source file ${location} has ${change} since ${view.name} imported it.`,
    { table: view.name, file: location, fix: suggestFix(view, location, version), cause: error },
  )
}
