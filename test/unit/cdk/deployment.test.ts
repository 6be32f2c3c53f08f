// What a platform team does with the construct: no settings, many databases, its own keys, tags and network.
import { App, Stack, Tags, Validations } from 'aws-cdk-lib'
import { Match, Template } from 'aws-cdk-lib/assertions'
import { Vpc } from 'aws-cdk-lib/aws-ec2'
import { Key } from 'aws-cdk-lib/aws-kms'
import { AwsSolutionsChecks } from 'cdk-nag'
import { Construct } from 'constructs'
import { describe, expect, it } from 'vitest'
import { GeobergPipeline } from '../../../lib/cdk/index.js'
import { isAllowed } from '../../aws/iam.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const minimalProps = { databases: ['fleet'], buckets: ['lake'] }
const LONGEST_BUCKET_NAME = 'b'.repeat(63)
const REFERENCES = { 'AWS::Partition': 'aws-us-gov', 'AWS::Region': 'ap-southeast-2', 'AWS::AccountId': '111122223333' }

function synthesize(addResources, context = {}) {
  const app = new App({ outdir: createTempDirectory(), context })
  const stack = new Stack(app, 'Geoberg')
  addResources(stack)
  const template = Template.fromStack(stack)
  expect(app.synth().stacks).toHaveLength(1)
  return template
}

/** Returns `value` as CloudFormation would resolve it, with the longest possible bucket name for each reference. */
function resolveValue(value) {
  if (typeof value !== 'object') return value
  if (Array.isArray(value)) return value.map(resolveValue)
  if (value.Ref || value['Fn::GetAtt']) return REFERENCES[value.Ref] ?? LONGEST_BUCKET_NAME
  if (value['Fn::Join']) return resolveValue(value['Fn::Join'][1]).join(value['Fn::Join'][0])
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, resolveValue(child)]))
}

const listProperties = (template, type) =>
  Object.values(template.findResources(type)).map(({ Properties }) => Properties)

it('creates a versioned bucket, a database and a crawler if no source is named, and passes cdk-nag', () => {
  const template = synthesize((stack) => {
    new GeobergPipeline(stack, 'Pipeline')
    Validations.of(stack.node.root).addPlugins(new AwsSolutionsChecks(stack.node.root))
  })
  template.hasResource('AWS::S3::Bucket', {
    DeletionPolicy: 'RetainExceptOnCreate',
    Properties: {
      VersioningConfiguration: { Status: 'Enabled' },
      NotificationConfiguration: { EventBridgeConfiguration: { EventBridgeEnabled: true } },
    },
  })
  template.hasResourceProperties('AWS::Glue::Database', { DatabaseInput: { Name: 'geoberg_pipeline' } })
  template.hasResourceProperties('AWS::Glue::Crawler', { Name: 'geoberg_pipeline', DatabaseName: 'geoberg_pipeline' })
  const [{ Deployment }] = resolveValue(listProperties(template, 'Custom::GeobergDeployment'))
  expect(JSON.parse(Deployment).settings).toMatchObject({
    databases: ['geoberg_pipeline'],
    sources: [`s3://${LONGEST_BUCKET_NAME}`],
  })
})

it('takes keys and a VPC of the same stack, and gives the warehouse its tags', () => {
  const template = synthesize((stack) => {
    const key = new Key(stack, 'Key')
    new GeobergPipeline(stack, 'Pipeline', {
      ...minimalProps,
      databases: [{ name: 'fleet', key: new Key(stack, 'DatabaseKey') }],
      warehouseKey: key,
      logKey: key,
      logRetention: 30,
      vpc: new Vpc(stack, 'Vpc'),
    })
    Tags.of(stack).add('team', 'maps')
  })
  const keyArn = { 'Fn::GetAtt': [Match.stringLikeRegexp('^Key'), 'Arn'] }
  template.hasResourceProperties('AWS::S3::Bucket', {
    Tags: [{ Key: 'team', Value: 'maps' }],
    BucketEncryption: {
      ServerSideEncryptionConfiguration: [{ ServerSideEncryptionByDefault: { KMSMasterKeyID: keyArn } }],
    },
  })
  template.allResourcesProperties('AWS::Logs::LogGroup', { RetentionInDays: 30, KmsKeyId: keyArn })
  template.allResourcesProperties('AWS::Lambda::Function', { VpcConfig: { SubnetIds: Match.anyValue() } })
  const keyStatements = resolveValue(listProperties(template, 'AWS::KMS::Key')).flatMap(
    ({ KeyPolicy }) => KeyPolicy.Statement,
  )
  expect(keyStatements.map(({ Principal }) => Principal.Service)).toContain('logs.ap-southeast-2.amazonaws.com')
  const inlinePolicies = resolveValue(listProperties(template, 'AWS::IAM::Policy'))
  expect(
    inlinePolicies.filter(({ PolicyDocument }) => isAllowed([PolicyDocument], 'ec2:CreateNetworkInterface', '*')),
  ).toHaveLength(5)
})

