import type { BoundingBox } from '../bounding-box.js'
import { POINT, POLYGON } from '../type-code.js'
import type { Part, Path } from './parts.js'

/** The Earth's mean radius in meters, as PostGIS uses it for distances on a sphere. */
const EARTH_RADIUS = 6_371_008.8
const RADIANS = Math.PI / 180
const METERS_PER_DEGREE = EARTH_RADIUS * RADIANS
/** An edge that is straight in degrees is split to this length, at which it is within 1 mm of its great circle. */
const MAX_ARC_DEGREES = 0.001
/** What rounding, and taking such a piece for an arc, may take off a distance, in meters. */
const TOLERANCE_METERS = 0.01
/** The same for planar distances, as a fraction of the largest coordinate. */
const RELATIVE_TOLERANCE = 1e-14

/** The distances from one point, the origin. */
export interface Metric {
  readonly x: number
  readonly y: number
  measurePoint(x: number, y: number): number
  /** Returns the distance to the edge that ends at `path[offset]`, or `limit` if that is less. */
  measureEdge(path: Path, offset: number, limit: number): number
  /** Returns a distance that nothing within `bbox` is closer than. `bbox` may wrap around the antimeridian. */
  boundDistance(bbox: BoundingBox): number
  /** Returns true only if everything within `bbox` is farther than `distance`. It is a quick test, for each row. */
  isBeyond(bbox: BoundingBox, distance: number): boolean
}

/** How distances are measured. `geodesic` ones are in meters on a sphere, and the others in the coordinates' unit. */
export interface DistanceModel {
  isGeodesic: boolean
  /** Whether edges are great circles, rather than straight in x and y. */
  hasCurvedEdges: boolean
}

class PlanarMetric implements Metric {
  constructor(
    readonly x: number,
    readonly y: number,
  ) {}

  measurePoint(x: number, y: number): number {
    const [dx, dy] = [x - this.x, y - this.y]
    return Math.sqrt(dx * dx + dy * dy)
  }

  measureEdge(path: Path, offset: number, limit: number): number {
    const [fromX, fromY, toX, toY] = [path[offset - 2], path[offset - 1], path[offset], path[offset + 1]]
    const [dx, dy] = [toX - fromX, toY - fromY]
    const squaredLength = dx * dx + dy * dy
    const position = (this.x - fromX) * dx + (this.y - fromY) * dy
    if (position <= 0) return Math.min(limit, this.measurePoint(fromX, fromY))
    if (position >= squaredLength) return Math.min(limit, this.measurePoint(toX, toY))
    return Math.min(limit, Math.abs((this.x - fromX) * dy - (this.y - fromY) * dx) / Math.sqrt(squaredLength))
  }

  boundDistance({ xmin, ymin, xmax, ymax }: BoundingBox): number {
    const x = xmin > xmax ? this.x : Math.min(Math.max(this.x, xmin), xmax)
    const distance = this.measurePoint(x, Math.min(Math.max(this.y, ymin), ymax))
    return Math.max(distance - RELATIVE_TOLERANCE * (distance + Math.abs(xmax - xmin) + (ymax - ymin)), 0)
  }

  isBeyond(bbox: BoundingBox, distance: number): boolean {
    return this.boundDistance(bbox) > distance
  }
}

class SphericalMetric implements Metric {
  private readonly sinY: number
  private readonly cosY: number

  constructor(
    readonly x: number,
    readonly y: number,
    private readonly hasCurvedEdges: boolean,
  ) {
    this.sinY = Math.sin(y * RADIANS)
    this.cosY = Math.cos(y * RADIANS)
  }

  /** Uses Vincenty's formula for a sphere, which is precise for near and antipodal points alike. */
  measurePoint(x: number, y: number): number {
    const [east, north, up] = this.toLocalVector(x, y)
    return EARTH_RADIUS * Math.atan2(Math.sqrt(east * east + north * north), up)
  }

