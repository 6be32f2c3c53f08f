import { type CatalogEndpoint, splitTableName, type Table } from '../../catalog/catalog.js'
import { DirectoryCatalog } from '../../catalog/directory.js'
import type { Context } from '../../table/context.js'
import { DIALECTS, isSpark, quoteString, type SqlEngine } from './dialects.js'

/** `:` is the default Glue catalog of the account whose credentials DuckDB has. */
const ATTACH_GLUE = "ATTACH IF NOT EXISTS ':' AS glue (TYPE iceberg, ENDPOINT_TYPE 'glue');\n"

export interface SqlSource {
  /** Statements that must precede the query. */
  setup: string
  from: string
  /** The table as an argument of DuckDB's Iceberg functions. */
  argument: string
  /** The quoted namespace. */
  schema: string
  /** The last part of the table's name, unquoted. */
  tableName: string
}

/** Returns the statement that attaches a REST catalog to DuckDB, which takes the credentials from its own secrets. */
function buildRestAttachment({ uri, warehouse = '', authentication }: CatalogEndpoint): string {
  const isOauth2 = authentication === 'bearer' || authentication === 'oauth2'
  const options = `TYPE iceberg, ENDPOINT ${quoteString(uri)}, AUTHORIZATION_TYPE '${isOauth2 ? 'oauth2' : authentication}'`
  const secret =
    authentication === 'none' ? '' : `-- Needs a secret: CREATE SECRET (TYPE ${isOauth2 ? 'iceberg' : 's3'}, ...)\n`
  return `${secret}ATTACH IF NOT EXISTS ${quoteString(warehouse)} AS rest (${options});\n`
}

/** Returns how `engine` names `table`, such that a saved query reads the version that is current when it runs. */
export async function resolveSqlSource(context: Context, table: Table, engine: SqlEngine): Promise<SqlSource> {
  const { catalog } = context
  const { quoteIdentifier } = DIALECTS[engine]
  const { namespace, table: tableName } = splitTableName(table.name)
  // Only Spark nests namespaces. To the other engines, a nested one is a schema with dots in its name.
  const schema = (isSpark(engine) ? namespace : [namespace.join('.')]).map(quoteIdentifier).join('.')
  const referToName = (catalogPrefix = '', setup = ''): SqlSource => {
    const from = `${catalogPrefix}${schema}.${quoteIdentifier(tableName)}`
    return { setup, from, argument: from, schema, tableName }
  }
  const referToLocation = (location: string): SqlSource => {
    const argument = quoteString(location)
    return { setup: '', from: `iceberg_scan(${argument})`, argument, schema, tableName }
  }
  if (engine !== 'duckdb') return referToName()
  if (catalog.endpoint) return referToName('rest.', buildRestAttachment(catalog.endpoint))
  if (catalog.getEntryId(table.name).startsWith('glue:')) return referToName('glue.', ATTACH_GLUE)
  if (catalog instanceof DirectoryCatalog) {
    // DuckDB takes the version from `version-hint.text`, which an interrupted commit leaves behind.
    await catalog.finishCommit(table)
    return referToLocation(catalog.getTableLocation(table.name))
  }
  context.onWarning(`DuckDB cannot query this catalog, so the SQL reads only the current version of ${table.name}.`)
  return referToLocation(table.metadataLocation)
}
