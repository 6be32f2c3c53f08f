import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import { getPathKey } from '../../../detect/declarations.js'
import { detectInTable } from '../../../detect/table.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import { type Field, type StructType, walkFields } from '../../../types/type.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { addDerivedColumns, isDerived, type NewGeometry } from './geometry-plan.js'
import { evolveTable } from './schema-evolution.js'
import { findFieldByPath } from './schema-merge.js'
import {
  GENERATED_FIELD_ID_GAP,
  getBboxFieldIds,
  getUsedFieldIds,
  isNewTable,
  removeFields,
  setSourceSchema,
} from './target-schema.js'

const findField = (schema: StructType, path: string[]): Field | undefined => findFieldByPath(schema, [], path)

/** Returns `source` with the same ids, the types that conversions produce, and the columns that they add. */
function buildConvertedSchema(
  source: StructType,
  tableSchema: StructType,
  conversions: Conversion[],
  planned: NewGeometry[],
): StructType {
  const schema = structuredClone(source)
  const existing = new Map(Array.from(walkFields(tableSchema), (entry) => [entry.field.id, entry]))
  const newTypes = new Map(planned.map(({ path, conversion }) => [getPathKey(path), conversion?.type]))
  const convertedIds = new Set(conversions.map(({ fieldId }) => fieldId))
  const fields = new Map<number | undefined, Field>()
  for (const { field, fieldPath } of walkFields(schema)) {
    fields.set(field.id, field)
    const type = convertedIds.has(field.id as number)
      ? existing.get(field.id)?.field.type
      : newTypes.get(getPathKey(fieldPath.map(({ name }) => name)))
    if (type) Object.assign(field, { type, required: false, initialDefault: undefined })
    field.geometry = undefined
  }
  for (const { fieldId } of conversions.filter(isDerived)) {
    const { field, fieldPath = [] } = existing.get(fieldId) ?? {}
    const parent = fieldPath.length > 1 ? fields.get(fieldPath[fieldPath.length - 2].id)?.type : schema
    if (field && parent?.kind === 'struct') parent.fields.push(field)
  }
  addDerivedColumns(schema, planned)
  return schema
}

/** Copies the partition specs of `source` with their ids, omitting fields whose column is dropped or converted. */
function copyPartitionSpecs(metadata: TableMetadata, source: TableMetadata, conversions: Conversion[]): TableMetadata {
  const usableIds = new Set(Array.from(walkFields(getCurrentSchema(metadata)), ({ field }) => field.id))
  for (const { fieldId } of conversions) usableIds.delete(fieldId)
  const existingSpecs = new Map(
    metadata.snapshots.length > 0 ? metadata['partition-specs'].map((spec) => [spec['spec-id'], spec]) : [],
  )
  return {
    ...metadata,
    'partition-specs': source['partition-specs'].map(
      (spec) =>
        existingSpecs.get(spec['spec-id']) ?? {
          ...spec,
          fields: spec.fields.filter((field) => usableIds.has(field['source-id'])),
        },
    ),
    'default-spec-id': source['default-spec-id'],
    'last-partition-id': source['last-partition-id'],
  }
}

/** Throws if a column of `sourceSchema` has the id or name of a column that the target table computes. */
function assertNoComputedColumn(request: IngestionRequest, sourceSchema: StructType): void {
  const { metadata, settings } = request
  const bboxIds = getBboxFieldIds(metadata)
  const computedIds = new Set([
    ...bboxIds,
    ...(settings.conversions ?? []).filter(isDerived).map(({ fieldId }) => fieldId),
  ])
  const tableSchema = removeFields(getCurrentSchema(metadata), bboxIds)
  const conflict = [...walkFields(sourceSchema)].find(
    ({ field }) => computedIds.has(field.id) || computedIds.has(findField(tableSchema, [field.name])?.id ?? 0),
  )
  if (conflict) {
    throw new RejectedError(
      'SCHEMA_MISMATCH',
      `The new column ${conflict.field.name} of ${request.source} conflicts with one that ${request.table} computes.`,
      { table: request.table, column: conflict.field.name, fix: 'Migrate the source to a new table name.' },
    )
  }
}

/** Returns the metadata that the target table needs for the rows of the Iceberg table `source`, whose field ids it uses. */
export async function evolveTableForTable(request: IngestionRequest, source: TableMetadata): Promise<TableMetadata> {
  const { context, metadata, settings, overrides } = request
  for (const option of ['casts', 'excludeColumns'] as const) {
    if (Object.keys(settings[option] ?? {}).length === 0) continue
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption(option)} does not apply to the Iceberg table ${request.source}, whose schema is copied.`,
      { table: request.table },
    )
  }
  const sourceSchema = removeFields(getCurrentSchema(source), getBboxFieldIds(source))
  assertNoComputedColumn(request, sourceSchema)
  const [isNew, usedIds] = [isNewTable(metadata), getUsedFieldIds(metadata)]
  const isNewField = (field: Field | undefined): boolean => (field ? !usedIds.has(field.id as number) : isNew)
  const hasNewFields = [...walkFields(sourceSchema)].some(({ field }) => isNewField(field))
  const points = isNew ? settings.points : undefined
  const base = isNew ? { ...metadata, 'last-column-id': source['last-column-id'] + GENERATED_FIELD_ID_GAP } : metadata
  return evolveTable(request, {
    detections: hasNewFields ? await detectInTable(context.storage, source, { overrides, points }) : [],
    canBecomeGeometry: ({ path }) => isNewField(findField(sourceSchema, path)),
    hasColumn: (path) => findField(sourceSchema, path) !== undefined,
    findField,
    getSourceFieldIds: (paths) => paths.map((path) => findField(sourceSchema, path)?.id as number),
    mergeSchema: (planned) =>
      setSourceSchema(
        base,
        buildConvertedSchema(sourceSchema, getCurrentSchema(metadata), settings.conversions ?? [], planned),
      ),
    finishMetadata: (tagged, conversions) => ({
      metadata: copyPartitionSpecs(tagged, source, conversions),
      settings: { sourceUuid: source['table-uuid'] },
    }),
  })
}
