import type { Arena } from '../parquet/arena.js'

/** The centers of rows, reordered in place by the splits. Single precision, like the values of the bbox columns. */
export interface Points {
  xs: Float32Array
  ys: Float32Array
  rows: Int32Array
}

export interface Split {
  /** Points before this position lie at or below `value` along the axis, and the others at or above. */
  position: number
  value: number
  alongY: boolean
  /** The first part on the upper side. */
  part: number
}

const PIVOT_SAMPLE_SIZE = 127
const RANGE_SAMPLE_SIZE = 256
const pivotSample = new Float32Array(PIVOT_SAMPLE_SIZE)

/** Returns the midpoint as a float32, clamped so that it stays finite. */
export function computeCenter(low: number, high: number): number {
  const middle = 0.5 * low + 0.5 * high
  return Math.fround(Math.abs(middle) > 1e38 ? Math.sign(middle) * 1e38 : middle)
}

export function allocatePoints(count: number, arena: Arena): Points {
  return { xs: arena.allocateFloats(count), ys: arena.allocateFloats(count), rows: arena.allocateInts(count) }
}

/** Moves the keys below `pivot` to the front, without a branch to mispredict. Returns where the others begin. */
function partitionKeys(
  keys: Float32Array,
  others: Float32Array,
  rows: Int32Array,
  from: number,
  to: number,
  pivot: number,
): number {
  let split = from
  for (let i = from; i < to; i++) {
    const key = keys[i]
    const other = others[i]
    const row = rows[i]
    keys[i] = keys[split]
    others[i] = others[split]
    rows[i] = rows[split]
    keys[split] = key
    others[split] = other
    rows[split] = row
    split += +(key < pivot)
  }
  return split
}

/** Returns a key ranked slightly past `position` from the nearer end, so that most of the range is eliminated. */
function choosePivot(keys: Float32Array, from: number, to: number, position: number): number {
  const size = Math.min(PIVOT_SAMPLE_SIZE, (Math.sqrt(to - from) >> 1) | 1)
  const sample = pivotSample.subarray(0, size)
  const step = (to - from) / size
  for (let i = 0; i < size; i++) sample[i] = keys[from + Math.floor((i + 0.5) * step)]
  const fraction = (position - from) / (to - from)
  const rank = fraction * size + Math.sign(0.5 - fraction) * Math.sqrt(size * fraction * (1 - fraction))
  return sample.sort()[Math.min(Math.max(Math.floor(rank), 0), size - 1)]
}

/** Quickselect. Returns the key that ends up at `position`. */
function selectKey(
  keys: Float32Array,
  others: Float32Array,
  rows: Int32Array,
  start: number,
  end: number,
  position: number,
): number {
  for (let from = start, to = end; ; ) {
    const pivot = choosePivot(keys, from, to, position)
    const split = partitionKeys(keys, others, rows, from, to, pivot)
    if (position < split) to = split
    else if (split > from) from = split
    else {
      // The pivot is the minimum key. Its ties are split by count, so their order does not matter.
      from = partitionKeys(keys, others, rows, from, to, pivot + Math.max(Math.abs(pivot) * 2 ** -30, 2 ** -160))
      if (position < from) return pivot
    }
  }
}

function extendRange(range: Float32Array, values: Float32Array, from: number, to: number, step: number): void {
  for (let i = from, min = range[0], max = range[1]; i < to; i += step) {
    const value = values[i]
    if (value <= min) range[0] = min = value
    if (value >= max) range[1] = max = value
  }
}

const range = new Float32Array(2)

/** Returns the minimum and the range size of about `sample` evenly spaced values. */
export function estimateRange(
  values: Float32Array,
  from: number,
  to: number,
  sample = to - from,
): { min: number; size: number } {
  extendRange(range.fill(values[from]), values, from, to, Math.max(Math.floor((to - from) / sample), 1))
  return { min: range[0], size: range[1] - range[0] }
}

/**
 * Splits `points[from..to]` into `partCount` rectangles of equal point count, always along the longer axis, and returns
 * their end positions. It splits at multiples of `unit` first, so every `unit` consecutive parts form one rectangle
 * too.
 */
export function splitPoints(
  points: Points,
  from: number,
  to: number,
  partCount: number,
  unit = 1,
  onSplit?: (split: Split, from: number, to: number) => void,
): number[] {
  const { xs, ys, rows } = points
  const getPartStart = (part: number): number => from + Math.round(((to - from) * part) / partCount)
  const splitParts = (first: number, count: number): void => {
    if (count < 2) return
    const part = first + (count > unit ? Math.floor(count / unit / 2) * unit : Math.floor(count / 2))
    const [start, position, end] = [getPartStart(first), getPartStart(part), getPartStart(first + count)]
    const alongY =
      estimateRange(ys, start, end, RANGE_SAMPLE_SIZE).size > estimateRange(xs, start, end, RANGE_SAMPLE_SIZE).size
    const value = position < end ? selectKey(alongY ? ys : xs, alongY ? xs : ys, rows, start, end, position) : 0
    onSplit?.({ position, value, alongY, part }, start, end)
    splitParts(first, part - first)
    splitParts(part, first + count - part)
  }
  splitParts(0, partCount)
  return Array.from({ length: partCount }, (_, part) => getPartStart(part + 1))
}
