import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { CorruptError } from '../../../../lib/common/errors.js'
import { visitPositions } from '../../../../lib/data/read/delete-files.js'
import { readSnapshotManifests } from '../../../../lib/iceberg/live-files.js'
import { readManifestList, writeManifestList } from '../../../../lib/iceberg/manifest-list.js'
import { readMetadata } from '../../../../lib/iceberg/metadata-file.js'
import { getSnapshot } from '../../../../lib/iceberg/snapshots.js'
import { clean, rollback, validate } from '../../../../lib/index.js'
import { LocalStorage } from '../../../../lib/storage/local.js'
import { getSourceIndexLocation } from '../../../../lib/table/source-index/source-index.js'
import { corpus } from '../../../support/corpus.js'
import { createDirectoryContext, createMetadata, overrideMethods } from '../../../support/iceberg.js'
import { ICEBERG_TABLES, readCorpusMetadata } from '../../../support/iceberg-corpus.js'
import { createTargetTable } from '../../../support/target-table.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

/** Returns the Avro file `bytes` up to the end of its first `blockCount` blocks. */
function truncateAvro(bytes, blockCount = 0) {
  const buffer = Buffer.from(bytes)
  let end = 0
  for (let index = 0; index <= blockCount; index++) end = buffer.indexOf(buffer.subarray(-16), end) + 16
  return buffer.subarray(0, end)
}

const truncateAvroFile = (path) => writeFileSync(path, truncateAvro(readFileSync(path)))
const truncateByHalf = (path) => truncateSync(path, statSync(path).size >> 1)

describe('a clustered table', () => {
  it.each([
    ['manifest list', (_, metadata) => truncateAvroFile(getSnapshot(metadata)['manifest-list'])],
    [
      'manifest',
      async (storage, metadata) => truncateAvroFile((await readSnapshotManifests(storage, metadata))[0].location),
    ],
    ['source index', (_, metadata) => truncateByHalf(getSourceIndexLocation(metadata))],
  ])('with a truncated %s is rejected by validate and clean', async (_name, truncate) => {
    const { context, table, directory, cluster, readMetadata } = await createTargetTable()
    await cluster()
    await truncate(context.storage, await readMetadata())
    const dataFiles = readdirSync(`${directory}/data`, { recursive: true })
    await expect(validate(context, { table })).rejects.toThrow(CorruptError)
    await expect(clean(context, { table, olderThanMs: 0, graceMs: 0 })).rejects.toThrow(CorruptError)
    expect(readdirSync(`${directory}/data`, { recursive: true })).toEqual(dataFiles)
  })

  it('with a truncated source index shard is rejected by validate and sync', async () => {
    const { context, table, cluster, readMetadata, sync } = await createTargetTable()
    await cluster()
    truncateByHalf(JSON.parse(readFileSync(getSourceIndexLocation(await readMetadata()), 'utf8')).copies[0].location)
    await expect(validate(context, { table })).rejects.toThrow(CorruptError)
    await expect(sync()).rejects.toThrow(CorruptError)
  })

  it('recovers from a truncated manifest list by rollback', async () => {
    const { context, table, cluster, readMetadata, readIds } = await createTargetTable()
    await cluster()
    truncateAvroFile(getSnapshot(await readMetadata())['manifest-list'])
    await expect(readIds()).rejects.toMatchObject({
      code: 'CORRUPT_METADATA',
      message: expect.stringMatching(/total-data-files is 0, expected 1.*rollback/),
    })
    await rollback(context, { table })
    expect(await clean(context, { table, olderThanMs: 0, graceMs: 0 })).toMatchObject({ expiredSnapshots: 1, rows: 2 })
  })
})

