import { mapConcurrently } from '../common/concurrency.js'
import { ConflictError, CorruptError, NotFoundError } from '../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../common/message.js'
import { readAhead } from '../common/read-ahead.js'
import type { RowRange } from '../data/read/batch.js'
import { indexLeavesById } from '../data/read/read-target.js'
import { collectStoredInvalidValues, getStoredInvalidCount } from '../data/statistics/find-invalid-values.js'
import { type InvalidOccurrence, InvalidValueCollector, type InvalidValues } from '../data/statistics/invalid-values.js'
import { type Filter, listSpatialPredicates } from '../expressions/bound-tree.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import type { Arena } from '../parquet/arena.js'
import type { Column } from '../parquet/column.js'
import type { Leaf } from '../parquet/schema.js'
import { matchesVersion } from '../storage/content-version.js'
import type { Storage } from '../storage/storage.js'
import { isManagedDataFile } from '../table/file-names.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { getTableSettings } from '../table/properties.js'
import { type CandidateFile, pruneFiles } from './file-pruning.js'
import { getReadAheadCount, type OpenFile, openFiles, pinVersions, wrapReadError } from './open-files.js'
import { GeometryNormalizer, type OutputLimits } from './output-values.js'
import { FilePruner } from './prune.js'
import type { RowFilter } from './row-filter.js'
import { type ColumnBatch, countMatches, type Matches, type RowGroupScan, readMatches } from './row-group-scan.js'
import type { SnapshotFile } from './snapshot-files.js'
import type { TableView } from './table-view.js'

const REMOTE_ROW_GROUPS_AHEAD = 6
const CONCURRENT_STATS = 32

export interface ScanRequest {
  filter: Filter
  limit: number
  /** Whether statistics and partition values may be used to skip data. */
  prune: boolean
  /** How a selected value that is not valid geometry is handled. */
  invalid: 'error' | 'null'
  /** Limits the scan to the row groups that start in this range of each file's rows, for one part of a larger scan. */
  rowGroupRange?: RowRange
}

/** What a query has read and skipped so far. */
export interface QueryStats {
  rows: number
  /** Data files in the snapshot, and their size. */
  files: number
  bytes: number
  /** Files that were opened, if only for their footer. */
  filesRead: number
  /** Row groups of those files that statistics could not rule out, and those that they could. */
  rowGroupsRead: number
  rowGroupsSkipped: number
  /** Bytes fetched from data files, excluding those cached by an earlier query. */
  bytesRead: number
  /** Invalid values in the data that the window did not prune, and those exported as null. Absent if there are none. */
  invalidValues?: InvalidValues
  /** Values whose curve types were exported as line segments. Absent if there are none. */
  linearizedValues?: number
}

/** An open data file, with the filter that its manifest entry leaves to be tested. */
export interface FileScan extends OpenFile, RowFilter {
  /** Absent if statistics may not be used. */
  pruner?: FilePruner
}

type CandidateRowGroup = FileScan & Omit<RowGroupScan, 'spans'>

/** Scans the rows of a snapshot that match a request, once. */
export class TableScan {
  readonly stats: QueryStats
  protected readonly leaves: Map<number, Leaf>
  private readonly invalidValues: InvalidValueCollector
  /** Bytes of each open file that are already in `stats`. */
  private readonly countedBytes = new WeakMap<object, number>()

  constructor(
    protected readonly storage: Storage,
    protected readonly view: TableView,
    protected readonly request: ScanRequest,
  ) {
    const bytes = view.files.reduce((total, { size }) => total + size, 0)
    const files = view.files.length
    this.stats = { rows: 0, files, bytes, filesRead: 0, rowGroupsRead: 0, rowGroupsSkipped: 0, bytesRead: 0 }
    this.leaves = indexLeavesById(view.target.schema)
    this.invalidValues = new InvalidValueCollector(view.metadata)
  }

  async count(): Promise<number> {
    const { stats, request } = this
    const filesToRead: CandidateFile[] = []
    const files = await this.listCandidateFiles()
    const withoutWindow = files.filter(({ filter }) => listSpatialPredicates(filter).length === 0)
    if (request.limit > 0) await this.assertInPlaceFilesUnchanged(withoutWindow.map(({ entry }) => entry))
    for (const file of files) {
      if (request.prune && file.filter === true && file.entry.deletes.length === 0) stats.rows += file.entry.rows
      else filesToRead.push(file)
    }
    const counts = this.scanRowGroups(filesToRead, (scan) => countMatches(scan, this.getRemainingRowCount()))
    if (this.getRemainingRowCount() > 0) {
      for await (const { result } of counts) {
        stats.rows += result
        if (this.getRemainingRowCount() <= 0) break
      }
    }
    stats.rows = Math.min(stats.rows, request.limit)
    return stats.rows
  }

