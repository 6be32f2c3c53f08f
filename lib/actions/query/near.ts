import { RejectedError } from '../../common/errors.js'
import { buildMessage, type Message, referToOption } from '../../common/message.js'
import type { BoundingBox } from '../../geometry/bounding-box.js'
import { isGeographicCrs } from '../../geometry/crs.js'
import { createMetric } from '../../geometry/predicates/distance.js'
import { getDistanceModel } from '../../scan/distances.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import type { NearRequest } from '../../scan/nearest-scan.js'
import type { TableView } from '../../scan/table-view.js'
import { parseWindowPoint } from '../../scan/window-shape.js'
import type { Context } from '../../table/context.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

export interface NearOptions {
  /** Orders the rows by their distance from this x and y, which is the column `_distance`. Needs `limit` or `radius`. */
  near?: readonly [number, number]
  /** Only rows within this distance of `near`: meters on longitude and latitude, and otherwise the unit of the CRS. */
  radius?: number
}

/** Allows for the rounding of bounds to 32-bit floats. */
const DEGREE_MARGIN = 0.001

const createOptionError = (problem: Message, fix?: string): RejectedError =>
  new RejectedError('INVALID_OPTION', problem, { fix })

function isInDegreeRange({ xmin, ymin, xmax, ymax }: BoundingBox): boolean {
  return Math.max(-xmin, xmax) <= 360 + DEGREE_MARGIN && Math.max(-ymin, ymax) <= 90 + DEGREE_MARGIN
}

/** Returns whether `column` is in degrees. Without a CRS, the bounds of the files decide, or else the point. */
function isInDegrees(view: TableView, column: GeometryColumn, x: number, y: number): boolean {
  if (column.crs !== null) return isGeographicCrs(column.crs)
  const index = view.geometry.indexOf(column)
  const bboxes = view.files.flatMap(({ bboxes }) => bboxes[index] ?? [])
  return (bboxes.length > 0 ? bboxes : [{ xmin: x, ymin: y, xmax: x, ymax: y }]).every(isInDegreeRange)
}

/** Returns the search that `options` asks for, or undefined if they have no `near`. Throws if they are invalid. */
export async function buildNearRequest(
  { onWarning }: Pick<Context, 'onWarning'>,
  view: TableView,
  options: NearOptions & { geometry?: string; limit?: number; windowCrs?: string },
): Promise<NearRequest | undefined> {
  const { near, limit, radius = Number.POSITIVE_INFINITY } = options
  const [nearOption, radiusOption] = [referToOption('near'), referToOption('radius')]
  if (near === undefined) {
    if (options.radius === undefined) return undefined
    throw createOptionError(buildMessage`${radiusOption} needs ${nearOption}, the point to measure from.`)
  }
  if (!Array.isArray(near) || near.length !== 2 || !near.every(Number.isFinite))
    throw createOptionError(buildMessage`${nearOption} must be two finite numbers, x and y, got ${near}.`)
  if (!(radius >= 0)) throw createOptionError(buildMessage`${radiusOption} must be 0 or more, got ${radius}.`)
  if (limit === undefined && options.radius === undefined)
    throw createOptionError(buildMessage`${nearOption} needs ${referToOption('limit')} or ${radiusOption}.`)

  const column = selectGeometryColumn(view.geometry, options.geometry)
  const [x, y] =
    options.windowCrs === undefined ? near : await parseWindowPoint([near[0], near[1]], column, options.windowCrs)
  const model = getDistanceModel(column, isInDegrees(view, column, x, y))
  if (model.isGeodesic && (Math.abs(x) > 360 || Math.abs(y) > 90)) {
    throw createOptionError(
      buildMessage`${nearOption} is ${near}, but ${column.name} is in degrees.`,
      'Give the longitude, and then the latitude, from -90 to 90.',
    )
  }
  if (column.crs === null) {
    const unit = model.isGeodesic ? 'meters, as its coordinates look like degrees' : 'the unit of its coordinates'
    onWarning(`${column.name} has no CRS. Distances are in ${unit}.`)
  }
  return { column, model, metric: createMetric(x, y, model), radius }
}
