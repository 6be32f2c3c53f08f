import type { BoundingBox } from './bounding-box.js'

const RADIANS = Math.PI / 180
/** The fraction of the summed terms below which the area of a ring counts as rounding error. */
const AREA_TOLERANCE = 1e-12

/**
 * GeoParquet's `orientation` of a geography column: a polygon's interior lies to the left of its rings, and so can
 * exceed a hemisphere. Without it, a ring's interior is its smaller side.
 */
export type Orientation = 'counterclockwise'

/** Describes a bound of `bbox` that geography does not allow, as a predicate of its subject. Ignores NaN. */
export function findRangeProblem({ xmin, ymin, xmax, ymax }: BoundingBox): string | undefined {
  if (xmin < -180 || xmax > 180)
    return `has the longitude ${xmin < -180 ? xmin : xmax}, expected -180 to 180 for geography`
  if (ymin < -90 || ymax > 90) return `has the latitude ${ymin < -90 ? ymin : ymax}, expected -90 to 90 for geography`
  return undefined
}

export const RANGE_FIX = 'Correct the value. A longitude above 180 is the same meridian as that number minus 360.'

/**
 * Returns whether `ring`, which must not encircle a pole, has the poles to its left. Each vertex takes `stride` numbers,
 * starting with its longitude and latitude.
 */
export function isClockwise(ring: ArrayLike<number>, stride: number): boolean {
  let area = 0
  let magnitude = 0
  for (let offset = stride; offset < ring.length; offset += stride) {
    const from = Math.tan((ring[offset - stride + 1] * RADIANS) / 2)
    const to = Math.tan((ring[offset + 1] * RADIANS) / 2)
    // Half the signed area between the edge's great circle and the equator.
    const term = Math.atan2(
      Math.tan(((ring[offset] - ring[offset - stride]) * RADIANS) / 2) * (from + to),
      1 + from * to,
    )
    area += term
    magnitude += Math.abs(term)
  }
  return area > AREA_TOLERANCE * magnitude
}
