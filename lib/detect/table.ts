import { mapConcurrently } from '../common/concurrency.js'
import { type DataFileReader, openDataFile } from '../data/read/data-file-reader.js'
import { planFiles } from '../data/read/plan-files.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { isBlank } from '../geometry/blank.js'
import { findRangeProblem } from '../geometry/geography.js'
import { createScanner } from '../geometry/scan.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import { getNameMapping } from '../iceberg/name-mapping.js'
import { getCurrentSchema } from '../iceberg/schema.js'
import { ByteArrayCursor } from '../parquet/byte-array-cursor.js'
import { isRepeating } from '../parquet/schema.js'
import type { Storage } from '../storage/storage.js'
import { getGeometryColumns, getUntaggedFieldIds } from '../table/geometry-tags.js'
import { formatFieldPath, type GeometryEncoding, getChildFields, walkFields } from '../types/type.js'
import type { DetectionResult } from './detection-result.js'
import { type DetectOptions, Detector, feedDetector } from './detector.js'
import { incrementCount } from './sample-counters.js'

const CONCURRENT_FILES = 4

/** Returns a function that opens each non-empty live data file, sorted by location. */
async function listFileOpeners(
  storage: Storage,
  metadata: TableMetadata,
  { withDeletes = false, excludedLocations = new Set<string>() } = {},
): Promise<(() => Promise<DataFileReader>)[]> {
  const files = await planFiles(storage, metadata, {
    ignoreDeletes: !withDeletes,
    select: (file) => (file.rows > 0 && !excludedLocations.has(file.location) ? file : undefined),
  })
  files.sort((a, b) => (a.task.location < b.task.location ? -1 : 1))
  const target = { schema: getCurrentSchema(metadata), nameMapping: getNameMapping(metadata) }
  return files.map(
    ({ task }) =>
      () =>
        openDataFile(storage, task, target),
  )
}

/** Samples an Iceberg table, under the names of its current schema. A column set to `none` gets no detection result. */
export async function sampleTable(
  storage: Storage,
  metadata: TableMetadata,
  options: DetectOptions = {},
): Promise<Detector> {
  const fileOpeners = await listFileOpeners(storage, metadata)
  const fields = [...walkFields(getCurrentSchema(metadata))]
  const untaggedIds = getUntaggedFieldIds(metadata)
  const untaggedOverrides = fields
    .filter(({ field }) => untaggedIds.has(field.id as number))
    .map(({ fieldPath }) => [formatFieldPath(fieldPath), 'none'])
  const overrides = { ...Object.fromEntries(untaggedOverrides), ...options.overrides }
  const detector = new Detector(fileOpeners.length, { ...options, overrides })

  const geometryColumns = new Map(getGeometryColumns(metadata).map((column) => [column.fieldId, column]))
  for (const { field, fieldPath } of fields) {
    const path = fieldPath.map(({ name }) => name)
    const { encoding, native, crs, edges, orientation } = geometryColumns.get(field.id as number) ?? {}
    const origin = native ? `Iceberg ${field.type.kind} type` : 'Havasu tag'
    const declarations = edges ? [{ path, origin, native: native === true, crs: crs ?? null, edges, orientation }] : []
    detector.addKnownColumn({
      path,
      type: field.type,
      repeated: fieldPath.slice(0, -1).some(isRepeating),
      declarations,
      tag: encoding,
    })
  }
  await feedDetector(detector, fileOpeners.length, async (index) => {
    const file = await fileOpeners[index]()
    const leaves = fields.flatMap(({ field, fieldPath }) => {
      const leaf = getChildFields(field.type).length === 0 ? file.findSourceLeaf(field.id as number) : undefined
      return leaf ? [{ path: fieldPath.map(({ name }) => name), leaf }] : []
    })
    await detector.addFile(file.parquet, index, leaves)
  })
  return detector
}

export async function detectInTable(
  storage: Storage,
  metadata: TableMetadata,
  options?: DetectOptions,
): Promise<DetectionResult[]> {
  return (await sampleTable(storage, metadata, options)).getResults()
}

export interface ColumnCheck {
  /** Values read, not counting nulls. */
  valueCount: number
  /** Whether any has an EWKB flag. */
  hasExtendedValues: boolean
  /** Values that have a curve or surface type. */
  curveCount: number
  /** Values by SRID, with 0 for none. */
  srids: Map<number, number>
  /** The first invalid value found. The counts are then incomplete. */
  invalid?: { location: string; row: number; problem: string; isOutOfRange?: boolean }
}

/**
 * Scans every live value of `fieldId`, and stops at the first invalid one. Skips the files in `checkedLocations`, and
 * adds those that pass to it. Starts no file once `shouldStop` returns true.
 */
export async function validateColumn(
  storage: Storage,
  metadata: TableMetadata,
  fieldId: number,
  { encoding, edges = 'planar' }: { encoding: GeometryEncoding; edges?: string },
  checkedLocations = new Set<string>(),
  shouldStop = (): boolean => false,
): Promise<ColumnCheck> {
  const check: ColumnCheck = { valueCount: 0, hasExtendedValues: false, curveCount: 0, srids: new Map() }
  const scanner = createScanner(encoding)
  const maxDef = indexLeavesById(getCurrentSchema(metadata)).get(fieldId)?.maxDef ?? 0
  const fileOpeners = await listFileOpeners(storage, metadata, {
    withDeletes: true,
    excludedLocations: checkedLocations,
  })
  await mapConcurrently(fileOpeners, CONCURRENT_FILES, async (openFile) => {
    if (check.invalid || shouldStop()) return
    const file = await openFile()
    for (const rowGroup of file.parquet.rowGroups) {
      for await (const { columns, keep, firstRow } of file.readBatches({ rowGroup, fieldIds: [fieldId] })) {
        const column = columns.get(fieldId)
        if (check.invalid || !column) return
        for (const cursor = new ByteArrayCursor(column, maxDef); cursor.next(); ) {
          if (cursor.isNull || keep?.[cursor.entry] === 0 || isBlank(cursor.bytes, cursor.start, cursor.end)) continue
          const isValid = scanner.scan(cursor.bytes, cursor.start, cursor.end)
          const rangeProblem = isValid && edges !== 'planar' && findRangeProblem(scanner)
          if (!isValid || rangeProblem) {
            const [location, row] = [file.parquet.location, firstRow + cursor.entry]
            check.invalid = rangeProblem
              ? { location, row, problem: rangeProblem, isOutOfRange: true }
              : { location, row, problem: scanner.problem }
            return
          }
          check.valueCount++
          check.hasExtendedValues ||= scanner.extended
          if (scanner.hasCurves) check.curveCount++
          incrementCount(check.srids, scanner.srid)
        }
      }
    }
    checkedLocations.add(file.parquet.location)
  })
  return check
}
