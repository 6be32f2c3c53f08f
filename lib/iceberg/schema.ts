import { isDeepStrictEqual } from 'node:util'
import { isLosslessNumber } from 'lossless-json'
import { CorruptError, RejectedError } from '../common/errors.js'
import { type Field, type GeometryEncoding, type StructType, type Type, walkFields } from '../types/type.js'
import { parsePrimitiveJson, serializePrimitive } from './primitives.js'

export const GEOMETRY_TAG = 'havasu.geometry-encoding'

export interface FieldJson {
  id: number
  name: string
  required: boolean
  type: TypeJson
  doc?: string
  'initial-default'?: unknown
  [GEOMETRY_TAG]?: GeometryEncoding
}

export interface StructJson {
  type: 'struct'
  fields: FieldJson[]
}

export type TypeJson =
  | string
  | StructJson
  | { type: 'list'; 'element-id': number; element: TypeJson; 'element-required': boolean }
  | { type: 'map'; 'key-id': number; key: TypeJson; 'value-id': number; value: TypeJson; 'value-required': boolean }

export interface SchemaJson extends StructJson {
  'schema-id': number
}

/** The keys of a table's metadata that describe its schemas. */
export interface TableSchemas {
  'last-column-id': number
  schemas: SchemaJson[]
  'current-schema-id': number
}

export function parseTypeJson(json: TypeJson): Type {
  if (typeof json === 'string') return parsePrimitiveJson(json)
  if (json.type === 'struct') return { kind: 'struct', fields: json.fields.map(parseFieldJson) }
  if (json.type === 'list') {
    const { 'element-id': id, element: type, 'element-required': required } = json
    return { kind: 'list', element: parseFieldJson({ id, name: 'element', required, type }) }
  }
  return {
    kind: 'map',
    key: parseFieldJson({ id: json['key-id'], name: 'key', required: true, type: json.key }),
    value: parseFieldJson({ id: json['value-id'], name: 'value', required: json['value-required'], type: json.value }),
  }
}

function parseFieldJson(json: FieldJson): Field {
  const field: Field = { id: json.id, name: json.name, required: json.required, type: parseTypeJson(json.type) }
  const initial = json['initial-default']
  if (json.doc != null) field.doc = json.doc
  if (json[GEOMETRY_TAG]) field.geometry = json[GEOMETRY_TAG]
  if (initial != null) field.initialDefault = isLosslessNumber(initial) ? Number(initial.value) : initial
  return field
}

/** Serializes `type`, whose fields must have ids. Widens narrow types, and rejects those that Iceberg lacks. */
export function serializeType(type: Type): TypeJson {
  switch (type.kind) {
    case 'struct':
      return { type: 'struct', fields: type.fields.map(serializeField) }
    case 'list': {
      const { id, type: element, required } = serializeField(type.element)
      return { type: 'list', 'element-id': id, element, 'element-required': required }
    }
    case 'map': {
      const key = serializeField(type.key)
      const { id, type: value, required } = serializeField(type.value)
      return { type: 'map', 'key-id': key.id, key: key.type, 'value-id': id, value, 'value-required': required }
    }
    case 'union':
      throw new RejectedError('UNSUPPORTED_TYPE', 'Iceberg has no union type.')
    default:
      return serializePrimitive(type)
  }
}

function serializeField(field: Field): FieldJson {
  if (field.id === undefined) throw new Error(`Field ${field.name} has no id`)
  const json: FieldJson = { id: field.id, name: field.name, required: field.required, type: serializeType(field.type) }
  if (field.doc !== undefined) json.doc = field.doc
  if (field.geometry) json[GEOMETRY_TAG] = field.geometry
  if (field.initialDefault !== undefined) json['initial-default'] = field.initialDefault
  return json
}

export function serializeSchema(schema: StructType, schemaId: number): SchemaJson {
  return { type: 'struct', 'schema-id': schemaId, fields: schema.fields.map(serializeField) }
}

