import type { RowRange } from '../data/read/batch.js'
import type { DataFileReader } from '../data/read/data-file-reader.js'
import { FooterBounds, type VerifyOptions } from '../data/statistics/footer-bounds.js'
import { type Filter, listPredicates, type Term } from '../expressions/bound-tree.js'
import { type GeometrySummary, reduceFilter, type ValueSummary } from '../expressions/bounds-evaluator.js'
import { findLowerBound } from '../expressions/compare.js'
import type { RowGroup } from '../parquet/footer.js'
import { readPageLocations, readPageStatistics } from '../parquet/page-index.js'
import type { Leaf } from '../parquet/schema.js'
import { getChunkStatistics, type Statistics } from '../parquet/statistics.js'
import type { GeometryColumn } from '../table/geometry-column.js'
import { type CandidateFile, findBoundedLeaf } from './file-pruning.js'
import { summarizeStatistics } from './value-summaries.js'

/** A range of rows in a row group that statistics could not rule out. */
export interface Span extends RowRange {
  /** Statistics show that every row matches. */
  isAllMatching: boolean
}

export interface SummarizedPage<Summary> extends RowRange {
  /** Absent if unknown. */
  bounds?: Summary
}

/** The bounds of one geometry column in a file's row groups and pages, as far as they have been needed. */
interface GeometryIndex {
  rowGroups: Map<RowGroup, GeometrySummary | undefined>
  pages: Map<RowGroup, SummarizedPage<GeometrySummary>[] | undefined>
}

/** By every input of `FooterBounds` other than the file. An index is cached as long as the file's footer is. */
const geometryIndexes = new WeakMap<RowGroup[], Map<string, GeometryIndex>>()

function findPageSummary<Summary>(pages: SummarizedPage<Summary>[] | undefined, row: number): Summary | undefined {
  return pages?.[findLowerBound(pages.length, (index) => pages[index].end > row)].bounds
}

/** Rules out the row groups and pages of one data file by their statistics. */
export class FilePruner {
  private readonly geometry = new Map<GeometryColumn, GeometryIndex & { footerBounds: FooterBounds }>()
  private readonly sourceLeaves = new Map<number, Leaf | undefined>()

  constructor(
    private readonly file: DataFileReader,
    private readonly tableUuid: string,
    private readonly getMetrics: CandidateFile['getMetrics'],
  ) {}

  /** Makes the bounds of `column` available. Until then, nothing is known about it. */
  async loadGeometry(column: GeometryColumn, options: VerifyOptions): Promise<void> {
    const { rowGroups } = this.file.parquet
    const footerBounds = new FooterBounds(this.file, column, this.tableUuid)
    const isOutdated = await footerBounds.verifyCovering(options)
    const { fieldId, encoding, edges, orientation, bbox } = column
    const key = [this.tableUuid, fieldId, encoding, edges, orientation, bbox?.xmin].join()
    const indexes = geometryIndexes.get(rowGroups) ?? new Map<string, GeometryIndex>()
    const index = (isOutdated ? undefined : indexes.get(key)) ?? {
      rowGroups: new Map(rowGroups.map((rowGroup) => [rowGroup, footerBounds.getRowGroupBounds(rowGroup)])),
      pages: new Map(),
    }
    geometryIndexes.set(rowGroups, indexes.set(key, index))
    this.geometry.set(column, { ...index, footerBounds })
  }

  summarizeGeometry(column: GeometryColumn, rowGroup: RowGroup): GeometrySummary | undefined {
    return this.geometry.get(column)?.rowGroups.get(rowGroup)
  }

  /** Returns the bounds of `column` in each page of `rowGroup`, if it has a page index. */
  async readGeometryPages(
    column: GeometryColumn,
    rowGroup: RowGroup,
  ): Promise<SummarizedPage<GeometrySummary>[] | undefined> {
    const index = this.geometry.get(column)
    if (index && !index.pages.has(rowGroup))
      index.pages.set(rowGroup, await index.footerBounds.readPageBounds(rowGroup))
    return index?.pages.get(rowGroup)
  }

