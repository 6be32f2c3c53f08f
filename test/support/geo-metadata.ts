import { join } from 'node:path'
import { runGeoberg } from './cli.js'
import { quoteSqlString } from './duckdb.js'

export const WGS84 = { type: 'GeographicCRS', name: 'WGS 84', id: { authority: 'EPSG', code: 4326 } }
export const MERCATOR = { type: 'ProjectedCRS', name: 'Pseudo-Mercator', id: { authority: 'EPSG', code: 3857 } }

/** Returns DuckDB's COPY option that declares `columns`, an object of column metadata by name, as GeoParquet. */
export function buildGeoOption(columns, primary = Object.keys(columns)[0]) {
  const entries = Object.entries(columns).map(([name, column]) => [
    name,
    { encoding: 'WKB', geometry_types: [], ...column },
  ])
  const geo = { version: '1.1.0', primary_column: primary, columns: Object.fromEntries(entries) }
  return `, KV_METADATA {geo: ${quoteSqlString(JSON.stringify(geo))}}`
}

/** Returns SQL for a WKB point. */
export function buildPointSql(x, y) {
  const coordinates = Buffer.alloc(16)
  coordinates.writeDoubleLE(x, 0)
  coordinates.writeDoubleLE(y, 8)
  return `from_hex('0101000000${coordinates.toString('hex')}')`
}

/** Runs the command line on the warehouse of `lake`. */
export const runCli = (lake, ...args) => runGeoberg([...args, '--warehouse', join(lake.root, 'warehouse')])
