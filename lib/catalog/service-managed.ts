import type { TableMetadata } from '../iceberg/metadata.js'

/** S3 reserves this suffix of a bucket name for the locations that S3 Tables assigns. */
const S3_TABLES_LOCATION = /^s3[an]?:\/\/[^/]+--table-s3(\/|$)/

/**
 * Returns whether a service owns the table's location and maintenance, as S3 Tables does. Clients cannot list or delete
 * files there, and the service compacts, expires snapshots and removes the files that no manifest refers to.
 */
export function isServiceManaged({ location }: Pick<TableMetadata, 'location'>): boolean {
  return S3_TABLES_LOCATION.test(location)
}

/** Returns the warning for the service-managed table `name` that has clustered files. */
export function describeServiceCompaction(name: string): string {
  return `S3 Tables compacts ${name} by default, which can undo its clustering and stop its sync. Turn off icebergCompaction with \`aws s3tables put-table-maintenance-configuration\`.`
}
