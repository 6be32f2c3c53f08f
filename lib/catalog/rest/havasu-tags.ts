// No update edits a schema in place, and most servers drop the keys that they do not know. So a commit offers the
// tagged schema and records that it was dropped. If the server has kept it, a second commit corrects that.
import { isDeepStrictEqual } from 'node:util'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { GEOMETRY_TAG, getCurrentSchemaJson, mapFieldsJson, type SchemaJson } from '../../iceberg/schema.js'
import { getNextSchemaId, isSameStructure, type TableUpdate } from './updates.js'

const DROPPED_KEY = 'geoberg.havasu-tags-dropped'

/** Returns whether a REST catalog has been found to drop the geometry tags of this table. */
const hasDroppedTags = (metadata: TableMetadata | undefined): boolean => metadata?.properties[DROPPED_KEY] === 'true'

function listTags(schema: SchemaJson | undefined): Map<number, string> {
  const tags = new Map<number, string>()
  if (schema)
    mapFieldsJson(schema, (field) => {
      if (field[GEOMETRY_TAG]) tags.set(field.id, field[GEOMETRY_TAG])
      return field
    })
  return tags
}

const hasSameTags = (a: SchemaJson | undefined, b: SchemaJson): boolean => isDeepStrictEqual(listTags(a), listTags(b))

/** Returns the updates to append to `updates` so that the server receives the geometry tags of `next`. */
export function offerTags(base: TableMetadata | undefined, next: TableMetadata, updates: TableUpdate[]): TableUpdate[] {
  const schema = getCurrentSchemaJson(next)
  if (hasDroppedTags(base) || hasSameTags(base && getCurrentSchemaJson(base), schema)) return []
  const added = updates.flatMap((update) => (update.action === 'add-schema' ? (update.schema as SchemaJson) : []))
  const isAdded = added.some((candidate) => isSameStructure(candidate, schema) && hasSameTags(candidate, schema))
  const addition = {
    action: 'add-schema',
    schema: { ...schema, 'schema-id': getNextSchemaId([...(base?.schemas ?? []), ...added]) },
    'last-column-id': next['last-column-id'],
  }
  return [...(isAdded ? [] : [addition]), { action: 'set-properties', updates: { [DROPPED_KEY]: 'true' } }]
}

/** Returns the updates that make the tagged schema of `next` current, or none if `committed` shows it was dropped. */
export function adoptKeptTags(committed: TableMetadata, next: TableMetadata): TableUpdate[] {
  const schema = getCurrentSchemaJson(next)
  const kept = committed.schemas.findLast(
    (candidate) => hasSameTags(candidate, schema) && isSameStructure(candidate, schema),
  )
  if (!kept) return []
  return [
    { action: 'set-current-schema', 'schema-id': kept['schema-id'] },
    { action: 'remove-properties', removals: [DROPPED_KEY] },
  ]
}
