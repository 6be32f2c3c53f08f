import { setProperties, type TableMetadata } from '../iceberg/metadata.js'
import { COLUMN_MODE_PREFIX } from '../iceberg/metrics-modes.js'
import { buildNameMapping, getNameMapping, setNameMapping } from '../iceberg/name-mapping.js'
import { getCurrentSchema, setCurrentSchema } from '../iceberg/schema.js'
import type { Field } from '../types/type.js'
import type { GeometryColumn } from './geometry-column.js'
import { getGeometryColumns, updateGeometryRecord } from './geometry-tags.js'

const BOUND_NAMES = ['xmin', 'ymin', 'xmax', 'ymax'] as const

export function hasBboxColumns(metadata: TableMetadata): boolean {
  return getGeometryColumns(metadata).some((column) => column.bbox)
}

/** Adds the four bbox columns of each geometry column that lacks them. Returns `metadata` itself if none does. */
export function addMissingBboxColumns(metadata: TableMetadata): TableMetadata {
  return getGeometryColumns(metadata)
    .filter((column) => !column.bbox)
    .reduce(addBboxColumns, metadata)
}

/**
 * Returns `<geometry>_xmin` and so on, or `<geometry>_2_xmin` if the schema or the name mapping has one of those names.
 */
function chooseUnusedNames(metadata: TableMetadata, geometry: string): string[] {
  const mapped = getNameMapping(metadata)?.flatMap((field) => field.names) ?? []
  const partitions = metadata['partition-specs'].flatMap((spec) => spec.fields)
  const named = [...getCurrentSchema(metadata).fields, ...partitions].map((field) => field.name)
  const usedNames = new Set([...named, ...mapped].map((name) => name.toLowerCase()))
  for (let attempt = 1; ; attempt++) {
    const prefix = geometry.replaceAll('.', '_') + (attempt > 1 ? `_${attempt}` : '')
    const names = BOUND_NAMES.map((bound) => `${prefix}_${bound}`)
    if (names.every((name) => !usedNames.has(name.toLowerCase()))) return names
  }
}

function addBboxColumns(metadata: TableMetadata, column: GeometryColumn): TableMetadata {
  const names = chooseUnusedNames(metadata, column.name)
  const [xmin, ymin, xmax, ymax] = BOUND_NAMES.map((_, index) => metadata['last-column-id'] + 1 + index)
  const added = [xmin, ymin, xmax, ymax].map(
    (id, index): Field => ({ id, name: names[index], required: false, type: { kind: 'float', bits: 64 } }),
  )
  let next = setCurrentSchema(metadata, { kind: 'struct', fields: [...getCurrentSchema(metadata).fields, ...added] })
  const mapping = getNameMapping(next)
  if (mapping) next = setNameMapping(next, buildNameMapping(getCurrentSchema(next), undefined, mapping))
  // Other engines keep bounds for the first 100 columns only, unless told otherwise.
  next = setProperties(next, Object.fromEntries(names.map((name) => [COLUMN_MODE_PREFIX + name, 'full'])))
  return updateGeometryRecord(next, column.fieldId, { bbox: { xmin, ymin, xmax, ymax } })
}
