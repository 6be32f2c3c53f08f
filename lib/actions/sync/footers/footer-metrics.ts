import { type ColumnMetrics, computeColumnMetrics } from '../../../data/statistics/column-metrics.js'
import { type BoundingBox, unionBboxes } from '../../../geometry/bounding-box.js'
import { M, Z } from '../../../geometry/type-code.js'
import { unionZmRanges, type ZmRanges } from '../../../geometry/zm-ranges.js'
import { decodeBound, encodeBound, encodeGeometryBounds } from '../../../iceberg/bounds.js'
import type { ParquetFile } from '../../../parquet/file.js'
import type { Leaf } from '../../../parquet/schema.js'
import { getChunkStatistics } from '../../../parquet/statistics.js'
import type { Field, PrimitiveType } from '../../../types/type.js'
import { toTableType } from '../schema/schema-merge.js'

/** Returns the bounding box of a native geometry `leaf`, if every row group with values has one that does not wrap. */
function computeNativeBbox(file: ParquetFile, leaf: Leaf): BoundingBox | undefined {
  let total: BoundingBox | undefined
  for (const { chunks, rowCount } of file.rowGroups) {
    const { bbox, nullCount } = getChunkStatistics(file, leaf, chunks[leaf.index])
    if (nullCount === rowCount) continue
    if (!bbox || bbox.xmin > bbox.xmax) return undefined
    total = unionBboxes(total, bbox)
  }
  return total
}

/** Returns the Z and M ranges of a native geometry `leaf`, omitting one that a row group may have but does not state. */
function computeNativeZmRanges(file: ParquetFile, leaf: Leaf): ZmRanges {
  const statistics = file.rowGroups
    .map(({ chunks }) => chunks[leaf.index].statistics)
    .filter(({ bbox }) => bbox !== undefined)
  const isComplete = (axis: keyof ZmRanges, dimension: number): boolean =>
    statistics.every(
      ({ zmRanges, geometryTypes = [] }) =>
        zmRanges?.[axis] || (geometryTypes.length > 0 && geometryTypes.every((code) => !((code / 1000) & dimension))),
    )
  const { z, m } = statistics.map(({ zmRanges }) => zmRanges).reduce(unionZmRanges, undefined) ?? {}
  return { z: isComplete('z', Z) ? z : undefined, m: isComplete('m', M) ? m : undefined }
}

/** Computes the metrics of `file` by leaf index and in its own types, since the table's schema is not known yet. */
function computeFooterMetrics(file: ParquetFile): ColumnMetrics {
  const metrics = computeColumnMetrics(
    file,
    file.leaves.map((source) => {
      const { index } = source
      const type = 'bits' in source.type ? (toTableType(source.type, 2) as PrimitiveType) : source.type
      return { source, target: { type, fieldPath: [{ id: index, name: '', type, required: false }] } }
    }),
  )
  for (const leaf of file.leaves) {
    const isNative = leaf.type.kind === 'geometry' || leaf.type.kind === 'geography'
    const bbox = isNative && leaf.maxRep === 0 ? computeNativeBbox(file, leaf) : undefined
    if (!bbox) continue
    const { lower, upper } = encodeGeometryBounds(bbox, computeNativeZmRanges(file, leaf))
    metrics.lowerBounds.set(leaf.index, lower)
    metrics.upperBounds.set(leaf.index, upper)
  }
  return metrics
}

function toTableBound({ type, geometry }: Field, bound: Uint8Array): Uint8Array | undefined {
  // The byte order of encoded geometries is useless for pruning.
  if (geometry) return undefined
  const widened = 'bits' in type && type.bits === 64 && bound.length === 4
  return widened ? encodeBound(type, decodeBound(type, bound)) : bound
}

/** The metrics of many files in flat arrays, since millions of small maps would slow garbage collection. */
export interface PackedMetrics {
  /** Per file: each map's size and its pairs of leaf index and count or length, then the split offsets. */
  numbers: Float64Array
  bounds: Buffer
  /** Per file, its start offsets in `numbers` and `bounds`. */
  starts: number[]
}

export class MetricsPacker {
  private readonly numbers: number[] = []
  private bounds = new Uint8Array(0)
  private readonly starts: number[] = []
  private boundBytes = 0

  add(file: ParquetFile): void {
    const { numbers } = this
    const { columnSizes, valueCounts, nullCounts, lowerBounds, upperBounds, splitOffsets } = computeFooterMetrics(file)
    this.starts.push(numbers.length, this.boundBytes)
    for (const counts of [columnSizes, valueCounts, nullCounts]) {
      numbers.push(counts.size)
      counts.forEach((count, index) => void numbers.push(index, count))
    }
    for (const bounds of [lowerBounds, upperBounds]) {
      numbers.push(bounds.size)
      bounds.forEach((bound, index) => {
        numbers.push(index, bound.length)
        this.addBound(bound)
      })
    }
    numbers.push(splitOffsets.length)
    for (const offset of splitOffsets) numbers.push(offset)
  }

  finish(): PackedMetrics {
    return {
      numbers: new Float64Array(this.numbers),
      bounds: Buffer.from(this.bounds.subarray(0, this.boundBytes)),
      starts: this.starts,
    }
  }

  private addBound(bound: Uint8Array): void {
    const end = this.boundBytes + bound.length
    if (end > this.bounds.length) {
      const resized = new Uint8Array(2 * end)
      resized.set(this.bounds)
      this.bounds = resized
    }
    this.bounds.set(bound, this.boundBytes)
    this.boundBytes = end
  }
}

/**
 * Returns the metrics of the file at `position`, by field id. `fields` has the table field of each leaf, unless it is
 * dropped.
 */
export function unpackMetrics(
  { numbers, bounds, starts }: PackedMetrics,
  position: number,
  fields: (Field | undefined)[],
): ColumnMetrics {
  let [offset, boundOffset] = [starts[2 * position], starts[2 * position + 1]]
  const readMap = <T>(read: (number: number, field: Field | undefined) => T | undefined): Map<number, T> => {
    const map = new Map<number, T>()
    for (let remaining = numbers[offset++]; remaining > 0; remaining--) {
      const field = fields[numbers[offset++]]
      const value = read(numbers[offset++], field)
      if (field && value !== undefined) map.set(field.id as number, value)
    }
    return map
  }
  const readCount = (number: number): number => number
  const readBound = (length: number, field: Field | undefined): Uint8Array | undefined => {
    boundOffset += length
    return field && toTableBound(field, bounds.subarray(boundOffset - length, boundOffset))
  }
  return {
    columnSizes: readMap(readCount),
    valueCounts: readMap(readCount),
    nullCounts: readMap(readCount),
    lowerBounds: readMap(readBound),
    upperBounds: readMap(readBound),
    splitOffsets: Array.from(numbers.subarray(offset + 1, offset + 1 + numbers[offset])),
  }
}
