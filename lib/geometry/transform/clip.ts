import SnapIfNeededOverlayOp from 'jsts/org/locationtech/jts/operation/overlay/snap/SnapIfNeededOverlayOp.js'
import { RejectedError } from '../../common/errors.js'
import type { BoundingBox } from '../bounding-box.js'
import { toJtsCoordinates, toJtsPolygon } from '../predicates/exact-shape.js'
import type { Part, Path } from '../predicates/parts.js'
import { POLYGON } from '../type-code.js'

/** Returns the sections of `path` whose ordinate `axis`, times `sign`, is at least `bound` times `sign`. */
function clipToHalfPlane(path: Path, axis: number, bound: number, sign: number): Path[] {
  const sections: Path[] = []
  let wasInside = false
  for (let offset = 0; offset < path.length; offset += 2) {
    const isInside = sign * path[offset + axis] >= sign * bound
    if (isInside && !wasInside) sections.push([])
    const section = sections[sections.length - 1]
    if (offset > 0 && isInside !== wasInside) {
      const [from, to] = [path.slice(offset - 2, offset), path.slice(offset, offset + 2)]
      const fraction = (bound - from[axis]) / (to[axis] - from[axis])
      const crossing = from[1 - axis] + fraction * (to[1 - axis] - from[1 - axis])
      section.push(...(axis === 0 ? [bound, crossing] : [crossing, bound]))
    }
    if (isInside) section.push(path[offset], path[offset + 1])
    wasInside = isInside
  }
  return sections
}

function listHalfPlanes({ xmin, ymin, xmax, ymax }: BoundingBox): [axis: number, bound: number, sign: number][] {
  return [
    [0, xmin, 1],
    [0, xmax, -1],
    [1, ymin, 1],
    [1, ymax, -1],
  ]
}

/** Returns the sections of a line or a point that are within `bbox`. */
export function clipLine(path: Path, bbox: BoundingBox): Path[] {
  return listHalfPlanes(bbox).reduce(
    (sections, halfPlane) => sections.flatMap((section) => clipToHalfPlane(section, ...halfPlane)),
    [path],
  )
}

/** Returns the ring around the area of `ring` within `bbox` (Sutherland-Hodgman). It is empty if there is none. */
export function clipRing(ring: Path, bbox: BoundingBox): Path {
  return listHalfPlanes(bbox).reduce((path, halfPlane) => {
    const sections = clipToHalfPlane(path, ...halfPlane)
    const isClosed = sections[0]?.[0] === sections.at(-1)?.at(-2) && sections[0]?.[1] === sections.at(-1)?.at(-1)
    return isClosed ? sections.flat() : [...sections.flat(), ...sections[0].slice(0, 2)]
  }, ring)
}

/** The members of a JTS ring that are read here. The typings of jsts omit them. */
type JtsRing = { getCoordinates(): { x: number; y: number }[] }

/**
 * Returns the polygons that remain of the ring `shell` without the rings `holes`, which may cross it. Throws if a ring
 * intersects itself.
 */
export function subtractRings(shell: Path, holes: Path[]): Part[] {
  const toPolygon = (ring: Path): unknown => toJtsPolygon([toJtsCoordinates(ring, POLYGON)])
  const toPath = (ring: JtsRing): Path => ring.getCoordinates().flatMap(({ x, y }) => [x, y])
  try {
    const difference = SnapIfNeededOverlayOp.difference(
      toPolygon(shell),
      holes.map(toPolygon).reduce((union, hole) => SnapIfNeededOverlayOp.union(union, hole)),
    )
    return Array.from({ length: difference.isEmpty() ? 0 : difference.getNumGeometries() }, (_, index) => {
      const polygon = difference.getGeometryN(index)
      const innerRings = Array.from({ length: polygon.getNumInteriorRing() }, (_, ring) =>
        polygon.getInteriorRingN(ring),
      )
      return { type: POLYGON, paths: [polygon.getExteriorRing(), ...innerRings].map(toPath) }
    })
  } catch (cause) {
    if ((cause as Error).name !== 'TopologyException') throw cause
    throw new RejectedError(
      'INVALID_WINDOW',
      'The window cannot be transformed, since a ring of it intersects itself.',
      {
        cause,
      },
    )
  }
}
