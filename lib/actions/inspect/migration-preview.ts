import type { ErrorCode } from '../../common/error-codes.js'
import { type ErrorContext, getErrorText } from '../../common/errors.js'
import type { MessageText } from '../../common/message.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { resolveSource } from '../../sources/resolve-source.js'
import type { Context } from '../../table/context.js'
import { getTableSettings } from '../../table/properties.js'
import type { StructType } from '../../types/type.js'
import type { ConversionSummary } from '../sync/conversion-policy.js'
import { FooterStore } from '../sync/footers/footer-store.js'
import type { IngestionOptions } from '../sync/ingestion/settings.js'
import { getDefaultTableName, type MigrateOptions } from '../sync/migrate.js'
import { findObstacles } from '../sync/obstacles.js'
import { summarizePlan } from '../sync/plan.js'

/** An error that `migrate` would give. */
export interface Obstacle extends ErrorContext {
  code: ErrorCode
  message: MessageText
}

/** What `migrate` would do with a source. */
export interface MigrationPreview {
  obstacles: Obstacle[]
  /** The options of `migrate`, with those that the obstacles' fixes suggest. Some of these leave out or alter data. */
  options: Pick<MigrateOptions, 'source' | 'table' | 'geometry'> & IngestionOptions
  /** Whether `options` resolve every obstacle. */
  canMigrate: boolean
  /** Present if `migrate` would rewrite files with `options`. */
  conversion?: ConversionSummary
}

/** Returns the default table name of `source`, with a suffix if a table of that name is not synced from it. */
async function chooseTableName(context: Context, source: string): Promise<string> {
  const { id } = await resolveSource(context, source)
  for (let attempt = 1; ; attempt++) {
    const name = getDefaultTableName(source) + (attempt > 1 ? `_${attempt}` : '')
    const table = await context.catalog.load(name)
    const settings = table && getTableSettings(table.metadata)
    if (!settings || (settings.syncEnabled && settings.source === id)) return name
  }
}

/** Plans the migration of `requested.source` without writing. Also returns the footers and the planned schema. */
export async function previewMigration(
  context: Context,
  requested: Pick<MigrateOptions, 'source' | 'geometry'>,
): Promise<{ migration: MigrationPreview; footers: FooterStore; tableSchema?: StructType }> {
  const { source } = requested
  const table = await chooseTableName(context, source)
  const footers = new FooterStore(context, table, true)
  const { obstacles, options, plan } = await findObstacles(context, { table, source }, requested, footers)
  const migration = {
    obstacles: obstacles.map((error) => ({ code: error.code, message: getErrorText(error), ...error.context })),
    options: { source, table: table === getDefaultTableName(source) ? undefined : table, ...options },
    canMigrate: plan !== undefined,
    conversion: plan?.kind === 'changes' ? summarizePlan(plan).conversion : undefined,
  }
  const metadata =
    plan?.kind === 'changes' ? plan.ingestion.pendingMetadata : (await context.catalog.load(table))?.metadata
  return { migration, footers, tableSchema: metadata && getCurrentSchema(metadata) }
}
