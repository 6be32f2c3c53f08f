import type { GlueTable } from '../catalog/glue-api.js'
import { buildMessage, type MessageText, referToJob } from '../common/message.js'
import type { RewriteRecord, StatusRecord } from './contract/records.js'

/** The state of a watched table when its check begins. */
export interface ReconcileRequest {
  name: string
  /** The target table of `name`, or `name` itself if that is an Iceberg table. */
  target: string
  glueTable: GlueTable | undefined
  status: StatusRecord
  rewrites: RewriteRecord
  /** The user has run `retry`. */
  retry: boolean
  /** The digest of the source's listing, if one was computed. */
  sourceDigest: string | undefined
  /** Identifies `sourceDigest` together with the version of `target`. */
  inputDigest: string | undefined
  deadlineMs: number
}

/** The changes that a check makes to the status record. An omitted timestamp, `withdrawnLocation` or `skippedFiles` keeps its stored value. */
export interface CheckOutcome
  extends Omit<StatusRecord, 'reason' | 'target' | 'settingsDigest' | 'checkedAtMs' | 'nextCheckAtMs' | 'running'> {
  reason?: MessageText
  /** When to check again even if no event arrives. */
  dueAtMs?: number
  /** Raises the alarm for stopped tables whatever `state` is. */
  raisesAlarm?: boolean
}

/** Returns the status reason for `table`, whose paused property has the value `paused`. */
export function describePause(table: string, paused: string): MessageText {
  return buildMessage`It was ${paused}. Run ${referToJob('resume', { table })} to continue.`
}
