import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { transcodeToWkb } from '../../../../lib/geometry/codec.js'
import { GeometryScanner } from '../../../../lib/geometry/scanner.js'
import { listLiveFiles } from '../../../../lib/iceberg/live-files.js'
import { cluster, insert, migrate, query, sync, validate } from '../../../../lib/index.js'
import { getStatus } from '../../../../lib/pipeline/status.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { setGeometryTag } from '../../../../lib/table/geometry-tags.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { table, writeParquet } from '../../../support/query-sources.js'
import { collectItems, createTable } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

/** A half circle whose top, at (0 105), lies beyond its three vertices. */
const CURVE = 'CURVEPOLYGON (COMPOUNDCURVE (CIRCULARSTRING (-5 100, 3 104, 5 100), (5 100, -5 100)))'
const POINTS = Array.from({ length: 50 }, (_, index) => `POINT (${index} ${index})`)

const toText = (value) => quoteSqlString(value)
const toBlob = (value) => `unhex('${Buffer.from(transcodeToWkb(value, 'wkt', 'wkb')).toString('hex')}')`

/** Migrates one file for each list of SQL literals in `files`. Row `r` of file `f` has the id `1000 f + r`. */
async function migrateFiles(files, options = {}) {
  const source = join(createTempDirectory(), 'source')
  mkdirSync(source)
  const paths = files.map((_, index) => join(source, `${index}.parquet`))
  for (const [index, literals] of files.entries()) {
    const rows = literals.map((literal, row) => `(${1000 * index + row}, ${literal})`)
    await writeParquet(paths[index], `select * from (values ${rows}) t(id, g)`)
  }
  const warnings = []
  const context = {
    ...(await connect({ warehouse: createTempDirectory() })),
    onWarning: (message) => warnings.push(String(message)),
  }
  await migrate(context, { source, table, ...options })
  return { context, warnings, paths }
}

/** Returns the sorted ids in `bbox`, which must be the same with and without pruning, and as many as are counted. */
async function queryIds(context, bbox) {
  const results = await Promise.all([true, false].map((prune) => query(context, { table, bbox, prune })))
  const rows = await Promise.all(results.map((result) => collectItems(result.rows())))
  const [pruned, unpruned] = rows.map((list) => list.map(({ id }) => id).sort((a, b) => a - b))
  expect(pruned).toEqual(unpruned)
  expect(await results[0].count()).toBe(pruned.length)
  return pruned
}

async function exportRows(context, format, options) {
  return Buffer.concat(await collectItems((await query(context, { table, ...options })).encode(format)))
}

async function readGeoparquetExport(context, select, options) {
  const path = join(createTempDirectory(), 'export.parquet')
  writeFileSync(path, await exportRows(context, 'geoparquet', options))
  return duckdb(`select ${select} from read_parquet(${quoteSqlString(path)}) order by id`)
}

