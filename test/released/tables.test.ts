import { beforeEach, describe, expect, it } from 'vitest'
import { clean, cluster, detach, history, resume, rollback, status, sync } from '../../lib/index.js'
import { LOCAL_ROOT, LOCAL_TABLES, RELEASES, readFixture } from './fixture-files.js'
import { restoreLocalTable } from './local-warehouse.js'
import { createIds } from './source-files.js'
import { expectRows, listVersions, MONTH_MS, restoreWarehouse, setClock } from './table-checks.js'
import { getSourceLocation, S3_ROOT, TABLE_SCENARIOS, writeSourceFile } from './table-scenarios.js'

const ALL_IDS = createIds(0, 30)
const NO_CHANGES = { added: 0, changed: 0, removed: 0 }
const STATES = { wkt: 'paused', detached: 'detached', detached_in_place: 'detached' }
/** The tables with bbox columns to which the release added an in-place file. */
const WITHOUT_BBOX_VALUES = ['clustered', 'wkt', 'havasu']
const CLUSTERED_FRACTIONS = { in_place: 0, detached_in_place: 0, converted: 1, encodings: 1, v3: 1, v3_projected: 1 }

describe.each(RELEASES)('tables written by %s', (release) => {
  const s3Fixture = readFixture(release, 's3-warehouse')
  const localFixture = readFixture(release, 'local-warehouse')
  const cases = [
    ...Object.keys(TABLE_SCENARIOS).map((name) => [name, S3_ROOT, () => restoreWarehouse(s3Fixture.objects)]),
    ...LOCAL_TABLES.map((name) => [name, LOCAL_ROOT, () => restoreLocalTable(localFixture.files, name)]),
  ]

  describe.each(cases)('%s in %s', (name, root, restoreTable) => {
    const table = `db.${name}`
    const isDetached = STATES[name] === 'detached'
    let context
    beforeEach(async () => {
      setClock(localFixture.createdMs + MONTH_MS)
      context = await restoreTable()
    })

    it('opens with its rows, state and history', async () => {
      await expectRows(context, table, ALL_IDS)
      expect(await status(context, { tables: table })).toMatchObject([
        {
          table,
          source: `${root}/sources/${name}`,
          state: STATES[name] ?? 'following',
          clustered: expect.closeTo(CLUSTERED_FRACTIONS[name] ?? 2 / 3),
        },
      ])
      const { snapshots } = await history(context, { table })
      expect(snapshots.slice(0, 2)).toMatchObject([{ rows: 30 }, { rows: 20 }])
    })

    it('is at most repaired by a sync of an unchanged source', async () => {
      const tableLocation = context.catalog.getTableLocation(table)
      if (WITHOUT_BBOX_VALUES.includes(name)) {
        expect(await sync(context, { table })).toMatchObject({ intake: NO_CHANGES, rewritten: { filesRead: 1 } })
        expect(await status(context, { tables: table })).toMatchObject([{ clustered: 1 }])
        await expectRows(context, table, ALL_IDS)
      } else if (name === 'encodings') {
        // The first sync adds a property and no snapshot: the primary geometry column.
        const { snapshots } = await history(context, { table })
        expect(await sync(context, { table })).toMatchObject({ changed: true, intake: NO_CHANGES })
        expect(await history(context, { table })).toMatchObject({ snapshots })
      }
      const versions = await listVersions(context, tableLocation)
      expect(await sync(context, { table })).toMatchObject({ changed: false, rows: 30 })
      expect(await listVersions(context, tableLocation)).toEqual(versions)
    })

    it(isDetached ? 'ignores a new source file' : 'syncs an added, a replaced and a removed source file', async () => {
      await writeSourceFile(context.storage, root, name, 3)
      if (isDetached) {
        await sync(context, { table })
        return expectRows(context, table, ALL_IDS)
      }
      await writeSourceFile(context.storage, root, name, 0, createIds(40, 50))
      await context.storage.remove([getSourceLocation(root, name, 1)])
      expect(await sync(context, { table })).toMatchObject({ intake: { added: 1, changed: 1, removed: 1 } })
      await expectRows(context, table, createIds(20, 50))
    })

    it('clusters only what is not clustered, and all of it on request', async () => {
      const { changed } = await cluster(context, { table, workers: 1 })
      expect(changed).toBe(CLUSTERED_FRACTIONS[name] !== 1)
      await expectRows(context, table, ALL_IDS)
      expect(await cluster(context, { table, all: true, workers: 1 })).toMatchObject({ rewritten: { groups: 2 } })
      await expectRows(context, table, ALL_IDS)
      const { intake = NO_CHANGES } = await sync(context, { table })
      expect(intake).toMatchObject(NO_CHANGES)
    })

    it('rolls back, and syncs from the earlier source index', async () => {
      await rollback(context, { table })
      await expectRows(context, table, createIds(0, 20))
      await resume(context, { table })
      await sync(context, { table })
      await expectRows(context, table, isDetached ? createIds(0, 20) : ALL_IDS)
    })

    it('is cleaned of what the release wrote, and of nothing else', async () => {
      const sourceVersions = await listVersions(context, `${root}/sources`)
      const listTableFiles = async (pattern) =>
        Object.keys(await listVersions(context, context.catalog.getTableLocation(table))).filter((path) =>
          pattern.test(path),
        )
      await clean(context, { table })
      await expectRows(context, table, ALL_IDS)
      expect((await history(context, { table })).snapshots).toHaveLength(1)

      const releasedFiles = await listTableFiles(/\.parquet$|\/snap-/)
      await cluster(context, { table, all: true, workers: 1 })
      await clean(context, { table, olderThanMs: 0 })
      expect((await listTableFiles(/./)).filter((path) => releasedFiles.includes(path))).toEqual([])
      await expectRows(context, table, ALL_IDS)
      expect(await listVersions(context, `${root}/sources`)).toEqual(sourceVersions)
    })

    it('detaches, and then needs no source file', async () => {
      await detach(context, { table, workers: 1 })
      await context.storage.remove(Object.keys(await listVersions(context, `${root}/sources`)))
      await expectRows(context, table, ALL_IDS)
    })
  })
})
