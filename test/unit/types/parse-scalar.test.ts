import { describe, expect, it } from 'vitest'
import { parseGlueType } from '../../../lib/types/glue.js'
import { parseScalar } from '../../../lib/types/parse-scalar.js'

describe('parseScalar', () => {
  it.each([
    ['int', '007', 7],
    ['bigint', '-9223372036854775808', -(2n ** 63n)],
    ['decimal(5,2)', '-1.5', -150n],
    ['double', '1e3', 1000],
    ['boolean', 'TRUE', true],
    ['date', '1969-12-31', -1],
    ['timestamp', '1970-01-01 00:00:01.5', 1_500_000n],
    ['timestamp', '1970-01-01T01:00:00+01:00', 0n],
  ])('reads the %s %s', (type, text, value) => {
    expect(parseScalar(parseGlueType(type), text)).toBe(value)
  })

  it.each([
    ['int', '2147483648'],
    ['int', '1.5'],
    ['int', ''],
    ['decimal(5,2)', '1.234'],
    ['decimal(5,2)', '1000'],
    ['double', '0x10'],
    ['date', '2023-02-30'],
    ['timestamp', '2020-01-01 00:00:00.0000001'],
    ['binary', 'abc'],
  ])('rejects the %s "%s"', (type, text) => {
    expect(parseScalar(parseGlueType(type), text)).toBeUndefined()
  })
})