  measureEdge(path: Path, offset: number, limit: number): number {
    const [fromX, fromY, toX, toY] = [path[offset - 2], path[offset - 1], path[offset], path[offset + 1]]
    return this.hasCurvedEdges
      ? Math.min(limit, this.measureArc(fromX, fromY, toX, toY))
      : this.measureStraightEdge(fromX, fromY, toX, toY, limit)
  }

  boundDistance(bbox: BoundingBox): number {
    return Math.max(this.measureBbox(bbox) - TOLERANCE_METERS, 0)
  }

  isBeyond(bbox: BoundingBox, distance: number): boolean {
    // The difference in latitude decides most rows, without trigonometry.
    const degrees = bbox.ymin < -90 || bbox.ymax > 90 ? 0 : Math.max(bbox.ymin - this.y, this.y - bbox.ymax)
    return degrees * METERS_PER_DEGREE - TOLERANCE_METERS > distance || this.boundDistance(bbox) > distance
  }

  private measureBbox({ xmin, ymin, xmax, ymax }: BoundingBox): number {
    if (ymin < -90 || ymax > 90) return 0
    const width = xmin > xmax ? xmax + 360 - xmin : xmax - xmin
    const eastOfStart = (((this.x - xmin) % 360) + 360) % 360
    if (eastOfStart <= width) return Math.max(ymin - this.y, this.y - ymax, 0) * METERS_PER_DEGREE
    const x = eastOfStart - width < 360 - eastOfStart ? xmax : xmin
    const closestY = Math.atan2(this.sinY, this.cosY * Math.cos((x - this.x) * RADIANS)) / RADIANS
    if (Math.abs(closestY) <= 90 && ymin <= closestY && closestY <= ymax) return this.measurePoint(x, closestY)
    return Math.min(this.measurePoint(x, ymin), this.measurePoint(x, ymax))
  }

  /** Returns the unit vector of a position, in the axes east, north and up of the origin. */
  private toLocalVector(x: number, y: number): [number, number, number] {
    const deltaX = ((x - this.x) % 360) * RADIANS
    const [sinY, cosY, cosDelta] = [Math.sin(y * RADIANS), Math.cos(y * RADIANS), Math.cos(deltaX)]
    return [
      cosY * Math.sin(deltaX),
      this.cosY * sinY - this.sinY * cosY * cosDelta,
      this.sinY * sinY + this.cosY * cosY * cosDelta,
    ]
  }

  private measureArc(fromX: number, fromY: number, toX: number, toY: number): number {
    const [a, b] = [this.toLocalVector(fromX, fromY), this.toLocalVector(toX, toY)]
    // The normal is a × (b - a), which keeps its precision for a short arc.
    const d = [b[0] - a[0], b[1] - a[1], b[2] - a[2]]
    const normal = [a[1] * d[2] - a[2] * d[1], a[2] * d[0] - a[0] * d[2], a[0] * d[1] - a[1] * d[0]]
    const isBesideArc = normal[0] * a[1] - normal[1] * a[0] > 0 && normal[0] * b[1] - normal[1] * b[0] < 0
    if (!isBesideArc) return Math.min(this.measurePoint(fromX, fromY), this.measurePoint(toX, toY))
    return EARTH_RADIUS * Math.atan2(Math.abs(normal[2]), Math.hypot(normal[0], normal[1]))
  }

