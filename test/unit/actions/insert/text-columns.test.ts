// Compares the conversion of text by column with the conversion of one record at a time.
import fc from 'fast-check'
import { beforeAll, describe, expect, test } from 'vitest'
import { connect } from '../../../../lib/actions/connect.js'
import { BatchConverter } from '../../../../lib/actions/insert/batch-converter.js'
import { IgnoredColumns } from '../../../../lib/actions/insert/ignored-columns.js'
import { indexLeavesById } from '../../../../lib/data/read/read-target.js'
import { buildWriteTarget } from '../../../../lib/data/write/write-target.js'
import { readInput } from '../../../../lib/formats/input/registry.js'
import { concatColumns, getPlainBytes } from '../../../../lib/parquet/concat.js'
import { getDefinitionLevels } from '../../../../lib/parquet/nesting.js'
import { createTable } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const ROW_COUNT = 40
const CASE_COUNT = 150

/** By column: its type, JSON values that are converted by column, and values that are rare or invalid. */
const COLUMNS = {
  id: [
    'bigint',
    '0|-0|-7|4294967296|-4294967297|9007199254740993|"12"|1.0',
    '1e3|1.5|9223372036854775808|true|"x"|" 1"|01',
  ],
  count: ['int', '1|-2147483648|2147483647', '2147483648|[1]|""|-'],
  single: ['float', '0.1|-0|16777217|"NaN"|1e-60', '1e39|false|1.'],
  ratio: ['double', '0.1|-0.0|0.30000000000000004|1E+22|123456789012345678901234567890|"-Infinity"', '1e999|NaN|.5|{}'],
  price: ['decimal(9,2)', '1.50|"3"', '1e2|0.001|1e9'],
  flag: ['boolean', 'true|false|"TRUE"', '1|"yes"|truth|False'],
  day: [
    'date',
    '"2024-02-29"|"1970-01-01"|"1699-12-31"|"2249-12-31"|"9999-12-31"',
    '"2023-02-29"|"2024-13-01"|"2024-01-00"|19000',
  ],
  time: [
    'timestamp',
    '"2024-05-31 23:59:59"|"1969-12-31T23:59:59.5Z"|"1700-01-01T00:00:00.000001+00"|"2249-12-31T23:59:59.999999+00:00"|"2024-05-31T10:00:00+02:00"|"2024-05-31T10:00+00:00"|"2024-05-31"|"2300-01-01T00:00:00.000001"',
    '"2024-05-31 24:00:00"|"2024-05-31T10:00:60"|"2024-05-31T10:00:00.0000001"|"2024-05-31T10:00:00."|"2024-04-31T10:00:00"|1717200000000',
  ],
  name: [
    'string',
    `""|"a"|"é😀"|"\\u00e9\\ud83d\\ude00\\n\\"\\\\"|1.10|"${'long, '.repeat(30)}"`,
    '"\\ud83d"|true|{}|"\\x"|"\t"',
  ],
  data: ['binary', '"00ff"|""', '"0"|1234|"\\u0030\\u0030"'],
  tags: ['array<string>', '[]|[ "a" , null,"b\\"" ]|[null]', '"a"|[[]]|["a",]|{}'],
  matrix: ['array<array<int>>', '[[],null,[1,2],[null]]|[[3]]|[ ]', '[1]|[[1.5]]'],
  names: [
    'map<string,array<int>>',
    '{}|{"a":[1],"b":null,"é":[]}|{"c":[2,3]}',
    '{"b":[1],"1":[2]}|{"a":[1],"a":[2]}|[{"key":"a","value":[1]}]|{"__proto__":null}',
  ],
  sources: [
    'array<struct<a:string,b:struct<c:double>>>',
    '[{"a":"x","b":{"c":1}},{},null]|[{"b":null,"z":null},{"b":{ }}]',
    '[{"A":"x"}]|[{"a":"x","A":"y"}]|[{"z":1}]|[{"z":{"k":1,"k":2}}]|[{"a":"x","a":"y"}]|[1]',
  ],
  geometry: [
    'binary',
    '{"type":"Point","coordinates":[1.5,-2e1]}|{"coordinates":[[[0,0],[1,0,5],[1,1],[0,0]]],"type":"Polygon"}|{"type":"Point","coordinates":[]}|{"type":"GeometryCollection","geometries":[{"type":"MultiPoint","coordinates":[[1,2,3,4]]}],"bbox":[1,2,1,2]}',
    '"POINT (1 2)"|"SRID=3857;POINT(1 2)"|""|1|{"type":"LineString","coordinates":[[1,2]]}|{"type":"Point","coordinates":[1,2],"srid":3857}|{"type":"Point","coordinates":[1,2],"crs":"EPSG:3857"}|{"type":"Point","coordinates":[1,2],"crs":"OGC:CRS84"}|{"type":"Feature","geometry":null}',
  ],
}
const RARE_MEMBERS = [
  '"extra":1',
  '"extra":null',
  '"ID":1',
  '"id":1',
  '"type":"Feature"',
  '"properties":{}',
  '"crs":"EPSG:3857"',
  '"bbox":[1]',
  '"Geometry":1',
]

