// Parquet's native geospatial types as pyarrow writes and reads them.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { callPython } from './support/programs.js'
import { createTargetTable } from './support/source-fixture.js'

const bin = installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url))
const script = fileURLToPath(new URL('python/native_types.py', import.meta.url))
const callPyarrow = (name, args) =>
  JSON.parse(execFileSync(join(bin, 'python'), [script, name, JSON.stringify(args)], { encoding: 'utf8' }))

async function migrateNative(wkt, spherical = false) {
  const path = join(createTempDirectory(), 'source.parquet')
  callPyarrow('write_native', { files: { [path]: wkt }, spherical })
  const table = await createTargetTable()
  await table.migrate(path, { formatVersion: 3 })
  const readEntry = async () => (await listLiveFiles(table.context.storage, (await table.load()).metadata)).data[0]
  return { ...table, path, readEntry }
}

const decodeBounds = ({ lowerBounds, upperBounds }) =>
  [lowerBounds, upperBounds].map((bounds) => [...new Float64Array(Uint8Array.from(bounds.get(1)).buffer)])

test.each([
  ['z', ['LINESTRING Z (1 2 -3, 4 5 6)', null, 'POINT (2 3)'], [-3], [6], { zmin: -3, zmax: 6, mmin: null }],
  ['m', ['POINT M (1 2 7)', 'POINT M (4 5 8)'], [Number.NaN, 7], [Number.NaN, 8], { zmin: null, mmin: 7, mmax: 8 }],
  [
    'z and m',
    ['POINT ZM (1 2 3 4)', 'POINT Z EMPTY', 'POINT Z (4 5 9)'],
    [3, 4],
    [9, 4],
    { zmin: 3, zmax: 9, mmin: 4, mmax: 4 },
  ],
])('in-place and rewritten files have the range of %s', async (_axes, wkt, lower, upper, statistics) => {
  const expectedBounds = [
    [1, 2, ...lower],
    [4, 5, ...upper],
  ]
  const table = await migrateNative(wkt)
  expect((await table.readEntry()).location).toBe(table.path)
  expect(decodeBounds(await table.readEntry())).toEqual(expectedBounds)

  await table.cluster({ all: true })
  const entry = await table.readEntry()
  expect(entry.location).not.toBe(table.path)
  expect(decodeBounds(entry)).toEqual(expectedBounds)
  expect(callPyarrow('read_statistics', { paths: [entry.location] })).toMatchObject([statistics])

  const { rows } = await callPython('run_duckdb_sql', {
    sql: 'SELECT count(*) AS n FROM iceberg_scan(?) WHERE ST_Intersects_Extent(geometry, ST_MakeEnvelope(0, 0, 1.5, 2.5))',
    parameters: [(await table.load()).metadataLocation],
  })
  expect(Number(rows[0].n)).toBe(1)
})

test('native geography without statistics is checked in every row, and gains bounds', async () => {
  const points = Array.from({ length: 999 }, () => 'POINT (1 2)')
  expect(decodeBounds(await (await migrateNative(points, true)).readEntry())).toEqual([
    [1, 2],
    [1, 2],
  ])
  await expect(migrateNative(points.with(500, 'POINT (190 0)'), true)).rejects.toThrow('row 500 has the longitude 190')
})
