import { unescape as unescapeQuery } from 'node:querystring'
import { getErrorMessage, RejectedError } from '../../common/errors.js'

export const DATABASE_EVENT = 'Glue Data Catalog Database State Change'
export const TABLE_EVENT = 'Glue Data Catalog Table State Change'
export const CRAWLER_EVENT = 'Glue Crawler State Change'
export const OBJECT_CREATED_EVENT = 'Object Created'
export const OBJECT_DELETED_EVENT = 'Object Deleted'
export const EXECUTION_EVENT = 'Step Functions Execution Status Change'

/** A message that the pipeline or the command line sends to the event queue, as stored. `sweep` is a full resync. */
export type PipelineRequest =
  { request: 'sweep'; database?: string } | { request: 'check'; table: string; retry?: boolean }

/** What may have changed according to a message. No other field of an event is used. */
export type EventSubject =
  | { kind: 'everything' }
  | { kind: 'database'; database: string }
  | { kind: 'crawler'; crawler: string }
  | { kind: 'object'; location: string }
  | { kind: 'table'; table: string; fromCatalog?: boolean; retry?: boolean }

type Json = Record<string, unknown>

function requireString(value: unknown, name: string): string {
  if (typeof value === 'string' && value !== '') return value
  throw new Error(`it has no ${name}`)
}

function getSubjects(message: Json): EventSubject[] {
  const { request, database, table, retry } = message
  if (request === 'check') return [{ kind: 'table', table: requireString(table, 'table'), retry: retry === true }]
  if (request === 'sweep')
    return [database ? { kind: 'database', database: requireString(database, 'database') } : { kind: 'everything' }]

  const detail = (message.detail ?? {}) as Json
  const toTableSubject = (name: unknown): EventSubject => ({
    kind: 'table',
    table: `${requireString(detail.databaseName, 'databaseName')}.${requireString(name, 'tableName')}`.toLowerCase(),
    fromCatalog: true,
  })
  switch (message['detail-type']) {
    case TABLE_EVENT:
      return [toTableSubject(detail.tableName)]
    case DATABASE_EVENT:
      return Array.isArray(detail.changedTables) && detail.changedTables.length > 0
        ? detail.changedTables.map(toTableSubject)
        : [{ kind: 'database', database: requireString(detail.databaseName, 'databaseName') }]
    case CRAWLER_EVENT:
      // A failed crawl may still have changed tables.
      return detail.state === 'Started'
        ? []
        : [{ kind: 'crawler', crawler: requireString(detail.crawlerName, 'crawlerName') }]
    case OBJECT_CREATED_EVENT:
    case OBJECT_DELETED_EVENT: {
      const bucket = requireString((detail.bucket as Json | undefined)?.name, 'bucket')
      const key = requireString((detail.object as Json | undefined)?.key, 'key')
      // S3 form-encodes the keys of its notifications. The raw key covers a sender that does not.
      const keys = new Set([key, unescapeQuery(key.replaceAll('+', ' '))])
      return Array.from(keys, (variant) => ({ kind: 'object', location: `s3://${bucket}/${variant}` }))
    }
    case EXECUTION_EVENT:
      return [{ kind: 'table', table: requireString(JSON.parse(requireString(detail.input, 'input')).table, 'table') }]
    default:
      throw new Error('its type is unknown')
  }
}

export function parseEventSubjects(body: string): EventSubject[] {
  try {
    return getSubjects(JSON.parse(body))
  } catch (error) {
    throw new RejectedError('INVALID_EVENT', `A message on the event queue is not an event: ${getErrorMessage(error)}.`)
  }
}
