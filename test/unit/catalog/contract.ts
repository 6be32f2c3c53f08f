import { randomUUID } from 'node:crypto'
import { expect, test } from 'vitest'
import { ConflictError } from '../../../lib/common/errors.js'
import { setProperties } from '../../../lib/iceberg/metadata.js'
import { readMetadata, serializeMetadata } from '../../../lib/iceberg/metadata-file.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { commitWithRetry, updateTable } from '../../../lib/table/commit.js'
import { createMetadata } from '../../support/iceberg.js'

/** Defines the tests that every catalog must pass. `createContext` returns `{ catalog, storage }`. */
export function defineCatalogContract(createContext) {
  const createFixture = async () => {
    const { catalog, storage } = await createContext()
    const name = `db.t_${randomUUID().slice(0, 8)}`
    return { catalog, storage, name, metadata: createMetadata(catalog.getTableLocation(name)) }
  }

  test('a table exists once it is committed, at a metadata file that holds it', async () => {
    const { catalog, storage, name, metadata } = await createFixture()
    expect(await catalog.load(name)).toBeUndefined()
    const created = await catalog.commit(name, undefined, metadata)
    const loaded = await catalog.load(name)
    // A REST server sets the time, and may add empty lists.
    const { 'last-updated-ms': _, ...withoutTime } = metadata
    if (catalog.endpoint) expect(created.metadata).toMatchObject(withoutTime)
    const stored = catalog.endpoint ? created.metadata : metadata
    expect(loaded).toMatchObject({ name, metadata: stored, metadataLocation: created.metadataLocation })
    expect(await readMetadata(storage, created.metadataLocation)).toEqual(stored)
    expect(await catalog.list()).toContain(name)
  })

  test('only one of two creations succeeds', async () => {
    const { catalog, name, metadata } = await createFixture()
    await catalog.commit(name, undefined, metadata)
    await expect(catalog.commit(name, undefined, createMetadata(metadata.location))).rejects.toThrow(ConflictError)
    expect((await catalog.load(name)).metadata['table-uuid']).toBe(metadata['table-uuid'])
  })

  test('a commit on a stale base changes nothing, and a returned table is a valid base', async () => {
    const { catalog, name, metadata } = await createFixture()
    const base = await catalog.commit(name, undefined, metadata)
    await catalog.commit(name, base, setProperties(metadata, { first: '1' }))
    await expect(catalog.commit(name, base, setProperties(metadata, { second: '1' }))).rejects.toThrow(ConflictError)
    expect((await catalog.load(name)).metadata.properties).toEqual({ first: '1' })
  })

  test('when another writer commits between load and commit, both changes survive', async () => {
    const { catalog, storage, name, metadata } = await createFixture()
    await commitWithRetry({ catalog, storage }, name, () => metadata)
    let attempts = 0
    await updateTable({ catalog, storage }, name, async (table) => {
      if (++attempts === 1)
        await updateTable({ catalog, storage }, name, (other) => setProperties(other.metadata, { external: '1' }))
      return setProperties(table.metadata, { local: '1' })
    })
    expect(attempts).toBe(2)
    expect((await catalog.load(name)).metadata.properties).toEqual({ external: '1', local: '1' })
  })

  test('eight concurrent writers each count once', async () => {
    const { catalog, storage, name, metadata } = await createFixture()
    await commitWithRetry({ catalog, storage }, name, () => metadata)
    const incrementCount = (writer) =>
      updateTable({ catalog, storage }, name, (table) => {
        const count = `${Number(table.metadata.properties.count ?? 0) + 1}`
        const next = setProperties(table.metadata, { [writer]: 'done', count })
        // The REST specification has no requirement on properties, so there only a snapshot orders two commits.
        return catalog.endpoint ? writeSnapshot(storage, next, { operation: 'append' }) : next
      })
    await Promise.all([...'abcdefgh'].map(incrementCount))
    const final = (await catalog.load(name)).metadata
    expect(final.properties.count).toBe('8')
    expect(Object.keys(final.properties)).toHaveLength(9)
    expect(final['metadata-log']).toHaveLength(8)
  })

  test('a dropped table keeps its files and can be registered again, and a stale version cannot be dropped', async () => {
    const { catalog, storage, name, metadata } = await createFixture()
    const stale = await catalog.commit(name, undefined, metadata)
    const current = await catalog.commit(name, stale, setProperties(metadata, { a: '1' }))
    await storage.write(`${metadata.location}/data/a.parquet`, Buffer.from('rows'))
    await expect(catalog.drop(stale)).rejects.toThrow(ConflictError)
    const keptLocation = await catalog.drop(current)
    expect(await catalog.load(name)).toBeUndefined()
    expect(await catalog.list()).not.toContain(name)
    await expect(catalog.commit(name, current, metadata)).rejects.toThrow(ConflictError)
    expect(await storage.stat(`${metadata.location}/data/a.parquet`)).toBeDefined()
    await catalog.register(name, keptLocation)
    expect((await catalog.load(name)).metadata.properties).toEqual({ a: '1' })
  })

  test('a registered table loads and accepts commits, and its name cannot be registered again', async () => {
    const { catalog, storage, name, metadata } = await createFixture()
    const location = `${metadata.location}_elsewhere/metadata/00000-${randomUUID()}.metadata.json`
    await storage.write(location, serializeMetadata(metadata))
    await catalog.register(name, location)
    await expect(catalog.register(name, location)).rejects.toThrow(ConflictError)
    await updateTable({ catalog, storage }, name, (table) => setProperties(table.metadata, { a: '1' }))
    expect((await catalog.load(name)).metadata).toMatchObject({
      'table-uuid': metadata['table-uuid'],
      properties: { a: '1' },
    })
    expect(await readMetadata(storage, location)).toEqual(metadata)
  })
}
