import { rmSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { loadTable } from '../../../../lib/catalog/catalog.js'
import { getNameMapping } from '../../../../lib/iceberg/name-mapping.js'
import { getCurrentSchema, setCurrentSchema } from '../../../../lib/iceberg/schema.js'
import { cluster, query } from '../../../../lib/index.js'
import { formatType } from '../../../../lib/types/glue-printer.js'
import { createPoints, createSourceFixture, TABLE } from '../../../support/source-fixture.js'
import { commitAsExternalWriter } from '../../../support/user-managed-table.js'
import { ExternalWriter } from '../../../system/model/external-writer.js'
import { encodeParquet } from '../../../system/model/source-model.js'

/** Writes a file of one row with `id`, and `value` in the column `v`. */
const writeValue = (fixture, id, value) => fixture.writeParquet(`${id}.parquet`, createPoints(id, 1, `, ${value} AS v`))

async function createSource(...values) {
  const fixture = await createSourceFixture()
  for (const [id, value] of values.entries()) await writeValue(fixture, id, value)
  return fixture
}

/** Migrates a file with the first of `values`, and syncs one for each of the others. */
async function ingestInTurn([first, ...others], options = {}) {
  const fixture = await createSource(first)
  await fixture.migrate(options)
  for (const [index, value] of others.entries()) {
    await writeValue(fixture, index + 1, value)
    await fixture.sync()
  }
  return fixture
}

async function readColumn(fixture, name = 'v') {
  const rows = []
  for await (const row of (await query(fixture.context, { table: TABLE })).rows()) rows.push(row)
  return rows.sort((a, b) => a.id - b.id).map((row) => row[name])
}

const getField = async (fixture, name = 'v') =>
  getCurrentSchema(await fixture.readMetadata()).fields.find((field) => field.name === name)

async function expectColumn(fixture, type, values) {
  expect([formatType((await getField(fixture)).type), await readColumn(fixture)]).toEqual([type, values])
}

const LARGE = 2n ** 53n + 1n

/** Two values, and the type and values of their column, whatever the order in which they arrive. */
const UNIFIED = [
  ['3', '1.5::DOUBLE', 'double', [3, 1.5]],
  [`${LARGE}`, '1.5::DOUBLE', 'string', [`${LARGE}`, '1.5']],
  ['3', `'nan'::DOUBLE`, 'double', [3, Number.NaN]],
  ['16777217', '0.5::FLOAT', 'double', [16777217, 0.5]],
  ['7', `'007'`, 'string', ['7', '007']],
  ['0.1::FLOAT', `'x'`, 'string', ['0.1', 'x']],
  ['true', '2', 'string', ['true', '2']],
  [`DATE '2020-01-02'`, `'soon'`, 'string', ['2020-01-02', 'soon']],
  [`'00000000-0000-0000-0000-0000000000ff'::UUID`, `'x'`, 'string', ['00000000-0000-0000-0000-0000000000ff', 'x']],
  [
    `TIMESTAMP '2020-01-01'`,
    `TIMESTAMPTZ '2020-01-01 00:00:00+00'`,
    'string',
    ['2020-01-01T00:00:00', '2020-01-01T00:00:00+00:00'],
  ],
  ['NULL::DOUBLE', `'12'`, 'string', [null, '12']],
  ['NULL::VARCHAR', '12', 'int', [null, 12]],
  ['NULL::DOUBLE', '[1, NULL]', 'array<int>', [null, [1, null]]],
  ['NULL::INT[]', '{a: 1}', 'struct<a:int>', [null, { a: 1 }]],
  ['NULL::STRUCT(a INT)', '2', 'int', [null, 2]],
  ['[1, NULL]', '[2.5::DOUBLE]', 'array<double>', [[1, null], [2.5]]],
  [
    '{a: 1, b: 2}',
    `{a: 'x', b: 3}`,
    'struct<a:string,b:int>',
    [
      { a: '1', b: 2 },
      { a: 'x', b: 3 },
    ],
  ],
  ['[{a: NULL::INT}]', `[{a: ['x']}]`, 'array<struct<a:array<string>>>', [[{ a: null }], [{ a: ['x'] }]]],
]

describe.each(UNIFIED)('%s with %s', (first, second, type, values) => {
  it('is unified by migrate', async () => {
    const fixture = await createSource(first, second)
    await fixture.migrate()
    await expectColumn(fixture, type, values)
  })

  it('is unified by sync, in either order', async () => {
    await expectColumn(await ingestInTurn([first, second]), type, values)
    const fixture = await ingestInTurn([second, first])
    await expectColumn(fixture, type, values.toReversed())
    expect((await fixture.sync()).changed).toBe(false)
  })
})

describe('a new table', () => {
  it.each([
    [['3', '4', '5::DOUBLE'], 'int', '3,4,5', 1],
    [['3', '4::DOUBLE', '5::DOUBLE'], 'double', '3,4,5', 1],
    [[`${LARGE}`, '4::DOUBLE', '5::DOUBLE'], 'bigint', `${LARGE},4,5`, 2],
    [['1234.5::DECIMAL(5, 1)', '1.25::DECIMAL(5, 2)'], 'decimal(6,2)', '1234.50,1.25', 1],
    [['7', '1.25::DECIMAL(5, 2)'], 'decimal(12,2)', '7.00,1.25', 1],
    [[`'1${'0'.repeat(37)}'::DECIMAL(38, 0)`, '0.25::DECIMAL(38, 2)'], 'string', `1${'0'.repeat(37)},0.25`, 2],
    [[`'é'`, `'\\xC3\\xA9'::BLOB`], 'string', 'é,é', 1],
  ])('of %j has the type %s', async (values, type, expected, convertedCount) => {
    const fixture = await createSource(...values)
    expect((await fixture.migrate()).intake.converted).toBe(convertedCount)
    expect(formatType((await getField(fixture)).type)).toBe(type)
    expect((await readColumn(fixture)).join()).toBe(expected)
  })

  it('finds geometry in a column that is an all-null double in another file', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', 'SELECT 0 AS id, NULL::DOUBLE AS geom')
    await fixture.writeParquet('b.parquet', createPoints(1, 1))
    expect(await fixture.migrate()).toMatchObject({ rows: 2, geometry: { geom: 'wkt' } })
    await fixture.writeParquet('c.parquet', 'SELECT 2 AS id, NULL::INT AS geom')
    expect(await fixture.sync()).toMatchObject({ rows: 3, geometry: { geom: 'wkt' } })
  })

  it('keeps intervals as ISO 8601 text', async () => {
    const fixture = await createSource(`INTERVAL '14 months 3 days 1.5 seconds'`)
    await fixture.migrate()
    await expectColumn(fixture, 'string', ['P14M3DT1.5S'])
  })

  it('keeps bytes that are not text', async () => {
    const fixture = await createSource(`'a'`, `'\\xFF'::BLOB`)
    await fixture.migrate()
    expect((await readColumn(fixture)).map((bytes) => [...bytes])).toEqual([[97], [255]])
  })

  it('rejects a cast to string of bytes that are not text', async () => {
    const fixture = await createSource(`'a'::BLOB`, `'\\xFF'::BLOB`)
    await expect(fixture.migrate({ casts: { v: 'string' } })).rejects.toMatchObject({
      code: 'LOSSY_CONVERSION',
      context: { column: 'v' },
    })
  })

  it('rejects a list with a struct, naming both files and a fix that works', async () => {
    const fixture = await createSource('[1]', '{a: 1}')
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringMatching(/0\.parquet but .* in .*1\.parquet.*excludeColumns: \["v"\]/s),
    })
    expect(await fixture.migrate({ excludeColumns: ['v'] })).toMatchObject({ rows: 2 })
  })
})

