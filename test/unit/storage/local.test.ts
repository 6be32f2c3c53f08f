import { spawnSync } from 'node:child_process'
import { statSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { setTimeout } from 'node:timers/promises'
import { describe, expect, it } from 'vitest'
import { LocalStorage } from '../../../lib/storage/local.js'
import { isWithin, toAbsoluteLocation } from '../../../lib/storage/location.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { defineStorageContract } from './contract.js'

describe('memory', () => defineStorageContract(() => ({ storage: new MemoryStorage(), root: '/root' })))

describe('local disk', () => {
  const storage = new LocalStorage()
  defineStorageContract(() => ({ storage, root: createTempDirectory() }))

  it('detects an overwrite that keeps the size and the modification time', async () => {
    const path = `${createTempDirectory()}/a`
    const versions = []
    for (const content of ['one', 'two']) {
      writeFileSync(path, content)
      utimesSync(path, 1000, 1000)
      versions.push((await storage.stat(path)).version)
      await setTimeout(20)
    }
    expect(statSync(path).mtimeMs).toBe(1_000_000)
    expect(versions[0]).not.toBe(versions[1])
  })

  it('skips the lock of an exited process, but not that of a running one', async () => {
    const root = createTempDirectory()
    const ifVersion = await storage.write(`${root}/a`, Buffer.from('1'))
    const lockPath = `${root}/.a.${ifVersion}.0.claim`
    writeFileSync(lockPath, `${process.pid} ${hostname()}`)
    await expect(storage.write(`${root}/a`, Buffer.from('2'), { ifVersion })).rejects.toMatchObject({
      code: 'COMMIT_CONFLICT',
      context: { file: `${root}/a` },
    })
    writeFileSync(lockPath, `${spawnSync(process.execPath, ['-v']).pid} ${hostname()}`)
    await expect(storage.write(`${root}/a`, Buffer.from('2'), { ifVersion })).resolves.not.toBe(ifVersion)
  })

  it('lists a directory that links to itself once', async () => {
    const root = createTempDirectory()
    writeFileSync(`${root}/a`, '1')
    symlinkSync(root, `${root}/loop`)
    const locations = []
    for await (const object of storage.list(root)) locations.push(object.location)
    expect(locations).toEqual([`${root}/a`])
  })
})

it('compares locations by whole path segments, under any alias of their scheme', () => {
  expect(toAbsoluteLocation('s3a://bucket/t/')).toBe('s3://bucket/t')
  expect(isWithin('file:///data/t/a', '/data/t')).toBe(true)
  expect(isWithin('/data/t2/a', '/data/t')).toBe(false)
})
