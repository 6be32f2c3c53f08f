// Connects the model to a REST catalog in memory. `fetch` is replaced, so no request opens a socket.
import { AsyncLocalStorage } from 'node:async_hooks'
import { stringify } from 'lossless-json'
import { vi } from 'vitest'
import { connect } from '../../../lib/actions/connect.js'

/** Holds the `respond` function of the context that is calling its catalog. */
const transports = new AsyncLocalStorage()

/** Returns a context whose catalog requests are answered by `respond`. */
export async function connectToStub(storage, warehouse, respond) {
  const context = await transports.run(respond, () => connect({ warehouse, storage, catalogUri: 'http://127.0.0.1' }))
  for (const method of ['load', 'commit', 'prepareTable']) {
    const original = context.catalog[method].bind(context.catalog)
    context.catalog[method] = (...args) => transports.run(respond, () => original(...args))
  }
  return context
}

export function stubFetch() {
  vi.stubGlobal('fetch', async (url, request) => {
    const { status, body } = await transports.getStore()({ ...request, url })
    return { status, headers: new Headers(), text: async () => stringify(body) ?? '' }
  })
}
