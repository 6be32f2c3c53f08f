import { windowSql } from '../../../lib/index.js'
import { callPython } from './programs.js'
import { runTrinoSql } from './trino.js'

/** By engine, a function that runs `sql` on `table` and returns its `rows`. */
export const SQL_RUNNERS = {
  duckdb: (_, sql) => callPython('run_duckdb_sql', { sql }),
  spark: (table, sql) => table.runSparkSql(sql),
  trino: async (table, sql) => runTrinoSql((await table.load()).metadataLocation, sql),
}

export const ENGINES = Object.keys(SQL_RUNNERS)

/** The name of each engine in readers.ts. */
export const READER_NAMES = { duckdb: 'DuckDB', spark: 'Spark', trino: 'Trino' }

/** Runs the statements of `script`, each of which ends its last line with a semicolon. */
export async function runScript(table, engine, script) {
  for (const statement of script.split(/;$/m).slice(0, -1)) await SQL_RUNNERS[engine](table, statement)
}

/** Defines the view of `table` in `engine`, and the macro or prepared statement that takes a shape. */
export async function createView(table, engine, options = {}) {
  const { sql } = await windowSql(table.context, { table: table.name, engine, view: true, ...options })
  await runScript(table, engine, sql)
}

/** Runs `query` on the view of `lake.places`, which stands for `VIEW` in it. */
export const queryView = (table, engine, query) =>
  SQL_RUNNERS[engine](table, query.replace('VIEW', engine === 'trino' ? 'lake.places_view' : 'places_view'))

/** Runs the macro or prepared statement of `lake.places` for the shape `wkt`. */
export const queryIntersecting = (table, engine, wkt) =>
  SQL_RUNNERS[engine](
    table,
    engine === 'duckdb'
      ? `FROM places_intersecting(ST_GeomFromText('${wkt}'))`
      : `EXECUTE places_intersecting USING '${wkt}'`,
  )
