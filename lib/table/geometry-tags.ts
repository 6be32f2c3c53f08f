import { CorruptError, RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { isJsonObject, isSameCrs, parseCrs } from '../geometry/crs.js'
import type { Orientation } from '../geometry/geography.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import { type FieldJson, GEOMETRY_TAG, getCurrentSchema, mapFieldsJson } from '../iceberg/schema.js'
import { type Field, type FieldWithPath, formatFieldPath, type GeometryEncoding, walkFields } from '../types/type.js'
import type { Crs, GeometryColumn } from './geometry-column.js'
import { getValidatedProperties, setGeobergProperties } from './properties.js'

const HAVASU_VERSION = '0.1.0'
const PRIMARY_KEY = 'geoberg.primary-geometry'
const STORAGE_KINDS = { wkb: 'binary', ewkb: 'binary', wkt: 'string', geojson: 'string' } as const

/** The value of the property `geoberg.geometry.<field id>`. It outlives the geometry tag, which other engines erase. */
export interface GeometryRecord {
  /** `none` keeps detection from tagging the column. Native columns have no encoding here. */
  encoding?: GeometryEncoding | 'none'
  crs?: Crs
  edges?: string
  orientation?: Orientation
  bbox?: GeometryColumn['bbox']
}

const getPropertyKey = (fieldId: number): string => `geoberg.geometry.${fieldId}`

export function getGeometryRecord(metadata: TableMetadata, fieldId: number): GeometryRecord | undefined {
  const text = getValidatedProperties(metadata)[getPropertyKey(fieldId)]
  if (text === undefined) return undefined
  const createPropertyError = (problem: string): CorruptError =>
    new CorruptError('INVALID_PROPERTY', `The table property ${getPropertyKey(fieldId)} ${problem}.`, {
      fix: buildMessage`Remove it, then run ${referToJob('sync')}.`,
    })
  let record: GeometryRecord
  try {
    record = { ...JSON.parse(text) }
  } catch {
    throw createPropertyError('is not JSON')
  }
  const { encoding = 'none' } = record
  if (encoding === 'none' || Object.hasOwn(STORAGE_KINDS, encoding)) return record
  throw createPropertyError(`has the unknown encoding ${encoding}`)
}

/** Merges `change` into the record of `fieldId`. Only `setGeometryTag` changes the tag. */
export function updateGeometryRecord(metadata: TableMetadata, fieldId: number, change: GeometryRecord): TableMetadata {
  const definedChanges = Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined))
  const { encoding, crs, edges, orientation, bbox } = { ...getGeometryRecord(metadata, fieldId), ...definedChanges }
  return setGeobergProperties(metadata, {
    [getPropertyKey(fieldId)]: JSON.stringify({ encoding, crs, edges, orientation, bbox }),
  })
}

/**
 * Returns the tag of `field`, or else its recorded encoding. A missing tag counts as removed (`none`) only if
 * `havasu.format-version` is still there; an engine without Havasu support erases both.
 */
function resolveEncoding(metadata: TableMetadata, field: Field): GeometryEncoding | 'none' | undefined {
  if (field.geometry && !Object.hasOwn(STORAGE_KINDS, field.geometry)) {
    throw new RejectedError(
      'UNSUPPORTED_FEATURE',
      `${field.name} is tagged as ${field.geometry}, which Havasu ${HAVASU_VERSION} does not define.`,
      { column: field.name },
    )
  }
  if (field.geometry) return field.geometry
  const recorded = getGeometryRecord(metadata, field.id as number)?.encoding
  const wasRemovedByHavasu = metadata['format-version'] < 3 && metadata['havasu.format-version'] !== undefined
  return recorded && wasRemovedByHavasu ? 'none' : recorded
}

/** Returns the ids of the fields that are marked as not geometry. */
export function getUntaggedFieldIds(metadata: TableMetadata): Set<number> {
  const fields = Array.from(walkFields(getCurrentSchema(metadata)), ({ field }) => field)
  return new Set(
    fields.filter((field) => resolveEncoding(metadata, field) === 'none').map((field) => field.id as number),
  )
}

const isInStructs = (fieldPath: Field[]): boolean =>
  fieldPath.slice(0, -1).every((parent) => parent.type.kind === 'struct')

/** Returns the CRS that a native type states as `text`: the PROJJSON in `recorded`, if that defines the same system. */
function getNativeCrs(metadata: TableMetadata, recorded: Crs, text: string | undefined): Crs {
  const crs = parseCrs(text, (key) => metadata.properties[key])
  return isJsonObject(recorded) && isSameCrs(recorded, crs) ? recorded : crs
}

/**
 * Returns the table's geometry columns with one value per row, even while their tags are erased. The primary column is
 * first, and the others are in schema order.
 */
export function getGeometryColumns(metadata: TableMetadata): GeometryColumn[] {
  const isPrimary = ({ fieldId }: GeometryColumn): boolean => String(fieldId) === metadata.properties[PRIMARY_KEY]
  return listColumnsInSchemaOrder(metadata).sort((a, b) => Number(isPrimary(b)) - Number(isPrimary(a)))
}

/** Returns the field id of the recorded primary column, or undefined if none is recorded or it is no longer geometry. */
export function getRecordedPrimary(metadata: TableMetadata): number | undefined {
  return getGeometryColumns(metadata).find(({ fieldId }) => String(fieldId) === metadata.properties[PRIMARY_KEY])
    ?.fieldId
}

