import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, detach, execute, history, migrate } from '../../../../lib/index.js'
import { runGeoberg } from '../../../support/cli.js'
import { writeParquet } from '../../../support/query-sources.js'
import { collectItems } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const ROWS = `select i::int as id, 'POINT (' || i || ' 0)' as geom, 'kind ' || i % 2 as kind from range(4) t(i)`

/** Creates the detached table `db.t` from the rows of `select`. */
async function createFixture(select = ROWS) {
  const [source, warehouse] = [createTempDirectory(), createTempDirectory()]
  await writeParquet(join(source, 'part.parquet'), select)
  const warnings = []
  const context = await connect({ warehouse, onWarning: (message) => warnings.push(message) })
  await migrate(context, { source, table: 'db.t', geometry: { geom: 'wkt' } })
  await detach(context, { table: 'db.t', keepBorrowing: true })
  const run = async (sql, options) => (await execute(context, { sql, ...options })).at(-1).result
  return {
    context,
    warnings,
    run,
    selectRows: async (sql) => collectItems((await run(sql)).rows()),
    runCli: (args, input) => runGeoberg(['--warehouse', warehouse, 'execute', ...args], { input }),
  }
}

test('each statement runs its job and returns its result', async () => {
  const { context, warnings } = await createFixture()
  const results = await execute(context, {
    sql: `INSERT INTO wherobots.db.t (\`geom\`, \`ID\`) VALUES (ST_GeomFromWKT('POINT (1 1)'), 9), (NULL, 10);
      CREATE SPATIAL INDEX FOR wherobots.DB.T USING hilbert(GEOM, 10) OPTIONS map('min-input-files', '1');
      SELECT id, geom FROM db.t WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0.5, 2, 2));
      SELECT count(*) FROM db.t WHERE kind IS NOT NULL LIMIT 1;
      ALTER TABLE db.t SET GEOMETRY FIELDS geom AS 'none'`,
  })
  expect(results).toMatchObject([
    { job: 'insert', result: { inserted: 2, rows: 6 } },
    { job: 'cluster', result: { table: 'db.t', rewritten: { filesRead: 2 } } },
    { job: 'query' },
    { job: 'count', result: { rows: 4 } },
    { job: 'setGeometry', result: { changed: true } },
  ])
  expect(results[4].result.geometry).toEqual({})
  expect(await collectItems(results[2].result.rows())).toEqual([
    { id: 9, geom: { type: 'Point', coordinates: [1, 1] } },
  ])
  expect(warnings.join('\n')).toMatch(/built by k-d splits.*\n.*no effect: min-input-files/)
})

test('WHERE and rewrite-all select the files that an index rewrites', async () => {
  const { run } = await createFixture()
  await run('INSERT INTO db.t VALUES (100, ST_Point(5, 5), NULL)')
  const index = 'CREATE SPATIAL INDEX FOR db.t USING hilbert(geom, 10)'
  expect((await run(`${index} WHERE id >= 100`)).rewritten.filesRead).toBe(1)
  expect((await run(`${index} OPTIONS map('rewrite-all', 'true')`)).rewritten.filesRead).toBe(2)
  expect(await run('INSERT INTO db.t VALUES (101, ST_Point(6, 6), DEFAULT)')).toMatchObject({ rows: 6 })
})

test('INSERT stores each kind of value exactly', async () => {
  const { run, selectRows } =
    await createFixture(`select 'POINT (0 0)' as geom, 1::bigint as n, 1.5::decimal(20, 2) as d,
    0.5::double as f, date '2020-01-01' as day, timestamp '2020-01-01' as "at", 'a'::blob as b, true as ok, 'x' as s,
    [1] as list, map {'a': 1} as m, {'x': 1} as struct`)
  await run(`INSERT INTO db.t VALUES (ST_MakePoint(1, 2, 3), 9007199254740993, +.10, -1e-3, DATE '2024-02-29',
    TIMESTAMP '2024-05-31 12:00:00.000001', X'00ff', false, 'it''s; \\n', array(007, null), map('k', 2.), named_struct('x', -0))`)
  expect(await selectRows('SELECT * FROM db.t WHERE NOT ok')).toEqual([
    {
      geom: { type: 'Point', coordinates: [1, 2, 3] },
      n: 9007199254740993n,
      d: '0.10',
      f: -0.001,
      day: '2024-02-29',
      at: '2024-05-31T12:00:00.000001',
      b: new Uint8Array([0, 255]),
      ok: false,
      s: "it's; \\n",
      list: [7, null],
      m: new Map([['k', 2]]),
      struct: { x: 0 },
    },
  ])
})

