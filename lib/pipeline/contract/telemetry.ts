export const METRIC_NAMESPACE = 'geoberg'

export type MetricName =
  | 'EventsRouted'
  | 'TablesChecked'
  | 'TablesChanged'
  | 'TablesStopped'
  | 'TablesSkipped'
  | 'RewritesCommitted'
  | 'RewritesFailed'
  | 'BytesRewritten'

/** Receives the logs and metrics of a handler's job. */
export interface Telemetry {
  log(message: string, fields?: Record<string, unknown>): void
  count(metric: MetricName, value?: number): void
}
