// A deployment that names no source, and the commands `npm run upload` and `npm run smoke` on it.
import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { GetCrawlerCommand } from '@aws-sdk/client-glue'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { getGlueClient, getGlueTable } from '../../lib/catalog/glue-api.js'
import { connect, status } from '../../lib/index.js'
import { isExistingPath } from '../../lib/sources/path-source.js'
import { startEmulator } from '../support/emulator.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { BUILT_APP, createTable, deployStack, runCdk, waitUntil } from './cloud.js'
import { runPyIceberg } from './external-writer.js'
import { createIdRange, encodePointFile, POINT_COLUMNS, readRows } from './points.js'

const emulator = await startEmulator()
afterAll(emulator.stop)

const stackName = `Geoberg${randomBytes(3).toString('hex')}`
const db = `${stackName.toLowerCase()}_pipeline`
const directory = join(createTempDirectory(), 'My Trips')
let outputs
let context
let bucketLocation

/** Returns the `stdout` and `stderr` of a command in `examples/`, and its exit `code` if it fails. */
const runScript = (name, ...args) =>
  promisify(execFile)(process.execPath, [
    '--import',
    'tsx',
    `examples/${name}.ts`,
    '--warehouse',
    context.warehouse,
    ...args,
  ]).catch((error) => error)

function writePoints(path, ids) {
  mkdirSync(dirname(join(directory, path)), { recursive: true })
  writeFileSync(join(directory, path), encodePointFile(ids))
}

beforeAll(async () => {
  const cdkDirectory = createTempDirectory()
  await runCdk(cdkDirectory, ['bootstrap', ...BUILT_APP], { stackName })
  outputs = await deployStack(cdkDirectory, { stackName }, BUILT_APP)
  context = await connect({ warehouse: outputs.Warehouse, catalog: 'glue' })
  bucketLocation = outputs.Step1Upload.match(/s3:\/\/[^/]+/)[0]
})

it('prints commands for its own bucket, crawler and warehouse', async () => {
  const { Crawler } = await getGlueClient().send(
    new GetCrawlerCommand({ Name: outputs.Step2Crawl.match(/--name (\S+)/)[1] }),
  )
  expect(Crawler).toMatchObject({ DatabaseName: db, Targets: { S3Targets: [{ Path: `${bucketLocation}/` }] } })
  expect(await context.storage.isVersioned(`${bucketLocation}/t`)).toBe(true)
  expect(outputs.Step3Status).toContain(`geoberg status --catalog glue --warehouse ${context.warehouse}`)
})

it('uploads a directory as a crawled table, and later only its new files', async () => {
  writePoints('Year=2026/city=New%20York/0.parquet', createIdRange(0, 10))
  writePoints('Year=2026/city=__HIVE_DEFAULT_PARTITION__/0.parquet', createIdRange(10, 10))
  expect((await runScript('upload', directory)).stdout).toContain(`${db}_geo.my_trips: following`)
  writePoints('Year=2027/city=Oslo/0.parquet', createIdRange(20, 10))
  expect((await runScript('upload', directory)).stdout).toContain('Files uploaded: 1')
  expect(await runPyIceberg('read', `${db}_geo.my_trips`, 'id', 'geom', 'year', 'city')).toEqual([
    ...readRows(createIdRange(0, 10), '2026', 'New York'),
    ...readRows(createIdRange(10, 10), '2026', null),
    ...readRows(createIdRange(20, 10), '2027', 'Oslo'),
  ])
})

it("replaces no object and no other program's table", async () => {
  const rejects = (stderr) => ({ code: 1, stderr: expect.stringContaining(stderr) })
  await createTable({ name: `${db}.crawled`, location: `${bucketLocation}/crawled`, columns: POINT_COLUMNS })
  expect(await runScript('upload', directory, '--table', `${db}.crawled`)).toMatchObject(rejects('did not create it'))
  writePoints('Year=2027/city=Oslo/0.parquet', createIdRange(30, 10))
  expect(await runScript('upload', directory)).toMatchObject(rejects('exists and differs'))
  expect(await runScript('smoke', '--table', `${db}.my_trips`)).toMatchObject(rejects('must be unused'))
  expect(await runPyIceberg('read', `${db}_geo.my_trips`, 'id', 'geom')).toEqual(readRows(createIdRange(0, 30)))
})

it('passes the smoke test, which leaves nothing behind', async () => {
  const { code, stdout, stderr } = await runScript('smoke', '--no-events', '--table', `${db}.smoke`)
  expect(code, stderr).toBeUndefined()
  expect(stdout.match(/^ok /gm)).toHaveLength(3)
  for (const name of [`${db}.smoke`, `${db}_geo.smoke`])
    expect(await getGlueTable(getGlueClient(), name)).toBeUndefined()
  for (const location of [`${bucketLocation}/smoke`, `${context.warehouse}/${db}_geo/smoke`])
    expect(await isExistingPath(context.storage, location)).toBe(false)
  await waitUntil(async () => expect(await status(context, { tables: '*.smoke' })).toEqual([]))
})
