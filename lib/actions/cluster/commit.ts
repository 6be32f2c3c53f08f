import { isDeepStrictEqual } from 'node:util'
import { sumBy } from '../../common/collections.js'
import { ConflictError } from '../../common/errors.js'
import { formatCount } from '../../common/units.js'
import { findInvalidValues } from '../../data/statistics/find-invalid-values.js'
import { updateHavasuBounds } from '../../data/statistics/havasu-bounds.js'
import { describeInvalidValues, type InvalidValues } from '../../data/statistics/invalid-values.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { createRewriteConflictCheck } from '../../iceberg/rewrite-conflicts.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import { collectRewrite } from '../../rewrite/results.js'
import { createRewriteTarget } from '../../rewrite/target.js'
import type { RewriteTarget } from '../../rewrite/types.js'
import { updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import type { InvalidOrigin } from '../../table/invalid-origins.js'
import { getTableSettings } from '../../table/properties.js'
import { listReplacedIds } from '../../table/replaced-fields.js'
import { updateFileGroups } from '../../table/source-index/file-groups.js'
import { walkFields } from '../../types/type.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { warnOfMissingBboxes } from './bbox-coverage.js'
import { type FileGroupRewrite, findInvalidOrigins, updateInvalidOrigins } from './invalid-origins.js'
import type { ClusterPlan } from './plan.js'
import { applyClusterSettings } from './prepare.js'

/** The snapshot summary key for the rewrite's id, which makes a repeated commit a no-op. */
const REWRITE_KEY = 'geoberg.rewrite'

export interface RewriteTotals {
  groups: number
  filesRead: number
  bytesRead: number
  filesWritten: number
  bytesWritten: number
  /** File groups whose files another writer changed during the rewrite. The next run clusters them. */
  groupsDiscarded: number
}

export interface ClusterResult extends TableResult {
  /** Absent if nothing was rewritten. */
  rewritten?: RewriteTotals
  /** Of the whole table. Absent if none was found. */
  invalidValues?: InvalidValues
}

/** Returns the result for the table that `committed` holds, and warns of its missing bbox values and invalid values. */
export async function buildClusterResult(
  context: Context,
  committed: Parameters<typeof buildTableResult>[1],
): Promise<ClusterResult> {
  const result = await buildTableResult(context, committed)
  await warnOfMissingBboxes(context, result.table, committed.table.metadata)
  const invalidValues = await findInvalidValues(context.storage, committed.table.metadata)
  if (!invalidValues) return result
  context.onWarning(describeInvalidValues(result.table, invalidValues))
  return { ...result, invalidValues }
}

/** Returns a description of the change since `plan` that invalidates all its output files, or undefined. */
function findIncompatibleChange(plan: ClusterPlan, metadata: TableMetadata): string | undefined {
  const currentTarget = createRewriteTarget(metadata)
  if (currentTarget.tableUuid !== plan.target.tableUuid) return 'the table was replaced'
  if (metadata['format-version'] !== plan.operation.formatVersion) return 'its format version changed'
  const getGeometrySignatures = ({ geometry }: RewriteTarget): Set<unknown> =>
    new Set(geometry.map(({ fieldId, encoding, edges, bbox }) => ({ fieldId, encoding, edges, bbox })))
  // A column added meanwhile may have the field ids under which the output files store their bbox values.
  if (!isDeepStrictEqual(getGeometrySignatures(currentTarget), getGeometrySignatures(plan.target)))
    return 'its columns changed'
  const replacedIds = listReplacedIds(metadata)
  if ([...walkFields(plan.target.schema)].some(({ field }) => replacedIds.includes(field.id as number)))
    return 'its columns changed'
  // A target table maps every column. In a user-managed table, a new mapping may expose a column that the output lacks.
  const remapped =
    !getTableSettings(metadata).syncEnabled && !isDeepStrictEqual(currentTarget.nameMapping, plan.target.nameMapping)
  return remapped ? 'its name mapping changed' : undefined
}

/**
 * Checks the counts of a finished rewrite, and commits the output files of every file group whose input is unchanged.
 */
export async function commitCluster(context: Context, plan: ClusterPlan): Promise<ClusterResult> {
  const { storage } = context
  const { settings, sequenceNumber } = plan.operation
  const rewrites = (await collectRewrite(context, plan)).map(
    ({ group, outputFiles }): FileGroupRewrite => ({
      replaced: group.files,
      outputFiles,
    }),
  )
  const createConflictError = (reason: string): ConflictError =>
    new ConflictError(
      'COMMIT_CONFLICT',
      `While ${plan.table} was being clustered, ${reason}. The table is as the other writer left it.`,
      { table: plan.table, fix: 'Cluster it again.' },
    )
  let committedRewrites = rewrites
  let origins: InvalidOrigin[] | undefined
  const committed = await updateTable(context, plan.table, async (table) => {
    if (table.metadata.snapshots.some(({ summary }) => summary?.[REWRITE_KEY] === plan.id)) return undefined
    const metadata = applyClusterSettings(table.metadata, settings)
    const change = findIncompatibleChange(plan, metadata)
    if (change) throw createConflictError(change)
    origins ??= await findInvalidOrigins(storage, metadata, plan.target, rewrites)
    const findConflict = await createRewriteConflictCheck(storage, metadata, sequenceNumber)
    const { accepted, summary } = await updateFileGroups(
      storage,
      metadata,
      rewrites.filter(({ replaced }) => !findConflict(replaced)),
    )
    if (accepted.length === 0)
      throw createConflictError(findConflict(rewrites[0].replaced) ?? 'its source files changed')
    committedRewrites = accepted
    const next = await writeSnapshot(storage, metadata, {
      operation: 'replace',
      add: accepted.flatMap(({ outputFiles }) => outputFiles),
      remove: accepted.flatMap(({ replaced }) => replaced),
      summary: { ...summary, [REWRITE_KEY]: plan.id },
      dataSequenceNumber: sequenceNumber,
      havasuBounds: getTableSettings(metadata).havasuBounds,
    })
    return updateHavasuBounds(context, await updateInvalidOrigins(storage, next, origins), {})
  })
  const groupsDiscarded = rewrites.length - committedRewrites.length
  if (groupsDiscarded > 0)
    context.onWarning(
      `${formatCount(groupsDiscarded, 'file group')} of ${plan.table} changed during the rewrite and will be clustered by the next run.`,
    )
  const [read, written] = [
    committedRewrites.flatMap(({ replaced }) => replaced),
    committedRewrites.flatMap(({ outputFiles }) => outputFiles),
  ]
  const rewritten = {
    groups: committedRewrites.length,
    filesRead: read.length,
    bytesRead: sumBy(read, ({ size }) => size),
    filesWritten: written.length,
    bytesWritten: sumBy(written, ({ size }) => size),
    groupsDiscarded,
  }
  return { ...(await buildClusterResult(context, committed)), rewritten }
}
