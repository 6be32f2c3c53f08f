import { mkdirSync, readdirSync, statSync } from 'node:fs'
import { expect, it } from 'vitest'
import { computeClusterBacklog } from '../../../../lib/actions/cluster/backlog.js'
import { commitCluster } from '../../../../lib/actions/cluster/commit.js'
import { selectFileGroups } from '../../../../lib/actions/cluster/file-groups.js'
import { planCluster } from '../../../../lib/actions/cluster/plan.js'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { cluster, connect, migrate, setGeometry, sync } from '../../../../lib/index.js'
import { runRewrite } from '../../../../lib/rewrite/run.js'
import { runGeoberg } from '../../../support/cli.js'
import { duckdb, quoteSqlString, readRowsWithDuckdb } from '../../../support/duckdb.js'
import { createUniformRandom, encodeWkb, formatPoint, writeParquet } from '../../../support/random-tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const table = 'db.t'

async function createTable() {
  const source = createTempDirectory()
  const context = await connect({ warehouse: createTempDirectory() })
  const writeSourceFile = (name, firstId, xmin = 0) => {
    mkdirSync(`${source}/${name.split('/')[0]}`, { recursive: true })
    const point = encodeWkb(formatPoint(`(${xmin} + ${createUniformRandom(1)})`, createUniformRandom(2)))
    return writeParquet(
      `${source}/${name}.parquet`,
      `SELECT i, ${point} AS g FROM range(${firstId}, ${firstId + 100}) t(i)`,
    )
  }
  await writeSourceFile('k=a/0', 0)
  await writeSourceFile('k=b/0', 100)
  await migrate(context, { source, table })
  const listLiveLocations = async () =>
    (await listLiveFiles(context.storage, (await context.catalog.load(table)).metadata)).data.map(
      ({ location }) => location,
    )
  const readIds = async () =>
    (await readRowsWithDuckdb(await listLiveLocations(), 'i')).map((row) => JSON.parse(row).i).sort((a, b) => a - b)
  return { context, writeSourceFile, listLiveLocations, readIds }
}

const createRange = (from, to) => Array.from({ length: to - from }, (_, index) => from + index)
const listModificationTimes = (directory) =>
  readdirSync(directory, { recursive: true }).map((name) => `${name} ${statSync(`${directory}/${name}`).mtimeMs}`)

it('writes nothing in a dry run, and nothing in a second run', async () => {
  const { context } = await createTable()
  const before = listModificationTimes(context.warehouse)
  const run = (...flags) =>
    JSON.parse(runGeoberg(['cluster', table, '--json', '--warehouse', context.warehouse, ...flags]).stdout)
  expect(run('--dry-run')).toMatchObject({ filesToRewrite: 2, estimate: { gatherTasks: 1 } })
  expect(listModificationTimes(context.warehouse)).toEqual(before)
  expect(run()).toMatchObject({ table, changed: true, rows: 200, files: 2, geometry: { g: 'wkb' } })
  const after = listModificationTimes(context.warehouse)
  expect(run()).toMatchObject({ changed: false, rows: 200 })
  expect(listModificationTimes(context.warehouse)).toEqual(after)
})

it('rewrites only new files of the requested partitions, unless all is set', async () => {
  const { context, readIds } = await createTable()
  const filesRead = async (options) => (await cluster(context, { table, ...options })).rewritten?.filesRead
  expect(await filesRead({ where: "k = 'a'" })).toBe(1)
  expect(await computeClusterBacklog(context, await context.catalog.load(table))).toMatchObject({
    fileCount: 1,
    clusteredFraction: 0.5,
  })
  expect([await filesRead(), await filesRead(), await filesRead({ all: true })]).toEqual([1, undefined, 2])
  expect(await readIds()).toEqual(createRange(0, 200))
})

