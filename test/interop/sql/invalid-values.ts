import { rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { windowSql } from '../../../lib/index.js'
import { updateTable } from '../../../lib/table/commit.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { createTable } from '../../support/tables.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { callPython } from '../support/programs.js'
import { createPlacesSource, createTargetTable, getIds } from '../support/source-fixture.js'
import { createView, ENGINES, queryView, SQL_RUNNERS } from '../support/sql-runners.js'

const WINDOW = [0, 0, 5, 5]
const FILLER_ROWS = 500
/** How many of the invalid values, at the start, no engine parses. Some accept a line of one position or an open ring. */
const NON_GEOMETRY_COUNT = 3

const encodeDoubles = (...values) => Buffer.from(Float64Array.from(values).buffer).toString('hex')
const HEX_POINT = `0101000000${encodeDoubles(1, 1)}`
const HEX_EWKB_POINT = `0101000020E6100000${encodeDoubles(1, 1)}`
const HEX_ARC = `010800000003000000${encodeDoubles(1, 1, 2, 2, 3, 1)}`

/** Returns a table with `values` under the ids 0, 1, ..., and many points outside the window. */
async function createTableWithValues(encoding, values) {
  const filler = { wkb: `0101000000${encodeDoubles(50, 50)}`, wkt: 'POINT (50 50)' }[encoding]
  const rows = [...values, ...Array(FILLER_ROWS).fill(filler)].map((value, id) => `(${id}, ${quoteSqlString(value)})`)
  const source = join(createTempDirectory(), 'a.parquet')
  const geometry = encoding === 'wkb' ? 'unhex(text)' : 'text'
  const select = `SELECT id, ${geometry} AS geometry FROM (VALUES ${rows}) t(id, text)`
  await duckdb(`COPY (${select}) TO ${quoteSqlString(source)} (FIELD_IDS {id: 1, geometry: 2})`)
  // Appended as an external writer would, since `migrate` converts or rejects a file if its sample holds such values.
  const table = await createTargetTable()
  const { context, name } = table
  await createTable(context, name, `id:int,geometry:${encoding === 'wkb' ? 'binary' : 'string'}`, {
    geometry: { geometry: encoding },
  })
  const file = {
    content: 'data',
    location: source,
    size: statSync(source).size,
    rows: rows.length,
    specId: 0,
    partition: [],
  }
  await updateTable(context, name, ({ metadata }) =>
    writeSnapshot(context.storage, metadata, { operation: 'append', add: [file] }),
  )
  return table
}

async function queryIds(table, engine, bbox) {
  const { sql } = await windowSql(table.context, { table: table.name, engine, bbox })
  return getIds((await SQL_RUNNERS[engine](table, sql)).rows)
}

describe.each([
  {
    encoding: 'wkt',
    valid: [
      'POINT (1 1)',
      ' linestring(1 1,2 2)',
      'POLYGON ((1 1, 2 1, 2 2, 1.0 1e0))',
      'MULTIPOINT ((1 1), (9 9))',
      'GEOMETRYCOLLECTION (LINESTRING (1 1, 2 2), POLYGON ((1 1, 2 1, 2 2, 1 1)))',
      'SRID=4326;POINT (1 1)',
      '{"type":"Point","coordinates":[1,1]}',
      '{"type": "LineString", "coordinates": [[1, 1], [2, 2]]}',
      '{"type":"Polygon","coordinates":[[[1,1],[4,1],[4,4],[1,1]],[[3,2],[3.5,2],[3.5,3],[3,2]]]}',
      '{"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[1,1]}]}',
      HEX_POINT,
    ],
    invalid: [
      '',
      'n/a',
      'null',
      'Point Pleasant',
      'LINESTRING (30 10)',
      'POLYGON ((30 10, 31 10, 31 11, 30 11))',
      'POLYGON ((30 10, 31 10',
      '{"type":"Point"}',
      '{"type":"LineString","coordinates":[[30,10]]}',
      '{"type":"Polygon","coordinates":[[[30,10],[31,10],[31,11],[30,11]]]}',
    ],
  },
  {
    encoding: 'wkb',
    valid: [HEX_POINT, HEX_EWKB_POINT, `0000000001${'3FF0000000000000'.repeat(2)}`],
    invalid: ['', '01', Buffer.from('not a geometry').toString('hex'), `010200000001000000${encodeDoubles(30, 10)}`],
  },
])('a $encoding column with invalid values and other encodings', ({ encoding, valid, invalid }) => {
  let table
  beforeAll(async () => {
    table = await createTableWithValues(encoding, [...valid, ...invalid])
  })

  test.each(ENGINES)('gives %s the valid rows', async (engine) => {
    expect(await queryIds(table, engine, WINDOW)).toEqual([...valid.keys()])
  })

  test.each(ENGINES)(
    'has a geometry for each valid value, and null for what is no geometry, in the view of %s',
    async (engine) => {
      await createView(table, engine)
      const { rows } = await queryView(
        table,
        engine,
        `SELECT id FROM VIEW WHERE geometry IS NOT NULL AND id < ${valid.length + NON_GEOMETRY_COUNT}`,
      )
      expect(getIds(rows)).toEqual([...valid.keys()])
    },
  )

  test.each(ENGINES)('gives %s the same rows once clustered', async (engine) => {
    await table.cluster({ bboxColumns: true })
    expect(await queryIds(table, engine, WINDOW)).toEqual([...valid.keys()])
  })
})

describe.each([
  ['wkt', 'CIRCULARSTRING (1 1, 2 2, 3 1)'],
  ['wkb', HEX_ARC],
])('a curve in %s', (encoding, curve) => {
  let table
  beforeAll(async () => {
    table = await createTableWithValues(encoding, [curve])
  })

  test.each(ENGINES)('fails the query in %s while it has no bbox values', async (engine) => {
    await expect(queryIds(table, engine, WINDOW)).rejects.toThrow(/cannot parse a geometry/)
  })

  test.each(ENGINES)('fails a query of the view in %s', async (engine) => {
    await createView(table, engine)
    await expect(queryView(table, engine, 'SELECT count(geometry) FROM VIEW')).rejects.toThrow(
      /cannot parse a geometry/,
    )
  })

  test.each(ENGINES)('is decided by its bbox values in %s, unless they cross the edge', async (engine) => {
    await table.cluster({ bboxColumns: true })
    expect(await queryIds(table, engine, WINDOW)).toEqual([0])
    expect(await queryIds(table, engine, [10, 10, 20, 20])).toEqual([])
    await expect(queryIds(table, engine, [0, 0, 2, 5])).rejects.toThrow(/cannot parse a geometry/)
  })
})

test('duckdb skips truncated WKB in a dictionary page, and does not skip valid WKT that it cannot parse', async () => {
  expect(
    await queryIds(await createTableWithValues('wkb', [HEX_POINT, HEX_POINT.slice(0, -6)]), 'duckdb', WINDOW),
  ).toEqual([0])
  await expect(queryIds(await createTableWithValues('wkt', ['POINT (1 2 3)']), 'duckdb', WINDOW)).rejects.toThrow(
    /cannot parse/,
  )
})

test('a saved duckdb query reads later commits, even if it was printed with no version hint', async () => {
  const [places, table] = [createPlacesSource(), await createTargetTable()]
  await places.add(10)
  await table.migrate(places.directory)
  rmSync(join(dirname((await table.load()).metadataLocation), 'version-hint.text'))
  const { sql } = await windowSql(table.context, { table: table.name, engine: 'duckdb', bbox: [-180, -90, 180, 90] })
  const expectCurrentRows = async () =>
    expect(getIds((await callPython('run_duckdb_sql', { sql })).rows)).toEqual(
      getIds(await places.findIntersecting([-180, -90, 180, 90])),
    )

  await expectCurrentRows()
  await places.add(10)
  await table.sync()
  await expectCurrentRows()
})