  /** Splits an edge that is straight in degrees, nearer half first, wherever it can come closer than `limit`. */
  private measureStraightEdge(fromX: number, fromY: number, toX: number, toY: number, limit: number): number {
    const [xmin, xmax] = [Math.min(fromX, toX), Math.max(fromX, toX)]
    const [ymin, ymax] = [Math.min(fromY, toY), Math.max(fromY, toY)]
    if (Math.max(ymin - this.y, this.y - ymax) * METERS_PER_DEGREE >= limit) return limit
    // Coordinates that are not degrees have no straight edge on a sphere, and could be split without end.
    const isInDegrees = ymin >= -90 && ymax <= 90 && xmax - xmin <= 720 && Math.abs(xmin) <= 720
    if (!isInDegrees || Math.max(xmax - xmin, ymax - ymin) <= MAX_ARC_DEGREES)
      return Math.min(limit, this.measureArc(fromX, fromY, toX, toY))
    const bboxDistance = this.measureBbox({ xmin, ymin, xmax, ymax })
    // A meridian or parallel is its own bounding box.
    if (bboxDistance >= limit || xmin === xmax || ymin === ymax) return Math.min(limit, bboxDistance)
    const [middleX, middleY] = [(fromX + toX) / 2, (fromY + toY) / 2]
    const isStartNearer = this.measurePoint(fromX, fromY) <= this.measurePoint(toX, toY)
    const [nearX, nearY, farX, farY] = isStartNearer ? [fromX, fromY, toX, toY] : [toX, toY, fromX, fromY]
    const nearer = this.measureStraightEdge(nearX, nearY, middleX, middleY, limit)
    return this.measureStraightEdge(middleX, middleY, farX, farY, nearer)
  }
}

export function createMetric(x: number, y: number, { isGeodesic, hasCurvedEdges }: DistanceModel): Metric {
  return isGeodesic ? new SphericalMetric(x, y, hasCurvedEdges) : new PlanarMetric(x, y)
}

/** Returns the distance from the origin of `metric` to the points and edges of `parts`, or `limit` if that is less. */
export function measureOutline(metric: Metric, parts: Part[], limit: number): number {
  let distance = limit
  for (const { type, paths } of parts) {
    for (const path of paths) {
      if (type === POINT || path.length === 2) distance = Math.min(distance, metric.measurePoint(path[0], path[1]))
      for (let offset = 2; offset < path.length; offset += 2) distance = metric.measureEdge(path, offset, distance)
    }
  }
  return distance
}

/** Returns whether `part`, whose edges are straight, is a polygon with the point inside it. Its boundary may go either way. */
export function enclosesPoint({ type, paths }: Part, x: number, y: number): boolean {
  if (type !== POLYGON) return false
  const isInRing = (ring: Path): boolean => {
    let isInside = false
    for (let offset = 2; offset < ring.length; offset += 2) {
      const [fromX, fromY, toX, toY] = [ring[offset - 2], ring[offset - 1], ring[offset], ring[offset + 1]]
      if (fromY > y !== toY > y && x < fromX + ((y - fromY) / (toY - fromY)) * (toX - fromX)) isInside = !isInside
    }
    return isInside
  }
  return isInRing(paths[0]) && !paths.slice(1).some(isInRing)
}

/** Returns bounding boxes that together hold every position within `distance` of `bbox`. */
export function expandBbox(bbox: BoundingBox, distance: number, { isGeodesic }: DistanceModel): BoundingBox[] {
  const { xmin, ymin, xmax, ymax } = bbox
  if (!isGeodesic) {
    const margin = distance + RELATIVE_TOLERANCE * Math.max(distance, -xmin, -ymin, xmax, ymax)
    return [{ xmin: xmin - margin, ymin: ymin - margin, xmax: xmax + margin, ymax: ymax + margin }]
  }
  const degrees = (distance + TOLERANCE_METERS) / METERS_PER_DEGREE
  const latitudes = { ymin: ymin - degrees, ymax: ymax + degrees }
  const maxLatitude = Math.max(-ymin, ymax)
  if (maxLatitude + degrees >= 90) return [{ ...latitudes, xmin: -Number.MAX_VALUE, xmax: Number.MAX_VALUE }]
  const margin = Math.asin(Math.sin(degrees * RADIANS) / Math.cos(maxLatitude * RADIANS)) / RADIANS
  return [0, -360, 360].map((turn) => ({ ...latitudes, xmin: xmin - margin + turn, xmax: xmax + margin + turn }))
}
