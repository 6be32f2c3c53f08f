import type { Column, TableInput } from '@aws-sdk/client-glue'
import type { TableMetadata } from '../iceberg/metadata.js'
import { type FieldJson, getCurrentSchemaJson, type TypeJson } from '../iceberg/schema.js'
import { type GlueTable, getMetadataLocation } from './glue-api.js'

/** UpdateTable replaces the whole definition, and rejects the read-only keys that GetTable adds to it. */
const WRITABLE_KEYS = [
  'Description',
  'Owner',
  'LastAccessTime',
  'LastAnalyzedTime',
  'Retention',
  'StorageDescriptor',
  'PartitionKeys',
  'ViewOriginalText',
  'ViewExpandedText',
  'TableType',
  'Parameters',
] as const

const MAX_NAME_BYTES = 255
const MAX_COMMENT_LENGTH = 255
const MAX_TYPE_LENGTH = 131_072
const FIELD_ID_KEY = 'iceberg.field.id'
const IS_CURRENT_KEY = 'iceberg.field.current'

/** Athena's closest type for each Iceberg primitive that it lacks. Engines read the exact one from the metadata file. */
const HIVE_NAMES: Record<string, string> = {
  long: 'bigint',
  time: 'string',
  uuid: 'string',
  timestamptz: 'timestamp',
  timestamp_ns: 'timestamp',
  timestamptz_ns: 'timestamp',
  geometry: 'binary',
  geography: 'binary',
  variant: 'string',
  unknown: 'string',
  fixed: 'binary',
}

function formatHiveType(type: TypeJson): string {
  if (typeof type === 'string') {
    const [name] = type.split(/[([]/)
    return name === 'decimal' ? type.replaceAll(' ', '') : (HIVE_NAMES[name] ?? name)
  }
  if (type.type === 'list') return `array<${formatHiveType(type.element)}>`
  if (type.type === 'map') return `map<${formatHiveType(type.key)},${formatHiveType(type.value)}>`
  if (type.fields.length === 0) return 'string'
  // A type string has no quoting, so a field name can contain only what Hive's tokenizer accepts.
  const formatField = (field: FieldJson): string =>
    `${field.name.replace(/[^\p{L}\p{N}_ .$]|^$/gu, '_')}:${formatHiveType(field.type)}`
  return `struct<${type.fields.map(formatField).join(',')}>`
}

/** Returns the name of `field` as one line of 1 to `MAX_NAME_BYTES` that is not in `usedNames`, and adds it to them. */
function reserveColumnName({ name, id }: FieldJson, usedNames: Set<string>): string {
  let result = name.replace(/\p{Cc}|^$/gu, '_')
  if (Buffer.byteLength(result) > MAX_NAME_BYTES || usedNames.has(result.toLowerCase())) {
    const suffix = `_${id}`
    const { read } = new TextEncoder().encodeInto(result, new Uint8Array(MAX_NAME_BYTES - suffix.length))
    result = result.slice(0, read) + suffix
  }
  usedNames.add(result.toLowerCase())
  return result
}

function buildColumn(field: FieldJson, name: string, existing: Column | undefined): Column {
  const type = formatHiveType(field.type)
  return {
    Name: name,
    Type: type.length <= MAX_TYPE_LENGTH ? type : undefined,
    Comment: existing?.Comment ?? field.doc?.replace(/[\s\p{Cc}]+/gu, ' ').slice(0, MAX_COMMENT_LENGTH),
    Parameters: {
      ...existing?.Parameters,
      [FIELD_ID_KEY]: String(field.id),
      'iceberg.field.optional': String(!field.required),
      [IS_CURRENT_KEY]: 'true',
    },
  }
}

/**
 * Returns the schema's columns with their `existing` comments and parameters, then the retired columns of `existing`.
 */
function buildColumns(metadata: TableMetadata, existing: Column[]): Column[] {
  const retired = existing.filter((column) => column.Parameters?.[IS_CURRENT_KEY] === 'false')
  const current = existing.filter((column) => column.Parameters?.[IS_CURRENT_KEY] !== 'false')
  const byId = new Map(current.map((column) => [column.Parameters?.[FIELD_ID_KEY], column]))
  const byName = new Map(current.map((column) => [column.Name?.toLowerCase(), column]))
  const names = new Set<string>()
  const columns = getCurrentSchemaJson(metadata).fields.map((field) =>
    buildColumn(
      field,
      reserveColumnName(field, names),
      byId.get(String(field.id)) ?? byName.get(field.name.toLowerCase()),
    ),
  )
  return [...columns, ...retired.filter((column) => !names.has(column.Name?.toLowerCase() ?? ''))]
}

/** Returns the definition that points at `metadataLocation`, keeping all other writable keys of `existing`. */
export function buildTableInput(
  name: string,
  metadata: TableMetadata,
  metadataLocation: string,
  existing: GlueTable | undefined,
): TableInput {
  const previousLocation = existing && getMetadataLocation(existing)
  return {
    TableType: 'EXTERNAL_TABLE',
    PartitionKeys: [],
    // An empty string is left out, since UpdateTable rejects an empty `Owner` that GetTable may return.
    ...Object.fromEntries(
      WRITABLE_KEYS.filter((key) => (existing?.[key] ?? '') !== '').map((key) => [key, existing?.[key]]),
    ),
    Name: name,
    StorageDescriptor: {
      ...existing?.StorageDescriptor,
      Location: metadata.location,
      Columns: buildColumns(metadata, existing?.StorageDescriptor?.Columns ?? []),
    },
    Parameters: {
      table_type: 'ICEBERG',
      ...existing?.Parameters,
      metadata_location: metadataLocation,
      ...(previousLocation && { previous_metadata_location: previousLocation }),
    },
  }
}
