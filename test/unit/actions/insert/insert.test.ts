import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { JsonSplitter } from '../../../../lib/data/text/json/json-splitter.js'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { insert, query, setGeometry, validate } from '../../../../lib/index.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { setTableSettings } from '../../../../lib/table/properties.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { collectItems, createTable } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const table = 'db.t'
const createPoint = (x, y) => ({ type: 'Point', coordinates: [x, y] })
const createFeature = (geometry, properties, rest) => ({ type: 'Feature', geometry, properties, ...rest })

/** Returns the expected shape of an error with `code` and `context`, whose message contains `text`. */
const buildExpectedError = (code, context = {}, text = '') => ({
  code,
  context,
  message: expect.stringContaining(text),
})

async function createFixture(columns = 'id:bigint,name:string,g:binary', options = { geometry: { g: 'wkb' } }) {
  const context = await connect({ warehouse: createTempDirectory() })
  await createTable(context, table, columns, options)
  const listFiles = async () =>
    (await listLiveFiles(context.storage, (await context.catalog.load(table)).metadata)).data
  return {
    context,
    listFiles,
    insert: (options) => insert(context, { table, ...options }),
    insertText(text, options = {}) {
      const file = join(createTempDirectory(), 'input.json')
      writeFileSync(file, text)
      return insert(context, { table, file, ...options })
    },
    readRows: async (options = {}) => collectItems((await query(context, { table, ...options })).rows()),
    selectStored: async (select) =>
      duckdb(
        `select ${select} from read_parquet([${(await listFiles()).map((file) => quoteSqlString(file.location))}])`,
      ),
  }
}

describe('geometry', () => {
  const POINT_WKB = '0101000000000000000000F03F0000000000000040'
  const forms = [
    createPoint(1, 2),
    'point (1 2)',
    'SRID=4326;POINT(1 2)',
    JSON.stringify(createPoint(1, 2)),
    POINT_WKB,
    Buffer.from(POINT_WKB, 'hex'),
  ]

  test.each([
    ['wkb', 'binary', 'hex(g)', POINT_WKB],
    ['ewkb', 'binary', 'hex(g)', '0101000020E6100000000000000000F03F0000000000000040'],
    ['wkt', 'string', 'g', 'POINT (1 2)'],
    ['geojson', 'string', 'g', '{"type":"Point","coordinates":[1,2]}'],
  ])('of every form is written as %s', async (encoding, type, select, expected) => {
    const fixture = await createFixture(`g:${type}`, { geometry: { g: { encoding, crs: 'EPSG:4326' } } })

    await fixture.insert({ rows: forms.map((g) => ({ g })) })

    const stored = await fixture.selectStored(`${select.replace('(g)', '(g::blob)')} as value`)
    expect(stored).toEqual(forms.map(() => ({ value: expected })))
  })

  test.each([
    'Point Pleasant',
    '',
    'POINT (1 2) trailing',
    { type: 'Point' },
    { type: 'LineString', coordinates: [[1, 2]] },
    7,
  ])('%j is rejected, and nothing is committed or left behind', async (g) => {
    const fixture = await createFixture()
    const rows = [...Array.from({ length: g === 7 ? 50_001 : 1 }, () => ({ g: createPoint(0, 0) })), { g }]

    await expect(fixture.insert({ rows })).rejects.toMatchObject({
      code: 'INVALID_GEOMETRY',
      context: { table, row: rows.length - 1, column: 'g' },
      message: expect.stringMatching(`^rows\\[${rows.length - 1}\\]: column g: .* Nothing was inserted`),
    })

    expect(await fixture.listFiles()).toEqual([])
    expect(
      await collectItems(fixture.context.storage.list(`${fixture.context.catalog.getTableLocation(table)}/data`)),
    ).toEqual([])
  })

  test('is not validated once the geometry tag is removed', async () => {
    const fixture = await createFixture('g:string', { geometry: { g: 'wkt' } })
    await setGeometry(fixture.context, { table, geometry: { g: 'none' } })
    await fixture.insert({ rows: [{ g: 'Point Pleasant' }] })
    expect(await fixture.readRows()).toEqual([{ g: 'Point Pleasant' }])
  })

  test('in another CRS is rejected, unless assumeTableCrs is set', async () => {
    const fixture = await createFixture('g:binary', { geometry: { g: { encoding: 'wkb', crs: 'EPSG:2263' } } })
    const formatCollection = (crs) =>
      JSON.stringify({ type: 'FeatureCollection', features: [createFeature(createPoint(1, 2))], crs })

    await expect(fixture.insert({ rows: [{ g: 'SRID=4326;POINT (1 2)' }] })).rejects.toMatchObject(
      buildExpectedError('CRS_MISMATCH', { row: 0, column: 'g' }, 'is in EPSG:4326, but the CRS of g is EPSG:2263'),
    )
    await expect(fixture.insertText(formatCollection())).rejects.toMatchObject(
      buildExpectedError('CRS_MISMATCH', { line: 1 }, 'OGC:CRS84'),
    )
    await expect(fixture.insert({ rows: [createFeature(createPoint(1, 2))] })).rejects.toMatchObject(
      buildExpectedError('CRS_MISMATCH', { option: 'assumeTableCrs' }),
    )
    await fixture.insertText(formatCollection({ type: 'name', properties: { name: 'urn:ogc:def:crs:EPSG::2263' } }))
    await fixture.insertText(formatCollection(), { assumeTableCrs: true })

    expect(await fixture.readRows()).toHaveLength(2)
  })

  test('with SRIDs of its own keeps them in EWKB, and validate reports the mix', async () => {
    const fixture = await createFixture('g:binary', { geometry: { g: 'ewkb' } })
    await fixture.insert({ rows: [4326, 4326, 3857].map((srid) => ({ g: { ...createPoint(1, 2), srid } })) })

    expect((await validate(fixture.context, { table })).faults).toEqual([
      {
        kind: 'mixed-srids',
        column: 'g',
        message: 'Column g, whose CRS is unknown, has 2 values with SRID 4326, 1 value with SRID 3857.',
      },
    ])
  })

  test('goes into a native v3 column, with bounds that skip the file', async () => {
    const g = { name: 'g', required: false, type: { kind: 'geometry' } }
    const fixture = await createFixture({ kind: 'struct', fields: [g] }, { formatVersion: 3 })
    await fixture.insert({ rows: [{ g: 'POINT (1 2)' }] })
    await fixture.insert({ rows: [{ g: 'POINT (5 6)' }] })

    const result = await query(fixture.context, { table, bbox: [4, 4, 7, 7], columns: ['g', '_row_id'] })

    expect(await collectItems(result.rows())).toEqual([{ g: createPoint(5, 6), _row_id: 1n }])
    expect(result.stats.filesRead).toBe(1)
  })
})

