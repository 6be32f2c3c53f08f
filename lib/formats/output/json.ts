import { formatCrs, getCrsCode, isDefaultCrs } from '../../geometry/crs.js'
import { formatLegacyGeoJsonCrs } from '../../geometry/geometry-text.js'
import { buildNesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { Context } from '../../table/context.js'
import type { Encoding, Part } from './encoding.js'
import { FieldWriter } from './field-writer.js'
import { createJsonWriter, createObjectWriter } from './json-fields.js'
import { TextRows } from './text-rows.js'
import { requireTopLevelGeometry } from './top-level-geometry.js'

/** Returns the encoding of `stream` as one JSON object per line, with geometry as GeoJSON. */
export function createNdjsonEncoding(stream: RowStream): Encoding {
  const rows = new TextRows(stream)
  return rows.createEncoding(createObjectWriter(rows, buildNesting(stream.schema).children, { close: '\n' }))
}

/** Yields `parts` without the comma that precedes the first feature. */
async function* dropFirstComma(parts: AsyncIterable<Part>): AsyncGenerator<Part> {
  let start = 1
  for await (const { buffers } of parts) {
    yield { buffers: [buffers[0].subarray(start)] }
    start = 0
  }
}

/** Returns the encoding of `stream` as a FeatureCollection with one Feature per line, and `crs` unless it is WGS 84. */
export function createGeoJsonEncoding(stream: RowStream, { onWarning }: Pick<Context, 'onWarning'>): Encoding {
  const fields = buildNesting(stream.schema).children
  const [primary] = requireTopLevelGeometry(stream, 'GeoJSON')
  const { crs } = primary.column
  const code = isDefaultCrs(crs) ? undefined : getCrsCode(crs)
  if (crs !== null && !isDefaultCrs(crs)) {
    onWarning(`Coordinates stay in the table's CRS (${formatCrs(crs)}), where most GeoJSON readers expect WGS 84.`)
  }
  const rows = new TextRows(stream)
  const properties = fields.filter(({ field }) => field !== primary.nesting.field)
  const feature = FieldWriter.createStruct(rows, undefined, { open: ',\n{"type":"Feature"', close: '}' }, [
    createJsonWriter(rows, primary.nesting, { prefix: ',"geometry":' }),
    createObjectWriter(rows, properties, { prefix: ',"properties":' }),
  ])
  const header = `{"type":"FeatureCollection",${code ? `"crs":${formatLegacyGeoJsonCrs(code)},` : ''}"features":[`
  const { encodeParts, writeFile } = rows.createEncoding(feature, header, '\n]}\n')
  return { encodeParts, writeFile: (parts) => writeFile(dropFirstComma(parts)) }
}
