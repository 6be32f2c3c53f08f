import { isTableName, splitTableName } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { isExistingPath } from '../../sources/path-source.js'
import { GLUE_PREFIX } from '../../sources/resolve-source.js'
import { TABLE_PREFIX } from '../../sources/table-source.js'
import { toAbsoluteLocation } from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import { rethrowWithObstacles } from './obstacles.js'
import { parseSyncOptions, type SyncParameters, type SyncResult, type SyncSourceOptions } from './options.js'
import { syncExistingTable, syncTargetTable } from './sync.js'

export interface MigrateOptions extends SyncSourceOptions {
  /** A data file, directory or glob, on disk or on S3; `glue:db.table`; or an Iceberg table as `db.table`. */
  source: string
  /** Default: see `getDefaultTableName`. */
  table?: string
  /** Cluster the table afterwards. */
  cluster?: boolean
}

const PARQUET_NAME = /\.(geo)?parq(uet)?$/i
const MAX_NAME_LENGTH = 128

/**
 * Returns `db_geo.t` for the table `db.t`. For a path, returns its last segment without wildcards, in the database
 * `default`.
 */
export function getDefaultTableName(source: string): string {
  const prefix = [GLUE_PREFIX, TABLE_PREFIX].find((candidate) => source.startsWith(candidate))
  if (prefix)
    return source
      .slice(prefix.length)
      .toLowerCase()
      .replace(/\.(?=[^.]*$)/, '_geo.')
  const segments = toAbsoluteLocation(source).split('/')
  const lastSegment = segments.findLast((name) => !/[*?]/.test(name)) ?? ''
  const words = lastSegment
    .replace(PARQUET_NAME, '')
    .toLowerCase()
    .match(/[a-z0-9]+/g)
  return `default.${words?.join('_').slice(0, MAX_NAME_LENGTH) ?? 'data'}`
}

/** Returns whether `source` names an Iceberg table. An existing path takes precedence over a table of the same name. */
async function isTableSource({ storage, catalog }: Context, source: string): Promise<boolean> {
  return (
    isTableName(catalog, source) &&
    !(await isExistingPath(storage, toAbsoluteLocation(source))) &&
    (await catalog.load(source)) !== undefined
  )
}

async function ingestSource(
  context: Context,
  options: MigrateOptions,
  parameters: SyncParameters,
): Promise<SyncResult> {
  const { source: input, table: requestedTable } = options
  const isTable = await isTableSource(context, input)
  const source = isTable ? TABLE_PREFIX + input : input
  const table = requestedTable ?? getDefaultTableName(source)
  splitTableName(table)
  if (isTable && !parameters.requestsConversion) {
    if (!requestedTable || table === input) return syncExistingTable(context, input, parameters)
    if (!(await context.catalog.load(table))) {
      throw new RejectedError(
        'WRONG_TABLE_KIND',
        `${input} is an Iceberg table, which is tagged in place and needs no target table.`,
        {
          table: input,
          fix: buildMessage`Omit ${table}. To copy the table instead, add ${referToOption('convert', true)} or ${referToOption('formatVersion', 3)}.`,
        },
      )
    }
  }
  return syncTargetTable(context, table, source, parameters).catch((error) =>
    rethrowWithObstacles(context, 'migrate', { table, source }, options, error),
  )
}

/** Creates the target table of `options.source`, or syncs it if it exists. */
export async function migrateSource(context: Context, options: MigrateOptions): Promise<SyncResult> {
  if (options.source === '')
    throw new RejectedError('INVALID_OPTION', 'The source is empty.', {
      option: 'source',
      fix: 'Name a file, a directory, a glob or a table.',
    })
  // A shell that expands a glob of two files makes the second the table's name.
  if (PARQUET_NAME.test(options.table ?? '')) {
    throw new RejectedError('INVALID_TABLE_NAME', `${options.table} looks like a file, not a table name.`, {
      table: options.table,
      fix: 'Pass one source, with a glob in quotes.',
    })
  }
  const parameters = parseSyncOptions(options)
  const { statistics, dryRun } = parameters.planning
  const result = await ingestSource(context, options, parameters)
  if (!options.cluster || result.pending || (dryRun && result.changed)) return result
  const { clusterTable } = await import('../cluster/cluster.js')
  const clustered = await clusterTable(context, {
    table: result.table,
    dryRun,
    ...statistics,
    ...parameters.conversion.rewrite,
  })
  return { ...result, ...clustered, changed: result.changed || clustered.changed }
}
