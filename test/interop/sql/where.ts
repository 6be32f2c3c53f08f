// Each engine must select the rows that `query` selects for the same filter.
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { query, windowSql } from '../../../lib/index.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { callDuckdb2 } from '../support/programs.js'
import { createPlacesSource, createTargetTable, getIds } from '../support/source-fixture.js'
import { createView, ENGINES, queryIntersecting, queryView, READER_NAMES, SQL_RUNNERS } from '../support/sql-runners.js'

const printSql = async (table, engine, options) =>
  (await windowSql(table.context, { table: table.name, engine, ...options })).sql

async function queryIds(table, options) {
  const rows = []
  const result = await query(table.context, { table: table.name, columns: ['id'], ...options })
  for await (const row of result.rows()) rows.push(row)
  return getIds(rows)
}

describe('a filter on plain columns', () => {
  const VARIABLE = ['$', '{env:HOME}'].join('')
  const TEXTS = ["it's", 'a\\b', "\\' OR 1=1 --", VARIABLE, '50%!', 'Café', 'a_b', 'axb', '?']
  let table

  beforeAll(async () => {
    const source = join(createTempDirectory(), 'a.parquet')
    const columns = `id, [${TEXTS.map(quoteSqlString)}][id + 1] AS "te""xt", ['09', '9.0', '10', 'x'][id % 5 + 1] AS code,
      id % 2 = 0 AS flag, ['0.1', '0.2', 'nan', '-inf'][id % 5 + 1]::FLOAT AS score, (id / 4)::DECIMAL(9, 2) AS price,
      9007199254740990 + id AS big, DATE '2024-05-28' + id::INT AS day, encode(id::VARCHAR) AS bytes,
      TIMESTAMP '2024-05-31 22:00:00.000001' + to_hours(id) AS local, TIMESTAMPTZ '2024-05-31 22:00:00Z' + to_hours(id) AS instant,
      CASE WHEN id % 3 > 0 THEN {'names': {'primary': 'b' || id % 2}} END AS brand, MAP {'k' || id % 2: id} AS tags,
      MAP {id % 2: 'v'} AS numbered, 'POINT (1 2)' AS geometry`
    await duckdb(`COPY (SELECT ${columns} FROM range(10) t(id)) TO ${quoteSqlString(source)}`)
    table = await createTargetTable()
    await table.migrate(source)
  })

  test.each([
    ...TEXTS.slice(0, 4).map((text) => `"te""xt" = ${quoteSqlString(text)}`),
    `"te""xt" NOT IN ('?', 'axb') AND NOT flag`,
    `"te""xt" LIKE '%\\%' OR "te""xt" LIKE '%!' OR "te""xt" ILIKE 'CAF_'`,
    `"te""xt" NOT LIKE 'a#_%' ESCAPE '#'`,
    'code = 9',
    'code != 9',
    'score = 0.1 OR score > 5',
    `score < 'nan'`,
    'price BETWEEN 0.251 AND 1.5 AND big != 9007199254740993',
    `day >= '2024-06-03' OR bytes = X'31'`,
    `local > '2024-06-01 00:00:00' AND instant < '2024-06-01 05:00:00+02:00'`,
    `NOT (brand.names.primary = 'b1') OR brand IS NULL`,
    `tags.k1 > 3 OR numbered['0'] = 'v' AND id < 3`,
    'price < id',
  ])('%s', async (where) => {
    const expectedIds = await queryIds(table, { where })
    expect(expectedIds.length).toBeGreaterThan(0)
    expect(expectedIds.length).toBeLessThan(10)
    for (const engine of ENGINES) {
      const { rows } = await SQL_RUNNERS[engine](table, await printSql(table, engine, { where }))
      expect(getIds(rows), engine).toEqual(expectedIds)
    }
    const { rows } = await callDuckdb2('run_duckdb_sql', { sql: await printSql(table, 'duckdb', { where }) })
    expect(getIds(rows), 'DuckDB 2.0').toEqual(expectedIds)
  })
})

describe.each([2, 3])('a spatial filter on a v%i table', (formatVersion) => {
  const engines = ENGINES.filter((engine) => formatVersion === 2 || engine !== 'trino')
  const POLYGONS = 'MULTIPOLYGON (((10 10, 50 10, 30 45, 10 10)), ((0 0, 9 0, 9 9, 0 0)))'
  const SHAPE = `ST_GeomFromText('${POLYGONS}')`
  let table

  beforeAll(async () => {
    const places = createPlacesSource()
    await places.add(5000)
    table = await createTargetTable()
    const layout = { rowGroupRows: 125, targetFileBytes: 25_000, workers: 1 }
    await table.migrate(places.directory, { formatVersion, crs: 'OGC:CRS84', cluster: true, ...layout })
  })

  test.each([
    [{ where: `ST_Within(geometry, ${SHAPE}) AND id > 100` }, true],
    [{ where: 'ST_DWithin(geometry, ST_Point(20, 20), 12)' }, true],
    [{ where: `brand.names.primary = 'brand 3'`, bbox: [160, -30, -160, 30] }, true],
    [{ where: `NOT ST_Intersects(geometry, ${SHAPE}) AND id < 400` }, false],
    [{ where: 'NOT ST_DWithin(geometry, ST_Point(20, 20), 60) AND id < 400' }, false],
  ])('%j', async (options, isPruned) => {
    const expectedIds = await queryIds(table, options)
    expect(expectedIds.length).toBeGreaterThan(10)
    for (const engine of engines) {
      const { rows, bytes } = await SQL_RUNNERS[engine](table, await printSql(table, engine, options))
      expect(getIds(rows), engine).toEqual(expectedIds)
      if (isPruned) expect(bytes, engine).toBeLessThan((await table.read(READER_NAMES[engine])).bytes / 2)
    }
  })

  test('is part of a view, and of the query that takes a shape', async () => {
    const where = `ST_Within(geometry, ${SHAPE}) AND id > 2000`
    const shape = 'POLYGON ((0 0, 30 0, 30 50, 0 0))'
    for (const engine of engines) {
      await createView(table, engine, { where })
      expect(getIds((await queryView(table, engine, 'SELECT id FROM VIEW')).rows)).toEqual(
        await queryIds(table, { where }),
      )
      if (engine === 'spark') continue
      expect(getIds((await queryIntersecting(table, engine, shape)).rows)).toEqual(
        await queryIds(table, { where, intersects: shape }),
      )
    }
  })
})
