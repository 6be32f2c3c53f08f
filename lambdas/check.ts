import type { Context, SQSEvent } from 'aws-lambda'
import { checkTable } from '../lib/pipeline/check.js'
import { syncRequestCodec } from '../lib/pipeline/contract/stored-keys.js'
import { connectPipeline } from './connect.js'

/** The fraction of an invocation's time for reading footers. The rest is for a checkpoint or the commit. */
const FOOTER_TIME_FRACTION = 0.5

/** Receives one request at a time, so throwing returns only that one to the queue. */
export async function handler({ Records: [{ body }] }: SQSEvent, context: Context): Promise<void> {
  const request = syncRequestCodec.decode(JSON.parse(body))
  const deadlineMs = Date.now() + context.getRemainingTimeInMillis() * FOOTER_TIME_FRACTION
  await checkTable(await connectPipeline(request.table), request, deadlineMs)
}
