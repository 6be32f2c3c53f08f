import { CorruptError, getErrorMessage } from '../common/errors.js'
import { getChildFields, type Type } from '../types/type.js'
import { setProperties, type TableMetadata } from './metadata.js'

const PROPERTY = 'schema.name-mapping.default'

export interface MappedField {
  'field-id'?: number
  names: string[]
  fields?: NameMapping
}

/** Gives field ids to the columns of files that carry none. */
export type NameMapping = MappedField[]

export function getNameMapping(metadata: TableMetadata): NameMapping | undefined {
  const text = metadata.properties[PROPERTY]
  try {
    return text === undefined ? undefined : JSON.parse(text)
  } catch (error) {
    throw new CorruptError('INVALID_PROPERTY', `The table property ${PROPERTY} is not JSON: ${getErrorMessage(error)}`)
  }
}

export function setNameMapping(metadata: TableMetadata, mapping: NameMapping): TableMetadata {
  return setProperties(metadata, { [PROPERTY]: JSON.stringify(mapping) })
}

/**
 * Maps every field of `schema` by its name and by its `aliases` (by field id), on top of `previous`.
 * A name stays with the field that `previous` gave it to, since old files are still read by it.
 */
export function buildNameMapping(
  schema: Type,
  aliases: Map<number, Iterable<string>> = new Map(),
  previous: NameMapping = [],
): NameMapping {
  const assignedNames = new Set(previous.flatMap((mapped) => mapped.names))
  const byId = new Map(previous.map((mapped) => [mapped['field-id'], mapped]))
  const mapping = getChildFields(schema).map((field): MappedField => {
    const id = field.id as number
    const previousField = byId.get(id)
    const addedNames = [...new Set([field.name, ...(aliases.get(id) ?? [])])].filter((name) => !assignedNames.has(name))
    const fields = buildNameMapping(field.type, aliases, previousField?.fields)
    return {
      'field-id': id,
      names: [...(previousField?.names ?? []), ...addedNames],
      ...(fields.length > 0 && { fields }),
    }
  })
  const mappedIds = new Set(mapping.map((mapped) => mapped['field-id']))
  return [...mapping, ...previous.filter((mapped) => !mappedIds.has(mapped['field-id']))]
}
