import type { TableMetadata } from '../../iceberg/metadata.js'
import type { Context } from '../../table/context.js'
import { getStateDirectory, updateState } from '../../table/state.js'

const getReservationLocation = (context: Context, table: string): string =>
  `${getStateDirectory(context, table)}/${context.catalog.prepareTable ? 'staged' : 'creating'}.json`

/**
 * Returns `metadata`, of a table that does not exist yet, with the UUID of any earlier attempt to create it. The clean
 * job recognizes managed files by that UUID, and could otherwise never remove the output of a failed conversion.
 */
export async function reserveUuid(
  context: Context,
  table: string,
  metadata: TableMetadata,
  mayConvert: boolean,
): Promise<TableMetadata> {
  const uuid = await updateState<string>(
    context,
    getReservationLocation(context, table),
    (reserved) => reserved ?? (mayConvert ? metadata['table-uuid'] : undefined),
  )
  return { ...metadata, 'table-uuid': uuid ?? metadata['table-uuid'] }
}

/** Does what `reserveUuid` does for a staged table, as long as its catalog assigns the same location again. */
export async function reserveStagedUuid(
  context: Context,
  table: string,
  metadata: TableMetadata,
  mayConvert: boolean,
): Promise<TableMetadata> {
  const assigned = { uuid: metadata['table-uuid'], location: metadata.location }
  const stored = await updateState<typeof assigned>(context, getReservationLocation(context, table), (reserved) =>
    mayConvert && reserved?.location !== assigned.location ? assigned : undefined,
  )
  return stored?.location === assigned.location ? { ...metadata, 'table-uuid': stored.uuid } : metadata
}

/** Removes the reservation, so that a later table of the same name gets another UUID. A failure is harmless. */
export function releaseUuid(context: Context, table: string): Promise<void> {
  return context.storage.remove([getReservationLocation(context, table)]).catch(() => {})
}
