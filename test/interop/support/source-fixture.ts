import { expect } from 'vitest'
import { connect } from '../../../lib/actions/connect.js'
import { loadTable } from '../../../lib/catalog/catalog.js'
import { cluster, detach, migrate, sync } from '../../../lib/index.js'
import { createTempDirectory } from '../../support/temp-directory.js'
import { callJava, callPython } from './programs.js'
import { normalizeRows, readers, readParquetRows } from './readers.js'

/** Returns the jobs and readers of `table`, by default in a new warehouse directory. */
export async function createTargetTable(connection = {}, table = 'lake.places') {
  const messages = []
  const context = await connect({
    warehouse: createTempDirectory(),
    onWarning: (text) => messages.push(String(text)),
    ...connection,
  })
  const { warehouse } = context
  const load = () => loadTable(context.catalog, table)
  return {
    name: table,
    context,
    messages,
    load,
    migrate: (source, options = {}) => migrate(context, { source, table, ...options }),
    sync: (options = {}) => sync(context, { table, ...options }),
    cluster: (options = {}) => cluster(context, { table, workers: 1, ...options }),
    detach: () => detach(context, { table }),
    read: async (reader, where = []) => readers[reader]((await load()).metadataLocation, where),
    runSparkSql: (sql) => callJava('run_spark_sql', { warehouse, sql }),
    commitWithJava: (change, id = 0) => callJava('commit_with_java', { warehouse, table, change, id }),
  }
}

/** Splits a few thousand places into a dozen files or so. */
export const SMALL_FILES = { rowGroupRows: 100, targetFileBytes: 20_000 }

/** Returns a source directory of places, and the rows expected in its table. */
export function createPlacesSource(encoding = 'wkb') {
  const directory = createTempDirectory()
  const rows = []
  const shapes = {}
  return {
    directory,
    rows,
    async add(count, partition = {}) {
      const path = Object.entries(partition).map(([key, value]) => `${key}=${value}/`)
      const name = `${path.join('')}${rows.length}.parquet`
      const { file, wkb } = await callPython('write_places', { directory, name, first: rows.length, count, encoding })
      rows.push(...(await readParquetRows(file)).map((row) => ({ ...row, ...partition })))
      Object.assign(shapes, wkb)
      return file
    },
    /** Returns the rows that intersect any of `windows`, according to Shapely. */
    async findIntersecting(...windows) {
      const intersects = await callPython('compute_intersections', {
        values: rows.map(({ id }) => shapes[id]),
        windows,
      })
      return rows.filter((_, index) => intersects[index])
    },
  }
}

export const REQUIRED_READERS = ['PyIceberg', 'Iceberg Java', 'DuckDB']

export async function expectRows(table, rows, names = REQUIRED_READERS) {
  for (const name of names) expect(normalizeRows((await table.read(name)).rows), name).toEqual(normalizeRows(rows))
}

export const getIds = (rows) => rows.map(({ id }) => Number(id)).sort((a, b) => a - b)

export const getFields = (metadata) =>
  metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id']).fields
