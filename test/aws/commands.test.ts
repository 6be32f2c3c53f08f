// The command line on S3 and Glue, with no pipeline. The tests build on each other, in order.
import { randomBytes } from 'node:crypto'
import { statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { runGeoberg } from '../support/cli.js'
import { startEmulator } from '../support/emulator.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { createBucket, createDatabase, createPartitions, createTable } from './cloud.js'
import { runPyIceberg } from './external-writer.js'
import { createIdRange, encodePointFile, POINT_COLUMNS, putPoints, readRows } from './points.js'

const emulator = await startEmulator()
afterAll(emulator.stop)
const db = `c${randomBytes(4).toString('hex')}`
const [table, cwd] = [`${db}_geo.t`, createTempDirectory()]
const source = { name: `${db}.t`, location: `s3://${db}/lake/t`, columns: POINT_COLUMNS, partitionKey: 'day' }

const tryCommand = (...args) =>
  runGeoberg(['--catalog', 'glue', '--warehouse', `s3://${db}/warehouse`, ...args], { cwd })

function runCommand(...args) {
  const { status, stdout, stderr } = tryCommand(...args)
  expect(status, stderr).toBe(0)
  return args.includes('--json') ? JSON.parse(stdout) : stdout
}

beforeAll(async () => {
  await Promise.all([createBucket(db), createDatabase(db)])
  await putPoints(`${source.location}/day=mon/0.parquet`, createIdRange(0, 500))
  await createTable(source)
  await createPartitions(source, ['mon', 'tue'])
})

it('inspects, migrates, syncs, clusters and queries a Glue table', async () => {
  expect(runCommand('inspect', `glue:${source.name}`, '--json')).toMatchObject({ files: 1, rows: 500 })
  expect(runCommand('migrate', `glue:${source.name}`, '--json')).toMatchObject({
    table,
    rows: 500,
    geometry: { geom: 'wkb' },
  })
  await putPoints(`${source.location}/day=tue/0.parquet`, createIdRange(500, 100))
  expect(runCommand('sync', table, '--json')).toMatchObject({ changed: true, rows: 600 })
  expect(runCommand('cluster', table, '--row-group-rows', '50', '--json')).toMatchObject({ changed: true, rows: 600 })
  expect(runCommand('query', table, '--bbox', '0,0,20,20', '--count', '--json').rowGroupsRead).toBeLessThan(6)
  expect(await runPyIceberg('read', table, 'id', 'geom', 'day')).toEqual([
    ...readRows(createIdRange(0, 500), 'mon'),
    ...readRows(createIdRange(500, 100), 'tue'),
  ])
})

it('describes it', () => {
  runCommand('validate', table)
  expect(runCommand('sql', table, '--bbox', '0,0,20,20', '--engine', 'athena')).toContain('geom_xmin')
  runCommand('report', table, '--output', 'report.html')
  expect(statSync(join(cwd, 'report.html')).size).toBeGreaterThan(1000)
  expect(runCommand('status', `${db}_geo.*`, '--json').tables).toMatchObject([
    { table, state: 'following', clustered: 1 },
  ])
})

it('rolls it back, detaches it, inserts into it and cleans it', async () => {
  expect(runCommand('history', table, '--json').snapshots).toHaveLength(3)
  expect(runCommand('rollback', table, '--json')).toMatchObject({ changed: true, rows: 600 })
  runCommand('resume', table)
  expect(runCommand('detach', table, '--json')).toMatchObject({ changed: true, rows: 600 })
  writeFileSync(join(cwd, 'more.parquet'), encodePointFile(createIdRange(600, 10)))
  expect(runCommand('insert', table, 'more.parquet', '--json')).toMatchObject({ rows: 610 })
  expect(runCommand('clean', table, '--older-than', '0s', '--json').removedFiles).toBeGreaterThan(0)
  expect(await runPyIceberg('read', table, 'id', 'geom')).toEqual(readRows(createIdRange(0, 610)))
})

it('migrates an S3 prefix, and registers and untags the result under another name', () => {
  const { metadataLocation } = runCommand('migrate', source.location, `${db}.prefix`, '--json')
  expect(runCommand('register', metadataLocation, `${db}.again`, '--json')).toMatchObject({ rows: 600 })
  expect(runCommand('set-geometry', `${db}.again`, 'geom=none', '--json').geometry).toEqual({})
})

it('rejects writing to a crawled table, and copies instead of importing in place from an unversioned bucket', async () => {
  expect(tryCommand('migrate', source.location, source.name)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('not an Iceberg table'),
  })
  await createBucket(`${db}-plain`, { versioned: false })
  await putPoints(`s3://${db}-plain/t/0.parquet`, [1])
  const migrateArguments = ['migrate', `s3://${db}-plain/t`, `${db}_geo.plain`]
  const stderr = expect.stringContaining('--accept-unversioned')
  expect(tryCommand(...migrateArguments, '--no-convert')).toMatchObject({ status: 2, stderr })
  const copied = tryCommand(...migrateArguments, '--json')
  expect(copied).toMatchObject({ status: 0, stderr })
  expect(JSON.parse(copied.stdout)).toMatchObject({ rows: 1, intake: { borrowed: 0, converted: 1 } })
})
