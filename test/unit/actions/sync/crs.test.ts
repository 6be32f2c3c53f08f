import { copyFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { buildGeoOption, buildPointSql, MERCATOR, runCli, WGS84 } from '../../../support/geo-metadata.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const DEGREES = `SELECT 1 AS id, ${buildPointSql(13.4, 52.5)} AS geom`
const METERS = `SELECT 2 AS id, ${buildPointSql(1_491_000, 6_891_000)} AS geom`
const declareColumn = (column) => buildGeoOption({ geom: column })
const getCrs = async (fixture) => getGeometryColumns(await fixture.readMetadata())[0].crs

describe.each([
  ['meters without metadata beside EPSG:4326', [DEGREES, declareColumn({ crs: WGS84 })], [METERS]],
  [
    'meters with a null CRS beside EPSG:4326',
    [DEGREES, declareColumn({ crs: WGS84 })],
    [METERS, declareColumn({ crs: null })],
  ],
  [
    'meters with the default CRS beside EPSG:4326',
    [DEGREES, declareColumn({ crs: WGS84 })],
    [METERS, declareColumn({})],
  ],
  ['meters beside degrees, both with the default CRS', [DEGREES, declareColumn({})], [METERS, declareColumn({})]],
  ['degrees without metadata beside EPSG:3857', [METERS, declareColumn({ crs: MERCATOR })], [DEGREES]],
  ['EPSG:4326 beside meters without metadata', [METERS], [DEGREES, declareColumn({ crs: WGS84 })]],
])('%s', (_name, first, second) => {
  test('is rejected by the first migration', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', ...first)
    await fixture.writeParquet('b.parquet', ...second)
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'CRS_MISMATCH',
      context: { column: 'geom' },
      message: expect.stringMatching(/\.parquet.* not in one CRS/),
    })
  })

  test('is rejected by a later sync', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', ...first)
    await fixture.migrate()
    await fixture.writeParquet('b.parquet', ...second)
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'CRS_MISMATCH',
      context: { column: 'geom' },
      message: expect.stringMatching(/b\.parquet.* not in one CRS/),
    })
    expect(await fixture.readIds()).toHaveLength(1)
  })
})

test('one file in meters is found among many without metadata', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', DEGREES, declareColumn({ crs: WGS84 }))
  for (let index = 10; index < 40; index++)
    await fixture.writeParquet(`b${index}.parquet`, index === 12 ? METERS : DEGREES)
  const { status, stderr } = runCli(fixture, 'migrate', fixture.source, TABLE)
  expect(status).not.toBe(0)
  expect(stderr).toContain('b12.parquet states no CRS and its coordinates are not degrees')
})

test('a later file in meters is rejected where points are made of degrees', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', 'SELECT 13.4::DOUBLE AS lon, 52.5::DOUBLE AS lat')
  await fixture.migrate({ points: ['lon', 'lat'] })
  await fixture.writeParquet('b.parquet', 'SELECT 1491000::DOUBLE AS lon, 6891000::DOUBLE AS lat')
  await expect(fixture.sync()).rejects.toMatchObject({
    code: 'CRS_MISMATCH',
    context: { file: fixture.createPath('b.parquet') },
    message: expect.stringMatching(/states no CRS/),
  })
})

test.each([
  [WGS84, DEGREES, buildPointSql(-99_999, -99_999)],
  [MERCATOR, METERS, buildPointSql(0, 0)],
])(
  'a file without metadata takes the CRS $name that its values fit, despite a placeholder',
  async (crs, sql, placeholder) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', sql, declareColumn({ crs }))
    await fixture.writeParquet('b.parquet', `${sql} UNION ALL ${sql} UNION ALL SELECT 3, ${placeholder}`)
    expect((await fixture.migrate()).rows).toBe(4)
    expect(await getCrs(fixture)).toEqual(crs)
  },
)

test.each([
  ['geometry', WGS84, DEGREES],
  ['geometry(EPSG:3857)', MERCATOR, METERS],
])('a v3 column of type %s keeps the PROJJSON of its source', async (type, crs, sql) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', sql, declareColumn({ crs }))
  await fixture.migrate({ formatVersion: 3 })
  expect((await fixture.readFields())[1].type).toBe(type)
  expect(await getCrs(fixture)).toEqual(crs)
})

test('crs EPSG:4326 gives a v3 column the default CRS', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', DEGREES)
  await fixture.migrate({ formatVersion: 3, crs: 'EPSG:4326' })
  expect((await fixture.readFields())[1].type).toBe('geometry')
})

test('a v3 column that has only a code takes the PROJJSON of a later file', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', METERS)
  await fixture.migrate({ formatVersion: 3, crs: 'EPSG:3857' })
  await fixture.writeParquet('b.parquet', METERS, declareColumn({ crs: MERCATOR }))
  await fixture.sync()
  expect(await getCrs(fixture)).toEqual(MERCATOR)
})

test.each(['srid:0', '0', 'EPSG:0'])('crs %s makes a v3 column whose CRS is unknown', async (crs) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', METERS)
  await fixture.migrate({ formatVersion: 3, crs })
  await fixture.writeParquet('b.parquet', METERS, declareColumn({ crs: null }))
  await fixture.sync()
  expect((await fixture.readFields())[1].type).toBe('geometry(srid:0)')
  expect(await getCrs(fixture)).toBeNull()

  const copiedFile = `${fixture.root}/copy.parquet`
  copyFileSync((await fixture.listDataFiles())[0].location, copiedFile)
  // The table and its data files state that, so their copies need no option.
  for (const [table, source] of [
    ['geo.from_table', TABLE],
    ['geo.from_file', copiedFile],
  ]) {
    await fixture.migrate({ source, table, formatVersion: 3 })
    expect((await fixture.readFields(table))[1].type).toBe('geometry(srid:0)')
  }
})

test('crs srid:0 leaves a v2 column unknown, and never replaces a declared CRS', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', METERS)
  await fixture.migrate({ crs: 'srid:0' })
  expect(await getCrs(fixture)).toBeNull()

  const declared = await createSourceFixture()
  await declared.writeParquet('a.parquet', METERS, declareColumn({ crs: MERCATOR }))
  await expect(declared.migrate({ formatVersion: 3, crs: 'srid:0' })).rejects.toMatchObject({ code: 'CRS_MISMATCH' })
})
