import { RejectedError } from '../common/errors.js'
import type { QueryWindow } from '../expressions/bound-tree.js'
import { type BoundingBox, containsBbox, intersectsBbox, splitWindow } from '../geometry/bounding-box.js'
import { formatCrs, isDefaultCrs } from '../geometry/crs.js'
import type { FlatGeometry } from '../geometry/flat-geometry.js'
import type { ExactShape } from '../geometry/predicates/exact-shape.js'
import { densifyGreatCircles, listSphereAliases } from '../geometry/predicates/great-circles.js'
import { bboxToPart, computePathBbox, type Part, splitIntoParts } from '../geometry/predicates/parts.js'
import type { GeometryColumn } from '../table/geometry-column.js'

/** West, south, east and north, in the column's own coordinates. West beyond east crosses the antimeridian. */
export type Bbox = BoundingBox | readonly [number, number, number, number]

const BBOX_ERROR_DETAILS = {
  option: 'bbox',
  fix: 'Give four numbers, west,south,east,north, such as -74.1,40.6,-73.8,40.9.',
}

export function parseBbox(text: string): BoundingBox {
  const bounds = text
    .replace(/^\s*[[(]|[\])]\s*$/g, '')
    .trim()
    .split(/\s*,\s*|\s+/)
  if (bounds.length !== 4 || bounds.includes(''))
    throw new RejectedError('INVALID_WINDOW', `"${text}" is not a bbox.`, BBOX_ERROR_DETAILS)
  return validateBbox(bounds.map(Number) as [number, number, number, number], text)
}

export function validateBbox(input: Bbox, text?: string): BoundingBox {
  const bounds = 'xmin' in input ? [input.xmin, input.ymin, input.xmax, input.ymax] : input
  const [xmin, ymin, xmax, ymax] = bounds
  const createBboxError = (problem: string): RejectedError =>
    new RejectedError('INVALID_WINDOW', `The bbox "${text ?? bounds}" ${problem}.`, BBOX_ERROR_DETAILS)
  if (bounds.length !== 4 || !bounds.every(Number.isFinite)) throw createBboxError('is not four finite numbers')
  if (ymin > ymax) throw createBboxError('has its south above its north')
  if (xmin > xmax && (xmin > 180 || xmax < -180))
    throw createBboxError('has its west beyond its east, and is not in degrees')
  return { xmin, ymin, xmax, ymax }
}

/** Returns the probable mistake in a `bbox` that matched no row, or undefined if it looks correct. */
export function diagnoseEmptyResult(bbox: BoundingBox, { name, crs }: GeometryColumn): string | undefined {
  const getMaxMagnitude = (low: number, high: number): number => Math.max(Math.abs(low), Math.abs(high))
  const [x, y] = [getMaxMagnitude(bbox.xmin, bbox.xmax), getMaxMagnitude(bbox.ymin, bbox.ymax)]
  if (x > 180 || y > 180) return undefined
  if (crs !== null && !isDefaultCrs(crs)) return `The bbox is taken to be in ${formatCrs(crs)}, the CRS of ${name}.`
  return y > 90 && x <= 90 ? 'A bbox is west,south,east,north: longitude comes before latitude.' : undefined
}

export function splitAtAntimeridian(bbox: BoundingBox): BoundingBox[] {
  if (!(bbox.xmin > bbox.xmax)) return [bbox]
  return [
    { ...bbox, xmax: Number.MAX_VALUE },
    { ...bbox, xmin: -Number.MAX_VALUE },
  ]
}

/** Returns `parts` with edges that are straight in x and y. */
export function flattenEdges(
  parts: Part[],
  { edges, orientation }: Pick<GeometryColumn, 'edges' | 'orientation'>,
): Part[] {
  return edges === 'planar' ? parts : parts.flatMap((part) => densifyGreatCircles(part, orientation))
}

function listAliases(parts: Part[], { edges }: GeometryColumn): Part[] {
  return edges === 'planar' ? [] : parts.flatMap(listSphereAliases)
}

async function loadExactShape(parts: Part[]): Promise<ExactShape> {
  return new (await import('../geometry/predicates/exact-shape.js')).ExactShape(parts)
}

function createExactTest(shape: ExactShape, column: GeometryColumn): (geometry: FlatGeometry) => boolean {
  return (geometry) => flattenEdges(splitIntoParts(geometry), column).some((part) => shape.intersects(part))
}

/** Returns the window for `input`. Its edges are lines of constant x and y, regardless of the edges of `column`. */
export function createBboxWindow(input: Bbox, column: GeometryColumn): QueryWindow {
  const halves = splitWindow(validateBbox(input))
  const [first, last = first] = halves
  const aliases = listAliases(halves.map(bboxToPart), column)
  const aliasBboxes = aliases.map(({ paths }) => computePathBbox(paths[0]))
  const intersectsAlias = (bbox: BoundingBox): boolean => aliasBboxes.some((alias) => intersectsBbox(alias, bbox))
  const intersectsWindow = (bbox: BoundingBox): boolean =>
    intersectsBbox(first, bbox) || intersectsBbox(last, bbox) || (aliases.length > 0 && intersectsAlias(bbox))
  let shape: Promise<ExactShape> | undefined
  return {
    mayIntersect: (bbox) =>
      bbox.xmin > bbox.xmax ? splitAtAntimeridian(bbox).some(intersectsWindow) : intersectsWindow(bbox),
    covers: (bbox) => bbox.xmin <= bbox.xmax && (containsBbox(first, bbox) || containsBbox(last, bbox)),
    async loadExactTest() {
      shape ??= loadExactShape([...halves.map(bboxToPart), ...aliases])
      return createExactTest(await shape, column)
    },
  }
}

/** Returns the window for `parts`, whose edges are interpolated like those of `column`. A ring encloses its smaller side. */
export async function createShapeWindow(parts: Part[], column: GeometryColumn): Promise<QueryWindow> {
  const flattened = flattenEdges(parts, { edges: column.edges })
  const shape = await loadExactShape([...flattened, ...listAliases(flattened, column)])
  return {
    mayIntersect: (bbox) =>
      !Number.isNaN(bbox.xmin) && splitAtAntimeridian(bbox).some((half) => shape.intersectsPartBbox(half)),
    covers: () => false,
    loadExactTest: async () => createExactTest(shape, column),
  }
}
