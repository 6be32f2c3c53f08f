import { join } from 'node:path'
import * as arrow from 'apache-arrow'
import { describe, expect, test } from 'vitest'
import { hasGeometry } from '../../../lib/detect/detection-result.js'
import { Detector, detectGeometry } from '../../../lib/detect/detector.js'
import { formatCrs } from '../../../lib/geometry/crs.js'
import { openParquet } from '../../../lib/parquet/file.js'
import { LocalStorage } from '../../../lib/storage/local.js'
import { corpus, listCorpusFiles } from '../../support/corpus.js'
import { duckdb, quoteSqlString } from '../../support/duckdb.js'
import { wkb } from '../../support/geometries.js'
import { createTempDirectory } from '../../support/temp-directory.js'

const storage = new LocalStorage()
const toHexLiteral = (bytes) => quoteSqlString(bytes.toString('hex'))
const toBlobLiteral = (bytes) => `unhex(${toHexLiteral(bytes)})`
const POINT = toBlobLiteral(wkb(1, [1, 2]))
const createEwkbPoint = (srid) => wkb(1, [1, 2], { srid })

/** Writes `rowCount` rows of the SQL expressions `columns`, which may use the row number `i`. */
async function writeParquetFile(columns, rowCount = 20, options = '') {
  const location = join(createTempDirectory(), 'data.parquet')
  await duckdb(
    `COPY (SELECT ${columns} FROM range(${rowCount}) t(i)) TO ${quoteSqlString(location)} (FORMAT parquet ${options})`,
  )
  return { location }
}

const detectColumns = async (files, options) => detectGeometry(storage, await Promise.all([files].flat()), options)
const summarizeResults = (results) =>
  Object.fromEntries(results.map((column) => [column.name, column.form ?? column.encoding ?? column.status]))
const formatGeoOption = (column) => `, KV_METADATA {geo: ${quoteSqlString(`{"columns":{"g":${column}}}`)}}`

test('finds every encoding by its values, in several columns and inside structs', async () => {
  const results = await detectColumns(
    writeParquetFile(`${POINT} a, ${toBlobLiteral(createEwkbPoint(3857))} b, 'point (' || i || ' 2)' c,
      {'inner': {'shape': '{"type":"Point","coordinates":[1,2]}'}} d, ${toBlobLiteral(wkb(0x80000001, [1, 2, 3]))} e`),
  )
  expect(summarizeResults(results)).toEqual({ a: 'wkb', b: 'ewkb', c: 'wkt', 'd.inner.shape': 'geojson', e: 'ewkb' })
  expect(results.map(({ crs }) => crs)).toEqual([null, 'EPSG:3857', null, 'OGC:CRS84', null])
  expect(results[4]).toMatchObject({
    geometryTypes: ['Point Z'],
    evidence: 'EWKB in all of 20 values sampled from 1 file',
  })
})

test('does not detect geometry from a column name or a value prefix alone', async () => {
  const nonGeometryFile =
    writeParquetFile(`'Point Pleasant' geometry, 'POINT' wkt, '8928308280fffff' h3, 'u4pruydqqvj' geohash,
    '{"type":"car"}' geojson, unhex('01' || md5(i::varchar)) wkb, unhex('00' || sha256(i::varchar)) geom, '' blank`)
  expect(await detectColumns(nonGeometryFile)).toMatchObject([{ name: 'blank', status: 'no-values' }])
})

test('reports why a near miss was rejected', async () => {
  const results = await detectColumns(
    writeParquetFile(`${toBlobLiteral(Buffer.concat([wkb(1, [1, 2]), Buffer.from('x')]))} padded, if(i % 2, 'POINT (1 2)', 'unknown') half,
      'POINT(abc def)' broken, [${POINT}] listed`),
  )
  expect(results.map(({ status }) => status)).toEqual(Array(4).fill('near-miss'))
  expect(results.map(({ evidence }) => evidence)).toEqual([
    expect.stringContaining('row 0 of data.parquet: more follows the geometry'),
    expect.stringContaining('WKT in 10 of 20 values'),
    expect.stringContaining('a coordinate is not a number'),
    expect.stringContaining('inside a list or map'),
  ])
})

