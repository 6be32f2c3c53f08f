import { RejectedError } from '../common/errors.js'
import { type Field, formatFieldPath, getChildFields, type PrimitiveType, type StructType } from '../types/type.js'

export const PHYSICAL_TYPES = [
  'BOOLEAN',
  'INT32',
  'INT64',
  'INT96',
  'FLOAT',
  'DOUBLE',
  'BYTE_ARRAY',
  'FIXED_LEN_BYTE_ARRAY',
] as const

export type PhysicalType = (typeof PHYSICAL_TYPES)[number]

/** A primitive field as Parquet stores it. */
export interface Leaf {
  /** The position of its chunk in each row group. */
  index: number
  /** The fields from the top level down to this one. */
  fieldPath: Field[]
  /** The names in the file, with the wrapper groups of lists and maps. */
  path: string[]
  type: PrimitiveType
  physical: PhysicalType
  /** Bytes per value, or 0 for byte arrays. */
  width: number
  /** The logical or converted type's name in parquet.thrift, such as `STRING`, `ENUM` or `JSON`. */
  annotation?: string
  maxDef: number
  maxRep: number
  /** Per field of `fieldPath`, the definition level from which it is not null. One more means a list or map has items. */
  defined: number[]
}

export function getPhysicalWidth(physical: PhysicalType, fixedLength: number): number {
  return [1, 4, 8, 12, 4, 8, 0, fixedLength][PHYSICAL_TYPES.indexOf(physical)]
}

export function getLeafField(leaf: Pick<Leaf, 'fieldPath'>): Field {
  return leaf.fieldPath[leaf.fieldPath.length - 1]
}

/** Returns whether `leaf` lies inside an opaque field. Its field id is then not an id of the table. */
export function isOpaqueLeaf(leaf: Pick<Leaf, 'fieldPath'>): boolean {
  return leaf.fieldPath.some((field) => field.stored)
}

export function isRepeating(field: Field): boolean {
  return field.type.kind === 'list' || field.type.kind === 'map'
}

/** Returns the standard name of the repeated group below the list or map `field`. */
export function getWrapperName(field: Field): string {
  return field.type.kind === 'list' ? 'list' : 'key_value'
}

/** Returns the physical type and fixed length that the Iceberg spec assigns to `type`. */
function getPhysicalType(type: PrimitiveType): [PhysicalType, number?] | undefined {
  switch (type.kind) {
    case 'boolean':
      return ['BOOLEAN']
    case 'date':
    case 'null':
      return ['INT32']
    case 'int':
      return [type.bits === 64 ? 'INT64' : 'INT32']
    case 'float':
      return type.bits === 16 ? ['FIXED_LEN_BYTE_ARRAY', 2] : [type.bits === 32 ? 'FLOAT' : 'DOUBLE']
    case 'decimal':
      if (type.precision <= 18) return [type.precision <= 9 ? 'INT32' : 'INT64']
      return ['FIXED_LEN_BYTE_ARRAY', Math.ceil((type.precision * Math.log2(10) + 1) / 8)]
    case 'time':
      return [type.unit === 'ms' ? 'INT32' : 'INT64']
    case 'timestamp':
      return [type.int96 ? 'INT96' : 'INT64']
    case 'uuid':
      return ['FIXED_LEN_BYTE_ARRAY', 16]
    case 'fixed':
      return ['FIXED_LEN_BYTE_ARRAY', type.length]
    case 'other':
      return undefined
    default:
      return ['BYTE_ARRAY']
  }
}

/**
 * Returns the leaves to write for `schema`: three-level lists and maps, and the Iceberg spec's physical types. A field
 * with `stored` keeps its file's layout. Throws `RejectedError` for a type that Parquet cannot store.
 */
export function buildLeaves(schema: StructType): Leaf[] {
  const leaves: Leaf[] = []
  const visit = (field: Field, parent: Pick<Leaf, 'fieldPath' | 'path' | 'defined' | 'maxDef' | 'maxRep'>): void => {
    const maxDef = parent.maxDef + (field.required ? 0 : 1)
    const position = {
      fieldPath: [...parent.fieldPath, field],
      path: [...parent.path, field.name],
      defined: [...parent.defined, maxDef],
      maxDef,
      maxRep: parent.maxRep,
    }
    const { type } = field
    if (type.kind === 'struct' || type.kind === 'list' || type.kind === 'map') {
      const childPosition = isRepeating(field)
        ? {
            ...position,
            path: [...position.path, getWrapperName(field)],
            maxDef: maxDef + 1,
            maxRep: position.maxRep + 1,
          }
        : position
      const firstLeaf = leaves.length
      for (const childField of getChildFields(type)) visit(childField, childPosition)
      if (leaves.length === firstLeaf) {
        const column = formatFieldPath(position.fieldPath)
        throw new RejectedError(
          'UNSUPPORTED_TYPE',
          `Column ${column} is a raster or an empty struct, whose values geoberg cannot read or write.`,
          { column },
        )
      }
      field.stored?.leaves.forEach(({ path, physical, width }, index) => {
        Object.assign(leaves[firstLeaf + index], { path: [...position.path, ...path], physical, width })
      })
      return
    }
    const storage = type.kind === 'union' ? undefined : getPhysicalType(type)
    if (!storage || type.kind === 'union') {
      const name = type.kind === 'other' ? type.name : type.kind
      const column = formatFieldPath(position.fieldPath)
      throw new RejectedError(
        'UNSUPPORTED_TYPE',
        `Column ${column} has the type ${name}, which geoberg cannot read or write.`,
        { column },
      )
    }
    leaves.push({
      ...position,
      index: leaves.length,
      type,
      physical: storage[0],
      width: getPhysicalWidth(storage[0], storage[1] ?? 0),
    })
  }
  for (const field of schema.fields) visit(field, { fieldPath: [], path: [], defined: [], maxDef: 0, maxRep: 0 })
  return leaves
}
