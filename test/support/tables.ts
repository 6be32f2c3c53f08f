import { createTableMetadata } from '../../lib/iceberg/metadata.js'
import { assignFieldIds } from '../../lib/iceberg/schema.js'
import { addMissingBboxColumns } from '../../lib/table/bbox-columns.js'
import { commitWithRetry } from '../../lib/table/commit.js'
import { setGeometryTag } from '../../lib/table/geometry-tags.js'
import { parseGlueType } from '../../lib/types/glue.js'
import { formatFieldPath, walkFields } from '../../lib/types/type.js'

/**
 * Creates an empty table. `columns` is the inside of a Glue struct, or a struct type. `geometry` maps a column to its
 * encoding or to `{encoding, crs, edges}`, and `partitionBy` maps a column to its transform.
 */
export async function createTable(context, name, columns, options = {}) {
  const { geometry = {}, partitionBy = {}, bboxColumns = false, formatVersion } = options
  const schema = assignFieldIds(typeof columns === 'string' ? parseGlueType(`struct<${columns}>`) : columns)
  const ids = new Map(Array.from(walkFields(schema), ({ field, fieldPath }) => [formatFieldPath(fieldPath), field.id]))
  let metadata = createTableMetadata({
    location: context.catalog.getTableLocation(name),
    schema,
    formatVersion,
    partitionBy: Object.entries(partitionBy).map(([column, transform]) => ({
      'source-id': ids.get(column),
      name: transform === 'identity' ? column : `${column}_${transform.replace(/\[.*/, '')}`,
      transform,
    })),
  })
  for (const [column, record] of Object.entries(geometry)) {
    metadata = setGeometryTag(metadata, ids.get(column), typeof record === 'string' ? { encoding: record } : record)
  }
  return (await commitWithRetry(context, name, () => (bboxColumns ? addMissingBboxColumns(metadata) : metadata))).table
}

export async function collectItems(items) {
  const all = []
  for await (const item of items) all.push(item)
  return all
}
