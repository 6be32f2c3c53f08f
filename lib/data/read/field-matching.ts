import { RejectedError } from '../../common/errors.js'
import { buildNameMapping, type MappedField, type NameMapping } from '../../iceberg/name-mapping.js'
import type { Footer } from '../../parquet/footer.js'
import type { Leaf } from '../../parquet/schema.js'
import { isOpaque } from '../../types/opaque.js'
import {
  type Field,
  formatFieldPath,
  getChildFields,
  type StructType,
  type Type,
  walkFields,
} from '../../types/type.js'
import { findShreddedVariant, type ShreddedVariant } from './shredded-variant.js'

export interface FieldMatching {
  nameMapping?: NameMapping
  /** Ignores the field ids in the file, which this table did not assign. */
  byName?: boolean
}

/** The part of a table leaf's field path that a file has. */
export interface LeafMatch {
  /** The number of fields of the path that the file has. */
  depth: number
  /** The matching leaf if `isExact`. Otherwise a leaf below the deepest shared field, which provides its levels. */
  source?: Leaf
  isExact: boolean
  /** The file is a source file, whose type may differ from the table's if no value changes. */
  mayDrift?: boolean
  /** The field at `depth` has another structure in the file, where `source` lies below it. It must have only nulls. */
  mustBeNull?: boolean
  /** Set if `source` is the `value` of a shredded variant, and the table has no columns for the shredded part. */
  variant?: ShreddedVariant
}

const isNested = (type: Type): boolean => ['struct', 'list', 'map'].includes(type.kind)

/**
 * Maps the nth column of `file` to field n, as Iceberg Java does without ids or a name mapping. Throws if the names
 * contradict that, since a rewrite would make a wrong match permanent.
 */
function buildPositionalMapping(file: Footer & { location: string }, schema: StructType): NameMapping {
  return file.schema.fields.map(({ name }, index): MappedField => {
    const sameNamedField = schema.fields.find((field) => field.name.toLowerCase() === name.toLowerCase())
    const field = schema.fields.find(({ id }) => id === index + 1)
    if (!sameNamedField || sameNamedField === field)
      return { 'field-id': index + 1, names: [name], fields: field && buildNameMapping(field.type) }
    throw new RejectedError(
      'SCHEMA_MISMATCH',
      `${file.location} has no field ids, its table has no name mapping, and its column ${name} is not in the table's position.`,
      { file: file.location, column: name, fix: 'Set the table property schema.name-mapping.default.' },
    )
  })
}

const hasFieldIds = (file: Footer): boolean => [...walkFields(file.schema)].some(({ field }) => field.id !== undefined)

/** Returns `target`, with a positional name mapping if `file` cannot be matched without one. */
export function addNameMappingIfNeeded<T extends FieldMatching & { schema: StructType }>(
  file: Footer & { location: string },
  target: T,
): T {
  if (target.nameMapping || (!target.byName && hasFieldIds(file))) return target
  return { ...target, nameMapping: buildPositionalMapping(file, target.schema) }
}

/** Returns a function that maps a table's `fieldPath` to the longest prefix of it that `file` has. */
export function createFieldPathMatcher(
  file: Footer,
  { nameMapping, byName }: FieldMatching,
): (fieldPath: Field[]) => Field[] {
  const byId = !byName && hasFieldIds(file)
  return (fieldPath) => {
    const fileFieldPath: Field[] = []
    let mapping = nameMapping
    let isInOpaqueField = false
    for (const [depth, tableField] of fieldPath.entries()) {
      const parent = fileFieldPath.at(-1)?.type ?? file.schema
      const isMember = parent.kind === 'struct'
      const mapped: MappedField | undefined = mapping?.find((entry) =>
        isMember ? entry['field-id'] === tableField.id : entry.names.includes(tableField.name),
      )
      const fileField = getChildFields(parent).find((field) => {
        if (!isMember || isInOpaqueField) return field.name === tableField.name
        return byId ? field.id === tableField.id : mapped?.names.includes(field.name)
      })
      if (!fileField) break
      fileFieldPath[depth] = fileField
      mapping = mapped?.fields
      isInOpaqueField ||= tableField.stored !== undefined
    }
    return fileFieldPath
  }
}

