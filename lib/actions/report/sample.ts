import { sumBy } from '../../common/collections.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { type BoundingBox, unionBboxes } from '../../geometry/bounding-box.js'
import { isDefaultCrs } from '../../geometry/crs.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createColumnScanner } from '../../geometry/scan.js'
import { ByteArrayCursor } from '../../parquet/byte-array-cursor.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import { openFiles } from '../../scan/open-files.js'
import type { FileLayout } from '../../scan/table-layout.js'
import type { TableView } from '../../scan/table-view.js'
import type { Context } from '../../table/context.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

const SAMPLE_ROWS = 30_000
/** Only the geometry column is read, of no more row groups than hold about this many rows. */
const SCANNED_ROWS = 8_000_000
const MIN_ROW_GROUPS = 16
const MAX_ROW_GROUPS = 2000

/** The bounding box of a row, which spans every longitude if its shape crosses the antimeridian. */
export interface SampledRow extends BoundingBox {
  /** x and y of the center of the shape. */
  center: [number, number]
}

/** The sampled rows, by row group. */
export type Sample = Map<FileLayout['rowGroups'][number], SampledRow[]>

/** Returns whether the CRS of `column` is longitude and latitude, or is not stated. */
export const mayBeLonLat = ({ crs }: GeometryColumn): boolean => crs === null || isDefaultCrs(crs)

/** Returns the center longitude of `flat`, measured across the antimeridian if that is narrower than `bbox`. */
function computeCenterLongitude(flat: FlatGeometry, bbox: BoundingBox): number {
  let [west, east] = [360, 0]
  for (let offset = 0; offset < 4 * flat.vertexCount; offset += 4) {
    if (flat.isEmptyVertex(offset)) continue
    const longitude = (flat.ordinates[offset] + 360) % 360
    ;[west, east] = [Math.min(west, longitude), Math.max(east, longitude)]
  }
  // A rectangle around the whole world also has all of its vertices on the antimeridian.
  if (east === west || east - west >= bbox.xmax - bbox.xmin) return (bbox.xmin + bbox.xmax) / 2
  return (((west + east) / 2 + 180) % 360) - 180
}

/** Returns a function that describes the value of `column` at a cursor, unless it has no finite bounding box. */
function createRowSampler(column: GeometryColumn): (cursor: ByteArrayCursor) => SampledRow | undefined {
  const flat = new FlatGeometry()
  const scanner = createColumnScanner(column.encoding, { edges: column.edges, flat })
  return ({ isNull, bytes, start, end }) => {
    if (isNull || !scanner.scan(bytes, start, end)) return undefined
    const { xmin, ymin, xmax, ymax } = scanner
    if (!Number.isFinite(xmax - xmin + ymax - ymin)) return undefined
    const bbox = { xmin, ymin, xmax, ymax }
    const mayCross = xmax - xmin > 180 && xmin >= -181 && xmax <= 181 && mayBeLonLat(column)
    return { ...bbox, center: [mayCross ? computeCenterLongitude(flat, bbox) : (xmin + xmax) / 2, (ymin + ymax) / 2] }
  }
}

export function selectEvenly<T>(items: T[], maxCount: number): T[] {
  const count = Math.min(items.length, maxCount)
  return Array.from({ length: count }, (_, index) => items[Math.floor((index * items.length) / count)])
}

/**
 * Samples evenly spaced rows of evenly spaced row groups of `files`. Rows without a finite bounding box are skipped.
 */
export async function sampleRows(
  context: Context,
  view: TableView,
  geometry: GeometryColumn,
  files: FileLayout[],
): Promise<Sample> {
  const countRows = (groups: { rowCount: number }[]): number => sumBy(groups, ({ rowCount }) => rowCount)
  const groups = files.flatMap((file) => file.rowGroups).filter(({ hasNoBounds }) => !hasNoBounds)
  const rowGroupBudget = Math.floor((SCANNED_ROWS * groups.length) / countRows(groups))
  const chosen = selectEvenly(groups, Math.min(Math.max(rowGroupBudget, MIN_ROW_GROUPS), MAX_ROW_GROUPS))
  const sample: Sample = new Map(chosen.map((group) => [group, []]))
  const step = Math.max(countRows(chosen) / SAMPLE_ROWS, 1)

  const sampledFiles = files.filter((file) => file.rowGroups.some((group) => sample.has(group)))
  const layouts = new Map(sampledFiles.map((file) => [file.location, file]))
  const entries = view.files.filter(({ location }) => layouts.has(location))
  const leaf = indexLeavesById(view.target.schema).get(geometry.fieldId) as Leaf
  const sampleRow = createRowSampler(geometry)
  let nextRow = step / 2
  let done = 0
  for await (const { entry, file } of openFiles(context.storage, view, entries)) {
    for (const [index, group] of (layouts.get(entry.location) as FileLayout).rowGroups.entries()) {
      const sampled = sample.get(group)
      if (!sampled) continue
      const batches = file.readBatches({ rowGroup: file.parquet.rowGroups[index], fieldIds: [geometry.fieldId] })
      for await (const { columns, rowCount, keep } of batches) {
        const cursor = new ByteArrayCursor(columns.get(geometry.fieldId) as Column, leaf.maxDef)
        for (; nextRow < rowCount; nextRow += step) {
          const row = Math.floor(nextRow)
          while (cursor.entry < row) cursor.next()
          const sampledRow = keep?.[row] === 0 ? undefined : sampleRow(cursor)
          if (sampledRow) sampled.push(sampledRow)
        }
        nextRow -= rowCount
      }
      context.onProgress({ step: 'sampling', done: ++done, total: chosen.length })
    }
  }
  return sample
}

export const computeEnclosingBbox = (bboxes: BoundingBox[]): BoundingBox | undefined =>
  bboxes.reduce<BoundingBox | undefined>(unionBboxes, undefined)
