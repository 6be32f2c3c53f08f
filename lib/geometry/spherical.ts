import type { BoundingBox } from './bounding-box.js'
import type { FlatGeometry } from './flat-geometry.js'
import { isClockwise, type Orientation } from './geography.js'
import { LINE_STRING, POINT, POLYGON } from './type-code.js'

const RADIANS = Math.PI / 180
/** An upper bound, in degrees, on the rounding error of the trigonometry. */
const ROUNDING_MARGIN = 1e-9
/** A geodesic on the Earth's ellipsoid deviates from the great circle by less than this fraction of its length. */
const ELLIPSOID_DEVIATION_RATIO = 0.02
/** Between nearly antipodal vertices an ellipsoid's geodesic may take any route, over a pole too. */
const NEARLY_ANTIPODAL = 160

/**
 * Expands `bbox`, the bounding box of the vertices of `flat`, to contain its edges and each polygon's interior. It
 * never wraps: a geometry that crosses the antimeridian gets every longitude.
 */
export function widenForCurvedEdges(
  bbox: BoundingBox,
  flat: FlatGeometry,
  edges: string,
  orientation?: Orientation,
): void {
  const { shape, ordinates } = flat
  const deviationRatio = edges === 'spherical' ? 0 : ELLIPSOID_DEVIATION_RATIO
  let vertex = 0
  for (let index = 0; index < flat.shapeLength; ) {
    const type = shape[index++]
    if (type === POINT) vertex++
    else if (type > POLYGON) index++
    else {
      const pathCount = type === LINE_STRING ? 1 : shape[index++]
      for (let pathIndex = 0; pathIndex < pathCount; pathIndex++) {
        const count = shape[index++]
        const path = ordinates.subarray(4 * vertex, 4 * (vertex + count))
        widenForPath(bbox, path, type === POLYGON, deviationRatio)
        if (orientation && type === POLYGON && pathIndex === 0 && isClockwise(path, 4)) includeWholeSphere(bbox)
        vertex += count
      }
    }
  }
}

function widenForPath(bbox: BoundingBox, path: Float64Array, isRing: boolean, deviationRatio: number): void {
  // Relative to the first vertex, and continuous across the antimeridian.
  let unwrappedLongitude = 0
  let west = 0
  let east = 0
  for (let index = 4; index < path.length; index += 4) {
    const longitudeDelta = path[index] - path[index - 4]
    const wrappedDelta = longitudeDelta - 360 * Math.round(longitudeDelta / 360)
    if (Number.isNaN(wrappedDelta)) continue
    if (Math.abs(longitudeDelta) >= 180) includeAllLongitudes(bbox)
    unwrappedLongitude += wrappedDelta
    west = Math.min(west, unwrappedLongitude)
    east = Math.max(east, unwrappedLongitude)
    widenForEdge(bbox, path[index - 3], path[index + 1], wrappedDelta, deviationRatio)
  }
  // Only a ring that spans half the longitudes can contain a pole.
  if (isRing && east - west >= 180) includeWholeSphere(bbox)
}

function widenForEdge(
  bbox: BoundingBox,
  fromLatitude: number,
  toLatitude: number,
  longitudeDelta: number,
  deviationRatio: number,
): void {
  const sinFrom = Math.sin(fromLatitude * RADIANS)
  const cosFrom = Math.cos(fromLatitude * RADIANS)
  const sinTo = Math.sin(toLatitude * RADIANS)
  const cosTo = Math.cos(toLatitude * RADIANS)
  const cosDelta = Math.cos(longitudeDelta * RADIANS)
  // The edge's direction, as northward and eastward parts, where it starts and where it ends.
  const northAtStart = cosFrom * sinTo - sinFrom * cosTo * cosDelta
  const northAtEnd = cosFrom * sinTo * cosDelta - sinFrom * cosTo
  const eastAtStart = cosTo * Math.sin(longitudeDelta * RADIANS)
  const length =
    Math.atan2(Math.hypot(northAtStart, eastAtStart), sinFrom * sinTo + cosFrom * cosTo * cosDelta) / RADIANS
  if (length > (deviationRatio > 0 ? NEARLY_ANTIPODAL : 179.999)) {
    includeWholeSphere(bbox)
    return
  }
  let south = Math.min(fromLatitude, toLatitude)
  let north = Math.max(fromLatitude, toLatitude)
  if (northAtStart * northAtEnd < 0) {
    // The edge turns, so it reaches its great circle's highest or lowest latitude (Clairaut's relation).
    const peakLatitude = Math.atan2(Math.hypot(northAtStart, eastAtStart * sinFrom), Math.abs(eastAtStart) * cosFrom)
    if (northAtStart > 0) north = Math.max(north, peakLatitude / RADIANS + ROUNDING_MARGIN)
    else south = Math.min(south, -peakLatitude / RADIANS - ROUNDING_MARGIN)
  }
  south = Math.max(-90, south - deviationRatio * length)
  north = Math.min(90, north + deviationRatio * length)
  // A pole lies at every longitude.
  if (south <= -90 || north >= 90) includeAllLongitudes(bbox)
  if (south < bbox.ymin) bbox.ymin = south
  if (north > bbox.ymax) bbox.ymax = north
}

function includeAllLongitudes(bbox: BoundingBox): void {
  bbox.xmin = Math.min(bbox.xmin, -180)
  bbox.xmax = Math.max(bbox.xmax, 180)
}

function includeWholeSphere(bbox: BoundingBox): void {
  includeAllLongitudes(bbox)
  bbox.ymin = Math.min(bbox.ymin, -90)
  bbox.ymax = Math.max(bbox.ymax, 90)
}
