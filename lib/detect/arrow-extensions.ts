import type { Field } from 'apache-arrow'
import { isGeoArrowLayout } from '../data/convert/coordinates.js'
import { parseDeclaredColumn, parseMetadataJson } from '../geometry/geoparquet.js'
import { decodeArrowSchema } from '../parquet/arrow-schema.js'
import type { Declaration } from './declarations.js'

/** Older GDAL names the serialized forms `ogc.wkb` and `ogc.wkt`. */
const EXTENSION_PREFIX = /geoarrow\.|ogc\.(?=wk[bt])/

/** Returns the GeoArrow extension fields of `encoded`, the Arrow schema that pyarrow and arrow-rs store in a footer. */
export async function readArrowDeclarations(encoded = ''): Promise<Declaration[]> {
  if (!EXTENSION_PREFIX.test(Buffer.from(encoded, 'base64').toString('latin1'))) return []
  // A schema that cannot be decoded declares nothing, and detection then relies on the values.
  return listDeclarations((await decodeArrowSchema(encoded)) ?? [], [])
}

function listDeclarations(fields: Field[], parents: string[]): Declaration[] {
  return fields.flatMap((field): Declaration[] => {
    const path = [...parents, field.name]
    const extension = field.metadata.get('ARROW:extension:name')
    if (extension?.search(EXTENSION_PREFIX) !== 0) return listDeclarations(field.type.children ?? [], path)
    const layout = extension.replace(EXTENSION_PREFIX, '')
    if (!isGeoArrowLayout(layout) && layout !== 'wkb' && layout !== 'wkt') return []
    // Unlike GeoParquet, GeoArrow takes a missing CRS as unknown.
    const { crs, edges } = parseDeclaredColumn({
      crs: null,
      ...parseMetadataJson(field.metadata.get('ARROW:extension:metadata')),
    })
    const geoArrow = isGeoArrowLayout(layout) ? { layout, interleaved: getInterleavedAxes(field) } : undefined
    return [{ path, origin: 'GeoArrow metadata', native: false, crs, edges, geoArrow }]
  })
}

function getInterleavedAxes({ type }: Field): string | undefined {
  const [child] = type.children ?? []
  if (type.listSize === undefined) return child && getInterleavedAxes(child)
  // Only the child field's name distinguishes XYM from XYZ.
  return child.name === 'xym' ? 'xym' : 'xyzm'.slice(0, type.listSize)
}
