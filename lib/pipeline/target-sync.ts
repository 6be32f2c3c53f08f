import { type MigrateOptions, migrateSource } from '../actions/sync/migrate.js'
import type { TableResult } from '../actions/table-result.js'
import type { Table } from '../catalog/catalog.js'
import type { GlueTable } from '../catalog/glue-api.js'
import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToJob, referToOption } from '../common/message.js'
import { formatCount } from '../common/units.js'
import { SkippedSourceError } from '../sources/source.js'
import { isWithin } from '../storage/location.js'
import { listBucketWarnings } from './bucket-warnings.js'
import type { CheckOutcome, ReconcileRequest } from './check-outcome.js'
import type { PipelineSettings } from './contract/settings.js'
import type { Pipeline } from './deployment.js'
import { startRewrite } from './executions.js'
import { canHoldGeometry, findPointColumns } from './geometry-hints.js'
import { cleanIfDue, clusterIfDue, getRewriteBackoff } from './maintenance.js'
import { renderPipelineText } from './notation.js'
import { MAX_DELAY_MS } from './queues.js'
import { updateRewrites } from './record-store.js'
import { getRewriteOptions } from './rewrite-options.js'
import { SkippedFiles } from './skipped-files.js'

const MAX_WARNINGS = 20

export function recordSync(
  { telemetry }: Pipeline,
  { changed, metadataLocation }: TableResult,
): Omit<CheckOutcome, 'state'> {
  if (changed) telemetry.count('TablesChanged')
  return { metadataLocation, syncedAtMs: Date.now() }
}

export function buildReportOutcome({ table, changed, files, geometry }: TableResult): CheckOutcome {
  const columns = Object.entries(geometry).map(([name, encoding]) => `${name} (${encoding})`)
  const action = changed
    ? `Would commit ${table} with ${formatCount(files, 'file')} and ${columns.join(', ')}.`
    : 'Would change nothing.'
  return { state: 'reported', reason: `${action} Turn reportOnly off to act.` }
}

/** Returns why the Glue definition alone excludes the source `name`, or undefined if its files must be listed. */
export function findSkipError(
  settings: PipelineSettings,
  name: string,
  glueTable: GlueTable,
  hasTarget: boolean,
): SkippedSourceError | undefined {
  if (!hasTarget && !canHoldGeometry(settings, name, glueTable)) {
    const points = findPointColumns(glueTable)
    return new SkippedSourceError('NO_GEOMETRY', `No column of ${name} has a type that can hold geometry.`, {
      table: name,
      fix: points && buildMessage`To create points, add ${referToOption('points', points)}.`,
    })
  }
  const location = glueTable.StorageDescriptor?.Location ?? ''
  if (!location.startsWith('s3') || settings.sources.some((source) => isWithin(location, source))) return undefined
  return new SkippedSourceError('SOURCE_NOT_ALLOWED', `Its data is in ${location}, which the pipeline may not read.`, {
    table: name,
    fix: 'Add that to buckets.',
  })
}

function assertSyncable({ deployment }: Pipeline, request: ReconcileRequest, hasTarget: boolean): void {
  const { name, target, glueTable, status } = request
  if (!glueTable) {
    throw new RejectedError('SOURCE_NOT_FOUND', `${name} no longer exists in Glue. Its target table is kept.`, {
      table: name,
      fix: buildMessage`Restore the source, run ${referToJob('detach', { table: target })}, or drop ${target}.`,
    })
  }
  if (!hasTarget && status.syncedAtMs) {
    throw new RejectedError('TABLE_NOT_FOUND', `Its target table ${target} has been dropped.`, {
      table: target,
      fix: buildMessage`Run ${referToJob('retry', { table: name })} to create it again, or add ${name} to exclude.`,
    })
  }
  const skipError = findSkipError(deployment.settings, name, glueTable, hasTarget)
  if (skipError) throw skipError
}

function buildMigrateOptions(
  settings: PipelineSettings,
  { name, target: table, deadlineMs: deadline }: ReconcileRequest,
  targetTable: Table | undefined,
): MigrateOptions {
  const {
    cluster: _cluster,
    convert = settings.convert,
    formatVersion = (targetTable?.metadata['format-version'] as 2 | 3 | undefined) ?? settings.formatVersion,
    ...tableOptions
  } = settings.tables[name] ?? {}
  return {
    ...tableOptions,
    ...{ source: `glue:${name}`, table, convert, formatVersion, deadline },
    havasuBounds: formatVersion === 2 ? settings.havasuBounds : undefined,
    acceptUnversioned: settings.acceptUnversioned,
    allowLakeFormation: settings.lakeFormationTables.includes(name),
    dryRun: settings.reportOnly,
    deferConversion: true,
    ...getRewriteOptions(settings),
  }
}

