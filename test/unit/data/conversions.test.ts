import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { convertColumn, findConversionSources } from '../../../lib/data/convert/conversions.js'
import { planConvertedColumns } from '../../../lib/detect/detection-result.js'
import { detectGeometry } from '../../../lib/detect/detector.js'
import { decodeGeometry } from '../../../lib/geometry/codec.js'
import { ByteArrayCursor } from '../../../lib/parquet/byte-array-cursor.js'
import { ChunkReader } from '../../../lib/parquet/chunk-reader.js'
import { openParquet } from '../../../lib/parquet/file.js'
import { buildLeaves } from '../../../lib/parquet/schema.js'
import { LocalStorage } from '../../../lib/storage/local.js'
import { corpus } from '../../support/corpus.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { wkb } from '../../support/geometries.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const storage = new LocalStorage()

async function writeQueryResult(select) {
  const location = join(createTempDirectory(), 'data.parquet')
  await duckdb(`COPY (${select}) TO ${quoteSqlString(location)}`)
  return location
}

const writeTextColumn = (values) =>
  writeQueryResult(`SELECT unnest([${values.map((value) => (value === null ? 'NULL' : quoteSqlString(value)))}]) g`)

/** Converts the file at `location`, and returns the bytes of each row, or the definition level of a null. */
async function convertFile(location, rule, { kind = 'binary', path: fieldPath = ['g'], keep = undefined } = {}) {
  const file = await openParquet(storage, { location })
  const type = fieldPath.reduceRight(
    (inner, name) => ({ kind: 'struct', fields: [{ name, type: inner, required: false }] }),
    { kind },
  )
  const [target] = buildLeaves(type)
  const conversion = { fieldId: 1, sources: [fieldPath], ...rule }
  const [rowGroup] = file.rowGroups
  const sources = await Promise.all(
    findConversionSources(conversion, file).map(async (leaf) => ({
      leaf,
      column: await new ChunkReader(file, rowGroup, leaf).read(rowGroup.rowCount),
    })),
  )
  const values = []
  const rows = new ByteArrayCursor(
    convertColumn(conversion, sources, target, { location, firstRow: 0 }, keep),
    target.maxDef,
  )
  while (rows.next()) values.push(rows.isNull ? rows.level : Buffer.from(rows.bytes.subarray(rows.start, rows.end)))
  return values
}

const EWKB = { kind: 'geometry', output: 'ewkb' }
const WKB = { kind: 'geometry', output: 'wkb', srid: 4326 }

test('hex becomes exactly the bytes that it encodes', async () => {
  const values = [wkb(0xc0000001, [1, 2, 3, 4], { srid: 3857, big: true }), wkb(2, Array(40).fill([0.1, -0]))]
  const location = await writeTextColumn([
    values[0].toString('hex').toUpperCase(),
    null,
    `\\x${values[1].toString('hex')}`,
  ])
  expect(await convertFile(location, EWKB)).toEqual([values[0], 0, values[1]])
})

test("EWKT keeps each row's SRID, Z and M", async () => {
  const location = await writeTextColumn([
    'SRID=4326;POINT(1 2)',
    'SRID=2263;MULTIPOINTM(1 2 3)',
    'POINT Z (0.1 0.2 0.3)',
  ])
  expect(await convertFile(location, EWKB)).toEqual([
    wkb(1, [1, 2], { srid: 4326 }),
    wkb(0x40000004, [wkb(0x40000001, [1, 2, 3])], { srid: 2263 }),
    wkb(0x80000001, [0.1, 0.2, 0.3]),
  ])
})

test("ISO WKB takes the column's own SRID and rejects any other, naming the row", async () => {
  const location = await writeTextColumn([
    wkb(0x80000001, [1, 2, 3], { srid: 4326 }).toString('hex'),
    'SRID=3857;POINT(1 2)',
  ])
  await expect(convertFile(location, WKB, { kind: 'geometry' })).rejects.toThrow(
    expect.objectContaining({
      code: 'CRS_MISMATCH',
      context: expect.objectContaining({ file: location, row: 1 }),
      message: expect.stringContaining('SRID 3857'),
    }),
  )
  expect(await convertFile(location, WKB, { keep: Uint8Array.of(1, 0) })).toEqual([wkb(1001, [1, 2, 3]), 0])
})

test('an invalid value keeps its bytes in a tagged column, and is rejected by a native one', async () => {
  const location = await writeTextColumn(['POINT (1 2)', 'POINT (1'])
  expect((await convertFile(location, WKB))[1].toString()).toBe('POINT (1')
  await expect(convertFile(location, WKB, { kind: 'geometry' })).rejects.toMatchObject({
    code: 'INVALID_GEOMETRY',
    context: { file: location, column: 'g', row: 1 },
  })
})

