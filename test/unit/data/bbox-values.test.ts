import fc from 'fast-check'
import { expect, test } from 'vitest'
import { buildBboxColumn } from '../../../lib/data/statistics/bbox-values.js'
import { asFloat64Array, heap } from '../../../lib/parquet/arena.js'

/** Returns the nearest float32 at or above `value`, or `value` if it is beyond their range. */
function roundUp(value) {
  const float = Float32Array.of(value)
  if (!Number.isFinite(float[0])) return value
  if (float[0] < value) new Int32Array(float.buffer)[0] += value < 0 ? -1 : 1
  return Number.isFinite(float[0]) ? float[0] : value
}

const bound = fc.oneof(
  fc.double({ noDefaultInfinity: true }),
  fc.float({ noDefaultInfinity: true }),
  fc.integer().map((integer) => integer / 1e7),
  // The low word of these is all ones, so rounding carries into the high word.
  fc.constantFrom(2 - 2 ** -52, 2 ** -52 - 2, 2 ** 127 - 2 ** 74, 0, Number.NaN),
)

test.each([0, 1, 2, 3])('bound %i is rounded outward to the nearest float32, and NaN becomes null', (boundIndex) => {
  const outward = boundIndex < 2 ? -1 : 1
  fc.assert(
    fc.property(fc.array(bound, { minLength: 1, maxLength: 40, size: 'max' }), (bounds) => {
      const bboxes = Float64Array.from(bounds.flatMap((value) => [7, 7, 7, 7].with(boundIndex, value)))
      const { def, values } = buildBboxColumn(bboxes, boundIndex, heap)
      expect(bounds.map((_, row) => def[row] ?? def)).toEqual(bounds.map((value) => +!Number.isNaN(value)))
      const expected = bounds.filter((value) => !Number.isNaN(value)).map((value) => outward * roundUp(outward * value))
      // Adding 0 turns -0 into 0.
      expect([...asFloat64Array(values.bytes)].map((value) => value + 0)).toEqual(expected.map((value) => value + 0))
    }),
    { seed: 16, numRuns: 200 },
  )
})
