import picomatch from 'picomatch'
import { computeClusterBacklog } from '../actions/cluster/backlog.js'
import { describeMissingBboxes } from '../actions/cluster/bbox-coverage.js'
import type { Table } from '../catalog/catalog.js'
import { DirectoryCatalog } from '../catalog/directory.js'
import { describeServiceCompaction, isServiceManaged } from '../catalog/service-managed.js'
import { createCommandLineNotation } from '../common/command-line-notation.js'
import { mapConcurrently } from '../common/concurrency.js'
import type { ErrorCode } from '../common/error-codes.js'
import { describeError, GeobergError, RejectedError } from '../common/errors.js'
import {
  buildMessage,
  type MessageText,
  type Notation,
  referToJob,
  referToOption,
  renderText,
} from '../common/message.js'
import { findInvalidValues } from '../data/statistics/find-invalid-values.js'
import { describeInvalidValues, type InvalidValues } from '../data/statistics/invalid-values.js'
import type { Context } from '../table/context.js'
import { describeDroppedTags, hasHavasuTags } from '../table/dropped-tags.js'
import { getGeometryColumns, reconcileGeometryTags } from '../table/geometry-tags.js'
import { readCurrentLease } from '../table/lease.js'
import { getTableSettings } from '../table/properties.js'
import type { GeometryEncoding } from '../types/type.js'
import { describePause } from './check-outcome.js'
import type { StatusRecord, TableState } from './contract/records.js'
import { getTargetTableName } from './contract/table-names.js'
import { findDeployment } from './deployment.js'
import { listTablesWithStatus, readStatus } from './record-store.js'
import { describeSkippedFiles } from './skipped-files.js'

export interface StatusOptions {
  /** A pattern such as `fleet.*`, for tables or their sources. */
  tables?: string
}

export interface TableStatus {
  /** The Iceberg table if there is one, and otherwise the watched Glue table. */
  table: string
  source?: string
  state: TableState | 'clustering' | 'untagged' | 'unreadable'
  geometry: Record<string, GeometryEncoding>
  /** When the pipeline last found it up to date. Without a pipeline, when it last changed. */
  lastSync?: string
  /** The clustered fraction of its rows, from 0 to 1. */
  clustered?: number
  /** The values of its geometry columns that cannot be parsed. Absent if none were found. */
  invalidValues?: InvalidValues
  /** The source files that the pipeline has rejected, whose rows the table lacks. */
  skippedFiles?: string[]
  /** The cause of `state`, with the suggested fix. */
  reason?: string
  /** The code of the error in `reason`, if it describes one. */
  code?: ErrorCode
  warnings: string[]
}

const CONCURRENT_TABLES = 8

function getTableState(
  { name, metadata }: Table,
  isErased: boolean,
): { state: TableStatus['state']; reason?: MessageText } {
  const { source, syncEnabled: following, paused } = getTableSettings(metadata)
  if (paused) return { state: 'paused', reason: describePause(name, paused) }
  if (getGeometryColumns(metadata).length === 0) {
    return {
      state: 'untagged',
      reason: buildMessage`No column is tagged. ${referToJob('sync', { table: name })} detects geometry, and ${referToJob('setGeometry')} tags a column that was set to none.`,
    }
  }
  if (isErased) {
    return {
      state: 'untagged',
      reason: buildMessage`An external writer's commit erased the tags. ${referToJob('sync', { table: name })} restores them.`,
    }
  }
  return { state: following ? 'following' : source ? 'detached' : 'tagged' }
}

async function describeTable(context: Context, table: Table, notation: Notation): Promise<TableStatus> {
  const { name, metadata } = table
  const { source, syncEnabled: following } = getTableSettings(metadata)
  const columns = getGeometryColumns(metadata)
  const invalidValues = await findInvalidValues(context.storage, metadata)
  const warnings =
    following && context.catalog.isGlue ? await (await import('./optimizers.js')).listOptimizerWarnings(name) : []
  if (invalidValues) warnings.push(renderText(describeInvalidValues(name, invalidValues), notation))
  const backlog = columns.length > 0 ? await computeClusterBacklog(context, table) : undefined
  if (backlog?.withoutBboxCount)
    warnings.push(renderText(describeMissingBboxes(name, backlog.withoutBboxCount), notation))
  const reconciled = reconcileGeometryTags(metadata)
  const isErased = reconciled !== metadata && !context.catalog.isUnchanged?.(table, reconciled)
  if (!isErased && !hasHavasuTags(metadata)) warnings.push(describeDroppedTags(name))
  if (backlog?.clusteredFraction && isServiceManaged(metadata)) warnings.push(describeServiceCompaction(name))
  const { state, reason } = getTableState(table, isErased)
  return {
    table: name,
    source,
    state,
    reason: reason && renderText(reason, notation),
    geometry: Object.fromEntries(columns.map(({ name, encoding }) => [name, encoding])),
    lastSync: new Date(metadata['last-updated-ms']).toISOString(),
    clustered: backlog?.clusteredFraction,
    ...(invalidValues && { invalidValues }),
    warnings,
  }
}

