import { ArnFormat, Duration, Stack, Validations } from 'aws-cdk-lib'
import { Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import type { IFunction } from 'aws-cdk-lib/aws-lambda'
import {
  Choice,
  Condition,
  DefinitionBody,
  DistributedMap,
  Fail,
  JitterType,
  JsonPath,
  LogLevel,
  Pass,
  StateMachine,
  Succeed,
  TaskInput,
  type TaskStateBase,
  Wait,
  WaitTime,
} from 'aws-cdk-lib/aws-stepfunctions'
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks'
import { Construct } from 'constructs'
import { type ControlStep, FINAL_ERROR, TASK_ATTEMPTS, THROTTLING_ERROR } from '../pipeline/contract/task-batches.js'
import { createVendedLogGroup, type LogSettings } from './logs.js'

export interface RewriteMachineProps {
  control: IFunction
  task: IFunction
  concurrency: number
  logs: LogSettings
}

/**
 * Plans, waits for task slots, runs batches of scatter tasks and then of gather tasks, and commits. A batch is a list of indexes into the
 * stored plan, so no payload grows with the table.
 */
export class RewriteMachine extends Construct {
  readonly stateMachine: StateMachine

  constructor(scope: Construct, id: string, { control, task, concurrency, logs }: RewriteMachineProps) {
    super(scope, id)
    const createStep = (name: string, kind: ControlStep): TaskStateBase =>
      this.createInvocation(name, control, {
        step: kind,
        execution: JsonPath.executionId,
        request: JsonPath.objectAt('$$.Execution.Input'),
        state: JsonPath.entirePayload,
        canWait: true,
      })
    const abort = createStep('Abandon', 'abandon')
    abort.next(new Fail(this, 'Failed', { error: 'RewriteFailed', causePath: '$.reason' }))
    const onError = { resultPath: '$.error' }
    // A Distributed Map does not report why an item failed, so a throttled task succeeds with a marker.
    const createTask = (name: string): TaskStateBase =>
      this.createInvocation(`${name} task`, task).addCatch(
        new Pass(this, `${name} task throttled`, { parameters: { throttledIndex: JsonPath.numberAt('$.index') } }),
        { errors: [THROTTLING_ERROR], ...onError },
      )
    const createBatchMap = (name: string): DistributedMap =>
      new DistributedMap(this, name, {
        itemsPath: '$.items',
        itemSelector: {
          table: JsonPath.stringAt('$.table'),
          plan: JsonPath.stringAt('$.plan'),
          phase: JsonPath.stringAt('$.phase'),
          index: JsonPath.numberAt('$$.Map.Item.Value'),
        },
        maxConcurrency: concurrency,
        resultPath: '$.outcomes',
      })
        .itemProcessor(createTask(name))
        .addCatch(abort, onError)

    const choice = new Choice(this, 'Which phase')
    const advance = createStep('Next wave', 'advance').addCatch(abort, onError).next(choice)
    const done = new Succeed(this, 'Done')
    const isPhase = (phase: string): Condition => Condition.stringEquals('$.phase', phase)
    const wait = new Wait(this, 'Wait for task slots', { time: WaitTime.secondsPath('$.waitSeconds') })
    choice
      .when(Condition.isPresent('$.waitSeconds'), wait.next(advance))
      .when(isPhase('scatter'), createBatchMap('Scatter').next(advance))
      .when(isPhase('gather'), createBatchMap('Gather').next(advance))
      .when(isPhase('commit'), createStep('Commit', 'commit').addCatch(abort, onError).next(done))
      .otherwise(done)

    this.stateMachine = new StateMachine(this, 'Machine', {
      definitionBody: DefinitionBody.fromChainable(createStep('Plan', 'plan').addCatch(abort, onError).next(choice)),
      timeout: Duration.days(7),
      logs: { destination: createVendedLogGroup(this, 'Logs', logs), level: LogLevel.ALL },
    })
    this.grantExecutions(control)
    Validations.of(this.stateMachine).acknowledge(
      { id: 'AwsSolutions-SF2', reason: 'Each step is one Lambda call, which the execution history already times.' },
      {
        id: 'AwsSolutions-IAM5',
        reason: 'Log delivery has no resource-level permissions. The rest are its own executions and two functions.',
      },
    )
  }

  /** Lets `control` start and describe executions. In its default policy, this would be a cyclic dependency. */
  private grantExecutions({ role }: IFunction): void {
    const { stateMachineArn, stateMachineName } = this.stateMachine
    const executions = Stack.of(this).formatArn({
      service: 'states',
      resource: 'execution',
      resourceName: `${stateMachineName}:*`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    })
    const statements = [
      new PolicyStatement({ actions: ['states:StartExecution'], resources: [stateMachineArn] }),
      new PolicyStatement({ actions: ['states:DescribeExecution'], resources: [executions] }),
    ]
    Validations.of(new Policy(this, 'ControlPolicy', { roles: role && [role], statements })).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason: "The wildcard stands for this state machine's executions.",
    })
  }

  private createInvocation(name: string, lambdaFunction: IFunction, payload?: Record<string, unknown>): TaskStateBase {
    return new LambdaInvoke(this, name, {
      lambdaFunction,
      payload: payload && TaskInput.fromObject(payload),
      payloadResponseOnly: true,
      retryOnServiceExceptions: false,
    })
      .addRetry({ errors: [FINAL_ERROR], maxAttempts: 0 })
      .addRetry({
        errors: [THROTTLING_ERROR],
        interval: Duration.seconds(5),
        maxDelay: Duration.minutes(2),
        maxAttempts: 30,
        jitterStrategy: JitterType.FULL,
      })
      .addRetry({
        errors: ['States.ALL'],
        interval: Duration.seconds(2),
        backoffRate: 3,
        maxAttempts: TASK_ATTEMPTS - 1,
        jitterStrategy: JitterType.FULL,
      })
  }
}
