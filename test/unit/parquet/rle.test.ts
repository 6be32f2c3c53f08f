import fc from 'fast-check'
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js'
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js'
import { expect, test } from 'vitest'
import { advanceCursor, countLevel, START_CURSOR } from '../../../lib/parquet/levels.js'
import { decodeHybrid } from '../../../lib/parquet/rle.js'

const SETTINGS = { seed: 16, numRuns: 60 }

/** Sequences of up to `maximum`, with runs of every length up to 80. */
const createSequences = (maximum) =>
  fc
    .array(fc.tuple(fc.nat(maximum), fc.oneof(fc.constant(1), fc.constant(1), fc.integer({ min: 1, max: 80 }))), {
      minLength: 1,
      maxLength: 120,
      size: 'max',
    })
    .map((runs) => runs.flatMap(([value, length]) => Array(length).fill(value)))

function encodeWithHyparquet(values, width) {
  const writer = new ByteWriter()
  writeRleBitPackedHybrid(writer, values, width)
  return writer.getBytes()
}

test.each([1, 2, 3, 5, 6, 7, 8])(
  'levels and ids of %i bits are decoded, and one above the maximum is rejected',
  (width) => {
    fc.assert(
      fc.property(createSequences(2 ** width - 1), (values) => {
        const [input, maximum] = [encodeWithHyparquet(values, width), Math.max(...values)]
        for (const output of [new Uint8Array(values.length), new Int32Array(values.length)]) {
          decodeHybrid(input, width, output, maximum)
          expect([...output]).toEqual(values)
          expect(() => decodeHybrid(input, width, output, maximum - 1)).toThrow('out of range')
        }
      }),
      SETTINGS,
    )
  },
)

test('levels are counted, and rows are found, in ranges of any length', () => {
  fc.assert(
    fc.property(createSequences(2), fc.nat(9), fc.double({ min: 0, max: 1, noNaN: true }), (items, from, fraction) => {
      const levels = [0, ...items]
      const rep = Uint8Array.from(levels)
      const to = Math.max(rep.length - 2, 0)
      const expectedCount = levels.slice(from, to).filter((level) => level === 2).length
      expect(countLevel(rep, 2, Math.min(from, to), to)).toBe(expectedCount)
      const rowStarts = levels.flatMap((level, entry) => (level === 0 ? [entry] : []))
      const row = Math.floor(fraction * (rowStarts.length - 1))
      const column = { rowCount: rowStarts.length, entryCount: rep.length, rep, def: 1, values: { count: rep.length } }
      expect(advanceCursor(column, 1, START_CURSOR, row)).toEqual({ row, entry: rowStarts[row], value: rowStarts[row] })
    }),
    SETTINGS,
  )
})
