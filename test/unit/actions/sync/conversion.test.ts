import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { cleanTable } from '../../../../lib/actions/maintenance/clean.js'
import { detachTable } from '../../../../lib/actions/maintenance/detach.js'
import { migrateSource } from '../../../../lib/actions/sync/migrate.js'
import { commitConversion } from '../../../../lib/actions/sync/sync-source.js'
import { decodeGeometryBounds } from '../../../../lib/iceberg/bounds.js'
import { getCurrentSchema, setCurrentSchema } from '../../../../lib/iceberg/schema.js'
import { writeSnapshot } from '../../../../lib/iceberg/write-snapshot.js'
import { cluster, migrate, register, sync } from '../../../../lib/index.js'
import { loadPlan } from '../../../../lib/rewrite/plan.js'
import { runRewrite } from '../../../../lib/rewrite/run.js'
import { updateTable } from '../../../../lib/table/commit.js'
import { getGeometryColumns } from '../../../../lib/table/geometry-tags.js'
import { corpus } from '../../../support/corpus.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const XY = '000000000000F03F0000000000000040'
const WKB = `0101000000${XY}`
const EWKB = `0101000020E6100000${XY}`
const EWKB_3857 = `0101000020110F0000${XY}`
const UNSIGNED = ', 200::UTINYINT AS n'

const selectValues = (...cells) => `FROM (VALUES ${cells.map((cell, id) => `(${id}, ${cell})`)}) t(id, geom)`
const readColumnTypes = async (fixture, table = TABLE) =>
  Object.fromEntries((await fixture.readFields(table)).map((field) => [field.name, field.type]))
const listInPlaceFiles = async (fixture) =>
  (await fixture.listDataFiles()).map((file) => file.location).filter((path) => path.startsWith(fixture.source))

