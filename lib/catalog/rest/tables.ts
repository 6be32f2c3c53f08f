import { RejectedError } from '../../common/errors.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { parseMetadataJson } from '../../iceberg/metadata-file.js'
import type { Storage } from '../../storage/storage.js'
import { splitTableName, type Table } from '../catalog.js'
import type { RestClient } from './client.js'
import { buildCreateRequest } from './creation.js'
import { type HttpResponse, isSuccess } from './http.js'
import { readVariable } from './settings.js'
import type { CommitRequest } from './updates.js'
import { grantVendedAccess, type StorageConfig } from './vended-credentials.js'

const CREDENTIALS_ENDPOINT = 'GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials'

interface TableBody extends StorageConfig {
  'metadata-location'?: string | null
  metadata?: unknown
}

/** `table` is present if the request succeeded. */
export interface TableResponse extends HttpResponse<TableBody> {
  table?: Table
}

/** The table routes of a REST catalog. Credentials in their responses are passed to `storage`. */
export class TableRoutes {
  private readonly vendedTables = new Set<string>()
  private readonly delegationHeaders: Record<string, string>

  constructor(
    private readonly client: RestClient,
    private readonly storage: Storage,
  ) {
    const isEnabled = storage.grantAccess && readVariable('VENDED_CREDENTIALS') !== 'false'
    this.delegationHeaders = isEnabled ? { 'x-iceberg-access-delegation': 'vended-credentials' } : {}
  }

  /** Returns whether the last response about the table `name` had storage credentials. */
  hasVendedCredentials(name: string): boolean {
    return this.vendedTables.has(name)
  }

  async load(name: string): Promise<Table | undefined> {
    const response = await this.sendGet(name)
    if (response.status === 404) return undefined
    return this.requireTable(this.acceptResponse(name, response), name, 'load')
  }

  async create(name: string, planned: TableMetadata, location: string | undefined, isStaged: boolean) {
    const { table } = splitTableName(name)
    const response = await this.sendPost(name, 'tables', buildCreateRequest(table, planned, location, isStaged))
    const stageAgain = (assigned: TableMetadata) =>
      this.sendPost(name, 'tables', buildCreateRequest(table, planned, assigned.location, true))
    return this.acceptResponse(name, response, isStaged ? stageAgain : undefined)
  }

  async register(name: string, metadataLocation: string): Promise<TableResponse> {
    const body = { name: splitTableName(name).table, 'metadata-location': metadataLocation }
    return this.acceptResponse(name, await this.sendPost(name, 'register', body))
  }

  async commit(name: string, request: CommitRequest): Promise<TableResponse> {
    const { namespace, table } = splitTableName(name)
    const body = { identifier: { namespace, name: table }, ...request }
    return parseResponse(name, await this.client.send('POST', this.client.getTablePath(name), { body, table: name }))
  }

  drop(name: string, purge: boolean): Promise<HttpResponse> {
    const query = { purgeRequested: String(purge) }
    return this.client.send('DELETE', this.client.getTablePath(name), { query, table: name })
  }

  /** Returns the table of `response`, or throws the error for `verb`, such as `load`. */
  requireTable(response: TableResponse, name: string, verb: string): Table {
    if (response.table) return response.table
    throw this.client.errors.create(response, `${verb} ${name}`, { table: name })
  }

  private sendGet(name: string, suffix = ''): Promise<HttpResponse<TableBody>> {
    return this.client.send('GET', this.client.getTablePath(name) + suffix, {
      headers: this.delegationHeaders,
      table: name,
    })
  }

  private sendPost(name: string, route: string, body: unknown): Promise<HttpResponse<TableBody>> {
    const path = `${this.client.getNamespacePath(splitTableName(name).namespace)}/${route}`
    return this.client.send('POST', path, { body, headers: this.delegationHeaders })
  }

  /** Parses `response` and applies its configuration. `stageAgain` renews the credentials of a staged table. */
  private acceptResponse(
    name: string,
    response: HttpResponse<TableBody>,
    stageAgain?: (assigned: TableMetadata) => Promise<HttpResponse<TableBody>>,
  ): TableResponse {
    const parsed = parseResponse(name, response)
    if (!parsed.table) return parsed
    const { metadata } = parsed.table
    const { token } = response.body?.config ?? {}
    if (token) this.client.setTableToken(name, token)
    const storageConfig = this.mergeConfig(response)
    if (storageConfig.config?.['scan-planning-mode'] === 'server')
      throw new RejectedError('UNSUPPORTED_FEATURE', `The catalog requires server-side scan planning for ${name}.`, {
        table: name,
      })
    const reload = async (): Promise<StorageConfig> => {
      let renewed = await this.sendGet(name, this.client.hasEndpoint(CREDENTIALS_ENDPOINT) ? '/credentials' : '')
      if (renewed.status === 404 && stageAgain) renewed = await stageAgain(metadata)
      if (isSuccess(renewed)) return this.mergeConfig(renewed)
      throw this.client.errors.create(renewed, `renew the storage credentials of ${name}`, { table: name })
    }
    const isRequested = Object.keys(this.delegationHeaders).length > 0
    if (isRequested && grantVendedAccess(this.storage, metadata, storageConfig, reload)) this.vendedTables.add(name)
    else this.vendedTables.delete(name)
    return parsed
  }

  private mergeConfig({ body }: HttpResponse<TableBody>): StorageConfig {
    const config = { ...this.client.getProperties(), ...body?.config }
    return { config, 'storage-credentials': body?.['storage-credentials'] }
  }
}

function parseResponse(name: string, response: HttpResponse<TableBody>): TableResponse {
  if (!isSuccess(response) || !response.body?.metadata) return response
  const metadataLocation = response.body['metadata-location'] ?? ''
  const metadata = parseMetadataJson(() => response.body?.metadata, metadataLocation || name)
  return { ...response, table: { name, metadata, metadataLocation, token: metadataLocation } }
}
