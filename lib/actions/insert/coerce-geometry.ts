import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { getLegacyGeoJsonCrs } from '../../data/text/json/legacy-crs.js'
import { isNumber } from '../../formats/input/json.js'
import { decodeGeometry, encodeGeometry, type Geometry } from '../../geometry/codec.js'
import { type Crs, formatCrs, getSrid, isDefaultCrs, isJsonObject, isSameCrs, sridToCrs } from '../../geometry/crs.js'
import { findRangeProblem, RANGE_FIX } from '../../geometry/geography.js'
import { createScanner } from '../../geometry/scan.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import type { Scalar } from '../../types/type.js'
import { formatValue } from './coerce-scalar.js'
import { wrapRejection } from './rejection.js'

export type TargetColumn = Pick<GeometryColumn, 'name' | 'encoding' | 'crs'> & { edges?: string }

const MAX_DEPTH = 200
const MULTIPOLYGON_DEPTH = 4

const wkbScanner = createScanner('wkb')

/** Returns the GeoJSON `value` with every `LosslessNumber` in its coordinates converted to a double. */
function convertCoordinatesToDoubles(value: unknown, depth = 0): unknown {
  if (isNumber(value)) return Number(value.toString())
  if (depth > MAX_DEPTH) return undefined
  if (Array.isArray(value)) return value.map((item) => convertCoordinatesToDoubles(item, depth + 1))
  if (!isJsonObject(value)) return value
  const { coordinates, geometries } = value
  return {
    ...value,
    coordinates: convertCoordinatesToDoubles(coordinates, depth + 1),
    geometries: convertCoordinatesToDoubles(geometries, depth + 1),
  }
}

/** Returns whether `value` is a double, or arrays of doubles that are nested no deeper than a multipolygon's. */
function hasOnlyDoubles(value: unknown, depth = 0): boolean {
  if (!Array.isArray(value) || depth === MULTIPOLYGON_DEPTH) return typeof value === 'number'
  for (const item of value) if (typeof item !== 'number' && !hasOnlyDoubles(item, depth + 1)) return false
  return true
}

function parseGeometry(value: unknown): Geometry {
  if (value instanceof Uint8Array) return decodeGeometry(value, 'ewkb')
  if (isJsonObject(value))
    return (hasOnlyDoubles(value.coordinates) ? value : convertCoordinatesToDoubles(value)) as Geometry
  if (typeof value !== 'string')
    throw new RejectedError('INVALID_GEOMETRY', 'Expected a geometry object, WKT, GeoJSON or WKB.')
  const text = value.trim()
  return decodeGeometry(text, text.startsWith('{') ? 'geojson' : /^(0|\\x)/.test(text) ? 'hex-wkb' : 'ewkt')
}

/** Returns the CRS that the `crs` member of a GeoJSON geometry names, as an object or as text. */
function readGeoJsonCrs(value: unknown): string | undefined {
  const isJsonText = typeof value === 'string' && value.trimStart().startsWith('{')
  const json: unknown = isJsonText && value.includes('"crs"') ? JSON.parse(value) : value
  return isJsonObject(json) ? getLegacyGeoJsonCrs(json) : undefined
}

/** Throws if `declaredCrs` differs from the column's. A column without a CRS accepts the default one. */
export function assertSameCrs(declaredCrs: Crs, { name, crs }: TargetColumn): void {
  if (declaredCrs === null || (crs === null ? isDefaultCrs(declaredCrs) : isSameCrs(declaredCrs, crs))) return
  throw new RejectedError(
    'CRS_MISMATCH',
    `The input is in ${formatCrs(declaredCrs)}, but the CRS of ${name} is ${formatCrs(crs)}. geoberg does not reproject.`,
    {
      column: name,
      fix: buildMessage`If the coordinates are already in the column's CRS, add ${referToOption('assumeTableCrs', true)}.`,
    },
  )
}

/** Throws if `geometry` has a coordinate that geography does not allow. */
function assertInRange(geometry: Geometry): void {
  const wkb = encodeGeometry(geometry, 'wkb') as Uint8Array
  const problem = wkbScanner.scan(wkb, 0, wkb.length) && findRangeProblem(wkbScanner)
  if (problem) throw new RejectedError('INVALID_GEOMETRY', `The geometry ${problem}.`, { fix: RANGE_FIX })
}

/** Converts `value` (a geometry object, WKT, GeoJSON or WKB) to the encoding of `column`. */
export function coerceGeometry(value: unknown, column: TargetColumn, assumeTableCrs: boolean): Scalar {
  let declaredCrs: Crs
  let encoded: Scalar
  try {
    const geometry = parseGeometry(value)
    declaredCrs = assumeTableCrs ? null : (sridToCrs(geometry.srid ?? 0) ?? readGeoJsonCrs(value) ?? null)
    encoded =
      column.encoding === 'ewkb'
        ? encodeGeometry({ ...geometry, srid: getSrid(declaredCrs) ?? getSrid(column.crs) }, 'ewkb')
        : encodeGeometry(geometry, column.encoding)
    if ((column.edges ?? 'planar') !== 'planar') assertInRange(geometry)
  } catch (cause) {
    if (!(cause instanceof RejectedError)) throw cause
    throw isJsonObject(value) ? cause : wrapRejection(cause, `${formatValue(value)} is rejected. `)
  }
  // Where the column has no CRS of its own, EWKB keeps that of each value.
  const keepsSrid = column.encoding === 'ewkb' && column.crs === null && getSrid(declaredCrs) !== undefined
  if (!keepsSrid) assertSameCrs(declaredCrs, column)
  return encoded
}
