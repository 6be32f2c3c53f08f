// One deployment, driven from the outside, under the faults of real AWS. The tests build on each other, in order.
import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { promisify } from 'node:util'
import { CreateCrawlerCommand } from '@aws-sdk/client-glue'
import {
  DescribeExecutionCommand,
  DescribeMapRunCommand,
  ListExecutionsCommand,
  ListMapRunsCommand,
  SFNClient,
} from '@aws-sdk/client-sfn'
import {
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  SendMessageBatchCommand,
  SetQueueAttributesCommand,
  SQSClient,
} from '@aws-sdk/client-sqs'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { connect } from '../../lib/actions/connect.js'
import { getGlueClient, getGlueTable } from '../../lib/catalog/glue-api.js'
import { getCurrentSchema } from '../../lib/iceberg/schema.js'
import { CRAWLER_EVENT } from '../../lib/pipeline/contract/events.js'
import { readDeployment } from '../../lib/pipeline/deployment.js'
import { readRewrites, readStatus } from '../../lib/pipeline/record-store.js'
import { getStatus } from '../../lib/pipeline/status.js'
import { getClientSettings } from '../../lib/storage/aws.js'
import { readCurrentLease } from '../../lib/table/lease.js'
import { cliPath } from '../support/cli.js'
import { startEmulator } from '../support/emulator.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { listModelViolations } from './api-models.js'
import {
  buildTableEvent,
  createBucket,
  createDatabase,
  createPartitions,
  createTable,
  deployStack,
  EVENT_SOURCE,
  runCdk,
  sendEvents,
  waitUntil,
} from './cloud.js'
import { runPyIceberg } from './external-writer.js'
import { denyMissingTables, denyOnce, simulateRequesterPaysBucket, throttleCalls } from './faults.js'
import { isAllowed, listRequiredPermissions } from './iam.js'
import { createIdRange, encodePointFile, HEX_WKB, POINT_COLUMNS, putPoints, readRows } from './points.js'
import { startRecordingProxy } from './recording-proxy.js'

// An emulator that was already running may keep its Lambdas in containers, out of reach of the proxies.
const isLocalEmulator = !/^https?:/.test(process.env.AWS_ENDPOINT_URL)
const emulator = await startEmulator()
const handlers = isLocalEmulator ? ['install', 'route', 'check', 'control', 'task'] : []
const run = randomBytes(3).toString('hex')
const [db, bucket, partnerBucket] = [`fleet${run}`, `lake-${run}`, `partner-${run}`]
const cdkDirectory = createTempDirectory()
const faults = [
  simulateRequesterPaysBucket(partnerBucket),
  throttleCalls('s3', 50),
  throttleCalls('glue', 50),
  denyMissingTables(),
]
const proxies = Object.fromEntries(
  await Promise.all(handlers.map(async (name) => [name, await startRecordingProxy(emulator.endpoint, [...faults])])),
)
afterAll(async () => {
  await emulator.stop()
  for (const proxy of Object.values(proxies)) proxy.stop()
})

const [sfn, sqs] = [
  new SFNClient(getClientSettings()),
  new SQSClient({ ...getClientSettings(), useQueueUrlAsEndpoint: false }),
]
const describeCrawledTable = (name, extra = {}) => ({
  name: `${db}.${name}`,
  location: `s3://${bucket}/${name}`,
  columns: POINT_COLUMNS,
  ...extra,
})
const trips = describeCrawledTable('trips', { partitionKey: 'day' })
const userManaged = describeCrawledTable('own')
const app = ['--app', `"${process.execPath}" --import tsx test/aws/app.ts`]
const getKeyArn = (digit) => `arn:aws:kms:us-east-1:000000000000:key/1234abcd-12ab-34cd-56ef-${digit.repeat(12)}`
const settings = {
  databases: [{ name: db, key: getKeyArn('1') }],
  warehouseKey: getKeyArn('2'),
  buckets: [bucket, partnerBucket],
  requesterPays: true,
  exclude: ['*.temp_*'],
  tables: { [`${db}.export`]: { convert: true } },
  icebergTables: { [userManaged.name]: { location: userManaged.location, cluster: 'bbox-columns' } },
  lullMinutes: 0,
  syncConcurrency: 2,
  clustering: { automatic: false, concurrency: 2, memory: '4MB', rowGroupRows: 1000 },
  eventSources: [EVENT_SOURCE],
}
const buildCdkContext = (geoberg) => {
  const endpoints = Object.fromEntries(handlers.map((name) => [name, proxies[name].endpoint]))
  return { geoberg, test: { stackName: `Geoberg${run}`, endpoints } }
}
let outputs
let context
let deployment

