import { rmSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { dropTable } from '../../../../lib/actions/maintenance/drop.js'
import { detach, migrate, register } from '../../../../lib/index.js'
import { runGeoberg } from '../../../support/cli.js'
import { overrideMethods } from '../../../support/iceberg.js'
import { createTargetTable } from '../../../support/target-table.js'
import { createUserManagedTable, listFiles, readColumnValues } from '../../../support/user-managed-table.js'

test('removes what geoberg wrote, keeps every other file, and frees the name', async () => {
  const { context, table, source, directory, cluster, readIds } = await createTargetTable()
  await cluster()
  for (const name of ['data/other.parquet', 'metadata/other.avro']) writeFileSync(`${directory}/${name}`, '')
  const env = { ...process.env, GEOBERG_WAREHOUSE: context.warehouse }
  const runDrop = (...flags) => JSON.parse(runGeoberg(['drop', table, '--json', ...flags], { env }).stdout)
  const before = listFiles(context.warehouse)
  const planned = runDrop('--dry-run')
  expect(listFiles(context.warehouse)).toEqual(before)
  expect(planned).toMatchObject({ table, keptFiles: 1 })
  expect(runDrop()).toEqual(planned)
  expect(listFiles(context.warehouse)).toEqual(['db/t/data/other.parquet', 'db/t/metadata/other.avro'])
  expect(listFiles(source)).toEqual(['a.parquet', 'b.parquet'])
  await migrate(context, { source, table })
  expect(await readIds()).toEqual([1, 2])
})

test.each([
  ['has been detached', ({ context, table }) => detach(context, { table })],
  ['a.parquet no longer exists', ({ source }) => rmSync(`${source}/a.parquet`)],
])('needs force if the table may be the only copy: %s', async (reason, prepare) => {
  const fixture = await createTargetTable()
  const { context, table } = fixture
  await fixture.cluster()
  await prepare(fixture)
  for (const dryRun of [true, false]) await expect(dropTable(context, { table, dryRun })).rejects.toThrow(reason)
  expect(await fixture.readIds()).toEqual([1, 2])
  await dropTable(context, { table, force: true })
  expect(listFiles(context.warehouse)).toEqual([])
})

test('can be repeated after a failure to remove files', async () => {
  const { context, table, cluster } = await createTargetTable()
  await cluster()
  const remove = async (locations) => {
    await context.storage.remove(locations.slice(0, 3))
    throw new Error('injected')
  }
  const failing = { ...context, storage: overrideMethods(context.storage, { remove }) }
  await expect(dropTable(failing, { table })).rejects.toThrow('injected')
  await dropTable(context, { table })
  expect(listFiles(context.warehouse)).toEqual([])
})

test('keeps the files that another catalog entry shares', async () => {
  const { context, table, cluster, readIds } = await createTargetTable()
  await register(context, { metadataLocation: (await cluster()).metadataLocation, table: 'db.alias' })
  expect(await dropTable(context, { table: 'db.alias' })).toMatchObject({ removedFiles: 0 })
  expect([await context.catalog.list(), await readIds()]).toEqual([[table], [1, 2]])
})

test('removes only the catalog entry of a user-managed table, and only with force', async () => {
  const { context, name: table, append } = await createUserManagedTable({ id: 'int' })
  await append('SELECT 7 AS id')
  await expect(dropTable(context, { table })).rejects.toMatchObject({ code: 'WRONG_TABLE_KIND' })
  const { metadataLocation } = await dropTable(context, { table, force: true })
  expect(await context.catalog.list()).toEqual([])
  await register(context, { metadataLocation, table })
  expect(await readColumnValues(context, table, 'id')).toEqual([7])
})
