import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { DirectoryCatalog } from '../../../lib/catalog/directory.js'
import { ConflictError, UnknownOutcomeError } from '../../../lib/common/errors.js'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { serializeMetadata } from '../../../lib/iceberg/metadata-file.js'
import { LocalStorage } from '../../../lib/storage/local.js'
import { updateTable } from '../../../lib/table/commit.js'
import { createDirectoryContext, createMetadata, overrideMethods } from '../../support/iceberg.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { defineCatalogContract } from './contract.js'

describe('in memory', () => defineCatalogContract(() => createDirectoryContext()))
describe('on disk', () =>
  defineCatalogContract(() => createDirectoryContext(new LocalStorage(), createTempDirectory())))

const METADATA_DIRECTORY = '/warehouse/db/t/metadata'
const HINT = `${METADATA_DIRECTORY}/version-hint.text`

async function createTableAtVersion(version) {
  const context = createDirectoryContext()
  const first = await context.catalog.commit('db.t', undefined, createMetadata('/warehouse/db/t'))
  let table = first
  for (let nextVersion = 2; nextVersion <= version; nextVersion++) {
    table = await context.catalog.commit('db.t', table, setProperties(table.metadata, { version: `${nextVersion}` }))
  }
  return { ...context, first, table }
}

test.each(['1', '99', 'junk', ''])('the newest version is found when the hint says "%s"', async (hint) => {
  const { storage, catalog } = await createTableAtVersion(11)
  await storage.write(HINT, Buffer.from(hint))
  expect((await catalog.load('db.t')).metadataLocation).toBe(`${METADATA_DIRECTORY}/v11.metadata.json`)
})

test('a job with nothing to commit repairs the hint that a crash left stale', async () => {
  const context = await createTableAtVersion(3)
  await context.storage.write(HINT, Buffer.from('2'))
  expect((await updateTable(context, 'db.t', () => undefined)).changed).toBe(false)
  expect(Buffer.from(await context.storage.read(HINT)).toString()).toBe('3')
})

test('a writer whose base has been removed by clean cannot commit into the gap', async () => {
  const { storage, catalog, first } = await createTableAtVersion(4)
  await storage.remove([`${METADATA_DIRECTORY}/v1.metadata.json`, `${METADATA_DIRECTORY}/v2.metadata.json`])
  await expect(catalog.commit('db.t', first, first.metadata)).rejects.toThrow(ConflictError)
  await expect(catalog.commit('db.t', undefined, first.metadata)).rejects.toThrow(ConflictError)
})

test('a gzipped version from another engine is read, and conflicts with a commit on its base', async () => {
  const { storage, catalog, table } = await createTableAtVersion(1)
  const externalMetadata = serializeMetadata(setProperties(table.metadata, { by: 'java' }))
  await storage.write(`${METADATA_DIRECTORY}/v2.gz.metadata.json`, gzipSync(externalMetadata))
  await expect(catalog.commit('db.t', table, table.metadata)).rejects.toThrow(ConflictError)
  expect((await catalog.load('db.t')).metadata.properties).toEqual({ by: 'java' })
})

test.each([new Error('socket hang up'), new ConflictError('FILE_CHANGED', 'exists')])(
  'a write that was applied succeeds despite %s',
  async (error) => {
    const { storage, table } = await createTableAtVersion(1)
    const write = async (...args) => {
      await storage.write(...args)
      throw error
    }
    const committed = await new DirectoryCatalog(overrideMethods(storage, { write }), '/warehouse').commit(
      'db.t',
      table,
      table.metadata,
    )
    expect(committed.metadataLocation).toBe(`${METADATA_DIRECTORY}/v2.metadata.json`)
  },
)

test('a write that may still be applied has an unknown outcome', async () => {
  const { storage, table } = await createTableAtVersion(1)
  const catalog = new DirectoryCatalog(
    overrideMethods(storage, { write: () => Promise.reject(new Error('timed out')) }),
    '/warehouse',
  )
  await expect(catalog.commit('db.t', table, table.metadata)).rejects.toThrow(UnknownOutcomeError)
})

test.each(['t', 'a.b.c', '../x.t', 'db.a/b', 'db.', '_geoberg.t'])('"%s" is rejected as a table name', async (name) => {
  await expect(createDirectoryContext().catalog.load(name)).rejects.toMatchObject({
    code: 'INVALID_TABLE_NAME',
    context: { table: name },
  })
})
