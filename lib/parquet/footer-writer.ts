import { sumBy } from '../common/collections.js'
import { type Field, getChildFields, type StructType } from '../types/type.js'
import { type Annotation, createAnnotation, encodeStoredGroup, getTypeAnnotation } from './annotation.js'
import { asUint8Array } from './arena.js'
import { type EncodedChunk, PLAIN, RLE_DICTIONARY } from './chunk-encoder.js'
import type { Chunk, Footer, RawStatistics } from './footer.js'
import { getWrapperName, isRepeating, type Leaf, PHYSICAL_TYPES } from './schema.js'
import { binary, child, double, i32, i64, list, struct, type ThriftStruct, writeStruct } from './thrift.js'
import { DATA_PAGE, DICTIONARY_PAGE, OPTIONAL, REPEATED, REQUIRED } from './thrift-structs.js'

/** A chunk that has been written, without its bytes. */
export type WrittenChunk = Chunk & Omit<EncodedChunk, 'parts'>

export const MAGIC = Buffer.from('PAR1')
/** parquet-java ignores the statistics of byte arrays unless it can parse this. */
export const CREATED_BY = 'geoberg version 0.1.0 (build 0)'
const UNORDERED = 0

function encodeSchemaElements(schema: StructType, leaves: Leaf[]): ThriftStruct[] {
  const remaining = leaves.values()
  const encodeField = (field: Field): ThriftStruct[] => {
    if (field.stored) {
      for (const _leaf of field.stored.leaves) remaining.next()
      return encodeStoredGroup(field, field.stored)
    }
    const { type } = field
    const children = getChildFields(type)
    const isGroup = type.kind === 'struct' || isRepeating(field)
    const leaf = isGroup ? undefined : (remaining.next().value as Leaf)
    const group = type.kind.toUpperCase()
    const { logical, converted }: Annotation = leaf
      ? getTypeAnnotation(leaf.type)
      : isRepeating(field)
        ? createAnnotation(group, group)
        : {}
    const element = struct(
      i32(1, leaf && PHYSICAL_TYPES.indexOf(leaf.physical)),
      i32(2, leaf?.physical === 'FIXED_LEN_BYTE_ARRAY' ? leaf.width : undefined),
      i32(3, field.required ? REQUIRED : OPTIONAL),
      binary(4, field.name),
      i32(5, isRepeating(field) ? 1 : isGroup ? children.length : undefined),
      i32(6, converted),
      i32(7, type.kind === 'decimal' ? type.scale : undefined),
      i32(8, type.kind === 'decimal' ? type.precision : undefined),
      i32(9, field.id),
      child(10, logical),
    )
    const wrapper = isRepeating(field)
      ? [struct(i32(3, REPEATED), binary(4, getWrapperName(field)), i32(5, children.length))]
      : []
    return [element, ...wrapper, ...children.flatMap(encodeField)]
  }
  return [struct(binary(4, 'table'), i32(5, schema.fields.length)), ...schema.fields.flatMap(encodeField)]
}

function encodeGeospatialStatistics({ bbox, zmRanges, geometryTypes }: RawStatistics): ThriftStruct | undefined {
  if (!bbox && !geometryTypes?.length) return undefined
  const { z, m } = zmRanges ?? {}
  const ordinates = bbox && [bbox.xmin, bbox.xmax, bbox.ymin, bbox.ymax, z?.min, z?.max, m?.min, m?.max]
  const bounds = ordinates && struct(...ordinates.map((ordinate, index) => double(index + 1, ordinate)))
  return struct(child(1, bounds), list(2, geometryTypes?.length ? geometryTypes : undefined))
}

