import { asBuffer } from '../../common/bytes.js'
import { convertColumn } from '../../data/convert/conversions.js'
import type { SourceColumn } from '../../data/convert/converted-column.js'
import { computeRowBounds, EXTENDED_CODE, NULL_CODE, type RowBounds } from '../../data/statistics/row-bounds.js'
import { getSrid } from '../../geometry/crs.js'
import type { Column } from '../../parquet/column.js'
import type { Leaf } from '../../parquet/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

interface ScannedColumn {
  column: Column
  bounds: RowBounds
}

function hasOnlyPlainCodes(codes: Int32Array): boolean {
  for (let row = 0; row < codes.length; row++) if (codes[row] < NULL_CODE || codes[row] >= EXTENDED_CODE) return false
  return true
}

/**
 * Returns the source as the top-level `leaf` of `geometry`, or undefined unless each value becomes plain WKB or WKT of a
 * linear type. The other encodings can state a CRS in each value, which `coerceGeometry` checks.
 */
export function decodeGeometryColumn(
  decodeSource: () => SourceColumn | undefined,
  leaf: Leaf,
  geometry: GeometryColumn,
): ScannedColumn | undefined {
  const { fieldId, encoding, crs, edges, name } = geometry
  const source = edges === 'planar' && (encoding === 'wkb' || encoding === 'wkt') && decodeSource()
  if (!source) return undefined
  const scanPlain = (column: Column): ScannedColumn | undefined => {
    const bounds = computeRowBounds(column, leaf, geometry)
    return hasOnlyPlainCodes(bounds.codes) ? { column, bounds } : undefined
  }
  const mayCopy = source.leaf.maxDef === leaf.maxDef && (source.leaf.type.kind === 'string') === (encoding === 'wkt')
  const copied = mayCopy && scanPlain(source.column)
  if (copied) return copied
  const { values } = source.column
  // The conversion drops a `crs` member that names the default CRS, which the column may not have.
  if (asBuffer((values.kind === 'dictionary' ? values.dictionary : values).bytes).includes('crs"')) return undefined
  const conversion = { kind: 'geometry' as const, fieldId, sources: [], output: encoding, srid: getSrid(crs) }
  const column = convertColumn(conversion, [source], leaf, { location: name, firstRow: 0 })
  const hasBlankValues = column.values.count < values.count
  return hasBlankValues ? undefined : scanPlain(column)
}
