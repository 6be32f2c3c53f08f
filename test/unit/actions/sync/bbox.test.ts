import { expect, test } from 'vitest'
import { cluster, rollback } from '../../../../lib/index.js'
import { resolveRewriteOptions } from '../../../../lib/rewrite/options.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createPoints, createSourceFixture, TABLE as table } from '../../../support/source-fixture.js'

async function createTable(names = ['k=1/a', 'k=1/b', 'k=1/c', 'k=2/d']) {
  const fixture = await createSourceFixture()
  for (const [index, name] of names.entries()) await fixture.writeParquet(`${name}.parquet`, createPoints(10 * index))
  await fixture.migrate()
  return fixture
}

const countRowsWithBbox = async ({ readRows }) => (await readRows()).filter((row) => row.geom_xmin >= 0).length

test.each([undefined, false])('a sync with convert: %s rewrites a new file in its one commit', async (convert) => {
  const fixture = await createTable()
  await cluster(fixture.context, { table })
  await fixture.writeParquet('k=1/new.parquet', createPoints(40))
  expect((await fixture.sync({ convert })).intake).toMatchObject({ added: 1, borrowed: 0, converted: 1 })
  expect((await fixture.readMetadata()).snapshots).toHaveLength(3)
  expect(await countRowsWithBbox(fixture)).toBe(50)
})

test('replacing a source file rewrites its file group once, and after that only the file', async () => {
  const fixture = await createTable()
  await cluster(fixture.context, { table })
  const convertedCounts = []
  for (const firstId of [100, 200, 300]) {
    await fixture.writeParquet('k=1/b.parquet', createPoints(firstId))
    convertedCounts.push((await fixture.sync()).intake.converted)
  }
  expect(convertedCounts).toEqual([3, 1, 1])
  expect(await countRowsWithBbox(fixture)).toBe(40)
})

test('a conversion adds no bbox columns beside a file that is imported in place', async () => {
  const fixture = await createTable(['a'])
  await fixture.writeParquet('b.parquet', createPoints(10, 10, ', 1::UINTEGER AS size'))
  expect((await fixture.sync()).intake).toMatchObject({ converted: 1 })
  expect((await fixture.readFields()).map(({ name }) => name)).toEqual(['id', 'geom', 'size'])
})

test.each([
  ['a partial first clustering', '1 file', (context) => cluster(context, { table, where: 'k = 1' })],
  ['a rollback', '4 files', (context) => cluster(context, { table }).then(() => rollback(context, { table }))],
])('%s warns of missing bbox values, and the next sync writes them', async (_, files, run) => {
  const fixture = await createTable()
  await run(fixture.context)
  expect(fixture.messages.splice(0)).toEqual([expect.stringContaining(`bbox columns of ${files} may be null`)])
  fixture.storage.take()
  expect(await fixture.sync({ dryRun: true })).toMatchObject({ changed: true })
  expect(fixture.storage.take('write', 'create')).toEqual([])
  expect(await fixture.sync()).toMatchObject({ changed: true, rows: 40 })
  expect(await countRowsWithBbox(fixture)).toBe(40)
  expect(await fixture.sync()).toMatchObject({ changed: false })
})

test('the default row group size follows the size of the table', async () => {
  const sizes = [0, 135_000, 1_000_000, 1e9].map((rowCount) => resolveRewriteOptions({}, rowCount).rowGroupRows)
  expect(sizes).toEqual([1024, 2048, 8192, 32_768])
  const fixture = await createTable(['a'])
  await cluster(fixture.context, { table })
  await fixture.writeParquet('b.parquet', createPoints(10, 4096))
  await fixture.sync()
  const files = (await fixture.listDataFiles()).map(({ location }) => quoteSqlString(location))
  const [{ rowCount }] = await duckdb(
    `SELECT max(row_group_num_rows)::INT AS rowCount FROM parquet_metadata([${files}])`,
  )
  expect(rowCount).toBe(1024)
})
