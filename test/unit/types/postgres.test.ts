import { expect, test } from 'vitest'
import { parseGlueType } from '../../../lib/types/glue.js'
import { printPostgresType, quotePostgresIdentifier } from '../../../lib/types/postgres.js'

const printDefinition = (glue) => printPostgresType(parseGlueType(glue))
const getTypeName = (glue) => printDefinition(glue).split('\n').at(-1)

test.each([
  ['tinyint', 'smallint'],
  ['double', 'double precision'],
  ['decimal(24,16)', 'numeric(24,16)'],
  ['varchar(8)', 'text'],
  ['array<binary>', 'bytea[]'],
  ['map<string,string>', 'map_type.key_text_val_text'],
])('%s is %s', (glue, postgres) => {
  expect(getTypeName(glue)).toBe(postgres)
})

test('a struct is named from its field names and a hash of its definition', () => {
  expect(getTypeName('struct<Wiki Data:string,names:int>')).toMatch(/^lake_struct\.wiki_data_names_[0-9a-f]{8}$/)
  expect(getTypeName('struct<a:varchar(3)>')).toBe(getTypeName('struct<a:string>'))
  expect(printDefinition('struct<a:struct<x:int>,b:struct<x:int>>').match(/CREATE TYPE/g)).toHaveLength(2)
})

test('different types get different names, all within 63 bytes', () => {
  const longName = 'x'.repeat(100)
  const glueTypes = [
    'struct<a:int>',
    'struct<A:int>',
    'struct<a:bigint>',
    'struct<a_b:int>',
    'struct<a:int,b:int>',
    `struct<${longName}1:int>`,
    `struct<${longName}2:int>`,
    `map<string,struct<${longName}1:int>>`,
    `map<string,struct<${longName}2:int>>`,
    'map<string,array<map<string,string>>>',
    'map<string,map<string,array<string>>>',
  ]
  expect(new Set(glueTypes.map(getTypeName)).size).toBe(glueTypes.length)
  const created = glueTypes.flatMap((glue) => [...printDefinition(glue).matchAll(/CREATE (?:TYPE|DOMAIN) \w+\.(\w+)/g)])
  expect(Math.max(...created.map(([, name]) => name.length))).toBe(63)
})

test('a long name is truncated at a character boundary', () => {
  expect(quotePostgresIdentifier('😀'.repeat(20))).toMatch(/^"(😀){13}_[0-9a-f]{8}"$/u)
})

test('a type that Postgres lacks is rejected with the name of its field', () => {
  expect(() => printDefinition('struct<either:uniontype<int,string>>')).toThrow(
    expect.objectContaining({ code: 'UNSUPPORTED_TYPE', context: { column: 'either' } }),
  )
})
