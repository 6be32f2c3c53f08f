import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tableFromIPC } from 'apache-arrow'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { connect } from '../../../lib/actions/connect.js'
import { TextBuffer } from '../../../lib/common/text-buffer.js'
import { insert, query } from '../../../lib/index.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { formatScalar } from '../../../lib/types/format-scalar.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { collectItems, createTable } from '../../support/tables.js'
import { createTempDirectory } from '../../support/temp-directory.js'

async function createExporter(columns, geometry, rows, onWarning = undefined) {
  const context = await connect({ storage: new MemoryStorage(), onWarning })
  await createTable(context, 'db.t', columns, { geometry, bboxColumns: true })
  await insert(context, { table: 'db.t', rows })
  return async (format, { escapeFormulas, width, ...options } = {}) =>
    Buffer.concat(
      await collectItems(
        (await query(context, { table: 'db.t', ...options })).encode(format, { escapeFormulas, width }),
      ),
    )
}

function saveFile(bytes, name) {
  const path = join(createTempDirectory(), name)
  writeFileSync(path, bytes)
  return quoteSqlString(path)
}

const SPECIAL_CHARACTERS = 'a "b",\r\n\\ é😀'
const exportSample = await createExporter(
  'id:bigint,price:decimal(38,10),at:timestamp,score:double,name:string,tags:map<int,array<string>>,g:string',
  { g: { encoding: 'wkt', crs: 'OGC:CRS84' } },
  [
    {
      id: 9007199254740993n,
      price: '-1234567890123456789012345678.0123456789',
      at: '1969-12-31T23:59:59.999999',
      score: Number.NaN,
      name: SPECIAL_CHARACTERS,
      tags: { 1: ['x', null], 2: [] },
      g: 'POINT Z (1.5 -2 3)',
    },
    { id: -1, score: -0, name: '' },
  ],
)
const EXPECTED_VALUES = {
  id: '9007199254740993',
  price: '-1234567890123456789012345678.0123456789',
  at: '1969-12-31 23:59:59.999999',
  name: SPECIAL_CHARACTERS,
}

test('NDJSON keeps every digit, and leaves out the bbox columns', async () => {
  expect(String(await exportSample('ndjson'))).toBe(
    `{"id":9007199254740993,"price":"${EXPECTED_VALUES.price}","at":"1969-12-31T23:59:59.999999","score":"NaN",` +
      `"name":${JSON.stringify(SPECIAL_CHARACTERS)},"tags":{"1":["x",null],"2":[]},"g":{"type":"Point","coordinates":[1.5,-2,3]}}\n` +
      '{"id":-1,"price":null,"at":null,"score":-0.0,"name":"","tags":null,"g":null}\n',
  )
  expect(String(await exportSample('ndjson', { columns: ['g_xmin'], limit: 1 }))).toBe('{"g_xmin":1.5}\n')
})

test('DuckDB reads the same values from CSV, with null apart from the empty string', async () => {
  const types = "{id: 'BIGINT', price: 'DECIMAL(38,10)', at: 'TIMESTAMP'}"
  const file = saveFile(await exportSample('csv'), 'rows.csv')

  const rows = await duckdb(
    `from read_csv(${file}, types = ${types.replace('at:', '"at":')}, allow_quoted_nulls = false)`,
  )

  expect(rows).toMatchObject([
    { ...EXPECTED_VALUES, tags: '{"1":["x",null],"2":[]}', g: 'POINT Z (1.5 -2 3)' },
    { id: '-1', price: null, name: '', g: null },
  ])
})

test('CSV text cannot become a formula, unless that is asked for', async () => {
  const rows = ['=1+1', '@SUM(A1)', '-2+cmd|x', '+1 (415) 555-0100', 'a=b'].map((text) => ({ '=n': -1, text }))
  const exportAs = await createExporter('`=n`:int,text:string', {}, rows)

  expect(String(await exportAs('csv'))).toBe(
    "'=n,text\n-1,'=1+1\n-1,'@SUM(A1)\n-1,'-2+cmd|x\n-1,+1 (415) 555-0100\n-1,a=b\n",
  )
  expect(String(await exportAs('csv', { escapeFormulas: false, limit: 1 }))).toBe('=n,text\n-1,=1+1\n')
})

