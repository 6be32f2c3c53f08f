import { expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { insert, query } from '../../../../lib/index.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { collectItems, createTable } from '../../../support/tables.js'

const point = { type: 'Point', coordinates: [10, 50] }
const createCrsMember = (name) => ({ type: 'name', properties: { name } })

const createSquare = (x, y, radius) => ({
  type: 'Polygon',
  coordinates: [
    [
      [-1, -1],
      [1, -1],
      [1, 1],
      [-1, 1],
      [-1, -1],
    ].map(([dx, dy]) => [x + dx * radius, y + dy * radius]),
  ],
})
const inDegrees = createSquare(10, 50, 0.0001)
const inMercator = createSquare(1113195, 6446276, 5)

/** Returns the x of each match of `options`, by default among one location in degrees and in Web Mercator. */
async function findMatches(crs, options, edges = 'planar', points = ['POINT (10 50)', 'POINT (1113195 6446276)']) {
  const context = await connect({ storage: new MemoryStorage() })
  await createTable(context, 'db.t', 'g:binary', { geometry: { g: { encoding: 'wkb', crs, edges } } })
  await insert(context, { table: 'db.t', rows: points.map((g) => ({ g })) })
  const rows = await collectItems((await query(context, { table: 'db.t', ...options })).rows())
  return rows.map(({ g }) => g.coordinates[0])
}

test.each([
  ['EPSG:3857', { intersects: inDegrees }],
  ['EPSG:3857', { intersects: JSON.stringify({ type: 'FeatureCollection', features: [inDegrees] }) }],
  ['ESRI:102100', { intersects: { type: 'Feature', geometry: inDegrees } }],
  ['EPSG:3857', { intersects: { ...inDegrees, crs: createCrsMember('urn:ogc:def:crs:OGC:1.3:CRS84') } }],
  ['EPSG:3857', { intersects: { type: 'Point', coordinates: [1113195, 6446276] } }],
  ['EPSG:3857', { intersects: 'POLYGON ((9 49, 11 49, 10 51, 9 49))', windowCrs: 'OGC:CRS84' }],
  ['EPSG:3857', { bbox: [9, 49, 11, 51], windowCrs: 'epsg:4326' }],
  ['EPSG:3857', { bbox: [170, 49, 11, 51], windowCrs: '4326' }],
  ['EPSG:3857', { bbox: [571600, 5539000, 571700, 5539200], windowCrs: '+proj=utm +zone=32 +datum=WGS84' }],
  ['EPSG:3857', { near: [10, 50], limit: 1, windowCrs: 'EPSG:4326' }],
  ['EPSG:3857', { where: 'ST_Within(g, ST_MakeEnvelope(9, 49, 11, 51, 4326))' }],
])('a column in %s finds the projected point by %j', async (crs, options) => {
  expect(await findMatches(crs, options)).toEqual([1113195])
})

test.each([
  ['OGC:CRS84', { intersects: { ...inMercator, crs: createCrsMember('ESRI:102100') } }],
  ['OGC:CRS84', { intersects: { ...inMercator, crs: { type: 'EPSG', properties: { code: 3857 } } } }],
  ['OGC:CRS84', { intersects: { ...inMercator, crs: 'http://www.opengis.net/def/crs/EPSG/0/3857' } }],
  ['OGC:CRS84', { intersects: inMercator, windowCrs: 'EPSG:3857' }],
  ['EPSG:3857', { intersects: 'POINT (10 50)' }],
  ['EPSG:3857', { intersects: { ...point, crs: createCrsMember('EPSG:3857') } }],
  ['EPSG:3857', { intersects: point, windowCrs: 'EPSG:3857' }],
  ['EPSG:4269', { intersects: point }],
  ['EPSG:7844', { intersects: point }],
  [{ type: 'GeographicCRS', name: 'Local datum' }, { intersects: point }],
  [null, { intersects: point }],
])('a column in %j finds the point (10, 50) by %j', async (crs, options) => {
  expect(await findMatches(crs, options)).toEqual([10])
})

test('on a spherical column, the top of a map tile stays a parallel', async () => {
  const options = { bbox: [-1e7, 0, 1e7, 6446276], windowCrs: 'EPSG:3857' }
  expect(await findMatches('OGC:CRS84', options, 'spherical', ['POINT (1 49.999)', 'POINT (2 50.001)'])).toEqual([1])
})

test.each([
  [{ type: 'ProjectedCRS', name: 'Local grid' }, { intersects: point }, 'UNSUPPORTED_FEATURE'],
  [null, { bbox: [0, 0, 1, 1], windowCrs: 'EPSG:4326' }, 'CRS_REQUIRED'],
  ['EPSG:3857', { bbox: [0, 0, 1, 1], windowCrs: 'mercator' }, 'UNSUPPORTED_FEATURE'],
  ['EPSG:3857', { windowCrs: 'EPSG:4326' }, 'INVALID_OPTION'],
  ['EPSG:32632', { near: [-170, 0], limit: 1, windowCrs: 'EPSG:4326' }, 'INVALID_WINDOW'],
])('a column in %j rejects %j', async (crs, options, code) => {
  await expect(findMatches(crs, options)).rejects.toMatchObject({ code })
})