test('an invalid INSERT, a dry run and a script with a syntax error write nothing', async () => {
  const { context, run } = await createFixture()
  const before = await history(context, { table: 'db.t' })
  const valid = 'INSERT INTO db.t (id) VALUES (5)'
  for (const [sql, code, message] of [
    [
      "INSERT INTO db.t (geom) VALUES (ST_Point(1, 1)), ('POINT (1 1)')",
      'INVALID_VALUE',
      'string value at character 51 is for geom, which is a geometry column',
    ],
    ['INSERT INTO db.t (kind) VALUES (ST_Point(1, 1))', 'INVALID_VALUE', 'not a geometry column'],
    ['INSERT INTO db.t (id) VALUES (1), (1.5)', 'INVALID_VALUE', '1.5 is not a valid int'],
    ['INSERT INTO db.t (typo) VALUES (NULL)', 'COLUMN_NOT_FOUND', 'no column typo'],
    ['INSERT INTO db.t VALUES (1)', 'INVALID_STATEMENT', 'has 1 value, expected 3: id, geom, kind'],
    ['INSERT INTO c.db.u VALUES (1)', 'TABLE_NOT_FOUND', 'no table db.u'],
    [`${valid};\nSELEC 1`, 'INVALID_STATEMENT', 'line 2, column 1'],
  ]) {
    await expect(run(sql)).rejects.toMatchObject({ code, message: expect.stringContaining(message) })
  }
  expect(await run(valid, { dryRun: true })).toMatchObject({ inserted: 1 })
  expect(await history(context, { table: 'db.t' })).toEqual(before)
})

test('an error names its statement, and stops those after it', async () => {
  const { run } = await createFixture()
  const insert = 'INSERT INTO db.t (id) VALUES (5)'
  await expect(run(`${insert};\nSELECT * FROM db.u;\n${insert}`)).rejects.toMatchObject({
    name: 'NotFoundError',
    code: 'TABLE_NOT_FOUND',
    context: { line: 2, table: 'db.u' },
    message: expect.stringMatching(
      /^Stopped at statement 2 of 3, on line 2, after those before it had run. There is no/,
    ),
  })
  expect(await run('SELECT count(*) FROM db.t WHERE id = 5')).toMatchObject({ rows: 1 })
})

test('the command reads an argument, a file or standard input, and keeps rows apart from messages', async () => {
  const { runCli } = await createFixture()
  const [file, output] = ['script.sql', 'rows.csv'].map((name) => join(createTempDirectory(), name))
  writeFileSync(
    file,
    "\uFEFF-- Add a café\r\nINSERT INTO db.t (id, kind) VALUES (7, 'café');\r\nSELECT kind\r\nFROM db.t WHERE id = 7;\r\n",
  )
  expect(runCli(['--file', file])).toMatchObject({
    status: 0,
    stdout: '{"kind":"café"}\n',
    stderr: expect.stringContaining('Inserted 1 row into db.t.'),
  })
  expect(runCli([], 'SELECT count(*) FROM db.t WHERE id = 7').stdout).toBe('1\n')
  expect(JSON.parse(runCli(['--json', '--dry-run', 'INSERT INTO db.t (id) VALUES (8)']).stdout).inserted).toBe(1)
  expect(runCli(['-- One row\nSELECT id FROM db.t WHERE id > 3', '-o', output]).status).toBe(0)
  expect(readFileSync(output, 'utf8').split(/\r?\n/)).toEqual(['id', '7', ''])
  expect(runCli(['--dryrun'], 'INSERT INTO db.t (id) VALUES (8)')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("unknown option '--dryrun'"),
  })
  expect(runCli([], Buffer.from("INSERT INTO db.t (kind) VALUES ('café')", 'latin1'))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('is not UTF-8 text'),
  })
})

test('an unquoted word is a column, so a misspelled one is not taken for text', async () => {
  const { run } = await createFixture()
  for (const condition of ['kind != knid', 'kind in (knid)'])
    await expect(run(`SELECT count(*) FROM db.t WHERE ${condition}`)).rejects.toMatchObject({
      message: expect.stringContaining('no column "knid"'),
    })
  expect(await run('SELECT count(*) FROM db.t WHERE kind = KIND')).toMatchObject({ rows: 4 })
  expect(await run('SELECT count(*) FROM db.t WHERE kind = "kind 1"')).toMatchObject({ rows: 2 })
})

test('under --json, an error stays out of the rows', async () => {
  const { runCli } = await createFixture()
  const { stdout, stderr } = await runCli(['SELECT id FROM db.t WHERE id = 1; SELECT nothing FROM db.t', '--json'])
  expect(stdout).toBe('{"id":1}\n')
  expect(stderr).toContain('"code": "COLUMN_NOT_FOUND"')
})
