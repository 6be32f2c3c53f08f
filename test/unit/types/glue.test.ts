import { DataType, Table, tableFromIPC, tableToIPC } from 'apache-arrow'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { toArrowSchema, toArrowType } from '../../../lib/types/arrow.js'
import { parseGlueType } from '../../../lib/types/glue.js'
import { printGlueType } from '../../../lib/types/glue-printer.js'
import { runGeoberg } from '../../support/cli.js'

const canonicalize = (text) => printGlueType(parseGlueType(text))
const parseFieldNames = (text) => parseGlueType(text).fields.map((createField) => createField.name)

test.each([
  ['ARRAY < STRUCT < Id : INT > >', 'array<struct<Id:int>>'],
  ['decimal', 'decimal(10,0)'],
  ['decimal(15)', 'decimal(15,0)'],
  ['decimal(24, 16)', 'decimal(24,16)'],
  ['integer', 'int'],
  ['long', 'bigint'],
  ['VARCHAR (8)', 'varchar(8)'],
  ['char', 'string'],
  ['double  precision', 'double'],
  ['timestamp(3) with time zone', 'timestamp with local time zone'],
  ["timestamp with local time zone('Europe/Paris')", 'timestamp with local time zone'],
  ['timestamp_nano', 'timestamp_ns'],
  [
    'struct<g:geometry(srid:3857),h:geography(OGC:CRS84, karney)>',
    'struct<g:geometry(srid:3857),h:geography(OGC:CRS84,karney)>',
  ],
  ['struct< >', 'struct<>'],
  ['set<bigint>', 'set<bigint>'],
  ['uniontype<int, string>', 'uniontype<int,string>'],
  ['array<null>', 'array<void>'],
  ['map<struct<a:int>,map<int,binary>>', 'map<struct<a:int>,map<int,binary>>'],
])('%s is %s', (text, expected) => {
  expect(canonicalize(text)).toBe(expected)
})

test.each([
  ['struct<tag:team:name:string,24/7:boolean,a.b:int>', ['tag:team:name', '24/7', 'a.b']],
  ['struct<`x,y`:int,`a``b`:int>', ['x,y', 'a`b']],
  [
    'struct<date:date,a:int:string,first name:array<int>,size (m):float,größe:int>',
    ['date', 'a:int', 'first name', 'size (m)', 'größe'],
  ],
])('finds the field names of %s', (text, expected) => {
  expect(parseFieldNames(text)).toEqual(expected)
})

test.each([
  ['map<string,array<struct<a:int', "position 30: expected ',' or '>', but found the end"],
  ['', 'position 1: expected a type'],
  ['array<strng>', 'position 7: expected a type'],
  ['struct<a:strng>', 'position 10: expected a type'],
  ['array(int)', "position 1: expected '<' after array"],
  ['map<int>', "position 8: expected ','"],
  ['struct<a>', 'position 8: expected a field name'],
  ['struct<a:int,a:int>', 'position 14: the field name "a" appears twice'],
  ['struct<`a:int>', 'position 8: this backtick is never closed'],
  ['decimal(39,0)', 'a precision of 1 to 38'],
  ['decimal(5,6)', 'a scale no larger'],
  ['int>', 'position 4: expected the end of the type'],
  ['struct<a:int, ... 12 more fields>', 'position 15: Spark has left out'],
])('rejects %j', (text, message) => {
  expect(() => parseGlueType(text)).toThrow(
    expect.objectContaining({ code: 'INVALID_TYPE', message: expect.stringContaining(message) }),
  )
})

test('names the limit that an oversized type exceeds', () => {
  expect(() => parseGlueType('array<'.repeat(100_000))).toThrow('limit of 100 levels')
  expect(() => parseGlueType(`struct<${'a:'.repeat(1e6)}int>`)).toThrow('limit of 131072 characters')
})

