import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { transcodeToWkb } from '../../lib/geometry/codec.js'
import { createScanner } from '../../lib/geometry/scan.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'

const CURVES = [
  'CIRCULARSTRING (-3 4, 3 4, 4 -3)',
  'CIRCULARSTRING (500010.5 4000003.25, 500001 4000020, 499980 4000001, 499975 3999990, 499950.5 3999999)',
  'CIRCULARSTRING Z (0 0 1, 2 0 2, 0 0 1)',
  'COMPOUNDCURVE ((-9 4, -3 4), CIRCULARSTRING (-3 4, 3 4, 4 3))',
  'CURVEPOLYGON (CIRCULARSTRING (-5 0, 5 0, -5 0), (0 0, 1 0, 1 1, 0 0))',
  'MULTICURVE ((7 7, 8 8), CIRCULARSTRING (0 0, 1 3, 4 1))',
  'MULTISURFACE (((7 7, 8 7, 8 8, 7 7)), CURVEPOLYGON (COMPOUNDCURVE (CIRCULARSTRING (-3 4, 3 4, 4 3), (4 3, -3 4))))',
]

/** Prints the bounds that GDAL stores in a GeoPackage for each WKB value. `read_bounds` would linearize it first. */
const GDAL_BOUNDS = `
import json, sys
import numpy, pyogrio
path, hex_values = json.load(sys.stdin)
values = numpy.array([bytes.fromhex(value) for value in hex_values], dtype=object)
pyogrio.raw.write(path, values, [], [], layer='curves', geometry_type='Unknown', crs='EPSG:3857')
sql = 'select ST_MinX(geom), ST_MinY(geom), ST_MaxX(geom), ST_MaxY(geom) from curves order by fid'
print(json.dumps(numpy.array(pyogrio.raw.read(path, sql=sql)[3]).T.tolist()))
`

test('GDAL reads the WKB of curves, and computes the same bounds', () => {
  const python = join(
    installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url)),
    'python',
  )
  const values = CURVES.map((text) => Buffer.from(transcodeToWkb(text, 'wkt', 'wkb')))
  const scanner = createScanner('wkb')
  const expected = values.map((bytes) => {
    scanner.scan(bytes, 0, bytes.length)
    return [scanner.xmin, scanner.ymin, scanner.xmax, scanner.ymax].map((bound) => expect.closeTo(bound, 6))
  })
  const input = JSON.stringify([
    join(createTempDirectory(), 'curves.gpkg'),
    values.map((bytes) => bytes.toString('hex')),
  ])
  expect(JSON.parse(execFileSync(python, ['-c', GDAL_BOUNDS], { input, encoding: 'utf8' }))).toEqual(expected)
})
