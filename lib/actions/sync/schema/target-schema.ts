import { RejectedError } from '../../../common/errors.js'
import { findUnusedName } from '../../../detect/detection-result.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getCurrentSchema, parseTypeJson, setCurrentSchema } from '../../../iceberg/schema.js'
import { listBboxFieldIds } from '../../../table/geometry-column.js'
import { getGeometryColumns } from '../../../table/geometry-tags.js'
import { formatFieldPath, type StructType, walkFields } from '../../../types/type.js'

/** If the table uses the field ids of its source, generated columns get ids this far above them. */
export const GENERATED_FIELD_ID_GAP = 1000

/** Returns whether `metadata` is that of a table that has never had a column. */
export const isNewTable = (metadata: TableMetadata): boolean => metadata['last-column-id'] === 0

export function getBboxFieldIds(metadata: TableMetadata): Set<number | undefined> {
  return listBboxFieldIds(getGeometryColumns(metadata))
}

export function removeFields(schema: StructType, ids: Set<number | undefined>): StructType {
  return { kind: 'struct', fields: schema.fields.filter((field) => !ids.has(field.id)) }
}

export function getUsedFieldIds(metadata: TableMetadata): Set<number> {
  return new Set(
    metadata.schemas.flatMap((json) => Array.from(walkFields(parseTypeJson(json)), ({ field }) => field.id as number)),
  )
}

/**
 * Throws for an empty struct, or for two fields with the same dotted name, with which Iceberg Java cannot open a
 * table.
 */
function validateSchema(schema: StructType): void {
  const names = new Set<string>()
  for (const { fieldPath, field } of walkFields(schema)) {
    const name = formatFieldPath(fieldPath)
    if (field.type.kind === 'struct' && field.type.fields.length === 0) {
      throw new RejectedError(
        'UNSUPPORTED_TYPE',
        `Column ${name} is a struct with no fields, which Parquet does not allow.`,
        { column: name, fix: 'Write the files without it.' },
      )
    }
    if (names.has(name)) {
      throw new RejectedError(
        'AMBIGUOUS_COLUMN',
        `${name} is both a nested field and a column with a dot in its name, which readers cannot distinguish.`,
        { column: name, fix: 'Rename one.' },
      )
    }
    names.add(name)
  }
}

/**
 * Makes `schema` plus the table's bbox columns the current schema. A bbox column is renamed if `schema` has its name,
 * and omitted if it is in `removedIds`.
 */
export function setSourceSchema(
  metadata: TableMetadata,
  schema: StructType,
  removedIds?: Set<number | undefined>,
): TableMetadata {
  const bboxIds = getBboxFieldIds(metadata)
  const current = getCurrentSchema(metadata).fields
  const usedNames = new Set(schema.fields.map((field) => field.name.toLowerCase()))
  const fields = [...schema.fields]
  for (const [position, field] of current.entries()) {
    if (!bboxIds.has(field.id) || removedIds?.has(field.id)) continue
    fields.splice(position, 0, {
      ...field,
      name: findUnusedName(field.name, (name) => usedNames.has(name.toLowerCase())),
    })
  }
  const combined: StructType = { kind: 'struct', fields }
  validateSchema(combined)
  if (current.length > 0) return setCurrentSchema(metadata, combined)
  const first = setCurrentSchema(metadata, combined)
  return { ...first, schemas: [{ ...first.schemas[1], 'schema-id': 0 }], 'current-schema-id': 0 }
}
