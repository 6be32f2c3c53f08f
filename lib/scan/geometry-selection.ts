import { RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import type { GeometryColumn } from '../table/geometry-column.js'

/** Returns the element of `columns` called `name`, or the first if `name` is undefined. Throws if there is none. */
export function selectGeometryColumn(columns: GeometryColumn[], name?: string): GeometryColumn {
  const selected = name === undefined ? columns[0] : columns.find((column) => column.name === name)
  if (selected) return selected
  const action = columns.length > 0 ? `Choose from ${columns.map((column) => column.name).join(', ')}, or tag` : 'Tag'
  const fix = buildMessage`${action} one with ${referToJob('setGeometry')}.`
  if (name === undefined) throw new RejectedError('NO_GEOMETRY', 'The table has no geometry column.', { fix })
  throw new RejectedError('COLUMN_NOT_FOUND', `"${name}" is not a geometry column.`, { column: name, fix })
}

/** Returns `columns` with the one called `name` first, or unchanged if `name` is undefined. Throws if there is none. */
export function moveColumnFirst(columns: GeometryColumn[], name: string | undefined): GeometryColumn[] {
  if (name === undefined) return columns
  const selected = selectGeometryColumn(columns, name)
  return [selected, ...columns.filter((column) => column !== selected)]
}