  /**
   * Yields the matching rows. Every geometry value is valid in its column's encoding, and within `limits`.
   * `arena` is as in `RowStream.readBatches`.
   */
  async *readMatches(fieldIds: number[], limits: OutputLimits = {}, arena?: Arena): AsyncGenerator<ColumnBatch> {
    if (this.getRemainingRowCount() === 0) return
    const normalizers = this.createNormalizers(fieldIds, limits)
    const files = await this.listCandidateFiles()
    // A batch that is read ahead would not survive a reset of the arena.
    const safeArena = this.getConcurrency(files) === 1 ? arena : undefined
    const scans = this.scanRowGroups(files, async (scan) => {
      const rest = readMatches(scan, fieldIds, this.getRemainingRowCount(), safeArena)
      return { first: await rest.next(), rest }
    })
    for await (const { candidate, result } of scans) {
      for (let next = result.first; !next.done; next = await this.trackRead(candidate, result.rest.next())) {
        const matches = this.normalizeMatches(next.value, candidate, normalizers)
        this.stats.rows += matches.rowCount
        yield matches
      }
      if (this.getRemainingRowCount() === 0) return
    }
  }

  /** Returns the files whose manifest entries allow a matching row. */
  async listCandidateFiles(): Promise<CandidateFile[]> {
    const { filter, prune } = this.request
    return prune ? pruneFiles(this.storage, this.view, filter) : this.view.files.map((entry) => ({ entry, filter }))
  }

  protected createNormalizers(fieldIds: number[], limits: OutputLimits): GeometryNormalizer[] {
    return this.view.geometry
      .filter(({ fieldId }) => fieldIds.includes(fieldId))
      .map((column) => new GeometryNormalizer(column, (this.leaves.get(column.fieldId) as Leaf).maxDef, limits))
  }

  /**
   * Loads the bounds of the geometry columns that are tested, and of `orderColumn`. On the first visit, it counts the
   * file and, if geoberg wrote it, the invalid values in its footer, since pruning skips their rows. Other invalid
   * values are counted as they are tested.
   */
  protected async startFileScan(
    { entry, file }: OpenFile,
    { filter, getMetrics }: CandidateFile,
    isFirstVisit: boolean,
    orderColumn?: GeometryColumn,
  ): Promise<FileScan> {
    const { view, invalidValues } = this
    const { location } = entry
    const tableUuid = view.metadata['table-uuid']
    const countedColumns = new Set<GeometryColumn>()
    const onInvalid: RowFilter['onInvalid'] = (column, row, problem, value) => {
      if (!countedColumns.has(column)) this.countInvalid({ location, row, column, problem, value })
    }
    if (isFirstVisit) this.stats.filesRead++
    if (!this.request.prune) return { entry, file, filter, onInvalid }

    const pruner = new FilePruner(file, tableUuid, getMetrics)
    const predicates = listSpatialPredicates(filter)
    const intersectsWindow = (bbox: BoundingBox): boolean => predicates.some(({ window }) => window.mayIntersect(bbox))
    for (const column of new Set([...predicates.map(({ column }) => column), ...(orderColumn ? [orderColumn] : [])])) {
      await pruner.loadGeometry(column, column === orderColumn ? {} : { intersectsWindow })
      if (!isManagedDataFile(tableUuid, location) || getStoredInvalidCount(file, [column]) === undefined) continue
      countedColumns.add(column)
      if (isFirstVisit) await collectStoredInvalidValues(file, view.target, column, invalidValues)
      if (invalidValues.result.count > 0) this.stats.invalidValues = invalidValues.result
    }
    return { entry, file, filter, onInvalid, pruner }
  }

  private getRemainingRowCount(): number {
    return this.request.limit - this.stats.rows
  }

  /** Returns how many reads may overlap. With a limit none do, since each needs the remaining row count. */
  private getConcurrency(files: CandidateFile[]): number {
    const entries = files.map(({ entry }) => entry)
    return Number.isFinite(this.request.limit) ? 1 : getReadAheadCount(entries, REMOTE_ROW_GROUPS_AHEAD)
  }

  /** Yields the result of `start` for each candidate row group. */
  private scanRowGroups<Result>(
    files: CandidateFile[],
    start: (scan: RowGroupScan) => Promise<Result>,
  ): AsyncGenerator<{ candidate: CandidateRowGroup; result: Result }> {
    const startScan = async (candidate: CandidateRowGroup): Promise<Result> => {
      const { pruner, filter, rowGroup } = candidate
      const wholeRowGroup = { start: 0, end: rowGroup.rowCount, isAllMatching: filter === true }
      return start({ ...candidate, spans: (await pruner?.readSpans(filter, rowGroup)) ?? [wholeRowGroup] })
    }
    return readAhead(this.streamCandidates(files), this.getConcurrency(files), async (candidate) => {
      this.stats.rowGroupsRead++
      return { candidate, result: await this.trackRead(candidate, startScan(candidate)) }
    })
  }

