import { ConflictError, NotFoundError } from '../../common/errors.js'
import { openDataFile } from '../../data/read/data-file-reader.js'
import type { FileScanTask } from '../../data/read/file-scan-task.js'
import { planFiles, UNPINNED } from '../../data/read/plan-files.js'
import {
  getStoredInvalidCount,
  mayContainUnparsedValues,
  scanInvalidValues,
} from '../../data/statistics/find-invalid-values.js'
import { type InvalidOccurrence, InvalidValueCollector } from '../../data/statistics/invalid-values.js'
import type { DataFile, LiveFile } from '../../iceberg/data-file.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { RewriteTarget } from '../../rewrite/types.js'
import type { Storage } from '../../storage/storage.js'
import { getSortedRunId, isManagedDataFile } from '../../table/file-names.js'
import {
  computeValueDigest,
  getInvalidOrigins,
  type InvalidOrigin,
  setInvalidOrigins,
} from '../../table/invalid-origins.js'

/** Keeps the table property small. A value beyond it is reported with its data file and row. */
const MAX_ORIGINS = 100
/** The search runs in the commit step, which on AWS has a time limit. */
const SEARCH_TIMEOUT_MS = 60_000

export interface FileGroupRewrite {
  replaced: FileScanTask[]
  outputFiles: DataFile[]
}

/**
 * Finds the input file and row of the invalid values that `rewrites` copied. A rewrite does not carry row positions,
 * so this reads the geometry columns of a file group again, but only if its output files count an invalid value.
 */
export async function findInvalidOrigins(
  storage: Storage,
  metadata: TableMetadata,
  target: RewriteTarget,
  rewrites: FileGroupRewrite[],
): Promise<InvalidOrigin[]> {
  const { geometry, tableUuid } = target
  const deadline = Date.now() + SEARCH_TIMEOUT_MS
  const collector = new InvalidValueCollector(metadata)
  const origins: InvalidOrigin[] = []
  const isExhausted = (): boolean => origins.length >= MAX_ORIGINS || Date.now() > deadline
  for (const { replaced, outputFiles } of rewrites) {
    let remainingCount = 0
    for (const outputFile of outputFiles) {
      if (isExhausted() || !mayContainUnparsedValues(outputFile, geometry)) continue
      const [{ task }] = await planFiles(storage, metadata, {
        entries: [outputFile as LiveFile],
        ignoreDeletes: true,
        versions: UNPINNED,
      })
      const file = await openDataFile(storage, task, target)
      remainingCount += getStoredInvalidCount(file, geometry) ?? 0
    }
    const addOrigin = (occurrence: InvalidOccurrence): void => {
      remainingCount--
      if (origins.length >= MAX_ORIGINS) return
      const { file, row, problem } = collector.traceOrigin(occurrence)
      // A file that geoberg wrote is no origin: this rewrite replaces it.
      if (isManagedDataFile(tableUuid, file)) return
      const run = getSortedRunId(tableUuid, outputFiles[0].location) as string
      origins.push({
        run,
        fieldId: occurrence.column.fieldId,
        digest: computeValueDigest(occurrence.value),
        file,
        row,
        problem,
      })
    }
    const isDone = (): boolean => remainingCount <= 0 || isExhausted()
    try {
      for (const input of replaced) {
        if (isDone()) break
        await scanInvalidValues(await openDataFile(storage, input, target), target, geometry, addOrigin, isDone)
      }
    } catch (error) {
      // The commit discards a file group whose input has changed.
      if (!(error instanceof ConflictError || error instanceof NotFoundError)) throw error
    }
  }
  return origins
}

/** Adds `origins` to those that `metadata` records, and removes all whose run has no live file. */
export async function updateInvalidOrigins(
  storage: Storage,
  metadata: TableMetadata,
  origins: InvalidOrigin[],
): Promise<TableMetadata> {
  const allOrigins = [...getInvalidOrigins(metadata), ...origins]
  if (allOrigins.length === 0) return metadata
  const liveRuns = new Set<string | undefined>()
  for await (const { location } of streamLiveFiles(storage, metadata, { content: 'data', statistics: false })) {
    liveRuns.add(getSortedRunId(metadata['table-uuid'], location))
  }
  return setInvalidOrigins(metadata, allOrigins.filter(({ run }) => liveRuns.has(run)).slice(0, MAX_ORIGINS))
}
