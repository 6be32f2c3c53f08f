import { Aws, CfnOutput, Validations } from 'aws-cdk-lib'
import { CfnCrawler, CfnDatabase } from 'aws-cdk-lib/aws-glue'
import { ManagedPolicy, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import type { Bucket, CfnBucket } from 'aws-cdk-lib/aws-s3'
import { Construct } from 'constructs'
import { createRetainedBucket } from './bucket.js'

/** Level 1 is the bucket, so each top-level prefix is one table, even if two have the same schema. */
const CRAWLER_CONFIGURATION = {
  Version: 1,
  Grouping: { TableGroupingPolicy: 'CombineCompatibleSchemas', TableLevelConfiguration: 2 },
}

/** The source of a pipeline that names none: a versioned bucket, a Glue database, and a crawler of the same name. */
export class DataLake extends Construct {
  readonly bucket: Bucket
  readonly databaseName: string

  constructor(pipeline: Construct, id: string) {
    super(pipeline, id)
    this.databaseName = pipeline.node.path.toLowerCase().replace(/[^a-z0-9]+/g, '_')
    this.bucket = createRetainedBucket(this, 'Bucket', { versioned: true })
    // The prop `eventBridgeEnabled` would add a custom resource with a function and a role.
    const bucketResource = this.bucket.node.defaultChild as CfnBucket
    bucketResource.notificationConfiguration = { eventBridgeConfiguration: { eventBridgeEnabled: true } }
    const database = new CfnDatabase(this, 'Database', {
      catalogId: Aws.ACCOUNT_ID,
      databaseInput: { name: this.databaseName },
    })
    const role = this.createCrawlerRole()
    const crawler = new CfnCrawler(this, 'Crawler', {
      name: this.databaseName,
      role: role.roleArn,
      databaseName: this.databaseName,
      targets: { s3Targets: [{ path: `s3://${this.bucket.bucketName}/` }] },
      configuration: JSON.stringify(CRAWLER_CONFIGURATION),
    })
    crawler.node.addDependency(database, role)
    Validations.of(crawler).acknowledge({
      id: 'AwsSolutions-GL1',
      reason: 'Its log holds table names and locations, and CloudWatch encrypts it with a service key.',
    })

    new CfnOutput(pipeline, 'Step1Upload', {
      value: `aws s3 sync ./my_table s3://${this.bucket.bucketName}/my_table --region ${Aws.REGION}`,
      description: 'Uploads a directory of Parquet files as the table my_table',
    })
    new CfnOutput(pipeline, 'Step2Crawl', {
      value: `aws glue start-crawler --name ${this.databaseName} --region ${Aws.REGION}`,
      description: 'Enters the uploaded tables in Glue, which starts the pipeline',
    })
  }

  private createCrawlerRole(): Role {
    const role = new Role(this, 'CrawlerRole', {
      assumedBy: new ServicePrincipal('glue.amazonaws.com'),
      managedPolicies: [ManagedPolicy.fromAwsManagedPolicyName('service-role/AWSGlueServiceRole')],
    })
    role.addToPolicy(
      new PolicyStatement({
        actions: ['s3:GetObject', 's3:ListBucket'],
        resources: [this.bucket.bucketArn, this.bucket.arnForObjects('*')],
      }),
    )
    Validations.of(role).acknowledge(
      { id: 'AwsSolutions-IAM4', reason: 'AWS documents this policy as the one that a crawler needs.' },
      { id: 'AwsSolutions-IAM5', reason: 'The wildcard stands for the objects of the bucket that it crawls.' },
    )
    return role
  }
}
