import { deserialize, serialize } from 'node:v8'
import { beforeAll, expect, it } from 'vitest'
import { runGather } from '../../../lib/rewrite/gather.js'
import { discardRewrite, loadPlan, storePlan } from '../../../lib/rewrite/plan.js'
import { collectRewrite } from '../../../lib/rewrite/results.js'
import { runScatter } from '../../../lib/rewrite/scatter.js'
import { getParentLocation } from '../../../lib/storage/location.js'
import { duckdb, quoteSqlString, readRowsWithDuckdb } from '../../support/duckdb.js'
import { createUniformRandom, encodeWkb, formatPoint, writeParquet } from '../../support/random-tables.js'
import { planFileRewrite, rewriteFiles } from '../../support/rewrite.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const buildPointsQuery = (rowCount, extra = '') =>
  `SELECT i, ${encodeWkb(formatPoint(createUniformRandom(1), createUniformRandom(2)))} AS g ${extra} FROM range(${rowCount}) t(i)`
const options = { geometry: 'g', rewriteOptions: { memoryBytes: 2 ** 20, rowGroupRows: 500, targetFileBytes: 50_000 } }
let source
beforeAll(async () => {
  source = await writeParquet(`${createTempDirectory()}/a.parquet`, buildPointsQuery(12_000), 'ROW_GROUP_SIZE 2048')
})

async function runAllTasks(context, plan, attempts) {
  for (const [tasks, run] of [
    [plan.scatters, runScatter],
    [plan.gathers, runGather],
  ]) {
    for (const index of tasks.keys())
      await Promise.all(Array.from({ length: attempts }, () => run(context, plan, index)))
  }
}

it('counts each row once when every task of a stored plan runs twice at the same time', async () => {
  const { context, plan: planned } = await planFileRewrite([source], options)
  await storePlan(context, planned)
  const plan = await loadPlan(context, planned.location)
  expect(Math.min(plan.scatters.length, plan.gathers.length)).toBeGreaterThan(2)
  await runAllTasks(context, plan, 2)
  const [{ outputFiles }] = await collectRewrite(context, plan)
  expect((await readRowsWithDuckdb(outputFiles.map(({ location }) => location))).sort()).toEqual(
    (await readRowsWithDuckdb([source])).sort(),
  )

  await discardRewrite(context, plan)
  expect(await context.storage.list(getParentLocation(plan.location))[Symbol.asyncIterator]().next()).toMatchObject({
    done: true,
  })
})

it('rejects a rewrite that lost rows between its phases', async () => {
  const { context, plan } = await planFileRewrite([source], options)
  await runAllTasks(context, plan, 1)
  const location = `${plan.location}.gather-0`
  await context.storage.write(location, serialize({ ...deserialize(await context.storage.read(location)), value: [] }))
  await expect(collectRewrite(context, plan)).rejects.toMatchObject({
    code: 'REWRITE_FAILED',
    context: { file: source },
    message: expect.stringMatching(/read 12000 values of i /),
  })
})

it('gives the same rows on worker threads', async () => {
  const large = await writeParquet(
    `${createTempDirectory()}/a.parquet`,
    buildPointsQuery(200_000, ', repeat(md5(i::VARCHAR), 4) AS text, [i % 7, NULL] AS items'),
    'ROW_GROUP_SIZE 50000',
  )
  const { paths, plan } = await rewriteFiles([large], {
    geometry: 'g',
    rewriteOptions: { workers: 2, memoryBytes: 2 ** 28 },
  })
  const computeDigest = (files) =>
    duckdb(
      `SET enable_geoparquet_conversion = false; SELECT count(*), sum(hash(t)) FROM read_parquet([${files.map(quoteSqlString)}]) t`,
    )
  expect(plan.scatters.length).toBeGreaterThan(1)
  expect(await computeDigest(paths)).toEqual(await computeDigest([large]))
})
