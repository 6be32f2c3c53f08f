import fc from 'fast-check'
import { expect, test } from 'vitest'
import { chooseThreadCount, splitFiles } from '../../../lib/scan/file-splits.js'

test('the splits cover every row position of every file once, in order', () => {
  const file = fc.record({ rows: fc.nat(2e6), size: fc.nat(2 ** 27), deletes: fc.constantFrom([], [{}]) })
  fc.assert(
    fc.property(fc.array(file, { maxLength: 20 }), (files) => {
      let expected = { fileIndex: 0, start: 0 }
      for (const { fileIndex, start, end } of splitFiles(files).flat()) {
        expect({ fileIndex, start }).toEqual(expected)
        expect(end).toBeGreaterThan(start)
        expected = end === Infinity ? { fileIndex: fileIndex + 1, start: 0 } : { fileIndex, start: end }
      }
      expect(expected).toEqual({ fileIndex: files.length, start: 0 })
    }),
    { seed: 1 },
  )
})

test('a small table takes one thread, and a large one as many as allowed', () => {
  const countThreads = (fileCount, rows, size) =>
    chooseThreadCount(splitFiles(Array(fileCount).fill({ rows, size, deletes: [] })).length, 4)
  expect(countThreads(4, 25_000, 2 ** 21)).toBe(1)
  expect(countThreads(1, 1500, 2 ** 28)).toBe(1)
  expect(countThreads(1, 1e7, 2 ** 29)).toBe(4)
  expect(countThreads(10_000, 300, 2 ** 13)).toBe(4)
})

test.each([0, 1.5, Number.NaN])('%s workers are rejected', (workers) => {
  expect(() => chooseThreadCount(1, workers)).toThrow(expect.objectContaining({ context: { option: 'workers' } }))
})