test('a rare invalid value does not hide a column, and is reported', async () => {
  const [result] = await detectColumns(writeParquetFile(`if(i = 7, 'POINT (1', 'POINT (1 2)') g`, 100))
  expect(result).toMatchObject({ status: 'geometry', invalid: 1, evidence: expect.stringContaining('row 7 of') })
})

test('names the forms that have no tag', async () => {
  const results = await detectColumns(
    writeParquetFile(`'SRID=4326;POINT(1 2)' a, ${toHexLiteral(createEwkbPoint(4326))} b, ${toHexLiteral(wkb(1, [1, 2]))} c, 'POINT (1 2)'::blob e,
      '{"type":"Feature","properties":{},"geometry":{"type":"Point","coordinates":[1,2]}}' d`),
  )
  expect(summarizeResults(results)).toEqual({
    a: 'EWKT',
    b: 'hex EWKB',
    c: 'hex WKB',
    d: 'GeoJSON Features',
    e: 'WKT in a binary column',
  })
  expect(results.map(({ status }) => status)).toEqual(Array(5).fill('convertible'))
})

test('samples further files and rows until it finds values', async () => {
  const [empty, nulls] = [await writeParquetFile(`${POINT} g`, 0), await writeParquetFile('NULL::blob g')]
  const late = await writeParquetFile(`if(i < 100000, NULL, ${POINT}) AS G`, 100_010)
  expect(summarizeResults(await detectColumns([nulls, empty, late, ...Array(40).fill(nulls)]))).toEqual({ g: 'wkb' })
  expect(summarizeResults(await detectColumns([nulls, empty]))).toEqual({ g: 'no-values' })
})

test('reads a bounded number of files however many there are', async () => {
  const parquetFile = await writeParquetFile(`${POINT} g, 'text' t`)
  let readCount = 0
  const countingStorage = { stat: storage.stat.bind(storage), read: (...args) => ++readCount && storage.read(...args) }
  const [result] = await detectGeometry(countingStorage, Array(5000).fill(parquetFile))
  expect([result.sampled, readCount]).toEqual([160, 8])
})

describe('the CRS', () => {
  test('is unknown for mixed SRIDs, which are counted', async () => {
    const [result] = await detectColumns(
      writeParquetFile(`if(i < 5, ${toBlobLiteral(createEwkbPoint(3857))}, ${toBlobLiteral(createEwkbPoint(4326))}) g`),
    )
    expect(result).toMatchObject({ encoding: 'ewkb', crs: null, srids: { 3857: 5, 4326: 15 } })
  })

  test('is unknown when files or values contradict each other', async () => {
    const utm = formatGeoOption('{"crs":{"id":{"authority":"EPSG","code":32631}}}')
    const [files] = await detectColumns([
      writeParquetFile(`${POINT} g`, 1, utm),
      writeParquetFile(`${POINT} g`, 1, formatGeoOption('{}')),
    ])
    expect(files).toMatchObject({ crs: null, evidence: expect.stringContaining('different CRSs') })
    const [values] = await detectColumns(writeParquetFile(`${toBlobLiteral(createEwkbPoint(4326))} g`, 1, utm))
    expect(values).toMatchObject({ crs: null, evidence: expect.stringContaining('the values have EPSG:4326') })
  })

  test('is unknown for GeoJSON in meters', async () => {
    expect(await detectColumns(writeParquetFile(`'{"type":"Point","coordinates":[500000,4000000]}' g`))).toMatchObject([
      { crs: null },
    ])
  })
})

test('checks the declaration in a footer against the values', async () => {
  const wrongTypes = formatGeoOption('{"encoding":"WKB","geometry_types":["Polygon"],"bbox":[NaN,NaN,NaN,NaN]}')
  expect(await detectColumns(writeParquetFile(`${POINT} g`, 3, wrongTypes))).toMatchObject([
    { crs: 'OGC:CRS84', geometryTypes: ['Point'] },
  ])
  expect(summarizeResults(await detectColumns(writeParquetFile(`${POINT} g`, 0, wrongTypes)))).toEqual({ g: 'wkb' })
  expect(summarizeResults(await detectColumns(writeParquetFile(`'junk'::blob g`, 3, wrongTypes)))).toEqual({
    g: 'near-miss',
  })
})

