import { asBuffer } from '../common/bytes.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import { parseScalar } from '../types/parse-scalar.js'
import type { Scalar, Type } from '../types/type.js'
import { decodeBound, decodeHavasuBounds, encodeBound, encodeHavasuBound, encodeUnscaled } from './bounds.js'
import type { DataFile } from './data-file.js'
import { getDecimalWidth } from './manifest-schemas.js'

type Pairs<T> = { key: number; value: T }[] | null | undefined

/** `data_file` as Avro has it. Fields that a version lacks are undefined. */
export interface DataFileRecord {
  content?: number
  file_path: string
  file_format: string
  partition: Record<string, Scalar | null>
  record_count: number
  file_size_in_bytes: number
  block_size_in_bytes?: number
  column_sizes: Pairs<number>
  value_counts: Pairs<number>
  null_value_counts: Pairs<number>
  nan_value_counts: Pairs<number>
  lower_bounds: Pairs<Uint8Array>
  upper_bounds: Pairs<Uint8Array>
  key_metadata?: Uint8Array | null
  split_offsets?: number[] | null
  equality_ids?: number[] | null
  sort_order_id?: number | null
  first_row_id?: number | null
  referenced_data_file?: string | null
  content_offset?: number | null
  content_size_in_bytes?: number | null
  geom_lower_bounds?: Pairs<Uint8Array>
  geom_upper_bounds?: Pairs<Uint8Array>
}

const CONTENTS = ['data', 'position-deletes', 'equality-deletes'] as const
const V1_BLOCK_SIZE = 64 * 1024 * 1024
const INT: Type = { kind: 'int', bits: 32, signed: true }

function toMap<T>(pairs: Pairs<T>): Map<number, T> | undefined {
  if (!pairs) return undefined
  const map = new Map<number, T>()
  for (const { key, value } of pairs) map.set(key, value)
  return map
}

function toPairs<T, U = T>(map: Map<number, T> | undefined, convert?: (value: T) => U): Pairs<U> {
  if (!map) return null
  const pairs: { key: number; value: U }[] = []
  map.forEach((value, key) => {
    pairs.push({ key, value: convert ? convert(value) : (value as unknown as U) })
  })
  return pairs
}

/** Decodes `stored` as `type`. Older manifests store a promoted column's values in its narrower type. */
function decodePartitionValue(stored: Scalar | null, type: Type): Scalar | null {
  if (stored instanceof Uint8Array) return type.kind === 'decimal' ? decodeBound(type, stored) : Buffer.from(stored)
  if (typeof stored === 'string' && type.kind === 'uuid') return parseScalar(type, stored) ?? stored
  const isPromotable = type.kind === 'timestamp' || (type.kind === 'int' && type.bits === 64)
  return typeof stored === 'number' && isPromotable ? decodeBound(type, encodeBound(INT, stored)) : stored
}

function encodePartitionValue(value: Scalar | null, type: Type): Scalar | null {
  if (value instanceof Uint8Array) return asBuffer(value)
  if (value === null) return null
  if (type.kind === 'decimal') return encodeUnscaled(BigInt(value), getDecimalWidth(type.precision))
  return type.kind === 'int' && type.bits === 64 ? BigInt(value) : value
}

function decodeHavasuBoundsByField(record: DataFileRecord): Map<number, BoundingBox> | undefined {
  if (!record.geom_lower_bounds) return undefined
  const upper = toMap(record.geom_upper_bounds)
  const boundsByField = new Map<number, BoundingBox>()
  for (const { key, value } of record.geom_lower_bounds) {
    const bbox = decodeHavasuBounds(value, upper?.get(key))
    if (bbox) boundsByField.set(key, bbox)
  }
  return boundsByField
}

export function decodeDataFileRecord(record: DataFileRecord, specId: number, partitionTypes: Type[]): DataFile {
  const format = record.file_format.toUpperCase()
  return {
    content: CONTENTS[record.content ?? 0],
    location: record.file_path,
    format: format === 'PARQUET' ? undefined : format,
    specId,
    partition: partitionTypes.map((type, index) => decodePartitionValue(record.partition[`_${index}`] ?? null, type)),
    rows: record.record_count,
    size: record.file_size_in_bytes,
    columnSizes: toMap(record.column_sizes),
    valueCounts: toMap(record.value_counts),
    nullCounts: toMap(record.null_value_counts),
    nanCounts: toMap(record.nan_value_counts),
    lowerBounds: toMap(record.lower_bounds),
    upperBounds: toMap(record.upper_bounds),
    geometryBounds: decodeHavasuBoundsByField(record),
    keyMetadata: record.key_metadata ?? undefined,
    splitOffsets: record.split_offsets ?? undefined,
    equalityIds: record.equality_ids ?? undefined,
    sortOrderId: record.sort_order_id ?? undefined,
    firstRowId: record.first_row_id ?? undefined,
    referencedDataFile: record.referenced_data_file ?? undefined,
    contentOffset: record.content_offset ?? undefined,
    contentSize: record.content_size_in_bytes ?? undefined,
  }
}

export function encodeDataFileRecord(file: DataFile, partitionTypes: Type[]): DataFileRecord {
  const partition: Record<string, Scalar | null> = {}
  partitionTypes.forEach((type, index) => {
    partition[`_${index}`] = encodePartitionValue(file.partition[index], type)
  })
  return {
    content: CONTENTS.indexOf(file.content),
    file_path: file.location,
    file_format: file.format ?? 'PARQUET',
    partition,
    record_count: file.rows,
    file_size_in_bytes: file.size,
    block_size_in_bytes: V1_BLOCK_SIZE,
    column_sizes: toPairs(file.columnSizes),
    value_counts: toPairs(file.valueCounts),
    null_value_counts: toPairs(file.nullCounts),
    nan_value_counts: toPairs(file.nanCounts),
    lower_bounds: toPairs(file.lowerBounds, asBuffer),
    upper_bounds: toPairs(file.upperBounds, asBuffer),
    key_metadata: file.keyMetadata ? asBuffer(file.keyMetadata) : null,
    split_offsets: file.splitOffsets ?? null,
    equality_ids: file.equalityIds ?? null,
    sort_order_id: file.sortOrderId ?? null,
    first_row_id: file.firstRowId ?? null,
    referenced_data_file: file.referencedDataFile ?? null,
    content_offset: file.contentOffset ?? null,
    content_size_in_bytes: file.contentSize ?? null,
    geom_lower_bounds: toPairs(file.geometryBounds, (bbox) => encodeHavasuBound(bbox.xmin, bbox.ymin)),
    geom_upper_bounds: toPairs(file.geometryBounds, (bbox) => encodeHavasuBound(bbox.xmax, bbox.ymax)),
  }
}
