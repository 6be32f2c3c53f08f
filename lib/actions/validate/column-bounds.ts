import { compareScalars, decodeBound } from '../../iceberg/bounds.js'
import type { DataFile } from '../../iceberg/data-file.js'
import { type Arena, heap } from '../../parquet/arena.js'
import type { Column, DirectValues, Values, VariableValues } from '../../parquet/column.js'
import { computeMinMax } from '../../parquet/min-max.js'
import { decodeScalar } from '../../parquet/scalars.js'
import { getLeafField, type Leaf } from '../../parquet/schema.js'
import { toDirectValues } from '../../parquet/take.js'

const BELOW_LOWER_BOUND = 'has a value below the lower bound in its manifest entry'
const ABOVE_UPPER_BOUND = 'has a value above the upper bound in its manifest entry'

export type ManifestStatistics = Pick<DataFile, 'rows' | 'nullCounts' | 'lowerBounds' | 'upperBounds'>

/** Returns how the values of `column` contradict the null count or bounds in the manifest entry `file`, if they do. */
export function findStatisticsViolation(
  file: ManifestStatistics,
  leaf: Leaf,
  column: Column,
  arena: Arena = heap,
): string | undefined {
  const id = getLeafField(leaf).id as number
  if (leaf.maxRep > 0) return undefined
  const nullCount = file.nullCounts?.get(id)
  // Writers differ on whether a null struct counts as a null of its fields.
  if (nullCount === 0 && leaf.fieldPath.length === 1 && column.values.count < column.rowCount) {
    return 'has a null, but its manifest entry says that it has none'
  }
  if (nullCount === file.rows && column.values.count > 0)
    return 'has a value, but its manifest entry says that all are null'
  if (leaf.type.kind === 'geometry' || leaf.type.kind === 'geography') return undefined
  const [lower, upper] = [file.lowerBounds?.get(id), file.upperBounds?.get(id)]
  if (!lower && !upper) return undefined
  return leaf.physical === 'BYTE_ARRAY'
    ? checkByteArrayBounds(column.values, lower, upper)
    : checkFixedWidthBounds(toDirectValues(column.values, arena), leaf, lower, upper)
}

/** Returns a negative number, zero or a positive number as `bytes[start..end]` sorts before, with or after `bound`. */
function compareBytes(bytes: Uint8Array, start: number, end: number, bound: Uint8Array): number {
  const length = Math.min(end - start, bound.length)
  for (let offset = 0; offset < length; offset++)
    if (bytes[start + offset] !== bound[offset]) return bytes[start + offset] - bound[offset]
  return end - start - bound.length
}

function checkByteArrayBounds(values: Values, lower?: Uint8Array, upper?: Uint8Array): string | undefined {
  const ids = values.kind === 'dictionary' ? values.ids : undefined
  const stored = (values.kind === 'dictionary' ? values.dictionary : values) as VariableValues
  // A dictionary entry outside the bounds is a violation only if a row uses it.
  if (stored.count < values.count && !checkByteArrayBounds(stored, lower, upper)) return undefined
  const { bytes, offsets } = stored
  for (let position = 0; position < values.count; position++) {
    const index = ids ? ids[position] : position
    if (lower && compareBytes(bytes, offsets[index] + 4, offsets[index + 1], lower) < 0) return BELOW_LOWER_BOUND
    if (upper && compareBytes(bytes, offsets[index] + 4, offsets[index + 1], upper) > 0) return ABOVE_UPPER_BOUND
  }
  return undefined
}

function checkFixedWidthBounds(
  values: DirectValues,
  leaf: Leaf,
  lower?: Uint8Array,
  upper?: Uint8Array,
): string | undefined {
  const { min, max } = computeMinMax(values, leaf)
  const compareToBound = (stored: Uint8Array | undefined, bound: Uint8Array | undefined): number => {
    if (!stored || !bound) return 0
    const [value, limit] = [decodeScalar(stored, leaf), decodeBound(leaf.type, bound)]
    // The sign of a zero is not known here, and readers ignore a bound that is NaN.
    return value === limit || Number.isNaN(limit) ? 0 : compareScalars(value, limit)
  }
  if (compareToBound(min, lower) < 0) return BELOW_LOWER_BOUND
  return compareToBound(max, upper) > 0 ? ABOVE_UPPER_BOUND : undefined
}
