// SedonaDB reads Parquet files, so it is given the live data files of a table.
import { describe, expect, test } from 'vitest'
import { listLiveFiles } from '../../lib/iceberg/live-files.js'
import { callSedonaDb } from './support/programs.js'
import { createPlacesSource, createTargetTable, getIds, SMALL_FILES } from './support/source-fixture.js'

const SHAPE = 'POLYGON ((10 10, 40 10, 25 40, 10 10))'
const INTERSECTS = `ST_Intersects(geometry, ST_GeomFromText('${SHAPE}', 'OGC:CRS84'))`
const BBOX_FILTER = 'geometry_xmin <= 40 AND geometry_xmax >= 10 AND geometry_ymin <= 40 AND geometry_ymax >= 10'

describe('SedonaDB', () => {
  test.each([
    [
      'v2 files by their bbox columns',
      {},
      {},
      `${BBOX_FILTER} AND ST_Intersects(ST_GeomFromWKB(geometry), ST_GeomFromText('${SHAPE}'))`,
    ],
    ['v2 files by their GeoParquet bounds', {}, { geoparquet: true }, INTERSECTS],
    ['v3 files by their native statistics', { formatVersion: 3, bboxColumns: false }, {}, INTERSECTS],
  ])("skips %s, and finds Shapely's rows", async (_, migrateOptions, clusterOptions, where) => {
    const [places, table] = [createPlacesSource(), await createTargetTable()]
    await places.add(3000)
    await table.migrate(places.directory, { crs: 'OGC:CRS84', workers: 1, ...migrateOptions })
    await table.cluster({ all: true, ...SMALL_FILES, ...clusterOptions })
    const files = await listLiveFiles(table.context.storage, (await table.load()).metadata)
    const paths = files.data.map(({ location }) => location)

    const fullScan = await callSedonaDb('query_files', { paths, where: 'geometry IS NOT NULL OR id % 100 = 99' })
    const { rows, bytes } = await callSedonaDb('query_files', { paths, where })
    expect(getIds(fullScan.rows)).toEqual(getIds(places.rows))
    expect(getIds(rows)).toEqual(getIds(await places.findIntersecting(SHAPE)))
    expect(rows.length).toBeGreaterThan(20)
    expect(bytes).toBeLessThan(fullScan.bytes / 2)
  })
})
