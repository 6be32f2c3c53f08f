import { RejectedError } from '../../common/errors.js'
import { MiB } from '../../common/units.js'
import type { DataFile, Partition } from '../../iceberg/data-file.js'
import { getDataDirectory, type PartitionField, type TableMetadata } from '../../iceberg/metadata.js'
import { getPartitionSourceType, getPartitionSpec, getScalarsKey } from '../../iceberg/partition.js'
import { requireTransform } from '../../iceberg/transforms.js'
import { Arena } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import { estimateColumnBytes } from '../../parquet/column-size.js'
import { concatColumns } from '../../parquet/concat.js'
import { decodeScalars, isInvalidText } from '../../parquet/scalars.js'
import type { Leaf } from '../../parquet/schema.js'
import type { Storage } from '../../storage/storage.js'
import { createDataFileLocation } from '../../table/file-names.js'
import type { Scalar } from '../../types/type.js'
import { indexLeavesById } from '../read/read-target.js'
import { computeRowBounds, type RowBounds } from '../statistics/row-bounds.js'
import { DataFileWriter } from './data-file-writer.js'
import { encodeRowGroups, getStoredFieldIds, type WriteTarget } from './row-group-encoder.js'

/** The limit on the estimated memory of buffered rows, over all partitions. */
const MAX_BUFFERED_BYTES = 64 * MiB
/** The memory of a buffered row's index, and of its bounds in one geometry column. */
const [INDEX_BYTES, BOUNDS_BYTES] = [8, 36]
const ROW_GROUP_ROWS = 32_768
/** Writing a row group makes several copies of it. */
const ROW_GROUP_BYTES = 8 * MiB
const TARGET_FILE_BYTES = 256 * MiB
/** Each holds a file descriptor, or the buffer of an upload. */
const MAX_OPEN_FILES = 16
/** How many row groups are encoded at a time. Each holds the metadata of its chunks. */
const MAX_ENCODED_ROW_GROUPS = 64

/** Rows of the table. */
export interface TableRows {
  /** Every leaf except the bbox columns, by field id. */
  columns: Map<number, Column>
  /** By field id, the bounds of those geometry columns that are already scanned. */
  rowBounds?: Map<number, RowBounds>
}

/** The rows of one partition that are written to the same files. */
interface RowSet {
  partition: Partition
  /** The start and end of each run, as indexes into the buffered rows. */
  ranges: number[]
  rowCount: number
}

/** Returns the first row from `start` on whose having a bounding box differs from `hasBbox`, or the row count. */
function findRunEnd(bboxes: Float64Array, start: number, hasBbox: boolean): number {
  let end = start
  while (4 * end < bboxes.length && Number.isNaN(bboxes[4 * end]) !== hasBbox) end++
  return end
}

function listRows({ ranges, rowCount }: RowSet): Int32Array {
  const rows = new Int32Array(rowCount)
  for (let index = 0, count = 0; index < ranges.length; index += 2)
    for (let row = ranges[index], end = ranges[index + 1]; row < end; row++) rows[count++] = row
  return rows
}

function concatRowBounds(parts: RowBounds[], rowCount: number, arena: Arena): RowBounds {
  const joined = { bboxes: arena.allocateDoubles(4 * rowCount), codes: arena.allocateInts(rowCount) }
  let row = 0
  for (const { bboxes, codes } of parts) {
    joined.bboxes.set(bboxes, 4 * row)
    joined.codes.set(codes, row)
    row += codes.length
  }
  return joined
}

/** Writes rows, in any order, to data files of the table's current partition spec. */
export class PartitionedWriter {
  private readonly leaves: Map<number, Leaf>
  /** By field id, the columns that are not written yet. */
  private readonly buffered: Map<number, Column[]>
  /** For each geometry column, the bounds of the buffered rows. */
  private readonly bufferedBounds: RowBounds[][]
  private readonly rowSets = new Map<string, RowSet>()
  /** By the key of `rowSets`, the least recently written first. */
  private readonly writers = new Map<string, DataFileWriter>()
  private readonly files: DataFile[] = []
  private arena = new Arena(0)
  private bufferedRowCount = 0
  private bufferedBytes = 0

