// Checks of one table, run in this process against the emulator's S3, Glue, SQS and Step Functions.
import { randomBytes } from 'node:crypto'
import { DeleteTableCommand } from '@aws-sdk/client-glue'
import { CreateStateMachineCommand, ListExecutionsCommand, SFNClient, StopExecutionCommand } from '@aws-sdk/client-sfn'
import { CreateQueueCommand, GetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs'
import { afterAll, afterEach, expect, it } from 'vitest'
import { connect } from '../../lib/actions/connect.js'
import { getGlueClient, getGlueTable } from '../../lib/catalog/glue-api.js'
import { toPipelineSettings, validateProps } from '../../lib/cdk/validate.js'
import { pause, resume } from '../../lib/index.js'
import { checkTable } from '../../lib/pipeline/check.js'
import { DAY_MS, MINUTE_MS } from '../../lib/pipeline/contract/durations.js'
import { readRewrites, readStatus, writeStatus } from '../../lib/pipeline/record-store.js'
import { runControlStep } from '../../lib/pipeline/rewrite-steps.js'
import { getClientSettings } from '../../lib/storage/aws.js'
import { S3Storage } from '../../lib/storage/s3.js'
import { reconcileGeometryTags } from '../../lib/table/geometry-tags.js'
import { readCurrentLease } from '../../lib/table/lease.js'
import { startEmulator } from '../support/emulator.js'
import { overrideMethods } from '../support/iceberg.js'
import { createBucket, createDatabase, createTable } from './cloud.js'
import { runPyIceberg } from './external-writer.js'
import { createIdRange, POINT_COLUMNS, putPoints, readRows } from './points.js'

const emulator = await startEmulator()
afterAll(emulator.stop)
const [sfn, sqs] = [
  new SFNClient(getClientSettings()),
  new SQSClient({ ...getClientSettings(), useQueueUrlAsEndpoint: false }),
]

const realNow = Date.now
let clockOffsetMs = 0
afterEach(() => {
  clockOffsetMs = 0
})
// The SDK keeps the real time, since requests signed in the future are rejected.
Date.now = () =>
  realNow() + (clockOffsetMs && !/@aws-sdk|@smithy/.test(new Error().stack.split('\n')[2]) ? clockOffsetMs : 0)

function advanceClock(ms) {
  clockOffsetMs += ms
}

/** Creates a crawled table of points, and a pipeline whose executions only wait, so that the test runs their steps. */
async function createEnvironment(props = {}, { versioned = true, files = 1 } = {}) {
  const db = `w${randomBytes(4).toString('hex')}`
  const [name, target, location] = [`${db}.t`, `${db}_geo.t`, `s3://${db}/lake/t`]
  await Promise.all([createBucket(db, { versioned }), createDatabase(db)])
  await Promise.all(
    createIdRange(0, files).map((file) => putPoints(`${location}/${file}.parquet`, createIdRange(file * 50, 50))),
  )
  await createTable({ name, location, columns: POINT_COLUMNS })
  const definition = JSON.stringify({ StartAt: 'Wait', States: { Wait: { Type: 'Wait', Seconds: 600, End: true } } })
  const { stateMachineArn } = await sfn.send(
    new CreateStateMachineCommand({ name: db, definition, roleArn: 'arn:aws:iam::000000000000:role/none' }),
  )
  const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: db }))

  const s3 = new S3Storage()
  const faults = { readCount: 0, fail: false }
  const read = (objectLocation, options) => {
    if (objectLocation.startsWith(location) && ++faults.readCount && faults.fail)
      throw new Error('The network is down.')
    return s3.read(objectLocation, options)
  }
  const metrics = []
  const pipeline = {
    ...(await connect({ warehouse: `s3://${db}/warehouse`, catalog: 'glue', storage: overrideMethods(s3, { read }) })),
    telemetry: { log() {}, count: (metric) => metrics.push(metric) },
  }
  const configure = (overrides) => {
    const settings = toPipelineSettings(validateProps({ databases: [db], buckets: [`${db}/lake`], ...overrides }))
    pipeline.deployment = { name: db, settings, keys: [], eventQueue: QueueUrl, stateMachine: stateMachineArn }
  }
  configure(props)
  return {
    ...{ db, name, target, location, pipeline, faults, metrics, configure },
    async runCheck(request = {}, deadlineMs = Number.POSITIVE_INFINITY) {
      await checkTable(pipeline, { table: name, requestedAtMs: Date.now(), ...request }, deadlineMs)
      return readStatus(pipeline, request.table ?? name)
    },
    listExecutions: async () =>
      (await sfn.send(new ListExecutionsCommand({ stateMachineArn }))).executions.map(
        ({ executionArn }) => executionArn,
      ),
    runStep: (step, execution, state = {}) =>
      runControlStep(pipeline, { step, execution, request: { table: target }, state }),
    async countQueuedMessages() {
      const { Attributes } = await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }))
      return Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesDelayed)
    },
  }
}

