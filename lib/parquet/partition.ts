// Splits a column into buckets. Unlike a take, it reads its input in order, so it does not stall on main memory.
import { type Arena, asDataView, asInt32Array, HeapScope } from './arena.js'
import type { Column, FixedValues, Values, VariableValues } from './column.js'
import { BLOCK_BYTES, copyExactly, copySpans } from './kernels.js'
import { sliceValues } from './levels.js'
import { validateByteLength } from './take.js'

/** The bucket of each item of a sequence: of its rows, its level entries or its values. */
export interface Partitioning {
  buckets: Int32Array
  /** The index at which each bucket starts once the items are ordered by bucket, followed by the item count. */
  starts: Int32Array
}

function countItems(buckets: Int32Array, counts: Int32Array): void {
  for (let i = 0, count = buckets.length; i < count; i++) counts[buckets[i] + 1]++
}

export function createPartitioning(buckets: Int32Array, bucketCount: number): Partitioning {
  const starts = new Int32Array(bucketCount + 1)
  countItems(buckets, starts)
  for (let bucket = 1; bucket <= bucketCount; bucket++) starts[bucket] += starts[bucket - 1]
  return { buckets, starts }
}

function fillEntryBuckets(rowBuckets: Int32Array, rep: Uint8Array, buckets: Int32Array): void {
  for (let entry = 0, row = -1, count = rep.length; entry < count; entry++) {
    row += (rep[entry] - 1) >>> 31
    buckets[entry] = rowBuckets[row]
  }
}

/** `buckets` needs one spare item, since a null is written too and then overwritten. */
function fillValueBuckets(entryBuckets: Int32Array, def: Uint8Array, maxDef: number, buckets: Int32Array): void {
  for (let entry = 0, value = 0, count = def.length; entry < count; entry++) {
    buckets[value] = entryBuckets[entry]
    value += ((def[entry] - maxDef) >> 31) + 1
  }
}

function scatterBytes(source: Uint8Array, buckets: Int32Array, cursors: Int32Array, target: Uint8Array): void {
  for (let i = 0, count = buckets.length; i < count; i++) target[cursors[buckets[i]]++] = source[i]
}

function scatterInts(source: Int32Array, buckets: Int32Array, cursors: Int32Array, target: Int32Array): void {
  for (let i = 0, count = buckets.length; i < count; i++) target[cursors[buckets[i]]++] = source[i]
}

function scatterPairs(source: Int32Array, buckets: Int32Array, cursors: Int32Array, target: Int32Array): void {
  for (let i = 0, count = buckets.length; i < count; i++) {
    const offset = cursors[buckets[i]]++ << 1
    target[offset] = source[i << 1]
    target[offset | 1] = source[(i << 1) | 1]
  }
}

function scatterWideValues(
  source: DataView,
  width: number,
  buckets: Int32Array,
  cursors: Int32Array,
  target: DataView,
): void {
  for (let i = 0, count = buckets.length; i < count; i++)
    copyExactly(source, i * width, target, cursors[buckets[i]]++ * width, width)
}

function partitionLevels(levels: Uint8Array, { buckets, starts }: Partitioning, arena: Arena): Uint8Array {
  const target = arena.allocateBytes(levels.length)
  scatterBytes(levels, buckets, starts.slice(), target)
  return target
}

function partitionFixed(values: FixedValues, { buckets, starts }: Partitioning, arena: Arena): FixedValues {
  const { width, bytes: source } = values
  const bytes = arena.allocateBytes(source.length)
  if (width === 1) scatterBytes(source, buckets, starts.slice(), bytes)
  else if (width === 4) scatterInts(asInt32Array(source), buckets, starts.slice(), asInt32Array(bytes))
  else if (width === 8) scatterPairs(asInt32Array(source), buckets, starts.slice(), asInt32Array(bytes))
  else scatterWideValues(asDataView(source), width, buckets, starts.slice(), asDataView(bytes))
  return { ...values, bytes }
}

function sumSpanLengths(offsets: Int32Array, buckets: Int32Array, totals: Int32Array): void {
  for (let i = 0, count = buckets.length; i < count; i++) totals[buckets[i]] += offsets[i + 1] - offsets[i]
}

