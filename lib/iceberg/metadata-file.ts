import { gunzipSync } from 'node:zlib'
import { isInteger, LosslessNumber, parse, stringify } from 'lossless-json'
import { CorruptError, getErrorMessage, RejectedError } from '../common/errors.js'
import type { Storage } from '../storage/storage.js'
import { FIRST_PARTITION_FIELD_ID, type PartitionField, type TableMetadata } from './metadata.js'
import { getPartitionSpec } from './partition.js'
import { getCurrentSchemaJson, type SchemaJson } from './schema.js'

type StoredMetadata = Partial<TableMetadata> & { schema?: SchemaJson; 'partition-spec'?: PartitionField[] }

export async function readMetadata(storage: Storage, location: string): Promise<TableMetadata> {
  return parseMetadata(await storage.read(location), location)
}

/** Parses the metadata file at `location`, whose extension determines whether `bytes` are gzipped. */
export function parseMetadata(bytes: Uint8Array, location: string): TableMetadata {
  const isGzipped = /\.gz(\.metadata\.json)?$/.test(location)
  return parseMetadataJson(
    () => parseExactJson(new TextDecoder().decode(isGzipped ? gunzipSync(bytes) : bytes)),
    location,
  )
}

/** Parses `text` as JSON, with integers beyond 2^53 as bigints. */
export function parseExactJson(text: string): unknown {
  return parse(text, null, parseExactNumber)
}

/** Returns the metadata at `location` from `readJson`, a call of `parseExactJson`. Throws `CorruptError` if it is invalid. */
export function parseMetadataJson(readJson: () => unknown, location: string): TableMetadata {
  try {
    return normalizeMetadata(readJson() as StoredMetadata, location)
  } catch (error) {
    if (error instanceof RejectedError) throw error
    throw new CorruptError(
      'CORRUPT_METADATA',
      `${location} is not an Iceberg metadata file: ${getErrorMessage(error)}`,
      { file: location, cause: error },
    )
  }
}

export function serializeMetadata(metadata: TableMetadata): Uint8Array {
  const v1Keys = metadata['format-version'] === 1 && {
    schema: getCurrentSchemaJson(metadata),
    'partition-spec': getPartitionSpec(metadata).fields,
  }
  // Older Java readers need the key, and read -1 as no snapshot.
  const noSnapshotId = metadata['format-version'] < 3 ? -1 : null
  const current = metadata['current-snapshot-id'] ?? noSnapshotId
  return Buffer.from(stringify({ ...metadata, ...v1Keys, 'current-snapshot-id': current }) as string)
}

/** Parses `text` without altering 64-bit integers, or the `1.0` that Java requires of a float default. */
function parseExactNumber(text: string): number | bigint | LosslessNumber {
  const value = Number(text)
  if (isInteger(text)) return Number.isSafeInteger(value) ? value : BigInt(text)
  return String(value) === text ? value : new LosslessNumber(text)
}

function normalizeMetadata(stored: StoredMetadata, location: string): TableMetadata {
  const { schema, 'partition-spec': spec, ...json } = stored
  const version = json['format-version']
  if (typeof version !== 'number') throw new Error('it has no format-version')
  if (![1, 2, 3].includes(version)) {
    throw new RejectedError(
      'UNSUPPORTED_VERSION',
      `${location} has Iceberg format version ${version}, expected 1, 2 or 3.`,
      { file: location },
    )
  }
  if (typeof json.location !== 'string') throw new Error('it has no location')
  if (!json.schemas && !schema) throw new Error('it has no schema')
  const schemas = json.schemas ?? [{ 'schema-id': 0, ...schema } as SchemaJson]
  const specs = (json['partition-specs'] ?? [{ 'spec-id': 0, fields: spec ?? [] }]).map((storedSpec) => ({
    ...storedSpec,
    fields: storedSpec.fields.map((field, index) => ({
      ...field,
      'field-id': field['field-id'] ?? FIRST_PARTITION_FIELD_ID + index,
    })),
  }))
  const partitionIds = specs.flatMap((storedSpec) => storedSpec.fields.map((field) => field['field-id']))
  const storedCurrent = BigInt(json['current-snapshot-id'] ?? -1)
  const current = storedCurrent === -1n ? undefined : storedCurrent
  const refs = Object.entries(json.refs ?? {}).map(([name, ref]) => [name, convertSnapshotId(ref)])
  const metadata = {
    ...json,
    // Optional in v1. The default must be the same for every reader.
    'table-uuid': json['table-uuid'] ?? '00000000-0000-0000-0000-000000000000',
    schemas,
    'current-schema-id': json['current-schema-id'] ?? schemas[0]['schema-id'],
    'partition-specs': specs,
    'default-spec-id': json['default-spec-id'] ?? 0,
    'last-partition-id': json['last-partition-id'] ?? Math.max(FIRST_PARTITION_FIELD_ID - 1, ...partitionIds),
    'sort-orders': json['sort-orders'] ?? [{ 'order-id': 0, fields: [] }],
    'default-sort-order-id': json['default-sort-order-id'] ?? 0,
    properties: json.properties ?? {},
    'current-snapshot-id': current,
    snapshots: (json.snapshots ?? []).map((snapshot) => {
      const parent = snapshot['parent-snapshot-id']
      return { ...convertSnapshotId(snapshot), 'parent-snapshot-id': parent == null ? undefined : BigInt(parent) }
    }),
    refs: {
      ...(current !== undefined && { main: { 'snapshot-id': current, type: 'branch' } }),
      ...Object.fromEntries(refs),
    },
    'snapshot-log': (json['snapshot-log'] ?? []).map(convertSnapshotId),
    'metadata-log': json['metadata-log'] ?? [],
    statistics: json.statistics?.map(convertSnapshotId),
    'partition-statistics': json['partition-statistics']?.map(convertSnapshotId),
  } as TableMetadata
  if (!getCurrentSchemaJson(metadata)) throw new Error('its current schema is not among its schemas')
  if (current !== undefined && !metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === current)) {
    throw new Error(`its current snapshot ${current} is not among its snapshots`)
  }
  return metadata
}

function convertSnapshotId<T extends { 'snapshot-id': bigint }>(item: T): T {
  return { ...item, 'snapshot-id': BigInt(item['snapshot-id']) }
}
