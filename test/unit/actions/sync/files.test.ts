import { copyFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { describe, expect, it } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { migrateSource } from '../../../../lib/actions/sync/migrate.js'
import { RejectedError } from '../../../../lib/common/errors.js'
import { decodeBound } from '../../../../lib/iceberg/bounds.js'
import { getNameMapping } from '../../../../lib/iceberg/name-mapping.js'
import { SkippedSourceError } from '../../../../lib/sources/source.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../../support/source-fixture.js'

const getColumnTypes = (fields) => Object.fromEntries(fields.map((field) => [field.name, field.type]))

describe('sources', () => {
  it('imports the files of a directory in place, tags the geometry and writes no data', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.writeParquet('deeper/b.parquet', createPoints(10))

    const result = await fixture.migrate()

    expect(result).toMatchObject({ table: TABLE, changed: true, rows: 20, files: 2, geometry: { geom: 'wkt' } })
    expect((await fixture.readFields())[1]['havasu.geometry-encoding']).toBe('wkt')
    expect((await fixture.readMetadata()).properties['gc.enabled']).toBe('false')
    expect(
      fixture.storage.take('write', 'create').filter((location) => !location.includes('/geo/t/metadata/')),
    ).toEqual([])
    expect(await fixture.readIds()).toEqual(createRange(0, 20))
  })

  it('ingests one file, and names the table after it', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('My Places [1].parquet', createPoints(0))
    await fixture.writeParquet('other.parquet', createPoints(10))
    const result = await fixture.migrate({ source: fixture.createPath('My Places [1].parquet'), table: undefined })
    expect(result).toMatchObject({ table: 'default.my_places_1', rows: 10 })
  })

  it('ingests what a glob matches, with the keys on both sides of its first wildcard', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('theme=places/type=a/1.parquet', createPoints(0, 1))
    await fixture.writeParquet('theme=places/type=b/2.parquet', createPoints(1, 1))
    await fixture.writeParquet('theme=roads/type=a/3.parquet', createPoints(2, 1))
    await fixture.migrate({ source: `${fixture.source}/theme=places/type=*/*` })
    expect(await fixture.readRows('id')).toEqual([
      { id: 0, theme: 'places', type: 'a' },
      { id: 1, theme: 'places', type: 'b' },
    ])
  })

  it.each([
    ['k=1*', [0, 1]],
    ['k=1/*', [0]],
    ['k={1,2}/*.parquet', [0, 2]],
    ['**/b.parquet', [1]],
  ])('selects the right files for the glob %s', async (glob, ids) => {
    const fixture = await createSourceFixture()
    for (const [id, name] of ['k=1/a.parquet', 'k=1/deep/er/b.parquet', 'k=2/c.parquet'].entries())
      await fixture.writeParquet(name, createPoints(id, 1))
    await fixture.migrate({ source: `${fixture.source}/${glob}` })
    expect(await fixture.readIds()).toEqual(ids)
  })

  it('checks geometry overrides against a sample, for an existing table too', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 10, `, 'words' AS note`))
    const geometry = { note: 'wkt' }
    await expect(fixture.migrate({ geometry })).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      context: { column: 'note' },
      message: expect.stringMatching(/note.* cannot be wkt/),
    })
    await fixture.migrate()
    await expect(fixture.migrate({ geometry })).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      context: { column: 'note' },
      message: expect.stringMatching(/note.* cannot be wkt/),
    })
    await expect(fixture.migrate({ geometry: { geom: 'geojson' } })).rejects.toMatchObject({
      code: 'ENCODING_MISMATCH',
      context: { column: 'geom' },
      message: expect.stringMatching(/geom.* cannot be geojson/),
    })
  })

  it('ignores markers, checksums, temporary directories and empty objects, and reads files with no extension', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('20270101_000000_00001_abcde_bucket-0', createPoints(0))
    await fixture.writeParquet('_temporary/0/part.parquet', createPoints(10))
    await fixture.writeParquet('.hive-staging/part.parquet', createPoints(20))
    for (const name of ['_SUCCESS', '.part.parquet.crc', 'x_$folder$']) fixture.writeBytes(name, 'x')
    fixture.writeBytes('empty.parquet', '')
    await fixture.migrate()
    expect(await fixture.readIds()).toEqual(createRange(0))
  })

  describe.each([
    ['Delta Lake', '_delta_log/00000000000000000000.json'],
    ['Hudi', '.hoodie/hoodie.properties'],
    ['Iceberg', 'metadata/v1.metadata.json'],
  ])('the directory of a %s table', (format, marker) => {
    it.each(['', 't', 't/data', 't/data/a.parquet', 't/*/*.parquet'])('is rejected through "%s"', async (subpath) => {
      const fixture = await createSourceFixture()
      await fixture.writeParquet('t/data/a.parquet', createPoints(0))
      fixture.writeBytes(`t/${marker}`, '{}')
      await expect(fixture.migrate({ source: join(fixture.source, subpath) })).rejects.toMatchObject({
        code: 'UNSUPPORTED_SOURCE',
        message: expect.stringMatching(new RegExp(`source/t is an? ${format} table`)),
      })
    })
  })

  it.each([
    ['truncated', (bytes) => bytes.subarray(0, -20)],
    ['not Parquet', () => 'id,geom\n1,POINT (1 2)\n'],
  ])('imports nothing when one file is %s, and names it', async (_, corrupt) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    fixture.writeBytes('b.parquet', corrupt(readFileSync(fixture.createPath('a.parquet'))))
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'CORRUPT_DATA_FILE',
      context: { file: fixture.createPath('b.parquet') },
    })
    expect(existsSync(fixture.context.warehouse)).toBe(false)
  })

  it('rejects a source without geometry, and says how to name a column', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', `SELECT 1 AS id, 'Point Pleasant' AS geom`)
    const error = await fixture.migrate().catch((thrown) => thrown)
    expect(error).toBeInstanceOf(SkippedSourceError)
    expect(error).toMatchObject({ code: 'NO_GEOMETRY', context: { option: 'geometry' } })
  })

  it('rejects a source that does not exist', async () => {
    await expect((await createSourceFixture()).migrate()).rejects.toMatchObject({ code: 'SOURCE_EMPTY' })
  })

  it.each([{ formatVersion: 4 }, { workers: 0 }, { crs: 'meters' }, { acceptLoss: ['all'] }])(
    'rejects %j before it reads anything',
    async (options) => {
      const fixture = await createSourceFixture()
      await fixture.writeParquet('a.parquet', createPoints(0))
      await expect(fixture.migrate(options)).rejects.toMatchObject({
        code: 'INVALID_OPTION',
        context: { option: Object.keys(options)[0] },
      })
      expect(fixture.storage.calls).toEqual([])
    },
  )

  it('never writes below the source, even through a link', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    symlinkSync(fixture.source, join(fixture.root, 'link'))
    for (const directory of [fixture.source, join(fixture.root, 'link')]) {
      const context = await connect({ warehouse: join(directory, 'warehouse') })
      for (const source of [fixture.source, `${fixture.source}/**/*.parquet`]) {
        await expect(migrateSource(context, { source })).rejects.toMatchObject({
          code: 'SOURCE_OVERLAP',
          context: { option: 'warehouse' },
        })
      }
    }
    expect(existsSync(join(fixture.source, 'warehouse'))).toBe(false)
  })

  it('allows a warehouse beside the files of a glob that cannot reach it', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    const context = await connect({ warehouse: join(fixture.source, 'warehouse') })
    const options = { source: `${fixture.source}/*.parquet`, table: TABLE }
    expect((await migrateSource(context, options)).rows).toBe(10)
    expect((await migrateSource(context, options)).changed).toBe(false)
  })

  it('never touches a table that has another source', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('one/a.parquet', createPoints(0))
    await fixture.writeParquet('two/a.parquet', createPoints(10))
    await fixture.migrate({ source: fixture.createPath('one') })
    await expect(fixture.migrate({ source: fixture.createPath('two') })).rejects.toMatchObject({
      code: 'TABLE_EXISTS',
      context: { table: TABLE },
      message: expect.stringMatching(/synced from .*one/),
    })
    expect(await fixture.readIds()).toEqual(createRange(0))
  })

  it('writes nothing in a dry run, and reports what the real one then does', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=1/a.parquet', createPoints(0))
    const planned = await fixture.migrate({ dryRun: true })
    expect(existsSync(fixture.context.warehouse)).toBe(false)
    const { changed, rows, files, geometry, intake } = await fixture.migrate()
    expect(planned).toMatchObject({ changed, rows, files, geometry, intake })
  })
})

