import { loadTable } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { detectInTable } from '../../detect/table.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns, getUntaggedFieldIds } from '../../table/geometry-tags.js'
import { getTableSettings } from '../../table/properties.js'
import { setGeometry } from '../tag/set-geometry.js'
import { tagTable } from '../tag/tag-table.js'
import { renewBboxes } from './bbox-renewal.js'
import { getIngestionSettings } from './ingestion/settings.js'
import { rethrowWithObstacles } from './obstacles.js'
import {
  type PlanningOptions,
  parseSyncOptions,
  type SyncParameters,
  type SyncResult,
  type SyncSourceOptions,
} from './options.js'
import { findFieldByPath } from './schema/schema-merge.js'
import { syncSource } from './sync-source.js'

export interface SyncOptions extends SyncSourceOptions {
  table: string
}

/** Applies the geometry overrides to the columns that the table already had. Detection applies them to new columns. */
async function applyOverrides(
  context: Context,
  result: SyncResult,
  { overrides: geometry, dryRun }: Pick<PlanningOptions, 'overrides' | 'dryRun'>,
): Promise<SyncResult> {
  const table = Object.keys(geometry).length > 0 && !result.pending && (await context.catalog.load(result.table))
  if (!table) return result
  const { metadata } = table
  const columns = getGeometryColumns(metadata)
  const untaggedIds = getUntaggedFieldIds(metadata)
  const { conversions = [] } = getIngestionSettings(metadata)
  const differing = Object.entries(geometry).filter(([name, encoding]) => {
    const id = findFieldByPath(getCurrentSchema(metadata), getNameMapping(metadata) ?? [], name.split('.'))?.id
    if (id === undefined) return !dryRun
    if (encoding === 'none') return !untaggedIds.has(id)
    const column = columns.find(({ fieldId }) => fieldId === id)
    // For a converted column, the override is the encoding in the source.
    return !column || (column.encoding !== encoding && !conversions.some(({ fieldId }) => fieldId === id))
  })
  if (differing.length === 0) return result
  const overrides = Object.fromEntries(differing)
  // `setGeometry` reads no values, so first reject an override that a sample contradicts.
  await detectInTable(context.storage, metadata, { overrides })
  const tagged = await setGeometry(context, { table: table.name, geometry: overrides, dryRun })
  return {
    ...result,
    geometry: tagged.geometry,
    metadataLocation: tagged.metadataLocation,
    changed: result.changed || tagged.changed,
  }
}

export async function syncTargetTable(
  context: Context,
  table: string,
  source: string,
  parameters: SyncParameters,
): Promise<SyncResult> {
  return applyOverrides(context, await syncSource(context, table, source, parameters), parameters.planning)
}

export async function syncExistingTable(
  context: Context,
  table: string,
  parameters: SyncParameters,
): Promise<SyncResult> {
  const { overrides, statistics, rebuild, dryRun, deadline } = parameters.planning
  const { source, syncEnabled: following } = getTableSettings((await loadTable(context.catalog, table)).metadata)
  if (source && following) return syncTargetTable(context, table, source, parameters)
  if (rebuild || parameters.requestsConversion) {
    throw new RejectedError(
      'WRONG_TABLE_KIND',
      `${table} has no source to sync, so there is nothing to rebuild or convert.`,
      {
        table,
        fix: buildMessage`${referToJob('migrate', { source: table, table: '<new table>', convert: true })} creates a converted table.`,
      },
    )
  }
  const result = await tagTable(context, { table, geometry: overrides, ...statistics, dryRun, deadline })
  // A table with a source is a detached target table. A user-managed table is only tagged.
  return source ? renewBboxes(context, result, parameters) : result
}

/** Syncs a target table with its source. In any other Iceberg table, detects geometry and repairs the geometry tags. */
export async function syncTable(context: Context, options: SyncOptions): Promise<SyncResult> {
  const { table } = options
  return syncExistingTable(context, table, parseSyncOptions(options)).catch(async (error) => {
    const metadata = options.dryRun ? (await context.catalog.load(table))?.metadata : undefined
    const { source, syncEnabled } = metadata ? getTableSettings(metadata) : {}
    if (!source || !syncEnabled) throw error
    return rethrowWithObstacles(context, 'sync', { table, source }, options, error)
  })
}
