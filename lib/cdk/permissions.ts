import { Validations } from 'aws-cdk-lib'
import type { IRole } from 'aws-cdk-lib/aws-iam'
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda'
import type { Construct } from 'constructs'
import {
  getDatabaseDirectories,
  getDeploymentLocation,
  getRewriteRecordsDirectory,
  getStatusDirectory,
} from '../pipeline/contract/locations.js'
import { TARGET_DATABASE_SUFFIX } from '../pipeline/contract/table-names.js'
import { getBucketArn, getGlueArn, getGlueTableArns, getObjectArn, getPrefixArn } from './arns.js'
import type { HandlerName } from './handler.js'
import { createPolicies, type Grant } from './policies.js'
import type { ValidProps } from './props.js'

export type Handlers = Record<HandlerName, Lambda>

const PUT = ['s3:PutObject', 's3:AbortMultipartUpload']
const READ_WRITE = ['s3:GetObject', ...PUT, 's3:DeleteObject']
const READ_TABLES = ['glue:GetTable', 'glue:GetTables', 'glue:GetPartitions']
const WRITE_TABLES = ['glue:CreateDatabase', 'glue:CreateTable', 'glue:UpdateTable']
const USE_KEY = ['kms:Decrypt', 'kms:GenerateDataKey']

/** IAM attaches ten managed policies to a role, which cannot hold three prefixes for each of many databases. */
const MAX_DATABASES_WITH_EXACT_PREFIXES = 20

const omitUndefined = (values: (string | undefined)[]): string[] => values.filter((value) => value !== undefined)

/** Returns the ARNs of the warehouse's objects about `databases`. They never include the deployment record. */
function getWarehouseArns(warehouse: string, databases: string[]): string[] {
  const directories =
    databases.length > MAX_DATABASES_WITH_EXACT_PREFIXES
      ? [`${warehouse}/*${TARGET_DATABASE_SUFFIX}`, `${warehouse}/_geoberg/*/*`]
      : databases.flatMap((name) => getDatabaseDirectories(warehouse, name))
  return directories.map(getPrefixArn)
}

function acknowledgeWildcards(construct: Construct): void {
  Validations.of(construct).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason:
      'Each wildcard stands for the objects of a named prefix, the tables of a named database, the network interfaces of a VPC, or read-only access to crawlers and executions.',
  })
}

