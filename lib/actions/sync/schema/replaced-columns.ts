import { isDeepStrictEqual } from 'node:util'
import { RejectedError } from '../../../common/errors.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import { type DetectionResult, hasGeometry } from '../../../detect/detection-result.js'
import { isSameCrs } from '../../../geometry/crs.js'
import { setProperties } from '../../../iceberg/metadata.js'
import type { NameMapping } from '../../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import { type GeometryColumn, listBboxFieldIds } from '../../../table/geometry-column.js'
import { getGeometryColumns, getUntaggedFieldIds } from '../../../table/geometry-tags.js'
import { addReplacedFields } from '../../../table/replaced-fields.js'
import {
  type Field,
  formatFieldPath,
  getChildFields,
  type StructType,
  type Type,
  walkFields,
} from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import { findConversionIncompatibility } from '../ingestion/conversion-compatibility.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import type { IngestionSettings } from '../ingestion/settings.js'
import { isDerived, type NewGeometry, planGeometry } from './geometry-plan.js'
import { collectUnits, selectUnit } from './integer-units.js'
import { canHoldType, findFieldByPath, getStructMemberPath, resolveFilePath } from './schema-merge.js'

/** The columns of a target table that come from its source, and the names that files have for them. */
export interface SourceColumns {
  schema: StructType
  mapping: NameMapping
}

/** A request and its table's columns after some of those were cleared, and the ids of the fields that the table loses. */
export interface ClearedColumns {
  request: IngestionRequest
  columns: SourceColumns
  removedIds: Set<number | undefined>
}

/** By field id, the source's name for a column that is replaced, or undefined for one that is dropped. */
type Replacements = Map<number | undefined, string | undefined>

/** Returns whether `column`, of `type` and with `conversion`, is right for values that a new table would make `planned`. */
function isGeometryCompatible(
  column: GeometryColumn,
  type: Type,
  conversion: Conversion | undefined,
  planned: NewGeometry,
): boolean {
  if (!isSameCrs(column.crs, planned.crs) || column.edges !== planned.edges) return false
  if (column.orientation !== planned.orientation) return false
  if (column.native && !isDeepStrictEqual(type, planned.conversion?.type)) return false
  const rule = planned.conversion?.columns[0].rule
  if (!conversion) {
    const areBinary = [column, planned].every(({ encoding }) => encoding.endsWith('wkb'))
    return !rule && (areBinary || column.encoding === planned.encoding)
  }
  if (conversion.kind !== (rule?.kind ?? 'geometry')) return false
  if (conversion.kind !== 'geometry') return true
  const losesMembers = rule?.kind === 'geometry' && rule.membersKept && !conversion.membersKept
  return !losesMembers && (planned.encoding !== 'ewkb' || column.encoding === 'ewkb')
}

/** Returns the paths of the columns whose geometry differs from what `detections` would give a new table. */
function findChangedGeometry(
  request: IngestionRequest,
  { schema, mapping }: SourceColumns,
  detections: DetectionResult[],
): string[][] {
  const { metadata, settings } = request
  const [columns, untaggedIds] = [getGeometryColumns(metadata), getUntaggedFieldIds(metadata)]
  const detected = detections.filter(hasGeometry).filter(({ path }) => {
    const field = resolveFilePath(schema, mapping, path)
    return field !== null && !untaggedIds.has(field?.id as number)
  })
  const version = metadata['format-version']
  const plans = planGeometry(detected, { settings, version, isTaken: () => false, onWarning: () => {} })
  const hasChanged = (path: string[]): boolean => {
    const field = findFieldByPath(schema, mapping, path)
    const column = columns.find(({ fieldId }) => fieldId === field?.id)
    const planned = plans.find((plan) => plan.path === path)
    if (!field || !column || !planned) return Boolean(column) !== Boolean(planned)
    const conversion = settings.conversions?.find(({ fieldId }) => fieldId === field.id)
    return !isGeometryCompatible(column, field.type, conversion, planned)
  }
  return detected.map(({ path }) => path).filter(hasChanged)
}

function findReplacements(
  request: IngestionRequest,
  columns: SourceColumns,
  signatures: Map<FooterSignature, string>,
  detections: DetectionResult[],
): Replacements {
  const { metadata, settings } = request
  const { conversions = [], units = [] } = settings
  const version = metadata['format-version']
  const findField = (path: string[]): Field | undefined => findFieldByPath(columns.schema, columns.mapping, path)
  const findMatch = (fieldPath: Field[]): Field | undefined => findField(fieldPath.map(({ name }) => name))
  const changedGeometry = new Set(findChangedGeometry(request, columns, detections).map(findField))
  const fileUnits = collectUnits(signatures, findField)

  const replacements: Replacements = new Map()
  const sourceIds = new Set<number | undefined>()
  for (const signature of signatures.keys()) {
    for (const { field: fileField, fieldPath } of walkFields(signature.schema)) {
      const field = findMatch(fieldPath)
      if (!field) continue
      sourceIds.add(field.id)
      const conversion = conversions.find(({ fieldId }) => fieldId === field.id)
      const unit = units.find(({ fieldId }) => fieldId === field.id)?.unit
      const isCompatible =
        (conversion
          ? !findConversionIncompatibility(conversion, signature, fieldPath)
          : canHoldType(field.type, fileField.type, version)) &&
        (unit === undefined || unit === selectUnit(fileUnits.get(field), version))
      if (isCompatible && !changedGeometry.has(field)) continue
      const memberPath = getStructMemberPath(fieldPath)
      replacements.set(findMatch(memberPath)?.id, memberPath[memberPath.length - 1].name)
    }
  }
  const derived = conversions.filter(isDerived)
  for (const { fieldId, kind, sources } of derived) {
    const sourceId = findField(sources[0])?.id
    const isOutdated =
      kind === 'points'
        ? [...changedGeometry].some((field) => field?.id === fieldId)
        : replacements.has(sourceId) || !sourceIds.has(sourceId)
    if (isOutdated) replacements.set(fieldId, undefined)
  }
  // A geometry column that the source no longer has would otherwise stay primary, with only nulls.
  for (const { fieldId } of getGeometryColumns(metadata)) {
    if (!sourceIds.has(fieldId) && !derived.some((conversion) => conversion.fieldId === fieldId))
      replacements.set(fieldId, undefined)
  }
  return replacements
}

