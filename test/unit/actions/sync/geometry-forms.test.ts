import { describe, expect, it } from 'vitest'
import { clusterTable } from '../../../../lib/actions/cluster/cluster.js'
import { queryTable } from '../../../../lib/actions/query/query.js'
import { validateTable } from '../../../../lib/actions/validate/validate.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const WKB = '0101000000000000000000f03f0000000000000040'
const POINT = { type: 'Point', coordinates: [1, 2] }
const declareGeo = (column) => `, KV_METADATA {geo: '${JSON.stringify({ columns: { geom: column } })}'}`

/** By form, the SQL for the point (1 2) and the options of its file. */
const FORMS = {
  wkb: [`unhex('${WKB}')`],
  wkt: [`'POINT (1 2)'`],
  geojson: [`'${JSON.stringify(POINT)}'`],
  hex: [`'${WKB}'`],
  geopackage: [`unhex('47500001e6100000${WKB}')`],
  geoarrow: ['{x: 1::DOUBLE, y: 2::DOUBLE}', declareGeo({ encoding: 'point' })],
}

function writeValues(fixture, name, values, firstId = 0, options = '') {
  const rows = values.map((value, index) => `(${firstId + index}, ${value})`)
  return fixture.writeParquet(name, `FROM (VALUES ${rows}) t(id, geom)`, options)
}

async function queryColumn({ context }, column, options = {}) {
  const rows = []
  for await (const row of (await queryTable(context, { table: TABLE, ...options })).rows()) rows.push(row)
  return rows.sort((a, b) => a.id - b.id).map((row) => row[column])
}

describe('a blank value', () => {
  it.each([
    ['wkt', `''`, `' '`],
    ['wkb', `''::BLOB`, `''::BLOB`],
  ])('is a missing %s geometry, before and after clustering', async (form, ...blanks) => {
    const fixture = await createSourceFixture()
    await writeValues(fixture, 'a.parquet', [...Array(300).fill(blanks[0]), blanks[1], FORMS[form][0]])
    expect(await fixture.migrate()).toMatchObject({ geometry: { geom: form }, intake: { borrowed: 1 } })
    for (const isClustered of [false, true]) {
      if (isClustered) expect((await clusterTable(fixture.context, { table: TABLE })).invalidValues).toBeUndefined()
      expect(await queryColumn(fixture, 'id', { bbox: [-180, -90, 180, 90] })).toEqual([301])
      expect(await queryColumn(fixture, 'geom')).toMatchObject([...Array(301).fill(null), POINT])
      expect(await validateTable(fixture.context, { table: TABLE })).toMatchObject({ valid: true })
    }
  })

  it('becomes null in a native column', async () => {
    const fixture = await createSourceFixture()
    await writeValues(fixture, 'a.parquet', [`''`, FORMS.wkt[0]])
    await fixture.migrate({ formatVersion: 3, crs: 'OGC:CRS84' })
    expect(await queryColumn(fixture, 'geom')).toMatchObject([null, POINT])
  })
})

it('converts GeoPackage geometry to EWKB with the SRID of its header', async () => {
  const fixture = await createSourceFixture()
  await writeValues(fixture, 'a.parquet', FORMS.geopackage)
  expect((await fixture.migrate()).geometry).toEqual({ geom: 'ewkb' })
  expect(await fixture.readRows('hex(geom) AS hex')).toEqual([
    { hex: `0101000020E6100000${WKB.slice(10).toUpperCase()}` },
  ])
})

it.each([
  ['geoarrow.point', 'Point', '[1, 2]::DOUBLE[]', POINT],
  [
    'geoarrow.linestring',
    'LineString Z',
    '[[1, 2, 3], [4, 5, 6]]::DOUBLE[][]',
    {
      type: 'LineString',
      coordinates: [
        [1, 2, 3],
        [4, 5, 6],
      ],
    },
  ],
])('reads the interleaved %s of older GDAL', async (encoding, type, value, expected) => {
  const fixture = await createSourceFixture()
  await writeValues(fixture, 'a.parquet', [value, 'NULL'], 0, declareGeo({ encoding, geometry_types: [type] }))
  await fixture.migrate()
  expect(await queryColumn(fixture, 'geom')).toMatchObject([expected, null])
})

