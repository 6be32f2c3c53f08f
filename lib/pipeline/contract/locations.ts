import { TARGET_DATABASE_SUFFIX } from './table-names.js'

/** Returns the directory of the pipeline's records. `.pipeline` is not a valid database name. */
function getPipelineDirectory(warehouse: string): string {
  return `${warehouse}/_geoberg/.pipeline`
}

export function getDeploymentLocation(warehouse: string): string {
  return `${getPipelineDirectory(warehouse)}/deployment.json`
}

export function getStatusDirectory(warehouse: string): string {
  return `${getPipelineDirectory(warehouse)}/status`
}

export function getRewriteRecordsDirectory(warehouse: string): string {
  return `${getPipelineDirectory(warehouse)}/rewrites`
}

/** Returns the directories with data or statistics of `database`: target tables, then leases, plans and spill. */
export function getDatabaseDirectories(warehouse: string, database: string): string[] {
  const targetDatabase = database + TARGET_DATABASE_SUFFIX
  return [targetDatabase, `_geoberg/${targetDatabase}`, `_geoberg/${database}`].map(
    (directory) => `${warehouse}/${directory}`,
  )
}
