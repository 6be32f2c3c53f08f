// Maps the source index to and from the keys in `metadata/ledger-*`. The `Stored` types are the file format.
import { formatContentVersion, parseContentVersion } from '../../storage/content-version.js'
import type { OutputEntry, Shard, ShardList, SourceEntry } from './entries.js'

export interface StoredSourceEntry {
  location: string
  version?: string
  context: string
  rows: number
  group?: string
  edited?: true
  /** The second part of a content version, whose first part is `version`. */
  sha256?: string
}

export interface StoredOutputEntry {
  location: string
  group: string
}

interface StoredShard {
  location: string
  first: string
  sha256: string
}

export interface StoredShardList {
  version: number
  sources: StoredShard[]
  copies: StoredShard[]
}

export const SHARD_LIST_VERSION = 1

export function parseSourceEntry(stored: StoredSourceEntry): SourceEntry {
  const { location, version, sha256, group } = stored
  return {
    location,
    version: sha256 === undefined ? version : formatContentVersion(version as string, sha256),
    fingerprint: stored.context,
    rowCount: stored.rows,
    group,
    hasExternalDeletes: stored.edited,
  }
}

export function serializeSourceEntry(entry: SourceEntry): StoredSourceEntry {
  const { location, version, group } = entry
  const stored = {
    location,
    version,
    context: entry.fingerprint,
    rows: entry.rowCount,
    group,
    edited: entry.hasExternalDeletes,
  }
  const parts = parseContentVersion(version ?? '')
  return parts.sha256 === undefined ? stored : { ...stored, version: parts.version, sha256: parts.sha256 }
}

export const parseOutputEntry = ({ location, group }: StoredOutputEntry): OutputEntry => ({ location, group })

export const serializeOutputEntry = ({ location, group }: OutputEntry): StoredOutputEntry => ({ location, group })

export function parseShardList({ sources, copies }: StoredShardList): ShardList {
  const parseShard = ({ location, first, sha256 }: StoredShard): Shard => ({ location, firstLocation: first, sha256 })
  return { sources: sources.map(parseShard), outputs: copies.map(parseShard) }
}

export function serializeShardList({ sources, outputs }: ShardList): StoredShardList {
  const serializeShard = ({ location, firstLocation, sha256 }: Shard): StoredShard => ({
    location,
    first: firstLocation,
    sha256,
  })
  return { version: SHARD_LIST_VERSION, sources: sources.map(serializeShard), copies: outputs.map(serializeShard) }
}
