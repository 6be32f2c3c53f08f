import { ConvertedTypes } from 'hyparquet/src/constants.js'
import type { Field, PrimitiveType, StoredGroup, TimeUnit } from '../types/type.js'
import type { PhysicalType } from './schema.js'
import { binary, bool, child, i8, i32, listRawFields, type RawStruct, struct, type ThriftStruct } from './thrift.js'
import {
  LOGICAL_TYPES,
  OPTIONAL,
  REQUIRED,
  type SchemaElement,
  setElementIdentity,
  TIME_UNITS,
} from './thrift-structs.js'

const EDGE_ALGORITHMS = ['spherical', 'vincenty', 'thomas', 'andoyer', 'karney']

/** Returns the name of an element's logical type or else its converted type. `UNRECOGNISED` is a newer logical type. */
export function getAnnotationName({ logicalType, convertedType }: SchemaElement): string | undefined {
  const converted = convertedType === undefined ? undefined : ConvertedTypes[convertedType]
  return logicalType?.name ?? (converted === 'UTF8' ? 'STRING' : converted) ?? (logicalType && 'UNRECOGNISED')
}

function getUnannotatedType(physical: PhysicalType, length: number): PrimitiveType {
  if (physical === 'BOOLEAN') return { kind: 'boolean' }
  if (physical === 'INT32' || physical === 'INT64')
    return { kind: 'int', bits: physical === 'INT32' ? 32 : 64, signed: true }
  if (physical === 'INT96') return { kind: 'timestamp', unit: 'ns', utc: true, int96: true }
  if (physical === 'FLOAT' || physical === 'DOUBLE') return { kind: 'float', bits: physical === 'FLOAT' ? 32 : 64 }
  return physical === 'BYTE_ARRAY' ? { kind: 'binary' } : { kind: 'fixed', length }
}

export function parsePrimitiveType(element: SchemaElement, physical: PhysicalType): PrimitiveType {
  const annotation = getAnnotationName(element) ?? ''
  const logical = element.logicalType ?? {}
  const crs = logical.crs ? { crs: logical.crs } : {}
  const unit = logical.unit as TimeUnit
  const integer = /^(U?)INT_(\d+)$/.exec(annotation)
  if (integer) return { kind: 'int', bits: Number(integer[2]) as 8, signed: !integer[1] }
  switch (annotation) {
    case 'STRING':
    case 'ENUM':
    case 'JSON':
      return { kind: 'string' }
    case 'DECIMAL':
      return {
        kind: 'decimal',
        precision: (logical.precision ?? element.precision) as number,
        scale: logical.scale ?? element.scale,
      }
    case 'DATE':
      return { kind: 'date' }
    case 'TIME':
      return { kind: 'time', unit }
    case 'TIME_MILLIS':
    case 'TIME_MICROS':
      return { kind: 'time', unit: annotation === 'TIME_MILLIS' ? 'ms' : 'us' }
    case 'TIMESTAMP':
      return { kind: 'timestamp', unit, utc: logical.isAdjustedToUtc as boolean }
    case 'TIMESTAMP_MILLIS':
    case 'TIMESTAMP_MICROS':
      return { kind: 'timestamp', unit: annotation === 'TIMESTAMP_MILLIS' ? 'ms' : 'us', utc: true }
    case 'INTEGER':
      return { kind: 'int', bits: logical.bitWidth as 8, signed: logical.isSigned as boolean }
    case 'UNKNOWN':
      return { kind: 'null' }
    case 'UUID':
      return { kind: 'uuid' }
    case 'FLOAT16':
      return { kind: 'float', bits: 16 }
    case 'INTERVAL':
      return { kind: 'other', name: 'interval' }
    case 'GEOMETRY':
      return { kind: 'geometry', ...crs }
    case 'GEOGRAPHY':
      return { kind: 'geography', ...crs, algorithm: EDGE_ALGORITHMS[logical.algorithm ?? 0] }
    default:
      return getUnannotatedType(physical, element.typeLength)
  }
}

export interface Annotation {
  logical?: ThriftStruct
  converted?: number
}

export function createAnnotation(logical: string, converted = '', details = struct()): Annotation {
  const convertedType = (ConvertedTypes as string[]).indexOf(converted)
  return {
    logical: struct(child(LOGICAL_TYPES.indexOf(logical), details)),
    converted: convertedType < 0 ? undefined : convertedType,
  }
}

/** Returns the annotation to write for `type`, with the converted type that older readers need. */
export function getTypeAnnotation(type: PrimitiveType): Annotation {
  switch (type.kind) {
    case 'string':
      return createAnnotation('STRING', 'UTF8')
    case 'decimal':
      return createAnnotation('DECIMAL', 'DECIMAL', struct(i32(1, type.scale), i32(2, type.precision)))
    case 'date':
      return createAnnotation('DATE', 'DATE')
    case 'time':
    case 'timestamp': {
      if (type.kind === 'timestamp' && type.int96) return {}
      const name = type.kind.toUpperCase()
      const unit = struct(child(TIME_UNITS.indexOf(type.unit) + 1, struct()))
      const converted = { ms: `${name}_MILLIS`, us: `${name}_MICROS`, ns: '' }[type.unit]
      return createAnnotation(name, converted, struct(bool(1, type.kind === 'timestamp' && type.utc), child(2, unit)))
    }
    case 'int':
      if (type.signed && type.bits >= 32) return {}
      return createAnnotation(
        'INTEGER',
        `${type.signed ? '' : 'U'}INT_${type.bits}`,
        struct(i8(1, type.bits), bool(2, type.signed)),
      )
    case 'float':
      return type.bits === 16 ? createAnnotation('FLOAT16') : {}
    case 'uuid':
      return createAnnotation('UUID')
    case 'null':
      return createAnnotation('UNKNOWN')
    case 'geometry':
      return createAnnotation('GEOMETRY', '', struct(binary(1, type.crs)))
    case 'geography': {
      const algorithm = EDGE_ALGORITHMS.indexOf(type.algorithm?.toLowerCase() ?? 'spherical')
      return createAnnotation('GEOGRAPHY', '', struct(binary(1, type.crs), i32(2, algorithm)))
    }
    default:
      return {}
  }
}

/** Encodes a struct that has the form of `StoredGroup.elements`. `parentName` is the LogicalType member that it is. */
function encodeStoredStruct(raw: RawStruct, parentName = ''): ThriftStruct {
  return struct(
    ...listRawFields(raw).map(({ id, value }) => {
      if (typeof value === 'boolean') return bool(id, value)
      if (typeof value === 'string') return binary(id, value)
      if (typeof value === 'object') return child(id, encodeStoredStruct(value as RawStruct, LOGICAL_TYPES[id]))
      // The bit width and the specification version are the only integers of a schema element that are not i32.
      return parentName === 'INTEGER' || parentName === 'VARIANT' ? i8(id, value as number) : i32(id, value as number)
    }),
  )
}

/** Returns the schema elements of `field`, with the annotations, repetitions and inner field ids of `stored`. */
export function encodeStoredGroup(field: Field, stored: StoredGroup): ThriftStruct[] {
  const [root, ...descendants]: RawStruct[] = JSON.parse(stored.elements)
  const group = setElementIdentity(root, {
    repetition: field.required ? REQUIRED : OPTIONAL,
    name: field.name,
    fieldId: field.id,
  })
  return [group, ...descendants].map((element) => encodeStoredStruct(element))
}
