import ArrayList from 'jsts/java/util/ArrayList.js'
import GeometryFactory from 'jsts/org/locationtech/jts/geom/GeometryFactory.js'
import RelateOp from 'jsts/org/locationtech/jts/operation/relate/RelateOp.js'
import UnaryUnionOp from 'jsts/org/locationtech/jts/operation/union/UnaryUnionOp.js'
import { POINT, POLYGON } from '../type-code.js'
import { ExactShape, toJtsCoordinates, toJtsPolygon } from './exact-shape.js'
import type { Part } from './parts.js'

/** Where a part lies: partly outside a shape, entirely on its boundary, or in it and partly in its interior. */
const [OUTSIDE, ON_BOUNDARY, INSIDE] = [0, 1, 2]
/** The typings of jsts do not relate its geometry classes. */
type Geometry = { getDimension(): number }
const factory = new GeometryFactory()

function toJtsGeometry({ type, paths }: Part): Geometry {
  const coordinates = paths.map((path) => toJtsCoordinates(path, type))
  if (type === POLYGON) return toJtsPolygon(coordinates)
  const [path] = coordinates
  return path.every((vertex) => vertex.equals2D(path[0]))
    ? factory.createPoint(path[0])
    : factory.createLineString(path)
}

/** Returns `parts` as one geometry. Polygons are merged, since JTS cannot relate polygons that share an edge. */
function mergeParts(parts: Part[]): Geometry {
  const geometries = parts.map(toJtsGeometry)
  if (geometries.length === 1) return geometries[0]
  if (geometries.every((geometry) => geometry.getDimension() === 1)) return factory.createMultiLineString(geometries)
  const list = new ArrayList(undefined)
  for (const geometry of geometries) list.add(geometry)
  return UnaryUnionOp.union(list)
}

/** The union of some parts, indexed to test what it contains. */
export class Container {
  private readonly shape: ExactShape
  /** By the indexes of the parts that each was merged from. */
  private readonly merged = new Map<string, Geometry>()

  constructor(private readonly parts: Part[]) {
    this.shape = new ExactShape(parts)
  }

  /**
   * Returns whether a geometry has no point outside the container and some point in its interior, as OGC defines
   * `contains`. Each item of `parts` lists equivalent forms of one part, such as one on each side of the antimeridian.
   */
  contains(parts: Part[][]): boolean {
    let isInside = false
    for (const forms of parts) {
      const position = Math.max(...forms.map((form) => this.locatePart(form)))
      if (position === OUTSIDE) return false
      isInside ||= position === INSIDE
    }
    return isInside
  }

  private locatePart(part: Part): number {
    const { shape } = this
    if (shape.containsProperly(part)) return INSIDE
    const [path] = part.paths
    for (let offset = 0; offset < path.length; offset += 2) {
      if (!shape.intersects({ type: POINT, paths: [path.slice(offset, offset + 2)] })) return OUTSIDE
    }
    const indexes = shape.listIntersectingParts(part)
    try {
      const merged = this.merged.get(indexes.join()) ?? mergeParts(indexes.map((index) => this.parts[index]))
      this.merged.set(indexes.join(), merged)
      const matrix = RelateOp.relate(merged, toJtsGeometry(part))
      return matrix.isContains() ? INSIDE : matrix.isCovers() ? ON_BOUNDARY : OUTSIDE
    } catch (error) {
      // A polygon that intersects itself has no defined interior, so the vertices, all of which are covered, decide.
      if ((error as Error).name === 'TopologyException') return INSIDE
      throw error
    }
  }
}
