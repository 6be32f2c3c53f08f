import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import aslValidator from 'asl-validator'
import { App, Stack, Validations } from 'aws-cdk-lib'
import { Match, Template } from 'aws-cdk-lib/assertions'
import { Key } from 'aws-cdk-lib/aws-kms'
import { Bucket } from 'aws-cdk-lib/aws-s3'
import { AwsSolutionsChecks } from 'cdk-nag'
import { describe, expect, it } from 'vitest'
import { GeobergPipeline } from '../../../lib/cdk/index.js'
import { validateProps } from '../../../lib/cdk/validate.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const getKeyArn = (id) =>
  `arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-${Buffer.from(id).toString('hex').slice(0, 12)}`
const minimalProps = { databases: ['fleet'], buckets: ['lake'] }
const fullProps = {
  databases: ['fleet', { name: 'health', key: getKeyArn('health') }],
  buckets: ['lake/raw', 's3://other'],
  icebergTables: { 'fleet.own': { location: 's3://lake/iceberg/own', cluster: 'bbox-columns' } },
  clustering: { concurrency: 7 },
  warehouseKey: getKeyArn('warehouse'),
  sourceKeys: [getKeyArn('source')],
  alarmTopic: 'arn:aws:sns:us-east-1:111122223333:alarms',
}

function synthesize(props, prepare = () => {}) {
  const app = new App({ outdir: createTempDirectory() })
  const stack = new Stack(app, 'App')
  new GeobergPipeline(stack, 'Pipeline', { ...props, ...prepare(stack) })
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app))
  const { stacks } = app.synth()
  expect(stacks).toHaveLength(1)
  return Template.fromJSON(stacks[0].template)
}

/** Returns a template value as text, with `<>` for each part that is resolved at deployment. */
const flattenValue = (value) =>
  typeof value === 'string' ? value : (value['Fn::Join']?.[1].map(flattenValue).join('') ?? '<>')

/** Lists the resources on which a policy whose id matches `idPattern` allows an action that matches `pattern`. */
function listGrantedResources(template, pattern, idPattern = /./) {
  const statements = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy']
    .flatMap((type) => Object.entries(template.findResources(type)))
    .filter(([id]) => idPattern.test(id))
    .flatMap(([, { Properties }]) => Properties.PolicyDocument.Statement)
  const matching = statements.filter(({ Action }) => [Action].flat().some((action) => pattern.test(action)))
  const names = matching.flatMap(({ Resource }) => [Resource].flat().map((arn) => flattenValue(arn).split(':').at(-1)))
  return [...new Set(names)].sort()
}

const S3_WRITES =
  /^s3:(?!GetObject$|ListBucket$|GetBucketVersioning$|GetBucketNotification$|GetEncryptionConfiguration$)/
const GLUE_WRITES = /^glue:(?!Get)/

