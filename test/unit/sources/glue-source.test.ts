import { GlueClient } from '@aws-sdk/client-glue'
import { describe, expect, it } from 'vitest'
import { createGlueSource } from '../../../lib/sources/glue-source.js'
import { SkippedSourceError } from '../../../lib/sources/source.js'
import { getClientSettings } from '../../../lib/storage/aws.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createStrictGlue } from '../../support/stub-aws.js'

const InputFormat = 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat'
const createPartition = (Location, ...Values) => ({ Values, StorageDescriptor: { Location, InputFormat } })

async function createSource({ table = {}, descriptor = {}, partitions = [], keys, options }) {
  const glue = createStrictGlue()
  const storage = new MemoryStorage()
  for (const key of keys) await storage.write(`s3://${key}`, new Uint8Array(1))
  const entry = { Name: 't', StorageDescriptor: { Location: 's3://lake/t/', InputFormat, ...descriptor }, ...table }
  glue.tables.set('db.t', entry)
  glue.partitions.set('db.t', partitions)
  const client = new GlueClient({ ...getClientSettings(), ...glue.settings })
  return { entry, source: await createGlueSource({ storage }, 'DB.t', { client, ...options }) }
}

const listFiles = async (setup) => (await createSource(setup)).source.list()
const getValuesByFile = ({ files }) => Object.fromEntries(files.map((file) => [file.location.slice(5), file.partition]))
const day = { PartitionKeys: [{ Name: 'day', Type: 'date' }] }

it('takes values, types and locations from Glue, over every page of partitions', async () => {
  const listing = await listFiles({
    table: day,
    descriptor: {
      Columns: [
        { Name: 'id', Type: 'bigint' },
        { Name: 'truncated', Type: 'struct<a:' },
      ],
    },
    partitions: [
      createPartition('s3://lake/t/monday/', '2027-01-04'),
      createPartition('s3a://other/moved', '2027-01-05'),
      createPartition('s3://lake/t/day=x', '__HIVE_DEFAULT_PARTITION__'),
      createPartition('s3://lake/t/empty', '2027-01-06'),
      createPartition('s3://lake/t/single.parquet', '2027-01-07'),
    ],
    keys: [
      'lake/t/monday/a',
      'lake/t/monday/_SUCCESS',
      'other/moved/b',
      'lake/t/day=x/c',
      'lake/t/single.parquet',
      'lake/t/unregistered/d',
    ],
  })
  expect(getValuesByFile(listing)).toEqual({
    'lake/t/monday/a': ['2027-01-04'],
    'other/moved/b': ['2027-01-05'],
    'lake/t/day=x/c': [null],
    'lake/t/single.parquet': ['2027-01-07'],
  })
  expect(listing.partitionKeys).toEqual([{ name: 'day', type: { kind: 'date' } }])
  expect(listing.declaredColumns.map(({ name }) => name)).toEqual(['id'])
  expect(listing.directories).toEqual(['s3://lake/t', 's3://other/moved'])
})

it('rejects partitions that overlap, naming both', async () => {
  const partitions = [
    createPartition('s3://lake/t/a/b', 'inner'),
    createPartition('s3://lake/t/a-1', 'beside'),
    createPartition('s3://lake/t/a', 'outer'),
  ]
  await expect(listFiles({ table: day, partitions, keys: [] })).rejects.toMatchObject({
    code: 'SOURCE_OVERLAP',
    context: { table: 'db.t' },
    message: expect.stringMatching(/outer .* and inner /),
  })
})

it('rejects a partitioned table whose root is a Delta table', async () => {
  const setup = {
    table: day,
    partitions: [createPartition('s3://lake/t/a', 'a')],
    keys: ['lake/t/a/f', 'lake/t/_delta_log/0.json'],
  }
  await expect(listFiles(setup)).rejects.toMatchObject({
    code: 'UNSUPPORTED_SOURCE',
    context: { file: 's3://lake/t' },
    message: expect.stringContaining('Delta Lake'),
  })
})

