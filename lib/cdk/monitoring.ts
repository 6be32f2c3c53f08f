import { Duration } from 'aws-cdk-lib'
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  type IMetric,
  LogQueryWidget,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch'
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions'
import { Topic } from 'aws-cdk-lib/aws-sns'
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions'
import { Construct } from 'constructs'
import { METRIC_NAMESPACE, type MetricName } from '../pipeline/contract/telemetry.js'
import { getPipelineName } from './handler.js'
import type { Handlers } from './permissions.js'
import type { ValidProps } from './props.js'
import type { Queues } from './queues.js'

export interface MonitoringProps {
  props: ValidProps
  handlers: Handlers
  queues: Queues
  rewrites: IStateMachine
}

export class Monitoring extends Construct {
  readonly alarms: Alarm[]
  readonly dashboard: Dashboard

  constructor(pipeline: Construct, id: string, { props, handlers, queues, rewrites }: MonitoringProps) {
    super(pipeline, id)
    const createMetric = (metricName: MetricName): Metric =>
      new Metric({
        namespace: METRIC_NAMESPACE,
        metricName,
        statistic: 'Sum',
        dimensionsMap: { service: getPipelineName(pipeline) },
      })
    const [deadEvents, deadTables] = queues.deadLetters.map((queue) => queue.metricApproximateNumberOfMessagesVisible())
    // A stopped table is counted at each full resync, so the alarm evaluates slightly more than one interval.
    const lookbackHours = Math.ceil(props.sweepMinutes / 60) + 1
    this.alarms = [
      this.createAlarm('DeadEvents', deadEvents, 'An event could not be routed. Read it in the dead-letter queue.'),
      this.createAlarm(
        'DeadTables',
        deadTables,
        'A table could not be checked or its status recorded. Read the Check log.',
      ),
      this.createAlarm(
        'FailedRewrites',
        createMetric('RewritesFailed'),
        'A rewrite failed. `geoberg status` gives the reason.',
      ),
      this.createAlarm(
        'StoppedTables',
        createMetric('TablesStopped').with({ period: Duration.hours(1) }),
        'A table is no longer kept up to date. `geoberg status` gives the reason and the suggested fix.',
        lookbackHours,
      ),
      this.createAlarm(
        'SkippedTables',
        createMetric('TablesSkipped').with({ period: Duration.hours(1) }),
        'A table with geometry, or one of its files, is skipped. `geoberg status` gives the reason and the suggested fix.',
        lookbackHours,
      ),
    ]
    if (props.alarmTopic) {
      const action = new SnsAction(Topic.fromTopicArn(this, 'Topic', props.alarmTopic))
      for (const alarm of this.alarms) alarm.addAlarmAction(action)
    }

    const createGraph = (title: string, left: IMetric[], right?: IMetric[]): GraphWidget =>
      new GraphWidget({ title, left, right, width: 8 })
    const runtimeHandlers = Object.entries(handlers).filter(([name]) => name !== 'install')
    this.dashboard = new Dashboard(this, 'Dashboard', {
      widgets: [
        [new AlarmStatusWidget({ alarms: this.alarms, width: 24, height: 2 })],
        [
          createGraph(
            'Tables',
            [
              createMetric('TablesChecked'),
              createMetric('TablesChanged'),
              createMetric('TablesStopped'),
              createMetric('TablesSkipped'),
            ],
            [createMetric('EventsRouted')],
          ),
          createGraph(
            'Rewrites',
            [createMetric('RewritesCommitted'), createMetric('RewritesFailed')],
            [createMetric('BytesRewritten')],
          ),
          createGraph('Rewrite time', [rewrites.metricTime()]),
        ],
        [
          createGraph(
            'Oldest waiting message',
            [queues.events, queues.tables].map((queue) => queue.metricApproximateAgeOfOldestMessage()),
          ),
          createGraph(
            'Handler errors',
            runtimeHandlers.map(([label, handler]) => handler.metricErrors({ label })),
          ),
          createGraph(
            'Longest handler run',
            runtimeHandlers.map(([label, handler]) => handler.metricDuration({ label, statistic: 'Maximum' })),
          ),
        ],
        [
          new LogQueryWidget({
            title: 'Stopped tables',
            width: 24,
            logGroupNames: [handlers.check.logGroup.logGroupName],
            queryLines: ['filter state = "stopped"', 'stats latest(reason) as lastReason by table'],
          }),
        ],
      ],
    })
  }

  private createAlarm(id: string, metric: IMetric, alarmDescription: string, evaluationPeriods = 1): Alarm {
    return new Alarm(this, id, {
      metric,
      alarmDescription,
      threshold: 0,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      evaluationPeriods,
      datapointsToAlarm: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
    })
  }
}
