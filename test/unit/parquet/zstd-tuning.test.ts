import { expect, test } from 'vitest'
import { HashLogTuner } from '../../../lib/parquet/zstd-tuning.js'

/** Returns the choices for `pageCount` pages whose compressed size is `sizes[hashLog]`, or 1000 by default. */
function listChoices(tuner, pageCount, sizes, pageBytes = 100_000) {
  return Array.from({ length: pageCount }, () => tuner.chooseHashLog(pageBytes, (hashLog) => sizes[hashLog] ?? 1000))
}

test('the smallest hash table that costs at most half a percent is chosen, until the data changes', () => {
  const tuner = new HashLogTuner()
  expect(listChoices(tuner, 6, { 6: 1010, 9: 1004, 12: 900 })).toEqual([...Array(4).fill(undefined), 9, 9])
  expect(listChoices(tuner, 128, { 6: 2000, 9: 1500, 12: 1010 }).slice(-3)).toEqual([9, undefined, undefined])
})

test('small pages keep the parameters of their level', () => {
  expect(new Set(listChoices(new HashLogTuner(), 200, { 6: 500 }, 1000))).toEqual(new Set([undefined]))
})