/** Grants what each handler needs of S3, Glue and KMS. Nothing here can write to a source or change a crawled table. */
export function grantDataAccess(scope: Construct, handlers: Handlers, props: ValidProps, warehouse: string): void {
  const { install, route, check, control, task } = handlers
  const allHandlers = Object.values(handlers)
  const workers = [check, control, task]
  const databases = props.databases.map(({ name }) => name)
  const targetTables = databases.map((name) => `${name}${TARGET_DATABASE_SUFFIX}.*`)
  const sourceTables = databases.map((name) => `${name}.*`)
  const sources = [...props.buckets, ...Object.values(props.icebergTables).map(({ location }) => location)]
  const grantsByHandler = new Map<Lambda, Grant[]>(allHandlers.map((handler) => [handler, []]))
  const allowActions = (grantees: Lambda[], actions: string[], resources: string[]): void => {
    for (const handler of grantees) grantsByHandler.get(handler)?.push({ actions, resources })
  }

  // Without ListBucket on the whole bucket, S3 answers 403 for a missing object, which is indistinguishable from a denial.
  allowActions(allHandlers, ['s3:ListBucket'], [getBucketArn(warehouse)])
  allowActions(allHandlers, ['s3:GetObject'], [getObjectArn(getDeploymentLocation(warehouse))])
  allowActions([install], ['s3:PutObject', 's3:DeleteObject'], [getObjectArn(getDeploymentLocation(warehouse))])
  allowActions([check], READ_WRITE, [getPrefixArn(getStatusDirectory(warehouse))])
  allowActions(workers, READ_WRITE, [getPrefixArn(getRewriteRecordsDirectory(warehouse))])
  allowActions(workers, props.reportOnly ? ['s3:GetObject'] : READ_WRITE, getWarehouseArns(warehouse, databases))
  allowActions(workers, ['s3:GetObject'], sources.map(getPrefixArn))
  allowActions([task], ['s3:ListBucket'], sources.map(getBucketArn))
  allowActions([control], ['s3:ListBucket', 's3:GetBucketVersioning'], sources.map(getBucketArn))
  allowActions(
    [check],
    ['s3:ListBucket', 's3:GetBucketVersioning', 's3:GetBucketNotification'],
    sources.map(getBucketArn),
  )
  allowActions([check], ['s3:GetEncryptionConfiguration'], [getBucketArn(warehouse)])

  // Each list of tables is in one statement per role, since a second would double the size of its policies.
  const targetActions = props.reportOnly ? READ_TABLES : [...READ_TABLES, ...WRITE_TABLES]
  allowActions([route], ['glue:GetTables'], getGlueTableArns(sourceTables))
  allowActions([route], ['glue:GetCrawler'], [getGlueArn('crawler/*')])
  allowActions([check, control], READ_TABLES, getGlueTableArns(sourceTables))
  allowActions([control], targetActions, getGlueTableArns(targetTables))
  allowActions(
    [check],
    props.reportOnly ? targetActions : [...targetActions, 'glue:DeleteTable'],
    getGlueTableArns(targetTables),
  )
  if (!props.reportOnly) grantIcebergTables(scope, handlers, props)

  allowActions([route], ['kms:Decrypt'], omitUndefined([props.warehouseKey, props.catalogKey]))
  allowActions([install, ...workers], USE_KEY, omitUndefined([props.warehouseKey]))
  allowActions(workers, USE_KEY, omitUndefined(props.databases.map(({ key }) => key)))
  allowActions(workers, ['kms:Decrypt'], props.sourceKeys)
  allowActions([check, control], [...USE_KEY, 'kms:Encrypt'], omitUndefined([props.catalogKey]))
  for (const [handler, grants] of grantsByHandler) {
    const role = handler.role as IRole
    // As children of the role, the policies are deployed before everything that depends on it.
    createPolicies(role, 'DataAccess', {
      description: "Lets a geoberg function use the pipeline's data",
      roles: [role],
      grants,
    })
    acknowledgeWildcards(role)
  }
}

/** Grants write access, without delete, to user-managed Iceberg tables, in separate policies that are easy to audit. */
function grantIcebergTables(scope: Construct, { check, control, task }: Handlers, props: ValidProps): void {
  const tables = Object.entries(props.icebergTables)
  const metadata = tables.map(([, { location }]) => getPrefixArn(`${location}/metadata`))
  const data = tables.filter(([, { cluster }]) => cluster).map(([, { location }]) => getPrefixArn(`${location}/data`))
  const createPolicy = (id: string, description: string, grantees: Lambda[], tableGrants: Grant[]): void => {
    const roles = grantees.map(({ role }) => role as IRole)
    const grants = [...tableGrants, { actions: ['kms:GenerateDataKey'], resources: props.sourceKeys }]
    for (const policy of createPolicies(scope, id, { description, roles, grants })) acknowledgeWildcards(policy)
  }
  if (metadata.length > 0) {
    createPolicy(
      'CommitToOwnIcebergTables',
      'Lets geoberg commit to the tables named in icebergTables',
      [check, control],
      [
        { actions: PUT, resources: metadata },
        { actions: ['glue:UpdateTable'], resources: getGlueTableArns(tables.map(([name]) => name)) },
      ],
    )
  }
  if (data.length > 0) {
    createPolicy(
      'ClusterOwnIcebergTables',
      'Lets geoberg add data files to the icebergTables that are clustered',
      [task],
      [{ actions: PUT, resources: data }],
    )
  }
}
