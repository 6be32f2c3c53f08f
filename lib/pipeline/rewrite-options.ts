import { type Backlog, computeClusterBacklog } from '../actions/cluster/backlog.js'
import { listCandidates } from '../actions/cluster/candidates.js'
import type { ClusterOptions } from '../actions/cluster/plan.js'
import { loadTable } from '../catalog/catalog.js'
import { GiB, MiB } from '../common/units.js'
import type { RewriteOptions } from '../rewrite/options.js'
import { MAX_PLAN_BYTES, MAX_PLAN_FILES } from '../rewrite/plan-limits.js'
import type { Context } from '../table/context.js'
import { type PipelineSettings, settingsShape } from './contract/settings.js'

/** The memory that a task needs in addition to `memoryBytes`: Node, the SDK, the plan and parts in flight. */
const RESERVED_MB = 500
/** Of the 10 GiB in a task's `/tmp`. The rest is for the last batch and for the columns of a wide row group. */
const STAGING_BYTES = 4 * GiB
/** Planning for more workers than this would only make the tasks smaller. */
const MAX_WORKERS = 256

export type ClusteringSettings = PipelineSettings['clustering']

export function getDefaultClustering(): ClusteringSettings {
  return settingsShape.clustering.parse(true)
}

function getTaskMemoryBytes(clustering: ClusteringSettings): number {
  return (clustering.taskMemoryMb - RESERVED_MB) * MiB
}

/** Returns `options` within the memory of a task. A plan may be older than the current `taskMemoryMb`. */
export function limitTaskMemory({ clustering }: PipelineSettings, options: RewriteOptions): RewriteOptions {
  return { ...options, memoryBytes: Math.min(options.memoryBytes, getTaskMemoryBytes(clustering) * options.workers) }
}

/** Returns the planner's options, with one worker per concurrent task. `options.memoryBytes` is that of one task. */
export function getRewriteOptions(
  { clustering }: Pick<PipelineSettings, 'clustering'>,
  options: Partial<RewriteOptions> = {},
): Partial<RewriteOptions> {
  const availableBytes = getTaskMemoryBytes(clustering)
  const workers = Math.min(clustering.concurrency, MAX_WORKERS)
  return {
    rowGroupRows: options.rowGroupRows ?? clustering.rowGroupRows,
    targetFileBytes: options.targetFileBytes ?? clustering.targetFileBytes,
    compressionLevel: options.compressionLevel ?? clustering.compressionLevel,
    memoryBytes: Math.min(options.memoryBytes ?? clustering.memoryBytes ?? availableBytes, availableBytes) * workers,
    workers,
    stagingBytes: STAGING_BYTES,
  }
}

export function getClusterOptions(settings: PipelineSettings, options: ClusterOptions): ClusterOptions {
  const statistics = settings.icebergTables[options.table]?.cluster
  return {
    ...options,
    bboxColumns: options.bboxColumns ?? (statistics === 'bbox-columns' || undefined),
    havasuBounds: options.havasuBounds ?? (statistics === 'havasu-bounds' || undefined),
    ...getRewriteOptions(settings, options),
  }
}

/** Returns the maximum size of the backlog's files that one execution rewrites. */
export function getMaxPlanBytes({ fileCount, sizeBytes }: Pick<Backlog, 'fileCount' | 'sizeBytes'>): number {
  return fileCount > MAX_PLAN_FILES
    ? Math.min((sizeBytes / fileCount) * MAX_PLAN_FILES, MAX_PLAN_BYTES)
    : MAX_PLAN_BYTES
}

/** Returns `getMaxPlanBytes` for the unclustered files of `tableName`, or with `all` for all its files. */
export async function readMaxPlanBytes(context: Context, tableName: string, all = false): Promise<number> {
  const table = await loadTable(context.catalog, tableName)
  if (!all) return getMaxPlanBytes(await computeClusterBacklog(context, table))
  const totals = { fileCount: 0, sizeBytes: 0 }
  for await (const { file } of listCandidates(context.storage, table.metadata, [])) {
    totals.fileCount++
    totals.sizeBytes += file.size
  }
  return getMaxPlanBytes(totals)
}
