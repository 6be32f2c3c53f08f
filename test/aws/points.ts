import { parquetWriteBuffer } from 'hyparquet-writer'
import { S3Storage } from '../../lib/storage/s3.js'

export const POINT_COLUMNS = [
  { name: 'id', type: 'int' },
  { name: 'geom', type: 'binary' },
]

/** Returns a WKB point that depends only on `id`. The points are spread evenly over longitude and latitude. */
export function computePoint(id) {
  const wkb = Buffer.from([1, 1, 0, 0, 0, ...Array(16).fill(0)])
  wkb.writeDoubleLE(((id * 0.7548776662466927) % 1) * 360 - 180, 5)
  wkb.writeDoubleLE(((id * 0.5698402909980532) % 1) * 180 - 90, 13)
  return wkb
}

export const createIdRange = (first, count) => Array.from({ length: count }, (_, index) => first + index)

export function encodePointFile(ids, geometry = { type: 'BYTE_ARRAY', of: computePoint }) {
  const columnData = [
    { name: 'id', type: 'INT32', data: ids },
    { name: 'geom', type: geometry.type, data: ids.map(geometry.of) },
  ]
  return new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 2000 }))
}

export const putPoints = (location, ids, geometry) => new S3Storage().write(location, encodePointFile(ids, geometry))

/** Hexadecimal WKB, as PostGIS exports it. It needs a conversion. */
export const HEX_WKB = { type: 'STRING', of: (id) => computePoint(id).toString('hex') }

/** Returns the rows for `ids` in the format of external_writer.py. */
export const readRows = (ids, ...rest) => ids.map((id) => [id, computePoint(id).toString('hex'), ...rest])
