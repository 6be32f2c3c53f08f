import type { Table } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { DEFAULT_CRS } from '../../geometry/crs.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { formatFieldPath, type Type, walkFields } from '../../types/type.js'
import { SPARK_WKB_FUNCTION, type SqlEngine } from './dialects.js'

/** DuckDB 1.5 converts a GeoParquet file's column to geometry, then fails to cast it back to the table's binary type. */
const DUCKDB_SETUP = 'SET enable_geoparquet_conversion = false; -- DuckDB 1.5 needs this in each session\n'

const SPARK_NATIVE_SETUP = `-- Needs Spark 4.1 with spark.sql.geospatial.enabled=true. Sedona takes no v3 geometry, so first run in PySpark:
--   spark.udf.register("${SPARK_WKB_FUNCTION}", lambda value: value and value.getBytes(), "binary")
`

/** The CRS parameters that Spark 4.1 accepts in a spatial type, in this spelling alone. */
const SPARK_CRS_NAMES = [DEFAULT_CRS, 'EPSG:3857', 'SRID:0']

/** Returns the statements or instructions that must precede a query of `table` in `engine`. */
export function getEngineSetup({ metadata }: Table, engine: SqlEngine): string {
  const columns = getGeometryColumns(metadata)
  if (engine === 'spark' && columns.some(({ native }) => native)) return SPARK_NATIVE_SETUP
  const hasStoredWkb = columns.some(({ native, encoding }) => !native && encoding.endsWith('wkb'))
  return engine === 'duckdb' && hasStoredWkb ? DUCKDB_SETUP : ''
}

/** Throws `RejectedError` if `engine` cannot open `table`. */
export function assertEngineCanRead({ name, metadata }: Table, engine: SqlEngine): void {
  const fix = buildMessage`Migrate its source with ${referToOption('formatVersion', 2)}.`
  if (engine === 'athena' && metadata['format-version'] > 2) {
    throw new RejectedError('UNSUPPORTED_VERSION', `${name} is an Iceberg v3 table, which Athena cannot read.`, {
      table: name,
      fix,
    })
  }
  for (const { field, fieldPath } of walkFields(getCurrentSchema(metadata))) {
    const problem = findUnsupportedType(field.type, engine)
    if (!problem) continue
    const column = formatFieldPath(fieldPath)
    throw new RejectedError('UNSUPPORTED_TYPE', `Column ${column} of ${name} ${problem}.`, { table: name, column, fix })
  }
}

/** Returns why `engine` cannot open a table with a column of `type`, if that is a v3 spatial type. */
function findUnsupportedType(type: Type, engine: SqlEngine): string | undefined {
  if (engine === 'duckdb' && type.kind === 'geography')
    return "has Iceberg v3's geography type, which DuckDB cannot read"
  if (engine !== 'spark' || !('crs' in type) || SPARK_CRS_NAMES.includes(type.crs ?? DEFAULT_CRS)) return undefined
  return `has the type ${type.kind}(${type.crs}), but Spark 4.1 reads it only in ${SPARK_CRS_NAMES.join(', ')}`
}

/** Throws `RejectedError` unless `column` has planar edges, which the engines' spatial functions assume. */
export function assertPlanarEdges({ name }: Table, column: GeometryColumn): void {
  if (column.edges === 'planar') return
  throw new RejectedError(
    'UNSUPPORTED_FEATURE',
    `Column ${column.name} of ${name} has ${column.edges} edges, but the SQL supports only planar ones.`,
    { table: name, column: column.name, fix: buildMessage`Use ${referToJob('query', { table: name })}.` },
  )
}
