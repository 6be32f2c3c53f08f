import { sumBy } from '../../common/collections.js'
import { mapConcurrently } from '../../common/concurrency.js'
import { RejectedError } from '../../common/errors.js'
import { formatCount } from '../../common/units.js'
import { listLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { Storage } from '../../storage/storage.js'
import { openDataFile } from './data-file-reader.js'
import { loadDeletes } from './deletes.js'
import type { FileScanTask } from './file-scan-task.js'
import { planFiles, UNPINNED } from './plan-files.js'
import { getReadTarget, type ReadTarget } from './read-target.js'

const CONCURRENT_FILES = 8
/** These limits keep the row count of a metadata-only job from scanning a large table. */
const MAX_ROWS_READ = 5_000_000
const MAX_FILES_READ = 2000

const countMaskedRows = (keep: Uint8Array | undefined): number =>
  keep ? keep.length - keep.reduce((a, b) => a + b, 0) : 0
const hasEqualityDeletes = (task: FileScanTask): boolean =>
  task.deletes.some(({ content }) => content === 'equality-deletes')

/** Returns the number of deleted rows in the current snapshot. Throws if counting them would exceed the read limits. */
export async function countDeletedRows(storage: Storage, metadata: TableMetadata): Promise<number> {
  const { deletes } = await listLiveFiles(storage, metadata, { content: 'deletes' })
  assertWithinLimits(deletes)
  const files = await planFiles(storage, metadata, { versions: UNPINNED })
  const tasks = files.map(({ task }) => task).filter((task) => task.deletes.length > 0)
  assertWithinLimits([...deletes, ...tasks.filter(hasEqualityDeletes)])
  const target = getReadTarget(metadata)
  const counts = await mapConcurrently(tasks, CONCURRENT_FILES, (task) => countDeletedRowsInFile(storage, task, target))
  return sumBy(counts, (count) => count)
}

function assertWithinLimits(files: { rows: number }[]): void {
  const rowCount = sumBy(files, ({ rows }) => rows)
  if (files.length <= MAX_FILES_READ && rowCount <= MAX_ROWS_READ) return
  throw new RejectedError(
    'LIMIT_EXCEEDED',
    `Applying its deletes would read ${formatCount(rowCount, 'row')} in ${formatCount(files.length, 'file')}, and the limits are ${formatCount(MAX_ROWS_READ, 'row')} and ${formatCount(MAX_FILES_READ, 'file')}.`,
  )
}

async function countDeletedRowsInFile(storage: Storage, task: FileScanTask, target: ReadTarget): Promise<number> {
  if (!hasEqualityDeletes(task)) {
    return countMaskedRows(
      (await loadDeletes(storage, task, target)).computeKeepMask({
        firstRow: 0,
        rowCount: task.rows,
        columns: new Map(),
      }),
    )
  }
  const file = await openDataFile(storage, task, target)
  let deletedCount = 0
  for (const rowGroup of file.parquet.rowGroups) {
    for await (const { keep } of file.readBatches({ rowGroup, fieldIds: [] })) deletedCount += countMaskedRows(keep)
  }
  return deletedCount
}
