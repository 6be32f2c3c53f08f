import { type GeoArrowLayout, isGeoArrowLayout } from '../data/convert/coordinates.js'
import { type Crs, isDefaultCrs, isSameCrs, parseCrs } from '../geometry/crs.js'
import type { Orientation } from '../geometry/geography.js'
import { type DeclaredColumn, GEO_KEY, readGeoMetadata } from '../geometry/geoparquet.js'
import type { ParquetFile } from '../parquet/file.js'
import type { Type } from '../types/type.js'

/** A footer's declaration of one geometry column. */
export interface Declaration {
  path: string[]
  /** Such as `GeoParquet metadata`. */
  origin: string
  native: boolean
  crs: Crs
  edges: string
  orientation?: Orientation
  epoch?: number
  geoArrow?: GeoArrowLayout
}

type FileFooter = Pick<ParquetFile, 'keyValues' | 'leaves' | 'schema'>

/** Returns a case-insensitive map key for `path`, because the files of one table may differ in case. */
export function getPathKey(path: string[]): string {
  return path.join('\0').toLowerCase()
}

/** Returns the columns that GeoParquet metadata or native Parquet types declare as geometry, keyed by `getPathKey`. */
export function getGeometryDeclarations(file: FileFooter): Map<string, Declaration> {
  const declarations = new Map<string, Declaration>()
  const geo = readGeoMetadata(file.keyValues.get(GEO_KEY))
  for (const { name } of geo.size > 0 ? file.schema.fields : []) {
    const column = geo.get(name)
    if (!column) continue
    const { encoding, crs, edges, orientation, epoch, axes = 'xy' } = column
    // Older GDAL stores a vertex as a list of numbers, and not as a struct.
    const isInterleaved = file.leaves.filter(({ fieldPath }) => fieldPath[0].name === name).length === 1
    const geoArrow = isGeoArrowLayout(encoding)
      ? { layout: encoding, ...(isInterleaved && { interleaved: axes }) }
      : undefined
    declarations.set(getPathKey([name]), {
      path: [name],
      origin: 'GeoParquet metadata',
      native: false,
      crs,
      edges,
      orientation,
      epoch,
      geoArrow,
    })
  }
  for (const { type, fieldPath } of file.leaves) {
    if (type.kind !== 'geometry' && type.kind !== 'geography') continue
    const path = fieldPath.map((field) => field.name)
    const column = path.length === 1 ? geo.get(path[0]) : undefined
    declarations.set(
      getPathKey(path),
      createNativeDeclaration(path, type, (key) => file.keyValues.get(key), column),
    )
  }
  return declarations
}

/** Returns the declaration of a Parquet or Iceberg geometry or geography field. `column` is its `geo` entry, if any. */
function createNativeDeclaration(
  path: string[],
  type: Type & { kind: 'geometry' | 'geography' },
  getProperty: (key: string) => string | undefined,
  column?: DeclaredColumn,
): Declaration {
  const typeCrs = parseCrs(type.crs, getProperty)
  // Some writers declare the CRS only in `geo`, and `geo` often has the definition where the type has only a code.
  const usesGeoCrs = column && (!type.crs || (isSameCrs(typeCrs, column.crs) && !isDefaultCrs(typeCrs)))
  return {
    path,
    origin: `native ${type.kind.toUpperCase()} type`,
    native: true,
    crs: usesGeoCrs ? column.crs : typeCrs,
    edges: type.kind === 'geography' ? (type.algorithm ?? 'spherical') : (column?.edges ?? 'planar'),
    orientation: column?.orientation,
    epoch: column?.epoch,
  }
}
