import { buildMessage, joinTexts, type MessageText, referToOption } from '../common/message.js'
import { formatCount } from '../common/units.js'
import type { GeometryEncoding } from '../types/type.js'

/** Values that geoberg reads and Havasu readers do not. */
export interface UnportableCounts {
  curveCount: number
  otherEncodingCount: number
  blankCount?: number
}

/** Returns the warning to give before `column` is tagged as `encoding`, or undefined if every count is 0. */
export function describeUnportableValues(
  column: string,
  { curveCount, otherEncodingCount, blankCount = 0 }: UnportableCounts,
  encoding: GeometryEncoding,
): MessageText | undefined {
  const kinds = [
    ...(curveCount > 0 ? [`${formatCount(curveCount, 'value')} with curve or surface types`] : []),
    ...(otherEncodingCount > 0
      ? [`${formatCount(otherEncodingCount, 'value')} in another encoding than ${encoding}`]
      : []),
  ]
  const blanks =
    blankCount > 0
      ? `Column ${column} has at least ${formatCount(blankCount, 'blank value')}. geoberg reads those as null, and other engines must filter them out before parsing.`
      : undefined
  if (kinds.length === 0) return blanks
  const problem =
    `Column ${column} has at least ${kinds.join(' and ')}. geoberg finds and exports such values, but Havasu readers ` +
    'cannot parse them, and fail on a query that reads one.'
  if (otherEncodingCount === 0) return blanks ? `${problem} ${blanks}` : problem
  const options = joinTexts([referToOption('convert', true), referToOption('geometry', { [column]: 'ewkb' })], ' and ')
  return joinTexts([buildMessage`${problem} A table created with ${options} has one encoding.`, blanks])
}