describe('text', () => {
  const features = [
    createFeature(createPoint(1, 2), { name: 'a "]}' }, { id: 1 }),
    createFeature(null, { ID: '2', Name: 'é' }),
  ]
  const lines = features.map((feature) => JSON.stringify(feature))
  const pretty = JSON.stringify({ bbox: [0, 0, 1, 1], features, type: 'FeatureCollection' }, null, 2)

  test.each([
    ['a FeatureCollection', pretty],
    ['one with a byte order mark and CRLF', `\uFEFF${pretty.replaceAll('\n', '\r\n')}`],
    ['Features on lines', `${lines.join('\n\n')}\n`],
    ['a GeoJSON text sequence', lines.map((line) => `\x1e${line}\n`).join('')],
    ['an array', `[${lines}]`],
    ['rows', '{"id":1,"name":"a \\"]}","g":"POINT (1 2)"}\n{"id":2.0,"name":"\\u00e9","other":null}'],
  ])('as %s', async (_, text) => {
    const fixture = await createFixture()
    await fixture.insertText(text)
    await fixture.insert({ stream: Array.from(Buffer.from(text), (byte) => Uint8Array.of(byte)) })

    const rows = [
      { id: 1n, name: 'a "]}', g: createPoint(1, 2) },
      { id: 2n, name: 'é', g: null },
    ]
    expect(await fixture.readRows()).toEqual([...rows, ...rows])
  })

  test('keeps every digit', async () => {
    const fixture = await createFixture('n:bigint,d:decimal(30,10),s:string', {})
    await fixture.insertText(
      '{"n":9223372036854775807,"d":12345678901234567890.0123456789,"s":1.50}\n{"n":1.5e3,"d":1e-7}',
    )
    expect(await fixture.readRows()).toEqual([
      { n: 9223372036854775807n, d: '12345678901234567890.0123456789', s: '1.50' },
      { n: 1500n, d: '0.0000001000', s: null },
    ])
  })

  test('a row may have a list of its own called features', async () => {
    const fixture = await createFixture('features:array<struct<a:int>>', {})
    await fixture.insertText('{"features":[{"a":1}]}')
    expect(await fixture.readRows()).toEqual([{ features: [{ a: 1 }] }])
  })

  test('features are yielded before their collection ends', () => {
    const splitter = new JsonSplitter('x', () => true)
    const parts = [...splitter.push(Buffer.from(`{"type":"FeatureCollection","features":[\n${lines[0]},`))]
    const blocks = parts.map(({ text, offset, arrayIndex, records }) =>
      records.map(({ start, end, line }) => ({
        text: text.slice(start, end),
        line,
        start: offset + start,
        arrayIndex,
      })),
    )
    expect(blocks).toEqual([[{ text: lines[0], line: 2, start: 41, arrayIndex: 1 }]])
  })

  test.each([
    [
      '{"id":1}\n{"id":1.5}',
      'INVALID_VALUE',
      { line: 2, column: 'id' },
      'line 2: column id: 1.5 is not a valid bigint',
    ],
    ['{"id":9223372036854775808}', 'INVALID_VALUE', { column: 'id' }, '9223372036854775808'],
    ['{"name":"\\ud800"}', 'INVALID_VALUE', { column: 'name' }, 'string'],
    ['{"nmae":"x"}', 'COLUMN_NOT_FOUND', { column: 'nmae', option: 'ignoreUnknown' }, 'id, name, g'],
    ['{"name":"a","NAME":"b"}', 'INVALID_RECORD', { column: 'name' }, 'twice'],
    ['{"id":1}\n\n{"id":2,}', 'INVALID_RECORD', { line: 3 }, 'not valid JSON'],
    ['{"id":1,\n"name":NaN}', 'INVALID_RECORD', { line: 2 }, 'Write null for a missing value'],
    [
      JSON.stringify(createFeature(createPoint(1, 2), {}, { type: 'feature' })),
      'INVALID_RECORD',
      {},
      '"feature", not "Feature"',
    ],
    ['{"id":1}\n{"name":"cut', 'INVALID_RECORD', { line: 2 }, 'never closed'],
    [pretty.slice(0, -40), 'INVALID_RECORD', {}, 'never closed'],
    ['{"id":1}\nid,name', 'INVALID_RECORD', { line: 2 }, '"i" does not begin an object'],
    [`{"name":${'['.repeat(100_000)}`, 'LIMIT_EXCEEDED', { line: 1 }, '256'],
    [Buffer.from('{"name":"caf\xe9"}', 'latin1'), 'INVALID_RECORD', {}, 'UTF-8'],
    [JSON.stringify(createFeature(createPoint(1, 2), { g: 'POINT (3 4)' })), 'INVALID_RECORD', { column: 'g' }, 'both'],
  ])('%#: is rejected with its position and the reason', async (text, code, context, message) => {
    const fixture = await createFixture()
    const file = expect.stringMatching(/input\.json$/)
    await expect(fixture.insertText(text)).rejects.toMatchObject(
      buildExpectedError(code, { file, ...context }, message),
    )
    expect(await fixture.listFiles()).toEqual([])
  })

  test('unknown values are dropped only on request', async () => {
    const fixture = await createFixture()
    await fixture.insertText('{"id":1,"other":2}', { ignoreUnknown: true })
    expect(await fixture.readRows()).toEqual([{ id: 1n, name: null, g: null }])
  })
})

