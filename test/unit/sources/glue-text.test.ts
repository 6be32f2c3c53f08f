import { gzipSync } from 'node:zlib'
import { GlueClient } from '@aws-sdk/client-glue'
import { expect, it } from 'vitest'
import { skipWithoutGeometry } from '../../../lib/actions/sync/footers/sample-files.js'
import { createGlueSource } from '../../../lib/sources/glue-source.js'
import { SkippedSourceError } from '../../../lib/sources/source.js'
import { getClientSettings } from '../../../lib/storage/aws.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createStrictGlue } from '../../support/stub-aws.js'
import { readTextFile } from '../../support/text-files.js'

const LAZY_SIMPLE = 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
const OPEN_CSV = 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
const OPENX_JSON = 'org.openx.data.jsonserde.JsonSerDe'

const createDescriptor = (SerializationLibrary, Parameters, columns, Location = 's3://lake/t/') => ({
  Location,
  InputFormat: 'org.apache.hadoop.mapred.TextInputFormat',
  SerdeInfo: { SerializationLibrary, Parameters },
  Columns: Object.entries(columns).map(([Name, Type]) => ({ Name, Type })),
})

async function listTable(StorageDescriptor, contents, { partitions = [], ...table } = {}) {
  const glue = createStrictGlue()
  const storage = new MemoryStorage()
  for (const [key, content] of Object.entries(contents)) await storage.write(`s3://lake/t/${key}`, Buffer.from(content))
  glue.tables.set('db.t', { Name: 't', StorageDescriptor, ...table })
  glue.partitions.set('db.t', partitions)
  const client = new GlueClient({ ...getClientSettings(), ...glue.settings })
  return { storage, listing: await (await createGlueSource({ storage }, 'db.t', { client })).list() }
}

async function readTable(...parameters) {
  const { storage, listing } = await listTable(...parameters)
  return (await Promise.all(listing.files.map((file) => readTextFile(storage, file)))).flatMap(({ rows }) => rows)
}

it("reads Hive's default text format, with nested values and missing fields", async () => {
  const columns = { id: 'int', name: 'varchar(9)', tags: 'array<bigint>', sizes: 'map<string,double>' }
  const descriptor = createDescriptor(LAZY_SIMPLE, { 'serialization.format': '1' }, columns)
  expect(await readTable(descriptor, { '000000_0': '007\x01"a\x011\x022\x01k\x031.5\n\\N\x01\n' })).toEqual([
    { id: 7, name: '"a', tags: [1n, 2n], sizes: new Map([['k', 1.5]]) },
    { id: null, name: '', tags: null, sizes: null },
  ])
})

it('follows the delimiter, escape character and header count of LazySimpleSerDe', async () => {
  const descriptor = createDescriptor(
    LAZY_SIMPLE,
    { 'field.delim': '|', 'escape.delim': '\\' },
    { zip: 'string', price: 'decimal(5,2)' },
  )
  const table = { Parameters: { 'skip.header.line.count': '2' } }
  expect(await readTable(descriptor, { 'a.gz': gzipSync('title\nz|p\n1\\|2|1.5\n123|\\N\n') }, table)).toEqual([
    { zip: '1|2', price: 150n },
    { zip: '123', price: null },
  ])
})

it('reads both kinds of escaped quote, and numeric dates, with OpenCSVSerde', async () => {
  const descriptor = createDescriptor(OPEN_CSV, { separatorChar: ';' }, { name: 'string', day: 'date' })
  expect(await readTable(descriptor, { 'a.txt': '"a;\\"b""\\\\";18276\nc;1970-01-02\n' })).toEqual([
    { name: 'a;"b"\\', day: 18_276 },
    { name: 'c', day: 1 },
  ])
})

it('reads each partition with its own column order', async () => {
  const describe = (columns, location) => createDescriptor(OPEN_CSV, {}, columns, location)
  const partitions = [
    { Values: ['1'], StorageDescriptor: describe({ b: 'string', a: 'int' }, 's3://lake/t/1') },
    { Values: ['2'], StorageDescriptor: describe({ a: 'int', old_b: 'string' }, 's3://lake/t/2') },
  ]
  const table = { partitions, PartitionKeys: [{ Name: 'p', Type: 'int' }] }
  expect(await readTable(describe({ a: 'int', b: 'string' }), { '1/f': 'x,1\n', '2/f': '2,y\n' }, table)).toEqual([
    { a: 1, b: 'x' },
    { a: 2, b: 'y' },
  ])
})

it('reads JSON by declared types and mappings, and keeps GeoJSON and undeclared members', async () => {
  const columns = {
    id: 'bigint',
    ts: 'timestamp',
    info: 'struct<n:int>',
    geom: 'struct<type:string,coordinates:array<double>>',
  }
  const geom = '{"type":"LineString","coordinates":[[0,0],[1,1]]}'
  const text = `{"ID":"7","time":"1970-01-01 00:00:01","info":{"N":2},"geom":${geom},"extra":true}\n`
  expect(await readTable(createDescriptor(OPENX_JSON, { 'mapping.ts': 'time' }, columns), { f: text })).toEqual([
    { id: 7n, ts: 1_000_000n, info: { n: 2 }, geom, extra: true },
  ])
})

it.each([
  [LAZY_SIMPLE, 'int', '1\n\nx\n', 'INVALID_VALUE'],
  [LAZY_SIMPLE, 'int', '1\n\n2147483648\n', 'INVALID_VALUE'],
  [LAZY_SIMPLE, 'float', '1\n\n1e39\n', 'INVALID_VALUE'],
  [LAZY_SIMPLE, 'string', 'a\nb\n"c,d"\n', 'INVALID_RECORD'],
  [OPENX_JSON, 'struct<n:int>', '{}\n{}\n{"a":{"m":1}}\n', 'INVALID_VALUE'],
])('rejects with its line what %s would drop from a column of type %s', async (serDe, type, text, code) => {
  await expect(
    readTable(createDescriptor(serDe, { 'field.delim': ',' }, { a: type }), { f: text }),
  ).rejects.toMatchObject({
    code,
    context: { file: 's3://lake/t/f', line: 3 },
  })
})

it('changes the revision of files with their declaration', async () => {
  const getRevision = async (type) =>
    (await listTable(createDescriptor(OPEN_CSV, {}, { a: type }), { f: '1\n' })).listing.files[0].revision
  expect(await getRevision('int')).toBe(await getRevision('int'))
  expect(await getRevision('int')).not.toBe(await getRevision('string'))
})

it('skips a table without geometry after reading only its first rows', async () => {
  const descriptor = createDescriptor(OPEN_CSV, {}, { a: 'string', b: 'int' })
  const { storage, listing } = await listTable(descriptor, { f: `${`${'x'.repeat(100)},1\n`.repeat(20_000)}"unclosed` })
  const error = await skipWithoutGeometry(storage, 'glue:db.t', listing).catch((thrown) => thrown)
  expect(error).toBeInstanceOf(SkippedSourceError)
  expect(error.code).toBe('NO_GEOMETRY')
})
