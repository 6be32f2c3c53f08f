import { isUtf8 } from 'node:buffer'
import { computeLeafBounds } from '../data/statistics/column-metrics.js'
import { GREATER, type Term } from '../expressions/bound-tree.js'
import type { ValueSummary } from '../expressions/bounds-evaluator.js'
import { orderScalars } from '../expressions/compare.js'
import { decodeBound } from '../iceberg/bounds.js'
import type { DataFile } from '../iceberg/data-file.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import { getPartitionSpec } from '../iceberg/partition.js'
import { findTransform } from '../iceberg/transforms.js'
import { getLeafField, type Leaf } from '../parquet/schema.js'
import type { Statistics } from '../parquet/statistics.js'
import type { Scalar, Type } from '../types/type.js'

/** The types whose manifest bounds are not used. Iceberg Java orders UUIDs as signed, and other writers as unsigned. */
const UNORDERED_KINDS = ['uuid', 'geometry', 'geography', 'null']
const FIXED_WIDTH_KINDS = ['int', 'float', 'date', 'time', 'timestamp']

/** Returns what the value at `fieldIndex` of the partition of `file` shows about `term`, if anything. */
export function summarizePartition(
  metadata: TableMetadata,
  file: Pick<DataFile, 'specId' | 'partition'>,
  { source }: Term,
  fieldIndex: number,
): ValueSummary | undefined {
  const field = getPartitionSpec(metadata, file.specId).fields[fieldIndex]
  if (field['source-id'] !== source?.fieldId || field.transform === 'void') return undefined
  const isExact = field.transform === source.transform
  const transform = isExact ? undefined : findTransform(field.transform, source.leaf.type)
  if (!isExact && (!transform || source.transform !== 'identity')) return undefined
  const value = file.partition[fieldIndex]
  if (value === null) return { mayHaveNull: true, mayHaveValue: false, mayHaveNaN: false }
  return {
    mayHaveNull: false,
    mayHaveValue: true,
    mayHaveNaN: false,
    min: value,
    max: value,
    transform,
    isPartitionValue: true,
  }
}

function summarizeCounts(leaf: Leaf, rowCount: number, nullCount: number | undefined): ValueSummary {
  // Some writers do not count a nested field as null where a struct around it is.
  const hasNullableParent = leaf.maxDef > (getLeafField(leaf).required ? 0 : 1)
  return {
    mayHaveNull: hasNullableParent || (leaf.maxDef > 0 && nullCount !== 0),
    mayHaveValue: nullCount !== rowCount,
    mayHaveNaN: leaf.type.kind === 'float',
  }
}

function decodeTrustedBound(type: Type, bound: Uint8Array | undefined): Scalar | undefined {
  if (!bound || UNORDERED_KINDS.includes(type.kind) || (type.kind === 'string' && !isUtf8(bound))) return undefined
  const isMalformed = FIXED_WIDTH_KINDS.includes(type.kind)
    ? bound.length !== 4 && bound.length !== 8
    : bound.length === 0
  // The bound is copied, since a view would keep its manifest in memory.
  return isMalformed ? undefined : decodeBound(type, Uint8Array.from(bound))
}

/** Returns what the metrics of the manifest entry `file` show about `leaf`, which is in no list or map. */
export function summarizeMetrics(file: DataFile, leaf: Leaf): ValueSummary {
  const fieldId = getLeafField(leaf).id as number
  const summary = summarizeCounts(leaf, file.rows, file.nullCounts?.get(fieldId))
  if (file.nanCounts?.get(fieldId) === 0) summary.mayHaveNaN = false
  const [min, max] = [file.lowerBounds, file.upperBounds].map((bounds) =>
    decodeTrustedBound(leaf.type, bounds?.get(fieldId)),
  )
  // Early writers let a NaN corrupt both bounds.
  const isInvalid =
    Number.isNaN(min) ||
    Number.isNaN(max) ||
    (min !== undefined && max !== undefined && orderScalars(min, max) === GREATER)
  return isInvalid ? summary : { ...summary, min, max }
}

/** Returns what `statistics` of `rowCount` rows of the file's leaf `source` show about the table's leaf `target`. */
export function summarizeStatistics(
  statistics: Statistics,
  rowCount: number,
  source: Leaf,
  target: Leaf,
): ValueSummary {
  const [min, max] = computeLeafBounds([statistics], { source, target }) ?? []
  return { ...summarizeCounts(target, rowCount, statistics.nullCount), min, max }
}
