import { loadTable } from '../../catalog/catalog.js'
import { sumBy } from '../../common/collections.js'
import { getErrorText, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { planFiles } from '../../data/read/plan-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getSnapshot } from '../../iceberg/snapshots.js'
import {
  getMaxGroupBytes,
  type RewriteOptions,
  resolveRewriteOptions,
  validateRewriteOptions,
} from '../../rewrite/options.js'
import { planRewrite } from '../../rewrite/planner.js'
import { createRewriteTarget } from '../../rewrite/target.js'
import type { FileGroup, RewritePlan } from '../../rewrite/types.js'
import { createFileSelector } from '../../scan/file-pruning.js'
import { moveColumnFirst } from '../../scan/geometry-selection.js'
import type { Context } from '../../table/context.js'
import { findChangedFiles } from '../../table/source-index/file-groups.js'
import { readSourceIndex } from '../../table/source-index/source-index.js'
import { type Candidate, listCandidates } from './candidates.js'
import { groupByPartition, selectFileGroups } from './file-groups.js'
import { applyClusterSettings, type ClusterSettings, findClusterError } from './prepare.js'
import { markFilesToRepair } from './repair.js'

export interface ClusterOptions extends ClusterSettings, Partial<RewriteOptions> {
  table: string
  /** Also rewrite the files that are already clustered. */
  all?: boolean
  /** Only the files whose partition values and statistics may match, such as `year >= 2024`. Each is rewritten whole. */
  where?: string | string[]
  /** The geometry column to cluster by. Default: the primary one. */
  geometry?: string
  /** Select no further file group once this many bytes are selected. The next run clusters the rest. */
  maxBytes?: number
  /** The ids of rewrites whose output files are skipped, to continue a run with `all` that `maxBytes` has ended. */
  previousRewrites?: string[]
  /** Rewrite even if no engine could then skip a file, so that the table no longer reads source files. */
  copy?: boolean
  dryRun?: boolean
}

export interface ClusterOperation {
  kind: 'cluster'
  settings: ClusterSettings
  formatVersion: number
  /** The sequence number of the snapshot that was read. */
  sequenceNumber: number
  /** Whether `maxBytes` has left file groups unselected. */
  isPartial?: boolean
}

export type ClusterPlan = RewritePlan<ClusterOperation>

/** Returns `groups` without the in-place files that have changed, since reading one would fail the whole rewrite. */
async function omitChangedFiles(context: Context, table: string, groups: FileGroup[]): Promise<FileGroup[]> {
  const changed = new Set(
    await findChangedFiles(
      context.storage,
      groups.flatMap(({ files }) => files),
    ),
  )
  const [example] = changed
  if (!example) return groups
  const unchangedGroups = groups
    .map((group) => ({ ...group, files: group.files.filter((file) => !changed.has(file)) }))
    .filter(({ files }) => files.length > 0)
  const error = new RejectedError(
    'FILE_CHANGED',
    `The source has changed or lost ${formatCount(changed.size, 'file')} since the last sync, such as ${example.location}.`,
    { table, file: example.location, fix: buildMessage`Run ${referToJob('sync', { table })}, then cluster again.` },
  )
  if (unchangedGroups.length === 0) throw error
  context.onWarning(getErrorText(error))
  return unchangedGroups
}

/** Returns each of `groups` with the file scan tasks of its candidates. */
async function planFileGroups(
  { storage }: Context,
  metadata: TableMetadata,
  groups: Candidate[][],
): Promise<FileGroup[]> {
  const planned = await planFiles(storage, metadata, { entries: groups.flat().map(({ file }) => file) })
  let offset = 0
  return groups.map((group) => {
    const { specId, partition } = group[0].file
    offset += group.length
    return { specId, partition, files: planned.slice(offset - group.length, offset).map(({ task }) => task) }
  })
}

/**
 * Selects the files to cluster and returns the plan for their rewrite, or undefined if there are none. Writes nothing.
 * `onSelected` is called before the files are sampled.
 */
export async function planCluster(
  context: Context,
  options: ClusterOptions,
  onSelected?: (groups: FileGroup[], workers: number) => void,
): Promise<ClusterPlan | undefined> {
  const { storage } = context
  const { table, havasuBounds, bboxColumns, geoparquet, maxBytes = Number.POSITIVE_INFINITY } = options
  const rewriteOptions = validateRewriteOptions(options)
  const metadata = applyClusterSettings((await loadTable(context.catalog, table)).metadata, options)
  const error = await findClusterError(storage, table, metadata)
  if (error && !options.copy) throw error
  const target = createRewriteTarget(metadata)
  target.geometry = moveColumnFirst(target.geometry, options.geometry)

  const isSelected = await createFileSelector(metadata, options.where)
  const candidates: Candidate[] = []
  let tableRowCount = 0
  for await (const candidate of listCandidates(storage, metadata, target.geometry, isSelected)) {
    tableRowCount += candidate.file.rows
    const isRewritten = options.previousRewrites?.some((id) => candidate.run?.startsWith(`k${id}.`))
    if (!isRewritten && !candidate.isExcluded) candidates.push(candidate)
  }
  if (!options.all) await markFilesToRepair(storage, metadata, target, candidates)
  const partitions = groupByPartition(candidates, await readSourceIndex(storage, metadata))

  const maxGroupBytes = Math.min(getMaxGroupBytes(rewriteOptions), maxBytes)
  const selected: Candidate[][] = []
  let selectedBytes = 0
  const fileGroups = partitions.flatMap((files) => selectFileGroups(files, maxGroupBytes, options.all ?? false))
  for (const group of fileGroups) {
    if (selectedBytes >= maxBytes) break
    selected.push(group)
    selectedBytes += sumBy(group, ({ file }) => file.size)
  }
  if (selected.length === 0) return undefined
  const groups = await planFileGroups(context, metadata, selected)
  onSelected?.(groups, rewriteOptions.workers)
  const operation: ClusterOperation = {
    kind: 'cluster',
    settings: { havasuBounds, bboxColumns, geoparquet },
    formatVersion: metadata['format-version'],
    sequenceNumber: getSnapshot(metadata)?.['sequence-number'] ?? 0,
    isPartial: selected.length < fileGroups.length,
  }
  return planRewrite(context, {
    table,
    target,
    groups: await omitChangedFiles(context, table, groups),
    options: resolveRewriteOptions(rewriteOptions, tableRowCount),
    operation,
  })
}
