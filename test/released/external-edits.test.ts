import { beforeEach, describe, expect, it } from 'vitest'
import { clean, cluster, history, insert, rollback, status, sync } from '../../lib/index.js'
import { RELEASES, readFixture } from './fixture-files.js'
import { createIds, getCoordinates } from './source-files.js'
import { expectRows, MONTH_MS, restoreWarehouse, setClock } from './table-checks.js'
import { S3_ROOT, writeSourceFile } from './table-scenarios.js'

const APPENDED_IDS = createIds(100, 110)
const IDS_AFTER_DELETE = createIds(0, 20).filter((id) => id !== 3)
const EXPECTED_IDS = {
  appended: [...createIds(0, 20), ...APPENDED_IDS],
  overwritten: IDS_AFTER_DELETE,
  position_deletes: IDS_AFTER_DELETE,
  user_managed: createIds(0, 30),
}

describe.each(RELEASES)('tables of %s that another engine has edited', (release) => {
  const fixture = readFixture(release, 'external-edits')
  let context
  beforeEach(() => setClock(fixture.createdMs + MONTH_MS))

  describe.each([
    ['with the external commit last', fixture.objectsAfterEdits],
    ['after further jobs of the release', fixture.objects],
  ])('%s', (_, objects) => {
    beforeEach(async () => {
      context = await restoreWarehouse(objects)
    })

    it.each(Object.entries(EXPECTED_IDS))('syncs, clusters, rolls back and cleans %s', async (name, ids) => {
      const table = `db.${name}`
      expect(await sync(context, { table })).toMatchObject({ geometry: { geometry: 'wkb' } })
      await expectRows(context, table, ids)
      await cluster(context, { table, all: true, bboxColumns: true })
      await expectRows(context, table, ids)
      await rollback(context, { table })
      await expectRows(context, table, ids)
      await clean(context, { table, olderThanMs: 0, graceMs: 0 })
      await expectRows(context, table, ids)
    })

    it('keeps appended rows when a source file is replaced', async () => {
      await writeSourceFile(context.storage, S3_ROOT, 'appended', 0, createIds(20, 30))
      await sync(context, { table: 'db.appended' })
      await expectRows(context, 'db.appended', [...createIds(10, 30), ...APPENDED_IDS])
    })

    it.each(['overwritten', 'position_deletes'])('restores the deleted row of %s only on a rebuild', async (name) => {
      const table = `db.${name}`
      await writeSourceFile(context.storage, S3_ROOT, name, 0, createIds(0, 9))
      await expect(sync(context, { table })).rejects.toMatchObject({
        code: 'SYNC_STOPPED',
        context: { table },
        message: expect.stringMatching(/rebuild: true/),
      })
      await sync(context, { table, rebuild: true })
      await expectRows(context, table, [...createIds(0, 9), ...createIds(10, 20)])
    })

    it("rolls back to the release's first snapshot, before the deletion", async () => {
      const table = 'db.position_deletes'
      const { snapshots } = await history(context, { table })
      await rollback(context, { table, snapshot: snapshots.at(-1).snapshotId })
      await expectRows(context, table, createIds(0, 20))
    })
  })

  it('reads a table whose geometry tag PyIceberg has erased', async () => {
    context = await restoreWarehouse(fixture.objectsAfterEdits)
    expect(await status(context, { tables: 'db.appended' })).toMatchObject([{ state: 'untagged' }])
    await expectRows(context, 'db.appended', EXPECTED_IDS.appended)
  })

  it.each(['db.from_iceberg', 'db.from_iceberg_v3'])('syncs %s with its Iceberg source', async (table) => {
    context = await restoreWarehouse(fixture.objects)
    expect(await sync(context, { table })).toMatchObject({ changed: false })
    await expectRows(context, table, createIds(0, 30))
    const geometry = { type: 'Point', coordinates: getCoordinates(30) }
    await insert(context, { table: 'db.user_managed', rows: [{ id: 30, name: 'row 30', region: 'odd', geometry }] })
    expect(await sync(context, { table })).toMatchObject({ intake: { added: 1, changed: 0, removed: 0 } })
    await expectRows(context, table, createIds(0, 31))
  })
})
