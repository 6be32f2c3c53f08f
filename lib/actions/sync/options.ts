import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { type RequestedRewriteOptions, type RewriteOptions, validateRewriteOptions } from '../../rewrite/options.js'
import type { TableResult } from '../table-result.js'
import type { ConversionSummary } from './conversion-policy.js'
import type { GeometryOverrides } from './ingestion/ingestion.js'
import { type IngestionOptions, LOSSES } from './ingestion/settings.js'
import type { IngestionCounts } from './pending-commit.js'
import { parseCrsOption } from './schema/native-type.js'
import type { OmittedCounts } from './source-listing.js'

/** The `RewriteOptions` apply to conversion and to clustering. */
export interface SyncSourceOptions extends IngestionOptions, Partial<RewriteOptions> {
  /** Encodings by column name, in place of detection. `none` keeps a column from being tagged. */
  geometry?: GeometryOverrides
  /** Default: 2. It cannot change once the table exists. */
  formatVersion?: 2 | 3
  havasuBounds?: boolean
  bboxColumns?: boolean
  /** Ingest the whole source from scratch, discarding rewritten files and what external writers wrote. */
  rebuild?: boolean
  dryRun?: boolean
  /** Epoch milliseconds after which no more footers are read. Those read are stored, and `pending` says to call again. */
  deadline?: number
  /** Store the plan of a conversion and return it as `pending`, for the caller to run and pass to `commitConversion`. */
  deferConversion?: boolean
}

/** The options that a table stores in its properties, whether or not it has a source. */
export type StatisticsOptions = Pick<SyncSourceOptions, 'havasuBounds' | 'bboxColumns'>

/** The options that decide what a sync plans. */
export interface PlanningOptions {
  formatVersion?: 2 | 3
  statistics: StatisticsOptions
  overrides: GeometryOverrides
  rebuild: boolean
  dryRun: boolean
  deadline?: number
}

export interface ConversionOptions {
  rewrite: RequestedRewriteOptions
  deferred: boolean
}

/** Validated `SyncSourceOptions`, grouped by the layer that uses them. */
export interface SyncParameters {
  /** Undefined values keep the table's stored settings. */
  ingestion: IngestionOptions
  planning: PlanningOptions
  conversion: ConversionOptions
  /** Whether the options ask for a converted table, by `convert` or by what only a conversion can give. */
  requestsConversion: boolean
}

/** Validates `options` and groups them by layer. Throws `RejectedError` for a value that is invalid for any table. */
export function parseSyncOptions(options: SyncSourceOptions): SyncParameters {
  const { points, crs, acceptLoss, acceptUnversioned, allowLakeFormation, ignorePartitionKeys } = options
  const { casts, excludeColumns, exclude, partitionTypes } = options
  const { formatVersion, havasuBounds, bboxColumns, geometry, rebuild = false, dryRun = false, deadline } = options
  if (formatVersion !== undefined) assertOneOf('formatVersion', formatVersion, [2, 3])
  for (const loss of acceptLoss ?? []) assertOneOf('acceptLoss', loss, LOSSES)
  if (crs !== undefined) parseCrsOption(crs)
  return {
    ingestion: {
      convert: options.convert,
      points,
      crs,
      acceptLoss,
      acceptUnversioned,
      allowLakeFormation,
      ignorePartitionKeys,
      casts,
      excludeColumns,
      exclude,
      partitionTypes,
    },
    planning: {
      formatVersion,
      statistics: { havasuBounds, bboxColumns },
      overrides: geometry ?? {},
      rebuild,
      dryRun,
      deadline,
    },
    conversion: { rewrite: validateRewriteOptions(options), deferred: options.deferConversion === true },
    requestsConversion: options.convert ?? (points !== undefined || formatVersion === 3),
  }
}

function assertOneOf<Value>(option: string, value: Value, allowed: readonly Value[]): void {
  if (allowed.includes(value)) return
  throw new RejectedError(
    'INVALID_OPTION',
    buildMessage`${referToOption(option)} must be ${allowed.join(' or ')}, got ${JSON.stringify(value)}.`,
  )
}

export type PendingSync = { kind: 'footers'; done: number; total: number } | { kind: 'conversion'; plan: string }

export interface SyncResult extends TableResult {
  /** The table did not exist before. */
  created?: boolean
  /** Absent for a table that has no source to sync. */
  intake?: IngestionCounts
  /** Present if source files are rewritten. */
  conversion?: ConversionSummary
  /** Present if files of the source are left out. */
  omitted?: OmittedCounts
  /** Present if the job is not finished. The table is then unchanged. */
  pending?: PendingSync
}
