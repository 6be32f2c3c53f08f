import { deserialize } from 'node:v8'
import { expect, it } from 'vitest'
import { KiB, MiB } from '../../../lib/common/units.js'
import { readScatterResults } from '../../../lib/rewrite/results.js'
import { readRowsWithDuckdb } from '../../support/duckdb.js'
import { createUniformRandom, encodeWkb, formatPoint, writeParquet } from '../../support/random-tables.js'
import { rewriteFiles } from '../../support/rewrite.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const RANDOM_POINT = encodeWkb(formatPoint(createUniformRandom(1), createUniformRandom(2)))

async function rewriteRows(geometry, stagingBytes) {
  const source = await writeParquet(
    `${createTempDirectory()}/a.parquet`,
    `SELECT i, ${geometry} AS g, [i % 7, NULL] AS items, 'kind ' || i % 5 AS kind FROM range(30000) t(i)`,
    'ROW_GROUP_SIZE 2048',
  )
  const rewriteOptions = { memoryBytes: MiB, rowGroupRows: 500, targetFileBytes: 100 * KiB, stagingBytes }
  const { context, plan, paths, outputFiles } = await rewriteFiles([source], { geometry: 'g', rewriteOptions })
  const results = await readScatterResults(context.storage, plan, plan.scatters.keys())
  return {
    context,
    plan,
    source,
    paths,
    outputFiles,
    segmentCounts: results.map(({ blockIndexes }) => blockIndexes.length),
  }
}

it.each([
  ['random points', RANDOM_POINT, 64 * MiB],
  ['random points that exceed stagingBytes', RANDOM_POINT, 200 * KiB],
  ['sorted points', encodeWkb(formatPoint('i / 30000', '0.5')), 64 * MiB],
  ['mostly null points', `CASE WHEN i % 10 = 0 THEN ${RANDOM_POINT} END`, 64 * MiB],
])('keeps every row of %s', async (_, geometry, stagingBytes) => {
  const { source, paths } = await rewriteRows(geometry, stagingBytes)
  const rows = (await readRowsWithDuckdb(paths)).sort()
  expect(rows).toEqual((await readRowsWithDuckdb([source])).sort())
})

it('writes a few segments per task instead of one per batch, and more once stagingBytes is reached', async () => {
  const [direct, limited, merged] = [
    await rewriteRows(RANDOM_POINT, undefined),
    await rewriteRows(RANDOM_POINT, 200 * KiB),
    await rewriteRows(RANDOM_POINT, 64 * MiB),
  ].map(({ segmentCounts }) => segmentCounts.reduce((total, count) => total + count))
  expect(merged).toBeLessThan(direct / 4)
  expect(limited).toBeGreaterThan(merged)
})

it('ends each file of a gather task with its rectangle, so that no two files overlap', async () => {
  const { plan, outputFiles } = await rewriteRows(RANDOM_POINT, 64 * MiB)
  expect(outputFiles.length).toBeGreaterThan(2 * plan.gathers.length)
  const bboxes = outputFiles.flatMap(({ geometryBounds }) => [...geometryBounds.values()])
  const overlaps = (a, b) => a !== b && a.xmin < b.xmax && b.xmin < a.xmax && a.ymin < b.ymax && b.ymin < a.ymax
  expect(bboxes.map(({ xmin, xmax }) => xmin < xmax)).toEqual(outputFiles.map(() => true))
  expect(bboxes.filter((a) => bboxes.some((b) => overlaps(a, b)))).toEqual([])
})

it.each([
  [undefined, 1],
  [MiB, 2],
])('stores a plan with stagingBytes %s as version %i', async (stagingBytes, version) => {
  const { context, plan } = await rewriteRows(RANDOM_POINT, stagingBytes)
  expect(deserialize(await context.storage.read(plan.location)).version).toBe(version)
})
