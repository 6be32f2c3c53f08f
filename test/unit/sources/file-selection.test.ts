import { describe, expect, it } from 'vitest'
import { clusterTable } from '../../../lib/actions/cluster/cluster.js'
import { createExclusionMatcher } from '../../../lib/sources/exclusion.js'
import { selectDataFiles } from '../../../lib/sources/file-selection.js'
import { createPoints, createRange, createSourceFixture, TABLE } from '../../support/source-fixture.js'

const selectNames = (names, options = {}, size = 1) =>
  selectDataFiles(
    names.map((name) => ({ location: `/d/${name}`, size: name.endsWith('.json') ? size : 1 })),
    { directory: '/d', ...options },
  ).files.map(({ location }) => location.slice(3))

describe('sidecar files', () => {
  it.each([
    [['a.parquet', 'b', 'README', 'README.md', 'c.json', 'a.parquet.sha256', 'n.txt'], undefined, ['a.parquet', 'b']],
    [['a.csv', 'a.csvt', 'datapackage.json'], undefined, ['a.csv']],
    [['a.json', 'LICENSE'], undefined, ['a.json']],
    [['a.txt', 'b', 'c.json', 'README.txt'], 'text', ['a.txt', 'b', 'c.json']],
    [['a', 'b.csv'], 'parquet', ['a']],
  ])('among %j in the declared format %s leave %j', (names, declaredFormat, expected) => {
    expect(selectNames(names, { declaredFormat })).toEqual(expected)
  })

  it('do not include CSV or large JSON beside Parquet', () => {
    expect(() => selectNames(['a.parquet', 'a.csv.gz'])).toThrow('["*.csv.gz"]')
    expect(() => selectNames(['a.parquet', 'a.json'], {}, 2 ** 30)).toThrow('["*.json"]')
  })

  it('are counted and named, and need no partition keys', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('k=a/0.parquet', createPoints(0))
    for (const name of ['README.md', 'collection.json']) fixture.writeBytes(name, '{}')
    expect(await fixture.migrate()).toMatchObject({ rows: 10, omitted: { sidecar: 2 } })
    expect(fixture.messages.join()).toMatch(/Ignored 2 files .*README\.md, .*collection\.json/)
  })

  it('never include a file whose rows the table has', async () => {
    const fixture = await createSourceFixture()
    fixture.writeBytes('a.json', '{"id":100,"geom":"POINT (1 2)"}\n')
    await fixture.migrate()
    await fixture.writeParquet('b.parquet', createPoints(0))
    await expect(fixture.sync()).rejects.toMatchObject({ code: 'UNSUPPORTED_SOURCE' })
    expect(await fixture.readIds()).toEqual([100])
  })
})

describe('an exclusion glob', () => {
  const paths = ['a.txt', 'tmp/a.parquet', 'x/tmp/b.txt', 'x/c (1).parquet']
  it.each([
    ['*.txt', [0, 2]],
    ['tmp', [1, 2]],
    ['tmp/', [1, 2]],
    ['./tmp', [1]],
    ['tmp/**', [1]],
    ['x/*.parquet', [3]],
    ['* (1).parquet', [3]],
    ['[!a]*.{txt,csv}', [2]],
    ['s3://b/d/**.txt', [0, 2]],
    ['s3://b/d/x', [2, 3]],
    ['d', []],
  ])('%s matches the paths %j', (pattern, indexes) => {
    const isExcluded = createExclusionMatcher('s3://b/d', [pattern])
    expect(paths.filter((path) => isExcluded(`s3://b/d/${path}`))).toEqual(indexes.map((index) => paths[index]))
  })

  it('leaves out another table format, in later syncs too', async () => {
    const fixture = await createSourceFixture()
    await fixture.writeParquet('a.parquet', createPoints(0))
    await fixture.writeParquet('delta/a.parquet', createPoints(100))
    fixture.writeBytes('delta/_delta_log/0.json', '{}')
    expect((await fixture.migrate({ exclude: ['delta'] })).omitted).toEqual({ excluded: 1 })
    await fixture.writeParquet('b.parquet', createPoints(10))
    await fixture.sync()
    expect(await fixture.readIds()).toEqual(createRange(0, 20))
  })
})

it.each([
  ['a.gpkg', `${'SQLite format 3'.padEnd(68, '\0')}GPKG`, 'a GeoPackage'],
  ['a.orc', 'ORC', 'an ORC file'],
])('names the format of %s', async (name, signature, format) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('a.parquet', createPoints(0))
  fixture.writeBytes(name, signature.padEnd(100_000, '\0'))
  const error = await fixture.migrate().catch((thrown) => thrown)
  expect(error).toMatchObject({ code: 'UNSUPPORTED_SOURCE', message: expect.stringContaining(`${name} is ${format}`) })
  expect(error.message).not.toMatch(/repair|remove/i)
  expect((await fixture.migrate({ exclude: error.fix.parts.find((part) => part.option).value })).rows).toBe(10)
})

it.each([
  [false, createRange(0, 10), { archived: 1 }],
  [true, createRange(0, 20), undefined],
])('keeps the rows of an archived object only if they are rewritten (%s)', async (isClustered, ids, omitted) => {
  const fixture = await createSourceFixture()
  await fixture.writeParquet('k=a/0.parquet', createPoints(0))
  await fixture.writeParquet('k=b/cold.parquet', createPoints(10))
  await fixture.migrate()
  if (isClustered) await clusterTable(fixture.context, { table: TABLE })
  const list = fixture.storage.list.bind(fixture.storage)
  fixture.storage.list = async function* (...args) {
    for await (const object of list(...args)) yield { ...object, archived: object.location.endsWith('cold.parquet') }
  }
  expect((await fixture.sync()).omitted).toEqual(omitted)
  expect(await fixture.readIds()).toEqual(ids)
})
