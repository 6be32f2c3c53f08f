import { describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { insert, query } from '../../../../lib/index.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { collectItems, createTable } from '../../../support/tables.js'

const GEOMETRIES = {
  northPole: 'POINT (0 90)',
  southPole: 'POINT (-45 -90)',
  east: 'POINT (180 0)',
  west: 'POINT (-180 20)',
  alongAntimeridian: 'LINESTRING (180 30, 180 40)',
  toAntimeridian: 'POLYGON ((-180 -40, -170 -40, -180 -30, -180 -40))',
  acrossPole: 'LINESTRING (-30 80.03, 150 85)',
  wedge: 'POLYGON ((10 -80, 80 -80, -120 -90, 10 -80))',
}

/** Writes one file per geometry, so that each is pruned on its own bounds. */
async function createFinder(edges) {
  const context = await connect({ storage: new MemoryStorage() })
  const options = { geometry: { g: { encoding: 'wkb', edges } }, bboxColumns: true }
  await createTable(context, 'db.t', 'name:string,g:binary', options)
  for (const [name, g] of Object.entries(GEOMETRIES)) await insert(context, { table: 'db.t', rows: [{ name, g }] })
  return async (window) => {
    const rows = await collectItems((await query(context, { table: 'db.t', ...window })).rows())
    return rows.map(({ name }) => name).sort()
  }
}

describe.each(['spherical', 'vincenty'])('%s edges', async (edges) => {
  const findNames = await createFinder(edges)

  test.each([
    [{ bbox: [100, 89, 110, 90] }, ['acrossPole', 'northPole']],
    [{ bbox: [100, 89, 110, 89.999] }, []],
    [{ bbox: [100, -90, 110, -89] }, ['southPole', 'wedge']],
    [{ bbox: [100, -89.999, 110, -89] }, []],
    [{ bbox: [70, -89.99, 75, -89.98] }, ['wedge']],
    [{ bbox: [-180, -1, -179, 1] }, ['east']],
    [{ bbox: [-179.999, -1, -179, 1] }, []],
    [{ bbox: [179, 19, 180, 21] }, ['west']],
    [{ bbox: [179, -1, -179, 21] }, ['east', 'west']],
    [{ bbox: [-180, 34, -179, 35] }, ['alongAntimeridian']],
    [{ bbox: [179, -36, 180, -35] }, ['toAntimeridian']],
    [{ intersects: 'POINT (77 90)' }, ['acrossPole', 'northPole']],
    [{ intersects: 'POINT (-180 0)' }, ['east']],
    [{ intersects: 'LINESTRING (180 -1, 180 25)' }, ['east', 'west']],
    [{ intersects: 'POLYGON ((-180 -1, -179 0, -180 1, -180 -1))' }, ['east']],
    [{ intersects: 'POLYGON ((100 89, 110 89, 105 90, 100 89))' }, ['acrossPole', 'northPole']],
    [{ intersects: 'LINESTRING (100 -85.01, -80 -88)' }, ['southPole', 'wedge']],
    [{ intersects: 'POLYGON ((0 -89, 120 -89, -120 -89, 0 -89))' }, ['southPole', 'wedge']],
  ])('%j matches %j', async (window, expected) => {
    expect(await findNames(window)).toEqual(expected)
    expect(await findNames({ ...window, prune: false })).toEqual(expected)
  })
})

test('planar edges keep the longitudes of a pole, and 180 and -180, distinct', async () => {
  const findNames = await createFinder('planar')
  expect(await findNames({ bbox: [100, 89, 110, 90] })).toEqual([])
  expect(await findNames({ bbox: [-180, -1, -179, 1] })).toEqual([])
})
