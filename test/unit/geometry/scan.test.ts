import { describe, expect, test } from 'vitest'
import { intersectsBbox, splitWindow } from '../../../lib/geometry/bounding-box.js'
import { createScanner } from '../../../lib/geometry/scan.js'
import { wkb } from '../../support/geometries.js'

const NO_BOUNDS = [Number.NaN, Number.NaN, Number.NaN, Number.NaN]

/** Scans a value that lies between other bytes, as it does in a page. */
function scanValue(format, value, options) {
  const bytes = Buffer.concat([Buffer.from('7)]'), Buffer.from(value), Buffer.from('5e1)]}')])
  const scanner = createScanner(format, options)
  const valid = scanner.scan(bytes, 3, bytes.length - 6)
  const { xmin, ymin, xmax, ymax, typeCode, srid, extended, problem } = scanner
  return { valid, bounds: [xmin, ymin, xmax, ymax], typeCode, srid, extended, problem }
}

describe('WKB', () => {
  test('reads parts whose byte order differs from their parent', () => {
    const value = wkb(4, [wkb(1, [1, 2]), wkb(1, [-3, 4], { big: true })], { big: true })
    expect(scanValue('wkb', value)).toMatchObject({ valid: true, bounds: [-3, 2, 1, 4], typeCode: 4, extended: false })
  })

  test.each([
    ['ISO Z', 1002, 3, undefined, 1002, false],
    ['ISO M', 2002, 3, undefined, 2002, false],
    ['ISO ZM', 3002, 4, undefined, 3002, false],
    ['EWKB Z', 0x80000002, 3, undefined, 1002, true],
    ['EWKB M', 0x40000002, 3, undefined, 2002, true],
    ['EWKB ZM with an SRID', 0xc0000002, 4, 3857, 3002, true],
    ['an SRID alone', 2, 2, 4326, 2, true],
  ])('finds x and y with %s', (_, type, ordinateCount, srid, typeCode, extended) => {
    const line = [[1, 2, 90, 91].slice(0, ordinateCount), [3, 4, -90, -91].slice(0, ordinateCount)]
    for (const big of [false, true]) {
      const result = scanValue('ewkb', wkb(type, line, { srid, big }))
      expect(result).toMatchObject({ valid: true, bounds: [1, 2, 3, 4], typeCode, srid: srid ?? 0, extended })
    }
  })

  test('takes the SRID from a parent whose parts have none', () => {
    expect(scanValue('ewkb', wkb(7, [wkb(1, [5, 6])], { srid: 2263 }))).toMatchObject({
      bounds: [5, 6, 5, 6],
      srid: 2263,
    })
  })

  test('gives empty geometries no bounds', () => {
    for (const value of [wkb(1, [Number.NaN, Number.NaN]), wkb(2, []), wkb(3, []), wkb(7, [wkb(6, [])])]) {
      expect(scanValue('wkb', value)).toMatchObject({ valid: true, bounds: NO_BOUNDS })
    }
  })

  test('keeps the bounds of infinite coordinates finite', () => {
    const { valid, bounds } = scanValue(
      'wkb',
      wkb(2, [
        [1, 2],
        [Number.POSITIVE_INFINITY, 3],
      ]),
    )
    expect(valid).toBe(true)
    expect(bounds).toEqual([1, 2, 3.4028234663852886e38, 3])
  })

  test.each([
    ['bytes after it', Buffer.concat([wkb(1, [1, 2]), Buffer.from([0])]), 'more follows'],
    ['a missing byte', wkb(1, [1, 2]).subarray(0, -1), 'truncated'],
    ['2^32-1 points', Buffer.from('0102000000ffffffff', 'hex'), 'count exceeds'],
    ['2^31-1 parts', Buffer.from('0107000000ffffff7f', 'hex'), 'count exceeds'],
    ['100,000 nested collections', Buffer.from('010700000001000000'.repeat(100_000), 'hex'), 'nested more than 64'],
    ['a line in a multipoint', wkb(4, [wkb(2, [])]), 'wrong type'],
    ['the abstract type Curve', wkb(13, []), 'type code is unknown'],
    [
      'an open ring',
      wkb(3, [
        [
          [0, 0],
          [1, 0],
          [1, 1],
          [0, 1],
        ],
      ]),
      'not closed',
    ],
    ['a line of one vertex', wkb(2, [[0, 0]]), 'one vertex'],
    ['a UUID', Buffer.from('01010000004e4f8a9c3b2d1e0f6a7b8c', 'hex'), 'truncated'],
    ['an empty value', Buffer.alloc(0), 'truncated'],
  ])('rejects %s', (_, value, problem) => {
    expect(scanValue('wkb', value)).toMatchObject({
      valid: false,
      bounds: NO_BOUNDS,
      problem: expect.stringContaining(problem),
    })
  })

  test.each(['', '\\x', '0x'])('reads hex behind "%s"', (prefix) => {
    const hex = wkb(1, [1.5, 2], { srid: 4326 }).toString('hex')
    expect(scanValue('hex-wkb', prefix + hex.toUpperCase())).toMatchObject({
      valid: true,
      bounds: [1.5, 2, 1.5, 2],
      srid: 4326,
    })
    expect(scanValue('hex-wkb', `${prefix}${hex}0`).valid).toBe(false)
    expect(scanValue('hex-wkb', `${prefix}${hex.slice(0, -1)}g`).valid).toBe(false)
  })
})

