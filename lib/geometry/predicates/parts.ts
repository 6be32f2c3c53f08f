import type { BoundingBox } from '../bounding-box.js'
import { Linearizer, PREDICATE_SEGMENTS } from '../curves.js'
import type { FlatGeometry } from '../flat-geometry.js'
import { LINE_STRING, POINT, POLYGON } from '../type-code.js'

/** x and y of each vertex in turn. */
export type Path = number[]

/** One point, line or polygon. Two geometries intersect when any two of their parts do. */
export interface Part {
  type: number
  /** A polygon's shell comes before its holes. No path is empty. */
  paths: Path[]
}

const linearizer = new Linearizer(PREDICATE_SEGMENTS)

export function splitIntoParts(geometry: FlatGeometry): Part[] {
  const { shape, shapeLength, ordinates } = linearizer.linearize(geometry)
  const parts: Part[] = []
  let vertex = 0
  const readPath = (count: number): Path => {
    const path: Path = []
    for (const end = vertex + count; vertex < end; vertex++) {
      const x = ordinates[4 * vertex]
      const y = ordinates[4 * vertex + 1]
      if (Number.isFinite(x) && Number.isFinite(y)) path.push(x, y)
    }
    return path
  }
  for (let offset = 0; offset < shapeLength; ) {
    const type = shape[offset++]
    const paths: Path[] = []
    if (type === POINT) paths.push(readPath(1))
    else if (type === LINE_STRING) paths.push(readPath(shape[offset++]))
    else if (type === POLYGON)
      for (let remainingRings = shape[offset++]; remainingRings > 0; remainingRings--)
        paths.push(readPath(shape[offset++]))
    else offset++
    if (paths[0]?.length > 0) parts.push({ type, paths: paths.filter((path) => path.length > 0) })
  }
  return parts
}

export function computePathBbox(path: Path): BoundingBox {
  const bbox = { xmin: path[0], ymin: path[1], xmax: path[0], ymax: path[1] }
  for (let offset = 2; offset < path.length; offset += 2) {
    bbox.xmin = Math.min(bbox.xmin, path[offset])
    bbox.xmax = Math.max(bbox.xmax, path[offset])
    bbox.ymin = Math.min(bbox.ymin, path[offset + 1])
    bbox.ymax = Math.max(bbox.ymax, path[offset + 1])
  }
  return bbox
}

export function bboxToPart({ xmin, ymin, xmax, ymax }: BoundingBox): Part {
  return { type: POLYGON, paths: [[xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax, xmin, ymin]] }
}
