import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { planCluster } from '../../../../lib/actions/cluster/plan.js'
import { connect } from '../../../../lib/actions/connect.js'
import { encodeBound } from '../../../../lib/iceberg/bounds.js'
import { cluster, insert, migrate, query } from '../../../../lib/index.js'
import { readTableLayout } from '../../../../lib/scan/table-layout.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTargetTable, table } from '../../../support/query-sources.js'
import { assertFiltersMatchDuckdb, createSampleTable, readSortedIds } from '../../../support/random-filters.js'
import { createTempDirectory } from '../../../support/temp-directory.js'
import { createUserManagedTable } from '../../../support/user-managed-table.js'

const readIds = async (context, where) => (await readSortedIds(context, { table, where })).ids

describe('random filters give the rows that DuckDB does, pruned and unpruned', () => {
  beforeAll(createSampleTable)

  async function migrateSamples() {
    const source = createTempDirectory()
    await duckdb(`COPY samples TO ${quoteSqlString(source)} (FORMAT parquet, PARTITION_BY batch, OVERWRITE_OR_IGNORE)`)
    const context = await connect({ warehouse: createTempDirectory() })
    await migrate(context, { source, table })
    return context
  }

  test('in files that DuckDB wrote', async () => {
    const statistics = await assertFiltersMatchDuckdb(await migrateSamples(), table, { seed: 1, numRuns: 200 })
    expect(statistics.filter(({ pruned }) => pruned.filesRead < pruned.files).length).toBeGreaterThan(50)
  })

  test('in small row groups', async () => {
    const context = await migrateSamples()
    await cluster(context, { table, rowGroupRows: 50, workers: 1 })
    const statistics = await assertFiltersMatchDuckdb(context, table, { seed: 2, numRuns: 100 })
    expect(statistics.filter(({ pruned }) => pruned.rowGroupsSkipped > 0).length).toBeGreaterThan(10)
  })
})

test('partition transforms skip files, and never a matching row', async () => {
  const partitionBy = [
    { name: 'at_month', transform: 'month', 'source-id': 2 },
    { name: 'id_bucket', transform: 'bucket[2]', 'source-id': 1 },
  ]
  const { context } = await createUserManagedTable(
    { id: 'int', at: 'timestamp' },
    { partitionBy, properties: { 'write.metadata.metrics.default': 'none' } },
  )
  const times = ['1969-12-31T23:59:59', '1970-01-01T00:00:00', '2024-05-31T23:59:59', '2024-06-01T00:00:00', null]
  await insert(context, { table, rows: [...times, ...times].map((at, id) => ({ id, at })) })
  for (const [where, expected] of [
    ["at < '1970-01-01'", [0, 5]],
    ["not (at <= '2024-05-31 23:59:59.0000001')", [3, 8]],
    ['at_month = 2024-05 or at is null', [2, 4, 7, 9]],
    ['id in (3)', [3]],
  ]) {
    const { ids, stats } = await readSortedIds(context, { table, where })
    expect(ids, where).toEqual(expected)
    expect(stats.filesRead, where).toBeLessThan(stats.files)
    expect((await readSortedIds(context, { table, where, prune: false })).ids, where).toEqual(expected)
  }
})

describe('in a table that another engine maintains', () => {
  const INT = { kind: 'int', bits: 32, signed: true }
  const createBounds = (fieldId, lower, upper) => ({
    lowerBounds: new Map([[fieldId, lower]]),
    upperBounds: new Map([[fieldId, upper]]),
    nullCounts: new Map([[fieldId, 0]]),
  })
  const changeFields = (managed, change) =>
    managed.change((metadata) => {
      const schema = { ...metadata.schemas[0], 'schema-id': 1, fields: change(metadata.schemas[0].fields) }
      return { ...metadata, schemas: [...metadata.schemas, schema], 'current-schema-id': 1, 'last-column-id': 9 }
    })

  test('a filter sees renamed, promoted and added columns, and their defaults', async () => {
    const managed = await createUserManagedTable({ id: 'int', size: 'int' }, { formatVersion: 3 })
    const bounds = createBounds(2, encodeBound(INT, -1), encodeBound(INT, 1))
    await managed.append('SELECT i::INT AS id, (i - 1)::INT AS size FROM range(3) t(i)', bounds)
    await changeFields(managed, ([id, size]) => [
      id,
      { ...size, name: 'length', type: 'long' },
      { id: 3, name: 'size', type: 'int', required: false },
      { id: 4, name: 'state', type: 'string', required: false, 'initial-default': 'new' },
    ])
    const { context } = managed
    expect(await readIds(context, 'length < 0')).toEqual([0])
    expect((await readSortedIds(context, { table, where: 'length > 4294967295' })).stats.filesRead).toBe(0)
    expect(await readIds(context, 'size = 1 or size is not null')).toEqual([])
    expect(await readIds(context, "state = 'new' and size is null and _row_id >= 1")).toEqual([1, 2])
    expect(await readIds(context, 'state is null')).toEqual([])
  })

  test('deleted rows are not counted where statistics show that all rows match', async () => {
    const managed = await createUserManagedTable({ id: 'int' })
    const bounds = createBounds(1, encodeBound(INT, 0), encodeBound(INT, 4))
    await managed.deleteAt(await managed.append('SELECT i::INT AS id FROM range(5) t(i)', bounds), [1])
    await managed.deleteEqual('SELECT 3 AS id')
    expect(await (await query(managed.context, { table, where: 'id >= 0' })).count()).toBe(3)
    expect(await readIds(managed.context, 'id = 1 or id > 2')).toEqual([4])
  })

  const DOUBLE = { kind: 'float', bits: 64 }
  const UUID = '80000000-0000-0000-0000-000000000000'
  test.each([
    ['that are NaN', 'double', '1.0', encodeBound(DOUBLE, Number.NaN), encodeBound(DOUBLE, 0), 'v = 1'],
    ['that omit NaN', 'double', "'NaN'", encodeBound(DOUBLE, 0), encodeBound(DOUBLE, 1), 'v > 5'],
    ['that are inverted', 'int', '1', encodeBound(INT, 9), encodeBound(INT, 5), 'v = 1'],
    ['of the wrong length', 'int', '1', Buffer.of(7), Buffer.of(8), 'v = 1'],
    ['that end within a character', 'string', "'é'", Buffer.of(0xc3), Buffer.of(0xc4), "v = 'é'"],
    ['of UUIDs', 'uuid', `'${UUID}'`, Buffer.alloc(16), Buffer.alloc(16, 1), `v = '${UUID}'`],
  ])('manifest bounds %s hide no row', async (_, type, value, lower, upper, where) => {
    const managed = await createUserManagedTable({ id: 'int', v: type })
    await managed.append(`SELECT 1 AS id, ${value}::${type} AS v`, createBounds(2, lower, upper))
    expect(await readIds(managed.context, where)).toEqual([1])
  })
})