  private async *streamCandidates(files: CandidateFile[]): AsyncGenerator<CandidateRowGroup> {
    const { start = 0, end = Number.POSITIVE_INFINITY } = this.request.rowGroupRange ?? {}
    const candidates = new Map(files.map((file) => [file.entry, file]))
    // Checking a covering reads from the file, so it overlaps for several files.
    const scans = readAhead(
      openFiles(this.storage, this.view, [...candidates.keys()]),
      this.getConcurrency(files),
      (opened) =>
        this.trackRead(opened, this.startFileScan(opened, candidates.get(opened.entry) as CandidateFile, start === 0)),
    )
    for await (const scan of scans) {
      const rowGroups: CandidateRowGroup[] = []
      for (const rowGroup of scan.file.parquet.rowGroups) {
        if (rowGroup.firstRow < start || rowGroup.firstRow >= end) continue
        const filter = scan.pruner?.reduceRowGroup(scan.filter, rowGroup) ?? scan.filter
        if (filter === false) this.stats.rowGroupsSkipped++
        else rowGroups.push({ ...scan, filter, rowGroup, leaves: this.leaves })
      }
      yield* rowGroups
    }
  }

  protected async trackRead<Result>(opened: OpenFile, pendingRead: Promise<Result>): Promise<Result> {
    try {
      return await pendingRead
    } catch (error) {
      throw wrapReadError(error, this.view, opened.entry)
    } finally {
      this.countBytes(opened)
    }
  }

  private countBytes({ file: { parquet } }: OpenFile): void {
    this.stats.bytesRead += parquet.bytesRead - (this.countedBytes.get(parquet) ?? 0)
    this.countedBytes.set(parquet, parquet.bytesRead)
  }

  /**
   * Throws if an in-place file of `files` has changed or is missing, which a count from manifests or cached footers
   * would not detect.
   */
  private async assertInPlaceFilesUnchanged(files: SnapshotFile[]): Promise<void> {
    const { storage, view } = this
    if (getTableSettings(view.metadata).source === undefined) return
    const inPlaceFiles = files.filter(({ location }) => !isManagedDataFile(view.metadata['table-uuid'], location))
    await pinVersions(storage, view, inPlaceFiles)
    await mapConcurrently(inPlaceFiles, CONCURRENT_STATS, async (file) => {
      const { location, version } = file
      const stored = await storage.stat(location)
      if (!stored)
        throw wrapReadError(
          new NotFoundError('FILE_NOT_FOUND', `${location} does not exist.`, { file: location }),
          view,
          file,
        )
      if (version && !(await matchesVersion(storage, stored, version)))
        throw wrapReadError(
          new ConflictError('FILE_CHANGED', `${location} has changed.`, { file: location }),
          view,
          file,
        )
    })
  }

  protected normalizeMatches(matches: Matches, { entry }: OpenFile, normalizers: GeometryNormalizer[]): Matches {
    const columns = new Map(matches.columns)
    let linearizedCount = 0
    for (const normalizer of normalizers) {
      const { column } = normalizer
      const normalized = normalizer.normalize(columns.get(column.fieldId) as Column, (index, problem, value) => {
        const occurrence = { location: entry.location, row: matches.getFileRow(index), column, problem, value }
        if (this.request.invalid === 'error') throw this.createInvalidValueError(occurrence)
        this.countInvalid(occurrence)
      })
      columns.set(column.fieldId, normalized)
      linearizedCount += normalizer.linearizedCount
    }
    if (linearizedCount > 0) this.stats.linearizedValues = linearizedCount
    return { ...matches, columns }
  }

  private countInvalid(occurrence: InvalidOccurrence): void {
    this.invalidValues.add(occurrence)
    this.stats.invalidValues = this.invalidValues.result
  }

  /** Returns the error for reading an invalid value from a geometry column, which Havasu requires. */
  private createInvalidValueError(occurrence: InvalidOccurrence): CorruptError {
    const { name, encoding, native } = occurrence.column
    const { file, row, problem } = this.invalidValues.traceOrigin(occurrence)
    const table = this.view.name
    const untag = buildMessage`, or read it as plain values after ${referToJob('setGeometry', { table, geometry: { [name]: 'none' } })}`
    return new CorruptError(
      'INVALID_GEOMETRY',
      `Column ${name} of ${file}, row ${row}, is not valid ${encoding}: ${problem}.`,
      {
        table,
        file,
        column: name,
        row,
        fix: buildMessage`${referToJob('validate', { table })} lists all such values. Export them as null with ${referToOption('invalid', 'null')}, or leave the column out with ${referToOption('columns')}${native ? '' : untag}.`,
      },
    )
  }
}
