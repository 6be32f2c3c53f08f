import { type BoundingBox, unionBboxes } from '../../geometry/bounding-box.js'
import { unionZmRanges, type ZmRanges } from '../../geometry/zm-ranges.js'
import { type Arena, asInt32Array, asUint8Array } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import { takeInts, takeQuads } from '../../parquet/kernels.js'
import { EXTENDED_CODE, INVALID_CODE, NONSTANDARD_CODE, NULL_CODE, type RowBounds } from './row-bounds.js'

export const BBOX_BOUNDS = ['xmin', 'ymin', 'xmax', 'ymax'] as const

/** A summary of some rows of a geometry column. */
export interface GeometrySummary {
  bbox?: BoundingBox
  /** Computed only for a native column. */
  zmRanges?: ZmRanges
  /** ISO type codes of the valid values. */
  typeCodes: Set<number>
  /** Every value is valid, standard and free of EWKB flags. */
  isIsoWkb: boolean
  /** Absent means 0. */
  invalidCount?: number
  /** Some value has a curve type, or is not in the column's encoding. */
  hasNonstandardValues?: boolean
}

/** Returns the summary of the rows of both `a` and `b`. */
export function mergeSummaries(a: GeometrySummary, b: GeometrySummary): GeometrySummary {
  return {
    bbox: b.bbox ? unionBboxes(a.bbox, b.bbox) : a.bbox,
    zmRanges: unionZmRanges(a.zmRanges, b.zmRanges),
    typeCodes: new Set([...a.typeCodes, ...b.typeCodes]),
    isIsoWkb: a.isIsoWkb && b.isIsoWkb,
    invalidCount: (a.invalidCount ?? 0) + (b.invalidCount ?? 0),
    hasNonstandardValues: a.hasNonstandardValues || b.hasNonstandardValues,
  }
}

export function takeRowBounds(source: RowBounds, rows: Int32Array, arena: Arena): RowBounds {
  const [bboxes, codes] = [arena.allocateDoubles(4 * rows.length), arena.allocateInts(rows.length)]
  takeQuads(source.bboxes, rows, bboxes)
  takeInts(source.codes, rows, codes)
  return { bboxes, codes }
}

function expandBbox(union: Float64Array, bboxes: Float64Array): void {
  for (let offset = 0, end = bboxes.length; offset < end; offset += 4) {
    if (bboxes[offset] < union[0]) union[0] = bboxes[offset]
    if (bboxes[offset + 1] < union[1]) union[1] = bboxes[offset + 1]
    if (bboxes[offset + 2] > union[2]) union[2] = bboxes[offset + 2]
    if (bboxes[offset + 3] > union[3]) union[3] = bboxes[offset + 3]
  }
}

function collectCodes(codes: Int32Array, seen: Set<number>): void {
  for (let i = 0, count = codes.length; i < count; i++) if (i === 0 || codes[i] !== codes[i - 1]) seen.add(codes[i])
}

export function summarizeGeometry({ bboxes, codes }: RowBounds): GeometrySummary {
  const union = Float64Array.of(1, 1, -1, -1).map((sign) => sign * Number.POSITIVE_INFINITY)
  const seen = new Set<number>()
  expandBbox(union, bboxes)
  collectCodes(codes, seen)
  const [xmin, ymin, xmax, ymax] = union
  return {
    bbox: xmin <= xmax ? { xmin, ymin, xmax, ymax } : undefined,
    typeCodes: new Set([...seen].map((code) => code % EXTENDED_CODE).filter((code) => code > NULL_CODE)),
    isIsoWkb: [...seen].every((code) => code !== INVALID_CODE && code < EXTENDED_CODE),
    invalidCount: seen.has(INVALID_CODE) ? codes.filter((code) => code === INVALID_CODE).length : 0,
    hasNonstandardValues: [...seen].some((code) => code >= NONSTANDARD_CODE),
  }
}

/** The bits of a double's low word that a float32 lacks. */
const EXCESS_BITS = 2 ** 29 - 1
/** The high words of 2^-126 and 2^127, between which a float32 has 24 bits of precision and rounds up to a finite one. */
const [MIN_NORMAL_WORD, MAX_NORMAL_WORD] = [(1023 - 126) << 20, (1023 + 127) << 20]

/**
 * Rounds the bounds from row `first` outward to float32, on the words of their doubles. `outwardSign` is -1 for a lower
 * bound and 0 for an upper one. Returns the row count, or the first row whose bound is not in float32's normal range.
 */
function roundNormalBounds(
  bboxWords: Int32Array,
  boundIndex: number,
  outwardSign: number,
  first: number,
  words: Int32Array,
  nullCount: number,
): number {
  for (let row = first, rowCount = bboxWords.length >> 3; ; row++) {
    if (row === rowCount) return row
    const low = bboxWords[(row << 3) | (boundIndex << 1)]
    const high = bboxWords[(row << 3) | (boundIndex << 1) | 1]
    const magnitude = high & 0x7fffffff
    if (magnitude < MIN_NORMAL_WORD || magnitude >= MAX_NORMAL_WORD) return row
    const rounded = (low + (EXCESS_BITS & ~((high >> 31) ^ outwardSign))) | 0
    words[(row - nullCount) << 1] = rounded & ~EXCESS_BITS
    words[((row - nullCount) << 1) | 1] = (high + ((low & ~rounded) >>> 31)) | 0
  }
}

/** Rounds `value` to float32 in the direction of `outward`, 1 or -1. Keeps a value that would become infinite. */
function roundOutward(value: number, outward: number): number {
  const nearest = Math.fround(value)
  // Between a half and a whole float32 step.
  const step = (nearest - value) * outward < 0 ? Math.abs(nearest) * 5.9605e-8 + 1e-45 : 0
  const rounded = Math.fround(nearest + outward * step)
  return Number.isFinite(rounded) ? rounded : value
}

/** Rounds outward to float32, which leaves the low 29 bits of the double zero and so compresses well. */
function roundBounds(bboxes: Float64Array, boundIndex: number, values: Float64Array, def: Uint8Array): number {
  const [bboxWords, words] = [bboxes, values].map((doubles) => asInt32Array(asUint8Array(doubles)))
  const outward = boundIndex < 2 ? -1 : 1
  let nullCount = 0
  def.fill(1)
  for (let row = 0; ; row++) {
    row = roundNormalBounds(bboxWords, boundIndex, outward >> 1, row, words, nullCount)
    if (row === def.length) return row - nullCount
    const value = bboxes[4 * row + boundIndex]
    values[row - nullCount] = roundOutward(value, outward)
    if (!Number.isNaN(value)) continue
    def[row] = 0
    nullCount++
  }
}

/**
 * Returns the bbox column for `boundIndex`, an index into `BBOX_BOUNDS`. It is null for a row without a bounding box.
 */
export function buildBboxColumn(bboxes: Float64Array, boundIndex: number, arena: Arena): Column {
  const rowCount = bboxes.length / 4
  const [values, def] = [arena.allocateDoubles(rowCount), arena.allocateBytes(rowCount)]
  const count = roundBounds(bboxes, boundIndex, values, def)
  const bytes = asUint8Array(values.subarray(0, count))
  return {
    rowCount,
    entryCount: rowCount,
    rep: undefined,
    def: count === rowCount ? 1 : def,
    values: { kind: 'fixed', count, width: 8, bytes },
  }
}