it('gives two pipelines with one id in different scopes different names', () => {
  const template = synthesize((stack) => {
    for (const id of ['Blue', 'Green']) new GeobergPipeline(new Construct(stack, id), 'Pipeline')
  })
  const listNames = (type, getName) => resolveValue(listProperties(template, type)).map(getName).filter(Boolean)
  expect(listNames('Custom::GeobergDeployment', ({ Deployment }) => JSON.parse(Deployment).name)).toEqual([
    'Geoberg/Blue/Pipeline',
    'Geoberg/Green/Pipeline',
  ])
  expect(listNames('AWS::Glue::Crawler', ({ Name }) => Name)).toEqual([
    'geoberg_blue_pipeline',
    'geoberg_green_pipeline',
  ])
  const logGroupNames = listNames('AWS::Logs::LogGroup', ({ LogGroupName }) => LogGroupName)
  expect([...new Set(logGroupNames)]).toEqual(Array(2).fill(expect.stringMatching(/^\/aws\/vendedlogs\/states\//)))
})

describe.each([
  [20, true],
  [100, true],
  [100, false],
])('with %i databases and minimizePolicies %s', (count, minimizePolicies) => {
  const databases = Array.from({ length: count }, (_, index) => `analytics_production_area_${1000 + index}`)
  const buckets = databases.slice(0, 20).map((name) => name.replaceAll('_', '-'))
  const icebergTables = { [`${databases[0]}.zones`]: { location: `${buckets[0]}/zones`, cluster: 'bbox-columns' } }
  const template = synthesize(
    (stack) => new GeobergPipeline(stack, 'Pipeline', { databases, buckets, icebergTables }),
    {
      '@aws-cdk/aws-iam:minimizePolicies': minimizePolicies,
    },
  )
  const listPolicies = (type, roleId) =>
    listProperties(template, type)
      .filter(({ Roles }) => Roles.some(({ Ref }) => Ref.startsWith(roleId)))
      .map(({ PolicyDocument }) => resolveValue(PolicyDocument))

  it("stays within IAM's quotas", () => {
    for (const roleId of Object.keys(template.findResources('AWS::IAM::Role'))) {
      const managedPolicies = listPolicies('AWS::IAM::ManagedPolicy', roleId)
      expect(managedPolicies.length).toBeLessThanOrEqual(10)
      for (const policy of managedPolicies) expect(JSON.stringify(policy).length).toBeLessThanOrEqual(6144)
      expect(JSON.stringify(listPolicies('AWS::IAM::Policy', roleId)).length).toBeLessThanOrEqual(10_240)
    }
  })

  it('grants each database, and no write to a source or to the settings', () => {
    const policies = listPolicies('AWS::IAM::ManagedPolicy', 'PipelineCheckRole')
    const glue = 'arn:aws-us-gov:glue:ap-southeast-2:111122223333'
    const warehouse = `arn:aws-us-gov:s3:::${LONGEST_BUCKET_NAME}`
    const required = databases.flatMap((name) => [
      ['glue:GetTable', `${glue}:catalog`],
      ['glue:GetTable', `${glue}:database/${name}`],
      ['glue:GetTable', `${glue}:table/${name}/t`],
      ['glue:UpdateTable', `${glue}:table/${name}_geo/t`],
      ...[`${name}_geo`, `_geoberg/${name}_geo`, `_geoberg/${name}`].map((prefix) => [
        's3:PutObject',
        `${warehouse}/${prefix}/t/lease.json`,
      ]),
    ])
    const forbidden = [
      ...databases.map((name) => ['glue:UpdateTable', `${glue}:table/${name}/t`]),
      ['glue:GetTable', `${glue}:table/other/t`],
      ['s3:PutObject', `${warehouse}/_geoberg/.pipeline/deployment.json`],
      ['s3:PutObject', `arn:aws-us-gov:s3:::${buckets[0]}/t/0.parquet`],
    ]
    expect(required.filter((permission) => !isAllowed(policies, ...permission))).toEqual([])
    expect(forbidden.filter((permission) => isAllowed(policies, ...permission))).toEqual([])
  })
})