describe('on S3', () => {
  async function createBucketSource({ versioned = true, archived = false }) {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    const storage = new (class extends MemoryStorage {
      isVersioned = async () => versioned
      async *list(directory) {
        for await (const object of super.list(directory)) yield { ...object, archived }
      }
    })()
    await storage.write('s3://lake/t/a.parquet', readFileSync(fixture.createPath('a.parquet')))
    const context = await connect({ warehouse: 's3://warehouse/w', storage, onWarning: () => {} })
    Object.assign(context.catalog, { isGlue: true })
    return (options = {}) => migrateSource(context, { source: 's3://lake/t/', ...options })
  }

  it('imports in place from an unversioned bucket only once it is accepted by name, and remembers that', async () => {
    const runMigrate = await createBucketSource({ versioned: false })
    expect(await runMigrate({ dryRun: true })).toMatchObject({
      intake: { borrowed: 0, converted: 1 },
      conversion: { reasons: [{ reason: 'the bucket lake is not versioned' }] },
    })
    await expect(runMigrate({ convert: false })).rejects.toMatchObject({
      code: 'BUCKET_NOT_VERSIONED',
      message: expect.stringMatching(/acceptUnversioned: \["lake"\]/),
    })
    await expect(runMigrate({ convert: false, acceptUnversioned: ['other'] })).rejects.toThrow(SkippedSourceError)
    expect((await runMigrate({ acceptUnversioned: ['lake'] })).intake).toMatchObject({ borrowed: 1, converted: 0 })
    expect((await runMigrate({ rebuild: true })).intake).toMatchObject({ borrowed: 1, converted: 0 })
  })

  it('rejects archived objects by name', async () => {
    await expect((await createBucketSource({ archived: true }))()).rejects.toMatchObject({
      code: 'OBJECT_ARCHIVED',
      message: expect.stringMatching(/s3:\/\/lake\/t\/a\.parquet/),
    })
  })
})