describe.each([false, true])('a later sync (clustered: %s)', (isClustered) => {
  it('casts only the new file where that loses nothing', async () => {
    const fixture = await ingestInTurn(['3'], { cluster: isClustered })
    const [field, files] = [await getField(fixture), await fixture.listDataFiles()]
    await writeValue(fixture, 1, '4::DOUBLE')
    expect((await fixture.sync()).intake).toMatchObject({ converted: 1, borrowed: 0 })
    expect(await fixture.listDataFiles()).toEqual(expect.arrayContaining(files))
    await writeValue(fixture, 2, '5e10::DOUBLE')
    expect((await fixture.sync()).intake).toMatchObject({ converted: 1, borrowed: 0 })
    expect((await getField(fixture)).id).toBe(field.id)
    await expectColumn(fixture, 'bigint', [3n, 4n, 50_000_000_000n])
  })

  it('rewrites from the source, and keeps the ids and order of the other columns', async () => {
    const fixture = await ingestInTurn(['3', '4::DOUBLE'], { cluster: isClustered })
    const before = await fixture.readFields()
    await writeValue(fixture, 2, `'many'`)
    await expect(fixture.sync({ convert: false })).rejects.toMatchObject({ code: 'CONVERSION_REQUIRED' })
    expect(await fixture.sync()).toMatchObject({ rows: 3, intake: { added: 1, changed: 0 } })
    await expectColumn(fixture, 'string', ['3', '4', 'many'])
    const omitRetyped = (fields) => fields.map((field) => (field.name === 'v' ? 'v' : field))
    expect(omitRetyped(await fixture.readFields())).toEqual(omitRetyped(before))
    rmSync(fixture.createPath('0.parquet'))
    await fixture.sync()
    await cluster(fixture.context, { table: TABLE, workers: 1 })
    await expectColumn(fixture, 'string', ['4', 'many'])
  })

  it('keeps the name that an external writer has given the column', async () => {
    const fixture = await ingestInTurn(['3'], { cluster: isClustered })
    await commitAsExternalWriter(fixture.context, TABLE, (metadata) => {
      const fields = getCurrentSchema(metadata).fields.map((field) =>
        field.name === 'v' ? { ...field, name: 'floors', doc: 'Above ground' } : field,
      )
      return setCurrentSchema(metadata, { kind: 'struct', fields })
    })
    await writeValue(fixture, 1, '1.5::DOUBLE')
    await fixture.sync()
    expect(await getField(fixture, 'floors')).toMatchObject({ doc: 'Above ground' })
    expect(await readColumn(fixture, 'floors')).toEqual([3, 1.5])
  })
})

