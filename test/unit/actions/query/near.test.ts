import { beforeAll, describe, expect, test } from 'vitest'
import { cluster, insert, query } from '../../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTargetTable, table } from '../../../support/query-sources.js'
import { collectItems } from '../../../support/tables.js'
import { createUserManagedTable } from '../../../support/user-managed-table.js'

const METERS_PER_DEGREE = (6_371_008.8 * Math.PI) / 180
const findRows = async (context, options) => collectItems((await query(context, { table, ...options })).rows())

async function createShapeTable(type, shapes) {
  const { context } = await createUserManagedTable({ id: 'int', g: type }, { formatVersion: 3 })
  const toRow = (text, id) =>
    duckdb(`SELECT hex(ST_AsWKB('${text}'::GEOMETRY)) AS hex`).then(([{ hex }]) => ({ id, g: Buffer.from(hex, 'hex') }))
  await insert(context, { table, rows: await Promise.all(shapes.map(toRow)) })
  return context
}

describe('among points all over the globe', () => {
  let context
  let file
  beforeAll(async () => {
    const points =
      'SELECT i, (hash(i) % 36000)::INT / 100 - 180 AS x, (hash(-i) % 18001)::INT / 100 - 90 AS y FROM range(6000) t(i)'
    const select = `SELECT i::INT AS id, x, y, [i::TEXT] AS tags, 'POINT (' || x || ' ' || y || ')' AS g FROM (${points})`
    ;({ context, file } = await createTargetTable(select, { crs: 'OGC:CRS84' }))
    await cluster(context, { table, rowGroupRows: 200, workers: 1 })
  })

  function findWithDuckdb([x, y], clauses) {
    const haversine = `sin(radians(y - ${y}) / 2) ** 2 + cos(radians(y)) * cos(radians(${y})) * sin(radians(x - ${x}) / 2) ** 2`
    return duckdb(
      `SELECT id, tags, 2 * 6371008.8 * asin(sqrt(${haversine})) AS distance FROM ${quoteSqlString(file)} ${clauses}`,
    )
  }

  test.each([[[10, 50]], [[180, 0]], [[-179.9, -60]], [[350, 20]], [[33, 89.9]]])(
    'the rows near %j are those of a full search, from few row groups',
    async (near) => {
      for (const [options, clauses] of [
        [{ limit: 10 }, 'ORDER BY distance LIMIT 10'],
        [{ radius: 800_000 }, 'WHERE distance <= 800000 ORDER BY distance'],
        [
          { limit: 5, radius: 3e6, where: 'id > 3000' },
          'WHERE id > 3000 AND distance <= 3e6 ORDER BY distance LIMIT 5',
        ],
      ]) {
        const expected = await findWithDuckdb(near, clauses)
        const result = await query(context, { table, near, ...options })
        const rows = await collectItems(result.rows())
        expect(rows).toMatchObject(
          expected.map(({ distance, ...row }) => ({ ...row, _distance: expect.closeTo(distance, 3) })),
        )
        expect(result.stats.rowGroupsRead).toBeLessThan(result.stats.rowGroupsSkipped)
        expect(await result.count()).toBe(expected.length)
      }
    },
  )

  test('a result of several chunks is in order, each row with its own values', async () => {
    const expected = await findWithDuckdb([1.234, 5.678], 'WHERE abs(y) < 90 ORDER BY distance')
    const options = { near: [1.234, 5.678], limit: 1e9, where: 'y > -90 and y < 90', columns: ['id', 'tags'] }
    expect(await findRows(context, options)).toEqual(expected.map(({ id, tags }) => ({ id, tags })))
  })

  test.each([
    [{ near: [1, 2] }, /near needs limit or radius/],
    [{ radius: 5 }, /radius needs near/],
    [{ near: [1], limit: 1 }, /two finite numbers/],
    [{ near: [1, 2], radius: -1 }, /0 or more/],
    [{ near: [37, -122], limit: 1 }, /longitude, and then the latitude/],
  ])('%j is rejected', async (options, message) => {
    await expect(query(context, { table, ...options })).rejects.toThrow(message)
  })
})

