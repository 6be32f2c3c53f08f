import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { isRemote } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import {
  type Catalog,
  type CatalogEndpoint,
  createCommitConflictError,
  createUnknownOutcomeError,
  type PreparedTable,
  splitTableName,
  type Table,
} from '../catalog.js'
import { isServiceManaged } from '../service-managed.js'
import { RestClient, type RestOptions } from './client.js'
import { applyAssignment, fitsReservation, isReservation } from './creation.js'
import { adoptKeptTags, offerTags } from './havasu-tags.js'
import { type HttpResponse, isInconclusive, isSuccess } from './http.js'
import { ensureNamespace, listTableNames } from './namespaces.js'
import { type TableResponse, TableRoutes } from './tables.js'
import { buildRequirements, buildUpdates, diffSpecs, subtractSnapshots, type TableUpdate } from './updates.js'

const STAGING_UNSUPPORTED_STATUSES = [400, 406, 501]
const REGISTER_ENDPOINT = 'POST /v1/{prefix}/namespaces/{namespace}/register'
/** The warehouse is a table bucket's ARN, or a Glue catalog that is federated to one. */
const TABLE_BUCKET = /^arn:[^:]+:s3tables:|(^|:)s3tablescatalog\//

/** Tables in an Iceberg REST catalog. A commit sends requirements and updates, and the server writes the metadata. */
export class RestCatalog implements Catalog {
  readonly endpoint: CatalogEndpoint
  readonly isGlue: boolean
  private readonly routes: TableRoutes
  private readonly isTableBucket: boolean
  private readonly stagedNames = new Set<string>()
  private readonly reservedNames = new Set<string>()
  /** By name, the location of each table that has been loaded or prepared. */
  private readonly tableLocations = new Map<string, string>()

  private constructor(
    private readonly client: RestClient,
    storage: Storage,
    private readonly warehouse: string,
    private readonly onWarning: RestOptions['onWarning'],
  ) {
    this.endpoint = client.endpoint
    this.isTableBucket = TABLE_BUCKET.test(this.endpoint.warehouse ?? '')
    this.isGlue = this.endpoint.signingName === 'glue' && !this.isTableBucket
    this.routes = new TableRoutes(client, storage)
  }

  static async connect(storage: Storage, warehouse: string, options: RestOptions): Promise<RestCatalog> {
    return new RestCatalog(await RestClient.connect(options), storage, warehouse, options.onWarning)
  }

  /** The location is provisional until `prepareTable`. */
  getTableLocation(name: string): string {
    const { namespace, table } = splitTableName(name)
    return [this.warehouse, ...namespace, table].join('/')
  }

  getEntryId(name: string): string {
    return [this.endpoint.uri, this.client.getProperties().prefix, name].filter(Boolean).join(' ')
  }

  getImportObstacle(name: string, location: string): string | undefined {
    const tableLocation = this.tableLocations.get(name) ?? ''
    if (this.isTableBucket || isServiceManaged({ location: tableLocation }))
      return 'S3 Tables keeps all files of a table in its own location'
    if (this.routes.hasVendedCredentials(name)) return "the catalog's credentials cover only the table's location"
    if (isRemote(tableLocation) && !isRemote(location)) return 'other machines cannot read a local file'
    return undefined
  }

  async load(name: string): Promise<Table | undefined> {
    const table = await this.routes.load(name)
    if (table) this.tableLocations.set(name, table.metadata.location)
    if (table && isReservation(table.metadata)) this.reservedNames.add(name)
    else this.reservedNames.delete(name)
    return this.isReserved(name) ? undefined : table
  }

  isReserved(name: string): boolean {
    return this.reservedNames.has(name)
  }

  list(): Promise<string[]> {
    return listTableNames(this.client, this.onWarning)
  }

  async prepareTable(name: string, planned: TableMetadata): Promise<PreparedTable> {
    // Throws before any file is written.
    diffSpecs(undefined, planned)
    const assigned = await this.requestLocation(name, planned)
    this.tableLocations.set(name, assigned.metadata.location)
    return { metadata: applyAssignment(planned, assigned.metadata), isStaged: !isReservation(assigned.metadata) }
  }

  isUnchanged(base: Table, metadata: TableMetadata): boolean {
    const updates = buildUpdates(base.metadata, metadata)
    return updates.length + offerTags(base.metadata, metadata, updates).length === 0
  }

  async commit(name: string, base: Table | undefined, metadata: TableMetadata): Promise<Table> {
    // No requirement covers properties, so this comparison is all that detects a change to them.
    const current = await this.routes.load(name)
    const isReserved =
      !base && current && isReservation(current.metadata) && current.metadata['table-uuid'] === metadata['table-uuid']
    if (current?.token !== base?.token && !isReserved) throw createCommitConflictError(name)
    if (!current && !this.stagedNames.has(name))
      this.requireCreated(await this.stageTable(name, metadata, metadata.location), name)
    const stored = (base ?? current)?.metadata
    const updates = buildUpdates(stored, metadata)
    const tagUpdates = offerTags(stored, metadata, updates)
    const committed = await this.sendUpdates(name, current, metadata, [...updates, ...tagUpdates])
    this.stagedNames.delete(name)
    const adoption = tagUpdates.length > 0 ? adoptKeptTags(committed.metadata, metadata) : []
    if (adoption.length === 0) return committed
    // The commit has succeeded, so this failure must not be reported. The result then says that the tags are missing.
    const request = { requirements: buildRequirements(committed.metadata, adoption), updates: adoption }
    return (await this.routes.commit(name, request).catch(() => undefined))?.table ?? committed
  }