function encodeColumnChunk(chunk: WrittenChunk, leaf: Leaf): ThriftStruct {
  const { statistics, offsetIndex, columnIndex, hasDictionary } = chunk
  const encodePageEncodingStats = (pageType: number, encoding: number, count: number): ThriftStruct =>
    struct(i32(1, pageType), i32(2, encoding), i32(3, count))
  const metadata = struct(
    i32(1, PHYSICAL_TYPES.indexOf(leaf.physical)),
    list(2, chunk.encodings),
    list(
      3,
      leaf.path.map((name) => Buffer.from(name)),
    ),
    i32(4, chunk.codec),
    i64(5, chunk.entryCount),
    i64(6, chunk.uncompressedBytes),
    i64(7, chunk.end - chunk.start),
    i64(9, chunk.start + chunk.pages[0].offset),
    i64(11, hasDictionary ? chunk.start : undefined),
    child(12, struct(i64(3, statistics.nullCount), binary(5, statistics.max), binary(6, statistics.min))),
    // Java filters on a dictionary only when these counts show that every page uses it.
    list(
      13,
      hasDictionary
        ? [
            encodePageEncodingStats(DICTIONARY_PAGE, PLAIN, 1),
            encodePageEncodingStats(DATA_PAGE, RLE_DICTIONARY, chunk.pages.length),
          ]
        : undefined,
    ),
    child(17, encodeGeospatialStatistics(statistics)),
  )
  return struct(
    i64(2, 0),
    child(3, metadata),
    i64(4, offsetIndex?.start),
    i32(5, offsetIndex && offsetIndex.end - offsetIndex.start),
    i64(6, columnIndex?.start),
    i32(7, columnIndex && columnIndex.end - columnIndex.start),
  )
}

export function encodeOffsetIndex({ start, pages }: WrittenChunk): Uint8Array {
  const locations = pages.map((page) => struct(i64(1, start + page.offset), i32(2, page.length), i64(3, page.firstRow)))
  return writeStruct(struct(list(1, locations)))
}

/** Returns the ColumnIndex of `pages`, or undefined if a page has values but no bounds, which the format forbids. */
export function encodeColumnIndex({ pages }: WrittenChunk): Uint8Array | undefined {
  const bounded = pages.flatMap(({ statistics }) => (statistics?.allNull || statistics?.min ? [statistics] : []))
  if (bounded.length < pages.length) return undefined
  const emptyBound = new Uint8Array(0)
  return writeStruct(
    struct(
      list(
        1,
        bounded.map((page) => page.allNull),
      ),
      list(
        2,
        bounded.map((page) => page.min ?? emptyBound),
      ),
      list(
        3,
        bounded.map((page) => page.max ?? emptyBound),
      ),
      i32(4, UNORDERED),
      list(
        5,
        bounded.map((page) => BigInt(page.nullCount)),
      ),
    ),
  )
}

/** Returns the metadata of a row group as it appears in the footer, which takes a tenth of the memory of `chunks`. */
export function encodeRowGroupMetadata(leaves: Leaf[], rowCount: number, chunks: WrittenChunk[]): Uint8Array {
  const columns = leaves.map((leaf) => encodeColumnChunk(chunks[leaf.index], leaf))
  return writeStruct(
    struct(
      list(1, columns),
      i64(
        2,
        sumBy(chunks, (chunk) => chunk.uncompressedBytes),
      ),
      i64(3, rowCount),
      i64(5, chunks[0].start),
      i64(6, chunks[chunks.length - 1].end - chunks[0].start),
    ),
  )
}

/** Returns the end of a file: its footer, with `rowGroups` from `encodeRowGroupMetadata`, its length and `MAGIC`. */
export function encodeFileEnd(
  { schema, leaves, rowCount, keyValues }: Pick<Footer, 'schema' | 'leaves' | 'rowCount' | 'keyValues'>,
  rowGroups: Uint8Array[],
): Uint8Array {
  const pairs = [...keyValues].map(([key, value]) => struct(binary(1, key), binary(2, value)))
  const leadingFields = [
    i32(1, 1),
    list(2, encodeSchemaElements(schema, leaves)),
    i64(3, rowCount),
    list(
      4,
      rowGroups.map(() => struct()),
    ),
  ]
  const outline = writeStruct(
    struct(
      ...leadingFields,
      list(5, pairs.length > 0 ? pairs : undefined),
      binary(6, CREATED_BY),
      list(
        7,
        leaves.map(() => struct(child(1, struct()))),
      ),
    ),
  )
  // A struct ends with one stop byte, so each empty struct in `outline` is a byte that a row group replaces.
  const listEnd = writeStruct(struct(...leadingFields)).length - 1
  const footer = [outline.subarray(0, listEnd - rowGroups.length), ...rowGroups, outline.subarray(listEnd)]
  return Buffer.concat([...footer, asUint8Array(Uint32Array.of(sumBy(footer, ({ length }) => length))), MAGIC])
}