/** Records `fieldId` as the geometry column that commands use by default. */
export function setPrimaryGeometry(metadata: TableMetadata, fieldId: number): TableMetadata {
  return setGeobergProperties(metadata, { [PRIMARY_KEY]: String(fieldId) })
}

function listColumnsInSchemaOrder(metadata: TableMetadata): GeometryColumn[] {
  const fields = [...walkFields(getCurrentSchema(metadata))]
  const floatFieldIds = new Set(fields.flatMap(({ field }) => (field.type.kind === 'float' ? [field.id] : [])))
  return fields.flatMap(({ field, fieldPath }): GeometryColumn[] => {
    const { type } = field
    const native = type.kind === 'geometry' || type.kind === 'geography'
    const encoding = native ? 'wkb' : resolveEncoding(metadata, field)
    if (!encoding || encoding === 'none' || !isInStructs(fieldPath)) return []
    if (!native && STORAGE_KINDS[encoding] !== type.kind) return []
    const fieldId = field.id as number
    const { crs = null, edges = 'planar', orientation, bbox } = getGeometryRecord(metadata, fieldId) ?? {}
    return [
      {
        fieldId,
        name: formatFieldPath(fieldPath),
        encoding,
        native,
        crs: native ? getNativeCrs(metadata, crs, type.crs) : crs,
        edges: type.kind === 'geography' ? (type.algorithm ?? 'spherical') : edges,
        ...(orientation && { orientation }),
        // Another engine may have dropped one of the four.
        ...(bbox && Object.values(bbox).every((id) => floatFieldIds.has(id)) && { bbox }),
      },
    ]
  })
}

/** Throws `RejectedError` if Havasu does not allow `encoding` for `field`. */
function validateEncoding({ field, fieldPath }: FieldWithPath, encoding: GeometryEncoding): void {
  const name = formatFieldPath(fieldPath)
  if (!isInStructs(fieldPath)) {
    throw new RejectedError(
      'UNSUPPORTED_TYPE',
      `${name} is inside a list or map. A geometry column has one value per row.`,
      { column: name },
    )
  }
  if (STORAGE_KINDS[encoding] === field.type.kind) return
  throw new RejectedError('ENCODING_MISMATCH', `${name} is of type ${field.type.kind}, so it cannot be ${encoding}.`, {
    column: name,
    fix: 'A binary column takes wkb or ewkb, and a string column wkt or geojson.',
  })
}

/**
 * Tags the field `fieldId` of the current schema, or with `none` untags it permanently. A v3 table gets only the
 * property.
 */
export function setGeometryTag(
  metadata: TableMetadata,
  fieldId: number,
  geometry: GeometryRecord & { encoding: GeometryEncoding | 'none' },
): TableMetadata {
  const found = [...walkFields(getCurrentSchema(metadata))].find(({ field }) => field.id === fieldId)
  if (!found) throw new RejectedError('COLUMN_NOT_FOUND', `The table has no column with the field id ${fieldId}.`)
  if (geometry.encoding !== 'none') validateEncoding(found, geometry.encoding)
  const recorded = updateGeometryRecord(reconcileGeometryTags(metadata), fieldId, geometry)
  return setSchemaTags(recorded, new Map([[fieldId, geometry.encoding]]))
}

/**
 * Makes the tags and the properties agree: restores erased tags, and records what a Havasu engine has set or removed.
 * Returns `metadata` itself if they already do.
 */
export function reconcileGeometryTags(metadata: TableMetadata): TableMetadata {
  const encodings = new Map<number, GeometryEncoding | 'none'>()
  let recorded = metadata
  for (const { field } of walkFields(getCurrentSchema(metadata))) {
    const encoding = resolveEncoding(metadata, field)
    if (!encoding) continue
    encodings.set(field.id as number, encoding)
    recorded = updateGeometryRecord(recorded, field.id as number, { encoding })
  }
  return setSchemaTags(recorded, encodings)
}

/**
 * Edits schemas in place: Java cannot see the tag, so it would take a new schema for a duplicate.
 * Only the current schema gains tags, since only current rows were checked; all schemas lose them.
 */
function setSchemaTags(metadata: TableMetadata, encodings: Map<number, GeometryEncoding | 'none'>): TableMetadata {
  if (encodings.size === 0) return metadata
  let changed = false
  let usesHavasu = false
  const schemas = metadata.schemas.map((schema) => {
    const gainsTags = schema['schema-id'] === metadata['current-schema-id'] && metadata['format-version'] < 3
    return mapFieldsJson(schema, (field): FieldJson => {
      const { [GEOMETRY_TAG]: oldTag, ...untaggedField } = field
      const requested = encodings.get(field.id)
      const newTag = requested === 'none' ? undefined : requested && (gainsTags || oldTag) ? requested : oldTag
      changed ||= newTag !== oldTag
      usesHavasu ||= newTag !== undefined || 'havasu.raster-encoding' in field
      return newTag ? { ...untaggedField, [GEOMETRY_TAG]: newTag } : untaggedField
    })
  })
  const stored = metadata['havasu.format-version']
  const version = !usesHavasu ? undefined : (stored ?? (metadata['format-version'] < 3 ? HAVASU_VERSION : undefined))
  return changed || version !== stored ? { ...metadata, schemas, 'havasu.format-version': version } : metadata
}
