import { randomUUID } from 'node:crypto'
import type { StructType } from '../types/type.js'
import { getLastFieldId, serializeSchema, type TableSchemas } from './schema.js'

export type FormatVersion = 1 | 2 | 3
export type Operation = 'append' | 'replace' | 'overwrite' | 'delete'

export interface PartitionField {
  name: string
  transform: string
  'source-id': number
  'field-id': number
}

export interface PartitionSpec {
  'spec-id': number
  fields: PartitionField[]
}

export interface Snapshot {
  'snapshot-id': bigint
  'parent-snapshot-id'?: bigint
  'sequence-number'?: number
  'timestamp-ms': number
  'manifest-list'?: string
  /** v1 only, in place of a manifest list. */
  manifests?: string[]
  summary?: Record<string, string>
  'schema-id'?: number
  'first-row-id'?: number
  'added-rows'?: number
}

export interface SnapshotRef {
  'snapshot-id': bigint
  type: 'branch' | 'tag'
  'min-snapshots-to-keep'?: number
  'max-snapshot-age-ms'?: number
  'max-ref-age-ms'?: number
}

/**
 * A metadata file's JSON, with v1's single schema and spec lifted into lists. Keys that are not named here are carried
 * through untouched. Treat it as immutable: functions that change it return a copy.
 */
export interface TableMetadata extends TableSchemas {
  'format-version': FormatVersion
  'table-uuid': string
  location: string
  'last-sequence-number'?: number
  'last-updated-ms': number
  'partition-specs': PartitionSpec[]
  'default-spec-id': number
  'last-partition-id': number
  'sort-orders': { 'order-id': number; fields: unknown[] }[]
  'default-sort-order-id': number
  properties: Record<string, string>
  'current-snapshot-id'?: bigint
  snapshots: Snapshot[]
  refs: Record<string, SnapshotRef>
  'snapshot-log': { 'snapshot-id': bigint; 'timestamp-ms': number }[]
  'metadata-log': { 'metadata-file': string; 'timestamp-ms': number }[]
  statistics?: { 'snapshot-id': bigint }[]
  'partition-statistics'?: { 'snapshot-id': bigint }[]
  'next-row-id'?: number
  'havasu.format-version'?: string
}

export const FIRST_PARTITION_FIELD_ID = 1000

export interface NewTable {
  location: string
  /** Every field has an id; see `assignFieldIds`. */
  schema: StructType
  partitionBy?: Omit<PartitionField, 'field-id'>[]
  /** Defaults to 2. */
  formatVersion?: FormatVersion
  properties?: Record<string, string>
  uuid?: string
}

/** Returns the metadata of `table`, without a snapshot. */
export function createTableMetadata(table: NewTable): TableMetadata {
  const { formatVersion = 2, partitionBy = [] } = table
  const fields = partitionBy.map((field, index) => ({ ...field, 'field-id': FIRST_PARTITION_FIELD_ID + index }))
  return {
    'format-version': formatVersion,
    'table-uuid': table.uuid ?? randomUUID(),
    location: table.location,
    ...(formatVersion > 1 && { 'last-sequence-number': 0 }),
    'last-updated-ms': Date.now(),
    'last-column-id': getLastFieldId(table.schema),
    schemas: [serializeSchema(table.schema, 0)],
    'current-schema-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields }],
    'default-spec-id': 0,
    'last-partition-id': FIRST_PARTITION_FIELD_ID + fields.length - 1,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    'default-sort-order-id': 0,
    properties: table.properties ?? {},
    snapshots: [],
    refs: {},
    'snapshot-log': [],
    'metadata-log': [],
    ...(formatVersion > 2 && { 'next-row-id': 0 }),
  }
}

/** Sets properties; `undefined` removes one. Returns `metadata` itself if nothing differs. */
export function setProperties(metadata: TableMetadata, changes: Record<string, string | undefined>): TableMetadata {
  if (Object.entries(changes).every(([key, value]) => metadata.properties[key] === value)) return metadata
  const properties = Object.entries({ ...metadata.properties, ...changes }).filter(([, value]) => value !== undefined)
  return { ...metadata, properties: Object.fromEntries(properties) as Record<string, string> }
}

/** Returns the directory of the table's manifests and, with Glue, its metadata files. */
export function getMetadataDirectory(metadata: TableMetadata): string {
  return getWriteDirectory(metadata, 'write.metadata.path', 'metadata')
}

export function getDataDirectory(metadata: TableMetadata): string {
  return getWriteDirectory(metadata, 'write.data.path', 'data')
}

function getWriteDirectory(metadata: TableMetadata, property: string, name: string): string {
  const trimTrailingSlash = (directory: string): string => directory.replace(/\/$/, '')
  return trimTrailingSlash(metadata.properties[property] ?? `${trimTrailingSlash(metadata.location)}/${name}`)
}

/** Returns the current time, or a later one if needed to keep the logs of `metadata` monotonic. */
export function getCommitTime(metadata: TableMetadata): number {
  return Math.max(Date.now(), metadata['last-updated-ms'] + 1)
}

/** Returns `metadata` as the successor of `base`, which is stored at `baseLocation`. */
export function linkToBaseMetadata(metadata: TableMetadata, base: TableMetadata, baseLocation: string): TableMetadata {
  const limit = Math.max(1, Number(metadata.properties['write.metadata.previous-versions-max']) || 100)
  const log = [...base['metadata-log'], { 'timestamp-ms': base['last-updated-ms'], 'metadata-file': baseLocation }]
  const updated = Math.max(getCommitTime(base), metadata['last-updated-ms'])
  return { ...metadata, 'last-updated-ms': updated, 'metadata-log': log.slice(-limit) }
}
