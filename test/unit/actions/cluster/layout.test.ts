import { describe, expect, it } from 'vitest'
import { cluster, connect, migrate } from '../../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createUniformRandom, encodeWkb, formatPoint, writeParquet } from '../../../support/random-tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

/**
 * Clusters the geometries of `wktSql`, and creates DuckDB's `output_rows` and `bboxes`, which has a row per row group.
 */
async function clusterGeometries(wktSql, rowCount, options) {
  const source = await writeParquet(
    `${createTempDirectory()}/a.parquet`,
    `SELECT i, ${encodeWkb(wktSql)} AS g FROM range(${rowCount}) t(i)`,
    'ROW_GROUP_SIZE 4096',
  )
  const context = await connect({ warehouse: createTempDirectory() })
  await migrate(context, { source, table: 'db.t' })
  expect(await cluster(context, { table: 'db.t', rowGroupRows: 500, workers: 1, ...options })).toMatchObject({
    rows: rowCount,
    changed: true,
  })
  const files = quoteSqlString(`${context.warehouse}/db/t/data/*.parquet`)
  const boundColumns = ['xmin', 'ymin', 'xmax', 'ymax'].map(
    (bound) => `max(stats_${bound.slice(1)}_value) FILTER (path_in_schema = 'g_${bound}')::DOUBLE AS ${bound}`,
  )
  await duckdb(`CREATE OR REPLACE VIEW output_rows AS FROM read_parquet(${files}, filename = true);
    CREATE OR REPLACE TABLE bboxes AS SELECT max(row_group_num_rows)::INT AS size, ${boundColumns}
    FROM parquet_metadata(${files}) GROUP BY file_name, row_group_id`)
}

const queryNumber = async (sql) => Number(Object.values((await duckdb(sql))[0])[0])
const countRowGroupsPerPoint = () =>
  queryNumber(`SELECT count(*) / count(DISTINCT i) FROM output_rows JOIN bboxes
    ON i % 20 = 3 AND g_xmin <= xmax AND g_xmax >= xmin AND g_ymin <= ymax AND g_ymax >= ymin`)

const denseClusters = formatPoint(
  `(i % 7 * 20 + ${createUniformRandom(1)} ^ 3)`,
  `(i % 5 * 9 - ${createUniformRandom(2)} ^ 2)`,
)

describe.each([
  ['in one worker', {}],
  ['through a spill', { memoryBytes: 2 ** 21 }],
])('%s', (_, options) => {
  it.each([
    ['dense clusters', denseClusters],
    ['meters', formatPoint(`(5e5 + 9e4 * ${createUniformRandom(1)})`, `(4e6 + 9e3 * ${createUniformRandom(2)})`)],
    ['a source already in order', formatPoint('i / 200', createUniformRandom(2))],
  ])('splits %s into row groups that a point-sized window intersects once', async (_, wktSql) => {
    await clusterGeometries(wktSql, 20_000, options)
    expect(await countRowGroupsPerPoint()).toBeLessThan(1.05)
    expect(await queryNumber('SELECT max(size) FROM bboxes')).toBeLessThanOrEqual(500)
    expect(await queryNumber('SELECT count(*) FROM bboxes')).toBeLessThan(55)
  })

  it('splits identical points by count', async () => {
    await clusterGeometries("'POINT (1 2)'", 20_000, options)
    expect(await queryNumber('SELECT max(size) FROM bboxes')).toBeLessThanOrEqual(500)
    expect(await queryNumber('SELECT count(*) FROM bboxes')).toBeLessThan(55)
  })

  it('puts oversized geometries in separate row groups', async () => {
    await clusterGeometries(
      `CASE WHEN i % 400 = 0 THEN 'LINESTRING (' || -i % 170 || ' -80, 170 ' || i % 77 || ')' ELSE ${denseClusters} END`,
      20_000,
      options,
    )
    expect(await queryNumber('SELECT sum(size) FROM bboxes WHERE ymin < -70')).toBe(50)
  })

  it('puts null and empty geometries in separate files, without bounds', async () => {
    await clusterGeometries(`CASE i % 3 WHEN 0 THEN ${denseClusters} WHEN 1 THEN 'POINT EMPTY' END`, 18_000, options)
    expect(await queryNumber('SELECT count(g_xmin) FROM output_rows')).toBe(6000)
    expect(
      await duckdb('SELECT filename FROM output_rows GROUP BY ALL HAVING count(g_xmin) NOT IN (0, count(*))'),
    ).toEqual([])
  })
})

it('rounds bbox values outward to the next float32, whatever their size', async () => {
  const x = `(CASE i WHEN 0 THEN 0 WHEN 1 THEN 1e-50 WHEN 2 THEN 1e300 WHEN 3 THEN -1e300 WHEN 4 THEN 1 - 1e-12 ELSE (${createUniformRandom(1)} - 0.5) * 10.0 ^ (i % 60 - 30) END)::DOUBLE`
  await clusterGeometries(formatPoint(x, 0), 3000)
  expect(await queryNumber(`SELECT count(*) FROM output_rows WHERE g_xmin <= ${x} AND ${x} <= g_xmax`)).toBe(3000)
  const low = 'TRY_CAST(g_xmin AS FLOAT)'
  expect(
    await queryNumber(
      `SELECT count(*) FROM output_rows WHERE g_xmin = ${low} AND g_xmax IN (g_xmin, nextafter(${low}, 1e38::FLOAT)::DOUBLE)`,
    ),
  ).toBe(2998)
})