describe('with every kind of setting, and under cdk-nag', () => {
  const pipeline = synthesize(fullProps)

  it('keeps the data in a retained, encrypted, private, TLS-only bucket', () => {
    pipeline.hasResource('AWS::S3::Bucket', {
      DeletionPolicy: 'RetainExceptOnCreate',
      UpdateReplacePolicy: 'Retain',
      Properties: {
        BucketEncryption: {
          ServerSideEncryptionConfiguration: [
            { ServerSideEncryptionByDefault: { KMSMasterKeyID: getKeyArn('warehouse') } },
          ],
        },
        PublicAccessBlockConfiguration: {
          BlockPublicAcls: true,
          BlockPublicPolicy: true,
          IgnorePublicAcls: true,
          RestrictPublicBuckets: true,
        },
      },
    })
    const [{ Properties }] = Object.values(pipeline.findResources('AWS::S3::BucketPolicy'))
    expect(Properties.PolicyDocument.Statement.map(({ Effect, Condition }) => [Effect, Condition])).toEqual([
      ['Deny', { Bool: { 'aws:SecureTransport': 'false' } }],
      ['Deny', { StringNotEquals: { 's3:x-amz-server-side-encryption-aws-kms-key-id': getKeyArn('health') } }],
    ])
  })

  it('writes only to the warehouse and to target tables, apart from the named grants', () => {
    const roles = /Role/
    expect(listGrantedResources(pipeline, S3_WRITES, roles).filter((resource) => !resource.startsWith('<>/'))).toEqual(
      [],
    )
    expect(listGrantedResources(pipeline, GLUE_WRITES, roles)).toEqual([
      'catalog',
      'database/fleet_geo',
      'database/health_geo',
      'table/fleet_geo/*',
      'table/health_geo/*',
    ])

    const managedPolicies = /OwnIcebergTables/
    expect(listGrantedResources(pipeline, S3_WRITES, managedPolicies)).toEqual([
      'lake/iceberg/own/data/*',
      'lake/iceberg/own/metadata/*',
    ])
    expect(listGrantedResources(pipeline, GLUE_WRITES, managedPolicies)).toEqual([
      'catalog',
      'database/fleet',
      'table/fleet/own',
    ])
    expect(listGrantedResources(pipeline, /Delete/, managedPolicies)).toEqual([])
  })

  it('has a valid state machine with bounded Distributed Maps that all end in Abandon when they fail', () => {
    const [{ Properties }] = Object.values(pipeline.findResources('AWS::StepFunctions::StateMachine'))
    const definition = JSON.parse(flattenValue(Properties.DefinitionString))
    expect(aslValidator(definition, { checkArn: false, checkPaths: true }).errors).toEqual([])
    const { Scatter, Gather, Plan, Commit } = definition.States
    for (const map of [Scatter, Gather]) {
      expect(map).toMatchObject({
        MaxConcurrency: 7,
        ItemProcessor: { ProcessorConfig: { Mode: 'DISTRIBUTED', ExecutionType: 'STANDARD' } },
      })
    }
    for (const state of [Scatter, Gather, Plan, Commit])
      expect(state.Catch).toMatchObject([{ ErrorEquals: ['States.ALL'], Next: 'Abandon' }])
  })

  it('retries throttled invocations with jitter, and marks a task that stays throttled', () => {
    const [{ Properties }] = Object.values(pipeline.findResources('AWS::StepFunctions::StateMachine'))
    const { Scatter, Plan } = JSON.parse(flattenValue(Properties.DefinitionString)).States
    const { States, StartAt } = Scatter.ItemProcessor
    const ErrorEquals = ['Lambda.TooManyRequestsException']
    for (const { Retry } of [States[StartAt], Plan])
      expect(Retry).toContainEqual(expect.objectContaining({ ErrorEquals, JitterStrategy: 'FULL' }))
    const [throttling] = States[StartAt].Catch
    expect(throttling).toMatchObject({ ErrorEquals, ResultPath: '$.error' })
    expect(States[throttling.Next].Parameters).toEqual({ 'throttledIndex.$': '$.index' })
    expect(Scatter.ResultPath).toBe('$.outcomes')
  })

  it("fits a new account's Lambda concurrency of 10 by default, and gives tasks 10 GiB in /tmp", () => {
    const template = synthesize({ ...minimalProps, clustering: true })
    const [machine] = Object.values(template.findResources('AWS::StepFunctions::StateMachine'))
    const taskCount = JSON.parse(flattenValue(machine.Properties.DefinitionString)).States.Scatter.MaxConcurrency
    const mappings = Object.values(template.findResources('AWS::Lambda::EventSourceMapping'))
    const pollerCounts = mappings.map(({ Properties }) => Properties.ScalingConfig.MaximumConcurrency)
    const controlCount = 1
    expect(pollerCounts.reduce((total, count) => total + count, taskCount + controlCount)).toBeLessThanOrEqual(10)
    template.hasResourceProperties('AWS::Lambda::Function', {
      Handler: 'task.handler',
      MemorySize: 1769,
      EphemeralStorage: { Size: 10_240 },
    })
  })

  it('notifies the topic of dead letters, failed rewrites and stopped tables', () => {
    const alarms = Object.values(
      pipeline.findResources('AWS::CloudWatch::Alarm', { Properties: { AlarmActions: [fullProps.alarmTopic] } }),
    )
    expect(alarms.map(({ Properties }) => Properties.MetricName).sort()).toEqual([
      'ApproximateNumberOfMessagesVisible',
      'ApproximateNumberOfMessagesVisible',
      'RewritesFailed',
      'TablesSkipped',
      'TablesStopped',
    ])
  })

  it('listens to the watched databases and to their target databases, and resyncs on a schedule', () => {
    const detail = { databaseName: ['fleet', 'fleet_geo', 'health', 'health_geo'] }
    pipeline.hasResourceProperties('AWS::Events::Rule', { EventPattern: { source: ['aws.glue'], detail } })
    pipeline.hasResourceProperties('AWS::Events::Rule', {
      ScheduleExpression: 'rate(6 hours)',
      Targets: [Match.objectLike({ Input: '{"request":"sweep"}' })],
    })
  })
})

