import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { isDeepStrictEqual } from 'node:util'
import { stringify } from 'lossless-json'
import { onTestFinished } from 'vitest'
import { createTableMetadata, linkToBaseMetadata } from '../../lib/iceberg/metadata.js'
import { parseExactJson, parseMetadata, serializeMetadata } from '../../lib/iceberg/metadata-file.js'
import { parseTypeJson } from '../../lib/iceberg/schema.js'
import { applyUpdates, assertRequest, EMPTY_METADATA, HttpError, meetsRequirement } from './rest-updates.js'

const PAGE_SIZE = 2

export const createErrorReply = (status, message) => ({ status, body: { error: { code: status, message } } })

/** Starts an HTTP server on loopback for the current test. `respond` returns a reply, or throws to lose the connection. */
export async function listenOnLoopback(respond) {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request
    try {
      const reply = await respond({ method, url, headers, body: await buffer(request) })
      const body = reply.body instanceof Uint8Array ? reply.body : (stringify(reply.body) ?? '')
      response.writeHead(reply.status ?? 200, reply.headers).end(body)
    } catch {
      response.destroy()
    }
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** A REST catalog in memory, whose fields choose the behaviors in which real servers differ. */
export class RestServerStub {
  config = { defaults: {}, overrides: {} }
  /** What precedes each route but `config`, after `/v1/`. */
  prefix = ''
  separator = '\x1f'
  keepsTags = false
  canStage = true
  requiresPurge = false
  getLocation = (name) => `${this.warehouse}/${name.replaceAll('.', '/')}`
  /** Returns the `config` and `storage-credentials` of a table. */
  getAccess = (_name, _metadata) => ({})
  readonly namespaces = new Set<string>()
  readonly tables = new Map()
  private queue = Promise.resolve()

  constructor(
    private readonly storage,
    private readonly warehouse,
  ) {}

  /** Answers one request at a time, so that each is atomic. */
  respond(request) {
    const reply = this.queue
      .then(() => this.route(request))
      .then(
        (body) => ({ status: body ? 200 : 204, body }),
        (error) => createErrorReply(error instanceof HttpError ? error.status : 500, error.message),
      )
    this.queue = reply
    return reply
  }

  private async route({ method, url, headers, body: bytes }) {
    const { pathname, searchParams: query } = new URL(url, 'http://127.0.0.1')
    const path = pathname.split('/v1/')[1]
    if (path === 'config') return this.config
    assertRequest(path?.startsWith(`${this.prefix}namespaces`), 400, `No route for ${pathname}`)
    const body = bytes?.length ? parseExactJson(String(bytes)) : undefined
    const [, encoded, collection, table] = path.slice(this.prefix.length).split('/').map(decodeURIComponent)
    if (!encoded) return method === 'GET' ? this.listNamespaces(query) : this.createNamespace(body.namespace)
    const namespace = encoded.replaceAll(this.separator, '.')
    assertRequest(!encoded.includes('.') || this.separator === '.', 400, 'Namespace levels need the separator')
    assertRequest(this.namespaces.has(namespace), 404, `No namespace ${namespace}`)
    if (!collection) return { namespace: namespace.split('.') }
    const name = `${namespace}.${table ?? body?.name}`
    const addAccess = (result) => ({
      ...result,
      ...(headers['x-iceberg-access-delegation'] && this.getAccess(name, result.metadata)),
    })
    if (collection === 'register') return addAccess(await this.registerTable(name, body['metadata-location']))
    if (!table)
      return method === 'GET' ? this.listTables(namespace, query) : addAccess(await this.createTable(name, body))
    if (method === 'POST') return this.commit(name, body)
    assertRequest(this.tables.has(name), 404, `No table ${name}`)
    if (method === 'GET') return addAccess(this.tables.get(name))
    assertRequest(String(this.requiresPurge) === query.get('purgeRequested'), 400, 'Unsupported purgeRequested')
    this.tables.delete(name)
  }

  private buildPage(key, items, query) {
    const end = query.has('pageToken') ? Number(query.get('pageToken')) + PAGE_SIZE : items.length
    return {
      [key]: items.slice(Number(query.get('pageToken')), end),
      'next-page-token': end < items.length ? `+${end}` : null,
    }
  }

  private listNamespaces(query) {
    const parent = query.get('parent')?.replaceAll(this.separator, '.') ?? ''
    const all = [...this.namespaces].map((namespace) => namespace.split('.'))
    return this.buildPage(
      'namespaces',
      all.filter((parts) => parts.slice(0, -1).join('.') === parent),
      query,
    )
  }

  private listTables(namespace, query) {
    const all = [...this.tables.keys()].map((name) => ({
      namespace: name.split('.').slice(0, -1),
      name: name.split('.').pop(),
    }))
    return this.buildPage(
      'identifiers',
      all.filter((identifier) => identifier.namespace.join('.') === namespace),
      query,
    )
  }

  private createNamespace(namespace) {
    assertRequest(namespace.length === 1 || this.namespaces.has(namespace.slice(0, -1).join('.')), 404, 'No parent')
    assertRequest(!this.namespaces.has(namespace.join('.')), 409, 'The namespace exists')
    this.namespaces.add(namespace.join('.'))
    return { namespace }
  }

  private createTable(name, { schema, location, properties, 'partition-spec': spec, 'stage-create': isStaged }) {
    assertRequest(this.canStage || !isStaged, 400, 'Stage-create is currently not supported')
    assertRequest(!this.tables.has(name), 409, `${name} exists`)
    const { 'format-version': formatVersion, ...otherProperties } = properties
    const getPosition = (id) => schema.fields.findIndex((field) => field.id === id) + 1
    const fields = schema.fields.map((field) => ({ ...field, id: getPosition(field.id) }))
    const metadata = createTableMetadata({
      location: location ?? this.getLocation(name),
      schema: parseTypeJson({ ...schema, fields }),
      partitionBy: spec.fields.map((field) => ({ ...field, 'source-id': getPosition(field['source-id']) })),
      formatVersion: Number(formatVersion),
      properties: otherProperties,
    })
    return isStaged ? { metadata } : this.storeTable(name, metadata)
  }

  private async registerTable(name, location) {
    assertRequest(!this.tables.has(name), 409, `${name} exists`)
    const metadata = parseMetadata(await this.storage.read(location), location)
    return this.tables.set(name, { metadata, 'metadata-location': location }).get(name)
  }

  private commit(name, { requirements, updates }) {
    const base = this.tables.get(name)
    assertRequest(base || requirements[0].type === 'assert-create', 404, `No table ${name}`)
    for (const requirement of requirements)
      assertRequest(meetsRequirement(base?.metadata, requirement), 409, `Requirement failed: ${requirement.type}`)
    const metadata = applyUpdates(base?.metadata ?? EMPTY_METADATA, updates, this.keepsTags)
    if (!base) return this.storeTable(name, { ...metadata, 'last-updated-ms': Date.now() })
    if (isDeepStrictEqual(metadata, base.metadata)) return base
    return this.storeTable(name, linkToBaseMetadata(metadata, base.metadata, base['metadata-location']))
  }

  private async storeTable(name, metadata) {
    const version = String(metadata['metadata-log'].length).padStart(5, '0')
    const location = `${metadata.location}/metadata/${version}-${randomUUID()}.metadata.json`
    const bytes = serializeMetadata(metadata)
    await this.storage.write(location, bytes)
    return this.tables.set(name, { metadata: parseMetadata(bytes, location), 'metadata-location': location }).get(name)
  }
}
