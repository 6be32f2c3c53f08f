import type { DetectionResult } from '../../../detect/detection-result.js'
import type { SourceFile } from '../../../sources/source.js'
import { formatType } from '../../../types/glue-printer.js'
import { type Field, walkFields } from '../../../types/type.js'
import type { FooterSignature } from '../footers/footer-signature.js'
import type { FooterStore } from '../footers/footer-store.js'
import type { IngestionRequest } from '../ingestion/ingestion.js'
import { assertNoExternalDeletes, findExternalDeletes } from '../replaced-values.js'
import { ColumnRewriteRequired, coversScope } from './column-change.js'
import type { ColumnSelection } from './column-selection.js'
import type { FileField } from './field-values.js'
import { planEncodingConversions } from './geometry-drift.js'
import { type ClearedColumns, clearColumns, replaceChangedColumns, type SourceColumns } from './replaced-columns.js'
import { findFieldByPath, getStructMemberPath } from './schema-merge.js'
import { type CastTypes, ProjectedSignature } from './signature-projection.js'
import { isNewTable } from './target-schema.js'
import { TypeUnifier } from './type-unifier.js'

/** The table's columns, without those that are replaced, and the files' columns in types that merge with them. */
export interface ColumnPlan extends ClearedColumns {
  /** Each with the location of its first file. */
  projections: Map<ProjectedSignature, string>
  /** The columns that get a new type and field id, each with its path in the source. They keep their name and doc. */
  retyped: { path: string[]; field: Field }[]
}

/** Returns one `FileField` for the whole schema of each footer signature of `files`. */
function groupBySignature(files: SourceFile[], footers: FooterStore): FileField[] {
  const roots = new Map<FooterSignature, FileField>()
  for (const file of files) {
    const { signature, rowCount } = footers.get(file)
    const field = { name: '', required: true, type: signature.schema }
    const root: FileField = roots.get(signature) ?? { signature, field, files: [], rowCount: 0 }
    root.files.push(file)
    root.rowCount += rowCount
    roots.set(signature, root)
  }
  return [...roots.values()]
}

export function listProjectedSignatures(projections: ColumnPlan['projections']): Map<FooterSignature, string> {
  return new Map(Array.from(projections, ([{ signature }, location]) => [signature, location]))
}

/**
 * Throws `ColumnRewriteRequired` if a `float` column becomes a `double`, since Trino cannot filter its earlier files
 * then. The promotion alone keeps every value, so it suffices where a rewrite is forbidden or would revive deleted rows.
 */
async function rewriteWidenedFloats({ request, columns, projections }: ColumnPlan): Promise<void> {
  if (request.rewriteScope === 'all' || request.settings.convert === false) return
  for (const [{ signature }, location] of projections) {
    for (const { fieldPath, type } of signature.leaves) {
      if (type.kind !== 'float' || type.bits < 64) continue
      const path = fieldPath.map(({ name }) => name)
      const field = findFieldByPath(columns.schema, columns.mapping, path)
      if (field?.type.kind !== 'float' || field.type.bits === 64) continue
      if (await findExternalDeletes(request.context.storage, request.metadata, 'all')) return
      throw new ColumnRewriteRequired({ path, field, scope: 'all', reason: `it is double in ${location}` })
    }
  }
}

/**
 * Decides the name and type of each column of `files`. Throws `ColumnRewriteRequired` if an existing column must change
 * its type, and `request` does not ingest again every file that depends on it.
 */
export async function planColumns(
  request: IngestionRequest,
  columns: SourceColumns,
  source: { files: SourceFile[]; footers: FooterStore; selection: ColumnSelection; detections: DetectionResult[] },
): Promise<ColumnPlan> {
  const { selection, detections } = source
  const roots = groupBySignature(source.files, source.footers)
  const unifyTypes = (base: ClearedColumns): Promise<TypeUnifier> =>
    new TypeUnifier(base.request, base.columns, selection, detections).unify(roots)
  const projectSignatures = (castTypes: CastTypes): ColumnPlan['projections'] =>
    new Map(
      roots.map(({ signature, files }) => [new ProjectedSignature(signature, selection, castTypes), files[0].location]),
    )

  let base: ClearedColumns = { request, columns, removedIds: new Set() }
  if (isNewTable(request.metadata)) selection.assertExcludedColumnsExist(request.source)
  else if (request.rebuild) {
    const { castTypes } = await unifyTypes({
      ...base,
      columns: { schema: { kind: 'struct', fields: [] }, mapping: [] },
    })
    const signatures = listProjectedSignatures(projectSignatures(castTypes))
    base = replaceChangedColumns(request, columns, signatures, detections, (path) => selection.isExcluded(path))
  }
  const retyped: ColumnPlan['retyped'] = []
  for (;;) {
    const unifier = await unifyTypes(base)
    if (unifier.changes.length === 0) {
      unifier.assertCastColumnsExist()
      const plan = { ...base, retyped, projections: projectSignatures(unifier.castTypes) }
      if (request.rebuild || isNewTable(request.metadata)) return plan
      await rewriteWidenedFloats(plan)
      const signatures = listProjectedSignatures(plan.projections)
      return { ...plan, request: planEncodingConversions(plan.request, plan.columns, signatures, detections) }
    }
    const blocked = unifier.changes.find(({ scope }) => !request.rebuild && !coversScope(request.rewriteScope, scope))
    if (blocked) {
      await assertNoExternalDeletes(request.context.storage, request.table, request.metadata, blocked)
      throw new ColumnRewriteRequired(blocked)
    }
    const { schema, mapping } = base.columns
    const fieldPaths = new Map(Array.from(walkFields(schema), ({ field, fieldPath }) => [field, fieldPath]))
    const members = unifier.changes.map((change) => {
      request.context.onWarning(
        `Column ${change.path.join('.')} of ${request.table} is no longer ${formatType(change.field.type)}, because ${change.reason}. Earlier snapshots cannot be restored.`,
      )
      const path = change.path.slice(0, getStructMemberPath(fieldPaths.get(change.field) as Field[]).length)
      return { path, field: findFieldByPath(schema, mapping, path) as Field }
    })
    retyped.push(...members)
    base = clearColumns(base, new Map(members.map(({ path, field }) => [field.id, path.at(-1)])))
  }
}