const exec = (program, args) => promisify(execFile)(program, args, { maxBuffer: 2 ** 28 })
const runCommand = async (...args) =>
  JSON.parse(
    (await exec(process.execPath, [cliPath, ...args, '--json', '--catalog', 'glue', '--warehouse', context.warehouse]))
      .stdout,
  )
const readTableStatus = async (name) => (await getStatus(context, { tables: `${db}.${name}` }))[0]
const waitForStatus = (name, expected) =>
  waitUntil(async () => {
    const found = await readTableStatus(name)
    expect(found, found?.reason).toMatchObject(expected)
  })
const listExecutions = async () =>
  (await sfn.send(new ListExecutionsCommand({ stateMachineArn: deployment.stateMachine }))).executions

async function listObjects(location) {
  const objects = []
  for await (const object of context.storage.list(location)) objects.push(object)
  return objects
}

const readQueueAttributes = async (QueueUrl) =>
  (await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }))).Attributes

/** Waits until nothing is queued or running. */
const waitUntilIdle = () =>
  waitUntil(async () => {
    expect((await listExecutions()).map((execution) => execution.status)).not.toContain('RUNNING')
    for (const queue of [deployment.eventQueue, deployment.tableQueue]) {
      expect(await readQueueAttributes(queue)).toMatchObject({
        ApproximateNumberOfMessages: '0',
        ApproximateNumberOfMessagesNotVisible: '0',
      })
    }
  })

beforeAll(async () => {
  await createBucket(bucket)
  await createBucket(partnerBucket)
  await createDatabase(db)
  for (const name of ['existing', 'temp_1']) await putPoints(`s3://${bucket}/${name}/0.parquet`, createIdRange(0, 100))
  await putPoints(`s3://${bucket}/names/0.parquet`, createIdRange(0, 100), {
    type: 'STRING',
    of: (id) => `Point Pleasant ${id}`,
  })
  for (const name of ['existing', 'temp_1', 'names']) await createTable(describeCrawledTable(name))

  await runCdk(cdkDirectory, ['bootstrap', ...app], buildCdkContext(settings))
  outputs = await deployStack(cdkDirectory, buildCdkContext(settings), app)
  context = await connect({ warehouse: outputs.Warehouse, catalog: 'glue' })
  deployment = await readDeployment(context)
})

it('finds the tables that existed before it was deployed', async () => {
  await waitForStatus('existing', {
    table: `${db}_geo.existing`,
    state: 'following',
    geometry: { geom: 'wkb' },
    clustered: 0,
  })
  await waitForStatus('names', { state: 'skipped', code: 'NO_GEOMETRY' })
  await waitUntilIdle()
  expect((await runCommand('status')).tables.map(({ table }) => table)).toEqual([`${db}_geo.existing`, `${db}.names`])
})