it('can write to no table in report-only mode, and takes an existing warehouse', () => {
  const pipeline = synthesize({ ...fullProps, reportOnly: true, warehouse: 'lake/geo' }, (stack) => ({
    buckets: [Bucket.fromBucketName(stack, 'Data', 'data')],
    sourceKeys: [Key.fromKeyArn(stack, 'Key', getKeyArn('source'))],
  }))
  pipeline.resourceCountIs('AWS::S3::Bucket', 0)
  expect(listGrantedResources(pipeline, GLUE_WRITES)).toEqual([])
  expect(
    listGrantedResources(pipeline, S3_WRITES).filter(
      (resource) => !resource.startsWith('lake/geo/_geoberg/.pipeline/'),
    ),
  ).toEqual([])
  expect(listGrantedResources(pipeline, /GetObject/)).toContain('data/*')
})

it('is really checked by cdk-nag', () => {
  expect(() => synthesize(minimalProps, (stack) => ({ buckets: [new Bucket(stack, 'Insecure')] }))).toThrow(
    /AwsSolutions|[Vv]alidation/,
  )
})

it.each([
  [{ databases: [] }, 'databases: name at least one'],
  [{ databases: ['Fleet'] }, 'databases[0].name: expected a Glue database name'],
  [{ databases: ['fleet', 'fleet_geo'] }, 'fleet_geo contains the target tables of fleet'],
  [{ buckets: undefined }, 'buckets: '],
  [{ buckets: ['lake/*'] }, 'buckets[0]: expected a bucket name'],
  [{ warehouse: 'lake/geo' }, 'warehouse: s3://lake/geo overlaps s3://lake'],
  [{ include: ['trips'] }, 'include[0]: expected a lower-case pattern'],
  [{ clustring: true }, 'Unrecognized key: "clustring"'],
  [{ clustering: { concurrency: 0 } }, 'clustering.concurrency: '],
  [{ clustering: { threshold: 'lots' } }, 'clustering.threshold: "lots" is not a size'],
  [{ tables: { 'fleet.t': { geometry: { g: 'shp' } } } }, 'tables["fleet.t"].geometry.g: '],
  [{ tables: { 'other.t': {} } }, 'tables: other.t is in none of the databases'],
  [{ icebergTables: { 'fleet.*': { location: 'lake/t' } } }, 'expected db.table'],
  [{ icebergTables: { 'fleet.t': { location: 's3://lake' } } }, 'not a whole bucket'],
  [{ warehouseKey: 'alias/mine' }, 'warehouseKey: expected the ARN of a KMS key'],
  [{ logRetention: 31 }, 'logRetention: expected a number of days'],
  [{ vpc: 'vpc-1' }, 'vpc: expected a VPC construct'],
  [{ vpcSubnets: {} }, 'vpcSubnets: requires vpc'],
  [{ havasuBounds: true, formatVersion: 3 }, 'havasuBounds: '],
])('names the setting that is wrong in %j', (change, message) => {
  expect(() => validateProps({ ...minimalProps, ...change })).toThrow(
    expect.objectContaining({ code: 'INVALID_SETTINGS', message: expect.stringContaining(message) }),
  )
})

it('has an app that needs no settings, and names the wrong ones', () => {
  const outdir = createTempDirectory()
  const runApp = (geoberg) =>
    spawnSync(process.execPath, ['dist/bin/app.js'], {
      encoding: 'utf8',
      env: { ...process.env, CDK_OUTDIR: outdir, CDK_CONTEXT_JSON: JSON.stringify({ geoberg }) },
    })
  expect(runApp({ databases: ['fleet'], buckets: [] })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/buckets: .*cdk\.json/s),
  })
  expect(runApp(JSON.parse(readFileSync('cdk.json', 'utf8')).context.geoberg).status).toBe(0)
  expect(readdirSync(outdir).filter((name) => name.endsWith('.template.json'))).toEqual(['Geoberg.template.json'])
})
