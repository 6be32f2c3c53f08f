import { readFileSync } from 'node:fs'
import { afterAll, describe, expect, it } from 'vitest'
import { clean, cluster, rollback, status } from '../../lib/index.js'
import { startAwsStub } from './aws-stub.js'
import { currentBuild } from './current-build.js'
import { getLogicalIdsUrl, RELEASES, readFixture } from './fixture-files.js'
import { PipelineDriver } from './pipeline-driver.js'
import { RecordingStorage } from './recording-storage.js'
import { createIds } from './source-files.js'
import { expectRows, listVersions, setClock } from './table-checks.js'
import { S3_ROOT, WAREHOUSE, writeSourceFile } from './table-scenarios.js'
import { listLogicalIds, PIPELINE_PROPS, synthesizeTemplates } from './templates.js'

const aws = await startAwsStub()
afterAll(() => aws.close())

describe.each(RELEASES)('a pipeline deployed with %s', (release) => {
  const { checkpoints, writes } = readFixture(release, 'pipeline')
  const listCheckpoints = (pattern) => checkpoints.map(({ name }) => name).filter((name) => pattern.test(name))

  async function restoreCheckpoint(name) {
    const checkpoint = checkpoints.find((candidate) => candidate.name === name)
    setClock(checkpoint.timeMs + 5000)
    aws.restoreState(checkpoint.aws)
    const objects = checkpoint.writeIndexes.map((index) => writes[index])
    const driver = new PipelineDriver(currentBuild, new RecordingStorage(currentBuild, objects), aws)
    return { driver, context: await driver.connect() }
  }

  it.each(Object.keys(PIPELINE_PROPS))('keeps every logical id of the pipeline stack with the props %s', (name) => {
    const releasedIds = readFileSync(getLogicalIdsUrl(release, name), 'utf8').trim().split('\n')
    // The upgrade names the bucket of the warehouse stack, which stays deployed as it is.
    const props = { ...PIPELINE_PROPS[name], warehouse: 'released-warehouse' }
    const currentIds = listLogicalIds(synthesizeTemplates(currentBuild, props))
    const removedIds = releasedIds.filter((line) => !currentIds.includes(line))
    expect(removedIds).toEqual(releasedIds.filter((line) => line.startsWith('GeobergPipelineWarehouse ')))
    expect(removedIds.length).toBeLessThan(releasedIds.length)
  })

  it.each(listCheckpoints(/^(wide|converted): before/))('finishes the execution at "%s"', async (checkpoint) => {
    const { driver, context } = await restoreCheckpoint(checkpoint)
    const [name] = checkpoint.split(':')
    const table = `fleet_geo.${name}`
    const execution = aws.executions.at(-1)
    await driver.finishExecution(execution)
    expect(execution.state).toMatchObject({ phase: 'done', result: { changed: true, rows: 20 } })
    await driver.notifyTableChanged(`fleet.${name}`)
    await expectRows(context, table, createIds(0, 20))
    expect(await status(context, { tables: table })).toMatchObject([{ state: 'following', clustered: 1 }])
    expect(await listVersions(context, `${WAREHOUSE}/_geoberg/fleet_geo/${name}/rewrites`)).toEqual({})
  })

  it('finishes an import from its footer checkpoint', async () => {
    const { driver, context } = await restoreCheckpoint('wide: importing')
    expect(await status(context)).toMatchObject([{ table: 'fleet.wide', state: 'importing' }])
    await driver.notifyTableChanged('fleet.wide')
    await expectRows(context, 'fleet_geo.wide', createIds(0, 20))
  })

  it("respects a running execution's lease", async () => {
    const { context } = await restoreCheckpoint('wide: before tasks, phase scatter')
    expect(await status(context)).toMatchObject([{ table: 'fleet_geo.wide', state: 'clustering' }])
    await expect(cluster(context, { table: 'fleet_geo.wide' })).rejects.toMatchObject({ code: 'LEASE_HELD' })
  })

  it('aborts a failed execution with the error that its task recorded', async () => {
    const { driver, context } = await restoreCheckpoint('aborted: before abandon, phase gather')
    const execution = aws.executions.at(-1)
    await driver.finishExecution(execution)
    expect(execution.state.reason).toContain('region=odd/part-1.parquet')
    expect(await listVersions(context, `${WAREHOUSE}/_geoberg/fleet_geo/aborted/rewrites`)).toEqual({})
    await cluster(context, { table: 'fleet_geo.aborted' })
    await expectRows(context, 'fleet_geo.aborted', createIds(0, 20))
  })

  it('reports the recorded states', async () => {
    const { context } = await restoreCheckpoint('idle')
    expect(await status(context)).toMatchObject([
      {
        table: 'fleet_geo.aborted',
        state: 'following',
        clustered: 0,
        reason: expect.stringContaining('part-1.parquet'),
      },
      { table: 'fleet_geo.converted', state: 'following', clustered: 1 },
      { table: 'fleet.corrupt', state: 'stopped', reason: expect.stringContaining('part-1.parquet') },
      { table: 'fleet_geo.wide', state: 'following', clustered: 1 },
    ])
  })

  it('stays in backoff after a failed rewrite, until the queued retry request arrives', async () => {
    const { driver } = await restoreCheckpoint('idle')
    const retryMessage = aws.messages.findLast(({ body }) => JSON.parse(body).retry)
    const executionCount = aws.executions.length
    await driver.notifyTableChanged('fleet.aborted')
    expect(aws.executions).toHaveLength(executionCount)
    await driver.checkTable(retryMessage.body)
    expect(aws.executions.slice(executionCount)).toMatchObject([{ input: { table: 'fleet_geo.aborted' } }])
  })

  it('routes the requests on its event queue', async () => {
    const { driver } = await restoreCheckpoint('idle')
    const requests = new Set(
      aws.messages.filter(({ queueUrl }) => /QueuesEvents/.test(queueUrl)).map(({ body }) => body),
    )
    const routedTables = []
    for (const request of requests) {
      routedTables.push((await driver.routeMessage(request)).map((body) => JSON.parse(body).table).sort())
    }
    const everyTable = ['fleet.aborted', 'fleet.converted', 'fleet.corrupt', 'fleet.wide']
    expect(routedTables).toEqual([
      ['fleet.wide'],
      ['fleet.converted'],
      ['fleet.aborted'],
      ['fleet.aborted'],
      everyTable,
      [],
    ])
  })

  it.each(['wide', 'converted'])('syncs, rolls back and cleans the Glue table %s', async (name) => {
    const { driver, context } = await restoreCheckpoint('idle')
    const table = `fleet_geo.${name}`
    const { metadataLocation } = await context.catalog.load(table)
    await driver.notifyTableChanged(`fleet.${name}`)
    expect(await context.catalog.load(table)).toMatchObject({ metadataLocation })

    const { 'current-snapshot-id': snapshotId } = (await context.catalog.load(table)).metadata
    await writeSourceFile(context.storage, S3_ROOT, name, 2)
    await driver.notifyTableChanged(`fleet.${name}`)
    await driver.finishExecution(aws.executions.at(-1))
    await expectRows(context, table, createIds(0, 30))
    await rollback(context, { table, snapshot: snapshotId })
    await clean(context, { table, olderThanMs: 0 })
    await expectRows(context, table, createIds(0, 20))
  })
})
