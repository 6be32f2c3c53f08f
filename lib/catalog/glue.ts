import { randomUUID } from 'node:crypto'
import {
  CreateDatabaseCommand,
  CreateTableCommand,
  DeleteTableCommand,
  type GlueClient,
  paginateGetDatabases,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue'
import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { getMetadataDirectory, type TableMetadata } from '../iceberg/metadata.js'
import { readMetadata, serializeMetadata } from '../iceberg/metadata-file.js'
import { getErrorCode, getHttpStatus, wasRetried, wrapAwsError } from '../storage/aws.js'
import { getBaseName, isRemote } from '../storage/location.js'
import type { Storage } from '../storage/storage.js'
import {
  type Catalog,
  createCommitConflictError,
  createUnknownOutcomeError,
  isSameVersion,
  parseTableName,
  type Table,
} from './catalog.js'
import {
  type GlueTable,
  getGlueClient,
  getGlueTable,
  getMetadataLocation,
  isEntityNotFound,
  isLakeFormationDenial,
  listGlueTables,
  splitGlueName,
} from './glue-api.js'
import { buildTableInput } from './glue-definition.js'

const CONFLICT_CODES = ['ConcurrentModificationException', 'AlreadyExistsException', 'EntityNotFoundException']

function parseGlueName(name: string): { database: string; table: string } {
  const parts = parseTableName(name)
  if (name === name.toLowerCase()) return parts
  throw new RejectedError(
    'INVALID_TABLE_NAME',
    `${name} has upper-case letters, and Glue stores names in lower case.`,
    { table: name, fix: `Write ${name.toLowerCase()}.` },
  )
}

function createMetadataLocation(metadata: TableMetadata, base: Table | undefined): string {
  const version = base ? Number(/^\d+(?=-)/.exec(getBaseName(base.metadataLocation))?.[0] ?? 0) + 1 : 0
  return `${getMetadataDirectory(metadata)}/${String(version).padStart(5, '0')}-${randomUUID()}.metadata.json`
}

/** Iceberg tables in the AWS Glue Data Catalog. A commit updates `metadata_location`, conditional on `VersionId`. */
export class GlueCatalog implements Catalog {
  readonly isGlue = true

  constructor(
    private readonly storage: Storage,
    private readonly warehouse: string,
    private readonly client: GlueClient = getGlueClient(),
  ) {}

  getTableLocation(name: string): string {
    const { database, table } = parseGlueName(name)
    if (isRemote(this.warehouse)) return `${this.warehouse}/${database}/${table}`
    throw new RejectedError(
      'INVALID_LOCATION',
      `Other engines could not read a Glue table in the local warehouse ${this.warehouse}.`,
      { table: name, fix: buildMessage`Add ${referToOption('warehouse', 's3://...')}` },
    )
  }

  getEntryId(name: string): string {
    return `glue:${name}`
  }

  async load(name: string, previous?: Table): Promise<Table | undefined> {
    parseGlueName(name)
    const entry = await getGlueTable(this.client, name)
    if (!entry) return undefined
    const metadataLocation = getMetadataLocation(entry)
    if (!metadataLocation) {
      throw new RejectedError('WRONG_TABLE_KIND', `${name} is in Glue but is not an Iceberg table.`, {
        table: name,
        fix: `To use it as a source, write glue:${name}.`,
      })
    }
    const version = { metadataLocation, token: metadataLocation }
    const metadata = isSameVersion(previous, version)
      ? previous.metadata
      : await readMetadata(this.storage, metadataLocation)
    return { name, metadata, ...version }
  }

  async commit(name: string, base: Table | undefined, metadata: TableMetadata): Promise<Table> {
    const entry = await this.readBaseEntry(name, base)
    const metadataLocation = createMetadataLocation(metadata, base)
    await this.storage.write(metadataLocation, serializeMetadata(metadata))
    return this.writeEntry({ name, metadata, metadataLocation, token: metadataLocation }, entry)
  }

  async register(name: string, metadataLocation: string): Promise<Table> {
    const metadata = await readMetadata(this.storage, metadataLocation)
    await this.readBaseEntry(name, undefined)
    return this.writeEntry({ name, metadata, metadataLocation, token: metadataLocation }, undefined)
  }

  /** DeleteTable is unconditional, so a commit between the comparison and the deletion is dropped with the table. */
  async drop(table: Table): Promise<string> {
    await this.readBaseEntry(table.name, table)
    await this.client.send(new DeleteTableCommand(splitGlueName(table.name))).catch((error) => {
      // An earlier attempt of this request may have deleted it.
      if (!isEntityNotFound(error)) throw wrapAwsError(error, `drop ${table.name}`, { table: table.name })
    })
    return table.metadataLocation
  }

  async list(): Promise<string[]> {
    const names: string[] = []
    try {
      for await (const page of paginateGetDatabases({ client: this.client }, {})) {
        for (const { Name = '', TargetDatabase, FederatedDatabase } of page.DatabaseList ?? []) {
          if (TargetDatabase || FederatedDatabase) continue
          for await (const table of listGlueTables(this.client, Name)) {
            if (getMetadataLocation(table)) names.push(`${Name}.${table.Name}`)
          }
        }
      }
    } catch (error) {
      throw wrapAwsError(error, 'list the Glue databases')
    }
    return names.sort()
  }

  /** Returns the current entry, whose description may have changed. Throws `ConflictError` if it is not at `base`. */
  private async readBaseEntry(name: string, base: Table | undefined): Promise<GlueTable | undefined> {
    parseGlueName(name)
    const entry = await getGlueTable(this.client, name)
    if (base ? !entry || getMetadataLocation(entry) !== base.token : entry) throw createCommitConflictError(name)
    return entry
  }

  private async writeEntry(table: Table, entry: GlueTable | undefined): Promise<Table> {
    const { database: DatabaseName, table: shortName } = parseGlueName(table.name)
    const TableInput = buildTableInput(shortName, table.metadata, table.metadataLocation, entry)
    try {
      if (!entry) await this.createEntry(DatabaseName, TableInput)
      else {
        const { VersionId } = entry
        await this.client.send(new UpdateTableCommand({ DatabaseName, TableInput, VersionId, SkipArchive: true }))
      }
    } catch (error) {
      await this.assertCommitted(table, error)
    }
    return table
  }

  private async createEntry(DatabaseName: string, TableInput: TableInput): Promise<void> {
    try {
      await this.client.send(new CreateTableCommand({ DatabaseName, TableInput }))
    } catch (error) {
      if (!isEntityNotFound(error) && !isLakeFormationDenial(error)) throw error
      await this.client.send(new CreateDatabaseCommand({ DatabaseInput: { Name: DatabaseName } })).catch((failure) => {
        if (getErrorCode(failure) !== 'AlreadyExistsException') throw isEntityNotFound(error) ? failure : error
      })
      await this.client.send(new CreateTableCommand({ DatabaseName, TableInput }))
    }
  }

  /**
   * Returns if `table` was committed despite `error`. Otherwise throws a conflict, `error` or `UnknownOutcomeError`.
   */
  private async assertCommitted(table: Table, error: unknown): Promise<void> {
    const isConflict = CONFLICT_CODES.includes(getErrorCode(error) ?? '')
    const status = getHttpStatus(error) ?? 500
    const isClientError = status >= 400 && status < 500 && getErrorCode(error) !== 'OperationTimeoutException'
    if (isClientError && !wasRetried(error))
      throw isConflict ? createCommitConflictError(table.name) : wrapAwsError(error, `commit to ${table.name}`)

    const isCommitted = await this.checkCommitted(table).catch(() => undefined)
    if (isCommitted) return
    // After a conflict `VersionId` has changed, so a delayed first attempt can no longer succeed.
    if (isConflict && isCommitted === false) throw createCommitConflictError(table.name)
    throw createUnknownOutcomeError(table.name, error)
  }

  /**
   * Returns whether `metadataLocation` was committed, or undefined if the metadata log no longer reaches back that far.
   */
  private async checkCommitted({ name, metadata, metadataLocation }: Table): Promise<boolean | undefined> {
    const current = await this.load(name)
    if (!current) return false
    const history = [
      ...current.metadata['metadata-log'].map((entry) => entry['metadata-file']),
      current.metadataLocation,
    ]
    if (history.includes(metadataLocation)) return true
    const base = metadata['metadata-log'].at(-1)?.['metadata-file']
    const isSameTable = current.metadata['table-uuid'] === metadata['table-uuid']
    return isSameTable && base && !history.includes(base) ? undefined : false
  }
}
