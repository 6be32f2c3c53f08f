import { describe, expect, test } from 'vitest'
import wkx from 'wkx'
import { cluster, detach, insert, query, setGeometry, sync, validate } from '../../../../lib/index.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { buildGeoOption } from '../../../support/geo-metadata.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'
import { readColumnValues } from '../../../support/user-managed-table.js'

const SPHERICAL = buildGeoOption({ geom: { edges: 'spherical' } })
const ORIENTED = buildGeoOption({ geom: { edges: 'spherical', orientation: 'counterclockwise' } })
const toWkbSql = (wkt) => `unhex('${wkx.Geometry.parse(wkt).toWkb().toString('hex')}')`
const selectShapes = (...shapes) => `FROM (VALUES ${shapes.map((wkt, id) => `(${id}, ${toWkbSql(wkt)})`)}) t(id, geom)`
/** Row 1500 is out of range, and beyond any sample. */
const UNSAMPLED = `SELECT i::INT AS id, if(i = 1500, ${toWkbSql('POINT(190 0)')}, ${toWkbSql('POINT(1 2)')}) AS geom FROM range(2000) t(i)`
const createRangeError = (text) => ({ code: 'INVALID_GEOMETRY', message: expect.stringContaining(text) })

describe.each([2, 3])('geography in a v%i table', (formatVersion) => {
  test.each([
    ['LINESTRING(170 0, 190 0)', 'longitude 190'],
    ['POINT(-180.5 0)', 'longitude -180.5'],
    ['POINT(0 91)', 'latitude 91'],
  ])('rejects %s in migrate, sync and insert', async (wkt, problem) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectShapes('POINT(0 0)', wkt), SPHERICAL)
    await expect(fixture.migrate({ formatVersion })).rejects.toMatchObject(
      createRangeError(`row 1 of a.parquet has the ${problem}`),
    )

    await fixture.writeParquet('a.parquet', selectShapes('POINT(-180 90)', 'LINESTRING(180 -90, -170 5)'), SPHERICAL)
    await fixture.migrate({ formatVersion })
    await fixture.writeParquet('b.parquet', selectShapes(wkt), SPHERICAL)
    await expect(fixture.sync()).rejects.toMatchObject(createRangeError(problem))
    await detach(fixture.context, { table: TABLE, sync: false, keepBorrowing: true })
    await expect(insert(fixture.context, { table: TABLE, rows: [{ id: 5, geom: wkt }] })).rejects.toMatchObject({
      message: expect.stringContaining(problem),
    })
    expect(await fixture.readIds()).toEqual([0, 1])
  })

  describe('orientation', () => {
    const SHAPES = [
      'POLYGON((0 0, 10 0, 10 10, 0 10, 0 0))',
      // Everything but that square.
      'POLYGON((0 0, 0 10, 10 10, 10 0, 0 0))',
      // Everything north of about 30 degrees south.
      'POLYGON((0 -30, 90 -30, 180 -30, -90 -30, 0 -30))',
      // Everything but a square across the antimeridian, and the first square.
      'POLYGON((175 0, 175 10, -175 10, -175 0, 175 0), (0 0, 0 10, 10 10, 10 0, 0 0))',
      // The band from about 30 degrees south to 60 north.
      'POLYGON((0 -30, 90 -30, 180 -30, -90 -30, 0 -30), (100 60, 10 60, -80 60, -170 60, 100 60))',
      // Counterclockwise on the sphere, though not on the plane.
      'POLYGON((0 60, 30 62, 60 60, 0 60))',
    ]
    const POINTS = [
      [5, 5],
      [-100, 20],
      [-178, 5],
      [50, 85],
      [50, -85],
    ]
    const findIds = async ({ context }, options) => {
      const ids = []
      for (const [x, y] of POINTS) {
        const result = await query(context, {
          table: TABLE,
          intersects: `POINT (${x} ${y})`,
          columns: ['id'],
          ...options,
        })
        const rows = []
        for await (const row of result.rows()) rows.push(row.id)
        ids.push(rows.sort())
      }
      return ids
    }

    test('puts the interior to the left of each ring, before and after clustering', async () => {
      const expected = [
        [0, 2, 4],
        [1, 2, 3, 4],
        [1, 2, 4],
        [1, 2, 3],
        [1, 3],
      ]
      const fixture = await createSourceFixture()
      await fixture.writeParquet('a.parquet', selectShapes(...SHAPES), ORIENTED)
      await fixture.migrate({ formatVersion })
      expect(await findIds(fixture)).toEqual(expected)
      await cluster(fixture.context, { table: TABLE, all: true, workers: 1 })
      expect(await findIds(fixture)).toEqual(expected)
      expect((await validate(fixture.context, { table: TABLE })).faults).toEqual([])

      await fixture.migrate({ source: TABLE, table: 'geo.copy', formatVersion: 3 })
      expect(getGeometryColumns(await fixture.readMetadata('geo.copy'))[0].orientation).toBe('counterclockwise')
    })

    test('is the smaller side unless declared', async () => {
      const fixture = await createSourceFixture()
      await fixture.writeParquet('a.parquet', selectShapes(...SHAPES), SPHERICAL)
      await fixture.migrate({ formatVersion })
      expect(await findIds(fixture)).toEqual([[0, 1, 4], [4], [3, 4], [], [2]])
    })

    test('must be declared by every file, and is adopted by a rebuild', async () => {
      const fixture = await createSourceFixture()
      await fixture.writeParquet('a.parquet', selectShapes(SHAPES[0]), SPHERICAL)
      await fixture.migrate({ formatVersion })
      await fixture.writeParquet('a.parquet', selectShapes(SHAPES[0], SHAPES[1]), ORIENTED)
      await fixture.sync()
      expect(fixture.messages.join()).toContain('To adopt the orientation')
      await fixture.sync({ rebuild: true })
      expect((await findIds(fixture))[1]).toEqual([1])

      await fixture.writeParquet('b.parquet', selectShapes(SHAPES[1]), SPHERICAL)
      await expect(fixture.sync()).rejects.toMatchObject({ code: 'CRS_MISMATCH' })
    })
  })
})

