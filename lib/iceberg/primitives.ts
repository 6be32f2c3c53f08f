import { RejectedError } from '../common/errors.js'
import { DEFAULT_CRS } from '../geometry/crs.js'
import type { PrimitiveType } from '../types/type.js'

const TYPES_BY_NAME = new Map<string, PrimitiveType>([
  ['unknown', { kind: 'null' }],
  ['boolean', { kind: 'boolean' }],
  ['int', { kind: 'int', bits: 32, signed: true }],
  ['long', { kind: 'int', bits: 64, signed: true }],
  ['float', { kind: 'float', bits: 32 }],
  ['double', { kind: 'float', bits: 64 }],
  ['date', { kind: 'date' }],
  ['time', { kind: 'time', unit: 'us' }],
  ['timestamp', { kind: 'timestamp', unit: 'us', utc: false }],
  ['timestamptz', { kind: 'timestamp', unit: 'us', utc: true }],
  ['timestamp_ns', { kind: 'timestamp', unit: 'ns', utc: false }],
  ['timestamptz_ns', { kind: 'timestamp', unit: 'ns', utc: true }],
  ['string', { kind: 'string' }],
  ['uuid', { kind: 'uuid' }],
  ['binary', { kind: 'binary' }],
])

/** Parses the type name `text`. Keywords are case-insensitive: Havasu's own example has `BINARY`. */
export function parsePrimitiveJson(text: string): PrimitiveType {
  const named = TYPES_BY_NAME.get(text.toLowerCase())
  if (named) return { ...named }
  const decimal = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/i.exec(text)
  if (decimal) return { kind: 'decimal', precision: Number(decimal[1]), scale: Number(decimal[2]) }
  const fixed = /^fixed\[\s*(\d+)\s*\]$/i.exec(text)
  if (fixed) return { kind: 'fixed', length: Number(fixed[1]) }
  const spatial = /^(geometry|geography)(?:\((.*)\))?$/i.exec(text)
  if (!spatial) return { kind: 'other', name: text }
  // PyIceberg puts the parameters in quotes.
  const [crs, algorithm] = (spatial[2] ?? '').split(',').map((part) => part.trim().replace(/^'(.*)'$/, '$1'))
  const crsProperty = crs && crs.toUpperCase() !== DEFAULT_CRS ? { crs } : {}
  if (spatial[1].toLowerCase() === 'geometry') return { kind: 'geometry', ...crsProperty }
  return { kind: 'geography', ...crsProperty, ...(algorithm && { algorithm: algorithm.toLowerCase() }) }
}

/** Returns the narrowest Iceberg type that represents every value of `type`. Some exist only in v3. */
export function serializePrimitive(type: PrimitiveType): string {
  switch (type.kind) {
    case 'null':
      return 'unknown'
    case 'int':
      if (type.bits === 64) return type.signed ? 'long' : 'decimal(20, 0)'
      return type.bits === 32 && !type.signed ? 'long' : 'int'
    case 'float':
      return type.bits === 64 ? 'double' : 'float'
    case 'decimal':
      if (type.precision > 38)
        throw new RejectedError(
          'UNSUPPORTED_TYPE',
          `The decimal precision is ${type.precision}, but Iceberg allows at most 38 digits.`,
        )
      return `decimal(${type.precision}, ${type.scale})`
    case 'fixed':
      return `fixed[${type.length}]`
    case 'timestamp':
      return `timestamp${type.utc ? 'tz' : ''}${type.unit === 'ns' && !type.int96 ? '_ns' : ''}`
    case 'geometry':
      return type.crs ? `geometry(${type.crs})` : 'geometry'
    case 'geography':
      if (!type.crs && !type.algorithm) return 'geography'
      return `geography(${type.crs ?? DEFAULT_CRS}, ${type.algorithm?.toLowerCase() ?? 'spherical'})`
    case 'other':
      if (type.name !== 'variant') throw new RejectedError('UNSUPPORTED_TYPE', `Iceberg has no ${type.name} type.`)
      return type.name
    default:
      return type.kind
  }
}