it('rewrites the earlier files of a float column that becomes a double', async () => {
  const fixture = await ingestInTurn(['0.5::FLOAT', '0.1::DOUBLE'], { cluster: true })
  await expectColumn(fixture, 'double', [0.5, 0.1])
  expect(await fixture.readRows('id, typeof(v) AS type')).toMatchObject([{ type: 'DOUBLE' }, { type: 'DOUBLE' }])
})

it('gives an all-null column a type without rewriting clustered files', async () => {
  const fixture = await ingestInTurn(['NULL::VARCHAR'], { cluster: true })
  await writeValue(fixture, 1, '5')
  expect((await fixture.sync()).intake).toMatchObject({ converted: 1 })
  await cluster(fixture.context, { table: TABLE, workers: 1 })
  await expectColumn(fixture, 'int', [null, 5])
})

describe('a rewrite after the changes of an external writer', () => {
  const createWriter = async ({ storage, context }) =>
    new ExternalWriter(storage, context.catalog, await loadTable(context.catalog, TABLE))
  const appendRow = async (fixture) => (await createWriter(fixture)).append([{ id: 9, geom: 'POINT (9 9)', v: 9 }])
  const deleteRow = async (fixture) => {
    const [file] = (await fixture.listDataFiles()).sort((a, b) => a.location.localeCompare(b.location))
    await (await createWriter(fixture)).deleteByPosition(file, { position: 0n })
  }

  it.each([
    ['an append', appendRow, [3, 4, 9]],
    ['a delete', deleteRow, [4]],
    ['an equality delete', async (fixture) => (await createWriter(fixture)).deleteByEquality({ id: 0 }), [4]],
    [
      'a delete that clustering has applied',
      async (fixture) => {
        await deleteRow(fixture)
        await cluster(fixture.context, { table: TABLE, workers: 1 })
      },
      [4],
    ],
  ])('stops after %s, and changes nothing', async (_name, change, expected) => {
    const fixture = await ingestInTurn(['3', '4'])
    await change(fixture)
    await writeValue(fixture, 2, `'many'`)
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'SYNC_STOPPED', context: { column: 'v' } })
    await expectColumn(fixture, 'int', expected)
    await fixture.sync({ excludeColumns: ['v'] })
    await expectColumn(fixture, 'int', expected.toSpliced(expected.indexOf(4) + 1, 0, null))
  })

  it('stops if rows are appended while it runs', async () => {
    const fixture = await ingestInTurn(['3'])
    await writeValue(fixture, 1, `'many'`)
    fixture.storage.before = async (method, location) => {
      if (method !== 'write' || !location.includes('_geoberg')) return
      fixture.storage.before = async () => {}
      await appendRow(fixture)
    }
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'SYNC_STOPPED' })
    await expectColumn(fixture, 'int', [3, 9])
  })
})

