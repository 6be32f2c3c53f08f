// The operations of a user and of a Glue crawler, against the emulator. Use it only after `startEmulator`.
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge'
import {
  BatchCreatePartitionCommand,
  type Column,
  CreateDatabaseCommand,
  CreateTableCommand,
} from '@aws-sdk/client-glue'
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3'
import { buildStorageDescriptor } from '../../examples/crawler.js'
import { getGlueClient, splitGlueName } from '../../lib/catalog/glue-api.js'
import { DATABASE_EVENT, TABLE_EVENT } from '../../lib/pipeline/contract/events.js'
import { getClientSettings } from '../../lib/storage/aws.js'

/** Like AWS, the emulator lets nobody else send events from `aws.glue`. */
export const EVENT_SOURCE = 'local.glue'

/** The built app. The command in cdk.json would build it again, under the handlers and tests that use `dist/`. */
export const BUILT_APP = ['--app', `"${process.execPath}" dist/bin/app.js`]

const root = fileURLToPath(new URL('../../', import.meta.url))
const cdkProgram = createRequire(import.meta.url).resolve('aws-cdk/bin/cdk')

/** Runs the real CDK command line, which keeps its output and its caches in `directory`. */
export async function runCdk(directory: string, args: string[], context: Record<string, unknown>): Promise<void> {
  const contextArgs = Object.entries(context).flatMap(([key, value]) => [
    '--context',
    `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  ])
  const env = { ...process.env, CDK_HOME: join(directory, 'home'), AWS_ENDPOINT_URL_S3: process.env.AWS_ENDPOINT_URL }
  await promisify(execFile)(
    process.execPath,
    [cdkProgram, ...args, ...contextArgs, '--no-notices', '--output', join(directory, 'cdk.out')],
    { cwd: root, env },
  )
}

/** Deploys the app, and returns its outputs. Those of the construct `Pipeline` are named by their own ids. */
export async function deployStack(
  directory: string,
  context: Record<string, unknown>,
  args: string[] = [],
): Promise<Record<string, string>> {
  const file = join(directory, 'outputs.json')
  await runCdk(directory, ['deploy', '--require-approval', 'never', '--outputs-file', file, ...args], context)
  const outputsByStack: Record<string, Record<string, string>> = JSON.parse(readFileSync(file, 'utf8'))
  const outputs = Object.values(outputsByStack).flatMap((stackOutputs) => Object.entries(stackOutputs))
  return Object.fromEntries(outputs.map(([id, value]) => [id.replace(/^Pipeline(.+)[0-9A-F]{8}$/, '$1'), value]))
}

export async function createBucket(Bucket: string, { versioned = true } = {}): Promise<void> {
  const s3 = new S3Client({ ...getClientSettings(), forcePathStyle: true })
  await s3.send(new CreateBucketCommand({ Bucket }))
  if (versioned)
    await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }))
}

export async function createDatabase(Name: string): Promise<void> {
  await getGlueClient().send(new CreateDatabaseCommand({ DatabaseInput: { Name } }))
}

export interface CrawledTable {
  /** `db.table` */
  name: string
  location: string
  columns: { name: string; type: string }[]
  partitionKey?: string
}

const toGlueColumns = ({ columns }: CrawledTable): Column[] =>
  columns.map(({ name, type }) => ({ Name: name, Type: type }))

export interface GlueEvent {
  type: string
  detail: Record<string, unknown>
}

/** Returns the event that Glue would send. */
export async function createTable(table: CrawledTable): Promise<GlueEvent> {
  const { DatabaseName, Name } = splitGlueName(table.name)
  const TableInput = {
    Name,
    TableType: 'EXTERNAL_TABLE',
    Parameters: { classification: 'parquet', UPDATED_BY_CRAWLER: 'crawler' },
    PartitionKeys: table.partitionKey ? [{ Name: table.partitionKey, Type: 'string' }] : [],
    StorageDescriptor: buildStorageDescriptor(toGlueColumns(table), table.location),
  }
  await getGlueClient().send(new CreateTableCommand({ DatabaseName, TableInput }))
  return {
    type: DATABASE_EVENT,
    detail: { databaseName: DatabaseName, typeOfChange: 'CreateTable', changedTables: [Name] },
  }
}

/** Returns the event that Glue would send. */
export async function createPartitions(table: CrawledTable, values: string[]): Promise<GlueEvent> {
  const { DatabaseName, Name: TableName } = splitGlueName(table.name)
  const PartitionInputList = values.map((value) => ({
    Values: [value],
    StorageDescriptor: buildStorageDescriptor(toGlueColumns(table), `${table.location}/${table.partitionKey}=${value}`),
  }))
  await getGlueClient().send(new BatchCreatePartitionCommand({ DatabaseName, TableName, PartitionInputList }))
  return buildTableEvent(
    table.name,
    'BatchCreatePartition',
    values.map((value) => `[${value}]`),
  )
}

export function buildTableEvent(
  table: string,
  typeOfChange = 'UpdateTable',
  changedPartitions: string[] = [],
): GlueEvent {
  const { DatabaseName: databaseName, Name: tableName } = splitGlueName(table)
  return { type: TABLE_EVENT, detail: { databaseName, tableName, typeOfChange, changedPartitions } }
}

export async function sendEvents(...events: GlueEvent[]): Promise<void> {
  const Entries = events.map(({ type, detail }) => ({
    Source: EVENT_SOURCE,
    DetailType: type,
    Detail: JSON.stringify(detail),
  }))
  const reply = await new EventBridgeClient(getClientSettings()).send(new PutEventsCommand({ Entries }))
  if (reply.FailedEntryCount) throw new Error(`Events were rejected: ${JSON.stringify(reply.Entries)}`)
}

/** Calls `assertion` until it no longer throws. */
export async function waitUntil<T>(assertion: () => Promise<T>, timeoutMs = 120_000): Promise<T> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(1000)) {
    try {
      return await assertion()
    } catch {}
  }
  return assertion()
}