describe('convert', () => {
  it('rewrites the files that cannot be imported in place, and only those, in one commit', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=1/a.parquet', createPoints(0, 10, ', 1::INT AS n'))
    await fixture.writeParquet('k=1/b.parquet', createPoints(10, 10, UNSIGNED))

    expect((await fixture.migrate({ dryRun: true })).intake).toMatchObject({ borrowed: 1, converted: 1 })
    expect(fixture.storage.take('write', 'create')).toEqual([])
    await fixture.migrate()

    expect(await listInPlaceFiles(fixture)).toEqual([fixture.createPath('k=1/a.parquet')])
    expect((await fixture.readMetadata()).snapshots).toHaveLength(1)
    expect((await fixture.readRows('id, n')).at(-1)).toEqual({ id: 19, n: 200, k: 1n })
    expect((await fixture.sync()).changed).toBe(false)
  })

  it('keeps syncing, and converts again the remaining files of a group', async () => {
    const fixture = await createSourceFixture()
    for (const first of [0, 10, 20]) await fixture.writeParquet(`${first}.parquet`, createPoints(first, 10, UNSIGNED))
    await fixture.migrate()
    rmSync(fixture.createPath('0.parquet'))
    await fixture.writeParquet('30.parquet', createPoints(30, 10, UNSIGNED))
    expect((await fixture.sync()).intake).toEqual({ added: 1, changed: 0, removed: 1, borrowed: 0, converted: 3 })
    expect(await fixture.readIds()).toEqual(createRange(10, 30))
  })

  it('reads a file with conflicting field ids by its names', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, ', 5 AS n'), ', FIELD_IDS {id: 1, geom: 2, n: 3}')
    await fixture.writeParquet('b.parquet', createPoints(1, 1, ', 6 AS n'), ', FIELD_IDS {id: 3, geom: 2, n: 1}')
    await fixture.migrate()
    expect(await fixture.readRows('id, n')).toEqual([
      { id: 0, n: 5 },
      { id: 1, n: 6 },
    ])
  })

  it('widens other columns without changing a value', async () => {
    const fixture = await createSourceFixture()
    const extraColumns = `, 18446744073709551615::UBIGINT AS big, 4294967295::UINTEGER AS mid, TIMESTAMP_MS '2020-01-02 03:04:05.678' AS ms`
    await fixture.writeParquet('a.parquet', createPoints(0, 1, extraColumns))
    await fixture.migrate()
    expect(await readColumnTypes(fixture)).toMatchObject({ big: 'decimal(20, 0)', mid: 'long', ms: 'timestamp' })
    expect(await fixture.readRows('big, mid, ms')).toEqual([
      { big: '18446744073709551615', mid: '4294967295', ms: '2020-01-02 03:04:05.678' },
    ])
  })

  it('rejects truncating nanoseconds, with the row, unless that loss is accepted', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 3, `, make_timestamp_ns(1000 + (i = 2)::INT) AS t`))
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'LOSSY_CONVERSION',
      context: { file: fixture.createPath('a.parquet'), row: 2 },
      message: expect.stringContaining('acceptLoss: ["sub-microsecond"]'),
    })
    expect(await fixture.context.catalog.load(TABLE)).toBeUndefined()
    await expect(fixture.migrate({ acceptLoss: ['all'] })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'acceptLoss' },
    })
    await fixture.migrate({ acceptLoss: ['sub-microsecond'] })
    expect((await fixture.readRows('epoch_ns(t) AS t')).map((row) => row.t)).toEqual(['1000', '1000', '1000'])
  })

  it.each([
    ['hex WKB', WKB, 'wkb', WKB],
    ['hex EWKB', EWKB.toLowerCase(), 'ewkb', EWKB],
    ['EWKT', 'SRID=4326;POINT(1 2)', 'ewkb', EWKB],
  ])('makes binary geometry of %s, unless conversion is forbidden', async (form, text, encoding, hex) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectValues(`'${text}'`, 'NULL'))
    await expect(fixture.migrate({ convert: false })).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      context: { column: 'geom', option: 'convert' },
      message: expect.stringMatching(`holds ${form}`),
    })
    expect((await fixture.migrate()).geometry).toEqual({ geom: encoding })
    await fixture.writeParquet('b.parquet', `SELECT 2 AS id, '${text}' AS GEOM`)
    await fixture.sync()
    expect((await fixture.readRows('id, hex(geom) AS hex')).map((row) => row.hex)).toEqual([hex, null, hex])
  })

  it("keeps a Feature's properties", async () => {
    const fixture = await createSourceFixture()
    const feature = { type: 'Feature', id: 7, geometry: { type: 'Point', coordinates: [1, 2] }, properties: { a: 1 } }
    await fixture.writeParquet('a.parquet', selectValues(`'${JSON.stringify(feature)}'`))
    await fixture.migrate()
    const [row] = await fixture.readRows('hex(geom) AS hex, geom_feature')
    expect([row.hex, JSON.parse(row.geom_feature)]).toEqual([WKB, { ...feature, geometry: null }])
  })

  it('rejects a later file whose column it cannot convert', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectValues(`'${WKB}'`))
    await fixture.migrate({ convert: true })
    await fixture.writeParquet('b.parquet', selectValues('12'))
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      context: { column: 'geom', file: fixture.createPath('b.parquet') },
      message: expect.stringMatching(/is int in/),
    })
  })

  it.skipIf(!corpus)('rejects GeoArrow layouts that share a type but not a meaning', async () => {
    const source = join(corpus, 'geo-spec/geoarrow-encoding/data-{linestring,multipoint}-*')
    await expect((await createSourceFixture()).migrate({ source, convert: true })).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      message: expect.stringMatching(/GeoArrow multipoint in/),
    })
  })

  it('lets clean remove the output files of a first attempt that failed', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 10, UNSIGNED))
    fixture.storage.before = async (method, location) => {
      if (method === 'write' && location.endsWith('.metadata.json')) throw new Error('the disk is full')
    }
    await expect(fixture.migrate({ convert: true })).rejects.toThrow()
    fixture.storage.before = async () => {}
    await fixture.migrate({ convert: true })
    const listOutputFiles = () => readdirSync(`${fixture.context.warehouse}/geo/t/data`)
    expect(listOutputFiles()).toHaveLength(2)
    await cleanTable(fixture.context, { table: TABLE, graceMs: 0 })
    expect(listOutputFiles()).toHaveLength(1)
    expect(await fixture.readIds()).toEqual(createRange(0))
  })

  describe('with deferConversion', () => {
    async function runDeferredConversion() {
      const fixture = await createSourceFixture()
      await fixture.writeParquet('a.parquet', createPoints(0, 10, ', 1::INT AS n'))
      await fixture.writeParquet('b.parquet', createPoints(10, 10, UNSIGNED))
      const { pending } = await migrateSource(fixture.context, {
        source: fixture.source,
        table: TABLE,
        convert: true,
        deferConversion: true,
      })
      const plan = await loadPlan(fixture.context, pending.plan)
      await runRewrite(fixture.context, plan)
      return { fixture, plan }
    }

    it('commits nothing until commitConversion, which may be repeated', async () => {
      const { fixture, plan } = await runDeferredConversion()
      expect(await fixture.context.catalog.load(TABLE)).toBeUndefined()
      expect(await commitConversion(fixture.context, plan)).toMatchObject({ changed: true, rows: 20 })
      expect(await commitConversion(fixture.context, plan)).toMatchObject({ changed: false, rows: 20 })
      expect(await fixture.readIds()).toEqual(createRange(0, 20))
    })

    it('aborts if a file changes before the commit', async () => {
      const { fixture, plan } = await runDeferredConversion()
      await fixture.writeParquet('b.parquet', createPoints(20, 10, UNSIGNED))
      await expect(commitConversion(fixture.context, plan)).rejects.toMatchObject({
        code: 'FILE_CHANGED',
        context: { file: fixture.createPath('b.parquet') },
      })
    })
  })
})