it.each([
  ['overlap', 0],
  ['are small', 2],
])('a sync merges runs that %s, except the latest', async (_, step) => {
  const { context, writeSourceFile, readIds } = await createTable()
  const counts = []
  await cluster(context, { table })
  for (let run = 1; run < 10; run++) {
    await writeSourceFile(`k=a/${run}`, 100 + 100 * run, step * run)
    counts.push((await sync(context, { table })).files - 1)
    expect(await cluster(context, { table })).toMatchObject({ changed: false })
  }
  expect(Math.max(...counts)).toBe(4)
  expect(await readIds()).toEqual(createRange(0, 1100))
})

it.each([
  ['merges large runs that overlap', 0, 10],
  ['does not merge large runs that do not overlap', 2, 0],
])('%s', (_, step, mergedCount) => {
  const partition = createRange(0, 10).map((index) => ({
    file: { location: `${index}`, size: 2 ** 24, sequenceNumber: index },
    run: `${index}`,
    bbox: { xmin: step * index, ymin: 0, xmax: step * index + 1, ymax: 1 },
  }))
  const latest = { ...partition[0], run: 'latest', file: { location: 'latest', size: 1, sequenceNumber: 10 } }
  expect(selectFileGroups([...partition, latest], 2 ** 30, false).flat()).toHaveLength(mergedCount)
})

it('writes GeoParquet metadata for plain files only once geoparquet is set, and stores that setting', async () => {
  const { context, writeSourceFile, listLiveLocations } = await createTable()
  const readGeoColumns = async () =>
    (
      await duckdb(
        `SELECT decode(value) AS geo FROM parquet_kv_metadata([${(await listLiveLocations()).map(quoteSqlString)}]) WHERE key = 'geo'`,
      )
    ).map(({ geo }) => JSON.parse(geo).columns.g)
  await cluster(context, { table })
  expect(await readGeoColumns()).toEqual([])
  await cluster(context, { table, all: true, geoparquet: true })
  await writeSourceFile('k=c/0', 200)
  await sync(context, { table })
  await cluster(context, { table })
  expect(await readGeoColumns()).toMatchObject(Array(3).fill({ encoding: 'WKB', geometry_types: ['Point'] }))
})

it('keeps the new rows when a source file is overwritten during the rewrite, and keeps the other file group', async () => {
  const { context, writeSourceFile, readIds } = await createTable()
  const plan = await planCluster(context, { table })
  await runRewrite(context, plan)
  await writeSourceFile('k=a/0', 200)
  await sync(context, { table })
  expect((await commitCluster(context, plan)).rewritten).toMatchObject({ groups: 1, groupsDiscarded: 1 })
  expect(await readIds()).toEqual(createRange(100, 300))
  expect(await commitCluster(context, plan)).toMatchObject({ changed: false, rows: 200 })
})

it('aborts if the geometry column is retagged during the rewrite', async () => {
  const { context, listLiveLocations } = await createTable()
  const [plan, before] = [await planCluster(context, { table }), await listLiveLocations()]
  await runRewrite(context, plan)
  await setGeometry(context, { table, geometry: { g: 'none' } })
  await expect(commitCluster(context, plan)).rejects.toMatchObject({ code: 'COMMIT_CONFLICT', context: { table } })
  expect(await listLiveLocations()).toEqual(before)
})

it('skips a source file that has changed since the last sync, with a warning', async () => {
  const { context, writeSourceFile } = await createTable()
  await writeSourceFile('k=a/0', 200)
  const messages = []
  expect((await cluster({ ...context, onWarning: (text) => messages.push(text) }, { table })).rewritten.filesRead).toBe(
    1,
  )
  expect(messages.join()).toContain('k=a/0.parquet')
  await expect(cluster(context, { table })).rejects.toMatchObject({
    code: 'FILE_CHANGED',
    context: { table, file: expect.stringContaining('k=a/0.parquet') },
  })
})

it.each([
  [['--no-bbox-columns'], 'gains nothing'],
  [['--row-group-rows', '0'], '--row-group-rows must be from 1 to 16777216, got 0'],
  [['--memory', 'lots'], 'is not a size'],
  [['--geometry', 'i'], 'is not a geometry column'],
])('rejects %j with status 2', async (flags, message) => {
  const { context } = await createTable()
  const { status, stderr } = runGeoberg(['cluster', table, '--warehouse', context.warehouse, ...flags])
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)])
})
