import { statSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { cluster, insert, query, validate } from '../../../../lib/index.js'
import { shredRows } from '../../../../lib/parquet/shred.js'
import { ParquetWriter } from '../../../../lib/parquet/writer.js'
import { setGeometryTag } from '../../../../lib/table/geometry-tags.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createFileEntry } from '../../../support/iceberg.js'
import { collectItems } from '../../../support/tables.js'
import { createUserManagedTable } from '../../../support/user-managed-table.js'

const RASTER = { type: 'struct', fields: [] }
const RASTER_IDS = '{__duckdb_field_id: 3}'
const BAND = `{pixel_type: 4, no_data: null::blob, data: encode(repeat(i::varchar, 8))}`
const RASTER_VALUE = `case when i % 7 > 0 then {width: i::int, crs_wkt: nullif('crs ' || i % 3, 'crs 0'),
  geo_reference: {scale_x: i / 3}, band_1: ${BAND}, bands: list_transform(range(i % 3), lambda n: ${BAND})} end`

/** Creates a table of `id`, the geometry `g`, and a column `payload` of the Iceberg type `type`. */
async function createOpaqueTable(type, formatVersion = 2) {
  const table = await createUserManagedTable({ id: 'int', g: 'binary', payload: 'int' }, { formatVersion })
  await table.change((metadata) => {
    const [schema] = metadata.schemas
    const fields = schema.fields.map((field) => (field.id === 3 ? { ...field, type } : field))
    const changed = { ...metadata, 'last-column-id': 10, schemas: [{ ...schema, fields }] }
    return setGeometryTag(changed, 2, { encoding: 'wkb' })
  })
  return table
}

let nextId = 0

async function appendFile(table, payload, { payloadIds = '3', options = '', rowCount = 50 } = {}) {
  const location = `${table.directory}/data/input-${nextId}.parquet`
  const select = `select i::int as id, st_aswkb(('POINT (' || i * 37 % 101 || ' ' || i % 89 || ')')::geometry) as g
    ${payload ? `, ${payload} as payload` : ''} from range(${nextId}, ${nextId + rowCount}) t(i)`
  nextId += rowCount
  const ids = `{id: 1, g: 2${payload && payloadIds ? `, payload: ${payloadIds}` : ''}}`
  await duckdb(`copy (${select}) to ${quoteSqlString(location)} (field_ids ${ids}${options})`)
  const entry = createFileEntry(location, { rows: rowCount, size: statSync(location).size })
  await table.snapshot({ operation: 'append', add: [entry] })
  return entry
}

const listLocations = async (table) => (await table.listLiveFiles()).data.map(({ location }) => location)

/** Reads each file on its own with DuckDB, and returns the non-null payloads by id. */
async function readPayloads(table) {
  const payloads = {}
  for (const location of await listLocations(table)) {
    const columns = await duckdb(`describe from read_parquet(${quoteSqlString(location)})`)
    if (!columns.some(({ column_name }) => column_name === 'payload')) continue
    const rows = await duckdb(`select id, payload::json::varchar as json from read_parquet(${quoteSqlString(location)})
      where payload is not null`)
    for (const { id, json } of rows) payloads[id] = json
  }
  return payloads
}

/** Returns the distinct Parquet schemas of `payload` among the table's files. */
async function readLayouts(table) {
  const layouts = new Set()
  for (const location of await listLocations(table)) {
    const elements = await duckdb(`select name, type, type_length, repetition_type, num_children, converted_type, scale,
      precision, field_id, nullif(logical_type, 'ListType()') from parquet_schema(${quoteSqlString(location)}) offset 3`)
    const end = elements.findIndex(({ field_id }) => Number(field_id) > 10)
    if (elements[0]?.name === 'payload') layouts.add(JSON.stringify(end < 0 ? elements : elements.slice(0, end)))
  }
  return layouts
}

const clusterTable = ({ context, name }, options) =>
  cluster(context, { table: name, bboxColumns: true, workers: 1, ...options })

async function expectLosslessCluster(table, options) {
  const [payloads, layouts, inputs] = [await readPayloads(table), await readLayouts(table), await listLocations(table)]
  expect(Object.keys(payloads).length).toBeGreaterThan(0)
  const result = await clusterTable(table, options)
  expect(result.rewritten.filesRead).toBe(inputs.length)
  expect(await readPayloads(table)).toEqual(payloads)
  expect(await readLayouts(table)).toEqual(layouts)
  expect((await validate(table.context, { table: table.name })).faults).toEqual([])
  const statisticIds = (await table.listLiveFiles()).data.flatMap(({ columnSizes, nanCounts }) => [
    ...columnSizes.keys(),
    ...(nanCounts?.keys() ?? []),
  ])
  expect(statisticIds.filter((id) => id >= 2 ** 30 && id < 2 ** 30 + 1000)).toEqual([])
  return result.rewritten
}

describe('a raster column', () => {
  test('keeps its values, also beside a file that predates the column', async () => {
    const table = await createOpaqueTable(RASTER)
    await appendFile(table, undefined)
    await appendFile(table, RASTER_VALUE, { payloadIds: RASTER_IDS })
    await appendFile(table, RASTER_VALUE, { payloadIds: RASTER_IDS })
    expect(await expectLosslessCluster(table)).toMatchObject({ groups: 1 })
    await expectLosslessCluster(table, { all: true })
  })

  test('keeps its values through a spill', async () => {
    const table = await createOpaqueTable(RASTER)
    await appendFile(table, RASTER_VALUE, { payloadIds: RASTER_IDS, rowCount: 20_000 })
    const options = { memoryBytes: 4 * 2 ** 20 }
    expect((await clusterTable(table, { ...options, dryRun: true })).plan.scatters).not.toEqual([])
    await expectLosslessCluster(table, options)
  })

  test('keeps its values inside a list', async () => {
    const table = await createOpaqueTable({ type: 'list', 'element-id': 4, 'element-required': false, element: RASTER })
    const payloadIds = '{__duckdb_field_id: 3, element: {__duckdb_field_id: 4}}'
    await appendFile(table, `list_transform(range(i % 4), lambda m: ${RASTER_VALUE})`, { payloadIds })
    await expectLosslessCluster(table)
  })

  test('loses only the deleted rows', async () => {
    const table = await createOpaqueTable(RASTER)
    const firstId = nextId
    const file = await appendFile(table, RASTER_VALUE, { payloadIds: RASTER_IDS })
    const { [firstId + 1]: _first, [firstId + 2]: _second, ...expected } = await readPayloads(table)
    await table.deleteAt(file, [1, 2])
    await clusterTable(table)
    expect(await readPayloads(table)).toEqual(expected)
  })

  test('whose group has no columns fails validate', async () => {
    const table = await createOpaqueTable(RASTER)
    const schema = { kind: 'struct', fields: [{ id: 2, name: 'g', required: false, type: { kind: 'binary' } }] }
    const chunks = []
    const writer = new ParquetWriter({ write: async (bytes) => void chunks.push(Buffer.from(bytes)) }, schema)
    await writer.writeRowGroup(shredRows(schema, [{ g: null }]))
    // The writer rejects an empty group, so it is added just before the footer is written.
    schema.fields.push({ id: 3, name: 'payload', required: false, type: { kind: 'struct', fields: [] } })
    const { size } = await writer.close()
    const location = `${table.directory}/data/empty-group.parquet`
    writeFileSync(location, Buffer.concat(chunks))
    await table.snapshot({ operation: 'append', add: [createFileEntry(location, { rows: 1, size })] })
    expect((await validate(table.context, { table: table.name })).faults).toMatchObject([
      { kind: 'unreadable-file', message: expect.stringContaining('has a Parquet group without columns') },
    ])
  })

  test('is omitted from a query with a warning', async () => {
    const table = await createOpaqueTable(RASTER)
    await appendFile(table, RASTER_VALUE, { payloadIds: RASTER_IDS })
    const warnings = []
    const context = { ...table.context, onWarning: (message) => warnings.push(String(message)) }
    const [row] = await collectItems((await query(context, { table: table.name })).rows())
    expect(Object.keys(row)).toEqual(['id', 'g'])
    expect(warnings).toEqual([expect.stringContaining('Leaving out payload')])
  })
})

test('variants keep their values and shredding, in one file group per layout', async () => {
  const table = await createOpaqueTable('variant', 3)
  const object = `{a: i::int, b: [i::varchar, 'x'], c: (i / 4)::decimal(20, 2), d: (i % 100)::tinyint}::variant`
  const mixed = `case i % 4 when 0 then ${object} when 1 then i::varchar::variant when 2 then i::int::variant end`
  const shred = (type) => ({ options: `, shredding {payload: '${type}'}` })
  await appendFile(table, mixed, shred('struct(a int, b varchar[], c decimal(20, 2), d tinyint)'))
  await appendFile(table, mixed, shred('varchar'))
  await appendFile(table, mixed, shred('int'))
  await appendFile(table, mixed, shred('varchar'))
  expect(await expectLosslessCluster(table)).toMatchObject({ groups: 3 })
  expect((await clusterTable(table)).rewritten).toBeUndefined()
})

test.each([
  [
    'a raster that is not a group',
    RASTER,
    `'x'::blob`,
    '3',
    /payload of .* has the type binary, expected a Parquet group/,
  ],
  ['a column without a field id', 'int', 'i::int', '', /Column payload of .* has no field id/],
  [
    'a struct member without a field id',
    { type: 'struct', fields: [{ id: 4, name: 'a', required: false, type: 'int' }] },
    '{a: i::int}',
    RASTER_IDS,
    /Column payload.a of .* has no field id/,
  ],
])('cluster rejects %s and keeps the file', async (_, type, payload, payloadIds, message) => {
  const table = await createOpaqueTable(type)
  const { location } = await appendFile(table, payload, { payloadIds })
  await expect(clusterTable(table)).rejects.toThrow(message)
  expect(await listLocations(table)).toEqual([location])
})

test.each([
  [RASTER, 2],
  ['variant', 3],
])('insert omits a column of the type %j, and cluster rewrites its file', async (type, formatVersion) => {
  const table = await createOpaqueTable(type, formatVersion)
  await insert(table.context, { table: table.name, rows: [{ id: 1, g: 'POINT (1 2)' }] })
  await clusterTable(table, { all: true })
  const [location] = await listLocations(table)
  expect(await duckdb(`select id from read_parquet(${quoteSqlString(location)})`)).toEqual([{ id: 1 }])
})