describe('points', () => {
  it('adds a point column, in later files too', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', 'FROM (VALUES (0, 1.0::DOUBLE, 2.0::DOUBLE), (1, NULL, 2)) t(id, lon, lat)')
    expect((await fixture.migrate({ points: ['lon', 'lat'] })).geometry).toEqual({ geometry: 'wkb' })
    await fixture.writeParquet('b.parquet', 'SELECT 2 AS id, 1.0::DOUBLE AS lon, 2.0::DOUBLE AS lat')
    await fixture.sync()
    expect(await fixture.readRows('id, lon, hex(geometry) AS hex')).toEqual([
      { id: 0, lon: 1, hex: WKB },
      { id: 1, lon: null, hex: null },
      { id: 2, lon: 1, hex: WKB },
    ])

    await expect(fixture.migrate({ points: ['lat', 'lon'] })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'points' },
      message: expect.stringMatching(/"lon","lat"/),
    })
    await fixture.writeParquet('c.parquet', `SELECT 3 AS id, 'mine' AS geometry`)
    await expect(fixture.sync()).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      context: { table: TABLE, file: fixture.createPath('c.parquet'), column: 'geometry' },
    })
  })
})

describe('formatVersion: 3', () => {
  const v3 = { formatVersion: 3 }

  it('makes native geometry with bounds, row lineage and requested nanoseconds, and no Havasu tag', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet(
      'a.parquet',
      `SELECT 0 AS id, unhex('${EWKB_3857}') AS geom, make_timestamp_ns(1001) AS t`,
    )
    await fixture.migrate({ ...v3, casts: { t: 'timestamp_ns' } })

    const metadata = await fixture.readMetadata()
    expect(await readColumnTypes(fixture)).toMatchObject({ geom: 'geometry(EPSG:3857)', t: 'timestamp_ns' })
    expect(readFileSync((await fixture.sync()).metadataLocation, 'utf8')).not.toContain('havasu')
    expect(metadata['next-row-id']).toBe(1)
    const [{ lowerBounds, upperBounds }] = await fixture.listDataFiles()
    expect(decodeGeometryBounds(lowerBounds.get(2), upperBounds.get(2))).toEqual({ xmin: 1, ymin: 2, xmax: 1, ymax: 2 })
    expect(await fixture.readRows('hex(ST_AsWKB(geom)) AS hex, epoch_ns(t) AS t')).toEqual([{ hex: WKB, t: '1001' }])
  })

  it('imports compatible files in place, with their bounds', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet(
      'a.parquet',
      `SELECT id, geom::GEOMETRY AS geom FROM (${createPoints(0)})`,
      `, GEOPARQUET_VERSION 'NONE'`,
    )
    await fixture.migrate(v3)
    const [{ location, lowerBounds, upperBounds }] = await fixture.listDataFiles()
    expect(location).toBe(fixture.createPath('a.parquet'))
    expect(decodeGeometryBounds(lowerBounds.get(2), upperBounds.get(2))).toEqual({ xmin: 0, ymin: 0, xmax: 9, ymax: 9 })

    await fixture.writeParquet('b.parquet', `SELECT 10 AS id, unhex('${WKB}') AS geom`)
    expect((await fixture.sync()).intake).toMatchObject({ borrowed: 0, converted: 1 })
    await cluster(fixture.context, { table: TABLE, all: true })
    expect(await fixture.readIds()).toEqual(createRange(0, 11))
  })

  it('stops at an unknown CRS until the crs option states one', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await expect(fixture.migrate(v3)).rejects.toMatchObject({
      code: 'CRS_REQUIRED',
      context: { column: 'geom', option: 'crs' },
    })
    await expect(fixture.migrate({ ...v3, crs: 'metres' })).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'crs' },
    })
    await fixture.migrate({ ...v3, crs: 'epsg:27700' })
    expect((await readColumnTypes(fixture)).geom).toBe('geometry(EPSG:27700)')
  })

  it('keeps PROJJSON in a table property', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    const crs = { type: 'EngineeringCRS', name: 'Site grid' }
    await fixture.migrate({ ...v3, crs: JSON.stringify(crs) })
    expect((await readColumnTypes(fixture)).geom).toMatch(/^geometry\(projjson:/)
    expect(getGeometryColumns(await fixture.readMetadata())[0].crs).toEqual(crs)
  })

  it('stops at mixed SRIDs with their counts, and relabels nothing', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', selectValues(...[EWKB, EWKB, EWKB_3857].map((hex) => `unhex('${hex}')`)))
    await expect(fixture.migrate(v3)).rejects.toMatchObject({
      code: 'CRS_REQUIRED',
      message: expect.stringMatching(/4326: 2, 3857: 1/),
    })
    await expect(fixture.migrate({ ...v3, crs: '4326' })).rejects.toMatchObject({
      code: 'CRS_MISMATCH',
      context: { row: 2 },
      message: expect.stringMatching(/SRID 3857/),
    })
    await fixture.writeParquet('a.parquet', selectValues(`unhex('${EWKB}')`))
    await expect(fixture.migrate({ ...v3, crs: 'EPSG:3857' })).rejects.toMatchObject({
      code: 'CRS_MISMATCH',
      context: { column: 'geom', option: 'crs' },
    })
  })

  it('is rejected for an existing v2 target table', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.migrate()
    await expect(fixture.migrate(v3)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      context: { option: 'formatVersion' },
      message: expect.stringMatching(/formatVersion: 2.*new table name/),
    })
  })
})

