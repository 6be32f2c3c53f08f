import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { TextBuffer } from '../../common/text-buffer.js'
import { formatCrs, getSrid } from '../../geometry/crs.js'
import { FlatGeometry } from '../../geometry/flat-geometry.js'
import { createScanner, getFormatWithSrid } from '../../geometry/scan.js'
import { computeMaxWkbSize, writeWkb } from '../../geometry/wkb-writer.js'
import type { Values } from '../../parquet/column.js'
import { buildLeaves, getLeafField } from '../../parquet/schema.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { mapFields } from '../../types/map-fields.js'
import type { Field } from '../../types/type.js'
import { ValueReader } from './value-reader.js'

/** Returns `stream` with the geometry columns that match `shouldConvert` as binary `wkb` columns. */
export function convertStreamToWkb(stream: RowStream, shouldConvert: (column: GeometryColumn) => boolean): RowStream {
  const columnsById = new Map<number | undefined, GeometryColumn>(
    stream.geometry.filter(shouldConvert).map((column) => [column.fieldId, column]),
  )
  const setWkbType = (field: Field): Field =>
    columnsById.has(field.id) ? { ...field, type: { kind: 'binary' }, geometry: 'wkb' } : field
  const sources = buildLeaves(stream.schema).map((leaf) => columnsById.get(getLeafField(leaf).id))
  return {
    table: stream.table,
    schema: mapFields(stream.schema, setWkbType),
    geometry: stream.geometry.map((column) =>
      shouldConvert(column) ? { ...column, encoding: 'wkb', native: false } : column,
    ),
    async *readBatches(arena) {
      for await (const { rowCount, columns } of stream.readBatches(arena)) {
        const converted = columns.map((column, leaf) => {
          const source = sources[leaf]
          return source && source.encoding !== 'wkb'
            ? { ...column, values: convertToIsoWkb(column.values, source) }
            : column
        })
        yield { rowCount, columns: converted }
      }
    },
  }
}

/** Converts `values`, which must be valid in `encoding`, to ISO WKB. Throws if an SRID differs from `crs`. */
export function convertToIsoWkb(values: Values, { name, encoding, crs }: GeometryColumn): Values {
  const flat = new FlatGeometry()
  const scanner = createScanner(getFormatWithSrid(encoding), { flat })
  const reader = new ValueReader().setValues(values)
  const srid = getSrid(crs)
  const offsets = new Int32Array(values.count + 1)
  const buffer = new TextBuffer()
  for (let index = 0; index < values.count; index++) {
    scanner.scan(reader.bytes, reader.seek(index), reader.end)
    if (scanner.srid !== 0 && scanner.srid !== srid) {
      throw new RejectedError(
        'CRS_MISMATCH',
        `A value of ${name} has SRID ${scanner.srid}, but the column's CRS is ${formatCrs(crs)} and GeoParquet has one CRS per column.`,
        {
          column: name,
          fix: buildMessage`Use ${referToOption('format', 'arrow')} or ${referToOption('format', 'csv')}, which keep the SRID of each value.`,
        },
      )
    }
    buffer.reserve(4 + computeMaxWkbSize(flat))
    const end = writeWkb(flat, false, buffer.view, buffer.length + 4)
    buffer.view.setInt32(buffer.length, end - buffer.length - 4, true)
    buffer.length = end
    offsets[index + 1] = end
  }
  return { kind: 'variable', count: values.count, offsets, bytes: buffer.bytes }
}
