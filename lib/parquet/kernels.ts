import { KiB } from '../common/units.js'
import { asDataView } from './arena.js'

// Loops that copy values. Every per-row loop is a separate function with no code after the loop: V8 optimizes a long
// loop before the code after it has run, and would deoptimize there on every call. Array lengths are read before the
// loop, since V8's middle tier calls a getter for them.
//
// A double moves eight bytes at once, and keeps its bits unless it is NaN. Bytes that read as NaN move as integers.

/** From this length, memmove is faster than a loop of block copies. */
const MIN_MEMMOVE_BYTES = 384
/** The bytes that `copySpans` moves at once. */
export const BLOCK_BYTES = 32

/**
 * How many values at random positions are prefetched together. A copy takes so many instructions that the CPU overlaps
 * few cache misses, so a short loop reads one byte of each value first.
 */
const PREFETCH_COUNT = 64
/** A smaller source stays in the cache of one core. */
const MIN_PREFETCHED_BYTES = 256 * KiB
/** Receives the prefetched bytes, so that the compiler keeps the reads. */
const prefetchSink = new Float64Array(1)

export function takeInts(source: Int32Array, indexes: Int32Array, target: Int32Array, targetOffset = 0): void {
  for (let i = 0, count = indexes.length; i < count; i++) target[targetOffset + i] = source[indexes[i]]
}

export function takePairs(source: Int32Array, indexes: Int32Array, target: Int32Array): void {
  for (let i = 0, count = indexes.length; i < count; i++) {
    const offset = indexes[i] << 1
    target[i << 1] = source[offset]
    target[(i << 1) + 1] = source[offset + 1]
  }
}

/** Copies `BLOCK_BYTES` bytes as doubles. Returns false, and copies nothing, if one may be NaN. */
function tryCopyBlock(from: DataView, readOffset: number, to: DataView, writeOffset: number): boolean {
  const fourth = from.getFloat64((readOffset + 24) | 0, true)
  const first = from.getFloat64(readOffset, true)
  const second = from.getFloat64((readOffset + 8) | 0, true)
  const third = from.getFloat64((readOffset + 16) | 0, true)
  if (Number.isNaN(first + second + (third + fourth))) return false
  to.setFloat64((writeOffset + 24) | 0, fourth, true)
  to.setFloat64(writeOffset, first, true)
  to.setFloat64((writeOffset + 8) | 0, second, true)
  to.setFloat64((writeOffset + 16) | 0, third, true)
  return true
}

/** Copies `length` bytes as integers. */
function copyIntegers(from: DataView, readOffset: number, to: DataView, writeOffset: number, length: number): void {
  let offset = 0
  for (; offset + 4 <= length; offset += 4)
    to.setInt32(writeOffset + offset, from.getInt32(readOffset + offset, true), true)
  for (; offset < length; offset++) to.setUint8(writeOffset + offset, from.getUint8(readOffset + offset))
}

/** Copies `length` bytes, and touches no others. */
export function copyExactly(
  from: DataView,
  readOffset: number,
  to: DataView,
  writeOffset: number,
  length: number,
): void {
  if (length !== BLOCK_BYTES || !tryCopyBlock(from, readOffset, to, writeOffset))
    copyIntegers(from, readOffset, to, writeOffset, length)
}

function prefetchQuads(source: Float64Array, indexes: Int32Array, first: number, end: number): number {
  let sum = 0
  for (let i = first; i < end; i++) sum += source[indexes[i] << 2] + source[(indexes[i] << 2) | 3]
  return sum
}

function takeQuadRange(
  source: Float64Array,
  indexes: Int32Array,
  target: Float64Array,
  first: number,
  end: number,
): void {
  for (let i = first; i < end; i++) {
    const from = indexes[i] << 2
    target[i << 2] = source[from]
    target[(i << 2) | 1] = source[from | 1]
    target[(i << 2) | 2] = source[from | 2]
    target[(i << 2) | 3] = source[from | 3]
  }
}

/** Takes groups of four doubles. A NaN stays NaN, but may change its bits. */
export function takeQuads(source: Float64Array, indexes: Int32Array, target: Float64Array): void {
  for (let first = 0, count = indexes.length; first < count; first += PREFETCH_COUNT) {
    const end = Math.min(first + PREFETCH_COUNT, count)
    prefetchSink[0] = prefetchQuads(source, indexes, first, end)
    takeQuadRange(source, indexes, target, first, end)
  }
}