describe('random types', () => {
  const primitives = [
    'boolean',
    'tinyint',
    'smallint',
    'int',
    'bigint',
    'float',
    'double',
    'string',
    'binary',
    'date',
    'void',
  ]
  const withArguments = ['decimal(38,9)', 'char(3)', 'varchar(9)', 'timestamp', 'timestamptz_ns', 'geometry(EPSG:3857)']
  const name = fc
    .array(fc.constantFrom(...'a:,<>` ().é\n', 'int', 'array', 'geometry'), { maxLength: 5 })
    .map((parts) => parts.join(''))
  const createField = (fieldName, type, required = false) => ({ name: fieldName, type, required })
  const { type } = fc.letrec((tie) => ({
    type: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(...primitives, ...withArguments).map(parseGlueType),
      tie('type').map((element) => ({ kind: 'list', element: createField('element', element) })),
      fc.tuple(tie('type'), tie('type')).map(([key, value]) => ({
        kind: 'map',
        key: createField('key', key, true),
        value: createField('value', value),
      })),
      fc
        .uniqueArray(fc.tuple(name, tie('type')), { maxLength: 3, selector: ([fieldName]) => fieldName })
        .map((fields) => ({
          kind: 'struct',
          fields: fields.map(([fieldName, fieldType]) => createField(fieldName, fieldType)),
        })),
    ),
  }))

  test('parse back from their text', () => {
    fc.assert(
      fc.property(type, (randomType) => void expect(parseGlueType(printGlueType(randomType))).toEqual(randomType)),
      { seed: 7, numRuns: 1500 },
    )
  })

  test('with a substring deleted, parse or are rejected at a position', () => {
    const property = fc.property(type, fc.nat(), fc.nat(5), (randomType, position, deleteCount) => {
      const fullText = printGlueType(randomType)
      const text =
        fullText.slice(0, position % fullText.length) + fullText.slice((position % fullText.length) + deleteCount)
      try {
        expect(canonicalize(canonicalize(text))).toBe(canonicalize(text))
      } catch (error) {
        expect(error.code).toBe('INVALID_TYPE')
        expect(error.position).toBeLessThanOrEqual(text.length + 1)
      }
    })
    fc.assert(property, { seed: 7, numRuns: 500 })
  })
})

test('Arrow reads back the schema, with geometry as extension fields', () => {
  const struct = parseGlueType('struct<d:decimal(24,16),m:map<string,array<int>>,w:string,g:geography>')
  struct.fields[2].geometry = 'wkt'
  const { fields } = tableFromIPC(tableToIPC(new Table(toArrowSchema(struct)))).schema
  expect(fields[0].type).toMatchObject({ precision: 24, scale: 16, bitWidth: 128 })
  expect(DataType.isMap(fields[1].type) && DataType.isList(fields[1].type.valueType)).toBe(true)
  expect(fields.slice(2).map(({ metadata }) => [...metadata.values()])).toEqual([
    ['geoarrow.wkt', '{}'],
    ['geoarrow.wkb', '{"crs":"OGC:CRS84","edges":"spherical"}'],
  ])
  expect(() => toArrowType(parseGlueType('struct<a:array<variant>>'))).toThrow(
    expect.objectContaining({ code: 'UNSUPPORTED_TYPE', context: { column: 'a.element' } }),
  )
})

test('the type command prints each target, and names the field that a target cannot represent', () => {
  const text = 'STRUCT<id:long,tags:array<string>>'
  expect(runGeoberg(['type', text]).stdout).toBe('struct<id:bigint,tags:array<string>>\n')
  expect(runGeoberg(['type', text, '--as', 'arrow']).stdout).toBe('Struct<{id: Int64, tags: List<Utf8>}>\n')
  expect(JSON.parse(runGeoberg(['type', text, '--as', 'iceberg']).stdout).fields).toEqual([
    { id: 1, name: 'id', required: false, type: 'long' },
    {
      id: 2,
      name: 'tags',
      required: false,
      type: { type: 'list', 'element-id': 3, element: 'string', 'element-required': false },
    },
  ])
  expect(runGeoberg(['type', 'struct<a:int,u:uniontype<int,string>>', '--as', 'iceberg'])).toMatchObject({
    status: 2,
    stderr: 'geoberg: Iceberg has no type for uniontype<int,string> (at u).\n',
  })
})
