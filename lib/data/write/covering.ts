import type { Arena } from '../../parquet/arena.js'
import { asDataView } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import { toDirectValues } from '../../parquet/take.js'
import type { Field, StructType } from '../../types/type.js'
import { BBOX_BOUNDS } from '../statistics/bbox-values.js'

/** How the values of a struct column relate to the bounding boxes of a geometry column. Lower is worse. */
export const CoveringMatch = { contradicts: 0, contains: 1, matches: 2 } as const

/** The relative distance up to which a bound matches: 8 float32 steps, for writers that round outward. */
const MATCH_TOLERANCE = 2 ** -20

/** Returns the top-level fields of `schema` that have the type of a GeoParquet covering column. */
export function listCoveringCandidates(schema: StructType): Field[] {
  return schema.fields.filter(({ type }) => {
    if (type.kind !== 'struct') return false
    const names = type.fields.map(({ name }) => name)
    const expectedNames = names.length === 6 ? [...BBOX_BOUNDS, 'zmin', 'zmax'] : BBOX_BOUNDS
    const widths = new Set(type.fields.map((field) => (field.type.kind === 'float' ? field.type.bits : 0)))
    const hasOneFloatType = widths.size === 1 && (widths.has(32) || widths.has(64))
    return hasOneFloatType && names.length === expectedNames.length && expectedNames.every((n) => names.includes(n))
  })
}

/**
 * Compares `column`, one bound of a covering candidate, with `bboxes` at `boundIndex`, an index into `BBOX_BOUNDS`.
 * Returns the worst `CoveringMatch` of any row. A row without a bounding box needs a null or non-finite bound.
 */
export function computeCoveringMatch(
  column: Column,
  leaf: Leaf,
  boundIndex: number,
  bboxes: Float64Array,
  arena: Arena,
): number {
  const { def, rowCount } = column
  const view = asDataView(toDirectValues(column.values, arena).bytes)
  const { width, maxDef } = leaf
  const outward = boundIndex < 2 ? -1 : 1
  let match: number = CoveringMatch.matches
  for (let row = 0, offset = 0; row < rowCount; row++) {
    let bound = Number.NaN
    if ((typeof def === 'number' ? def : def[row]) === maxDef) {
      bound = width === 4 ? view.getFloat32(offset, true) : view.getFloat64(offset, true)
      offset += width
    }
    const expected = bboxes[4 * row + boundIndex]
    if (Number.isNaN(expected)) {
      if (Number.isFinite(bound)) return CoveringMatch.contradicts
      continue
    }
    const margin = (bound - expected) * outward
    if (!(margin >= 0)) return CoveringMatch.contradicts
    if (margin > MATCH_TOLERANCE * Math.max(Math.abs(expected), 1)) match = CoveringMatch.contains
  }
  return match
}
