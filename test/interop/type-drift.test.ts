import { execFileSync } from 'node:child_process'
import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { installPythonEnvironment } from '../support/python.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { createTargetTable, getFields, getIds } from './support/source-fixture.js'

const bin = installPythonEnvironment('interop-geo', new URL('python/geo-requirements.txt', import.meta.url))
const files = createTempDirectory()
execFileSync(join(bin, 'python'), [fileURLToPath(new URL('python/drift_files.py', import.meta.url)), files])

/** Each order lists the files that `migrate` finds, and then those that `sync` finds. */
const ORDERS = [[[0, 1]], [[0], [1]], [[1], [0]]]
const getTenMinutes = ({ doc }) => ({ 'Duration in microseconds': 6e8, 'Duration in nanoseconds': 6e11 })[doc]

/** For each kind, the expected values by column, given the table's field `v`. A filter looks for that of row 2. */
const KINDS = {
  'missing-integer': () => ({ v: [3, 4, 3, null] }),
  fraction: () => ({ v: [3, 4, 3, 0.5] }),
  'all-null': () => ({ v: [null, null, 'a', 'b'] }),
  'empty-lists': () => ({ v: [[], null, [1], [2]] }),
  decimals: () => ({ v: [1.5, 1.5, 1.25, null] }),
  case: () => ({ v: ['a', 'b', 'c', 'd'], V_2: [null, null, 'C', 'D'] }),
  durations: (field) => ({ v: Array(4).fill(getTenMinutes(field)) }),
}

/** Turns the text in which readers report a value of the Iceberg `type` into a number, unless that type is text. */
function parseValue(value, type) {
  if (value === null || type === 'string') return value
  return type.element ? value.map((element) => parseValue(element, type.element)) : Number(value)
}

describe.each(Object.keys(KINDS))('%s', (kind) => {
  test.each(ORDERS.map((order) => [order]))('is read alike by PyIceberg and DuckDB, ingested as %j', async (order) => {
    const [source, table] = [createTempDirectory(), await createTargetTable()]
    for (const indexes of order) {
      for (const index of indexes) copyFileSync(join(files, kind, `${index}.parquet`), join(source, `${index}.parquet`))
      await table.migrate(source)
    }
    for (const isClustered of [false, true]) {
      if (isClustered) await table.cluster()
      const fields = new Map(getFields((await table.load()).metadata).map((field) => [field.name, field]))
      for (const reader of ['PyIceberg', 'DuckDB']) {
        const rows = (await table.read(reader)).rows.sort((a, b) => a.id - b.id)
        for (const [column, expected] of Object.entries(KINDS[kind](fields.get('v')))) {
          const { type } = fields.get(column)
          expect(
            rows.map((row) => parseValue(row[column], type)),
            reader,
          ).toEqual(expected)
          if (type.element) continue
          const filtered = await table.read(reader, [{ column, type, op: '=', value: rows[2][column] }])
          expect(getIds(filtered.rows), reader).toEqual([0, 1, 2, 3].filter((id) => expected[id] === expected[2]))
        }
      }
    }
  })
})
