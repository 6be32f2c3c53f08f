// Records the metadata file at which `register` forked a table from its old catalog.
import type { Context } from './context.js'
import { getStateDirectory, overwriteState, readStateValue } from './state.js'

interface StoredRegistration {
  entryId: string
  metadataLocation: string
}

const getRecordLocation = (context: Context, table: string): string =>
  `${getStateDirectory(context, table)}/registered.json`

export function recordRegistration(context: Context, table: string, metadataLocation: string): Promise<void> {
  const stored: StoredRegistration = { entryId: context.catalog.getEntryId(table), metadataLocation }
  return overwriteState(context, getRecordLocation(context, table), stored)
}

/** Returns the metadata file that was last registered as `table` in this catalog, if the warehouse has a record of it. */
export async function readRegisteredLocation(context: Context, table: string): Promise<string | undefined> {
  const stored = await readStateValue<StoredRegistration>(context, getRecordLocation(context, table))
  return stored?.entryId === context.catalog.getEntryId(table) ? stored.metadataLocation : undefined
}
