import type { Table } from '../../catalog/catalog.js'
import { findField } from '../../iceberg/schema.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import type { Dialect, SqlEngine } from './dialects.js'
import { mapBounds, type SqlBounds, type SqlWindow } from './sql-window.js'

/** The SQL names of a geometry column and, if they can be trusted, of its bbox columns. */
export interface SqlColumn extends Pick<GeometryColumn, 'encoding' | 'native' | 'crs'> {
  name: string
  bbox: SqlBounds | undefined
}

/** Returns `column` of `table` with the names that it has in `dialect`. */
export function toSqlColumn(dialect: Dialect, { metadata }: Table, column: GeometryColumn): SqlColumn {
  const quoteFieldPath = (fieldId: number): string =>
    (findField(metadata, fieldId) ?? []).map((field) => dialect.quoteIdentifier(field.name)).join('.')
  const { fieldId, bbox } = column
  return { ...column, name: quoteFieldPath(fieldId), bbox: bbox && mapBounds((bound) => quoteFieldPath(bbox[bound])) }
}

/** Returns the conditions under which the bbox columns `bbox` intersect the bounds of `window`, or else are null. */
export function listBboxComparisons(bbox: SqlBounds, { bounds }: SqlWindow, orNull = false): string[] {
  return [
    [bbox.xmin, `<= ${bounds.xmax}`],
    [bbox.xmax, `>= ${bounds.xmin}`],
    [bbox.ymin, `<= ${bounds.ymax}`],
    [bbox.ymax, `>= ${bounds.ymin}`],
  ].map(([name, comparison]) => (orNull ? `(${name} IS NULL OR ${name} ${comparison})` : `${name} ${comparison}`))
}

/**
 * Returns lists of conditions by which `engine` skips data. A row that intersects the bounds of `window` satisfies
 * exactly one list, unless its bbox values are stale.
 */
export function listPruningFilters(
  engine: SqlEngine,
  { name, native, bbox }: SqlColumn,
  window: SqlWindow,
): string[][] {
  if (engine !== 'duckdb') return [bbox ? listBboxComparisons(bbox, window, true) : []]
  // DuckDB skips files by their native bounds for `&&`, though not for ST_Intersects.
  const nativeFilter = native ? [`${name} && ${window.extent ?? window.geometry}`] : []
  // For a condition with an OR, it skips row groups but still opens every file.
  const bboxFilters = bbox ? [listBboxComparisons(bbox, window), [`${bbox.xmin} IS NULL`]] : [[]]
  return bboxFilters.map((filter) => [...filter, ...nativeFilter])
}

/** Returns a query for the `columns` of the rows of `from` that satisfy all `conditions`. */
export function buildSelect(from: string, conditions: string[], columns = '*'): string {
  return `SELECT ${columns}\nFROM ${from}${conditions.length > 0 ? `\nWHERE ${conditions.join('\n  AND ')}` : ''}`
}
