import { ArnFormat, Aws, CfnOutput, CustomResource, Duration, Stack } from 'aws-cdk-lib'
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch'
import { PolicyStatement } from 'aws-cdk-lib/aws-iam'
import { Key } from 'aws-cdk-lib/aws-kms'
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda'
import type { StateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import { getDatabaseDirectories } from '../pipeline/contract/locations.js'
import type { Deployment } from '../pipeline/contract/records.js'
import { deploymentCodec } from '../pipeline/contract/stored-keys.js'
import { DataLake } from './data-lake.js'
import { createHandler, getPipelineName, type HandlerName } from './handler.js'
import { grantKeyToLogs } from './logs.js'
import { Monitoring } from './monitoring.js'
import { grantDataAccess, type Handlers } from './permissions.js'
import type { GeobergPipelineProps, ValidProps } from './props.js'
import { MAX_TIMEOUT, Queues, ROUTE_TIMEOUT } from './queues.js'
import { RewriteMachine } from './rewrite-machine.js'
import { toPipelineSettings, validateProps } from './validate.js'
import { createWarehouse } from './warehouse.js'

/**
 * Creates an Iceberg target table for every crawled Parquet table with geometry, syncs it, and optionally clusters it.
 *
 * @example new GeobergPipeline(stack, 'Geoberg', { databases: ['fleet'], buckets: ['fleet-data'], clustering: true })
 */
export class GeobergPipeline extends Construct {
  /** The value for the command line's `--warehouse`. */
  readonly warehouse: string
  /** Bucket policies, key policies and Lake Formation must allow the roles of these functions. */
  readonly handlers: Handlers
  readonly stateMachine: StateMachine
  readonly alarms: Alarm[]

  constructor(scope: Construct, id: string, inputProps: GeobergPipelineProps = {}) {
    super(scope, id)
    const props = validateProps(this.addDefaultSource(inputProps))
    if (typeof inputProps.logKey === 'object') grantKeyToLogs(this, inputProps.logKey)
    const logs = {
      retention: props.logRetention,
      encryptionKey: props.logKey ? Key.fromKeyArn(this, 'LogKey', props.logKey) : undefined,
    }
    const network = { vpc: props.vpc, vpcSubnets: props.vpcSubnets, securityGroups: props.securityGroups }
    this.warehouse = props.warehouse ?? createWarehouse(this, props)
    const addHandler = (name: HandlerName, memoryMb: number, timeout: Duration, description: string): Lambda =>
      createHandler(this, name, { memoryMb, timeout, description, warehouse: this.warehouse, logs, network })
    this.handlers = {
      install: addHandler('install', 512, Duration.minutes(2), 'Records the settings and starts a full resync'),
      route: addHandler('route', 512, ROUTE_TIMEOUT, 'Turns events into tables to check'),
      check: addHandler('check', props.syncMemoryMb, MAX_TIMEOUT, 'Brings one table up to date'),
      control: addHandler('control', props.syncMemoryMb, MAX_TIMEOUT, 'Plans, commits and aborts rewrites'),
      task: addHandler('task', props.clustering.taskMemoryMb, MAX_TIMEOUT, 'Runs one scatter or gather task'),
    }
    const { check, control, task } = this.handlers
    if (props.requesterPays)
      for (const reader of [check, control, task]) reader.addEnvironment('GEOBERG_REQUESTER_PAYS', 'true')
    const { concurrency } = props.clustering
    this.stateMachine = new RewriteMachine(this, 'Rewrite', { control, task, concurrency, logs }).stateMachine
    const queues = new Queues(this, 'Queues')
    queues.subscribe(props, this.stateMachine)
    grantDataAccess(this, this.handlers, props, this.warehouse)
    this.connectHandlers(queues, props)
    this.alarms = new Monitoring(this, 'Monitoring', {
      props,
      handlers: this.handlers,
      queues,
      rewrites: this.stateMachine,
    }).alarms
    new CfnOutput(this, 'Warehouse', { value: this.warehouse, description: 'The value of --warehouse' })
    new CfnOutput(this, this.node.tryFindChild('DataLake') ? 'Step3Status' : 'Status', {
      value: `AWS_REGION=${Aws.REGION} npx geoberg status --catalog glue --warehouse ${this.warehouse}`,
      description: 'Shows the state of each table',
    })
  }

  /** Returns `props`, with the database and bucket of a new `DataLake` if they name neither. */
  private addDefaultSource(props: GeobergPipelineProps): GeobergPipelineProps {
    if (props.databases?.length || props.buckets?.length) return props
    const { databaseName, bucket } = new DataLake(this, 'DataLake')
    return { ...props, databases: [databaseName], buckets: [bucket] }
  }

  private connectHandlers(queues: Queues, props: ValidProps): void {
    const { install, route, check, control } = this.handlers
    for (const sender of [install, route, check, control]) queues.events.grant(sender, 'sqs:SendMessage')
    queues.tables.grant(route, 'sqs:SendMessage')
    queues.events.grantConsumeMessages(route)
    queues.tables.grantConsumeMessages(check)
    this.stateMachine.grantStartExecution(check)
    const executions = Stack.of(this).formatArn({
      service: 'states',
      resource: 'execution',
      resourceName: `${this.stateMachine.stateMachineName}:*`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    })
    check.addToRolePolicy(new PolicyStatement({ actions: ['states:DescribeExecution'], resources: [executions] }))

    const deployment = this.createDeployment(queues, props)
    const mappings = [
      route.addEventSourceMapping('Events', {
        eventSourceArn: queues.events.queueArn,
        batchSize: 100,
        maxBatchingWindow: Duration.seconds(5),
        maxConcurrency: 2,
        reportBatchItemFailures: true,
      }),
      // One table may need a whole invocation.
      check.addEventSourceMapping('Tables', {
        eventSourceArn: queues.tables.queueArn,
        batchSize: 1,
        maxConcurrency: props.syncConcurrency,
      }),
    ]
    for (const mapping of mappings) mapping.node.addDependency(deployment)
  }

  /** Stores the settings in the warehouse, where the command line reads them too. A Lambda's environment holds 4 KB. */
  private createDeployment(queues: Queues, props: ValidProps): CustomResource {
    const keys = props.databases.flatMap(({ name, key }) =>
      key ? getDatabaseDirectories(this.warehouse, name).map((directory) => ({ directory, key })) : [],
    )
    if (props.warehouseKey) keys.push({ directory: this.warehouse, key: props.warehouseKey })
    const deployment: Deployment = {
      name: getPipelineName(this),
      settings: toPipelineSettings(props),
      keys,
      eventQueue: queues.events.queueUrl,
      tableQueue: queues.tables.queueUrl,
      stateMachine: this.stateMachine.stateMachineArn,
    }
    const resource = new CustomResource(this, 'Deployment', {
      serviceToken: this.handlers.install.functionArn,
      serviceTimeout: Duration.minutes(5),
      resourceType: 'Custom::GeobergDeployment',
      properties: {
        Warehouse: this.warehouse,
        WarehouseOrigin: props.warehouse ? 'named' : 'generated',
        Deployment: Stack.of(this).toJsonString(deploymentCodec.encode(deployment)),
      },
    })
    // The full resync that it starts needs the permissions of this deployment, not of the last one.
    for (const { role } of Object.values(this.handlers)) if (role) resource.node.addDependency(role)
    return resource
  }
}
