import picomatch from 'picomatch'
import { getGlueClient, getGlueTable } from '../catalog/glue-api.js'
import { NotFoundError, RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import type { Context } from '../table/context.js'
import type { PipelineSettings } from './contract/settings.js'
import { getSourceTableName, getTargetTableName, isSelected } from './contract/table-names.js'
import { readDeployment } from './deployment.js'
import { sendRequest } from './queues.js'
import { listTablesWithStatus, readStatus } from './record-store.js'
import { createNoMatchError, isTablePattern, removeGluePrefix } from './table-patterns.js'

export interface RetryOptions {
  /** A watched table or its target table, or a pattern such as `fleet.*` for either. */
  table: string
  dryRun?: boolean
}

export interface RetryResult {
  /** The watched table, or the pattern. */
  table: string
  /** The watched tables that `table` selects. */
  tables: string[]
  queued: boolean
}

async function assertWatched(context: Context, settings: PipelineSettings, table: string): Promise<void> {
  if (!isSelected(settings, table)) {
    throw new RejectedError('TABLE_NOT_FOUND', `The pipeline does not watch ${table}.`, {
      table,
      fix: 'Check its databases, include and exclude settings.',
    })
  }
  if ((await readStatus(context, table)) || (await getGlueTable(getGlueClient(), table))) return
  throw new NotFoundError('TABLE_NOT_FOUND', `There is no Glue table ${table}.`, {
    table,
    fix: buildMessage`${referToJob('status')} lists the watched tables.`,
  })
}

async function listMatchingTables(context: Context, pattern: string): Promise<string[]> {
  const matches = picomatch(pattern)
  const tables = (await listTablesWithStatus(context)).filter(
    (table) => matches(table) || matches(getTargetTableName(table)),
  )
  if (tables.length === 0) throw createNoMatchError(pattern)
  return tables.sort()
}

/** Asks the pipeline to reset the failures of the tables that `options.table` selects, and to check them now. */
export async function retryTable(context: Context, options: RetryOptions): Promise<RetryResult> {
  const deployment = await readDeployment(context)
  const name = removeGluePrefix(options.table)
  const isPattern = isTablePattern(name)
  const table = isPattern ? name : getSourceTableName(deployment.settings, name)
  if (!isPattern) await assertWatched(context, deployment.settings, table)
  const tables = isPattern ? await listMatchingTables(context, name) : [table]
  for (const selected of options.dryRun ? [] : tables)
    await sendRequest(deployment, { request: 'check', table: selected, retry: true })
  return { table, tables, queued: !options.dryRun }
}
