import { connect } from '../../../lib/actions/connect.js'
import { LocalStorage } from '../../../lib/storage/local.js'
import { createMetadata } from '../../support/iceberg.js'
import { listenOnLoopback, RestServerStub } from '../../support/rest-server.js'
import { createTempDirectory } from '../../support/temp-directory.js'

/** Starts a REST catalog with `settings`. Replace `intercept` to answer a request in place of it. */
export async function startRestFixture(settings = {}, storage = new LocalStorage(), location = createTempDirectory()) {
  const server = Object.assign(new RestServerStub(storage, location), settings)
  const warehouse = createTempDirectory()
  const fixture = {
    server,
    requests: [],
    messages: [],
    intercept: (_request, forward) => forward(),
    uri: await listenOnLoopback((request) => {
      fixture.requests.push(request)
      return fixture.intercept(request, () => server.respond(request))
    }),
    connect: (options = {}) =>
      connect({ catalogUri: fixture.uri, warehouse, onWarning: (text) => fixture.messages.push(text), ...options }),
    /** Creates the user-managed table `name`, with the columns `id` and `geom`, and returns a context. */
    async createTable(name = 'db.t') {
      const context = await fixture.connect()
      await context.catalog.commit(name, undefined, createMetadata(server.getLocation(name)))
      return context
    },
  }
  return fixture
}

export const addsSnapshot = ({ body }) => body.includes('add-snapshot')