describe('casts', () => {
  it('apply to nested fields, and to later files', async () => {
    const fixture = await ingestInTurn([`{a: ['007']}`, '{a: [8::DOUBLE]}'], { casts: { 'V.a.element': 'bigint' } })
    await expectColumn(fixture, 'struct<a:array<bigint>>', [{ a: [7n] }, { a: [8n] }])
  })

  it('change an existing column without a new file, once', async () => {
    const fixture = await ingestInTurn(['3'])
    await fixture.sync({ casts: { v: 'string' } })
    await expectColumn(fixture, 'string', ['3'])
    expect((await fixture.sync()).changed).toBe(false)
    const { id } = await getField(fixture)
    await fixture.sync({ rebuild: true })
    expect((await getField(fixture)).id).toBe(id)
  })

  it.each([
    ['1.5::DOUBLE', { v: 'int' }, 'LOSSY_CONVERSION'],
    ['0.1::DOUBLE', { v: 'float' }, 'LOSSY_CONVERSION'],
    ['1234.5::DECIMAL(9, 1)', { v: 'decimal(4,1)' }, 'LOSSY_CONVERSION'],
    ['5000000000', { v: 'int' }, 'INVALID_VALUE'],
    ['[1]', { v: 'string' }, 'SCHEMA_MISMATCH'],
    ['1', { v: 'array<int>' }, 'INVALID_OPTION'],
    ['1', { geom: 'binary' }, 'INVALID_OPTION'],
    ['1', { w: 'int' }, 'COLUMN_NOT_FOUND'],
  ])('reject %s with %j', async (value, casts, code) => {
    const fixture = await createSource(value)
    await expect(fixture.migrate({ casts })).rejects.toMatchObject({ code, context: { column: Object.keys(casts)[0] } })
    expect(await fixture.context.catalog.load(TABLE)).toBeUndefined()
  })
})

describe('excludeColumns', () => {
  it('leaves out columns and struct members, in later files too', async () => {
    const value = '{a: 1, secret: 2} AS v, [{b: 1}] AS w, 0'
    const fixture = await createSourceFixture()
    const options = { excludeColumns: ['v.secret', 'w.element.b', 'Z'] }
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, ${value} AS z`))
    await fixture.migrate(options)
    await fixture.writeParquet('b.parquet', createPoints(1, 1, `, ${value} AS z`))
    await fixture.sync()
    await expectColumn(fixture, 'struct<a:int>', [{ a: 1 }, { a: 1 }])
    expect(JSON.stringify([await fixture.readFields(), Object.keys((await fixture.readRows())[0])])).not.toMatch(
      /"[wz]"/,
    )
  })

  it('drops an existing column in a rebuild', async () => {
    const fixture = await ingestInTurn(['3'])
    await fixture.sync({ excludeColumns: ['v'], rebuild: true })
    expect(await getField(fixture)).toBeUndefined()
  })

  it('rejects a column that no file has', async () => {
    await expect((await createSource('1')).migrate({ excludeColumns: ['w'] })).rejects.toMatchObject({
      code: 'COLUMN_NOT_FOUND',
    })
  })
})

describe('names that differ only by case', () => {
  async function writeTexts(fixture, id, texts) {
    const createField = (name, kind) => ({ name, required: false, type: { kind, bits: 32, signed: true } })
    const row = { geom: 'POINT (1 2)', ...texts }
    const fields = [createField('id', 'int'), ...Object.keys(row).map((name) => createField(name, 'string'))]
    fixture.writeBytes(`${id}.parquet`, await encodeParquet({ kind: 'struct', fields }, [{ id, ...row }]))
  }

  it('stay apart in later files, in any order, and after a rebuild', async () => {
    const fixture = await createSourceFixture()
    await writeTexts(fixture, 0, { fixme: 'a' })
    await fixture.migrate()
    for (const [index, texts] of [{ FIXME: 'B', fixme: 'b' }, { FIXME: 'C' }, { fixme: 'd' }].entries()) {
      await writeTexts(fixture, index + 1, texts)
      await fixture.sync()
    }
    for (const options of [{}, { rebuild: true }]) {
      await fixture.sync(options)
      expect(await readColumn(fixture, 'fixme')).toEqual(['a', 'b', null, 'd'])
      expect(await readColumn(fixture, 'FIXME_2')).toEqual([null, 'B', 'C', null])
    }
    expect(getNameMapping(await fixture.readMetadata()).flatMap(({ names }) => names)).not.toContain('FIXME')
  })

  it('get a suffix that no other column has, and can be excluded one by one', async () => {
    const fixture = await createSourceFixture()
    await writeTexts(fixture, 0, { ab: '1', AB: '2', Ab: '3', ab_2: '4' })
    await fixture.migrate({ excludeColumns: ['Ab'] })
    expect((await fixture.readRows())[0]).toMatchObject({ ab: '1', AB_3: '2', ab_2: '4' })
    expect(await getField(fixture, 'Ab_4')).toBeUndefined()
  })
})
