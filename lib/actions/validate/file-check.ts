import { ConflictError, RejectedError, type SerializedError, serializeError } from '../../common/errors.js'
import { MiB } from '../../common/units.js'
import { type DataFileReader, openDataFile } from '../../data/read/data-file-reader.js'
import { readOpaqueColumns } from '../../data/read/opaque-columns.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { Arena } from '../../parquet/arena.js'
import type { FileSplit } from '../../scan/file-splits.js'
import type { SnapshotFile } from '../../scan/snapshot-files.js'
import type { TableView } from '../../scan/table-view.js'
import type { Storage } from '../../storage/storage.js'
import { defineStreamJob } from '../../threads/ordered-stream.js'
import { formatFieldPath } from '../../types/type.js'
import { findStatisticsViolation, type ManifestStatistics } from './column-bounds.js'
import { GeometryCheck, type SridCounts } from './geometry-check.js'
import { ViolationList, type Violations } from './violations.js'

const ARENA_BYTES = 32 * MiB

export interface FileCheckInput {
  /** Its `files` are those to check. */
  view: TableView
  /** For each of `view.files`. */
  statistics: ManifestStatistics[]
  tasks: FileSplit[][]
  maxListed: number
}

export interface SplitResult {
  split: FileSplit
  violations: Violations
  /** For each geometry column. */
  sridCounts: SridCounts[]
  /** Live rows that could be read. */
  rowCount: number
  /** Why the file could not be read to the end of the split. */
  failure?: SerializedError
}

/** Checks splits of data files on one thread. */
class SplitChecker {
  private readonly arena = new Arena(ARENA_BYTES)
  private latestFile: DataFileReader | undefined

  constructor(
    private readonly storage: Storage,
    private readonly input: FileCheckInput,
  ) {}

  /** Returns what is wrong with `split`. Throws an error that says nothing about the file, such as a network failure. */
  async check(split: FileSplit): Promise<SplitResult> {
    const violations = new ViolationList(this.input.maxListed)
    const sridCounts = this.input.view.geometry.map(() => new Map())
    const result: SplitResult = { split, violations, sridCounts, rowCount: 0 }
    try {
      const entry = this.input.view.files[split.fileIndex]
      if (this.latestFile?.task !== entry)
        this.latestFile = await openDataFile(this.storage, entry, this.input.view.target)
      if (split.start === 0) await this.checkWholeFile(entry, this.latestFile, violations)
      await this.checkRows(entry, this.latestFile, violations, result)
    } catch (error) {
      if (!(error instanceof RejectedError || error instanceof ConflictError)) throw error
      result.failure = serializeError(error)
    }
    return result
  }

  private async checkWholeFile(entry: SnapshotFile, file: DataFileReader, violations: ViolationList): Promise<void> {
    const { target, metadata } = this.input.view
    if (file.parquet.size !== entry.size) {
      const message = `${entry.location} has ${file.parquet.size} bytes, but its manifest entry says ${entry.size}.`
      violations.add({ kind: 'changed-file', file: entry.location, message })
    }
    await readOpaqueColumns(this.storage, entry, file.parquet, { ...target, schema: getCurrentSchema(metadata) })
  }

  private async checkRows(
    entry: SnapshotFile,
    file: DataFileReader,
    violations: ViolationList,
    result: SplitResult,
  ): Promise<void> {
    const { arena, input } = this
    const { view } = input
    const { location } = entry
    const { fileIndex, start, end } = result.split
    const leaves = indexLeavesById(view.target.schema)
    const checks = view.geometry.map(
      (column, index) => new GeometryCheck(view, { entry, file }, column, violations, result.sridCounts[index]),
    )
    for (const rowGroup of file.parquet.rowGroups.filter(({ firstRow }) => start <= firstRow && firstRow < end)) {
      for (const check of checks) await check.startRowGroup(rowGroup)
      arena.used = 0
      for await (const batch of file.readBatches({ rowGroup, fieldIds: [...leaves.keys()], arena })) {
        result.rowCount += batch.keep?.reduce((total, kept) => total + kept, 0) ?? batch.rowCount
        for (const check of checks) check.checkBatch(batch, arena)
        for (const [id, values] of batch.columns) {
          // Inherited row lineage is not in the file, so its statistics do not describe it.
          const leaf = id <= view.metadata['last-column-id'] ? leaves.get(id) : undefined
          const problem = leaf && findStatisticsViolation(input.statistics[fileIndex], leaf, values, arena)
          if (!problem) continue
          const column = formatFieldPath(leaf.fieldPath)
          const message = `Column ${column} of ${location} ${problem}.`
          violations.add({ kind: 'wrong-bounds', file: location, column, message }, `${location} statistics ${id}`)
        }
        arena.used = 0
      }
    }
  }
}

export const VALIDATE_JOB = defineStreamJob<FileCheckInput, SplitResult>('validate', (storage, input) => {
  const checker = new SplitChecker(storage, input)
  return async function* (taskIndex) {
    for (const split of input.tasks[taskIndex]) yield await checker.check(split)
  }
})