const targets = []
beforeAll(async () => {
  const context = await connect({ warehouse: createTempDirectory() })
  const columns = Object.entries(COLUMNS).map(([name, [type]]) => `${name}:${type}`)
  await createTable(context, 'db.t', columns.join(), { geometry: { geometry: 'wkb' } })
  const target = { ...buildWriteTarget((await context.catalog.load('db.t')).metadata), defaults: new Map() }
  const fields = target.schema.fields.map((field) => ({ ...field, required: field.name === 'count' }))
  targets.push(
    target,
    { ...target, ignoreUnknown: true },
    { ...target, geometry: [{ ...target.geometry[0], crs: 'EPSG:3857' }] },
    { ...target, schema: { kind: 'struct', fields }, defaults: new Map([[fields[1].id, 5]]) },
  )
})

/** Returns records as pairs of a name and JSON text. Unless `isRegular`, one value is rare or invalid. */
function createRecords(pick, isRegular) {
  const names = Object.keys(COLUMNS)
  const records = Array.from({ length: ROW_COUNT }, () =>
    names.flatMap((name) => {
      const json =
        name === 'count' ? pick(COLUMNS[name][1].split('|')) : pick([...COLUMNS[name][1].split('|'), 'null', undefined])
      return json ? [[name, json]] : []
    }),
  )
  if (isRegular) return records
  const member = pick(pick(records))
  member[1] = pick([...COLUMNS[member[0]][2].split('|'), 'null'])
  return records
}

const formatObject = (members) => `{${members.map(([name, json]) => `"${name}":${json}`)}}`

function formatFeature(members) {
  const isOuter = ([name]) => name === 'id' || name === 'geometry'
  const outer = new Map([['type', '"Feature"'], ['geometry', 'null'], ...members.filter(isOuter)])
  return formatObject([...outer, ['properties', formatObject(members.filter((member) => !isOuter(member)))]])
}

function formatCsvRecord(members) {
  const cells = Object.keys(COLUMNS).map((name) => new Map(members).get(name) ?? 'null')
  return cells
    .map((json) => (json === 'null' ? '' : `"${json.replace(/^"(.*)"$/s, '$1').replaceAll('"', '""')}"`))
    .join()
}

/** Returns the leaf columns and ignored values that `chunks` are converted to, or the error. */
async function convertText(chunks, target, usesShortcuts) {
  const ignored = new IgnoredColumns()
  const converter = new BatchConverter({ ...target, ignored }, undefined)
  const batches = []
  let slowCount = 0
  try {
    for await (const batch of readInput(
      undefined,
      { stream: chunks.map((text) => Buffer.from(text)) },
      target.schema,
    )) {
      const { records } = batch
      if (records)
        batch.records = (function* () {
          slowCount++
          yield* records
        })()
      if (!usesShortcuts) batch.json = undefined
      for (const column of batch.columns ?? []) {
        const { listValues } = column
        column.listValues = () => ++slowCount && listValues()
        if (!usesShortcuts) column.decodeLeaves = column.decodeByteArrays = column.getJsonCells = () => undefined
      }
      batches.push(...converter.convertBatch(batch))
    }
    batches.push(...converter.finish())
  } catch ({ code, message, context }) {
    return { slowCount, result: { code, message, context } }
  }
  const columns = [...batches[0].columns.keys()].sort().map((id) => {
    const column = concatColumns(batches.map(({ columns }) => columns.get(id)))
    const parts = [
      column.rep ?? new Uint8Array(column.entryCount),
      getDefinitionLevels(column),
      getPlainBytes(column.values),
    ]
    return `${indexLeavesById(target.schema).get(id).fieldPath[0].name} ${parts.map((part) => Buffer.from(part).toString('hex'))}`
  })
  return { slowCount, result: { columns, ignored: JSON.stringify(ignored.report({ onWarning() {} })) } }
}

describe.each([
  ['NDJSON', formatObject, ''],
  ['Features', formatFeature, ''],
  ['CSV', formatCsvRecord, `${Object.keys(COLUMNS)}\n`],
])('%s', (format, formatRecord, header) => {
  const createPicker = (seed) => {
    const indexes = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 50_021 })
    let count = 0
    return (items) => items[indexes[count++ % indexes.length] % items.length]
  }

  test('regular values are converted by column, to the same bytes', async () => {
    const pick = createPicker(1)
    for (let index = 0; index < 10; index++) {
      const chunks = [header + createRecords(pick, true).map(formatRecord).join('\n')]
      const expected = await convertText(chunks, targets[0], false)
      expect(expected.result.columns).toHaveLength(17)
      expect(await convertText(chunks, targets[0], true)).toEqual({ slowCount: 0, result: expected.result })
    }
  })

  test('rare and invalid values give the same rows or the same error', async () => {
    const pick = createPicker(2)
    const codes = new Set()
    for (let index = 0; index < CASE_COUNT; index++) {
      const member = format !== 'CSV' && pick([false, false, true]) && pick(RARE_MEMBERS)
      const chunks = [true, Boolean(member)].map((isRegular) => {
        const lines = createRecords(pick, isRegular).map(formatRecord)
        if (member)
          for (const row of isRegular && pick([true, false]) ? lines.keys() : [3])
            lines[row] = `{${member},${lines[row].slice(1)}`
        return `${lines.join('\n')}\n`
      })
      chunks[0] = header + chunks[0]
      const target = pick(targets)
      const { result } = await convertText(chunks, target, false)
      expect((await convertText(chunks, target, true)).result).toEqual(result)
      codes.add(result.code)
    }
    expect([...codes]).toEqual(expect.arrayContaining([undefined, 'INVALID_VALUE', 'INVALID_GEOMETRY']))
  })
})
