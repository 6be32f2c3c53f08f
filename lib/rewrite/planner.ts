import { randomBytes } from 'node:crypto'
import { mapConcurrently } from '../common/concurrency.js'
import { MiB } from '../common/units.js'
import { getGroupTarget, splitByLayout } from '../data/read/opaque-columns.js'
import { prepareForDetaching } from '../parquet/buffer-pool.js'
import { isRemote } from '../storage/location.js'
import type { Context } from '../table/context.js'
import { buildCellMap } from './cell-map.js'
import {
  ASSUMED_EXPANSION,
  getMaxCellBytes,
  getPreferredCellBytes,
  MAX_CELLS,
  type RewriteOptions,
  resolveRewriteOptions,
} from './options.js'
import { getRewritesDirectory } from './plan.js'
import { ROW_OVERHEAD_BYTES } from './rows.js'
import { GroupSampler, type GroupSize } from './sampling.js'
import { resolveTarget } from './target.js'
import { getGroupRowCount, getGroupSizeBytes, MAX_TASK_BYTES, planTasks } from './task-planner.js'
import type { FileGroup, PlannedGroup, RewritePlan, RewriteTarget } from './types.js'

/** The approximate size of the CPU cache. Random reads from a larger array stall on main memory. */
const CACHED_BYTES = 2 * MiB
/** Cell sizes are estimated from a sample, so they are planned slightly below whole row groups. */
const ROW_GROUP_FILL = 0.92
/** Beyond this count cells grow instead, since each batch would be split into very small blocks. */
const PREFERRED_CELLS = 256

export interface RewriteRequest<Operation> {
  table: string
  target: RewriteTarget
  /** None should be larger than `getMaxGroupBytes`. */
  groups: FileGroup[]
  options?: Partial<RewriteOptions>
  operation: Operation
}

interface Budget {
  options: RewriteOptions
  cellBytes: number
  remote: boolean
}

/**
 * Returns the cell count. Rows are accessed at random within a cell, so its widest leaf should fit the CPU cache,
 * except on S3, where requests cost more.
 */
function computeCellCount(
  rowCount: number,
  { decodedBytes, widestLeafBytes }: GroupSize,
  { options, cellBytes, remote }: Budget,
): number {
  const preferredCount = Math.min(
    Math.max(decodedBytes / cellBytes, remote ? 1 : widestLeafBytes / CACHED_BYTES),
    PREFERRED_CELLS,
  )
  const rowGroupCount = rowCount / (options.rowGroupRows * ROW_GROUP_FILL)
  const alignedCount = rowGroupCount / Math.max(Math.round(rowGroupCount / preferredCount), 1)
  return Math.ceil(Math.min(Math.max(alignedCount, decodedBytes / (getMaxCellBytes(options) * 0.8)), MAX_CELLS))
}

/** Returns the number of output files, each of at most the target size, and the number of cells in each. */
function computeFileLayout(
  group: FileGroup,
  size: GroupSize,
  budget: Budget,
): { fileCount: number; cellsPerFile: number } {
  const { options } = budget
  const cellCount = computeCellCount(getGroupRowCount(group), size, budget)
  const minFileCount = Math.max(getGroupSizeBytes(group) / options.targetFileBytes, size.decodedBytes / MAX_TASK_BYTES)
  if (options.stagingBytes) {
    const cellsPerFile = Math.max(Math.floor(cellCount / Math.ceil(minFileCount)), 1)
    return { fileCount: Math.ceil(cellCount / cellsPerFile), cellsPerFile }
  }
  // Each file is one gather task, so a multiple of the workers keeps all of them busy.
  const fileCount = Math.ceil(minFileCount / options.workers) * options.workers
  // Rounding up to two cells per file could double the cells, and the spill reads with them.
  return cellCount < 2 * fileCount
    ? { fileCount: cellCount, cellsPerFile: 1 }
    : { fileCount, cellsPerFile: Math.ceil(cellCount / fileCount) }
}

async function planGroup(
  context: Context,
  target: RewriteTarget,
  group: FileGroup,
  budget: Budget,
): Promise<PlannedGroup> {
  const maxUnspilledBytes = Math.min(2 * budget.cellBytes, getMaxCellBytes(budget.options) * 0.8)
  const assumedBytes = getGroupSizeBytes(group) * ASSUMED_EXPANSION + getGroupRowCount(group) * ROW_OVERHEAD_BYTES
  if (assumedBytes <= maxUnspilledBytes / 4) return { ...group, decodedBytes: assumedBytes }
  const sampler = new GroupSampler(context.storage, target, group)
  const size = await sampler.estimateSize()
  const { decodedBytes } = size
  if (decodedBytes <= maxUnspilledBytes) return { ...group, decodedBytes }

  const { fileCount, cellsPerFile } = computeFileLayout(group, size, budget)
  const sample = await sampler.readSample(fileCount * cellsPerFile)
  const unboundedFileCount = Math.min(
    Math.round(fileCount * (1 - sample.bboxes.length / 4 / sample.rowCount)),
    fileCount - 1,
  )
  const cellMap = buildCellMap(
    sample.bboxes,
    (fileCount - unboundedFileCount) * cellsPerFile,
    cellsPerFile,
    unboundedFileCount * cellsPerFile,
  )
  return { ...group, decodedBytes, cellMap, cellsPerFile }
}

/**
 * Estimates the size of each file group, splits large ones into cells by a sample, and lists the tasks. Writes nothing.
 */
export async function planRewrite<Operation>(
  context: Context,
  request: RewriteRequest<Operation>,
): Promise<RewritePlan<Operation>> {
  prepareForDetaching()
  const { table, operation } = request
  const options = resolveRewriteOptions(request.options)
  const target = await resolveTarget(context, request.target, request.groups[0]?.files[0], options.compressionLevel)
  const remote = isRemote(context.warehouse)
  const budget = {
    options,
    remote,
    cellBytes: Math.min(getPreferredCellBytes(context.warehouse), getMaxCellBytes(options) * 0.8),
  }
  const inputGroups = await splitByLayout(context.storage, target, request.groups)
  const groups = await mapConcurrently(inputGroups, remote ? 2 : 1, (group, done) => {
    context.onProgress({ step: 'planning', done, total: inputGroups.length })
    return planGroup(context, getGroupTarget(target, group), group, budget)
  })
  const id = randomBytes(6).toString('hex')
  return {
    id,
    location: `${getRewritesDirectory(context, table)}/${id}.plan`,
    table,
    operation,
    target,
    options,
    groups,
    ...planTasks(groups, options, budget.cellBytes),
  }
}
