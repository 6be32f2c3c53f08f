import { getErrorMessage, RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { getLegacyGeoJsonCrs } from '../data/text/json/legacy-crs.js'
import type { QueryWindow } from '../expressions/bound-tree.js'
import { splitWindow } from '../geometry/bounding-box.js'
import { decodeGeometry, encodeGeometry, type Geometry } from '../geometry/codec.js'
import {
  type Crs,
  DEFAULT_CRS,
  formatCrs,
  isGeographicCrs,
  isJsonObject,
  isSameCrs,
  parseCrs,
  sridToCrs,
} from '../geometry/crs.js'
import { FlatGeometry } from '../geometry/flat-geometry.js'
import { fromGeometry } from '../geometry/geometry.js'
import { bboxToPart, type Part, splitIntoParts } from '../geometry/predicates/parts.js'
import { POINT } from '../geometry/type-code.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { type Bbox, createBboxWindow, createShapeWindow, validateBbox } from './window.js'

/** WKT or GeoJSON text, or a GeoJSON geometry, Feature or FeatureCollection. */
export type ShapeInput = string | Geometry | { type: 'Feature' | 'FeatureCollection' }

interface WindowGeometry {
  geometry: Geometry
  /** The CRS that the input states, if any. */
  crs: Crs
  isGeoJson: boolean
}

function listGeoJsonGeometries(json: unknown, parentCrs: Crs = null): WindowGeometry[] {
  if (!isJsonObject(json)) throw new RejectedError('INVALID_WINDOW', 'It is not a JSON object.')
  const crs = getLegacyGeoJsonCrs(json) ?? parentCrs
  if (json.type === 'Feature') return json.geometry === null ? [] : listGeoJsonGeometries(json.geometry, crs)
  if (json.type === 'FeatureCollection' && Array.isArray(json.features)) {
    return json.features.flatMap((feature) => listGeoJsonGeometries(feature, crs))
  }
  const geometry = decodeGeometry(encodeGeometry(json as Geometry, 'ewkb'), 'ewkb')
  return [{ geometry, crs: sridToCrs(geometry.srid ?? 0) ?? crs, isGeoJson: true }]
}

function parseGeometries(input: ShapeInput): WindowGeometry[] {
  try {
    if (typeof input !== 'string') return listGeoJsonGeometries(input)
    const text = input.trim()
    if (text.startsWith('{')) return listGeoJsonGeometries(JSON.parse(text))
    const geometry = decodeGeometry(text, 'ewkt')
    return [{ geometry, crs: sridToCrs(geometry.srid ?? 0), isGeoJson: false }]
  } catch (cause) {
    const fix = 'Give WKT, GeoJSON, or the path of a file that holds either.'
    throw new RejectedError(
      'INVALID_WINDOW',
      `Cannot read the shape to intersect. ${getErrorMessage(cause).replace(/\.?$/, '.')}`,
      { option: 'intersects', fix, cause },
    )
  }
}

function isInDegreeRange({ paths }: Part): boolean {
  return paths.every((path) => path.every((ordinate, index) => Math.abs(ordinate) <= (index % 2 === 0 ? 360 : 90)))
}

/**
 * Returns `parts`, which are in `crs`, in the CRS of `column`. Returns the same array if the two are equivalent, or either is unknown.
 */
async function transformToColumn(parts: Part[], crs: Crs, column: GeometryColumn): Promise<Part[]> {
  if (crs === null || column.crs === null || isSameCrs(crs, column.crs)) return parts
  const { transformParts } = await import('../geometry/transform/transform-parts.js')
  return transformParts(parts, crs, column.crs, column.edges !== 'planar')
}

/** Returns `parts` of GeoJSON without a CRS. On a geographic datum that proj4 cannot shift to, they stay as they are. */
async function transformLongitudeLatitude(parts: Part[], column: GeometryColumn): Promise<Part[]> {
  try {
    return await transformToColumn(parts, DEFAULT_CRS, column)
  } catch (error) {
    if (error instanceof RejectedError && error.code === 'UNSUPPORTED_FEATURE' && isGeographicCrs(column.crs))
      return parts
    throw error
  }
}

/** Returns the CRS that the option `windowCrs` names. Throws if `column` has none to transform a window into. */
function parseWindowCrs(windowCrs: string, { name, crs }: GeometryColumn): Crs {
  if (crs === null) {
    throw new RejectedError(
      'CRS_REQUIRED',
      buildMessage`The CRS of ${name} is unknown, so a window cannot be transformed from ${referToOption('windowCrs')}.`,
      { column: name, fix: 'Omit it, and give the window in the coordinates of the column.' },
    )
  }
  const text = windowCrs.trim()
  if (text === '') throw new RejectedError('INVALID_OPTION', buildMessage`${referToOption('windowCrs')} is empty.`)
  return /^\d+$/.test(text) ? `EPSG:${text}` : parseCrs(text)
}

/**
 * Returns the parts of `input` in the CRS of `column`. `input` is in the CRS that it states, or else in `windowCrs`, or
 * else in longitude and latitude if it is GeoJSON. Throws if it states a CRS other than `windowCrs`.
 */
export async function parseWindowShape(input: ShapeInput, column: GeometryColumn, windowCrs?: string): Promise<Part[]> {
  const requestedCrs = windowCrs === undefined ? null : parseWindowCrs(windowCrs, column)
  const flat = new FlatGeometry()
  const geometries = parseGeometries(input).map(({ geometry, ...source }) => {
    fromGeometry(geometry, flat)
    return { ...source, parts: splitIntoParts(flat) }
  })
  // RFC 7946 fixes the CRS of GeoJSON, but coordinates outside the range of degrees show that it does not apply.
  const isLongitudeLatitude = geometries.every(
    ({ crs, isGeoJson, parts }) => crs !== null || (isGeoJson && parts.every(isInDegreeRange)),
  )
  const partsByCrs = new Map<Crs, Part[]>()
  for (const { crs: statedCrs, parts } of geometries) {
    if (statedCrs !== null && requestedCrs !== null && !isSameCrs(statedCrs, requestedCrs)) {
      throw new RejectedError(
        'CRS_MISMATCH',
        buildMessage`The shape states that it is in ${formatCrs(statedCrs)}, but ${referToOption('windowCrs')} is ${formatCrs(requestedCrs)}.`,
        { fix: 'Omit one of them.' },
      )
    }
    const crs = statedCrs ?? requestedCrs
    if (!partsByCrs.has(crs)) partsByCrs.set(crs, [])
    for (const part of parts) partsByCrs.get(crs)?.push(part)
  }
  const transformed = Array.from(partsByCrs, ([crs, parts]) =>
    crs === null && isLongitudeLatitude
      ? transformLongitudeLatitude(parts, column)
      : transformToColumn(parts, crs, column),
  )
  return (await Promise.all(transformed)).flat()
}

/** Returns `bbox`, which is in `windowCrs`, as parts in the CRS of `column`, or undefined if it needs no transform. */
export async function transformBbox(
  bbox: Bbox,
  column: GeometryColumn,
  windowCrs?: string,
): Promise<Part[] | undefined> {
  const crs = windowCrs === undefined ? null : parseWindowCrs(windowCrs, column)
  const parts = splitWindow(validateBbox(bbox)).map(bboxToPart)
  const transformed = await transformToColumn(parts, crs, column)
  return transformed === parts ? undefined : transformed
}

/** Returns the window for `bbox`, which is in `windowCrs` or, without one, in the coordinates of `column`. */
export async function parseWindowBbox(bbox: Bbox, column: GeometryColumn, windowCrs?: string): Promise<QueryWindow> {
  const parts = await transformBbox(bbox, column, windowCrs)
  return parts ? createShapeWindow(parts, column) : createBboxWindow(bbox, column)
}

/** Returns `point`, which is in `windowCrs`, in the CRS of `column`. Throws if that CRS does not map it. */
export async function parseWindowPoint(
  point: readonly [number, number],
  column: GeometryColumn,
  windowCrs: string,
): Promise<[number, number]> {
  const parts = [{ type: POINT, paths: [[...point]] }]
  const [transformed] = await transformToColumn(parts, parseWindowCrs(windowCrs, column), column)
  if (transformed) return transformed.paths[0] as [number, number]
  throw new RejectedError(
    'INVALID_WINDOW',
    buildMessage`${referToOption('near')} is ${point}, which is outside the area of ${formatCrs(column.crs)}, the CRS of ${column.name}.`,
  )
}
