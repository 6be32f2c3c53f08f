import type { TextBuffer } from '../common/text-buffer.js'
import { EXPORT_SEGMENTS, Linearizer } from './curves.js'
import type { FlatGeometry } from './flat-geometry.js'
import { GeoJsonWriter, WktWriter } from './text-writer.js'

const linearizer = new Linearizer(EXPORT_SEGMENTS)

export function createTextWriter(
  flat: FlatGeometry,
  encoding: 'geojson' | 'wkt',
  output: TextBuffer,
): WktWriter | GeoJsonWriter {
  return encoding === 'wkt' ? new WktWriter(flat, output) : new GeoJsonWriter(flat, output)
}

/** Writes `flat` to `output`, with its SRID unless that is 0. In GeoJSON, arcs become line segments. */
export function writeGeometryText(flat: FlatGeometry, encoding: 'geojson' | 'wkt', output: TextBuffer): void {
  const { srid } = flat
  if (encoding === 'wkt' && srid !== 0) output.writeAscii(`SRID=${srid};`)
  createTextWriter(encoding === 'wkt' ? flat : linearizer.linearize(flat), encoding, output).write()
  if (encoding === 'geojson' && srid !== 0) {
    output.length--
    output.writeAscii(`,"crs":${formatLegacyGeoJsonCrs(`EPSG:${srid}`)}}`)
  }
}

/** Returns the pre-RFC 7946 `crs` member for `code`, which GDAL and PostGIS still read. */
export function formatLegacyGeoJsonCrs(code: string): string {
  return JSON.stringify({ type: 'name', properties: { name: `urn:ogc:def:crs:${code.replace(':', '::')}` } })
}
