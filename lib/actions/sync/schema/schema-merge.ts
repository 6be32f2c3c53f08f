import { getErrorText, RejectedError } from '../../../common/errors.js'
import { buildMessage, joinTexts, type MessageText, referToJob, referToOption } from '../../../common/message.js'
import type { FormatVersion } from '../../../iceberg/metadata.js'
import type { NameMapping } from '../../../iceberg/name-mapping.js'
import { parsePrimitiveJson, serializePrimitive } from '../../../iceberg/primitives.js'
import { isInterval } from '../../../types/cast-scalar.js'
import { formatType } from '../../../types/glue-printer.js'
import {
  type Field,
  formatFieldPath,
  getChildFields,
  type StructType,
  type Type,
  walkFields,
} from '../../../types/type.js'

/**
 * The limit on file field ids that the table adopts. It leaves room for generated columns below Iceberg's reserved
 * ids.
 */
const MAX_ADOPTED_ID = 1e9

export const MAX_DECIMAL_PRECISION = 38

/** Returns the suggested fix for files that contradict an existing column of `table`. */
export function suggestRebuild(table: string): MessageText {
  return buildMessage`If the whole source has been regenerated, run ${referToJob('sync', { table, rebuild: true })}.`
}

/** Returns the type that a table of `version` uses for a file's `type`, without the children of a nested type. */
export function toTableType(type: Type, version: FormatVersion): Type {
  const createChild = (name: string): Field => ({ name, required: name === 'key', type: { kind: 'null' } })
  switch (type.kind) {
    case 'struct':
      return { kind: 'struct', fields: [] }
    case 'list':
      return { kind: 'list', element: createChild('element') }
    case 'map':
      return { kind: 'map', key: createChild('key'), value: createChild('value') }
    case 'union':
      throw new RejectedError('UNSUPPORTED_TYPE', 'Iceberg has no union type.')
    case 'geometry':
    case 'geography':
      return version < 3 ? { kind: 'binary' } : type
    case 'timestamp':
      return { kind: 'timestamp', unit: version > 2 && type.unit === 'ns' && !type.int96 ? 'ns' : 'us', utc: type.utc }
    default:
      return isInterval(type) ? { kind: 'string' } : parsePrimitiveJson(serializePrimitive(type))
  }
}

/** Returns `toTableType` of a file's `type`, with nanoseconds only after a cast, since Wherobots cannot read them. */
function inferTableType(type: Type, version: FormatVersion): Type {
  return toTableType(type.kind === 'timestamp' && !type.isCast ? { ...type, unit: 'us' } : type, version)
}

/** Returns the type that holds both types, if Iceberg can promote a column to it. An existing column keeps its unit. */
function widenType(tableType: Type, fileType: Type, isExisting: boolean): Type | undefined {
  if (tableType.kind === 'null' || fileType.kind === 'null') return tableType.kind === 'null' ? fileType : tableType
  if (tableType.kind !== fileType.kind) return undefined
  if ('bits' in tableType && 'bits' in fileType) return tableType.bits >= fileType.bits ? tableType : fileType
  if (tableType.kind === 'decimal' && fileType.kind === 'decimal') {
    return tableType.scale !== fileType.scale
      ? undefined
      : tableType.precision >= fileType.precision
        ? tableType
        : fileType
  }
  if (tableType.kind === 'timestamp' && fileType.kind === 'timestamp') {
    return tableType.utc !== fileType.utc ? undefined : isExisting || tableType.unit === 'ns' ? tableType : fileType
  }
  return tableType.kind === 'fixed' && fileType.kind === 'fixed' && tableType.length !== fileType.length
    ? undefined
    : tableType
}

/** Returns whether an existing column of `tableType` holds values of `fileType`. Children are not compared. */
export function canHoldType(tableType: Type, fileType: Type, version: FormatVersion): boolean {
  if ('int96' in fileType) return tableType.kind === 'timestamp'
  const mappedType = inferTableType(fileType, version)
  return (
    widenType(tableType, mappedType, true) !== undefined && !(isNanoseconds(mappedType) && !isNanoseconds(tableType))
  )
}

/**
 * Returns the type to which `SchemaMerger` would widen a column of `tableType`, undefined for a new one, for
 * `fileTypes`. Returns undefined if there is none. Children are not compared, and unsupported types are skipped.
 */
