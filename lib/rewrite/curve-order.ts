import type { Arena } from '../parquet/arena.js'
import { estimateRange, type Points } from './kd-tree.js'

/** A grid of 2^12 by 2^12 cells gives 24-bit keys. */
const GRID_SIZE = 4096

/** For each of the Hilbert curve's four orientations and four bits of x and y: eight bits of key, and the next orientation. */
const HILBERT_TABLE = Uint16Array.from({ length: 1024 }, (_, index) => {
  let swapped = (index >> 8) & 1
  let flipped = index >> 9
  let key = 0
  for (let bit = 3; bit >= 0; bit--) {
    const [inputX, inputY] = [((index >> (4 + bit)) & 1) ^ flipped, ((index >> bit) & 1) ^ flipped]
    const [x, y] = swapped ? [inputY, inputX] : [inputX, inputY]
    key = (key << 2) | ((3 * x) ^ y)
    if (y === 0) {
      flipped ^= x
      swapped ^= 1
    }
  }
  return (flipped << 9) | (swapped << 8) | key
})

const bucketCounts = new Int32Array(3 * 256)

function runRadixPass(
  keys: Int32Array,
  rows: Int32Array,
  digit: number,
  sortedKeys: Int32Array,
  sortedRows: Int32Array,
): void {
  const base = digit << 8
  const shift = digit << 3
  for (let bucket = base, total = 0; bucket < base + 256; bucket++) {
    total += bucketCounts[bucket]
    bucketCounts[bucket] = total - bucketCounts[bucket]
  }
  for (let i = 0, end = keys.length; i < end; i++) {
    const key = keys[i]
    const offset = bucketCounts[base + ((key >> shift) & 255)]++
    sortedKeys[offset] = key
    sortedRows[offset] = rows[i]
  }
}

function fillKeys(
  xs: Float32Array,
  ys: Float32Array,
  xmin: number,
  ymin: number,
  scale: number,
  keys: Int32Array,
): void {
  for (let i = 0, end = keys.length; i < end; i++) {
    const gridColumn = ((xs[i] - xmin) * scale) | 0
    const gridRow = ((ys[i] - ymin) * scale) | 0
    const high = HILBERT_TABLE[((gridColumn >> 4) & 0xf0) | (gridRow >> 8)]
    const middle = HILBERT_TABLE[(high & 0x300) | (gridColumn & 0xf0) | ((gridRow >> 4) & 15)]
    const low = HILBERT_TABLE[(middle & 0x300) | ((gridColumn & 15) << 4) | (gridRow & 15)] & 255
    keys[i] = ((high & 255) << 16) | ((middle & 255) << 8) | low
    bucketCounts[low]++
    bucketCounts[256 + (middle & 255)]++
    bucketCounts[512 + (high & 255)]++
  }
}

/** Orders `points.rows[from..to]` along a Hilbert curve, which compresses better. `xs` and `ys` are not reordered. */
export function orderAlongCurve({ xs, ys, rows }: Points, from: number, to: number, arena: Arena): void {
  const mark = arena.used
  const count = to - from
  const [x, y] = [estimateRange(xs, from, to), estimateRange(ys, from, to)]
  const [keys, otherKeys, otherRows] = [arena.allocateInts(count), arena.allocateInts(count), arena.allocateInts(count)]
  bucketCounts.fill(0)
  fillKeys(
    xs.subarray(from, to),
    ys.subarray(from, to),
    x.min,
    y.min,
    (GRID_SIZE - 1) / (Math.max(x.size, y.size) || 1),
    keys,
  )
  const ordered = rows.subarray(from, to)
  runRadixPass(keys, ordered, 0, otherKeys, otherRows)
  runRadixPass(otherKeys, otherRows, 1, keys, ordered)
  runRadixPass(keys, ordered, 2, otherKeys, otherRows)
  ordered.set(otherRows)
  arena.used = mark
}