test('a result that takes several searches has each row once, also where distances are equal', async () => {
  const { context } = await createTargetTable(
    "SELECT i::INT AS id, ST_AsWKB(('POINT (' || i % 7 || ' 0)')::GEOMETRY) AS g FROM range(270000) t(i)",
    { crs: 'EPSG:3857' },
  )
  const rows = await findRows(context, { near: [0, 0], radius: 6, columns: ['id'] })
  const expected = Array.from({ length: 270_000 }, (_, id) => id).sort((a, b) => (a % 7) - (b % 7) || a - b)
  expect(rows.map(({ id }) => id).join()).toBe(expected.join())
})

test('deleted, null and empty rows are not among the nearest', async () => {
  const managed = await createUserManagedTable({ id: 'int', g: 'geometry(srid:3857)' }, { formatVersion: 3 })
  const values = "(0, 'POINT (0 0)'), (1, NULL), (2, 'POINT EMPTY'), (3, 'LINESTRING (3 4, 30 4)')"
  await managed.append(`SELECT id, ST_AsWKB(g::GEOMETRY) AS g FROM (VALUES ${values}) t(id, g)`)
  await managed.deleteEqual('SELECT 0 AS id')
  expect(await findRows(managed.context, { near: [0, 0], limit: 9 })).toMatchObject([{ id: 3, _distance: 5 }])
  await expect(findRows(managed.context, { where: 'ST_DWithin(g, ST_Point(0, 0), 5, true)' })).rejects.toThrow(
    'expected longitude and latitude',
  )
})

test('edges are parallels in a geometry column, and great circles in a geography column', async () => {
  const shapes = ['LINESTRING (-90 60, 90 60)', 'POLYGON ((170 -10, -170 -10, -170 10, 170 10, 170 -10))']
  const [geometry, geography] = [
    await createShapeTable('geometry', shapes),
    await createShapeTable('geography', shapes),
  ]
  const measureDegrees = async (context, near, id) =>
    (await findRows(context, { near, limit: 1, where: `id = ${id}` }))[0]._distance / METERS_PER_DEGREE
  expect(await measureDegrees(geometry, [0, 80], 0)).toBeCloseTo(20, 7)
  expect(await measureDegrees(geography, [0, 80], 0)).toBeCloseTo(10, 7)
  expect(await measureDegrees(geometry, [180, 0], 1)).toBeCloseTo(10, 7)
  expect(await measureDegrees(geography, [180, 0], 1)).toBe(0)

  const findIds = async (where) => (await findRows(geography, { where })).map(({ id }) => id)
  const line = "ST_GeomFromText('LINESTRING (179 0, -179 0)')"
  expect(await findIds(`ST_Contains(g, ${line})`)).toEqual([1])
  expect(
    await findIds("ST_Within(g, ST_GeomFromText('POLYGON ((160 -20, -160 -20, -160 20, 160 20, 160 -20))'))"),
  ).toEqual([1])
  const meridian = "ST_GeomFromText('LINESTRING (0 70, 0 80)')"
  expect(await findIds(`ST_DWithin(g, ${meridian}, ${10.001 * METERS_PER_DEGREE})`)).toEqual([0])
  expect(await findIds(`ST_DWithin(g, ${meridian}, ${9.999 * METERS_PER_DEGREE})`)).toEqual([])
})

test('a shape of adjacent polygons contains what lies across their shared edge', async () => {
  const context = await createShapeTable('geometry', [
    'LINESTRING (1 1, 3 1)',
    'POINT (2 1)',
    'POINT (4 1)',
    'POLYGON ((0 0, 4 2, 4 0, 0 0))',
  ])
  const halves = 'GEOMETRYCOLLECTION (POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0)), POLYGON ((2 0, 4 0, 4 2, 2 2, 2 0)))'
  const rows = await findRows(context, { where: `ST_Within(g, ST_GeomFromText('${halves}'))` })
  expect(rows.map(({ id }) => id).sort()).toEqual([0, 1, 3])
})

test.each([
  ['POINT (1 0)', METERS_PER_DEGREE, /in meters/],
  ['POINT (3000 4000)', 5000, /in the unit of its coordinates/],
])('without a CRS, the bounds of %s decide the unit', async (text, distance, warning) => {
  const { context } = await createTargetTable(`SELECT 'own' AS _distance, '${text}' AS g`, { cluster: true })
  const warnings = []
  const rows = await findRows(
    { ...context, onWarning: (message) => warnings.push(String(message)) },
    { near: [0, 0], limit: 1 },
  )
  expect(rows).toMatchObject([{ _distance: 'own', __distance: expect.closeTo(distance, 3) }])
  expect(warnings).toEqual([expect.stringMatching(warning)])
})
