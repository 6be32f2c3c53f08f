import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { runGeoberg } from '../support/cli.js'
import { corpus } from '../support/corpus.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { startPostgres } from './postgres-server.js'

let postgres
let database
let databases = 0

beforeAll(async () => {
  postgres = await startPostgres()
})
afterAll(() => postgres?.stop())
beforeEach(() => {
  database = `test${databases++}`
  postgres.psql(`CREATE DATABASE ${database}`)
})

function runScript(script, environment = {}) {
  const { status, stdout, stderr } = postgres.psql(script, database, environment)
  expect(stderr).toBe('')
  expect(status).toBe(0)
  return stdout
}

const queryRows = (query) => JSON.parse(runScript(`SELECT coalesce(json_agg(result), '[]') FROM (${query}) result`))
const queryColumn = (query) => queryRows(query).map((row) => Object.values(row)[0])
const quoteIdentifier = (name) => `"${name.replaceAll('"', '""')}"`

/** Migrates a source, and returns a function that runs `query --format postgres` on it. */
function migrateAndExport(source, ...options) {
  const warehouse = ['--warehouse', createTempDirectory()]
  const migration = runGeoberg(['migrate', source, 'lake.places', ...warehouse, ...options])
  expect(migration.status, migration.stderr).toBe(0)
  return (...more) => runGeoberg(['query', 'lake.places', '--format', 'postgres', ...warehouse, ...more])
}

/** The same for the rows of a DuckDB query, which get a WKT column `shape`. */
async function createAndExport(select, ...options) {
  const directory = createTempDirectory()
  await duckdb(
    `COPY (SELECT *, 'POINT (1 2)' AS shape FROM (${select})) TO ${quoteSqlString(join(directory, 'a.parquet'))}`,
  )
  return migrateAndExport(directory, ...options)
}

function loadScript({ status, stdout, stderr }, environment = {}) {
  expect(status, stderr).toBe(0)
  runScript(stdout, environment)
}

