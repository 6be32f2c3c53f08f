import avsc from 'avsc'
import { describe, expect, test } from 'vitest'
import { AvroWriter, openAvro } from '../../../lib/iceberg/avro.js'
import { setCleanedBefore } from '../../../lib/iceberg/clean-guard.js'
import { DELETE_FILE_PATH_ID } from '../../../lib/iceberg/data-file.js'
import { indexDeletes } from '../../../lib/iceberg/delete-index.js'
import { listLiveFiles, readSnapshotManifests } from '../../../lib/iceberg/live-files.js'
import { readManifest } from '../../../lib/iceberg/manifest.js'
import { stageFiles } from '../../../lib/iceberg/manifest-writer.js'
import { parseMetadata, serializeMetadata } from '../../../lib/iceberg/metadata-file.js'
import { setDefaultSpec } from '../../../lib/iceberg/partition.js'
import { createRewriteConflictCheck } from '../../../lib/iceberg/rewrite-conflicts.js'
import { setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { getSnapshot } from '../../../lib/iceberg/snapshots.js'
import { writeSnapshot } from '../../../lib/iceberg/write-snapshot.js'
import { MemoryStorage } from '../../../lib/storage/memory.js'
import { createFileEntry, createMetadata, parseSchema } from '../../support/iceberg.js'

function createTable(columns, options) {
  const table = { storage: new MemoryStorage(), metadata: createMetadata('/t', columns, options) }
  return Object.assign(table, {
    async commit(operation, change) {
      const next = await writeSnapshot(table.storage, table.metadata, { operation, ...change })
      table.metadata = parseMetadata(serializeMetadata(next), 'metadata.json')
      return getSnapshot(table.metadata)
    },
    append: (...add) => table.commit('append', { add }),
    listFiles: (options) => listLiveFiles(table.storage, table.metadata, options),
    manifests: () => readSnapshotManifests(table.storage, table.metadata),
    async readEntries() {
      const read = async (file) => (await readManifest(table.storage, table.metadata, file)).readEntries()
      return (await Promise.all((await table.manifests()).map(read))).flat()
    },
  })
}

const createIdentityField = (name, id) => ({ name, transform: 'identity', 'source-id': id })
const createPositionDeletes = (location, overrides) =>
  createFileEntry(location, { content: 'position-deletes', rows: 1, ...overrides })
const createEqualityDeletes = (location, overrides) =>
  createFileEntry(location, { content: 'equality-deletes', equalityIds: [1], ...overrides })

describe.each([1, 2, 3])('format version %i', (formatVersion) => {
  test('statistics and every type of partition value round-trip exactly', async () => {
    const values = {
      boolean: true,
      int: -1,
      long: 2n ** 63n - 1n,
      float: -0,
      double: Number.NaN,
      'decimal(38, 2)': -(10n ** 37n),
      date: -1,
      time: 1n,
      timestamptz: -(2n ** 60n),
      string: 'é/😀',
      uuid: Buffer.alloc(16, 7),
      'fixed[2]': Buffer.of(1, 2),
      binary: Buffer.of(0),
    }
    const types = Object.keys(values)
    const partitionBy = types.map((type, index) => createIdentityField(`1 ${type}`, index + 1))
    const table = createTable(Object.fromEntries(types.map((type) => [type, type])), { formatVersion, partitionBy })
    const statistics = {
      nullCounts: new Map([[1, 2 ** 40]]),
      lowerBounds: new Map([[2, Buffer.of(1, 0, 0, 0)]]),
      splitOffsets: [4],
    }
    const files = [
      createFileEntry('/a', { partition: Object.values(values), ...statistics }),
      createFileEntry('/b', { partition: types.map(() => null) }),
    ]
    const snapshot = await table.append(...files)
    const inherited = { snapshotId: snapshot['snapshot-id'], sequenceNumber: formatVersion > 1 ? 1 : 0 }
    expect((await table.listFiles()).data).toMatchObject(files.map((file) => ({ ...file, ...inherited })))
    const withoutStatistics = (await table.listFiles({ statistics: false })).data[0]
    expect(withoutStatistics).toMatchObject({
      ...files[0],
      ...inherited,
      nullCounts: undefined,
      lowerBounds: undefined,
      splitOffsets: undefined,
    })
    expect((await table.manifests())[0].partitions[4]).toEqual({
      contains_null: true,
      contains_nan: true,
      lower_bound: null,
      upper_bound: null,
    })
  })

  test('removal marks a file DELETED and keeps the others EXISTING with their origin', async () => {
    const table = createTable(undefined, { formatVersion })
    const first = await table.append(createFileEntry('/a'), createFileEntry('/b'))
    const second = await table.commit('overwrite', {
      remove: [{ location: '/a' }],
      add: [createFileEntry('/a', { rows: 3 })],
    })
    const [firstSequenceNumber, secondSequenceNumber] = formatVersion > 1 ? [1, 2] : [0, 0]
    const entries = (await table.readEntries()).map(({ status, file }) => [
      status,
      file.location,
      file.snapshotId,
      file.sequenceNumber,
      file.fileSequenceNumber,
    ])
    expect(entries).toEqual([
      ['added', '/a', second['snapshot-id'], secondSequenceNumber, secondSequenceNumber],
      ['deleted', '/a', second['snapshot-id'], firstSequenceNumber, firstSequenceNumber],
      ['existing', '/b', first['snapshot-id'], firstSequenceNumber, firstSequenceNumber],
    ])
    expect(second.summary).toMatchObject({ 'total-records': '13', 'deleted-records': '10', 'total-files-size': '200' })
    await expect(table.commit('delete', { remove: [{ location: '/c' }] })).rejects.toMatchObject({
      name: 'ConflictError',
      code: 'COMMIT_CONFLICT',
      context: { file: '/c' },
    })
  })
})

test('the manifest count stays bounded, and merging changes no entry', async () => {
  const table = createTable()
  for (let index = 1; index <= 100; index++) await table.append(createFileEntry(`/${index}`))
  expect((await table.manifests()).length).toBeLessThanOrEqual(16)
  const { data } = await table.listFiles()
  expect(data).toHaveLength(100)
  for (const file of data)
    expect([file.sequenceNumber, file.fileSequenceNumber]).toEqual(Array(2).fill(Number(file.location.slice(1))))
})

test('staged files are split into bounded manifests and inherit from whichever attempt commits them', async () => {
  const table = createTable()
  const staged = await stageFiles(
    table.storage,
    table.metadata,
    Array.from({ length: 5000 }, (_, index) => createFileEntry(`/${index}`)),
  )
  await table.append(createFileEntry('/other'))
  const snapshot = await table.commit('append', { staged: [structuredClone(staged)] })
  expect(staged.manifests).toHaveLength(2)
  expect(snapshot.summary).toMatchObject({ 'added-data-files': '5000', 'total-records': '50010' })
  expect((await table.listFiles()).data[4999]).toMatchObject({ snapshotId: snapshot['snapshot-id'], sequenceNumber: 2 })
})

test('old manifests give partition values in the promoted type', async () => {
  const table = createTable({ id: 'int' }, { partitionBy: [createIdentityField('id', 1)] })
  await table.append(createFileEntry('/a', { partition: [5] }), createFileEntry('/b', { partition: [6] }))
  table.metadata = setCurrentSchema(table.metadata, parseSchema({ id: 'long' }))
  expect((await table.listFiles()).data[0].partition).toEqual([5n])
  await table.commit('delete', { remove: [{ location: '/a' }] })
  expect((await table.listFiles()).data[0].partition).toEqual([6n])
})

test('v3 row ids are assigned once, to files from before an upgrade too, and survive a manifest rewrite', async () => {
  const table = createTable()
  await table.append(createFileEntry('/old'))
  table.metadata = { ...table.metadata, 'format-version': 3, 'next-row-id': 0 }
  const readRowIds = async () =>
    Object.fromEntries((await table.listFiles()).data.map((file) => [file.location, file.firstRowId]))
  expect(await readRowIds()).toEqual({ '/old': undefined })
  expect(await table.append(createFileEntry('/a'), createFileEntry('/b'))).toMatchObject({
    'first-row-id': 0,
    'added-rows': 30,
  })
  await table.commit('overwrite', { remove: [{ location: '/a' }], add: [createFileEntry('/c')] })
  expect(await readRowIds()).toEqual({ '/b': 10, '/old': 20, '/c': 30 })
  expect(table.metadata['next-row-id']).toBeGreaterThanOrEqual(40)
})

test('Havasu bounds are WKB points in fields 1250 and 1280, and are in the Avro schema only when on', async () => {
  const writeManifest = async (havasuBounds) => {
    const table = createTable()
    await table.commit('append', {
      havasuBounds,
      add: [createFileEntry('/a', { geometryBounds: new Map([[2, { xmin: 1, ymin: 2, xmax: 3, ymax: 4 }]]) })],
    })
    return Buffer.from(await table.storage.read((await table.manifests())[0].location))
  }
  expect((await writeManifest(undefined)).includes('geom_')).toBe(false)
  const bytes = await writeManifest(true)
  for (const id of [1250, 1260, 1270, 1280, 1290, 1300]) expect(bytes.includes(`"field-id":${id}`)).toBe(true)
  const parseHook = (schema) => avsc.Type.forSchema(schema, { registry: { long: anyLong } })
  const [entry] = await new avsc.streams.BlockDecoder({ parseHook }).end(bytes).toArray()
  expect(entry.data_file.geom_upper_bounds).toEqual([
    { key: 2, value: Buffer.from('010100000000000000000008400000000000001040', 'hex') },
  ])
})

const anyLong = avsc.types.LongType.__with({
  fromBuffer: String,
  toBuffer: String,
  fromJSON: String,
  toJSON: String,
  isValid: (value) => typeof value === 'string',
  compare: () => 0,
})

test('a manifest truncated at any byte is rejected, not read as fewer files', async () => {
  const table = createTable()
  await table.append(createFileEntry('/a'))
  const [{ location }] = await table.manifests()
  const bytes = await table.storage.read(location)
  for (const length of [
    0,
    3,
    100,
    ...Array.from({ length: 120 }, (_, removedCount) => bytes.length - 1 - removedCount),
  ]) {
    await table.storage.write(location, bytes.subarray(0, length))
    await expect(table.listFiles()).rejects.toMatchObject({
      name: 'CorruptError',
      code: 'CORRUPT_METADATA',
      context: { file: location },
    })
  }
})

test('a manifest with any one byte of its entries changed is read or rejected', async () => {
  const table = createTable()
  const statistics = (index) => ({ nullCounts: new Map([[1, index]]), splitOffsets: [4, 2 ** 31 + index, 2 ** 30] })
  await table.append(...Array.from({ length: 20 }, (_, index) => createFileEntry(`/${index}`, statistics(index))))
  const [{ location }] = await table.manifests()
  const bytes = await table.storage.read(location)
  const outcomes = new Set()
  for (let offset = bytes.length - 300; offset < bytes.length; offset++) {
    for (const bitMask of [1, 16, 128]) {
      await table.storage.write(
        location,
        bytes.map((byte, index) => (index === offset ? byte ^ bitMask : byte)),
      )
      outcomes.add(
        await table.listFiles({ statistics: bitMask > 1 }).then(
          () => 'read',
          (error) => error.name,
        ),
      )
    }
  }
  expect(outcomes).toEqual(new Set(['read', 'CorruptError']))
})

test('an array of ints that declares a billion items is rejected immediately', async () => {
  const view = { names: new Map(), exact: new Set() }
  const createRecordSchema = (type) => ({ type: 'record', name: 'r', fields: [{ name: 'a', type }] })
  const writer = new AvroWriter(createRecordSchema('long'), view, {})
  writer.add({ a: 1e9 })
  const mismatchedSchema = JSON.stringify(createRecordSchema({ type: 'array', items: 'int' }))
  const file = openAvro(await writer.finish(), 'a.avro', view)
  file.header['avro.schema'] = mismatchedSchema
  await expect(file.blocks().next()).rejects.toMatchObject({
    code: 'CORRUPT_METADATA',
    context: { file: 'a.avro' },
    message: expect.stringContaining('array length'),
  })
})

test('deletes apply by sequence number, partition and path', async () => {
  const table = createTable({ id: 'int' })
  table.metadata = setDefaultSpec(table.metadata, [createIdentityField('id', 1)])
  const [samePartition, otherPartition] = [1, 2].map((value) => ({ specId: 1, partition: [value] }))
  const createPathBounds = (lower, upper) => ({
    lowerBounds: new Map([[DELETE_FILE_PATH_ID, Buffer.from(lower)]]),
    upperBounds: new Map([[DELETE_FILE_PATH_ID, Buffer.from(upper)]]),
  })
  await table.append(createPositionDeletes('/earlier', samePartition))
  await table.append(
    createFileEntry('/m', samePartition),
    createPositionDeletes('/same-commit', samePartition),
    createEqualityDeletes('/same-commit-equality', samePartition),
  )
  await table.append(
    createEqualityDeletes('/global'),
    createEqualityDeletes('/other-partition', otherPartition),
    createPositionDeletes('/other-file', { ...samePartition, referencedDataFile: '/n' }),
    createPositionDeletes('/other-range', { ...samePartition, ...createPathBounds('/n', '/z') }),
    createPositionDeletes('/in-range', { ...samePartition, ...createPathBounds('/a', '/z') }),
  )
  const { data, deletes } = await table.listFiles()
  const findApplicableLocations = (files) =>
    indexDeletes(
      table.metadata,
      files,
    )(data[0])
      .map((file) => file.location)
      .sort()
  expect(findApplicableLocations(deletes)).toEqual(['/global', '/in-range', '/same-commit'])
  const vector = createPositionDeletes('/vector', {
    ...samePartition,
    referencedDataFile: '/m',
    contentOffset: 4,
    sequenceNumber: 4,
  })
  expect(findApplicableLocations([...deletes, vector])).toEqual(['/global', '/vector'])
})

describe('a rewrite', () => {
  async function startRewrite(formatVersion = 2) {
    const table = createTable(undefined, { formatVersion })
    await table.append(createFileEntry('/a'), createFileEntry('/b'))
    const inputFiles = [{ location: '/a', sequenceNumber: 1, deletes: [] }]
    const findConflictReason = async () =>
      (await createRewriteConflictCheck(table.storage, table.metadata, 1))(inputFiles)
    const commitRewrite = (rowCount = 10) =>
      table.commit('replace', {
        remove: inputFiles,
        add: [createFileEntry('/output', { rows: rowCount })],
        dataSequenceNumber: 1,
      })
    return { table, findConflictReason, commitRewrite }
  }

  test('keeps a concurrent equality delete applicable to its output files', async () => {
    const { table, findConflictReason, commitRewrite } = await startRewrite()
    await table.append(createFileEntry('/c'), createEqualityDeletes('/deletes'))
    expect(await findConflictReason()).toBeUndefined()
    await commitRewrite()
    const { data, deletes } = await table.listFiles()
    expect(data[0]).toMatchObject({ location: '/output', sequenceNumber: 1, fileSequenceNumber: 3 })
    expect(indexDeletes(table.metadata, deletes)(data[0])).toHaveLength(1)
    expect((await table.manifests())[0].minSequenceNumber).toBe(1)
  })

  test('conflicts with a position delete on its input files only', async () => {
    const { table, findConflictReason } = await startRewrite()
    await table.append(createPositionDeletes('/deletes-of-b', { referencedDataFile: '/b' }))
    expect(await findConflictReason()).toBeUndefined()
    await table.append(createPositionDeletes('/deletes-of-a', { referencedDataFile: '/a' }))
    expect(await findConflictReason()).toBe('the deleted rows of /a changed')
  })

  test('conflicts when its input file was overwritten under the same name', async () => {
    const { table, findConflictReason } = await startRewrite()
    await table.commit('overwrite', { remove: [{ location: '/a' }], add: [createFileEntry('/a')] })
    expect(await findConflictReason()).toBe('/a was removed or replaced')
  })

  test('removes the deletion vectors of its input files, and no others', async () => {
    const { table, commitRewrite } = await startRewrite(3)
    const vector = (referencedDataFile, contentOffset) =>
      createPositionDeletes('/puffin', { format: 'PUFFIN', referencedDataFile, contentOffset, contentSize: 40 })
    await table.append(vector('/a', 4), vector('/b', 44))
    await commitRewrite(9)
    expect((await table.listFiles()).deletes).toMatchObject([vector('/b', 44)])
  })

  test('removes a shared delete file only with the last file that it applies to', async () => {
    const { table } = await startRewrite()
    await table.append(createPositionDeletes('/positions'), createEqualityDeletes('/values'))
    const rewrite = (location) =>
      table.commit('replace', { remove: [{ location }], add: [createFileEntry(`${location}2`)], dataSequenceNumber: 2 })
    await rewrite('/a')
    expect((await table.listFiles()).deletes).toHaveLength(2)
    await rewrite('/b')
    expect((await table.listFiles()).deletes.map((file) => file.location)).not.toContain('/values')
  })

  test('leaves an equality delete that applies only to its output files', async () => {
    const { table, commitRewrite } = await startRewrite()
    await table.commit('delete', { remove: [{ location: '/b' }], add: [createEqualityDeletes('/later')] })
    await commitRewrite()
    expect((await table.listFiles()).deletes).toHaveLength(1)
  })

  test('cannot add rows', async () => {
    await expect((await startRewrite()).commitRewrite(11)).rejects.toMatchObject({
      code: 'INTERNAL_ERROR',
      message: expect.stringContaining('10 rows into 11'),
    })
  })

  test('cannot commit output that is older than the cutoff of clean', async () => {
    const { table } = await startRewrite()
    await table.storage.write('/t/data/output', Buffer.of(1))
    const { modifiedMs } = await table.storage.stat('/t/data/output')
    table.metadata = setCleanedBefore(table.metadata, modifiedMs)
    await table.append(createFileEntry('/t/data/output'), createFileEntry('/in-place'))
    table.metadata = setCleanedBefore(table.metadata, modifiedMs + 1)
    for (const file of ['/t/data/output', '/t/data/missing'])
      await expect(table.append(createFileEntry(file))).rejects.toMatchObject({
        name: 'GeobergError',
        code: 'COMMIT_CONFLICT',
        context: { file },
      })
  })
})
