import type { DataFile } from './data-file.js'
import type { Totals } from './manifest-file.js'
import type { Snapshot } from './metadata.js'

/** The metrics of a snapshot summary, each with the key prefix of its removed count. */
const METRICS = {
  'data-files': 'deleted',
  records: 'deleted',
  'files-size': 'removed',
  'delete-files': 'removed',
  'position-deletes': 'removed',
  'equality-deletes': 'removed',
} as const

type Metric = keyof typeof METRICS
export type FileCounters = Record<Metric, number>

const metrics = Object.keys(METRICS) as Metric[]

export function createFileCounters(parts: FileCounters[] = []): FileCounters {
  return Object.fromEntries(
    metrics.map((name) => [name, parts.reduce((sum, part) => sum + part[name], 0)]),
  ) as FileCounters
}

export function countFile(counters: FileCounters, file: DataFile): void {
  counters[file.content === 'data' ? 'data-files' : 'delete-files']++
  counters[file.content === 'data' ? 'records' : file.content] += file.rows
  counters['files-size'] += file.contentSize ?? file.size
}

/** Returns the summary's metrics. A total that is not in `totals` is derived from `parent`, or else omitted. */
export function buildSummaryMetrics(
  parent: Snapshot | undefined,
  added: FileCounters,
  removed: FileCounters,
  totals: Totals,
): Record<string, string> {
  const exact: Partial<FileCounters> = {
    'data-files': totals.fileCount,
    records: totals.rowCount,
    'delete-files': totals.deleteFileCount,
  }
  const summary: Record<string, string> = {}
  for (const name of metrics) {
    if (added[name] > 0) summary[`added-${name}`] = String(added[name])
    if (removed[name] > 0) summary[`${METRICS[name]}-${name}`] = String(removed[name])
    const total = exact[name] ?? (parent ? Number(parent.summary?.[`total-${name}`]) : 0) + added[name] - removed[name]
    if (total >= 0) summary[`total-${name}`] = String(total)
  }
  return summary
}
