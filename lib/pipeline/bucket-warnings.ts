import { describeCopying, findUnversionedBuckets, getBucketName } from '../actions/sync/bucket-checks.js'
import type { MessageText } from '../common/message.js'
import type { Pipeline } from './deployment.js'

/** Returns a warning for each setting of the bucket of `location` that makes syncing costlier or slower. */
export async function listBucketWarnings(
  pipeline: Pipeline,
  location: string,
  mayCopy: boolean,
): Promise<MessageText[]> {
  const { acceptUnversioned } = pipeline.deployment.settings
  const unversioned = await findUnversionedBuckets(pipeline, mayCopy ? [{ location }] : [], acceptUnversioned)
  const warnings = Array.from(unversioned.values(), describeCopying)
  if ((await pipeline.storage.sendsEvents?.(location)) === false) {
    warnings.push(
      `The bucket ${getBucketName(location)} sends no events to EventBridge, so an overwritten or deleted file can break reads until the next crawl or full resync. Turn on Amazon EventBridge in the bucket's properties.`,
    )
  }
  return warnings
}
