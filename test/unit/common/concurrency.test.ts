import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { mapConcurrently } from '../../../lib/common/concurrency.js'

test('returns results in input order, with at most `concurrency` calls running', async () => {
  let activeCount = 0
  let maxActiveCount = 0
  const results = await mapConcurrently([9, 1, 5, 1, 1], 2, async (delayMs, index) => {
    maxActiveCount = Math.max(maxActiveCount, ++activeCount)
    await sleep(delayMs)
    activeCount--
    return index
  })
  expect(results).toEqual([0, 1, 2, 3, 4])
  expect(maxActiveCount).toBe(2)
})

test('after a failure, starts no call and waits for the running ones', async () => {
  const error = new Error('item 1 failed')
  const events = []
  const mapping = mapConcurrently([0, 1, 2, 3], 2, async (item) => {
    events.push(`start ${item}`)
    if (item === 1) throw error
    await sleep(10)
    events.push(`end ${item}`)
  })
  await expect(mapping).rejects.toBe(error)
  expect(events).toEqual(['start 0', 'start 1', 'end 0'])
})
