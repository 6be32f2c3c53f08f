import { type BoundingBox, splitWindow, unionBboxes } from '../../geometry/bounding-box.js'
import { bboxToPart, computePathBbox, type Part, type Path } from '../../geometry/predicates/parts.js'
import { LINE_STRING, POINT } from '../../geometry/type-code.js'
import { type Dialect, formatDouble } from './dialects.js'

export type SqlBounds = Record<keyof BoundingBox, string>

/** A shape and its bounds, as SQL expressions. */
export interface SqlWindow {
  geometry: string
  bounds: SqlBounds
  /** A geometry that spans `bounds`, where these are wider than those of `geometry`. */
  extent?: string
  /** Whether every value that lies inside `bounds` matches. */
  matchesAllInside: boolean
}

/** Returns the result of `buildExpression` for each of the four bounds. */
export function mapBounds(buildExpression: (bound: keyof BoundingBox) => string): SqlBounds {
  return {
    xmin: buildExpression('xmin'),
    ymin: buildExpression('ymin'),
    xmax: buildExpression('xmax'),
    ymax: buildExpression('ymax'),
  }
}

function formatPath(path: Path): string {
  const positions = Array.from({ length: path.length / 2 }, (_, index) => `${path[2 * index]} ${path[2 * index + 1]}`)
  return `(${positions.join(', ')})`
}

function formatPart({ type, paths }: Part): string {
  const { xmin, ymin, xmax, ymax } = computePathBbox(paths[0])
  if (type === POINT || (xmin === xmax && ymin === ymax)) return `POINT (${xmin} ${ymin})`
  // A polygon with no area is invalid, and engines may answer anything for it.
  if (xmin === xmax || ymin === ymax) return `LINESTRING ${formatPath([xmin, ymin, xmax, ymax])}`
  return type === LINE_STRING ? `LINESTRING ${formatPath(paths[0])}` : `POLYGON (${paths.map(formatPath).join(', ')})`
}

function computePartsBbox(parts: Part[]): BoundingBox {
  return parts.map(({ paths }) => computePathBbox(paths[0])).reduce(unionBboxes)
}

/** Returns `parts` as WKT. Polygons that may overlap make a collection, since those of a MULTIPOLYGON must not. */
function formatParts(parts: Part[], mayOverlap: boolean): string {
  const texts = parts.map(formatPart)
  if (texts.length === 1) return texts[0]
  const type = texts[0].slice(0, texts[0].indexOf(' '))
  const isMulti = texts.every((text) => text.startsWith(type)) && !(mayOverlap && type === 'POLYGON')
  if (!isMulti) return `GEOMETRYCOLLECTION (${texts.join(', ')})`
  return `MULTI${type} (${texts.map((text) => text.slice(type.length + 1)).join(', ')})`
}

/** Returns the window of `parts`, of which there is at least one, with `margin` added around its bounds. */
export function createSqlWindow(dialect: Dialect, parts: Part[], { margin = 0, mayOverlap = false } = {}): SqlWindow {
  const { xmin, ymin, xmax, ymax } = computePartsBbox(parts)
  const bbox = { xmin: xmin - margin, ymin: ymin - margin, xmax: xmax + margin, ymax: ymax + margin }
  return {
    geometry: dialect.fromText(`'${formatParts(parts, mayOverlap)}'`),
    bounds: mapBounds((bound) => formatDouble(bbox[bound])),
    extent: margin > 0 ? dialect.fromText(`'${formatPart(bboxToPart(bbox))}'`) : undefined,
    matchesAllInside: false,
  }
}

/** Returns the window of `bbox`, or one for each side if it crosses the antimeridian. */
export function listBboxWindows(dialect: Dialect, bbox: BoundingBox): SqlWindow[] {
  return splitWindow(bbox).map((half) => ({ ...createSqlWindow(dialect, [bboxToPart(half)]), matchesAllInside: true }))
}

/** Returns no window if `parts` is empty, and one for each side if they lie on both sides of the antimeridian. */
export function listShapeWindows(dialect: Dialect, parts: Part[]): SqlWindow[] {
  if (parts.length === 0) return []
  const { xmin, xmax } = computePartsBbox(parts)
  const isEast = ({ paths }: Part): boolean => paths[0][0] >= 0
  const groups = xmax - xmin > 180 ? [parts.filter(isEast), parts.filter((part) => !isEast(part))] : [parts]
  return groups
    .filter((group) => group.length > 0)
    .map((group) => createSqlWindow(dialect, group, { mayOverlap: true }))
}
