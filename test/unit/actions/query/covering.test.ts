import { describe, expect, test } from 'vitest'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { setProperties } from '../../../../lib/iceberg/metadata.js'
import { getSnapshot } from '../../../../lib/iceberg/snapshots.js'
import { writeSnapshot } from '../../../../lib/iceberg/write-snapshot.js'
import { cluster, query, sync, validate } from '../../../../lib/index.js'
import { VERIFIED_BOUNDS_KEY } from '../../../../lib/table/bounds-trust.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { SOURCE_INDEX_KEY } from '../../../../lib/table/source-index/source-index.js'
import { quoteSqlString } from '../../../support/duckdb.js'
import { createTargetTable, table } from '../../../support/query-sources.js'
import { collectItems } from '../../../support/tables.js'

const bbox = Object.fromEntries(['xmin', 'ymin', 'xmax', 'ymax'].map((bound) => [bound, ['box', bound]]))
const columns = { g: { encoding: 'WKB', geometry_types: [], covering: { bbox } } }
const parquet = `, kv_metadata {geo: ${quoteSqlString(JSON.stringify({ version: '1.1.0', primary_column: 'g', columns }))}}`

const FIJI = 'MULTIPOLYGON (((177 -18, 180 -18, 180 -16, 177 -18)), ((-180 -17, -179 -17, -180 -16, -180 -17)))'
const WINDOW = [179, -18, 179.5, -17]

/** Returns SQL for points from longitude -179.5 to 178 and, at `fijiId`, a row whose box wraps within that range. */
function selectWrappingRow(rowCount, fijiId) {
  return `select i::int as id,
      st_aswkb(if(i = ${fijiId}, '${FIJI}', 'POINT (' || x || ' -17)')::geometry) as g,
      if(i = ${fijiId}, {xmin: 177, ymin: -18, xmax: -179, ymax: -16}, {xmin: x, ymin: -17, xmax: x, ymax: -17})
        ::struct(xmin double, ymin double, xmax double, ymax double) as box
    from (select i, case i % 2048 when 0 then -179.5 when 1 then 178 else hash(i) % 1000000007 / 1e7 end as x
      from range(${rowCount}) t(i))`
}

async function runQuery(context, options) {
  const result = await query(context, { table, columns: ['id'], ...options })
  const ids = (await collectItems(result.rows())).map(({ id }) => id)
  return { ids, ...result.stats }
}

describe.each([false, true])('with havasuBounds %s', (havasuBounds) => {
  test.each([
    ['in the sample', 10, 5],
    ['outside the sample', 10_000, 3000],
    ['in a large file', 100_000, 3000],
  ])('a wrapping bounding box %s is found', async (_, rowCount, fijiId) => {
    const { context } = await createTargetTable(selectWrappingRow(rowCount, fijiId), { parquet, havasuBounds })
    // A window at other latitudes comes first, so that bounds are cached before longitudes are read.
    expect(await runQuery(context, { bbox: [179, 50, 180, 51] })).toMatchObject({ ids: [] })
    expect(await runQuery(context, { bbox: WINDOW })).toMatchObject({ ids: [fijiId], rowGroupsRead: 1 })
    expect(await runQuery(context, { bbox: [-180, -16.5, -179.8, -16] })).toMatchObject({ ids: [fijiId] })
    expect((await validate(context, { table })).faults).toEqual([])
    await cluster(context, { table, workers: 1 })
    expect(await runQuery(context, { bbox: WINDOW })).toMatchObject({ ids: [fijiId] })
  })

  test.each([
    ['has swapped axes', 'y', 'x'],
    ['predates a reprojection', 'x * 111320', 'y * 111320'],
    ['is constant', '0', '0'],
    ['is NaN in some rows', `if(i < 9, 'nan'::double, x)`, 'y'],
  ])('a covering that %s is ignored', async (_, x, y) => {
    const select = `select i::int as id, st_aswkb(('POINT (' || x || ' ' || y || ')')::geometry) as g,
        {xmin: ${x}, ymin: ${y}, xmax: ${x}, ymax: ${y}}::struct(xmin double, ymin double, xmax double, ymax double) as box
      from (select i, 10 + i / 1000 as x, 50 + i / 1000 as y from range(5000) t(i))`
    const { context } = await createTargetTable(select, { parquet, havasuBounds })
    expect(await runQuery(context, { bbox: [9, 49, 10.0015, 51] })).toMatchObject({ ids: [0, 1] })
  })
})

test('Havasu bounds that were copied from an unchecked covering are ignored, and sync corrects them', async () => {
  const { context } = await createTargetTable(selectWrappingRow(10, 5), { parquet, havasuBounds: true })
  const loadMetadata = async () => (await context.catalog.load(table)).metadata
  const geometryBounds = new Map([[2, { xmin: -179.5, ymin: -18, xmax: 178, ymax: -16 }]])
  await updateTable(context, table, ({ metadata }) =>
    writeSnapshot(context.storage, setProperties(metadata, { [VERIFIED_BOUNDS_KEY]: undefined }), {
      operation: 'replace',
      havasuBounds: true,
      amend: { needed: async () => true, apply: async (files) => files.map((file) => ({ ...file, geometryBounds })) },
      summary: { [SOURCE_INDEX_KEY]: getSnapshot(metadata).summary[SOURCE_INDEX_KEY] },
    }),
  )
  const snapshot = getSnapshot(await loadMetadata())['snapshot-id']
  expect(await runQuery(context, { bbox: WINDOW })).toMatchObject({ ids: [5] })

  await sync(context, { table })
  const [file] = (await listLiveFiles(context.storage, await loadMetadata())).data
  expect(file.geometryBounds.get(2)).toEqual({ xmin: -180, ymin: -18, xmax: 180, ymax: -16 })
  expect(await runQuery(context, { bbox: WINDOW })).toMatchObject({ ids: [5] })
  expect(await runQuery(context, { bbox: WINDOW, snapshot })).toMatchObject({ ids: [5] })
  expect(await runQuery(context, { bbox: [0, 50, 1, 51] })).toMatchObject({ filesRead: 0 })
  expect(await sync(context, { table })).toMatchObject({ changed: false })
})
