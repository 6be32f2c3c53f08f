import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { connect } from '../../lib/actions/connect.js'
import { cluster, migrate, query } from '../../lib/index.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { installPythonEnvironment } from '../support/python.js'
import { assertFiltersMatchDuckdb, createSampleTable, readSortedIds } from '../support/random-filters.js'
import { collectItems } from '../support/tables.js'
import { createTempDirectory } from '../support/temp-directory.js'

const table = 'db.t'

/** Runs `task` of the oracle on the file `source`, and migrates that file. */
async function migrateAfterTask(task, source = join(createTempDirectory(), 'part.parquet'), options = {}) {
  const bin = installPythonEnvironment('interop-python', new URL('python/requirements.txt', import.meta.url))
  const script = fileURLToPath(new URL('python/filter_oracle.py', import.meta.url))
  const cases = JSON.parse(execFileSync(join(bin, 'python'), [script, task, source]))
  const context = await connect({ warehouse: createTempDirectory() })
  await migrate(context, { source, table, ...options })
  return { context, cases }
}

test('the page index of pyarrow skips pages, and no row that DuckDB selects', async () => {
  const source = join(createTempDirectory(), 'part.parquet')
  await createSampleTable()
  // Random bytes keep the pages out of the tail of the file, which is read with its footer.
  await duckdb(
    `COPY (SELECT *, sha256(id::TEXT) || sha256(id || '.') AS padding FROM samples) TO ${quoteSqlString(source)}`,
  )
  const { context } = await migrateAfterTask('add_page_index', source, { convert: false })
  await assertFiltersMatchDuckdb(context, table, { seed: 3, numRuns: 150 })
  const pruned = await readSortedIds(context, { table, where: 'id = 700' })
  const rowGroup = await readSortedIds(context, { table, where: 'id < 1200' })
  expect(pruned.ids).toEqual([700])
  expect(pruned.stats.bytesRead).toBeLessThan(rowGroup.stats.bytesRead / 3)
})

test('spatial predicates agree with Shapely, also where shapes only touch', async () => {
  const { context, cases } = await migrateAfterTask('list_relations')
  await cluster(context, { table, rowGroupRows: 32, workers: 1 })
  for (const { where, ids } of cases) expect((await readSortedIds(context, { table, where })).ids, where).toEqual(ids)
  for (const name of ['ST_Contains', 'ST_Within'])
    expect(cases.filter(({ where, ids }) => where.startsWith(name) && ids.length > 0).length).toBeGreaterThan(5)
})

test('distances to points, lines and polygons are right at the antimeridian and the poles', async () => {
  const { context, cases } = await migrateAfterTask('list_distances', undefined, { crs: 'OGC:CRS84' })
  await cluster(context, { table, rowGroupRows: 16, workers: 1 })
  for (const { near, distances } of cases) {
    const findRows = async (options) =>
      collectItems((await query(context, { table, near, columns: ['id', '_distance'], ...options })).rows())
    const rows = await findRows({ limit: 300, prune: false })
    expect(rows).toHaveLength(300)
    for (const { id, _distance } of rows) {
      // The oracle's nearest sample may lie up to 56 m along the edge from the nearest point.
      expect(_distance, `row ${id} from ${near}`).toBeLessThan(distances[id] + 0.01)
      expect(Math.hypot(_distance, 56) + 0.01, `row ${id} from ${near}`).toBeGreaterThan(distances[id])
    }
    expect(await findRows({ limit: 20 })).toEqual(rows.slice(0, 20))
    const inRadius = rows.filter(({ _distance }) => _distance <= 200_000)
    expect(await findRows({ radius: 200_000 })).toEqual(inRadius)
    const { ids } = await readSortedIds(context, { table, where: `ST_DWithin(g, ST_Point(${near}), 200000, true)` })
    expect(ids).toEqual(inRadius.map(({ id }) => id).sort((a, b) => a - b))
  }
})
