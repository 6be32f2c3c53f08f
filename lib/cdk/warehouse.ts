import { AnyPrincipal, Effect, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import { Key } from 'aws-cdk-lib/aws-kms'
import { BucketEncryption } from 'aws-cdk-lib/aws-s3'
import type { Construct } from 'constructs'
import { getDatabaseDirectories } from '../pipeline/contract/locations.js'
import { getPrefixArn } from './arns.js'
import { createRetainedBucket } from './bucket.js'
import type { ValidProps } from './props.js'

/** Creates the warehouse bucket and returns its location. It is retained, so destroying the pipeline loses no table. */
export function createWarehouse(pipeline: Construct, { warehouseKey, databases }: ValidProps): string {
  const encryptionProps = warehouseKey && {
    encryption: BucketEncryption.KMS,
    encryptionKey: Key.fromKeyArn(pipeline, 'WarehouseKey', warehouseKey),
    bucketKeyEnabled: true,
  }
  const bucket = createRetainedBucket(pipeline, 'WarehouseBucket', { ...encryptionProps })
  const location = `s3://${bucket.bucketName}`
  for (const { name, key } of databases) {
    if (!key) continue
    bucket.addToResourcePolicy(
      new PolicyStatement({
        effect: Effect.DENY,
        principals: [new AnyPrincipal()],
        actions: ['s3:PutObject'],
        resources: getDatabaseDirectories(location, name).map(getPrefixArn),
        conditions: { StringNotEquals: { 's3:x-amz-server-side-encryption-aws-kms-key-id': key } },
      }),
    )
  }
  return location
}
