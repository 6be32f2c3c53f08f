import { mergeInvalidValues } from '../../data/statistics/invalid-values.js'
import type { Part } from '../../formats/output/encoding.js'
import { type EncodeOptions, type FormatName, loadEncoding } from '../../formats/output/registry.js'
import { chooseThreadCount, FILES_PER_RUN, type FileSplit, splitFiles } from '../../scan/file-splits.js'
import { pinVersions } from '../../scan/open-files.js'
import type { OutputLimits } from '../../scan/output-values.js'
import { createProjection } from '../../scan/projection.js'
import type { RowStream } from '../../scan/row-stream.js'
import { type QueryStats, type ScanRequest, TableScan } from '../../scan/table-scan.js'
import type { TableView } from '../../scan/table-view.js'
import { isRoutedStorage } from '../../storage/routed.js'
import type { Storage } from '../../storage/storage.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { defineStreamJob, OrderedStream } from '../../threads/ordered-stream.js'

/** An export of a query's rows, as plain data. */
export interface Export {
  view: TableView
  request: ScanRequest
  columnNames: string[]
  /** As in `RowStream`. */
  geometry: GeometryColumn[]
  format: FormatName
  options: EncodeOptions
}

/** A part of the output, or what one scan has read. */
type ExportItem = Part | { stats: QueryStats }

/** Returns a scan of each run of `splits` that have the same range, so that reading ahead crosses small files. */
function createScans(storage: Storage, { view, request }: Export, splits: FileSplit[]): TableScan[] {
  const runs: FileSplit[][] = []
  for (const split of splits) {
    const run = runs.at(-1)
    if (run?.[0].start === split.start && run[0].end === split.end) run.push(split)
    else runs.push([split])
  }
  return runs.map((run) => {
    const files = run.map(({ fileIndex }) => view.files[fileIndex])
    return new TableScan(storage, { ...view, files }, { ...request, rowGroupRange: run[0] })
  })
}

export const EXPORT_JOB = defineStreamJob<Export & { tasks: FileSplit[][] }, ExportItem>('export', (storage, input) => {
  const { view, geometry, format, options } = input
  const projection = createProjection(view.target.schema, input.columnNames)
  let scans: TableScan[] = []
  const createStream = (limits?: OutputLimits): RowStream => ({
    table: view.name,
    schema: projection.schema,
    geometry,
    async *readBatches(arena) {
      for (const scan of scans) {
        for await (const { rowCount, columns } of scan.readMatches(projection.fieldIds, limits, arena))
          yield { rowCount, columns: projection.apply(columns) }
      }
    },
  })
  // The encoding that writes the file gives the warnings.
  const encoding = loadEncoding(createStream, format, { ...options, onWarning() {} })
  return async function* (taskIndex) {
    scans = createScans(storage, input, input.tasks[taskIndex])
    yield* (await encoding).encodeParts()
    for (const { stats } of scans) yield { stats }
  }
})

/** Returns the number of threads for `job`. Only a large export without a filter or a limit has more than one. */
export function countExportThreads(storage: Storage, { view, request, format, options }: Export): number {
  const isWholeTable = request.filter === true && request.limit === Number.POSITIVE_INFINITY
  const canSplit = isWholeTable && format !== 'table' && isRoutedStorage(storage)
  // An Arrow task takes half as long as others, so by default a thread needs twice as many to make up for its start.
  const taskWeight = format === 'arrow' && options.workers === undefined ? 0.5 : 1
  return chooseThreadCount(canSplit ? taskWeight * splitFiles(view.files).length : 1, options.workers)
}

function addStats(total: QueryStats, stats: QueryStats): void {
  for (const key of ['rows', 'filesRead', 'rowGroupsRead', 'rowGroupsSkipped', 'bytesRead'] as const)
    total[key] += stats[key]
  if (stats.invalidValues) total.invalidValues = mergeInvalidValues(total.invalidValues, stats.invalidValues)
  if (stats.linearizedValues) total.linearizedValues = (total.linearizedValues ?? 0) + stats.linearizedValues
}

/** Yields the parts of `job` in row order, encoded on `threadCount` threads, and adds what they read to `stats`. */
export async function* encodePartsOnThreads(
  storage: Storage,
  job: Export,
  threadCount: number,
  stats: QueryStats,
): AsyncGenerator<Part> {
  const { view } = job
  const stream = new OrderedStream(storage, EXPORT_JOB, threadCount)
  try {
    await pinVersions(storage, view, view.files)
    for (let start = 0; start < view.files.length; start += FILES_PER_RUN) {
      const files = view.files.slice(start, start + FILES_PER_RUN)
      const tasks = splitFiles(files)
      for await (const item of stream.run({ ...job, view: { ...view, files }, tasks }, tasks.length)) {
        if ('stats' in item) addStats(stats, item.stats)
        else yield item
      }
    }
  } finally {
    await stream.stop()
  }
}
