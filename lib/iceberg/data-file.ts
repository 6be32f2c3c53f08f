import type { BoundingBox } from '../geometry/bounding-box.js'
import type { Field, Scalar } from '../types/type.js'

/** One value per field of a partition spec, in the spec's order. */
export type Partition = (Scalar | null)[]

/** A manifest's `data_file`: a data file or a delete file. Rewrite records store it, so its keys are a stored format. */
export interface DataFile {
  /** A deletion vector is `position-deletes` with a `contentOffset`. */
  content: 'data' | 'position-deletes' | 'equality-deletes'
  location: string
  /** Upper case, as in manifests. Absent means `PARQUET`. */
  format?: string
  specId: number
  partition: Partition
  rows: number
  size: number
  /** This and the maps below are keyed by field id. A missing entry means unknown. */
  columnSizes?: Map<number, number>
  valueCounts?: Map<number, number>
  nullCounts?: Map<number, number>
  nanCounts?: Map<number, number>
  lowerBounds?: Map<number, Uint8Array>
  upperBounds?: Map<number, Uint8Array>
  /** Havasu bounds. They are written to a manifest only if the table enables them. */
  geometryBounds?: Map<number, BoundingBox>
  keyMetadata?: Uint8Array
  splitOffsets?: number[]
  equalityIds?: number[]
  sortOrderId?: number
  /** v3: the `_row_id` of the first row. Assigned at commit, so new files leave it out. */
  firstRowId?: number
  referencedDataFile?: string
  contentOffset?: number
  contentSize?: number
}

/** A file of a snapshot, with everything that it inherits from its manifest filled in. */
export interface LiveFile extends DataFile {
  /** The snapshot that added the file. */
  snapshotId: bigint
  /** The data sequence number, which determines the delete files that apply. */
  sequenceNumber: number
  /** Early v2 writers did not record it. */
  fileSequenceNumber: number | undefined
}

/** Field ids that the spec reserves. */
export const DELETE_FILE_PATH_ID = 2147483546
export const DELETE_POSITION_ID = 2147483545
export const ROW_ID = 2147483540
export const LAST_UPDATED_SEQUENCE_NUMBER_ID = 2147483539

/** The row lineage columns of format version 3, in the order in which data files store them. */
export const ROW_LINEAGE_FIELDS: readonly Field[] = Object.entries({
  _row_id: ROW_ID,
  _last_updated_sequence_number: LAST_UPDATED_SEQUENCE_NUMBER_ID,
}).map(([name, id]) => ({ id, name, type: { kind: 'int', bits: 64, signed: true }, required: false }))

/** Returns the key that identifies `file` within a snapshot. Deletion vectors can share a location. */
export function getFileKey(file: Pick<DataFile, 'location' | 'contentOffset'>): string {
  return file.contentOffset === undefined ? file.location : `${file.location}\0${file.contentOffset}`
}
