import { expect, test, vi } from 'vitest'
import { cluster, connect, query } from '../../../../lib/index.js'
import { Cache } from '../../../../lib/storage/cache.js'
import { createTargetTable, DIAGONAL, table } from '../../../support/query-sources.js'

test('a repeated query reads the version hint and its pages, but no metadata file, manifest, source index or footer', async () => {
  const { context, file } = await createTargetTable(DIAGONAL)
  const recordReads = async () => {
    const read = vi.spyOn(context.storage, 'read')
    expect(await (await query(context, { table, bbox: [5, 5, 6, 6] })).count()).toBe(2)
    const reads = read.mock.calls.map(([location, options]) => ({ location, ...options }))
    read.mockRestore()
    return reads.filter(({ location }) => !location.endsWith('version-hint.text'))
  }

  await recordReads()
  const warmReads = await recordReads()
  await cluster(context, { table, workers: 1 })
  const coldReads = await recordReads()

  const { size, version } = await context.storage.stat(file)
  expect(warmReads).not.toHaveLength(0)
  expect(
    warmReads.filter((read) => read.location !== file || read.version !== version || read.range.end >= size),
  ).toEqual([])
  expect(coldReads.filter(({ location }) => location.endsWith('.avro'))).not.toHaveLength(0)
})

test('a cold filter reads each manifest once, and a later one on another column is still pruned by its metrics', async () => {
  const { warehouse } = await createTargetTable(`SELECT *, 'a' AS kind FROM (${DIAGONAL})`)
  const coldContext = await connect({ warehouse })
  const read = vi.spyOn(coldContext.storage, 'read')
  const countFilesRead = async (where) => {
    const result = await query(coldContext, { table, where })
    expect(await result.count()).toBe(0)
    return result.stats.filesRead
  }

  expect(await countFilesRead('id < 0')).toBe(0)
  const manifests = read.mock.calls.map(([location]) => location).filter((location) => location.endsWith('.avro'))
  expect(manifests).not.toHaveLength(0)
  expect(manifests).toEqual([...new Set(manifests)])
  expect(await countFilesRead("kind = 'b'")).toBe(0)
})

test('the cache evicts the least recently used entry, and is separate for each storage', () => {
  const [storage, otherStorage] = [{}, {}]
  const cache = new Cache(10, (value) => value)
  cache.set(storage, 'a', 4)
  cache.set(storage, 'b', 4)
  cache.get(storage, 'a')
  cache.set(storage, 'c', 4)
  cache.set(storage, 'too large', 11)

  expect(['a', 'b', 'c', 'too large'].map((key) => cache.get(storage, key))).toEqual([4, undefined, 4, undefined])
  expect(cache.get(otherStorage, 'a')).toBeUndefined()
})
