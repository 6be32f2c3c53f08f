import { GetCrawlerCommand } from '@aws-sdk/client-glue'
import {
  type GlueTable,
  getGlueClient,
  getMetadataLocation,
  isEntityNotFound,
  listGlueTables,
} from '../catalog/glue-api.js'
import { mapConcurrently } from '../common/concurrency.js'
import { wrapAwsError } from '../storage/aws.js'
import { isWithin } from '../storage/location.js'
import { MINUTE_MS } from './contract/durations.js'
import type { Deployment } from './contract/records.js'
import { isSelected } from './contract/table-names.js'
import { canHoldGeometry } from './geometry-hints.js'

/** A bucket can send many notifications a second, so a warm handler reuses the tables' locations for this long. */
const LOCATION_CACHE_MS = MINUTE_MS
const CONCURRENT_DATABASES = 8

type TableLocations = { table: GlueTable; name: string }[]

let locationCache: { databases: string; expiresAtMs: number; tables: TableLocations } | undefined

async function listSourceTables(database: string): Promise<TableLocations> {
  const tables: TableLocations = []
  for await (const table of listGlueTables(getGlueClient(), database))
    if (!getMetadataLocation(table)) tables.push({ table, name: `${database}.${table.Name}` })
  return tables
}

/** Lists the selected source tables that can hold geometry and whose location contains the object at `location`. */
export async function listTablesAtLocation({ settings }: Deployment, location: string): Promise<string[]> {
  const databases = settings.databases.join()
  if (locationCache?.databases !== databases || locationCache.expiresAtMs <= Date.now()) {
    const tables = (await mapConcurrently(settings.databases, CONCURRENT_DATABASES, listSourceTables)).flat()
    locationCache = { databases, expiresAtMs: Date.now() + LOCATION_CACHE_MS, tables }
  }
  return locationCache.tables
    .filter(({ table: { StorageDescriptor: { Location } = {} } }) => Location && isWithin(location, Location))
    .filter(({ table, name }) => isSelected(settings, name) && canHoldGeometry(settings, name, table))
    .map(({ name }) => name)
}

export async function listSelectedTables(
  { settings }: Deployment,
  database: string,
  includesTable: (table: GlueTable) => boolean = () => true,
): Promise<string[]> {
  const names: string[] = []
  if (!settings.databases.includes(database)) return names
  for await (const table of listGlueTables(getGlueClient(), database))
    if (includesTable(table)) names.push(`${database}.${table.Name}`)
  return names.filter((name) => isSelected(settings, name))
}

/** Lists every selected table of the crawler `Name`, since a new file in a known partition causes no catalog event. */
export async function listCrawlerTables(deployment: Deployment, Name: string): Promise<string[]> {
  const response = await getGlueClient()
    .send(new GetCrawlerCommand({ Name }))
    .catch((error) => {
      if (!isEntityNotFound(error)) throw wrapAwsError(error, `read the crawler ${Name}`)
    })
  const { DatabaseName = '', Targets: { S3Targets = [], CatalogTargets = [] } = {} } = response?.Crawler ?? {}
  const catalogTables = CatalogTargets.flatMap((target) =>
    (target.Tables ?? []).map((table) => `${target.DatabaseName}.${table}`),
  )
  if (catalogTables.length > 0) return catalogTables.filter((name) => isSelected(deployment.settings, name))
  const paths = S3Targets.map(({ Path = '' }) => (Path.includes('://') ? Path : `s3://${Path}`))
  return listSelectedTables(deployment, DatabaseName, (table) => {
    const location = table.StorageDescriptor?.Location ?? ''
    const isCrawled = paths.length === 0 || paths.some((path) => isWithin(location, path) || isWithin(path, location))
    return isCrawled && canHoldGeometry(deployment.settings, `${DatabaseName}.${table.Name}`, table)
  })
}
