import { existsSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { CONVERSION_LIMIT_BYTES, checkConversion } from '../../../../lib/actions/sync/conversion-policy.js'
import { inspect, migrate } from '../../../../lib/index.js'
import { SkippedSourceError } from '../../../../lib/sources/source.js'
import { runGeoberg } from '../../../support/cli.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const UNSIGNED = ', 1::UTINYINT AS n'
const NANOSECONDS = ', make_timestamp_ns(1001) AS t'

/** Runs the last command that `output` suggests. Its arguments must need no quoting. */
function runSuggestedCommand(output, cwd) {
  const command = [...output.matchAll(/`geoberg ([^`]+)`/g)].at(-1)[1]
  return runGeoberg(command.split(' '), { cwd })
}

describe('conversion by default', () => {
  it('reports the number, size and reasons of the converted files', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.writeParquet('b.parquet', createPoints(10, 10, UNSIGNED))
    await fixture.writeParquet('c.parquet', createPoints(20, 10, UNSIGNED))
    await fixture.writeParquet('d.parquet', createPoints(30), ', COMPRESSION brotli')
    const [b, c, d] = await Promise.all(
      ['b', 'c', 'd'].map((name) => fixture.storage.stat(fixture.createPath(`${name}.parquet`))),
    )
    const expected = {
      files: 3,
      bytes: b.size + c.size + d.size,
      reasons: [
        { reason: 'column n is an unsigned 8-bit integer', files: 2, bytes: b.size + c.size, example: b.location },
        { reason: 'it is compressed with Brotli', files: 1, bytes: d.size, example: d.location },
      ],
    }
    expect((await fixture.migrate({ dryRun: true })).conversion).toEqual(expected)
    expect((await fixture.migrate()).conversion).toEqual(expected)
    expect(await fixture.readIds()).toEqual(createRange(0, 40))
    // The file that is imported in place would have no bbox values.
    expect((await fixture.readFields()).map(({ name }) => name)).toEqual(['id', 'geom', 'n'])
    expect((await fixture.sync()).conversion).toBeUndefined()
  })

  it('stays forbidden in later syncs, until it is allowed', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.migrate({ convert: false })
    await fixture.writeParquet('b.parquet', createPoints(10, 10, UNSIGNED))
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'CONVERSION_REQUIRED' })
    expect((await fixture.sync({ convert: true })).rows).toBe(20)
  })

  it('stops above the limit with the estimate, unless convert is true', async () => {
    const { context, source } = await createSourceFixture()
    const table = { name: TABLE, location: context.warehouse, exists: false }
    const check = (size, convert, onlyForBboxColumns = false, isUnlimited = false) =>
      checkConversion(
        context,
        table,
        [{ reason: 'it is large', onlyForBboxColumns, input: { location: source, size } }],
        { convert, isUnlimited },
      )

    await check(CONVERSION_LIMIT_BYTES, undefined)
    await check(CONVERSION_LIMIT_BYTES + 1, true)
    await check(CONVERSION_LIMIT_BYTES + 1, false, true)
    await check(CONVERSION_LIMIT_BYTES + 1, undefined, false, true)
    await expect(check(CONVERSION_LIMIT_BYTES + 1, undefined)).rejects.toThrow(SkippedSourceError)
    await expect(check(2 * CONVERSION_LIMIT_BYTES, undefined)).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      message: expect.stringMatching(/1 file \(100\.0 GiB\).*it is large.*35 minutes.*50\.0 GiB.*convert: true/),
    })
  })
})

describe('obstacles', () => {
  async function createSourceWithObstacles() {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=a/a.parquet', createPoints(0, 10, `, 'other' AS k ${NANOSECONDS}`))
    fixture.writeBytes('k=a/truncated.parquet', 'PAR1 and no footer')
    return fixture
  }
  const EXPECTED_CODES = ['CORRUPT_DATA_FILE', 'INVALID_PARTITION', 'LOSSY_CONVERSION']

  it('are all listed by inspect, whose options migrate the source', async () => {
    const { context, source } = await createSourceWithObstacles()
    const { migration, rows } = await inspect(context, { source })
    expect(existsSync(context.warehouse)).toBe(false)
    expect(migration.obstacles.map(({ code }) => code).sort()).toEqual(EXPECTED_CODES)
    expect([rows, migration.canMigrate, migration.conversion.files]).toEqual([10, true, 1])
    expect((await migrate(context, migration.options)).rows).toBe(10)
  })

  it.each([
    [['inspect', 'source'], 0],
    [['migrate', 'source', TABLE, '--dry-run', '--cluster'], 2],
  ])('are all printed by %j, with a command that works', async (args, expectedStatus) => {
    const { root, context } = await createSourceWithObstacles()
    const { status, stdout, stderr } = runGeoberg(args, { cwd: root })
    expect([status, existsSync(context.warehouse)]).toEqual([expectedStatus, false])
    const output = stderr + stdout
    for (const pattern of [/truncated\.parquet/, /Add --ignore-partition-key k/, /1001 ns/])
      expect(output).toMatch(pattern)
    expect(runSuggestedCommand(output, root).stdout).toContain('created; 10 rows')
  })

  it('are listed by the dry run of a sync', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.migrate({ convert: false })
    await fixture.writeParquet('b.parquet', createPoints(10, 10, NANOSECONDS))
    await expect(fixture.sync({ dryRun: true })).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      message: expect.stringContaining(
        `sync(context, { table: "${TABLE}", convert: true, acceptLoss: ["sub-microsecond"] })`,
      ),
    })
  })

  it('do not include a table of the default name, for which inspect suggests another', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.migrate({ source: fixture.createPath('a.parquet'), table: 'default.source' })
    const { migration } = await inspect(fixture.context, { source: fixture.source })
    expect(await migrate(fixture.context, migration.options)).toMatchObject({
      table: 'default.source_2',
      created: true,
    })
  })
})

describe('a source without geometry', () => {
  it('gets the complete command if it has one longitude and latitude pair', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', 'SELECT 2.5::DOUBLE AS longitude, 48.5::DOUBLE AS latitude')
    const { status, stderr } = runGeoberg(['migrate', 'source', TABLE, '--cluster'], { cwd: fixture.root })
    expect(status).toBe(2)
    expect(stderr).toContain(`geoberg migrate source ${TABLE} --cluster --points longitude,latitude`)
    expect(runSuggestedCommand(stderr, fixture.root).stdout).toContain('geometry: geometry (wkb)')
  })

  it.each([
    ['two pairs', '1.5 AS start_lon, 2.5 AS start_lat, 3.5 AS end_lon, 4.5 AS end_lat'],
    ['a pair that is not in degrees', '500000.5::DOUBLE AS x, 4000000.5::DOUBLE AS y'],
  ])('gets no command if it has %s', async (_, columns) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', `SELECT ${columns}`)
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'NO_GEOMETRY',
      message: expect.not.stringContaining('migrate('),
    })
  })
})
