import { Token } from 'aws-cdk-lib'
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2'
import type { IKey } from 'aws-cdk-lib/aws-kms'
import { RetentionDays } from 'aws-cdk-lib/aws-logs'
import type { IBucket } from 'aws-cdk-lib/aws-s3'
import type { ITopic } from 'aws-cdk-lib/aws-sns'
import { Construct } from 'constructs'
import { z } from 'zod'
import {
  type IcebergTableSettings,
  icebergTableShape,
  lambdaMemorySchema,
  type PropsOf,
  settingsShape,
  tableNameSchema,
} from '../pipeline/contract/settings.js'

/** Returns the schema of a string, or of a construct's `attribute`, that matches `pattern` or is an unresolved token. */
function createReferenceSchema<Resource>(
  attribute: keyof Resource,
  pattern: RegExp,
  message: string,
): z.ZodType<string, Resource | string> {
  return z.preprocess(
    (value: Resource | string) => (Construct.isConstruct(value) ? Reflect.get(value, attribute) : value),
    z.string(message).refine((text) => Token.isUnresolved(text) || pattern.test(text), message),
  )
}

// Locations become part of IAM policies, where `*`, `?` and `$` are special characters.
const BUCKET_PATTERN = '[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]'
const locationSchema = createReferenceSchema<IBucket>(
  'bucketName',
  new RegExp(`^(s3://)?${BUCKET_PATTERN}(/[^*?$]*)?$`),
  'expected a bucket name or bucket/prefix, without wildcards',
).transform((text) => `s3://${text.replace(/^s3:\/\/|\/+$/g, '')}`)
const bucketNameSchema = createReferenceSchema<IBucket>(
  'bucketName',
  new RegExp(`^${BUCKET_PATTERN}$`),
  'expected a bucket name',
)
const keySchema = createReferenceSchema<IKey>(
  'keyArn',
  /^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/[\w-]+$/,
  'expected the ARN of a KMS key, not an alias',
)
const topicSchema = createReferenceSchema<ITopic>(
  'topicArn',
  /^arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]+$/,
  'expected the ARN of an SNS topic',
)
const tableLocationSchema = locationSchema.refine(
  (text) => text.split('/').length > 3,
  "expected the table's prefix, not a whole bucket",
)

const icebergTableSchema: z.ZodType<IcebergTableSettings, IcebergTableSettings> = z.strictObject({
  ...icebergTableShape,
  location: tableLocationSchema as z.ZodType<string, string>,
})

const databaseShape = {
  name: z.string().regex(/^[a-z0-9_-]{1,251}$/, 'expected a Glue database name: a-z, 0-9, _ and -'),
  /** The key, or its ARN, for all objects that are written for this database's tables, including spill. */
  key: keySchema.optional(),
}

export interface DatabaseProps extends PropsOf<typeof databaseShape> {}

const resourceShape = {
  /** The Glue databases to watch. The target table of `db.t` is `db_geo.t`. @default a new database and crawler */
  databases: z
    .array(
      z.preprocess(
        (value: string | DatabaseProps) => (typeof value === 'string' ? { name: value } : value),
        z.strictObject(databaseShape),
      ),
    )
    .min(1, 'name at least one Glue database, or leave out buckets too')
    .prefault([]),
  /** The locations of their data: buckets, bucket names or `bucket/prefix`. They are only read. @default a new bucket, if no database is named */
  buckets: z.array(locationSchema).min(1, 'name at least one bucket that holds the data').prefault([]),
  /** Accepts the charges for reading requester-pays source buckets. @default false */
  requesterPays: z.boolean().default(false),
  /** User-managed Iceberg tables that may be tagged, by `db.table`. This grants write access to them. @default none */
  icebergTables: z.record(tableNameSchema, icebergTableSchema).default({}),
  /** Buckets whose files may be imported in place although a deleted one could not be restored. @default none */
  acceptUnversioned: z.array(bucketNameSchema).default([]),
  /** A bucket, a bucket name or `bucket/prefix`. @default a new, retained bucket */
  warehouse: locationSchema.optional(),
  /** The warehouse bucket's default key, or its ARN. @default S3-managed keys */
  warehouseKey: keySchema.optional(),
  /** Keys that encrypt the source data. @default none */
  sourceKeys: z.array(keySchema).default([]),
  /** The key that encrypts the Glue Data Catalog. @default none */
  catalogKey: keySchema.optional(),
  /** The number of tables that are synced at once. The defaults together fit a Lambda quota of 10. @default 3 */
  syncConcurrency: z.int().min(2).max(1000).default(3),
  /** Memory for syncing a table, and for planning and committing a rewrite. @default 3008 */
  syncMemoryMb: lambdaMemorySchema,
  /** A topic, or its ARN, that receives the alarms. @default none */
  alarmTopic: topicSchema.optional(),
  /** The retention of every log group, in days. @default 90 */
  logRetention: z
    .enum(RetentionDays, 'expected a number of days that CloudWatch Logs supports, such as 30 or 365')
    .default(RetentionDays.THREE_MONTHS),
  /** The key, or its ARN, that encrypts the log groups. @default CloudWatch's own encryption */
  logKey: keySchema.optional(),
  /** Runs the functions in this VPC, from which they must reach S3, Glue, SQS and Step Functions. @default none */
  vpc: z.custom<IVpc>(Construct.isConstruct, 'expected a VPC construct').optional(),
  /** @default the private subnets of `vpc` */
  vpcSubnets: z.custom<SubnetSelection>().optional(),
  /** @default a new security group per function, which allows all outbound traffic */
  securityGroups: z
    .array(z.custom<ISecurityGroup>(Construct.isConstruct, 'expected a security group construct'))
    .optional(),
  /** Emulators reject events from `aws.glue`, so they need another source. @default ['aws.glue'] */
  eventSources: z.array(z.string().min(1)).min(1).default(['aws.glue']),
}

export const propsSchema = z.strictObject({ ...resourceShape, ...settingsShape })

/** Plain JSON, except that buckets, keys and the topic may be constructs, and that the network consists of them. */
export interface GeobergPipelineProps extends PropsOf<typeof resourceShape>, PropsOf<typeof settingsShape> {}

/** Props with defaults applied, constructs replaced by their names or ARNs, and buckets as `s3://` locations. */
export type ValidProps = z.output<typeof propsSchema>
