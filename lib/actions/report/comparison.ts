// Finds the two layouts that a report compares.

import { sumBy } from '../../common/collections.js'
import { ConflictError, getErrorText, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { getPartitionKey } from '../../iceberg/partition.js'
import { walkAncestors } from '../../iceberg/snapshots.js'
import type { RewriteOptions } from '../../rewrite/options.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import { type LayoutOptions, readTableLayout, type FileLayout as StoredFile } from '../../scan/table-layout.js'
import { loadTableView, type TableView } from '../../scan/table-view.js'
import type { Context } from '../../table/context.js'
import { isClustered } from '../../table/file-names.js'
import { type Backlog, estimateFiles } from './estimate.js'
import type { FileLayout, Layout } from './layout.js'
import type { LayoutSource } from './measurement.js'
import { computeEnclosingBbox, type Sample, type SampledRow, sampleRows } from './sample.js'

/** Above this count, the page is too large and slow for a browser. */
const MAX_ROW_GROUPS = 200_000

export interface Comparison {
  layouts: [before: Layout, after: Layout]
  /** The files of each layout. An estimated layout has none. */
  sources: [before: LayoutSource, after: LayoutSource | undefined]
  rowCount: number
  /** Never empty. */
  sample: SampledRow[]
  /** The size of the files that have yet to be clustered. */
  rewriteBytes: number
}

interface SampledLayout {
  view: TableView
  files: StoredFile[]
  sample: Sample
  source: LayoutSource
}

function assertWithinLimit(table: string, count: number, noun: string): void {
  if (count <= MAX_ROW_GROUPS) return
  throw new RejectedError(
    'LIMIT_EXCEEDED',
    `${table} has ${formatCount(count, noun)}, and a report maps at most ${formatCount(MAX_ROW_GROUPS, 'row group')}.`,
    { table, fix: buildMessage`Select fewer partitions with ${referToOption('where')}.` },
  )
}

async function readSampledLayout(context: Context, options: LayoutOptions): Promise<SampledLayout> {
  const view = await loadTableView(context, options.table, options.snapshot)
  if (!options.where) assertWithinLimit(options.table, view.files.length, 'file')
  const files = await readTableLayout(context, options)
  assertWithinLimit(options.table, files.flatMap((file) => file.rowGroups).length, 'row group')
  const column = selectGeometryColumn(view.geometry, options.geometry)
  const locations = new Set(files.map(({ location }) => location))
  const selected = { ...view, files: view.files.filter(({ location }) => locations.has(location)) }
  const sample = await sampleRows(context, view, column, files)
  return { view, files, sample, source: { view: selected, column, prune: true } }
}

/** Returns the layouts of `files`, without the row groups known to have no geometry, which no window reads. */
function toFileLayouts(files: StoredFile[], sample: Sample): FileLayout[] {
  return files.map((file) => {
    const rowGroups = file.rowGroups
      .filter(({ hasNoBounds }) => !hasNoBounds)
      .map((group) => ({
        readBytes: group.readBytes,
        twoPassFraction: group.twoPassFraction,
        bbox: group.bbox,
        sampleBbox: group.bbox ? undefined : computeEnclosingBbox(sample.get(group) ?? []),
      }))
    return { openBytes: file.openBytes, bbox: file.bbox, rowGroups }
  })
}

function groupBacklogs({ view, sample }: SampledLayout, unclustered: StoredFile[]): Backlog[] {
  const partitions = new Map(view.files.map((file) => [file.location, getPartitionKey(file)]))
  const leafCount = indexLeavesById(view.target.schema).size
  const backlogs = new Map<string | undefined, Backlog>()
  for (const { location, rowGroups } of unclustered) {
    for (const group of rowGroups.filter(({ hasNoBounds }) => !hasNoBounds)) {
      const backlog = backlogs.get(partitions.get(location)) ?? { rowCount: 0, sizeBytes: 0, leafCount, sample: [] }
      backlogs.set(partitions.get(location), backlog)
      backlog.rowCount += group.rowCount
      backlog.sizeBytes += group.sizeBytes
      for (const bbox of sample.get(group) ?? []) backlog.sample.push(bbox)
    }
  }
  return [...backlogs.values()]
}

/** Returns the layout before the latest rewrites, or undefined if that snapshot or its files no longer exist. */
async function readEarlierLayout(
  context: Context,
  current: SampledLayout,
  options: LayoutOptions,
): Promise<{ layout: Layout; source: LayoutSource } | undefined> {
  const history = [...walkAncestors(current.view.metadata)]
  const rewriteIndex = history.findIndex(({ summary }) => summary?.operation === 'replace')
  const earlier = history.find(
    ({ summary }, index) => rewriteIndex >= 0 && index > rewriteIndex && summary?.operation !== 'replace',
  )
  if (!earlier) return undefined
  try {
    const { view, files, sample, source } = await readSampledLayout(context, {
      ...options,
      snapshot: earlier['snapshot-id'],
    })
    const isPartlyClustered = files.some(({ location }) => isClustered(view.metadata['table-uuid'], location))
    const title = isPartlyClustered ? 'Before the last clustering' : 'Before clustering'
    return { layout: { title, files: toFileLayouts(files, sample) }, source }
  } catch (error) {
    if (!(error instanceof ConflictError || error instanceof RejectedError)) throw error
    context.onWarning(buildMessage`The layout before clustering cannot be shown. ${getErrorText(error)}`)
    return undefined
  }
}

function createEmptySampleError({ table, where }: LayoutOptions, fileCount: number): RejectedError {
  const problem = `${table} has nothing to map`
  if (fileCount === 0) {
    const reason = where ? buildMessage`no file matches ${referToOption('where')}` : 'it has no rows yet'
    return new RejectedError('NO_GEOMETRY', buildMessage`${problem}: ${reason}.`, { table })
  }
  return new RejectedError('NO_GEOMETRY', `${problem}: no sampled row has a valid, non-empty geometry.`, {
    table,
    fix: buildMessage`Run ${referToJob('validate', { table })} to list invalid values.`,
  })
}

/** Compares the table with its estimated clustered layout or, if it is clustered, with its layout before that. */
export async function compareLayouts(
  context: Context,
  options: LayoutOptions,
  rewriteOptions: RewriteOptions,
): Promise<Comparison> {
  const current = await readSampledLayout(context, options)
  const sample = [...current.sample.values()].flat()
  if (sample.length === 0) throw createEmptySampleError(options, current.files.length)
  const rowCount = sumBy(current.files, (file) => file.rowCount)
  const files = toFileLayouts(current.files, current.sample)
  const isFileClustered = ({ location }: StoredFile): boolean =>
    isClustered(current.view.metadata['table-uuid'], location)
  const unclustered = current.files.filter((file) => !isFileClustered(file))
  const rewriteBytes = sumBy(unclustered, (file) => file.sizeBytes)

  if (unclustered.length > 0) {
    const estimated = groupBacklogs(current, unclustered).flatMap((backlog) =>
      estimateFiles(backlog, sample, rewriteOptions),
    )
    const after = [...toFileLayouts(current.files.filter(isFileClustered), current.sample), ...estimated]
    const layouts: Comparison['layouts'] = [
      { title: 'Now', files },
      { title: 'After clustering (estimated from the sample)', files: after },
    ]
    return { layouts, sources: [current.source, undefined], rowCount, sample, rewriteBytes }
  }
  const before = (await readEarlierLayout(context, current, options)) ?? {
    layout: {
      title: 'Without spatial statistics',
      files: files.map(({ openBytes, rowGroups }) => ({
        openBytes,
        rowGroups: rowGroups.map(({ readBytes }) => ({ readBytes })),
      })),
    },
    source: { ...current.source, prune: false },
  }
  return {
    layouts: [before.layout, { title: 'After clustering', files }],
    sources: [before.source, current.source],
    rowCount,
    sample,
    rewriteBytes,
  }
}
