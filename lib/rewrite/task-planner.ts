import { sumBy } from '../common/collections.js'
import { GiB } from '../common/units.js'
import { getCellCount } from './cell-map.js'
import type { RewriteOptions } from './options.js'
import type { FileGroup, GatherTask, PlannedGroup, RewritePlan, ScatterTask } from './types.js'

/** Decoded bytes and files per task: about a minute of a Lambda's 15, at its 78 MB/s. */
export const MAX_TASK_BYTES = 2 * GiB
const MAX_TASK_FILES = 1000
const TASKS_PER_WORKER = 8
/**
 * With `stagingBytes`, a cell takes one read per scatter task, so tasks are fewer and last about three minutes. Their
 * input files still have at most `MAX_TASK_BYTES`.
 */
const MAX_MERGING_TASK_BYTES = 8 * GiB
const MERGING_TASKS_PER_WORKER = 2

export const getGroupSizeBytes = ({ files }: FileGroup): number => sumBy(files, (file) => file.size)
export const getGroupRowCount = ({ files }: FileGroup): number => sumBy(files, (file) => file.rows)

/** Returns the maximum decoded bytes of a scatter or gather task of `group`. */
function getMaxTaskBytes(group: PlannedGroup, { stagingBytes }: RewriteOptions): number {
  // Parsing text takes several times as long per byte.
  if (!stagingBytes || group.files.some((file) => file.text)) return MAX_TASK_BYTES
  return Math.min((MAX_TASK_BYTES * group.decodedBytes) / getGroupSizeBytes(group), MAX_MERGING_TASK_BYTES)
}

/**
 * Splits the files of `group` into tasks of equal size. Large files are split by row range, without reading footers.
 */
function planScatterTasks(group: PlannedGroup, index: number, taskBytes: number, workers: number): ScatterTask[] {
  const inputBytesPerTask = getGroupSizeBytes(group) / Math.ceil(group.decodedBytes / taskBytes)
  const expansion = group.decodedBytes / getGroupSizeBytes(group)
  const tasks: ScatterTask[] = []
  group.files.forEach(({ size, rows, text }, file) => {
    // Each slice of a gzipped file inflates it from its start.
    const maxPartCount = text?.isGzipped
      ? Math.max(workers, Math.ceil((size * expansion) / MAX_TASK_BYTES))
      : Number.POSITIVE_INFINITY
    const partCount = Math.min(Math.max(Math.round(size / inputBytesPerTask), 1), maxPartCount)
    for (let part = 0; part < partCount; part++) {
      const last = tasks.at(-1)
      const slice = {
        file,
        fromRow: Math.floor((rows * part) / partCount),
        toRow: Math.floor((rows * (part + 1)) / partCount),
      }
      const joinsLastTask =
        last &&
        part === 0 &&
        last.bytes + size / partCount / 2 < inputBytesPerTask &&
        last.slices.length < MAX_TASK_FILES
      if (!joinsLastTask) tasks.push({ group: index, slices: [], bytes: 0 })
      tasks[tasks.length - 1].slices.push(slice)
      tasks[tasks.length - 1].bytes += Math.ceil(size / partCount)
    }
  })
  return tasks
}

/** Splits the output files of `group`, of `cellsPerFile` cells each, into at most `maxTaskCount` tasks of equal size. */
function planCellTasks(
  group: PlannedGroup,
  index: number,
  { cellCount, cellsPerFile }: { cellCount: number; cellsPerFile: number },
  maxTaskCount: number,
): GatherTask[] {
  const fileCount = cellCount / cellsPerFile
  const taskCount = Math.min(fileCount, maxTaskCount)
  const [sizeBytes, rowCount] = [getGroupSizeBytes(group), getGroupRowCount(group)]
  return Array.from({ length: taskCount }, (_, task) => {
    const [fromCell, toCell] = [task, task + 1].map(
      (bound) => Math.floor((fileCount * bound) / taskCount) * cellsPerFile,
    )
    const fraction = (toCell - fromCell) / cellCount
    const [bytes, rows] = [Math.ceil(sizeBytes * fraction), Math.ceil(rowCount * fraction)]
    return { group: index, fromCell, toCell, cellsPerFile, bytes, rows }
  })
}

/** Packs the groups that skip the spill into tasks. */
function planWholeGroupTasks(groups: PlannedGroup[], taskBytes: number): GatherTask[] {
  const tasks: (GatherTask & { groups: number[] })[] = []
  let fillFraction = Number.POSITIVE_INFINITY
  groups.forEach((group, index) => {
    if (group.cellMap) return
    if (fillFraction >= 1) {
      tasks.push({ groups: [], bytes: 0, rows: 0 })
      fillFraction = 0
    }
    const task = tasks[tasks.length - 1]
    task.groups.push(index)
    task.bytes += getGroupSizeBytes(group)
    task.rows += getGroupRowCount(group)
    fillFraction += Math.max(group.decodedBytes / taskBytes, group.files.length / MAX_TASK_FILES)
  })
  return tasks
}

/** Returns the tasks that rewrite `groups`, balanced over the workers. `minTaskBytes` is in decoded bytes. */
export function planTasks(
  groups: PlannedGroup[],
  options: RewriteOptions,
  minTaskBytes: number,
): Pick<RewritePlan, 'scatters' | 'gathers'> {
  const { workers, stagingBytes } = options
  const taskCount = workers * (stagingBytes ? MERGING_TASKS_PER_WORKER : TASKS_PER_WORKER)
  const balancedBytes = Math.max(sumBy(groups, (group) => group.decodedBytes) / taskCount, minTaskBytes)
  const spilled = groups.flatMap((group, index) => {
    if (!group.cellMap) return []
    const taskBytes = Math.min(balancedBytes, getMaxTaskBytes(group, options))
    const cells = { cellCount: getCellCount(group.cellMap), cellsPerFile: group.cellsPerFile ?? 1 }
    // Every gather task reads every scatter result of its group, so on S3 one task writes several files.
    const maxGatherCount = stagingBytes ? Math.ceil(group.decodedBytes / taskBytes) : Number.POSITIVE_INFINITY
    return {
      scatters: planScatterTasks(group, index, taskBytes, workers),
      gathers: planCellTasks(group, index, cells, maxGatherCount),
    }
  })
  return {
    scatters: spilled.flatMap(({ scatters }) => scatters),
    gathers: [
      ...spilled.flatMap(({ gathers }) => gathers),
      ...planWholeGroupTasks(groups, Math.min(balancedBytes, MAX_TASK_BYTES)),
    ],
  }
}
