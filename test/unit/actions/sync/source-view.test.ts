import { mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, migrate, query } from '../../../../lib/index.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { runGeoberg } from '../../../support/cli.js'
import { overrideMethods } from '../../../support/iceberg.js'
import { DIAGONAL, writeParquet } from '../../../support/query-sources.js'
import { collectItems } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

/** Writes each of `files`, a query by its path, below a new directory that is also to hold the warehouse. */
async function createFixture(files) {
  const root = createTempDirectory()
  for (const [path, select] of Object.entries(files)) {
    mkdirSync(join(root, path, '..'), { recursive: true })
    await writeParquet(join(root, path), select)
  }
  const context = await connect({ warehouse: join(root, 'warehouse') })
  const selectRows = async (path, options) =>
    collectItems((await query(context, { table: join(root, path), ...options })).rows())
  return { root, context, selectRows }
}

test('a file is read with a window and a filter, its row groups are pruned, and nothing is written', async () => {
  const { root, context, selectRows } = await createFixture({ 'a.parquet': DIAGONAL })
  expect(await selectRows('.', { bbox: [5, 5, 6, 6], where: 'id != 5' })).toEqual([
    { id: 6, g: { type: 'Point', coordinates: [6, 6] } },
  ])
  const result = await query(context, { table: join(root, 'a.parquet'), where: 'id < 10' })
  expect(await result.count()).toBe(10)
  expect(result.stats).toMatchObject({ rowGroupsRead: 1, rowGroupsSkipped: 4 })
  expect(readdirSync(root)).toEqual(['a.parquet'])
})

test('a directory has the rows of the table that migrate makes of it, also if its files differ', async () => {
  const { root, context, selectRows } = await createFixture({
    'lake/year=2023/a.parquet': "select 1::int as id, 'POINT (1 1)' as g, timestamp_ms '2023-01-01' as t",
    'lake/year=2024/b.parquet': "select 2::ubigint as id, 'POINT (2 2)' as g, timestamp '2024-01-01' as t, 'x' as s",
  })
  await migrate(context, { source: join(root, 'lake'), table: 'db.t' })
  const expected = await collectItems((await query(context, { table: 'db.t' })).rows())
  expect(await selectRows('lake')).toEqual(expected.sort((a, b) => Number(a.id) - Number(b.id)))
  for (const where of ['year = 2023', "t = '2023-01-01'", 'id < 2', 's is null']) {
    expect(await selectRows('lake/*/*.parquet', { where, columns: ['year'] })).toEqual([{ year: 2023n }])
  }
})

test('a file needs no geometry, and keeps its nanoseconds', async () => {
  const { selectRows } = await createFixture({
    'a.parquet': "select timestamp_ns '2024-01-01 00:00:00.000000001' as t",
  })
  expect(await selectRows('a.parquet')).toEqual([{ t: '2024-01-01T00:00:00.000000001' }])
  await expect(selectRows('a.parquet', { bbox: [0, 0, 1, 1] })).rejects.toMatchObject({ code: 'NO_GEOMETRY' })
  await expect(selectRows('a.parquet', { snapshot: 1n })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  await expect(selectRows('b.parquet')).rejects.toMatchObject({ code: 'SOURCE_NOT_FOUND' })
})

test('an S3 prefix is read without a write, and without a request for the warehouse', async () => {
  const { root } = await createFixture({ 'a.parquet': DIAGONAL })
  const bucket = new MemoryStorage()
  await bucket.write('s3://lake/points/a.parquet', readFileSync(join(root, 'a.parquet')))
  const locations = []
  const rejectWrite = () => Promise.reject(new Error('read-only'))
  const list = (directory) => {
    locations.push(directory)
    return bucket.list(directory)
  }
  const storage = overrideMethods(bucket, { write: rejectWrite, create: rejectWrite, remove: rejectWrite, list })
  const context = await connect({ warehouse: 's3://warehouse', storage })
  expect(await (await query(context, { table: 's3://lake/points', bbox: [0, 0, 9, 9] })).count()).toBe(10)
  expect(locations).toEqual(['s3://lake/points'])
})

test('the command prefers a table to a path of the same name, and does not replace the file that it reads', async () => {
  const { root, context } = await createFixture({ 'db.t/a.parquet': DIAGONAL, 'b.parquet': `${DIAGONAL} limit 3` })
  const run = (...args) => runGeoberg(['query', ...args], { cwd: root })
  expect(run('db.t', '--count').stdout).toBe('10000\n')
  await migrate(context, { source: join(root, 'b.parquet'), table: 'db.t' })
  expect(run('db.t', '--count').stdout).toBe('3\n')
  expect(run('./db.t', '-o', 'db.t/a.parquet')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('would be replaced'),
  })
  expect(run('b.parquet', '--format', 'postgres').stdout).toContain('CREATE TABLE "b"')
  expect(run('missing.parquet').stderr).toMatch(/missing.parquet does not exist/)
})
