import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { history, pause, resume, rollback } from '../../../../lib/index.js'
import { runGeoberg } from '../../../support/cli.js'
import { overrideMethods } from '../../../support/iceberg.js'
import { createTargetTable } from '../../../support/target-table.js'

test('a rollback restores the earlier rows and source index, pauses, and can itself be undone', async () => {
  const { context, table, write, sync, readIds } = await createTargetTable()
  await write('c', 3)
  await sync()
  const [second, first] = (await history(context, { table })).snapshots
  expect(await rollback(context, { table, dryRun: true })).toMatchObject({ changed: true, rows: 2 })
  expect(await readIds()).toEqual([1, 2, 3])
  await rollback(context, { table })
  expect(await readIds()).toEqual([1, 2])
  expect(await history(context, { table })).toMatchObject({
    paused: `rolled back to snapshot ${first.snapshotId}`,
    snapshots: [
      { state: 'aside', rows: 3, addedFiles: 1, parentId: first.snapshotId },
      { state: 'current', refs: ['main'], engine: 'geoberg' },
    ],
  })
  await rollback(context, { table, snapshot: second.snapshotId })
  expect(await readIds()).toEqual([1, 2, 3])
  await rollback(context, { table, snapshot: first.snapshotId })
  await sync()
  expect(await readIds()).toEqual([1, 2, 3])
})

test('pause and resume commit only when they change something', async () => {
  const { context, table } = await createTargetTable()
  const changed = []
  for (const job of [resume, pause, pause, resume]) changed.push((await job(context, { table })).changed)
  expect(changed).toEqual([false, true, false, true])
  expect((await history(context, { table })).paused).toBeUndefined()
})

test('a snapshot whose in-place files have changed or are missing is rejected', async () => {
  const { context, table, source, write, cluster } = await createTargetTable()
  await cluster()
  await write('a', 7)
  await expect(rollback(context, { table })).rejects.toMatchObject({
    code: 'SNAPSHOT_UNAVAILABLE',
    context: { file: `${source}/a.parquet` },
    message: expect.stringMatching(/has changed/),
  })
  rmSync(`${source}/a.parquet`)
  await expect(rollback(context, { table })).rejects.toMatchObject({
    code: 'SNAPSHOT_UNAVAILABLE',
    context: { file: `${source}/a.parquet` },
    message: expect.stringMatching(/does not exist/),
  })
  expect((await history(context, { table })).snapshots[0].state).toBe('current')
})

test('a concurrent commit makes a rollback fail', async () => {
  const { context, table, write, sync, cluster, readIds } = await createTargetTable()
  await cluster()
  const commit = async (...args) => {
    await write('c', 3)
    await sync()
    return context.catalog.commit(...args)
  }
  await expect(
    rollback({ ...context, catalog: overrideMethods(context.catalog, { commit }) }, { table }),
  ).rejects.toMatchObject({ code: 'COMMIT_CONFLICT', context: { table } })
  expect(await readIds()).toEqual([1, 2, 3])
})

test('the commands print exact ids, and reject bad arguments with status 2', async () => {
  const { context, table, cluster, readMetadata } = await createTargetTable()
  const run = (...args) => runGeoberg([...args, '--warehouse', context.warehouse])
  expect(run('rollback', table)).toMatchObject({ status: 2, stderr: expect.stringContaining('no earlier snapshot') })
  const id = String((await readMetadata())['current-snapshot-id'])
  await cluster()
  expect(JSON.parse(run('rollback', table, id, '--json').stdout)).toMatchObject({ snapshotId: id, changed: true })
  expect(run('history', table).stdout).toMatch(new RegExp(`${id}.*current.*geoberg resume db.t`, 's'))
  for (const args of [
    ['rollback', table, '12'],
    ['rollback', table, 'x'],
    ['clean', table, '--grace', '3'],
    ['history', 'db.none'],
  ]) {
    expect(run(...args).status, args.join(' ')).toBe(2)
  }
})
