import { DuckDBInstance } from '@duckdb/node-api'

const instance = await DuckDBInstance.create(':memory:', {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  threads: '1',
})
const connection = await instance.connect()

/** Runs SQL in DuckDB, the oracle for the files that geoberg writes. Returns the last statement's rows as JSON values. */
export async function duckdb(sql) {
  return (await connection.runAndReadAll(sql)).getRowObjectsJson()
}

export const quoteSqlString = (text) => `'${text.replaceAll("'", "''")}'`

/** Returns the rows of the Parquet files at `paths`, in order, each as JSON text. Geometry stays bytes. */
export async function readRowsWithDuckdb(paths, columns = '*') {
  if (paths.length === 0) return []
  const rows = await duckdb(`SET enable_geoparquet_conversion = false;
    SELECT to_json(whole_row)::VARCHAR AS row FROM (SELECT ${columns} FROM read_parquet([${paths.map(quoteSqlString)}])) whole_row`)
  return rows.map(({ row }) => row)
}
