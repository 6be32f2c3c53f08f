import { RejectedError } from '../../../common/errors.js'
import type { Conversion } from '../../../data/convert/conversions.js'
import { getPathKey } from '../../../detect/declarations.js'
import type { DetectionResult } from '../../../detect/detection-result.js'
import { isDefaultCrs } from '../../../geometry/crs.js'
import type { TableMetadata } from '../../../iceberg/metadata.js'
import { buildNameMapping, getNameMapping, type NameMapping, setNameMapping } from '../../../iceberg/name-mapping.js'
import { assignFieldIds, getCurrentSchema, getLastFieldId } from '../../../iceberg/schema.js'
import { getGeometryColumns, getUntaggedFieldIds } from '../../../table/geometry-tags.js'
import { type Field, formatFieldPath, type StructType, type Type, walkFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { FooterStore } from '../footers/footer-store.js'
import { detectInFiles } from '../footers/sample-files.js'
import { findConversionIncompatibility } from '../ingestion/conversion-compatibility.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import type { ColumnUnit, IngestionSettings } from '../ingestion/settings.js'
import { assertNoExternalValues } from '../replaced-values.js'
import { type ColumnPlan, listProjectedSignatures, planColumns } from './column-plan.js'
import { ColumnSelection } from './column-selection.js'
import { compareDeclaredColumns } from './declared-columns.js'
import {
  applyGeometryDrift,
  assertConsistentCrs,
  assertSampleInRange,
  type CrsDeclaration,
  checkOrientation,
} from './geometry-drift.js'
import { addDerivedColumns, isDerived, type NewGeometry, recordProjjson } from './geometry-plan.js'
import { collectUnits, resolveUnits } from './integer-units.js'
import { addPartitionColumns, setPartitionSpec } from './partition-columns.js'
import type { SourceColumns } from './replaced-columns.js'
import { evolveTable, type SourceSchema } from './schema-evolution.js'
import { findFieldByPath, resolveFilePath, SchemaMerger } from './schema-merge.js'
import { ProjectedSignature, remapNames } from './signature-projection.js'
import {
  GENERATED_FIELD_ID_GAP,
  getBboxFieldIds,
  getUsedFieldIds,
  isNewTable,
  removeFields,
  setSourceSchema,
} from './target-schema.js'
import { validateUnstatedCrs } from './unstated-crs.js'

/** The location of the first file with each footer signature. */
type Signatures = Map<FooterSignature, string>
/** For each footer signature, the table field of each file field. */
type FieldMatches = Map<FooterSignature, Map<Field, Field>>

function hasFileColumn(signatures: Signatures, path: string[]): boolean {
  return [...signatures.keys()].some((signature) => findFieldByPath(signature.schema, [], path))
}

function getSourceColumns(metadata: TableMetadata): SourceColumns {
  const bboxIds = getBboxFieldIds(metadata)
  return {
    schema: removeFields(getCurrentSchema(metadata), bboxIds),
    mapping: (getNameMapping(metadata) ?? []).filter((mapped) => !bboxIds.has(mapped['field-id'])),
  }
}

/** The schema of new Parquet files, which is merged into that of the table by column name. */
class FileSchema implements SourceSchema {
  readonly matches: FieldMatches = new Map()
  readonly losesAllGeometry: boolean
  private readonly schema: StructType
  private readonly mapping: NameMapping
  private readonly request: IngestionRequest
  private readonly signatures: Signatures
  private units: ColumnUnit[] = []
  /** The new fields to which no file gives a type. */
  private untypedIds: number[] = []
  /** `mapping` with the names of the new fields, once the schemas are merged. */
  private mergedMapping: NameMapping

  constructor(
    private readonly plan: ColumnPlan,
    readonly detections: DetectionResult[],
    private readonly ingestedSignatures: Signatures,
  ) {
    const { request, columns, removedIds } = plan
    this.request = request
    this.signatures = listProjectedSignatures(plan.projections)
    this.mergedMapping = columns.mapping
    this.schema = columns.schema
    this.mapping = columns.mapping
    const geometryColumns = getGeometryColumns(request.metadata)
    this.losesAllGeometry =
      geometryColumns.length > 0 && geometryColumns.every(({ fieldId }) => removedIds.has(fieldId))
  }

  private findExistingField(path: string[]): Field | undefined {
    return findFieldByPath(this.schema, this.mapping, path)
  }

  hasColumn(path: string[]): boolean {
    return hasFileColumn(this.signatures, path) || this.findExistingField(path) !== undefined
  }

  findField(schema: StructType, path: string[]): Field | undefined {
    return findFieldByPath(schema, this.mergedMapping, path)
  }

  finishMetadata(
    tagged: TableMetadata,
    conversions: Conversion[],
  ): { metadata: TableMetadata; settings: IngestionSettings } {
    const { context, metadata, settings, listing } = this.request
    const columns = getGeometryColumns(metadata)
    let next = isNewTable(metadata) ? setPartitionSpec(tagged, listing.partitionKeys) : tagged
    const matchedIds = new Set(
      [...this.matches.values()].flatMap((matched) =>
        [...matched].flatMap(([{ type }, { id }]) => (type.kind === 'null' ? [] : [id])),
      ),
    )
    const allNullFieldIds = new Set(
      [...(settings.allNullFieldIds ?? []), ...this.untypedIds].filter((id) => !matchedIds.has(id)),
    )
    const schema = getCurrentSchema(next)
    for (const detection of this.detections) {
      const id = this.findField(schema, detection.path)?.id as number
      const hadNoValue =
        this.findExistingField(detection.path)?.id === undefined || settings.allNullFieldIds?.includes(id)
      if (detection.status === 'no-values' && id !== undefined && hadNoValue) allNullFieldIds.add(id)
      const taggedColumn = getGeometryColumns(tagged).find(({ fieldId }) => fieldId === id)
      if (taggedColumn) assertSampleInRange(taggedColumn, detection)
      const column = columns.find(({ fieldId }) => fieldId === id)
      if (column && !conversions.some(({ fieldId }) => fieldId === id)) {
        next = applyGeometryDrift(next, this.request.table, column, detection, context.onWarning)
      }
    }
    for (const { path, crs } of [...this.signatures.keys()].flatMap((signature) => signature.declarations)) {
      if (!isDefaultCrs(crs)) next = recordProjjson(next, this.findField(schema, path)?.id as number, crs)
    }
    return { metadata: next, settings: { allNullFieldIds: [...allNullFieldIds], units: this.units } }
  }

  /** Returns whether the column is new, or has held only nulls and can be tagged without conversion. */
  canBecomeGeometry({ path, status }: DetectionResult): boolean {
    const { metadata, settings } = this.request
    const id = this.findExistingField(path)?.id
    if (id === undefined) return resolveFilePath(this.schema, this.mapping, path) !== null
    const taggable = status === 'geometry' && metadata['format-version'] < 3 && !this.findExistingField(path)?.geometry
    return taggable && settings.allNullFieldIds?.includes(id) === true && !getUntaggedFieldIds(metadata).has(id)
  }

  validateDeclarations(): void {
    const { context, table, metadata, overrides } = this.request
    const columns = getGeometryColumns(metadata)
    const untaggedIds: Set<number | undefined> = getUntaggedFieldIds(metadata)
    const excludedNames = Object.keys(overrides).flatMap((name) =>
      overrides[name] === 'none' ? [name.toLowerCase()] : [],
    )
    const byColumn = new Map<string, { name: string; crsDeclarations: CrsDeclaration[] }>()
    for (const [{ declarations }, location] of this.signatures) {
      for (const { path, crs, edges, orientation } of declarations) {
        if (excludedNames.includes(path.join('.').toLowerCase()) || untaggedIds.has(this.findExistingField(path)?.id))
          continue
        const tableDeclarations = columns
          .filter(({ fieldId }) => fieldId === this.findExistingField(path)?.id)
          .map((column) => ({ ...column, origin: table }))
        const column = byColumn.get(getPathKey(path)) ?? { name: path.join('.'), crsDeclarations: tableDeclarations }
        column.crsDeclarations.push({ crs, edges, orientation, origin: location })
        byColumn.set(getPathKey(path), column)
      }
    }
    for (const { name, crsDeclarations } of byColumn.values()) {
      assertConsistentCrs(table, name, crsDeclarations)
      checkOrientation(table, name, crsDeclarations, context.onWarning)
    }
  }

  mergeSchema(planned: NewGeometry[]): TableMetadata {
    const { table, metadata, settings, listing, origin } = this.request
    const version = metadata['format-version']
    const { schema, mapping } = this
    const merger = new SchemaMerger({ table, schema, mapping, version, usedIds: getUsedFieldIds(metadata), origin })
    const newConversions = new Map(planned.map(({ path, conversion }) => [getPathKey(path), conversion]))
    for (const [signature, location] of this.signatures) {
      const getConvertedType = (tableField: Field, fieldPath: Field[]): Type | undefined => {
        const column = formatFieldPath(fieldPath)
        const conversion = settings.conversions?.find(({ fieldId }) => fieldId === tableField.id)
        if (conversion && isDerived(conversion)) {
          throw new RejectedError(
            'SCHEMA_MISMATCH',
            `${location} has a column ${column}, which ${table} computes itself.`,
            { table, file: location, column, fix: 'Migrate the source to a new table name.' },
          )
        }
        const added = newConversions.get(getPathKey(fieldPath.map(({ name }) => name)))
        const rule = conversion ?? added?.columns[0].rule
        const form = rule && findConversionIncompatibility(rule, signature, fieldPath)
        if (form) {
          throw new RejectedError(
            'ENCODING_MISMATCH',
            `Column ${column} is ${form} in ${location}, unlike in the files that ${table} converts it from.`,
            { table, file: location, column, fix: 'Migrate the two kinds of file as separate tables.' },
          )
        }
        return conversion ? tableField.type : added?.type
      }
      const matched = merger.add(signature.schema, location, getConvertedType)
      for (const [element, name] of signature.aliases) merger.aliases.get(matched.get(element) as Field)?.add(name)
      this.matches.set(signature, matched)
    }
    if (isNewTable(metadata)) addPartitionColumns(merger.schema, listing.partitionKeys, version)
    addDerivedColumns(merger.schema, planned)
    this.untypedIds = completeFields(merger.schema, metadata['last-column-id'])
    const findField = (path: string[]): Field | undefined => findFieldByPath(merger.schema, mapping, path)
    this.units = resolveUnits(merger.schema, {
      table,
      version,
      recorded: settings.units ?? [],
      added: collectUnits(this.signatures, findField),
      ingested: collectUnits(this.ingestedSignatures, findField),
    })

    const retyped = this.plan.retyped.map(({ path, field }) => [findField(path), field] as const)
    for (const [field, { name, doc }] of retyped) if (field) Object.assign(field, { name, doc: doc ?? field.doc })

    const next = setSourceSchema(metadata, merger.schema, this.plan.removedIds)
    const usesFileIds =
      isNewTable(metadata) && [...this.signatures.keys()].some((signature) => getLastFieldId(signature.schema) > 0)
    const aliases = new Map([...merger.aliases].map(([field, names]) => [field.id as number, names]))
    this.mergedMapping = buildNameMapping(getCurrentSchema(next), aliases, mapping)
    const mapped = setNameMapping(next, this.mergedMapping)
    return usesFileIds ? { ...mapped, 'last-column-id': mapped['last-column-id'] + GENERATED_FIELD_ID_GAP } : mapped
  }
}

/** Assigns ids to the new fields of `schema` in place, and makes those of the null type strings. Returns their ids. */
function completeFields(schema: StructType, lastId: number): number[] {
  const untypedIds: number[] = []
  const lastFileId = getLastFieldId(schema)
  const numbered = walkFields(
    assignFieldIds(schema, lastId === 0 && lastFileId > 0 ? lastFileId + GENERATED_FIELD_ID_GAP : lastId),
  )
  for (const { field } of walkFields(schema)) {
    field.id = numbered.next().value.field.id
    if (field.type.kind !== 'null') continue
    field.type = { kind: 'string' }
    untypedIds.push(field.id as number)
  }
  return untypedIds
}

export interface EvolvedTable {
  metadata: TableMetadata
  matches: FieldMatches
  /** Why the files of a signature must be converted, if a column of theirs is cast, renamed or excluded. */
  incompatibilities: Map<FooterSignature, string | undefined>
  /** The name mapping with which to convert the files. Unlike the table's, it covers renamed and excluded columns. */
  readMapping: NameMapping
}

/** Relates the original signatures of `plan` to the table `metadata`, given the matches of the projected ones. */
function buildEvolvedTable(metadata: TableMetadata, plan?: ColumnPlan, projectedMatches?: FieldMatches): EvolvedTable {
  const readMapping = getNameMapping(metadata) ?? []
  const evolved: EvolvedTable = { metadata, matches: new Map(), incompatibilities: new Map(), readMapping }
  for (const projection of plan?.projections.keys() ?? []) {
    const { original, signature } = projection
    const matches = projection.restoreMatches(projectedMatches?.get(signature) ?? new Map())
    const incompatibility = projection.findIncompatibility(matches)
    evolved.matches.set(original, matches)
    evolved.incompatibilities.set(original, incompatibility)
    if (incompatibility) remapNames(readMapping, original.schema, matches)
  }
  return evolved
}

/** Returns the metadata that the table needs for `request.files`, and how their fields match it. */
export async function evolveTableForFiles(request: IngestionRequest, footers: FooterStore): Promise<EvolvedTable> {
  const { context, metadata, settings, overrides, listing } = request
  const isNew = isNewTable(metadata)
  // Writers guess the types of a file without rows, so it is used only if a new table has no other file.
  const nonEmptyFiles = request.files.filter((file) => footers.get(file).rowCount > 0)
  const files = nonEmptyFiles.length === 0 && isNew ? request.files : nonEmptyFiles
  if (files.length === 0) return buildEvolvedTable(metadata)
  const signatures = footers.getSignatures(files)
  const addedFiles = new Set(request.files)
  const columns = getSourceColumns(metadata)
  const selection = new ColumnSelection(metadata, columns, [...signatures.keys()], settings.excludeColumns)
  const ingestedFiles = listing.files.filter((file) => !addedFiles.has(file) && footers.get(file)?.rowCount > 0)
  const ingestedSignatures: Signatures = new Map()
  for (const [signature, location] of footers.getSignatures(ingestedFiles))
    ingestedSignatures.set(new ProjectedSignature(signature, selection).signature, location)

  const isRebuild = request.rebuild && !isNew
  const isApplicable = ([name]: [string, unknown]): boolean => {
    const path = name.split('.')
    return (
      isNew ||
      ((isRebuild || !findFieldByPath(columns.schema, columns.mapping, path)) && hasFileColumn(signatures, path))
    )
  }
  const allDetections = await detectInFiles(context.storage, files, (file) => footers.get(file), {
    overrides: Object.fromEntries(Object.entries(overrides).filter(isApplicable)),
    points: isNew || isRebuild ? settings.points : undefined,
  })
  const detections = allDetections.filter(({ path }) => !selection.isExcluded(selection.renamePath(path)))
  const plan = await planColumns(request, columns, { files, footers, selection, detections })
  const source = new FileSchema(plan, detections, ingestedSignatures)
  source.validateDeclarations()
  const evolved = selection.storeRenamedColumns(evolveTable(plan.request, source))
  if (!request.rebuild) await assertNoExternalValues(context.storage, request.table, metadata, evolved)
  await validateUnstatedCrs(request, evolved, footers)
  if (evolved['current-schema-id'] !== metadata['current-schema-id'] || isNew) {
    for (const message of compareDeclaredColumns(listing.declaredColumns ?? [], getCurrentSchema(evolved)))
      context.onWarning(message)
  }
  return buildEvolvedTable(evolved, plan, source.matches)
}

/** Returns whether a new file gives a unit to an existing column that has none recorded, so that earlier files decide it. */
export function needsIngestedUnits({ metadata, settings, files }: IngestionRequest, footers: FooterStore): boolean {
  const { schema, mapping } = getSourceColumns(metadata)
  return [...collectUnits(footers.getSignatures(files), (path) => findFieldByPath(schema, mapping, path))].some(
    ([field, units]) => [...units.keys()].some(Boolean) && !settings.units?.some(({ fieldId }) => fieldId === field.id),
  )
}