test('Parquet is matched by name, and converted to the types and encoding of the table', async () => {
  const fixture = await createFixture('id:bigint,at:timestamp,tags:map<string,array<int>>,g:string', {
    geometry: { g: { encoding: 'wkt', crs: 'OGC:CRS84' } },
  })
  const file = join(createTempDirectory(), 'input')
  const writeParquet = (at) =>
    duckdb(`copy (select 'POINT (1 2)'::geometry as G, map {'k': [1::smallint, null]} as tags, '${at}'::timestamp_ns as "at", 7 as id)
      to ${quoteSqlString(file)} (format parquet, field_ids {id: 4, G: 1})`)

  await writeParquet('2024-05-31 01:02:03.000004')
  await fixture.insert({ file })
  await writeParquet('2024-05-31 01:02:03.000004005')
  await expect(fixture.insert({ file })).rejects.toMatchObject(
    buildExpectedError('INVALID_VALUE', { file, row: 0, column: 'at' }, '2024-05-31T01:02:03.000004005'),
  )

  expect(await fixture.readRows()).toEqual([
    { id: 7n, at: '2024-05-31T01:02:03.000004', tags: new Map([['k', [1, null]]]), g: createPoint(1, 2) },
  ])
  expect(await fixture.selectStored('g')).toEqual([{ g: 'POINT (1 2)' }])
})

