// One cold invocation of a Lambda bundle, run as `node invoke-handler.js <name> < event.json`. The clock starts after its import.
import { subscribe } from 'node:diagnostics_channel'
import { json } from 'node:stream/consumers'
import { measureJob } from './timing.js'

const TIMEOUT_MS = 900_000

const { handler } = await import(`../lambdas/jobs/${process.argv[2]}.mjs`)
const event = await json(process.stdin)
let requests = 0
subscribe('http.client.request.start', () => requests++)
const context = { getRemainingTimeInMillis: (): number => TIMEOUT_MS }
console.log(JSON.stringify(await measureJob(async () => ({ output: await handler(event, context), requests }))))
