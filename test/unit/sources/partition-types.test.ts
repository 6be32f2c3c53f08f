import { describe, expect, it } from 'vitest'
import { createPoints, createRange, createSourceFixture } from '../../support/source-fixture.js'

async function createPartitionedSource(key, values) {
  const fixture = await createSourceFixture()
  for (const [index, value] of values.entries())
    await fixture.writeParquet(`${key}=${value}/a.parquet`, createPoints(index, 1))
  return {
    ...fixture,
    readKeyType: async () => (await fixture.readFields()).find(({ name }) => name === key).type,
    readKeyValues: async () => (await fixture.readRows('id')).map((row) => row[key]),
  }
}

describe('the type of a directory partition key', () => {
  it.each([
    [['2', '-9', '0', '9007199254740993'], 'long', [2n, -9n, 0n, 9007199254740993n]],
    [['1970-01-02', '1969-12-31'], 'date', [1, -1]],
    [['1', 'NULL', '', 'nan', '%5CN', '__HIVE_DEFAULT_PARTITION__'], 'long', [1n, null, null, null, null, null]],
    [['1970-01-01', 'NaT', 'None'], 'date', [0, null, null]],
    ...[
      ['00', '10'],
      ['1', '+2'],
      ['1', '-0'],
      ['1', '1.0'],
      ['1', '9223372036854775808'],
      ['2024-02-30'],
      ['2024-01-01', '7'],
      ['Smith', 'NULL', 'None'],
    ].map((values) => [values, 'string', values]),
  ])('for %j is %s', async (values, type, expected) => {
    const fixture = await createPartitionedSource('k', values)
    await fixture.migrate()
    expect(await fixture.readKeyType()).toBe(type)
    expect(await fixture.readKeyValues()).toEqual(expected)
  })

  it('is text with a null where the file has only nulls in a column for the key', async () => {
    const fixture = await createPartitionedSource('k', [])
    await fixture.writeParquet('k=NULL/a.parquet', createPoints(0, 1, ', NULL::VARCHAR AS k'))
    await fixture.writeParquet('k=NULL/b.parquet', createPoints(1, 1, `, 'NULL' AS k`))
    await fixture.migrate()
    expect(await fixture.readKeyValues()).toEqual([null, 'NULL'])
  })

  it('is that of partitionTypes, also in later syncs', async () => {
    const fixture = await createPartitionedSource('k', ['1'])
    await fixture.migrate({ partitionTypes: { K: 'string' } })
    await fixture.writeParquet('k=other/a.parquet', createPoints(1, 1))
    await fixture.sync()
    expect(await fixture.readKeyValues()).toEqual(['1', 'other'])
  })

  it.each([[{ other: 'int' }], [{ k: 'array<int>' }]])('cannot be %j', async (partitionTypes) => {
    const fixture = await createPartitionedSource('k', ['1'])
    await expect(fixture.migrate({ partitionTypes })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
  })

  it('stays text in a table that has it as text', async () => {
    const fixture = await createPartitionedSource('k', ['x'])
    await fixture.migrate()
    await fixture.writeParquet('k=1/a.parquet', createPoints(1, 1))
    await fixture.sync({ exclude: ['k=x'] })
    expect(await fixture.readKeyValues()).toEqual(['1'])
  })

  it('stops a sync at a value of another type, until the suggested directory is excluded', async () => {
    const fixture = await createPartitionedSource('k', ['1'])
    await fixture.migrate()
    await fixture.writeParquet('k=[x]/a.parquet', createPoints(5, 1))
    await fixture.writeParquet('k=2/a.parquet', createPoints(1, 1))
    const error = await fixture.sync().catch((thrown) => thrown)
    expect(error.code).toBe('INVALID_PARTITION')
    await expect(fixture.sync({ partitionTypes: { k: 'string' } })).rejects.toMatchObject({ code: 'INVALID_OPTION' })
    await fixture.sync({ exclude: error.fix.parts.find((part) => part.option === 'exclude').value })
    expect(await fixture.readIds()).toEqual(createRange(0, 2))
  })

  it('takes a padded month, but another padded integer only when told to', async () => {
    const months = await createPartitionedSource('month', ['12'])
    await months.migrate()
    await months.writeParquet('month=01/a.parquet', createPoints(1, 1))
    await months.sync()
    expect(await months.readKeyValues()).toEqual([12n, 1n])

    const codes = await createPartitionedSource('zip', ['10001'])
    await codes.migrate()
    await codes.writeParquet('zip=01234/a.parquet', createPoints(1, 1))
    await expect(codes.sync()).rejects.toMatchObject({ code: 'INVALID_PARTITION', context: { column: 'zip' } })
    await codes.sync({ partitionTypes: { zip: 'bigint' } })
    expect(await codes.readKeyValues()).toEqual([10001n, 1234n])
  })
})
