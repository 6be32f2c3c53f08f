import { sumBy } from '../../../common/collections.js'
import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import { type DetectionResult, hasGeometry } from '../../../detect/detection-result.js'
import { getGeometryColumns } from '../../../table/geometry-tags.js'
import { formatType } from '../../../types/glue-printer.js'
import { type Field, getChildFields, type PrimitiveType, type Type } from '../../../types/type.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { hasOnlyNulls } from '../replaced-values.js'
import { type ColumnCast, matchesCast, parseCasts } from './column-casts.js'
import type { ColumnChange } from './column-change.js'
import type { ColumnSelection } from './column-selection.js'
import { canCastValues, type FileField, hasValues } from './field-values.js'
import type { SourceColumns } from './replaced-columns.js'
import { foldCase, isPromotion, isSupportedType, mergeTypes, resolveFilePath } from './schema-merge.js'
import type { CastTypes } from './signature-projection.js'
import { listCandidateTypes, listPromotions, type WeightedType } from './type-candidates.js'

const NULL_TYPE: PrimitiveType = { kind: 'null' }

/** One column of the source, at any depth. */
interface SourceColumn {
  /** After renaming. */
  path: string[]
  fileFields: FileField[]
  /** Whether it lies in a variant, whose readers take the type of a value from that of its column. */
  isInVariant: boolean
}

const isScalar = (type: Type): type is PrimitiveType =>
  isSupportedType(type) && !['struct', 'list', 'map'].includes(type.kind)

/** Returns whether `type` has the layout of Parquet's variant. */
function isVariantLayout(type: Type): boolean {
  const names = getChildFields(type).map(({ name }) => name)
  return names.includes('metadata') && names.includes('typed_value')
}

const hasUnit = ({ signature, field }: FileField): boolean =>
  signature.leaves.some(({ fieldPath, unit }) => unit !== undefined && fieldPath.at(-1) === field)

/** Finds one type for each column whose files, or whose files and table, disagree, so that no value is lost. */
export class TypeUnifier {
  readonly castTypes: CastTypes = new Map()
  /** The existing columns that cannot keep their type. */
  readonly changes: ColumnChange[] = []
  private readonly casts: Map<string, ColumnCast>
  private readonly visitedKeys = new Set<string>()

  constructor(
    private readonly request: IngestionRequest,
    private readonly columns: SourceColumns,
    private readonly selection: ColumnSelection,
    private readonly detections: DetectionResult[],
  ) {
    const casts = parseCasts(request.settings.casts, request.metadata['format-version'])
    this.casts = new Map(casts.map((cast) => [selection.getOptionKey(cast.column), cast]))
  }

  /** Fills `castTypes` and `changes` for the files of `roots`, whose fields stand for their whole schemas. */
  async unify(roots: FileField[]): Promise<this> {
    await this.unifyChildren({ path: [], fileFields: roots, isInVariant: false })
    return this
  }

  /** Throws `RejectedError` if a cast names a column that is in no file, unless the table has it in that type. */
  assertCastColumnsExist(): void {
    for (const [key, cast] of this.casts) {
      const path = this.selection.renamePath(cast.column.split('.'))
      const field = resolveFilePath(this.columns.schema, this.columns.mapping, path)
      const isSettled = field === null || (field && matchesCast(field.type, cast)) || this.selection.isExcluded(path)
      if (isSettled || this.visitedKeys.has(key)) continue
      throw new RejectedError(
        'COLUMN_NOT_FOUND',
        buildMessage`${referToOption('casts')} names the column ${cast.column}, which no file of ${this.request.source} has.`,
        { table: this.request.table, column: cast.column },
      )
    }
  }

  private async unifyChildren({ path, fileFields, isInVariant }: SourceColumn): Promise<void> {
    const children = new Map<string, SourceColumn>()
    const hasVariant = isInVariant || (path.length > 0 && fileFields.some(({ field }) => isVariantLayout(field.type)))
    for (const parent of fileFields) {
      for (const { field, name } of this.selection.listChildren(parent.field.type, path)) {
        const child = children.get(foldCase(name)) ?? { path: [...path, name], fileFields: [], isInVariant: hasVariant }
        child.fileFields.push({ ...parent, field })
        children.set(foldCase(name), child)
      }
    }
    for (const child of children.values()) await this.unifyColumn(child)
  }

  private async unifyColumn(column: SourceColumn): Promise<void> {
    const { context, listing } = this.request
    const key = this.selection.getKey(column.path)
    this.visitedKeys.add(key)
    const match = resolveFilePath(this.columns.schema, this.columns.mapping, column.path)
    if (match === null) return
    const tableField = match?.id === undefined ? undefined : match
    const isPartitionKey = listing.partitionKeys.some(({ name }) => foldCase(name) === key)
    const cast = this.casts.get(key)
    if (cast) return this.applyCast(column, tableField, cast, isPartitionKey)
    if (isPartitionKey) return
    if (this.mergeTypes(column.fileFields, tableField)) return this.unifyChildren(column)

    const fileFields: FileField[] = []
    for (const fileField of column.fileFields)
      if (await hasValues(context.storage, fileField)) fileFields.push(fileField)
    if (fileFields.length === 0 && !tableField) fileFields.push(column.fileFields[0])
    this.setCastType(
      column.fileFields.filter((fileField) => !fileFields.includes(fileField)),
      NULL_TYPE,
    )
    const populated = { ...column, fileFields }
    if (this.mergeTypes(fileFields, tableField)) return this.unifyChildren(populated)
    if (tableField) return this.unifyWithTable(populated, tableField)
    // `SchemaMerger` reports the conflicts that remain.
    if (this.findFixedMeaning(populated, undefined) || !fileFields.every(({ field }) => isScalar(field.type))) return
    await this.castToFirstLossless(fileFields, listCandidateTypes(this.weighTypes(fileFields)))
  }

