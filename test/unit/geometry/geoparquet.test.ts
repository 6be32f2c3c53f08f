import { expect, test } from 'vitest'
import { readGeoMetadata, writeGeoMetadata } from '../../../lib/geometry/geoparquet.js'

const utm = { name: 'WGS 84 / UTM zone 31N', id: { authority: 'EPSG', code: 32631 } }
const readColumn = (column) => readGeoMetadata(`{"columns":{"g":${column}}}`).get('g')
const writeColumn = (column) => {
  const text = writeGeoMetadata([
    { name: 'g', crs: 'OGC:CRS84', edges: 'planar', typeCodes: [1], isoWkb: true, ...column },
  ])
  return text && JSON.parse(text).columns.g
}

test('reads the valid members of incomplete metadata', () => {
  expect(readColumn('{"bbox": [NaN, NaN, -Infinity, NaN], "covering": {"bbox": {"xmin": 3}}}')).toEqual({
    crs: 'OGC:CRS84',
    edges: 'planar',
  })
  expect(readColumn('{"encoding":"WKB","crs":null,"bbox":[1,2,0,3,4,9]}')).toMatchObject({
    encoding: 'wkb',
    crs: null,
    bbox: { xmin: 1, ymin: 2, xmax: 3, ymax: 4 },
  })
  for (const text of [undefined, '', 'null', '{"columns":[1]}', '{"columns":{"g":7}}', '{"colu'])
    expect(readGeoMetadata(text).size).toBe(0)
})

test('describes only the columns that GeoParquet 1.1 can represent', () => {
  expect(writeColumn({ typeCodes: [1003, 1, 1], bbox: { xmin: 1, ymin: 2, xmax: 3, ymax: 4 } })).toEqual({
    encoding: 'WKB',
    geometry_types: ['Point', 'Polygon Z'],
    bbox: [1, 2, 3, 4],
  })
  expect(writeColumn({ crs: utm, edges: 'spherical' })).toMatchObject({ crs: utm, edges: 'spherical' })
  expect([null, 'EPSG:3', 'LOCAL:1'].map((crs) => writeColumn({ crs }).crs)).toEqual([null, null, null])
  expect(writeColumn({ crs: 'EPSG:32631' }).crs).toMatchObject({ ...utm, type: 'ProjectedCRS' })
  expect([{ isoWkb: false }, { typeCodes: [2001] }, { edges: 'karney' }].map(writeColumn)).toEqual([
    undefined,
    undefined,
    undefined,
  ])
})
