// ISO type codes: 1 to 17, plus 1000 with Z, 2000 with M and 3000 with both.
export const POINT = 1
export const LINE_STRING = 2
export const POLYGON = 3
export const MULTI_POINT = 4
const MULTI_LINE_STRING = 5
const MULTI_POLYGON = 6
export const COLLECTION = 7
export const CIRCULAR_STRING = 8
export const COMPOUND_CURVE = 9
export const CURVE_POLYGON = 10
const MULTI_CURVE = 11
const MULTI_SURFACE = 12
const POLYHEDRAL_SURFACE = 15
const TIN = 16
const TRIANGLE = 17

/** The linear type that stands for each curve or surface type. 13 and 14 are abstract, so no value has them. */
export const LINEAR_TYPES: Record<number, number | undefined> = {
  [CIRCULAR_STRING]: LINE_STRING,
  [COMPOUND_CURVE]: LINE_STRING,
  [CURVE_POLYGON]: POLYGON,
  [MULTI_CURVE]: MULTI_LINE_STRING,
  [MULTI_SURFACE]: MULTI_POLYGON,
  [POLYHEDRAL_SURFACE]: MULTI_POLYGON,
  [TIN]: MULTI_POLYGON,
  [TRIANGLE]: POLYGON,
}

/** The types that the parts of a curve or surface type may have. WKT writes the first without its keyword. */
export const PART_TYPES: Record<number, number[] | undefined> = {
  [COMPOUND_CURVE]: [LINE_STRING, CIRCULAR_STRING],
  [CURVE_POLYGON]: [LINE_STRING, CIRCULAR_STRING, COMPOUND_CURVE],
  [MULTI_CURVE]: [LINE_STRING, CIRCULAR_STRING, COMPOUND_CURVE],
  [MULTI_SURFACE]: [POLYGON, CURVE_POLYGON],
  [POLYHEDRAL_SURFACE]: [POLYGON],
  [TIN]: [TRIANGLE],
}

/** Returns whether the body of `type` is one list of vertices. */
export function isPathType(type: number): boolean {
  return type === LINE_STRING || type === CIRCULAR_STRING
}

/** Returns whether the body of `type` is a list of rings that have no type of their own. */
export function isRingListType(type: number): boolean {
  return type === POLYGON || type === TRIANGLE
}

/** Subtracted from a multi type to give the type of its parts. */
export const MULTI = 3

// Bits of a `dimensions` value, which is also the thousands digit of a type code.
export const Z = 1
export const M = 2

export const EWKB_Z = 0x80000000 | 0
export const EWKB_M = 0x40000000
export const EWKB_SRID = 0x20000000

/** The linear types, indexed by type code minus one. */
export const TYPE_NAMES = [
  'Point',
  'LineString',
  'Polygon',
  'MultiPoint',
  'MultiLineString',
  'MultiPolygon',
  'GeometryCollection',
] as const

/** All types, indexed by type code minus one. */
export const ISO_TYPE_NAMES = [
  ...TYPE_NAMES,
  'CircularString',
  'CompoundCurve',
  'CurvePolygon',
  'MultiCurve',
  'MultiSurface',
  'Curve',
  'Surface',
  'PolyhedralSurface',
  'TIN',
  'Triangle',
] as const

/** Indexed by `dimensions`. */
export const DIMENSION_NAMES = ['', 'Z', 'M', 'ZM'] as const

export function getOrdinateCount(dimensions: number): number {
  return 2 + (dimensions & Z) + (dimensions >> 1)
}

/** Returns the GeoParquet name of `typeCode`, such as `Point` or `MultiPolygon Z`. */
export function formatTypeCode(typeCode: number): string {
  return `${ISO_TYPE_NAMES[(typeCode % 1000) - 1]} ${DIMENSION_NAMES[Math.floor(typeCode / 1000)]}`.trimEnd()
}
