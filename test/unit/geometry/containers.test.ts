import { expect, it } from 'vitest'
import wkx from 'wkx'
import { decodeGeometry } from '../../../lib/geometry/codec.js'
import { FlatGeometry } from '../../../lib/geometry/flat-geometry.js'
import { toGeometry } from '../../../lib/geometry/geometry.js'
import { ScannerSelector } from '../../../lib/geometry/scanner-selector.js'

const POINT = 'POINT (1 2)'
const LINE = 'LINESTRING Z (0 0 1, 1.5 2 3, 4 4 5)'
const POLYGONS = 'MULTIPOLYGON (((0 0, 2 0, 2 2, 0 0)))'
const COLLECTION = 'GEOMETRYCOLLECTION (POINT (1 2), LINESTRING (0 0, 1 1, 2 0))'
const XY = '000000000000f03f0000000000000040'
const toWkbHex = (wkt) => wkx.Geometry.parse(wkt).toWkb().toString('hex')

/** As GDAL writes them. */
const GDAL_VALUES = [
  ['GeoPackage', POINT, `47500001e61000000101000000${XY}`],
  ['GeoPackage', 'POINT EMPTY', '47500011e61000000101000000000000000000f87f000000000000f87f'],
  [
    'GeoPackage',
    LINE,
    '47500005e61000000000000000000000000000000000104000000000000000000000000000001040000000000000f03f000000000000144001ea0300000300000000000000000000000000000000000000000000000000f03f000000000000f83f00000000000000400000000000000840000000000000104000000000000010400000000000001440',
  ],
  ['SpatiaLite', POINT, `0001e6100000${XY}${XY}7c01000000${XY}fe`],
  [
    'SpatiaLite',
    COLLECTION,
    '0001e610000000000000000000000000000000000000000000000000004000000000000000407c07000000020000006901000000000000000000f03f000000000000004069020000000300000000000000000000000000000000000000000000000000f03f000000000000f03f00000000000000400000000000000000fe',
  ],
  // With COMPRESS_GEOM.
  [
    'SpatiaLite',
    LINE,
    '0001e610000000000000000000000000000000000000000000000000104000000000000010407c2a460f000300000000000000000000000000000000000000000000000000f03f0000c03f0000004000000040000000000000104000000000000010400000000000001440fe',
  ],
  [
    'SpatiaLite',
    POLYGONS,
    '0001e610000000000000000000000000000000000000000000000000004000000000000000407c06000000010000006943420f000100000004000000000000000000000000000000000000000000004000000000000000000000004000000000000000000000000000000000fe',
  ],
].map((entry) => [...entry, 4326])
const VALUES = [
  ...GDAL_VALUES,
  ['GeoPackage', POINT, `4750000000000f110101000000${XY}`, 3857],
  ['GeoPackage', POINT, `47500001ffffffff0101000000${XY}`, 0],
  ['GeoPackage', POINT, `47500001a08601000101000000${XY}`, 0],
  ['SpatiaLite', POINT, `0081e610000001${XY}fe`, 4326],
  ['SpatiaLite', POINT, '0080000010e6013ff00000000000004000000000000000fe', 4326],
  ['MySQL', POINT, `00000000${toWkbHex(POINT)}`, 0],
  ['MySQL', POLYGONS, `e6100000${toWkbHex(POLYGONS)}`, 4326],
  // The first byte is that of JSON.
  ['MySQL', COLLECTION, `7b080000${toWkbHex(COLLECTION)}`, 2171],
]

const flat = new FlatGeometry()
const scanners = new ScannerSelector(flat)

function scanValue(value) {
  const bytes = Buffer.concat([Buffer.alloc(3), value, Buffer.alloc(3)])
  const scanner = scanners.selectScanner(bytes, 3, 3 + value.length)
  return scanner.scan(bytes, 3, 3 + value.length) ? scanner : undefined
}

it.each(VALUES)('reads %s geometry %s', (container, wkt, hex, srid) => {
  expect(scanValue(Buffer.from(hex, 'hex'))).toMatchObject({ container, srid })
  expect(toGeometry(flat)).toEqual(decodeGeometry(`SRID=${srid};${wkt}`, 'ewkt'))
})

it.each(VALUES)('rejects %s geometry %s that is truncated or extended', (_container, _wkt, hex) => {
  const value = Buffer.from(hex, 'hex')
  for (let length = 0; length < value.length - 1; length++)
    expect(scanValue(Buffer.concat([value.subarray(0, length), value.subarray(-1)]))).not.toBe(scanners.container)
  expect(scanValue(Buffer.concat([value, value.subarray(-1)]))).toBeUndefined()
})

it('reads WKB that has the markers of a container by chance as WKB', () => {
  expect(scanValue(Buffer.from('000000000101000000000000004000000000000000', 'hex'))).toBe(scanners.binary)
})
