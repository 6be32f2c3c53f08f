import { KiB, MiB } from '../common/units.js'
import { type Arena, asDataView } from './arena.js'
import type { Compress } from './codecs.js'
import type { Column, DirectValues, Values } from './column.js'
import { getPlainBytes } from './concat.js'
import { buildDictionary, compactDictionary } from './dictionary.js'
import type { RawStatistics } from './footer.js'
import { advanceCursor, type Cursor, START_CURSOR, sliceColumn, sliceValues } from './levels.js'
import { computeMinMax, type MinMax } from './min-max.js'
import { computeMaxHybridSize, encodeHybrid, encodeRun, getBitWidth, packBits } from './rle.js'
import type { Leaf } from './schema.js'
import { toDirectValues } from './take.js'
import { child, i32, struct, type ThriftStruct, writeStruct } from './thrift.js'
import { DATA_PAGE, DICTIONARY_PAGE } from './thrift-structs.js'

// Only version 1 pages with these encodings are written, since every engine reads them.
export const [PLAIN, RLE, RLE_DICTIONARY] = [0, 3, 8]

/** Smaller pages compress worse, and cost more in calls to the codec than skipping them saves. */
const MIN_PAGE_BYTES = 48 * KiB
/** A larger page is split, since writers and readers hold several copies of one. */
const TARGET_PAGE_BYTES = 2 * MiB
const DEFAULT_PAGE_ROWS = 8192
/** Reading one page requires the whole dictionary, so it must be much smaller than the values. */
const MIN_VALUES_PER_DICTIONARY_ENTRY = 5
const MAX_DICTIONARY_ENTRIES = 2 ** 20

export interface ChunkOptions {
  compress: Compress
  level: number
  /** Holds the compressed pages. Default: the heap. */
  output?: Arena
  /** Row counts at which a page may end, in order, the last being all rows. */
  pageEnds?: number[]
  /** End a page at every one of `pageEnds`, and keep statistics for each. */
  indexed?: boolean
  /** Omit min and max. Set for geometry, whose bytes have no meaningful order. */
  unordered?: boolean
}

export interface EncodedPage {
  /** From the start of the chunk. */
  offset: number
  length: number
  firstRow: number
  statistics?: MinMax & { nullCount: number; allNull: boolean }
}

export interface EncodedChunk {
  /** Page headers and bodies, in order. */
  parts: Uint8Array[]
  entryCount: number
  valueCount: number
  uncompressedBytes: number
  hasDictionary: boolean
  encodings: number[]
  pages: EncodedPage[]
  statistics: RawStatistics
  nanCount: number
}

/** Returns `values` with a dictionary of the entries in use, or without one if too many are distinct. */
function packValues(values: Values, leaf: Leaf, arena: Arena): Values {
  const maxDistinct = Math.min(Math.floor(values.count / MIN_VALUES_PER_DICTIONARY_ENTRY), MAX_DICTIONARY_ENTRIES)
  if (leaf.physical === 'BOOLEAN' || maxDistinct === 0) return toDirectValues(values, arena)
  return values.kind === 'dictionary'
    ? compactDictionary(values, maxDistinct, arena)
    : (buildDictionary(values, maxDistinct, arena) ?? values)
}

function writeLevels(
  levels: Uint8Array | number,
  entryCount: number,
  maximum: number,
  page: Uint8Array,
  start: number,
): number {
  if (maximum === 0) return start
  const width = getBitWidth(maximum)
  const end =
    typeof levels === 'number'
      ? encodeRun(levels, entryCount, width, page, start + 4)
      : encodeHybrid(levels, width, page, start + 4)
  asDataView(page).setInt32(start, end - start - 4, true)
  return end
}

function getIdBitWidth(dictionary: DirectValues): number {
  return Math.max(getBitWidth(dictionary.count - 1), 1)
}

function writeValues(values: Values, leaf: Leaf, page: Uint8Array, start: number): number {
  if (values.kind === 'dictionary') {
    page[start] = getIdBitWidth(values.dictionary)
    return encodeHybrid(values.ids, page[start], page, start + 1)
  }
  if (leaf.physical === 'BOOLEAN') return packBits(values.bytes, 0, values.count, 1, asDataView(page), start)
  const plain = getPlainBytes(values)
  page.set(plain, start)
  return start + plain.length
}

function computeMaxEncodedSize(values: Values): number {
  return values.kind === 'dictionary'
    ? computeMaxHybridSize(values.count, getIdBitWidth(values.dictionary))
    : getPlainBytes(values).length
}

function encodePageBody({ rep, def, entryCount, values }: Column, leaf: Leaf, arena: Arena): Uint8Array {
  const page = arena.allocateBytes(2 * computeMaxHybridSize(entryCount, 8) + computeMaxEncodedSize(values))
  const repEnd = writeLevels(rep ?? 0, entryCount, leaf.maxRep, page, 0)
  const defEnd = writeLevels(def, entryCount, leaf.maxDef, page, repEnd)
  return page.subarray(0, writeValues(values, leaf, page, defEnd))
}

