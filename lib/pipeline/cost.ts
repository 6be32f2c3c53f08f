import { sumBy } from '../common/collections.js'
import { formatCount, formatSize } from '../common/units.js'
import { getCellCount } from '../rewrite/cell-map.js'
import { getMaxCellBytes, validateRewriteOptions } from '../rewrite/options.js'
import { getMaxPreloadBytes } from '../rewrite/read-batches.js'
import { CONCURRENT_SPILL_READS } from '../rewrite/spill-reader.js'
import { getMaxExtentBytes } from '../rewrite/spill-writer.js'
import { getGroupSizeBytes, planTasks } from '../rewrite/task-planner.js'
import type { CellRange, PlannedGroup, RewritePlan, ScatterTask } from '../rewrite/types.js'
import { UPLOAD_PART_BYTES } from './contract/task-batches.js'
import { type ClusteringSettings, getDefaultClustering, getRewriteOptions } from './rewrite-options.js'

/** List prices in us-east-1, in dollars. `diskSecond` is for 10 GiB of ephemeral storage. */
const PRICES = {
  gbSecond: 0.0000133334,
  diskSecond: 9.5 * 0.0000000309,
  invocation: 0.2e-6,
  get: 0.0004e-3,
  put: 0.005e-3,
  transition: 0.025e-3,
}

// A task is assumed to use the network, the disk and the CPU in turn, never at once.
const NETWORK_BYTES_PER_SECOND = 78e6
const DISK_BYTES_PER_SECOND = 150e6
const SECONDS_PER_READ = 0.03
/** Decoded bytes per second in each phase: the rate of `points` in the benchmark's `pipeline` section. */
const CPU_BYTES_PER_SECOND = 75e6
/** A function with less memory gets that fraction of a vCPU. */
const MB_PER_VCPU = 1769
/** The average size of a read or an extent, as a fraction of its maximum. */
const FILL_FRACTION = 0.8

/** Starting up, loading the settings and the plan, and storing the result, which the commit reads. */
const TASK_OVERHEAD = { seconds: 2, gets: 6, puts: 1, transitions: 3 }
/** Planning and committing, which also check each file and sample each group that spills. */
const CONTROL = { seconds: 5, secondsPerFile: 0.005, secondsPerSample: 10, gets: 70, getsPerSample: 14, puts: 16 }

/** The estimated cost of a plan on Step Functions and Lambda. */
export interface Estimate {
  scatterTasks: number
  gatherTasks: number
  /** The size of the input files. */
  bytes: number
  /** The number of S3 requests. */
  requests: number
  lambdaSeconds: number
  longestTaskSeconds: number
  /** From planning to the commit, if `clustering.concurrency` tasks run at once. */
  elapsedSeconds: number
  dollars: number
}

interface Workload {
  /** Read once and written once. The spill and the output are assumed to be as large as the input. */
  bytes: number
  decodedBytes: number
  stagedBytes: number
  gets: number
  /** How many of `gets` are in flight at once. */
  concurrentGets: number
  puts: number
}

const getExpansion = (group: PlannedGroup): number => group.decodedBytes / (getGroupSizeBytes(group) || 1)

/** Counts one PUT, or the parts of a multipart upload and the two requests around them. */
function countUploadRequests(sizeBytes: number): number {
  return sizeBytes < UPLOAD_PART_BYTES ? 1 : 2 + Math.ceil(sizeBytes / UPLOAD_PART_BYTES)
}

/** Counts the reads of the footers and row groups of `fileCount` files of `sizeBytes` in all. */
function countInputReads({ options }: RewritePlan, fileCount: number, sizeBytes: number): number {
  const readBytes = FILL_FRACTION * getMaxPreloadBytes(0.75 * getMaxCellBytes(options))
  return fileCount * (1 + Math.ceil(sizeBytes / fileCount / readBytes))
}

function estimateScatter(plan: RewritePlan, { slices, bytes }: ScatterTask, expansion: number): Workload {
  const [gets, puts] = [countInputReads(plan, slices.length, bytes), countUploadRequests(bytes)]
  return { bytes, decodedBytes: bytes * expansion, stagedBytes: bytes, gets, concurrentGets: 1, puts }
}

/** Counts the extents of one cell of `group`, if each of `scatters` has rows in every cell, as without spatial order. */
function countCellExtents({ options }: RewritePlan, group: PlannedGroup, scatters: ScatterTask[]): number {
  const cellFraction = getExpansion(group) / (group.cellMap ? getCellCount(group.cellMap) : 1)
  const extentBytes = FILL_FRACTION * getMaxExtentBytes(options)
  return sumBy(scatters, ({ bytes }) =>
    Math.ceil(Math.max((bytes * cellFraction) / extentBytes, bytes / (options.stagingBytes ?? bytes))),
  )
}

function estimateSpilledGroup(plan: RewritePlan, index: number): { scatters: Workload[]; gathers: Workload[] } {
  const expansion = getExpansion(plan.groups[index])
  const scatters = plan.scatters.filter(({ group }) => group === index)
  const extentCount = countCellExtents(plan, plan.groups[index], scatters)
  const estimateGather = (bytes: number, { fromCell, toCell, cellsPerFile }: CellRange): Workload => {
    const fileCount = (toCell - fromCell) / (cellsPerFile ?? toCell - fromCell)
    return {
      bytes,
      decodedBytes: bytes * expansion,
      stagedBytes: 0,
      gets: scatters.length + (toCell - fromCell) * extentCount,
      concurrentGets: CONCURRENT_SPILL_READS,
      puts: fileCount * countUploadRequests(bytes / fileCount),
    }
  }
  return {
    scatters: scatters.map((task) => estimateScatter(plan, task, expansion)),
    gathers: plan.gathers.flatMap((task) =>
      'group' in task && task.group === index ? estimateGather(task.bytes, task) : [],
    ),
  }
}

