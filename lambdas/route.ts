import type { SQSBatchResponse, SQSEvent } from 'aws-lambda'
import { readDeployment } from '../lib/pipeline/deployment.js'
import { routeEvents } from '../lib/pipeline/route.js'
import { warehouseAccess } from './environment.js'
import { logger, telemetry } from './telemetry.js'

export async function handler({ Records }: SQSEvent): Promise<SQSBatchResponse> {
  const messages = Records.map(({ messageId, body }) => ({ id: messageId, body }))
  const { tableCount, failed } = await routeEvents(warehouseAccess, await readDeployment(warehouseAccess), messages)
  for (const [messageId, error] of failed) logger.error('An event could not be routed', { messageId, error })
  logger.info('Routed events', { events: messages.length, tables: tableCount })
  telemetry.count('EventsRouted', messages.length - failed.size)
  return { batchItemFailures: Array.from(failed.keys(), (itemIdentifier) => ({ itemIdentifier })) }
}
