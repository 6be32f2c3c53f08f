import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib'
import { BlockPublicAccess, Bucket, BucketEncryption, type BucketProps } from 'aws-cdk-lib/aws-s3'
import type { Construct } from 'constructs'

/** Creates a private, encrypted, TLS-only bucket that outlives its stack, unless its own creation is rolled back. */
export function createRetainedBucket(scope: Construct, id: string, props: BucketProps): Bucket {
  const removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
  const bucket = new Bucket(scope, id, {
    removalPolicy,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    encryption: BucketEncryption.S3_MANAGED,
    lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(1) }],
    ...props,
  })
  bucket.policy?.applyRemovalPolicy(removalPolicy)
  Validations.of(bucket).acknowledge({
    id: 'AwsSolutions-S1',
    reason: 'Access logs need a second bucket and a retention rule. For them, pass your own bucket.',
  })
  return bucket
}