test('DuckDB reads GeoParquet as geometry, and its metadata matches the data', async () => {
  const file = saveFile(await exportSample('geoparquet'), 'rows.parquet')

  const rows = await duckdb(`select * replace (g::varchar as g) from ${file}`)
  const [{ geo }] = await duckdb(`select decode(value) as geo from parquet_kv_metadata(${file}) where key = 'geo'`)

  expect(rows).toMatchObject([{ ...EXPECTED_VALUES, g: 'POINT Z (1.5 -2 3)' }, { g: null }])
  expect(rows.map(({ bbox }) => bbox)).toEqual([{ xmin: 1.5, ymin: -2, xmax: 1.5, ymax: -2 }, null])
  const paths = Object.fromEntries(['xmin', 'ymin', 'xmax', 'ymax'].map((bound) => [bound, ['bbox', bound]]))
  expect(JSON.parse(geo).columns).toEqual({
    g: { encoding: 'WKB', geometry_types: ['Point Z'], bbox: [1.5, -2, 1.5, -2], covering: { bbox: paths } },
  })
})

test('Arrow marks geometry as GeoArrow, and turns GeoJSON into WKB', async () => {
  const exportAs = await createExporter('g:string', { g: { encoding: 'geojson', crs: 'EPSG:2263' } }, [
    { g: 'POINT (1 2)' },
  ])

  const table = tableFromIPC(await exportAs('arrow'))

  expect(Object.fromEntries(table.schema.fields[0].metadata)).toEqual({
    'ARROW:extension:name': 'geoarrow.wkb',
    'ARROW:extension:metadata': '{"crs":"EPSG:2263"}',
  })
  expect(Buffer.from(table.get(0).g).toString('hex')).toBe('0101000000000000000000f03f0000000000000040')
})

test('GeoJSON names a CRS that is not longitude and latitude, and takes the queried column as its geometry', async () => {
  const geometry = { a: 'wkb', 'place.b': { encoding: 'wkt', crs: 'EPSG:2263' } }
  const exportAs = await createExporter('a:binary,place:struct<b:string>', geometry, [
    { a: 'POINT (1 2)', place: { b: 'POINT (3 4)' } },
  ])

  expect(JSON.parse(await exportAs('geojson', { columns: ['a', 'place.b'], geometry: 'place.b' }))).toEqual({
    type: 'FeatureCollection',
    crs: { type: 'name', properties: { name: 'urn:ogc:def:crs:EPSG::2263' } },
    features: [
      {
        type: 'Feature',
        geometry: { type: 'Point', coordinates: [3, 4] },
        properties: { a: { type: 'Point', coordinates: [1, 2] } },
      },
    ],
  })
  await expect(exportAs('geojson', { columns: ['place'] })).rejects.toMatchObject({
    code: 'NO_GEOMETRY',
    context: { table: 'db.t' },
  })
})

test('values of different SRIDs keep them, or are rejected by a format with one CRS per column', async () => {
  const exportAs = await createExporter('g:binary', { g: 'ewkb' }, [
    { g: 'SRID=4326;POINT (1 2)' },
    { g: 'SRID=3857;POINT (3 4)' },
  ])

  expect(String(await exportAs('csv'))).toBe('g\nSRID=4326;POINT (1 2)\nSRID=3857;POINT (3 4)\n')
  expect(String(await exportAs('ndjson'))).toContain(
    '[3,4],"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::3857"}}}}',
  )
  await expect(exportAs('geoparquet')).rejects.toMatchObject({
    code: 'CRS_MISMATCH',
    context: { column: 'g' },
    message: expect.stringContaining('SRID 4326'),
  })
})

