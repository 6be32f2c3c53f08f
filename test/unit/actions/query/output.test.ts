import { spawnSync } from 'node:child_process'
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { tableFromIPC } from 'apache-arrow'
import { beforeAll, describe, expect, test } from 'vitest'
import { markIncompleteOutput } from '../../../../lib/formats/output/incomplete.js'
import { cliPath, runGeoberg } from '../../../support/cli.js'
import { duckdb, quoteSqlString } from '../../../support/duckdb.js'
import { createTargetTable, table } from '../../../support/query-sources.js'
import { createTable } from '../../../support/tables.js'
import { createTempDirectory } from '../../../support/temp-directory.js'

const ROW_COUNT = 10_000
/** The last row is invalid, so a query for all of them fails after some output. */
const SOURCE = `select i::int as id, if(i = ${ROW_COUNT - 1}, 'LINESTRING (1 1)', 'POINT (1 2)') as g from range(${ROW_COUNT}) t(i)`

let fixture
beforeAll(async () => {
  fixture = await createTargetTable(SOURCE, { geometry: { g: 'wkt' } })
  await createTable(fixture.context, 'db.copy', 'id:int,g:string', { geometry: { g: 'wkt' } })
})
const runCli = (args, options) => runGeoberg(['--warehouse', fixture.warehouse, ...args], options)

/** Runs the command line with standard output in a file. No file may exceed one block, as on a full disk. */
function runWithFullDisk(args, directory) {
  const command = [process.execPath, cliPath, '--warehouse', fixture.warehouse, ...args]
  return spawnSync('sh', ['-c', 'ulimit -f 1; exec "$@" > stdout', 'sh', ...command], {
    cwd: directory,
    encoding: 'utf8',
  })
}

describe.skipIf(process.platform === 'win32')('on a full disk', () => {
  test.each([
    [['query', table, '--format', 'csv', '--limit', '200']],
    [['query', table, '--limit', '200']],
    [['sql', table, '--bbox', '170,0,-170,1', '--engine', 'trino']],
    [['query', '--help']],
    [['query', table, '--limit', '200', '-o', 'out.csv']],
    [['report', table, '-o', 'out.html']],
  ])('%j fails and leaves no file of its own', (args) => {
    const directory = createTempDirectory()
    const { status, stderr } = runWithFullDisk(args, directory)
    expect([status, stderr]).toEqual([1, expect.stringContaining('geoberg: EFBIG')])
    expect(readdirSync(directory)).toEqual(['stdout'])
  })
})

describe('--output', () => {
  test.each(['csv', 'parquet', 'ndjson'])('takes the format from the extension .%s', async (extension) => {
    const file = join(createTempDirectory(), `out.${extension}`)
    expect(runCli(['query', table, '--invalid', 'null', '-o', file])).toMatchObject({ status: 0, stdout: '' })
    const counts = await duckdb(`select count(*)::int as ids, count(g)::int as geometries from ${quoteSqlString(file)}`)
    expect(counts).toEqual([{ ids: ROW_COUNT, geometries: ROW_COUNT - 1 }])
  })

  test('keeps the previous file if the query fails, and its mode and links if it succeeds', () => {
    const directory = createTempDirectory()
    const [file, link] = ['out.csv', 'link.csv'].map((name) => join(directory, name))
    writeFileSync(file, 'previous')
    chmodSync(file, 0o600)
    symlinkSync(file, link)

    expect(runCli(['query', table, '-o', link]).status).toBe(2)
    expect([readFileSync(file, 'utf8'), readdirSync(directory)]).toEqual(['previous', ['link.csv', 'out.csv']])
    expect(runCli(['query', table, '--limit', '1', '-o', link]).status).toBe(0)
    expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777]).toEqual(['id,g\n0,POINT (1 2)\n', 0o600])
  })

  test('rejects a source file of the table, a directory and an unknown extension', () => {
    const getError = (...args) => runCli(['query', table, '--limit', '1', '-o', ...args]).stderr
    expect(getError(fixture.file)).toMatch(/holds rows of db.t/)
    expect(getError(createTempDirectory(), '--format', 'csv')).toMatch(/not a regular file/)
    expect(getError(join(createTempDirectory(), 'out.txt'))).toMatch(/Add --format/)
  })
})

describe('the output of a query that fails part way', () => {
  const runFailingQuery = (format) => {
    const { status, stdout } = runCli(['query', table, '--format', format], { encoding: 'buffer' })
    expect([status, stdout.length > 10_000]).toEqual([2, true])
    return stdout
  }

  test.each(['ndjson', 'geojson'])('is rejected by insert as %s', (format) => {
    const { status, stderr } = runCli(['insert', 'db.copy', '-'], { input: runFailingQuery(format) })
    expect([status, stderr]).toEqual([2, expect.stringMatching(/never closed.*Nothing was inserted/)])
    expect(runCli(['query', 'db.copy', '--count']).stdout).toBe('0\n')
  })

  test('is rejected by an Arrow reader', () => {
    const bytes = runFailingQuery('arrow')
    expect(() => tableFromIPC(bytes)).toThrow(/Expected to read/)
  })

  test('never ends with a whole NDJSON row before the last, in case the process is killed', async () => {
    async function* produceChunks() {
      yield Buffer.from('{"a":1}\n')
      yield Buffer.from('{"a":2}\n')
    }
    const writes = []
    for await (const chunk of markIncompleteOutput(produceChunks(), 'ndjson')) writes.push(String(chunk))
    expect(writes).toEqual(['{"a":1', '}\n{"a":2', '}\n'])
  })
})
