import { isDeepStrictEqual } from 'node:util'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getCurrentSchema, serializeType } from '../../../iceberg/schema.js'
import { isRemote } from '../../../storage/location.js'
import { type Field, formatFieldPath, type Type, walkFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import { isDerived } from '../schema/geometry-plan.js'
import { getIngestionSettings } from './settings.js'

const UNITS = { ms: 'milliseconds', us: 'microseconds', ns: 'nanoseconds' }

/** Describes the file's `type` if readers would misread it in a column of `tableType`. */
function findTypeIncompatibility(type: Type, tableType: Type): string | undefined {
  switch (type.kind) {
    case 'null':
      return "of Parquet's null type"
    case 'int':
      return type.signed ? undefined : `an unsigned ${type.bits}-bit integer`
    case 'float':
      // Trino fails to filter a float file in a double column.
      return isDeepStrictEqual(type, tableType) && type.bits !== 16 ? undefined : `a ${type.bits}-bit float`
    case 'time':
    case 'timestamp':
      if ('int96' in type) return 'an INT96 timestamp'
      return 'unit' in tableType && tableType.unit === type.unit ? undefined : `a ${type.kind} in ${UNITS[type.unit]}`
    case 'geometry':
    case 'geography':
      return tableType.kind === type.kind ? undefined : `of Parquet's native ${type.kind.toUpperCase()} type`
    default:
      return undefined
  }
}

/**
 * Returns why a conversion prevents an import in place. A converted column must already have the table's native type.
 */
function findRequiredConversion(matches: Map<Field, Field>, metadata: TableMetadata): string | undefined {
  const { conversions = [] } = getIngestionSettings(metadata)
  const derived = conversions.find(isDerived)
  if (derived)
    return `the table has a column computed from ${derived.sources.map((path) => path.join('.')).join(' and ')}`
  for (const [fileField, tableField] of matches) {
    if (!conversions.some(({ fieldId }) => fieldId === tableField.id)) continue
    const isNative = tableField.type.kind === 'geometry' || tableField.type.kind === 'geography'
    if (!isNative) return `column ${fileField.name} is converted to binary geometry`
    if (!isDeepStrictEqual(fileField.type, tableField.type))
      return `column ${fileField.name} is not of the type ${serializeType(tableField.type)}`
  }
  return undefined
}

function findFieldIdIncompatibility(
  signature: FooterSignature,
  matches: Map<Field, Field>,
  metadata: TableMetadata,
): string | undefined {
  const fields = [...walkFields(signature.schema)]
  if (fields.every(({ field }) => field.id === undefined)) return undefined
  for (const { field, fieldPath } of fields) {
    const column = formatFieldPath(fieldPath)
    if (field.id === undefined) return `it has Parquet field ids, but none on column ${column}`
    const tableField = matches.get(field)
    const hasId = `column ${column} has the Parquet field id ${field.id}`
    if (tableField && tableField.id !== field.id) return `${hasId}, but is field ${tableField.id} of the table`
    // The table has dropped this column.
    const other =
      !tableField && [...walkFields(getCurrentSchema(metadata))].find((entry) => entry.field.id === field.id)
    if (other) return `${hasId}, which is that of the table's ${formatFieldPath(other.fieldPath)}`
  }
  return undefined
}

/**
 * Returns why Iceberg Java, PyIceberg, DuckDB or Trino would misread files with `signature` as part of the table, or
 * undefined. `matches` has the table field of each file field.
 */
export function findSchemaIncompatibility(
  signature: FooterSignature,
  matches: Map<Field, Field>,
  metadata: TableMetadata,
): string | undefined {
  const converted = findRequiredConversion(matches, metadata)
  if (converted) return converted
  for (const { fieldPath, type } of signature.leaves) {
    const incompatibility = findTypeIncompatibility(type, matches.get(fieldPath[fieldPath.length - 1])?.type ?? type)
    if (incompatibility) return `column ${formatFieldPath(fieldPath)} is ${incompatibility}`
  }
  return signature.incompatibility ?? findFieldIdIncompatibility(signature, matches, metadata)
}

/** Returns why readers cannot open `location`. They parse an S3 location as a URL, and truncate it at `?` or `#`. */
export function findLocationIncompatibility(location: string): string | undefined {
  const match = /[?#]/.exec(location)
  return match && isRemote(location) ? `its key has a ${match[0]} in it` : undefined
}