  constructor(
    private readonly storage: Storage,
    private readonly metadata: TableMetadata,
    private readonly target: WriteTarget,
  ) {
    this.leaves = indexLeavesById(target.schema)
    this.buffered = new Map(getStoredFieldIds(target).map((id) => [id, []]))
    this.bufferedBounds = target.geometry.map(() => [])
  }

  async add({ columns, rowBounds }: TableRows): Promise<void> {
    const bounds = this.target.geometry.map((geometry) => {
      const id = geometry.fieldId
      return rowBounds?.get(id) ?? computeRowBounds(columns.get(id) as Column, this.leaves.get(id) as Leaf, geometry)
    })
    this.assignRows(columns, this.target.geometry[0]?.bbox && bounds[0].bboxes)
    for (const [index, parts] of this.bufferedBounds.entries()) parts.push(bounds[index])
    for (const [id, parts] of this.buffered) {
      parts.push(columns.get(id) as Column)
      this.bufferedBytes += estimateColumnBytes(columns.get(id) as Column)
    }
    const maxBytes = Math.min(MAX_BUFFERED_BYTES, this.rowSets.size * ROW_GROUP_BYTES)
    if (this.bufferedRowCount >= this.rowSets.size * ROW_GROUP_ROWS || this.bufferedBytes >= maxBytes)
      await this.flush()
  }

  async close(): Promise<DataFile[]> {
    await this.flush()
    for (const key of this.writers.keys()) await this.closeFile(key)
    return this.files
  }

  /** Deletes every file written so far. It must not be called once a commit of them has been attempted. */
  async abort(): Promise<void> {
    for (const writer of this.writers.values()) await writer.abort()
    await this.storage.remove(this.files.map(({ location }) => location))
  }

  /** Rows without a bounding box get files of their own, since one null bound keeps other engines from pruning a file. */
  private assignRows(columns: Map<number, Column>, bboxes: Float64Array | undefined): void {
    const [{ rowCount }] = columns.values()
    const partitionValues = getPartitionSpec(this.metadata).fields.map((field) =>
      this.computePartitionValues(field, columns),
    )
    for (let start = 0, end = 0; start < rowCount; start = end) {
      const hasBbox = !bboxes || !Number.isNaN(bboxes[4 * start])
      end = partitionValues.length > 0 ? start + 1 : bboxes ? findRunEnd(bboxes, start, hasBbox) : rowCount
      const partition = partitionValues.map((values) => values[start] ?? null)
      const key = `${hasBbox}${getScalarsKey(partition)}`
      const rowSet = this.rowSets.get(key) ?? { partition, ranges: [], rowCount: 0 }
      if (rowSet.rowCount === 0) this.rowSets.set(key, rowSet)
      rowSet.ranges.push(this.bufferedRowCount + start, this.bufferedRowCount + end)
      rowSet.rowCount += end - start
    }
    this.bufferedRowCount += rowCount
    this.bufferedBytes += rowCount * (INDEX_BYTES + BOUNDS_BYTES * this.bufferedBounds.length)
  }

  /** Returns the value of the partition `field` by row. A `void` field has none. */
  private computePartitionValues(field: PartitionField, columns: Map<number, Column>): (Scalar | null)[] {
    if (field.transform === 'void') return []
    const { apply } = requireTransform(field.transform, getPartitionSourceType(this.metadata, field))
    const leaf = this.leaves.get(field['source-id']) as Leaf
    const { def, values, rowCount } = columns.get(field['source-id']) as Column
    const scalars = decodeScalars(values, leaf)
    if (scalars.some((scalar, index) => isInvalidText(scalar, values, index))) {
      throw new RejectedError(
        'INVALID_VALUE',
        `The partition field ${field.name} needs text in UTF-8, and a row has other bytes.`,
        { column: field.name },
      )
    }
    let valueIndex = 0
    return Array.from({ length: rowCount }, (_, row) =>
      apply((typeof def === 'number' ? def : def[row]) === leaf.maxDef ? scalars[valueIndex++] : null),
    )
  }

