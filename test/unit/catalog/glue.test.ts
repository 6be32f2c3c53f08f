import { GlueClient } from '@aws-sdk/client-glue'
import { describe, expect, it } from 'vitest'
import { GlueCatalog } from '../../../lib/catalog/glue.js'
import { ConflictError, UnknownOutcomeError } from '../../../lib/common/errors.js'
import { createTableMetadata, setProperties } from '../../../lib/iceberg/metadata.js'
import { assignFieldIds, getCurrentSchema, setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { getClientSettings } from '../../../lib/storage/aws.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { commitWithRetry, updateTable } from '../../../lib/table/commit.js'
import { parseGlueType } from '../../../lib/types/glue.js'
import { createConnectionError, createStrictGlue } from '../../support/stub-aws.js'
import { defineCatalogContract } from './contract.js'

function createGlueContext(warehouse = 's3://warehouse') {
  const glue = createStrictGlue()
  const storage = new MemoryStorage()
  const client = new GlueClient({ ...getClientSettings(), ...glue.settings, maxAttempts: 2 })
  return { glue, storage, catalog: new GlueCatalog(storage, warehouse, client) }
}

const COLUMNS = 'id:bigint,price:decimal(9,2),tags:map<string,array<struct<a:timestamp>>>'

async function createContextWithTable() {
  const context = createGlueContext()
  const schema = assignFieldIds(parseGlueType(`struct<${COLUMNS}>`))
  const { table } = await commitWithRetry(context, 'db.t', () =>
    createTableMetadata({ location: 's3://warehouse/db/t', schema }),
  )
  return { ...context, table, getEntry: () => context.glue.tables.get('db.t') }
}

const setProperty = (context, key) =>
  updateTable(context, 'db.t', ({ metadata }) => setProperties(metadata, { [key]: '1' }))

describe('the catalog contract', () => defineCatalogContract(createGlueContext))

it('describes a new table as Iceberg engines do, and creates its database', async () => {
  const { getEntry, table } = await createContextWithTable()
  expect(getEntry()).toMatchObject({
    TableType: 'EXTERNAL_TABLE',
    Parameters: { table_type: 'ICEBERG', metadata_location: table.metadataLocation },
  })
  expect(table.metadataLocation).toMatch(/^s3:\/\/warehouse\/db\/t\/metadata\/00000-.*\.metadata\.json$/)
  expect(
    getEntry()
      .StorageDescriptor.Columns.map(({ Name, Type }) => `${Name}:${Type}`)
      .join(),
  ).toBe(COLUMNS)
})

it('keeps descriptions, comments and external parameters, and archives no version', async () => {
  const context = await createContextWithTable()
  const { getEntry, glue, table } = context
  Object.assign(getEntry(), { Description: 'Trips', Owner: 'fleet', Retention: 7 })
  getEntry().Parameters.steward = 'data team'
  getEntry().StorageDescriptor.AdditionalLocations = ['s3://more']
  const [id] = getEntry().StorageDescriptor.Columns
  Object.assign(id, { Comment: 'The key', Parameters: { ...id.Parameters, pii: 'no' } })

  await updateTable(context, 'db.t', ({ metadata }) => {
    const [first, ...rest] = getCurrentSchema(metadata).fields
    return setCurrentSchema(metadata, { kind: 'struct', fields: [{ ...first, name: 'renamed' }, ...rest] })
  })
  expect(getEntry()).toMatchObject({
    Description: 'Trips',
    Owner: 'fleet',
    Retention: 7,
    Parameters: { steward: 'data team', previous_metadata_location: table.metadataLocation },
    StorageDescriptor: { AdditionalLocations: ['s3://more'] },
  })
  expect(getEntry().StorageDescriptor.Columns[0]).toMatchObject({
    Name: 'renamed',
    Comment: 'The key',
    Parameters: { pii: 'no' },
  })
  expect(glue.requests.at(-1).input).toMatchObject({ VersionId: '0', SkipArchive: true })
})

it('keeps a description that is edited in the middle of a commit', async () => {
  const context = await createContextWithTable()
  const { operations } = context.glue
  const update = operations.UpdateTable
  operations.UpdateTable = (input) => {
    operations.UpdateTable = update
    Object.assign(context.getEntry(), { Description: 'Just now', VersionId: '1' })
    return update(input)
  }
  await setProperty(context, 'local')
  expect(context.getEntry()).toMatchObject({ Description: 'Just now', VersionId: '2' })
})

it.each([
  ['at once', false],
  ['after another writer has committed on top', true],
])('recognizes its commit when the response is lost and the retry conflicts, %s', async (_, hasLaterCommit) => {
  const context = await createContextWithTable()
  const { operations } = context.glue
  const update = operations.UpdateTable
  operations.UpdateTable = async (input) => {
    operations.UpdateTable = update
    update(input)
    if (hasLaterCommit) await setProperty(context, 'external')
    throw createConnectionError()
  }
  const { changed, table } = await setProperty(context, 'local')
  expect(changed).toBe(true)
  expect(context.getEntry().VersionId).toBe(hasLaterCommit ? '2' : '1')
  expect(await context.storage.stat(table.metadataLocation)).toBeDefined()
})

it('reports an unknown outcome after a server error, and keeps the file', async () => {
  const context = await createContextWithTable()
  const { glue, storage } = context
  glue.operations.UpdateTable = () => glue.failure('InternalServiceException', 500)
  await expect(setProperty(context, 'local')).rejects.toThrow(UnknownOutcomeError)
  const sent = glue.requests.find(({ operation }) => operation === 'UpdateTable').input.TableInput
  expect(await storage.stat(sent.Parameters.metadata_location)).toBeDefined()
})

it('does not commit onto a table that was dropped and recreated', async () => {
  const { catalog, glue, table } = await createContextWithTable()
  glue.tables.delete('db.t')
  await catalog.commit('db.t', undefined, table.metadata)
  await expect(catalog.commit('db.t', table, table.metadata)).rejects.toThrow(ConflictError)
})

it('never writes onto a crawled table', async () => {
  const { catalog, glue, table } = await createContextWithTable()
  const crawled = { Name: 'raw', DatabaseName: 'db', VersionId: '3' }
  glue.tables.set('db.raw', crawled)
  await expect(catalog.load('db.raw')).rejects.toMatchObject({
    code: 'WRONG_TABLE_KIND',
    context: { table: 'db.raw' },
    message: expect.stringMatching(/glue:db\.raw/),
  })
  await expect(catalog.commit('db.raw', undefined, table.metadata)).rejects.toThrow(ConflictError)
  expect(glue.tables.get('db.raw')).toBe(crawled)
})

it('lists Iceberg tables over every page of databases and tables', async () => {
  const { catalog, glue, table } = await createContextWithTable()
  const names = ['a.t', 'b.t', 'c.t1', 'c.t2', 'c.t3']
  for (const name of names) await catalog.register(name, table.metadataLocation)
  glue.tables.set('c.raw', { Name: 'raw', DatabaseName: 'c' })
  expect(await catalog.list()).toEqual([...names, 'db.t'])
})

it('rejects a warehouse on the local disk, and a name that Glue would change', () => {
  expect(() => createGlueContext('/tmp/warehouse').catalog.getTableLocation('db.t')).toThrow(
    expect.objectContaining({ code: 'INVALID_LOCATION' }),
  )
  expect(() => createGlueContext().catalog.getTableLocation('db.Trips')).toThrow(
    expect.objectContaining({ code: 'INVALID_TABLE_NAME', message: expect.stringMatching(/db\.trips/) }),
  )
})

it("fits column names to Glue's model and types to Athena's", async () => {
  const context = createGlueContext()
  const createField = (name, type = { kind: 'string' }) => ({ name, required: false, type })
  const fields = [
    createField('line\nbreak'),
    createField('line_break'),
    createField('é'.repeat(200)),
    createField('tags', { kind: 'struct', fields: [createField('a:b,<c>')] }),
    createField('geom', { kind: 'geometry' }),
    createField('seen', { kind: 'timestamp', unit: 'ns', utc: true }),
  ]
  const schema = assignFieldIds({ kind: 'struct', fields })
  await commitWithRetry(context, 'db.t', () =>
    createTableMetadata({ location: 's3://warehouse/db/t', schema, formatVersion: 3 }),
  )
  const { Columns } = context.glue.tables.get('db.t').StorageDescriptor
  expect(Columns.map(({ Name, Type }) => `${Name} ${Type}`)).toEqual([
    'line_break string',
    'line_break_2 string',
    `${'é'.repeat(126)}_3 string`,
    'tags struct<a_b__c_:string>',
    'geom binary',
    'seen timestamp',
  ])
})
