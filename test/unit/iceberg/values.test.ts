import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import {
  compareScalars,
  decodeBound,
  decodeHavasuBounds,
  encodeBound,
  encodeLowerBound,
  encodeUpperBound,
} from '../../../lib/iceberg/bounds.js'
import { parsePrimitiveJson, serializePrimitive } from '../../../lib/iceberg/primitives.js'
import { computeBucketHash, requireTransform } from '../../../lib/iceberg/transforms.js'
import { parseScalarJson } from '../../../lib/iceberg/values.js'
import { duckdb } from '../../support/duckdb.js'

const PROPERTY_OPTIONS = { seed: 1, numRuns: 300 }
const toHex = (bytes) => bytes && Buffer.from(bytes).toString('hex')

describe('transforms', () => {
  test.each([
    ['int', 34, 2017239379],
    ['long', 34, 2017239379],
    ['decimal(9, 2)', '14.20', -500754589],
    ['date', '2017-11-16', -653330422],
    ['time', '22:31:08', -662762989],
    ['timestamp', '2017-11-16T22:31:08', -2047944441],
    ['timestamptz', '2017-11-16T14:31:08.000001-08:00', -1207196810],
    ['timestamp_ns', '2017-11-16T22:31:08.000001001', -1207196810],
    ['string', 'iceberg', 1210000089],
    ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 1488055340],
    ['fixed[4]', '00010203', -188683207],
  ])('%s %s hashes as the spec says', (name, json, hash) => {
    expect(computeBucketHash(parsePrimitiveJson(name), parseScalarJson(parsePrimitiveJson(name), json))).toBe(hash)
  })

  test.each([
    ['bucket[16]', 'int', 34, 3],
    ['truncate[10]', 'int', -1, -10],
    ['truncate[10]', 'long', -1, -10n],
    ['truncate[50]', 'decimal(9, 2)', '10.65', 1050n],
    ['truncate[2]', 'string', '😀é!', '😀é'],
    ['year', 'date', '1969-12-31', -1],
    ['month', 'timestamp', '1969-12-31T23:59:59.999999', -1],
    ['month', 'date', '2017-11-16', 574],
    ['day', 'timestamp_ns', '1969-12-31T23:59:59.999999999', -1],
    ['hour', 'timestamptz', '2017-11-16T22:31:08+00:00', 419686],
    ['void', 'string', 'a', null],
    ['bucket[4]', 'string', null, null],
  ])('%s of %s %s is %s', (transform, name, json, expected) => {
    expect(
      requireTransform(transform, parsePrimitiveJson(name)).apply(parseScalarJson(parsePrimitiveJson(name), json)),
    ).toBe(expected)
  })

  test('an unknown transform cannot be written', () => {
    expect(() => requireTransform('zorder', parsePrimitiveJson('int'))).toThrow(
      expect.objectContaining({ code: 'UNSUPPORTED_FEATURE', message: expect.stringContaining('"zorder"') }),
    )
  })
})

describe('bounds', () => {
  test.each([
    ['int', -2, 'feffffff'],
    ['long', 1n, '0100000000000000'],
    ['double', 1, '000000000000f03f'],
    ['float', -0, '00000080'],
    ['decimal(9, 2)', 128n, '0080'],
    ['decimal(9, 2)', -128n, '80'],
    ['decimal(9, 2)', 0n, '00'],
    ['boolean', true, '01'],
  ])('%s %s is %s', (name, value, bytes) => {
    expect(toHex(encodeBound(parsePrimitiveJson(name), value))).toBe(bytes)
    expect(decodeBound(parsePrimitiveJson(name), Buffer.from(bytes, 'hex'))).toBe(value)
  })

  test('a promoted column reads its old four-byte bounds', () => {
    expect(decodeBound(parsePrimitiveJson('long'), encodeBound(parsePrimitiveJson('int'), -5))).toBe(-5n)
    expect(decodeBound(parsePrimitiveJson('double'), encodeBound(parsePrimitiveJson('float'), 1.5))).toBe(1.5)
    expect(decodeBound(parsePrimitiveJson('timestamp'), encodeBound(parsePrimitiveJson('date'), 1))).toBe(
      86_400_000_000n,
    )
  })

  test('truncated bounds contain the value', () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'é', '\ud7ff', '\uffff', '😀', '\u{10ffff}'), maxLength: 6 })
    const bytes = fc.array(fc.constantFrom(0, 254, 255), { maxLength: 6 }).map((values) => Buffer.from(values))
    const property = fc.property(fc.oneof(text, bytes), (value) => {
      const type = parsePrimitiveJson(typeof value === 'string' ? 'string' : 'binary')
      const upper = encodeUpperBound(type, value, 3)
      expect(Buffer.compare(encodeLowerBound(type, value, 3), Buffer.from(value))).toBeLessThanOrEqual(0)
      if (upper) expect(compareScalars(decodeBound(type, upper), value)).toBeGreaterThanOrEqual(0)
    })
    fc.assert(property, PROPERTY_OPTIONS)
    expect(toHex(encodeUpperBound(parsePrimitiveJson('binary'), Buffer.from([1, 255, 255, 0]), 3))).toBe('02')
    expect(encodeUpperBound(parsePrimitiveJson('binary'), Buffer.from([255, 255, 0]), 2)).toBeUndefined()
    expect(encodeUpperBound(parsePrimitiveJson('double'), Number.NaN)).toBeUndefined()
  })

  test('strings sort by their UTF-8 bytes, as in DuckDB, and -0 before 0', async () => {
    const rows = await duckdb(`SELECT unnest(['😀', 'ﬀ', 'z', '']) AS text ORDER BY 1`)
    expect(['😀', 'ﬀ', 'z', ''].sort(compareScalars)).toEqual(rows.map((row) => row.text))
    expect([Number.NaN, 0, 1, -0].sort(compareScalars)).toEqual([-0, 0, 1, Number.NaN])
  })

  test('Havasu bounds are read in either byte order, and an empty point is no bound', () => {
    const [big, little, empty] = [
      '00000000013ff00000000000004000000000000000',
      '010100000000000000000008400000000000001040',
      '0101000000000000000000f87f000000000000f87f',
    ].map((text) => Buffer.from(text, 'hex'))
    expect(decodeHavasuBounds(big, little)).toEqual({ xmin: 1, ymin: 2, xmax: 3, ymax: 4 })
    expect(decodeHavasuBounds(empty, little)).toBeUndefined()
  })
})

test.each([
  ['BINARY', 'binary'],
  ['decimal(9,2)', 'decimal(9, 2)'],
  ['geometry(OGC:CRS84)', 'geometry'],
  ['geometry(srid:3857)', 'geometry(srid:3857)'],
  ["geography('EPSG:4269', 'karney')", 'geography(EPSG:4269, karney)'],
  ['timestamptz_ns', 'timestamptz_ns'],
])('the type %s is written as %s', (stored, written) => {
  expect(serializePrimitive(parsePrimitiveJson(stored))).toBe(written)
})