test('a warning names the geometry metadata that a format cannot represent', async () => {
  const messages = []
  const geometry = { a: { encoding: 'wkb', crs: 'LOCAL:7' }, m: 'wkb' }
  const exportAs = await createExporter('a:binary,m:binary', geometry, [{ m: 'POINT M (1 2 3)' }], (text) =>
    messages.push(String(text)),
  )

  await exportAs('geoparquet')
  await exportAs('geojson')

  expect(messages).toEqual(
    ['a is in LOCAL:7', 'M values or edges of m', 'WGS 84'].map((text) => expect.stringContaining(text)),
  )
})

test.each(['xml', 'constructor'])('the unknown format %s is rejected', async (format) => {
  await expect(exportSample(format)).rejects.toMatchObject({ code: 'INVALID_OPTION', context: { option: 'format' } })
})

test('a result without rows is still a valid file', async () => {
  const emptyQuery = { bbox: [50, 50, 51, 51], columns: ['id', 'g'] }
  expect(JSON.parse(await exportSample('geojson', emptyQuery)).features).toEqual([])
  expect(String(await exportSample('csv', emptyQuery))).toBe('id,g\n')
  expect(tableFromIPC(await exportSample('arrow', emptyQuery)).schema.names).toEqual(['id', 'g'])
  expect(
    await duckdb(
      `select count(id)::int as n from ${saveFile(await exportSample('geoparquet', emptyQuery), 'x.parquet')}`,
    ),
  ).toEqual([{ n: 0 }])
})

test('the table fits the terminal and shows control characters as text', async () => {
  const row = { a: '\x1b[2J', b: 'x'.repeat(500), c: 'y'.repeat(500), d: 'z'.repeat(500) }
  const exportAs = await createExporter('a:string,b:string,c:string,d:string', {}, [row])

  const text = String(await exportAs('table', { width: 40 }))

  expect(text).toContain('\\x1b[2J')
  expect(text).toContain('Columns that do not fit: c, d')
  expect(Math.max(...text.split('\n').map((line) => line.length))).toBeLessThanOrEqual(40)
})

test('bytes that are not UTF-8 stay bytes in the library, and leave JSON valid', async () => {
  const context = await connect({ storage: new MemoryStorage() })
  await createTable(context, 'db.t', 's:string')
  await insert(context, { table: 'db.t', rows: [{ s: Uint8Array.of(0x61, 0xff) }] })
  const result = await query(context, { table: 'db.t' })

  expect(await collectItems(result.rows())).toEqual([{ s: Uint8Array.of(0x61, 0xff) }])
  expect(Buffer.concat(await collectItems(result.encode('ndjson')))).toEqual(Buffer.from('{"s":"a\uFFFD"}\n'))
})

test('numbers are written as JavaScript writes them', () => {
  const out = new TextBuffer()
  const scaled = fc.tuple(fc.maxSafeInteger(), fc.nat(24)).map(([digits, scale]) => digits / 10 ** scale)
  const nearRound = fc
    .tuple(fc.constantFrom(2, 10), fc.integer({ min: -17, max: 27 }), fc.integer({ min: -3, max: 3 }))
    .map(([base, exponent, steps]) => base ** exponent * (1 + (steps * Number.EPSILON) / 2))
  const numbers = fc.oneof(
    fc.double(),
    scaled,
    scaled.map(Math.fround),
    nearRound,
    fc.integer().map((value) => value / 1e7),
  )
  const property = fc.property(numbers, (value) => {
    out.writeNumber(value)
    return String(out.takeBytes()) === (Object.is(value, -0) ? '-0.0' : String(value))
  })
  fc.assert(property, { seed: 5, numRuns: 50_000 })
})

test('times far from today are exact', () => {
  const nanos = { kind: 'timestamp', unit: 'ns', utc: true }
  expect(formatScalar(-(2n ** 63n), nanos)).toBe('1677-09-21T00:12:43.145224192+00:00')
  expect(formatScalar(2n ** 63n - 1n, { ...nanos, unit: 'us', utc: false })).toBe('+294247-01-10T04:00:54.775807')
  expect(formatScalar(-719_529, { kind: 'date' })).toBe('-0001-12-31')
})
