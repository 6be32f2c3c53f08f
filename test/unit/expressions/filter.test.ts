import fc from 'fast-check'
import { expect, test } from 'vitest'
import { indexLeavesById } from '../../../lib/data/read/read-target.js'
import { applyFilter } from '../../../lib/expressions/row-evaluator.js'
import { setDefaultSpec } from '../../../lib/iceberg/partition.js'
import { parsePrimitiveJson } from '../../../lib/iceberg/primitives.js'
import { requireTransform } from '../../../lib/iceberg/transforms.js'
import { encodeScalars } from '../../../lib/parquet/scalars.js'
import { pruneByPartitionAndBbox } from '../../../lib/scan/file-pruning.js'
import { bindFilter } from '../../../lib/scan/filter.js'
import { resolveSnapshotSchema } from '../../../lib/scan/table-view.js'
import { createMetadata } from '../../support/iceberg.js'

const createPartitionField = (name, transform, id) => ({ name, transform, 'source-id': id })
const metadata = createMetadata(
  '/t',
  { country: 'string', at: 'timestamp', n: 'int', plain: 'int' },
  {
    partitionBy: [
      createPartitionField('country', 'identity', 1),
      createPartitionField('at_month', 'month', 2),
      createPartitionField('n', 'identity', 3),
    ],
  },
)

async function evaluatePartition(metadata, text, file) {
  const view = { ...resolveSnapshotSchema(metadata), files: [file] }
  const [candidate] = pruneByPartitionAndBbox(view, await bindFilter(view, text))
  return !candidate ? 'none' : candidate.filter === true ? 'all' : 'some'
}

/** Returns the `values` of the first column that match `text`. */
async function filterValues(metadata, text, values) {
  const view = resolveSnapshotSchema(metadata)
  const column = {
    rowCount: values.length,
    entryCount: values.length,
    def: Uint8Array.from(values, (value) => Number(value !== null)),
    values: encodeScalars(
      values.filter((value) => value !== null),
      indexLeavesById(view.target.schema).get(1),
    ),
  }
  const keep = new Uint8Array(values.length).fill(1)
  await applyFilter(await bindFilter(view, text), { columns: new Map([[1, column]]) }, keep)
  return values.filter((_, row) => keep[row])
}

const MAY_2024 = 652
const file = { specId: 0, partition: ["Côte d'Ivoire", MAY_2024, null] }

test.each([
  [`country = 'Côte d''Ivoire'`, 'all'],
  [`COUNTRY in (US, "Côte d'Ivoire") AND n is null`, 'all'],
  ['country=US', 'none'],
  ['country != US, n is not null', 'none'],
  ['n != 1', 'none'],
  ['at_month = 2024-05', 'all'],
  ['at_month > 2024-05', 'none'],
  ['at >= 2024-04-30', 'all'],
  [`at < '2024-05-02 12:00'`, 'some'],
  ['at = 2024-06-01', 'none'],
  ['country = US or at_month = 2024-05', 'all'],
  ['country = US or plain = 1', 'some'],
  ['not (n = 1)', 'none'],
  ['country != null', 'none'],
  ["country like 'C_te%'", 'all'],
  ["country not ilike '%IVOIRE'", 'none'],
  ['at between 2024-04-01 and 2024-06-02', 'all'],
  ['country = PLAIN', 'none'],
])('%s matches %s of a file', async (text, expected) => {
  expect(await evaluatePartition(metadata, text, file)).toBe(expected)
})

const evaluateCountry = (text, country) => evaluatePartition(metadata, text, { specId: 0, partition: [country, 0, 0] })

test.each([
  ['country >= 9', ['9', '09', '10', '9007199254740993']],
  ["country >= '9'", ['9', '9007199254740993']],
  ['country = 9.0', ['9', '09']],
  ["country in (2, '09')", ['2', '09']],
  ['country < -1', ['-1.5']],
  ['country > 9007199254740992', ['9007199254740993']],
  ['country = 1e1', []],
])('on a text key, %s matches %j', async (text, expected) => {
  const keys = ['-1.5', '2', '9', '09', '10', '9007199254740993', null]
  const results = await Promise.all(keys.map((key) => evaluateCountry(text, key)))
  expect(results).toEqual(keys.map((key) => (expected.includes(key) ? 'all' : 'none')))
  expect(await filterValues(metadata, text, keys)).toEqual(expected)
})

