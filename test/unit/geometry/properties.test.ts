import fc from 'fast-check'
import { expect, test } from 'vitest'
import wkx from 'wkx'
import { decodeGeometry, encodeGeometry, toGeoJson } from '../../../lib/geometry/codec.js'
import { readDecimal } from '../../../lib/geometry/decimal.js'
import { FlatGeometry } from '../../../lib/geometry/flat-geometry.js'
import { createScanner } from '../../../lib/geometry/scan.js'
import { GEOMETRY_ENCODINGS } from '../../../lib/types/type.js'
import { geometries, listPositions, wkb } from '../../support/geometries.js'

const withSeed = (numRuns) => ({ seed: 20270104, numRuns })

function scanBounds(value, format, options) {
  const bytes = Buffer.from(value)
  const scanner = createScanner(format, options)
  expect(scanner.scan(bytes, 0, bytes.length), scanner.problem).toBe(true)
  return [scanner.xmin, scanner.ymin, scanner.xmax, scanner.ymax]
}

/** Returns whether `geometry` or any part of it is empty. wkx writes invalid WKT for such a part. */
function hasEmptyPart({ geometries: members, coordinates }) {
  const hasEmptyList = (list) => Array.isArray(list) && (list.length === 0 || list.some(hasEmptyList))
  return members ? members.length === 0 || members.some(hasEmptyPart) : hasEmptyList(coordinates)
}

test.each(GEOMETRY_ENCODINGS)('%s round-trips, and its bounds are those of the positions', (encoding) => {
  const property = fc.property(fc.oneof(geometries(2), geometries(3)), (geometry) => {
    const value = encodeGeometry(geometry, encoding)
    expect(decodeGeometry(value, encoding)).toEqual(geometry)
    const [xs, ys] = [0, 1].map((axis) => listPositions(geometry).map((position) => position[axis]))
    const expected = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)]
    // Adding zero normalizes -0 to 0.
    expect(scanBounds(value, encoding).map((bound) => bound + 0)).toEqual(
      expected.map((bound) => (xs.length ? bound + 0 : Number.NaN)),
    )
    if (encoding === 'geojson') expect(JSON.parse(value)).toEqual(geometry)
  })
  fc.assert(property, withSeed(300))
})

const WKX_WRITERS = { wkb: 'toWkb', ewkb: 'toEwkb', wkt: 'toWkt' }

test.each(Object.keys(WKX_WRITERS))(
  'wkx reads the %s that geoberg writes, and geoberg reads what wkx writes',
  (encoding) => {
    const input = fc.oneof(geometries(2), geometries(3)).filter((geometry) => !hasEmptyPart(geometry))
    const property = fc.property(input, fc.integer({ min: 1, max: 999_999 }), (shape, srid) => {
      const geometry = encoding === 'ewkb' ? { ...shape, srid } : shape
      const encoded = encodeGeometry(geometry, encoding)
      const parsed = wkx.Geometry.parse(encoding === 'wkt' ? encoded : Buffer.from(encoded))
      expect(parsed.toGeoJSON()).toEqual(shape)
      expect(parsed.srid).toBe(geometry.srid)
      const reference = Object.assign(wkx.Geometry.parseGeoJSON(shape), { srid })[WKX_WRITERS[encoding]]()
      expect(decodeGeometry(reference, encoding)).toEqual(geometry)
    })
    fc.assert(property, withSeed(300))
  },
)

test('M, the dimensions of an empty geometry and the SRID are kept if the encoding can store them', () => {
  const measured = decodeGeometry('SRID=3857;POINT M (1 2 3)', 'ewkt')
  expect(measured).toEqual({ type: 'Point', coordinates: [1, 2, 3], dimensions: 'M', srid: 3857 })
  expect(Buffer.from(encodeGeometry(measured, 'ewkb'))).toEqual(wkb(0x40000001, [1, 2, 3], { srid: 3857 }))
  expect(Buffer.from(encodeGeometry(measured, 'wkb'))).toEqual(wkb(2001, [1, 2, 3]))
  expect(encodeGeometry(decodeGeometry('point z empty', 'wkt'), 'wkt')).toBe('POINT Z EMPTY')
  expect(() => encodeGeometry(measured, 'geojson')).toThrow(expect.objectContaining({ code: 'LOSSY_CONVERSION' }))
  expect(toGeoJson(measured)).toEqual({ type: 'Point', coordinates: [1, 2] })
})

