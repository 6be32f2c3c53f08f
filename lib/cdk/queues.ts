import { Duration, Names } from 'aws-cdk-lib'
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events'
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets'
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import {
  CRAWLER_EVENT,
  DATABASE_EVENT,
  EXECUTION_EVENT,
  OBJECT_CREATED_EVENT,
  OBJECT_DELETED_EVENT,
  type PipelineRequest,
  TABLE_EVENT,
} from '../pipeline/contract/events.js'
import { TARGET_DATABASE_SUFFIX } from '../pipeline/contract/table-names.js'
import type { ValidProps } from './props.js'

export const ROUTE_TIMEOUT = Duration.minutes(3)
export const MAX_TIMEOUT = Duration.minutes(15)

/** An event pattern may have 2,048 characters. */
const MAX_FILTER_LENGTH = 1500
const BUCKETS_PER_RULE = 20

const SECURE_QUEUE_PROPS = {
  enforceSSL: true,
  encryption: QueueEncryption.SQS_MANAGED,
  retentionPeriod: Duration.days(14),
}

/** The unordered event queue, and the FIFO table queue, whose message group per table serializes that table's syncs. */
export class Queues extends Construct {
  readonly events: Queue
  readonly tables: Queue
  readonly deadLetters: Queue[]

  constructor(scope: Construct, id: string) {
    super(scope, id)
    // Some emulators make a FIFO queue only if its name says so.
    const getFifoProps = (suffix: string): { fifo: true; queueName: string } => ({
      fifo: true,
      queueName: `${Names.uniqueResourceName(this, { maxLength: 60 })}-${suffix}.fifo`,
    })
    this.deadLetters = [
      new Queue(this, 'DeadEvents', SECURE_QUEUE_PROPS),
      new Queue(this, 'DeadTables', { ...SECURE_QUEUE_PROPS, ...getFifoProps('dead') }),
    ]
    this.events = new Queue(this, 'Events', {
      ...SECURE_QUEUE_PROPS,
      visibilityTimeout: ROUTE_TIMEOUT.plus(Duration.minutes(2)),
      deadLetterQueue: { queue: this.deadLetters[0], maxReceiveCount: 3 },
    })
    this.tables = new Queue(this, 'Tables', {
      ...SECURE_QUEUE_PROPS,
      ...getFifoProps('tables'),
      visibilityTimeout: MAX_TIMEOUT.plus(Duration.minutes(1)),
      deadLetterQueue: { queue: this.deadLetters[1], maxReceiveCount: 5 },
    })
  }

  /** Sends Glue and S3 events, the resync schedule and the events of unsuccessful executions to the event queue. */
  subscribe(props: ValidProps, rewrites: IStateMachine): void {
    const deadLetterQueue = this.deadLetters[0]
    const targets = [new SqsQueue(this.events, { deadLetterQueue })]
    const source = props.eventSources
    // Target tables are watched too, since an external writer's commit erases their geometry tags.
    const databaseName = props.databases.flatMap(({ name }) => [name, name + TARGET_DATABASE_SUFFIX])
    // Without the filter, the Route handler discards the events of other databases.
    const detail = JSON.stringify(databaseName).length > MAX_FILTER_LENGTH ? undefined : { databaseName }
    new Rule(this, 'Catalog', {
      eventPattern: { source, detailType: [DATABASE_EVENT, TABLE_EVENT], detail },
      targets,
    })
    new Rule(this, 'Crawlers', {
      eventPattern: { source, detailType: [CRAWLER_EVENT], detail: { state: ['Succeeded', 'Failed'] } },
      targets,
    })
    const buckets = [...new Set(props.buckets.map((location) => location.split('/')[2]))]
    for (let index = 0; index * BUCKETS_PER_RULE < buckets.length; index++) {
      new Rule(this, `Objects${index}`, {
        eventPattern: {
          source: ['aws.s3'],
          detailType: [OBJECT_CREATED_EVENT, OBJECT_DELETED_EVENT],
          detail: { bucket: { name: buckets.slice(index * BUCKETS_PER_RULE, (index + 1) * BUCKETS_PER_RULE) } },
        },
        targets,
      })
    }
    new Rule(this, 'Rewrites', {
      eventPattern: {
        source: ['aws.states'],
        detailType: [EXECUTION_EVENT],
        detail: { stateMachineArn: [rewrites.stateMachineArn], status: ['ABORTED', 'TIMED_OUT', 'FAILED'] },
      },
      targets,
    })
    const message = RuleTargetInput.fromObject({ request: 'sweep' } satisfies PipelineRequest)
    new Rule(this, 'Sweep', {
      schedule: Schedule.rate(Duration.minutes(props.sweepMinutes)),
      targets: [new SqsQueue(this.events, { deadLetterQueue, message })],
    })
  }
}
