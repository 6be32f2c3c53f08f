// The library's public names. Each job is registered here under its command's name, with the types of its options.
import { clusterTable } from './actions/cluster/cluster.js'
import type { ClusterOptions as InternalClusterOptions } from './actions/cluster/plan.js'
import { executeSql } from './actions/execute/execute.js'
import { insertRows } from './actions/insert/insert.js'
import { inspectSourceOrTable } from './actions/inspect/inspect.js'
import {
  allowEither,
  allowRecordOf,
  allowValues,
  BIGINT,
  BOOLEAN,
  defineJob,
  ITERABLE,
  NUMBER,
  OBJECT,
  REQUIRED_STRING,
  STRING,
  STRINGS,
} from './actions/job-options.js'
import { cleanTable } from './actions/maintenance/clean.js'
import { detachTable } from './actions/maintenance/detach.js'
import { dropTable } from './actions/maintenance/drop.js'
import { readHistory } from './actions/maintenance/history.js'
import { pauseTable, resumeTable } from './actions/maintenance/pause.js'
import { rollBackTable } from './actions/maintenance/rollback.js'
import { type QueryOptions, queryTable } from './actions/query/query.js'
import { registerTable } from './actions/register/register.js'
import { writeReport } from './actions/report/report.js'
import { SQL_ENGINES } from './actions/sql/dialects.js'
import { buildWindowSql } from './actions/sql/sql.js'
import { type MigrateOptions as InternalMigrateOptions, migrateSource } from './actions/sync/migrate.js'
import { type SyncOptions as InternalSyncOptions, syncTable } from './actions/sync/sync.js'
import { setGeometry as setGeometryColumns } from './actions/tag/set-geometry.js'
import { validateTable } from './actions/validate/validate.js'
import type { RetryOptions } from './pipeline/retry.js'
import { getStatus } from './pipeline/status.js'
import type { Context } from './table/context.js'
import { GEOMETRY_ENCODINGS } from './types/type.js'

export type { ClusterOutcome } from './actions/cluster/cluster.js'
export type { ClusterResult } from './actions/cluster/commit.js'
export { type ConnectOptions, connect } from './actions/connect.js'
export type { ExecuteOptions, StatementResult } from './actions/execute/execute.js'
export type { InsertOptions, InsertResult } from './actions/insert/insert.js'
export type { InspectedColumn, Inspection, InspectOptions } from './actions/inspect/inspect.js'
export type { MigrationPreview, Obstacle } from './actions/inspect/migration-preview.js'
export type { CleanOptions, CleanResult } from './actions/maintenance/clean.js'
export type { DetachOptions, DetachResult } from './actions/maintenance/detach.js'
export type { DropOptions, DropResult } from './actions/maintenance/drop.js'
export type { History, HistoryEntry } from './actions/maintenance/history.js'
export type { PauseOptions } from './actions/maintenance/pause.js'
export type { RollbackOptions, RollbackResult } from './actions/maintenance/rollback.js'
export type { QueryOptions, QueryResult } from './actions/query/query.js'
export type { RegisterOptions } from './actions/register/register.js'
export type { Report, ReportOptions } from './actions/report/report.js'
export type { SqlOptions, SqlResult } from './actions/sql/sql.js'
export type { ConversionReason, ConversionSummary } from './actions/sync/conversion-policy.js'
export type { SyncResult } from './actions/sync/options.js'
export type { TableResult } from './actions/table-result.js'
export type { SetGeometryOptions } from './actions/tag/set-geometry.js'
export type { ValidateOptions, Validation } from './actions/validate/validate.js'
export type { Catalog, CatalogEndpoint, Table } from './catalog/catalog.js'
export type { ErrorCode } from './common/error-codes.js'
export {
  ConflictError,
  CorruptError,
  type ErrorContext,
  GeobergError,
  NotFoundError,
  RejectedError,
  UnknownOutcomeError,
} from './common/errors.js'
export type { EncodeOptions } from './formats/output/registry.js'
export { decodeGeometry, encodeGeometry, type Geometry } from './geometry/codec.js'
export type { Estimate } from './pipeline/cost.js'
export type { RemoteResult } from './pipeline/remote.js'
export type { StatusOptions, TableStatus } from './pipeline/status.js'
export type { QueryRow } from './scan/row-values.js'
export type { QueryStats } from './scan/table-scan.js'
export type { Storage } from './storage/storage.js'
export type { Context, Progress } from './table/context.js'
export { toArrowField, toArrowSchema, toArrowType } from './types/arrow.js'
export { parseGlueType } from './types/glue.js'
export { printGlueType } from './types/glue-printer.js'
export type { Field, GeometryEncoding, Type } from './types/type.js'
export type { RetryOptions }