test('an object that is not a geometry is rejected', () => {
  const typedObjects = fc.record({
    type: fc.constantFrom('Point', 'Polygon', 'GeometryCollection'),
    coordinates: fc.jsonValue(),
  })
  const property = fc.property(fc.oneof(fc.jsonValue(), typedObjects), (object) => {
    try {
      expect(decodeGeometry(encodeGeometry(object, 'wkb'), 'wkb').type).toBe(object.type)
    } catch (error) {
      expect(error.code).toBe('INVALID_GEOMETRY')
    }
  })
  fc.assert(property, withSeed(300))
})

test.each([...GEOMETRY_ENCODINGS, 'ewkt', 'hex-wkb', 'geojson-feature'])('mutated %s is read or rejected', (format) => {
  const encodeValue =
    {
      ewkt: (geometry) => `SRID=4326;${encodeGeometry(geometry, 'wkt')}`,
      'hex-wkb': (geometry) => Buffer.from(encodeGeometry(geometry, 'wkb')).toString('hex'),
      'geojson-feature': (geometry) =>
        JSON.stringify({ geometry, properties: { a: [1, '"\n', null] }, type: 'Feature' }),
    }[format] ?? ((geometry) => encodeGeometry({ ...geometry, srid: 4326 }, format))
  const bytes = fc.oneof(
    fc.uint8Array({ maxLength: 2 }),
    fc.constantFrom(...'()[]{},:" -.e0\\').map((text) => Buffer.from(text)),
  )
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), bytes), { minLength: 1, maxLength: 3 })
  let rejectedCount = 0
  const property = fc.property(geometries(2), edits, (geometry, changes) => {
    let value = Buffer.from(encodeValue(geometry))
    for (const [position, deleteCount, inserted] of changes) {
      const offset = position % (value.length + 1)
      value = Buffer.concat([value.subarray(0, offset), inserted, value.subarray(offset + deleteCount)])
    }
    try {
      decodeGeometry(value, format)
    } catch (error) {
      rejectedCount++
      expect(['INVALID_GEOMETRY', 'UNSUPPORTED_FEATURE']).toContain(error.code)
      return
    }
    if (format.startsWith('geojson')) expect(() => JSON.parse(value.toString())).not.toThrow()
  })
  fc.assert(property, withSeed(700))
  expect(rejectedCount).toBeGreaterThan(200)
})

test.each(['wkt', 'geojson'])('the fast path for plain %s paths agrees with the full scanner', (format) => {
  const ordinate = fc
    .tuple(fc.integer({ min: -1e9, max: 1e9 }), fc.nat(12))
    .map(([digits, decimals]) => (digits / 7e3).toFixed(decimals))
  const path = fc.array(fc.tuple(ordinate, ordinate), { minLength: 1, maxLength: 5 })
  const texts = fc.tuple(path, fc.boolean(), fc.constantFrom(',', ', ')).map(([vertices, isRing, comma]) => {
    const all = isRing ? [...vertices, vertices[0]] : vertices
    const wkt = all.map((vertex) => vertex.join(' ')).join(comma)
    const json = all.map((vertex) => `[${vertex.join(comma)}]`).join(comma)
    if (format === 'wkt') return isRing ? `POLYGON ((${wkt}))` : `MULTILINESTRING ((${wkt}),(1 2,3 4))`
    return isRing ? `{"type":"Polygon","coordinates":[[${json}]]}` : `{"type":"LineString","coordinates":[${json}]}`
  })
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ' 1', ',1', 'e1', ...'()[]}, -+.0')), {
    maxLength: 2,
  })
  // Only a scanner that records no vertices takes the fast path.
  const scanners = [createScanner(format), createScanner(format, { flat: new FlatGeometry() })]
  const countsByValidity = { true: 0, false: 0 }
  const property = fc.property(texts, edits, (original, changes) => {
    let text = original
    for (const [position, deleteCount, inserted] of changes) {
      const offset = position % (text.length + 1)
      text = text.slice(0, offset) + inserted + text.slice(offset + deleteCount)
    }
    // What follows the value must not be read.
    const bytes = Buffer.from(`${text}1 2))]]}`)
    const [fastResult, fullResult] = scanners.map((scanner) =>
      scanner.scan(bytes, 0, text.length)
        ? [true, scanner.typeCode, scanner.xmin, scanner.ymin, scanner.xmax, scanner.ymax]
        : [false, scanner.problem],
    )
    expect(fastResult).toEqual(fullResult)
    countsByValidity[fullResult[0]]++
  })
  fc.assert(property, { ...withSeed(5000), unbiased: true })
  expect(Math.min(countsByValidity.true, countsByValidity.false)).toBeGreaterThan(1000)
})