export function getCurrentSchemaJson(metadata: TableSchemas): SchemaJson {
  return metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id']) as SchemaJson
}

export function getCurrentSchema(metadata: TableSchemas): StructType {
  return getSchema(metadata, metadata['current-schema-id'])
}

export function getSchema(metadata: TableSchemas, schemaId: number): StructType {
  const json = metadata.schemas.find((schema) => schema['schema-id'] === schemaId)
  if (!json) throw new CorruptError('CORRUPT_METADATA', `The table has no schema ${schemaId}.`)
  return parseTypeJson(json) as StructType
}

/** Returns the path to `fieldId` in the current schema or, if it was dropped, in the latest one that had it. */
export function findField(metadata: TableSchemas, fieldId: number): Field[] | undefined {
  for (const json of [getCurrentSchemaJson(metadata), ...metadata.schemas.toReversed()]) {
    for (const { field, fieldPath } of walkFields(parseTypeJson(json))) if (field.id === fieldId) return fieldPath
  }
  return undefined
}

export function getLastFieldId(type: Type): number {
  let maxId = 0
  for (const { field } of walkFields(type)) maxId = Math.max(maxId, field.id ?? 0)
  return maxId
}

/**
 * Returns a copy of `type` in which every field without an id has a new one above `lastId` (a table's
 * `last-column-id`). Siblings are numbered before their children, as in Iceberg's own libraries.
 */
export function assignFieldIds<T extends Type>(type: T, lastId = 0): T {
  let maxId = Math.max(lastId, getLastFieldId(type))
  const assignSiblingIds = (fields: Field[]): Field[] =>
    fields
      .map((field) => ({ ...field, id: field.id ?? ++maxId }))
      .map((field) => ({ ...field, type: visit(field.type) }))
  const visit = (node: Type): Type => {
    if (node.kind === 'struct') return { ...node, fields: assignSiblingIds(node.fields) }
    if (node.kind === 'list') return { ...node, element: assignSiblingIds([node.element])[0] }
    if (node.kind !== 'map') return node
    const [key, value] = assignSiblingIds([node.key, node.value])
    return { ...node, key, value }
  }
  return visit(type) as T
}

/** Returns a copy of `json` with `transformField` applied to every struct field, at any depth. */
export function mapFieldsJson<T extends TypeJson>(json: T, transformField: (field: FieldJson) => FieldJson): T {
  const visit = (type: TypeJson): TypeJson => {
    if (typeof type === 'string') return type
    if (type.type === 'list') return { ...type, element: visit(type.element) }
    if (type.type === 'map') return { ...type, key: visit(type.key), value: visit(type.value) }
    return { ...type, fields: type.fields.map((field) => transformField({ ...field, type: visit(field.type) })) }
  }
  return visit(json) as T
}

/**
 * Makes `schema` the current one, unless it is already. Fields without an id get new ones. Existing fields keep their
 * other attributes: geometry tag, comment, defaults and unknown keys.
 */
export function setCurrentSchema<T extends TableSchemas>(metadata: T, schema: StructType): T {
  const current = getCurrentSchemaJson(metadata)
  const existingFields = new Map<number, FieldJson>()
  mapFieldsJson(current, (field) => existingFields.set(field.id, field) && field)
  const numbered = assignFieldIds(schema, metadata['last-column-id'])
  const { fields } = mapFieldsJson(serializeSchema(numbered, 0), (field) => {
    const { id, name, required, type } = field
    return { ...field, ...existingFields.get(id), name, required, type }
  })
  if (isDeepStrictEqual(parseTypeJson({ type: 'struct', fields }), parseTypeJson(current))) return metadata
  const schemaId = Math.max(...metadata.schemas.map((candidate) => candidate['schema-id'])) + 1
  return {
    ...metadata,
    'last-column-id': Math.max(metadata['last-column-id'], getLastFieldId(numbered)),
    schemas: [...metadata.schemas, { ...current, 'schema-id': schemaId, fields }],
    'current-schema-id': schemaId,
  }
}
