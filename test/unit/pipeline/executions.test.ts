import { afterAll, expect, it, vi } from 'vitest'
import { migrateSource } from '../../../lib/actions/sync/migrate.js'
import { MiB } from '../../../lib/common/units.js'
import { query } from '../../../lib/index.js'
import { startRewrite } from '../../../lib/pipeline/executions.js'
import { readRewrites } from '../../../lib/pipeline/record-store.js'
import { getRewriteOptions, limitTaskMemory } from '../../../lib/pipeline/rewrite-options.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createIdRange, encodePointFile, HEX_WKB } from '../../aws/points.js'
import { startAwsStub } from '../../released/aws-stub.js'
import { createPointTable, deployPipeline, finishExecution, runNextState } from '../../support/pipeline-executions.js'

vi.mock('../../../lib/rewrite/plan-limits.js', () => ({ MAX_PLAN_BYTES: 2 ** 40, MAX_PLAN_FILES: 4 }))

const aws = await startAwsStub()
afterAll(() => aws.close())

const createPipeline = (clustering = {}) =>
  deployPipeline(aws, Object.assign(new MemoryStorage(), { isVersioned: async () => true }), clustering)

/** Starts an execution for a new table of `rowCount` rows per file, and runs its first step. */
async function planExecution(pipeline, name, rowCount) {
  await startRewrite(pipeline.deployment, { table: await createPointTable(pipeline, name, 4, rowCount) })
  return runNextState(pipeline, aws.executions.at(-1))
}

async function readSortedIds(pipeline, table) {
  const ids = []
  for await (const { id } of (await query(pipeline, { table, columns: ['id'] })).rows()) ids.push(id)
  return ids.sort((a, b) => a - b)
}

it('runs at most clustering.concurrency tasks across tables, in the order of their executions', async () => {
  const pipeline = await createPipeline({ concurrency: 2, memory: '1MB' })
  for (const [name, rowCount] of Object.entries({ a: 10, b: 10, large: 4000, c: 10 }))
    await planExecution(pipeline, name, rowCount)
  const listSteps = () => aws.executions.map(({ step }) => step)
  expect(listSteps()).toEqual(['tasks', 'tasks', 'advance', 'advance'])

  const [a, b, large, c] = aws.executions
  for (const [finished, expectedSteps] of [
    [a, [undefined, 'tasks', 'advance', 'advance']],
    [b, [undefined, undefined, 'tasks', 'advance']],
    [large, [undefined, undefined, undefined, 'tasks']],
  ]) {
    await finishExecution(pipeline, finished)
    for (const execution of aws.executions) if (execution.state.waitSeconds) await runNextState(pipeline, execution)
    expect(listSteps()).toEqual(expectedSteps)
  }
  await finishExecution(pipeline, c)
  expect(aws.executions.map(({ state }) => state.result.rows)).toEqual([40, 40, 16_000, 40])
})

it('takes over the task slots of an execution that was stopped', async () => {
  const pipeline = await createPipeline({ concurrency: 1 })
  const [stopped, waiting] = [await planExecution(pipeline, 'a', 10), await planExecution(pipeline, 'b', 10)]
  expect(waiting.state.waitSeconds).toBeGreaterThan(0)
  stopped.step = undefined
  expect(await runNextState(pipeline, waiting)).toMatchObject({ step: 'tasks' })
})

it('runs the throttled tasks of a batch again', async () => {
  const pipeline = await createPipeline({ memory: '1MB' })
  const execution = await planExecution(pipeline, 'a', 4000)
  await runNextState(pipeline, execution, (index) => index === 0 || index === 2)
  expect((await runNextState(pipeline, execution)).state).toMatchObject({ phase: 'scatter', items: [0, 2] })
  await finishExecution(pipeline, execution)
  expect(await readSortedIds(pipeline, 'db_geo.a')).toEqual(createIdRange(0, 16_000))
})

it('reports throttling if no task of a batch could start', async () => {
  const pipeline = await createPipeline()
  const execution = await planExecution(pipeline, 'a', 10)
  await runNextState(pipeline, execution, () => true)
  await expect(runNextState(pipeline, execution)).rejects.toThrow(/throttled.*concurrency quota/)
})

it('reports a throttled control step as throttling', async () => {
  const pipeline = await createPipeline()
  const execution = await planExecution(pipeline, 'a', 10)
  const error = { Error: 'Lambda.TooManyRequestsException', Cause: 'Rate Exceeded.' }
  await finishExecution(pipeline, Object.assign(execution, { step: 'abandon', state: { ...execution.state, error } }))
  expect((await readRewrites(pipeline, 'db_geo.a')).failures.reason).toMatch(/throttled.*concurrency quota/)
})

it('splits a rewrite of all files across executions, and rewrites each file once', async () => {
  const pipeline = await createPipeline()
  const table = await createPointTable(pipeline, 'a', 12, 100)
  await startRewrite(pipeline.deployment, { table, options: { all: true } })
  const results = []
  // The loop also visits the executions that a commit starts.
  for (const execution of aws.executions) results.push((await finishExecution(pipeline, execution)).result)
  expect(results.length).toBeGreaterThan(1)
  expect(results.reduce((total, { rewritten }) => total + rewritten.filesRead, 0)).toBe(12)
  expect(aws.executions.map(({ state }) => state.nextExecution)).toEqual([
    ...aws.executions.slice(1).map(({ executionArn }) => executionArn),
    undefined,
  ])
  expect(await readSortedIds(pipeline, table)).toEqual(createIdRange(0, 1200))
})

it('splits a conversion across executions, but never postpones rows that the table has', async () => {
  const pipeline = await createPipeline()
  const table = 'db_geo.a'
  const writeFile = (file) =>
    pipeline.storage.write(`s3://lake/a/${file}.parquet`, encodePointFile(createIdRange(file * 10, 10), HEX_WKB))
  const convertNextPart = async () => {
    const options = getRewriteOptions(pipeline.deployment.settings)
    const { pending } = await migrateSource(pipeline, {
      source: 's3://lake/a',
      table,
      deferConversion: true,
      ...options,
    })
    await startRewrite(pipeline.deployment, { table, conversion: { plan: pending.plan } })
    return (await finishExecution(pipeline, aws.executions.at(-1))).result.rows
  }
  for (const file of createIdRange(0, 10)) await writeFile(file)
  expect([await convertNextPart(), await convertNextPart(), await convertNextPart()]).toEqual([40, 80, 100])
  for (const file of createIdRange(0, 10)) await writeFile(file)
  expect(await convertNextPart()).toBe(100)
  expect(await readSortedIds(pipeline, table)).toEqual(createIdRange(0, 100))
})

it('runs a plan that was made for more memory within the current taskMemoryMb', async () => {
  const { settings } = (await createPipeline({ taskMemoryMb: 1500 })).deployment
  expect(limitTaskMemory(settings, { workers: 20, memoryBytes: 20 * 2508 * MiB }).memoryBytes).toBe(20 * 1000 * MiB)
})
