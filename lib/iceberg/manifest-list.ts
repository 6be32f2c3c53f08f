import { asBuffer } from '../common/bytes.js'
import { CorruptError, NotFoundError, RejectedError } from '../common/errors.js'
import type { Storage } from '../storage/storage.js'
import { AvroWriter, openAvro } from './avro.js'
import { createTruncatedManifestError, readManifest } from './manifest.js'
import { createManifestLocation, EntryCounts } from './manifest-builder.js'
import { computeManifestTotals, type FieldSummary, type ManifestFile, type StatusCounts } from './manifest-file.js'
import { assertListComplete, countMissingFiles, type ListContents } from './manifest-list-totals.js'
import { buildManifestFileSchema, ENTRY_VIEW, MANIFEST_FILE_VIEW } from './manifest-schemas.js'
import type { Snapshot, TableMetadata } from './metadata.js'

type CountRecord = Record<`${keyof StatusCounts}_${'files' | 'rows'}_count`, number>

interface ManifestFileRecord extends Partial<CountRecord> {
  manifest_path: string
  manifest_length: number
  partition_spec_id: number
  content?: number
  sequence_number?: number
  min_sequence_number?: number
  added_snapshot_id: bigint | null
  partitions?: FieldSummary[] | null
  key_metadata?: Uint8Array | null
  first_row_id?: number | null
}

const NO_COUNTS: StatusCounts = { added: 0, existing: 0, deleted: 0 }

/** Returns the manifests of `snapshot`. Throws `CorruptError` if its manifest list is truncated. */
export async function readManifestList(
  storage: Storage,
  metadata: TableMetadata,
  snapshot: Snapshot | undefined,
): Promise<ManifestFile[]> {
  if (!snapshot) return []
  const contents = await readListContents(storage, metadata, snapshot)
  if (!snapshot['manifest-list']) return contents.manifests
  await assertListComplete(snapshot, contents, async () => {
    const parent = metadata.snapshots.find((candidate) => candidate['snapshot-id'] === snapshot['parent-snapshot-id'])
    // The totals of geoberg are exact, so files that are missing from its list are lost in the child too.
    if (parent?.summary?.['engine-name'] === 'geoberg') return 0
    try {
      return parent && countMissingFiles(parent, (await readListContents(storage, metadata, parent)).totals)
    } catch (error) {
      if (error instanceof NotFoundError || error instanceof CorruptError) return undefined
      throw error
    }
  })
  return contents.manifests
}

async function readListContents(
  storage: Storage,
  metadata: TableMetadata,
  snapshot: Snapshot,
): Promise<ListContents & { manifests: ManifestFile[] }> {
  if ('key-id' in snapshot) throw createEncryptionError(metadata)
  const location = snapshot['manifest-list']
  const blocks = location ? await readBlocks(storage, location) : [await readInlineManifests(storage, snapshot)]
  const manifests: ManifestFile[] = []
  for (const record of blocks.flat()) {
    if (record.key_metadata?.length) throw createEncryptionError(metadata)
    const files = getStatusCounts(record, 'files')
    const rows = getStatusCounts(record, 'rows')
    const manifest: ManifestFile = {
      location: record.manifest_path,
      size: record.manifest_length,
      specId: record.partition_spec_id,
      content: record.content === 1 ? 'deletes' : 'data',
      snapshotId: record.added_snapshot_id ?? snapshot['snapshot-id'],
      sequenceNumber: record.sequence_number ?? 0,
      minSequenceNumber: record.min_sequence_number ?? 0,
      files: files ?? NO_COUNTS,
      rows: rows ?? NO_COUNTS,
      partitions: record.partitions ?? undefined,
      firstRowId: record.first_row_id ?? undefined,
    }
    if (!files || !rows) {
      // Counts are optional in v1.
      const counts = new EntryCounts()
      const loadedManifest = await readManifest(storage, metadata, manifest)
      if (loadedManifest.sizeBytes < manifest.size)
        throw createTruncatedManifestError(manifest, loadedManifest.sizeBytes)
      for (const entry of await loadedManifest.readEntries({ statistics: false })) counts.add(entry)
      Object.assign(manifest, counts)
    }
    manifests.push(manifest)
  }
  return { manifests, totals: computeManifestTotals(manifests), blockRecordCounts: blocks.map((block) => block.length) }
}

