import type { RowGroupLayout } from '../data/write/row-group-encoder.js'
import type { Arena } from '../parquet/arena.js'
import { orderAlongCurve } from './curve-order.js'
import { allocatePoints, computeCenter, estimateRange, type Points, splitPoints } from './kd-tree.js'

/** Row groups are split further into this many sub-cells, at whose boundaries pages end. */
const SUB_CELLS = 8
const MIN_SUB_CELL_ROWS = 1024
/**
 * A geometry is oversized if its width plus height exceeds both this fraction of its row group's span and this multiple
 * of the mean.
 */
const OVERSIZED_FRACTION = 0.5
const OVERSIZED_FACTOR = 8

export interface CellLayout {
  /** Row groups with disjoint bounding boxes, followed by those of oversized geometries. */
  bounded: RowGroupLayout[]
  /** Null, empty and invalid geometries, in source order. */
  unbounded: RowGroupLayout[]
}

/**
 * Stores the center of each row with bounds, and every row's size. Other rows go last, reversed. Returns the count with
 * bounds.
 */
function fillPoints(
  bboxes: Float64Array,
  xs: Float32Array,
  ys: Float32Array,
  rows: Int32Array,
  sizes: Float64Array,
): number {
  let boundedCount = 0
  for (let row = 0, rowCount = rows.length, last = rowCount; row < rowCount; row++) {
    const xmin = bboxes[4 * row]
    const ymin = bboxes[4 * row + 1]
    const xmax = bboxes[4 * row + 2]
    const ymax = bboxes[4 * row + 3]
    sizes[row] = xmax - xmin + (ymax - ymin)
    if (Number.isNaN(xmin)) rows[--last] = row
    else {
      xs[boundedCount] = computeCenter(xmin, xmax)
      ys[boundedCount] = computeCenter(ymin, ymax)
      rows[boundedCount++] = row
    }
  }
  return boundedCount
}

function sumSizes(sizes: Float64Array, rows: Int32Array, from: number, to: number): number {
  let total = 0
  for (let i = from; i < to; i++) total += sizes[rows[i]]
  return total
}

function findOversized(
  sizes: Float64Array,
  rows: Int32Array,
  from: number,
  to: number,
  limit: number,
  found: number[],
): void {
  for (let i = from; i < to; i++) if (sizes[rows[i]] > limit) found.push(i)
}

/** Moves the oversized geometries of the row groups that end at `ends` behind the others, and returns where they begin. */
function moveOversizedLast({ xs, ys, rows }: Points, sizes: Float64Array, ends: number[]): number {
  const oversized: number[] = []
  ends.forEach((to, index) => {
    const from = ends[index - 1] ?? 0
    const meanSize = sumSizes(sizes, rows, from, to) / (to - from)
    if (meanSize === 0) return
    const span = estimateRange(xs, from, to).size + estimateRange(ys, from, to).size
    findOversized(sizes, rows, from, to, Math.max(OVERSIZED_FRACTION * span, OVERSIZED_FACTOR * meanSize), oversized)
  })
  let end = ends[ends.length - 1]
  for (const i of oversized.reverse()) {
    end--
    for (const values of [xs, ys, rows]) [values[i], values[end]] = [values[end], values[i]]
  }
  return end
}

function layOutRowGroups(points: Points, start: number, ends: number[], arena: Arena): RowGroupLayout[] {
  return ends.map((to, index) => {
    const from = ends[index - 1] ?? start
    const subCells = Math.min(SUB_CELLS, 2 ** Math.max(Math.floor(Math.log2((to - from) / MIN_SUB_CELL_ROWS)), 0))
    const pageEnds = splitPoints(points, from, to, subCells)
    for (const [page, end] of pageEnds.entries()) orderAlongCurve(points, pageEnds[page - 1] ?? from, end, arena)
    return { rows: points.rows.subarray(from, to), pageEnds: pageEnds.map((end) => end - from) }
  })
}

function splitInSourceOrder(rows: Int32Array, rowGroupRows: number): RowGroupLayout[] {
  const rowGroupCount = Math.ceil(rows.length / rowGroupRows)
  return Array.from({ length: rowGroupCount }, (_, index) => ({
    rows: rows.subarray(index * rowGroupRows, (index + 1) * rowGroupRows),
  }))
}

/** Assigns rows to row groups and orders them. Without `bboxes`, no row has bounds. */
export function layOutCell(
  bboxes: Float64Array | undefined,
  rowCount: number,
  rowGroupRows: number,
  isOnlyCell: boolean,
  arena: Arena,
): CellLayout {
  const points = allocatePoints(rowCount, arena)
  const { xs, ys, rows } = points
  const sizes = arena.allocateDoubles(rowCount)
  const boundedCount = fillPoints(bboxes ?? arena.allocateDoubles(4 * rowCount).fill(Number.NaN), xs, ys, rows, sizes)
  const unbounded = splitInSourceOrder(rows.subarray(boundedCount).reverse(), rowGroupRows)
  if (boundedCount === 0) return { bounded: [], unbounded }

  const splitIntoRowGroups = (from: number, to: number): number[] =>
    splitPoints(points, from, to, Math.ceil((to - from) / rowGroupRows))
  const ends = splitIntoRowGroups(0, boundedCount)
  // A single row group cannot overlap another.
  const oversizedStart = isOnlyCell && ends.length === 1 ? boundedCount : moveOversizedLast(points, sizes, ends)
  return {
    bounded: layOutRowGroups(
      points,
      0,
      oversizedStart < boundedCount
        ? [...splitIntoRowGroups(0, oversizedStart), ...splitIntoRowGroups(oversizedStart, boundedCount)]
        : ends,
      arena,
    ),
    unbounded,
  }
}
