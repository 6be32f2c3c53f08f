// Reports whether a REST catalog has kept the keys by which Havasu readers recognize geometry.
import { isDeepStrictEqual } from 'node:util'
import type { TableMetadata } from '../iceberg/metadata.js'
import { getCurrentSchemaJson } from '../iceberg/schema.js'
import { getGeometryColumns, reconcileGeometryTags } from './geometry-tags.js'

/** Returns whether the current schema and `havasu.format-version` of `metadata` state what its geometry records do. */
export function hasHavasuTags(metadata: TableMetadata): boolean {
  const listKeys = (version: TableMetadata) => [getCurrentSchemaJson(version), version['havasu.format-version']]
  return (
    describeTaggedColumns(metadata) === '' ||
    isDeepStrictEqual(listKeys(metadata), listKeys(reconcileGeometryTags(metadata)))
  )
}

/** Returns the geometry columns that need a tag, as text that changes whenever one of their encodings does. */
export function describeTaggedColumns(metadata: TableMetadata | undefined): string {
  const columns = metadata && metadata['format-version'] < 3 ? getGeometryColumns(metadata) : []
  return columns.map(({ name, encoding }) => `${name} (${encoding})`).join(', ')
}

export function describeDroppedTags(name: string): string {
  return `The catalog does not keep Havasu's keys, so Havasu readers will not see the geometry tags of ${name}. geoberg reads them from the table's properties.`
}
