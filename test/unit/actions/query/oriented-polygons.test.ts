import { describe, expect, test } from 'vitest'
import wkx from 'wkx'
import { cluster, query } from '../../../../lib/index.js'
import { buildGeoOption } from '../../../support/geo-metadata.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'
import { collectItems } from '../../../support/tables.js'

const SHAPES = {
  square: 'POLYGON((0 0, 10 0, 10 10, 0 10, 0 0))',
  outsideSquare: 'POLYGON((0 0, 0 10, 10 10, 10 0, 0 0))',
  northOfTropic: 'POLYGON((0 -30, 90 -30, 180 -30, -90 -30, 0 -30))',
  southernCap: 'POLYGON((180 -60, 90 -60, 0 -60, -90 -60, 180 -60))',
  wedgeToPole: 'POLYGON((20 80, 40 80, 30 90, 20 80))',
}
const METERS_PER_DEGREE = (6_371_008.8 * Math.PI) / 180

async function createOrientedTable(isClustered) {
  const fixture = await createSourceFixture()
  const values = Object.entries(SHAPES).map(
    ([name, wkt]) => `('${name}', unhex('${wkx.Geometry.parse(wkt).toWkb().toString('hex')}'))`,
  )
  const metadata = buildGeoOption({ geom: { edges: 'spherical', orientation: 'counterclockwise' } })
  await fixture.writeParquet('a.parquet', `FROM (VALUES ${values}) t(name, geom)`, metadata)
  await fixture.migrate()
  if (isClustered) await cluster(fixture.context, { table: TABLE, all: true, rowGroupRows: 1, workers: 1 })
  return async (options) => collectItems((await query(fixture.context, { table: TABLE, ...options })).rows())
}

describe.each([false, true])('polygons with an orientation, clustered: %s', (isClustered) => {
  test('predicates take the interior to the left of each ring, also at a pole and on the antimeridian', async () => {
    const readRows = await createOrientedTable(isClustered)
    for (const [where, names] of [
      ['ST_Contains(geom, ST_Point(5, 5))', 'northOfTropic square'],
      ['ST_Contains(geom, ST_Point(0, 40))', 'northOfTropic outsideSquare'],
      ['ST_Contains(geom, ST_Point(180, -80))', 'outsideSquare southernCap'],
      ['ST_Contains(geom, ST_Point(-180, -80))', 'outsideSquare southernCap'],
      ['ST_Contains(geom, ST_Point(0, 90))', 'northOfTropic outsideSquare'],
      ['ST_Contains(geom, ST_Point(0, -90))', 'outsideSquare southernCap'],
      ["ST_Contains(geom, 'LINESTRING (170 -80, -170 -80)')", 'outsideSquare southernCap'],
      ['ST_Contains(geom, ST_MakeEnvelope(-5, -5, 15, 15))', 'northOfTropic'],
      ['ST_Within(geom, ST_MakeEnvelope(-5, -5, 15, 15))', 'square'],
      ["ST_Within(geom, 'POLYGON ((30 -40, 120 -40, -150 -40, -60 -40, 30 -40))')", 'southernCap'],
      ['ST_Intersects(geom, ST_Point(0, 90))', 'northOfTropic outsideSquare wedgeToPole'],
      ['not ST_Intersects(geom, ST_Point(5, 5))', 'outsideSquare southernCap wedgeToPole'],
      ['ST_DWithin(geom, ST_Point(5, 1), 111000)', 'northOfTropic square'],
      ['ST_DWithin(geom, ST_Point(5, 1), 112000)', 'northOfTropic outsideSquare square'],
      ['ST_DWithin(geom, ST_MakeEnvelope(4, 1, 5, 2), 112000)', 'northOfTropic outsideSquare square'],
      ['ST_DWithin(geom, ST_Point(0, 90), 1)', 'northOfTropic outsideSquare wedgeToPole'],
    ]) {
      const rows = await readRows({ where })
      expect(rows.map(({ name }) => name).sort(), where).toEqual(names.split(' '))
    }
  })

  test('the distance is 0 in that interior, and otherwise that to the nearest ring', async () => {
    const readRows = await createOrientedTable(isClustered)
    for (const [near, expected] of [
      [[5, 1], { square: 0, northOfTropic: 0, outsideSquare: 1 }],
      [[0, 90], { outsideSquare: 0, northOfTropic: 0, wedgeToPole: 0 }],
      [[0, -90], { outsideSquare: 0, southernCap: 0 }],
      [[180, -80], { outsideSquare: 0, southernCap: 0 }],
    ]) {
      const rows = await readRows({ near, radius: 200_000 })
      const degrees = rows.map(({ name, _distance }) => [name, Number((_distance / METERS_PER_DEGREE).toFixed(6))])
      expect(Object.fromEntries(degrees), String(near)).toEqual(expected)
    }
  })
})