test('partitions, bbox columns and Havasu bounds are filled in, and rows without a bounding box get their own file', async () => {
  const fixture = await createFixture('day:date,g:binary', {
    geometry: { g: 'wkb' },
    partitionBy: { day: 'year' },
    bboxColumns: true,
  })
  await updateTable(fixture.context, table, ({ metadata }) => setTableSettings(metadata, { havasuBounds: true }))
  const rows = [
    { day: '1971-01-01', g: 'LINESTRING (1 2, 3 4)', g_xmin: 99 },
    { day: new Date('1971-12-31'), g: 'POINT EMPTY' },
    { day: null, g: 'POINT (5 6)' },
  ]

  expect(await fixture.insert({ rows })).toMatchObject({
    inserted: 3,
    rows: 3,
    files: 3,
    changed: true,
    geometry: { g: 'wkb' },
  })

  expect((await fixture.listFiles()).map((file) => [file.partition, file.geometryBounds?.get(2)?.xmax])).toEqual([
    [[1], 3],
    [[1], undefined],
    [[null], 5],
  ])
  expect(await fixture.selectStored('g_xmin, g_ymax')).toEqual([
    { g_xmin: 1, g_ymax: 4 },
    { g_xmin: null, g_ymax: null },
    { g_xmin: 5, g_ymax: 6 },
  ])
})

test('many partitions and row groups lose no row', async () => {
  const fixture = await createFixture('id:int,part:int', { partitionBy: { part: 'identity' } })
  const rows = Array.from({ length: 60_000 }, (_, id) => ({ id, part: id < 55_000 ? 0 : id % 40 }))

  expect(await fixture.insert({ rows })).toMatchObject({ rows: 60_000, files: 40 })
  expect(await fixture.selectStored('count(distinct id)::int as ids')).toEqual([{ ids: 60_000 }])
})

test('with more partitions than are encoded at a time, each row keeps its partition and bounding box', async () => {
  const fixture = await createFixture('id:int,part:int,g:binary', {
    partitionBy: { part: 'identity' },
    geometry: { g: 'wkb' },
  })
  const rows = Array.from({ length: 1400 }, (_, id) => ({ id, part: id % 70, g: createPoint(id % 70, id / 100) }))

  expect(await fixture.insert({ rows })).toMatchObject({ rows: 1400, files: 70 })
  expect(await fixture.selectStored('count(distinct id) filter (part = id % 70)::int as ids')).toEqual([{ ids: 1400 }])
  const matches = await fixture.readRows({ bbox: [68.5, 0, 69.5, 2] })
  expect(matches.map(({ id }) => id)).toEqual([69, 139])
})

test('a dry run checks every row and writes nothing, as does an empty input', async () => {
  const fixture = await createFixture()
  const before = await collectItems(fixture.context.storage.list(fixture.context.warehouse))

  expect(await fixture.insert({ rows: [{ id: 1 }], dryRun: true })).toMatchObject({ inserted: 1, rows: 1 })
  await expect(fixture.insert({ rows: [{ g: 'nowhere' }], dryRun: true })).rejects.toMatchObject({
    code: 'INVALID_GEOMETRY',
  })
  expect(await fixture.insertText('')).toMatchObject({ inserted: 0, changed: false })

  expect(await collectItems(fixture.context.storage.list(fixture.context.warehouse))).toEqual(before)
})

