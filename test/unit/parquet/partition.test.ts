import fc from 'fast-check'
import { expect, test } from 'vitest'
import { heap } from '../../../lib/parquet/arena.js'
import { getValueBytes } from '../../../lib/parquet/column.js'
import { createPartitioning, partitionColumn } from '../../../lib/parquet/partition.js'

const BUCKET_COUNT = 4
const MAX_DEF = 2

function createValues(items, width) {
  if (width) return { kind: 'fixed', count: items.length, width, bytes: Uint8Array.from(items.flat()) }
  const offsets = [0]
  for (const item of items) offsets.push(offsets.at(-1) + 4 + item.length)
  const bytes = Uint8Array.from(items.flatMap((item) => [item.length, 0, 0, 0, ...item]))
  return { kind: 'variable', count: items.length, offsets: Int32Array.from(offsets), bytes }
}

/** Returns the column of `rows`, whose entries are each the bytes of a value or the definition level of a null. */
function createColumn(rows, width) {
  const entries = rows.flat()
  return {
    rowCount: rows.length,
    entryCount: entries.length,
    rep: Uint8Array.from(rows.flatMap((row) => row.map((_, index) => Math.min(index, 1)))),
    def: Uint8Array.from(entries, (entry) => (Array.isArray(entry) ? MAX_DEF : entry)),
    values: createValues(entries.filter(Array.isArray), width),
  }
}

function listRows({ entryCount, rep, def, values }) {
  const rows = []
  for (let entry = 0, value = 0; entry < entryCount; entry++) {
    const level = def[entry] ?? def
    if (!rep?.[entry]) rows.push([])
    rows.at(-1).push(level === MAX_DEF ? [...getValueBytes(values, value++)] : level)
  }
  return rows
}

test.each([0, 1, 3, 4, 8, 12, 32])('each bucket gets its rows in order, for values of width %i', (width) => {
  // Bytes of 255 make doubles that are NaN.
  const byte = fc.oneof(fc.nat(255), fc.constant(255))
  const value = fc.array(byte, { minLength: width, maxLength: width || 80, size: 'max' })
  const entries = fc.array(fc.oneof(value, fc.nat(MAX_DEF - 1)), { minLength: 1, maxLength: 3 })
  const rowArbitrary = fc.record({ bucket: fc.nat(BUCKET_COUNT - 1), entries })
  fc.assert(
    fc.property(fc.array(rowArbitrary, { maxLength: 30 }), (rows) => {
      const column = createColumn(
        rows.map((row) => row.entries),
        width,
      )
      const partitioning = createPartitioning(
        Int32Array.from(rows, (row) => row.bucket),
        BUCKET_COUNT,
      )
      expect(partitionColumn(column, MAX_DEF, partitioning, heap).map(listRows)).toEqual(
        Array.from({ length: BUCKET_COUNT }, (_, bucket) =>
          rows.filter((row) => row.bucket === bucket).map((row) => row.entries),
        ),
      )
    }),
    { seed: 16, numRuns: 50 },
  )
})
