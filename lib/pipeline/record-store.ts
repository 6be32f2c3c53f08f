import type { Context } from '../table/context.js'
import { overwriteState, readStateValue, updateState } from '../table/state.js'
import { getRewriteRecordsDirectory, getStatusDirectory } from './contract/locations.js'
import type { RewriteRecord, StatusRecord } from './contract/records.js'
import { rewriteRecordCodec, statusCodec } from './contract/stored-keys.js'

export type WarehouseAccess = Pick<Context, 'storage' | 'warehouse'>

const SUFFIX = '.json'

function getRecordLocation(directory: string, table: string): string {
  return `${directory}/${encodeURIComponent(table).replace('.', '/')}${SUFFIX}`
}

function getStatusLocation({ warehouse }: WarehouseAccess, table: string): string {
  return getRecordLocation(getStatusDirectory(warehouse), table)
}

function getRewritesLocation({ warehouse }: WarehouseAccess, table: string): string {
  return getRecordLocation(getRewriteRecordsDirectory(warehouse), table)
}

export async function listTablesWithStatus(
  { storage, warehouse }: WarehouseAccess,
  database?: string,
): Promise<string[]> {
  const root = getStatusDirectory(warehouse)
  const tables: string[] = []
  for await (const { location } of storage.list(database ? `${root}/${database}` : root)) {
    tables.push(decodeURIComponent(location.slice(root.length + 1, -SUFFIX.length).replace('/', '.')))
  }
  return tables
}

export async function readStatus(access: WarehouseAccess, table: string): Promise<StatusRecord | undefined> {
  const stored = await readStateValue(access, getStatusLocation(access, table))
  return stored ? statusCodec.decode(stored) : undefined
}

export async function writeStatus(access: WarehouseAccess, table: string, status: StatusRecord): Promise<void> {
  await overwriteState(access, getStatusLocation(access, table), statusCodec.encode(status))
}

export async function removeStatus(access: WarehouseAccess, table: string): Promise<void> {
  await access.storage.remove([getStatusLocation(access, table)])
}

export async function readRewrites(access: WarehouseAccess, table: string): Promise<RewriteRecord> {
  return rewriteRecordCodec.decode((await readStateValue(access, getRewritesLocation(access, table))) ?? {})
}

/** Stores the result of `update`, unless that is undefined. Returns the current record. */
export async function updateRewrites(
  access: WarehouseAccess,
  table: string,
  update: (record: RewriteRecord) => RewriteRecord | undefined,
): Promise<RewriteRecord> {
  const stored = await updateState(access, getRewritesLocation(access, table), (previous: unknown = {}) => {
    const record = update(rewriteRecordCodec.decode(previous))
    return record && rewriteRecordCodec.encode(record)
  })
  return rewriteRecordCodec.decode(stored ?? {})
}