it('tags a crawled table without copying data, though its events come twice and out of order', async () => {
  await putPoints(`${trips.location}/day=mon/0.parquet`, createIdRange(0, 20_000))
  await putPoints(`${trips.location}/day=mon/1.parquet`, createIdRange(20_000, 20_000))
  await putPoints(`${trips.location}/day=tue/0.parquet`, createIdRange(40_000, 100))
  const events = [await createTable(trips), await createPartitions(trips, ['mon', 'tue'])].reverse()
  await sendEvents(...events, ...events)
  await waitForStatus('trips', { state: 'following', geometry: { geom: 'wkb' } })
  await waitUntilIdle()

  const { metadata } = await context.catalog.load(`${db}_geo.trips`)
  expect(metadata.snapshots).toHaveLength(1)
  expect(getCurrentSchema(metadata).fields.find(({ name }) => name === 'geom').geometry).toBe('wkb')
  expect(await listObjects(`${metadata.location}/data`)).toEqual([])
  expect(await runPyIceberg('read', `${db}_geo.trips`, 'id', 'geom', 'day')).toEqual([
    ...readRows(createIdRange(0, 40_000), 'mon'),
    ...readRows(createIdRange(40_000, 100), 'tue'),
  ])
})

it('sees new files in a known partition when their crawler ends, and commits nothing when it found none', async () => {
  const Targets = { S3Targets: [{ Path: trips.location }] }
  await getGlueClient().send(new CreateCrawlerCommand({ Name: db, DatabaseName: db, Role: 'crawler', Targets }))
  const crawl = async () => {
    const before = (await readStatus(context, trips.name)).checkedAtMs
    await sendEvents({ type: CRAWLER_EVENT, detail: { crawlerName: db, state: 'Succeeded' } })
    await waitUntil(async () => expect((await readStatus(context, trips.name)).checkedAtMs).toBeGreaterThan(before))
    return getGlueTable(getGlueClient(), `${db}_geo.trips`)
  }
  await putPoints(`${trips.location}/day=tue/1.parquet`, createIdRange(40_100, 100))
  const changed = await crawl()
  expect(await runCommand('query', `${db}_geo.trips`, '--count')).toMatchObject({ rows: 40_200 })
  expect((await crawl()).VersionId).toBe(changed.VersionId)
})

it('moves a poison message to the dead-letter queue, and handles the rest of its batch', async () => {
  const QueueUrl = deployment.eventQueue
  const { RedrivePolicy, VisibilityTimeout } = await readQueueAttributes(QueueUrl)
  const setVisibility = (seconds) =>
    sqs.send(new SetQueueAttributesCommand({ QueueUrl, Attributes: { VisibilityTimeout: seconds } }))
  await setVisibility('2')
  await putPoints(`s3://${bucket}/late/0.parquet`, createIdRange(0, 10))
  const { type, detail } = await createTable(describeCrawledTable('late'))
  const bodies = ['{"truncated', JSON.stringify({ 'detail-type': type, detail })]
  await sqs.send(
    new SendMessageBatchCommand({
      QueueUrl,
      Entries: bodies.map((MessageBody, id) => ({ Id: `m${id}`, MessageBody })),
    }),
  )

  await waitForStatus('late', { state: 'following' })
  const deadLetters = QueueUrl.replace(/[^/]*$/, JSON.parse(RedrivePolicy).deadLetterTargetArn.split(':').at(-1))
  await waitUntil(async () => {
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl: deadLetters, MaxNumberOfMessages: 10 }),
    )
    expect(Messages.map(({ Body }) => Body)).toEqual([bodies[0]])
  })
  await setVisibility(VisibilityTimeout)
})

it('converts on Step Functions what cannot be imported in place', async () => {
  await putPoints(`s3://${bucket}/export/0.parquet`, createIdRange(0, 500), HEX_WKB)
  await sendEvents(
    await createTable(
      describeCrawledTable('export', { columns: [POINT_COLUMNS[0], { name: 'geom', type: 'string' }] }),
    ),
  )
  await waitForStatus('export', { state: 'following', geometry: { geom: 'wkb' } })
  expect((await listExecutions()).map(({ name, status }) => [name.split('-')[0], status])).toEqual([
    [`${db}_geo_export`, 'SUCCEEDED'],
  ])
  expect(await runPyIceberg('read', `${db}_geo.export`, 'id', 'geom')).toEqual(readRows(createIdRange(0, 500)))
})

