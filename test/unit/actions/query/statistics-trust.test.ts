import { copyFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { encodeBound } from '../../../../lib/iceberg/bounds.js'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { writeSnapshot } from '../../../../lib/iceberg/write-snapshot.js'
import { cluster, query, setGeometry, sync, validate } from '../../../../lib/index.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { quoteSqlString } from '../../../support/duckdb.js'
import { createTargetTable, DIAGONAL, table, writeParquet } from '../../../support/query-sources.js'
import { collectItems } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

async function runQuery(context, options) {
  const result = await query(context, { table, ...options })
  const rows = await collectItems(result.rows())
  return { ...result.stats, rows, ids: rows.map(({ id }) => id) }
}

const listViolations = async (context) => (await validate(context, { table })).faults

function appendFile(context, file) {
  return updateTable(context, table, ({ metadata }) =>
    writeSnapshot(context.storage, metadata, {
      operation: 'append',
      add: [{ content: 'data', specId: 0, partition: [], ...file }],
    }),
  )
}

describe('files that are not clustered', () => {
  const selectWithCovering = (bound) =>
    `select *, {xmin: ${bound}, ymin: ${bound}, xmax: ${bound}, ymax: ${bound}} as box from (${DIAGONAL})`
  const buildGeoOption = (column) =>
    `, kv_metadata {geo: ${quoteSqlString(JSON.stringify({ version: '1.1.0', primary_column: 'g', columns: { g: { encoding: 'WKB', geometry_types: [], ...column } } }))}}`
  const covering = buildGeoOption({
    covering: { bbox: Object.fromEntries(['xmin', 'ymin', 'xmax', 'ymax'].map((bound) => [bound, ['box', bound]])) },
  })
  const native = `select id, st_geomfromwkb(g) as g from (${DIAGONAL})`

  test.each([
    ['prune on a declared covering', selectWithCovering('id::float'), { parquet: covering }, 1],
    ['prune on geospatial statistics', native, { parquet: ", geoparquet_version 'V2'", formatVersion: 3 }, 1],
    [
      'do not prune where a covering is null beside a geometry',
      selectWithCovering('nullif(id, 2048)::double'),
      { parquet: covering },
      1,
    ],
    ['do not prune on an undeclared covering column', selectWithCovering('0::double'), {}, 5],
    [
      'do not prune on the bbox that GeoParquet metadata states',
      DIAGONAL,
      { parquet: buildGeoOption({ bbox: [0, 0, 1, 1] }) },
      5,
    ],
  ])('%s', async (_, select, options, rowGroupsRead) => {
    const { context } = await createTargetTable(select, options)
    expect(await runQuery(context, { bbox: [2048, 2048, 2048, 2048] })).toMatchObject({ ids: [2048], rowGroupsRead })
    expect(await listViolations(context)).toEqual([])
  })

  test('are skipped unopened on Havasu bounds', async () => {
    const { context } = await createTargetTable(DIAGONAL, { havasuBounds: true })
    expect(await runQuery(context, { bbox: [-5, -5, -1, -1] })).toMatchObject({ ids: [], filesRead: 0 })
  })

  test('with a wrong covering are reported by validate', async () => {
    const { context } = await createTargetTable(selectWithCovering('least(id, 9000)::double'), { parquet: covering })
    expect(await listViolations(context)).toMatchObject([{ kind: 'wrong-bounds', column: 'g', row: 9001 }])
  })
})

test('bbox values that an external writer left stale are not trusted, and validate lists them', async () => {
  const { context } = await createTargetTable(`${DIAGONAL} limit 10`)
  await cluster(context, { table, workers: 1 })
  const { metadata } = await context.catalog.load(table)
  const [{ bbox, fieldId }] = getGeometryColumns(metadata)
  const bboxFields = Object.entries(bbox)
  const location = join(createTempDirectory(), 'external.parquet')
  const selectMovedRow = `select id, g, ${bboxFields.map(([bound]) => `0::double as g_${bound}`)} from (${DIAGONAL}) where id = 500`
  await writeParquet(
    location,
    selectMovedRow,
    `, field_ids {id: 1, g: ${fieldId}, ${bboxFields.map(([bound, id]) => `g_${bound}: ${id}`)}}`,
  )
  const zeros = new Map(bboxFields.map(([, id]) => [id, encodeBound({ kind: 'float', bits: 64 }, 0)]))
  const { size } = await context.storage.stat(location)
  await appendFile(context, {
    location,
    size,
    rows: 1,
    lowerBounds: zeros,
    upperBounds: zeros,
    nullCounts: new Map(bboxFields.map(([, id]) => [id, 0])),
  })

  expect((await runQuery(context, { bbox: [499, 499, 501, 501] })).ids).toEqual([500])
  expect((await runQuery(context, { bbox: [0, 0, 0, 0] })).ids).toEqual([0])
  expect(await listViolations(context)).toMatchObject([{ kind: 'wrong-bbox-value', file: location, row: 0 }])
})

test('validate finds manifest statistics that do not cover their rows', async () => {
  const { context } = await createTargetTable(`select *, nullif('k' || id, 'k3') as key from (${DIAGONAL}) limit 10`, {
    havasuBounds: true,
  })
  const [file] = (await listLiveFiles(context.storage, (await context.catalog.load(table)).metadata)).data
  const location = join(createTempDirectory(), 'copy.parquet')
  copyFileSync(file.location, location)
  file.upperBounds.set(1, encodeBound({ kind: 'int', bits: 32 }, 8))
  file.lowerBounds.set(3, Buffer.from('k1'))
  file.geometryBounds.get(2).xmax = 6
  await appendFile(context, { ...file, location })

  expect((await listViolations(context)).map(({ kind, column, row }) => [kind, column, row])).toEqual([
    ['wrong-bounds', 'g', 7],
    ['wrong-bounds', 'id', undefined],
    ['wrong-bounds', 'key', undefined],
  ])
})

describe('an invalid value', () => {
  const selectInvalidRow = `select id, if(id = 7777, g || '\\x00'::blob, g) as g from (${DIAGONAL})`

  test('matches no window, is an error when read as geometry, and is a plain value after none', async () => {
    const { context, file } = await createTargetTable(selectInvalidRow, { geometry: { g: 'wkb' } })

    expect((await runQuery(context, { bbox: [7776, 7776, 7778, 7778] })).ids).toEqual([7776, 7778])
    expect((await runQuery(context, { columns: ['id'] })).rows).toHaveLength(10_000)
    await expect(runQuery(context, {})).rejects.toMatchObject({
      code: 'INVALID_GEOMETRY',
      context: { table, file, column: 'g', row: 7777 },
    })
    expect(await listViolations(context)).toMatchObject([{ kind: 'invalid-value', file, column: 'g', row: 7777 }])

    await setGeometry(context, { table, geometry: { g: 'none' } })
    expect((await runQuery(context, {})).rows[7777].g).toHaveLength(22)
    await expect(runQuery(context, { bbox: [0, 0, 1, 1] })).rejects.toMatchObject({ code: 'NO_GEOMETRY' })
    expect(await listViolations(context)).toEqual([])
  })

  test('is neither counted nor read after clustering has moved it to a separate file', async () => {
    const { context } = await createTargetTable(selectInvalidRow, { geometry: { g: 'wkb' } })
    await cluster(context, { table, workers: 1 })

    expect(await (await query(context, { table, bbox: [-1, -1, 1e6, 1e6] })).count()).toBe(9999)
    expect(await runQuery(context, { bbox: [1, 1, 1, 1] })).toMatchObject({ ids: [1], rowGroupsRead: 1 })
  })
})

describe('an in-place file', () => {
  test('that has been overwritten stops the query until the next sync', async () => {
    const { context, warehouse, file } = await createTargetTable(DIAGONAL)
    await writeParquet(file, `select id + 1 as id, g from (${DIAGONAL})`)

    await expect(runQuery(await connect({ warehouse }), {})).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { table, file },
      message: expect.stringContaining('sync(context, { table: "db.t" })'),
    })
    expect(await listViolations(context)).toMatchObject([{ kind: 'changed-file', file }])

    await sync(context, { table })
    expect((await runQuery(context, { bbox: [0, 0, 0, 0] })).ids).toEqual([1])
  })

  test('that is missing is reported, also after it was rewritten', async () => {
    for (const isRewritten of [false, true]) {
      const { context, file } = await createTargetTable(DIAGONAL)
      if (isRewritten) await cluster(context, { table, workers: 1 })
      rmSync(file)
      expect(await listViolations(context)).toMatchObject([{ kind: 'missing-file', file }])
    }
  })
})

