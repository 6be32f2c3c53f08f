import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { getIngestionSettings, setIngestionSettings } from '../../lib/actions/sync/ingestion/settings.js'
import { updateTable } from '../../lib/table/commit.js'
import { installPythonEnvironment } from '../support/python.js'
import { createSourceFixture, TABLE } from '../support/source-fixture.js'

const WRITE_FILE = `
import sys, pyarrow as pa, pyarrow.parquet as pq
path, unit, value = sys.argv[1], sys.argv[2], int(sys.argv[3])
leaf = pa.int64() if unit == "none" else pa.duration(unit)
pq.write_table(pa.table({
    "geom": ["POINT (1 2)"],
    "wait": pa.array([value], leaf),
    "laps": pa.array([[value, None]], pa.large_list(leaf)),
    "trip": pa.array([{"stops": 3, "time": value}], pa.struct([("stops", pa.int64()), ("time", leaf)])),
    "legs": pa.array([[("a", value)]], pa.map_(pa.string(), leaf)),
}), path)
`
const TEN_MINUTES = { s: 600n, ms: 600_000n, us: 600_000_000n, ns: 600_000_000_000n, none: 600n }

/** Writes with pyarrow a file that has `value` in `unit` at the top level, and in a list, a struct and a map. */
function writeDurations(sourceFixture, name, unit, value = TEN_MINUTES[unit]) {
  const bin = installPythonEnvironment('interop-python', new URL('python/requirements.txt', import.meta.url))
  execFileSync(join(bin, 'python'), [
    '-c',
    WRITE_FILE,
    sourceFixture.createPath(`${name}.parquet`),
    unit,
    String(value),
  ])
}

async function createSource(...units) {
  const sourceFixture = await createSourceFixture()
  for (const unit of units) writeDurations(sourceFixture, unit, unit)
  return sourceFixture
}

async function expectTenMinutes(sourceFixture, unit, unitName, rowCount) {
  const rows = await sourceFixture.readRows(`concat_ws(' ', wait, laps[1], trip.time, legs['a'], trip.stops) AS text`)
  expect(rows.map(({ text }) => text)).toEqual(Array(rowCount).fill(`${`${TEN_MINUTES[unit]} `.repeat(4)}3`))
  const [, wait, laps, trip, legs] = await sourceFixture.readFields()
  const doc = `Duration in ${unitName}`
  expect([wait.doc, laps.doc, trip.type.fields[1].doc, legs.doc]).toEqual([
    doc,
    `element: ${doc}`,
    doc,
    `value: ${doc}`,
  ])
}

const removeUnitRecords = (sourceFixture) =>
  updateTable(sourceFixture.context, TABLE, ({ metadata }) => ({
    ...setIngestionSettings(metadata, { ...getIngestionSettings(metadata), units: undefined }),
    schemas: JSON.parse(JSON.stringify(metadata.schemas, (key, value) => (key === 'doc' ? undefined : value))),
  }))

test('files that differ in unit are converted to microseconds', async () => {
  const sourceFixture = await createSource('s', 'ms', 'us', 'ns')
  await sourceFixture.migrate({ convert: true, cluster: true })
  await expectTenMinutes(sourceFixture, 'us', 'microseconds', 4)
})

test('a v3 table keeps nanoseconds', async () => {
  const sourceFixture = await createSource('us', 'ns')
  await sourceFixture.migrate({ formatVersion: 3, crs: 'EPSG:4326' })
  await expectTenMinutes(sourceFixture, 'ns', 'nanoseconds', 2)
})

test.each(['recorded', 'not recorded'])(
  "a later file is converted to the column's unit, which is %s",
  async (state) => {
    const sourceFixture = await createSource('ms')
    await sourceFixture.migrate({ convert: true })
    if (state === 'not recorded') await removeUnitRecords(sourceFixture)
    writeDurations(sourceFixture, 'later', 'ns')
    await sourceFixture.sync()
    await expectTenMinutes(sourceFixture, 'ms', 'milliseconds', 2)
  },
)

test('earlier files that differ in unit, with none recorded, need a rebuild', async () => {
  const sourceFixture = await createSource('ms', 'ns')
  await sourceFixture.migrate({ convert: true })
  await removeUnitRecords(sourceFixture)
  writeDurations(sourceFixture, 'later', 's')
  await expect(sourceFixture.sync()).rejects.toMatchObject({
    code: 'SCHEMA_MISMATCH',
    context: { column: 'wait' },
    message: expect.stringContaining('rebuild: true'),
  })
  await sourceFixture.sync({ rebuild: true })
  await expectTenMinutes(sourceFixture, 'us', 'microseconds', 3)
})

test("a value finer than the column's unit is rejected until a rebuild", async () => {
  const sourceFixture = await createSource('s')
  await sourceFixture.migrate({ convert: true })
  writeDurations(sourceFixture, 'later', 'ms', 1500)
  await expect(sourceFixture.sync()).rejects.toMatchObject({
    code: 'LOSSY_CONVERSION',
    context: { file: sourceFixture.createPath('later.parquet'), row: 0 },
    message: expect.stringMatching(/1500 ms.*rebuild/),
  })
  await sourceFixture.sync({ rebuild: true })
  expect((await sourceFixture.readRows('wait::INT AS id')).map(({ id }) => id)).toEqual([1_500_000, 600_000_000])
  expect((await sourceFixture.readFields())[1].doc).toBe('Duration in microseconds')
})

test('nanoseconds are dropped only if that loss is accepted', async () => {
  const sourceFixture = await createSource('us')
  writeDurations(sourceFixture, 'fine', 'ns', TEN_MINUTES.ns + 1n)
  await expect(sourceFixture.migrate({ convert: true })).rejects.toMatchObject({
    code: 'LOSSY_CONVERSION',
    message: expect.stringContaining('acceptLoss: ["sub-microsecond"]'),
  })
  await sourceFixture.migrate({ convert: true, acceptLoss: ['sub-microsecond'] })
  await expectTenMinutes(sourceFixture, 'us', 'microseconds', 2)
})

test('integers without a unit are accepted beside one unit, and rejected beside two', async () => {
  const sourceFixture = await createSource('s', 'none')
  await sourceFixture.migrate({ convert: true })
  await expectTenMinutes(sourceFixture, 's', 'seconds', 2)
  const mixed = await createSource('s', 'ms', 'none')
  await expect(mixed.migrate({ convert: true })).rejects.toMatchObject({
    code: 'SCHEMA_MISMATCH',
    message: expect.stringMatching(/an integer without a unit in .*none\.parquet/),
  })
})