describe.skipIf(!corpus)('real data', () => {
  /** Postgres and DuckDB spell map entries and numbers differently in JSON. */
  const normalizeRows = (rows) =>
    JSON.parse(JSON.stringify(rows).replaceAll('"val":', '"value":'), (_key, value) =>
      typeof value === 'number' ? Math.fround(value) : value,
    )

  test('Overture places arrive with every nested value, and can be picked apart', async () => {
    const directory = join(corpus, 'geo/overture-places-central-america')
    const files = `read_parquet(${quoteSqlString(`${directory}/*.parquet`)})`
    loadScript(migrateAndExport(directory)())

    const nested = 'id, bbox, names, brand, categories, websites, addresses, sources, confidence'
    const expected = await duckdb(`SELECT ${nested} FROM ${files} ORDER BY id`)
    expect(expected).toHaveLength(5020)
    expect(normalizeRows(queryRows(`SELECT ${nested} FROM places ORDER BY id`))).toEqual(normalizeRows(expected))

    const [{ count }] = await duckdb(`SELECT count(*)::INT AS count FROM ${files} WHERE brand IS NOT NULL`)
    expect(count).toBeGreaterThan(0)
    expect(queryColumn('SELECT count(*) FROM places WHERE brand IS DISTINCT FROM NULL')).toEqual([count])

    const brands = await duckdb(`SELECT brand.names.primary FROM ${files} WHERE brand.names.primary > '' ORDER BY id`)
    expect(brands.length).toBeGreaterThan(0)
    const branded = `FROM places WHERE ((brand).names).primary > '' ORDER BY id`
    expect(queryRows(`SELECT ((brand).names).primary ${branded}`)).toEqual(brands)
    expect(Object.keys(queryRows(`SELECT (brand).* ${branded}`)[0])).toEqual(['wikidata', 'names'])
    expect(queryColumn('SELECT DISTINCT pg_typeof(brand) FROM places')).toEqual([
      expect.stringMatching(/^lake_struct\.wikidata_names_[0-9a-f]{8}$/),
    ])
    expect(queryColumn('SELECT srid FROM geometry_columns')).toEqual([4326])
  })

  test('a window holds what PostGIS finds in the whole table, and a second load reuses the types', () => {
    const query = migrateAndExport(join(corpus, 'geo/osm-monaco.parquet'))
    const types = 'SELECT count(*) FROM pg_type WHERE typnamespace = $$map_type$$::regnamespace'
    loadScript(query())
    const before = queryColumn(types)
    loadScript(query('--bbox', '7.42,43.73,7.425,43.735', '--postgres-table', 'public.part'))

    const window = 'ST_MakeEnvelope(7.42, 43.73, 7.425, 43.735, 4326)'
    const inside = queryColumn(`SELECT feature_id FROM places WHERE ST_Intersects(geometry, ${window}) ORDER BY 1`)
    expect(inside.length).toBeGreaterThan(100)
    expect(queryColumn('SELECT feature_id FROM part ORDER BY 1')).toEqual(inside)
    expect(queryColumn(types)).toEqual(before)
  })

  test.each([
    ['overture-places-soma.parquet', 'geometry', 4326, 'big-endian'],
    ['buildings-3d-epsg7415.parquet', 'geometry', 7415, 'with Z'],
    ['nyc-boroughs-epsg2263.parquet', 'geometry', 2263, 'projected'],
    ['natural-earth/natural-earth_countries-geography.parquet', 'geography', 4326, 'with curved edges'],
  ])('%s becomes %s with SRID %d (%s)', (file, type, srid) => {
    const query = migrateAndExport(join(corpus, 'geo', file), '--convert')
    loadScript(query('--columns', 'geometry'))
    loadScript(query('--columns', 'geometry', '--no-postgis', '--postgres-table', 'plain'))

    expect(queryRows('SELECT DISTINCT pg_typeof(geometry) AS type, ST_SRID(geometry) AS srid FROM places')).toEqual([
      { type, srid },
    ])
    expect(queryColumn('SELECT md5(ST_AsBinary(geometry)) FROM places ORDER BY 1')).toEqual(
      queryColumn('SELECT md5(ST_AsBinary(ST_GeomFromWKB(geometry))) FROM plain ORDER BY 1'),
    )
  })
})

describe('text stays text', () => {
  const awkward = [
    ...['', ' ', 'NULL', 'null', '\\N', '\\.', '\n\\.\nDROP TABLE places;', '\r\n', '\t', 'a,b', '{}', '()', '(,)'],
    ...['"', '""', "'", '\\', '\\\\"', '$do$', '$_do$', ':name', '\\echo hello', '; --', '/*', 'é😀'],
  ]

  test('in values, at every depth', async () => {
    const rows = awkward.map((text, index) => `(${index}, ${quoteSqlString(text)})`)
    const query = await createAndExport(`SELECT n, t, [t, NULL] AS list, {'a': t, 'b': NULL::VARCHAR} AS pair,
      [{'m': MAP {t: [[t]]}}] AS deep FROM (VALUES ${rows}) texts(n, t)`)
    loadScript(query(), { PGCLIENTENCODING: 'LATIN1', PGOPTIONS: '-c standard_conforming_strings=off' })

    expect(queryRows('SELECT t, list, pair, deep FROM places ORDER BY n')).toEqual(
      awkward.map((t) => ({ t, list: [t, null], pair: { a: t, b: null }, deep: [{ m: [{ key: t, val: [[t]] }] }] })),
    )
  })

  test('in the names of columns and fields', async () => {
    const names = awkward.filter((name) => name !== '' && name !== 'null')
    const fields = names.map((name, index) => `${index} AS ${quoteIdentifier(name)}`)
    const query = await createAndExport(`SELECT *, inner_row AS nested FROM (SELECT ${fields}) inner_row`, '--convert')
    loadScript(query('--no-postgis'))

    const numbered = Object.fromEntries(names.map((name, index) => [name, index]))
    expect(queryRows('SELECT * FROM places')).toEqual([{ ...numbered, nested: numbered, shape: 'POINT (1 2)' }])

    const table = `a'"; $do$ %s :b \\echo`
    for (const mode of ['append', 'replace', 'append'])
      loadScript(query('--postgres-table', table, '--postgres-mode', mode))
    expect(queryColumn(`SELECT nested FROM ${quoteIdentifier(table)}`)).toEqual([numbered, numbered])
  })
})

test('names that Postgres reserves or would cut stay distinct', async () => {
  const long = 'é'.repeat(40)
  loadScript(
    (await createAndExport(`SELECT 1 AS xmin, 2 AS xmin_, 3 AS "${long}a", 4 AS "${long}b", {'xmin': 5} AS box`))(),
  )

  const [row] = queryRows('SELECT * FROM places')
  expect(row).toMatchObject({ xmin__: 1, xmin_: 2, box: { xmin: 5 } })
  expect(Object.values(row).slice(2, 4)).toEqual([3, 4])
})

test('lists of lists keep their shape, ragged ones too', async () => {
  loadScript(
    (await createAndExport(`SELECT [[1, 2], [], NULL, [3, NULL, 4]] AS two, [[['a'], []], [['b', 'c']]] AS three`))(),
  )

  expect(queryRows('SELECT two, three, (two[4])[3] AS picked FROM places')).toEqual([
    { two: [[1, 2], [], null, [3, null, 4]], three: [[['a'], []], [['b', 'c']]], picked: 4 },
  ])
})

test('-> and extract look up a key in a map, and give NULL for a missing one', async () => {
  loadScript(
    (
      await createAndExport(
        `SELECT MAP {'a': 'x'} AS tags, MAP {1: {'n': 5}} AS things, MAP {'a': MAP {'b': 7}} AS maps`,
      )
    )(),
  )

  expect(
    queryRows(`SELECT pg_typeof(tags) AS type, tags -> 'a' AS found, tags -> 'z' AS missing,
      map_type.extract(tags, 'a') AS extracted, (things -> 1).n, maps -> 'a' -> 'b' AS chained FROM places`),
  ).toEqual([{ type: 'map_type.key_text_val_text', found: 'x', missing: null, extracted: 'x', n: 5, chained: 7 }])
})

test('numbers, times and bytes are exact', async () => {
  const values = {
    'bigint: -9223372036854775808': '(-9223372036854775808)::BIGINT',
    'numeric: 18446744073709551615': '18446744073709551615::UBIGINT',
    'numeric: -0.00000000000000000000000000000000000001': `'-0.${'0'.repeat(37)}1'::DECIMAL(38, 38)`,
    'real: 0.1': '0.1::FLOAT',
    'double precision: -0': `'-0'::DOUBLE`,
    'double precision: NaN': `'nan'::DOUBLE`,
    'date: 0044-03-15 BC': `DATE '0044-03-15 (BC)'`,
    'date: 12345-01-02': `DATE '12345-01-02'`,
    'timestamp without time zone: 1969-12-31 23:59:59.999999': `TIMESTAMP '1969-12-31 23:59:59.999999'`,
    'timestamp with time zone: 0001-01-01 01:00:00+00 BC': `TIMESTAMPTZ '0001-01-01 (BC) 01:00:00+00'`,
    'time without time zone: 01:02:03.000004': `TIME '01:02:03.000004'`,
    'uuid: ffffffff-0000-0000-0000-000000000001': `UUID 'ffffffff-0000-0000-0000-000000000001'`,
    'bytea: \\x005cff': `unhex('005cff')`,
    'boolean: false': 'false',
  }
  const columns = Object.values(values).map((value, index) => `${value} AS c${index}, [${value}] AS list${index}`)
  loadScript((await createAndExport(`SELECT ${columns}`, '--convert'))(), { PGTZ: 'Asia/Tokyo' })

  for (const [index, expected] of Object.keys(values).entries()) {
    const shown = [`c${index}`, `list${index}[1]`].map((value) => `pg_typeof(${value}) || ': ' || ${value}::text`)
    expect(queryColumn(`SELECT unnest(ARRAY[${shown}]) FROM places`)).toEqual([expected, expected])
  }
})

test('partition keys are columns, and geometry of every encoding is PostGIS geometry', async () => {
  const directory = createTempDirectory()
  await duckdb(`COPY (SELECT 'north' AS region, 'point (1 2 3)' AS wkt,
      {'at': '{"type":"Point","coordinates":[3,4]}'} AS site,
      unhex('0101000020110F000000000000000014400000000000001840') AS ewkb)
    TO ${quoteSqlString(directory)} (FORMAT parquet, PARTITION_BY region)`)
  loadScript(migrateAndExport(directory)())

  expect(
    queryRows(
      'SELECT region, ST_AsText(wkt) AS wkt, ST_AsEWKT((site).at) AS geojson, ST_AsEWKT(ewkb) AS ewkb FROM places',
    ),
  ).toEqual([
    { region: 'north', wkt: 'POINT Z (1 2 3)', geojson: 'SRID=4326;POINT(3 4)', ewkb: 'SRID=3857;POINT(5 6)' },
  ])
})

test('a value that Postgres cannot hold stops the script, and nothing is loaded', async () => {
  const { status, stdout, stderr } = (await createAndExport(`SELECT 'a' || chr(0) AS note`))()
  expect(status).toBe(2)
  expect(stderr).toMatch(/note.*NUL.*--columns/)
  // The last COMMIT is what `psql --single-transaction` adds.
  expect(postgres.psql(`${stdout}COMMIT;`, database)).toMatchObject({
    status: 3,
    stderr: expect.stringMatching(/incomplete/),
  })
  expect(queryColumn(`SELECT to_regclass('places')`)).toEqual([null])
})

test('the CSV of a query that fails part way is rejected by COPY', async () => {
  const directory = createTempDirectory()
  const select = `SELECT if(i = 9999, 'LINESTRING (1 1)', 'POINT (1 2)') AS shape FROM range(10000) t(i)`
  await duckdb(`COPY (${select}) TO ${quoteSqlString(join(directory, 'a.parquet'))} (ROW_GROUP_SIZE 2048)`)
  const { stdout } = migrateAndExport(directory, '--geometry', 'shape=wkt')('--format', 'csv')
  expect(stdout).toContain('POINT')

  const script = `CREATE TABLE places (shape text); COPY places FROM STDIN (FORMAT csv, HEADER);\n${stdout}`
  expect(postgres.psql(script, database).stderr).toMatch(/unterminated CSV quoted field/)
  expect(queryRows('SELECT * FROM places')).toEqual([])
})

test('an existing table is left alone, and no row is run as SQL', async () => {
  runScript('CREATE TABLE places AS SELECT 1 AS mine')
  const { stdout } = (await createAndExport(`SELECT '; ROLLBACK; DROP TABLE places; --' AS note`))()

  expect(postgres.psql(stdout, database)).toMatchObject({ status: 3, stderr: expect.stringMatching(/already exists/) })
  expect(queryRows('SELECT * FROM places')).toEqual([{ mine: 1 }])
})

test('the query in the manual finds the structs that are not null', async () => {
  const brands = "({'name': 'a', 'id': NULL::INT}), ({'name': NULL, 'id': NULL}), (NULL)"
  loadScript((await createAndExport(`FROM (VALUES ${brands}) brands(brand)`))())
  const [, example] = /```sql\n(.*?)```/s.exec(readFileSync(new URL('../../docs/postgres.md', import.meta.url), 'utf8'))

  expect(runScript(example)).toBe('2\n')
  expect(queryColumn('SELECT count(*) FROM places WHERE brand IS NOT NULL')).toEqual([0])
  expect(queryColumn('SELECT count(*) FROM places WHERE brand IS NOT DISTINCT FROM NULL')).toEqual([1])
})

describe('--postgres-mode', () => {
  let query
  const exportScript = (mode, ...flags) => query('--postgres-mode', mode, ...flags)
  const readIds = (table = 'places') => queryColumn(`SELECT id FROM ${table} ORDER BY id`)
  const createFailure = (pattern) => ({ status: 3, stderr: expect.stringMatching(pattern) })

  beforeAll(async () => {
    query = await createAndExport(`SELECT i::INT AS id, 1.25 AS price, {'a': 1, 'b': 2} AS pair FROM range(3) t(i)`)
  })

  test.each(['create', 'replace', 'append'])('%s creates a missing table with a GiST index that is used', (mode) => {
    loadScript(exportScript(mode))
    expect(readIds()).toEqual([0, 1, 2])
    const explain = `EXPLAIN SELECT id FROM places WHERE ST_Intersects(shape, ST_Expand('POINT (1 2)'::geometry, 1))`
    expect(runScript(`SET enable_seqscan = off; ${explain}`)).toMatch(/Index Scan (using|on) places_shape_idx/)
  })

  test('append adds rows and no second index, and replace takes the new columns', () => {
    loadScript(query())
    loadScript(exportScript('append', '--columns', 'shape,id', '--limit', '2'))
    expect(readIds()).toEqual([0, 0, 1, 1, 2])
    expect(queryColumn(`SELECT indexname FROM pg_indexes WHERE tablename = 'places'`)).toEqual(['places_shape_idx'])
    loadScript(exportScript('replace', '--columns', 'id', '--limit', '1'))
    expect(queryRows('SELECT * FROM places')).toEqual([{ id: 0 }])
  })

  test('append fills a table that the user defined, by column name', () => {
    runScript(`CREATE EXTENSION postgis;
      CREATE TABLE places (key serial, shape geometry(Point), price numeric, id bigint)`)
    loadScript(exportScript('append', '--columns', 'id,price,shape', '--limit', '1'))
    expect(queryRows('SELECT key, ST_AsText(shape) AS shape, price, id FROM places')).toEqual([
      { key: 1, shape: 'POINT(1 2)', price: 1.25, id: 0 },
    ])
  })

  test.each([
    ['price', 'price numeric(3,1)', /column "price" of type numeric\(3,1\), expected numeric\(3,2\)/],
    ['pair', 'pair swapped', /column "pair" of type swapped, expected lake_struct/],
    ['id', 'other integer', /column "id" of relation "places" does not exist/],
  ])('append of %s to (%s) fails', (column, definition, message) => {
    runScript(`CREATE TYPE swapped AS (b integer, a integer); CREATE TABLE places (${definition})`)
    const { stdout } = exportScript('append', '--columns', column)
    expect(postgres.psql(stdout, database)).toMatchObject(createFailure(message))
    expect(queryRows('SELECT * FROM places')).toEqual([])
  })

  test.each(['replace', 'append'])('%s changes nothing if the script is truncated, even with a COMMIT', (mode) => {
    loadScript(query())
    const { stdout } = exportScript(mode)
    const truncated = stdout.slice(0, stdout.indexOf('\n2\t') + 1)
    runScript(truncated)
    // These are the two statements that `psql --single-transaction` adds at the end of its input.
    expect(postgres.psql(`${truncated}\\.\nCOMMIT;`, database)).toMatchObject(createFailure(/incomplete/))
    expect(readIds()).toEqual([0, 1, 2])
  })

  test('replace drops neither a dependent view nor a table in another schema of the search path', () => {
    runScript('CREATE TABLE places AS SELECT 7 AS id; CREATE VIEW dependent AS TABLE places')
    const script = exportScript('replace', '--columns', 'id')
    expect(postgres.psql(script.stdout, database)).toMatchObject(createFailure(/depend/))
    runScript('DROP VIEW dependent; CREATE SCHEMA staging')
    loadScript(script, { PGOPTIONS: '-c search_path=staging,public' })
    expect([readIds('public.places'), readIds('staging.places')]).toEqual([[7], [0, 1, 2]])
    loadScript(exportScript('replace', '--postgres-table', 'staging.places', '--limit', '1'))
    expect([readIds('public.places'), readIds('staging.places')]).toEqual([[7], [0]])
  })

  test('an unknown mode is rejected', () => {
    expect(exportScript('upsert')).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(/append/) })
  })
})

test('`type --as postgres` prints statements that run, then the type', () => {
  const glue = 'struct<a:array<array<int>>,b:map<string,struct<c:decimal(5,2)>>>'
  const lines = runGeoberg(['type', glue, '--as', 'postgres']).stdout.trim().split('\n')
  const type = lines.pop()
  runScript(`${lines.join('\n')}\nCREATE TABLE t (v ${type})`)

  expect(queryColumn(`SELECT pg_typeof(((NULL::${type}).b -> 'k').c)`)).toEqual(['numeric'])
})