test('takes GeoArrow layouts and their CRS from the Arrow schema in a footer', async () => {
  const createExtensionMetadata = (name, metadata) =>
    new Map([
      ['ARROW:extension:name', name],
      ['ARROW:extension:metadata', metadata],
    ])
  const vertex = new arrow.FixedSizeList(3, new arrow.Field('xym', new arrow.Float64()))
  const schema = new arrow.Schema([
    new arrow.Field(
      'line',
      new arrow.List(new arrow.Field('vertices', vertex)),
      true,
      createExtensionMetadata('geoarrow.linestring', '{"crs":"EPSG:2263"}'),
    ),
    new arrow.Field(
      'shape',
      new arrow.Binary(),
      true,
      createExtensionMetadata('geoarrow.wkb', '{"edges":"spherical"}'),
    ),
  ])
  const encoded = Buffer.from(arrow.tableToIPC(new arrow.Table(schema))).toString('base64')
  const data = writeParquetFile(
    `[[1, 2, 3], [4, 5, 6]]::double[][] line, ${POINT} shape`,
    1,
    `, KV_METADATA {'ARROW:schema': '${encoded}'}`,
  )
  expect(await detectColumns(data)).toMatchObject([
    { name: 'line', status: 'convertible', crs: 'EPSG:2263', geoArrow: { layout: 'linestring', interleaved: 'xym' } },
    { name: 'shape', status: 'geometry', crs: null, edges: 'spherical' },
  ])
})

test('an override is checked against the type and a sample', async () => {
  const data = await writeParquetFile(
    `${POINT} g, ${toBlobLiteral(createEwkbPoint(4326))} e, if(i % 4 = 0, '?', 'POINT (1 2)') w, i n, NULL::varchar later`,
  )
  const overrides = { G: 'ewkb', e: 'none', w: 'wkt', later: 'geojson' }
  expect(summarizeResults(await detectColumns(data, { overrides }))).toEqual({ g: 'ewkb', w: 'wkt', later: 'geojson' })
  const expectRejection = (column, encoding, code, message) =>
    expect(detectColumns(data, { overrides: { [column]: encoding } })).rejects.toMatchObject({
      code,
      context: { column },
      message: expect.stringContaining(message),
    })
  await expectRejection('g', 'wkt', 'ENCODING_MISMATCH', 'cannot be wkt: its type is binary')
  await expectRejection('n', 'wkb', 'ENCODING_MISMATCH', 'its type is bigint')
  await expectRejection('w', 'geojson', 'ENCODING_MISMATCH', 'geometry: {"w":"wkt"}')
  await expectRejection('e', 'wkb', 'ENCODING_MISMATCH', 'geometry: {"e":"ewkb"}')
  await expectRejection('missing', 'wkb', 'COLUMN_NOT_FOUND', 'g, e, w, n, later')
})

describe('longitude and latitude', () => {
  const columns = `-120.5 + i AS pickupLon, 45.5 pickupLat, 500000.0 + i AS x, 4e6 AS y, {'lng': i, 'lat': -i} AS spot,
    1.0 min_x, 2.0 min_y, 'a' AS name`

  test('are suggested by name and range, and never assumed', async () => {
    const detector = new Detector(1, { suggestPoints: true })
    await detector.addFile(await openParquet(storage, await writeParquetFile(columns)), 0)
    expect(detector.getResults()).toEqual([])
    expect(detector.getPointPairs()).toEqual([
      { lon: 'pickupLon', lat: 'pickupLat' },
      { lon: 'spot.lng', lat: 'spot.lat' },
    ])
  })

  test('make a new column on request, with a CRS only if they are degrees', async () => {
    const data = await writeParquetFile(`${columns}, 'b' geometry`)
    const detectPoints = (...names) => detectColumns(data, { points: names })
    expect(await detectPoints('pickuplon', 'pickuplat')).toMatchObject([{ name: 'geometry_2', crs: 'OGC:CRS84' }])
    expect(await detectPoints('x', 'y')).toMatchObject([{ crs: null }])
    await expect(detectPoints('pickupLat', 'pickupLon')).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'points', column: 'pickupLon' },
      message: expect.stringContaining('["pickupLon","pickupLat"]'),
    })
    await expect(detectPoints('x', 'name')).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'points', column: 'name' },
      message: expect.stringContaining('name is string'),
    })
  })
})