describe('WKT', () => {
  test.each([
    ['point (1 2)', [1, 2, 1, 2], 1],
    ['POINT (1 2 3)', [1, 2, 1, 2], 1001],
    ['POINT(1 2 3 4)', [1, 2, 1, 2], 3001],
    ['POINTM(1 2 3)', [1, 2, 1, 2], 2001],
    ['  \tPOINT\n(\t1\r\n2 )\n', [1, 2, 1, 2], 1],
    ['POINT(+1. -.5e1)', [1, -5, 1, -5], 1],
    ['MULTIPOINT((1 2),EMPTY)', [1, 2, 1, 2], 4],
    ['MULTIPOINT(1 2, 3 -4)', [1, -4, 3, 2], 4],
    ['LINESTRING ZM (1 2 3 4, nan nan nan nan, 5 6 7 8)', [1, 2, 5, 6], 3002],
    ['MultiPolygon(EMPTY,((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1)))', [0, 0, 9, 9], 6],
    ['GEOMETRYCOLLECTION M (POINT (1 2 3), GEOMETRYCOLLECTION EMPTY)', [1, 2, 1, 2], 2007],
    ['POINT EMPTY', NO_BOUNDS, 1],
    ['polygon z empty', NO_BOUNDS, 1003],
  ])('reads %j', (text, bounds, typeCode) => {
    expect(scanValue('wkt', text)).toMatchObject({ valid: true, bounds, typeCode })
  })

  test.each([
    ...['POINT (1 2) trailing', 'POINT(abc def)', 'Point Pleasant', 'POINT', 'POINTEMPTY', 'POINT ()', 'POINT (1)'],
    ...['POINT (1-2)', 'POINT (1 2', 'POINT (1 2,3 4)', 'POINT Z (1 2)', 'POINT (1 2 3 4 5)', 'POINT (1e 2)', ''],
    ...['LINESTRING (0 0, 1 1 1)', 'LINESTRING (0 0,)', 'POLYGON (0 0, 1 0, 1 1, 0 0)', 'POLYGON ((0 0, 1 0, 1 1))'],
    ...['SRID=4326;POINT(1 2)', '8928308280fffff', 'u4pruydqqvj', 'GEOMETRYCOLLECTION('.repeat(100_000)],
  ])('rejects case %#', (text) => {
    expect(scanValue('wkt', text), text.slice(0, 40)).toMatchObject({ valid: false, bounds: NO_BOUNDS })
  })

  test('EWKT gives its SRID', () => {
    expect(scanValue('ewkt', 'SRID=4326;POINT(1 2)')).toMatchObject({ valid: true, srid: 4326, extended: true })
    expect(scanValue('ewkt', 'POINT(1 2)')).toMatchObject({ valid: true, srid: 0, extended: false })
    expect(scanValue('ewkt', 'SRID=4.5;POINT(1 2)').valid).toBe(false)
  })
})

