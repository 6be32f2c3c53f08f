import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { computeReads } from '../../../../lib/actions/report/layout.js'
import { cluster, connect, migrate, query, report, sync } from '../../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const table = 'db.t'
const SCATTERED = "format('POINT ({} {})', hash(i) % 10000 / 100, hash(i + 1e9::INT) % 5000 / 100)"

async function writePart(directory, name, rowCount, shape = SCATTERED) {
  mkdirSync(directory, { recursive: true })
  await duckdb(`COPY (SELECT md5(i::VARCHAR) AS id, ${shape} AS shape FROM range(${rowCount}) t(i))
    TO ${quoteSqlString(join(directory, name))} (COMPRESSION zstd)`)
}

async function createMigratedTable(rowCount, shape) {
  const directory = createTempDirectory()
  const source = join(directory, 'source')
  await writePart(join(source, 'k=a'), '0.parquet', rowCount, shape)
  const messages = []
  const context = await connect({
    warehouse: join(directory, 'warehouse'),
    onWarning: (message) => messages.push(String(message)),
  })
  await migrate(context, { source, table })
  return { context, source, messages, output: join(directory, 'report.html') }
}

function readMapData(location) {
  return JSON.parse(/id="map-data">(.*?)<\/script>/.exec(readFileSync(location, 'utf8'))[1])
}

const listRowGroups = (layout) => layout.files.flatMap((file) => file.rowGroups)

test('the estimate before clustering is close to what clustering then gives', async () => {
  const { context, output } = await createMigratedTable(60_000)
  const estimate = (await report(context, { table, output, rowGroupRows: 2000 })).advice
  expect(estimate.action).toBe('cluster')
  expect(listRowGroups(readMapData(output).layouts[1])).toHaveLength(30)

  await cluster(context, { table, rowGroupRows: 2000 })
  const { advice } = await report(context, { table, output })
  expect(advice).toMatchObject({ action: 'clustered', before: estimate.before })
  expect(advice.after.bytes / estimate.after.bytes).toBeGreaterThan(0.7)
  expect(advice.after.bytes / estimate.after.bytes).toBeLessThan(1.5)
})

test('row groups finer than the sample are still estimated', async () => {
  const { context, output } = await createMigratedTable(60_000)
  await report(context, { table, output, rowGroupRows: 4 })
  expect(listRowGroups(readMapData(output).layouts[1])).toHaveLength(15_000)
})

test('a table of one row group is not worth clustering, even with every row at one point', async () => {
  const { context, output } = await createMigratedTable(500, "'POINT (3 4)'")
  expect((await report(context, { table, output })).advice.action).toBe('leave')
  expect(readMapData(output).dataBbox).toEqual({ xmin: 2.5, ymin: 3.5, xmax: 3.5, ymax: 4.5 })
})

test('many small files are worth clustering even if a window would read as many bytes', async () => {
  const { context, source, output } = await createMigratedTable(100)
  for (let index = 1; index < 120; index++)
    copyFileSync(join(source, 'k=a/0.parquet'), join(source, `k=a/${index}.parquet`))
  await sync(context, { table })
  const { advice } = await report(context, { table, output, dryRun: true, rowGroupRows: 20_000 })
  expect(advice.action).toBe('cluster')
  expect(advice.reason).toContain('1 file instead of 120 files')
})

test('a partly clustered table keeps its clustered files on both sides, and `where` leaves partitions out', async () => {
  const { context, source, output } = await createMigratedTable(8000)
  await writePart(join(source, 'k=b'), '0.parquet', 4000)
  await sync(context, { table })
  await cluster(context, { table, rowGroupRows: 1000, where: 'k = a' })
  await report(context, { table, output, rowGroupRows: 1000 })
  const countRowGroupsWithBbox = () =>
    readMapData(output).layouts.map((layout) => listRowGroups(layout).filter(({ bbox }) => bbox).length)
  expect(countRowGroupsWithBbox()).toEqual([8, 12])
  await report(context, { table, output, rowGroupRows: 1000, where: 'k = b' })
  expect(countRowGroupsWithBbox()).toEqual([0, 4])
})

test('when the files from before clustering are missing, it warns and compares with a full scan', async () => {
  const { context, source, messages, output } = await createMigratedTable(8000)
  await cluster(context, { table, rowGroupRows: 1000 })
  rmSync(source, { recursive: true })
  await report(context, { table, output })
  expect(readMapData(output).layouts.map(({ title }) => title)).toEqual([
    'Without spatial statistics',
    'After clustering',
  ])
  expect(messages.join()).toContain('0.parquet')
})

test('null and empty shapes are left off the map, and a table of nothing else is rejected', async () => {
  const shape = "['POINT EMPTY', NULL, 'POINT (1 2)', 'POINT (5 6)'][1 + i % 4]"
  const { context, output } = await createMigratedTable(400, shape)
  await report(context, { table, output })
  expect(readMapData(output).points).toHaveLength(200)
  const empty = await createMigratedTable(400, "'POINT EMPTY'")
  await expect(report(empty.context, { table, output })).rejects.toMatchObject({
    code: 'NO_GEOMETRY',
    context: { table },
  })
})

