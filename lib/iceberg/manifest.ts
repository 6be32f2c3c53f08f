import { CorruptError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import type { Storage } from '../storage/storage.js'
import type { Type } from '../types/type.js'
import { openAvro } from './avro.js'
import type { DataFile, LiveFile } from './data-file.js'
import { type DataFileRecord, decodeDataFileRecord } from './data-file-record.js'
import type { ManifestFile } from './manifest-file.js'
import { ENTRY_VIEW, ENTRY_VIEW_WITHOUT_STATISTICS } from './manifest-schemas.js'
import type { TableMetadata } from './metadata.js'
import { getPartitionSourceType, getPartitionSpec } from './partition.js'
import { findTransform } from './transforms.js'

export const STATUSES = ['existing', 'added', 'deleted'] as const

export const TRUNCATED_FILE_FIX = buildMessage`Restore the file, or make another snapshot current with ${referToJob('rollback')}.`

/** An added entry may leave its snapshot id and sequence numbers to be inherited at commit. */
export interface ManifestEntry<File = DataFile & Partial<LiveFile>> {
  status: (typeof STATUSES)[number]
  file: File
}

export interface EntryRecord {
  status: number
  snapshot_id: bigint | null
  sequence_number?: number | null
  file_sequence_number?: number | null
  data_file: DataFileRecord
}

/** A manifest that has been fetched, and is decoded on demand. */
export interface Manifest {
  file: ManifestFile
  /** The stored size. `file.size` is the size that the manifest list records. */
  sizeBytes: number
  /** Whether its Avro schema has Havasu's fields, which is what PyIceberg cannot read. */
  hasHavasuBounds: boolean
  readEntries(options?: { statistics?: boolean }): Promise<ManifestEntry<LiveFile>[]>
}

export async function readManifest(storage: Storage, metadata: TableMetadata, file: ManifestFile): Promise<Manifest> {
  const bytes = await storage.read(file.location)
  const { header } = openAvro(bytes, file.location, ENTRY_VIEW)
  return {
    file,
    sizeBytes: bytes.length,
    hasHavasuBounds: header['avro.schema']?.includes('"geom_lower_bounds"') ?? false,
    readEntries: ({ statistics = true } = {}) => decodeEntries(bytes, metadata, file, statistics),
  }
}

async function decodeEntries(
  bytes: Uint8Array,
  metadata: TableMetadata,
  manifest: ManifestFile,
  statistics: boolean,
): Promise<ManifestEntry<LiveFile>[]> {
  const types = getPartitionSpec(metadata, manifest.specId).fields.map(
    (field): Type =>
      findTransform(field.transform, getPartitionSourceType(metadata, field))?.resultType ?? { kind: 'null' },
  )
  // The statistics of delete files say which data files they apply to.
  const view = statistics || manifest.content === 'deletes' ? ENTRY_VIEW : ENTRY_VIEW_WITHOUT_STATISTICS
  const entries: ManifestEntry<LiveFile>[] = []
  let nextRowId = manifest.firstRowId
  for await (const records of openAvro<EntryRecord>(bytes, manifest.location, view).blocks()) {
    for (const record of records) {
      const status = STATUSES[record.status]
      const file = record.data_file && (decodeDataFileRecord(record.data_file, manifest.specId, types) as LiveFile)
      if (!status || !file?.content)
        throw new CorruptError(
          'CORRUPT_METADATA',
          `${manifest.location} is not a valid Iceberg manifest: an entry has no valid status or data_file.`,
          { file: manifest.location },
        )
      // Everything in a v1 manifest has sequence number 0.
      const inherited = status === 'added' || manifest.sequenceNumber === 0 ? manifest.sequenceNumber : undefined
      file.snapshotId = record.snapshot_id ?? manifest.snapshotId
      file.sequenceNumber = record.sequence_number ?? manifest.sequenceNumber
      file.fileSequenceNumber = record.file_sequence_number ?? inherited
      if (nextRowId !== undefined && file.firstRowId === undefined && status !== 'deleted') {
        file.firstRowId = nextRowId
        nextRowId += file.rows
      }
      entries.push({ status, file })
    }
  }
  // Avro has no end marker, so a file truncated between two blocks would otherwise lose its last entries.
  const { added, existing, deleted } = manifest.files ?? { added: 0, existing: 0, deleted: 0 }
  if (entries.length < added + existing + deleted && bytes.length < manifest.size) {
    throw createTruncatedManifestError(manifest, bytes.length)
  }
  return entries
}

export function createTruncatedManifestError({ location, size }: ManifestFile, sizeBytes: number): CorruptError {
  return new CorruptError(
    'CORRUPT_METADATA',
    `The manifest ${location} is truncated: it has ${sizeBytes} bytes, expected ${size}.`,
    { file: location, fix: TRUNCATED_FILE_FIX },
  )
}