describe('the totals of a snapshot', () => {
  /** Reads a list of `listedCount` one-file manifests, whose parent lists `parent.listedCount`. */
  async function readList({ listedCount, summary, parent, blockCount }) {
    const { storage } = createDirectoryContext()
    const metadata = createMetadata('/warehouse/db/t')
    const counts = { added: 1, existing: 0, deleted: 0 }
    const createSnapshot = async (id, manifestCount, summary) => {
      const snapshot = { 'snapshot-id': id, 'parent-snapshot-id': id - 1n, summary }
      const manifests = Array.from({ length: manifestCount }, (_, index) => ({
        ...{ location: `/warehouse/db/t/metadata/${index}.avro`, size: 1, specId: 0, content: 'data' },
        ...{ snapshotId: id, sequenceNumber: 1, minSequenceNumber: 1, files: counts, rows: counts },
      }))
      return { ...snapshot, 'manifest-list': await writeManifestList(storage, metadata, snapshot, manifests) }
    }
    const snapshots = parent ? [await createSnapshot(1n, parent.listedCount, parent.summary)] : []
    const snapshot = await createSnapshot(2n, listedCount, summary)
    const location = snapshot['manifest-list']
    if (blockCount) await storage.write(location, truncateAvro(await storage.read(location), blockCount))
    return readManifestList(storage, { ...metadata, snapshots }, snapshot)
  }
  const createSummary = (operation, fileCount) => ({ operation, 'total-data-files': String(fileCount) })
  const exactParent = { listedCount: 2, summary: createSummary('append', 2) }

  it.each([
    ['are absent', { summary: { operation: 'append' } }],
    ['are too low', { summary: createSummary('append', 1) }],
    ['miscount a removal', { summary: createSummary('overwrite', 4), parent: exactParent }],
    ['exceed a list that ends with a short block', { summary: createSummary('append', 4) }],
    [
      'inherit an error',
      {
        listedCount: 80,
        summary: createSummary('append', 85),
        parent: { listedCount: 2, summary: createSummary('delete', 7) },
      },
    ],
  ])('of another engine are ignored if they %s', async (_name, options) => {
    expect(await readList({ listedCount: 2, ...options })).toHaveLength(options.listedCount ?? 2)
  })

  it.each([
    ['a later block', { listedCount: 10_000, blockCount: 1, summary: createSummary('overwrite', 10_000) }],
    ['files after an append', { listedCount: 1, summary: createSummary('append', 3), parent: exactParent }],
    ['delete files', { listedCount: 2, summary: { 'engine-name': 'geoberg', 'total-delete-files': '1' } }],
  ])('reveal a list that lacks %s', async (_name, options) => {
    await expect(readList(options)).rejects.toMatchObject({
      code: 'CORRUPT_METADATA',
      message: expect.stringMatching(/is truncated/),
    })
  })
})

describe('tables of other engines', () => {
  const local = new LocalStorage()
  const findFile = (name, directory, location) => `${corpus}/iceberg/${name}/${directory}/${location.split('/').at(-1)}`

  it('are rejected if their manifest list has lost its blocks', async () => {
    let rejectedCount = 0
    for (const name of Object.keys(ICEBERG_TABLES)) {
      const metadata = await readMetadata(local, readCorpusMetadata(name))
      const { summary, 'manifest-list': list } = getSnapshot(metadata)
      if (!list || !(Number(summary?.['total-data-files']) > 0)) continue
      const read = async (location) => truncateAvro(await local.read(findFile(name, 'metadata', location)))
      await expect(readSnapshotManifests(overrideMethods(local, { read }), metadata), name).rejects.toMatchObject({
        code: 'CORRUPT_METADATA',
        message: expect.stringMatching(/is truncated/),
      })
      rejectedCount++
    }
    expect(rejectedCount).toBeGreaterThan(10)
  })

  it('are rejected for a deletion vector of any shorter length', async () => {
    const directory = `${corpus}/iceberg/v3-deletion-vectors`
    const name = readdirSync(directory, { recursive: true }).find((path) => path.endsWith('.puffin'))
    const bytes = readFileSync(`${directory}/${name}`)
    const entry = {
      location: `${createTempDirectory()}/vector.puffin`,
      contentOffset: 4,
      contentSize: bytes.readUInt32BE(4) + 8,
    }
    const readPrefix = (length) => {
      writeFileSync(entry.location, bytes.subarray(0, length))
      return visitPositions(local, entry, '', () => {})
    }
    await readPrefix(4 + entry.contentSize)
    for (let length = 0; length < 4 + entry.contentSize; length++)
      await expect(readPrefix(length)).rejects.toThrow(CorruptError)
  })
})