function* splitIntoPages(
  column: Column,
  leaf: Leaf,
  { pageEnds, indexed }: ChunkOptions,
): Generator<{ page: Column; firstRow: number }> {
  const ends =
    pageEnds ??
    Array.from({ length: Math.ceil(column.rowCount / DEFAULT_PAGE_ROWS) }, (_, i) => (i + 1) * DEFAULT_PAGE_ROWS)
  const pageCount = indexed ? ends.length : Math.floor(computeMaxEncodedSize(column.values) / MIN_PAGE_BYTES)
  // Merging adjacent pages in powers of two keeps each page equal to one node of the k-d tree.
  const endsPerPage = 2 ** Math.max(Math.ceil(Math.log2(ends.length / Math.max(pageCount, 1))), 0)
  let from: Cursor = START_CURSOR
  for (let last = endsPerPage - 1; from.row < column.rowCount; last += endsPerPage) {
    const to = advanceCursor(column, leaf.maxDef, from, ends[Math.min(last, ends.length - 1)] - from.row)
    const splitCount = indexed
      ? 1
      : Math.ceil(computeMaxEncodedSize(sliceValues(column.values, from.value, to.value)) / TARGET_PAGE_BYTES)
    const pageRowCount = Math.ceil((to.row - from.row) / Math.max(splitCount, 1))
    while (from.row < to.row) {
      const end = advanceCursor(column, leaf.maxDef, from, Math.min(pageRowCount, to.row - from.row))
      yield { page: sliceColumn(column, from, end), firstRow: from.row }
      from = end
    }
  }
}

function computeChunkMinMax(values: Values, leaf: Leaf, arena: Arena): MinMax {
  const minMax = computeMinMax(values.kind === 'dictionary' ? values.dictionary : values, leaf)
  return minMax.nanCount > 0 ? computeMinMax(toDirectValues(values, arena), leaf) : minMax
}

/** Returns the bounds of a chunk's `values`. They are not scanned again if each of `pages` has exact bounds. */
function mergePageMinMax(pages: EncodedPage[], values: Values, leaf: Leaf, arena: Arena): MinMax {
  if (values.kind !== 'fixed' || !pages.every(({ statistics }) => statistics?.allNull || statistics?.min))
    return computeChunkMinMax(values, leaf, arena)
  const bounds = pages.flatMap(({ statistics }) =>
    statistics?.min && statistics.max ? [statistics.min, statistics.max] : [],
  )
  return computeMinMax({ ...values, count: bounds.length, bytes: arena.copy(Buffer.concat(bounds)) }, leaf)
}

/** Encodes and compresses one leaf of a row group. The result does not refer to `arena`. */
export function encodeChunk(source: Column, leaf: Leaf, options: ChunkOptions, arena: Arena): EncodedChunk {
  const initialArenaOffset = arena.used
  const values = options.indexed ? toDirectValues(source.values, arena) : packValues(source.values, leaf, arena)
  const hasDictionary = values.kind === 'dictionary'
  const parts: Uint8Array[] = []
  let length = 0
  let uncompressedBytes = 0
  const addPage = (pageType: number, body: Uint8Array, detailsId: number, details: ThriftStruct): void => {
    const compressed = options.compress(body, options.level, options.output, hasDictionary ? undefined : leaf)
    const header = writeStruct(
      struct(i32(1, pageType), i32(2, body.length), i32(3, compressed.length), child(detailsId, details)),
    )
    parts.push(header, compressed)
    length += header.length + compressed.length
    uncompressedBytes += header.length + body.length
  }

  if (hasDictionary)
    addPage(
      DICTIONARY_PAGE,
      getPlainBytes(values.dictionary),
      7,
      struct(i32(1, values.dictionary.count), i32(2, PLAIN)),
    )
  const pages: EncodedPage[] = []
  for (const { page, firstRow } of splitIntoPages({ ...source, values }, leaf, options)) {
    const [offset, pageArenaOffset] = [length, arena.used]
    const details = struct(
      i32(1, page.entryCount),
      i32(2, hasDictionary ? RLE_DICTIONARY : PLAIN),
      i32(3, RLE),
      i32(4, RLE),
    )
    addPage(DATA_PAGE, encodePageBody(page, leaf, arena), 5, details)
    const nullCount = page.entryCount - page.values.count
    const statistics = options.indexed
      ? { ...computeChunkMinMax(page.values, leaf, arena), nullCount, allNull: page.values.count === 0 }
      : undefined
    pages.push({ offset, length: length - offset, firstRow, statistics })
    arena.used = pageArenaOffset
  }
  const { nanCount, ...bounds } = options.unordered ? { nanCount: 0 } : mergePageMinMax(pages, values, leaf, arena)
  arena.used = initialArenaOffset
  return {
    parts,
    entryCount: source.entryCount,
    valueCount: values.count,
    uncompressedBytes,
    hasDictionary,
    encodings: hasDictionary ? [PLAIN, RLE, RLE_DICTIONARY] : [PLAIN, RLE],
    pages,
    statistics: { nullCount: source.entryCount - values.count, ...bounds },
    nanCount,
  }
}
