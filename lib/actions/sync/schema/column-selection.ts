import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import { isShreddedVariant, TYPED_VALUE } from '../../../data/read/shredded-variant.js'
import { findUnusedName } from '../../../detect/detection-result.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { getValidatedProperties, setGeobergProperties } from '../../../table/properties.js'
import { type Field, getChildFields, type Type, walkFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { SourceColumns } from './replaced-columns.js'
import { findFieldByPath, foldCase } from './schema-merge.js'

/**
 * A JSON list of `RenamedColumn`. The name mapping cannot record these, because readers that ignore case could not tell
 * the two names apart.
 */
const PROPERTY = 'geoberg.renamed-columns'

/** A source column whose name differs only by case from that of a sibling. Its keys are a stored format. */
interface RenamedColumn {
  /** The path of its parent, after renaming. */
  parent: string[]
  from: string
  to: string
}

const foldPath = (path: string[]): string => foldCase(path.join('.'))

/** Decides which source columns a table takes, and under which names. */
export class ColumnSelection {
  private readonly renamed: RenamedColumn[]
  private readonly excludedKeys: Set<string>

  /** Gives a suffix to each column of `signatures` whose name differs only by case from that of a sibling. */
  constructor(
    metadata: TableMetadata,
    private readonly columns: SourceColumns,
    private readonly signatures: FooterSignature[],
    private readonly excludedNames: string[] = [],
  ) {
    this.renamed = JSON.parse(getValidatedProperties(metadata)[PROPERTY] ?? '[]')
    for (const { schema } of signatures) this.renameDuplicates(schema, [])
    this.excludedKeys = new Set(excludedNames.map((name) => this.getOptionKey(name)))
  }

  /** Returns the source's `path` after renaming. */
  renamePath(path: string[]): string[] {
    const renamedPath: string[] = []
    for (const name of path) renamedPath.push(this.getName(renamedPath, name))
    return renamedPath
  }

  /** Returns the key of the column that an option calls `name`, which is equal to `getKey` of its renamed path. */
  getOptionKey(name: string): string {
    return foldPath(this.renamePath(name.split('.')))
  }

  getKey(renamedPath: string[]): string {
    return foldPath(renamedPath)
  }

  /** Returns whether the column at `renamedPath`, or one of its parents, is excluded. */
  isExcluded(renamedPath: string[]): boolean {
    return renamedPath.some((_, depth) => this.excludedKeys.has(foldPath(renamedPath.slice(0, depth + 1))))
  }

  /** Returns the children of `type`, which is at the renamed path `parent`, that are not excluded, with their names. */
  listChildren(type: Type, parent: string[]): { field: Field; name: string }[] {
    const children = this.omitShreddedFields(type, parent).map((field) => ({
      field,
      name: this.getName(parent, field.name),
    }))
    if (this.excludedKeys.size === 0) return children
    const selected = children.filter(({ field, name }) => {
      const path = [...parent, name]
      const hasChildren = getChildFields(field.type).length > 0
      return !this.isExcluded(path) && !(hasChildren && this.listChildren(field.type, path).length === 0)
    })
    return type.kind === 'struct' || selected.length === children.length ? selected : []
  }

  /** Throws `RejectedError` if an excluded column is in no file. */
  assertExcludedColumnsExist(source: string): void {
    const keys = new Set(this.listSourceKeys())
    const column = this.excludedNames.find((name) => !keys.has(this.getOptionKey(name)))
    if (column === undefined) return
    throw new RejectedError(
      'COLUMN_NOT_FOUND',
      buildMessage`${referToOption('excludeColumns')} names the column ${column}, which no file of ${source} has.`,
      { column },
    )
  }

  /** Returns `metadata` with the renamed columns recorded. */
  storeRenamedColumns(metadata: TableMetadata): TableMetadata {
    if (this.renamed.length === 0) return metadata
    return setGeobergProperties(metadata, { [PROPERTY]: JSON.stringify(this.renamed) })
  }

  /**
   * Returns the children of `type`, without the typed columns of a variant. Each file chooses its own, so their values are
   * merged into `value`, unless the table has such columns or a plain struct gives it some.
   */
  private omitShreddedFields(type: Type, parent: string[]): Field[] {
    const fields = getChildFields(type)
    if (!isShreddedVariant(type)) return fields
    const path = [...parent, TYPED_VALUE]
    const isInPlainStruct = ({ schema }: FooterSignature): boolean =>
      findFieldByPath(schema, [], path) !== undefined &&
      !isShreddedVariant(findFieldByPath(schema, [], parent)?.type ?? schema)
    if (findFieldByPath(this.columns.schema, this.columns.mapping, path) || this.signatures.some(isInPlainStruct))
      return fields
    return fields.filter(({ name }) => name !== TYPED_VALUE)
  }

  private listSourceKeys(): string[] {
    return this.signatures.flatMap(({ schema }) =>
      Array.from(walkFields(schema), ({ fieldPath }) => foldPath(this.renamePath(fieldPath.map(({ name }) => name)))),
    )
  }

  private getName(parent: string[], name: string): string {
    return (
      this.renamed.find((column) => column.from === name && foldPath(column.parent) === foldPath(parent))?.to ?? name
    )
  }

  private renameDuplicates(type: Type, parent: string[]): void {
    const findTableField = (name: string): Field | undefined =>
      findFieldByPath(this.columns.schema, this.columns.mapping, [...parent, name])
    const fields = getChildFields(type)
    const namesByKey = new Map<string, string[]>()
    for (const name of new Set(fields.map((field) => field.name))) {
      const key = foldCase(this.getName(parent, name))
      namesByKey.set(key, [...(namesByKey.get(key) ?? []), name])
    }
    for (const names of [...namesByKey.values()].filter(({ length }) => length > 1)) {
      const retained =
        names.find((name) => this.getName(parent, name) !== name) ??
        names.find((name) => findTableField(name)?.name === name) ??
        names[0]
      for (const from of names.filter((name) => name !== retained)) {
        const usedKeys = new Set(this.listSourceKeys())
        const isTaken = (name: string): boolean =>
          usedKeys.has(foldPath([...parent, name])) || findTableField(name) !== undefined
        this.renamed.push({ parent, from, to: findUnusedName(from, isTaken) })
      }
    }
    for (const field of fields) this.renameDuplicates(field.type, [...parent, this.getName(parent, field.name)])
  }
}