it('does no work for the event of its own commit, nor for a request that an earlier check has covered', async () => {
  const { runCheck, target, location, pipeline } = await createEnvironment()
  const first = await runCheck()
  await putPoints(`${location}/new.parquet`, [1000])
  expect(await runCheck({ changedGlueTable: target })).toEqual(first)
  expect(await runCheck({ requestedAtMs: first.checkedAtMs - MINUTE_MS })).toEqual(first)
  expect((await runCheck()).metadataLocation).not.toBe(first.metadataLocation)
  expect((await pipeline.catalog.load(target)).metadata.snapshots).toHaveLength(2)
})

it('reads no footer and makes no Glue version while nothing changes, day after day', async () => {
  const { runCheck, target, faults } = await createEnvironment()
  await runCheck()
  const { VersionId } = await getGlueTable(getGlueClient(), target)
  faults.readCount = 0
  for (let day = 0; day < 3; day++) {
    advanceClock(DAY_MS)
    expect((await runCheck()).cleanedAtMs).toBeGreaterThan(Date.now() - MINUTE_MS)
  }
  expect(faults.readCount).toBe(0)
  expect(await getGlueTable(getGlueClient(), target)).toMatchObject({ VersionId })
})

it('cleans a target table on schedule', async () => {
  const { runCheck, target, location, pipeline } = await createEnvironment()
  await runCheck()
  await putPoints(`${location}/new.parquet`, [1000])
  await runCheck()
  advanceClock(10 * DAY_MS)
  await runCheck()
  expect((await pipeline.catalog.load(target)).metadata.snapshots).toHaveLength(1)
})

it('ingests a table over several checks when the deadline passes, and commits it once', async () => {
  const { runCheck, target, pipeline, countQueuedMessages } = await createEnvironment({}, { files: 20 })
  let checks = 1
  for (; (await runCheck({}, 0)).state === 'importing'; checks++)
    expect(await pipeline.catalog.load(target)).toBeUndefined()
  expect(checks).toBeGreaterThan(1)
  expect(await countQueuedMessages()).toBe(checks - 1)
  expect((await pipeline.catalog.load(target)).metadata.snapshots).toMatchObject([
    { summary: { 'total-records': '1000' } },
  ])
})

it('skips an unversioned bucket with a suggested fix if conversion is off, until the settings accept it', async () => {
  const { runCheck, configure, db, metrics } = await createEnvironment({ convert: false }, { versioned: false })
  expect(await runCheck()).toMatchObject({
    state: 'skipped',
    code: 'BUCKET_NOT_VERSIONED',
    reason: expect.stringContaining(`acceptUnversioned: ["${db}"]`),
  })
  expect(metrics).not.toContain('TablesStopped')
  configure({ acceptUnversioned: [db] })
  expect(await runCheck()).toMatchObject({ state: 'following' })
})

it('skips a table outside its buckets and an Iceberg table that was not granted', async () => {
  const { runCheck, db } = await createEnvironment({ buckets: ['elsewhere'] })
  expect(await runCheck()).toMatchObject({
    state: 'skipped',
    code: 'SOURCE_NOT_ALLOWED',
    reason: expect.stringContaining('Add that to buckets'),
  })
  await runPyIceberg('create', `${db}.own`, `s3://${db}/own`, JSON.stringify(readRows([1])))
  expect(await runCheck({ table: `${db}.own` })).toMatchObject({
    state: 'skipped',
    reason: expect.stringContaining(`{"location": "s3://${db}/own"}`),
  })
})

it('only records what it would do in report-only mode', async () => {
  const { runCheck, target, pipeline } = await createEnvironment({ reportOnly: true, clustering: true })
  expect(await runCheck()).toMatchObject({
    state: 'reported',
    reason: expect.stringContaining(`${target} with 1 file and geom (wkb)`),
  })
  const written = []
  for await (const { location } of pipeline.storage.list(pipeline.warehouse)) written.push(location)
  expect(written).toEqual([expect.stringContaining('/.pipeline/status/')])
})

it('stops with an alarm when the source is emptied or dropped, and keeps the target table', async () => {
  const { runCheck, target, db, location, metrics, pipeline } = await createEnvironment()
  const { metadataLocation } = await runCheck()
  await pipeline.storage.remove([`${location}/0.parquet`])
  expect(await runCheck()).toMatchObject({ state: 'stopped', reason: expect.stringContaining('geoberg detach') })
  await getGlueClient().send(new DeleteTableCommand({ DatabaseName: db, Name: 't' }))
  expect(await runCheck()).toMatchObject({ state: 'stopped', code: 'SOURCE_NOT_FOUND' })
  expect(metrics.filter((metric) => metric === 'TablesStopped')).toHaveLength(2)
  expect(await pipeline.catalog.load(target)).toMatchObject({ metadataLocation })

  await getGlueClient().send(new DeleteTableCommand({ DatabaseName: `${db}_geo`, Name: 't' }))
  expect(await runCheck({ retry: true })).toBeUndefined()
})

