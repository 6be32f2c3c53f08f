import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { RejectedError } from '../../../../lib/common/errors.js'
import { cluster } from '../../../../lib/index.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { corpus, listCorpusFiles } from '../../../support/corpus.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const files = [...listCorpusFiles('geo'), ...listCorpusFiles('geo-spec')].filter(
  (name) => !name.includes('no-geometry'),
)
const CONVERSION_REASONS =
  /native GEO(METRY|GRAPHY) type|null type|converted to binary geometry|timestamp in milliseconds/

/** The same rows with WKB geometry, as published beside each GeoArrow file. */
const getWkbEquivalent = (name) =>
  name.replace(/geoarrow-encoding(.*)_native/, 'geoparquet$1_wkb').replace('_native.parquet', '_geo.parquet')

const buildScanSql = (locations) => `read_parquet([${locations.map(quoteSqlString)}], hive_partitioning = false)`
const quoteIdentifier = (name) => `"${name.replaceAll('"', '""')}"`
const readColumnTypes = async (from) =>
  new Map((await duckdb(`DESCRIBE FROM ${from}`)).map((row) => [row.column_name, row.column_type]))

function buildWktSql(column, type) {
  if (type !== 'VARCHAR') return `ST_AsText(${type === 'BLOB' ? `ST_GeomFromWKB(${column})` : column})`
  return `ST_AsText(CASE WHEN ${column} LIKE '{%' THEN ST_GeomFromGeoJSON(${column}) ELSE ${column}::GEOMETRY END)`
}

/**
 * Rows that DuckDB finds only in the source or only in the table. Values are compared in the type of the table, to
 * which a conversion may have widened them. Geometry is compared by its bytes, or else as WKT.
 */
async function findDifferingRows(fixture, name, { asWkt }) {
  const sourceScan = buildScanSql([join(corpus, getWkbEquivalent(name))])
  const tableScan = buildScanSql((await fixture.listDataFiles()).map((file) => file.location))
  const [sourceTypes, tableTypes] = [await readColumnTypes(sourceScan), await readColumnTypes(tableScan)]
  const geometry = getGeometryColumns(await fixture.readMetadata()).map((column) => column.name)
  const select = (from, types) => {
    const values = [...sourceTypes.keys()].map((column) => {
      const type = types.get(column)
      if (!geometry.includes(column)) return `${quoteIdentifier(column)}::${tableTypes.get(column)}`
      // A GeoArrow column has one type, so its writer has wrapped the polygons.
      if (name.endsWith('countries_native.parquet')) {
        return `regexp_replace(${buildWktSql(quoteIdentifier(column), type)}, '^POLYGON (.*)', 'MULTIPOLYGON (\\1)')`
      }
      if (asWkt) return buildWktSql(quoteIdentifier(column), type)
      return type.startsWith('GEOMETRY') ? `ST_AsWKB(${quoteIdentifier(column)})` : quoteIdentifier(column)
    })
    return `SELECT ${values} FROM ${from}`
  }
  const [a, b] = [select(sourceScan, sourceTypes), select(tableScan, tableTypes)]
  return duckdb(`FROM ((${a} EXCEPT ALL ${b}) UNION ALL (${b} EXCEPT ALL ${a})) LIMIT 2`)
}

/** Migrates, and adds `fixOptions` only after a rejection that has `code` and matches `reason`. */
async function migrateWithFix(name, options, code, reason, fixOptions) {
  const fixture = await createSourceFixture()
  const source = join(corpus, name)
  await fixture.migrate({ source, ...options }).catch((error) => {
    expect(error).toBeInstanceOf(RejectedError)
    expect(error.code).toBe(code)
    expect(error.message).toMatch(reason)
    return fixture.migrate({ source, ...options, ...fixOptions })
  })
  return fixture
}

describe.skipIf(!corpus)('the geometry files of the corpus', () => {
  it.each(files)('%s keeps its rows through migrate and cluster', async (name) => {
    const fixture = await createSourceFixture()
    const { conversion } = await fixture.migrate({ source: join(corpus, name) })
    for (const { reason } of conversion?.reasons ?? []) expect(reason).toMatch(CONVERSION_REASONS)
    await cluster(fixture.context, { table: TABLE })
    expect((await fixture.listDataFiles()).every((file) => file.location.startsWith(fixture.root))).toBe(true)
    expect(await findDifferingRows(fixture, name, { asWkt: getWkbEquivalent(name) !== name })).toEqual([])
  })

  it.each(files)('%s keeps its rows and geometries in v3', async (name) => {
    const fixture = await migrateWithFix(name, { formatVersion: 3 }, 'CRS_REQUIRED', /no single known CRS/, {
      crs: 'OGC:CRS84',
    })
    expect(getGeometryColumns(await fixture.readMetadata()).every((column) => column.native)).toBe(true)
    expect(await findDifferingRows(fixture, name, { asWkt: true })).toEqual([])
  })

  it('rejects a source without geometry', async () => {
    const source = join(corpus, 'geo/no-geometry')
    await expect((await createSourceFixture()).migrate({ source })).rejects.toMatchObject({ code: 'NO_GEOMETRY' })
  })
})