export function mergeTypes(tableType: Type | undefined, fileTypes: Type[], version: FormatVersion): Type | undefined {
  let merged: Type | undefined = tableType ?? { kind: 'null' }
  // INT96 does not say whether it is an instant, so the other files decide.
  for (const fileType of fileTypes.toSorted((a, b) => Number('int96' in a) - Number('int96' in b))) {
    if (!merged || !isSupportedType(fileType) || ('int96' in fileType && merged.kind === 'timestamp')) continue
    merged = widenType(merged, inferTableType(fileType, version), tableType !== undefined)
  }
  return merged
}

/** Returns whether Iceberg has a type for the values of the Parquet `type`. */
export const isSupportedType = (type: Type): boolean =>
  (type.kind !== 'other' || isInterval(type)) && !(type.kind === 'decimal' && type.precision > MAX_DECIMAL_PRECISION)

/** Returns whether a column of `to` holds values of `from` by Iceberg's type promotion. Time units are not compared. */
export function isPromotion(from: Type, to: Type): boolean {
  return from.kind === 'null' || (isSupportedType(from) && mergeTypes(to, [from], 2) === to)
}

const isNanoseconds = (type: Type): boolean => type.kind === 'timestamp' && type.unit === 'ns'

/** Returns `fieldPath` up to its last field that is a column or a struct's member, and so not a list's or map's child. */
export function getStructMemberPath(fieldPath: Field[]): Field[] {
  return fieldPath.slice(
    0,
    fieldPath.findLastIndex((_, depth) => depth === 0 || fieldPath[depth - 1].type.kind === 'struct') + 1,
  )
}

export const foldCase = (name: string): string => name.toLowerCase()

function suggestExclusion(fieldPath: Field[]): MessageText {
  const column = formatFieldPath(getStructMemberPath(fieldPath))
  return buildMessage`Leave the column out with ${referToOption('excludeColumns', [column])}.`
}

export interface MergeBase {
  /** Absent if the schemas are merged for no table. */
  table?: string
  schema: StructType
  mapping: NameMapping
  version: FormatVersion
  /** Every id that the table has ever used. */
  usedIds: Set<number>
  /** Names a file whose columns the table has already, for messages. */
  origin: string
}

/** Widens a table's schema until it holds the columns of every added file. New fields have no id, or that of a file. */
export class SchemaMerger {
  readonly schema: StructType
  /** The names that files use for a field. */
  readonly aliases = new Map<Field, Set<string>>()
  /** The file that gave each new or widened field its type. */
  private readonly origins = new Map<Field, string>()
  private readonly existing: Set<Field>
  private readonly onlyInt96 = new Set<Field>()

  constructor(private readonly base: MergeBase) {
    this.schema = structuredClone(base.schema)
    this.existing = new Set(
      Array.from(walkFields(this.schema), ({ field }) => field).filter(({ id }) => id !== undefined),
    )
  }

  /**
   * Merges `schema` and returns the table field of each file field, except those that the table has dropped.
   * `getConvertedType` returns the type of a field after its conversion, if it has one.
   */
  add(
    schema: StructType,
    location: string,
    getConvertedType?: (tableField: Field, fieldPath: Field[]) => Type | undefined,
  ): Map<Field, Field> {
    const matches = new Map<Field, Field>()
    const mergeChildren = (tableType: Type, fileType: Type, mapping: NameMapping, parents: Field[]): void => {
      const byId = new Map(mapping.map((mapped) => [mapped['field-id'], mapped]))
      const fieldsByName = indexChildrenByName(tableType, mapping)
      const seenNames = new Set<string>()
      for (const field of getChildFields(fileType)) {
        const fieldPath = [...parents, field]
        if (seenNames.has(foldCase(field.name))) {
          throw new RejectedError(
            'AMBIGUOUS_COLUMN',
            `${location} has two columns called ${formatFieldPath(fieldPath)}, which readers cannot distinguish.`,
            { file: location, column: formatFieldPath(fieldPath), fix: suggestExclusion(fieldPath) },
          )
        }
        seenNames.add(foldCase(field.name))
        const match = fieldsByName.has(foldCase(field.name))
          ? fieldsByName.get(foldCase(field.name))
          : this.appendField(tableType as StructType, field.name)
        if (!match) continue
        const converted = getConvertedType?.(match, fieldPath)
        this.mergeField(match, [...parents, converted ? { ...field, type: converted } : field], location)
        matches.set(field, match)
        if (!converted) mergeChildren(match.type, field.type, byId.get(match.id)?.fields ?? [], fieldPath)
      }
    }
    mergeChildren(this.schema, schema, this.base.mapping, [])
    return matches
  }

