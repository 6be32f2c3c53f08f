import { BBOX_BOUNDS } from '../../data/statistics/bbox-values.js'
import { NULL_CODE, type RowBounds } from '../../data/statistics/row-bounds.js'
import { type Arena, asUint8Array } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import type { Field, StructType } from '../../types/type.js'

/** Returns the covering field for `geometry`: `bbox`, or `<geometry>_bbox` and so on if `schema` has that name. */
export function buildCoveringField(schema: StructType, geometry: Field): Field {
  const usedNames = new Set(schema.fields.map(({ name }) => name.toLowerCase()))
  let name = 'bbox'
  for (let attempt = 1; usedNames.has(name.toLowerCase()); attempt++) {
    name = `${geometry.name}_bbox${attempt > 1 ? `_${attempt}` : ''}`
  }
  // Doubles, since GeoPandas filters on these values alone, and a rounded bound would return extra rows.
  const fields = BBOX_BOUNDS.map(
    (bound): Field => ({ name: bound, type: { kind: 'float', bits: 64 }, required: false }),
  )
  return { name, type: { kind: 'struct', fields }, required: geometry.required }
}

/** Copies the bound at `index` of each row that has one to `values`, and returns their number. */
function copyBound(bboxes: Float64Array, index: number, rowCount: number, values: Float64Array): number {
  let count = 0
  for (let row = 0; row < rowCount; row++) if (!Number.isNaN(bboxes[4 * row])) values[count++] = bboxes[4 * row + index]
  return count
}

/**
 * Returns the four leaf columns of a covering whose maximum definition level is `maxDef`. The struct is null for a
 * null geometry, and its fields are null for an empty one. Equal columns, as those of points, are one object.
 */
export function buildCoveringColumns({ bboxes, codes }: RowBounds, maxDef: number, arena: Arena): Column[] {
  const rowCount = codes.length
  const bounds = BBOX_BOUNDS.map((_, index) => {
    const values = arena.allocateDoubles(rowCount)
    return asUint8Array(values.subarray(0, copyBound(bboxes, index, rowCount, values)))
  })
  const count = bounds[0].length / 8
  const getLevel = (_: number, row: number): number =>
    Number.isNaN(bboxes[4 * row]) ? (codes[row] === NULL_CODE ? 0 : maxDef - 1) : maxDef
  const def = count === rowCount ? maxDef : arena.allocateBytes(rowCount).map(getLevel)
  const columns = bounds.map(
    (bytes): Column => ({
      rowCount,
      entryCount: rowCount,
      rep: undefined,
      def,
      values: { kind: 'fixed', count, width: 8, bytes },
    }),
  )
  return bounds.map((bytes) => columns[bounds.findIndex((other) => Buffer.compare(other, bytes) === 0)])
}
