import { expect, test } from 'vitest'
import { tagTable } from '../../../../lib/actions/tag/tag-table.js'
import { setProperties } from '../../../../lib/iceberg/metadata.js'
import { serializeMetadata } from '../../../../lib/iceberg/metadata-file.js'
import { GEOMETRY_TAG, getCurrentSchema, mapFieldsJson, setCurrentSchema } from '../../../../lib/iceberg/schema.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { overrideMethods, parseSchema } from '../../../support/iceberg.js'
import { createUserManagedTable, encodeWkbPoint, listFiles } from '../../../support/user-managed-table.js'

const runTagTable = (table, options, context = table.context) => tagTable(context, { table: table.name, ...options })
const readGeometryTags = async (table) =>
  getCurrentSchema(await table.readMetadata()).fields.map((field) => field.geometry)
/** Selects 5,000 valid points, with `outlier` as one value in the middle row group, which is not sampled. */
const selectPointsWith = (outlier) =>
  `SELECT if(range = 3000, ${outlier}, ${encodeWkbPoint(1, 2)}) AS geom FROM range(5000)`

async function createPlacesTable(options) {
  const table = await createUserManagedTable({ geom: 'binary', name: 'string', area: 'string' }, options)
  await table.append(
    `SELECT ${encodeWkbPoint(1, 2)} AS geom, 'Point Pleasant' AS name, 'POLYGON ((0 0, 1 0, 1 1, 0 0))' AS area`,
  )
  return table
}

/** Returns a context that records the data files that it reads and every location that it writes. */
function recordAccesses({ context }) {
  const accessed = []
  const wrapMethod =
    (method) =>
    (location, ...rest) => {
      if (method === 'write' || location.endsWith('.parquet')) accessed.push(location)
      return context.storage[method](location, ...rest)
    }
  return {
    accessed,
    context: {
      ...context,
      storage: overrideMethods(context.storage, { read: wrapMethod('read'), write: wrapMethod('write') }),
    },
  }
}

test.each([1, 2])('a v%i table is tagged in one commit that leaves all else as it was', async (formatVersion) => {
  const table = await createPlacesTable({ formatVersion, properties: { owner: 'them' } })
  await table.change((metadata) => ({
    ...metadata,
    vendor: { id: 2n ** 60n },
    refs: { ...metadata.refs, audit: { 'snapshot-id': metadata['current-snapshot-id'], type: 'tag' } },
    schemas: metadata.schemas.map((schema) => mapFieldsJson(schema, (field) => ({ ...field, doc: 'a comment' }))),
  }))
  const [files, { schemas, properties, 'metadata-log': log, 'last-updated-ms': _time, ...rest }] = [
    listFiles(table.directory),
    await table.readMetadata(),
  ]
  expect(await runTagTable(table)).toMatchObject({ changed: true, rows: 1, geometry: { geom: 'wkb', area: 'wkt' } })
  expect(await table.readMetadata()).toMatchObject({ ...rest, schemas, properties })
  expect((await table.readMetadata())['metadata-log']).toHaveLength(log.length + 1)
  expect(listFiles(table.directory)).toEqual([...files, 'metadata/v4.metadata.json'].sort())
  expect(await readGeometryTags(table)).toEqual(['wkb', undefined, 'wkt'])
})

test('an unchanged table costs no commit, no write and no data read', async () => {
  const table = await createPlacesTable()
  await runTagTable(table)
  const { accessed, context } = recordAccesses(table)
  for (let sync = 0; sync < 3; sync++) expect((await runTagTable(table, {}, context)).changed).toBe(false)
  expect(accessed).toEqual([])
})

test('one invalid value keeps the column untagged until its row is deleted', async () => {
  const table = await createUserManagedTable({ geom: 'binary' })
  const file = await table.append(selectPointsWith(`'junk'::BLOB`))
  const passedOver = [expect.stringMatching(/row 3000 of .*1\.parquet is not wkb/)]
  const warnings = []
  const context = { ...table.context, onWarning: (message) => warnings.push(String(message)) }
  for (let call = 0; call < 2; call++) await runTagTable(table, {}, context)
  expect(warnings).toEqual(Array(2).fill(expect.stringMatching(/row 3000.*setGeometry/)))
  expect(await runTagTable(table)).toMatchObject({ changed: false, passedOver })
  await expect(runTagTable(table, { geometry: { geom: 'wkb' } })).rejects.toMatchObject({
    code: 'INVALID_GEOMETRY',
    context: { column: 'geom', file: file.location, row: 3000 },
  })
  await table.append(`SELECT ${encodeWkbPoint(1, 2)} AS geom`)
  expect(await runTagTable(table)).toMatchObject({ changed: false, passedOver })
  await table.deleteAt(file, [3000])
  expect(await runTagTable(table)).toMatchObject({ geometry: { geom: 'wkb' }, passedOver: [] })
})

