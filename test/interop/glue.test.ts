// PyIceberg and Iceberg Java commit through their own Glue catalogs, to the emulator.
import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startEmulator } from '../support/emulator.js'
import { createInterruptingContext, getGeometryTags } from './support/interference.js'
import { callPython } from './support/programs.js'
import { createPlacesSource, createTargetTable, expectRows, SMALL_FILES } from './support/source-fixture.js'

const READERS = ['PyIceberg', 'Iceberg Java']
const bucket = `lake-${randomUUID()}`
let emulator

beforeAll(async () => {
  emulator = await startEmulator()
  const s3 = new S3Client({ endpoint: emulator.endpoint })
  await s3.send(new CreateBucketCommand({ Bucket: bucket }))
  await s3.send(new PutBucketVersioningCommand({ Bucket: bucket, VersioningConfiguration: { Status: 'Enabled' } }))
})
afterAll(() => emulator?.stop())

async function createMigratedTable() {
  const name = `t${randomUUID().slice(0, 8)}`
  const table = await createTargetTable({ warehouse: `s3://${bucket}/warehouse`, catalog: 'glue' }, `lake.${name}`)
  const source = `s3://${bucket}/${name}`
  const places = createPlacesSource()
  const addSourceFile = async (count) => {
    const file = await places.add(count)
    await table.context.storage.write(`${source}/${basename(file)}`, readFileSync(file))
    return `${source}/${basename(file)}`
  }
  const file = await addSourceFile(200)
  await table.migrate(source)
  return { table, places, addSourceFile, file }
}

const commitWithPyIceberg = (table, statement) => callPython('commit_with_pyiceberg', { table: table.name, statement })

const appenders = {
  PyIceberg: (table, id) => commitWithPyIceberg(table, `import pyarrow; table.append(pyarrow.table({'id': [${id}]}))`),
  'Iceberg Java': (table, id) => table.commitWithJava('append', id),
}

describe.each(Object.entries(appenders))('%s', (_, append) => {
  test('erases the tag, and sync restores it', async () => {
    const { table, places } = await createMigratedTable()
    await append(table, 5000)
    expect(await getGeometryTags(table)).toEqual({})

    expect((await table.sync()).changed).toBe(true)
    expect(await getGeometryTags(table)).toEqual({ geometry: 'wkb' })
    expect((await table.sync()).changed).toBe(false)
    await expectRows(table, [...places.rows, { id: '5000' }], READERS)
  })

  test.each(['sync', 'cluster'])(
    'commits between the load and the commit of %s, and both commits are kept',
    async (job) => {
      const { table, places, addSourceFile } = await createMigratedTable()
      await addSourceFile(50)
      if (job === 'cluster') await table.sync()

      const interrupted = await createInterruptingContext(table, () => append(table, 5000))
      expect((await interrupted[job]()).changed).toBe(true)
      await expectRows(table, [...places.rows, { id: '5000' }], READERS)
      expect(await getGeometryTags(table)).toEqual({ geometry: 'wkb' })
    },
  )
})

test("PyIceberg's delete during a rewrite stays deleted", async () => {
  const { table, places } = await createMigratedTable()
  const interrupted = await createInterruptingContext(table, () =>
    commitWithPyIceberg(table, `table.delete('id == 7')`),
  )
  await expect(interrupted.cluster(SMALL_FILES)).rejects.toMatchObject({ code: 'COMMIT_CONFLICT' })
  await table.cluster(SMALL_FILES)
  await table.sync()

  const rows = places.rows.filter(({ id }) => id !== '7')
  await expectRows(table, rows, READERS)
})

test('three writers race, and every commit that succeeded is in the table once', async () => {
  const { table, places, addSourceFile } = await createMigratedTable()
  const appended = []
  const appendSome = async (append, writer) => {
    for (let id = (writer + 1) * 10_000, commitCount = 0; commitCount < 10; id++) {
      try {
        await append(table, id)
        appended.push({ id: String(id) })
        commitCount++
      } catch (error) {
        if (!/CommitFailedException|ConcurrentModificationException/.test(error.message)) throw error
      }
    }
  }
  const syncAndCluster = async () => {
    for (let round = 0; round < 3; round++) {
      await addSourceFile(20)
      await table.sync()
      await table.cluster(SMALL_FILES)
    }
  }
  await Promise.all([syncAndCluster(), ...Object.values(appenders).map(appendSome)])

  await table.sync()
  await expectRows(table, [...places.rows, ...appended], READERS)
  expect(await getGeometryTags(table)).toEqual({ geometry: 'wkb' })
})

test("Java's drop with purge leaves the in-place file in its bucket", async () => {
  const { table, file } = await createMigratedTable()
  const { storage, catalog } = table.context
  const { metadataLocation } = await table.load()
  await table.commitWithJava('purge')

  expect(await catalog.load(table.name)).toBeUndefined()
  expect(await storage.stat(metadataLocation)).toBeUndefined()
  expect(await storage.stat(file)).toBeDefined()
})
