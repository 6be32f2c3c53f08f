import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { defineStreamJob, OrderedStream } from '../../../lib/threads/ordered-stream.js'

test('a thread pauses while 32 MiB of its output is unconsumed, and stops once the consumer does', async () => {
  const buffers = [new Uint8Array(2 ** 23)]
  let producedCount = 0
  const job = defineStreamJob(
    'export',
    () =>
      async function* () {
        while (producedCount < 100) yield { buffers, index: producedCount++ }
      },
  )
  const queue = { total: 1, nextIndex: new Int32Array(new SharedArrayBuffer(4)) }
  const events = []
  void job.run({ emit: (event) => events.push(event) }, { queue })
  await setTimeout(20)
  expect(producedCount).toBe(4)
  Atomics.sub(events[0].pendingBytes, 0, events[0].sizeBytes)
  Atomics.notify(events[0].pendingBytes, 0)
  await expect.poll(() => producedCount).toBe(5)

  for await (const { index } of new OrderedStream({}, job, 1).run(undefined, 1)) if (index === 7) break
  expect(producedCount).toBe(8)
})
