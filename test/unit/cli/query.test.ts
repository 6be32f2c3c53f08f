import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { beforeAll, expect, test } from 'vitest'
import { cliPath, runGeoberg } from '../../support/cli.js'
import { createTargetTable, DIAGONAL, table, writeParquet } from '../../support/query-sources.js'
import { createTempDirectory } from '../../support/temp-directory.js'

let warehouse
beforeAll(async () => {
  ;({ warehouse } = await createTargetTable(DIAGONAL))
})
const run = (...args) => runGeoberg(['--warehouse', warehouse, ...args])

test('rows go to stdout, and what was read to stderr', () => {
  const { status, stdout, stderr } = run('query', table, '--bbox', '-1,-1,1,1', '--columns', 'id')
  expect([status, stdout]).toEqual([0, '{"id":0}\n{"id":1}\n'])
  expect(stderr).toMatch(/^2 rows\. Read 1 of 1 file, 5 row groups \(0 skipped\), /)
})

test('--count takes its shape from a file', () => {
  const file = join(createTempDirectory(), 'area (copy).geojson')
  writeFileSync(
    file,
    `\uFEFF${JSON.stringify({
      type: 'LineString',
      coordinates: [
        [2, 2],
        [4, 4],
      ],
    })}`,
  )
  const { stdout } = run('query', table, '--intersects', file, '--count', '--json')
  expect(JSON.parse(stdout)).toMatchObject({ rows: 3, filesRead: 1, rowGroupsRead: 5, bytesRead: expect.any(Number) })
})

test.each([
  [['query', table, '--bbox', '1,2,3'], '1,2,3'],
  [['query', table, '--intersects', 'missing.geojson'], 'there is no file missing.geojson'],
  [['insert', table, 'rows.ndjson'], `geoberg detach ${table}`],
])('%j is rejected', (args, message) => {
  const { status, stdout, stderr } = run(...args)
  expect([status, stdout]).toEqual([2, ''])
  expect(stderr).toContain(message)
})

test('a query stops quietly when its pipe closes', async () => {
  const child = spawn(process.execPath, [cliPath, '--warehouse', warehouse, 'query', table])
  child.stdout.once('data', () => child.stdout.destroy())
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')])
  expect([status, stderr]).toEqual([0, ''])
})

test('a detached target table takes inserts from standard input', async () => {
  const { warehouse } = await createTargetTable(`${DIAGONAL} limit 1`)
  const run = (args, input) => runGeoberg(['--warehouse', warehouse, ...args], { input })
  run(['detach', table])

  expect(run(['insert', table, '-'], '{"id":5,"g":"POINT (5 5)"}').stdout).toBe('Inserted 1 row into db.t.\n')
  expect(run(['validate', table])).toMatchObject({ status: 0, stdout: 'db.t is valid: 2 rows in 2 files.\n' })
})

test('validate exits with 1 on a violation', async () => {
  const { warehouse, file } = await createTargetTable(`${DIAGONAL} limit 1`)
  await writeParquet(file, `${DIAGONAL} limit 2`)

  const { status, stdout } = runGeoberg(['--warehouse', warehouse, 'validate', table])

  expect(status).toBe(1)
  expect(stdout).toContain(`${file} has changed`)
})

test('--json prints the error of a query to stderr, where it cannot be read as a row', () => {
  const { status, stdout, stderr } = run('query', 'no.table', '--json')
  expect([status, stdout]).toEqual([2, ''])
  expect(JSON.parse(stderr).error).toMatchObject({ code: 'TABLE_NOT_FOUND', table: 'no.table' })
})

test('an error names an option by its flag, and a job by a command with the warehouse in use', () => {
  expect(JSON.parse(run('cluster', table, '--memory', '5', '--json').stdout).error).toMatchObject({
    code: 'INVALID_OPTION',
    option: 'memoryBytes',
    message: expect.stringMatching(/^--memory must be/),
  })
  expect(run('insert', table, 'rows.ndjson').stderr).toContain(`\`geoberg detach ${table} --warehouse ${warehouse}\``)
})
