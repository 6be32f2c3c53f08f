import type { FileScanTask } from '../data/read/file-scan-task.js'
import type { ReadTarget } from '../data/read/read-target.js'
import type { WriteTarget } from '../data/write/row-group-encoder.js'
import type { DataFile, Partition } from '../iceberg/data-file.js'
import type { Context } from '../table/context.js'
import type { StructType } from '../types/type.js'
import type { CellMap } from './cell-map.js'
import type { RewriteCounters } from './counters.js'
import type { RewriteOptions } from './options.js'

/** The part of a job's context that a task uses. */
export type TaskContext = Pick<Context, 'storage'>

/** Rows are clustered by the first of `geometry`. */
export interface RewriteTarget extends ReadTarget, WriteTarget {
  tableUuid: string
  dataDirectory: string
  /** Table properties that the output files do not satisfy. The planner reports them. */
  warnings?: string[]
}

/** Files of one partition that are rewritten and committed together. */
export interface FileGroup {
  specId: number
  partition: Partition
  files: FileScanTask[]
  /** Replaces the target's schema for this group. Set if the table has opaque fields. */
  schema?: StructType
}

export interface PlannedGroup extends FileGroup {
  /** An estimate of its size in memory. */
  decodedBytes: number
  /** Absent if the group fits one worker, and so skips the spill. */
  cellMap?: CellMap
  /** How many consecutive cells of `cellMap` share an output file. */
  cellsPerFile?: number
}

/** The row groups of a file that begin in a range of its rows. */
export interface Slice {
  file: number
  fromRow: number
  toRow: number
}

export interface ScatterTask {
  group: number
  slices: Slice[]
  /** Estimated bytes of input files. */
  bytes: number
}

export interface CellRange {
  group: number
  fromCell: number
  toCell: number
  /** This many consecutive cells form a rectangle, and end an output file. Default: the whole range. */
  cellsPerFile?: number
}

/** Either a range of one group's cells, or some whole small groups. */
export type GatherTask = { bytes: number; rows: number } & (CellRange | { groups: number[] })

/** The inputs and tasks of a rewrite. A task is an index into `scatters` or `gathers`. */
export interface RewritePlan<Operation = unknown> {
  id: string
  /** Where it is stored. Spill and task results are named after it. */
  location: string
  table: string
  /** The data that the committing job needs. It is stored as it is. */
  operation: Operation
  target: RewriteTarget
  options: RewriteOptions
  groups: PlannedGroup[]
  scatters: ScatterTask[]
  gathers: GatherTask[]
}

export interface ScatterResult {
  spill: string
  /** Per segment, three numbers per cell: its extent's end offset in the spill, uncompressed length and row count. */
  blockIndexes: Float64Array[]
  read: RewriteCounters
}

/** The result of a gather task for one file group. */
export interface GatheredGroup {
  group: number
  outputFiles: DataFile[]
  /** Counted from the input files, if the group skipped the spill. */
  read: RewriteCounters
  written: RewriteCounters
}