function buildConvertingOutcome(): CheckOutcome {
  const reason = 'Files that cannot be imported in place are being rewritten.'
  return { state: 'converting', reason, dueAtMs: Date.now() + MAX_DELAY_MS }
}

/** Returns the outcome of a running or failed conversion that delays the sync, after skipping a file that it rejected. */
async function findConversionDelay(
  pipeline: Pipeline,
  request: ReconcileRequest,
  skipped: SkippedFiles,
): Promise<CheckOutcome | undefined> {
  const { running, failures } = request.rewrites
  if (running?.operation === 'convert') return buildConvertingOutcome()
  if (failures?.operation !== 'convert') return undefined
  // After a change of input, the file may have been repaired.
  if (failures.inputDigest === request.inputDigest && (await skipped.addFile(failures, failures.reason))) {
    request.rewrites = await updateRewrites(pipeline, request.target, (record) => ({ running: record.running }))
    return undefined
  }
  const backoff = getRewriteBackoff(pipeline, request, request.inputDigest)
  return backoff && { ...backoff, state: backoff.raisesAlarm ? 'stopped' : 'retrying' }
}

async function runSync(
  pipeline: Pipeline,
  request: ReconcileRequest,
  options: MigrateOptions,
  skipped: SkippedFiles,
): Promise<CheckOutcome> {
  const { name, target: table, glueTable, inputDigest, sourceDigest } = request
  const warnings: MessageText[] = []
  const onWarning = (message: MessageText): void => {
    warnings.push(message)
    pipeline.onWarning(message)
  }
  const result = await skipped.runSync((context) => migrateSource({ ...context, onWarning }, options))
  if (!result) return { state: 'importing', reason: 'Rejected files are being skipped.', dueAtMs: Date.now() }
  if (options.dryRun) return buildReportOutcome(result)
  const { pending } = result
  if (pending?.kind === 'footers') {
    const reason = `Read ${pending.done} of ${formatCount(pending.total, 'footer')}.`
    return { state: 'importing', reason, dueAtMs: Date.now() }
  }
  const location = glueTable?.StorageDescriptor?.Location ?? ''
  warnings.unshift(...(await listBucketWarnings(pipeline, location, options.convert !== false)))
  const rendered = [...new Set(warnings.map((text) => renderPipelineText(pipeline, name, text)))].slice(0, MAX_WARNINGS)
  if (pending) {
    await startRewrite(pipeline.deployment, { table, conversion: { plan: pending.plan, inputDigest } })
    return { ...buildConvertingOutcome(), warnings: rendered }
  }
  return {
    state: 'following',
    warnings: rendered,
    // A sync that changed the table may have listed files that `sourceDigest` does not cover.
    idleDigest: result.changed ? undefined : sourceDigest,
    ...recordSync(pipeline, result),
    ...(await cleanIfDue(pipeline, request)),
    ...(await clusterIfDue(pipeline, request)),
  }
}

/** Returns whether `error` says that the source's partition keys are no longer those of `targetTable`. */
function isPartitionChange(error: unknown, targetTable: Table): error is RejectedError {
  if (!(error instanceof RejectedError)) return false
  const { table, file, column } = error.context
  return error.code === 'INVALID_PARTITION' && table === targetTable.name && !file && !column
}

/** Creates or syncs the target table. After `retry`, replaces one whose source has other partition keys. */
export async function syncTargetTable(
  pipeline: Pipeline,
  request: ReconcileRequest,
  targetTable: Table | undefined,
): Promise<CheckOutcome> {
  const hasTarget = targetTable !== undefined
  assertSyncable(pipeline, request, hasTarget)
  const skipped = new SkippedFiles(pipeline, request, hasTarget)
  const delay = await findConversionDelay(pipeline, request, skipped)
  if (delay) return delay
  const options = buildMigrateOptions(pipeline.deployment.settings, request, targetTable)
  try {
    return { ...(await runSync(pipeline, request, options, skipped)), skippedFiles: skipped.getFiles() }
  } catch (error) {
    if (!targetTable || !isPartitionChange(error, targetTable)) throw error
    if (!request.retry || options.dryRun) {
      const fix = buildMessage`Run ${referToJob('retry', { table: request.name })} to replace it with a new table. Its files are kept.`
      throw new RejectedError(error.code, error.problem, { ...error.context, fix })
    }
    const metadataLocation = await pipeline.catalog.drop(targetTable)
    pipeline.telemetry.log('Dropped a target table to replace it', { metadataLocation })
    return { state: 'checking', reason: 'It is being replaced.', syncedAtMs: undefined, dueAtMs: Date.now() }
  }
}