  async register(name: string, metadataLocation: string): Promise<Table> {
    if (this.client.hasEndpoint(REGISTER_ENDPOINT) === false || this.isTableBucket)
      throw new RejectedError('UNSUPPORTED_FEATURE', `The catalog at ${this.endpoint.uri} cannot register tables.`, {
        table: name,
      })
    await ensureNamespace(this.client, splitTableName(name).namespace)
    const response = await this.routes.register(name, metadataLocation)
    if (!isInconclusive(response)) return this.requireCreated(response, name, 'register')
    const current = await this.load(name).catch(() => undefined)
    if (current?.metadataLocation === metadataLocation) return current
    throw this.createUnknownOutcomeError(name, response)
  }

  /** The request is unconditional, so a commit between the comparison and the deletion is dropped with the table. */
  async drop({ name, metadataLocation, token }: Table, { purge = false } = {}): Promise<string> {
    if ((await this.routes.load(name))?.token !== token) throw createCommitConflictError(name)
    const response = await this.routes.drop(name, purge)
    if (isSuccess(response) || response.status === 404) return metadataLocation
    if (!isInconclusive(response)) throw this.client.errors.create(response, `drop ${name}`, { table: name })
    if (await this.routes.load(name).catch(() => true)) throw this.createUnknownOutcomeError(name, response)
    return metadataLocation
  }

  private async stageTable(name: string, planned: TableMetadata, location?: string): Promise<TableResponse> {
    await ensureNamespace(this.client, splitTableName(name).namespace)
    const response = await this.routes.create(name, planned, location, true)
    if (response.table) this.stagedNames.add(name)
    return response
  }

  /** Returns the staged table `name`, or else its reservation. */
  private async requestLocation(name: string, planned: TableMetadata): Promise<Table> {
    const existing = await this.routes.load(name)
    if (existing) {
      if (!isReservation(existing.metadata)) throw createCommitConflictError(name)
      if (fitsReservation(existing.metadata, planned)) return existing
      await this.drop(existing, { purge: isServiceManaged(existing.metadata) })
    }
    const location = this.isGlue ? this.getGlueLocation(name) : undefined
    const staged = await this.stageTable(name, planned, location)
    if (!STAGING_UNSUPPORTED_STATUSES.includes(staged.status)) return this.requireCreated(staged, name)
    const reservation = this.requireCreated(await this.routes.create(name, planned, location, false), name)
    if (fitsReservation(reservation.metadata, planned)) return reservation
    await this.drop(reservation, { purge: isServiceManaged(reservation.metadata) })
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `The catalog cannot stage ${name}, and created it with another format version or other partition field ids.`,
      { table: name },
    )
  }

  /** Glue is the one server that assigns no location. */
  private getGlueLocation(name: string): string {
    if (isRemote(this.warehouse)) return this.getTableLocation(name)
    throw new RejectedError('INVALID_LOCATION', `Glue needs a location on S3 for ${name}.`, {
      table: name,
      fix: buildMessage`Add ${referToOption('warehouse', 's3://...')}`,
    })
  }

  private requireCreated(response: TableResponse, name: string, verb = 'create'): Table {
    if (response.status === 409) throw createCommitConflictError(name)
    return this.routes.requireTable(response, name, verb)
  }

  /** Commits `updates`, which turn `base` into `next`. A failed request is never repeated, since it may still apply. */
  private async sendUpdates(
    name: string,
    base: Table | undefined,
    next: TableMetadata,
    updates: TableUpdate[],
  ): Promise<Table> {
    const request = { requirements: buildRequirements(base?.metadata, updates), updates }
    const response = await this.routes.commit(name, request).catch((error) => {
      throw createUnknownOutcomeError(name, error)
    })
    if (response.table) return response.table
    const current = await this.routes.load(name).catch((error) => {
      throw isInconclusive(response)
        ? this.createUnknownOutcomeError(name, response)
        : createUnknownOutcomeError(name, error)
    })
    // Even a 409 may be the answer to a proxy's repetition of a request that has succeeded.
    const [added] = subtractSnapshots(next, base?.metadata)
    if (added && current?.metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === added['snapshot-id']))
      return current
    if (isInconclusive(response) || isSuccess(response)) {
      if (current && !added && this.isUnchanged(current, next)) return current
      throw this.createUnknownOutcomeError(name, response)
    }
    // Servers answer 400 or 404 to an update that a concurrent commit has made invalid.
    if (response.status === 409 || current?.token !== base?.token) throw createCommitConflictError(name)
    return this.routes.requireTable(response, name, 'commit to')
  }

  private createUnknownOutcomeError(name: string, response: HttpResponse): Error {
    return createUnknownOutcomeError(name, this.client.errors.create(response, `change ${name}`))
  }
}
