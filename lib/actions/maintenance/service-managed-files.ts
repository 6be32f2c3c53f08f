import type { Table } from '../../catalog/catalog.js'
import type { StoredObject } from '../../storage/storage.js'
import type { Context } from '../../table/context.js'
import { listObjects } from '../../table/list-objects.js'
import { getSourceIndexDirectory, isSourceIndexFile } from '../../table/source-index/shards.js'
import { getSourceIndexLocation, listSourceIndexFiles } from '../../table/source-index/source-index.js'

/** Returns the source index files of a service-managed table, which are outside its location. */
export async function listExternalIndexFiles({ storage }: Context, { metadata }: Table): Promise<StoredObject[]> {
  const directory = getSourceIndexDirectory(metadata)
  if (!directory) return []
  return listObjects(storage, directory, (location) => isSourceIndexFile(location, metadata['table-uuid']))
}

/** Returns those of `listExternalIndexFiles` that no snapshot of `table` needs. */
export async function findUnneededIndexFiles(context: Context, table: Table): Promise<StoredObject[]> {
  const files = await listExternalIndexFiles(context, table)
  if (files.length === 0) return []
  const needed = await listSourceIndexFiles(context.storage, table.metadata, getSourceIndexLocation(table.metadata))
  return files.filter(({ location }) => !needed.has(location))
}
