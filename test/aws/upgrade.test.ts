// The upgrade of a deployment whose warehouse is in a second stack. The tests build on each other, in order.
import { randomBytes } from 'node:crypto'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { connect, query } from '../../lib/index.js'
import { readDeployment } from '../../lib/pipeline/deployment.js'
import { sendRequest } from '../../lib/pipeline/queues.js'
import { startEmulator } from '../support/emulator.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { BUILT_APP, createBucket, createDatabase, createTable, deployStack, runCdk, waitUntil } from './cloud.js'
import { createIdRange, POINT_COLUMNS, putPoints } from './points.js'

const emulator = await startEmulator()
afterAll(emulator.stop)

const db = `u${randomBytes(3).toString('hex')}`
const directory = createTempDirectory()
const source = { name: `${db}.t`, location: `s3://${db}/t`, columns: POINT_COLUMNS }
const cdkContext = { stackName: `Geoberg${db}`, geoberg: { databases: [db], buckets: [db] } }
const oldApp = ['--app', `"${process.execPath}" --import tsx test/aws/two-stack-app.ts`]
let context
let tableUuid

/** Adds the file `index`, and waits until the target table has the rows of every file up to it. */
async function syncNewFile(index) {
  await putPoints(`${source.location}/${index}.parquet`, createIdRange(index * 10, 10))
  await sendRequest(await readDeployment(context), { request: 'check', table: source.name })
  await waitUntil(async () => {
    const ids = []
    for await (const { id } of (await query(context, { table: `${db}_geo.t` })).rows()) ids.push(id)
    expect(ids.sort((a, b) => a - b)).toEqual(createIdRange(0, (index + 1) * 10))
  })
  const { metadata } = await context.catalog.load(`${db}_geo.t`)
  expect(metadata.location).toBe(`${context.warehouse}/${db}_geo/t`)
  return metadata['table-uuid']
}

beforeAll(async () => {
  await Promise.all([createBucket(db), createDatabase(db)])
  await runCdk(directory, ['bootstrap', ...oldApp], cdkContext)
  const { Warehouse } = await deployStack(directory, cdkContext, ['--all', ...oldApp])
  context = await connect({ warehouse: Warehouse, catalog: 'glue' })
  await createTable(source)
  tableUuid = await syncNewFile(0)
})

it('rolls back an unchanged app, names the setting to add, and goes on with the old warehouse', async () => {
  const { stdout, stderr } = await deployStack(directory, cdkContext, BUILT_APP).catch((error) => error)
  expect(`${stdout}${stderr}`).toContain(`Add the setting "warehouse": "${context.warehouse}"`)
  expect(await syncNewFile(1)).toBe(tableUuid)
})

it('keeps the bucket and its tables once that setting is added', async () => {
  const geoberg = { ...cdkContext.geoberg, warehouse: context.warehouse }
  expect(await deployStack(directory, { ...cdkContext, geoberg }, BUILT_APP)).toMatchObject({
    Warehouse: context.warehouse,
  })
  expect(await syncNewFile(2)).toBe(tableUuid)
})