describe('GeoJSON', () => {
  test.each([
    ['{"type":"Point","coordinates":[1,2]}', [1, 2, 1, 2], 1],
    [' { "coordinates" : [ [1, 2], [3, 4e0, 5] ] , "type" : "LineString" }\n', [1, 2, 3, 4], 1002],
    ['{"bbox":[-9,-9,9,9],"note":{"type":"a \\" ]"},"type":"Point","coordinates":[1,2]}', [1, 2, 1, 2], 1],
    ['{"geometries":[{"coordinates":[1,2],"type":"Point"}],"type":"GeometryCollection"}', [1, 2, 1, 2], 7],
    ['{"type":"Point","coordinates":[]}', NO_BOUNDS, 1],
  ])('reads %s', (text, bounds, typeCode) => {
    expect(scanValue('geojson', text)).toMatchObject({ valid: true, bounds, typeCode })
  })

  test.each([
    ...['{"type":"Point"}', '{"type":"car","coordinates":[1,2]}', '{"coordinates":[1,2]}', '{}', '[1,2]', 'null'],
    ...['[1]', '["1","2"]', '[[1,2]]', '[01,2]', '[1.,2]', '[1,2,]', '[1,2],', '[1,2]}', '[1,null]', '[NaN,1]'].map(
      (coordinates) => `{"type":"Point","coordinates":${coordinates}}`,
    ),
    '{"type":"Point","coordinates":[1,2],"coordinates":[3,4]}',
    '{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2]}}',
    `{"type":"Point","coordinates":[1,2],"deep":${'['.repeat(100_000)}`,
    '{"type":"GeometryCollection","geometries":['.repeat(100_000),
  ])('rejects case %#', (text) => {
    expect(scanValue('geojson', text), text.slice(0, 60)).toMatchObject({ valid: false, bounds: NO_BOUNDS })
  })

  test("takes the SRID from PostGIS's crs member", () => {
    const text = '{"type":"Point","crs":{"type":"name","properties":{"name":"EPSG:3857"}},"coordinates":[1,2]}'
    expect(scanValue('geojson', text)).toMatchObject({ valid: true, srid: 3857 })
  })

  test('a Feature contains one geometry or none, and no other Feature', () => {
    const buildFeature = (geometry) => `{"geometry":${geometry},"properties":{"coordinates":[7,7]},"type":"Feature"}`
    const point = buildFeature('{"type":"Point","coordinates":[1,2]}')
    expect(scanValue('geojson-feature', point)).toMatchObject({ valid: true, bounds: [1, 2, 1, 2], typeCode: 1 })
    expect(scanValue('geojson-feature', buildFeature('null'))).toMatchObject({
      valid: true,
      bounds: NO_BOUNDS,
      typeCode: 0,
    })
    expect(scanValue('geojson-feature', buildFeature(point)).valid).toBe(false)
  })
})

describe('the antimeridian and curved edges', () => {
  const fiji = 'MULTIPOINT (178 -17, -179 -16)'
  const getSphericalBounds = (text) => scanValue('wkt', text, { edges: 'spherical' }).bounds

  test('a row on both sides has its plain minimum and maximum', () => {
    expect(scanValue('wkt', fiji).bounds).toEqual([-179, -17, 178, -16])
  })

  test('a window with xmin above xmax is split in two', () => {
    const windows = splitWindow({ xmin: 170, ymin: -20, xmax: -170, ymax: -10 })
    const intersectsWindow = (x) =>
      windows.some((window) => intersectsBbox(window, { xmin: x, ymin: -15, xmax: x, ymax: -15 }))
    expect([175, -175, 0].map(intersectsWindow)).toEqual([true, true, false])
  })

  test('a great circle bulges towards the pole', () => {
    const [xmin, ymin, xmax, ymax] = getSphericalBounds('LINESTRING (-45 45, 45 45)')
    expect([xmin, ymin, xmax]).toEqual([-45, 45, 45])
    expect(ymax).toBeCloseTo((Math.atan(Math.SQRT2) * 180) / Math.PI, 6)
  })

  test('an edge across the antimeridian gets every longitude, and a ring around a pole contains the pole', () => {
    expect(getSphericalBounds('LINESTRING (170 0, -170 0)')).toEqual([-180, 0, 180, 0])
    expect(getSphericalBounds('LINESTRING (0 90, 10 50)')).toEqual([-180, 50, 180, 90])
    expect(getSphericalBounds('POLYGON ((0 80, 120 80, -120 80, 0 80))')[3]).toBe(90)
  })
})
