import { createHash, randomUUID } from 'node:crypto'
import { SendMessageBatchCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs'
import { mapConcurrently } from '../common/concurrency.js'
import { getClientSettings, wrapAwsError } from '../storage/aws.js'
import type { PipelineRequest } from './contract/events.js'
import type { Deployment, SyncRequest } from './contract/records.js'
import { syncRequestCodec } from './contract/stored-keys.js'

/** The longest delivery delay that SQS accepts. */
export const MAX_DELAY_MS = 15 * 60_000
const MESSAGES_PER_BATCH = 10
const CONCURRENT_SENDS = 8

let sharedClient: SQSClient | undefined

function getClient(): SQSClient {
  sharedClient ??= new SQSClient({ ...getClientSettings(), useQueueUrlAsEndpoint: false })
  return sharedClient
}

export async function sendRequest({ eventQueue }: Deployment, request: PipelineRequest, delayMs = 0): Promise<void> {
  const DelaySeconds = Math.ceil(Math.min(Math.max(delayMs, 0), MAX_DELAY_MS) / 1000)
  const command = new SendMessageCommand({ QueueUrl: eventQueue, MessageBody: JSON.stringify(request), DelaySeconds })
  await getClient()
    .send(command)
    .catch((error) => {
      throw wrapAwsError(error, `send to ${eventQueue}`)
    })
}

/** Sends `requests` to the table queue. Returns the error of each table whose request was not accepted. */
export async function sendSyncRequests(
  { tableQueue }: Deployment,
  requests: SyncRequest[],
): Promise<Map<string, Error>> {
  const failed = new Map<string, Error>()
  const batches = Array.from({ length: Math.ceil(requests.length / MESSAGES_PER_BATCH) }, (_, index) =>
    requests.slice(index * MESSAGES_PER_BATCH, (index + 1) * MESSAGES_PER_BATCH),
  )
  await mapConcurrently(batches, CONCURRENT_SENDS, async (batch) => {
    const Entries = batch.map((request, index) => ({
      Id: String(index),
      MessageBody: JSON.stringify(syncRequestCodec.encode(request)),
      // A name can be too long for a group id.
      MessageGroupId: createHash('sha256').update(request.table).digest('hex'),
      // Deduplication by content would discard a real change that follows another within five minutes.
      MessageDeduplicationId: randomUUID(),
    }))
    try {
      const { Failed = [] } = await getClient().send(new SendMessageBatchCommand({ QueueUrl: tableQueue, Entries }))
      for (const { Id, Code, Message } of Failed) failed.set(batch[Number(Id)].table, new Error(`${Code}: ${Message}`))
    } catch (error) {
      for (const { table } of batch) failed.set(table, wrapAwsError(error, `send to ${tableQueue}`))
    }
  })
  return failed
}