test('a warm context sees each new commit, and an earlier snapshot keeps its rows and columns', async () => {
  const { context, source } = await createTargetTable(`${DIAGONAL} limit 2`)
  const snapshot = (await context.catalog.load(table)).metadata['current-snapshot-id']
  expect((await runQuery(context, {})).ids).toEqual([0, 1])

  await writeParquet(join(source, 'more.parquet'), `select *, 'x' as added from (${DIAGONAL}) where id = 2`)
  await sync(context, { table })

  expect((await runQuery(context, {})).ids.sort()).toEqual([0, 1, 2])
  expect((await runQuery(context, { snapshot, bbox: [1, 1, 5, 5] })).rows).toEqual([
    { id: 1, g: { type: 'Point', coordinates: [1, 1] } },
  ])
  await expect(runQuery(context, { snapshot: 1n })).rejects.toMatchObject({ code: 'SNAPSHOT_NOT_FOUND' })
})

test('a row group with more matches than are held in memory gives each of them once', async () => {
  const padded = "'POINT (' || i % 4 || ' 0)' || repeat(' ', 40000 + i % 1000) || repeat(chr(9), i // 1000)"
  const { context } = await createTargetTable(`select i::int as id, ${padded} as g from range(2000) t(i)`)
  const expected = Array.from({ length: 2000 }, (_, id) => id).filter((id) => id % 4 > 0)

  const { rows, rowGroupsRead } = await runQuery(context, { bbox: [1, 0, 3, 0] })

  expect(rows.map(({ id, g }) => [id, g.coordinates[0]])).toEqual(expected.map((id) => [id, id % 4]))
  expect(rowGroupsRead).toBe(1)
  expect((await runQuery(context, { bbox: [1, 0, 3, 0], limit: 1400 })).ids).toEqual(expected.slice(0, 1400))
})
