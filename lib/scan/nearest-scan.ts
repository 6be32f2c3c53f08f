import { LRUCache } from 'lru-cache'
import TinyQueue from 'tinyqueue'
import { sumBy } from '../common/collections.js'
import { MiB } from '../common/units.js'
import type { Batch, RowRange } from '../data/read/batch.js'
import { listFilterFieldIds } from '../expressions/bound-tree.js'
import type { GeometrySummary } from '../expressions/bounds-evaluator.js'
import { FlatGeometry } from '../geometry/flat-geometry.js'
import type { DistanceModel, Metric } from '../geometry/predicates/distance.js'
import { splitIntoParts } from '../geometry/predicates/parts.js'
import { createColumnScanner } from '../geometry/scan.js'
import { POINT } from '../geometry/type-code.js'
import { asUint8Array } from '../parquet/arena.js'
import { ByteArrayCursor } from '../parquet/byte-array-cursor.js'
import type { Column } from '../parquet/column.js'
import { estimateColumnBytes } from '../parquet/column-size.js'
import { concatColumns } from '../parquet/concat.js'
import type { RowGroup } from '../parquet/footer.js'
import type { Leaf } from '../parquet/schema.js'
import { takeRows, toDirectValues } from '../parquet/take.js'
import type { Storage } from '../storage/storage.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import type { Field } from '../types/type.js'
import { measureDistance } from './distances.js'
import type { CandidateFile } from './file-pruning.js'
import { type OpenFile, openFile, openFiles } from './open-files.js'
import type { GeometryNormalizer, OutputLimits } from './output-values.js'
import { joinRanges } from './prune.js'
import { computeMatchMask } from './row-filter.js'
import { type ColumnBatch, readPositions, readRanges } from './row-group-scan.js'
import { type FileScan, type ScanRequest, TableScan } from './table-scan.js'
import type { TableView } from './table-view.js'

/** The column of each row's distance. Its id is among those that Iceberg reserves, and so is no column's. */
export const DISTANCE_FIELD = {
  id: 2_147_483_500,
  name: '_distance',
  type: { kind: 'float', bits: 64 },
  required: true,
} satisfies Field

/** One search holds this many neighbors at most. A larger result takes several, each going on from the last. */
const MAX_NEIGHBORS = 2 ** 18
/** Rows are fetched in chunks, and put in order in memory. The first chunk shows how many rows fit the size. */
const [FIRST_CHUNK_ROWS, MAX_CHUNK_BYTES] = [1024, 32 * MiB]
const MAX_BATCH_ROWS = 8192
const MAX_OPEN_FILES = 16

export interface NearRequest {
  column: GeometryColumn
  /** Its origin is the point to search around. */
  metric: Metric
  model: DistanceModel
  radius: number
}

/** A row group, none of whose rows is closer than `distance`. */
interface Region {
  distance: number
  fileIndex: number
  rowGroupIndex: number
}

interface Neighbor extends Region {
  /** The position in the file. */
  row: number
}

/** Orders rows by distance, and those at one distance by position, so that pruning cannot change a result. */
function compareNeighbors(a: Neighbor, b: Neighbor): number {
  return a.distance - b.distance || a.fileIndex - b.fileIndex || a.row - b.row
}

/** Keeps the `capacity` nearest of the rows that are within `radius` and come after `previous`. */
class NeighborSet {
  private readonly farthestFirst = new TinyQueue<Neighbor>([], (a, b) => compareNeighbors(b, a))
  /** No row that is farther than this can be added. */
  maxDistance: number

  constructor(
    readonly capacity: number,
    radius: number,
    private readonly previous: Neighbor | undefined,
  ) {
    this.maxDistance = radius
  }

  add(neighbor: Neighbor): void {
    const { farthestFirst, previous } = this
    if (previous && compareNeighbors(neighbor, previous) <= 0) return
    farthestFirst.push(neighbor)
    if (farthestFirst.length > this.capacity) farthestFirst.pop()
    if (farthestFirst.length === this.capacity) this.maxDistance = (farthestFirst.peek() as Neighbor).distance
  }

  listNearestFirst(): Neighbor[] {
    return this.farthestFirst.data.toSorted(compareNeighbors)
  }
}

