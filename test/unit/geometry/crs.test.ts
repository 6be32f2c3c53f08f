import { expect, test } from 'vitest'
import { formatCrs, getSrid, isGeographicCrs, isProjectedCrs, isSameCrs, parseCrs } from '../../../lib/geometry/crs.js'

const utm = { type: 'ProjectedCRS', name: 'WGS 84 / UTM zone 31N', id: { authority: 'EPSG', code: 32631 } }
const utmWkt = 'PROJCRS["UTM 31N",BASEGEOGCRS["WGS 84",ID["EPSG",4326]],ID["EPSG",32631]]'

test.each(['epsg:32631', 'srid:32631', 'urn:ogc:def:crs:EPSG::32631', 'projjson:key', JSON.stringify(utm), utmWkt])(
  '%s is EPSG:32631',
  (text) => {
    const crs = parseCrs(text, () => JSON.stringify(utm))
    expect([formatCrs(crs), getSrid(crs), isSameCrs(crs, utm)]).toEqual(['EPSG:32631', 32631, true])
  },
)

test('an absent CRS is WGS 84, and SRID 0 is unknown', () => {
  expect(isSameCrs(parseCrs(undefined), 'EPSG:4326')).toBe(true)
  expect(parseCrs('srid:0')).toBeNull()
  expect(isSameCrs(null, 'EPSG:4326')).toBe(false)
})

test.each([
  ['OGC:CRS84', 'geographic'],
  ['EPSG:4326', 'geographic'],
  ['EPSG:4269', 'geographic'],
  ['ESRI:104903', 'geographic'],
  ['GEOGCS["custom"]', 'geographic'],
  [{ type: 'CompoundCRS', components: [{ type: 'GeographicCRS' }, { type: 'VerticalCRS' }] }, 'geographic'],
  ['EPSG:3857', 'projected'],
  ['EPSG:4087', 'projected'],
  [utmWkt, 'projected'],
  [{ type: 'BoundCRS', source_crs: utm }, 'projected'],
  [null, 'unknown'],
])('%j is %s', (crs, kind) => {
  expect([isGeographicCrs(crs), isProjectedCrs(crs)]).toEqual([kind === 'geographic', kind === 'projected'])
})
