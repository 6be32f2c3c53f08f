import { RejectedError } from '../common/errors.js'
import { buildMessage, type MessageText, referToOption } from '../common/message.js'
import { DEFAULT_CRS } from '../geometry/crs.js'
import { formatType } from '../types/glue-printer.js'
import type { ConvertibleGeometry } from './detection-result.js'
import type { CandidateColumn } from './sample.js'
import { isDegreeCoordinate } from './sample-counters.js'

/** The fraction of sampled numbers that must be degrees. Real columns have a few sentinel values such as -999. */
const MIN_DEGREE_FRACTION = 0.95

/** Returns whether the sampled numbers of `lon` and `lat` are in the ranges of longitude and latitude. */
export function hasDegreeValues(lon: CandidateColumn, lat: CandidateColumn): boolean {
  const isMostlyValid = ({ numbers }: CandidateColumn, isValid: (value: number) => boolean): boolean =>
    numbers.filter(isValid).length >= MIN_DEGREE_FRACTION * numbers.length
  return isMostlyValid(lon, (x) => isDegreeCoordinate(x, 0)) && isMostlyValid(lat, (y) => isDegreeCoordinate(0, y))
}

function createPointsError(column: string, problem: MessageText, fix?: MessageText): RejectedError {
  return new RejectedError('INVALID_OPTION', problem, { option: 'points', column, fix })
}

/**
 * Returns the detection result of a new point column `name`, built from `lon` and `lat`. Throws `RejectedError` if they
 * are the same column, are not numeric, or are swapped.
 */
export function describePointColumn(name: string, lon: CandidateColumn, lat: CandidateColumn): ConvertibleGeometry {
  const [lonName, latName] = [lon.path.join('.'), lat.path.join('.')]
  const option = referToOption('points')
  if (lon === lat) {
    throw createPointsError(lonName, buildMessage`${option} needs two different columns, got ${lonName} twice.`)
  }
  for (const { numeric, path, type, numbers, counters } of [lon, lat]) {
    const hasOtherText = counters.sampled > 0 && 2 * numbers.filter(Number.isFinite).length <= numbers.length
    if (numeric && !hasOtherText) continue
    const column = path.join('.')
    throw createPointsError(
      column,
      buildMessage`${option} needs two columns of one number per row, and ${column} is ${formatType(type)}${numeric ? ' with other text than numbers such as -12.5' : ''}.`,
    )
  }
  const isDegrees = hasDegreeValues(lon, lat)
  if (!isDegrees && hasDegreeValues(lat, lon)) {
    throw createPointsError(
      latName,
      `Column ${latName} has values outside -90 to 90, expected latitudes.`,
      buildMessage`Longitude comes first: ${referToOption('points', [latName, lonName])}`,
    )
  }
  return {
    status: 'convertible',
    form: `points from ${lonName} and ${latName}`,
    points: [lon.path, lat.path],
    path: [name],
    name,
    encoding: 'wkb',
    crs: isDegrees ? DEFAULT_CRS : null,
    edges: 'planar',
    evidence: `made of ${lonName} and ${latName}${isDegrees ? '' : ', whose values are not degrees'}`,
    geometryTypes: ['Point'],
    srids: {},
    sampled: lon.numbers.length,
    invalid: 0,
    hasMembers: false,
  }
}
