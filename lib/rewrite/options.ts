import { availableParallelism } from 'node:os'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { formatSize, GiB, KiB, MiB } from '../common/units.js'
import { isRemote } from '../storage/location.js'

export interface RewriteOptions {
  /** The maximum rows per row group. Default: by the table's size. Wide rows get fewer, to stay within the memory limit. */
  rowGroupRows: number
  targetFileBytes: number
  /** For all workers together. */
  memoryBytes: number
  workers: number
  /** zstd's level. Default: the table's `write.parquet.compression-level`, or 1. */
  compressionLevel?: number
  /** The temporary disk space in which a worker merges its spill, so that reading it takes fewer requests. */
  stagingBytes?: number
}

/** Valid options, before the table's size has given `rowGroupRows` its default. */
export type RequestedRewriteOptions = Omit<RewriteOptions, 'rowGroupRows'> & { rowGroupRows?: number }

/** A small window reads one row group, so their count bounds the gain. Each also costs footer bytes and compression. */
const MIN_ROW_GROUP_COUNT = 64
const MIN_DEFAULT_ROW_GROUP_ROWS = 1024
const MAX_DEFAULT_ROW_GROUP_ROWS = 32_768

const DEFAULT_REWRITE_OPTIONS: Pick<RewriteOptions, 'targetFileBytes' | 'memoryBytes'> = {
  targetFileBytes: 128 * MiB,
  memoryBytes: GiB,
}

const MIN_MEMORY_BYTES = MiB
/** The minimum memory per worker thread that justifies a separate heap and compiled code. */
const WORKER_BYTES = 256 * MiB

function validateInteger(
  name: keyof RewriteOptions,
  value: number,
  min: number,
  max: number,
  formatValue: (limit: number) => string = String,
): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value
  throw new RejectedError(
    'INVALID_OPTION',
    buildMessage`${referToOption(name)} must be from ${formatValue(min)} to ${formatValue(max)}, got ${formatValue(value)}.`,
  )
}

/** Returns `options` with the defaults that hold for any table. Throws `RejectedError` for a value out of range. */
export function validateRewriteOptions(options: Partial<RewriteOptions> = {}): RequestedRewriteOptions {
  const getOption = (name: keyof typeof DEFAULT_REWRITE_OPTIONS): number =>
    options[name] ?? DEFAULT_REWRITE_OPTIONS[name]
  const memoryBytes = validateInteger('memoryBytes', getOption('memoryBytes'), MIN_MEMORY_BYTES, 4096 * GiB, formatSize)
  const defaultWorkers = Math.max(Math.min(availableParallelism(), Math.floor(memoryBytes / WORKER_BYTES)), 1)
  return {
    rowGroupRows:
      options.rowGroupRows === undefined
        ? undefined
        : validateInteger('rowGroupRows', options.rowGroupRows, 1, 2 ** 24),
    targetFileBytes: validateInteger('targetFileBytes', getOption('targetFileBytes'), KiB, 64 * GiB, formatSize),
    memoryBytes,
    workers: validateInteger('workers', options.workers ?? defaultWorkers, 1, 1024),
    stagingBytes: options.stagingBytes,
    compressionLevel:
      options.compressionLevel === undefined
        ? undefined
        : validateInteger('compressionLevel', options.compressionLevel, 1, 22),
  }
}

/** Returns the largest power of two, within the default's limits, that gives a table `MIN_ROW_GROUP_COUNT` row groups. */
function chooseRowGroupRows(tableRowCount: number): number {
  const rowCount = 2 ** Math.floor(Math.log2(Math.max(tableRowCount, 1) / MIN_ROW_GROUP_COUNT))
  return Math.min(Math.max(rowCount, MIN_DEFAULT_ROW_GROUP_ROWS), MAX_DEFAULT_ROW_GROUP_ROWS)
}

/** Returns `options` with every default, for a table of `tableRowCount` rows. */
export function resolveRewriteOptions(
  options: Partial<RewriteOptions> = {},
  tableRowCount = Number.POSITIVE_INFINITY,
): RewriteOptions {
  const requested = validateRewriteOptions(options)
  return { ...requested, rowGroupRows: requested.rowGroupRows ?? chooseRowGroupRows(tableRowCount) }
}

/**
 * Returns the maximum decoded bytes that a worker holds at once. Its memory must also fit a second copy, their encoded
 * form, and the pages that the garbage collector has yet to free.
 */
export function getMaxCellBytes({ memoryBytes, workers }: RequestedRewriteOptions): number {
  return Math.floor(Math.min(memoryBytes / workers / 5, 512 * MiB))
}

/** The maximum cells per file group, since the number of spill reads is scatter tasks times cells. */
export const MAX_CELLS = 1024
/** How much larger than its files a file group is assumed to be in memory, before any footer has been read. */
export const ASSUMED_EXPANSION = 4

/** Returns the maximum size of the input files of one file group. */
export function getMaxGroupBytes(options: RequestedRewriteOptions): number {
  return Math.min((MAX_CELLS * getMaxCellBytes(options)) / ASSUMED_EXPANSION, 100 * GiB)
}

/** Returns the arena's capacity. Only the part that a task touches becomes resident. */
export function getArenaBytes(options: RewriteOptions): number {
  return 3 * getMaxCellBytes(options)
}

/** Returns the preferred size of a cell or batch. Small ones reuse memory; on S3, large ones save requests. */
export function getPreferredCellBytes(spill: string): number {
  return isRemote(spill) ? 512 * MiB : 40 * MiB
}
