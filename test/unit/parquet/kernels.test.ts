import fc from 'fast-check'
import { snappyCompress } from 'hyparquet-writer/src/snappy.js'
import { expect, test } from 'vitest'
import { Arena, asDataView, heap } from '../../../lib/parquet/arena.js'
import { getValueBytes } from '../../../lib/parquet/column.js'
import { decompressSnappy, SnappyStream } from '../../../lib/parquet/snappy-stream.js'
import { takeDirect } from '../../../lib/parquet/take.js'

const SETTINGS = { seed: 16, numRuns: 40 }
/** Read as a double at some offsets, these bytes are a signaling NaN, which a floating-point move may change. */
const SIGNALING_NAN = [1, 0, 0, 0, 0, 0, 0xf0, 0x7f]

function createRandom(seed) {
  let state = seed
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * limit)
  }
}

/** Returns random bytes, NaN patterns, and repeats of earlier bytes at every distance. */
function createBytes(seed, length) {
  const random = createRandom(seed)
  const bytes = new Uint8Array(length)
  for (let offset = 0; offset < length; ) {
    const [kind, distance] = [random(3), 1 + random(Math.min(offset, 2 ** random(17)))]
    for (let count = 1 + random(2 ** random(9)); count > 0 && offset < length; count--, offset++)
      bytes[offset] = kind === 0 ? random(256) : kind === 1 ? SIGNALING_NAN[count % 8] : bytes[offset - distance]
  }
  return bytes
}

test('snappy data decodes to its source, whole and in parts', () => {
  const lengths = fc.oneof(fc.nat(300), fc.integer({ min: 200_000, max: 900_000 }))
  fc.assert(
    fc.property(fc.nat(), lengths, fc.integer({ min: 50, max: 400_000 }), (seed, length, partBytes) => {
      const expected = createBytes(seed, length)
      const input = snappyCompress(expected)
      expect(Buffer.compare(decompressSnappy(input, length, heap), expected)).toBe(0)
      const output = new Uint8Array(length)
      const stream = new SnappyStream(output)
      for (let offset = 0; offset < input.length; offset += partBytes)
        stream.push(input.subarray(offset, offset + partBytes), false)
      stream.push(new Uint8Array(0), true)
      expect(Buffer.compare(output, expected)).toBe(0)
    }),
    SETTINGS,
  )
})

test('a snappy copy may reach any earlier output, but not before its start', () => {
  const literal = createBytes(1, 2 ** 20)
  const encodeBlock = (distance) => {
    const copy = Buffer.of(0xff, 0, 0, 0, 0)
    copy.writeUInt32LE(distance, 1)
    // 2^20 + 128 bytes: a literal of 2^20, and two copies of 64.
    return Buffer.concat([Buffer.of(0x80, 0x81, 0x40, 0xf8, 0xff, 0xff, 0x0f), literal, copy, copy])
  }
  const output = decompressSnappy(encodeBlock(2 ** 20), 2 ** 21, heap)
  expect(output.subarray(2 ** 20)).toEqual(literal.subarray(0, 128))
  expect(() => decompressSnappy(encodeBlock(2 ** 20 + 1), 2 ** 21, heap)).toThrow('corrupt')
  expect(() => decompressSnappy(encodeBlock(0), 2 ** 21, heap)).toThrow('corrupt')
  expect(() => decompressSnappy(encodeBlock(1).subarray(0, -5), 2 ** 21, heap)).toThrow('corrupt')
})

test.each([
  { rowCount: 3000, maxLength: 40 },
  { rowCount: 30_000, maxLength: 500 },
])('take keeps the bytes of $rowCount values of up to $maxLength bytes', ({ rowCount, maxLength }) => {
  const random = createRandom(2)
  const offsets = new Int32Array(rowCount + 1)
  for (let row = 0; row < rowCount; row++) offsets[row + 1] = offsets[row] + 4 + random(maxLength)
  const bytes = createBytes(3, offsets[rowCount])
  for (let row = 0; row < rowCount; row++)
    asDataView(bytes).setInt32(offsets[row], offsets[row + 1] - offsets[row] - 4, true)
  const permutation = Int32Array.from({ length: rowCount }, (_, row) => (row * 7919) % rowCount)
  for (const indexes of [permutation, permutation.map(() => random(rowCount))]) {
    const arena = new Arena(3 * bytes.length)
    const values = { kind: 'variable' as const, count: rowCount, offsets, bytes: arena.copy(bytes) }
    const taken = takeDirect(values, indexes, arena)
    const isChanged = (index, row) => Buffer.compare(getValueBytes(taken, row), getValueBytes(values, index)) !== 0
    expect(indexes.findIndex(isChanged)).toBe(-1)
  }
})
