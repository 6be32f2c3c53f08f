// Sources that real writers produce at their defaults migrate and sync with no option, and keep every value.
import { execFileSync } from 'node:child_process'
import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { duckdb } from '../support/duckdb.js'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { normalizeRows } from './support/readers.js'
import { createTargetTable, getFields } from './support/source-fixture.js'

const SEED = 1
const bin = installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url))
const script = fileURLToPath(new URL('python/writer_matrix.py', import.meta.url))
const sources = JSON.parse(
  execFileSync(join(bin, 'python'), [script, createTempDirectory(), String(SEED)], { encoding: 'utf8' }),
)
for (const statement of sources.flatMap(({ statements }) => statements)) await duckdb(statement)

/** Writes the numbers in `value` as text without trailing zeros, since a column's type depends on all of its files. */
function normalizeNumbers(value) {
  if (typeof value === 'number') return String(value)
  if (typeof value === 'string') return /^\d+\.\d+$/.test(value) ? value.replace(/\.?0+$/, '') : value
  if (value === null || typeof value !== 'object') return value
  if (Array.isArray(value)) return value.map(normalizeNumbers)
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, normalizeNumbers(field)]))
}

/** The columns whose values would also compare equal as text. */
const EXPECTED_TYPES = { floors: /^(int|long|double)$/, height: /^double$/, price: /^decimal/, month: /^(int|long)$/ }

async function expectRowsInPyIceberg(table, rows, where = []) {
  for (const { name, type } of getFields((await table.load()).metadata)) {
    if (name in EXPECTED_TYPES) expect(type).toMatch(EXPECTED_TYPES[name])
  }
  const actual = (await table.read('PyIceberg', where)).rows
  expect(normalizeRows(normalizeNumbers(actual))).toEqual(normalizeRows(normalizeNumbers(rows)))
}

describe.each(sources.map((source) => [source.writer, source.scenario, source]))(
  '%s, %s:',
  (_writer, scenario, { directories, rows }) => {
    test('migrates and clusters', async () => {
      const [source, table] = [createTempDirectory(), await createTargetTable()]
      for (const directory of directories) cpSync(directory, source, { recursive: true })
      await table.migrate(source)
      await expectRowsInPyIceberg(table, rows)
      const [column, min] = scenario === 'partitions' ? ['month', 9] : ['id', 11]
      const matchingRows = rows.filter((row) => Number(row[column]) >= min)
      await expectRowsInPyIceberg(table, matchingRows, [{ column, type: 'long', op: '>=', value: min }])
      await table.cluster()
      await expectRowsInPyIceberg(table, rows)
    })

    test('syncs batch by batch', async () => {
      const [source, table] = [createTempDirectory(), await createTargetTable()]
      for (const [index, directory] of directories.entries()) {
        cpSync(directory, source, { recursive: true })
        await (index === 0 ? table.migrate(source) : table.sync())
      }
      await expectRowsInPyIceberg(table, rows)
    })
  },
)

test('the manual states the number of sources', () => {
  const page = readFileSync(new URL('../../docs/conversion.md', import.meta.url), 'utf8')
  expect(page).toContain(`all ${sources.length} sources`)
})