  /** Splits the buffered rows into row groups. Those of open files come first, before others evict the files. */
  private planRowGroups(): { key: string; partition: Partition; rows: Int32Array }[] {
    const rowGroupsPerRow = Math.max(1 / ROW_GROUP_ROWS, this.bufferedBytes / this.bufferedRowCount / ROW_GROUP_BYTES)
    return [...new Set([...this.writers.keys(), ...this.rowSets.keys()])].flatMap((key) => {
      const rowSet = this.rowSets.get(key)
      if (!rowSet) return []
      const rows = listRows(rowSet)
      const rowCount = Math.ceil(rows.length / Math.max(Math.round(rows.length * rowGroupsPerRow), 1))
      return Array.from({ length: Math.ceil(rows.length / rowCount) }, (_, index) => ({
        key,
        partition: rowSet.partition,
        rows: rows.subarray(index * rowCount, (index + 1) * rowCount),
      }))
    })
  }

  private async flush(): Promise<void> {
    if (this.bufferedRowCount === 0) return
    if (this.arena.capacity < 2 * Math.min(this.bufferedBytes, ROW_GROUP_BYTES))
      this.arena = new Arena(4 * Math.min(this.bufferedBytes, ROW_GROUP_BYTES))
    const { arena } = this
    const rowGroups = this.planRowGroups()
    arena.used = 0
    const rowBounds = this.bufferedBounds.map((parts) => concatRowBounds(parts, this.bufferedRowCount, arena))
    const arenaMark = arena.used
    const getColumn = (id: number): Column => {
      const parts = this.buffered.get(id) as Column[]
      // A column that is requested again is joined once, outside the arena.
      if (parts.length > 1 && rowGroups.length > MAX_ENCODED_ROW_GROUPS) parts.push(concatColumns(parts.splice(0)))
      return parts.length > 1 ? concatColumns(parts, arena) : parts[0]
    }
    for (let start = 0; start < rowGroups.length; start += MAX_ENCODED_ROW_GROUPS) {
      arena.used = arenaMark
      const layouts = rowGroups.slice(start, start + MAX_ENCODED_ROW_GROUPS)
      for (const [index, encoded] of (
        await encodeRowGroups(this.target, { getColumn, rowBounds }, layouts, arena)
      ).entries()) {
        const { key, partition } = layouts[index]
        const writer = await this.openFile(key, partition)
        await writer.writeEncoded(encoded)
        if (writer.size >= TARGET_FILE_BYTES) await this.closeFile(key)
      }
    }
    for (const parts of [...this.buffered.values(), ...this.bufferedBounds]) parts.length = 0
    this.rowSets.clear()
    this.bufferedRowCount = this.bufferedBytes = 0
  }

  private async openFile(key: string, partition: Partition): Promise<DataFileWriter> {
    const { storage, metadata, target, writers } = this
    if (!writers.has(key) && writers.size === MAX_OPEN_FILES) await this.closeFile([...writers.keys()][0])
    const createLocation = (): string =>
      createDataFileLocation(getDataDirectory(metadata), metadata['table-uuid'], undefined, target.objectStorage)
    const writer =
      writers.get(key) ??
      new DataFileWriter(storage, target, {
        location: createLocation(),
        specId: metadata['default-spec-id'],
        partition,
      })
    writers.delete(key)
    writers.set(key, writer)
    return writer
  }

  private async closeFile(key: string): Promise<void> {
    this.files.push(await (this.writers.get(key) as DataFileWriter).close())
    this.writers.delete(key)
  }
}
