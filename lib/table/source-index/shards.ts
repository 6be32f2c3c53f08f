import { createHash, randomBytes } from 'node:crypto'
import { gunzipSync, gzipSync } from 'node:zlib'
import { mapConcurrently } from '../../common/concurrency.js'
import { CorruptError, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { getMetadataDirectory, setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import type { Storage } from '../../storage/storage.js'
import type { Shard, ShardList } from './entries.js'
import { parseShardList, SHARD_LIST_VERSION, type StoredShardList, serializeShardList } from './stored-format.js'

/** A shard starts at a location with a low hash, so adding or removing a record changes only one shard. */
const MEAN_SHARD_RECORDS = 4096
const CONCURRENT_SHARDS = 8
const DIRECTORY_KEY = 'geoberg.source-index-path'

interface LocatedRecord {
  location: string
}

/** Returns the UUID of the table that the source index file at `location` belongs to, or undefined for another file. */
export function parseSourceIndexUuid(location: string): string | undefined {
  return /\/ledger-([0-9a-f-]{36})-[0-9a-f]{16}\.json(\.gz)?$/i.exec(location)?.[1]
}

export function isSourceIndexFile(location: string, tableUuid: string): boolean {
  return parseSourceIndexUuid(location) === tableUuid
}

/** Returns the directory of the source index, if that is not the table's metadata directory. */
export const getSourceIndexDirectory = (metadata: TableMetadata): string | undefined =>
  metadata.properties[DIRECTORY_KEY]

/** Keeps the source index in `directory`, since a service would remove it from the table's location as unreferenced. */
export function setSourceIndexDirectory(metadata: TableMetadata, directory: string): TableMetadata {
  return setProperties(metadata, { [DIRECTORY_KEY]: directory })
}

function createFileLocation(metadata: TableMetadata, extension: string): string {
  return `${getSourceIndexDirectory(metadata) ?? getMetadataDirectory(metadata)}/ledger-${metadata['table-uuid']}-${randomBytes(8).toString('hex')}.${extension}`
}

const computeSha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex')

function createCorruptError(location: string, cause?: unknown): CorruptError {
  return new CorruptError('CORRUPT_METADATA', `The source index file ${location} is corrupt.`, {
    file: location,
    cause,
    fix: buildMessage`Run ${referToJob('sync')} with ${referToOption('rebuild', true)} to ingest the source from scratch.`,
  })
}

export async function readShardList(storage: Storage, location: string): Promise<ShardList> {
  const text = new TextDecoder().decode(await storage.read(location))
  let shardList: StoredShardList
  try {
    shardList = JSON.parse(text)
  } catch (error) {
    throw createCorruptError(location, error)
  }
  if (shardList.version !== SHARD_LIST_VERSION) {
    throw new RejectedError(
      'UNSUPPORTED_VERSION',
      `The source index ${location} has version ${shardList.version}, expected ${SHARD_LIST_VERSION}.`,
      { file: location, fix: 'Upgrade geoberg.' },
    )
  }
  return parseShardList(shardList)
}

async function readShard<T>(storage: Storage, shard: Shard): Promise<T[]> {
  const compressed = await storage.read(shard.location)
  try {
    const json = gunzipSync(compressed)
    if (computeSha256(json) === shard.sha256) return JSON.parse(json.toString())
  } catch (error) {
    throw createCorruptError(shard.location, error)
  }
  throw createCorruptError(shard.location)
}

export async function readShards<T>(storage: Storage, shards: Shard[]): Promise<T[]> {
  return (await mapConcurrently(shards, CONCURRENT_SHARDS, (shard) => readShard<T>(storage, shard))).flat()
}

export function findShards(shards: Shard[], locations: Iterable<string>): Shard[] {
  const matchingShards = new Set<Shard>()
  let shardIndex = -1
  for (const location of [...locations].sort()) {
    while (shardIndex + 1 < shards.length && shards[shardIndex + 1].firstLocation <= location) shardIndex++
    if (shardIndex >= 0) matchingShards.add(shards[shardIndex])
  }
  return [...matchingShards]
}

/** Returns whether `location` starts a shard. Tests the high bits of FNV-1a, which are the well-distributed ones. */
function startsShard(location: string): boolean {
  let hash = 0x811c9dc5
  for (let i = 0; i < location.length; i++) hash = Math.imul(hash ^ location.charCodeAt(i), 0x01000193)
  return hash >>> 0 < 2 ** 32 / MEAN_SHARD_RECORDS
}

function splitIntoShards(records: LocatedRecord[]): LocatedRecord[][] {
  const shards: LocatedRecord[][] = []
  for (const record of records.sort((a, b) => (a.location < b.location ? -1 : 1))) {
    if (shards.length === 0 || startsShard(record.location)) shards.push([])
    shards[shards.length - 1].push(record)
  }
  return shards
}

/** Writes the shards that `previous` lacks, then the list of all shards. Returns the location of that list. */
export async function writeShards(
  storage: Storage,
  metadata: TableMetadata,
  records: { sources: LocatedRecord[]; outputs: LocatedRecord[] },
  previous: ShardList | undefined,
): Promise<string> {
  const previousShards = new Map(
    [...(previous?.sources ?? []), ...(previous?.outputs ?? [])].map((shard) => [shard.sha256, shard]),
  )
  const writeShard = async (shardRecords: LocatedRecord[]): Promise<Shard> => {
    const json = Buffer.from(JSON.stringify(shardRecords))
    const shard = {
      location: createFileLocation(metadata, 'json.gz'),
      firstLocation: shardRecords[0].location,
      sha256: computeSha256(json),
    }
    if (!previousShards.has(shard.sha256)) await storage.write(shard.location, gzipSync(json, { level: 1 }))
    return previousShards.get(shard.sha256) ?? shard
  }
  const shardList: ShardList = {
    sources: await mapConcurrently(splitIntoShards(records.sources), CONCURRENT_SHARDS, writeShard),
    outputs: await mapConcurrently(splitIntoShards(records.outputs), CONCURRENT_SHARDS, writeShard),
  }
  const location = createFileLocation(metadata, 'json')
  await storage.write(location, Buffer.from(JSON.stringify(serializeShardList(shardList))))
  return location
}
