import { GetTablesCommand } from '@aws-sdk/client-glue'
import { getGlueClient, isEntityNotFound } from '../catalog/glue-api.js'
import { mapConcurrently } from '../common/concurrency.js'
import type { ErrorCode } from '../common/error-codes.js'
import { GeobergError } from '../common/errors.js'
import { parseS3Address } from '../storage/s3-address.js'
import type { Storage } from '../storage/storage.js'

const CONCURRENT_REQUESTS = 8

export interface MissingResource {
  /** `db.*` or `s3://bucket`. */
  name: string
  code: ErrorCode
  reason: string
}

async function findMissingDatabase(DatabaseName: string): Promise<MissingResource | undefined> {
  const isMissing = await getGlueClient()
    .send(new GetTablesCommand({ DatabaseName, MaxResults: 1 }))
    .then(() => false, isEntityNotFound)
  const reason = `The Glue database ${DatabaseName} does not exist in this account and region. Create it, or correct databases.`
  return isMissing ? { name: `${DatabaseName}.*`, code: 'SOURCE_NOT_FOUND', reason } : undefined
}

async function findMissingBucket(storage: Storage, location: string): Promise<MissingResource | undefined> {
  try {
    for await (const _object of storage.list(location)) break
  } catch (error) {
    if (!(error instanceof GeobergError)) throw error
    const { Bucket } = parseS3Address(location)
    const reason = `The bucket ${Bucket} does not exist. Create it, or correct buckets.`
    if (error.code === 'BUCKET_NOT_FOUND') return { name: `s3://${Bucket}`, code: error.code, reason }
  }
  return undefined
}

/** Returns those of `databases` and of the buckets of `sources` that do not exist. A denied request proves nothing. */
export async function listMissingResources(
  storage: Storage,
  databases: string[],
  sources: string[],
): Promise<MissingResource[]> {
  return [
    ...(await mapConcurrently(databases, CONCURRENT_REQUESTS, findMissingDatabase)),
    ...(await mapConcurrently(sources, CONCURRENT_REQUESTS, (source) => findMissingBucket(storage, source))),
  ].filter((resource) => resource !== undefined)
}
