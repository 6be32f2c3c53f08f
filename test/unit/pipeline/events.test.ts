import { expect, it } from 'vitest'
import {
  CRAWLER_EVENT,
  DATABASE_EVENT,
  EXECUTION_EVENT,
  parseEventSubjects,
  TABLE_EVENT,
} from '../../../lib/pipeline/contract/events.js'
import { getSourceTableName, isSelected } from '../../../lib/pipeline/contract/table-names.js'

const buildEvent = (type, detail) => JSON.stringify({ version: '0', source: 'aws.glue', 'detail-type': type, detail })
const buildSubject = (table) => ({ kind: 'table', table, fromCatalog: true })

it.each([
  [
    buildEvent(DATABASE_EVENT, { databaseName: 'db', typeOfChange: 'BatchDeleteTable', changedTables: ['a', 'B'] }),
    [buildSubject('db.a'), buildSubject('db.b')],
  ],
  [
    buildEvent(DATABASE_EVENT, { databaseName: 'db', typeOfChange: 'DeleteDatabase', changedTables: [] }),
    [{ kind: 'database', database: 'db' }],
  ],
  [
    buildEvent(TABLE_EVENT, { databaseName: 'db', tableName: 't', changedPartitions: ['[a, b]', 'a,b'] }),
    [buildSubject('db.t')],
  ],
  [buildEvent(CRAWLER_EVENT, { crawlerName: 'c', state: 'Started' }), []],
  [buildEvent(CRAWLER_EVENT, { crawlerName: 'c', state: 'Failed' }), [{ kind: 'crawler', crawler: 'c' }]],
  [
    buildEvent(EXECUTION_EVENT, { status: 'ABORTED', input: '{"table":"db_geo.t"}' }),
    [{ kind: 'table', table: 'db_geo.t' }],
  ],
  ['{"request":"sweep"}', [{ kind: 'everything' }]],
])('reads what may have changed from %s', (body, subjects) => {
  expect(parseEventSubjects(body)).toEqual(subjects)
})

it.each([
  '',
  'null',
  '[]',
  '{"request":"check"}',
  buildEvent(TABLE_EVENT, { databaseName: 7 }),
  buildEvent('Other', {}),
])('rejects %j', (body) => {
  expect(() => parseEventSubjects(body)).toThrow(expect.objectContaining({ code: 'INVALID_EVENT' }))
})

it('selects tables by database and pattern, and maps targets to their sources', () => {
  const settings = { databases: ['fleet', 'maps'], include: ['fleet.*', '*.roads'], exclude: ['*.tmp_*'] }
  const tables = ['fleet.trips', 'fleet.tmp_1', 'maps.roads', 'maps.rivers', 'other.roads', 'fleet_geo.trips']
  expect(tables.filter((table) => isSelected(settings, table))).toEqual(['fleet.trips', 'maps.roads'])
  expect(['fleet_geo.trips', 'other_geo.t'].map((table) => getSourceTableName(settings, table))).toEqual([
    'fleet.trips',
    'other_geo.t',
  ])
})
