import type { BoundingBox } from '../geometry/bounding-box.js'
import type { ZmRanges } from '../geometry/zm-ranges.js'
import { type FileSchema, readSchema } from './schema-reader.js'
import { type ColumnChunk, type ColumnMetaData, decodeColumnChunk, readFileMetaData } from './thrift-structs.js'

export interface ByteRange {
  start: number
  end: number
}

/** Statistics as the footer has them. Use `getChunkStatistics` for the ones that can be trusted. */
export interface RawStatistics {
  nullCount?: number
  min?: Uint8Array
  max?: Uint8Array
  /** The bounds are from the deprecated fields, which always compare as signed. */
  legacy?: boolean
  bbox?: BoundingBox
  zmRanges?: ZmRanges
  /** ISO WKB type codes. */
  geometryTypes?: number[]
}

export interface Chunk extends ByteRange {
  /** parquet.thrift's CompressionCodec. */
  codec: number
  /** parquet.thrift's Encoding, of levels and values alike. */
  encodings: number[]
  entryCount: number
  uncompressedBytes: number
  statistics: RawStatistics
  offsetIndex?: ByteRange
  columnIndex?: ByteRange
}

export interface RowGroup {
  firstRow: number
  rowCount: number
  /** By leaf index. */
  chunks: Chunk[]
}

export interface Footer extends FileSchema {
  rowCount: number
  rowGroups: RowGroup[]
  keyValues: Map<string, string>
  createdBy: string
}

function toByteRange(offset: number | undefined, length: number | undefined): ByteRange | undefined {
  return offset && length ? { start: offset, end: offset + length } : undefined
}

function toRawStatistics(
  { statistics = {}, geospatialStatistics }: ColumnMetaData,
  hasKnownOrder: boolean,
): RawStatistics {
  const legacy = !(hasKnownOrder && statistics.minValue && statistics.maxValue)
  return {
    nullCount: statistics.nullCount,
    min: legacy ? statistics.legacyMin : statistics.minValue,
    max: legacy ? statistics.legacyMax : statistics.maxValue,
    legacy,
    bbox: geospatialStatistics?.bbox,
    zmRanges: geospatialStatistics?.zmRanges,
    geometryTypes: geospatialStatistics?.geospatialTypes,
  }
}

function toChunk(chunk: ColumnChunk, hasKnownOrder: boolean): Chunk {
  const { metaData } = chunk
  if (chunk.hasCryptoMetadata || !metaData) throw new Error('it has encrypted columns')
  if (chunk.filePath) throw new Error(`it keeps its data in another file, ${chunk.filePath}`)
  // Some writers store 0 for an offset that does not apply.
  const dataStart = Math.max(metaData.dataPageOffset || 0, 0)
  const dictionaryStart = metaData.dictionaryPageOffset ?? 0
  const start = dictionaryStart > 0 ? Math.min(dictionaryStart, dataStart || dictionaryStart) : dataStart
  return {
    start,
    end: start + metaData.totalCompressedSize,
    codec: metaData.codec,
    encodings: metaData.encodings,
    entryCount: metaData.entryCount,
    uncompressedBytes: metaData.totalUncompressedSize,
    statistics: toRawStatistics(metaData, hasKnownOrder),
    offsetIndex: toByteRange(chunk.offsetIndexOffset, chunk.offsetIndexLength),
    columnIndex: toByteRange(chunk.columnIndexOffset, chunk.columnIndexLength),
  }
}

/** Parses the FileMetaData struct in `bytes`. `dataEnd` is the offset of the footer in its file. */
export function parseFooter(bytes: Uint8Array, dataEnd: number): Footer {
  const metadata = readFileMetaData(bytes)
  const { schema, leaves, legacyLayouts } = readSchema(metadata.schema)
  const isInFile = (chunk: Chunk): boolean => chunk.start <= chunk.end && chunk.end <= dataEnd && chunk.entryCount >= 0
  // The total order differs from the type's only in its zeros and NaNs, which `getTrustedBounds` allows for.
  const hasKnownOrder = metadata.columnOrders.map(
    (order, index) => order === 'type-defined' || (order === 'ieee-754-total' && leaves[index]?.type.kind === 'float'),
  )
  const rowGroups: RowGroup[] = []
  // The row groups determine the row count, since old writers stored a wrong one for the file.
  let totalRowCount = 0
  for (const { columns, rowCount } of metadata.rowGroups) {
    const chunks = columns.map((column, index) => toChunk(decodeColumnChunk(column), hasKnownOrder[index]))
    if (rowCount === 0) continue
    if (!(rowCount > 0) || chunks.length !== leaves.length || !chunks.every(isInFile)) {
      throw new Error('its footer describes column chunks that the file does not contain')
    }
    rowGroups.push({ firstRow: totalRowCount, rowCount, chunks })
    totalRowCount += rowCount
  }
  return {
    schema,
    leaves,
    legacyLayouts,
    rowCount: totalRowCount,
    rowGroups,
    keyValues: metadata.keyValues,
    createdBy: metadata.createdBy,
  }
}
