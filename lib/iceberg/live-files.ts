import { readAhead } from '../common/read-ahead.js'
import type { Storage } from '../storage/storage.js'
import type { LiveFile } from './data-file.js'
import { type Manifest, readManifest } from './manifest.js'
import { getLiveCount, type ManifestFile } from './manifest-file.js'
import { readManifestList } from './manifest-list.js'
import type { TableMetadata } from './metadata.js'
import { getSnapshot } from './snapshots.js'

const READ_AHEAD_COUNT = 8

export interface ScanOptions {
  /** Defaults to the current snapshot. */
  snapshotId?: bigint
  /** Only data files, or only delete files. */
  content?: 'data' | 'deletes'
  /** `false` leaves out the column statistics and split offsets of data files, which is much faster and smaller. */
  statistics?: boolean
  /** Returns false for a manifest to skip. */
  manifests?(manifest: ManifestFile): boolean
}

export function readSnapshotManifests(
  storage: Storage,
  metadata: TableMetadata,
  snapshotId?: bigint,
): Promise<ManifestFile[]> {
  return readManifestList(storage, metadata, getSnapshot(metadata, snapshotId))
}

/** Yields the manifests of `files` in order, with read-ahead. */
export function readManifests(
  storage: Storage,
  metadata: TableMetadata,
  files: ManifestFile[],
): AsyncGenerator<Manifest> {
  return readAhead(files, READ_AHEAD_COUNT, (file) => readManifest(storage, metadata, file))
}

/** Yields the live files of a snapshot, decoding one manifest at a time. */
export async function* streamLiveFiles(
  storage: Storage,
  metadata: TableMetadata,
  options: ScanOptions = {},
): AsyncGenerator<LiveFile> {
  const selectedManifests = (await readSnapshotManifests(storage, metadata, options.snapshotId)).filter(
    (file) =>
      getLiveCount(file.files) > 0 &&
      file.content === (options.content ?? file.content) &&
      (options.manifests?.(file) ?? true),
  )
  for await (const manifest of readManifests(storage, metadata, selectedManifests)) {
    for (const { status, file } of await manifest.readEntries(options)) if (status !== 'deleted') yield file
  }
}

export interface LiveFiles {
  data: LiveFile[]
  deletes: LiveFile[]
}

export async function listLiveFiles(
  storage: Storage,
  metadata: TableMetadata,
  options: ScanOptions = {},
): Promise<LiveFiles> {
  const files: LiveFiles = { data: [], deletes: [] }
  for await (const file of streamLiveFiles(storage, metadata, options)) {
    files[file.content === 'data' ? 'data' : 'deletes'].push(file)
  }
  return files
}
