import { existsSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { runGeoberg } from '../../support/cli.js'
import { createPoints, createSourceFixture } from '../../support/source-fixture.js'

describe('the command line', () => {
  it('migrates, syncs, untags and detaches, with paths relative to where it runs', async () => {
    const lake = await createSourceFixture()
    const run = (...args) => runGeoberg(args, { cwd: lake.root })
    const runJson = (...args) => JSON.parse(run(...args, '--json').stdout)
    await lake.writeParquet('k=1/a.parquet', createPoints(0, 10, `, 'POINT (0 0)' AS other`))

    expect(run('migrate', 'source', '--dry-run').stdout).toMatch(
      /^default\.source: would be created; 10 rows in 1 file/,
    )
    expect(existsSync(lake.context.warehouse)).toBe(false)
    const created = runJson('migrate', 'source', '--cluster', '--row-group-rows', '4')
    expect(created).toMatchObject({ table: 'default.source', changed: true, rows: 10, rewritten: { filesRead: 1 } })
    expect(existsSync(created.metadataLocation)).toBe(true)
    expect((await lake.listDataFiles('default.source'))[0].splitOffsets).toHaveLength(3)

    await lake.writeParquet('k=2/b.parquet', createPoints(10, 10, ', 1::UTINYINT AS n'))
    const rejected = run('sync', 'default.source', '--no-convert')
    expect([rejected.status, rejected.stdout]).toEqual([2, ''])
    expect(rejected.stderr).toMatch(/b\.parquet: .*--convert/)
    expect(run('sync', 'default.source').stdout).toMatch(
      /1 new file.*1 converted \(\d+ B\)\n.*b\.parquet: column n is an unsigned 8-bit integer/s,
    )

    expect(runJson('set-geometry', 'default.source', 'other=none').geometry).toEqual({ geom: 'wkt' })
    expect(runJson('detach', 'default.source')).toMatchObject({ changed: true, rows: 20, borrowed: 0 })
  })

  it.each([
    [['migrate', 'x', '--points', 'lon'], 'INVALID_OPTION', /two columns/],
    [['migrate', 'x', '--format-version', '1'], 'INVALID_OPTION', /2 or 3/],
    [['migrate', 'x', '../escape.t'], 'INVALID_TABLE_NAME', /escape/],
    [['migrate', 'a.parquet', 'b.parquet'], 'INVALID_TABLE_NAME', /glob/],
    [['migrate', ''], 'INVALID_OPTION', /source/],
    [['sync', 'no.table'], 'TABLE_NOT_FOUND', /no\.table/],
  ])('rejects %j with %s', async (args, code, message) => {
    const { status, stdout, stderr } = runGeoberg([...args, '--json'], { cwd: (await createSourceFixture()).root })
    expect(status).toBe(2)
    expect(JSON.parse(stdout).error).toMatchObject({ code, message: expect.stringMatching(message) })
    expect(stderr).toMatch(message)
  })
})
