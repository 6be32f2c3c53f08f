import type { Field, Type } from './type.js'

/** Returns a copy of `type` with `mapField` applied to every field below it, children first. */
export function mapFields<T extends Type>(type: T, mapField: (field: Field) => Field): T {
  const visitField = (field: Field): Field => mapField({ ...field, type: mapFields(field.type, mapField) })
  if (type.kind === 'struct') return { ...type, fields: type.fields.map(visitField) }
  if (type.kind === 'list') return { ...type, element: visitField(type.element) }
  return type.kind === 'map' ? { ...type, key: visitField(type.key), value: visitField(type.value) } : type
}
