import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { findTextFormat } from '../../../../lib/data/text/extensions.js'
import { scanTextFile } from '../../../../lib/data/text/text-file.js'
import { MemoryStorage } from '../../../../lib/storage/memory.js'
import { readTextFile } from '../../../support/text-files.js'

async function store(name, content) {
  const storage = new MemoryStorage()
  await storage.write(`/${name}`, Buffer.from(content))
  return [storage, await storage.stat(`/${name}`)]
}
const readText = async (content, name = 'a.csv') => readTextFile(...(await store(name, content)))

describe('CSV', () => {
  const rows = [
    { id: 1n, name: 'Zoë', price: 1.5 },
    { id: 2n, name: 'b, "c"', price: null },
  ]
  it.each([
    ['LF', 'id,name,price\n1,Zoë,1.5\n2,"b, ""c""",\n'],
    ['a byte order mark and CRLF', '\ufeffid,name,price\r\n1,Zoë,1.5\r\n2,"b, ""c""",""\r\n'],
    ['CR', 'id,name,price\r1,Zoë,1.5\r2,"b, ""c""",'],
    ['mixed line ends and blank lines', '\nid,name,price\r\n1,Zoë,1.5\n  \n\n2,"b, ""c""",\r\n,,\n'],
    ['semicolons and a decimal comma', 'id;name;price\n1;Zoë;1,5\n2;"b, ""c""";\n'],
    ['a delimiter line', 'sep=;\r\nid;name;price\r\n1;Zoë;1.5\r\n2;"b, ""c""";\r\n'],
    ['tabs', 'id\tname\tprice\n1\tZoë\t1.5\n2\tb, "c"\t\n'],
    ['spaces after commas', 'id, name, price\n1, Zoë, 1.5\n2, "b, ""c""", \n'],
    ['spaces after some commas', 'id, name, price\n1, Zoë,1.5\n2,"b, ""c""", \n'],
    ['a trailing delimiter', 'id,name ,price,\n1,Zoë,1.5,\n2,"b, ""c""",,\n'],
    ["R's missing values", '"id","name","price"\n1,"Zoë",1.5\n2,"b, ""c""",NA\n'],
  ])('reads a file with %s', async (_, text) => {
    expect((await readText(text)).rows).toEqual(rows)
  })

  it.each([
    [['1', '-9223372036854775808'], 'bigint'],
    [['1', '9223372036854775808'], 'string'],
    [['1.5', '9007199254740993'], 'string'],
    [['1', '2.5', '1e-07', 'inf', '-122.419415499999999'], 'double'],
    [['0.12345678901234567890123'], 'string'],
    [['1.5e+999'], 'string'],
    [['12345', '01234'], 'string'],
    [['+4912345'], 'string'],
    [['12E3'], 'string'],
    [['NA'], 'string'],
    [['TRUE', 'false'], 'boolean'],
    [['2024-02-29'], 'date'],
    [['2023-02-29'], 'string'],
    [['01/02/2024'], 'string'],
    [['2024-02-29 10:00:00', '2024-02-29T10:00:00.123456'], 'timestamp'],
    [['2024-02-29 10:00:00', '2024-02-29 10:00:00Z'], 'string'],
    [['2024-02-29 10:00:00.123456789'], 'string'],
    [['2024-02-29 10:00:00+99:00'], 'string'],
    [['1,234', '5,678'], 'string'],
  ])('infers the type of %j as %s', async (values, type) => {
    const { types } = await readText(`id;v\n${values.map((value) => `1;${value}\n`).join('')}`)
    expect(types.v).toBe(type)
  })

  it('parses numbers as JavaScript does', async () => {
    const number = fc.tuple(fc.double({ min: -1e6, max: 1e6, noNaN: true }), fc.integer({ min: 0, max: 10 }))
    const texts = fc
      .sample(number, { seed: 1, numRuns: 5000 })
      .map(([value, digits], index) => (value + index / 7).toFixed(digits))
    const { rows } = await readText(`id,v\n${texts.map((text) => `1,${text}\n`).join('')}`)
    expect(rows.map(({ v }) => v)).toEqual(texts.map(Number))
  })

  it('infers types from the last row too', async () => {
    const { rows } = await readText(`id,zip\n${'1,12345\n'.repeat(50_000)}2,01234\n`)
    expect([rows[0].zip, rows.at(-1).zip, rows.length]).toEqual(['12345', '01234', 50_001])
  })

  it.each([
    ['id,size\n,kg\n1,2\n3,4\n', ['units']],
    ['id,size\n1,2\n3,4\nTotal,6\n', ['totals']],
    ['id,size,name\n1,NA,\n3,4,a\n5,6,b\n', []],
  ])('warns of a row that may not be data in %j', async (text, expected) => {
    const { warnings } = await scanTextFile(...(await store('a.csv', text)), 'csv')
    expect(warnings).toEqual(expected.map((word) => expect.stringContaining(word)))
  })

  it('decodes timestamps to microseconds in UTC', async () => {
    const { rows } = await readText('id,t\n1,1970-01-02T01:02:03Z\n2,1970-01-01 01:00:00.5+01:00\n')
    expect(rows.map(({ t }) => t)).toEqual([90_123_000_000n, 500_000n])
  })

  it('names the columns of a file without a header, and repeated or empty names', async () => {
    expect((await readText('1,POINT (1 2)\n')).rows).toEqual([{ column1: 1n, column2: 'POINT (1 2)' }])
    expect((await readText(',a,a\n0,x,y\n')).rows).toEqual([{ column1: 0n, a: 'x', a_2: 'y' }])
  })

  it('keeps every value of records that span lines and splits', async () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'é', '"', ',', '\n', '\r\n', '\r', '😀', ' ') })
    const values = fc.sample(text, { seed: 1, numRuns: 40_000 }).map((value) => `x${value}`)
    values[20_000] = `x${'\n'.repeat(300_000)}`
    const csv = `id,v\r\n${values.map((value, id) => `${id},"${value.replaceAll('"', '""')}"\r\n`).join('')}`
    for (const content of [csv, gzipSync(csv)]) expect((await readText(content)).rows.map(({ v }) => v)).toEqual(values)
  })
})

