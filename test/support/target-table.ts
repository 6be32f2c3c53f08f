import { mkdirSync } from 'node:fs'
import { cluster, migrate, sync } from '../../lib/index.js'
import { LocalStorage } from '../../lib/storage/local.js'
import { duckdb, quoteSqlString } from './duckdb.js'
import { createDirectoryContext } from './iceberg.js'
import { createTempDirectory } from './temp-directory.js'
import { encodeWkbPoint, readColumnValues } from './user-managed-table.js'

/** Creates the target table `db.t` of a source whose two files hold the ids 1 and 2. */
export async function createTargetTable() {
  const context = createDirectoryContext(new LocalStorage(), createTempDirectory())
  const [source, table] = [`${createTempDirectory()}/source`, 'db.t']
  mkdirSync(source)
  const write = (name, id) =>
    duckdb(
      `COPY (SELECT ${id} AS id, ${encodeWkbPoint(id, id)} AS geom) TO ${quoteSqlString(`${source}/${name}.parquet`)}`,
    )
  await write('a', 1)
  await write('b', 2)
  await migrate(context, { source, table })
  return {
    context,
    source,
    table,
    directory: context.catalog.getTableLocation(table),
    write,
    sync: () => sync(context, { table }),
    cluster: (options, jobContext = context) => cluster(jobContext, { table, workers: 1, ...options }),
    readMetadata: async () => (await context.catalog.load(table)).metadata,
    readIds: () => readColumnValues({ ...context, storage: new LocalStorage() }, table, 'id'),
  }
}
