import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { decodeGeometry, transcodeToWkb } from '../../../lib/geometry/codec.js'
import { Linearizer } from '../../../lib/geometry/curves.js'
import { FlatGeometry } from '../../../lib/geometry/flat-geometry.js'
import { createColumnScanner, createScanner } from '../../../lib/geometry/scan.js'
import { StringSink, WktWriter } from '../../../lib/geometry/text-writer.js'
import { GEOMETRY_ENCODINGS } from '../../../lib/types/type.js'

function scanValue(scanner, value) {
  const bytes = Buffer.from(value)
  if (!scanner.scan(bytes, 0, bytes.length)) return scanner.problem
  return [scanner.xmin, scanner.ymin, scanner.xmax, scanner.ymax]
}

function writeWkt(flat) {
  const sink = new StringSink()
  new WktWriter(flat, sink).write()
  return sink.text
}

const expectCloseTo = (numbers) => numbers.map((number) => expect.closeTo(number, 9))

describe('curve and surface types', () => {
  test.each([
    ['CIRCULARSTRING (-3 4, 3 4, 4 -3)', 8, [-3, -3, 5, 5]],
    ['CIRCULARSTRING (4 -3, 3 4, -3 4)', 8, [-3, -3, 5, 5]],
    ['CIRCULARSTRING (0 0, 2 0, 0 0)', 8, [0, -1, 2, 1]],
    ['CIRCULARSTRING (0 0, 1 1, 2 2)', 8, [0, 0, 2, 2]],
    ['CIRCULARSTRING Z (0 0 1, 1 1 2, 2 0 3, 3 -1 4, 4 0 5)', 1008, [0, -1, 4, 1]],
    ['COMPOUNDCURVE ((-9 4, -3 4), CIRCULARSTRING (-3 4, 3 4, 4 3))', 9, [-9, 3, 4, 5]],
    ['CURVEPOLYGON (CIRCULARSTRING (-5 0, 5 0, -5 0), (0 0, 1 0, 1 1, 0 0))', 10, [-5, -5, 5, 5]],
    ['MULTICURVE ((7 7, 8 8), CIRCULARSTRING (0 0, 2 0, 0 0), EMPTY)', 11, [0, -1, 8, 8]],
    [
      'MULTISURFACE (((7 7, 8 7, 8 8, 7 7)), CURVEPOLYGON (COMPOUNDCURVE (CIRCULARSTRING (-3 4, 3 4, 4 3), (4 3, -3 4))))',
      12,
      [-3, 3, 8, 8],
    ],
    ['POLYHEDRALSURFACE (((0 0, 1 0, 1 1, 0 0)))', 15, [0, 0, 1, 1]],
    ['TIN (((0 0, 1 0, 1 1, 0 0)), ((0 0, 1 1, 0 2, 0 0)))', 16, [0, 0, 1, 2]],
    ['TRIANGLE ((0 0, 1 0, 1 1, 0 0))', 17, [0, 0, 1, 1]],
    ['GEOMETRYCOLLECTION (POINT (9 9), CIRCULARSTRING (0 0, 2 0, 0 0))', 7, [0, -1, 9, 9]],
  ])('%s has the bounds of its arcs, and round-trips through WKB', (text, typeCode, bounds) => {
    const wkb = transcodeToWkb(text, 'wkt', 'wkb')
    for (const [scanner, value] of [
      [createScanner('wkt'), text],
      [createScanner('wkb'), wkb],
    ]) {
      expect(scanValue(scanner, value)).toEqual(expectCloseTo(bounds))
      expect(scanner).toMatchObject({ typeCode, hasCurves: true })
    }
    const flat = new FlatGeometry()
    scanValue(createScanner('wkb', { flat }), wkb)
    expect(writeWkt(flat)).toBe(text)
    const linearScanner = createScanner('wkt')
    expect(scanValue(linearScanner, writeWkt(new Linearizer(32).linearize(flat)))).toEqual(expectCloseTo(bounds))
    expect(linearScanner.hasCurves).toBe(false)
  })

  test.each([
    ['CIRCULARSTRING (0 0, 1 1)', 'even number'],
    ['COMPOUNDCURVE ((0 0, 1 1), (2 2, 3 3))', 'gap'],
    ['CURVEPOLYGON (CIRCULARSTRING (0 0, 1 1, 2 0))', 'not closed'],
    ['MULTISURFACE (POINT (1 2))', 'wrong type'],
    ['COMPOUNDCURVE (POLYGON ((0 0, 1 0, 1 1, 0 0)))', 'wrong type'],
    ['CURVE (0 0, 1 1)', 'geometry type'],
  ])('%s is invalid', (text, problem) => {
    expect(scanValue(createScanner('wkt'), text)).toContain(problem)
  })

  test('the bounds of any arc are those of a dense sample of it', () => {
    const angle = fc.integer({ min: 1, max: 175 })
    const center = fc.integer({ min: -1000, max: 1000 })
    const arcs = fc.tuple(center, center, fc.integer({ min: 0, max: 359 }), angle, angle, fc.constantFrom(1, -1))
    const property = fc.property(arcs, ([x, y, start, firstSweep, secondSweep, direction]) => {
      const getPoint = (degrees) => {
        const radians = ((start + direction * degrees) * Math.PI) / 180
        return [x + 7 * Math.cos(radians), y + 7 * Math.sin(radians)]
      }
      const sweep = firstSweep + secondSweep
      const points = Array.from({ length: sweep + 1 }, (_, degrees) => getPoint(degrees))
      const text = `CIRCULARSTRING (${[0, firstSweep, sweep].map((degrees) => getPoint(degrees).join(' '))})`
      const expected = [Math.min, Math.max].flatMap((pick) =>
        [0, 1].map((axis) => pick(...points.map((point) => point[axis]))),
      )
      expect(scanValue(createScanner('wkt'), text)).toEqual(expected.map((bound) => expect.closeTo(bound, 6)))
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })

  test('are not silently made linear by decodeGeometry', () => {
    expect(() => decodeGeometry('CIRCULARSTRING (0 0, 1 1, 2 0)', 'wkt')).toThrow(
      expect.objectContaining({ code: 'UNSUPPORTED_FEATURE' }),
    )
  })
})

test.each(GEOMETRY_ENCODINGS)('a %s column reads a value in every other known encoding', (encoding) => {
  const wkb = Buffer.from(transcodeToWkb('POINT (1 2)', 'wkt', 'wkb'))
  const json = '{"type":"Point","coordinates":[1,2]}'
  const scanner = createColumnScanner(encoding)
  for (const value of [
    wkb,
    wkb.toString('hex'),
    'POINT (1 2)',
    'SRID=4326;POINT (1 2)',
    json,
    `{"type":"Feature","geometry":${json}}`,
  ]) {
    expect(scanValue(scanner, value)).toEqual([1, 2, 1, 2])
  }
  expect(scanValue(scanner, 'LINESTRING (1 2)')).toBe('a line has only one vertex')
  expect(scanner.xmin).toBeNaN()
})