it.each([
  ['a view', { table: { TableType: 'VIRTUAL_VIEW' } }],
  ['a resource link', { table: { TargetTable: { Name: 'x' } } }],
  ['an external catalog', { table: { FederatedTable: { Identifier: 'x' } } }],
  [
    'sync(context, { table: "db.t" })',
    { table: { Parameters: { table_type: 'iceberg', metadata_location: 's3://lake/m' } } },
  ],
  ['a delta table', { table: { Parameters: { 'spark.sql.sources.provider': 'delta' } } }],
  ['TextInputFormat', { descriptor: { InputFormat: 'org.apache.hadoop.mapred.TextInputFormat' } }],
  ['HoodieParquetInputFormat', { descriptor: { InputFormat: 'org.apache.hudi.hadoop.HoodieParquetInputFormat' } }],
])('skips a table that is not plain Parquet: %s', async (reason, setup) => {
  const error = await listFiles({ ...setup, keys: ['lake/t/a'] }).catch((thrown) => thrown)
  expect(error).toBeInstanceOf(SkippedSourceError)
  expect(error).toMatchObject({ code: 'UNSUPPORTED_SOURCE', message: expect.stringContaining(reason) })
})

it('checks at every listing whether Lake Formation governs the table', async () => {
  const { source, entry } = await createSource({ keys: ['lake/t/a'] })
  expect((await source.list()).files).toHaveLength(1)
  entry.IsRegisteredWithLakeFormation = true
  await expect(source.list()).rejects.toMatchObject({
    code: 'LAKE_FORMATION_GOVERNED',
    context: { table: 'db.t', option: 'allowLakeFormation' },
  })
  expect(
    (await listFiles({ table: entry, keys: ['lake/t/a'], options: { allowLakeFormation: true } })).files,
  ).toHaveLength(1)
})

describe('partition projection', () => {
  const createProjectedTable = (keys, settings, template) => ({
    PartitionKeys: Object.entries(keys).map(([Name, Type]) => ({ Name, Type })),
    Parameters: {
      'projection.enabled': 'true',
      ...Object.fromEntries(Object.entries(settings).map(([key, value]) => [`projection.${key}`, value])),
      ...(template && { 'storage.location.template': template.replace(/<(\w+)>/g, '$${$1}') }),
    },
  })

  it('reads the directories that Athena would, and ignores registered partitions', async () => {
    const table = createProjectedTable(
      { region: 'string', shard: 'int' },
      {
        'region.type': ' ENUM',
        'region.values': 'n.a,eu',
        'shard.type': 'integer',
        'shard.range': '0, 20',
        'shard.interval': '5',
        'shard.digits': '2',
      },
    )
    const directories = [
      'region=eu/shard=05',
      'region=n.a/shard=20',
      'region=nxa/shard=05',
      'region=eu/shard=5',
      'region=eu/shard=06',
      'region=eu/shard=25',
    ]
    const keys = directories.map((directory) => `lake/t/${directory}/f`)
    const listing = await listFiles({
      table,
      keys,
      partitions: [createPartition('s3://lake/t/region=eu/shard=25', 'eu', '25')],
    })
    expect(getValuesByFile(listing)).toEqual({ [keys[0]]: ['eu', '05'], [keys[1]]: ['n.a', '20'] })
  })

  it.each([
    ['string', '2021/03/04/05'],
    ['timestamp', '2021-03-04 05:00:00'],
    ['date', '2021-03-04'],
  ])('reads dates that span directories, up to now, as a %s', async (type, value) => {
    const table = createProjectedTable(
      { hour: type, device: 'string' },
      {
        'hour.type': 'date',
        'hour.format': 'yyyy/MM/dd/HH',
        'hour.range': '2021/01/01/00,NOW + 1 DAY',
        'device.type': 'injected',
      },
      's3://other/in/dev-<device>/<hour>/',
    )
    const keys = ['2021/03/04/05', '2020/12/31/23', '2999/01/01/00'].map((hour) => `other/in/dev-x 1/${hour}/f`)
    const listing = await listFiles({ table, keys })
    expect(getValuesByFile(listing)).toEqual({ [keys[0]]: [value, 'x 1'] })
    expect(listing.directories).toEqual(['s3://other/in'])
  })

  it.each([
    [{ 'k.type': 'date', 'k.format': 'yyyy-ww', 'k.range': 'NOW,NOW' }, undefined, 'may use only'],
    [{ 'k.type': 'integer', 'k.range': '1' }, undefined, 'two numbers'],
    [{}, undefined, 'its type must be'],
    [{ 'k.type': 'injected' }, 's3://lake/t/', 'every partition key'],
  ])('rejects an unsupported projection: %j', async (settings, template, reason) => {
    await expect(
      listFiles({ table: createProjectedTable({ k: 'string' }, settings, template), keys: [] }),
    ).rejects.toMatchObject({
      code: 'INVALID_PARTITION',
      context: { table: 'db.t' },
      message: expect.stringContaining(reason),
    })
  })
})
