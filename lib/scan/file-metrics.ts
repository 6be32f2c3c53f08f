import type { ValueSummary } from '../expressions/bounds-evaluator.js'
import type { DataFile } from '../iceberg/data-file.js'
import { getLeafField, type Leaf } from '../parquet/schema.js'
import { summarizeMetrics } from './value-summaries.js'

/** The summaries of manifest metrics, by the field id of the leaf and then by the location of the data file. */
export type FileMetrics = Map<number, Map<string, ValueSummary>>

/** A file list omits metrics to save memory. Those of the leaves that were filtered on are kept as long as it is. */
const metricsCache = new WeakMap<DataFile[], FileMetrics>()

/** Returns the metrics that have been collected for `files`. */
export function getCachedMetrics(files: DataFile[]): FileMetrics {
  return metricsCache.get(files) ?? new Map()
}

/** Summarizes the metrics of some leaves as manifest entries are read. */
export class MetricsCollector {
  private readonly summaries: Map<Leaf, Map<string, ValueSummary>>

  constructor(leaves: Leaf[]) {
    const leavesById = new Map(leaves.map((leaf) => [getLeafField(leaf).id, leaf]))
    this.summaries = new Map(Array.from(leavesById.values(), (leaf) => [leaf, new Map()]))
  }

  addEntry(file: DataFile): void {
    for (const [leaf, summaries] of this.summaries) summaries.set(file.location, summarizeMetrics(file, leaf))
  }

  /** Caches the metrics for `files`, all of whose entries must have been added. */
  cacheMetrics(files: DataFile[]): void {
    const metrics = getCachedMetrics(files)
    for (const [leaf, summaries] of this.summaries) metrics.set(getLeafField(leaf).id as number, summaries)
    metricsCache.set(files, metrics)
  }
}
