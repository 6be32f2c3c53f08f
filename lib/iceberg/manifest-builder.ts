import { randomUUID } from 'node:crypto'
import { stringify } from 'lossless-json'
import type { Storage } from '../storage/storage.js'
import type { Scalar, Type } from '../types/type.js'
import { AvroWriter } from './avro.js'
import { compareScalars, encodeBound } from './bounds.js'
import { encodeDataFileRecord } from './data-file-record.js'
import { type EntryRecord, type ManifestEntry, STATUSES } from './manifest.js'
import type { FieldSummary, ManifestFile, StatusCounts } from './manifest-file.js'
import { buildManifestEntrySchema, ENTRY_VIEW } from './manifest-schemas.js'
import { getMetadataDirectory, type TableMetadata } from './metadata.js'
import { getPartitionSourceType, getPartitionSpec } from './partition.js'
import { getCurrentSchemaJson } from './schema.js'
import { requireTransform } from './transforms.js'

/** Returns whether `location` is a name that `createManifestLocation` generates for the table. */
export function isManagedManifest(metadata: TableMetadata, location: string): boolean {
  return (
    location.endsWith('.avro') && location.includes(`geoberg-${metadata['table-uuid']}-`, location.lastIndexOf('/'))
  )
}

export function createManifestLocation(metadata: TableMetadata, prefix = ''): string {
  return `${getMetadataDirectory(metadata)}/${prefix}geoberg-${metadata['table-uuid']}-${randomUUID()}.avro`
}

/** A manifest that no snapshot lists yet. */
export type NewManifest = Omit<ManifestFile, 'snapshotId' | 'sequenceNumber' | 'minSequenceNumber'> & {
  /** Undefined if every entry inherits its sequence number. */
  minSequenceNumber: number | undefined
}

export class EntryCounts {
  readonly files: StatusCounts = { added: 0, existing: 0, deleted: 0 }
  readonly rows: StatusCounts = { added: 0, existing: 0, deleted: 0 }

  add({ status, file }: ManifestEntry): void {
    this.files[status]++
    this.rows[status] += file.rows
  }
}

class PartitionRange {
  private hasNull = false
  private hasNan = false
  private min: Scalar | null = null
  private max: Scalar | null = null

  constructor(private readonly type: Type) {}

  add(value: Scalar | null): void {
    if (value === null) this.hasNull = true
    else if (Number.isNaN(value)) this.hasNan = true
    else {
      if (this.min === null || compareScalars(value, this.min) < 0) this.min = value
      if (this.max === null || compareScalars(value, this.max) > 0) this.max = value
    }
  }

  buildSummary(): FieldSummary {
    const [lower, upper] = [this.min, this.max].map((value) => (value === null ? null : encodeBound(this.type, value)))
    return { contains_null: this.hasNull, contains_nan: this.hasNan, lower_bound: lower, upper_bound: upper }
  }
}

/** Builds one manifest. Its entries share a partition spec, and are all data files or all delete files. */
export class ManifestBuilder {
  length = 0
  private readonly avro: AvroWriter
  private readonly types: Type[]
  private readonly ranges: PartitionRange[]
  private readonly counts = new EntryCounts()
  private minSequenceNumber: number | undefined

  constructor(
    private readonly metadata: TableMetadata,
    private readonly kind: Pick<ManifestFile, 'specId' | 'content'>,
    havasuBounds: boolean,
  ) {
    const version = metadata['format-version']
    const { fields } = getPartitionSpec(metadata, kind.specId)
    this.types = fields.map(
      (field) => requireTransform(field.transform, getPartitionSourceType(metadata, field)).resultType,
    )
    this.ranges = this.types.map((type) => new PartitionRange(type))
    const partition = fields.map((field, index) => ({ field, type: this.types[index] }))
    this.avro = new AvroWriter(buildManifestEntrySchema({ version, partition, havasuBounds }), ENTRY_VIEW, {
      schema: stringify(getCurrentSchemaJson(metadata)) as string,
      'schema-id': String(metadata['current-schema-id']),
      'partition-spec': JSON.stringify(fields),
      'partition-spec-id': String(kind.specId),
      'format-version': String(version),
      ...(version > 1 && { content: kind.content }),
    })
  }

  add(entry: ManifestEntry): void {
    const { status, file } = entry
    this.avro.add({
      status: STATUSES.indexOf(status),
      snapshot_id: file.snapshotId ?? null,
      sequence_number: file.sequenceNumber ?? null,
      file_sequence_number: file.fileSequenceNumber ?? null,
      data_file: encodeDataFileRecord(file, this.types),
    } satisfies EntryRecord)
    this.length++
    this.counts.add(entry)
    for (const [index, range] of this.ranges.entries()) range.add(file.partition[index])
    if (status !== 'deleted' && file.sequenceNumber !== undefined) {
      this.minSequenceNumber = Math.min(this.minSequenceNumber ?? file.sequenceNumber, file.sequenceNumber)
    }
  }

  async write(storage: Storage): Promise<NewManifest> {
    const bytes = await this.avro.finish()
    const location = createManifestLocation(this.metadata)
    await storage.write(location, bytes)
    const { specId, content } = this.kind
    const { files, rows } = this.counts
    const partitions = this.ranges.map((range) => range.buildSummary())
    return {
      location,
      size: bytes.length,
      specId,
      content,
      files,
      rows,
      partitions,
      minSequenceNumber: this.minSequenceNumber,
    }
  }
}
