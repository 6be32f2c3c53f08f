// A table's `write.*` properties, in every job that adds data files.
import { execFileSync } from 'node:child_process'
import { copyFileSync, existsSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { setProperties } from '../../lib/iceberg/metadata.js'
import { runGeoberg } from '../support/cli.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { commitAsExternalWriter, encodeWkbPoint } from '../support/user-managed-table.js'
import { createTargetTable, getFields } from './support/source-fixture.js'

const METRICS = 'write.metadata.metrics'
const CODEC = 'write.parquet.compression-codec'
const LEVEL = 'write.parquet.compression-level'
const TEXT = 'abcdefghijklmnopqrstuvwxyz'
const ROW_COUNT = 2000
const V3 = ['--format-version', '3', '--convert']

const writeRows = (path) =>
  duckdb(`COPY (SELECT i::INT AS id, '${TEXT}' AS label, {'salary': i::DOUBLE} AS person, 'row ' || i * 7919 AS note,
    ${encodeWkbPoint(1, 2, 4326)} AS geometry FROM range(${ROW_COUNT}) t(i)) TO ${quoteSqlString(path)}`)

/** Migrates one file with `flags`, then sets `properties` as an external writer would. */
async function createTable(properties, flags = []) {
  const source = createTempDirectory()
  await writeRows(join(source, 'a.parquet'))
  const table = await createTargetTable()
  const spawnCli = (...args) => runGeoberg(['--warehouse', table.context.warehouse, ...args])
  const runCommand = (command, ...args) => {
    const { status, stderr } = spawnCli(command, table.name, ...args)
    expect(status, stderr).toBe(0)
    return stderr
  }
  expect(spawnCli('migrate', source, table.name, ...flags).status).toBe(0)
  const commitChange = (update) => commitAsExternalWriter(table.context, table.name, update)
  await commitChange((metadata) => setProperties(metadata, properties))
  const listFiles = async () => (await listLiveFiles(table.context.storage, (await table.load()).metadata)).data
  /** Runs a command, and returns the one data file that it adds. */
  const addFile = async (...args) => {
    const before = (await listFiles()).map(({ location }) => location)
    const stderr = runCommand(...args)
    const added = (await listFiles()).filter(({ location }) => !before.includes(location))
    expect(added).toHaveLength(1)
    return { ...added[0], stderr }
  }
  return { ...table, source, spawnCli, runCommand, commitChange, addFile, listFiles }
}

async function syncNewFile(table) {
  await writeRows(join(table.source, 'b.parquet'))
  return table.addFile('sync')
}

const WRITING_JOBS = [
  ['cluster', [], (table) => table.addFile('cluster')],
  ['conversion', V3, syncNewFile],
  [
    'insert',
    [],
    (table) => {
      table.runCommand('detach')
      return table.addFile('insert', join(table.source, 'a.parquet'))
    },
  ],
]

const readCodecs = async ({ location }) =>
  (await duckdb(`SELECT DISTINCT compression FROM parquet_metadata(${quoteSqlString(location)})`)).map(
    (row) => row.compression,
  )

async function getMetrics(table, file, name) {
  const fields = getFields((await table.load()).metadata).flatMap((field) => field.type.fields ?? [field])
  const { id } = fields.find((field) => field.name === name)
  const counts = [file.columnSizes, file.valueCounts, file.nullCounts, file.nanCounts]
  const bounds = [file.lowerBounds, file.upperBounds].flatMap((map) => (map?.has(id) ? [map.get(id)] : []))
  return { hasCounts: counts.some((map) => map?.has(id)), bounds: bounds.map((bound) => Buffer.from(bound).toString()) }
}

describe('metrics modes', () => {
  test.each([...WRITING_JOBS, ['import in place', [], syncNewFile]])('%s applies them', async (_, flags, job) => {
    const table = await createTable(
      {
        [`${METRICS}.default`]: 'counts',
        [`${METRICS}.column.person.salary`]: 'None',
        [`${METRICS}.column.label`]: 'truncate(3)',
      },
      flags,
    )
    const file = await job(table)
    expect(await getMetrics(table, file, 'salary')).toEqual({ hasCounts: false, bounds: [] })
    expect(await getMetrics(table, file, 'id')).toEqual({ hasCounts: true, bounds: [] })
    expect(await getMetrics(table, file, 'geometry')).toEqual({ hasCounts: true, bounds: [] })
    expect(await getMetrics(table, file, 'label')).toEqual({ hasCounts: true, bounds: ['abc', 'abd'] })
    table.runCommand('validate')
  })

  test.each([
    [{}, ['abcdefghijklmnop', 'abcdefghijklmnoq']],
    [{ [`${METRICS}.column.label`]: 'full' }, [TEXT, TEXT]],
    [{ [`${METRICS}.max-inferred-column-defaults`]: '1' }, []],
  ])('with %j the bounds of a string are %j', async (properties, expected) => {
    const table = await createTable(properties)
    const file = await table.addFile('cluster')
    expect((await getMetrics(table, file, 'label')).bounds).toEqual(expected)
    expect((await getMetrics(table, file, 'id')).bounds).toHaveLength(2)
    const { rows } = await table.read('PyIceberg', [{ column: 'label', type: 'string', op: '=', value: TEXT }])
    expect(rows).toHaveLength(ROW_COUNT)
  })

  test('a file without any metrics is found by a window, and is not clustered again', async () => {
    const table = await createTable({ [`${METRICS}.default`]: 'none' })
    table.runCommand('cluster')
    const modes = ['xmin', 'ymin', 'xmax', 'ymax'].map((bound) => [`${METRICS}.column.geometry_${bound}`, 'none'])
    await table.commitChange((metadata) => setProperties(metadata, Object.fromEntries(modes)))
    const file = await table.addFile('cluster', '--all')
    expect(await getMetrics(table, file, 'geometry_xmin')).toEqual({ hasCounts: false, bounds: [] })
    expect(Number(table.spawnCli('query', table.name, '--bbox', '0,0,3,3', '--count').stdout)).toBe(ROW_COUNT)
    table.runCommand('cluster')
    expect(await table.listFiles()).toMatchObject([{ location: file.location }])
  })
})

describe('compression', () => {
  test.each(WRITING_JOBS)('%s uses the codec of the table', async (_, flags, job) => {
    expect(await readCodecs(await job(await createTable({ [CODEC]: 'GZIP' }, flags)))).toEqual(['GZIP'])
  })

  test.each(['uncompressed', 'snappy', 'gzip', 'brotli', 'zstd'])('PyIceberg and DuckDB read %s', async (codec) => {
    const table = await createTable({ [CODEC]: codec })
    expect(await readCodecs(await table.addFile('cluster'))).toEqual([codec.toUpperCase()])
    const expected = Array.from({ length: ROW_COUNT }, (_, id) => `row ${id * 7919}`).sort()
    for (const reader of ['PyIceberg', 'DuckDB']) {
      expect((await table.read(reader)).rows.map(({ note }) => note).sort()).toEqual(expected)
    }
  })

  test('the level of the table applies, unless --compression-level is given', async () => {
    const [unset, high] = [await createTable({}), await createTable({ [LEVEL]: '19' })]
    const { size } = await unset.addFile('cluster')
    expect((await high.addFile('cluster', '--compression-level', '1')).size).toBe(size)
    expect((await high.addFile('cluster', '--all')).size).toBeLessThan(size)
  })
})

describe('object-storage layout', () => {
  const ENABLED = { 'write.object-storage.enabled': 'true' }

  function computePyIcebergLocation({ location, properties }, name) {
    const bin = installPythonEnvironment('interop-python', new URL('python/requirements.txt', import.meta.url))
    const program = `import json, sys
from pyiceberg.table.locations import load_location_provider
print(load_location_provider(sys.argv[1], json.loads(sys.argv[2])).new_data_location(sys.argv[3]), end="")`
    return String(execFileSync(join(bin, 'python'), ['-c', program, location, JSON.stringify(properties), name]))
  }

  test.each(WRITING_JOBS)('%s writes where PyIceberg would', async (_, flags, job) => {
    const table = await createTable(ENABLED, flags)
    const { location } = await job(table)
    expect(location).toBe(computePyIcebergLocation((await table.load()).metadata, basename(location)))
  })

  test.each([
    ['hashed directories', () => ENABLED, /\/data(\/[01]{4}){3}\/[01]{8}\/geoberg-/],
    [
      'a hash in the file name',
      () => ({ ...ENABLED, 'write.object-storage.partitioned-paths': 'false' }),
      /\/data(\/[01]{4}){3}\/[01]{8}-geoberg-/,
    ],
    ['write.data.path', () => ({ 'write.data.path': join(createTempDirectory(), 'other') }), /\/other\/geoberg-/],
    [
      'a shared write.data.path',
      () => ({ ...ENABLED, 'write.data.path': join(createTempDirectory(), 'other') }),
      /\/other(\/[01]{4}){3}\/[01]{8}\/lake\/places\/geoberg-/,
    ],
  ])('clean removes the orphan files, and only those, with %s', async (_, getProperties, pattern) => {
    const table = await createTable({})
    const replaced = await table.addFile('cluster')
    await table.commitChange((metadata) => setProperties(metadata, getProperties()))
    const { location, size } = await table.addFile('cluster', '--all')
    expect(location).toMatch(pattern)
    const orphan = location.replace(/[0-9a-f]{16}\.parquet$/, `${'0'.repeat(16)}.parquet`)
    const unmanaged = join(dirname(location), 'part-0.parquet')
    for (const path of [orphan, unmanaged]) copyFileSync(location, path)

    table.runCommand('cluster')
    table.runCommand('clean', '--older-than', '0s', '--grace', '0s')

    expect([orphan, replaced.location, unmanaged].map(existsSync)).toEqual([false, false, true])
    expect(statSync(location).size).toBe(size)
  })
})

test.each(WRITING_JOBS)('%s names the properties that it cannot satisfy', async (_, flags, job) => {
  const bloomFilter = 'write.parquet.bloom-filter-enabled.column'
  const properties = { [CODEC]: 'lz4', [`${bloomFilter}.id`]: 'true', [`${bloomFilter}.note`]: 'false' }
  const file = await job(await createTable(properties, flags))
  expect(file.stderr).toContain('bloom filters for id, and')
  expect(file.stderr).toContain(`${CODEC}=lz4`)
  expect(await readCodecs(file)).toEqual(['ZSTD'])
})

test('cluster warns of a sort order', async () => {
  const table = await createTable({})
  expect(table.runCommand('cluster')).not.toContain('sort order')
  const fields = [{ 'source-id': 1, transform: 'identity', direction: 'asc', 'null-order': 'nulls-first' }]
  await table.commitChange((metadata) => ({
    ...metadata,
    'sort-orders': [...metadata['sort-orders'], { 'order-id': 1, fields }],
    'default-sort-order-id': 1,
  }))
  expect(table.runCommand('cluster', '--all')).toContain('sort order on id.')
})

test.each([
  [`${METRICS}.column.label`, 'truncate(0)'],
  [LEVEL, '23'],
])('cluster rejects %s=%s before it writes a data file', async (key, value) => {
  const table = await createTable({ [key]: value })
  const { status, stderr } = table.spawnCli('cluster', table.name)
  expect(status).toBe(2)
  expect(stderr).toContain(`${key} is "${value}"`)
  expect(existsSync(join((await table.load()).metadata.location, 'data'))).toBe(false)
})
