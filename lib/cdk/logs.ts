import { ArnFormat, Aws, RemovalPolicy, Stack } from 'aws-cdk-lib'
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import type { IKey } from 'aws-cdk-lib/aws-kms'
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs'
import type { Construct } from 'constructs'

export interface LogSettings {
  retention: RetentionDays
  encryptionKey?: IKey
}

export function createLogGroup(scope: Construct, id: string, logs: LogSettings, logGroupName?: string): LogGroup {
  return new LogGroup(scope, id, { ...logs, logGroupName, removalPolicy: RemovalPolicy.DESTROY })
}

/**
 * Creates a log group for Step Functions. Every group without this prefix is added to one resource policy of the
 * account, and deployments fail once that policy has 5,120 characters.
 */
export function createVendedLogGroup(scope: Construct, id: string, logs: LogSettings): LogGroup {
  return createLogGroup(scope, id, logs, `/aws/vendedlogs/states/${Aws.STACK_NAME}-${scope.node.addr.slice(2, 10)}`)
}

/** Lets CloudWatch Logs use `key` for the log groups of the account. Has no effect on an imported key. */
export function grantKeyToLogs(scope: Construct, key: IKey): void {
  const stack = Stack.of(scope)
  const logGroups = stack.formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  })
  key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(`logs.${stack.region}.amazonaws.com`)],
      actions: ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'],
      resources: ['*'],
      conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups } },
    }),
  )
}