describe('partitions', () => {
  it('reads values as Hive wrote them', async () => {
    const fixture = await createSourceFixture()
    const directories = ['__HIVE_DEFAULT_PARTITION__', 'a%2Fb', 'a+b c', '00', '100%', 'caf%C3%A9', 'x=y']
    for (const [id, directory] of directories.entries())
      await fixture.writeParquet(`k=${directory}/a.parquet`, createPoints(id, 1))
    await fixture.migrate()
    expect((await fixture.readRows('id')).map((row) => row.k)).toEqual([
      null,
      'a/b',
      'a+b c',
      '00',
      '100%',
      'café',
      'x=y',
    ])
  })

  it('makes one column of a key that the files have too, in their type', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('Hour=00/a.parquet', createPoints(0, 1, ', 0 AS hour'))
    await fixture.writeParquet('Hour=01/a.parquet', createPoints(1, 1))
    await fixture.migrate()
    expect(getColumnTypes(await fixture.readFields())).toEqual({ id: 'int', geom: 'string', hour: 'int' })
    expect((await fixture.readRows('id')).map((row) => row.hour)).toEqual([0, 1])
  })

  it('rejects a key whose column says otherwise, unless the key is ignored', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=1/a.parquet', createPoints(0, 2, ', i::INT AS k'))
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'INVALID_PARTITION',
      context: { file: fixture.createPath('k=1/a.parquet'), column: 'k', option: 'ignorePartitionKeys' },
    })
    await fixture.migrate({ ignorePartitionKeys: ['k'] })
    expect((await fixture.readRows()).map((row) => row.k)).toEqual([0, 1])
    expect((await fixture.sync()).changed).toBe(false)
  })

  it('rejects directories whose keys disagree, naming a file of each', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=1/a.parquet', createPoints(0))
    await fixture.writeParquet('b.parquet', createPoints(10))
    await expect(fixture.migrate()).rejects.toMatchObject({
      code: 'INVALID_PARTITION',
      message: expect.stringMatching(/b\.parquet.*a\.parquet/),
    })
  })
})

