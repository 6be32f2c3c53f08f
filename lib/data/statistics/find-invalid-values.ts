import { ConflictError, RejectedError } from '../../common/errors.js'
import { MiB } from '../../common/units.js'
import { createColumnScanner } from '../../geometry/scan.js'
import type { DataFile, LiveFile } from '../../iceberg/data-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import type { Storage } from '../../storage/storage.js'
import { isManagedDataFile } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { type DataFileReader, openDataFile } from '../read/data-file-reader.js'
import type { FileScanTask } from '../read/file-scan-task.js'
import { planFiles } from '../read/plan-files.js'
import { getReadTarget, indexLeavesById, type ReadTarget } from '../read/read-target.js'
import { type InvalidOccurrence, InvalidValueCollector, type InvalidValues } from './invalid-values.js'
import { decodeValueCounts } from './value-counts.js'

/** Limits of `findInvalidValues`: the footers that it reads, and the size of the files whose values it reads. */
const MAX_OPENED_FILES = 256
const MAX_SCANNED_BYTES = 32 * MiB

/**
 * Returns false if the manifest entry of `file`, which geoberg wrote, shows that every value of `columns` was parsed.
 * A value that was not has null bbox values and, in the column that was clustered by, is in a file without bounds.
 */
export function mayContainUnparsedValues(file: DataFile, columns: GeometryColumn[]): boolean {
  return columns.some(({ fieldId, bbox, native }) => {
    const nullCount = file.nullCounts?.get(fieldId)
    if (nullCount === file.rows) return false
    const bboxNullCount = bbox && file.nullCounts?.get(bbox.xmin)
    if (bboxNullCount !== undefined) return bboxNullCount > (nullCount ?? 0)
    return columns.length > 1 || !(native ? file.lowerBounds : file.geometryBounds)?.has(fieldId)
  })
}

/** Returns the invalid values that the footer of `file` counts in `columns`, or undefined if it lacks a count. */
export function getStoredInvalidCount({ parquet }: DataFileReader, columns: GeometryColumn[]): number | undefined {
  const counts = columns.map((column) => decodeValueCounts(parquet.keyValues, column).invalidCount ?? Number.NaN)
  const total = counts.reduce((sum, count) => sum + count, 0)
  return Number.isNaN(total) ? undefined : total
}

/** Calls `visit` for each invalid value of `columns` in the live rows of `file`, until `isDone` says so after a batch. */
export async function scanInvalidValues(
  file: DataFileReader,
  target: ReadTarget,
  columns: GeometryColumn[],
  visit: (occurrence: InvalidOccurrence) => void,
  isDone = (): boolean => false,
): Promise<void> {
  const { location, rowGroups } = file.parquet
  const leaves = indexLeavesById(target.schema)
  const scanners = columns.map(({ encoding }) => createColumnScanner(encoding))
  for (const rowGroup of rowGroups) {
    for await (const batch of file.readBatches({ rowGroup, fieldIds: columns.map(({ fieldId }) => fieldId) })) {
      for (const [index, column] of columns.entries()) {
        const scanner = scanners[index]
        const { maxDef } = leaves.get(column.fieldId) as Leaf
        for (const cursor = new ByteArrayCursor(batch.columns.get(column.fieldId) as Column, maxDef); cursor.next(); ) {
          if (cursor.isNull || batch.keep?.[cursor.entry] === 0 || scanner.scan(cursor.bytes, cursor.start, cursor.end))
            continue
          const value = cursor.bytes.subarray(cursor.start, cursor.end)
          visit({ location, row: batch.firstRow + cursor.entry, column, problem: scanner.problem, value })
        }
      }
      if (isDone()) return
    }
  }
}

/**
 * Adds to `collector` the invalid values that the footer of `file`, which geoberg wrote, counts in `column`.
 * It reads values only if rows were deleted, or to get a first example where no origin is recorded.
 */
export async function collectStoredInvalidValues(
  file: DataFileReader,
  target: ReadTarget,
  column: GeometryColumn,
  collector: InvalidValueCollector,
): Promise<void> {
  const count = getStoredInvalidCount(file, [column])
  if (!count) return
  if (file.task.deletes.length > 0) {
    return scanInvalidValues(file, target, [column], (occurrence) => collector.add(occurrence))
  }
  collector.addRecorded(file.parquet.location, column, count)
  const hasExample = (): boolean => collector.result.examples.length > 0
  if (!hasExample())
    await scanInvalidValues(file, target, [column], (occurrence) => collector.addExample(occurrence), hasExample)
}

/**
 * Counts the invalid geometry values in the current snapshot of `metadata`, and returns undefined if it finds none.
 * Files that geoberg wrote are counted from their statistics. Others are read up to a limit, and the rest are unchecked.
 */
export async function findInvalidValues(storage: Storage, metadata: TableMetadata): Promise<InvalidValues | undefined> {
  const columns = getGeometryColumns(metadata)
  if (columns.length === 0) return undefined
  const isManaged = ({ location }: { location: string }): boolean => isManagedDataFile(metadata['table-uuid'], location)
  const selectedCounts = { managed: 0, external: 0 }
  let suspectCount = 0
  const select = (file: LiveFile): LiveFile | undefined => {
    const kind = isManaged(file) ? 'managed' : 'external'
    if (file.rows === 0 || (kind === 'managed' && !mayContainUnparsedValues(file, columns))) return undefined
    suspectCount++
    if (kind === 'external' && file.size > MAX_SCANNED_BYTES) return undefined
    return selectedCounts[kind]++ < MAX_OPENED_FILES ? file : undefined
  }
  const tasks = (await planFiles(storage, metadata, { statistics: true, select })).map(({ task }) => task)
  const target = getReadTarget(metadata)
  const collector = new InvalidValueCollector(metadata)
  const { result } = collector
  let remainingBytes = MAX_SCANNED_BYTES

  const checkFile = async (task: FileScanTask): Promise<boolean> => {
    if (!isManaged(task) && task.size > remainingBytes) return false
    const file = await openDataFile(storage, task, target)
    if (isManaged(task) && getStoredInvalidCount(file, columns) !== undefined) {
      for (const column of columns) await collectStoredInvalidValues(file, target, column, collector)
      return true
    }
    if (task.size > remainingBytes) return false
    remainingBytes -= task.size
    await scanInvalidValues(file, target, columns, (occurrence) => collector.add(occurrence))
    return true
  }
  let uncheckedFileCount = suspectCount
  for (const task of [...tasks.filter(isManaged), ...tasks.filter((task) => !isManaged(task))]) {
    try {
      if (await checkFile(task)) uncheckedFileCount--
    } catch (error) {
      // A file that is missing, changed or corrupt counts as unchecked. `validate` reports it.
      if (!(error instanceof RejectedError || error instanceof ConflictError)) throw error
    }
  }
  return result.count > 0 ? { ...result, ...(uncheckedFileCount > 0 && { uncheckedFileCount }) } : undefined
}