/** Returns the rows that are in both `left` and `right`, which are each sorted and without overlap. */
function intersectRanges(left: RowRange[], right: RowRange[]): RowRange[] {
  return left.flatMap((a) =>
    right.flatMap((b) => {
      const [start, end] = [Math.max(a.start, b.start), Math.min(a.end, b.end)]
      return start < end ? [{ start, end }] : []
    }),
  )
}

/** Scans the matching rows in order of their distance from a point, visiting files and row groups nearest first. */
export class NearestScan extends TableScan {
  private candidates: CandidateFile[] = []
  /** Files are opened again when needed, since the queue may hold row groups of any number of them. */
  private readonly openScans = new LRUCache<number, FileScan>({ max: MAX_OPEN_FILES })
  private readonly visitedFiles = new Set<number>()
  private readonly visitedRowGroups = new Set<string>()

  constructor(
    storage: Storage,
    view: TableView,
    request: ScanRequest,
    private readonly near: NearRequest,
  ) {
    super(storage, view, request)
  }

  override async count(): Promise<number> {
    for await (const neighbors of this.streamNeighbors()) this.stats.rows += neighbors.length
    return this.stats.rows
  }

  /** Yields the rows nearest first. `fieldIds` may include that of `DISTANCE_FIELD`. */
  override async *readMatches(fieldIds: number[], limits: OutputLimits = {}): AsyncGenerator<ColumnBatch> {
    const storedIds = fieldIds.filter((id) => id !== DISTANCE_FIELD.id)
    const normalizers = this.createNormalizers(storedIds, limits)
    let chunkRowCount = FIRST_CHUNK_ROWS
    for await (const neighbors of this.streamNeighbors()) {
      while (neighbors.length > 0) {
        const chunk = neighbors.splice(0, chunkRowCount)
        const { columns, order } = await this.fetchRows(chunk, storedIds, normalizers)
        const rowBytes = sumBy([...columns.values()], estimateColumnBytes) / chunk.length
        chunkRowCount = Math.min(Math.ceil(MAX_CHUNK_BYTES / rowBytes), 16 * chunkRowCount, MAX_NEIGHBORS)
        for (let start = 0; start < chunk.length; start += MAX_BATCH_ROWS) {
          const rows = order.subarray(start, start + MAX_BATCH_ROWS)
          const distances = Float64Array.from(rows, (_, index) => chunk[start + index].distance)
          const batch = new Map([[DISTANCE_FIELD.id, createDistanceColumn(distances)]])
          for (const [id, column] of columns) batch.set(id, takeRows(column, rows, this.leaves.get(id) as Leaf))
          this.stats.rows += rows.length
          yield { rowCount: rows.length, columns: batch }
        }
      }
    }
  }

  private async *streamNeighbors(): AsyncGenerator<Neighbor[]> {
    this.candidates = await this.listCandidateFiles()
    let previous: Neighbor | undefined
    for (let remainingCount = this.request.limit; remainingCount > 0; remainingCount -= MAX_NEIGHBORS) {
      const set = new NeighborSet(Math.min(remainingCount, MAX_NEIGHBORS), this.near.radius, previous)
      await this.searchTable(set)
      const neighbors = set.listNearestFirst()
      previous = neighbors[MAX_NEIGHBORS - 1]
      yield neighbors
      if (!previous) return
    }
  }

  /** Returns a distance that no row of `summary` is closer than, or undefined if none of its rows has a distance. */
  private boundDistance(summary: GeometrySummary | undefined): number | undefined {
    if (!summary || !this.request.prune) return 0
    // Infinite bounds give NaN.
    return summary.bbox && (this.near.metric.boundDistance(summary.bbox) || 0)
  }

