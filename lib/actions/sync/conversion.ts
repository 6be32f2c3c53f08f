import { getPartitionKey } from '../../iceberg/partition.js'
import { getMaxGroupBytes, type RewriteOptions } from '../../rewrite/options.js'
import { planRewrite } from '../../rewrite/planner.js'
import { collectRewrite } from '../../rewrite/results.js'
import { rewriteAndCommit } from '../../rewrite/run.js'
import { createRewriteTarget } from '../../rewrite/target.js'
import type { FileGroup, RewritePlan } from '../../rewrite/types.js'
import type { CommitResult } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { binPackFiles, groupBy } from '../cluster/file-groups.js'
import { findInvalidOrigins } from '../cluster/invalid-origins.js'
import { commitSync } from './commit.js'
import type { FileToConvert, IngestionPlan } from './ingestion/ingestion.js'
import { assertCommitRequirements, type PendingCommit } from './pending-commit.js'
import { type ConversionOperation, parsePendingCommit, serializePendingCommit } from './stored-commit.js'

/** Keeps changed files apart from `unchangedSources`, so that replacing one of them again does not rewrite those. */
function buildFileGroups(files: FileToConvert[], unchangedSources: Set<string>, maxBytes: number): FileGroup[] {
  return groupBy(files, (file) => `${unchangedSources.has(file.input.location)}${getPartitionKey(file)}`).flatMap(
    (partitionFiles) => {
      const { specId, partition } = partitionFiles[0]
      const bins = binPackFiles(
        partitionFiles.map(({ input }) => ({ file: input })),
        maxBytes,
      )
      return bins.map((bin) => ({ specId, partition, files: bin.map(({ file }) => file) }))
    },
  )
}

/** Plans the clustering rewrite of `filesToConvert` into the schema of `pendingMetadata`. */
export function planConversion(
  context: Context,
  { pendingMetadata, filesToConvert, readOptions }: IngestionPlan,
  unchangedSources: Set<string>,
  pending: PendingCommit,
  rewriteOptions: RewriteOptions,
): Promise<RewritePlan<ConversionOperation>> {
  return planRewrite(context, {
    table: pending.table,
    target: { ...createRewriteTarget(pendingMetadata, { rowsAreNew: true }), ...readOptions },
    groups: buildFileGroups(filesToConvert, unchangedSources, getMaxGroupBytes(rewriteOptions)),
    options: rewriteOptions,
    operation: serializePendingCommit(pending),
  })
}

/** Commits the output of `plan`, whose tasks have all run, together with the rest of its sync. */
export async function commitConvertedFiles(
  context: Context,
  plan: RewritePlan<ConversionOperation>,
): Promise<CommitResult> {
  const rewritten = await collectRewrite(context, plan)
  const pending = parsePendingCommit(plan.operation)
  const rewrites = rewritten.map(({ group, outputFiles }) => ({ replaced: group.files, outputFiles }))
  const origins = await findInvalidOrigins(context.storage, pending.pendingMetadata.metadata, plan.target, rewrites)
  return commitSync(context, pending, rewrites, origins)
}

export function runConversion(context: Context, plan: RewritePlan<ConversionOperation>): Promise<CommitResult> {
  const pending = parsePendingCommit(plan.operation)
  const assertPlanValid = async (): Promise<void> =>
    assertCommitRequirements(pending, (await context.catalog.load(plan.table))?.metadata)
  return rewriteAndCommit(context, plan, () => commitConvertedFiles(context, plan), assertPlanValid)
}