describe('while another writer commits', () => {
  async function* yieldRowThenRun(concurrentWrite) {
    yield { g: 'POINT (1 2)' }
    await concurrentWrite()
  }

  test('both inserts are committed', async () => {
    const fixture = await createFixture()
    await fixture.insert({ rows: yieldRowThenRun(() => fixture.insert({ rows: [{ id: 1 }] })) })
    expect(await fixture.readRows()).toHaveLength(2)
  })

  test('a change of encoding stops the insert', async () => {
    const fixture = await createFixture('g:string', { geometry: { g: 'wkt' } })
    const rows = yieldRowThenRun(() => setGeometry(fixture.context, { table, geometry: { g: 'geojson' } }))
    await expect(fixture.insert({ rows })).rejects.toMatchObject(buildExpectedError('COMMIT_CONFLICT', { table }))
    expect(await fixture.listFiles()).toEqual([])
  })
})

describe('input that would be misread', () => {
  test.each([
    [{ type: 'Feature', Geometry: createPoint(1, 2), properties: {} }, /Rename "Geometry" to "geometry"/],
    [{ type: 'Feature', geometry: createPoint(1, 2), Properties: { id: 1 } }, /Rename "Properties"/],
    [{ type: 'Feature', Geometry: createPoint(1, 2), Properties: {} }, /Rename "Geometry"/],
    [{ type: 'Feature', geom: createPoint(1, 2), properties: {} }, /"geom", but no "geometry"/],
    [{ type: 'Feature', geometry: createPoint(1, 2), attributes: { id: 1 } }, /"attributes", but no "properties"/],
    [createFeature('', {}), /"" is rejected/, 'INVALID_GEOMETRY'],
    [{ type: 'FeatureCollection', CRS: 'EPSG:3857', features: [createFeature(createPoint(1, 2))] }, /Rename "CRS"/],
  ])('%j is rejected', async (json, message, code = 'INVALID_RECORD') => {
    await expect((await createFixture()).insertText(JSON.stringify(json))).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    })
  })

  test.each([
    { type: 'EPSG', properties: { code: 3857 } },
    { type: 'link', properties: { href: 'data.prj', type: 'esriwkt' } },
    { type: 'name', properties: { name: 'ESRI:102100' } },
    'EPSG:3857',
  ])('the legacy crs %j is rejected wherever it appears', async (crs) => {
    const fixture = await createFixture('g:binary', { geometry: { g: { encoding: 'wkb', crs: 'OGC:CRS84' } } })
    const geometry = { ...createPoint(1, 2), crs }
    for (const json of [
      { type: 'FeatureCollection', features: [createFeature(createPoint(1, 2))], crs },
      createFeature(createPoint(1, 2), {}, { crs }),
      createFeature(geometry),
      { g: geometry },
      { g: JSON.stringify(geometry) },
    ]) {
      await expect(fixture.insertText(JSON.stringify(json))).rejects.toMatchObject({ code: 'CRS_MISMATCH' })
    }
  })

  test('a legacy crs that names the CRS of the column is accepted', async () => {
    const fixture = await createFixture('g:binary', { geometry: { g: { encoding: 'wkb', crs: 'EPSG:3857' } } })
    const crs = { type: 'EPSG', properties: { code: 3857 } }
    await fixture.insertText(
      JSON.stringify({ type: 'FeatureCollection', crs, features: [createFeature(createPoint(1, 2))] }),
    )
    expect(await fixture.readRows()).toMatchObject([{ g: createPoint(1, 2) }])
  })

  test.each(['+99:99', '+24:00', '-01:60'])('the UTC offset %s is rejected', async (offset) => {
    const fixture = await createFixture('at:timestamp,g:binary')
    await expect(fixture.insert({ rows: [{ at: `2024-05-31T12:00:00${offset}` }] })).rejects.toMatchObject(
      buildExpectedError('INVALID_VALUE', { column: 'at' }, offset),
    )
  })

  test('dropped columns and Feature members are counted and named', async () => {
    const fixture = await createFixture('site:struct<a:int>,g:binary')
    const messages = []
    fixture.context.onWarning = (message) => messages.push(message)
    const rows = [
      { extra: 1, unset: null, site: { b: 1 } },
      createFeature(createPoint(1, 2), { extra: 2 }, { id: 7, title: 'x' }),
    ]

    const { ignoredColumns } = await fixture.insert({ rows, ignoreUnknown: true })

    expect(ignoredColumns).toEqual({ extra: 2, 'site.b': 1, 'Feature.id': 1, 'Feature.title': 1 })
    expect(messages).toEqual([expect.stringContaining('"extra" (2 values), "site.b" (1 value)')])
  })
})

