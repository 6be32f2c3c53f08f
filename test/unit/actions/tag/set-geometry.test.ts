import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { syncTable } from '../../../../lib/actions/sync/sync.js'
import { setGeometry } from '../../../../lib/actions/tag/set-geometry.js'
import { RejectedError } from '../../../../lib/common/errors.js'
import { updateHavasuBounds } from '../../../../lib/data/statistics/havasu-bounds.js'
import { listLiveFiles, readSnapshotManifests } from '../../../../lib/iceberg/live-files.js'
import { readManifest } from '../../../../lib/iceberg/manifest.js'
import { cluster } from '../../../../lib/index.js'
import { setTableSettings } from '../../../../lib/table/properties.js'
import { createTargetTable } from '../../../support/target-table.js'
import { createUserManagedTable, encodeWkbPoint, listFiles } from '../../../support/user-managed-table.js'

const createField = (id, name, type) => ({ id, name, required: false, type })
const COLUMNS = {
  bin: 'binary',
  Text: 'string',
  n: 'int',
  place: { type: 'struct', fields: [createField(10, 'shape', 'binary')] },
  parts: { type: 'list', 'element-id': 11, element: 'binary', 'element-required': false },
}
const setEncodings = (table, geometry, options) =>
  setGeometry(table.context, { table: table.name, geometry, ...options })
const readStoredMetadata = ({ metadataLocation }) => JSON.parse(readFileSync(metadataLocation, 'utf8'))

test('the tag goes on the field in Havasu format, in one metadata file', async () => {
  const table = await createUserManagedTable(COLUMNS)
  const before = listFiles(table.directory)
  expect(await setEncodings(table, { bin: 'wkb' }, { dryRun: true })).toMatchObject({
    changed: true,
    geometry: { bin: 'wkb' },
  })
  const result = await setEncodings(table, { bin: 'ewkb', text: 'geojson', 'place.shape': 'wkb' })
  expect(result).toMatchObject({ changed: true, geometry: { bin: 'ewkb', Text: 'geojson', 'place.shape': 'wkb' } })
  expect(listFiles(table.directory)).toEqual([...before, 'metadata/v2.metadata.json'].sort())
  const { schemas, 'havasu.format-version': version } = readStoredMetadata(result)
  expect([schemas.length, version]).toEqual([1, '0.1.0'])
  expect(schemas[0].fields[0]).toEqual({ ...createField(1, 'bin', 'binary'), 'havasu.geometry-encoding': 'ewkb' })
  expect(schemas[0].fields[3].type.fields[0]['havasu.geometry-encoding']).toBe('wkb')
  expect((await setEncodings(table, { bin: 'ewkb' })).changed).toBe(false)
})

test.each([
  [{ bin: 'wkt' }, 'ENCODING_MISMATCH', /bin.*binary.*wkt/],
  [{ bin: 'geojson' }, 'ENCODING_MISMATCH', /cannot be geojson/],
  [{ Text: 'wkb' }, 'ENCODING_MISMATCH', /cannot be wkb/],
  [{ bin: 'wkb', Text: 'ewkb' }, 'ENCODING_MISMATCH', /cannot be ewkb/],
  [{ n: 'wkb' }, 'ENCODING_MISMATCH', /type int/],
  [{ n: 'none' }, 'INVALID_OPTION', /Only a binary or string column/],
  [{ 'parts.element': 'wkb' }, 'UNSUPPORTED_TYPE', /inside a list or map/],
  [{ missing: 'wkb' }, 'COLUMN_NOT_FOUND', /no column missing. The columns are bin, Text/],
  [{ bin: 'twkb' }, 'INVALID_OPTION', /not an encoding/],
  [{ bin: 'wkb', BIN: 'none' }, 'INVALID_OPTION', /named twice/],
  [{}, 'INVALID_OPTION', /Name a column/],
])('%j is rejected, and nothing is committed', async (geometry, code, message) => {
  const table = await createUserManagedTable(COLUMNS)
  await expect(setEncodings(table, geometry)).rejects.toThrow(RejectedError)
  await expect(setEncodings(table, geometry)).rejects.toMatchObject({ code, message: expect.stringMatching(message) })
  expect((await table.readMetadata())['metadata-log']).toEqual([])
})

test('none reverts the tag, and detection does not bring it back, even after an external commit', async () => {
  const table = await createUserManagedTable({ geom: 'binary' })
  await table.append(`SELECT ${encodeWkbPoint(1, 2)} AS geom`)
  const { schemas } = await table.readMetadata()
  expect((await syncTable(table.context, { table: table.name })).geometry).toEqual({ geom: 'wkb' })
  const reverted = readStoredMetadata(await setEncodings(table, { geom: 'none' }))
  expect(reverted.schemas).toEqual(schemas)
  expect(reverted).not.toHaveProperty(['havasu.format-version'])
  await table.append(`SELECT ${encodeWkbPoint(3, 4)} AS geom`)
  expect(await syncTable(table.context, { table: table.name })).toMatchObject({ changed: false })
  expect((await setEncodings(table, { geom: 'wkb' })).geometry).toEqual({ geom: 'wkb' })
})