  private async searchTable(set: NeighborSet): Promise<void> {
    const { column } = this.near
    const bboxIndex = this.view.geometry.indexOf(column)
    const files = this.candidates
      .map(({ entry }, fileIndex) => {
        const bbox = entry.bboxes[bboxIndex]
        return { entry, fileIndex, distance: this.boundDistance(bbox && { bbox, isComplete: false }) as number }
      })
      .filter(({ distance }) => distance <= set.maxDistance)
      .sort((a, b) => a.distance - b.distance)
    const openedFiles = openFiles(
      this.storage,
      this.view,
      files.map(({ entry }) => entry),
    )
    const queue = new TinyQueue<Region>([], (a, b) => a.distance - b.distance)
    const searchQueueUpTo = async (distance: number): Promise<void> => {
      while (queue.length > 0 && (queue.peek() as Region).distance <= Math.min(distance, set.maxDistance)) {
        const { fileIndex, rowGroupIndex } = queue.pop() as Region
        const scan = await this.openScan(fileIndex)
        await this.trackRead(scan, this.searchRowGroup(scan, fileIndex, rowGroupIndex, set))
      }
    }
    for (const { fileIndex, distance: fileDistance } of files) {
      await searchQueueUpTo(fileDistance)
      if (fileDistance > set.maxDistance) return
      const { file, pruner } = await this.openScan(fileIndex, (await openedFiles.next()).value)
      file.parquet.rowGroups.forEach((rowGroup, rowGroupIndex) => {
        const distance = this.boundDistance(pruner?.summarizeGeometry(column, rowGroup))
        if (distance !== undefined && distance <= set.maxDistance) queue.push({ distance, fileIndex, rowGroupIndex })
      })
    }
    await searchQueueUpTo(Number.POSITIVE_INFINITY)
  }

  private async openScan(fileIndex: number, prefetched?: OpenFile): Promise<FileScan> {
    const cached = this.openScans.get(fileIndex)
    if (cached) return cached
    const candidate = this.candidates[fileIndex]
    const opened = prefetched ?? (await openFile(this.storage, this.view, candidate.entry))
    const isFirstVisit = !this.visitedFiles.has(fileIndex)
    this.visitedFiles.add(fileIndex)
    if (isFirstVisit) this.stats.rowGroupsSkipped += opened.file.parquet.rowGroups.length
    const scan = await this.trackRead(opened, this.startFileScan(opened, candidate, isFirstVisit, this.near.column))
    this.openScans.set(fileIndex, scan)
    return scan
  }

  /** Searches the nearest pages of a row group, and then those that the neighbors found there do not rule out. */
  private async searchRowGroup(
    scan: FileScan,
    fileIndex: number,
    rowGroupIndex: number,
    set: NeighborSet,
  ): Promise<void> {
    const { pruner, file } = scan
    const rowGroup = file.parquet.rowGroups[rowGroupIndex]
    const filter = pruner?.reduceRowGroup(scan.filter, rowGroup) ?? scan.filter
    if (filter === false) return
    const key = `${fileIndex}.${rowGroupIndex}`
    const isFirstVisit = !this.visitedRowGroups.has(key)
    this.visitedRowGroups.add(key)
    if (isFirstVisit) this.stats.rowGroupsRead++
    if (isFirstVisit) this.stats.rowGroupsSkipped--

    const wholeRowGroup = [{ start: 0, end: rowGroup.rowCount, bounds: undefined }]
    const spans = joinRanges((await pruner?.readSpans(filter, rowGroup)) ?? wholeRowGroup)
    const pages = ((await pruner?.readGeometryPages(this.near.column, rowGroup)) ?? wholeRowGroup)
      .flatMap(({ start, end, bounds }) => {
        const distance = this.boundDistance(bounds)
        return distance === undefined ? [] : [{ start, end, distance }]
      })
      .sort((a, b) => a.distance - b.distance)
    let seedCount = 0
    if (set.maxDistance === this.near.radius && set.capacity < rowGroup.rowCount) {
      for (let rowCount = 0; seedCount < pages.length && rowCount < set.capacity; seedCount++)
        rowCount += pages[seedCount].end - pages[seedCount].start
    }
    const onInvalid = isFirstVisit ? scan.onInvalid : () => {}
    for (const group of [pages.slice(0, seedCount), pages.slice(seedCount)]) {
      const nearPages = group.filter(({ distance }) => distance <= set.maxDistance).sort((a, b) => a.start - b.start)
      const ranges = intersectRanges(joinRanges(nearPages), spans)
      await this.searchRanges({ ...scan, onInvalid, filter }, rowGroup, ranges, set, (distance, row) =>
        set.add({ distance, fileIndex, rowGroupIndex, row }),
      )
    }
  }

