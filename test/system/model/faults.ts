import { connect } from '../../../lib/actions/connect.js'
import { DirectoryCatalog } from '../../../lib/catalog/directory.js'
import { UnknownOutcomeError } from '../../../lib/common/errors.js'
import { createErrorReply } from '../../support/rest-server.js'
import { connectToStub } from './rest-transport.js'

export const WAREHOUSE = '/warehouse'
export const FAULTS = ['failure', 'throttling', 'lost reply', 'repeated request', 'crash', 'crash after success']

const CHANGES = ['write', 'close', 'remove', 'commit', 'POST']
const STATUS_BY_FAULT = { failure: 503, throttling: 429 }
const THROTTLED_CALLS = 3
const INJECTED = 'injected fault'

export function isInjected(error) {
  return error instanceof Error && (error.message.includes(INJECTED) || isInjected(error.cause))
}

/**
 * Returns a job's context, in which something happens at a chosen storage or catalog call. An event is `{at, changesOnly}`
 * with either a `fault`, or a `runConcurrently` function that runs to its end while that call is suspended.
 * `onChange` sees every location that the job writes or removes. With `restServer`, each HTTP request is a call.
 */
export async function createFaultyContext(storage, events, onChange, restServer) {
  const counts = { all: 0, changes: 0 }
  const pending = new Set()
  let failing = 0
  let lastFault = ''
  let suspension = Promise.resolve()

  async function intercept(method, location, call) {
    const changes = CHANGES.includes(method)
    counts.all++
    if (changes) counts.changes++
    const due = events.filter(({ at, changesOnly }) =>
      changesOnly ? changes && at === counts.changes : at === counts.all,
    )
    for (const event of due) event.happened = `${method} ${location}`
    const runConcurrently = due.find((event) => event.runConcurrently)?.runConcurrently
    if (runConcurrently) suspension = runConcurrently()
    await suspension
    const message = `${INJECTED} in ${method} ${location}`
    const createError = () =>
      method === 'commit' ? new UnknownOutcomeError('COMMIT_OUTCOME_UNKNOWN', message) : new Error(message)
    if (failing-- > 0) throw createError()
    const fault = due.find((event) => event.fault)?.fault
    if (!fault) return call()
    lastFault = fault
    failing = fault.startsWith('crash') ? Number.POSITIVE_INFINITY : fault === 'throttling' ? THROTTLED_CALLS : 0
    if (fault === 'repeated request') {
      // An SDK sends a request again when its reply is lost. The catalog is above the SDK.
      if (method !== 'commit') await call()
      return call()
    }
    // A rejection is lost just as a success is.
    if (fault === 'lost reply' || fault === 'crash after success') await Promise.allSettled([call()])
    throw createError()
  }

  const wrapMethod =
    (target, method) =>
    (...args) => {
      const result = intercept(method, args[0] ?? '', () => target[method](...args))
      const removePending = () => pending.delete(result)
      pending.add(result)
      result.then(removePending, removePending)
      return result
    }
  const observeLocations =
    (call) =>
    (locations, ...rest) => {
      for (const location of [locations].flat()) onChange(location)
      return call(locations, ...rest)
    }
  const faulty = {
    stat: wrapMethod(storage, 'stat'),
    read: wrapMethod(storage, 'read'),
    write: observeLocations(wrapMethod(storage, 'write')),
    remove: observeLocations(wrapMethod(storage, 'remove')),
    create: observeLocations(async (location, options) => {
      const writer = await wrapMethod(storage, 'create')(location, options)
      return { ...writer, close: () => wrapMethod(writer, 'close')(location) }
    }),
    async *list(directory) {
      // Each object counts as a page of its own, so that a listing can break off half way.
      const pages = { list: (_, object) => object }
      await wrapMethod(pages, 'list')(directory)
      for await (const object of storage.list(directory)) yield await wrapMethod(pages, 'list')(directory, object)
    },
  }

  function connectToDirectory() {
    const catalog = new DirectoryCatalog(faulty, WAREHOUSE)
    const direct = new DirectoryCatalog(faulty, WAREHOUSE)
    for (const method of ['load', 'commit']) catalog[method] = wrapMethod(direct, method)
    return connect({ warehouse: WAREHOUSE, storage: faulty, catalog })
  }

  /** A repeated request is a proxy's. A lost reply is a 504 or a closed connection, in turn. */
  async function respondWithFaults(request) {
    if (request.url.endsWith('/config')) return restServer.respond(request)
    const route = { [request.method]: () => restServer.respond(request) }
    return wrapMethod(
      route,
      request.method,
    )(request.url).catch((error) => {
      const status = STATUS_BY_FAULT[lastFault] ?? (lastFault === 'lost reply' && counts.all % 2 === 0 && 504)
      if (status && isInjected(error)) return createErrorReply(status, error.message)
      throw error
    })
  }

  return {
    context: await (restServer ? connectToStub(faulty, WAREHOUSE, respondWithFaults) : connectToDirectory()),
    counts,
    /** A job that fails can leave calls under way. They end here, as they would with its process. */
    async end() {
      failing = Number.POSITIVE_INFINITY
      events = []
      await Promise.allSettled([suspension, ...pending])
      await suspension
    },
  }
}