export type MigrateOptions = Omit<InternalMigrateOptions, 'deferConversion' | 'stagingBytes'>
export type SyncOptions = Omit<InternalSyncOptions, 'deferConversion' | 'stagingBytes'>
export type ClusterOptions = Omit<InternalClusterOptions, 'maxBytes' | 'copy' | 'stagingBytes' | 'previousRewrites'>

const TABLE = { table: REQUIRED_STRING }
const WRITE = { ...TABLE, dryRun: BOOLEAN }
const ENCODINGS = allowRecordOf(allowValues(...GEOMETRY_ENCODINGS, 'none'))
const FILTER = allowEither(STRING, STRINGS)
const REWRITE = {
  rowGroupRows: NUMBER,
  targetFileBytes: NUMBER,
  memoryBytes: NUMBER,
  workers: NUMBER,
  compressionLevel: NUMBER,
}
const STATISTICS = { havasuBounds: BOOLEAN, bboxColumns: BOOLEAN }
const SYNC = {
  ...WRITE,
  ...REWRITE,
  ...STATISTICS,
  geometry: ENCODINGS,
  formatVersion: allowValues(2, 3),
  convert: BOOLEAN,
  points: STRINGS,
  crs: STRING,
  acceptLoss: STRINGS,
  acceptUnversioned: STRINGS,
  allowLakeFormation: BOOLEAN,
  ignorePartitionKeys: STRINGS,
  casts: allowRecordOf(STRING),
  excludeColumns: STRINGS,
  exclude: STRINGS,
  partitionTypes: allowRecordOf(STRING),
  rebuild: BOOLEAN,
  deadline: NUMBER,
}
const CLUSTER = {
  ...WRITE,
  ...REWRITE,
  ...STATISTICS,
  geoparquet: BOOLEAN,
  all: BOOLEAN,
  where: FILTER,
  geometry: STRING,
}

/** Returns the columns of a source or table, and which of them hold geometry. Writes nothing. */
export const inspect = defineJob('inspect', inspectSourceOrTable, { source: REQUIRED_STRING, geometry: ENCODINGS })

/** Creates the target table of a source, or brings it up to date. */
export const migrate = defineJob('migrate', (context, options: MigrateOptions) => migrateSource(context, options), {
  ...SYNC,
  source: REQUIRED_STRING,
  table: STRING,
  cluster: BOOLEAN,
})

/** Brings a target table up to date with its source, or tags the geometry of any other Iceberg table. */
export const sync = defineJob('sync', (context, options: SyncOptions) => syncTable(context, options), SYNC)

/** Adds an existing Iceberg table to the catalog. */
export const register = defineJob('register', registerTable, { ...WRITE, metadataLocation: REQUIRED_STRING })

/** Tags columns as geometry, or untags them, without changing data. */
export const setGeometry = defineJob('setGeometry', setGeometryColumns, {
  ...WRITE,
  geometry: ENCODINGS,
  primary: STRING,
})

/** Makes a target table independent of its source. */
export const detach = defineJob('detach', detachTable, { ...WRITE, ...REWRITE, keepBorrowing: BOOLEAN, sync: BOOLEAN })

/** Rewrites a table's files on this machine, so that each row group has a small bounding box. */
export const cluster = defineJob(
  'cluster',
  (context, options: ClusterOptions) => clusterTable(context, options),
  CLUSTER,
)