test('setting one column does not make the erased tag of another look deliberate', async () => {
  const table = await createUserManagedTable(COLUMNS)
  await setEncodings(table, { bin: 'wkb' })
  await table.change()
  expect((await setEncodings(table, { Text: 'wkt' })).geometry).toEqual({ bin: 'wkb', Text: 'wkt' })
})

describe.each([1, 2])('Havasu bounds in format version %i', (formatVersion) => {
  async function createBoundedTable() {
    const table = await createUserManagedTable({ geom: 'binary' }, { formatVersion })
    await table.append(`SELECT unnest([${encodeWkbPoint(1, -2)}, NULL, ${encodeWkbPoint(-3, 4)}]) AS geom`)
    await table.append(`SELECT ${encodeWkbPoint(Number.NaN, Number.NaN)} AS geom`)
    const before = await table.listLiveFiles()
    const runSync = (options) => syncTable(table.context, { table: table.name, ...options })
    await runSync({ havasuBounds: true })
    const readManifests = async () => {
      const [{ storage }, metadata] = [table.context, await table.readMetadata()]
      return Promise.all(
        (await readSnapshotManifests(storage, metadata)).map((file) => readManifest(storage, metadata, file)),
      )
    }
    const readBboxes = async () =>
      Object.fromEntries(
        (await table.listLiveFiles()).data.map((file) => [file.location.at(-9), file.geometryBounds?.get(1)]),
      )
    return { table, before, runSync, readManifests, readBboxes }
  }
  const BBOX = { xmin: -3, ymin: -2, xmax: 1, ymax: 4 }

  test('are added to entries that stay EXISTING, never as zeros or NaN, and only once', async () => {
    const { table, before, runSync, readManifests, readBboxes } = await createBoundedTable()
    expect(await readBboxes()).toEqual({ 1: BBOX, 2: undefined })
    const [entry] = await (await readManifests())[0].readEntries()
    expect(entry).toEqual({ status: 'existing', file: { ...before.data[1], geometryBounds: new Map([[1, BBOX]]) } })
    expect(listFiles(`${table.directory}/data`)).toEqual(['1.parquet', '2.parquet'])
    expect((await runSync()).changed).toBe(false)
  })

  test('come from the footer alone where geoberg has filled bbox columns', async () => {
    const { table, runSync } = await createBoundedTable()
    await cluster(table.context, { table: table.name, bboxColumns: true, havasuBounds: false, workers: 1 })
    await runSync()
    for (const { location } of (await table.listLiveFiles()).data) {
      const bytes = readFileSync(location)
      writeFileSync(location, bytes.fill(0, 4, bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8)))
    }
    await runSync({ havasuBounds: true })
    expect((await table.listLiveFiles()).data.flatMap((file) => [...(file.geometryBounds?.values() ?? [])])).toEqual([
      BBOX,
    ])
  })

  test('are removed from the Avro schema when turned off', async () => {
    const { table, runSync, readManifests } = await createBoundedTable()
    const files = listFiles(table.context.warehouse)
    expect((await runSync({ havasuBounds: false, dryRun: true })).changed).toBe(true)
    expect(listFiles(table.context.warehouse)).toEqual(files)
    await runSync({ havasuBounds: false })
    expect((await readManifests()).map((manifest) => manifest.hasHavasuBounds)).toEqual([false, false])
    expect((await runSync()).changed).toBe(false)
  })

  test('are restored after an external writer rewrites a manifest and appends', async () => {
    const { table, runSync, readBboxes } = await createBoundedTable()
    await table.snapshot({ operation: 'replace', amend: { needed: () => true, apply: (files) => files } })
    await table.append(`SELECT ${encodeWkbPoint(9, 9)} AS geom`)
    expect((await readBboxes())[1]).toBeUndefined()
    await runSync()
    expect(await readBboxes()).toEqual({ 1: BBOX, 2: undefined, 3: { xmin: 9, ymin: 9, xmax: 9, ymax: 9 } })
    expect((await runSync()).changed).toBe(false)
  })

  test('follow a change of encoding, and are removed with the tag', async () => {
    const { table, runSync, readManifests, readBboxes } = await createBoundedTable()
    await table.append(`SELECT unnest([${encodeWkbPoint(0, 0)}, ${encodeWkbPoint(50, 60, 4326)}]) AS geom`)
    await runSync()
    await setEncodings(table, { geom: 'ewkb' })
    expect((await readBboxes())[3]).toEqual({ xmin: 0, ymin: 0, xmax: 50, ymax: 60 })
    await setEncodings(table, { geom: 'none' })
    expect((await readManifests()).some((manifest) => manifest.hasHavasuBounds)).toBe(false)
  })
})

test('in-place files that their source has changed or removed are left without Havasu bounds', async () => {
  const { context, source, write, sync, readMetadata } = await createTargetTable()
  await write('c', 3)
  await sync()
  await write('a', 9)
  rmSync(`${source}/b.parquet`)
  const bounded = await updateHavasuBounds(context, setTableSettings(await readMetadata(), { havasuBounds: true }))
  const { data } = await listLiveFiles(context.storage, bounded)
  expect(data.map((file) => file.geometryBounds?.get(2).xmin).sort()).toEqual([3, undefined, undefined])
})
