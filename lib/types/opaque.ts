import type { Field, StructType, Type } from './type.js'

/**
 * Returns whether the table schema leaves the Parquet layout of `type` to each data file. That holds for a `variant`
 * and for an empty struct, which is how Havasu declares a raster. The `havasu.raster-encoding` key is not consulted,
 * because external writers erase it.
 */
export function isOpaque(type: Type): boolean {
  return type.kind === 'struct' ? type.fields.length === 0 : type.kind === 'other' && type.name === 'variant'
}

function omitFromField(field: Field, shouldOmit: (type: Type) => boolean): Field[] {
  const { type } = field
  if (shouldOmit(type)) return []
  if (type.kind === 'struct') {
    const struct = omitFields(type, shouldOmit)
    return struct.fields.length > 0 ? [{ ...field, type: struct }] : []
  }
  if (type.kind === 'list') {
    return omitFromField(type.element, shouldOmit).map((element) => ({ ...field, type: { ...type, element } }))
  }
  if (type.kind !== 'map') return [field]
  const [key, value] = [type.key, type.value].flatMap((child) => omitFromField(child, shouldOmit))
  return value ? [{ ...field, type: { ...type, key, value } }] : []
}

/** Returns `schema` without the fields whose type `shouldOmit` accepts, and without the parents that this empties. */
export function omitFields(schema: StructType, shouldOmit: (type: Type) => boolean): StructType {
  return { ...schema, fields: schema.fields.flatMap((field) => omitFromField(field, shouldOmit)) }
}
