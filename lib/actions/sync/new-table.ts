import { isServiceManaged } from '../../catalog/service-managed.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { Context } from '../../table/context.js'
import { setSourceIndexDirectory } from '../../table/source-index/shards.js'
import { getStateDirectory } from '../../table/state.js'
import { reserveStagedUuid, reserveUuid } from './uuid-reservation.js'

/** Returns `planned`, of a table that does not exist yet, with the UUID and locations under which to write its files. */
export async function prepareNewTable(
  context: Context,
  name: string,
  planned: TableMetadata,
  mayConvert: boolean,
): Promise<TableMetadata> {
  const prepared = await context.catalog.prepareTable?.(name, planned)
  if (!prepared) return reserveUuid(context, name, planned, mayConvert)
  const metadata = prepared.isStaged
    ? await reserveStagedUuid(context, name, prepared.metadata, mayConvert)
    : prepared.metadata
  if (!isServiceManaged(metadata)) return metadata
  return setSourceIndexDirectory(metadata, `${getStateDirectory(context, name)}/source-index`)
}
