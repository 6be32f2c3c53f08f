import { expect, test } from 'vitest'
import { Arena } from '../../../lib/parquet/arena.js'
import { loadDecompressor, loadZstd, ZSTD } from '../../../lib/parquet/codecs.js'

const { compress } = await loadZstd()
const decompress = await loadDecompressor(ZSTD)
const page = Uint8Array.from({ length: 300_000 }, (_, index) => (index * index) % 251)
const frame = compress(page, 3)

test('a page is decompressed into the given arena', () => {
  const arena = new Arena(2 * page.length)
  const output = decompress(frame, page.length, arena)
  expect(Buffer.compare(output, page)).toBe(0)
  expect(output.buffer).toBe(arena.allocateBytes(8).buffer)
})

test.each([
  { problem: 'is truncated', input: frame.subarray(0, -9), length: page.length },
  { problem: 'is longer than declared', input: frame, length: page.length - 5000 },
  { problem: 'is shorter than declared', input: frame, length: page.length + 1 },
  { problem: 'is not zstd', input: page, length: page.length },
])('a page that $problem is rejected, and the next one is unaffected', ({ input, length }) => {
  expect(() => decompress(input, length)).toThrow()
  expect(Buffer.compare(decompress(frame, page.length), page)).toBe(0)
})
