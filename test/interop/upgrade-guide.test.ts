// The commands of docs/guides/tag-iceberg-tables.md, on a table that Spark writes to before, during and after them.
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { cliPath } from '../support/cli.js'
import { createTargetTable, getFields } from './support/source-fixture.js'

const guide = readFileSync(new URL('../../docs/guides/tag-iceberg-tables.md', import.meta.url), 'utf8')
const guideCommands = [...guide.matchAll(/^geoberg (.*?)\s*(?:#.*)?$/gm)].map(([, command]) => command)

/** Returns a function that runs the guide's command that starts with `prefix` in `warehouse`. */
function createGuideRunner({ warehouse }) {
  return async (prefix, { expectedCode = 0, metadataLocation = undefined } = {}) => {
    const command = guideCommands.find((candidate) => `${candidate} `.startsWith(`${prefix} `))
    const args = command
      .match(/'[^']*'|\S+/g)
      .map((word) => (word.endsWith('.metadata.json') ? metadataLocation : word.replaceAll("'", '')))
    const { code, stdout, stderr } = await new Promise((resolve) => {
      execFile(process.execPath, [cliPath, ...args, '--warehouse', warehouse], (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      )
    })
    expect(code, stderr).toBe(expectedCode)
    return { stdout, stderr }
  }
}

/** Creates `gis.borders` with Spark, and returns functions that write to it and compare a copy with it. */
async function createSparkWriter() {
  const table = await createTargetTable({}, 'gis.borders')
  const run = async (...statements) => {
    for (const statement of statements) await table.runSparkSql(statement)
  }
  let nextId = 0
  const insertRows = async () => {
    // Spark's INSERT must supply every column, so the writer follows the columns that are added.
    const nulls = ', NULL'.repeat(getFields((await table.load()).metadata).length - 4)
    nextId += 20
    await run(`INSERT INTO gis.borders SELECT id, concat('n', id), concat('POINT (', id % 97, ' ', id % 89, ')'), id % 2 ${nulls}
      FROM range(${nextId - 20}, ${nextId})`)
  }
  await run(
    `CREATE TABLE gis.borders (id int NOT NULL, name string, border string, zone int) USING iceberg PARTITIONED BY (zone)
    TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')`,
    "INSERT INTO gis.borders VALUES (-1, 'France', 'POLYGON ((0 45, 5 45, 5 50, 0 50, 0 45))', 0)",
  )
  await insertRows()
  const readRows = async (source, columns) =>
    (await source.read('Iceberg Java')).rows.map((row) => columns.map((name) => row[name])).sort((a, b) => a[0] - b[0])
  return {
    ...table,
    run,
    insertRows,
    async expectSameRows(copy, columns = ['id', 'name', 'zone']) {
      expect(await readRows(copy, columns)).toEqual(await readRows(table, columns))
    },
  }
}

test('a table in a shared catalog is tagged, clustered and upgraded while Spark writes to it', async () => {
  const writer = await createSparkWriter()
  const runGuide = createGuideRunner(writer.context)
  const copy = await createTargetTable({ warehouse: writer.context.warehouse }, 'gis.borders_v3')

  await Promise.all([runGuide('sync gis.borders'), writer.insertRows()])
  await runGuide('cluster')
  await writer.run('DELETE FROM gis.borders WHERE id = 3')
  await runGuide('set-geometry')
  await writer.insertRows()

  await Promise.all([runGuide('migrate'), writer.insertRows().then(() => writer.commitWithJava('expire'))])
  await writer.run(
    "UPDATE gis.borders SET name = 'updated' WHERE id = 5",
    'ALTER TABLE gis.borders ADD COLUMN area float',
    'ALTER TABLE gis.borders ALTER COLUMN id TYPE bigint',
    'ALTER TABLE gis.borders ADD PARTITION FIELD bucket(2, id)',
    'UPDATE gis.borders SET area = 1.5 WHERE id = 6',
  )
  await runGuide('sync gis.borders_v3')
  await writer.expectSameRows(copy, ['id', 'name', 'zone', 'area'])

  await writer.run(
    "CALL system.rewrite_data_files(table => 'gis.borders', options => map('rewrite-all', 'true'))",
    'ALTER TABLE gis.borders RENAME COLUMN area TO size',
    'DELETE FROM gis.borders WHERE id = 7',
  )
  await Promise.all([runGuide('sync gis.borders_v3'), writer.commitWithJava('expire').then(writer.insertRows)])
  await runGuide('detach')
  await writer.expectSameRows(copy, ['id', 'name', 'zone', 'size'])
  expect(getFields((await copy.load()).metadata).map(({ name, type }) => `${name} ${type}`)).toEqual([
    'id long',
    'name string',
    'border geometry',
    'zone int',
    ...['xmin', 'ymin', 'xmax', 'ymax'].map((bound) => `border_${bound} double`),
    'size float',
  ])

  const { rows } = await copy.read('Iceberg Java')
  await writer.insertRows()
  await writer.commitWithJava('purge')
  expect((await copy.read('Iceberg Java')).rows).toHaveLength(rows.length)
  expect((await runGuide('query')).stdout).toBe('{"name":"France"}\n')
})

test('the copy of a registered table is not detached until it has the commits of the old catalog', async () => {
  const writer = await createSparkWriter()
  const copy = await createTargetTable({}, 'gis.borders_v3')
  const runGuide = createGuideRunner(copy.context)
  const registerCurrent = async () => runGuide('register', { metadataLocation: (await writer.load()).metadataLocation })

  await registerCurrent()
  for (const prefix of ['sync gis.borders', 'cluster', 'set-geometry']) await runGuide(prefix)
  expect((await runGuide('migrate')).stderr).not.toContain('lacks commits')
  // The new column takes the field id of a bbox column of the registered entry.
  await writer.run('ALTER TABLE gis.borders ADD COLUMN area float', 'UPDATE gis.borders SET area = 1.5 WHERE id = 6')
  await writer.insertRows()
  expect((await runGuide('sync gis.borders_v3')).stderr).toContain('lacks commits')
  expect((await runGuide('detach', { expectedCode: 2 })).stderr).toContain('lacks commits')

  await runGuide('drop')
  await registerCurrent()
  await runGuide('detach')
  await writer.expectSameRows(copy, ['id', 'name', 'zone', 'area'])
  expect((await runGuide('query')).stdout).toBe('{"name":"France"}\n')
})
