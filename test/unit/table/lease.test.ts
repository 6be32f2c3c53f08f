import { spawnSync } from 'node:child_process'
import { afterEach, expect, test, vi } from 'vitest'
import {
  acquireLease,
  LeaseHeldError,
  readCurrentLease,
  releaseLease,
  renewLease,
  runWithLease,
} from '../../../lib/table/lease.js'
import { readState, updateState } from '../../../lib/table/state.js'
import { createDirectoryContext } from '../../support/iceberg.js'

afterEach(() => vi.useRealTimers())

test('concurrent updates of a state file all count, and an equal value is not written', async () => {
  const context = createDirectoryContext()
  await Promise.all(Array.from({ length: 8 }, () => updateState(context, '/state.json', (count = 0) => count + 1)))
  const before = await readState(context, '/state.json')
  expect(before.value).toBe(8)
  await updateState(context, '/state.json', () => 8)
  expect(await readState(context, '/state.json')).toEqual(before)
})

test.each([
  ['{"version":2,"value":1}', 'UNSUPPORTED_VERSION'],
  ['null', 'UNSUPPORTED_VERSION'],
  ['{', 'CORRUPT_STATE'],
])('the state file %s is rejected with %s', async (text, code) => {
  const context = createDirectoryContext()
  await context.storage.write('/state.json', Buffer.from(text))
  await expect(readState(context, '/state.json')).rejects.toMatchObject({ code, context: { file: '/state.json' } })
})

test('one of eight contenders gets the lease', async () => {
  const context = createDirectoryContext()
  const attempts = await Promise.allSettled(
    Array.from({ length: 8 }, () => acquireLease(context, 'db.t', { operation: 'cluster' })),
  )
  expect(attempts.filter(({ status }) => status === 'fulfilled')).toHaveLength(1)
  expect(attempts.filter(({ reason }) => reason instanceof LeaseHeldError)).toHaveLength(7)
})

test('a lease excludes others on its table until the task ends, even in failure', async () => {
  const context = createDirectoryContext()
  const task = async () => {
    await expect(runWithLease(context, 'db.t', 'clean', async () => {})).rejects.toMatchObject({
      code: 'LEASE_HELD',
      context: { table: 'db.t' },
      message: expect.stringMatching(/cluster/),
    })
    expect((await readCurrentLease(context, 'db.t')).operation).toBe('cluster')
    await runWithLease(context, 'db.other', 'clean', async () => {})
    throw new Error('failed')
  }
  await expect(runWithLease(context, 'db.t', 'cluster', task)).rejects.toThrow('failed')
  expect(await readCurrentLease(context, 'db.t')).toBeUndefined()
})

test('the lease of a dead process ends at once on its machine, and only there', async () => {
  const context = createDirectoryContext()
  const { machine } = (await runWithLease(context, 'db.t', 'probe', () => readCurrentLease(context, 'db.t'))).process
  const { pid } = spawnSync(process.execPath, ['--version'])
  await acquireLease(context, 'db.t', { operation: 'cluster', process: { machine, pid } })
  expect(await readCurrentLease(context, 'db.t')).toBeUndefined()
  await acquireLease(context, 'db.t', { operation: 'cluster', process: { machine: 'elsewhere', pid } })
  expect(await readCurrentLease(context, 'db.t')).toBeDefined()
})

test('a lease expires unless renewed, and its old holder cannot renew or release the next one', async () => {
  vi.useFakeTimers()
  const context = createDirectoryContext()
  const token = await acquireLease(context, 'db.t', { operation: 'first', durationMs: 1000 })
  expect(await acquireLease(context, 'db.t', { operation: 'first', durationMs: 1000, token })).toBe(token)
  await renewLease(context, 'db.t', token, 2000)
  vi.advanceTimersByTime(1500)
  await expect(acquireLease(context, 'db.t', { operation: 'second' })).rejects.toThrow(LeaseHeldError)
  vi.advanceTimersByTime(501)
  await acquireLease(context, 'db.t', { operation: 'second' })
  await expect(renewLease(context, 'db.t', token)).rejects.toThrow(LeaseHeldError)
  await releaseLease(context, 'db.t', token)
  expect((await readCurrentLease(context, 'db.t')).operation).toBe('second')
})

test('a long task keeps its lease', async () => {
  vi.useFakeTimers()
  const context = createDirectoryContext()
  await runWithLease(context, 'db.t', 'cluster', async () => {
    await vi.advanceTimersByTimeAsync(3_600_000)
    expect(await readCurrentLease(context, 'db.t')).toBeDefined()
  })
})
