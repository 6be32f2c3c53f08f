import { randomUUID } from 'node:crypto'
import {
  DescribeExecutionCommand,
  type DescribeExecutionOutput,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn'
import { getClientSettings, getErrorCode, wrapAwsError } from '../storage/aws.js'
import type { Deployment, RewriteRequest } from './contract/records.js'
import { rewriteRequestCodec } from './contract/stored-keys.js'

let sharedClient: SFNClient | undefined

function getClient(): SFNClient {
  sharedClient ??= new SFNClient(getClientSettings())
  return sharedClient
}

/** Starts an execution and returns its ARN. Its name is unique, so a failed execution blocks no later one. */
export async function startRewrite({ stateMachine }: Deployment, request: RewriteRequest): Promise<string> {
  // CloudWatch Logs accepts only these characters in the name of an execution.
  const name = `${request.table.replace(/[^\w-]/g, '_').slice(0, 43)}-${randomUUID()}`
  const command = new StartExecutionCommand({
    stateMachineArn: stateMachine,
    name,
    input: JSON.stringify(rewriteRequestCodec.encode(request)),
  })
  try {
    return (await getClient().send(command)).executionArn as string
  } catch (error) {
    throw wrapAwsError(error, `start a rewrite of ${request.table}`)
  }
}

/** Describes `executionArn`. Returns undefined if it no longer exists, as after `cdk destroy`. */
export async function describeRewrite(
  { stateMachine }: Deployment,
  executionArn: string,
): Promise<DescribeExecutionOutput | undefined> {
  if (!executionArn.startsWith(`${stateMachine.replace(':stateMachine:', ':execution:')}:`)) return undefined
  try {
    return await getClient().send(new DescribeExecutionCommand({ executionArn }))
  } catch (error) {
    if (getErrorCode(error) === 'ExecutionDoesNotExist') return undefined
    throw wrapAwsError(error, `look up ${executionArn}`)
  }
}
