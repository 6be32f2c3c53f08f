import { isWithin } from '../storage/location.js'
import { type EventSubject, parseEventSubjects } from './contract/events.js'
import type { Deployment, SyncRequest } from './contract/records.js'
import { getSourceTableName, isSelected } from './contract/table-names.js'
import { sendRequest, sendSyncRequests } from './queues.js'
import { listTablesWithStatus, type WarehouseAccess } from './record-store.js'

export interface QueueMessage {
  id: string
  body: string
}

export interface RoutingResult {
  tableCount: number
  /** The error of each message that must be delivered again, by message id. */
  failed: Map<string, unknown>
}

type PendingRequest = Omit<SyncRequest, 'requestedAtMs'>

// Most events name their table, and need not wait for the Glue client to load.
const importGlueLookups = (): Promise<typeof import('./glue-lookups.js')> => import('./glue-lookups.js')

/** Returns a request for each table of `subject`. A full resync queues one event per database instead. */
async function resolveSubject(
  access: WarehouseAccess,
  deployment: Deployment,
  subject: EventSubject,
): Promise<PendingRequest[]> {
  const { settings } = deployment
  if (subject.kind === 'table') {
    const table = getSourceTableName(settings, subject.table)
    const changedGlueTable = subject.fromCatalog ? subject.table : undefined
    return isSelected(settings, table) ? [{ table, changedGlueTable, retry: subject.retry }] : []
  }
  if (subject.kind === 'object') {
    if (isWithin(subject.location, access.warehouse)) return []
    const { listTablesAtLocation } = await importGlueLookups()
    return (await listTablesAtLocation(deployment, subject.location)).map((table) => ({ table, debounce: true }))
  }
  if (subject.kind === 'crawler') {
    const { listCrawlerTables } = await importGlueLookups()
    return (await listCrawlerTables(deployment, subject.crawler)).map((table) => ({ table }))
  }
  if (subject.kind === 'database') {
    const { listSelectedTables } = await importGlueLookups()
    // The status records also name the tables that were dropped or are no longer selected.
    const recordedTables = await listTablesWithStatus(access, subject.database)
    return [...(await listSelectedTables(deployment, subject.database)), ...recordedTables].map((table) => ({ table }))
  }
  // One message per database keeps each within an invocation's timeout.
  const recordedDatabases = (await listTablesWithStatus(access)).map((table) => table.split('.')[0])
  for (const database of new Set([...settings.databases, ...recordedDatabases]))
    await sendRequest(deployment, { request: 'sweep', database })
  return []
}

function mergeRequests(a: PendingRequest, b: PendingRequest = a): PendingRequest {
  const changedGlueTable = a.changedGlueTable === b.changedGlueTable ? a.changedGlueTable : undefined
  return { table: a.table, changedGlueTable, retry: a.retry || b.retry, debounce: a.debounce && b.debounce }
}

/** Sends at most one sync request per table for `messages`. An invalid message does not fail the others. */
export async function routeEvents(
  access: WarehouseAccess,
  deployment: Deployment,
  messages: QueueMessage[],
): Promise<RoutingResult> {
  const requestedAtMs = Date.now()
  const failed = new Map<string, unknown>()
  const requestsBySubject = new Map<string, PendingRequest[]>()
  const resolvedMessages: { id: string; requests: PendingRequest[] }[] = []
  for (const { id, body } of messages) {
    try {
      for (const subject of parseEventSubjects(body)) {
        const key = JSON.stringify(subject)
        const requests = requestsBySubject.get(key) ?? (await resolveSubject(access, deployment, subject))
        requestsBySubject.set(key, requests)
        resolvedMessages.push({ id, requests })
      }
    } catch (error) {
      failed.set(id, error)
    }
  }
  const requestByTable = new Map<string, PendingRequest>()
  for (const request of [...requestsBySubject.values()].flat())
    requestByTable.set(request.table, mergeRequests(request, requestByTable.get(request.table)))

  const sendErrors = await sendSyncRequests(
    deployment,
    Array.from(requestByTable.values(), (request) => ({ ...request, requestedAtMs })),
  )
  for (const { id, requests } of resolvedMessages) {
    const unsent = requests.find(({ table }) => sendErrors.has(table))
    if (unsent) failed.set(id, sendErrors.get(unsent.table))
  }
  return { tableCount: requestByTable.size - sendErrors.size, failed }
}