test('decimals are rounded exactly as Number rounds them', () => {
  const output = new Float64Array(1)
  const isMisread = (text) => {
    const stop = readDecimal(
      new DataView(new TextEncoder().encode(`${text}1`).buffer),
      0,
      text.length,
      false,
      output,
      0,
    )
    return stop !== text.length || !Object.is(output[0], Number(text))
  }
  const texts = fc
    .sample(fc.tuple(fc.bigInt(0n, 10n ** 26n), fc.nat(26), fc.nat(26)), { ...withSeed(20_000), unbiased: true })
    .map(([number, length, point]) => [String(number).slice(0, length + 1), point])
    .map(([digits, point]) => `${point % 2 ? '-' : ''}${digits.slice(0, point % 17)}.${digits.slice(point % 17)}`)
  // Near the midpoint of two adjacent doubles, a small error rounds the wrong way.
  const midpoints = Array.from({ length: 4000 }, (_, index) => {
    const exact = String((2n ** 53n + 2n * BigInt(index) * 1_234_567_891n + 1n) * 5n ** 10n)
    return `${exact.slice(0, -10)}.${exact.slice(-10, -(index % 4) - 1)}`
  })
  const others = [
    '-0',
    '-0.0',
    '1e400',
    '4.9e-324',
    '9007199254740993',
    '562949953421312.0625',
    '0.00000000000000012345',
  ]
  expect([...texts, ...midpoints, ...others].filter(isMisread)).toEqual([])
})

test('the bounding box of a spherical edge contains every point along it', () => {
  const vertex = fc
    .tuple(fc.integer({ min: -1800, max: 1800 }), fc.integer({ min: -900, max: 900 }))
    .map((pair) => pair.map((tenths) => tenths / 10))
  const radians = Math.PI / 180
  const toVector = ([x, y]) => [
    Math.cos(y * radians) * Math.cos(x * radians),
    Math.cos(y * radians) * Math.sin(x * radians),
    Math.sin(y * radians),
  ]
  const property = fc.property(vertex, vertex, (from, to) => {
    const [xmin, ymin, xmax, ymax] = scanBounds(wkb(2, [from, to]), 'wkb', { edges: 'spherical' })
    for (let fraction = 0.02; fraction < 1; fraction += 0.04) {
      const [x, y, z] = toVector(from).map((part, axis) => part * (1 - fraction) + toVector(to)[axis] * fraction)
      const [lon, lat] = [Math.atan2(y, x) / radians, Math.atan2(z, Math.hypot(x, y)) / radians]
      const isInRange = (value, low, high) => value >= low - 1e-7 && value <= high + 1e-7
      if (!isInRange(lat, ymin, ymax) || (Math.abs(lat) < 89.9999 && !isInRange(lon, xmin, xmax))) return false
    }
    return true
  })
  fc.assert(property, withSeed(2000))
})