  private appendField(struct: StructType, name: string): Field {
    const field: Field = { name, required: false, type: { kind: 'null' } }
    struct.fields.push(field)
    return field
  }

  private mergeField(tableField: Field, fieldPath: Field[], location: string): void {
    const fileField = fieldPath[fieldPath.length - 1]
    const column = formatFieldPath(fieldPath)
    const { table } = this.base
    let mappedType: Type
    try {
      mappedType = inferTableType(fileField.type, this.base.version)
    } catch (error) {
      if (!(error instanceof RejectedError)) throw error
      throw new RejectedError(
        error.code,
        buildMessage`Column ${column} of ${location} cannot be migrated: ${getErrorText(error)}`,
        {
          ...error.context,
          file: location,
          column,
          fix:
            fileField.type.kind === 'decimal'
              ? buildMessage`Keep its digits as text with ${referToOption('casts', { [column]: 'string' })}.`
              : suggestExclusion(fieldPath),
        },
      )
    }
    // INT96 does not say whether it is an instant.
    const isInt96 = 'int96' in fileField.type
    if (isInt96 && tableField.type.kind === 'null') this.onlyInt96.add(tableField)
    if (!isInt96 && mappedType.kind === 'timestamp' && this.onlyInt96.delete(tableField))
      tableField.type = { kind: 'null' }
    const type =
      isInt96 && tableField.type.kind === 'timestamp'
        ? tableField.type
        : widenType(tableField.type, mappedType, this.existing.has(tableField))
    if (!type) {
      throw new RejectedError(
        'SCHEMA_MISMATCH',
        `Column ${column} is ${describeType(tableField.type)} in ${this.origins.get(tableField) ?? this.base.origin} but ` +
          `${describeType(fileField.type)} in ${location}, and one Iceberg column cannot hold both.`,
        {
          table,
          file: location,
          column,
          fix: joinTexts([
            suggestExclusion(fieldPath),
            'Otherwise migrate the files as separate tables.',
            table && this.existing.has(tableField) ? suggestRebuild(table) : undefined,
          ]),
        },
      )
    }
    if ('variant' in fileField.type && tableField.type.kind === 'null') tableField.doc = 'Parquet variant'
    if (type !== tableField.type) this.origins.set(tableField, location)
    tableField.type = type
    this.aliases.set(tableField, (this.aliases.get(tableField) ?? new Set<string>()).add(fileField.name))
    // Readers match a file with ids by id only, so it can be imported in place only if the table uses the same ids.
    const { id } = fileField
    if (
      tableField.id === undefined &&
      id !== undefined &&
      id > 0 &&
      id < MAX_ADOPTED_ID &&
      !this.base.usedIds.has(id)
    ) {
      tableField.id = id
      this.base.usedIds.add(id)
    }
  }
}

function describeType(type: Type): string {
  if (type.kind === 'timestamp') return `a timestamp ${type.utc ? 'with' : 'without'} time zone`
  return getChildFields(type).length > 0 ? `a ${type.kind}` : formatType(type)
}

/**
 * Returns the children of `parent` by lowercase name. `mapping` takes precedence, since it tracks renames and dropped
 * columns.
 */
function indexChildrenByName(parent: Type, mapping: NameMapping): Map<string, Field | undefined> {
  const fields = getChildFields(parent)
  const byId = new Map(fields.map((field) => [field.id, field]))
  const fieldsByName = new Map<string, Field | undefined>(fields.map((field) => [foldCase(field.name), field]))
  for (const mapped of mapping)
    for (const name of mapped.names) fieldsByName.set(foldCase(name), byId.get(mapped['field-id']))
  return fieldsByName
}

/** Returns the table field for a file's column at `path`: null if the table has dropped it, undefined if it is new. */
export function resolveFilePath(schema: StructType, mapping: NameMapping, path: string[]): Field | null | undefined {
  let field: Field | undefined
  let mapped = mapping
  for (const name of path) {
    const siblings = indexChildrenByName(field?.type ?? schema, mapped)
    const child: Field | undefined = siblings.get(foldCase(name))
    if (!child) return siblings.has(foldCase(name)) ? null : undefined
    mapped = mapped.find((entry) => entry['field-id'] === child.id)?.fields ?? []
    field = child
  }
  return field
}

export function findFieldByPath(schema: StructType, mapping: NameMapping, path: string[]): Field | undefined {
  return resolveFilePath(schema, mapping, path) ?? undefined
}
