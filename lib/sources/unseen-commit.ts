import type { Table } from '../catalog/catalog.js'
import { isServiceManaged } from '../catalog/service-managed.js'
import { buildMessage, type MessageText, referToJob } from '../common/message.js'
import { getMetadataDirectory, type TableMetadata } from '../iceberg/metadata.js'
import { readMetadata } from '../iceberg/metadata-file.js'
import { getSnapshot } from '../iceberg/snapshots.js'
import { getBaseName, isWithin, toAbsoluteLocation } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import type { Context } from '../table/context.js'
import { listObjects } from '../table/list-objects.js'
import { readRegisteredLocation } from '../table/registration.js'

type TableVersion = Pick<Table, 'metadata' | 'metadataLocation'>

const listLoggedNames = (metadata: TableMetadata): string[] =>
  metadata['metadata-log'].map((entry) => getBaseName(entry['metadata-file']))

/** Returns the locations of the metadata files in `directory`, newest first. */
async function listMetadataFiles(storage: Storage, directory: string): Promise<string[]> {
  return (await listObjects(storage, directory))
    .filter(({ location }) => /\.metadata\.json(\.gz)?$/.test(location))
    .sort((a, b) => b.modifiedMs - a.modifiedMs || b.location.localeCompare(a.location, 'en', { numeric: true }))
    .map(({ location }) => location)
}

/**
 * Returns the newest version in `directory`, to which both catalogs write, that succeeds the registered one and no later
 * version of `table`. Returns undefined once the registered version has left the metadata log of `table`.
 */
async function findForkedVersion(context: Context, table: Table, directory: string): Promise<TableVersion | undefined> {
  const registeredLocation = await readRegisteredLocation(context, table.name)
  const names = [...listLoggedNames(table.metadata), getBaseName(table.metadataLocation)]
  const registeredIndex = names.indexOf(getBaseName(registeredLocation ?? ''))
  if (registeredIndex < 0) return undefined
  const [registeredName, ...laterNames] = names.slice(registeredIndex)
  const registeredMs =
    table.metadata['metadata-log'][registeredIndex]?.['timestamp-ms'] ?? table.metadata['last-updated-ms']
  for (const metadataLocation of await listMetadataFiles(context.storage, directory)) {
    const name = getBaseName(metadataLocation)
    if (name === registeredName) break
    if (names.includes(name)) continue
    const metadata = await readMetadata(context.storage, metadataLocation)
    const ancestorNames = listLoggedNames(metadata)
    const isSuccessor =
      ancestorNames.includes(registeredName) || metadata['metadata-log'][0]?.['timestamp-ms'] > registeredMs
    if (isSuccessor && !laterNames.some((later) => ancestorNames.includes(later))) return { metadata, metadataLocation }
  }
  return undefined
}

/** Returns the newest version that the catalog which `table` was registered from has written. */
async function findOriginalVersion(context: Context, table: Table): Promise<TableVersion | undefined> {
  if (isServiceManaged(table.metadata)) return undefined
  const directory = toAbsoluteLocation(getMetadataDirectory(table.metadata))
  if (isWithin(toAbsoluteLocation(table.metadataLocation), directory))
    return findForkedVersion(context, table, directory)
  const [metadataLocation] = await listMetadataFiles(context.storage, directory)
  if (!metadataLocation) return undefined
  return { metadata: await readMetadata(context.storage, metadataLocation), metadataLocation }
}

/** Returns a message if `table` was registered, and its old catalog has since made a snapshot that `table` lacks. */
export async function describeUnseenCommit(context: Context, table: Table): Promise<MessageText | undefined> {
  const { name, metadata } = table
  const original = await findOriginalVersion(context, table)
  if (original?.metadata['table-uuid'] !== metadata['table-uuid']) return undefined
  const snapshot = getSnapshot(original.metadata)
  const { snapshots } = metadata
  if (!snapshot || snapshots.some((known) => known['snapshot-id'] === snapshot['snapshot-id'])) return undefined
  // A snapshot that precedes all known ones has expired here.
  if (snapshots.length > 0 && snapshots.every((known) => known['timestamp-ms'] > snapshot['timestamp-ms']))
    return undefined
  const drop = referToJob('drop', { table: name, force: true })
  const register = referToJob('register', { metadataLocation: original.metadataLocation, table: name })
  return buildMessage`${name} lacks commits made through the catalog that it was registered from. To follow them, and discard those made here, run ${drop}, which deletes no data, and ${register}.`
}
