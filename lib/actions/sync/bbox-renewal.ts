import { ConflictError, getErrorText, RejectedError } from '../../common/errors.js'
import { buildMessage } from '../../common/message.js'
import { hasBboxColumns } from '../../table/bbox-columns.js'
import type { Context } from '../../table/context.js'
import { computeClusterBacklog } from '../cluster/backlog.js'
import { describeMissingBboxes } from '../cluster/bbox-coverage.js'
import type { SyncParameters, SyncResult } from './options.js'

/**
 * Follows the sync that returned `result`, if its table has bbox columns. Rewrites the files whose bbox values may be
 * null or stale and, after a sync that changed the table, merges small sorted runs. A caller that defers conversions
 * runs this rewrite itself.
 */
export async function renewBboxes(
  context: Context,
  result: SyncResult,
  { planning: { dryRun }, conversion }: SyncParameters,
): Promise<SyncResult> {
  const table = conversion.deferred || result.pending ? undefined : await context.catalog.load(result.table)
  if (!table || !hasBboxColumns(table.metadata)) return result
  const { withoutBboxCount, mergeCount } = await computeClusterBacklog(context, table)
  if (withoutBboxCount === 0 && (mergeCount === 0 || !result.changed)) return result
  if (dryRun) {
    if (withoutBboxCount > 0) context.onWarning(describeMissingBboxes(table.name, withoutBboxCount))
    return { ...result, changed: true }
  }
  const { clusterTable } = await import('../cluster/cluster.js')
  try {
    const clustered = await clusterTable(context, { table: table.name, ...conversion.rewrite })
    return { ...result, ...clustered, changed: result.changed || clustered.changed }
  } catch (error) {
    // A merge can wait for the next sync, and a file that cannot be rewritten must not fail every sync.
    if (!(error instanceof RejectedError || (error instanceof ConflictError && withoutBboxCount === 0))) throw error
    context.onWarning(buildMessage`${table.name} was synced, but not clustered. ${getErrorText(error)}`)
    if (withoutBboxCount > 0) context.onWarning(describeMissingBboxes(table.name, withoutBboxCount))
    return result
  }
}
