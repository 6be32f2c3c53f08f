import type { Type } from '../types/type.js'
import type { AvroComplex, AvroField, AvroSchema, AvroView } from './avro.js'
import type { FormatVersion, PartitionField } from './metadata.js'

const required = (id: number, name: string, type: AvroSchema): AvroField => ({ name, type, 'field-id': id })
const optional = (id: number, name: string, type: AvroSchema): AvroField => ({
  ...required(id, name, ['null', type]),
  default: null,
})
const struct = (name: string, fields: (AvroField | false)[]): AvroComplex => ({
  type: 'record',
  name,
  fields: fields.filter((field) => field !== false),
})
const list = (elementId: number, items: AvroSchema): AvroComplex => ({ type: 'array', items, 'element-id': elementId })
const idMap = (keyId: number, valueId: number, values: string): AvroComplex => ({
  type: 'array',
  logicalType: 'map',
  items: struct(`k${keyId}_v${valueId}`, [required(keyId, 'key', 'int'), required(valueId, 'value', values)]),
})

export function getDecimalWidth(precision: number): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8)
}

function toAvroType(type: Type, id: number): AvroSchema {
  const fixed = (size: number, attributes = {}): AvroComplex => ({ type: 'fixed', name: `f${id}`, size, ...attributes })
  switch (type.kind) {
    case 'boolean':
    case 'string':
      return type.kind
    case 'int':
      return type.bits === 64 ? 'long' : 'int'
    case 'float':
      return type.bits === 64 ? 'double' : 'float'
    case 'date':
      return { type: 'int', logicalType: 'date' }
    case 'time':
      return { type: 'long', logicalType: 'time-micros' }
    case 'timestamp':
      return {
        type: 'long',
        logicalType: `timestamp-${type.unit === 'ns' ? 'nanos' : 'micros'}`,
        'adjust-to-utc': type.utc,
      }
    case 'decimal':
      return fixed(getDecimalWidth(type.precision), {
        logicalType: 'decimal',
        precision: type.precision,
        scale: type.scale,
      })
    case 'uuid':
      return fixed(16, { logicalType: 'uuid' })
    case 'fixed':
      return fixed(type.length)
    case 'binary':
      return 'bytes'
    default:
      // Only nulls, as from the void transform of a column whose type is no longer known.
      return 'int'
  }
}

/** Escapes the characters of `name` that Avro does not accept, as Iceberg Java does. */
function toAvroName(name: string): string {
  return name
    .replace(/[^A-Za-z0-9_]/g, (char) => `_x${char.charCodeAt(0).toString(16).toUpperCase()}`)
    .replace(/^\d/, '_$&')
}

export interface ManifestSchemaOptions {
  version: FormatVersion
  partition: { field: PartitionField; type: Type }[]
  havasuBounds: boolean
}

export function buildManifestEntrySchema({ version, partition, havasuBounds }: ManifestSchemaOptions): AvroComplex {
  const tuple = partition.map(({ field, type }) =>
    optional(field['field-id'], toAvroName(field.name), toAvroType(type, field['field-id'])),
  )
  const dataFile = struct('r2', [
    version > 1 && required(134, 'content', 'int'),
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(102, 'partition', struct('r102', tuple)),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    version === 1 && required(105, 'block_size_in_bytes', 'long'),
    optional(108, 'column_sizes', idMap(117, 118, 'long')),
    optional(109, 'value_counts', idMap(119, 120, 'long')),
    optional(110, 'null_value_counts', idMap(121, 122, 'long')),
    optional(137, 'nan_value_counts', idMap(138, 139, 'long')),
    optional(125, 'lower_bounds', idMap(126, 127, 'bytes')),
    optional(128, 'upper_bounds', idMap(129, 130, 'bytes')),
    optional(131, 'key_metadata', 'bytes'),
    optional(132, 'split_offsets', list(133, 'long')),
    version > 1 && optional(135, 'equality_ids', list(136, 'int')),
    optional(140, 'sort_order_id', 'int'),
    version > 2 && optional(142, 'first_row_id', 'long'),
    version > 1 && optional(143, 'referenced_data_file', 'string'),
    version > 2 && optional(144, 'content_offset', 'long'),
    version > 2 && optional(145, 'content_size_in_bytes', 'long'),
    havasuBounds && optional(1250, 'geom_lower_bounds', idMap(1260, 1270, 'bytes')),
    havasuBounds && optional(1280, 'geom_upper_bounds', idMap(1290, 1300, 'bytes')),
  ])
  return struct('manifest_entry', [
    required(0, 'status', 'int'),
    (version === 1 ? required : optional)(1, 'snapshot_id', 'long'),
    version > 1 && optional(3, 'sequence_number', 'long'),
    version > 1 && optional(4, 'file_sequence_number', 'long'),
    required(2, 'data_file', dataFile),
  ])
}

export function buildManifestFileSchema(version: FormatVersion): AvroComplex {
  const count = version === 1 ? optional : required
  const fieldSummary = struct('r508', [
    required(509, 'contains_null', 'boolean'),
    optional(518, 'contains_nan', 'boolean'),
    optional(510, 'lower_bound', 'bytes'),
    optional(511, 'upper_bound', 'bytes'),
  ])
  return struct('manifest_file', [
    required(500, 'manifest_path', 'string'),
    required(501, 'manifest_length', 'long'),
    required(502, 'partition_spec_id', 'int'),
    version > 1 && required(517, 'content', 'int'),
    version > 1 && required(515, 'sequence_number', 'long'),
    version > 1 && required(516, 'min_sequence_number', 'long'),
    required(503, 'added_snapshot_id', 'long'),
    count(504, 'added_files_count', 'int'),
    count(505, 'existing_files_count', 'int'),
    count(506, 'deleted_files_count', 'int'),
    count(512, 'added_rows_count', 'long'),
    count(513, 'existing_rows_count', 'long'),
    count(514, 'deleted_rows_count', 'long'),
    optional(507, 'partitions', list(508, fieldSummary)),
    optional(519, 'key_metadata', 'bytes'),
    version > 2 && optional(520, 'first_row_id', 'long'),
  ])
}

function* walkFieldNames(schema: AvroSchema): Generator<[number, string]> {
  if (typeof schema === 'string') return
  if (Array.isArray(schema)) for (const branch of schema) yield* walkFieldNames(branch)
  else if (schema.items) yield* walkFieldNames(schema.items)
  else {
    for (const field of schema.fields ?? [])
      yield* [[field['field-id'], field.name] as [number, string], ...walkFieldNames(field.type)]
  }
}

export const ENTRY_VIEW: AvroView = {
  names: new Map(walkFieldNames(buildManifestEntrySchema({ version: 3, partition: [], havasuBounds: true }))),
  exact: new Set([1, 102]),
}

/** Column statistics are most of a manifest, and many readers need none. */
export const ENTRY_VIEW_WITHOUT_STATISTICS: AvroView = {
  ...ENTRY_VIEW,
  skipped: new Set([108, 109, 110, 111, 137, 125, 128, 132]),
}

export const MANIFEST_FILE_VIEW: AvroView = {
  names: new Map(walkFieldNames(buildManifestFileSchema(3))),
  exact: new Set([503]),
}
