import type { Table } from '../../catalog/catalog.js'
import { getDataDirectory } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { joinLocation } from '../../storage/location.js'
import { getManagedFilePrefix } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { DIALECTS, isSpark, quoteString, type SqlEngine } from './dialects.js'
import { buildGeometryValue, buildSpatialTest } from './geometry-expressions.js'
import { buildSelect, listBboxComparisons, listPruningFilters, toSqlColumn } from './sql-column.js'
import { mapBounds, type SqlBounds, type SqlWindow } from './sql-window.js'
import type { SqlSource } from './table-reference.js'

/** What a definition selects from. */
export interface ViewInput {
  table: Table
  engine: SqlEngine
  source: SqlSource
  /** The geometry column that the macro or prepared statement tests. */
  column: GeometryColumn
  /** The conditions that every row must satisfy. */
  conditions: string[]
}

const BOUND_FUNCTIONS = { xmin: 'ST_XMin', ymin: 'ST_YMin', xmax: 'ST_XMax', ymax: 'ST_YMax' }

function hasColumn({ metadata }: Table, name: string): boolean {
  return getCurrentSchema(metadata).fields.some((field) => field.name.toLowerCase() === name.toLowerCase())
}

/** Returns `name`, with underscores appended until no column of `table` has it. */
function findUnusedName(table: Table, name: string): string {
  return hasColumn(table, name) ? findUnusedName(table, `${name}_`) : name
}

/**
 * Returns the select list without the bbox columns. With `parsesGeometry`, each geometry column has the engine's type,
 * and one that is nested in a struct is added at the top level.
 */
function buildSelectList({ table, engine }: ViewInput, parsesGeometry = true): string {
  const dialect = DIALECTS[engine]
  const { fields } = getCurrentSchema(table.metadata)
  const columns = getGeometryColumns(table.metadata)
  const bboxIds = new Set<number | undefined>(columns.flatMap(({ bbox = {} }) => Object.values<number>(bbox)))
  const parsedColumns = parsesGeometry ? columns : []
  const buildItem = (column: GeometryColumn, name: string): string =>
    `${buildGeometryValue(dialect, toSqlColumn(dialect, table, column))} AS ${dialect.quoteIdentifier(name)}`
  const topLevelItems = fields
    .filter(({ id }) => !bboxIds.has(id))
    .map(({ id, name }) => {
      const column = parsedColumns.find(({ fieldId }) => fieldId === id)
      return column ? buildItem(column, name) : dialect.quoteIdentifier(name)
    })
  const nestedItems = parsedColumns
    .filter(({ fieldId }) => fields.every(({ id }) => id !== fieldId))
    .map((column) => buildItem(column, findUnusedName(table, column.name.replaceAll('.', '_'))))
  return [...topLevelItems, ...nestedItems].join(',\n  ')
}

/**
 * Returns conditions that hold at least for the rows with `bbox` values in the files of an external writer, in the form
 * for which the engine skips geoberg's own files.
 */
function listExternalFileConditions({ table, engine, source }: ViewInput, bbox: SqlBounds): string[] {
  const prefix = getManagedFilePrefix(table.metadata['table-uuid'])
  const lacksPrefix = (path: string): string => `strpos(${path}, ${quoteString(prefix)}) = 0`
  if (engine !== 'duckdb') {
    const start = joinLocation(getDataDirectory(table.metadata), prefix)
    return [`"$path" NOT BETWEEN ${quoteString(start)} AND ${quoteString(`${start}~`)}`, lacksPrefix('"$path"')]
  }
  const isLiveDataFile = `manifest_content = 'DATA' AND status <> 'DELETED'`
  const files = `FROM iceberg_metadata(${source.argument})\n    WHERE ${isLiveDataFile} AND ${lacksPrefix('file_path')}`
  return [
    // If there is no such file, this bound prunes every row group. The test of the file name alone would read one.
    `${bbox.xmin} <= (SELECT if(count(*) > 0, 1e308, -1e308) ${files})`,
    // A column of this name hides the virtual one.
    ...(hasColumn(table, 'filename') ? [] : [`filename IN (SELECT file_path ${files})`]),
  ]
}

/**
 * Returns a query for the rows of `from` that intersect the SQL expression `geometry`. It is saved, so it decides when
 * it runs whose bbox values to trust: an external writer may have changed a geometry and kept its bounding box.
 */
function buildIntersectingQuery(input: ViewInput, from: string, geometry: string): string {
  const { table, engine, conditions } = input
  const dialect = DIALECTS[engine]
  const bounds = mapBounds((bound) => `${BOUND_FUNCTIONS[bound]}(${geometry})`)
  const window: SqlWindow = { geometry, bounds, matchesAllInside: false }
  const column = toSqlColumn(dialect, table, input.column)
  const tests = [...conditions, buildSpatialTest(dialect, column, window)]
  const bbox = usesBboxColumns(input) ? column.bbox : undefined
  const filters = listPruningFilters(engine, { ...column, bbox }, window)
  if (!bbox) return buildSelect(from, [...filters[0], ...tests], buildSelectList(input))
  const isOutside = `NOT (${listBboxComparisons(bbox, window).join('\n    AND ')})`
  const candidates = [...filters, [isOutside, ...listExternalFileConditions(input, bbox)]].map((filter) =>
    buildSelect(from, filter),
  )
  return buildSelect(`(\n${candidates.join('\nUNION ALL\n')}\n)`, tests, buildSelectList(input))
}

/** Returns whether the definitions filter on bbox columns. DuckDB prunes by native bounds, which cannot be stale. */
export function usesBboxColumns({ engine, column }: ViewInput): boolean {
  return column.bbox !== undefined && !isSpark(engine) && !(engine === 'duckdb' && column.native)
}

/** Returns the statements that define a view of the table and, where the engine can, a query that takes a shape. */
export function buildViewDefinitions(input: ViewInput): string {
  const { table, engine, source, conditions } = input
  const { quoteIdentifier, fromText } = DIALECTS[engine]
  const [view, query] = ['view', 'intersecting'].map((suffix) => quoteIdentifier(`${source.tableName}_${suffix}`))
  const parameter = findUnusedName(table, 'query_shape')
  // Athena's documentation rules out spatial functions in a view.
  const select = buildSelect(source.from, conditions, buildSelectList(input, engine !== 'athena'))
  // Most of Iceberg's catalogs store no views for Spark.
  if (isSpark(engine)) return `CREATE OR REPLACE TEMPORARY VIEW ${view} AS\n${select};`
  if (engine === 'duckdb') {
    return [
      `CREATE OR REPLACE VIEW ${view} AS\n${select};`,
      `-- SELECT * FROM ${query}(ST_Buffer(ST_Point(1, 2), 0.5))`,
      `CREATE OR REPLACE MACRO ${query}(${parameter}) AS TABLE`,
      `${buildIntersectingQuery(input, source.from, `${parameter}::GEOMETRY`)};`,
    ].join('\n')
  }
  return [
    `CREATE OR REPLACE VIEW ${source.schema}.${view} AS\n${select};`,
    `-- EXECUTE ${query} USING 'POLYGON ((0 0, 1 0, 1 1, 0 0))'`,
    `PREPARE ${query} FROM\nWITH query_argument AS (SELECT ${fromText('?')} AS ${parameter})`,
    `${buildIntersectingQuery(input, `${source.from} CROSS JOIN query_argument`, parameter)};`,
  ].join('\n')
}