test('text that is not a number equals no number, and has no order relative to one', async () => {
  expect(await evaluateCountry('country = 9', 'unknown')).toBe('none')
  expect(await evaluateCountry('country != 9', 'unknown')).toBe('all')
  await expect(evaluateCountry('country >= 9', 'unknown')).rejects.toThrow(/'unknown' is not a number/)
  await expect(filterValues(metadata, 'country >= 9', ['unknown'])).rejects.toThrow(/'unknown' is not a number/)
  const guarded = "country >= 9 and country != 'unknown'"
  expect(await evaluateCountry(guarded, 'unknown')).toBe('none')
  expect(await filterValues(metadata, guarded, ['unknown', '10'])).toEqual(['10'])
})

test('a prefix of text does not decide a comparison with a number', async () => {
  const truncated = createMetadata(
    '/t',
    { code: 'string' },
    { partitionBy: [createPartitionField('prefix', 'truncate[1]', 1)] },
  )
  expect(await evaluatePartition(truncated, 'code >= 9', { specId: 0, partition: ['1'] })).toBe('some')
  expect(await evaluatePartition(truncated, "code like '9%'", { specId: 0, partition: ['1'] })).toBe('none')
  expect(await filterValues(truncated, "prefix = 'a'", ['ab', 'ba', null])).toEqual(['ab'])
})

test('a spec without the column does not decide the filter', async () => {
  expect(await evaluatePartition(setDefaultSpec(metadata, []), 'country = US', { specId: 1, partition: [] })).toBe(
    'some',
  )
})

test('LIKE does not backtrack over its wildcards', async () => {
  const text = 'a'.repeat(5000)
  expect(await filterValues(metadata, `country like '${'%a'.repeat(40)}%b'`, [text, `${text}b`])).toEqual([`${text}b`])
})

test.each([
  ['', /at character 1/],
  [`country = 'US`, /at character 11/],
  ['n in (1, 2', /expected .*"\)"/],
  ['n = one', /not a valid int/],
  ['at_month = May', /a month like 2024-05/],
  ['absent = 1', /no column "absent": the table has country, at, n, plain/],
  ["n like '1%'", /LIKE to n, which has the type int/],
  ["country like 'a!' escape '!'", /ends with its escape character/],
  ['plain = at', /the int plain with the timestamp column at/],
  ['country = plain', /may be a value or the column plain/],
  ['n = 1 and '.repeat(20_000), /expected a column at character 200001/],
])('an invalid filter is rejected (%#)', async (text, message) => {
  const binding = bindFilter(resolveSnapshotSchema(metadata), text)
  await expect(binding).rejects.toMatchObject({ code: 'INVALID_FILTER', context: { option: 'where' } })
  await expect(binding).rejects.toThrow(message)
})

test('the filter result of a file never contradicts one of its rows', async () => {
  const integer = fc.oneof(fc.integer({ min: -12, max: 12 }), fc.constantFrom(-(2 ** 31), 2 ** 31 - 1))
  const transforms = fc.constantFrom('identity', 'bucket[3]', 'truncate[5]', 'void')
  const operators = fc.constantFrom('=', '!=', '<', '<=', '>', '>=')
  const property = fc.asyncProperty(
    transforms,
    operators,
    integer,
    fc.option(integer),
    async (transform, operator, literal, value) => {
      const table = createMetadata('/t', { n: 'int' }, { partitionBy: [createPartitionField('p', transform, 1)] })
      const text = `n ${operator} ${literal}`
      const resultsByOperator = {
        '=': value === literal,
        '!=': value !== literal,
        '<': value < literal,
        '<=': value <= literal,
        '>': value > literal,
        '>=': value >= literal,
      }
      const matches = value !== null && resultsByOperator[operator]
      expect(await filterValues(table, text, [value])).toEqual(matches ? [value] : [])
      const partition = [requireTransform(transform, parsePrimitiveJson('int')).apply(value)]
      expect(await evaluatePartition(table, text, { specId: 0, partition })).not.toBe(matches ? 'none' : 'all')
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 2000 })
})
