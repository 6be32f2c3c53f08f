import type { BoundingBox } from './bounding-box.js'
import { type Crs, DEFAULT_CRS, isDefaultCrs, isJsonObject, parseCrs } from './crs.js'
import type { Orientation } from './geography.js'
import { findProjjson } from './projjson.js'
import { formatTypeCode, M } from './type-code.js'

/** The footer key of GeoParquet's metadata. */
export const GEO_KEY = 'geo'

/** A footer's declaration of one column. Only `crs`, `edges` and `orientation` are used without verification. */
export interface DeclaredColumn {
  /** Lower case: `wkb`, or a GeoArrow layout from `point` to `multipolygon`. Absent if the footer omits it. */
  encoding?: string
  /** The axes of the declared geometry types, such as `xyz`. Absent if none is declared. */
  axes?: string
  crs: Crs
  edges: string
  /** Absent for planar edges, where it changes no shape. */
  orientation?: Orientation
  /** The decimal year of coordinates in a dynamic CRS. */
  epoch?: number
  /** The bounding box of the file. `xmin > xmax` crosses the antimeridian. */
  bbox?: BoundingBox
  /** The paths of the leaves that store each row's bounding box. */
  covering?: Record<keyof BoundingBox, string[]>
}

const BBOX_KEYS = ['xmin', 'ymin', 'xmax', 'ymax'] as const

/** Parses any version of the `geo` key into declarations by column name. Malformed members are omitted. */
export function readGeoMetadata(text: string | undefined): Map<string, DeclaredColumn> {
  const columns = parseMetadataJson(text)?.columns
  const entries = isJsonObject(columns) ? Object.entries(columns) : []
  return new Map(
    entries.flatMap(([name, column]) => (isJsonObject(column) ? [[name, parseDeclaredColumn(column)]] : [])),
  )
}

export function parseMetadataJson(text = '{}'): Record<string, unknown> | undefined {
  // Python writes the bounds of an empty file as NaN, which is not valid JSON.
  const strictJson = text.replace(/([[,:]\s*)(?:NaN|-?Infinity)(?=\s*[,\]}])/g, '$1null')
  try {
    return JSON.parse(strictJson)
  } catch {
    return undefined
  }
}

export function parseDeclaredColumn({
  encoding,
  geometry_type,
  geometry_types = geometry_type,
  crs,
  edges,
  orientation,
  epoch,
  bbox,
  covering,
}: Record<string, unknown>): DeclaredColumn {
  const declaredCrs = isJsonObject(crs) ? crs : typeof crs === 'string' && crs !== '' ? parseCrs(crs) : null
  const declaredEdges = typeof edges === 'string' ? edges.toLowerCase() : 'planar'
  const typeNames = [geometry_types].flat().filter((name) => typeof name === 'string')
  const hasSuffix = (suffix: RegExp): boolean => typeNames.some((name) => suffix.test(name))
  return {
    // GDAL wrote `geoarrow.point` before GeoParquet 1.1 named the layouts.
    encoding: typeof encoding === 'string' ? encoding.toLowerCase().replace(/^geoarrow\./, '') : undefined,
    axes: typeNames.length > 0 ? `xy${hasSuffix(/ZM?$/) ? 'z' : ''}${hasSuffix(/M$/) ? 'm' : ''}` : undefined,
    crs: crs === undefined ? DEFAULT_CRS : declaredCrs,
    edges: declaredEdges,
    orientation: declaredEdges !== 'planar' && orientation === 'counterclockwise' ? orientation : undefined,
    epoch: typeof epoch === 'number' ? epoch : undefined,
    bbox: parseBbox(bbox),
    covering: parseCovering(isJsonObject(covering) ? covering.bbox : undefined),
  }
}

function parseBbox(bounds: unknown): BoundingBox | undefined {
  if (!Array.isArray(bounds) || ![4, 6, 8].includes(bounds.length)) return undefined
  const maxIndex = bounds.length / 2
  const bbox = { xmin: bounds[0], ymin: bounds[1], xmax: bounds[maxIndex], ymax: bounds[maxIndex + 1] }
  return Object.values(bbox).every(Number.isFinite) && bbox.ymin <= bbox.ymax ? bbox : undefined
}

function parseCovering(paths: unknown): DeclaredColumn['covering'] {
  const isPath = (path: unknown): boolean => Array.isArray(path) && path.every((name) => typeof name === 'string')
  if (!isJsonObject(paths) || !BBOX_KEYS.every((key) => isPath(paths[key]))) return undefined
  return paths as DeclaredColumn['covering']
}

/** The description of one top-level binary geometry column of a file being written. */
export interface WrittenColumn {
  name: string
  crs: Crs
  edges: string
  orientation?: Orientation
  epoch?: number
  /** The ISO codes of all its values. */
  typeCodes: ReadonlySet<number> | number[]
  bbox?: BoundingBox
  /** False if a value is invalid or has an EWKB flag. GeoParquet allows only ISO WKB. */
  isoWkb: boolean
  /** The top-level struct column that holds each row's bounding box. */
  coveringColumn?: string
}

/**
 * Returns the `geo` key for a file, or undefined if none of `columns` can be described.
 * The primary column is `primaryName` if that is described, and otherwise the first.
 */
export function writeGeoMetadata(columns: WrittenColumn[], primaryName?: string): string | undefined {
  const described = columns.filter(
    ({ isoWkb, edges, typeCodes }) =>
      // Version 1.1 has no M, and no edges but these two.
      isoWkb && ['planar', 'spherical'].includes(edges) && [...typeCodes].every((code) => code < 1000 * M),
  )
  if (described.length === 0) return undefined
  return JSON.stringify({
    version: '1.1.0',
    primary_column: (described.find(({ name }) => name === primaryName) ?? described[0]).name,
    columns: Object.fromEntries(described.map((column) => [column.name, buildColumnJson(column)])),
  })
}

function buildColumnJson({
  crs,
  edges,
  orientation,
  epoch,
  typeCodes,
  bbox,
  coveringColumn,
}: WrittenColumn): Record<string, unknown> {
  return {
    encoding: 'WKB',
    geometry_types: [...new Set(typeCodes)].sort((a, b) => a - b).map(formatTypeCode),
    // Only PROJJSON is allowed here.
    crs: typeof crs === 'string' && isDefaultCrs(crs) ? undefined : (findProjjson(crs) ?? null),
    edges: edges === 'planar' ? undefined : edges,
    orientation,
    epoch,
    bbox: bbox && BBOX_KEYS.map((key) => bbox[key]),
    covering: coveringColumn && { bbox: Object.fromEntries(BBOX_KEYS.map((key) => [key, [coveringColumn, key]])) },
  }
}
