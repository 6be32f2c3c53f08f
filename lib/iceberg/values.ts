import { CorruptError } from '../common/errors.js'
import { parseScalar } from '../types/parse-scalar.js'
import type { Scalar, Type } from '../types/type.js'

/** Parses `json`, an `initial-default` or `write-default` in Iceberg's JSON single-value form, as `type`. */
export function parseScalarJson(type: Type, json: unknown): Scalar | null {
  if (json == null) return null
  const value = parseScalar(type, Object.is(json, -0) ? '-0' : String(json))
  if (value === undefined)
    throw new CorruptError('CORRUPT_METADATA', `The table's schema has the invalid ${type.kind} default ${json}.`)
  return value
}
