import { type Arena, heap } from '../parquet/arena.js'
import { allocatePoints, computeCenter, splitPoints } from './kd-tree.js'

/** The top levels of a file group's k-d tree, built from a sample. Plain data, so a plan can store it. */
export interface CellMap {
  /** The number of cells for rows with a bounding box. */
  boundedCellCount: number
  /** The number of further cells, for rows without bounds. If 0, such rows go in the last cell. */
  unboundedCellCount: number
  /** The split coordinates. This and the following arrays are indexed by the first cell above the split. */
  values: Float32Array
  alongY: Uint8Array
  /** The fraction of the rows equal to the split value that go below it, so that identical points are split too. */
  tiesBelow: Float32Array
  /** Two per split: the next split below and above, or the bitwise complement of a cell. */
  next: Int32Array
  root: number
}

export function getCellCount({ boundedCellCount, unboundedCellCount }: CellMap): number {
  return boundedCellCount + unboundedCellCount
}

function countEqual(keys: Float32Array, from: number, to: number, value: number): number {
  let count = 0
  for (let i = from; i < to; i++) count += +(keys[i] === value)
  return count
}

/** Splits space so that each cell gets an equal fraction of the bounding boxes in `sample`, none of which is NaN. */
export function buildCellMap(
  sample: Float64Array,
  cellCount: number,
  unit: number,
  unboundedCellCount: number,
): CellMap {
  const sampleCount = sample.length / 4
  const points = allocatePoints(sampleCount, heap)
  for (let i = 0; i < sampleCount; i++) {
    points.xs[i] = computeCenter(sample[4 * i], sample[4 * i + 2])
    points.ys[i] = computeCenter(sample[4 * i + 1], sample[4 * i + 3])
  }
  const map = {
    values: new Float32Array(cellCount),
    alongY: new Uint8Array(cellCount),
    tiesBelow: new Float32Array(cellCount),
    next: new Int32Array(2 * cellCount),
  }
  const preorder: number[] = []
  splitPoints(points, 0, sampleCount, cellCount, unit, ({ part, position, value, alongY }, from, to) => {
    const countTies = (start: number, end: number): number =>
      countEqual(alongY ? points.ys : points.xs, start, end, value)
    map.values[part] = value
    map.alongY[part] = +alongY
    map.tiesBelow[part] = countTies(from, position) / (countTies(from, to) || 1)
    preorder.push(part)
  })
  const linkSubtree = (first: number, end: number): number => {
    if (end - first === 1) return ~first
    const part = preorder.shift() as number
    map.next[2 * part] = linkSubtree(first, part)
    map.next[2 * part + 1] = linkSubtree(part, end)
    return part
  }
  return { ...map, boundedCellCount: cellCount, unboundedCellCount, root: linkSubtree(0, cellCount) }
}

/** Rows descend the tree together, one level at a time, in blocks that fit the CPU cache. */
const BLOCK_ROWS = 1024

/** Stores the x and y of each row side by side, so that choosing the axis takes no branch. */
function fillCenters(bboxes: Float64Array, firstRow: number, rowCount: number, centers: Float32Array): void {
  for (let i = 0, offset = 4 * firstRow; i < rowCount; i++, offset += 4) {
    centers[2 * i] = computeCenter(bboxes[offset], bboxes[offset + 2])
    centers[2 * i + 1] = computeCenter(bboxes[offset + 1], bboxes[offset + 3])
  }
}

/** Moves each of `nodes` that is not a cell one level down. Returns whether any is still not one. `seed` breaks ties. */
function descendLevel(
  { values, alongY, tiesBelow, next }: CellMap,
  centers: Float32Array,
  nodes: Int32Array,
  seed: number,
): boolean {
  let signs = -1
  for (let i = 0, count = nodes.length; i < count; i++) {
    // All ones for a cell, which is looked up as split 0 and then kept.
    const cellMask = nodes[i] >> 31
    const node = nodes[i] & ~cellMask
    const key = centers[(i << 1) | alongY[node]]
    const value = values[node]
    let above = +(key > value)
    if (key === value) {
      const random = Math.imul((seed + i) | 0, 0x9e3779b1) ^ Math.imul(node, 0x7feb352d)
      above = +(Math.imul(random ^ (random >>> 15), 0x85ebca6b) >>> 8 >= tiesBelow[node] * 2 ** 24)
    }
    const child = (nodes[i] & cellMask) | (next[(node << 1) | above] & ~cellMask)
    nodes[i] = child
    signs &= child
  }
  return signs >= 0
}

function convertToCells(nodes: Int32Array, centers: Float32Array, unboundedCell: number): void {
  for (let i = 0, count = nodes.length; i < count; i++)
    nodes[i] = Number.isNaN(centers[2 * i]) ? unboundedCell : ~nodes[i]
}

/** Returns the cell of each row. `batchNumber` selects the cell for rows without bounds, round robin. */
export function assignCells(
  map: CellMap,
  bboxes: Float64Array | undefined,
  rowCount: number,
  batchNumber: number,
  arena: Arena,
): Int32Array {
  const unboundedCell =
    map.unboundedCellCount > 0
      ? map.boundedCellCount + (batchNumber % map.unboundedCellCount)
      : map.boundedCellCount - 1
  const cells = arena.allocateInts(rowCount)
  if (!bboxes) return cells.fill(unboundedCell)
  const centers = arena.allocateFloats(2 * BLOCK_ROWS)
  const seed = Math.imul(batchNumber + 1, 0x9e3779b1) >> 2
  for (let firstRow = 0; firstRow < rowCount; firstRow += BLOCK_ROWS) {
    const nodes = cells.subarray(firstRow, firstRow + BLOCK_ROWS).fill(map.root)
    fillCenters(bboxes, firstRow, nodes.length, centers)
    while (descendLevel(map, centers, nodes, seed + firstRow));
    convertToCells(nodes, centers, unboundedCell)
  }
  return cells
}