/** Fills `writes` with the target offset of each span. `cursors` has the index of each bucket's last offset. */
function layOutBucketSpans(
  sourceOffsets: Int32Array,
  buckets: Int32Array,
  cursors: Int32Array,
  offsets: Int32Array,
  writes: Int32Array,
): void {
  for (let i = 0, count = buckets.length; i < count; i++) {
    const index = cursors[buckets[i]]++
    writes[i] = offsets[index]
    offsets[index + 1] = offsets[index] + sourceOffsets[i + 1] - sourceOffsets[i]
  }
}

function partitionVariable(values: VariableValues, { buckets, starts }: Partitioning, arena: Arena): Values[] {
  const totals = new Int32Array(starts.length - 1)
  sumSpanLengths(values.offsets, buckets, totals)
  // Each bucket has a final offset of its own, and padding for `copySpans`.
  const cursors = starts.map((start, bucket) => start + bucket)
  const offsets = arena.allocateInts(values.count + totals.length)
  let length = 0
  totals.forEach((total, bucket) => {
    offsets[cursors[bucket]] = length
    length += total + BLOCK_BYTES
  })
  const bytes = arena.allocateBytes(validateByteLength(length))
  const mark = arena.used
  const writes = arena.allocateInts(values.count)
  layOutBucketSpans(values.offsets, buckets, cursors, offsets, writes)
  copySpans(values.bytes, bytes, { reads: values.offsets, writes, bounds: values.offsets })
  arena.used = mark
  return Array.from(totals, (_, bucket) => ({
    kind: 'variable',
    count: starts[bucket + 1] - starts[bucket],
    offsets: offsets.subarray(starts[bucket] + bucket, starts[bucket + 1] + bucket + 1),
    bytes,
  }))
}

function partitionValues(values: Values, partitioning: Partitioning, arena: Arena): Values[] {
  if (values.kind === 'variable') return partitionVariable(values, partitioning, arena)
  const { buckets, starts } = partitioning
  let ordered = values
  if (values.kind === 'fixed') ordered = partitionFixed(values, partitioning, arena)
  else if (values.dictionary.count > 1) {
    ordered = { ...values, ids: arena.allocateInts(values.count) }
    scatterInts(values.ids, buckets, starts.slice(), ordered.ids)
  }
  return Array.from(starts.subarray(1), (end, bucket) => sliceValues(ordered, starts[bucket], end))
}

/** Returns the rows of `column` in each bucket of `rows`, in their order. */
export function partitionColumn(column: Column, maxDef: number, rows: Partitioning, arena: Arena): Column[] {
  const { rowCount, entryCount } = column
  const bucketCount = rows.starts.length - 1
  const memory = new HeapScope()
  let [entries, rep] = [rows, entryCount > rowCount ? column.rep : undefined]
  if (rep) {
    const buckets = memory.allocateInts(entryCount)
    fillEntryBuckets(rows.buckets, rep, buckets)
    entries = createPartitioning(buckets, bucketCount)
    rep = partitionLevels(rep, entries, arena)
  }
  const valueCount = column.values.count
  let [values, def] = [entries, valueCount === entryCount ? maxDef : column.def]
  if (valueCount < entryCount) {
    const buckets = memory.allocateInts(valueCount + 1)
    if (typeof def !== 'number') {
      fillValueBuckets(entries.buckets, def, maxDef, buckets)
      def = partitionLevels(def, entries, arena)
    }
    values = createPartitioning(buckets.subarray(0, valueCount), bucketCount)
  }
  const columns = partitionValues(column.values, values, arena).map((bucketValues, bucket): Column => {
    const [from, to] = [entries.starts[bucket], entries.starts[bucket + 1]]
    return {
      rowCount: rows.starts[bucket + 1] - rows.starts[bucket],
      entryCount: to - from,
      rep: rep?.subarray(from, to),
      def: typeof def === 'number' ? def : def.subarray(from, to),
      values: bucketValues,
    }
  })
  memory.free()
  return columns
}
