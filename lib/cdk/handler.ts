import { fileURLToPath } from 'node:url'
import { type Duration, Size, Stack, Validations } from 'aws-cdk-lib'
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import {
  Architecture,
  Code,
  type FunctionOptions,
  Function as Lambda,
  RecursiveLoop,
  Runtime,
} from 'aws-cdk-lib/aws-lambda'
import type { Construct } from 'constructs'
import { createLogGroup, type LogSettings } from './logs.js'

export type HandlerName = 'install' | 'route' | 'check' | 'control' | 'task'

export interface HandlerProps {
  description: string
  memoryMb: number
  timeout: Duration
  warehouse: string
  logs: LogSettings
  network: Pick<FunctionOptions, 'vpc' | 'vpcSubnets' | 'securityGroups'>
}

/** What Lambda does with a function's role to attach it to a VPC. */
const NETWORK_INTERFACE_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
]

/** Returns the directory of the bundle for `name`, whether this module runs from its source or from `dist/`. */
function getBundleDirectory(name: HandlerName): string {
  const root = import.meta.url.endsWith('.ts') ? '../../dist/' : '../../'
  return fileURLToPath(new URL(`${root}lambdas/${name === 'route' ? 'route' : 'jobs'}`, import.meta.url))
}

/** Creates the function for a handler in `lambdas/`, with a role that can initially write only its log group. */
export function createHandler(scope: Construct, name: HandlerName, props: HandlerProps): Lambda {
  const id = name[0].toUpperCase() + name.slice(1)
  const logGroup = createLogGroup(scope, `${id}Logs`, props.logs)
  const role = new Role(scope, `${id}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') })
  logGroup.grantWrite(role)
  if (props.network.vpc) role.addToPolicy(new PolicyStatement({ actions: NETWORK_INTERFACE_ACTIONS, resources: ['*'] }))
  const handler = new Lambda(scope, id, {
    ...props.network,
    description: props.description,
    runtime: Runtime.NODEJS_24_X,
    architecture: Architecture.ARM_64,
    code: Code.fromAsset(getBundleDirectory(name)),
    handler: `${name}.handler`,
    memorySize: props.memoryMb,
    // A task stages its spill on the local disk.
    ephemeralStorageSize: name === 'task' ? Size.gibibytes(10) : undefined,
    timeout: props.timeout,
    role,
    logGroup,
    // A waiting or partly ingested table is requeued deliberately. Lambda would stop that loop after 16 invocations.
    recursiveLoop: name === 'route' || name === 'check' ? RecursiveLoop.ALLOW : undefined,
    environment: { GEOBERG_WAREHOUSE: props.warehouse, GEOBERG_PIPELINE: getPipelineName(scope) },
  })
  Validations.of(handler).acknowledge({
    id: 'AwsSolutions-L1',
    reason:
      'The prebuilt bundle is made for this supported LTS runtime, and moves to a newer one with a geoberg release.',
  })
  return handler
}

/** Returns the name that identifies `pipeline` in metrics and in the warehouse. */
export function getPipelineName(pipeline: Construct): string {
  const stack = Stack.of(pipeline)
  const path = pipeline.node.scopes.slice(stack.node.scopes.length).map(({ node }) => node.id)
  return [stack.stackName, ...path].join('/')
}
