import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, it } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { clean, cluster, detach, register, sync, validate } from '../../../../lib/index.js'
import { cliPath, runGeoberg } from '../../../support/cli.js'
import { createPoints, createSourceFixture, TABLE } from '../../../support/source-fixture.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const table = TABLE

/** Returns a table with one rewritten source file and one in-place file. */
async function createTable() {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createPoints(0))
  await fixture.migrate()
  await cluster(fixture.context, { table, workers: 1, bboxColumns: false, havasuBounds: true })
  await fixture.writeParquet('b.parquet', createPoints(10))
  await fixture.sync()
  return fixture
}

async function repairTable(warehouse, name = table) {
  const context = await connect({ warehouse, onWarning() {} })
  const error = await context.catalog.load(name).catch((thrown) => thrown)
  expect(error.code).toBe('TABLE_MOVED')
  await register(context, { table: name, metadataLocation: error.context.file })
  return context
}

it('names the command that repairs a moved warehouse, after which the table syncs and is cleaned', async () => {
  const fixture = await createTable()
  const warehouse = `${createTempDirectory()}/it's moved`
  renameSync(fixture.context.warehouse, warehouse)
  const run = (...args) => runGeoberg([...args, '--warehouse', warehouse])
  expect(run('status').stdout).toContain('has been moved')
  const { status, stderr } = run('query', table)
  expect(status).toBe(2)
  const [, command] = /has been moved.* Run `geoberg (.*)`/.exec(stderr)
  execFileSync('sh', ['-c', `"$0" "$1" ${command}`, process.execPath, cliPath], { stdio: 'pipe' })

  const context = await connect({ warehouse })
  expect(await sync(context, { table })).toMatchObject({ changed: false, rows: 20 })
  expect((await clean(context, { table, olderThanMs: 0, graceMs: 0 })).removedFiles).toBeGreaterThan(0)
  expect(await validate(context, { table })).toMatchObject({ valid: true, rows: 20 })
  await fixture.writeParquet('a.parquet', createPoints(20, 5))
  expect(await sync(context, { table })).toMatchObject({ rows: 15 })
  expect(existsSync(fixture.context.warehouse)).toBe(false)
})

it('repairs a table that was moved together with its source', async () => {
  const fixture = await createTable()
  const root = `${createTempDirectory()}/projects/renamed`
  mkdirSync(dirname(root))
  renameSync(fixture.root, root)
  const context = await repairTable(`${root}/warehouse`)
  expect(await validate(context, { table })).toMatchObject({ valid: true, rows: 20 })
  expect(await sync(context, { table })).toMatchObject({ changed: false })
  rmSync(`${root}/source/b.parquet`)
  expect(await sync(context, { table })).toMatchObject({ rows: 10 })
})

it('repairs a table whose source is another table of the warehouse', async () => {
  const fixture = await createTable()
  await fixture.migrate({ source: `table:${table}`, table: 'geo.copy', convert: true })
  const warehouse = `${createTempDirectory()}/moved`
  renameSync(fixture.context.warehouse, warehouse)
  await repairTable(warehouse, 'geo.copy')
  const context = await repairTable(warehouse)
  expect(await sync(context, { table: 'geo.copy' })).toMatchObject({ rows: 20 })
  expect(await validate(context, { table: 'geo.copy' })).toMatchObject({ valid: true, rows: 20 })
})

it('still detects an overwritten in-place file of a detached table', async () => {
  const fixture = await createTable()
  await detach(fixture.context, { table, keepBorrowing: true })
  const warehouse = `${createTempDirectory()}/moved`
  renameSync(fixture.context.warehouse, warehouse)
  const context = await repairTable(warehouse)
  await fixture.writeParquet('b.parquet', createPoints(20))
  expect((await validate(context, { table })).faultCounts).toEqual({ 'changed-file': 1 })
})