describe.each([
  ['WKB', toBlob],
  ['WKT', toText],
])('a curve in %s', (_, toLiteral) => {
  test('is found by its arcs, before and after clustering', async () => {
    const { context, warnings } = await migrateFiles([[...POINTS, CURVE].map(toLiteral)], { havasuBounds: true })
    expect(warnings).toEqual([
      expect.stringMatching(/1 value with curve or surface types.*Havasu readers cannot parse/),
    ])
    for (const isClustered of [false, true]) {
      if (isClustered) expect(await cluster(context, { table, workers: 1 })).not.toHaveProperty('invalidValues')
      expect(await queryIds(context, [-1, 104.99, 1, 106])).toEqual([50])
      expect(await queryIds(context, [-5, 104, -3.1, 105])).toEqual([])
      expect(await queryIds(context, [-9, -9, 200, 200])).toHaveLength(51)
      expect((await validate(context, { table })).faults).toEqual([])
    }
  })

  test('is exported as it is, or as line segments where the format has no curves', async () => {
    const { context, warnings } = await migrateFiles([[...POINTS, CURVE].map(toLiteral)])
    const options = { bbox: [-1, 101, 1, 102] }
    expect(String(await exportRows(context, 'csv', options))).toContain(CURVE)
    expect(warnings).toHaveLength(1)

    const { g } = JSON.parse(String(await exportRows(context, 'ndjson', options)))
    expect(g.type).toBe('Polygon')
    expect(g.coordinates[0].length).toBeGreaterThan(64)
    for (const [x, y] of g.coordinates[0]) expect(Math.hypot(x, y - 100)).toBeCloseTo(5, 9)
    expect(warnings[1]).toContain('Exported 1 value with curve or surface types as linear geometry')
    const [{ text }] = await readGeoparquetExport(context, 'st_astext(g) as text', options)
    expect(text).toMatch(/^POLYGON \(\(-5 100, /)
  })

  test('is rejected for a native geometry column', async () => {
    const options = { formatVersion: 3, convert: true, crs: 'EPSG:3857' }
    await expect(migrateFiles([[...POINTS, CURVE].map(toLiteral)], options)).rejects.toMatchObject({
      code: 'INVALID_GEOMETRY',
      context: { column: 'g', row: 50 },
      message: expect.stringContaining('curve or surface types'),
    })
  })
})

test('values in other encodings are found, and exported in the encoding of their column', async () => {
  const hex = Buffer.from(transcodeToWkb('POINT (3 3)', 'wkt', 'wkb')).toString('hex')
  const others = ['SRID=4326;POINT (3 3)', '{"type":"Point","coordinates":[3,3]}', hex]
  const { context, warnings } = await migrateFiles(
    [POINTS.slice(0, 5), ...others.map((value) => [value])].map((values) => values.map(toText)),
  )
  expect(warnings).toContainEqual(expect.stringContaining('3 values in another encoding than wkt'))
  const bbox = [2.5, 2.5, 3.5, 3.5]
  for (const isClustered of [false, true]) {
    if (isClustered) await cluster(context, { table, workers: 1 })
    expect(await queryIds(context, bbox)).toEqual([3, 1000, 2000, 3000])
    const lines = String(await exportRows(context, 'csv', { bbox }))
      .trim()
      .split(/\r?\n/)
      .slice(1)
      .sort()
    expect(lines).toEqual(['1000,SRID=4326;POINT (3 3)', '2000,POINT (3 3)', '3,POINT (3 3)', '3000,POINT (3 3)'])
    const exported = await readGeoparquetExport(context, 'st_astext(g) as text', { bbox })
    expect(exported.map(({ text }) => text)).toEqual(Array(4).fill('POINT (3 3)'))
  }
})

describe('invalid values', () => {
  const buildPointsWithInvalidRow = (row) => POINTS.with(row, 'LINESTRING (1 2)').map(toText)
  const problem = 'a line has only one vertex'

  test('are counted with their source file and row, also after clustering twice', async () => {
    const { context, warnings, paths } = await migrateFiles([
      buildPointsWithInvalidRow(7),
      buildPointsWithInvalidRow(33),
    ])
    const examples = [7, 33].map((row, index) => ({ file: paths[index], row, column: 'g', problem }))
    const expected = { count: 2, examples }
    for (const clusterOptions of [undefined, {}, {}, { all: true }]) {
      if (clusterOptions) {
        expect((await cluster(context, { table, workers: 1, ...clusterOptions })).invalidValues).toEqual(expected)
      }
      expect((await getStatus(context))[0].invalidValues).toEqual(expected)
      for (const prune of [true, false]) {
        const result = await query(context, { table, bbox: [0, 0, 1, 1], prune })
        expect(await result.count()).toBe(4)
        expect(result.stats.invalidValues).toEqual(expected)
        expect(warnings.at(-1)).toContain(`2 invalid geometry values, such as column g of ${paths[0]}, row 7`)
      }
      await expect(exportRows(context, 'csv')).rejects.toMatchObject({
        code: 'INVALID_GEOMETRY',
        context: { file: paths[0], column: 'g', row: 7 },
      })
    }

    await writeParquet(paths[0], `select 1 as id, 'POINT (1 2)' as g`)
    await sync(context, { table })
    expect((await cluster(context, { table, workers: 1 })).invalidValues).toEqual({ count: 1, examples: [examples[1]] })
  })

  test('are all counted when there are more than are listed', async () => {
    const values = Array.from({ length: 400 }, (_, row) => (row % 3 === 0 ? `POINT (${row})` : `POINT (${row} 1)`))
    const { context, paths } = await migrateFiles([values.map(toText)], { geometry: { g: 'wkt' } })
    const { count, examples } = (await cluster(context, { table, workers: 1 })).invalidValues
    expect(count).toBe(134)
    expect(examples.map(({ file, row }) => [file, row])).toEqual(
      Array.from({ length: 20 }, (_, index) => [paths[0], 3 * index]),
    )
  })

  test("are exported as null with invalid: 'null'", async () => {
    const { context, warnings } = await migrateFiles([buildPointsWithInvalidRow(7).with(3, 'null')])
    const rows = await collectItems((await query(context, { table, invalid: 'null' })).rows())
    expect(rows.filter(({ g }) => g === null).map(({ id }) => id)).toEqual([3, 7])
    expect(rows[8].g).toEqual({ type: 'Point', coordinates: [8, 8] })
    expect(warnings.at(-1)).toMatch(/1 invalid geometry value: .* row 7 .* exported as null/)
    const exported = await readGeoparquetExport(context, 'id, g is null as is_null', { invalid: 'null' })
    expect(exported.filter((row) => row.is_null).map(({ id }) => id)).toEqual([3, 7])
    await expect(query(context, { table, invalid: 'skip' })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'invalid' },
    })
  })
})

