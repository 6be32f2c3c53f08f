import { chmodSync, linkSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { describe, expect, it } from 'vitest'
import { detach, query, rollback, validate } from '../../../../lib/index.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { setTableSettings } from '../../../../lib/table/properties.js'
import { runGeoberg } from '../../../support/cli.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const UNCOMPRESSED = ', COMPRESSION uncompressed'

async function createTable() {
  const fixture = await createSourceFixture()
  const file = fixture.createPath('a.parquet')
  await fixture.writeParquet('a.parquet', createPoints(0), UNCOMPRESSED)
  utimesSync(file, 1000, 1000)
  await fixture.migrate()
  // Change times have the resolution of the kernel's tick.
  await setTimeout(20)
  return {
    ...fixture,
    file,
    detach: (options = {}) => detach(fixture.context, { table: TABLE, workers: 1, ...options }),
    validate: () => validate(fixture.context, { table: TABLE }),
    /** Replaces `oldBytes` in the data pages, and keeps the size, the inode and the modification time. */
    overwrite(oldBytes, newBytes) {
      const bytes = readFileSync(file)
      Buffer.from(newBytes).copy(bytes, bytes.indexOf(Buffer.from(oldBytes)))
      writeFileSync(file, bytes)
      utimesSync(file, 1000, 1000)
    },
  }
}

describe('detach syncs first', () => {
  it('includes added and overwritten files, as its dry run predicts', async () => {
    const fixture = await createTable()
    await fixture.writeParquet('a.parquet', createPoints(20))
    await fixture.writeParquet('b.parquet', createPoints(10))
    const expected = { changed: true, rows: 20, copied: 2, borrowed: 0 }
    fixture.storage.take()
    expect(await fixture.detach({ dryRun: true })).toMatchObject(expected)
    expect(fixture.storage.take('write', 'create')).toEqual([])
    expect(await fixture.detach()).toMatchObject(expected)
    rmSync(fixture.source, { recursive: true })
    expect(await fixture.readIds()).toEqual(createRange(10, 20))
  })

  it('includes new files under keepBorrowing', async () => {
    const fixture = await createTable()
    await fixture.writeParquet('b.parquet', createPoints(10))
    expect(await fixture.detach({ keepBorrowing: true })).toMatchObject({ rows: 20, copied: 0, borrowed: 2 })
    expect(await (await query(fixture.context, { table: TABLE })).count()).toBe(20)
  })

  it('includes a file that arrives during the copy', async () => {
    const fixture = await createTable()
    let arrival
    fixture.storage.before = async (method) => {
      if (method === 'create') arrival ??= fixture.writeParquet('b.parquet', createPoints(10))
      await arrival
    }
    expect(await fixture.detach()).toMatchObject({ rows: 20, copied: 2 })
    rmSync(fixture.source, { recursive: true })
    expect(await fixture.readIds()).toEqual(createRange(0, 20))
  })

  it('is rejected with the sync, unless sync is false', async () => {
    const fixture = await createTable()
    fixture.writeBytes('b.parquet', 'not Parquet')
    await expect(fixture.detach()).rejects.toMatchObject({
      code: 'CORRUPT_DATA_FILE',
      context: { table: TABLE },
      message: expect.stringMatching(/was not detached.*b\.parquet.*sync: false/),
    })
    expect(await fixture.detach({ sync: false })).toMatchObject({ rows: 10, copied: 1 })
  })

  it('keeps a table whose source has been removed', async () => {
    const fixture = await createTable()
    expect(runGeoberg(['cluster', TABLE], { cwd: fixture.root }).status).toBe(0)
    rmSync(fixture.source, { recursive: true })
    expect(await fixture.detach()).toMatchObject({ changed: true, rows: 10 })
    expect(fixture.messages.join()).toContain('is detached as it is')
  })
})

describe('an in-place file of a detached table', () => {
  it.each([
    ['chmod', ({ file }) => chmodSync(file, 0o600)],
    ['a hard link', ({ file, root }) => linkSync(file, `${root}/link`)],
    ['touch', ({ file }) => utimesSync(file, 2000, 2000)],
  ])('is readable after %s', async (_name, change) => {
    const fixture = await createTable()
    await fixture.detach({ keepBorrowing: true })
    const snapshotId = (await fixture.readMetadata())['current-snapshot-id']
    expect(await fixture.validate()).toMatchObject({ valid: true })
    change(fixture)
    expect(await fixture.validate()).toMatchObject({ valid: true, rows: 10 })
    expect(await fixture.detach()).toMatchObject({ rows: 10, copied: 1 })
    expect(await rollback(fixture.context, { table: TABLE, snapshot: snapshotId })).toMatchObject({ rows: 10 })
  })

  it('is unreadable while one byte differs', async () => {
    const fixture = await createTable()
    await fixture.detach({ keepBorrowing: true })
    fixture.overwrite('POINT (5 5)', 'POINT (5 6)')
    expect((await fixture.validate()).faults.map(({ fix }) => String(fix))).toEqual([
      expect.stringContaining('Restore it'),
    ])
    await expect(fixture.detach({ keepBorrowing: true })).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { file: fixture.file },
    })
    fixture.overwrite('POINT (5 6)', 'POINT (5 5)')
    expect(await fixture.validate()).toMatchObject({ valid: true })
  })
})

describe('an in-place file without a recorded digest', () => {
  async function createDetachedTable() {
    const fixture = await createTable()
    await updateTable(fixture.context, TABLE, ({ metadata }) => setTableSettings(metadata, { syncEnabled: false }))
    return fixture
  }

  it('is readable after chmod and the command that the error names', async () => {
    const fixture = await createDetachedTable()
    const run = (...args) => runGeoberg(args, { cwd: fixture.root })
    chmodSync(fixture.file, 0o600)
    const [, command] = /run `geoberg (.*?)`/.exec(run('query', TABLE).stderr)
    expect(run(...command.split(' ')).status).toBe(0)
    chmodSync(fixture.file, 0o644)
    expect(run('query', TABLE)).toMatchObject({ status: 0, stdout: expect.stringContaining('[9,9]') })
  })

  it('is copied by detach after chmod', async () => {
    const fixture = await createDetachedTable()
    chmodSync(fixture.file, 0o600)
    expect(await fixture.detach()).toMatchObject({ rows: 10, copied: 1 })
  })

  it('is rejected if its modification time differs, or its values contradict its manifest entry', async () => {
    const fixture = await createDetachedTable()
    fixture.overwrite([5, 0, 0, 0, 6, 0, 0, 0], [99, 0, 0, 0])
    await expect(fixture.detach({ keepBorrowing: true })).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { file: fixture.file },
      message: expect.stringMatching(/above the upper bound/),
    })
    utimesSync(fixture.file, 2000, 2000)
    await expect(fixture.detach({ keepBorrowing: true })).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { file: fixture.file },
      message: expect.stringMatching(/has been overwritten\./),
    })
  })
})
