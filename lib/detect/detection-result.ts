import type { MessageText } from '../common/message.js'
import type { ConversionRule } from '../data/convert/conversions.js'
import type { GeoArrowLayout } from '../data/convert/coordinates.js'
import type { Crs } from '../geometry/crs.js'
import type { Orientation } from '../geometry/geography.js'
import type { BinaryEncoding, GeometryEncoding } from '../types/type.js'

/** The classification of one column. A column that does not resemble geometry has none. */
export type DetectionResult = DetectedGeometry | ConvertibleGeometry | RejectedColumn

interface DetectionBase {
  /** The names from the top level down. */
  path: string[]
  /** The dotted path. */
  name: string
  /** The reason for the classification, for display. */
  evidence: string
}

export interface GeometryDescription extends DetectionBase {
  encoding: GeometryEncoding
  /** Null if nothing states one, or if files or values disagree. */
  crs: Crs
  edges: string
  orientation?: Orientation
  /** Names the first sampled value that would be out of range as geography. */
  rangeProblem?: string
  epoch?: number
  /** Among the sampled values, such as `MultiPolygon Z`. */
  geometryTypes: string[]
  /** Sampled values by SRID, with 0 for none. Empty if no value has one. */
  srids: Record<number, number>
  sampled: number
  invalid: number
  /** The values are GeoJSON with other members than the geometry, which a conversion keeps in a second column. */
  hasMembers: boolean
  /** Names the sampled values that geoberg reads and Havasu readers cannot parse. */
  warning?: MessageText
}

/** A column that can be tagged without conversion. */
export interface DetectedGeometry extends GeometryDescription {
  status: 'geometry'
  /** Some file gives it Parquet's GEOMETRY or GEOGRAPHY type. */
  native: boolean
}

/** Geometry in a form that has no tag. `encoding` is what it converts to in a v2 table. */
export interface ConvertibleGeometry extends GeometryDescription {
  status: 'convertible'
  /** Such as `hex EWKB` or `GeoArrow multipolygon`. */
  form: string
  geoArrow?: GeoArrowLayout
  /** The paths of the longitude and latitude columns, if this is a new column built from them. */
  points?: [string[], string[]]
}

/** A `near-miss` column resembles geometry but is invalid. A `no-values` column is binary or text with only nulls. */
export interface RejectedColumn extends DetectionBase {
  status: 'near-miss' | 'no-values'
}

export function hasGeometry(result: DetectionResult): result is DetectedGeometry | ConvertibleGeometry {
  return result.status === 'geometry' || result.status === 'convertible'
}

export interface PlannedColumn {
  path: string[]
  rule: ConversionRule
}

/**
 * Returns the optional columns that the conversion of `result` fills: the binary geometry and, if `hasMembers`, a
 * sibling string column `<name>_feature`. `srid` is the column's SRID, and `isTaken` returns whether a path is in use.
 */
export function planConvertedColumns(
  result: DetectedGeometry | ConvertibleGeometry,
  options: { output: BinaryEncoding; srid?: number; isTaken(path: string[]): boolean },
): PlannedColumn[] {
  const { path, hasMembers } = result
  const sources = [path]
  if (result.status === 'convertible') {
    if (result.points) return [{ path, rule: { kind: 'points', sources: result.points } }]
    // A column with sampled values is serialized in some files.
    if (result.geoArrow && result.sampled === 0)
      return [{ path, rule: { kind: 'geoarrow', sources, ...result.geoArrow } }]
  }
  const { output, srid, isTaken } = options
  const geoArrow = result.status === 'convertible' ? result.geoArrow : undefined
  const geometry: PlannedColumn = {
    path,
    rule: { kind: 'geometry', sources, output, srid, membersKept: hasMembers, geoArrow },
  }
  if (!hasMembers) return [geometry]
  const getSiblingPath = (name: string): string[] => [...path.slice(0, -1), name]
  const name = findUnusedName(`${path.at(-1)}_feature`, (candidate) => isTaken(getSiblingPath(candidate)))
  return [geometry, { path: getSiblingPath(name), rule: { kind: 'geojson-members', sources } }]
}

export function findUnusedName(requestedName: string, isTaken: (name: string) => boolean): string {
  let name = requestedName
  for (let suffix = 2; isTaken(name); suffix++) name = `${requestedName}_${suffix}`
  return name
}