function estimateWholeGroups(plan: RewritePlan, groups: PlannedGroup[]): Workload {
  return {
    bytes: sumBy(groups, getGroupSizeBytes),
    // The task both decodes and encodes, without the spill between them.
    decodedBytes: sumBy(groups, (group) => 1.5 * group.decodedBytes),
    stagedBytes: 0,
    gets: sumBy(groups, (group) => countInputReads(plan, group.files.length, getGroupSizeBytes(group))),
    concurrentGets: 1,
    puts: sumBy(groups, (group) => countUploadRequests(getGroupSizeBytes(group))),
  }
}

/** Returns the workloads of the scatter phase and of the gather phase. */
function estimatePhases(plan: RewritePlan): Workload[][] {
  const spilled = plan.groups.flatMap(({ cellMap }, index) => (cellMap ? estimateSpilledGroup(plan, index) : []))
  const wholeGroups = plan.gathers.flatMap((task) =>
    'groups' in task
      ? estimateWholeGroups(
          plan,
          task.groups.map((index) => plan.groups[index]),
        )
      : [],
  )
  return [spilled.flatMap(({ scatters }) => scatters), [...spilled.flatMap(({ gathers }) => gathers), ...wholeGroups]]
}

function estimateSeconds(
  { bytes, decodedBytes, stagedBytes, gets, concurrentGets }: Workload,
  memoryMb: number,
): number {
  return (
    TASK_OVERHEAD.seconds +
    (2 * bytes) / NETWORK_BYTES_PER_SECOND +
    (2 * stagedBytes) / DISK_BYTES_PER_SECOND +
    decodedBytes / CPU_BYTES_PER_SECOND / Math.min(memoryMb / MB_PER_VCPU, 1) +
    (gets * SECONDS_PER_READ) / concurrentGets
  )
}

/** Returns `plan`, which may have been made for one machine, with the tasks that the pipeline runs for its groups. */
function toPipelinePlan(plan: RewritePlan, clustering: ClusteringSettings): RewritePlan {
  if (plan.options.stagingBytes) return plan
  const options = {
    ...validateRewriteOptions(getRewriteOptions({ clustering })),
    rowGroupRows: plan.options.rowGroupRows,
  }
  return { ...plan, options, ...planTasks(plan.groups, options, getMaxCellBytes(options)) }
}

export function estimateCost(rewritePlan: RewritePlan, clustering = getDefaultClustering()): Estimate {
  const { taskMemoryMb, concurrency } = clustering
  const plan = toPipelinePlan(rewritePlan, clustering)
  const phases = estimatePhases(plan)
  const tasks = phases.flat()
  const getSeconds = (task: Workload): number => estimateSeconds(task, taskMemoryMb)
  const findLongestSeconds = (workloads: Workload[]): number =>
    workloads.reduce((longest, task) => Math.max(longest, getSeconds(task)), 0)
  const fileCount = sumBy(plan.groups, ({ files }) => files.length)
  const sampleCount = plan.groups.filter(({ cellMap }) => cellMap).length
  const controlSeconds = CONTROL.seconds + fileCount * CONTROL.secondsPerFile + sampleCount * CONTROL.secondsPerSample
  const lambdaSeconds = controlSeconds + sumBy(tasks, getSeconds)
  const controlGets = CONTROL.gets + 2 * fileCount + sampleCount * CONTROL.getsPerSample
  const gets = controlGets + sumBy(tasks, (task) => TASK_OVERHEAD.gets + task.gets)
  const puts = CONTROL.puts + sumBy(tasks, (task) => TASK_OVERHEAD.puts + task.puts)
  // A phase ends at most one task after its slots begin to fall idle.
  const phaseSeconds = sumBy(
    phases,
    (phase) => (phase.length > concurrency ? sumBy(phase, getSeconds) / concurrency : 0) + findLongestSeconds(phase),
  )
  return {
    scatterTasks: plan.scatters.length,
    gatherTasks: plan.gathers.length,
    bytes: sumBy(plan.groups, getGroupSizeBytes),
    requests: gets + puts,
    lambdaSeconds: Math.ceil(lambdaSeconds),
    longestTaskSeconds: Math.ceil(findLongestSeconds(tasks)),
    elapsedSeconds: Math.ceil(controlSeconds + phaseSeconds),
    dollars:
      lambdaSeconds * ((taskMemoryMb / 1024) * PRICES.gbSecond + PRICES.diskSecond) +
      gets * PRICES.get +
      puts * PRICES.put +
      tasks.length * (PRICES.invocation + TASK_OVERHEAD.transitions * PRICES.transition),
  }
}

export function describeEstimate(estimate: Estimate): string {
  const { scatterTasks, gatherTasks, bytes, requests, lambdaSeconds, elapsedSeconds, dollars } = estimate
  const tasks = `${formatCount(scatterTasks, 'scatter task')} and ${formatCount(gatherTasks, 'gather task')}`
  const price = dollars < 0.01 ? 'under $0.01' : `about $${dollars.toFixed(2)}`
  return (
    `On AWS: ${tasks} over ${formatSize(bytes)}, about ${formatCount(requests, 'S3 request')} and ` +
    `${formatCount(lambdaSeconds, 'Lambda second')} in ${formatCount(Math.ceil(elapsedSeconds / 60), 'minute')}, ` +
    `for ${price} at us-east-1 list prices.`
  )
}