test('one EWKB value that the sample misses makes the column ewkb, with no single CRS', async () => {
  const table = await createUserManagedTable({ geom: 'binary' })
  await table.append(selectPointsWith(encodeWkbPoint(1, 2, 3857)))
  await runTagTable(table)
  expect(getGeometryColumns(await table.readMetadata())).toMatchObject([{ encoding: 'ewkb', crs: null }])
})

test.each([
  [encodeWkbPoint(5, 6), ['wkb']],
  [`'junk'::BLOB`, [undefined]],
])('rows that are committed before the commit are validated too (%#)', async (outlier, tags) => {
  const table = await createUserManagedTable({ geom: 'binary' })
  await table.append(`SELECT ${encodeWkbPoint(1, 2)} AS geom`)
  const { catalog } = table.context
  let committed
  const commit = async (...args) => {
    committed ??= table.append(selectPointsWith(outlier))
    await committed
    return catalog.commit(...args)
  }
  expect((await runTagTable(table, {}, { ...table.context, catalog: overrideMethods(catalog, { commit }) })).rows).toBe(
    5001,
  )
  expect(await readGeometryTags(table)).toEqual(tags)
})

test('a validation that passes its deadline resumes in the next call, and remembers what it has seen', async () => {
  const table = await createUserManagedTable({ geom: 'binary' })
  for (const outlier of [encodeWkbPoint(1, 2, 3857), encodeWkbPoint(1, 2), encodeWkbPoint(1, 2)])
    await table.append(selectPointsWith(outlier))
  for (const done of [1, 2]) {
    expect(await runTagTable(table, { deadline: 0 })).toMatchObject({ changed: false, pending: { done, total: 3 } })
  }
  const last = await runTagTable(table, { deadline: 0 })
  expect([last.pending, last.geometry]).toEqual([undefined, { geom: 'ewkb' }])
})

test('an erased tag is restored on the renamed column, not on the new one of its old name', async () => {
  const table = await createPlacesTable()
  await runTagTable(table, { geometry: { area: 'none' } })
  await table.change((metadata) =>
    setCurrentSchema(metadata, parseSchema({ shape: 'binary', name: 'string', area: 'string', geom: 'binary' })),
  )
  expect(await runTagTable(table)).toMatchObject({ changed: true, geometry: { shape: 'wkb' } })
  expect(await readGeometryTags(table)).toEqual(['wkb', undefined, undefined, undefined])
  expect((await runTagTable(table)).changed).toBe(false)
})

test('what a Havasu engine removes stays removed, and what it sets is kept', async () => {
  const table = await createPlacesTable()
  await runTagTable(table)
  const base = await table.context.catalog.load(table.name)
  const retagged = mapFieldsJson(base.metadata.schemas[0], (field) => ({
    ...field,
    [GEOMETRY_TAG]: field.id === 1 ? 'ewkb' : undefined,
  }))
  await table.context.catalog.commit(table.name, base, { ...base.metadata, schemas: [retagged] })
  expect((await runTagTable(table)).geometry).toEqual({ geom: 'ewkb' })
  await table.change()
  await runTagTable(table)
  expect(await readGeometryTags(table)).toEqual(['ewkb', undefined, undefined])
})

test('bounds that a Havasu table came with are maintained', async () => {
  const table = await createPlacesTable()
  await runTagTable(table, { havasuBounds: true })
  await table.change((metadata) => setProperties(metadata, { 'geoberg.havasu-bounds': undefined }))
  await runTagTable(table)
  await table.append(`SELECT ${encodeWkbPoint(7, 8)} AS geom`)
  await runTagTable(table)
  expect((await table.listLiveFiles()).data.map((file) => file.geometryBounds.get(1).xmin).sort()).toEqual([1, 7])
})

test('a v3 table never gets a Havasu tag or Havasu bounds', async () => {
  const table = await createPlacesTable({ formatVersion: 3 })
  expect((await runTagTable(table)).geometry).toEqual({ geom: 'wkb', area: 'wkt' })
  expect(Buffer.from(serializeMetadata(await table.readMetadata())).includes('havasu')).toBe(false)
  expect((await runTagTable(table)).changed).toBe(false)
  await expect(runTagTable(table, { havasuBounds: true })).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    context: { option: 'havasuBounds' },
  })
})

test('a dry run reports the tags and writes nothing', async () => {
  const table = await createPlacesTable()
  const files = listFiles(table.context.warehouse)
  expect(await runTagTable(table, { dryRun: true, havasuBounds: true })).toMatchObject({
    changed: true,
    geometry: { geom: 'wkb' },
  })
  expect(listFiles(table.context.warehouse)).toEqual(files)
})
