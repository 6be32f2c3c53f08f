import { ConflictError, getErrorText, NotFoundError, RejectedError, UnknownOutcomeError } from '../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../common/message.js'
import type { TableMetadata } from '../iceberg/metadata.js'

/** A table at one version. */
export interface Table {
  /** `db.table` */
  name: string
  metadata: TableMetadata
  metadataLocation: string
  /** The value that the catalog compares when this version is the base of a commit. */
  token: string
}

/** The table's directory has been moved, and its metadata still names the old one. `register` repairs `table`. */
export class MovedTableError extends NotFoundError {
  constructor(
    readonly table: Table,
    directory: string,
  ) {
    const { name, metadata, metadataLocation } = table
    super(
      'TABLE_MOVED',
      `${name} has been moved from ${metadata.location} to ${directory}, and its metadata names the old location.`,
      {
        table: name,
        file: metadataLocation,
        fix: buildMessage`Run ${referToJob('register', { metadataLocation, table: name })} to repair it.`,
      },
    )
  }
}

export function createCommitConflictError(table: string): ConflictError {
  return new ConflictError('COMMIT_CONFLICT', `Another writer changed ${table} first.`, { table })
}

export function createUnknownOutcomeError(table: string, cause: unknown): UnknownOutcomeError {
  return new UnknownOutcomeError(
    'COMMIT_OUTCOME_UNKNOWN',
    buildMessage`Could not confirm the commit to ${table} (${getErrorText(cause)}).`,
    { table, cause, fix: 'Run the job again; it will do only what is missing.' },
  )
}

/** How other clients reach a REST catalog. It holds no secret. */
export interface CatalogEndpoint {
  uri: string
  /** The `warehouse` parameter of `/v1/config`. */
  warehouse?: string
  authentication: 'none' | 'bearer' | 'oauth2' | 'sigv4'
  signingName?: string
}

export interface PreparedTable {
  metadata: TableMetadata
  /** Whether the catalog has created nothing yet, so that the first commit can still choose the UUID. */
  isStaged: boolean
}

export interface Catalog {
  /**
   * Present for a REST catalog. Its server writes the metadata files and may drop Havasu's keys, its namespaces can be
   * nested, and a commit that changes only properties does not make a simultaneous one conflict.
   */
  readonly endpoint?: CatalogEndpoint
  /** Whether the tables are entries of the AWS Glue Data Catalog, so that Glue's optimizers can apply to them. */
  readonly isGlue?: boolean
  /** `previous` is an earlier result, whose metadata may be reused if it is still current. */
  load(name: string, previous?: Table): Promise<Table | undefined>
  /**
   * Stores `metadata`, and makes it current if the table is still at `base` (or, without one, does not exist).
   * Throws `ConflictError` if that is not so, and `UnknownOutcomeError` if it cannot tell. Jobs use `commitWithRetry`.
   */
  commit(name: string, base: Table | undefined, metadata: TableMetadata): Promise<Table>
  /** Registers an existing table as `name`. Throws `ConflictError` if that name exists. */
  register(name: string, metadataLocation: string): Promise<Table>
  /**
   * Removes the entry of `table` and keeps its data and manifests. Returns a metadata file that `register` accepts.
   * Throws `ConflictError` if `table` is not the current version. With `purge`, a REST server deletes the files too.
   */
  drop(table: Table, options?: { purge?: boolean }): Promise<string>
  /** Returns the sorted names of all Iceberg tables. */
  list(): Promise<string[]>
  /** Returns the directory for a new table `name`. */
  getTableLocation(name: string): string
  /** Returns an id of this catalog's entry for `name` that differs from that of any other catalog. */
  getEntryId(name: string): string
  /** Repeats the steps that follow the commit point, in case the committing process crashed before them. */
  finishCommit?(table: Table): Promise<void>
  /** Returns `planned`, of a table that does not exist yet, with the location and UUID that the catalog assigns. */
  prepareTable?(name: string, planned: TableMetadata): Promise<PreparedTable>
  /** Returns whether the last `load` of `name` found only the empty entry of a `prepareTable`. */
  isReserved?(name: string): boolean
  /** Returns why the table `name`, once loaded or prepared, cannot import the file at `location` in place. */
  getImportObstacle?(name: string, location: string): string | undefined
  /** Returns whether `metadata` differs from `base` only in what the catalog would not store. */
  isUnchanged?(base: Table, metadata: TableMetadata): boolean
}

const TABLE_NAME = /^(?!_geoberg\.)[\p{L}\p{N}_-]{1,255}(\.[\p{L}\p{N}_-]{1,255})+$/u

/** Returns whether `text` is a valid name for a table of `catalog`. */
export function isTableName(catalog: Catalog, text: string): boolean {
  return TABLE_NAME.test(text) && (catalog.endpoint !== undefined || text.split('.').length === 2)
}

function createTableNameError(name: string): RejectedError {
  return new RejectedError('INVALID_TABLE_NAME', `"${name}" is not a table name.`, {
    table: name,
    fix: 'Write db.table, with letters, digits, _ and - in each part.',
  })
}

/** Splits `name` into valid directory names, or throws. `_geoberg` is reserved for the state directory. */
export function splitTableName(name: string): { namespace: string[]; table: string } {
  if (!TABLE_NAME.test(name)) throw createTableNameError(name)
  const parts = name.split('.')
  return { namespace: parts.slice(0, -1), table: parts[parts.length - 1] }
}

/** Splits `name` as `splitTableName` does, for a catalog without nested namespaces. */
export function parseTableName(name: string): { database: string; table: string } {
  const { namespace, table } = splitTableName(name)
  if (namespace.length > 1) throw createTableNameError(name)
  return { database: namespace[0], table }
}

/** Loads a table that must exist. */
export async function loadTable(catalog: Catalog, name: string, previous?: Table): Promise<Table> {
  return requireTable(await catalog.load(name, previous), name)
}

/** Returns whether `table` is the version with `metadataLocation` and `token`. */
export function isSameVersion(
  table: Table | undefined,
  { metadataLocation, token }: Pick<Table, 'metadataLocation' | 'token'>,
): table is Table {
  return table?.metadataLocation === metadataLocation && table.token === token
}

export function requireTable(table: Table | undefined, name: string): Table {
  if (table) return table
  throw new NotFoundError('TABLE_NOT_FOUND', `There is no table ${name}.`, {
    table: name,
    fix: buildMessage`Check ${referToOption('warehouse')} and ${referToOption('catalog')}, or create it with ${referToJob('migrate')} or ${referToJob('register')}.`,
  })
}
