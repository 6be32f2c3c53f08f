import { getManifestBbox } from '../data/statistics/manifest-bbox.js'
import { type Filter, listPredicates, type Term } from '../expressions/bound-tree.js'
import { reduceFilter, type ValueSummary } from '../expressions/bounds-evaluator.js'
import type { BoundingBox } from '../geometry/bounding-box.js'
import type { DataFile } from '../iceberg/data-file.js'
import { streamLiveFiles } from '../iceberg/live-files.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import type { Leaf } from '../parquet/schema.js'
import type { Storage } from '../storage/storage.js'
import { areBoundsVerified } from '../table/bounds-trust.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { type FileMetrics, getCachedMetrics, MetricsCollector } from './file-metrics.js'
import { bindFilter, type FilterInput } from './filter.js'
import type { SnapshotFile } from './snapshot-files.js'
import { resolveSnapshotSchema, type TableView } from './table-view.js'
import { summarizeMetrics, summarizePartition } from './value-summaries.js'

/** A data file that may have matching rows. */
export interface CandidateFile {
  entry: SnapshotFile
  /** What its manifest entry leaves to be tested. */
  filter: Filter
  /** Returns the summary of its manifest metrics for a leaf of `filter`. */
  getMetrics?(fieldId: number): ValueSummary | undefined
}

const summarizeNothing = (): undefined => undefined

/** Returns the leaf whose statistics bound the values of `term`, if there is one. */
export function findBoundedLeaf({ source }: Term): Term['source'] {
  return source?.transform === 'identity' ? source : undefined
}

function reduceByPartitionAndBbox(
  metadata: TableMetadata,
  file: Pick<DataFile, 'specId' | 'partition'>,
  filter: Filter,
  getBbox: (column: GeometryColumn) => BoundingBox | undefined,
): Filter {
  const reduced = reduceFilter(filter, {
    summarizeTerm: summarizeNothing,
    summarizeGeometry({ column }) {
      const bbox = getBbox(column)
      return bbox && { bbox, isComplete: false }
    },
  })
  return file.partition.reduce<Filter>(
    (remainder, _, index) =>
      reduceFilter(remainder, {
        summarizeTerm: (term) => summarizePartition(metadata, file, term, index),
        summarizeGeometry: summarizeNothing,
      }),
    reduced,
  )
}

function reduceByMetrics(
  filter: Filter,
  getMetrics: (fieldId: number, leaf: Leaf) => ValueSummary | undefined,
): Filter {
  return reduceFilter(filter, {
    summarizeTerm(term) {
      const source = findBoundedLeaf(term)
      return source && getMetrics(source.fieldId, source.leaf)
    },
    summarizeGeometry: summarizeNothing,
  })
}

/** Returns the metrics of the leaves of `filters`. Reads the manifests again for those that `view` was loaded without. */
async function loadMetrics(storage: Storage, view: TableView, filters: Filter[]): Promise<FileMetrics> {
  const cached = getCachedMetrics(view.files)
  const missingLeaves = [...new Set(filters.flatMap(listPredicates))].flatMap((predicate) => {
    const source = 'term' in predicate && findBoundedLeaf(predicate.term)
    return source && !cached.has(source.fieldId) ? [source.leaf] : []
  })
  if (missingLeaves.length === 0) return cached
  const collector = new MetricsCollector(missingLeaves)
  for await (const file of streamLiveFiles(storage, view.metadata, { snapshotId: view.snapshotId, content: 'data' }))
    collector.addEntry(file)
  collector.cacheMetrics(view.files)
  return getCachedMetrics(view.files)
}

/** Returns the files of `view` whose partition values and bounding boxes allow a row that matches `filter`. */
export function pruneByPartitionAndBbox(view: TableView, filter: Filter): CandidateFile[] {
  const candidates: CandidateFile[] = []
  for (const entry of view.files) {
    const getBbox = (column: GeometryColumn): BoundingBox | undefined => entry.bboxes[view.geometry.indexOf(column)]
    const remainder = reduceByPartitionAndBbox(view.metadata, entry, filter, getBbox)
    if (remainder) candidates.push({ entry, filter: remainder })
  }
  return candidates
}

/** Returns the files of `view` whose manifest entries allow a row that matches `filter`. */
export async function pruneFiles(storage: Storage, view: TableView, filter: Filter): Promise<CandidateFile[]> {
  const candidates = pruneByPartitionAndBbox(view, filter)
  const metrics = await loadMetrics(
    storage,
    view,
    candidates.map((candidate) => candidate.filter),
  )
  return candidates.flatMap(({ entry, filter: partitionRemainder }) => {
    const getMetrics: CandidateFile['getMetrics'] = (fieldId) => metrics.get(fieldId)?.get(entry.location)
    const remainder = reduceByMetrics(partitionRemainder, getMetrics)
    return remainder ? [{ entry, filter: remainder, getMetrics }] : []
  })
}

/**
 * Returns a test of whether a manifest entry, with its metrics, allows a row that matches `input`. It selects the same
 * files as `pruneFiles`. Throws `RejectedError` if `input` is invalid.
 */
export async function createFileSelector(
  metadata: TableMetadata,
  input: FilterInput | undefined,
): Promise<(file: DataFile) => boolean> {
  if (input === undefined) return () => true
  const filter = await bindFilter(resolveSnapshotSchema(metadata), input)
  const bboxOptions = { tableUuid: metadata['table-uuid'], hasVerifiedBounds: areBoundsVerified(metadata) }
  return (file) => {
    const getBbox = (column: GeometryColumn): BoundingBox | undefined => getManifestBbox(file, column, bboxOptions)
    const remainder = reduceByPartitionAndBbox(metadata, file, filter, getBbox)
    return reduceByMetrics(remainder, (_, leaf) => summarizeMetrics(file, leaf)) !== false
  }
}
