import { stringify } from 'lossless-json'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'
import { type CatalogEndpoint, splitTableName } from '../catalog.js'
import { type Authenticator, createAuthenticator, createBearerAuthenticator } from './authenticators.js'
import { ErrorFactory, type HttpRequest, type HttpResponse, isSuccess, sendWithRetry } from './http.js'
import { isCleartext, parseCatalogUri, readAuthentication } from './settings.js'

export type Properties = Record<string, string | undefined>

interface ConfigResponse {
  defaults?: Properties
  overrides?: Properties
  endpoints?: string[]
}

export interface RequestOptions {
  query?: Properties
  body?: unknown
  headers?: Record<string, string>
  /** The table that the request is about, for which the server may have issued a token. */
  table?: string
}

export interface RestOptions {
  uri: string
  /** The `warehouse` parameter of `/v1/config`. */
  warehouse?: string
  onWarning(message: MessageText): void
}

const isUnauthorized = ({ status }: HttpResponse): boolean => status === 401 || status === 419

function formatQuery(query: Properties): string {
  const parameters = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  )
  return parameters.length > 0 ? `?${parameters.join('&')}` : ''
}

/** Authenticated requests to one Iceberg REST catalog, with the configuration of its `/v1/config`. */
export class RestClient {
  /** The server's defaults and overrides, which may hold storage credentials. */
  #properties: Properties = {}
  #endpoints?: string[]
  #baseUrl: string
  readonly #tableAuthenticators = new Map<string, Authenticator>()

  private constructor(
    readonly endpoint: CatalogEndpoint,
    readonly errors: ErrorFactory,
    private readonly authenticator: Authenticator,
  ) {
    this.#baseUrl = `${endpoint.uri}/v1`
  }

  static async connect({ uri: text, warehouse, onWarning }: RestOptions): Promise<RestClient> {
    const uri = parseCatalogUri(text)
    const authentication = readAuthentication(uri)
    const secretUris = authentication.kind === 'none' ? [] : [uri]
    if (authentication.kind === 'oauth2') secretUris.push(authentication.tokenUri)
    const cleartextUri = secretUris.find(isCleartext)
    if (cleartextUri) onWarning(`Credentials are sent to ${cleartextUri} unencrypted. Use https://.`)
    const errors = new ErrorFactory()
    const signingName = authentication.kind === 'sigv4' ? authentication.signingName : undefined
    const endpoint = { uri, warehouse, authentication: authentication.kind, signingName }
    const client = new RestClient(endpoint, errors, await createAuthenticator(authentication, errors))
    await client.loadConfig(onWarning)
    return client
  }

  private async loadConfig(onWarning: RestOptions['onWarning']): Promise<void> {
    const { uri, warehouse, authentication } = this.endpoint
    const response = await this.send<ConfigResponse>('GET', 'config', { query: { warehouse } })
    if (!isSuccess(response) || !response.body)
      throw this.errors.create(response, `read the configuration of ${uri}`, {
        fix: buildMessage`Check ${referToOption('catalogUri')} and ${referToOption('catalogWarehouse')}.`,
      })
    const { defaults, overrides, endpoints } = response.body
    this.#properties = { ...defaults, uri, ...overrides }
    this.#endpoints = endpoints?.length ? endpoints : undefined
    const configuredUri = parseCatalogUri(this.#properties.uri ?? uri, `The uri that ${uri} configures`)
    const isAllowed = authentication === 'none' || new URL(configuredUri).origin === new URL(uri).origin
    if (!isAllowed) onWarning(`The catalog names ${configuredUri} as its URI, but credentials go only to ${uri}.`)
    this.#baseUrl = [isAllowed ? configuredUri : uri, 'v1', this.#properties.prefix].filter(Boolean).join('/')
  }

  getProperties(): Properties {
    return this.#properties
  }

  /** Returns whether the server lists `endpoint`, such as `GET /v1/{prefix}/namespaces`, or undefined if it lists none. */
  hasEndpoint(endpoint: string): boolean | undefined {
    return this.#endpoints?.includes(endpoint)
  }

  /** Returns `namespace` as one URL-encoded path segment. */
  encodeNamespace(namespace: string[]): string {
    return namespace.map(encodeURIComponent).join(this.#properties['namespace-separator'] ?? '%1F')
  }

  getNamespacePath(namespace: string[]): string {
    return `namespaces/${this.encodeNamespace(namespace)}`
  }

  getTablePath(name: string): string {
    const { namespace, table } = splitTableName(name)
    return `${this.getNamespacePath(namespace)}/tables/${encodeURIComponent(table)}`
  }

  /** Uses `token` for later requests about `table`. */
  setTableToken(table: string, token: string): void {
    if (this.endpoint.authentication !== 'sigv4')
      this.#tableAuthenticators.set(table, createBearerAuthenticator(token, this.errors))
  }

  /** Sends a request to `path`, which is relative to the prefix. Returns the response, whatever its status. */
  async send<Body>(
    method: HttpRequest['method'],
    path: string,
    { query = {}, body, headers, table = '' }: RequestOptions = {},
  ): Promise<HttpResponse<Body>> {
    const request: HttpRequest = {
      method,
      url: `${this.#baseUrl}/${path}${formatQuery(query)}`,
      headers: { accept: 'application/json', 'content-type': 'application/json', ...headers },
      body: body === undefined ? undefined : stringify(body),
    }
    const sendAs = (authenticator: Authenticator): Promise<HttpResponse<Body>> =>
      sendWithRetry(async () => ({ ...request, headers: await authenticator.authorize(request) }), method === 'GET')
    const tableAuthenticator = this.#tableAuthenticators.get(table)
    if (tableAuthenticator) {
      const response = await sendAs(tableAuthenticator)
      if (!isUnauthorized(response)) return response
      this.#tableAuthenticators.delete(table)
    }
    const response = await sendAs(this.authenticator)
    if (!isUnauthorized(response) || !this.authenticator.discardToken) return response
    this.authenticator.discardToken()
    return sendAs(this.authenticator)
  }
}