test('bytes, and times finer than their column, compare exactly', async () => {
  const { context } = await createUserManagedTable(
    { id: 'int', data: 'binary', code: 'fixed[2]', at: 'timestamptz_ns' },
    { formatVersion: 3 },
  )
  const rows = [
    { id: 0, data: Buffer.of(), code: Buffer.of(0, 255), at: '2024-01-01T00:00:00.000000001Z' },
    { id: 1, data: Buffer.of(255, 0), code: Buffer.of(128, 0), at: '2024-01-01T00:00:00.000000002Z' },
  ]
  await insert(context, { table, rows })
  expect(await readIds(context, "data > X'ff'")).toEqual([1])
  expect(await readIds(context, "code < X'80' or code in (X'800000')")).toEqual([0])
  expect(await readIds(context, "at > '2024-01-01 01:00:00.0000000015+01:00' and at < '9999-12-31'")).toEqual([1])
})

test('a list or struct cannot be compared', async () => {
  const { context } = await createTargetTable(
    "SELECT 1 AS id, [{ a: 1 }] AS items, { a: 1 } AS pair, 'POINT (1 1)' AS g",
  )
  await expect(readIds(context, 'items.a = 1')).rejects.toThrow(
    /compares items.a, which has a list of values in each row.*elements of a list/,
  )
  await expect(readIds(context, 'pair = 1')).rejects.toThrow('compares pair, which is a struct')
  await expect(readIds(context, 'ST_Within(id, ST_Point(1, 1))')).rejects.toThrow('"id" is not a geometry column')
})

test('an invalid value is counted once, and matches neither a predicate nor its negation', async () => {
  const { context } = await createTargetTable(
    "SELECT * FROM (VALUES (0, 'POINT (1 1)'), (1, 'POINT (5 5)'), (2, 'POINT EMPTY'), (3, 'POINT ('), (4, NULL)) t(id, g)",
    { geometry: { g: 'wkt' } },
  )
  const where = 'not ST_Intersects(g, ST_Point(1, 1)) or ST_DWithin(g, ST_Point(9, 9), 1)'
  const { ids, stats } = await readSortedIds(context, { table, where })
  expect(ids).toEqual([1, 2])
  expect(stats.invalidValues.count).toBe(1)
})

test('cluster and report select the files that may match', async () => {
  const source = createTempDirectory()
  for (const start of [0, 100, 200]) {
    const select = `SELECT i::INT AS id, 'POINT (' || i / 10 || ' 0)' AS g FROM range(${start}, ${start + 100}) t(i)`
    await duckdb(`COPY (${select}) TO ${quoteSqlString(join(source, `${start}.parquet`))}`)
  }
  const context = await connect({ warehouse: createTempDirectory() })
  await migrate(context, { source, table })
  const where = 'id = 5 or id between 250 and 260'
  const expected = [join(source, '0.parquet'), join(source, '200.parquet')]
  const { groups } = await planCluster(context, { table, where })
  expect(groups.flatMap(({ files }) => files.map(({ location }) => location)).sort()).toEqual(expected)
  expect((await readTableLayout(context, { table, where })).map(({ location }) => location).sort()).toEqual(expected)
  await cluster(context, { table, where, workers: 1 })
  expect(await (await query(context, { table })).count()).toBe(300)
})

test.each([
  ['text', "'POINT (1 2)'", "' '"],
  ['binary', "st_aswkb('POINT (1 2)'::geometry)", "''::blob"],
])('a blank %s geometry is null to a filter, as it is in the output', async (_name, point, blank) => {
  const { context } = await createTargetTable(
    `select i::int as id, case i when 1 then ${blank} when 2 then null else ${point} end as g from range(40) t(i)`,
  )
  expect(await readIds(context, 'g is null')).toEqual([1, 2])
  expect(await readIds(context, 'g is not null and id < 4')).toEqual([0, 3])
})
