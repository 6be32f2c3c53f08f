import { Logger } from '@aws-lambda-powertools/logger'
import { Metrics } from '@aws-lambda-powertools/metrics'
import { METRIC_NAMESPACE, type Telemetry } from '../lib/pipeline/contract/telemetry.js'

const serviceName = process.env.GEOBERG_PIPELINE
const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName })

export const logger = new Logger({ serviceName })

/** JSON logs, and metrics embedded in them, which need no call to CloudWatch. */
export const telemetry: Telemetry = {
  log: (message, fields = {}) => logger.info(message, fields),
  count(metric, value = 1) {
    metrics.addMetric(metric, metric === 'BytesRewritten' ? 'Bytes' : 'Count', value)
    metrics.publishStoredMetrics()
  },
}
