import { GetTableCommand, GlueClient, type Table as GlueTable, paginateGetTables } from '@aws-sdk/client-glue'
import { getErrorMessage } from '../common/errors.js'
import { getClientSettings, getErrorCode, wrapAwsError } from '../storage/aws.js'

export type { GlueTable }

let sharedClient: GlueClient | undefined

/** Returns the process's one client, so that connections are shared. */
export function getGlueClient(): GlueClient {
  sharedClient ??= new GlueClient(getClientSettings())
  return sharedClient
}

export function isEntityNotFound(error: unknown): boolean {
  return getErrorCode(error) === 'EntityNotFoundException'
}

/** Splits `name` at its first dot, since Glue allows dots in table names. */
export function splitGlueName(name: string): { DatabaseName: string; Name: string } {
  const [DatabaseName, ...rest] = name.split('.')
  return { DatabaseName, Name: rest.join('.') }
}

export function isLakeFormationDenial(error: unknown): boolean {
  return getErrorCode(error) === 'AccessDeniedException' && /Lake Formation/i.test(getErrorMessage(error))
}

/** Returns whether Lake Formation denies reading the table `name`, which it also does if there is no such table. */
export function isDeniedByLakeFormation(client: GlueClient, name: string): Promise<boolean> {
  return client.send(new GetTableCommand(splitGlueName(name))).then(() => false, isLakeFormationDenial)
}

async function isTableListed(client: GlueClient, name: string): Promise<boolean> {
  const { DatabaseName, Name } = splitGlueName(name)
  try {
    for await (const table of listGlueTables(client, DatabaseName)) if (table.Name === Name) return true
  } catch (error) {
    if (!isLakeFormationDenial((error as Error).cause)) throw error
  }
  return false
}

/** Returns the table `name`, or undefined if it does not exist or Lake Formation hides it from this identity. */
export async function getGlueTable(client: GlueClient, name: string): Promise<GlueTable | undefined> {
  try {
    return (await client.send(new GetTableCommand(splitGlueName(name)))).Table
  } catch (error) {
    if (isEntityNotFound(error)) return undefined
    if (isLakeFormationDenial(error) && !(await isTableListed(client, name))) return undefined
    throw wrapAwsError(error, `read the Glue table ${name}`)
  }
}

/** Yields the tables of `database`, or none if it does not exist. */
export async function* listGlueTables(client: GlueClient, database: string): AsyncIterable<GlueTable> {
  try {
    for await (const page of paginateGetTables({ client }, { DatabaseName: database })) yield* page.TableList ?? []
  } catch (error) {
    if (!isEntityNotFound(error)) throw wrapAwsError(error, `list the Glue database ${database}`)
  }
}

/** Returns the current metadata location, or undefined if `table` is not an Iceberg table. */
export function getMetadataLocation(table: GlueTable): string | undefined {
  const isIceberg = table.Parameters?.table_type?.toUpperCase() === 'ICEBERG' && !table.TargetTable
  return isIceberg ? table.Parameters?.metadata_location : undefined
}
