import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tableFromIPC } from 'apache-arrow'
import { beforeAll, beforeEach, expect, test } from 'vitest'
import { connect, migrate, query, validate } from '../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { collectItems } from '../../support/tables.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const table = 'db.t'
const ROWS_PER_FILE = 105_000
const INVALID_ROWS = [70_001, 70_002, 104_999, 150_000, 209_000]

let workerCount = 0
process.on('worker', () => workerCount++)
beforeEach(() => {
  workerCount = 0
})

/** Creates a table of two in-place files, which are large enough for two threads. */
async function createLargeTable(invalidRows) {
  const source = createTempDirectory()
  const files = [0, 1].map((index) => join(source, `${index}.parquet`))
  for (const [index, file] of files.entries()) {
    await duckdb(`COPY (
      SELECT i::INT AS id, repeat(md5(i::VARCHAR), 4) AS text, [i % 7, NULL] AS items,
        if(i IN (-1, ${invalidRows}), 'POINT (', 'POINT (' || i % 170 || ' ' || i % 80 || ')') AS g
      FROM range(${index * ROWS_PER_FILE}, ${(index + 1) * ROWS_PER_FILE}) t(i)
    ) TO ${quoteSqlString(file)} (FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE 16384)`)
  }
  const context = await connect({ warehouse: createTempDirectory() })
  await migrate(context, { source, table, geometry: { g: 'wkt' } })
  return { context, files }
}

let withInvalidRows
beforeAll(async () => {
  withInvalidRows = await createLargeTable(INVALID_ROWS)
})

test('validate lists the first violations in row order, and counts all', async () => {
  const { context, files } = withInvalidRows
  const result = await validate(context, { table, workers: 2, maxFaults: 4 })
  expect(workerCount).toBe(1)
  expect(result).toMatchObject({ files: 2, rows: 2 * ROWS_PER_FILE, faultCounts: { 'invalid-value': 5 } })
  expect(result).toEqual(await validate(context, { table, workers: 1, maxFaults: 4 }))
  const rows = result.faults.map(({ file, row }) => files.indexOf(file) * ROWS_PER_FILE + row)
  expect(rows).toHaveLength(4)
  expect(INVALID_ROWS).toEqual(expect.arrayContaining(rows))
})

test('validate reports a changed file once, though every thread finds it', async () => {
  const { context, files } = await createLargeTable([-1])
  writeFileSync(files[1], readFileSync(files[1]))
  const { rows, faults } = await validate(context, { table, workers: 2 })
  expect(rows).toBe(ROWS_PER_FILE)
  expect(faults).toMatchObject([{ kind: 'changed-file', file: files[1] }])
  expect(String(faults[0].fix)).toContain('sync')
})

/** Exports `withInvalidRows`, and returns the bytes, the statistics and the warnings. */
async function exportTable(format, workers) {
  const warnings = []
  const context = { ...withInvalidRows.context, onWarning: (warning) => warnings.push(String(warning)) }
  const result = await query(context, { table, invalid: 'null' })
  const bytes = Buffer.concat(await collectItems(result.encode(format, { workers })))
  return { bytes, stats: { ...result.stats, bytesRead: undefined }, warnings }
}

test.each(['csv', 'geojson'])('%s is the same from two threads as from one', async (format) => {
  const withDigest = ({ bytes, ...rest }) => ({ digest: createHash('md5').update(bytes).digest('hex'), ...rest })
  const threaded = await exportTable(format, 2)
  expect(withDigest(threaded)).toEqual(withDigest(await exportTable(format, 1)))
  expect(workerCount).toBe(1)
  expect(threaded.stats).toMatchObject({ rows: 2 * ROWS_PER_FILE, filesRead: 2, invalidValues: { count: 5 } })
  expect(threaded.warnings).toHaveLength(1)
})

test('Arrow and GeoParquet from two threads have the rows of the source', async () => {
  const { files } = withInvalidRows
  const ids = tableFromIPC((await exportTable('arrow', 2)).bytes)
    .getChild('id')
    .toArray()
  expect(ids).toHaveLength(2 * ROWS_PER_FILE)
  expect(ids.every((id, index) => id === (ids[0] + index) % ids.length)).toBe(true)

  const output = join(createTempDirectory(), 'output.parquet')
  writeFileSync(output, (await exportTable('geoparquet', 2)).bytes)
  const computeDigest = (paths, x) =>
    duckdb(
      `SELECT count(*), sum(hash(id, text, items, ${x})) AS hash FROM read_parquet([${paths.map(quoteSqlString)}])`,
    )
  expect(await computeDigest([output], 'bbox.xmin::INT')).toEqual(
    await computeDigest(files, `if(g = 'POINT (', NULL, id % 170)`),
  )
  expect(workerCount).toBe(2)
})

test('an export fails at the first invalid value, whichever thread finds one first', async () => {
  const result = await query(withInvalidRows.context, { table })
  const [threaded, serial] = [2, 1].map((workers) =>
    collectItems(result.encode('csv', { workers })).catch((error) => error),
  )
  expect(await threaded).toMatchObject({
    name: 'CorruptError',
    code: 'INVALID_GEOMETRY',
    message: (await serial).message,
  })
})

test('a query with a filter or a limit starts no thread', async () => {
  for (const options of [{ limit: 5 }, { where: 'id < 5' }]) {
    const result = await query(withInvalidRows.context, { table, ...options })
    await collectItems(result.encode('csv', { workers: 2 }))
    expect(result.stats.rows).toBe(5)
  }
  expect(workerCount).toBe(0)
})

test('a program exits although it abandons an export', () => {
  const script = `
    import { connect, query } from 'geoberg'
    const result = await query(await connect({ warehouse: process.argv[1] }), { table: '${table}', invalid: 'null' })
    const chunks = result.encode('ndjson', { workers: 2 })
    console.log((await chunks.next()).done)`
  const args = ['--input-type=module', '--eval', script, withInvalidRows.context.warehouse]
  expect(spawnSync(process.execPath, args, { encoding: 'utf8', timeout: 60_000 })).toMatchObject({
    status: 0,
    stdout: 'false\n',
  })
})