it('backs off, stops after three attempts on the same input, and continues when that changes', async () => {
  const { runCheck, faults, location } = await createEnvironment()
  faults.fail = true
  const states = []
  for (const waitMs of [0, MINUTE_MS, 0, 4 * MINUTE_MS, 60 * MINUTE_MS]) {
    advanceClock(waitMs)
    faults.readCount = 0
    states.push([(await runCheck()).state, faults.readCount > 0])
  }
  expect(states).toEqual([
    ['retrying', true],
    ['retrying', true],
    ['retrying', false],
    ['stopped', true],
    ['stopped', false],
  ])
  faults.fail = false
  await putPoints(`${location}/new.parquet`, [1000])
  expect(await runCheck()).toMatchObject({ state: 'following' })
})

it('counts a check that was killed as a failure', async () => {
  const { runCheck, name, pipeline } = await createEnvironment()
  await writeStatus(pipeline, name, { ...(await runCheck()), running: {} })
  expect(await runCheck()).toMatchObject({ state: 'retrying', reason: expect.stringContaining('syncMemoryMb') })
  expect(await runCheck({ retry: true })).toMatchObject({ state: 'following' })
})

it('leaves a paused table alone until it is resumed', async () => {
  const { runCheck, target, location, pipeline } = await createEnvironment()
  await runCheck()
  const paused = await pause(pipeline, { table: target })
  await putPoints(`${location}/new.parquet`, [1000])
  expect(await runCheck()).toMatchObject({
    state: 'paused',
    reason: expect.stringContaining(`geoberg resume ${target}`),
  })
  expect(await pipeline.catalog.load(target)).toMatchObject({ metadataLocation: paused.metadataLocation })
  await resume(pipeline, { table: target })
  expect(await runCheck({ changedGlueTable: target })).toMatchObject({ state: 'following' })
})

it('restores an erased tag only after the writer idle time, with one requeued check however many events come', async () => {
  const { runCheck, target, pipeline, countQueuedMessages } = await createEnvironment()
  const hasTags = async () =>
    pipeline.catalog.load(target).then(({ metadata }) => reconcileGeometryTags(metadata) === metadata)
  await runCheck()
  await runPyIceberg('touch', target)
  for (let event = 0; event < 3; event++)
    expect(await runCheck({ changedGlueTable: target })).toMatchObject({ state: 'waiting' })
  expect([await hasTags(), await countQueuedMessages()]).toEqual([false, 1])
  advanceClock(5 * MINUTE_MS)
  expect(await runCheck()).toMatchObject({ state: 'following' })
  expect(await hasTags()).toBe(true)
})

const immediateClustering = { clustering: { threshold: '1KB', settleMinutes: 0 } }

it('waits until files stop arriving, then runs one rewrite at a time', async () => {
  const { runCheck, target, listExecutions, runStep } = await createEnvironment({ clustering: { threshold: '1KB' } })
  expect((await runCheck()).reason).toContain('once files stop arriving')
  expect(await listExecutions()).toEqual([])
  advanceClock(30 * MINUTE_MS)
  await runCheck()
  const [execution] = await listExecutions()
  expect(await runStep('plan', execution)).toMatchObject({ phase: 'gather', items: [0] })
  await runCheck()
  expect(await listExecutions()).toEqual([execution])
  expect(await runStep('plan', 'another execution')).toMatchObject({
    phase: 'done',
    reason: expect.stringContaining(target),
  })
})

it('cleans up after an execution that someone stopped', async () => {
  const { runCheck, target, listExecutions, pipeline, runStep } = await createEnvironment(immediateClustering)
  await runCheck()
  const [executionArn] = await listExecutions()
  const { plan } = await runStep('plan', executionArn)
  await sfn.send(new StopExecutionCommand({ executionArn }))
  expect((await runCheck()).reason).toContain('ABORTED')
  expect([await readCurrentLease(pipeline, target), await pipeline.storage.stat(plan)]).toEqual([undefined, undefined])
})

it('does not pay for the same failed rewrite more than three times, until told to retry', async () => {
  const { runCheck, target, listExecutions, metrics, pipeline, runStep } = await createEnvironment(immediateClustering)
  const failed = new Set()
  for (let round = 0; round < 5; round++) {
    await runCheck()
    for (const execution of (await listExecutions()).filter((arn) => !failed.has(arn))) {
      failed.add(execution)
      await runStep('abandon', execution, {
        ...(await runStep('plan', execution)),
        error: { Cause: '{"errorMessage":"Task failed."}' },
      })
    }
    await runCheck()
    expect(await listExecutions()).toHaveLength(Math.min(round + 1, 3))
    advanceClock(DAY_MS)
  }
  expect((await runCheck()).reason).toMatch(/stopped after 3 attempts: Task failed.*geoberg retry/)
  expect(metrics).toContain('TablesStopped')
  await runCheck({ retry: true })
  expect([await listExecutions(), await readRewrites(pipeline, target)]).toMatchObject([{ length: 4 }, {}])
})
