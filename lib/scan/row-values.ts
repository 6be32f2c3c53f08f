import { decodeGeometry, type Geometry } from '../geometry/codec.js'
import { getFormatWithSrid } from '../geometry/scan.js'
import { assembleRowsAs, type Row } from '../parquet/assemble.js'
import { getValueBytes, type Values } from '../parquet/column.js'
import { decodeScalars, isInvalidText } from '../parquet/scalars.js'
import { getLeafField, type Leaf } from '../parquet/schema.js'
import { formatScalar } from '../types/format-scalar.js'
import type { Scalar } from '../types/type.js'
import type { RowBatch, RowStream } from './row-stream.js'

/**
 * A 64-bit integer is a `bigint`. Decimals, dates, times, timestamps and UUIDs are exact text. Binary is a
 * `Uint8Array`, and so is a string that is not UTF-8. Geometry is a GeoJSON object.
 */
export type Primitive = Scalar | Geometry

export type QueryRow = Row<Primitive>

const TEXT_FORMATTED_KINDS = new Set(['decimal', 'date', 'time', 'timestamp', 'uuid'])

export function decodePrimitives(values: Values, leaf: Leaf): Scalar[] {
  const scalars = decodeScalars(values, leaf)
  if (TEXT_FORMATTED_KINDS.has(leaf.type.kind)) return scalars.map((scalar) => formatScalar(scalar, leaf.type))
  // Bytes are copied, since a view would keep a whole page in memory and could be used to change a cached one.
  return scalars.map((scalar, index) => {
    if (scalar instanceof Uint8Array) return new Uint8Array(scalar)
    return isInvalidText(scalar, values, index) ? new Uint8Array(getValueBytes(values, index)) : scalar
  })
}

export function decodeRows({ schema, geometry }: RowStream, { columns, rowCount }: RowBatch): QueryRow[] {
  return assembleRowsAs<Primitive>(schema, columns, rowCount, (values, leaf) => {
    const column = geometry.find(({ fieldId }) => fieldId === getLeafField(leaf).id)
    if (!column) return decodePrimitives(values, leaf)
    return Array.from({ length: values.count }, (_, index) =>
      decodeGeometry(getValueBytes(values, index), getFormatWithSrid(column.encoding)),
    )
  })
}
