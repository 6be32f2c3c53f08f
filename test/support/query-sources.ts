import { join } from 'node:path'
import { connect } from '../../lib/actions/connect.js'
import { migrate } from '../../lib/index.js'
import { duckdb, quoteSqlString } from './duckdb.js'
import { createTempDirectory } from './temp-directory.js'

export const table = 'db.t'

/** Ten thousand points along the diagonal, as `id` and plain WKB in `g`. */
export const DIAGONAL = `select i::int as id, st_aswkb(('POINT (' || i || ' ' || i || ')')::geometry) as g from range(10000) t(i)`

export function writeParquet(path, select, options = '') {
  return duckdb(`copy (${select}) to ${quoteSqlString(path)} (format parquet, row_group_size 2048${options})`)
}

/** Creates a target table over one file that DuckDB writes from `select`. */
export async function createTargetTable(select, { parquet, ...options } = {}) {
  const source = createTempDirectory()
  const file = join(source, 'part.parquet')
  await writeParquet(file, select, parquet)
  const warehouse = createTempDirectory()
  const context = await connect({ warehouse })
  await migrate(context, { source, table, ...options })
  return { context, warehouse, source, file }
}