describe('columns that are converted without JavaScript values', () => {
  const COLUMNS = 'id:bigint,score:double,day:date,name:string,tags:array<struct<k:string,v:int>>,g:binary'
  const SELECT = `select i as id, i / 4 as score, date '2020-01-01' + (i % 700)::int as day, if(i % 5 = 0, null, 'é' || i) as name,
    if(i % 7 = 0, null, [{k: 'a', v: i::int}]) as tags, if(i % 11 = 0, null, 'POINT (' || i || ' 1.5)') as g from range(40000) t(i)`
  const CHECKSUM = 'count(*)::int as n, bit_xor(hash(id, score, day, name, tags))::varchar as hash'
  const write = async (name, select, options = '') => {
    const file = join(createTempDirectory(), name)
    await duckdb(`copy (${select}) to ${quoteSqlString(file)} ${options}`)
    return file
  }

  test.each([
    ['a.parquet', `select * replace (g::geometry as g, id::int as id) from (${SELECT})`],
    ['text.parquet', SELECT],
    ['a.csv', `select * replace (to_json(tags) as tags) from (${SELECT})`],
    ['a.json', SELECT],
  ])('%s gives the rows that DuckDB wrote', async (name, select) => {
    const fixture = await createFixture(COLUMNS, {
      geometry: { g: 'wkb' },
      partitionBy: { day: 'year' },
      bboxColumns: true,
    })

    await fixture.insert({ file: await write(name, select) })

    expect(await fixture.selectStored(`${CHECKSUM}, sum(g_xmin) as x, bit_xor(hash(g::blob))::varchar as wkb`)).toEqual(
      await duckdb(
        `select ${CHECKSUM}, sum(if(g is null, 0, id))::double as x, bit_xor(hash(st_aswkb(g::geometry)::blob))::varchar as wkb from (${SELECT})`,
      ),
    )
    expect(await validate(fixture.context, { table })).toMatchObject({ valid: true })
  })

  test.each([
    ['g', `'POINT (1'`, 'INVALID_GEOMETRY'],
    ['g', `'SRID=3857;POINT (1 2)'`, 'CRS_MISMATCH'],
    ['id', '2147483648', 'INVALID_VALUE'],
  ])('a bad %s, %s, is reported with its row or line', async (column, value, code) => {
    const fixture = await createFixture('id:int,g:binary')
    const select = `select * replace (if(id = 30000, ${value}, ${column}) as ${column}) from (select id, g from (${SELECT}))`

    await expect(fixture.insert({ file: await write('a.parquet', select) })).rejects.toMatchObject(
      buildExpectedError(code, { row: 30_000, column }),
    )
    await expect(fixture.insert({ file: await write('a.csv', select) })).rejects.toMatchObject(
      buildExpectedError(code, { line: 30_002, column }),
    )
    expect(await fixture.listFiles()).toEqual([])
  })

  test('in CSV, NA is null and inf is infinite, whichever way their batch is converted', async () => {
    const fixture = await createFixture('score:double,g:binary')
    await fixture.insert({ stream: [Buffer.from('score,g\ninf,NA\n')] })
    await fixture.insert({ stream: [Buffer.from('score,g\ninf\u00a0,\n')] })

    expect(await fixture.selectStored('count(g)::int as shapes, count_if(isinf(score))::int as infinite')).toEqual([
      { shapes: 0, infinite: 2 },
    ])
  })
})

test.each([
  '{"id":1,"id":2}',
  '{"g":{"type":"Point","coordinates":[1,2],"coordinates":[3,4]}}',
  '{"type":"Feature","geometry":null,"properties":{"id":1,"\\u0069d":2}}',
])('the repeated member of %s is rejected', async (text) => {
  await expect((await createFixture()).insertText(text)).rejects.toMatchObject(
    buildExpectedError('INVALID_RECORD', { line: 1 }, 'Duplicate key'),
  )
})
