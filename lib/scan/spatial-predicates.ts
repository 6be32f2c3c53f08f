import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import type { QueryWindow, SpatialDefinition } from '../expressions/bound-tree.js'
import { type BoundingBox, containsBbox, unionBboxes } from '../geometry/bounding-box.js'
import { formatCrs, isProjectedCrs } from '../geometry/crs.js'
import { listSphereAliases, NEAR_POLE_LATITUDE } from '../geometry/predicates/great-circles.js'
import { computePathBbox, type Part, splitIntoParts } from '../geometry/predicates/parts.js'
import { LINE_STRING, POINT, POLYGON } from '../geometry/type-code.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { createDistanceWindow, getDistanceModel } from './distances.js'
import { createBboxWindow, createShapeWindow, flattenEdges } from './window.js'

/** Returns the bounding box of `parts` if they are one rectangle with sides along the axes. */
function findRectangle([part, ...others]: Part[]): BoundingBox | undefined {
  if (others.length > 0 || part?.type !== POLYGON || part.paths.length > 1 || part.paths[0].length !== 10)
    return undefined
  const [ring] = part.paths
  const isRectangle = [0, 1].some(
    (axis) =>
      ring[axis] === ring[axis + 2] &&
      ring[3 - axis] === ring[5 - axis] &&
      ring[axis + 4] === ring[axis + 6] &&
      ring[7 - axis] === ring[1 - axis],
  )
  return isRectangle ? computePathBbox(ring) : undefined
}

function containsBboxProperly(outer: BoundingBox, inner: BoundingBox): boolean {
  const { xmin, ymin, xmax, ymax } = inner
  return outer.xmin < xmin && xmin <= xmax && xmax < outer.xmax && outer.ymin < ymin && ymax < outer.ymax
}

type Interpolation = Pick<GeometryColumn, 'edges' | 'orientation'>

/** Returns `parts` flattened for a `Container`. On a sphere, a polygon continues beyond the antimeridian. */
function flattenContainer(parts: Part[], interpolation: Interpolation): Part[] {
  const flattened = flattenEdges(parts, interpolation)
  if (interpolation.edges === 'planar') return flattened
  const endsAtAntimeridian = ({ paths }: Part): boolean => {
    const { xmin, xmax } = computePathBbox(paths[0])
    return xmin >= -180 && xmax <= 180
  }
  const aliases = flattened.filter(endsAtAntimeridian).flatMap(listSphereAliases)
  return [...flattened, ...aliases.filter(({ type }) => type === POLYGON)]
}

/** Returns the flattened forms of `part`. On a sphere, a pole is inside a polygon if a small circle around it is. */
function listForms(part: Part, interpolation: Interpolation): Part[] {
  const forms = flattenEdges([part], interpolation)
  const [[, y]] = part.paths
  if (interpolation.edges === 'planar' || part.type !== POINT || Math.abs(y) !== 90) return forms
  const latitude = Math.sign(y) * NEAR_POLE_LATITUDE
  return [...forms, { type: LINE_STRING, paths: [[-180, latitude, 180, latitude]] }]
}

function createWithinWindow(
  shape: Part[],
  column: GeometryColumn,
  intersecting: QueryWindow,
  rectangle: BoundingBox | undefined,
): QueryWindow {
  const loadTest: QueryWindow['loadExactTest'] = async () => {
    const { Container } = await import('../geometry/predicates/containment.js')
    const container = new Container(flattenContainer(shape, { edges: column.edges }))
    return (geometry) => container.contains(splitIntoParts(geometry).map((part) => listForms(part, column)))
  }
  let test: ReturnType<typeof loadTest> | undefined
  return {
    mayIntersect: intersecting.mayIntersect,
    covers: (bbox) => rectangle !== undefined && containsBboxProperly(rectangle, bbox),
    loadExactTest() {
      test ??= loadTest()
      return test
    },
  }
}

function createContainsWindow(shape: Part[], column: GeometryColumn, intersecting: QueryWindow): QueryWindow {
  const shapeBbox = shape.map(({ paths }) => computePathBbox(paths[0])).reduce(unionBboxes)
  const forms = shape.map((part) => listForms(part, { edges: column.edges }))
  return {
    mayIntersect: (bbox) =>
      column.edges === 'planar' && bbox.xmin <= bbox.xmax
        ? containsBbox(bbox, shapeBbox)
        : intersecting.mayIntersect(bbox),
    covers: () => false,
    async loadExactTest() {
      const { Container } = await import('../geometry/predicates/containment.js')
      return (geometry) => new Container(flattenContainer(splitIntoParts(geometry), column)).contains(forms)
    },
  }
}

/** Returns the window of the values of `column` that satisfy `definition`. */
export async function createPredicateWindow(
  definition: SpatialDefinition,
  column: GeometryColumn,
): Promise<QueryWindow> {
  const { parts } = definition
  if (definition.relation === 'dwithin') {
    if (definition.isGeodesic && isProjectedCrs(column.crs)) {
      throw new RejectedError(
        'INVALID_FILTER',
        buildMessage`${referToOption('where')} asks for a distance on the sphere, but ${column.name} is in ${formatCrs(column.crs)}, expected longitude and latitude.`,
        { column: column.name, fix: 'Call ST_DWithin with two geometries and a distance in the unit of that CRS.' },
      )
    }
    return createDistanceWindow(parts, column, definition.distance, getDistanceModel(column, definition.isGeodesic))
  }
  const rectangle = column.edges === 'planar' ? findRectangle(parts) : undefined
  const intersecting = rectangle ? createBboxWindow(rectangle, column) : await createShapeWindow(parts, column)
  if (definition.relation === 'intersects' || parts.length === 0) return intersecting
  return definition.relation === 'within'
    ? createWithinWindow(parts, column, intersecting, rectangle)
    : createContainsWindow(parts, column, intersecting)
}
