import { expect, test } from 'vitest'
import { parseStatements } from '../../../lib/expressions/statement-grammar.js'

test.each([
  [
    'alter table `my catalog`.db.`t-1` set geometry fields geom AS \'WKT\', a.`b c` as "none"',
    { kind: 'setGeometry', table: ['my catalog', 'db', 't-1'], geometry: { geom: 'wkt', 'a.b c': 'none' } },
  ],
  [
    "CREATE SPATIAL INDEX FOR db.t USING hilbert(geom, 10) WHERE a OPTIONS map('target-file-size-bytes', '1048576', 'rewrite-all', true, 'min-input-files', '2')",
    {
      kind: 'createIndex',
      column: 'geom',
      where: 'a ',
      options: { targetFileBytes: 1048576, all: true },
      ignoredOptions: ['min-input-files'],
    },
  ],
  [
    "SELECT `a b`, count, c.`d.e`, tags['x'] FROM db.t LIMIT 0",
    { kind: 'select', columns: ['a b', 'count', 'c."d.e"', "tags['x']"], limit: 0 },
  ],
  ["select * from 'a b/c.parquet'", { kind: 'select', table: ['a b/c.parquet'], columns: undefined }],
  ['SELECT COUNT(1) FROM db.t LIMIT 5;', { kind: 'count' }],
])('%s is parsed', (sql, expected) => {
  expect(parseStatements(sql)).toMatchObject([expected])
})

test('statements are split at semicolons outside text and comments', () => {
  const sql =
    "\uFEFF-- a;\r\n;SELECT * FROM db.a WHERE k = ';';\r\n/* ; */\r\nSELECT * FROM db.b WHERE k = x;;\r\n-- end"
  expect(parseStatements(sql).map(({ table, getLine }) => [table[1], getLine()])).toEqual([
    ['a', 2],
    ['b', 4],
  ])
})

test.each([
  ['-- nothing', 'expected SELECT, INSERT, ALTER TABLE or CREATE SPATIAL INDEX at character 11, got the end'],
  ['DROP TABLE db.t', 'at character 1, got "DROP"'],
  ['SELECT * FROM t', 'expected a table name such as db.table at character 15'],
  ['SELECT a, FROM db.t', 'expected a column at character 11'],
  ['SELECT max(a) FROM db.t', 'expected a column at character 8'],
  ['SELECT a AS b FROM db.t', 'expected FROM at character 10'],
  ['SELECT count(a) FROM db.t', 'expected "*" at character 14'],
  ['SELECT * FROM db.t JOIN db.u ON a = b', 'at character 20, got "JOIN". For expressions, joins, grouping'],
  ['SELECT *\nFROM db.t\nWHERE a = 1 GROUP BY a', 'at line 3, column 13, got "GROUP"'],
  ['SELECT * FROM db.t LIMIT -1', 'expected a whole number of 0 or more at character 26'],
  ["ALTER TABLE db.t SET GEOMETRY FIELDS g AS 'kml'", "'geojson', 'none' at character 43"],
  ["ALTER TABLE db.t SET GEOMETRY FIELDS g AS 'wkb', g AS 'none'", 'not yet in the list at character 50'],
  ['CREATE SPATIAL INDEX FOR db.t USING rtree(g)', 'expected HILBERT at character 37'],
  ["CREATE SPATIAL INDEX FOR db.t USING hilbert(g, 1) OPTIONS map('size', '1')", 'an option at character 63'],
  ["CREATE SPATIAL INDEX FOR db.t USING hilbert(g, 1) OPTIONS map('workers')", 'a value after each key'],
  ['INSERT INTO db.t (a, a) VALUES (1, 2)', 'not yet in the list at character 22'],
  ['INSERT INTO db.t (a, b) VALUES (1, 2), (3)', 'the row at character 40 has 1 value, expected 2'],
  ['INSERT INTO db.t VALUES (cafe)', 'expected text in quotes at character 26'],
  ["INSERT INTO db.t VALUES (X'0g')", 'expected pairs of hex digits at character 27'],
  ['INSERT INTO db.t SELECT * FROM db.u', 'expected VALUES at character 18'],
])('%j is rejected with its position', (sql, message) => {
  expect(() => parseStatements(sql)).toThrow(message)
  expect(() => parseStatements(sql)).toThrow(expect.objectContaining({ code: 'INVALID_STATEMENT' }))
})
