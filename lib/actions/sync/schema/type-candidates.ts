import { isNumericType } from '../../../types/cast-scalar.js'
import type { PrimitiveType } from '../../../types/type.js'
import { MAX_DECIMAL_PRECISION } from './schema-merge.js'

const INT_DIGITS = 10
const LONG_DIGITS = 19

/** A table type, and the number of rows whose files have it. */
export interface WeightedType {
  type: PrimitiveType
  rowCount: number
}

/** Returns `type`, and then the widest type to which Iceberg can promote it without a rewrite. */
export function listPromotions(type: PrimitiveType): PrimitiveType[] {
  if ((type.kind === 'int' || type.kind === 'float') && type.bits < 64) return [type, { ...type, bits: 64 }]
  return type.kind === 'decimal' && type.precision < MAX_DECIMAL_PRECISION
    ? [type, { ...type, precision: MAX_DECIMAL_PRECISION }]
    : [type]
}

/** Returns the decimal with the largest scale and number of integer digits of `types`, as far as Iceberg allows. */
function computeCommonDecimal(types: PrimitiveType[]): PrimitiveType {
  const scale = Math.max(...types.map((type) => ('scale' in type ? type.scale : 0)))
  const integerDigits = types.map((type) =>
    'scale' in type ? type.precision - type.scale : 'bits' in type && type.bits === 64 ? LONG_DIGITS : INT_DIGITS,
  )
  return { kind: 'decimal', precision: Math.min(Math.max(...integerDigits) + scale, MAX_DECIMAL_PRECISION), scale }
}

function listSpecificCandidates(weightedTypes: WeightedType[]): PrimitiveType[] {
  const types = weightedTypes.map(({ type }) => type)
  if (types.every(({ kind }) => kind === 'binary' || kind === 'fixed')) return [{ kind: 'binary' }]
  if (types.every(({ kind }) => kind === 'date' || kind === 'timestamp'))
    return types.filter(({ kind }) => kind === 'timestamp')
  if (!types.every(isNumericType)) return []
  if (!types.some(({ kind }) => kind === 'float')) return [computeCommonDecimal(types)]
  const isFloat = ({ type }: WeightedType): number => Number(type.kind === 'float')
  // The type of most rows comes first, since their files can then stay in place.
  return weightedTypes
    .toSorted((a, b) => b.rowCount - a.rowCount || isFloat(b) - isFloat(a))
    .flatMap(({ type }) => listPromotions(type))
}

/** Returns the types to try for a column whose files have `types`, best first. The last can hold every value. */
export function listCandidateTypes(types: WeightedType[]): PrimitiveType[] {
  return [...listSpecificCandidates(types), { kind: 'string' }, { kind: 'binary' }]
}
