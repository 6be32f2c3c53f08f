import type { BoundingBox } from '../geometry/bounding-box.js'
import { createRange, type ZmRanges } from '../geometry/zm-ranges.js'
import type { TimeUnit } from '../types/type.js'
import { decodeText, getUnionMemberId, type RawStruct, readStruct } from './thrift.js'

// The structs of parquet.thrift, with the fields that geoberg reads. This module maps their field ids to names. It
// validates nothing: in a corrupt file any field may be missing, so callers check ranges and catch `TypeError`.

export const [REQUIRED, OPTIONAL, REPEATED] = [0, 1, 2]
export const [DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2] = [0, 2, 3]

/** The members of the LogicalType union, by field id. */
export const LOGICAL_TYPES = [
  ...['', 'STRING', 'MAP', 'LIST', 'ENUM', 'DECIMAL', 'DATE', 'TIME', 'TIMESTAMP', '', 'INTEGER', 'UNKNOWN'],
  ...['JSON', 'BSON', 'UUID', 'FLOAT16', 'VARIANT', 'GEOMETRY', 'GEOGRAPHY'],
]
/** The members of the TimeUnit union, whose field ids start at 1. */
export const TIME_UNITS: TimeUnit[] = ['ms', 'us', 'ns']

const toNumber = (value: bigint | undefined): number | undefined => (value === undefined ? undefined : Number(value))
const decodeNonEmptyText = (bytes: Uint8Array | undefined): string | undefined =>
  bytes?.length ? decodeText(bytes) : undefined

/** A member of the LogicalType union. Only the parameters of that member are set. */
export interface LogicalType {
  /** Undefined for a member that is not in `LOGICAL_TYPES`. */
  name?: string
  scale?: number
  precision?: number
  isAdjustedToUtc?: boolean
  unit?: TimeUnit
  bitWidth?: number
  isSigned?: boolean
  crs?: string
  algorithm?: number
}

function decodeLogicalType(union: RawStruct): LogicalType {
  const memberId = getUnionMemberId(union)
  const name = LOGICAL_TYPES[memberId] || undefined
  const raw: RawStruct = Object.values(union)[0]
  switch (name) {
    case 'DECIMAL':
      return { name, scale: raw.field_1, precision: raw.field_2 }
    case 'TIME':
    case 'TIMESTAMP':
      return { name, isAdjustedToUtc: raw.field_1, unit: TIME_UNITS[getUnionMemberId(raw.field_2) - 1] }
    case 'INTEGER':
      return { name, bitWidth: raw.field_1, isSigned: raw.field_2 }
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return { name, crs: decodeNonEmptyText(raw.field_1), algorithm: raw.field_2 }
    default:
      return { name }
  }
}

export interface SchemaElement {
  /** An index into `PHYSICAL_TYPES`. Undefined for a group. */
  type: number | undefined
  typeLength: number
  repetition: number
  name: string
  childCount: number
  convertedType: number | undefined
  scale: number
  precision: number | undefined
  fieldId: number | undefined
  logicalType: LogicalType | undefined
  /** All fields of the element, including unknown ones. */
  raw: RawStruct
}

function decodeSchemaElement(raw: RawStruct): SchemaElement {
  return {
    type: raw.field_1,
    typeLength: raw.field_2 ?? 0,
    repetition: raw.field_3 ?? REQUIRED,
    name: decodeText(raw.field_4),
    childCount: raw.field_5 ?? 0,
    convertedType: raw.field_6,
    scale: raw.field_7 ?? 0,
    precision: raw.field_8,
    fieldId: raw.field_9,
    logicalType: raw.field_10 && decodeLogicalType(raw.field_10),
    raw,
  }
}

/** Returns the raw schema element `raw` with another repetition, name and field id. An omitted one is cleared. */
export function setElementIdentity(
  raw: RawStruct,
  { repetition, name, fieldId }: Partial<Pick<SchemaElement, 'repetition' | 'name' | 'fieldId'>>,
): RawStruct {
  return { ...raw, field_3: repetition, field_4: name, field_9: fieldId }
}

export interface ColumnStatistics {
  /** The deprecated `min` and `max`, which always compare as signed. */
  legacyMin?: Uint8Array
  legacyMax?: Uint8Array
  nullCount?: number
  minValue?: Uint8Array
  maxValue?: Uint8Array
}

function decodeStatistics(raw: RawStruct): ColumnStatistics {
  return {
    legacyMax: raw.field_1,
    legacyMin: raw.field_2,
    nullCount: toNumber(raw.field_3),
    maxValue: raw.field_5,
    minValue: raw.field_6,
  }
}

export interface GeospatialStatistics {
  bbox: BoundingBox | undefined
  zmRanges: ZmRanges | undefined
  geospatialTypes: number[] | undefined
}

function decodeGeospatialStatistics({ field_1: bbox, field_2: geospatialTypes }: RawStruct): GeospatialStatistics {
  return {
    bbox: bbox && { xmin: bbox.field_1, xmax: bbox.field_2, ymin: bbox.field_3, ymax: bbox.field_4 },
    zmRanges: bbox && { z: createRange(bbox.field_5, bbox.field_6), m: createRange(bbox.field_7, bbox.field_8) },
    geospatialTypes,
  }
}

export interface ColumnMetaData {
  encodings: number[]
  codec: number
  entryCount: number
  totalUncompressedSize: number
  totalCompressedSize: number
  dataPageOffset: number
  dictionaryPageOffset: number | undefined
  statistics: ColumnStatistics | undefined
  geospatialStatistics: GeospatialStatistics | undefined
}