  /** Returns what the statistics of `rowGroup` leave to be tested of `filter`. */
  reduceRowGroup(filter: Filter, rowGroup: RowGroup): Filter {
    return reduceFilter(filter, {
      summarizeGeometry: ({ column }) => this.summarizeGeometry(column, rowGroup),
      summarizeTerm: (term) => {
        const leaf = this.findSourceLeaf(term)
        const statistics = leaf && getChunkStatistics(this.file.parquet, leaf, rowGroup.chunks[leaf.index])
        return statistics && this.summarizeValues(term, statistics, rowGroup.rowCount)
      },
    })
  }

  /** Returns the rows of `rowGroup` that its page indexes do not rule out for `filter`. */
  async readSpans(filter: Filter, rowGroup: RowGroup): Promise<Span[]> {
    const geometryPages = new Map<GeometryColumn, SummarizedPage<GeometrySummary>[] | undefined>()
    const valuePages = new Map<Term, SummarizedPage<ValueSummary>[] | undefined>()
    for (const predicate of listPredicates(filter)) {
      if (predicate.kind === 'spatial')
        geometryPages.set(predicate.column, await this.readGeometryPages(predicate.column, rowGroup))
      else if (predicate.kind !== 'pair')
        valuePages.set(predicate.term, await this.readValuePages(predicate.term, rowGroup))
    }
    // Each column has its own page boundaries, so the filter is evaluated between every two of them.
    const ends = new Set([rowGroup.rowCount])
    for (const pages of [...geometryPages.values(), ...valuePages.values()])
      for (const { end } of pages ?? []) ends.add(end)
    const spans: Span[] = []
    let start = 0
    for (const end of Float64Array.from(ends).sort()) {
      const remainder = reduceFilter(filter, {
        summarizeGeometry: ({ column }) => findPageSummary(geometryPages.get(column), start),
        summarizeTerm: (term) => findPageSummary(valuePages.get(term), start),
      })
      if (remainder && end > start) spans.push({ start, end, isAllMatching: remainder === true })
      start = end
    }
    return spans
  }

  private findSourceLeaf(term: Term): Leaf | undefined {
    const fieldId = findBoundedLeaf(term)?.fieldId
    if (fieldId === undefined) return undefined
    if (!this.sourceLeaves.has(fieldId)) this.sourceLeaves.set(fieldId, this.file.findSourceLeaf(fieldId))
    return this.sourceLeaves.get(fieldId)
  }

  private summarizeValues(term: Term, statistics: Statistics, rowCount: number): ValueSummary {
    const { fieldId, leaf } = term.source as Required<Term>['source']
    const summary = summarizeStatistics(statistics, rowCount, this.findSourceLeaf(term) as Leaf, leaf)
    // Only the manifest counts NaN.
    summary.mayHaveNaN &&= this.getMetrics?.(fieldId)?.mayHaveNaN ?? true
    return summary
  }

  private async readValuePages(term: Term, rowGroup: RowGroup): Promise<SummarizedPage<ValueSummary>[] | undefined> {
    const leaf = this.findSourceLeaf(term)
    if (!leaf || !rowGroup.chunks[leaf.index].columnIndex) return undefined
    const [[locations], [statistics]] = await Promise.all([
      readPageLocations(this.file.parquet, rowGroup, [leaf]),
      readPageStatistics(this.file.parquet, rowGroup, [leaf]),
    ])
    if (!locations?.length || locations.length !== statistics?.length) return undefined
    return locations.map(({ firstRow, rowCount }, index) => ({
      start: firstRow,
      end: firstRow + rowCount,
      // The null count alone is used, since some writers also flag a page as null if it has no bounds.
      bounds: this.summarizeValues(term, statistics[index], rowCount),
    }))
  }
}

/** Merges the sorted `ranges` that are at most `maxGap` rows apart. */
export function joinRanges(ranges: Iterable<RowRange>, maxGap = 0): RowRange[] {
  const merged: RowRange[] = []
  for (const { start, end } of ranges) {
    const last = merged.at(-1)
    if (last && start - last.end <= maxGap) last.end = end
    else merged.push({ start, end })
  }
  return merged
}
