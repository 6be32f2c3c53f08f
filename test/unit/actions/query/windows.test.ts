import { describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { insert, query } from '../../../../lib/index.js'
import { parseBbox } from '../../../../lib/scan/window.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { collectItems, createTable } from '../../../support/tables.js'

async function createFinder(shapes, geometryTag = {}) {
  const context = await connect({ storage: new MemoryStorage() })
  await createTable(context, 'db.t', 'name:string,g:binary', { geometry: { g: { encoding: 'wkb', ...geometryTag } } })
  await insert(context, { table: 'db.t', rows: Object.entries(shapes).map(([name, g]) => ({ name, g })) })
  return async (options) =>
    (await collectItems((await query(context, { table: 'db.t', ...options })).rows())).map((row) => row.name)
}

describe('planar', async () => {
  const findNames = await createFinder(
    {
      ring: 'POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0), (2 2, 8 2, 8 8, 2 8, 2 2))',
      diagonal: 'LINESTRING (20 0, 30 10)',
      collapsed: 'POLYGON ((40 0, 50 10, 40 0))',
      mixed: 'GEOMETRYCOLLECTION (POINT EMPTY, POINT (60 0), POLYGON ((65 0, 70 0, 70 5, 65 0)))',
      fiji: 'MULTIPOLYGON (((177 -18, 180 -18, 180 -16, 177 -18)), ((-180 -17, -179 -17, -180 -16, -180 -17)))',
      samoa: 'POINT (-172 -14)',
      empty: 'POINT EMPTY',
      missing: null,
    },
    { crs: 'OGC:CRS84' },
  )

  test.each([
    ['inside a hole', [3, 3, 7, 7], []],
    ['touching a hole from within', [3, 3, 8, 7], ['ring']],
    ['inside a polygon', [0.5, 0.5, 1, 1], ['ring']],
    ['in the bbox of a line but off it', [21, 5, 24, 9], []],
    ['a point on a line', [25, 5, 25, 5], ['diagonal']],
    ['a line across a collapsed ring', [45, 0, 45, 9], ['collapsed']],
    ['between the parts of a collection', [61, 0, 64, 5], []],
    ['between the halves of Fiji', [-170, -20, 170, -10], []],
    ['across the antimeridian', [179.5, -20, -171, -10], ['fiji', 'samoa']],
    ['everywhere', [-180, -90, 180, 90], ['ring', 'diagonal', 'collapsed', 'mixed', 'fiji', 'samoa']],
  ])('a bbox %s', async (_, bbox, expected) => {
    expect(await findNames({ bbox })).toEqual(expected)
  })

  const createFeature = (coordinates) => ({ type: 'Feature', properties: {}, geometry: { type: 'Point', coordinates } })
  test.each([
    ['polygon ((-5 -5, 15 -5, 15 15, -5 15, -5 -5), (-1 -1, 11 -1, 11 11, -1 11, -1 -1))', []],
    ['LINESTRING (20 10, 30 0)', ['diagonal']],
    ['SRID=4326;POINT (60 0)', ['mixed']],
    ['POLYGON EMPTY', []],
    [JSON.stringify(createFeature([1, 1])), ['ring']],
    [
      {
        type: 'FeatureCollection',
        features: [createFeature([5, 5]), createFeature([-172, -14]), { type: 'Feature', geometry: null }],
      },
      ['samoa'],
    ],
  ])('the shape %j', async (intersects, expected) => {
    expect(await findNames({ intersects })).toEqual(expected)
  })

  test.each([
    [{ intersects: 'POLYGON ((0 0, 1 1, 1 0))' }, 'INVALID_WINDOW', 'a ring is not closed'],
    [{ intersects: '{"type": "Point"' }, 'INVALID_WINDOW', 'Cannot read the shape'],
    [{ intersects: 'SRID=3857;POINT (1 1)', windowCrs: 'EPSG:4326' }, 'CRS_MISMATCH', 'states that it is in EPSG:3857'],
    [{ bbox: [0, 5, 1, 4] }, 'INVALID_WINDOW', 'south above its north'],
    [{ bbox: [500_000, 0, 400_000, 1] }, 'INVALID_WINDOW', 'is not in degrees'],
    [{ bbox: [0, 0, Number.NaN, 1] }, 'INVALID_WINDOW', 'not four finite numbers'],
    [{ bbox: [0, 0, 1, 1], intersects: 'POINT (0 0)' }, 'INVALID_OPTION', 'intersects'],
    [{ bbox: [0, 0, 1, 1], geometry: 'name' }, 'COLUMN_NOT_FOUND', '"name" is not a geometry column. Choose from g'],
    [{ limit: -1 }, 'INVALID_OPTION', 'limit'],
  ])('rejects %j', async (options, code, message) => {
    await expect(findNames(options)).rejects.toMatchObject({ code, message: expect.stringContaining(message) })
  })
})

describe('spherical edges', async () => {
  const findNames = await createFinder(
    {
      // This great circle peaks at atan(tan 60° / cos 45°) = 67.79° north.
      arc: 'LINESTRING (-45 60, 45 60)',
      pacific: 'POLYGON ((170 -5, -170 -5, -170 5, 170 5, 170 -5))',
      antarctic: 'POLYGON ((0 -70, 90 -70, 180 -70, -90 -70, 0 -70))',
    },
    { edges: 'spherical' },
  )

  test.each([
    [[-1, 59, 1, 61], []],
    [[-1, 67.78, 1, 67.8], ['arc']],
    [[-1, 67.8, 1, 69], []],
    [[0, -1, 1, 1], []],
    [[175, -1, 176, 1], ['pacific']],
    [[-176, -1, -175, 1], ['pacific']],
    [[-130, -86, -129, -85], ['antarctic']],
    [[44, -72, 46, -71], []],
  ])('the bbox %j', async (bbox, expected) => {
    expect(await findNames({ bbox })).toEqual(expected)
  })

  test('a shape takes the short way across the antimeridian too', async () => {
    expect(await findNames({ intersects: 'LINESTRING (160 0, -160 0)' })).toEqual(['pacific'])
  })
})

test.each([
  ['OGC:CRS84', [38, -122, 39, -121], [expect.stringContaining('longitude comes before latitude')]],
  ['EPSG:2263', [-74, 40, -73, 41], [expect.stringContaining('taken to be in EPSG:2263')]],
  ['OGC:CRS84', [-122, 38, -121, 39], []],
])(
  'in %s, a bbox %j that matches nothing causes a warning only if it is a probable mistake',
  async (crs, bbox, expectedWarnings) => {
    const warnings = []
    const context = await connect({ storage: new MemoryStorage(), onWarning: (text) => warnings.push(String(text)) })
    await createTable(context, 'db.t', 'g:binary', { geometry: { g: { encoding: 'wkb', crs } } })

    await (await query(context, { table: 'db.t', bbox })).count()

    expect(warnings).toEqual(expectedWarnings)
  },
)

test('a bbox may be pasted with brackets or spaces', () => {
  for (const text of ['-1,2,3.5,4e1', '[-1, 2, 3.5, 40]', ' -1 2 3.5 40 ']) {
    expect(parseBbox(text)).toEqual({ xmin: -1, ymin: 2, xmax: 3.5, ymax: 40 })
  }
  for (const text of ['1,2,3', '1,,3,4', '1,5,2,5,3,5,4,5', 'a,b,c,d'])
    expect(() => parseBbox(text)).toThrow(expect.objectContaining({ code: 'INVALID_WINDOW' }))
})
