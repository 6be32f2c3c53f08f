// Checks the SQL of Athena, Trino and Wherobots against the syntax in their manuals, without running it.
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { cluster, migrate, windowSql } from '../../../../lib/index.js'
import { runGeoberg } from '../../../support/cli.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const WKT = `'POINT (1 2)' AS shape`
const TRINO_WINDOW = `ST_GeometryFromText('POLYGON ((0 1, 2.5 1, 2.5 3, 0 3, 0 1))')`

async function createMigratedTable(columns, options = {}) {
  const source = join(createTempDirectory(), 'a.parquet')
  await duckdb(`COPY (SELECT ${columns}) TO ${quoteSqlString(source)}`)
  const messages = []
  const context = await connect({ warehouse: createTempDirectory(), onWarning: (text) => messages.push(String(text)) })
  const table = 'lake.places'
  await migrate(context, { source, table, workers: 1, ...options })
  const buildSql = async (engine, sqlOptions = {}) =>
    (await windowSql(context, { table, engine, bbox: [0, 1, 2.5, 3], ...sqlOptions })).sql
  return { context, messages, buildSql, cluster: () => cluster(context, { table, workers: 1 }) }
}

test.each([
  [`unhex('0101000000000000000000F03F0000000000000040') AS shape`, 'ST_GeomFromBinary(CASE WHEN substr("shape", 1, 1)'],
  [WKT, 'ST_GeometryFromText(substr("shape", '],
  [`'{"type":"Point","coordinates":[1,2]}' AS shape`, 'to_geometry(from_geojson_geometry("shape"))'],
  [`{'a"b': 'POINT (1 2)'} AS site`, 'ST_GeometryFromText(substr("site"."a""b", '],
])('Athena and Trino read %s with %s', async (column, geometry) => {
  const { buildSql, messages } = await createMigratedTable(column)
  for (const engine of ['athena', 'trino']) {
    const text = await buildSql(engine)
    expect(text).toMatch(/^SELECT \*\nFROM "lake"."places"\nWHERE COALESCE\(\s+TRY\(ST_Intersects\(CASE/)
    expect(text).toContain(`THEN ${geometry}`)
    expect(text).toContain(`END, ${TRINO_WINDOW}))`)
  }
  expect(messages.at(-1)).toMatch(/no bbox columns/)
})

test('a clustered table gets the bbox filter, under the names that its columns really have', async () => {
  const table = await createMigratedTable(`${WKT}, 9 AS shape_xmin`)
  await table.cluster()

  expect(await table.buildSql('athena')).toContain(`SELECT *
FROM "lake"."places"
WHERE ("shape_2_xmin" IS NULL OR "shape_2_xmin" <= 2.5e0)
  AND ("shape_2_xmax" IS NULL OR "shape_2_xmax" >= 0e0)
  AND ("shape_2_ymin" IS NULL OR "shape_2_ymin" <= 3e0)
  AND ("shape_2_ymax" IS NULL OR "shape_2_ymax" >= 1e0)
  AND COALESCE(`)
})

test('Wherobots takes a tagged column as geometry, and a window of no size is a point', async () => {
  const { buildSql } = await createMigratedTable(`${WKT}, 'POINT (3 4)' AS other`)
  expect(await buildSql('wherobots', { geometry: 'other', bbox: [3, 4, 3, 4] })).toBe(
    "SELECT *\nFROM `lake`.`places`\nWHERE ST_Intersects(`other`, ST_GeomFromWKT('POINT (3 4)'))",
  )
})

test('native geometry needs no constructor, and is rejected for engines that cannot read it', async () => {
  const { buildSql } = await createMigratedTable(WKT, { formatVersion: 3, crs: 'OGC:CRS84' })
  expect(await buildSql('trino')).toContain(`ST_Intersects("shape", ${TRINO_WINDOW})`)
  await expect(buildSql('athena')).rejects.toMatchObject({
    code: 'UNSUPPORTED_VERSION',
    context: { table: 'lake.places' },
  })
  expect(await buildSql('spark')).toMatch(/^-- Needs Spark 4.1.*\n--.*register\("geometry_to_wkb"/)
  const projected = await createMigratedTable(WKT, { formatVersion: 3, crs: 'EPSG:2263' })
  await expect(projected.buildSql('spark')).rejects.toMatchObject({
    code: 'UNSUPPORTED_TYPE',
    context: { column: 'shape' },
  })
})

test('a name that Spark would expand, an unknown engine and an invalid window are rejected', async () => {
  const { buildSql } = await createMigratedTable(`'POINT (1 2)' AS "\${env:HOME}"`)
  await expect(buildSql('spark')).rejects.toMatchObject({
    code: 'UNSUPPORTED_FEATURE',
    message: expect.stringContaining('env:HOME'),
  })
  await expect(buildSql('constructor')).rejects.toMatchObject({ code: 'INVALID_OPTION', context: { option: 'engine' } })
  await expect(buildSql('trino', { bbox: [0, 0, '1) OR (1', 1] })).rejects.toMatchObject({ code: 'INVALID_WINDOW' })
})

test('DuckDB attaches a Glue catalog, and reads a fixed version from a custom one, with a warning', async () => {
  const { context, messages } = await createMigratedTable(WKT)
  const printSql = async (entryId) => {
    const catalog = { load: (name) => context.catalog.load(name), getEntryId: () => entryId }
    return (await windowSql({ ...context, catalog }, { table: 'lake.places', engine: 'duckdb', bbox: [0, 0, 1, 1] }))
      .sql
  }
  expect(await printSql('glue:lake.places')).toMatch(
    /^ATTACH .*ENDPOINT_TYPE 'glue'\);\nSELECT \*\nFROM glue."lake"."places"/,
  )
  expect(await printSql('custom')).toContain(".metadata.json')")
  expect(messages).toContainEqual(expect.stringMatching(/only the current version/))
})

test('a REST catalog is attached to DuckDB, and its nested namespace is named as each engine does', async () => {
  const { context } = await createMigratedTable(WKT)
  const load = async (name) => ({ ...(await context.catalog.load('lake.places')), name })
  const printSql = async (engine, authentication) => {
    const catalog = { load, endpoint: { uri: 'http://127.0.0.1/iceberg', warehouse: "o'hare", authentication } }
    return (await windowSql({ ...context, catalog }, { table: 'a.b.places', engine })).sql
  }
  expect(await printSql('duckdb', 'none')).toBe(
    `ATTACH IF NOT EXISTS 'o''hare' AS rest (TYPE iceberg, ENDPOINT 'http://127.0.0.1/iceberg', AUTHORIZATION_TYPE 'none');\nSELECT *\nFROM rest."a.b"."places"`,
  )
  expect(await printSql('duckdb', 'bearer')).toMatch(/^-- Needs a secret.*TYPE iceberg.*\nATTACH .*'oauth2'/)
  expect(await printSql('trino', 'none')).toContain('FROM "a.b"."places"')
  expect(await printSql('spark', 'none')).toContain('FROM `a`.`b`.`places`')
})

test.each([{ view: true }, { intersects: 'POINT (1 2)' }])('a bbox together with %j is rejected', async (options) => {
  const { buildSql } = await createMigratedTable(WKT)
  await expect(buildSql('duckdb', options)).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringContaining('not both'),
  })
})

test('a window is transformed from windowCrs, which is rejected without one', async () => {
  const { buildSql } = await createMigratedTable(WKT, { crs: 'EPSG:3857' })
  expect(await buildSql('wherobots', { bbox: [1, 0, 1, 0], windowCrs: 'EPSG:4326' })).toContain("'POINT (111319.4907")
  await expect(buildSql('duckdb', { bbox: undefined, windowCrs: 'EPSG:4326' })).rejects.toMatchObject({
    code: 'INVALID_OPTION',
  })
})

test('the command prints only the query on stdout', async () => {
  const { context, buildSql } = await createMigratedTable(WKT)
  const options = ['--bbox', '0,1,2.5,3', '--engine', 'duckdb', '--warehouse', context.warehouse]
  const { status, stdout } = runGeoberg(['sql', 'lake.places', ...options])
  expect({ status, stdout }).toEqual({ status: 0, stdout: `${await buildSql('duckdb')}\n` })
})
