import { isClockwise, type Orientation } from '../geography.js'
import { LINE_STRING, POINT, POLYGON } from '../type-code.js'
import { computePathBbox, type Part, type Path } from './parts.js'

const RADIANS = Math.PI / 180
/** The spacing of the vertices added along an edge. The chords deviate from it by a few meters at most latitudes. */
const STEP_DEGREES = 0.1

/** A latitude just off the pole, where a flattened polygon around that pole has an interior rather than an edge. */
export const NEAR_POLE_LATITUDE = 90 - 1e-9

type Vector = [number, number, number]

/** The shell of a polygon that is everything outside its rings. It is wide enough for unwrapped longitudes. */
const WORLD_RING = [-720, -90, 720, -90, 720, 90, -720, 90, -720, -90]

/**
 * Approximates the great-circle edges of `part` with short straight edges, for planar predicates. A part that crosses
 * the antimeridian is returned once for each side.
 */
export function densifyGreatCircles(part: Part, orientation?: Orientation): Part[] {
  if (part.type === POINT) return [part]
  const densified = part.paths.map(densifyPath)
  const isPolygon = part.type === POLYGON
  if (isPolygon && orientation && densified.every((ring) => countTurns(ring) === 0 && isClockwise(ring, 2))) {
    const holes = densified.flatMap((ring) => [-1, 0, 1].map((turn) => shiftLongitudes(ring, turn)))
    return [{ type: POLYGON, paths: [WORLD_RING, ...holes] }]
  }
  const [shell, ...holes] = isPolygon ? closeRings(densified, orientation) : densified
  const { xmin: west, xmax: east } = computePathBbox(shell)
  const paths = [shell, ...holes.map((hole) => shiftLongitudes(hole, Math.round(((west + east) / 2 - hole[0]) / 360)))]
  const turns = [0, ...(west < -180 ? [1] : []), ...(east > 180 ? [-1] : [])]
  return turns.map((turn) => ({ type: part.type, paths: paths.map((path) => shiftLongitudes(path, turn)) }))
}

/**
 * Returns parts that have other coordinates for points of `part`, whose edges must be straight. On a sphere a pole
 * lies at every longitude, and the longitudes 180 and -180 are one meridian.
 */
export function listSphereAliases(part: Part): Part[] {
  const { xmin, ymin, xmax, ymax } = computePathBbox(part.paths[0])
  const turns = [...(xmin <= -180 ? [1] : []), ...(xmax >= 180 ? [-1] : [])]
  const poles = [-90, 90].filter((latitude) => ymin <= latitude && latitude <= ymax)
  return [
    ...turns.map((turn) => ({ type: part.type, paths: part.paths.map((path) => shiftLongitudes(path, turn)) })),
    ...poles.map((latitude) => ({ type: LINE_STRING, paths: [[-360, latitude, 360, latitude]] })),
  ]
}

/**
 * Returns `path` with each pole that it touches or crosses as two vertices, on the meridians by which the path arrives
 * and leaves. The longitude that a vertex at a pole states has no meaning.
 */
function splitAtPoles(path: Path): Path {
  const result = path.slice(0, 2)
  for (let index = 2; index < path.length; index += 2) {
    const [fromX, fromY, toX, toY] = path.slice(index - 2, index + 2)
    const [startsAtPole, endsAtPole] = [Math.abs(fromY) === 90, Math.abs(toY) === 90]
    if (startsAtPole) result.push(toX, fromY)
    else if (endsAtPole) result.push(fromX, toY)
    else if (Math.abs(toX - fromX) % 360 === 180 && fromY + toY !== 0) {
      const pole = 90 * Math.sign(fromY + toY)
      result.push(fromX, pole, toX, pole)
    }
    result.push(toX, toY)
  }
  return result
}

export function shiftLongitudes(path: Path, turns: number): Path {
  return path.map((ordinate, index) => (index % 2 === 0 ? ordinate + 360 * turns : ordinate))
}

function toUnitVector(longitude: number, latitude: number): Vector {
  const radius = Math.cos(latitude * RADIANS)
  return [radius * Math.cos(longitude * RADIANS), radius * Math.sin(longitude * RADIANS), Math.sin(latitude * RADIANS)]
}

/** Returns `vertices` with points added along each edge. Longitudes are unwrapped, so they may exceed 180. */
function densifyPath(vertices: Path): Path {
  const path = splitAtPoles(vertices)
  const densified = path.slice(0, 2)
  const addVertex = (longitude: number, latitude: number): void => {
    densified.push(longitude + 360 * Math.round((densified[densified.length - 2] - longitude) / 360), latitude)
  }
  for (let offset = 2; offset < path.length; offset += 2) {
    const from = toUnitVector(path[offset - 2], path[offset - 1])
    const to = toUnitVector(path[offset], path[offset + 1])
    const angle = Math.acos(Math.max(-1, Math.min(1, from[0] * to[0] + from[1] * to[1] + from[2] * to[2])))
    // A meridian is already straight, and interpolation would only add rounding errors.
    const isMeridian = (path[offset] - path[offset - 2]) % 360 === 0
    const stepCount = isMeridian ? 1 : Math.ceil(angle / RADIANS / STEP_DEGREES)
    for (let step = 1; step < stepCount; step++) {
      const fromWeight = Math.sin(angle * (1 - step / stepCount))
      const toWeight = Math.sin((angle * step) / stepCount)
      const [x, y, z] = from.map((ordinate, axis) => ordinate * fromWeight + to[axis] * toWeight)
      addVertex(Math.atan2(y, x) / RADIANS, Math.atan2(z, Math.hypot(x, y)) / RADIANS)
    }
    addVertex(path[offset], path[offset + 1])
  }
  return densified
}

/** Returns how often the unwrapped `ring` goes eastward around the poles. */
export function countTurns(ring: Path): number {
  return Math.round((ring[ring.length - 2] - ring[0]) / 360)
}

function reversePath(path: Path): Path {
  return path.map((_, index) => path[path.length - 2 - index + 2 * (index % 2)])
}

/** Returns the latitude of the pole inside `ring`, which goes around the poles. */
function findEnclosedPole(ring: Path, orientation: Orientation | undefined): number {
  if (orientation) return 90 * Math.sign(countTurns(ring))
  let northing = 0
  for (let offset = 2; offset < ring.length; offset += 2)
    northing += (ring[offset] - ring[offset - 2]) * Math.sin(ring[offset + 1] * RADIANS)
  return northing / countTurns(ring) >= 0 ? 90 : -90
}

/**
 * Returns the planar shell and holes of a polygon with the unwrapped `rings`. One ring that goes around the poles is
 * closed through the pole that it contains, and two such rings are joined into a band.
 */
function closeRings(rings: Path[], orientation: Orientation | undefined): Path[] {
  const [first, second] = rings.filter((ring) => countTurns(ring) !== 0)
  const holes = rings.filter((ring) => countTurns(ring) === 0)
  if (!first) return rings
  const [startX, startY] = first
  const endX = first[first.length - 2]
  if (!second) {
    const pole = findEnclosedPole(first, orientation)
    return [[...first, endX, pole, startX, pole, startX, startY], ...holes]
  }
  const opposite = countTurns(second) === countTurns(first) ? reversePath(second) : second
  return [[...first, ...shiftLongitudes(opposite, Math.round((endX - opposite[0]) / 360)), startX, startY], ...holes]
}