describe('schemas', () => {
  it('merges name cases, orders, additions and widths', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet(
      'a.parquet',
      `SELECT 1::INT AS id, 'POINT (1 2)' AS Geom, {'a': 1.5::FLOAT} AS s, 1.5::DECIMAL(5, 1) AS d`,
    )
    await fixture.writeParquet(
      'b.parquet',
      `SELECT {'b': [1], 'A': 1.5::DOUBLE} AS s, 'POINT (3 4)' AS geom, 2::BIGINT AS id, 1.5::DECIMAL(20, 1) AS d, true AS extra`,
    )

    const result = await fixture.migrate()

    const fields = await fixture.readFields()
    expect(getColumnTypes(fields)).toMatchObject({ id: 'long', Geom: 'string', d: 'decimal(20, 1)', extra: 'boolean' })
    expect(getColumnTypes(fields[2].type.fields)).toMatchObject({ a: 'double', b: { type: 'list', element: 'int' } })
    const mapping = getNameMapping(await fixture.readMetadata())
    expect(mapping.map((mapped) => mapped.names)).toEqual([['id'], ['Geom', 'geom'], ['s'], ['d'], ['extra']])
    expect(mapping[2].fields[0].names).toEqual(['a', 'A'])
    expect(result.geometry).toEqual({ Geom: 'wkt' })
  })

  it('finds geometry that only one file in the middle has values for', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('00.parquet', 'SELECT 0 AS id, NULL::VARCHAR AS geom')
    for (const index of createRange(10, 40))
      copyFileSync(fixture.createPath('00.parquet'), fixture.createPath(`${index}.parquet`))
    await fixture.writeParquet('12.parquet', createPoints(0))
    expect((await fixture.migrate()).geometry).toEqual({ geom: 'wkt' })
    expect(fixture.storage.take('read').filter((location) => location.startsWith(fixture.source)).length).toBeLessThan(
      55,
    )
  })

  it("maps Hive's list layout for DuckDB, and does not import its map layout in place", async () => {
    const fixture = await createSourceFixture()
    const writeHiveFile = (kind, wrapper, children, value) => {
      const schema = [
        { name: 'hive_schema', num_children: 2 },
        { name: 'geom', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' },
        { name: kind.toLowerCase(), converted_type: kind, repetition_type: 'OPTIONAL', num_children: 1 },
        { name: wrapper, repetition_type: 'REPEATED', num_children: children.length },
        ...children.map((name) => ({ name, type: 'INT32', repetition_type: 'REQUIRED' })),
      ]
      const columnData = [
        { name: 'geom', data: ['POINT (1 2)'] },
        { name: kind.toLowerCase(), data: [value] },
      ]
      fixture.writeBytes(kind, Buffer.from(parquetWriteBuffer({ schema, columnData })))
    }
    writeHiveFile('LIST', 'bag', ['array_element'], [1])
    await fixture.migrate()
    expect(getNameMapping(await fixture.readMetadata())[1].fields[0].names).toEqual(['element', 'bag'])
    writeHiveFile('MAP', 'map', ['key', 'value'], new Map([[1, 2]]))
    await expect(fixture.sync({ convert: false })).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      message: expect.stringMatching(/column map is a map in Hive's legacy layout/),
    })
  })

  it('ignores the types of a file without rows', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 0, `, 1::UBIGINT AS v`))
    await fixture.writeParquet('b.parquet', createPoints(0, 1, `, 'one' AS v`))
    expect((await fixture.migrate()).rows).toBe(1)
    expect((await fixture.sync()).changed).toBe(false)
  })

  it('rejects a dotted name that readers would take for a nested field', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, {'b': 1} AS a, 2 AS "a.b"`))
    await expect(fixture.migrate()).rejects.toMatchObject({ code: 'AMBIGUOUS_COLUMN', context: { column: 'a.b' } })
  })

  it("adopts the files' own field ids, and imports no file with other ids in place", async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0), ', FIELD_IDS {id: 7, geom: 3}')
    await fixture.writeParquet('b.parquet', createPoints(10))
    await fixture.migrate()
    expect((await fixture.readFields()).map((field) => field.id)).toEqual([7, 3])

    await fixture.writeParquet('c.parquet', createPoints(20), ', FIELD_IDS {id: 3, geom: 7}')
    await expect(fixture.sync({ convert: false })).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      context: { file: fixture.createPath('c.parquet'), option: 'convert' },
      message: expect.stringMatching(/field id 3, but is field 7/),
    })
    await fixture.writeParquet('c.parquet', createPoints(20), ', FIELD_IDS {id: 7}')
    await expect(fixture.sync({ convert: false })).rejects.toMatchObject({
      code: 'CONVERSION_REQUIRED',
      message: expect.stringMatching(/none on column geom/),
    })
  })

  it.each([
    [`TIMESTAMP_MS '2020-01-01'`, /timestamp in milliseconds/],
    [`TIMESTAMP_NS '2020-01-01'`, /timestamp in nanoseconds/],
    ['1::UTINYINT', /unsigned 8-bit/],
    ['uuid()', /UUID with statistics/],
    ['1::UBIGINT', /unsigned 64-bit/],
    [`'POINT (1 2)'::GEOMETRY`, /native GEOMETRY/],
  ])('does not import a column of %s in place, and reports the reason and the fix', async (value, reason) => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0, 1, `, ${value} AS v`), `, GEOPARQUET_VERSION 'NONE'`)
    const error = await fixture.migrate({ convert: false }).catch((thrown) => thrown)
    expect(error).toBeInstanceOf(RejectedError)
    expect(error).toMatchObject({
      code: 'CONVERSION_REQUIRED',
      context: { file: fixture.createPath('a.parquet'), option: 'convert' },
    })
    for (const part of [/column v/, reason]) expect(error.message).toMatch(part)
  })
})

describe('statistics', () => {
  it('aggregates the row groups, for columns beyond the 100th too', async () => {
    const fixture = await createSourceFixture()
    const filler = createRange(0, 110).map((index) => `, ${index} AS c${index}`)
    const last = `, CASE WHEN i >= 2048 THEN i::DOUBLE END AS xmin, repeat('z', 40) AS long_text`
    await fixture.writeParquet('a.parquet', createPoints(0, 6144, filler.join('') + last), ', ROW_GROUP_SIZE 2048')
    await fixture.migrate()

    const [file] = await fixture.listDataFiles()
    const findFieldId = async (name) => (await fixture.readFields()).find((field) => field.name === name).id
    const [xmin, text] = [await findFieldId('xmin'), await findFieldId('long_text')]
    const double = { kind: 'float', bits: 64 }
    expect([file.lowerBounds, file.upperBounds].map((bounds) => decodeBound(double, bounds.get(xmin)))).toEqual([
      2048, 6143,
    ])
    expect([file.valueCounts.get(xmin), file.nullCounts.get(xmin)]).toEqual([6144, 2048])
    expect(Buffer.from(file.upperBounds.get(text)).toString()).toBe(`${'z'.repeat(15)}{`)
    expect(file.splitOffsets).toHaveLength(3)
    expect(file.lowerBounds.has(await findFieldId('geom'))).toBe(false)
  })

  it('writes Havasu bounds on request, for later files too', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.migrate({ havasuBounds: true })
    await fixture.writeParquet('b.parquet', createPoints(20))
    await fixture.sync()
    const bboxes = (await fixture.listDataFiles())
      .map((file) => file.geometryBounds.get(2))
      .sort((a, b) => a.xmin - b.xmin)
    expect(bboxes).toEqual([
      { xmin: 0, ymin: 0, xmax: 9, ymax: 9 },
      { xmin: 20, ymin: 20, xmax: 29, ymax: 29 },
    ])
    await fixture.sync({ havasuBounds: false })
    expect((await fixture.listDataFiles()).map((file) => file.geometryBounds)).toEqual([undefined, undefined])
  })
})
