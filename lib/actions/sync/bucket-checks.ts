import { mapConcurrently } from '../../common/concurrency.js'
import { buildMessage, type MessageText, referToOption } from '../../common/message.js'
import { SkippedSourceError } from '../../sources/source.js'
import { isRemote } from '../../storage/location.js'
import { parseS3Address } from '../../storage/s3-address.js'
import type { Context } from '../../table/context.js'

const CONCURRENT_REQUESTS = 32

/** A bucket from which a deleted object is not known to be restorable. */
export interface UnversionedBucket {
  name: string
  /** A clause such as `the bucket b is not versioned`. */
  reason: string
  /** How to have its files imported in place, as complete sentences. */
  fix: MessageText
}

export function getBucketName(location: string): string | undefined {
  return isRemote(location) ? parseS3Address(location).Bucket : undefined
}

/**
 * Returns the unversioned buckets of `files` that are not in `accepted`, by name. Athena's DROP TABLE and VACUUM and
 * Glue's optimizers delete a table's data files. They act only on Glue tables, so any other catalog gives no result.
 */
export async function findUnversionedBuckets(
  { storage, catalog }: Context,
  files: { location: string }[],
  accepted: string[] = [],
): Promise<Map<string | undefined, UnversionedBucket>> {
  const buckets = new Map<string | undefined, UnversionedBucket>()
  if (!catalog.isGlue || !storage.isVersioned) return buckets
  for (const [name, location] of new Map(files.map(({ location }) => [getBucketName(location), location]))) {
    if (name === undefined || accepted.includes(name)) continue
    const isVersioned = await storage.isVersioned(location)
    if (isVersioned) continue
    const [reason, remedy] =
      isVersioned === false
        ? [`the bucket ${name} is not versioned`, 'enable versioning']
        : [`reading the versioning state of the bucket ${name} is denied`, 'allow s3:GetBucketVersioning']
    const fix = buildMessage`To import files in place, ${remedy}, or accept with ${referToOption('acceptUnversioned', [name])} that Athena's DROP TABLE or VACUUM on the target table could permanently delete them.`
    buckets.set(name, { name, reason, fix })
  }
  return buckets
}

/** Returns the warning that the files of `bucket` are copied. */
export function describeCopying({ reason, fix }: UnversionedBucket): MessageText {
  return buildMessage`Files are copied into the warehouse, because ${reason}. ${fix}`
}

/** Throws `SkippedSourceError` if one of `files` is encrypted with a KMS key and its copy below `table.location` would not be. */
export async function assertEncryptionKept(
  { storage }: Context,
  table: { name: string; location: string },
  files: { location: string }[],
): Promise<void> {
  const remoteFiles = files.filter(({ location }) => isRemote(location))
  const objects = await mapConcurrently(remoteFiles, CONCURRENT_REQUESTS, ({ location }) => storage.stat(location))
  const encrypted = objects.find((object) => object?.kmsKey)
  if (!encrypted || (await storage.writesWithKmsKey?.(table.location))) return
  throw new SkippedSourceError(
    'CONVERSION_REQUIRED',
    `${encrypted.location} must be copied into ${table.location}, which has no KMS key, but it is encrypted with ${encrypted.kmsKey}.`,
    {
      table: table.name,
      file: encrypted.location,
      fix: buildMessage`Give the warehouse a KMS key, or add ${referToOption('convert', true)} to copy it without one.`,
    },
  )
}
