import { ConflictError, deserializeError, type GeobergError, NotFoundError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { formatCrs, getSrid } from '../../geometry/crs.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import { chooseThreadCount, FILES_PER_RUN, splitFiles } from '../../scan/file-splits.js'
import { pinVersions, wrapReadError } from '../../scan/open-files.js'
import type { SnapshotFile } from '../../scan/snapshot-files.js'
import { loadTableView, type TableView } from '../../scan/table-view.js'
import type { Context } from '../../table/context.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getTableSettings } from '../../table/properties.js'
import { findChangedFiles } from '../../table/source-index/file-groups.js'
import { readSourceIndex } from '../../table/source-index/source-index.js'
import { OrderedStream } from '../../threads/ordered-stream.js'
import type { ManifestStatistics } from './column-bounds.js'
import { type SplitResult, VALIDATE_JOB } from './file-check.js'
import { type Violation, type ViolationKind, ViolationList } from './violations.js'

const DEFAULT_MAX_VIOLATIONS = 100

export interface ValidateOptions {
  table: string
  snapshot?: bigint
  /** How many violations of each kind are listed. All are counted. Default: 100. */
  maxFaults?: number
  /** The maximum number of threads. Default: one per core, up to 8. */
  workers?: number
}

export interface Validation {
  table: string
  valid: boolean
  files: number
  /** Live rows that could be read. */
  rows: number
  faults: Violation[]
  faultCounts: Partial<Record<ViolationKind, number>>
}

interface ValidationRun {
  context: Context
  view: TableView
  violations: ViolationList
  /** For each geometry column, the number of values by SRID. 0 means no SRID. */
  sridCounts: Map<number, number>[]
  rowCount: number
  fileCount: number
}

/** Reads every column of every file, and checks it against the geometry tags, the source index and all statistics. */
export async function validateTable(context: Context, options: ValidateOptions): Promise<Validation> {
  const view = await loadTableView(context, options.table, options.snapshot)
  const violations = new ViolationList(options.maxFaults ?? DEFAULT_MAX_VIOLATIONS)
  const sridCounts = view.geometry.map(() => new Map())
  const run: ValidationRun = { context, view, violations, sridCounts, rowCount: 0, fileCount: 0 }
  const threadCount = chooseThreadCount(splitFiles(view.files).length, options.workers)
  const stream = new OrderedStream(context.storage, VALIDATE_JOB, threadCount)
  try {
    await pinVersions(context.storage, view, view.files)
    for await (const { files, statistics } of streamFileBatches(run)) {
      const tasks = splitFiles(files)
      const input = { view: { ...view, files }, statistics, tasks, maxListed: violations.maxListed }
      await mergeResults(run, files, stream.run(input, tasks.length))
    }
  } finally {
    await stream.stop()
  }
  if (view.snapshotId === undefined && getTableSettings(view.metadata).syncEnabled) await checkRewrittenSources(run)
  for (const [index, column] of view.geometry.entries()) checkSrids(column, run.sridCounts[index], violations)
  const valid = Object.keys(violations.counts).length === 0
  return {
    table: view.name,
    valid,
    files: run.fileCount,
    rows: run.rowCount,
    faults: violations.listed,
    faultCounts: violations.counts,
  }
}

/** Yields the files of the view with their statistics, a few at a time, since the view omits those to bound its size. */
async function* streamFileBatches({
  context,
  view,
}: ValidationRun): AsyncGenerator<{ files: SnapshotFile[]; statistics: ManifestStatistics[] }> {
  const entries = new Map(view.files.map((entry) => [entry.location, entry]))
  const live = streamLiveFiles(context.storage, view.metadata, { snapshotId: view.snapshotId, content: 'data' })
  let batch = { files: [] as SnapshotFile[], statistics: [] as ManifestStatistics[] }
  for await (const { location, rows, nullCounts, lowerBounds, upperBounds } of live) {
    batch.files.push(entries.get(location) as SnapshotFile)
    batch.statistics.push({ rows, nullCounts, lowerBounds, upperBounds })
    if (batch.files.length < FILES_PER_RUN) continue
    yield batch
    batch = { files: [], statistics: [] }
  }
  yield batch
}

/** Adds `results` to `run`. What follows the first failure in a file is ignored. */
async function mergeResults(
  run: ValidationRun,
  files: SnapshotFile[],
  results: AsyncIterable<SplitResult>,
): Promise<void> {
  const { context, view } = run
  let failedFileIndex = -1
  for await (const { split, violations, sridCounts, rowCount, failure } of results) {
    if (split.end === Number.POSITIVE_INFINITY)
      context.onProgress({ step: 'validating files', done: ++run.fileCount, total: view.files.length })
    if (split.fileIndex === failedFileIndex) continue
    run.violations.merge(violations)
    run.rowCount += rowCount
    for (const [index, totals] of run.sridCounts.entries())
      for (const [srid, { count }] of sridCounts[index]) totals.set(srid, (totals.get(srid) ?? 0) + count)
    if (!failure) continue
    failedFileIndex = split.fileIndex
    run.violations.add(toViolation(deserializeError(failure), view, files[split.fileIndex]))
  }
}

/** Returns the violation that `error` shows in `entry`. */
function toViolation(error: GeobergError, view: TableView, entry: SnapshotFile): Violation {
  const kind =
    error instanceof NotFoundError
      ? 'missing-file'
      : error instanceof ConflictError
        ? 'changed-file'
        : 'unreadable-file'
  const { problem, fix } = wrapReadError(error, view, entry) as GeobergError
  return { kind, file: entry.location, message: String(problem), ...(fix && { fix }) }
}

/** Adds a violation for each source file that was changed or removed after it was rewritten. */
async function checkRewrittenSources({ context: { storage }, view, violations }: ValidationRun): Promise<void> {
  const sources = [...((await readSourceIndex(storage, view.metadata))?.sources.values() ?? [])]
  const rewritten = sources.filter(({ group }) => group !== undefined)
  for (const { location } of await findChangedFiles(storage, rewritten)) {
    const [kind, change] = (await storage.stat(location))
      ? (['changed-file', 'changed'] as const)
      : (['missing-file', 'been removed'] as const)
    const message = `The source file ${location} has ${change} since it was rewritten.`
    const fix = buildMessage`Run ${referToJob('sync', { table: view.name })}.`
    violations.add({ kind, file: location, message, fix })
  }
}

function checkSrids(
  { name, crs, encoding }: GeometryColumn,
  counts: Map<number, number>,
  violations: ViolationList,
): void {
  const declaredSrids = [...counts.keys()].filter((srid) => srid !== 0)
  const hasMismatch = crs !== null && declaredSrids.some((srid) => srid !== getSrid(crs))
  // Engines give EWKB without an SRID the SRID 0, and will not compare it with any other.
  if ((encoding === 'ewkb' ? counts.size : declaredSrids.length) <= 1 && !hasMismatch) return
  const found = [...counts].map(
    ([srid, count]) => `${formatCount(count, 'value')} with ${srid ? `SRID ${srid}` : 'none'}`,
  )
  const message = `Column ${name}, whose CRS is ${formatCrs(crs)}, has ${found.join(', ')}.`
  violations.add({ kind: 'mixed-srids', column: name, message })
}
