import { crc32 } from 'node:zlib'
import { expect, test } from 'vitest'
import { buildTableResult } from '../../../lib/actions/table-result.js'
import { setGeometry } from '../../../lib/actions/tag/set-geometry.js'
import { getCurrentSchema, setCurrentSchema } from '../../../lib/iceberg/schema.js'
import { cluster } from '../../../lib/index.js'
import { createFileEntry, overrideMethods, parseSchema } from '../../support/iceberg.js'
import { createUserManagedTable, encodeWkbPoint } from '../../support/user-managed-table.js'

const selectIds = (count) => `SELECT range::INT AS id FROM range(${count})`
const listIds = (count, ...excludedIds) =>
  Array.from({ length: count }, (_, id) => id).filter((id) => !excludedIds.includes(id))

test('position deletes apply only to their data file, in any row group, and count once', async () => {
  const table = await createUserManagedTable({ id: 'int' })
  const first = await table.append(selectIds(5000))
  await table.append('SELECT 5000 AS id')
  await table.deleteAt(first, [0, 2047, 2048, 4999])
  await table.deleteAt(first, [0, 7, 99_999])
  expect(await table.values('id')).toEqual(listIds(5001, 0, 7, 2047, 2048, 4999))
  const loaded = await table.context.catalog.load(table.name)
  expect(await buildTableResult(table.context, { table: loaded, changed: false })).toMatchObject({
    rows: 4996,
    files: 2,
  })
})

test('an equality delete matches all its columns, null included, in older rows only', async () => {
  const table = await createUserManagedTable({ id: 'int', a: 'string', b: 'string' })
  await table.append(
    `FROM (VALUES (1, 'x', 'yz'), (2, 'xy', 'z'), (3, 'x', NULL), (4, 'x', ''), (5, NULL, 'x')) t(id, a, b)`,
  )
  await table.deleteEqual(`FROM (VALUES ('yz', 'x'), (NULL, 'x')) t(b, a)`)
  await table.append(`SELECT 6 AS id, 'x' AS a, 'yz' AS b`)
  expect(await table.values('id')).toEqual([2, 4, 5, 6])
})

test('equality deletes from many files hold after their column is promoted, and after it is dropped', async () => {
  const table = await createUserManagedTable({ key: 'int', id: 'int' })
  await table.append(`SELECT -range::INT AS key, range::INT AS id FROM range(8)`)
  for (const key of [0, -1, -2, -3, -4]) await table.deleteEqual(`SELECT (${key})::INT AS key`)
  await table.change((metadata) => setCurrentSchema(metadata, parseSchema({ key: 'long', id: 'int' })))
  await table.deleteEqual('SELECT -6::BIGINT AS key')
  expect(await table.values('id')).toEqual([5, 7])
  await table.change((metadata) =>
    setCurrentSchema(metadata, { kind: 'struct', fields: getCurrentSchema(metadata).fields.slice(1) }),
  )
  expect(await table.values('id')).toEqual([5, 7])
})

test('a delete file that lacks its column is rejected rather than deleting the nulls', async () => {
  const table = await createUserManagedTable({ id: 'int', name: 'string' })
  await table.append(selectIds(2))
  await table.deleteEqual('SELECT 1 AS id', { equalityIds: [2] })
  await expect(table.values('id')).rejects.toMatchObject({
    code: 'CORRUPT_DATA_FILE',
    message: expect.stringContaining('field id 2'),
  })
})

test('a deletion vector with a wrong checksum is rejected', async () => {
  const table = await createUserManagedTable({ id: 'int' }, { formatVersion: 3 })
  const { location } = await table.append(selectIds(10))
  // One bitmap with one container, which is the run 2 to 4.
  const vector = Buffer.from(
    'd1d33964 0100000000000000 00000000 3b300000 01 00000200 0100 02000200'.replaceAll(' ', ''),
    'hex',
  )
  const encodeUint32BigEndian = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex')
  const blob = Buffer.concat([encodeUint32BigEndian(vector.length), vector, encodeUint32BigEndian(crc32(vector))])
  const puffin = `${table.directory}/data/deletes.puffin`
  await table.context.storage.write(puffin, Buffer.concat([Buffer.from('PFA1'), blob]))
  const entry = { content: 'position-deletes', format: 'PUFFIN', rows: 3, referencedDataFile: location }
  await table.snapshot({
    operation: 'delete',
    add: [createFileEntry(puffin, { ...entry, contentOffset: 4, contentSize: blob.length })],
  })
  expect(await table.values('id')).toEqual(listIds(10, 2, 3, 4))
  blob[blob.length - 6]++
  await table.context.storage.write(puffin, Buffer.concat([Buffer.from('PFA1'), blob]))
  await expect(table.values('id')).rejects.toMatchObject({ code: 'CORRUPT_DATA_FILE', context: { file: puffin } })
})

test.each([
  ['an equality delete', (table) => table.deleteEqual('SELECT 3 AS id'), true],
  ['a position delete', (table, file) => table.deleteAt(file, [3]), false],
])('a row stays deleted when %s is committed during a rewrite', async (_kind, commitDelete, shouldCommit) => {
  const table = await createUserManagedTable({ id: 'int', geom: 'binary' })
  const file = await table.append(`SELECT range::INT AS id, ${encodeWkbPoint(1, 2)} AS geom FROM range(6)`)
  await table.deleteAt(file, [0])
  await setGeometry(table.context, { table: table.name, geometry: { geom: 'wkb' } })
  const { catalog } = table.context
  let pendingDelete
  const commit = async (...args) => {
    pendingDelete ??= commitDelete(table, file)
    await pendingDelete
    return catalog.commit(...args)
  }
  const racingContext = { ...table.context, catalog: overrideMethods(catalog, { commit }) }
  const outcome = await cluster(racingContext, { table: table.name, bboxColumns: true, workers: 1 }).then(
    ({ rows }) => rows,
    String,
  )
  expect(outcome).toEqual(shouldCommit ? 4 : expect.stringContaining('the deleted rows of'))
  expect(await table.values('id')).toEqual([1, 2, 4, 5])
})