  private async searchRanges(
    scan: FileScan,
    rowGroup: RowGroup,
    ranges: RowRange[],
    set: NeighborSet,
    addRow: (distance: number, row: number) => void,
  ): Promise<void> {
    const fieldIds = [this.near.column.fieldId, ...listFilterFieldIds(scan.filter)]
    for await (const batch of readRanges({ file: scan.file, rowGroup }, fieldIds, ranges)) {
      this.measureRows(batch, await computeMatchMask(batch, scan), scan, set, addRow)
    }
  }

  /** Calls `addRow` for each row in `keep` that is within `set.maxDistance`. Null, empty and invalid values are not. */
  private measureRows(
    batch: Batch,
    keep: Uint8Array,
    { onInvalid }: FileScan,
    set: NeighborSet,
    addRow: (distance: number, row: number) => void,
  ): void {
    const { column, metric, model } = this.near
    const { encoding, edges, orientation, fieldId } = column
    const scanner = createColumnScanner(encoding, { edges, orientation })
    const flat = new FlatGeometry()
    const parser = createColumnScanner(encoding, { flat })
    const cursor = new ByteArrayCursor(batch.columns.get(fieldId) as Column, (this.leaves.get(fieldId) as Leaf).maxDef)
    while (cursor.next()) {
      if (cursor.isNull || !keep[cursor.entry]) continue
      const { bytes, start, end, entry } = cursor
      if (!scanner.scan(bytes, start, end)) {
        onInvalid(column, batch.firstRow + entry, scanner.problem, bytes.subarray(start, end))
        continue
      }
      if (Number.isNaN(scanner.xmin) || metric.isBeyond(scanner, set.maxDistance)) continue
      const isPoint = scanner.typeCode % 1000 === POINT
      if (!isPoint) parser.scan(bytes, start, end)
      const distance = isPoint
        ? metric.measurePoint(scanner.xmin, scanner.ymin)
        : measureDistance(metric, splitIntoParts(flat), column, model)
      if (distance <= set.maxDistance && Number.isFinite(distance)) addRow(distance, batch.firstRow + entry)
    }
  }

  /** Reads `fieldIds` of `neighbors` in storage order. `order` has the index in `columns` of each neighbor. */
  private async fetchRows(
    neighbors: Neighbor[],
    fieldIds: number[],
    normalizers: GeometryNormalizer[],
  ): Promise<{ columns: Map<number, Column>; order: Int32Array }> {
    const ranks = Int32Array.from(neighbors.keys()).sort(
      (a, b) => neighbors[a].fileIndex - neighbors[b].fileIndex || neighbors[a].row - neighbors[b].row,
    )
    const order = new Int32Array(neighbors.length)
    const parts = new Map(fieldIds.map((id): [number, Column[]] => [id, []]))
    for (let index = 0; index < ranks.length; ) {
      const { fileIndex, rowGroupIndex } = neighbors[ranks[index]]
      const positions: number[] = []
      for (; index < ranks.length; index++) {
        const neighbor = neighbors[ranks[index]]
        if (neighbor.fileIndex !== fileIndex || neighbor.rowGroupIndex !== rowGroupIndex) break
        order[ranks[index]] = index
        positions.push(neighbor.row)
      }
      const scan = await this.openScan(fileIndex)
      const source = { file: scan.file, rowGroup: scan.file.parquet.rowGroups[rowGroupIndex], leaves: this.leaves }
      const collectParts = async (): Promise<void> => {
        for await (const matches of readPositions(source, fieldIds, positions)) {
          // A dictionary is dropped, so that a chunk does not hold one for each row group.
          for (const [id, column] of this.normalizeMatches(matches, scan, normalizers).columns)
            parts.get(id)?.push({ ...column, values: toDirectValues(column.values) })
        }
      }
      await this.trackRead(scan, collectParts())
    }
    return { columns: new Map(Array.from(parts, ([id, columns]) => [id, concatColumns(columns)])), order }
  }
}

function createDistanceColumn(distances: Float64Array): Column {
  const count = distances.length
  const values = { kind: 'fixed', count, width: 8, bytes: asUint8Array(distances) } as const
  return { rowCount: count, entryCount: count, rep: undefined, def: 0, values }
}