/** Returns the rows of one snapshot that match a window and a filter. No data file is read until they are consumed. */
export const query = defineJob('query', (context, options: QueryOptions) => queryTable(context, options), {
  ...TABLE,
  bbox: OBJECT,
  intersects: allowEither(STRING, OBJECT),
  geometry: STRING,
  columns: STRINGS,
  where: FILTER,
  windowCrs: STRING,
  near: OBJECT,
  radius: NUMBER,
  limit: NUMBER,
  snapshot: BIGINT,
  prune: BOOLEAN,
  invalid: allowValues('error', 'null'),
})

/** Appends rows in one commit: all of them or, if any is rejected, none. */
export const insert = defineJob('insert', insertRows, {
  ...WRITE,
  rows: ITERABLE,
  file: STRING,
  stream: ITERABLE,
  geometry: STRING,
  ignoreUnknown: BOOLEAN,
  assumeTableCrs: BOOLEAN,
})

/** Runs Havasu's SQL statements in order, once all have been parsed. Returns the job and the result of each. */
export const execute = defineJob('execute', executeSql, {
  sql: REQUIRED_STRING,
  dryRun: BOOLEAN,
  invalid: allowValues('error', 'null'),
})

/** Reads a whole table and returns its invalid values, changed files and wrong statistics. */
export const validate = defineJob('validate', validateTable, {
  ...TABLE,
  snapshot: BIGINT,
  maxFaults: NUMBER,
  workers: NUMBER,
})

/** Returns SQL with which another engine reads the rows that match a window and a filter, or defines a view. */
export const windowSql = defineJob('windowSql', buildWindowSql, {
  ...TABLE,
  engine: { ...allowValues(...SQL_ENGINES), required: true },
  bbox: OBJECT,
  intersects: allowEither(STRING, OBJECT),
  windowCrs: STRING,
  geometry: STRING,
  where: FILTER,
  view: BOOLEAN,
})

/** Writes an HTML page that compares what a query reads before and after clustering. */
export const report = defineJob('report', writeReport, {
  ...WRITE,
  output: STRING,
  geometry: STRING,
  where: FILTER,
  rowGroupRows: NUMBER,
})

/** Returns a table's snapshots, newest first. */
export const history = defineJob('history', readHistory, TABLE)

/** Makes an earlier snapshot current, and pauses the pipeline for the table. */
export const rollback = defineJob('rollback', rollBackTable, { ...WRITE, snapshot: BIGINT })

/** Makes the pipeline skip a table until `resume`. */
export const pause = defineJob('pause', pauseTable, WRITE)

/** Ends a `pause`, or the pause that follows a `rollback`. */
export const resume = defineJob('resume', resumeTable, WRITE)

/** Expires old snapshots, and removes the files that geoberg wrote and no snapshot needs. */
export const clean = defineJob('clean', cleanTable, { ...WRITE, olderThanMs: NUMBER, graceMs: NUMBER })

/** Removes a table from the catalog, with the files that geoberg wrote for it. */
export const drop = defineJob('drop', dropTable, { ...WRITE, force: BOOLEAN })

/** Returns the state of each table that the pipeline has seen or, without a pipeline, of each table in the catalog. */
export const status = defineJob('status', getStatus, { tables: STRING })

// These jobs load the AWS SDK when they are first called, so that a program that uses local tables does not.

/** Clusters a table on the deployed pipeline, and waits for the execution. */
export const clusterRemote = defineJob(
  'clusterRemote',
  async (context: Context, options: ClusterOptions) =>
    (await import('./pipeline/remote.js')).clusterRemote(context, options),
  CLUSTER,
)

/** Returns the tasks and cost of `clusterRemote`, or undefined if there is nothing to cluster. */
export const estimateRemote = defineJob(
  'estimateRemote',
  async (context: Context, options: ClusterOptions) =>
    (await import('./pipeline/remote.js')).estimateRemote(context, options),
  CLUSTER,
)

/** Makes the pipeline reset a table's failures and check it now. */
export const retry = defineJob(
  'retry',
  async (context: Context, options: RetryOptions) => (await import('./pipeline/retry.js')).retryTable(context, options),
  WRITE,
)