/** Gives each replaced field of `type` the null type and no id, so that merging treats it as new in the same position. */
function clearFields(type: Type, replacements: Replacements): void {
  if (type.kind === 'struct') {
    type.fields = type.fields.flatMap((field): Field[] => {
      if (!replacements.has(field.id)) return [field]
      const name = replacements.get(field.id)
      return name === undefined ? [] : [{ name, required: false, type: { kind: 'null' } }]
    })
  }
  for (const child of getChildFields(type)) clearFields(child.type, replacements)
}

function removeMappedFields(mapping: NameMapping, ids: Set<number | undefined>): NameMapping {
  return mapping
    .filter((mapped) => !ids.has(mapped['field-id']))
    .map((mapped) => (mapped.fields ? { ...mapped, fields: removeMappedFields(mapped.fields, ids) } : mapped))
}

function assertNotReferenced({ table, metadata }: IngestionRequest, fieldId: number | undefined, column: string): void {
  const sortOrder = metadata['sort-orders'].find((order) => order['order-id'] === metadata['default-sort-order-id'])
  const references = [...metadata['partition-specs'], sortOrder].flatMap((layout): unknown[] => layout?.fields ?? [])
  if (!references.some((reference) => (reference as { 'source-id': number })['source-id'] === fieldId)) return
  throw new RejectedError(
    'SCHEMA_MISMATCH',
    `Column ${column} has changed in the source, and cannot be replaced because ${table} is partitioned or sorted by it.`,
    { table, column, fix: 'Migrate the source to a new table name.' },
  )
}

/**
 * Prepares a rebuild from a regenerated source. Columns whose type, unit, encoding or CRS has changed are cleared, and
 * then get new field ids, so that earlier snapshots are never read under the new definition.
 * Columns whose path satisfies `isExcluded` are dropped.
 */
export function replaceChangedColumns(
  request: IngestionRequest,
  columns: SourceColumns,
  signatures: Map<FooterSignature, string>,
  detections: DetectionResult[],
  isExcluded: (path: string[]) => boolean,
): ClearedColumns {
  const replacements = findReplacements(request, columns, signatures, detections)
  for (const { field, fieldPath } of walkFields(columns.schema)) {
    if (isExcluded(fieldPath.map(({ name }) => name))) replacements.set(field.id, undefined)
    else if (replacements.has(field.id))
      request.context.onWarning(
        `Column ${formatFieldPath(fieldPath)} no longer matches the source, so the rebuild does not keep its definition.`,
      )
  }
  return clearColumns({ request, columns, removedIds: new Set() }, replacements)
}

/** Removes the fields of `replacements` from the columns, name mapping and settings of `base`. */
export function clearColumns(base: ClearedColumns, replacements: Replacements): ClearedColumns {
  const { request, columns } = base
  const { metadata, settings } = request
  const removedIds = new Set<number | undefined>()
  for (const { field, fieldPath } of walkFields(columns.schema)) {
    if (!fieldPath.some(({ id }) => replacements.has(id))) continue
    assertNotReferenced(request, field.id, formatFieldPath(fieldPath))
    removedIds.add(field.id)
  }
  const recorded = addReplacedFields(metadata, [...removedIds] as number[])
  const removedGeometry = getGeometryColumns(metadata).filter(({ fieldId }) => removedIds.has(fieldId))
  for (const id of listBboxFieldIds(removedGeometry)) removedIds.add(id)
  // Iceberg Java rejects a metrics property for a column that does not exist.
  const metricsProperties = getCurrentSchema(metadata)
    .fields.filter(({ id }) => removedIds.has(id) && !replacements.get(id))
    .map(({ name }) => [`write.metadata.metrics.column.${name}`, undefined])

  const schema = structuredClone(columns.schema)
  clearFields(schema, replacements)
  const isRetained = ({ fieldId }: { fieldId: number }): boolean => !removedIds.has(fieldId)
  const nextSettings: IngestionSettings = {
    ...settings,
    conversions: settings.conversions?.filter(isRetained),
    units: settings.units?.filter(isRetained).map(({ fieldId, unit }) => ({ fieldId, unit })),
    allNullFieldIds: settings.allNullFieldIds?.filter((id) => !removedIds.has(id)),
  }
  return {
    request: {
      ...request,
      settings: nextSettings,
      metadata: setProperties(recorded, Object.fromEntries(metricsProperties)),
    },
    columns: { schema, mapping: removeMappedFields(columns.mapping, removedIds) },
    removedIds: new Set([...base.removedIds, ...removedIds]),
  }
}
