import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { getStatus } from '../../../lib/pipeline/status.js'
import { createIdRange, encodePointFile } from '../../aws/points.js'
import { runGeoberg } from '../../support/cli.js'
import { createPoints, createSourceFixture, TABLE } from '../../support/source-fixture.js'
import { createTempDirectory } from '../../support/temp-directory.js'

vi.mock('../../../lib/pipeline/optimizers.js', () => ({ listOptimizerWarnings: async () => ['from Glue'] }))

it('describes the tables of a directory catalog, and continues after one that it cannot read', () => {
  const cwd = createTempDirectory()
  const runCommand = (...args) => runGeoberg(args, { cwd })
  expect(runCommand('status').stdout).toContain('No tables')

  mkdirSync(join(cwd, 'lake'))
  writeFileSync(join(cwd, 'lake/0.parquet'), encodePointFile(createIdRange(0, 300)))
  // Without bbox columns, the sync below imports its file in place and so leaves it unclustered.
  runCommand('migrate', 'lake', 'db.part', '--cluster', '--no-bbox-columns', '--havasu-bounds')
  writeFileSync(join(cwd, 'lake/1.parquet'), encodePointFile(createIdRange(300, 100)))
  runCommand('sync', 'db.part')
  runCommand('pause', 'db.part')
  mkdirSync(join(cwd, 'warehouse/db/corrupt/metadata'), { recursive: true })
  writeFileSync(join(cwd, 'warehouse/db/corrupt/metadata/v1.metadata.json'), '{')

  expect(JSON.parse(runCommand('status', '--json').stdout).tables).toMatchObject([
    {
      table: 'db.corrupt',
      state: 'unreadable',
      code: 'CORRUPT_METADATA',
      reason: expect.stringContaining('v1.metadata.json'),
    },
    {
      table: 'db.part',
      state: 'paused',
      geometry: { geom: 'wkb' },
      clustered: 0.75,
      reason: expect.stringContaining('geoberg resume db.part'),
    },
  ])
  const { stdout } = runCommand('status', '*.part')
  expect(stdout).toMatch(/db\.part.*paused.*geom \(wkb\).*75%/)
  expect(stdout).not.toContain('corrupt')
})

it('says that no pipeline is deployed when asked to use one', () => {
  const cwd = createTempDirectory()
  for (const args of [
    ['retry', 'db.t'],
    ['cluster', 'db.t', '--remote'],
  ]) {
    expect(runGeoberg(args, { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('No pipeline is deployed'),
    })
  }
})

it('asks Glue for optimizers only if the catalog is Glue', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createPoints(0))
  await fixture.migrate()
  const { catalog } = fixture.context
  const custom = { load: (name) => catalog.load(name), list: () => catalog.list() }
  expect(await getStatus({ ...fixture.context, catalog: custom })).toMatchObject([{ state: 'following', warnings: [] }])
  expect(await getStatus({ ...fixture.context, catalog: { ...custom, isGlue: true } })).toMatchObject([
    { warnings: ['from Glue'] },
  ])
})

it('counts invalid geometry values with their source file and row, before and after clustering', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet(
    'a.parquet',
    `SELECT id, if(id = 700, 'POINT (', geom) AS geom FROM (${createPoints(0, 1000)})`,
  )
  await fixture.migrate({ geometry: { geom: 'wkt' } })
  const runCommand = (...args) => runGeoberg(args, { cwd: fixture.root })
  const file = `${fixture.source}/a.parquet`
  const expected = [{ invalidValues: { count: 1, examples: [{ file, row: 700, column: 'geom' }] } }]
  expect(await getStatus(fixture.context)).toMatchObject(expected)
  expect(runCommand('cluster', TABLE).status).toBe(0)
  expect(await getStatus(fixture.context)).toMatchObject(expected)
  expect(runCommand('status').stdout).toContain(
    `${TABLE} has 1 invalid geometry value: column geom of ${file}, row 700`,
  )
})
