import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { buildNesting, type Nesting } from '../../parquet/nesting.js'
import type { RowStream } from '../../scan/row-stream.js'
import type { GeometryColumn } from '../../table/geometry-column.js'

/** Returns the top-level geometry columns of `stream`, the primary one first. Throws for `formatLabel` if it has none. */
export function requireTopLevelGeometry(
  stream: RowStream,
  formatLabel: string,
): { column: GeometryColumn; nesting: Nesting }[] {
  const fields = buildNesting(stream.schema).children
  const columns = stream.geometry.flatMap((column) => {
    const nesting = fields.find(({ field }) => field.id === column.fieldId)
    return nesting ? [{ column, nesting }] : []
  })
  if (columns.length > 0) return columns
  throw new RejectedError('NO_GEOMETRY', `${formatLabel} needs a geometry column at the top level of the result.`, {
    table: stream.table,
    fix: buildMessage`Add one to ${referToOption('columns')} (a nested one by its path), or choose another ${referToOption('format')}.`,
  })
}