test('the non-geometry members of a Feature go to a second column', async () => {
  const point = '{"type":"Point","coordinates":[1,2]}'
  const formatFeature = (geometry) =>
    `{"type":"Feature","id":9007199254740993,"geometry":${geometry},"properties":{"n":1.50}}`
  const titled = '{"type":"Point","coordinates":[1,2],"title":"a"}'
  const location = await writeTextColumn([formatFeature(point), formatFeature('null'), point, titled])
  const [detection] = await detectGeometry(storage, [{ location }])
  const [geometryColumn, members] = planConvertedColumns(detection, {
    output: 'wkb',
    isTaken: ([name]) => name === 'g_feature',
  })

  expect(members.path).toEqual(['g_feature_2'])
  expect(await convertFile(location, geometryColumn.rule)).toEqual([wkb(1, [1, 2]), 0, wkb(1, [1, 2]), wkb(1, [1, 2])])
  expect((await convertFile(location, members.rule)).map(String)).toEqual([
    formatFeature('null'),
    formatFeature('null'),
    '0',
    titled,
  ])
  await expect(convertFile(location, WKB)).rejects.toMatchObject({ code: 'LOSSY_CONVERSION', context: { row: 0 } })
})

test('a null struct is distinct from a null geometry in it', async () => {
  const location = await writeQueryResult(`SELECT unnest([{'G': 'POINT (1 2)'}, {'G': NULL}, NULL]) s`)
  expect(await convertFile(location, WKB, { path: ['s', 'g'] })).toEqual([wkb(1, [1, 2]), 1, 0])
})

test('points are made of any two numeric columns', async () => {
  const location = await writeQueryResult(
    `SELECT lon::decimal(9, 6) lon, {'lat': lat} AS inner_ FROM (VALUES (-122.419416, 37), (NULL, 1), (2, NULL), (0.1, -3)) t(lon, lat)`,
  )
  const rule = { kind: 'points', sources: [['lon'], ['inner_', 'lat']] }
  expect(await convertFile(location, rule)).toEqual([wkb(1, [-122.419416, 37]), 0, 0, wkb(1, [0.1, -3])])
})

test.each([
  ['decimal(18, 15)', '-122.419416000000001'],
  ['decimal(12, 7)', '-122.4194161'],
  ['decimal(30, 20)', '0.1'],
  ['float', '-0.375'],
  ['uinteger', '4000000000'],
])('a coordinate of type %s becomes the nearest double', async (type, text) => {
  const location = await writeQueryResult(`SELECT '${text}'::${type} lon, 1 lat`)
  expect(await convertFile(location, { kind: 'points', sources: [['lon'], ['lat']] })).toEqual([
    wkb(1, [Number(text), 1]),
  ])
})

test('interleaved GeoArrow vertices keep their M', async () => {
  const location = await writeQueryResult('SELECT unnest([[[1, 2, 3], [4, 5, 6]], [], NULL]::double[][][]) g')
  const rule = { kind: 'geoarrow', layout: 'linestring', interleaved: 'xym' }
  expect(await convertFile(location, rule)).toEqual([
    wkb(2002, [
      [1, 2, 3],
      [4, 5, 6],
    ]),
    wkb(2002, []),
    0,
  ])
  await expect(convertFile(location, { ...rule, interleaved: 'xy' })).rejects.toMatchObject({
    code: 'INVALID_GEOMETRY',
    context: { row: 0 },
    message: expect.stringContaining('more than 2'),
  })
})

describe.skipIf(!corpus)('the corpus', () => {
  test.each(['point', 'linestring', 'polygon', 'multipoint', 'multilinestring', 'multipolygon'])(
    'GeoArrow and WKT of type %s become the published WKB',
    async (layout) => {
      const getCorpusPath = (name) => join(corpus, 'geo-spec', name)
      const published = await duckdb(
        `SELECT hex(ST_AsWKB(geometry)) g FROM ${quoteSqlString(getCorpusPath(`geoparquet/data-${layout}-encoding_wkb.parquet`))}`,
      )
      const expected = published.map(({ g }) => (g === null ? 0 : Buffer.from(g, 'hex')))
      const native = getCorpusPath(`geoarrow-encoding/data-${layout}-encoding_native.parquet`)
      expect(await convertFile(native, { kind: 'geoarrow', layout }, { path: ['geometry'], kind: 'geometry' })).toEqual(
        expected,
      )
      const text = await writeQueryResult(
        `SELECT geometry g FROM ${quoteSqlString(getCorpusPath(`geoparquet/data-${layout}-wkt.csv`))}`,
      )
      expect(await convertFile(text, WKB)).toEqual(expected)
    },
  )

  test("every type in every dimension reads from the specification's WKT as from its WKB", async () => {
    const file = quoteSqlString(join(corpus, 'geo-spec/parquet-native/geospatial.parquet'))
    const rows = await duckdb(`SELECT wkt, hex(ST_AsWKB(geometry)) g FROM ${file} WHERE wkt IS NOT NULL`)
    expect(rows.length).toBeGreaterThan(100)
    const fromText = await convertFile(await writeTextColumn(rows.map(({ wkt }) => wkt)), WKB)
    expect(fromText).toEqual(rows.map(({ g }) => Buffer.from(g, 'hex')))
    for (const { wkt, g } of rows)
      expect(decodeGeometry(Buffer.from(g, 'hex'), 'wkb')).toEqual(decodeGeometry(wkt, 'wkt'))
  })
})