it.runIf(isLocalEmulator)('copies from a requester-pays bucket whose versioning it may not read', async () => {
  const partner = describeCrawledTable('partner', { location: `s3://${partnerBucket}/partner` })
  await putPoints(`${partner.location}/0.parquet`, createIdRange(0, 50))
  await sendEvents(await createTable(partner))
  await waitForStatus('partner', { state: 'following', geometry: { geom: 'wkb' } })
  await context.storage.remove([`${partner.location}/0.parquet`])
  expect(await runPyIceberg('read', `${db}_geo.partner`, 'id', 'geom')).toEqual(readRows(createIdRange(0, 50)))
  await putPoints(`${partner.location}/0.parquet`, createIdRange(0, 50))
})

it('tags a user-managed Iceberg table, restores the tag after an external commit, and clusters it with --remote', async () => {
  await runPyIceberg('create', userManaged.name, userManaged.location, JSON.stringify(readRows(createIdRange(0, 300))))
  await sendEvents(buildTableEvent(userManaged.name))
  await waitForStatus('own', { table: userManaged.name, state: 'tagged', geometry: { geom: 'wkb' } })
  const tag = async () => getCurrentSchema((await context.catalog.load(userManaged.name)).metadata).fields[1].geometry
  await waitUntilIdle()
  await runPyIceberg('touch', userManaged.name)
  expect(await tag()).toBeUndefined()
  await sendEvents(buildTableEvent(userManaged.name))
  await waitUntil(async () => expect(await tag()).toBe('wkb'))

  const before = (await listExecutions()).length
  await expect(runCommand('cluster', userManaged.name, '--remote', '--where', 'typo = 1')).rejects.toMatchObject({
    code: 2,
  })
  expect(await runCommand('cluster', userManaged.name, '--remote', '--dry-run')).toMatchObject({
    estimate: { gatherTasks: 1, dollars: expect.any(Number) },
  })
  expect(await listExecutions()).toHaveLength(before)
  expect(await runCommand('cluster', userManaged.name, '--remote')).toMatchObject({
    changed: true,
    rows: 300,
    execution: expect.stringContaining(':execution:'),
  })
  expect(await runPyIceberg('read', userManaged.name, 'id', 'geom')).toEqual(readRows(createIdRange(0, 300)))
})

it('removes the spill of a rewrite whose task fails, says why, and lets the next one run', async () => {
  const broken = describeCrawledTable('broken')
  const corruptBytes = encodePointFile(createIdRange(20_000, 20_000)).fill(255, 4, 200)
  await putPoints(`${broken.location}/0.parquet`, createIdRange(0, 20_000))
  await context.storage.write(`${broken.location}/1.parquet`, corruptBytes)
  await sendEvents(await createTable(broken))
  await waitForStatus('broken', { state: 'following' })

  const target = `${db}_geo.broken`
  await expect(runCommand('cluster', target, '--remote')).rejects.toThrow(/FAILED.*broken\/1\.parquet/)
  expect((await readRewrites(context, target)).failures).toMatchObject({
    consecutiveCount: 1,
    reason: expect.stringContaining('1.parquet'),
  })
  expect(await readCurrentLease(context, target)).toBeUndefined()
  await waitUntil(async () =>
    expect(await listObjects(`${context.warehouse}/_geoberg/${db}_geo/broken/rewrites`)).toEqual([]),
  )

  await waitUntilIdle()
  await context.storage.remove([`${broken.location}/1.parquet`])
  await runCommand('sync', target)
  expect(await runCommand('cluster', target, '--remote')).toMatchObject({ changed: true, rows: 20_000 })
  expect(await readRewrites(context, target)).toEqual({})
})

