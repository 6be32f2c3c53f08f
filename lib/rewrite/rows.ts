import { indexLeavesById } from '../data/read/read-target.js'
import { computeRowBounds, type RowBounds } from '../data/statistics/row-bounds.js'
import { type Arena, asFloat64Array, asInt32Array, asUint8Array } from '../parquet/arena.js'
import type { Column, FixedValues, Values } from '../parquet/column.js'
import { concatColumns, getPlainBytes } from '../parquet/concat.js'
import type { Leaf } from '../parquet/schema.js'
import { computePlainBytes, hasLongDictionaryEntries, SHORT_VALUE_BYTES } from '../parquet/value-sizes.js'
import type { RewriteTarget } from './types.js'

/** The memory per row besides its values: its bounding box, its center and its index in the sort order. */
export const ROW_OVERHEAD_BYTES = 64

/** A set of decoded rows in a rewrite. */
export interface Rows {
  rowCount: number
  /** By field id. Row bounds that are costly to recompute are columns too, under negative ids. */
  columns: Map<number, Column>
}

/**
 * Estimates the size of `values`. `counted` has the bytes of each dictionary that earlier values have accounted for.
 */
function estimateValuesBytes(values: Values, counted: Map<Values, number>): number {
  if (values.kind === 'dictionary') {
    const { dictionary, count } = values
    const countedBytes = counted.get(dictionary) ?? 0
    const usedBytes = hasLongDictionaryEntries(values) ? computePlainBytes(values) : SHORT_VALUE_BYTES * count
    const addedBytes = Math.min(estimateValuesBytes(dictionary, counted) - countedBytes, usedBytes)
    counted.set(dictionary, countedBytes + addedBytes)
    return 4 * count + addedBytes
  }
  return getPlainBytes(values).length + (values.kind === 'variable' ? 4 * values.count : 0)
}

export function estimateRowsBytes(rows: Rows): number {
  return computeAddedBytes(rows, new Map())
}

/** Estimates the memory that `rows` add to others, with which they may share the dictionaries in `counted`. */
export function computeAddedBytes({ rowCount, columns }: Rows, counted: Map<Values, number>): number {
  let bytes = rowCount * ROW_OVERHEAD_BYTES
  for (const { rep, def, values } of columns.values()) {
    bytes += (rep?.length ?? 0) + (typeof def === 'number' ? 0 : def.length) + estimateValuesBytes(values, counted)
  }
  return bytes
}

export function concatPartColumns(parts: Rows[], id: number, arena: Arena): Column {
  const columns = parts.map((part) => part.columns.get(id) as Column)
  return columns.length === 1 ? columns[0] : concatColumns(columns, arena)
}

export function getMaxDefinitionLevel(target: RewriteTarget, id: number): number {
  return indexLeavesById(target.schema).get(id)?.maxDef ?? 0
}

const getBboxesId = (index: number): number => -2 * index - 1
const getCodesId = (index: number): number => -2 * index - 2

/** Returns the row bounds of the geometry column `index`: those stored in `parts`, or else newly computed ones. */
export function getRowBounds(
  parts: Rows[],
  target: RewriteTarget,
  index: number,
  geometryValues: () => Column,
  arena: Arena,
): RowBounds {
  const geometry = target.geometry[index]
  const leaf = indexLeavesById(target.schema).get(geometry.fieldId) as Leaf
  if (!parts.every(({ columns }) => columns.has(getBboxesId(index))))
    return computeRowBounds(geometryValues(), leaf, geometry, arena)
  const [bboxes, codes] = [getBboxesId, getCodesId].map(
    (id) => (concatPartColumns(parts, id(index), arena).values as FixedValues).bytes,
  )
  return { bboxes: asFloat64Array(bboxes), codes: asInt32Array(codes) }
}

export function toBoundsColumns({ bboxes, codes }: RowBounds, index: number): [number, Column][] {
  const count = codes.length
  const createColumn = (values: ArrayBufferView, width: number): Column => ({
    rowCount: count,
    entryCount: count,
    rep: undefined,
    def: 0,
    values: { kind: 'fixed', count, width, bytes: asUint8Array(values) },
  })
  return [
    [getBboxesId(index), createColumn(bboxes, 32)],
    [getCodesId(index), createColumn(codes, 4)],
  ]
}
