import { RejectedError } from '../../common/errors.js'
import type { BoundingBox } from '../bounding-box.js'
import type { Crs } from '../crs.js'
import { countTurns, shiftLongitudes } from '../predicates/great-circles.js'
import { computePathBbox, type Part, type Path } from '../predicates/parts.js'
import { POLYGON } from '../type-code.js'
import { clipLine, clipRing, subtractRings } from './clip.js'
import { mapPath, type PathMapping } from './densify.js'
import { createProjection, METERS_PER_DEGREE, type Point, type Projection } from './projection.js'

const TOLERANCE_METERS = 0.01
/** A point that is further than this from itself after a round trip is outside the area that its CRS maps. */
const MAX_ROUND_TRIP_METERS = 1000
/** An edge of this length is within a meter of its great circle. */
const MAX_SPHERICAL_EDGE_DEGREES = 0.05
const WORLD: BoundingBox = { xmin: -180, ymin: -90, xmax: 180, ymax: 90 }

/** Returns the longitude of the same meridian as `longitude` that is nearest to `reference`. */
const unwrapLongitude = (longitude: number, reference: number): number =>
  longitude + 360 * Math.round((reference - longitude) / 360)

function createOutsideError([x, y]: Point, { name }: Projection): RejectedError {
  return new RejectedError('INVALID_WINDOW', `The window reaches (${x}, ${y}), which is outside the area of ${name}.`, {
    fix: 'Check the CRS of the window, and that x or longitude comes before y or latitude.',
  })
}

/** Returns `point` in another geographic CRS, at the same turn of longitude. A pole stays as it is. */
function shiftDatum(point: Point, convert: (point: Point) => Point): Point {
  if (Math.abs(point[1]) === 90) return point
  const [longitude, latitude] = convert([unwrapLongitude(point[0], 0), point[1]])
  return [unwrapLongitude(longitude, point[0]), latitude]
}

function unprojectPoint(source: Projection, point: Point, neighbor: Point | undefined): Point {
  if (source.isGeographic) {
    if (Math.abs(point[0]) > 540 || Math.abs(point[1]) > 90) throw createOutsideError(point, source)
    return shiftDatum(point, source.unproject)
  }
  const [longitude, latitude] = source.unproject(point)
  // Only y is compared, since a web map continues x beyond the antimeridian.
  const error = Math.abs(source.project([longitude, latitude])[1] - point[1]) * source.metersPerUnit
  if (!(error <= MAX_ROUND_TRIP_METERS)) throw createOutsideError(point, source)
  return [unwrapLongitude(longitude, neighbor?.[0] ?? 0), latitude]
}

function projectPoint(target: Projection, point: Point): Point {
  if (target.isGeographic) return shiftDatum(point, target.project)
  // Around a pole, the sides of a ring at -180 and at 180 must coincide exactly.
  const image = target.project(target.domain?.xmax === Infinity ? [unwrapLongitude(point[0], 0), point[1]] : point)
  const error = target.domain ? 0 : Math.abs(target.unproject(image)[1] - point[1]) * METERS_PER_DEGREE
  if (Number.isNaN(image[0]) || !(error <= MAX_ROUND_TRIP_METERS)) throw createOutsideError(point, target)
  return image
}

/** Returns the latitude of the pole that `ring` encloses, given that it encloses one. */
function findEnclosedPole(source: Projection, ring: Path): number {
  const { xmin, ymin, xmax, ymax } = computePathBbox(ring)
  const [south, north] = [-90, 90].map((latitude) => {
    const [x, y] = source.project([0, latitude])
    const distance = Math.hypot(x - (xmin + xmax) / 2, y - (ymin + ymax) / 2)
    return Number.isNaN(distance) ? Infinity : distance
  })
  return south < north ? -90 : 90
}

/** Returns `ring`, which goes around `pole`, closed from its vertex nearest to that pole. */
function closeRingThroughPole(ring: Path, pole: number): Path {
  let start = 0
  for (let offset = 2; offset < ring.length; offset += 2) {
    if (ring[offset + 1] * pole > ring[start + 1] * pole) start = offset
  }
  const [x, y] = ring.slice(start, start + 2)
  const rotated = [...ring.slice(start), ...shiftLongitudes(ring.slice(2, start + 2), countTurns(ring))]
  return [...rotated, rotated[rotated.length - 2], pole, x, pole, x, y]
}

/** Returns the numbers of turns by which `path` can be shifted to reach the longitudes of `bbox`. */
function listTurns(path: Path, bbox: BoundingBox): number[] {
  if (bbox.xmax === Infinity) return [0]
  const { xmin, xmax } = computePathBbox(path)
  // A shape that only touches a side of `bbox` from outside is needed only if it is nowhere inside.
  const [first, last] = [Math.floor((bbox.xmin - xmax) / 360) + 1, Math.ceil((bbox.xmax - xmin) / 360) - 1]
  return first > last ? [first, last] : Array.from({ length: last - first + 1 }, (_, index) => first + index)
}