test('a curve that an earlier writer left without bbox values is found, and the next cluster computes them', async () => {
  const { context } = await migrateFiles([[...POINTS, CURVE].map(toText)])
  const listFiles = async () =>
    (await listLiveFiles(context.storage, (await context.catalog.load(table)).metadata)).data
  // That writer took curves for invalid values, and its footers had no counts.
  const measureCurves = vi.spyOn(GeometryScanner.prototype, 'measureCurves').mockImplementation(function () {
    this.clearBounds()
  })
  await cluster(context, { table, workers: 1 })
  measureCurves.mockRestore()
  for (const { location } of await listFiles()) {
    writeFileSync(location, readFileSync(location, 'latin1').replace('geoberg.values', 'ignored.values'), 'latin1')
  }
  const countNullBboxes = async () => {
    const rows = await collectItems((await query(context, { table, columns: ['g_xmin'] })).rows())
    return rows.filter((row) => row.g_xmin === null).length
  }
  expect(await countNullBboxes()).toBe(1)
  expect(await queryIds(context, [-1, 104.99, 1, 106])).toEqual([50])

  expect((await cluster(context, { table, workers: 1 })).rewritten).toMatchObject({ filesRead: 1, filesWritten: 1 })
  expect(await countNullBboxes()).toBe(0)
  expect(await queryIds(context, [-1, 104.99, 1, 106])).toEqual([50])
  expect(await cluster(context, { table, workers: 1 })).toMatchObject({ changed: false, rows: 51 })
})

test('a required column gets nulls for its invalid values', async () => {
  const context = await connect({ warehouse: createTempDirectory() })
  const fields = [{ name: 'g', required: true, type: { kind: 'string' } }]
  await createTable(context, table, { kind: 'struct', fields })
  await insert(context, { table, rows: [{ g: 'POINT (1)' }, { g: 'POINT (1 2)' }] })
  await updateTable(context, table, ({ metadata }) => setGeometryTag(metadata, 1, { encoding: 'wkt' }))
  const rows = await collectItems((await query(context, { table, invalid: 'null' })).rows())
  expect(rows).toEqual([{ g: null }, { g: { type: 'Point', coordinates: [1, 2] } }])
})

test.each([
  ['been removed', (path) => rmSync(path)],
  ['changed', (path) => writeParquet(path, `select 1 as id, 'POINT (1 2)' as g`)],
])('a count fails if an in-place file has %s', async (change, applyChange) => {
  const { context, paths } = await migrateFiles([POINTS.map(toText), POINTS.map(toText)])
  const countRows = async (prune) => (await query(context, { table, prune })).count()
  expect([await countRows(true), await countRows(false)]).toEqual([100, 100])
  await applyChange(paths[1])
  for (const prune of [true, false])
    await expect(countRows(prune)).rejects.toMatchObject({
      code: 'FILE_CHANGED',
      context: { table, file: paths[1] },
      message: expect.stringContaining(`has ${change}`),
    })
})
