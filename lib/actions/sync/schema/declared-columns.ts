import type { Listing } from '../../../sources/source.js'
import { formatType } from '../../../types/glue-printer.js'
import { getChildFields, type StructType, type Type } from '../../../types/type.js'
import { findFieldByPath } from './schema-merge.js'

/** The Glue kind for each kind that Glue lacks. Glue types also omit units, time zones and narrow integers. */
const GLUE_KINDS: Partial<Record<Type['kind'], Type['kind']>> = {
  fixed: 'binary',
  uuid: 'binary',
  geometry: 'binary',
  geography: 'binary',
}

function isSameGlueType(declared: Type, actual: Type): boolean {
  if (declared.kind !== (GLUE_KINDS[actual.kind] ?? actual.kind)) return false
  if ('bits' in declared && 'bits' in actual) return (declared.bits === 64) === (actual.bits === 64)
  if (declared.kind === 'decimal') return formatType(declared) === formatType(actual)
  const children = new Map(getChildFields(actual).map(({ name, type }) => [name.toLowerCase(), type]))
  return getChildFields(declared).every(({ name, type }) => {
    const child = children.get(name.toLowerCase())
    return child !== undefined && isSameGlueType(type, child)
  })
}

/** Returns a warning for each `declared` column that differs from `schema`, which comes from the footers. */
export function compareDeclaredColumns(
  declared: NonNullable<Listing['declaredColumns']>,
  schema: StructType,
): string[] {
  return declared.flatMap(({ name, type }) => {
    const actual = findFieldByPath(schema, [], [name])?.type
    if (!actual) return [`Glue lists a column ${name} that no file has. The target table omits it.`]
    if (isSameGlueType(type, actual)) return []
    return [
      `Glue says that column ${name} is ${formatType(type)}. The target table uses the type in the files, ${formatType(actual)}.`,
    ]
  })
}
