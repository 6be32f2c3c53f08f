import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import wkx from 'wkx'
import { duckdb, quoteSqlString } from '../support/duckdb.js'

/** Returns the ids from `start` up to and excluding `end`. */
export const createIds = (start, end) => Array.from({ length: end - start }, (_, index) => start + index)

/** Returns the coordinates of the row `id`. They are not monotonic in `id`, so clustering reorders the rows. */
export const getCoordinates = (id) => [((id * 37) % 101) - 50.5, ((id * 17) % 53) - 26.25]

/** Returns the bytes of the Parquet file that DuckDB writes for the query `select`. */
export async function encodeParquet(select, copyOptions = []) {
  const directory = mkdtempSync(join(tmpdir(), 'geoberg-source-'))
  try {
    const path = join(directory, 'source.parquet')
    await duckdb(
      `COPY (${select}) TO ${quoteSqlString(path)} (${['FORMAT parquet', 'COMPRESSION uncompressed', ...copyOptions]})`,
    )
    return readFileSync(path)
  } finally {
    rmSync(directory, { recursive: true })
  }
}

/** Returns a Parquet file with one row per element of `ids`. `columns` is a select list over id, name, lon, lat, wkb. */
export function encodeSourceFile(ids, columns = 'id, name, wkb AS geometry', copyOptions = []) {
  const rows = ids.map((id) => {
    const [lon, lat] = getCoordinates(id)
    const hex = new wkx.Point(lon, lat).toWkb().toString('hex')
    return `(${id}, 'row ${id}', ${lon}::DOUBLE, ${lat}::DOUBLE, unhex('${hex}'))`
  })
  return encodeParquet(`SELECT ${columns} FROM (VALUES ${rows}) source(id, name, lon, lat, wkb)`, copyOptions)
}