describe('longitude and latitude as text', () => {
  const selectPairs = (pairs) =>
    `FROM (VALUES ${pairs.map(([lon, lat], id) => `(${id}, '${lon}', '${lat}')`)}) t(id, lon, lat)`

  it('make points, which are null where a value is missing', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet(
      'a.parquet',
      selectPairs([
        [' +1.0', '0.2e1'],
        ['', '2'],
        ['1', 'N/A'],
      ]),
    )
    await fixture.migrate({ points: ['lon', 'lat'] })
    expect(await queryColumn(fixture, 'geometry')).toMatchObject([POINT, null, null])
    expect(await queryColumn(fixture, 'lon')).toEqual([' +1.0', '', '1'])

    await fixture.writeParquet(
      'b.parquet',
      selectPairs([
        ['1', '2'],
        ['1', '2°N'],
      ]),
    )
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'INVALID_VALUE', context: { row: 1 } })
  })

  it('are rejected if they are words', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectPairs([['east', 'north']]))
    await expect(fixture.migrate({ points: ['lon', 'lat'] })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  })
})

it.each([
  ['wkt', 'wkb'],
  ['wkb', 'geojson'],
  ['geoarrow', 'wkb'],
  ['wkt', 'geoarrow'],
])('converts a new source that has both %s and %s files', async (...forms) => {
  const fixture = await createSourceFixture()
  for (const [id, form] of forms.entries())
    await writeValues(fixture, `${id}.parquet`, [FORMS[form][0]], id, FORMS[form][1])
  expect((await fixture.migrate()).geometry).toEqual({ geom: 'wkb' })
  expect(await fixture.readRows('lower(hex(geom)) AS hex')).toEqual([{ hex: WKB }, { hex: WKB }])
})

describe('a later file in another encoding', () => {
  it.each([
    ['wkt', ['geojson', 'wkb', 'geoarrow'], 'wkt', 'POINT (1 2)'],
    ['geojson', ['geopackage', 'wkt'], 'geojson', JSON.stringify(POINT)],
    ['wkb', ['wkt', 'hex', 'geoarrow'], 'wkb', WKB],
    ['geoarrow', ['wkb', 'geojson'], 'wkb', WKB],
  ])('is converted to that of a table made from %s', async (first, later, encoding, expected) => {
    const fixture = await createSourceFixture()
    const forms = [first, ...later, first]
    for (const [id, form] of forms.entries()) {
      await writeValues(fixture, `${id}.parquet`, [FORMS[form][0]], id, FORMS[form][1])
      expect((await fixture.migrate()).geometry).toEqual({ geom: encoding })
    }
    const rows = await fixture.readRows(`${encoding === 'wkb' ? 'lower(hex(geom))' : 'geom'} AS value`)
    expect(rows).toEqual(forms.map(() => ({ value: expected })))
    expect(await queryColumn(fixture, 'id', { bbox: [0, 0, 3, 3] })).toEqual([...forms.keys()])
  })

  it('removes the CRS of a converted column if it has another SRID', async () => {
    const fixture = await createSourceFixture()
    await writeValues(fixture, 'a.parquet', FORMS.geopackage)
    await fixture.migrate()
    await writeValues(fixture, 'b.parquet', [`unhex('47500001110f0000${WKB}')`], 1)
    await fixture.sync()
    expect(fixture.messages.join()).toContain('no longer has the one CRS')
    expect((await queryColumn(fixture, 'geom')).map(({ srid }) => srid)).toEqual([4326, 3857])
  })

  it('keeps its SRID in a column without a CRS', async () => {
    const fixture = await createSourceFixture()
    await writeValues(fixture, 'a.parquet', FORMS.wkb)
    await fixture.migrate()
    await writeValues(fixture, 'b.parquet', FORMS.geopackage, 1)
    expect((await fixture.sync()).geometry).toEqual({ geom: 'ewkb' })
    expect((await queryColumn(fixture, 'geom')).map(({ srid }) => srid)).toEqual([undefined, 4326])
  })
})
