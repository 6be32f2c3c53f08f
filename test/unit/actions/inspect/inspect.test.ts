import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { runGeoberg } from '../../../support/cli.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const cwd = createTempDirectory()
const runCli = (...args) => runGeoberg(args, { cwd })
const inspectAsJson = (source) => JSON.parse(runCli('inspect', source, '--json').stdout)

async function writeParquet(directory, columns) {
  mkdirSync(join(cwd, directory), { recursive: true })
  await duckdb(
    `COPY (SELECT ${columns} FROM range(10) t(i)) TO ${quoteSqlString(join(cwd, directory, 'data.parquet'))}`,
  )
}

beforeAll(async () => {
  await writeParquet('source/day=1', `i::int AS id, {'outline': 'POINT (1 2)'} AS place, 'POINT (1' AS broken`)
  await writeParquet('source/day=2', `i AS id, {'outline': 'LINESTRING (0 0, 1 1)'} AS place`)
})

test('a source has its merged types, partition keys and detection results, and its table the same', () => {
  const geometry = { encoding: 'wkt', crs: null, geometryTypes: ['Point', 'LineString'] }
  const columns = [
    { name: 'id', type: 'bigint', geometry: null },
    { name: 'place', type: 'struct<outline:string>', geometry: null },
    { name: 'place.outline', type: 'string', geometry },
    { name: 'broken', geometry: null, passedOver: expect.stringContaining('row 0 of data.parquet') },
    { name: 'day', type: 'bigint' },
  ]
  expect(inspectAsJson('source')).toMatchObject({ kind: 'source', files: 2, rows: 20, columns })
  expect(runCli('migrate', 'source', 'db.places').status).toBe(0)
  expect(inspectAsJson('db.places')).toMatchObject({ kind: 'table', files: 2, rows: 20, columns })

  runCli('set-geometry', 'db.places', 'place.outline=none')
  expect(inspectAsJson('db.places').columns.filter((column) => column.geometry)).toEqual([])
})

test('a path takes precedence over a table of the same name', async () => {
  runCli('migrate', 'source', 'db.same')
  await writeParquet('db.same', 'i')
  expect(inspectAsJson('db.same')).toMatchObject({ kind: 'source', rows: 10 })
  expect(runCli('inspect', 'db.absent')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no file, directory or table'),
  })
})

test('files that disagree are still described, with the obstacle', async () => {
  await writeParquet('mixed/a', '[i] AS code')
  await writeParquet('mixed/b', `{'x': 1} AS code, 'POINT (1 2)' AS shape`)
  const { status, stdout } = runCli('inspect', 'mixed')
  expect(status).toBe(0)
  expect(stdout).toMatch(/Obstacles:\n.*code is a list in .* but a struct in/)
  expect(stdout).toContain('Geometry column shape: wkt')
})

test('a column has the type that the table would give it if its files disagree', async () => {
  await writeParquet('drift/a', `i AS floors, 'POINT (1 2)' AS shape`)
  await writeParquet('drift/b', `(i + 0.5)::DOUBLE AS floors, 'POINT (1 2)' AS shape`)
  const { columns, migration } = inspectAsJson('drift')
  expect(columns[0]).toMatchObject({ name: 'floors', type: 'double' })
  expect(migration).toMatchObject({ obstacles: [], canMigrate: true, conversion: { files: 1 } })
})

test('without geometry it suggests points', async () => {
  await writeParquet("it's here", '1.5::double AS "pickup lon", 2.5::double AS "pickup lat"')
  const { stdout } = runCli('inspect', "it's here")
  expect(stdout).toContain('No geometry was found')
  expect(stdout).toContain(`geoberg migrate 'it'\\''s here' --points 'pickup lon,pickup lat'`)
})
