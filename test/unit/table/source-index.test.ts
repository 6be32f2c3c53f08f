import { describe, expect, it } from 'vitest'
import { createTableMetadata } from '../../../lib/iceberg/metadata.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import {
  createSourceIndex,
  listSourceIndexFiles,
  readInPlaceVersions,
  readSourceIndex,
  writeSourceIndex,
} from '../../../lib/table/source-index/source-index.js'
import { parseSourceEntry } from '../../../lib/table/source-index/stored-format.js'

const createEntry = (index) =>
  parseSourceEntry({ location: `/source/part-${index}.parquet`, version: `v${index}`, context: '[]', rows: 1 })

async function commitSourceIndex(storage, metadata, sourceIndex) {
  return writeSnapshot(storage, metadata, {
    operation: 'append',
    summary: await writeSourceIndex(storage, metadata, sourceIndex),
  })
}

async function createLargeSourceIndex() {
  const storage = new MemoryStorage()
  const sourceIndex = createSourceIndex()
  for (let index = 0; index < 40_000; index++) sourceIndex.sources.set(createEntry(index).location, createEntry(index))
  const table = createTableMetadata({ location: '/table', schema: { kind: 'struct', fields: [] } })
  return { storage, metadata: await commitSourceIndex(storage, table, sourceIndex) }
}

describe('a large source index', () => {
  it('writes only the shard list and the changed shard, and keeps earlier versions', async () => {
    const { storage, metadata } = await createLargeSourceIndex()
    const before = await listSourceIndexFiles(storage, metadata)
    expect(before.size).toBeGreaterThan(4)

    const sourceIndex = await readSourceIndex(storage, metadata)
    sourceIndex.sources.get(createEntry(7).location).version = 'new'
    const next = await commitSourceIndex(storage, metadata, sourceIndex)

    expect((await listSourceIndexFiles(storage, next)).size).toBe(before.size + 2)
    const readVersion = async (id) =>
      (await readSourceIndex(storage, next, id)).sources.get(createEntry(7).location).version
    expect([await readVersion(metadata['current-snapshot-id']), await readVersion()]).toEqual(['v7', 'new'])
  })

  it('finds the version of a file at either edge of each shard', async () => {
    const { storage, metadata } = await createLargeSourceIndex()
    const { sources, shardList } = await readSourceIndex(storage, metadata)
    const sorted = [...sources.keys()]
    for (const { firstLocation } of shardList.sources) {
      for (const location of [firstLocation, sorted.at(sorted.indexOf(firstLocation) - 1)]) {
        const versions = await readInPlaceVersions(storage, metadata, [location, '/elsewhere'])
        expect([...versions]).toEqual([[location, sources.get(location).version]])
      }
    }
  })
})
