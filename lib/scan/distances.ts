import type { QueryWindow } from '../expressions/bound-tree.js'
import { intersectsBbox } from '../geometry/bounding-box.js'
import {
  createMetric,
  type DistanceModel,
  enclosesPoint,
  expandBbox,
  type Metric,
  measureOutline,
} from '../geometry/predicates/distance.js'
import { NEAR_POLE_LATITUDE } from '../geometry/predicates/great-circles.js'
import { computePathBbox, type Part, splitIntoParts } from '../geometry/predicates/parts.js'
import { POINT, POLYGON } from '../geometry/type-code.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { createShapeWindow, flattenEdges, splitAtAntimeridian } from './window.js'

/** Returns how distances on `column` are measured. They are always geodesic if its edges are not planar. */
export function getDistanceModel({ edges }: GeometryColumn, isGeodesic: boolean): DistanceModel {
  const hasCurvedEdges = edges !== 'planar'
  return { isGeodesic: isGeodesic || hasCurvedEdges, hasCurvedEdges }
}

/** Returns the distance from the origin of `metric` to `parts`, a value of `column`. It is 0 inside a polygon. */
export function measureDistance(metric: Metric, parts: Part[], column: GeometryColumn, model: DistanceModel): number {
  const polygons = parts.filter(({ type }) => type === POLYGON)
  const longitudes = model.isGeodesic ? [metric.x, metric.x - 360, metric.x + 360] : [metric.x]
  const y = model.hasCurvedEdges ? Math.min(metric.y, NEAR_POLE_LATITUDE) : metric.y
  const isInside = flattenEdges(polygons, column).some((polygon) =>
    longitudes.some((x) => enclosesPoint(polygon, x, y)),
  )
  return isInside ? 0 : measureOutline(metric, parts, Number.POSITIVE_INFINITY)
}

function listVertexMetrics(parts: Part[], model: DistanceModel): Metric[] {
  return parts.flatMap(({ paths }) =>
    paths.flatMap((path) =>
      Array.from({ length: path.length / 2 }, (_, index) => createMetric(path[2 * index], path[2 * index + 1], model)),
    ),
  )
}

/** Returns the window of the values of `column` that are at most `distance` from `shape`. */
export function createDistanceWindow(
  shape: Part[],
  column: GeometryColumn,
  distance: number,
  model: DistanceModel,
): QueryWindow {
  const bboxes = flattenEdges(shape, { edges: column.edges }).flatMap(({ paths }) =>
    // Flattened edges deviate from their great circles by less than 100 m.
    expandBbox(computePathBbox(paths[0]), distance + (model.hasCurvedEdges ? 100 : 0), model),
  )
  const shapeMetrics = listVertexMetrics(shape, model)
  const limit = 2 * distance + 1
  const isNear = (metrics: Metric[], parts: Part[]): boolean =>
    metrics.some((metric) => measureOutline(metric, parts, limit) <= distance)
  let intersecting: Promise<QueryWindow> | undefined
  return {
    mayIntersect: (bbox) =>
      splitAtAntimeridian(bbox).some((half) => bboxes.some((expanded) => intersectsBbox(expanded, half))),
    covers: () => false,
    async loadExactTest() {
      if (shape.every(({ type }) => type === POINT)) {
        return (geometry) => {
          const parts = splitIntoParts(geometry)
          return shapeMetrics.some((metric) => measureDistance(metric, parts, column, model) <= distance)
        }
      }
      intersecting ??= createShapeWindow(shape, column)
      const intersects = await (await intersecting).loadExactTest()
      // Two shapes that do not intersect are closest at a vertex of one of them.
      return (geometry) => {
        const parts = splitIntoParts(geometry)
        return intersects(geometry) || isNear(listVertexMetrics(parts, model), shape) || isNear(shapeMetrics, parts)
      }
    },
  }
}
