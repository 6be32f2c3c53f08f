import { RejectedError } from '../../common/errors.js'
import { computePathBbox, type Path } from '../predicates/parts.js'
import type { Point } from './projection.js'

export interface PathMapping {
  /** Returns the image of `point`. `neighbor` is that of a point nearby, which selects among equal longitudes. */
  mapPoint(point: Point, neighbor: Point | undefined): Point
  /** How far a mapped edge may be from the true curve, in the units of the image. */
  tolerance: number
  /** The limit on the length of a mapped edge, in the same units. */
  maxEdgeLength?: number
}

/** An edge is at most this fraction of its path's extent before it is tested, so that its midpoint shows any curve. */
const MAX_EDGE_FRACTION = 1 / 32
/** Ends the bisection of an edge at a discontinuity, such as a pole. */
const MAX_BISECTIONS = 30
/** Far from the origin, the tolerance grows with the coordinates, as their rounding errors do. */
const RELATIVE_TOLERANCE = 1e-9
const MAX_ADDED_VERTICES = 2_000_000

function computeDistanceToEdge([x, y]: Point, [fromX, fromY]: Point, [toX, toY]: Point): number {
  const [dx, dy] = [toX - fromX, toY - fromY]
  const fraction = Math.max(0, Math.min(1, ((x - fromX) * dx + (y - fromY) * dy) / (dx * dx + dy * dy) || 0))
  return Math.hypot(x - fromX - fraction * dx, y - fromY - fraction * dy)
}

/** Returns the image of `path`, with vertices added until each edge follows the image of the straight line. */
export function mapPath(path: Path, { mapPoint, tolerance, maxEdgeLength = Infinity }: PathMapping): Path {
  const { xmin, ymin, xmax, ymax } = computePathBbox(path)
  const maxSourceLength = Math.hypot(xmax - xmin, ymax - ymin) * MAX_EDGE_FRACTION
  let last = mapPoint([path[0], path[1]], undefined)
  const mapped: Path = [...last]

  const addEdge = (from: Point, to: Point, depth: number): void => {
    const middle: Point = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2]
    const middleImage = mapPoint(middle, last)
    const image = mapPoint(to, middleImage)
    const isStraight =
      Math.hypot(to[0] - from[0], to[1] - from[1]) <= maxSourceLength &&
      Math.hypot(image[0] - last[0], image[1] - last[1]) <= maxEdgeLength &&
      computeDistanceToEdge(middleImage, last, image) <= Math.max(tolerance, RELATIVE_TOLERANCE * Math.hypot(...image))
    if (isStraight || depth === MAX_BISECTIONS) {
      last = image
      if (mapped.push(...image) <= path.length + 2 * MAX_ADDED_VERTICES) return
      throw new RejectedError(
        'LIMIT_EXCEEDED',
        `The transformed window needs more than ${MAX_ADDED_VERTICES} vertices.`,
        { fix: 'Use a smaller window, or give it in the coordinates of the column.' },
      )
    }
    addEdge(from, middle, depth + 1)
    addEdge(middle, to, depth + 1)
  }

  for (let offset = 2; offset < path.length; offset += 2)
    addEdge([path[offset - 2], path[offset - 1]], [path[offset], path[offset + 1]], 0)
  return mapped
}