function createEncryptionError(metadata: TableMetadata): RejectedError {
  return new RejectedError(
    'UNSUPPORTED_FEATURE',
    `The table at ${metadata.location} uses Iceberg's encryption, which geoberg cannot read.`,
  )
}

function getStatusCounts(record: ManifestFileRecord, unit: 'files' | 'rows'): StatusCounts | undefined {
  const [added, existing, deleted] = (['added', 'existing', 'deleted'] as const).map(
    (status) => record[`${status}_${unit}_count`],
  )
  return added == null || existing == null || deleted == null ? undefined : { added, existing, deleted }
}

async function readBlocks(storage: Storage, location: string): Promise<ManifestFileRecord[][]> {
  const blocks: ManifestFileRecord[][] = []
  const file = openAvro<ManifestFileRecord>(await storage.read(location), location, MANIFEST_FILE_VIEW)
  for await (const block of file.blocks()) blocks.push(block)
  if (blocks.flat().some((record) => !record.manifest_path))
    throw new CorruptError('CORRUPT_METADATA', `${location} is not a manifest list: a record has no manifest_path.`, {
      file: location,
    })
  return blocks
}

/** Returns records for the manifests that a v1 `snapshot` lists inline. Their spec ids are in their headers. */
async function readInlineManifests(storage: Storage, snapshot: Snapshot): Promise<ManifestFileRecord[]> {
  if (!snapshot.manifests)
    throw new CorruptError('CORRUPT_METADATA', `Snapshot ${snapshot['snapshot-id']} has no manifest list.`)
  const records: ManifestFileRecord[] = []
  for (const location of snapshot.manifests) {
    const bytes = await storage.read(location)
    const specId = Number(openAvro(bytes, location, ENTRY_VIEW).header['partition-spec-id'] ?? 0)
    records.push({
      manifest_path: location,
      manifest_length: bytes.length,
      partition_spec_id: specId,
      added_snapshot_id: null,
    })
  }
  return records
}

/** Writes the manifest list of `snapshot` and returns its location. */
export async function writeManifestList(
  storage: Storage,
  metadata: TableMetadata,
  snapshot: Snapshot,
  manifests: ManifestFile[],
): Promise<string> {
  const version = metadata['format-version']
  const header = {
    'snapshot-id': String(snapshot['snapshot-id']),
    'parent-snapshot-id': String(snapshot['parent-snapshot-id'] ?? null),
    'format-version': String(version),
    ...(version > 1 && { 'sequence-number': String(snapshot['sequence-number'] ?? 0) }),
    ...(version > 2 && { 'first-row-id': String(snapshot['first-row-id'] ?? null) }),
  }
  const location = createManifestLocation(metadata, `snap-${snapshot['snapshot-id']}-`)
  const avro = new AvroWriter(buildManifestFileSchema(version), MANIFEST_FILE_VIEW, header)
  for (const manifest of manifests) avro.add(encodeManifestFileRecord(manifest))
  await storage.write(location, await avro.finish())
  return location
}

function encodeManifestFileRecord(manifest: ManifestFile): ManifestFileRecord {
  const { files, rows } = manifest
  const partitions = manifest.partitions?.map((summary) => ({
    ...summary,
    lower_bound: summary.lower_bound && asBuffer(summary.lower_bound),
    upper_bound: summary.upper_bound && asBuffer(summary.upper_bound),
  }))
  return {
    manifest_path: manifest.location,
    manifest_length: manifest.size,
    partition_spec_id: manifest.specId,
    content: manifest.content === 'data' ? 0 : 1,
    sequence_number: manifest.sequenceNumber,
    min_sequence_number: manifest.minSequenceNumber,
    added_snapshot_id: manifest.snapshotId,
    added_files_count: files.added,
    existing_files_count: files.existing,
    deleted_files_count: files.deleted,
    added_rows_count: rows.added,
    existing_rows_count: rows.existing,
    deleted_rows_count: rows.deleted,
    partitions,
    first_row_id: manifest.firstRowId,
  }
}