describe('an Iceberg table as the source', () => {
  const TARGET_TABLE = 'geo.v3'
  const upgradeToV3 = (fixture) => migrate(fixture.context, { source: TABLE, table: TARGET_TABLE, formatVersion: 3 })

  /** A partitioned Havasu table with files of its own. */
  async function createHavasuTable() {
    const fixture = await createSourceFixture()
    for (const k of [0, 1]) await fixture.writeParquet(`k=${k}/a.parquet`, createPoints(10 * k))
    await fixture.migrate({ crs: 'EPSG:4326', havasuBounds: true })
    await detachTable(fixture.context, { table: TABLE })
    return fixture
  }

  it('upgrades a Havasu table to v3 and leaves it as it was', async () => {
    const fixture = await createHavasuTable()
    const before = await fixture.readMetadata()

    expect(await upgradeToV3(fixture)).toMatchObject({ table: TARGET_TABLE, rows: 20, geometry: { geom: 'wkb' } })

    expect(await fixture.readMetadata()).toEqual(before)
    expect(await readColumnTypes(fixture, TARGET_TABLE)).toMatchObject({ id: 'int', geom: 'geometry', k: 'long' })
    expect(await fixture.readRows('id, ST_AsText(geom) AS geom', TARGET_TABLE)).toEqual(
      await fixture.readRows('id, geom'),
    )
    expect((await upgradeToV3(fixture)).changed).toBe(false)
  })

  it('syncs its deletes, renames and new columns', async () => {
    const fixture = await createHavasuTable()
    await upgradeToV3(fixture)
    await fixture.writeParquet('delete.parquet', 'SELECT 12::INT AS id', ', FIELD_IDS {id: 1}')
    const location = fixture.createPath('delete.parquet')
    const deletes = { content: 'equality-deletes', location, specId: 0, partition: ['1'], rows: 1, equalityIds: [1] }
    await updateTable(fixture.context, TABLE, ({ metadata }) => {
      const [id, geom, ...rest] = getCurrentSchema(metadata).fields
      const added = { name: 'note', required: false, type: { kind: 'string' } }
      const next = setCurrentSchema(metadata, {
        kind: 'struct',
        fields: [id, { ...geom, name: 'shape' }, ...rest, added],
      })
      return writeSnapshot(fixture.storage, next, {
        operation: 'delete',
        add: [{ ...deletes, size: statSync(location).size }],
      })
    })

    expect(await sync(fixture.context, { table: TARGET_TABLE })).toMatchObject({
      geometry: { shape: 'wkb' },
      intake: { changed: 1 },
    })

    expect(await fixture.readIds(TARGET_TABLE)).toEqual(createRange(0, 20).filter((id) => id !== 12))
    expect((await readColumnTypes(fixture, TARGET_TABLE)).note).toBe('string')
  })

  it('is tagged in place when no conversion is asked for', async () => {
    const fixture = await createHavasuTable()
    expect((await migrate(fixture.context, { source: TABLE })).table).toBe(TABLE)
    await expect(migrate(fixture.context, { source: TABLE, table: TARGET_TABLE })).rejects.toMatchObject({
      code: 'WRONG_TABLE_KIND',
      context: { table: TABLE },
    })
  })

  it.skipIf(!corpus)("makes points of an external writer's v1 table", async () => {
    const fixture = await createSourceFixture()
    const metadataLocation = join(corpus, 'iceberg/airports/metadata/v2.metadata.json')
    await register(fixture.context, { metadataLocation, table: 'db.airports' })
    const result = await migrate(fixture.context, { source: 'db.airports', points: ['lon', 'lat'], formatVersion: 3 })
    expect(result).toMatchObject({ table: 'db_geo.airports', rows: 3376 })
    const same = `count(*) FILTER (ST_AsText(geometry) = ST_AsText(format('POINT ({} {})', lon, lat)::GEOMETRY)) AS same`
    expect(await fixture.readRows(same, result.table)).toEqual([{ same: '3376' }])
  })
})