it('clusters in several tasks once a redeploy turns that on, retrying a task that fails once', async () => {
  await waitUntilIdle()
  proxies.task?.faults.push(
    denyOnce(({ input, operation }) => /^(Put|Create)/.test(operation) && input.Key.includes('.spill-')),
  )
  const clustering = { ...settings.clustering, automatic: true, threshold: '100KB', settleMinutes: 0 }
  outputs = await deployStack(cdkDirectory, buildCdkContext({ ...settings, clustering }), app)
  await waitForStatus('trips', { state: 'following', clustered: 1 })
  await waitForStatus('existing', { clustered: 0, reason: expect.stringContaining('A rewrite starts at 100.0 KiB') })
  await waitUntilIdle()

  const [{ executionArn }, ...others] = (await listExecutions()).filter(({ name }) =>
    name.startsWith(`${db}_geo_trips`),
  )
  expect(others).toEqual([])
  expect((await sfn.send(new DescribeExecutionCommand({ executionArn }))).status).toBe('SUCCEEDED')
  const { mapRuns } = await sfn.send(new ListMapRunsCommand({ executionArn }))
  expect(mapRuns).toHaveLength(2)
  for (const { mapRunArn } of mapRuns) {
    expect((await sfn.send(new DescribeMapRunCommand({ mapRunArn }))).itemCounts.succeeded).toBeGreaterThan(1)
  }
  expect(await listObjects(`${context.warehouse}/_geoberg/${db}_geo/trips/rewrites`)).toEqual([])
  expect(await runPyIceberg('read', `${db}_geo.trips`, 'id', 'geom', 'day')).toEqual([
    ...readRows(createIdRange(0, 40_000), 'mon'),
    ...readRows(createIdRange(40_000, 200), 'tue'),
  ])
  expect((await runCommand('query', `${db}_geo.trips`, '--bbox', '10,10,11,11', '--count')).rowGroupsRead).toBeLessThan(
    6,
  )
})

it('loses no table when the pipeline is destroyed', async () => {
  await runCdk(
    cdkDirectory,
    ['destroy', `Geoberg${run}`, '--exclusively', '--force', ...app],
    buildCdkContext(settings),
  )
  await expect(readDeployment(context)).rejects.toMatchObject({ code: 'PIPELINE_NOT_FOUND' })
  expect(await runCommand('query', `${db}_geo.trips`, '--count')).toMatchObject({ rows: 40_200 })
})

it.runIf(isLocalEmulator)('met each fault, reused its connections, and sent only what the API models allow', () => {
  const calls = Object.values(proxies).flatMap((proxy) => proxy.calls)
  expect(new Set(calls.flatMap(({ fault }) => fault ?? []))).toEqual(
    new Set([...faults.map(({ name }) => name), 'denial']),
  )
  expect(proxies.check.connectionCount).toBeLessThan(proxies.check.calls.length / 10)
  expect([...new Set(calls.flatMap(listModelViolations))]).toEqual([])
})

it.each(handlers)('made only calls that the %s role allows, and that role cannot touch a source', (name) => {
  const policies = JSON.parse(outputs[`${name}Policies`])
  const permissions = listRequiredPermissions(proxies[name].calls)
  expect(permissions.length).toBeGreaterThan(0)
  const denied = permissions.filter((permission) => !isAllowed(policies, ...permission))
  expect([...new Set(denied.map((permission) => JSON.stringify(permission)))]).toEqual([])

  const source = `arn:aws:s3:::${bucket}/trips/day=mon/0.parquet`
  const crawledTable = `arn:aws:glue:us-east-1:000000000000:table/${db}/trips`
  const forbidden = [
    ...['s3:PutObject', 's3:DeleteObject', 's3:DeleteObjectVersion'].map((action) => [action, source]),
    ...['glue:UpdateTable', 'glue:CreateTable', 'glue:DeleteTable', 'glue:BatchCreatePartition'].map((action) => [
      action,
      crawledTable,
    ]),
    ['s3:DeleteObject', `arn:aws:s3:::${bucket}/own/data/0.parquet`],
    // Without the header that names the database's key.
    ['s3:PutObject', `arn:aws:s3:::${context.warehouse.slice('s3://'.length)}/${db}_geo/trips/data/0.parquet`],
  ]
  expect(forbidden.filter((permission) => isAllowed(policies, ...permission))).toEqual([])
})
