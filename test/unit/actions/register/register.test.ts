import { cpSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { registerTable } from '../../../../lib/actions/register/register.js'
import { syncTable } from '../../../../lib/actions/sync/sync.js'
import { query } from '../../../../lib/index.js'
import { LocalStorage } from '../../../../lib/storage/local.js'
import { corpus } from '../../../support/corpus.js'
import { createDirectoryContext } from '../../../support/iceberg.js'
import { ICEBERG_TABLES, readCorpusMetadata } from '../../../support/iceberg-corpus.js'
import { createTempDirectory } from '../../../support/temp-directory.js'
import { createUserManagedTable, listFiles, readColumnValues } from '../../../support/user-managed-table.js'

const createContext = (warehouse = createTempDirectory()) => createDirectoryContext(new LocalStorage(), warehouse)

describe.skipIf(!corpus)('the corpus', () => {
  test.each(Object.entries(ICEBERG_TABLES))('%s reads with %i rows', async (name, rows) => {
    const context = createContext()
    const before = listFiles(join(corpus, 'iceberg', name))
    const options = { metadataLocation: readCorpusMetadata(name), table: 'db.t' }
    expect(await registerTable(context, options)).toMatchObject({ changed: true, rows })
    let rowCount = 0
    for await (const _row of (await query(context, { table: 'db.t' })).rows()) rowCount++
    expect(rowCount).toBe(rows)
    expect(await syncTable(context, { table: 'db.t' })).toMatchObject({ changed: false, geometry: {} })
    expect((await registerTable(context, options)).changed).toBe(false)
    expect(listFiles(join(corpus, 'iceberg', name))).toEqual(before)
  })
})

async function createTableWithDeletes() {
  const table = await createUserManagedTable({ id: 'int' })
  await table.deleteAt(await table.append('SELECT range::INT AS id FROM range(4)'), [1])
  return { table, metadataLocation: `${table.directory}/metadata/v3.metadata.json` }
}

test('a table at its recorded location is registered unchanged', async () => {
  const { table, metadataLocation } = await createTableWithDeletes()
  const [context, before] = [createContext(), listFiles(table.directory)]
  expect(await registerTable(context, { metadataLocation, table: 'db.same' })).toMatchObject({ rows: 3, files: 1 })
  const { snapshots, location } = await table.readMetadata()
  expect((await context.catalog.load('db.same')).metadata).toMatchObject({ snapshots, location })
  expect(listFiles(table.directory)).toEqual(before)
})

test('a copy is read from its own files, deletes included, and a dry run writes nothing', async () => {
  const { table } = await createTableWithDeletes()
  const [context, copyDirectory] = [createContext(), createTempDirectory()]
  cpSync(table.directory, copyDirectory, { recursive: true })
  rmSync(table.directory, { recursive: true })
  const options = { metadataLocation: `${copyDirectory}/metadata/v3.metadata.json`, table: 'db.copy' }
  expect(await registerTable(context, { ...options, dryRun: true })).toMatchObject({ changed: true, rows: 3 })
  expect(listFiles(context.warehouse)).toEqual([])
  await registerTable(context, options)
  expect(await readColumnValues(context, 'db.copy', 'id')).toEqual([0, 2, 3])
  const { metadata } = await context.catalog.load('db.copy')
  expect([metadata.snapshots.length, metadata.properties['gc.enabled']]).toEqual([2, 'false'])
})

test('a table in a warehouse that has been moved is repaired in place', async () => {
  const { table } = await createTableWithDeletes()
  const context = createContext(join(createTempDirectory(), 'moved'))
  renameSync(table.context.warehouse, context.warehouse)
  await registerTable(context, {
    metadataLocation: `${context.warehouse}/db/t/metadata/v3.metadata.json`,
    table: 'db.t',
  })
  expect(await readColumnValues(context, 'db.t', 'id')).toEqual([0, 2, 3])
})

test('an incomplete copy, an existing name, a newer version and a wrong file are rejected', async () => {
  const { table, metadataLocation } = await createTableWithDeletes()
  const [context, copyDirectory] = [createContext(), createTempDirectory()]
  const expectRejection = (location) =>
    expect(registerTable(context, { metadataLocation: location, table: 'db.t' })).rejects
  cpSync(`${table.directory}/metadata`, `${copyDirectory}/metadata`, { recursive: true })
  await expectRejection(`${copyDirectory}/metadata/v3.metadata.json`).toMatchObject({
    code: 'FILE_NOT_FOUND',
    context: { file: expect.stringContaining(`${copyDirectory}/data/`) },
  })
  await expectRejection(`${table.directory}/data/1.parquet`).toMatchObject({
    code: 'CORRUPT_METADATA',
    context: { file: `${table.directory}/data/1.parquet` },
  })
  await expectRejection(table.directory).toMatchObject({ code: 'FILE_NOT_FOUND', context: { file: table.directory } })
  expect(await context.catalog.list()).toEqual([])
  await registerTable(context, { metadataLocation: `${table.directory}/metadata/v2.metadata.json`, table: 'db.t' })
  await expectRejection(metadataLocation).toMatchObject({
    code: 'TABLE_EXISTS',
    message: expect.stringMatching(/lacks the commit of/),
  })
  await expectRejection((await createTableWithDeletes()).metadataLocation).toMatchObject({
    code: 'TABLE_EXISTS',
    message: expect.stringMatching(/a different table/),
  })
})