/** Returns a function that finds a table's leaves in a file, by field id or else through the name mapping. */
export function matchFields(file: Footer & { location: string }, matching: FieldMatching): (target: Leaf) => LeafMatch {
  const matchFieldPath = createFieldPathMatcher(file, matching)
  const firstLeaves = new Map<Field, Leaf>()
  for (const leaf of file.leaves.toReversed()) for (const field of leaf.fieldPath) firstLeaves.set(field, leaf)

  return (target) => {
    const fileFieldPath = matchFieldPath(target.fieldPath)
    let source: Leaf | undefined
    for (const [depth, tableField] of target.fieldPath.entries()) {
      const fileField = fileFieldPath[depth]
      if (!fileField || !firstLeaves.has(fileField) || fileField.type.kind === 'null')
        return { depth, source, isExact: false }
      if ((isNested(fileField.type) || isNested(tableField.type)) && fileField.type.kind !== tableField.type.kind) {
        if (matching.byName) return { depth, source: firstLeaves.get(fileField), isExact: false, mustBeNull: true }
        const name = formatFieldPath(target.fieldPath.slice(0, depth + 1))
        throw new RejectedError(
          'SCHEMA_MISMATCH',
          `Column ${name} is a ${fileField.type.kind} in ${file.location} but a ${tableField.type.kind} in the table.`,
          { file: file.location, column: name },
        )
      }
      source = firstLeaves.get(fileField)
    }
    const variant = matching.byName ? findShreddedVariant(file.leaves, source as Leaf, target) : undefined
    return { depth: target.fieldPath.length, source, isExact: true, mayDrift: matching.byName, variant }
  }
}

/**
 * Throws if a rewrite of `file` into `target.schema` would drop values that belong to one of its fields: those of an
 * opaque field without a layout, or those of a column that has a field's name but no field id and no name mapping.
 */
export function assertNoLeafDropped(
  file: Footer & { location: string },
  target: FieldMatching & { schema: StructType },
): void {
  const matchFieldPath = createFieldPathMatcher(file, target)
  const byId = !target.byName && hasFieldIds(file)
  const isIdentified = (fileField: Field, parents: Field[]): boolean => {
    if (byId) return fileField.id !== undefined
    const siblings = parents.reduce<NameMapping | undefined>(
      (mapping, { id, name }) =>
        (mapping?.find((entry) => entry['field-id'] === id) ?? mapping?.find(({ names }) => names.includes(name)))
          ?.fields,
      target.nameMapping,
    )
    return siblings?.some(({ names }) => names.includes(fileField.name)) ?? false
  }
  for (const { field, fieldPath } of walkFields(target.schema)) {
    const fileFieldPath = matchFieldPath(fieldPath)
    const name = formatFieldPath(fieldPath)
    if (isOpaque(field.type)) {
      throw new RejectedError('REWRITE_ABORTED', `The rewrite plan has no Parquet layout for column ${name}.`, {
        column: name,
        fix: 'Run the command again.',
      })
    }
    if (fileFieldPath.length !== fieldPath.length - 1) continue
    const sameNamedField = getChildFields(fileFieldPath.at(-1)?.type ?? file.schema).find(
      (sibling) => sibling.name === field.name,
    )
    if (!sameNamedField || isIdentified(sameNamedField, fieldPath.slice(0, -1))) continue
    throw new RejectedError(
      'SCHEMA_MISMATCH',
      `Column ${name} of ${file.location} has no field id${byId ? '' : ' and no name mapping'}, so a rewrite would replace its values with nulls.`,
      {
        file: file.location,
        column: name,
        fix: byId
          ? 'Write the file again with a field id on every column.'
          : 'Add it to the table property schema.name-mapping.default.',
      },
    )
  }
}