describe('JSON', () => {
  const point = '{"type":"Point","coordinates":[1.10,2]}'
  const createFeature = (id) => `{"type":"Feature","id":${id},"geometry":${point},"properties":{"name":"é\\n${id}"}}`

  it('keeps long integers, quoted numbers and nested values', async () => {
    const text = '{"a":9007199254740993,"b":"01","c":{"d":[1, "]"]},"e":1}\n{"e":"x","f":"2024-01-02","b":null}\n'
    expect((await readText(text, 'a.ndjson')).rows).toEqual([
      { a: 9007199254740993n, b: '01', c: '{"d":[1, "]"]}', e: '1', f: null },
      { a: null, b: null, c: null, e: 'x', f: 19_724 },
    ])
  })

  const features = Array.from({ length: 4000 }, (_, id) => createFeature(id))
  it.each([
    ['a collection', `{"type":"FeatureCollection","features":[\n${features.join(',\n')}\n]}`],
    ['a collection with sorted keys', `{"features":[${features}],"type":"FeatureCollection"}`],
    ['two arrays', `[${features.slice(0, 5)}]\n[${features.slice(5)}]`],
    ['a text sequence', features.map((feature) => `\x1e${feature}\n`).join('')],
  ])('reads the features of %s', async (_, text) => {
    const expected = features.map((_, id) => ({ id: BigInt(id), name: `é\n${id}`, geometry: point }))
    expect((await readText(text, 'a.geojson')).rows).toEqual(expected)
  })

  it('reads a row with a member named features as a row', async () => {
    expect((await readText('{"features":["pool"]}', 'a.json')).rows).toEqual([{ features: '["pool"]' }])
  })
})

it.each([
  ['a.csv', `a,b\n"x\ny",1\n${'1,2\n'.repeat(70_000)}1,2,3\n`, 70_004, 'has 3 fields, but the header has 2'],
  ['a.csv', 'a,b\n1,2\n\n3\n', 4, 'has 1 field'],
  ['a.csv', 'a,b\n1,2\n3,"x\n4,y\n', 3, 'not closed'],
  ['a.csv', 'Places,,\n,,\na,b,c\n1,2,3\n', 1, 'Remove any title'],
  ['a.csv', Buffer.from('a,b\n1,caf\xe9\n', 'latin1'), 2, 'not UTF-8'],
  ['a.csv', Buffer.from('\ufeffa\tb\r\n1\t2\r\n', 'utf16le'), 1, 'not UTF-8'],
  ['a.ndjson', '{"a":1}\n{"a":NaN}\n', 2, 'Write null'],
  ['a.ndjson', '{"a":1}\n{"a":1,"a":2}\n', 2, 'appears twice'],
  ['a.ndjson', '{"a":1}\n{"a":"\\ud800"}\n', 2, 'surrogate'],
  ['a.ndjson', '{"a":1}\n\n{"a":', 3, 'never closed'],
])('reports the file and line of bad record %#', async (name, content, line, problem) => {
  await expect(scanTextFile(...(await store(name, content)), findTextFormat(name))).rejects.toMatchObject({
    code: 'INVALID_RECORD',
    context: { file: `/${name}`, line },
    message: expect.stringContaining(problem),
  })
})

it('rejects a truncated gzip file', async () => {
  await expect(readText(gzipSync('a,b\n1,2\n').subarray(0, -6), 'a.csv.gz')).rejects.toMatchObject({
    code: 'CORRUPT_DATA_FILE',
    context: { file: '/a.csv.gz' },
  })
})