export function takeWords(source: Int32Array, indexes: Int32Array, words: number, target: Int32Array): void {
  for (let i = 0, count = indexes.length, writeOffset = 0; i < count; i++) {
    for (let offset = indexes[i] * words, end = offset + words; offset < end; offset++)
      target[writeOffset++] = source[offset]
  }
}

export function takeBytes(source: Uint8Array, indexes: Int32Array, width: number, target: Uint8Array): void {
  for (let i = 0, count = indexes.length, writeOffset = 0; i < count; i++) {
    for (let offset = indexes[i] * width, end = offset + width; offset < end; offset++)
      target[writeOffset++] = source[offset]
  }
}

export function copyWithShift(
  source: Int32Array,
  count: number,
  shift: number,
  target: Int32Array,
  targetOffset: number,
): void {
  for (let i = 0; i < count; i++) target[targetOffset + i] = source[i] + shift
}

/**
 * Fills `starts` with the source offset of each span of `indexes`, and `offsets` with its offset once they are
 * concatenated. Returns their total length.
 */
export function layOutSpans(bounds: Int32Array, indexes: Int32Array, starts: Int32Array, offsets: Int32Array): number {
  let total = 0
  for (let i = 0, count = indexes.length; i < count; i++) {
    const index = indexes[i]
    const start = bounds[index]
    starts[i] = start
    offsets[i] = total
    total += bounds[index + 1] - start
  }
  return total
}

/** Byte arrays to copy, each at least 4 bytes long. Number `i` is `bounds[i + 1] - bounds[i]` long. */
export interface Spans {
  /** The same array as `bounds` if the source is read in order. */
  reads: Int32Array
  writes: Int32Array
  bounds: Int32Array
}

function prefetchSpans(source: DataView, { reads, bounds }: Spans, first: number, end: number): number {
  let bits = 0
  for (let i = first; i < end; i++) {
    const start = reads[i]
    const last = (bounds[i + 1] - bounds[i] - 1) | 0
    bits ^= source.getUint8(start) ^ source.getUint8((start + (last >> 1)) | 0) ^ source.getUint8((start + last) | 0)
  }
  return bits
}

/** Copies the spans from `first` to `end` in blocks. Returns `end`, or the index of the first that cannot be. */
function copyShortSpans(
  from: DataView,
  to: DataView,
  spans: Spans,
  first: number,
  end: number,
  maxReadEnd: number,
): number {
  const { reads, writes, bounds } = spans
  for (let i = first; ; i++) {
    if (i === end) return i
    const length = (bounds[i + 1] - bounds[i]) | 0
    let readOffset = reads[i]
    let writeOffset = writes[i]
    const readEnd = (readOffset + length) | 0
    if (length >= MIN_MEMMOVE_BYTES || readEnd > maxReadEnd) return i
    do {
      if (!tryCopyBlock(from, readOffset, to, writeOffset)) return i
      readOffset = (readOffset + BLOCK_BYTES) | 0
      writeOffset = (writeOffset + BLOCK_BYTES) | 0
    } while (readOffset < readEnd)
  }
}

/** Copies `spans` in order. Up to `BLOCK_BYTES` after each are overwritten, so they must be a later span or padding. */
export function copySpans(source: Uint8Array, target: Uint8Array, spans: Spans): void {
  const { reads, writes, bounds } = spans
  const [from, to] = [asDataView(source), asDataView(target)]
  // Within one buffer, as in an arena, a span can be copied without making a view of it.
  const shared = source.buffer === target.buffer ? new Uint8Array(source.buffer) : undefined
  const [sourceStart, targetStart, count] = [source.byteOffset, target.byteOffset, bounds.length - 1]
  const maxReadEnd = source.length - BLOCK_BYTES
  const shouldPrefetch = reads !== bounds && source.length >= MIN_PREFETCHED_BYTES
  for (let i = 0, end = 0; i < count; ) {
    if (i === end) {
      end = shouldPrefetch ? Math.min(i + PREFETCH_COUNT, count) : count
      if (shouldPrefetch) prefetchSink[0] = prefetchSpans(from, spans, i, end)
    }
    i = copyShortSpans(from, to, spans, i, end, maxReadEnd)
    if (i === end) continue
    const readStart = reads[i]
    const readEnd = readStart + bounds[i + 1] - bounds[i]
    if (shared) shared.copyWithin(targetStart + writes[i], sourceStart + readStart, sourceStart + readEnd)
    else target.set(source.subarray(readStart, readEnd), writes[i])
    i++
  }
}
