import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { parseApiCall } from './api-models.js'

function sendError(outgoing, { service }, { status, code, message = code }) {
  if (service === 's3')
    outgoing
      .writeHead(status, { 'content-type': 'application/xml' })
      .end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`)
  else
    outgoing
      .writeHead(status, { 'content-type': 'application/x-amz-json-1.1' })
      .end(JSON.stringify({ __type: code, message }))
}

/**
 * Forwards to the emulator at `endpoint`, and records each request in `calls`. The first of `faults` that returns an
 * error `{ status, code, message }` for a call answers it, and the call is recorded with that `fault` name. A fault's
 * `onRequest(call)` runs instead of the emulator, and its `onErrorReply(call, text)` replaces an error of the emulator.
 */
export async function startRecordingProxy(endpoint, faults = []) {
  const proxy = { calls: [], faults, connectionCount: 0 }
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming)
    const call = parseApiCall(incoming, body)
    proxy.calls.push(call)
    const injectFault = (hook, ...args) => {
      for (const fault of proxy.faults) {
        const error = fault[hook]?.(call, ...args)
        if (!error) continue
        call.fault = fault.name
        sendError(outgoing, call, error)
        return true
      }
      return false
    }
    if (injectFault('onRequest')) return
    const { expect, ...headers } = incoming.headers
    const options = { method: incoming.method, path: incoming.url, headers, agent: false }
    const forwarded = request(endpoint, options, async (reply) => {
      const { connection, ...replyHeaders } = reply.headers
      if (reply.statusCode < 400) return reply.pipe(outgoing.writeHead(reply.statusCode, replyHeaders))
      const replyBody = await buffer(reply)
      if (!injectFault('onErrorReply', String(replyBody)))
        outgoing.writeHead(reply.statusCode, replyHeaders).end(replyBody)
    })
    forwarded.on('error', () => outgoing.destroy()).end(body)
  }).listen(0, '127.0.0.1')
  // An idle connection stays open, so that `connectionCount` grows only if a client does not reuse it.
  server.keepAliveTimeout = 0
  server.on('connection', () => proxy.connectionCount++)
  await once(server, 'listening')
  return Object.assign(proxy, {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    stop: () => server.close().closeAllConnections(),
  })
}