test('it writes only an HTML file, never inside the source, and nothing in a dry run', async () => {
  const { context, source, output } = await createMigratedTable(100)
  await expect(report(context, { table, output: join(source, '../x.parquet') })).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    context: { option: 'output' },
  })
  await expect(report(context, { table, output: join(source, 'r.html') })).rejects.toMatchObject({
    code: 'SOURCE_OVERLAP',
    context: { file: join(source, 'r.html') },
  })
  await report(context, { table, output, dryRun: true })
  expect(readdirSync(source)).toEqual(['k=a'])
  expect(existsSync(output)).toBe(false)
})

/** Returns the page's figures for `bbox` in `layout`, and the statistics of that query in a context without caches. */
async function compareWithQuery({ warehouse }, layout, bbox, points) {
  const result = await query(await connect({ warehouse }), { table, bbox })
  for await (const _batch of result.readBatches());
  return { figures: computeReads(layout, bbox, points), stats: result.stats }
}

test.each([
  ['a file smaller than the tail that is read with the footer', 300],
  ['a file of one large row group', 100_000],
])('bytes read are those of a query that matches in every page, and never fewer, for %s', async (_name, rowCount) => {
  const { context, output } = await createMigratedTable(rowCount)
  for (const layoutIndex of [0, 1]) {
    if (layoutIndex === 1) await cluster(context, { table })
    // The second report finds the footers cached.
    for (const _run of [1, 2]) await report(context, { table, output })
    const { layouts, window, points } = readMapData(output)
    const half = { xmin: -1, ymin: -1, xmax: 50, ymax: 51 }
    for (const bbox of [window, { xmin: 10, ymin: 10, xmax: 12, ymax: 12 }, half]) {
      const { figures, stats } = await compareWithQuery(context, layouts[layoutIndex], bbox, points)
      expect(figures).toMatchObject({ files: stats.filesRead, rowGroups: stats.rowGroupsRead })
      expect(stats.bytesRead).toBeLessThanOrEqual(figures.bytes)
      if (bbox === half) expect(stats.bytesRead).toBeGreaterThan(0.9 * figures.bytes)
    }
  }
})

test('bytes read are never fewer than those of a query that streams a large row group, in one pass or two', async () => {
  const { context, source, output } = await createMigratedTable(1)
  await duckdb(`COPY (SELECT md5(i::VARCHAR) AS id, ${SCATTERED} || repeat(' ', 80) AS shape FROM range(120000) t(i))
    TO ${quoteSqlString(join(source, 'k=a/1.parquet'))} (COMPRESSION uncompressed)`)
  await sync(context, { table })
  await report(context, { table, output })
  const { layouts, points } = readMapData(output)
  for (const xmax of [5, 100]) {
    const { figures, stats } = await compareWithQuery(context, layouts[0], { xmin: 0, ymin: 0, xmax, ymax: 50 }, points)
    expect(stats.bytesRead).toBeLessThanOrEqual(figures.bytes)
    expect(stats.bytesRead).toBeGreaterThan((xmax === 5 ? 0.95 : 0.6) * figures.bytes)
  }
})

test('the headline compares the bytes that queries read, not their upper bounds', async () => {
  const { context, source, output } = await createMigratedTable(1)
  await duckdb(`COPY (SELECT md5(i::VARCHAR) AS id, ${SCATTERED} AS shape FROM range(60000) t(i))
    TO ${quoteSqlString(join(source, 'k=a/1.parquet'))} (ROW_GROUP_SIZE 4096)`)
  await sync(context, { table })
  const measureWindow = async (bbox) => (await compareWithQuery(context, { files: [] }, bbox, [])).stats.bytesRead
  const estimate = (await report(context, { table, output })).advice
  const before = await measureWindow(estimate.window)
  expect(estimate.queryBytes.before).toBe(before)
  expect(before).toBeLessThan(0.6 * estimate.before.bytes)

  await cluster(context, { table })
  const { advice } = await report(context, { table, output })
  expect(advice.queryBytes.after).toBe(await measureWindow(advice.window))
  expect(advice.queryBytes.before).toBeLessThan(0.6 * advice.before.bytes)
  expect(advice.reason).toContain(`, ${Math.floor(advice.queryBytes.before / advice.queryBytes.after)} times less`)
})

test.each([
  [{}, ''],
  [{ isGlue: true }, ' --catalog glue'],
  [
    { isGlue: true, endpoint: { uri: 'https://catalog.example/iceberg', warehouse: 'lake' } },
    ' --catalog rest --catalog-uri https://catalog.example/iceberg --catalog-warehouse lake',
  ],
])('the command on the page selects the catalog %j', async (identity, flags) => {
  const { context, output } = await createMigratedTable(100)
  Object.assign(context.catalog, identity)
  await report(context, { table, output })
  expect(readFileSync(output, 'utf8')).toContain(`geoberg cluster db.t --warehouse ${context.warehouse}${flags}</code>`)
})
