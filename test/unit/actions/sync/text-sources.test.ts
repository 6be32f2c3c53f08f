import { rmSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { expect, it } from 'vitest'
import { insertRows } from '../../../../lib/actions/insert/insert.js'
import { detachTable } from '../../../../lib/actions/maintenance/detach.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const EXTRA_COLUMNS = `, lpad(i::VARCHAR, 5, '0') AS zip, i / 8 AS price, DATE '2024-01-01' + i::INT AS day,
  TIMESTAMP '2024-01-01' + to_milliseconds(i) AS seen, i % 2 = 0 AS even, nullif(repeat('é,"\n', i % 3), '') AS note`
const COLUMNS = 'id::INT AS id, geom, zip, price, day, seen, even, note'

it.each([
  ['a.csv', 'FORMAT csv'],
  ['a.tsv.gz', "FORMAT csv, DELIMITER '\t', COMPRESSION gzip"],
  ['a.ndjson', 'FORMAT json'],
  ['a.json.gz', 'FORMAT json, ARRAY true, COMPRESSION gzip'],
])('converts and clusters %s as DuckDB wrote it, through the spill', async (name, options) => {
  const fixture = await createSourceFixture()
  const sql = createPoints(0, 15_000, EXTRA_COLUMNS)
  await duckdb(`COPY (${sql}) TO ${quoteSqlString(fixture.createPath(name))} (${options})`)
  await fixture.migrate({ memoryBytes: 2 ** 22, workers: 1, rowGroupRows: 1000 })
  expect(fixture.storage.take('create').some((location) => location.includes('/_geoberg/'))).toBe(true)
  expect(await fixture.readRows(COLUMNS)).toEqual(await duckdb(`SELECT ${COLUMNS} FROM (${sql}) ORDER BY id`))
  expect(await fixture.readRows('count(geom_xmin)::INT AS count')).not.toContainEqual({ count: 0 })
})

it('syncs added, changed and removed files of a partitioned directory', async () => {
  const fixture = await createSourceFixture()
  const createCsv = (ids) => `id,geom\n${ids.map((id) => `${id},POINT (${id} 1)\n`).join('')}`
  fixture.writeBytes('p=a/1.csv', createCsv([0, 1]))
  fixture.writeBytes('p=a/2.csv', createCsv([9]))
  fixture.writeBytes('p=a/header-only.csv', createCsv([]))
  await fixture.migrate()
  fixture.writeBytes('p=a/1.csv', createCsv([0, 1, 2]))
  fixture.writeBytes('p=b/3.csv.gz', gzipSync(createCsv([3])))
  rmSync(fixture.createPath('p=a/2.csv'))
  await fixture.sync()
  expect(await fixture.readRows('id::INT AS id')).toEqual(
    createRange(0, 4).map((id) => ({ id, p: id < 3 ? 'a' : 'b' })),
  )
  expect((await fixture.sync()).changed).toBe(false)
})

it.each([
  ['one sync', false],
  ['a later sync', true],
])('keeps the spelling of numbers in a column that %s widens to string', async (_, syncsLater) => {
  const fixture = await createSourceFixture()
  fixture.writeBytes('1.csv', 'id,code,geom\n1,1.50,POINT (1 1)\n')
  if (syncsLater) await fixture.migrate()
  fixture.writeBytes('2.csv', 'id,code,geom\n2,007,POINT (1 1)\n')
  await fixture.migrate()
  expect((await fixture.readRows('id, code')).map(({ code }) => code)).toEqual(['1.50', '007'])
})

it.each([
  ['', 'OGC:CRS84'],
  [',"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::3857"}}', 'EPSG:3857'],
])('takes the CRS of a FeatureCollection from the members %j', async (members, crs) => {
  const fixture = await createSourceFixture()
  const feature = '{"type":"Feature","properties":{"id":1},"geometry":{"type":"Point","coordinates":[1,2]}}'
  fixture.writeBytes('a.geojson', `{"type":"FeatureCollection","features":[${feature}]${members}}`)
  await fixture.migrate()
  expect(getGeometryColumns(await fixture.readMetadata())).toMatchObject([
    { name: 'geometry', encoding: 'geojson', crs },
  ])
})

it('builds points from two columns, and names the line of a value that cannot be cast', async () => {
  const fixture = await createSourceFixture()
  fixture.writeBytes('a.csv', 'id;lon;lat;size\n1;13,4;52,5;1\n\n2;2,35;48,85;big\n')
  await expect(fixture.migrate({ points: ['lon', 'lat'], casts: { size: 'int' } })).rejects.toMatchObject({
    context: { file: fixture.createPath('a.csv'), line: 4 },
  })
  await fixture.migrate({ points: ['lon', 'lat'] })
  expect(await fixture.readRows('round(geometry_xmin, 2)::DOUBLE AS x, id::INT AS id')).toMatchObject([
    { x: expect.closeTo(13.4) },
    { x: expect.closeTo(2.35) },
  ])
})

it("inserts CSV from a file or a stream, in the table's types", async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createPoints(0, 1, ", 'x' AS zip, [1] AS tags"))
  await fixture.migrate()
  await detachTable(fixture.context, { table: TABLE })
  const insert = (input) => insertRows(fixture.context, { table: TABLE, ...input })
  fixture.writeBytes('new.csv', '\ufeffID;zip;geom;tags\r\n1;007;POINT (1 2);[2,3]\r\n')
  await insert({ file: fixture.createPath('new.csv') })
  await insert({
    stream: (async function* () {
      yield* Array.from(gzipSync('id,zip,geom\n2,,\n'), (byte) => Uint8Array.of(byte))
    })(),
  })
  fixture.writeBytes('bad.csv', 'id,zip\n3,"a\nb"\n4.5,c\n')
  await expect(insert({ file: fixture.createPath('bad.csv') })).rejects.toMatchObject({
    context: { line: 4, column: 'id' },
  })
  expect((await fixture.readRows('id, zip, geom, tags')).slice(1)).toEqual([
    { id: 1, zip: '007', geom: 'POINT (1 2)', tags: [2, 3] },
    { id: 2, zip: null, geom: null, tags: null },
  ])
})
