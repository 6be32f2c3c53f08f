import { decodeScalars, encodeScalars } from '../parquet/scalars.js'
import { buildLeaves } from '../parquet/schema.js'
import { FRACTION_DIGITS, type Scalar, type Type } from '../types/type.js'
import type { Term } from './bound-tree.js'

const DOUBLE: Type = { kind: 'float', bits: 64 }
/** Holds any integer, decimal or time at any scale that Iceberg allows. */
const WIDE_INTEGER: Type = { kind: 'decimal', precision: 76, scale: 0 }
const SECONDS_PER_DAY = 86_400n

/** Returns the term whose values, of `type`, are those of `term` after `convert`. */
export function convertTerm(term: Term, type: Type, convert: (value: Scalar) => Scalar): Term {
  const [storedType] = buildLeaves({ kind: 'struct', fields: [{ name: term.name, type, required: true }] })
  return {
    ...term,
    type,
    storedType,
    read(columns) {
      const column = term.read(columns)
      return {
        ...column,
        values: encodeScalars(decodeScalars(column.values, term.storedType).map(convert), storedType),
      }
    },
  }
}

/** Returns a name that is equal for two types exactly when their values can be compared. */
function getFamily({ kind }: Type): string {
  if (kind === 'int' || kind === 'float' || kind === 'decimal') return 'number'
  return kind === 'date' ? 'timestamp' : kind === 'fixed' ? 'binary' : kind
}

function getScale(type: Type): number {
  return type.kind === 'decimal' ? type.scale : 'unit' in type ? FRACTION_DIGITS[type.unit] : 0
}

/** Returns `terms`, converted to a common type, or undefined if they have none. */
export function unifyTerms(terms: [Term, Term]): [Term, Term] | undefined {
  const [left, right] = terms
  const family = getFamily(left.type)
  if (family !== getFamily(right.type)) return undefined
  const isScaled = ['number', 'timestamp', 'time'].includes(family)
  if (!isScaled || JSON.stringify(left.type) === JSON.stringify(right.type)) return terms
  const hasFloat = terms.some(({ type }) => type.kind === 'float')
  const maxScale = Math.max(getScale(left.type), getScale(right.type))
  return terms.map((term) => {
    const scale = getScale(term.type)
    if (hasFloat) return convertTerm(term, DOUBLE, (value) => Number(scale === 0 ? value : `${value}e-${scale}`))
    const factor = 10n ** BigInt(maxScale - scale) * (term.type.kind === 'date' ? SECONDS_PER_DAY : 1n)
    return convertTerm(term, WIDE_INTEGER, (value) => BigInt(value as number | bigint) * factor)
  }) as [Term, Term]
}