/** Returns `path` in longitude and latitude on WGS 84. Longitudes are continuous, so they may exceed 180. */
function unprojectPath(path: Path, source: Projection): Path {
  return mapPath(path, {
    mapPoint: (point, neighbor) => unprojectPoint(source, point, neighbor),
    tolerance: TOLERANCE_METERS / METERS_PER_DEGREE,
  })
}

/** Returns the polygons that `rings` enclose in longitude and latitude. They are `sourceRings`, unprojected. */
function buildPolygons(rings: Path[], sourceRings: Path[], source: Projection): Part[] {
  const [shell, ...holes] = rings.map((ring, index) =>
    countTurns(ring) === 0 ? ring : closeRingThroughPole(ring, findEnclosedPole(source, sourceRings[index])),
  )
  const bbox = computePathBbox(shell)
  const holeCopies = holes.flatMap((hole) => listTurns(hole, bbox).map((turns) => shiftLongitudes(hole, turns)))
  // The edges that close a shell through a pole must not pass through a hole, where they would count as its boundary.
  if (holes.length > 0 && countTurns(rings[0]) !== 0) return subtractRings(shell, holeCopies)
  return [{ type: POLYGON, paths: [shell, ...holeCopies] }]
}

/** Returns whether `target` is centered on `pole`, and maps all of `ring`. A ring around that pole then needs no cut. */
function isMappedAroundPole(ring: Path, pole: number, { domain }: Projection): boolean {
  const { ymin, ymax } = computePathBbox(ring)
  return domain?.xmax === Infinity && domain.ymin <= Math.min(ymin, pole) && Math.max(ymax, pole) <= domain.ymax
}

/** Returns `part` at each turn of longitude at which it reaches `bbox`. */
function listCopies({ type, paths }: Part, bbox: BoundingBox): Part[] {
  return listTurns(paths[0], bbox).map((turns) => ({ type, paths: paths.map((path) => shiftLongitudes(path, turns)) }))
}

/** Returns the sections of `part` within `domain`, at whichever turn of longitude they are. */
function clipPart(part: Part, domain: BoundingBox): Part[] {
  return listCopies(part, domain).flatMap(({ type, paths }): Part[] => {
    if (type !== POLYGON) return clipLine(paths[0], domain).map((section) => ({ type, paths: [section] }))
    const rings = paths.map((ring) => clipRing(ring, domain))
    return rings[0].length === 0 ? [] : [{ type, paths: rings.filter((ring) => ring.length > 0) }]
  })
}

function transformPart({ type, paths }: Part, source: Projection, target: Projection, isSpherical: boolean): Part[] {
  const mapping: PathMapping = {
    mapPoint: (point) => projectPoint(target, point),
    tolerance: TOLERANCE_METERS / target.metersPerUnit,
    maxEdgeLength: isSpherical ? MAX_SPHERICAL_EDGE_DEGREES : undefined,
  }
  const projectPart = (part: Part): Part => ({ type, paths: part.paths.map((path) => mapPath(path, mapping)) })
  const unprojected = paths.map((path) => unprojectPath(path, source))
  const enclosesPole = type === POLYGON && countTurns(unprojected[0]) !== 0
  if (enclosesPole && isMappedAroundPole(unprojected[0], findEnclosedPole(source, paths[0]), target)) {
    const rings = projectPart({ type, paths: unprojected }).paths
    // A ring's last vertex is one turn from its first, so their images may differ by a rounding error.
    return [{ type, paths: rings.map((ring) => [...ring.slice(0, -2), ...ring.slice(0, 2)]) }]
  }
  const parts = type === POLYGON ? buildPolygons(unprojected, paths, source) : [{ type, paths: unprojected }]
  return parts.flatMap((part) => {
    if (target.isGeographic) return listCopies(projectPart(part), WORLD)
    return (target.domain ? clipPart(part, target.domain) : [part]).map(projectPart)
  })
}

/**
 * Returns `parts`, whose edges are straight in the CRS `from`, in the CRS `to`. They are split where its map is cut, and
 * clipped to the area that it maps. With `isSpherical`, edges are short enough to be read as great circles.
 */
export function transformParts(
  parts: Part[],
  from: NonNullable<Crs>,
  to: NonNullable<Crs>,
  isSpherical: boolean,
): Part[] {
  const [source, target] = [createProjection(from), createProjection(to)]
  if (source.unshiftedDatum !== target.unshiftedDatum) {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `proj4 has no datum shift from ${source.name} to ${target.name}, so the window could be hundreds of meters off.`,
      { fix: 'Give the window in the coordinates of the column.' },
    )
  }
  if (source.isWgs84 && target.isWgs84) return parts
  return parts.flatMap((part) => transformPart(part, source, target, isSpherical))
}
