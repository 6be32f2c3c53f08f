import type { MappedField, NameMapping } from '../../../iceberg/name-mapping.js'
import { isInterval } from '../../../types/cast-scalar.js'
import { formatType } from '../../../types/glue-printer.js'
import {
  type Field,
  formatFieldPath,
  getChildFields,
  type PrimitiveType,
  type StructType,
  type Type,
  walkFields,
} from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { ColumnSelection } from './column-selection.js'
import { isPromotion } from './schema-merge.js'

/** The type in which each file field is read, if that is not its own. The null type marks a field without values. */
export type CastTypes = Map<Field, PrimitiveType>

/** A footer signature as the table sees it: without excluded columns, and with renamed and cast ones. */
export class ProjectedSignature {
  readonly signature: FooterSignature
  /** The projected field for each field of `original` that has one. */
  private readonly projectedFields = new Map<Field, Field>()

  constructor(
    readonly original: FooterSignature,
    private readonly selection: ColumnSelection,
    private readonly castTypes: CastTypes = new Map(),
  ) {
    const schema = this.projectType(original.schema, []) as StructType
    const leaves = original.leaves.flatMap(({ fieldPath, unit }) => {
      const projectedPath = fieldPath.flatMap((field) => this.projectedFields.get(field) ?? [])
      if (projectedPath.length < fieldPath.length) return []
      return [{ fieldPath: projectedPath, type: projectedPath[fieldPath.length - 1].type as PrimitiveType, unit }]
    })
    const aliases = original.aliases.flatMap(([element, name]): FooterSignature['aliases'] => {
      const projected = this.projectedFields.get(element)
      return projected ? [[projected, name]] : []
    })
    const declarations = original.declarations.filter(({ path }) => !selection.isExcluded(selection.renamePath(path)))
    this.signature = { ...original, schema, leaves, aliases, declarations }
  }

  /** Returns the table field of each field of `original`, given that of each projected field in `matches`. */
  restoreMatches(matches: Map<Field, Field>): Map<Field, Field> {
    return new Map(
      [...this.projectedFields].flatMap(([field, projected]) =>
        matches.has(projected) ? [[field, matches.get(projected) as Field]] : [],
      ),
    )
  }

  /** Returns why the projection prevents an import in place. `matches` has the table field of each original field. */
  findIncompatibility(matches: Map<Field, Field>): string | undefined {
    for (const { field, fieldPath } of walkFields(this.original.schema)) {
      const [column, projected] = [formatFieldPath(fieldPath), this.projectedFields.get(field)]
      if ('variant' in field.type) return `column ${column} is a variant`
      if (isInterval(field.type)) return `column ${column} is an interval`
      if (!projected) return `column ${column} is excluded`
      if (projected.name !== field.name) return `the name of column ${column} differs only by case from another`
      const tableType = matches.get(field)?.type
      if (tableType && this.castTypes.has(field) && !isPromotion(field.type, tableType))
        return `column ${column} is ${formatType(field.type)}, and ${formatType(tableType)} in the table`
    }
    return undefined
  }

  private projectType(type: Type, path: string[]): Type {
    const children = this.selection.listChildren(type, path).map(({ field, name }) => {
      const projected = {
        ...field,
        name,
        type: this.castTypes.get(field) ?? this.projectType(field.type, [...path, name]),
      }
      this.projectedFields.set(field, projected)
      return projected
    })
    if (type.kind === 'struct') return { ...type, fields: children }
    if (type.kind === 'list') return { ...type, element: children[0] }
    return type.kind === 'map' ? { ...type, key: children[0], value: children[1] } : type
  }
}

/**
 * Changes `mapping` so that the name of each field of `fileType` stands for its table field in `matches`, or for no
 * field if it has none.
 */
export function remapNames(mapping: NameMapping, fileType: Type, matches: Map<Field, Field>): void {
  for (const field of getChildFields(fileType)) {
    const id = matches.get(field)?.id
    const mapped: MappedField | undefined = mapping.find((entry) => id !== undefined && entry['field-id'] === id)
    if (!mapped?.names.includes(field.name)) {
      for (const entry of mapping) entry.names = entry.names.filter((name) => name !== field.name)
      if (mapped) mapped.names.push(field.name)
      else mapping.push({ names: [field.name] })
    }
    if (mapped?.fields) remapNames(mapped.fields, field.type, matches)
  }
}