test('a conversion to native geography names a row that no sample has', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', UNSAMPLED, SPHERICAL)
  await expect(fixture.migrate({ formatVersion: 3 })).rejects.toMatchObject(
    createRangeError('row 1500 has the longitude 190'),
  )
})

test.each([
  ['bbox', UNSAMPLED, { bbox: [1, 0, 190, 2] }],
  ['bbox across the antimeridian', UNSAMPLED, { bbox: [190, 0, 1, 2] }],
  [
    'covering',
    `SELECT *, {xmin: x, ymin: 0e0, xmax: x, ymax: 2e0} AS bbox FROM (SELECT *, if(id = 1500, 190e0, 1e0) AS x FROM (${UNSAMPLED}))`,
    { covering: { bbox: Object.fromEntries(['xmin', 'ymin', 'xmax', 'ymax'].map((key) => [key, ['bbox', key]])) } },
  ],
])('a v2 table rejects a value that no sample has, if the %s shows it', async (_, sql, declared) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', sql, buildGeoOption({ geom: { edges: 'spherical', ...declared } }))
  await expect(fixture.migrate()).rejects.toMatchObject(createRangeError('longitude 190'))
})

test('a bbox out of range does not reject a file whose values are in range', async () => {
  const fixture = await createSourceFixture()
  const geo = buildGeoOption({ geom: { edges: 'spherical', bbox: [0, 0, 190, 2] } })
  await fixture.writeParquet('a.parquet', selectShapes('POINT(1 2)'), geo)
  expect(await fixture.migrate()).toMatchObject({ rows: 1 })
})

test('validate, cluster and tagging find a value out of range that was imported in place', async () => {
  const fixture = await createSourceFixture()
  const { context } = fixture
  await fixture.writeParquet('a.parquet', UNSAMPLED, SPHERICAL)
  await fixture.migrate()
  expect((await validate(context, { table: TABLE })).faults).toMatchObject([{ kind: 'invalid-value', row: 1500 }])
  await expect(cluster(context, { table: TABLE, workers: 1 })).rejects.toMatchObject(createRangeError('longitude 190'))
  expect(await readColumnValues(context, TABLE, 'id')).toHaveLength(2000)

  await detach(context, { table: TABLE, keepBorrowing: true })
  await setGeometry(context, { table: TABLE, geometry: { geom: 'none' } })
  const geometry = { geom: 'wkb' }
  await expect(setGeometry(context, { table: TABLE, geometry })).rejects.toMatchObject(createRangeError('row 1500'))
  await expect(sync(context, { table: TABLE, geometry })).rejects.toMatchObject(createRangeError('row 1500'))
})

test('planar geometry may have any longitude', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', selectShapes('POINT(190 0)'), buildGeoOption({ geom: {} }))
  await fixture.migrate({ formatVersion: 3 })
  expect(await fixture.readIds()).toEqual([0])
})
