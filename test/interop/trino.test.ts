// Trino, on which Athena is built, as an external writer and as a reader of EWKB.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import wkx from 'wkx'
import { query, register, windowSql } from '../../lib/index.js'
import { duckdb, quoteSqlString } from '../support/duckdb.js'
import { createTempDirectory } from '../support/temp-directory.js'
import { createTargetTable, expectRows, getIds, SMALL_FILES } from './support/source-fixture.js'
import { runTrinoSql } from './support/trino.js'
import { runTrinoStatement } from './support/trino-server.js'

async function queryIdsInWindow(table, bbox) {
  const { sql } = await windowSql(table.context, { table: table.name, engine: 'athena', bbox })
  return getIds((await runTrinoSql((await table.load()).metadataLocation, sql)).rows)
}

test('a table that Trino wrote, deleted from and updated is tagged, queried and clustered', async () => {
  const table = await createTargetTable()
  const location = table.context.catalog.getTableLocation(table.name)
  await runTrinoStatement(`CREATE TABLE lake.written WITH (location = '${location}', partitioning = ARRAY['bucket(id, 3)']) AS
    SELECT id, ST_AsBinary(ST_Point(id % 97, id % 89)) AS geometry, MAP(ARRAY['k'], ARRAY[id]) AS tags
    FROM UNNEST(sequence(1, 3000)) AS numbers(id)`)
  await runTrinoStatement('DELETE FROM lake.written WHERE id % 10 = 0')
  await runTrinoStatement('UPDATE lake.written SET geometry = ST_AsBinary(ST_Point(5, 5)) WHERE id = 77')
  const { data } = await runTrinoStatement(
    'SELECT id FROM lake.written WHERE ST_Intersects(ST_GeomFromBinary(geometry), ST_Envelope(ST_LineString(ARRAY[ST_Point(0, 0), ST_Point(20, 20)])))',
  )
  const expectedIds = getIds(data.map(([id]) => ({ id })))
  expect(expectedIds).toContain(77)

  const directory = join(location, 'metadata')
  const versions = readdirSync(directory).filter((name) => name.endsWith('.metadata.json') && !name.startsWith('.'))
  await register(table.context, { table: table.name, metadataLocation: join(directory, versions.sort().at(-1)) })
  const { rows } = await table.read('Trino')
  expect(rows).toHaveLength(2700)

  for (const job of [() => table.sync(), () => table.cluster({ ...SMALL_FILES, bboxColumns: true })]) {
    expect(await job()).toMatchObject({ changed: true, geometry: { geometry: 'wkb' } })
    await expectRows(table, rows, ['Trino', 'Iceberg Java'])
    expect(await queryIdsInWindow(table, [0, 0, 20, 20])).toEqual(expectedIds)
    expect(await (await query(table.context, { table: table.name, bbox: [0, 0, 20, 20] })).count()).toBe(
      expectedIds.length,
    )
  }
})

test('the printed query reads EWKB of either byte order, with or without an SRID', async () => {
  const values = [
    wkx.Geometry.parse('SRID=4326;POINT(1 2)').toEwkb().toString('hex'),
    wkx.Geometry.parse('SRID=4326;MULTIPOINT(9 9,1 2)').toEwkb().toString('hex'),
    '0020000001000010e63ff00000000000004000000000000000',
    wkx.Geometry.parse('POINT(1 2)').toWkb().toString('hex'),
    wkx.Geometry.parse('SRID=4326;POINT(9 9)').toEwkb().toString('hex'),
  ]
  const source = join(createTempDirectory(), 'a.parquet')
  const rows = values.map((hex, id) => `(${id}, unhex('${hex}'))`)
  await duckdb(`COPY (FROM (VALUES ${rows}, (5, NULL)) AS t(id, geometry)) TO ${quoteSqlString(source)}`)
  const table = await createTargetTable()
  expect((await table.migrate(source)).geometry).toEqual({ geometry: 'ewkb' })

  expect(await queryIdsInWindow(table, [0, 0, 3, 3])).toEqual([0, 1, 2, 3])
})
