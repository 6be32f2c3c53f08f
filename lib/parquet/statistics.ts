import { isUtf8 } from 'node:buffer'
import type { BoundingBox } from '../geometry/bounding-box.js'
import type { Scalar } from '../types/type.js'
import type { Chunk, Footer, RawStatistics } from './footer.js'
import { decodeScalar } from './scalars.js'
import type { Leaf } from './schema.js'

export interface Statistics {
  nullCount?: number
  /** Both or neither. They bound the values without having to be among them, and say nothing about NaN. */
  min?: Scalar
  max?: Scalar
  /** Of a native geometry or geography column. `xmin > xmax` wraps around the antimeridian. */
  bbox?: BoundingBox
}

/** Returns whether `createdBy` is parquet-cpp from before the Arrow release `major`. Its own versions were 1.x. */
function isArrowBefore(createdBy: string, major: number): boolean {
  return Number(/^parquet-cpp(?:-arrow)? version (\d+)\./.exec(createdBy)?.[1]) < major
}

/** Arrow GH-15042: until Arrow 11, the bounds of a dictionary array could be those of its first chunk alone. */
export const hasWrongDictionaryBounds = (createdBy: string): boolean => isArrowBefore(createdBy, 11)

function hasOrder({ type, physical }: Leaf, legacy: boolean | undefined, createdBy: string): boolean {
  if (physical === 'INT96' || ['geometry', 'geography', 'other', 'null'].includes(type.kind)) return false
  const isBytes = physical === 'BYTE_ARRAY' || physical === 'FIXED_LEN_BYTE_ARRAY'
  if (legacy) return !isBytes && !(type.kind === 'int' && !type.signed)
  if (type.kind === 'string') return !hasWrongDictionaryBounds(createdBy)
  // PARQUET-1655: until Arrow 4, parquet-cpp compared the bytes of decimals wrongly.
  return !(isBytes && type.kind === 'decimal' && isArrowBefore(createdBy, 4))
}

/** Returns the min and max in `raw`, the statistics of a chunk or page, or neither if they are unreliable. */
export function getTrustedBounds(raw: RawStatistics, leaf: Leaf, createdBy: string): Pick<Statistics, 'min' | 'max'> {
  if (!raw.min || !raw.max || !hasOrder(leaf, raw.legacy, createdBy)) return {}
  if (leaf.width && (raw.min.length !== leaf.width || raw.max.length !== leaf.width)) return {}
  if (leaf.type.kind === 'string' && !(isUtf8(raw.min) && isUtf8(raw.max))) return {}
  const [min, max] = [decodeScalar(raw.min, leaf), decodeScalar(raw.max, leaf)]
  const isOrdered =
    typeof min === 'string' || typeof min === 'object' ? Buffer.compare(raw.min, raw.max) <= 0 : min <= max
  if (!isOrdered) return {}
  // Writers do not agree on the order of the two zeros.
  if (leaf.type.kind === 'float') return { min: min === 0 ? -0 : min, max: max === 0 ? 0 : max }
  // A copy, since a view would keep the whole footer in memory.
  return typeof min === 'object' ? { min: new Uint8Array(raw.min), max: new Uint8Array(raw.max) } : { min, max }
}

/** Returns whether `raw` states a min above its max, in an order that readers rely on. */
export function hasInvertedBounds(raw: RawStatistics, leaf: Leaf, createdBy: string): boolean {
  if (getTrustedBounds(raw, leaf, createdBy).min !== undefined) return false
  return getTrustedBounds({ ...raw, min: raw.max, max: raw.min }, leaf, createdBy).min !== undefined
}

/** Returns the statistics of `chunk`, omitting those that are unreliable. */
export function getChunkStatistics(file: Pick<Footer, 'createdBy'>, leaf: Leaf, chunk: Chunk): Statistics {
  const { nullCount, bbox } = chunk.statistics
  // Writers count the nulls of a repeated leaf in different ways.
  const isInRange = leaf.maxRep === 0 && nullCount !== undefined && nullCount >= 0 && nullCount <= chunk.entryCount
  // ARROW-12513: until Arrow 6, a dictionary array, such as a categorical of pandas, had a null count of 0.
  const isNullCountValid =
    isInRange && !(nullCount === 0 && leaf.type.kind === 'string' && isArrowBefore(file.createdBy, 6))
  return {
    nullCount: leaf.maxDef === 0 ? 0 : isNullCountValid ? nullCount : undefined,
    ...getTrustedBounds(chunk.statistics, leaf, file.createdBy),
    bbox: bbox && bbox.ymin <= bbox.ymax && !Number.isNaN(bbox.xmin + bbox.xmax) ? bbox : undefined,
  }
}
