import { expect, test } from 'vitest'
import { createPoints, createSourceFixture } from '../../../support/source-fixture.js'

const V3 = { formatVersion: 3, crs: 'OGC:CRS84' }
const createRows = (id, nanoseconds) => createPoints(id, 1, `, make_timestamp_ns(${nanoseconds}) AS t`)
const readType = async (fixture) => (await fixture.readFields()).find(({ name }) => name === 't').type
const readTimes = async (fixture) => (await fixture.readRows('id, epoch_ns(t) AS t')).map(({ t }) => Number(t))

test('a v3 table stores nanosecond timestamps as microseconds, also in lists and in later columns', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createRows(0, 2000))
  await fixture.migrate(V3)
  await fixture.writeParquet('b.parquet', `SELECT *, [t] AS times FROM (${createRows(1, 3000)})`)
  await fixture.sync()
  expect((await fixture.readFields()).slice(2).filter(({ name }) => name.startsWith('t'))).toMatchObject([
    { type: 'timestamp' },
    { type: { element: 'timestamp' } },
  ])
  expect(await readTimes(fixture)).toEqual([2000, 3000])
})

test('a v3 table drops digits only with acceptLoss', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createRows(0, 2001))
  await expect(fixture.migrate(V3)).rejects.toMatchObject({
    code: 'LOSSY_CONVERSION',
    message: expect.stringContaining('timestamp_ns'),
  })
  await fixture.migrate({ ...V3, acceptLoss: ['sub-microsecond'] })
  expect(await readTimes(fixture)).toEqual([2000])
})

test('a timestamp_ns column keeps its nanoseconds without the cast, until it is cast to timestamp', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createRows(0, 2001))
  await fixture.migrate({ ...V3, casts: { t: 'timestamp_ns' } })
  // A rebuild replaces the stored casts, which leaves the table as earlier versions created it.
  await fixture.sync({ rebuild: true, casts: {} })
  await fixture.writeParquet('b.parquet', createRows(1, 3001))
  await fixture.sync()
  expect([await readType(fixture), await readTimes(fixture)]).toEqual(['timestamp_ns', [2001, 3001]])

  await fixture.sync({ casts: { t: 'timestamp' }, acceptLoss: ['sub-microsecond'] })
  expect([await readType(fixture), await readTimes(fixture)]).toEqual(['timestamp', [2000, 3000]])
})

test('a cast gives an existing microsecond column nanoseconds', async () => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createRows(0, 2000))
  await fixture.migrate(V3)
  await fixture.writeParquet('b.parquet', createRows(1, 3001))
  await expect(fixture.sync()).rejects.toMatchObject({ code: 'LOSSY_CONVERSION' })
  await fixture.sync({ casts: { t: 'timestamp_ns' } })
  expect([await readType(fixture), await readTimes(fixture)]).toEqual(['timestamp_ns', [2000, 3001]])
})
