import { expect, test, vi } from 'vitest'
import { createTempDirectory } from '../support/temp-directory.js'
import { FAULTS } from './model/faults.js'
import { stubFetch } from './model/rest-transport.js'
import { JOBS, Sequence } from './model/sequence.js'

// A job's backoff after an injected fault would take longer than all of its work.
vi.mock('node:timers/promises', async (importOriginal) => {
  const timers = await importOriginal()
  return { ...timers, setTimeout: () => timers.setImmediate() }
})

const getCount = (defaultCount) => Number(process.env.GEOBERG_MODEL_SEQUENCES ?? defaultCount)
const firstSeed = Number(process.env.GEOBERG_MODEL_SEED ?? 1)
const MAX_FAILURES = 5

test.each([
  ['directory', getCount(300)],
  ['rest', getCount(100)],
])(
  'a table in the %s catalog equals its model through %d random histories with faults',
  { timeout: 0 },
  async (catalogName, count) => {
    stubFetch()
    vi.useFakeTimers({ toFake: ['Date'] })
    const directory = createTempDirectory()
    const counters = {}
    const failures = []
    for (let seed = firstSeed; seed < firstSeed + count && failures.length < MAX_FAILURES; seed++) {
      vi.setSystemTime(Date.UTC(2027, 0, 1))
      const sequence = new Sequence(seed, counters, JOBS, catalogName)
      await sequence.run(directory).catch((error) => {
        failures.push(seed)
        const difference = error.expected === undefined ? [] : [{ expected: error.expected, actual: error.actual }]
        console.error(
          `GEOBERG_MODEL_SEED=${seed} GEOBERG_MODEL_SEQUENCES=1\n${sequence.log.join('\n')}\n${error.stack}`,
          ...difference,
        )
      })
    }
    console.log(counters)
    expect(failures, 'seeds that failed').toEqual([])

    // A harness whose faults never occur, or whose jobs never succeed, proves nothing.
    const outcomes = ['sync', 'cluster', 'rollback', 'clean'].flatMap((job) => [`${job} done`, `${job} failed`])
    if (count >= 100)
      expect(Object.keys(counters)).toEqual(
        expect.arrayContaining([
          ...FAULTS,
          ...outcomes,
          'interruption',
          'sync stopped',
          'retyping stopped',
          'column retyped',
          'sync with bbox columns',
        ]),
      )
  },
)