function decodeColumnMetaData(raw: RawStruct): ColumnMetaData {
  return {
    encodings: raw.field_2 ?? [],
    codec: raw.field_4,
    entryCount: Number(raw.field_5),
    totalUncompressedSize: Number(raw.field_6),
    totalCompressedSize: Number(raw.field_7),
    dataPageOffset: Number(raw.field_9),
    dictionaryPageOffset: toNumber(raw.field_11),
    statistics: raw.field_12 && decodeStatistics(raw.field_12),
    geospatialStatistics: raw.field_17 && decodeGeospatialStatistics(raw.field_17),
  }
}

export interface ColumnChunk {
  filePath: string | undefined
  metaData: ColumnMetaData | undefined
  offsetIndexOffset: number | undefined
  offsetIndexLength: number | undefined
  columnIndexOffset: number | undefined
  columnIndexLength: number | undefined
  hasCryptoMetadata: boolean
}

export function decodeColumnChunk(raw: RawStruct): ColumnChunk {
  return {
    filePath: decodeNonEmptyText(raw.field_1),
    metaData: raw.field_3 && decodeColumnMetaData(raw.field_3),
    offsetIndexOffset: toNumber(raw.field_4),
    offsetIndexLength: raw.field_5,
    columnIndexOffset: toNumber(raw.field_6),
    columnIndexLength: raw.field_7,
    hasCryptoMetadata: raw.field_8 !== undefined,
  }
}

export interface FileMetaData {
  schema: SchemaElement[]
  /** `columns` are for `decodeColumnChunk`, one at a time, so that a large footer is not in memory twice. */
  rowGroups: { columns: RawStruct[]; rowCount: number }[]
  /** Omits keys that have no value. */
  keyValues: Map<string, string>
  createdBy: string
  /** By leaf index, the column order, or undefined if it is not one of these. */
  columnOrders: ('type-defined' | 'ieee-754-total' | undefined)[]
}

export function readFileMetaData(bytes: Uint8Array): FileMetaData {
  const raw = readStruct(bytes).struct
  const keyValues = new Map<string, string>()
  for (const { field_1: key, field_2: value } of raw.field_5 ?? []) {
    if (value) keyValues.set(decodeText(key), decodeText(value))
  }
  return {
    schema: raw.field_2.map(decodeSchemaElement),
    rowGroups: (raw.field_4 ?? []).map((group: RawStruct) => ({
      columns: group.field_1,
      rowCount: Number(group.field_3),
    })),
    keyValues,
    createdBy: decodeNonEmptyText(raw.field_6) ?? '',
    columnOrders: (raw.field_7 ?? []).map((order: RawStruct) =>
      order.field_1 ? 'type-defined' : order.field_2 && 'ieee-754-total',
    ),
  }
}

export interface DataPageHeader {
  entryCount: number
  encoding: number
  definitionLevelEncoding: number
  repetitionLevelEncoding: number
}

function decodeDataPageHeader(raw: RawStruct): DataPageHeader {
  return {
    entryCount: raw.field_1,
    encoding: raw.field_2,
    definitionLevelEncoding: raw.field_3,
    repetitionLevelEncoding: raw.field_4,
  }
}

export interface DataPageHeaderV2 {
  entryCount: number
  encoding: number
  definitionLevelBytes: number
  repetitionLevelBytes: number
  /** Applies to the values. The levels are never compressed. */
  isCompressed: boolean
}

function decodeDataPageHeaderV2(raw: RawStruct): DataPageHeaderV2 {
  return {
    entryCount: raw.field_1,
    encoding: raw.field_4,
    definitionLevelBytes: raw.field_5,
    repetitionLevelBytes: raw.field_6,
    isCompressed: raw.field_7 !== false,
  }
}

export interface PageHeader {
  /** The encoded size of this header. */
  headerSize: number
  type: number
  uncompressedSize: number
  compressedSize: number
  /** The CRC-32 of the stored body, unsigned. */
  checksum: number | undefined
  /** This and the next two are set only for the matching `type`. */
  dataPage: DataPageHeader | undefined
  dictionaryEntryCount: number | undefined
  dataPageV2: DataPageHeaderV2 | undefined
}

/** Reads the page header at the start of `bytes`. Throws if it is truncated or corrupt. */
export function readPageHeader(bytes: Uint8Array): PageHeader {
  const { struct: raw, length } = readStruct(bytes)
  const type = raw.field_1
  return {
    headerSize: length,
    type,
    uncompressedSize: raw.field_2,
    compressedSize: Number(raw.field_3),
    checksum: raw.field_4 === undefined ? undefined : Number(raw.field_4) >>> 0,
    dataPage: type === DATA_PAGE ? decodeDataPageHeader(raw.field_5) : undefined,
    dictionaryEntryCount: type === DICTIONARY_PAGE ? raw.field_7.field_1 : undefined,
    dataPageV2: type === DATA_PAGE_V2 ? decodeDataPageHeaderV2(raw.field_8) : undefined,
  }
}

export interface OffsetIndexEntry {
  offset: number
  /** Includes the page header. */
  compressedSize: number
  firstRow: number
}

export function readOffsetIndex(bytes: Uint8Array): OffsetIndexEntry[] {
  return readStruct(bytes).struct.field_1.map((page: RawStruct) => ({
    offset: Number(page.field_1),
    compressedSize: page.field_2,
    firstRow: Number(page.field_3),
  }))
}

/** Each list has one item per page. */
export interface ColumnIndex {
  nullPages: boolean[]
  minValues: Uint8Array[]
  maxValues: Uint8Array[]
  nullCounts: number[]
}

export function readColumnIndex(bytes: Uint8Array): ColumnIndex {
  const raw = readStruct(bytes).struct
  return {
    nullPages: raw.field_1,
    minValues: raw.field_2,
    maxValues: raw.field_3,
    nullCounts: raw.field_5?.map(Number) ?? [],
  }
}