  /** Casts the files to the type of `tableField`, or to a promotion of it. If that is lossy, records a change. */
  private async unifyWithTable(column: SourceColumn, tableField: Field): Promise<void> {
    const { context, metadata, settings } = this.request
    const { path, fileFields } = column
    if (this.findFixedMeaning({ ...column, fileFields: [] }, tableField)) return
    const isAllNull = await hasOnlyNulls(context.storage, metadata, tableField)
    const { type } = tableField
    // Manifests have no null counts for a field inside a list, nor for the files that precede a field.
    const isUntyped = isAllNull || settings.allNullFieldIds?.includes(tableField.id as number)
    if (!isUntyped && isScalar(type) && fileFields.every(({ field }) => isScalar(field.type))) {
      if (this.findFixedMeaning(column, tableField)) return
      const mergeable = fileFields.filter((fileField) => this.mergeTypes([fileField], tableField))
      const widened = (this.mergeTypes(mergeable, tableField) ?? type) as PrimitiveType
      if (await this.castToFirstLossless(fileFields, listPromotions(widened))) return
    }
    const { field, files } = fileFields.find((fileField) => !this.mergeTypes([fileField], tableField)) ?? fileFields[0]
    this.changes.push({
      path,
      field: tableField,
      scope: isAllNull ? 'in-place' : 'all',
      reason: `it is ${formatType(field.type)} in ${files[0].location}`,
    })
  }

  private async applyCast(
    column: SourceColumn,
    field: Field | undefined,
    cast: ColumnCast,
    isPartitionKey: boolean,
  ): Promise<void> {
    const meaning = isPartitionKey ? 'a partition key' : this.findFixedMeaning(column, field)
    if (meaning) {
      throw new RejectedError(
        'INVALID_OPTION',
        buildMessage`${referToOption('casts')} cannot apply to column ${cast.column}, which is ${meaning}.`,
        {
          table: this.request.table,
          column: cast.column,
          fix: isPartitionKey ? buildMessage`Give its type with ${referToOption('partitionTypes')}.` : undefined,
        },
      )
    }
    // The rewrite checks every other cast, but copies bytes into a string column as they are.
    for (const fileField of cast.type.kind === 'string' ? column.fileFields : []) {
      if (fileField.field.type.kind !== 'binary') continue
      if (await canCastValues(this.request.context.storage, fileField, cast.type)) continue
      throw new RejectedError('LOSSY_CONVERSION', `Column ${cast.column} has bytes that are not UTF-8.`, {
        table: this.request.table,
        column: cast.column,
        fix: buildMessage`Choose binary for it with ${referToOption('casts')}.`,
      })
    }
    const { type } = cast
    this.setCastType(column.fileFields, type.kind === 'timestamp' ? { ...type, isCast: true } : type)
    if (field && !(field.type.kind === 'timestamp' ? matchesCast(field.type, cast) : isPromotion(field.type, type)))
      this.changes.push({ path: column.path, field, scope: 'all', reason: `it is cast to ${formatType(cast.type)}` })
  }

  /** Describes `column` if its type gives its values a meaning that a cast would lose. */
  private findFixedMeaning(column: SourceColumn, tableField: Field | undefined): string | undefined {
    const { metadata, settings } = this.request
    const isTableField = ({ fieldId }: { fieldId: number }): boolean => fieldId === tableField?.id
    const key = this.selection.getKey(column.path)
    const isGeometry = tableField
      ? [...getGeometryColumns(metadata), ...(settings.conversions ?? [])].some(isTableField)
      : this.detections.some((detection) => hasGeometry(detection) && this.selection.getKey(detection.path) === key)
    if (isGeometry) return 'geometry'
    if (settings.units?.some(isTableField) || column.fileFields.some(hasUnit)) return 'an integer with a unit'
    return column.isInVariant ? 'part of a variant' : undefined
  }

  private mergeTypes(fileFields: FileField[], tableField: Field | undefined): Type | undefined {
    const fileTypes = fileFields.map(({ field }) => field.type)
    return mergeTypes(tableField?.type, fileTypes, this.request.metadata['format-version'])
  }

  /** Groups `fileFields` into those whose types merge, and returns the type and row count of each group. */
  private weighTypes(fileFields: FileField[]): WeightedType[] {
    const groups: FileField[][] = []
    for (const fileField of fileFields) {
      const group = groups.find((members) => this.mergeTypes([...members, fileField], undefined))
      if (group) group.push(fileField)
      else groups.push([fileField])
    }
    return groups.map((group) => ({
      type: this.mergeTypes(group, undefined) as PrimitiveType,
      rowCount: sumBy(group, ({ rowCount }) => rowCount),
    }))
  }

  /** Casts `fileFields` to the first of `candidates` that holds all their values. Returns whether there is one. */
  private async castToFirstLossless(fileFields: FileField[], candidates: PrimitiveType[]): Promise<boolean> {
    const canHoldValues = async (type: PrimitiveType): Promise<boolean> => {
      for (const fileField of fileFields.filter(({ field }) => !isPromotion(field.type, type)))
        if (!(await canCastValues(this.request.context.storage, fileField, type))) return false
      return true
    }
    for (const type of candidates) {
      if (!(await canHoldValues(type))) continue
      this.setCastType(fileFields, type)
      return true
    }
    return false
  }

  private setCastType(fileFields: FileField[], type: PrimitiveType): void {
    for (const { field } of fileFields) this.castTypes.set(field, type)
  }
}
