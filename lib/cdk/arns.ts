import { Aws } from 'aws-cdk-lib'
import { parseS3Address } from '../storage/s3-address.js'

export function getObjectArn(location: string): string {
  return `arn:${Aws.PARTITION}:s3:::${location.slice('s3://'.length)}`
}

export function getPrefixArn(directory: string): string {
  return getObjectArn(`${directory}/*`)
}

export function getBucketArn(location: string): string {
  return getObjectArn(`s3://${parseS3Address(location).Bucket}`)
}

export function getGlueArn(resource: string): string {
  return `arn:${Aws.PARTITION}:glue:${Aws.REGION}:${Aws.ACCOUNT_ID}:${resource}`
}

/** Returns the ARNs against which Glue authorizes a call on the tables `names`: table, database and catalog. */
export function getGlueTableArns(names: string[]): string[] {
  const parts = names.flatMap((name) => [`database/${name.split('.')[0]}`, `table/${name.replace('.', '/')}`])
  return [...new Set(['catalog', ...parts])].map(getGlueArn)
}
