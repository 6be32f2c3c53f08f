import { BOUND_LENGTH, compareScalars, encodeLowerBound, encodeUpperBound } from '../../iceberg/bounds.js'
import type { DataFile } from '../../iceberg/data-file.js'
import type { Footer } from '../../parquet/footer.js'
import { getLeafField, type Leaf } from '../../parquet/schema.js'
import { getChunkStatistics, type Statistics } from '../../parquet/statistics.js'
import type { Scalar } from '../../types/type.js'
import { CastError, findScalarCast } from '../convert/casts.js'

export type ColumnMetrics = Required<
  Pick<DataFile, 'columnSizes' | 'valueCounts' | 'nullCounts' | 'lowerBounds' | 'upperBounds' | 'splitOffsets'>
>

/** A leaf of a file and the leaf of the table that it holds. */
export interface LeafPair {
  source: Leaf
  target: Pick<Leaf, 'fieldPath' | 'type'>
}

/** Returns the min and max of a leaf in the target type, or undefined unless all of `chunks` have them. */
export function computeLeafBounds(chunks: Statistics[], { source, target }: LeafPair): [Scalar, Scalar] | undefined {
  const cast = findScalarCast(source.type, target.type)
  const isText = (leaf: LeafPair['target']): boolean => leaf.type.kind === 'string'
  if (!cast || chunks.length === 0 || (isText(target) && !isText(source))) return undefined
  let { min, max } = chunks[0]
  for (const chunk of chunks) {
    if (chunk.min === undefined || chunk.max === undefined) return undefined
    if (compareScalars(chunk.min, min as Scalar) < 0) min = chunk.min
    if (compareScalars(chunk.max, max as Scalar) > 0) max = chunk.max
  }
  try {
    return [cast(min as Scalar), cast(max as Scalar)]
  } catch (error) {
    if (error instanceof CastError) return undefined
    throw error
  }
}

/** Returns the metrics of a manifest entry from `footer`, omitting those that it has no trusted statistics for. */
export function computeColumnMetrics(footer: Footer, pairs: LeafPair[], boundLength = BOUND_LENGTH): ColumnMetrics {
  const metrics: ColumnMetrics = {
    columnSizes: new Map(),
    valueCounts: new Map(),
    nullCounts: new Map(),
    lowerBounds: new Map(),
    upperBounds: new Map(),
    splitOffsets: footer.rowGroups.map(({ chunks }) => chunks[0].start).sort((a, b) => a - b),
  }
  for (const pair of pairs) {
    const { source, target } = pair
    const id = getLeafField(target).id as number
    const chunks = footer.rowGroups.map((rowGroup) => rowGroup.chunks[source.index])
    metrics.columnSizes.set(
      id,
      chunks.reduce((total, { start, end }) => total + end - start, 0),
    )
    // No engine filters on a leaf inside a list or map.
    if (source.maxRep > 0) continue
    metrics.valueCounts.set(id, footer.rowCount)
    const statistics = chunks.map((chunk) => getChunkStatistics(footer, source, chunk))
    const nullCount = statistics.reduce((total, chunk) => total + (chunk.nullCount ?? Number.NaN), 0)
    if (!Number.isNaN(nullCount)) metrics.nullCounts.set(id, nullCount)
    // Iceberg Java compares uuids as signed, so true bounds would make it skip rows.
    if (['geometry', 'geography', 'uuid'].includes(target.type.kind)) continue
    const bounds = computeLeafBounds(
      statistics.filter(({ nullCount }, index) => nullCount !== chunks[index].entryCount),
      pair,
    )
    const [lower, upper] = bounds
      ? [encodeLowerBound(target.type, bounds[0], boundLength), encodeUpperBound(target.type, bounds[1], boundLength)]
      : []
    if (lower) metrics.lowerBounds.set(id, lower)
    if (upper) metrics.upperBounds.set(id, upper)
  }
  return metrics
}
