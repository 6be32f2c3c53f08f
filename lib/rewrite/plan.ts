import { getParentLocation } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import type { Context } from '../table/context.js'
import { getStateDirectory } from '../table/state.js'
import { getPlanVersion, parsePlan, readRecord, serializePlan, writeRecordOnce } from './stored-format.js'
import type { RewritePlan, TaskContext } from './types.js'

export function getRewritesDirectory(context: Pick<Context, 'storage' | 'warehouse'>, table: string): string {
  return `${getStateDirectory(context, table)}/rewrites`
}

export function storePlan({ storage }: TaskContext, plan: RewritePlan): Promise<void> {
  return writeRecordOnce(storage, plan.location, serializePlan(plan), getPlanVersion(plan))
}

export async function loadPlan<Operation = unknown>(
  { storage }: TaskContext,
  location: string,
): Promise<RewritePlan<Operation>> {
  return parsePlan(await readRecord(storage, location)) as RewritePlan<Operation>
}

async function removeMatching(
  storage: Storage,
  directory: string,
  shouldRemove: (location: string) => boolean,
): Promise<void> {
  const locations: string[] = []
  for await (const { location } of storage.list(directory)) if (shouldRemove(location)) locations.push(location)
  if (locations.length > 0) await storage.remove(locations)
}

/** Removes a rewrite's plan, spill and task results. Its data files may be in a commit, so they are left to `clean`. */
export function discardRewrite(
  { storage }: TaskContext,
  { id, location }: Pick<RewritePlan, 'id' | 'location'>,
): Promise<void> {
  return removeMatching(storage, getParentLocation(location), (file) => file.includes(id))
}

/** Removes the plans, spill and task results of every rewrite of `table`. The caller must hold the table's lease. */
export function discardAbandonedRewrites(
  context: Pick<Context, 'storage' | 'warehouse'>,
  table: string,
): Promise<void> {
  return removeMatching(context.storage, getRewritesDirectory(context, table), () => true)
}