describe.skipIf(!corpus)('the corpus', () => {
  const detectInCorpus = async (name) =>
    (await detectColumns({ location: join(corpus, name) })).filter(({ status }) => status !== 'no-values')

  test('has no false positive in files without geometry', async () => {
    const names = ['parquet', 'iceberg', 'geo/no-geometry'].flatMap(listCorpusFiles)
    expect(names.length).toBeGreaterThan(70)
    for (const name of names) expect((await detectInCorpus(name)).filter(hasGeometry), name).toEqual([])
  })

  test('has exactly its geometry columns found', async () => {
    const columns = {}
    for (const name of [...listCorpusFiles('geo'), ...listCorpusFiles('geo-spec')]) {
      const described = (await detectInCorpus(name))
        .map((column) => `${column.name}=${column.form ?? column.encoding ?? column.evidence}`)
        .join(' ')
      if (described !== 'geometry=wkb') columns[name.replace(/.*\/|\.parquet$/g, '')] = described
    }
    expect(columns).toMatchInlineSnapshot(`
      {
        "censusblock": "internal_point_geom=wkt blockgroup_geom=wkt",
        "censustractsgeo": "internal_point_geo=wkt tract_geom=wkt",
        "covidgeo": "",
        "crs-arbitrary-value": "wkt=wkt geometry=wkb",
        "crs-default": "wkt=wkt geometry=wkb",
        "crs-geography": "wkt=wkt geography=wkb",
        "crs-projjson": "wkt=wkt geometry=wkb",
        "crs-srid": "wkt=wkt geometry=wkb",
        "data-linestring-encoding_native": "geometry=GeoArrow linestring",
        "data-multilinestring-encoding_native": "geometry=GeoArrow multilinestring",
        "data-multipoint-encoding_native": "geometry=GeoArrow multipoint",
        "data-multipolygon-encoding_native": "geometry=GeoArrow multipolygon",
        "data-point-encoding_native": "geometry=GeoArrow point",
        "data-polygon-encoding_native": "geometry=GeoArrow polygon",
        "faaairports": "airport_geom=wkt",
        "geoports": "port_geom=wkt",
        "geospatial": "wkt=wkt geometry=wkb",
        "geospatial-with-nan": "wkt=wkt geometry=wkb",
        "natural-earth_cities_native": "geometry=GeoArrow point",
        "natural-earth_countries_native": "geometry=GeoArrow multipolygon",
        "openbuildings": "geometry=wkt",
        "osm-buildings-two-geometries": "footprint=wkb centroid=wkb",
        "osm-moscow-buildings-geojson": "geom=geojson",
        "two-geom-columns-different-crs": "footprint=wkb centroid=wkb",
        "two-geom-columns-same-crs": "footprint=wkb centroid=wkb",
      }
    `)
  })

  test.each([
    ['geo/us-states-epsg5070', 'EPSG:5070', 'planar'],
    ['geo/nyc-boroughs-epsg2263', 'EPSG:2263', 'planar'],
    ['geo/open-buildings-plain-wkb', 'unknown', 'planar'],
    ['geo/natural-earth/natural-earth_countries-geography', 'OGC:CRS84', 'spherical'],
    ['geo-spec/parquet-native/crs-srid', 'EPSG:5070', 'planar'],
    ['geo-spec/parquet-native/crs-projjson', 'EPSG:5070', 'planar'],
    ['geo-spec/crs/example-crs_vermont-utm', 'EPSG:32618', 'planar'],
    ['geo-spec/geoparquet-versions/test_data_v0.1.0', 'EPSG:4326', 'planar'],
  ])('%s is in %s', async (name, crs, edges) => {
    const result = (await detectInCorpus(`${name}.parquet`)).find(({ encoding }) => encoding === 'wkb')
    expect([formatCrs(result.crs), result.edges]).toEqual([crs, edges])
  })
})
