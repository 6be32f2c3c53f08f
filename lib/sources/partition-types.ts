import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { parseGlueType } from '../types/glue.js'
import { parseScalar } from '../types/parse-scalar.js'
import { getChildFields, type Type } from '../types/type.js'
import type { Listing } from './source.js'

/** What older DuckDB, Iceberg, Hive, pandas and Python write for a null. In a text key, each may be a real value. */
const NULL_SPELLING = /^(null|none|nan|nat|<na>|\\n|)$/i

/** The types that a key can be inferred to have, each with the only spelling that its values print as. */
const INFERABLE_TYPES: [Type, RegExp][] = [
  [{ kind: 'int', bits: 64, signed: true }, /^(0|-?[1-9]\d*)$/],
  [{ kind: 'date' }, /^\d{4}-\d\d-\d\d$/],
]

export const isNullSpelling = (text: string): boolean => NULL_SPELLING.test(text)

/** Returns `bigint` or `date` if every non-null one of `values` round-trips through that type, and one exists. */
export function inferPartitionType(values: (string | null)[]): Type | undefined {
  const texts = values.filter((text): text is string => text !== null && !isNullSpelling(text))
  if (texts.length === 0) return undefined
  return INFERABLE_TYPES.find(([type, pattern]) =>
    texts.every((text) => pattern.test(text) && parseScalar(type, text) !== undefined),
  )?.[0]
}

/**
 * Returns `listing` with the keys that `partitionTypes` names, in any case, set to those types. Throws `RejectedError`
 * for a type that is not primitive, and for a key that a listing with files lacks.
 */
export function applyPartitionTypes(listing: Listing, partitionTypes: Record<string, string> = {}): Listing {
  const partitionKeys = [...listing.partitionKeys]
  for (const [name, text] of listing.files.length > 0 ? Object.entries(partitionTypes) : []) {
    const index = partitionKeys.findIndex((key) => key.name.toLowerCase() === name.toLowerCase())
    const type = parseGlueType(text)
    const option = referToOption('partitionTypes')
    if (index < 0) {
      const names = partitionKeys.map((key) => key.name).join(', ') || 'none'
      throw new RejectedError(
        'INVALID_OPTION',
        buildMessage`${option} names ${name}, but the partition keys are: ${names}.`,
      )
    }
    if (getChildFields(type).length > 0 || type.kind === 'null' || type.kind === 'other')
      throw new RejectedError(
        'INVALID_OPTION',
        buildMessage`${option} needs a primitive type for ${name}, got ${text}.`,
      )
    partitionKeys[index] = { name: partitionKeys[index].name, type, typeOrigin: 'option' }
  }
  return { ...listing, partitionKeys }
}
