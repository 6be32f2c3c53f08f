import { type Snapshot, setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import { walkAncestors } from '../../iceberg/snapshots.js'
import type { Storage } from '../../storage/storage.js'
import type { OutputEntry, ShardList, SourceEntry } from './entries.js'
import { findShards, getSourceIndexDirectory, readShardList, readShards, writeShards } from './shards.js'
import {
  parseOutputEntry,
  parseSourceEntry,
  type StoredOutputEntry,
  type StoredSourceEntry,
  serializeOutputEntry,
  serializeSourceEntry,
} from './stored-format.js'

export type { SourceEntry }

/** The snapshot summary key that holds the location of the source index's shard list. */
export const SOURCE_INDEX_KEY = 'geoberg.ledger'

async function readSources(storage: Storage, shards: ShardList['sources']): Promise<SourceEntry[]> {
  return (await readShards<StoredSourceEntry>(storage, shards)).map(parseSourceEntry)
}

/** The files that a target table has ingested, and those rewritten from them. Both maps are keyed by location. */
export interface SourceIndex {
  sources: Map<string, SourceEntry>
  outputs: Map<string, OutputEntry>
  /** The shards that it was read from, so that unchanged ones are not written again. */
  shardList?: ShardList
}

export const createSourceIndex = (): SourceIndex => ({ sources: new Map(), outputs: new Map() })

export const isInPlace = (source: SourceEntry): boolean => source.group === undefined && source.rowCount > 0

/** Returns whether the data file at `location` holds source rows, not rows that an external writer added or moved. */
export function isSyncedFile(sourceIndex: SourceIndex, location: string): boolean {
  const source = sourceIndex.sources.get(location)
  return source ? isInPlace(source) : sourceIndex.outputs.has(location)
}

/** Returns `snapshotId` or its nearest ancestor that has a source index. Snapshots of external writers have none. */
function findSourceIndexSnapshot(metadata: TableMetadata, snapshotId?: bigint): Snapshot | undefined {
  for (const snapshot of walkAncestors(metadata, snapshotId)) if (snapshot.summary?.[SOURCE_INDEX_KEY]) return snapshot
  return undefined
}

export function getSourceIndexLocation(metadata: TableMetadata, snapshotId?: bigint): string | undefined {
  const currentId = metadata['current-snapshot-id']
  const isCurrent = currentId !== undefined && (snapshotId ?? currentId) === currentId
  return (
    findSourceIndexSnapshot(metadata, snapshotId)?.summary?.[SOURCE_INDEX_KEY] ??
    (isCurrent ? metadata.properties[SOURCE_INDEX_KEY] : undefined)
  )
}

/** Repeats the current source index in a property, since a service may expire the snapshot that has it. */
export function recordCurrentSourceIndex(metadata: TableMetadata): TableMetadata {
  if (getSourceIndexDirectory(metadata) === undefined) return metadata
  const location = findSourceIndexSnapshot(metadata)?.summary?.[SOURCE_INDEX_KEY]
  return location ? setProperties(metadata, { [SOURCE_INDEX_KEY]: location }) : metadata
}

const indexByLocation = <T extends { location: string }>(records: T[]): Map<string, T> =>
  new Map(records.map((record) => [record.location, record]))

/** Returns the source index of `snapshotId` (default: the current snapshot), or undefined if there is none. */
export async function readSourceIndex(
  storage: Storage,
  metadata: TableMetadata,
  snapshotId?: bigint,
): Promise<SourceIndex | undefined> {
  const location = getSourceIndexLocation(metadata, snapshotId)
  if (!location) return undefined
  const shardList = await readShardList(storage, location)
  return {
    sources: indexByLocation(await readSources(storage, shardList.sources)),
    outputs: indexByLocation((await readShards<StoredOutputEntry>(storage, shardList.outputs)).map(parseOutputEntry)),
    shardList,
  }
}

/** Returns the pinned version of each in-place file among `locations`, reading only the shards that can list them. */
export async function readInPlaceVersions(
  storage: Storage,
  metadata: TableMetadata,
  locations: string[],
  snapshotId?: bigint,
): Promise<Map<string, string>> {
  const versions = new Map<string, string>()
  const location = getSourceIndexLocation(metadata, snapshotId)
  const requested = new Set(locations.filter((file) => !file.startsWith(`${metadata.location}/`)))
  if (!location || requested.size === 0) return versions
  const shards = findShards((await readShardList(storage, location)).sources, requested)
  for (const source of await readSources(storage, shards)) {
    if (source.version !== undefined && requested.has(source.location)) versions.set(source.location, source.version)
  }
  return versions
}

/** Writes `sourceIndex` to the metadata directory, and returns the summary entries that attach it to a snapshot. */
export async function writeSourceIndex(
  storage: Storage,
  metadata: TableMetadata,
  sourceIndex: SourceIndex,
): Promise<Record<string, string>> {
  const records = {
    sources: Array.from(sourceIndex.sources.values(), serializeSourceEntry),
    outputs: Array.from(sourceIndex.outputs.values(), serializeOutputEntry),
  }
  return { [SOURCE_INDEX_KEY]: await writeShards(storage, metadata, records, sourceIndex.shardList) }
}

/** Returns the location of every source index file that a snapshot of `metadata`, or `otherIndex`, refers to. */
export async function listSourceIndexFiles(
  storage: Storage,
  metadata: TableMetadata,
  otherIndex?: string,
): Promise<Set<string>> {
  const locations = new Set<string>()
  for (const location of [otherIndex, ...metadata.snapshots.map(({ summary }) => summary?.[SOURCE_INDEX_KEY])]) {
    if (!location || locations.has(location)) continue
    const { sources, outputs } = await readShardList(storage, location)
    locations.add(location)
    for (const shard of [...sources, ...outputs]) locations.add(shard.location)
  }
  return locations
}
