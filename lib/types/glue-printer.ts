import { RejectedError } from '../common/errors.js'
import type { Field, PrimitiveType, Type } from './type.js'

const INT_NAMES = { 8: 'tinyint', 16: 'smallint', 32: 'int', 64: 'bigint' } as const

/**
 * Returns `type` as canonical Glue: lower case, without spaces. A type that Glue lacks becomes the nearest wider one.
 */
export function printGlueType(type: Type): string {
  return printType(type, printGluePrimitive)
}

/** Returns `type` for messages and `inspect`: Glue's notation, plus time units, time zones and signedness. */
export function formatType(type: Type): string {
  return printType(type, printExactPrimitive)
}

/** Returns the error for a `type` that the format `target` lacks. `path` is the path of its field. */
export function createUnsupportedTypeError(target: string, type: Type, path: string[]): RejectedError {
  const problem = `${target} has no type for ${formatType(type)}`
  if (path.length === 0) return new RejectedError('UNSUPPORTED_TYPE', `${problem}.`)
  const column = path.join('.')
  return new RejectedError('UNSUPPORTED_TYPE', `${problem} (at ${column}).`, { column })
}

function printType(type: Type, printPrimitive: (type: PrimitiveType) => string): string {
  const printChild = (field: Field): string => printType(field.type, printPrimitive)
  switch (type.kind) {
    case 'struct':
      return `struct<${type.fields.map((field) => `${printFieldName(field.name)}:${printChild(field)}`).join(',')}>`
    case 'list':
      return `${type.distinct ? 'set' : 'array'}<${printChild(type.element)}>`
    case 'map':
      return `map<${printChild(type.key)},${printChild(type.value)}>`
    case 'union':
      return `uniontype<${type.members.map((member) => printType(member, printPrimitive)).join(',')}>`
    default:
      return printPrimitive(type)
  }
}

/** Returns `name`, quoted only if it would not parse back, because Glue stores names unquoted. */
function printFieldName(name: string): string {
  return /^$|^[\s:]|\s$|[,<>`]|:.*\(|^\.\.\./s.test(name) ? `\`${name.replaceAll('`', '``')}\`` : name
}

function printGluePrimitive(type: PrimitiveType): string {
  switch (type.kind) {
    case 'int':
      if (type.signed) return INT_NAMES[type.bits]
      return type.bits === 64 ? 'decimal(20,0)' : INT_NAMES[(2 * type.bits) as 16 | 32 | 64]
    case 'float':
      return type.bits === 64 ? 'double' : 'float'
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`
    case 'string':
      return type.sized ? `${type.sized.as}(${type.sized.length})` : 'string'
    case 'fixed':
      return 'binary'
    case 'uuid':
    case 'time':
      return 'string'
    case 'timestamp':
      if (type.utc) return `timestamp${type.unit === 'ns' ? '(9)' : ''} with local time zone`
      return type.unit === 'ns' && !type.int96 ? 'timestamp_ns' : 'timestamp'
    case 'geometry':
    case 'geography':
      return printSpatialType(type, (crs) => crs)
    case 'null':
      return 'void'
    case 'other':
      return type.name
    default:
      return type.kind
  }
}

function printExactPrimitive(type: PrimitiveType): string {
  switch (type.kind) {
    case 'int':
      return type.signed ? INT_NAMES[type.bits] : `uint${type.bits}`
    case 'float':
      return type.bits === 16 ? 'float16' : printGluePrimitive(type)
    case 'fixed':
      return `fixed(${type.length})`
    case 'uuid':
      return 'uuid'
    case 'time':
      return type.unit === 'us' ? 'time' : `time_${type.unit}`
    case 'timestamp':
      if (type.int96) return 'timestamp_int96'
      return `timestamp${type.utc ? 'tz' : ''}${type.unit === 'us' ? '' : `_${type.unit}`}`
    case 'geometry':
    case 'geography':
      // An inline CRS definition is kilobytes long.
      return printSpatialType(type, (crs) => (crs.length > 40 ? '...' : crs))
    default:
      return printGluePrimitive(type)
  }
}

function printSpatialType(
  type: PrimitiveType & { kind: 'geometry' | 'geography' },
  printCrs: (crs: string) => string,
): string {
  const algorithm = type.kind === 'geography' ? type.algorithm : undefined
  if (algorithm) return `${type.kind}(${printCrs(type.crs ?? 'OGC:CRS84')},${algorithm})`
  return type.crs ? `${type.kind}(${printCrs(type.crs)})` : type.kind
}
