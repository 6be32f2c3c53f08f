import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { buildBboxFilter } from './support/readers.js'
import { createPlacesSource, createTargetTable, getIds } from './support/source-fixture.js'

const WINDOW = [-60, -40, 60, 40]

/** Expects the filter without a null test to find, in each engine, every row that Shapely finds. */
async function expectPlainFilterComplete(table, expectedIds) {
  const where = buildBboxFilter(WINDOW, { orNull: false })
  expect(expectedIds.length).toBeGreaterThan(20)
  for (const reader of ['DuckDB', 'PyIceberg']) {
    const ids = getIds((await table.read(reader, where)).rows)
    expect(
      expectedIds.filter((id) => !ids.includes(id)),
      `rows that ${reader} misses`,
    ).toEqual([])
    expect(ids.length).toBeLessThan(2 * expectedIds.length)
  }
}

test('a plain bbox filter stays complete as source files are added and removed', async () => {
  const [places, table] = [createPlacesSource(), await createTargetTable()]
  const firstFile = await places.add(300)
  await places.add(300)
  await table.migrate(places.directory, { cluster: true })
  await places.add(300)
  await table.sync()
  const expectedIds = getIds(await places.findIntersecting(WINDOW))
  await expectPlainFilterComplete(table, expectedIds)
  rmSync(firstFile)
  await table.sync()
  await expectPlainFilterComplete(
    table,
    expectedIds.filter((id) => id >= 300),
  )
})

test('a sync renews the bbox values that Spark left stale', async () => {
  const [places, table] = [createPlacesSource(), await createTargetTable()]
  await places.add(500)
  await table.migrate(places.directory, { cluster: true })
  await table.runSparkSql(`UPDATE ${table.name} SET geometry_xmin = CASE WHEN id % 2 = 0 THEN 999 END`)
  expect(await table.sync()).toMatchObject({ changed: true, rows: 500 })
  await expectPlainFilterComplete(table, getIds(await places.findIntersecting(WINDOW)))
})