async function readTableStatus(
  context: Context,
  name: string,
  record: StatusRecord | undefined,
  notation: Notation,
): Promise<TableStatus> {
  const recorded = record && { state: record.state, reason: record.reason, code: record.code }
  const emptyStatus = { table: name, geometry: {}, warnings: [] }
  if (recorded && record.state === 'skipped') return { ...emptyStatus, ...recorded }
  try {
    const table = await context.catalog.load(record?.target ?? name)
    if (!table) {
      const reason = context.catalog.isReserved?.(name)
        ? buildMessage`Its name is reserved, but it has not been created. Unless ${referToJob('migrate')} is still running, run it again.`
        : 'It has just been dropped.'
      return {
        ...emptyStatus,
        warnings: record?.warnings ?? [],
        ...(recorded ?? { state: 'unreadable', reason: renderText(reason, notation), code: 'TABLE_NOT_FOUND' }),
      }
    }
    const described = await describeTable(context, table, notation)
    // A pause is reported immediately, before the pipeline's next check.
    const status = described.state === 'paused' ? described : { ...described, ...recorded }
    status.warnings = [
      ...new Set([...status.warnings, ...describeSkippedFiles(record?.skippedFiles), ...(record?.warnings ?? [])]),
    ]
    if (record?.skippedFiles) status.skippedFiles = record.skippedFiles.map(({ location }) => location)
    if (record?.syncedAtMs) status.lastSync = new Date(record.syncedAtMs).toISOString()
    const isClustering =
      status.state !== 'stopped' && (await readCurrentLease(context, table.name))?.operation === 'cluster'
    return isClustering ? { ...status, state: 'clustering', reason: undefined, code: undefined } : status
  } catch (error) {
    if (!(error instanceof GeobergError)) throw error
    return {
      ...emptyStatus,
      state: 'unreadable',
      reason: describeError(error, notation).message,
      code: error.code,
      ...(record?.state === 'stopped' && recorded),
    }
  }
}

/** Returns a stopped entry for each database that `pattern` can match, and each bucket, that is watched but missing. */
async function describeMissingResources(context: Context, pattern: string): Promise<TableStatus[]> {
  const settings = context.catalog.isGlue && (await findDeployment(context))?.settings
  if (!settings) return []
  const databases = settings.databases.filter((database) => picomatch.isMatch(database, pattern.split('.')[0] || '*'))
  const { listMissingResources } = await import('./missing-resources.js')
  const missing = await listMissingResources(context.storage, databases, databases.length > 0 ? settings.sources : [])
  return missing.map(({ name, ...cause }) => ({ table: name, state: 'stopped', geometry: {}, warnings: [], ...cause }))
}

/**
 * Returns the status of every table that the warehouse's pipeline has checked, or without a pipeline, of every Iceberg
 * table in the catalog. Reasons name jobs as shell commands by default, like those that the pipeline stores.
 */
export async function getStatus(
  context: Context,
  { tables = '*' }: StatusOptions = {},
  notation: Notation = createCommandLineNotation(),
): Promise<TableStatus[]> {
  const matches = picomatch(tables || '*')
  const recordedTables = await listTablesWithStatus(context)
  if (recordedTables.length > 0 && context.catalog instanceof DirectoryCatalog) {
    throw new RejectedError('INVALID_OPTION', `A pipeline keeps the tables of ${context.warehouse} in Glue.`, {
      fix: buildMessage`Add ${referToOption('catalog', 'glue')}.`,
    })
  }
  const names = recordedTables.length > 0 ? recordedTables : await context.catalog.list()
  const selectedNames = names
    .filter((name) => matches(name) || (recordedTables.length > 0 && matches(getTargetTableName(name))))
    .sort()
  const statuses = await mapConcurrently(selectedNames, CONCURRENT_TABLES, async (name) =>
    readTableStatus(context, name, recordedTables.length > 0 ? await readStatus(context, name) : undefined, notation),
  )
  return [...statuses, ...(await describeMissingResources(context, tables))]
}
