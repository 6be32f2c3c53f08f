import { loadTable, type Table } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import { type Bbox, validateBbox } from '../../scan/window.js'
import { parseWindowShape, type ShapeInput, transformBbox } from '../../scan/window-shape.js'
import type { Context } from '../../table/context.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { DIALECTS, SQL_ENGINES, type SqlEngine } from './dialects.js'
import { assertEngineCanRead, assertPlanarEdges, getEngineSetup } from './engine-support.js'
import { buildSpatialTest } from './geometry-expressions.js'
import { buildSelect, listPruningFilters, type SqlColumn, toSqlColumn } from './sql-column.js'
import { listBboxWindows, listShapeWindows, type SqlWindow } from './sql-window.js'
import { findExternalFileWithBboxes } from './stale-bboxes.js'
import { resolveSqlSource, type SqlSource } from './table-reference.js'
import { buildViewDefinitions, usesBboxColumns } from './view.js'
import { translateFilter } from './where.js'

export interface SqlOptions {
  table: string
  engine: SqlEngine
  /** In the column's own coordinates. West beyond east crosses the antimeridian. */
  bbox?: Bbox
  /** A shape in place of `bbox`, as `query` takes it. */
  intersects?: ShapeInput
  /** The CRS of `bbox` or `intersects`, if it is not that of the column. */
  windowCrs?: string
  /** The geometry column, where there are several. */
  geometry?: string
  /** SQL conditions, as `query` takes them. All must hold. */
  where?: string | string[]
  /** Return the definitions of a view and of a query that takes any shape, in place of one query. */
  view?: boolean
}

export interface SqlResult {
  table: string
  engine: SqlEngine
  sql: string
  /** Whether the SQL filters on bbox columns, and so lets the engine skip clustered files. */
  bboxFilter: boolean
}

type Statements = Pick<SqlResult, 'sql' | 'bboxFilter'>

function validateOptions(options: SqlOptions): void {
  const { engine } = options
  if (!SQL_ENGINES.includes(engine)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('engine')} must be one of ${SQL_ENGINES.join(', ')}, got ${JSON.stringify(engine)}.`,
    )
  }
  const [first, second] = (['view', 'bbox', 'intersects'] as const).filter((name) => (options[name] ?? false) !== false)
  if (options.windowCrs !== undefined && (first ?? 'view') === 'view') {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('windowCrs')} needs ${referToOption('bbox')} or ${referToOption('intersects')}.`,
    )
  }
  if (second) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`Give ${referToOption(first)} or ${referToOption(second)}, not both.`,
    )
  }
}

/** Returns SQL for `options.engine` that selects the rows that match the window and the filter, or defines a view. */
export async function buildWindowSql(context: Context, options: SqlOptions): Promise<SqlResult> {
  validateOptions(options)
  const { engine } = options
  const table = await loadTable(context.catalog, options.table)
  assertEngineCanRead(table, engine)
  const source = await resolveSqlSource(context, table, engine)
  const buildStatements = options.view ? buildView : buildQuery
  const { sql, bboxFilter } = await buildStatements(context, table, source, options)
  return { table: table.name, engine, sql: getEngineSetup(table, engine) + source.setup + sql, bboxFilter }
}

async function buildView(context: Context, table: Table, source: SqlSource, options: SqlOptions): Promise<Statements> {
  const { engine } = options
  const columns = getGeometryColumns(table.metadata)
  const column = selectGeometryColumn(columns, options.geometry)
  for (const geometryColumn of columns) assertPlanarEdges(table, geometryColumn)
  warnWithoutBboxColumns(context, table, column)
  // The bbox values may be stale by the time that the view is read.
  const { conditions } = await translateFilter(table, engine, options.where, async (filtered) =>
    toSqlColumn(DIALECTS[engine], table, { ...filtered, bbox: undefined }),
  )
  const input = { table, engine, source, column, conditions }
  return { sql: buildViewDefinitions(input), bboxFilter: usesBboxColumns(input) }
}

async function buildQuery(context: Context, table: Table, source: SqlSource, options: SqlOptions): Promise<Statements> {
  const { engine, bbox, intersects, windowCrs } = options
  const resolvedColumns = new Map<number, SqlColumn>()
  const resolveColumn = async (column: GeometryColumn): Promise<SqlColumn> => {
    const resolved = resolvedColumns.get(column.fieldId) ?? (await resolveSqlColumn(context, table, engine, column))
    resolvedColumns.set(column.fieldId, resolved)
    return resolved
  }
  const { conditions, bounded } = await translateFilter(table, engine, options.where, resolveColumn)
  const buildUnion = (filters: string[][], column?: SqlColumn): Statements => ({
    sql: filters.map((filter) => buildSelect(source.from, [...filter, ...conditions])).join('\nUNION ALL\n'),
    bboxFilter: column?.bbox !== undefined,
  })
  if (bbox === undefined && intersects === undefined) {
    return buildUnion(bounded ? listPruningFilters(engine, bounded.column, bounded.window) : [[]], bounded?.column)
  }
  const column = selectGeometryColumn(getGeometryColumns(table.metadata), options.geometry)
  const parts = await (bbox
    ? transformBbox(bbox, column, windowCrs)
    : parseWindowShape(intersects as ShapeInput, column, windowCrs))
  const windows = parts
    ? listShapeWindows(DIALECTS[engine], parts)
    : listBboxWindows(DIALECTS[engine], validateBbox(bbox as Bbox))
  const sqlColumn = await resolveColumn(column)
  return buildUnion(listWindowFilters(engine, sqlColumn, windows), sqlColumn)
}

/** Returns lists of conditions. A row that intersects any of `windows` satisfies exactly one list. */
function listWindowFilters(engine: SqlEngine, column: SqlColumn, windows: SqlWindow[]): string[][] {
  if (windows.length === 0) return [['false']]
  const buildTest = (window: SqlWindow): string => buildSpatialTest(DIALECTS[engine], column, window)
  // Each side of the antimeridian gets SELECTs of its own, as engines do not prune on an OR across columns.
  return windows.flatMap((window, index) => {
    const tests = [buildTest(window), ...windows.slice(0, index).map((previous) => `NOT ${buildTest(previous)}`)]
    return listPruningFilters(engine, column, window).map((filter) => [...filter, ...tests])
  })
}

function warnWithoutBboxColumns(context: Context, { name }: Table, column: GeometryColumn): void {
  if (column.bbox || column.native) return
  context.onWarning(
    buildMessage`${name} has no bbox columns to prune files by. ${referToJob('cluster', { table: name, bboxColumns: true })} adds them.`,
  )
}

/** Returns the SQL names of `column`, without its bbox columns if their values may be stale. */
async function resolveSqlColumn(
  context: Context,
  table: Table,
  engine: SqlEngine,
  column: GeometryColumn,
): Promise<SqlColumn> {
  assertPlanarEdges(table, column)
  warnWithoutBboxColumns(context, table, column)
  const sqlColumn = toSqlColumn(DIALECTS[engine], table, column)
  const externalFile =
    column.bbox && (await findExternalFileWithBboxes(context.storage, table.metadata, Object.values(column.bbox)))
  if (!externalFile) return sqlColumn
  context.onWarning(
    buildMessage`The bbox filter is left out: an external writer wrote ${externalFile}, and its bbox values may be stale. Run ${referToJob('cluster', { table: table.name })} to recompute them.`,
  )
  return { ...sqlColumn, bbox: undefined }
}
