import { createCommandLineNotation } from '../../common/command-line-notation.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { type BoundingBox, containsBbox, unionBboxes } from '../../geometry/bounding-box.js'
import { readSnapshotManifests } from '../../iceberg/live-files.js'
import { computeManifestTotals } from '../../iceberg/manifest-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { resolveRewriteOptions } from '../../rewrite/options.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import { loadTableView } from '../../scan/table-view.js'
import { resolveSource } from '../../sources/resolve-source.js'
import { toAbsoluteLocation } from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import { getTableSettings } from '../../table/properties.js'
import { inspectSourceOrTable } from '../inspect/inspect.js'
import { findOverlap } from '../sync/source-checks.js'
import { compareLayouts } from './comparison.js'
import { renderPage } from './html.js'
import { clampWindow, createSquare, getLongerSide, roundWindow, WORLD } from './layout.js'
import { measureBytesRead } from './measurement.js'
import { findTypicalWindow, type Recommendation, recommendAction } from './recommendation.js'
import { mayBeLonLat, selectEvenly } from './sample.js'

/** The size of the recommendation's windows, as a fraction of the data's longer side. */
const WINDOW_FRACTION = 0.001
const WINDOW_COUNT = 200
const OUTLIER_FRACTION = 0.005
const PADDED_WORLD: BoundingBox = { xmin: -181, ymin: -91, xmax: 181, ymax: 91 }

export interface ReportOptions {
  table: string
  /** The `.html` file to write, on disk or S3. Default: `<table>.html` in the working directory. */
  output?: string
  /** The geometry column to map. Default: the primary one. */
  geometry?: string
  /** Maps only the files that may have a matching row, as `cluster` selects them. */
  where?: string | string[]
  /** For the estimate of a table that is not clustered yet. Default: that of `cluster`. */
  rowGroupRows?: number
  dryRun?: boolean
}

export interface Report {
  table: string
  location: string
  advice: Recommendation
}

async function validateOutputLocation(context: Context, metadata: TableMetadata, location: string): Promise<void> {
  if (!/\.html?$/i.test(location)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('output')} must end with .html, got ${location}.`,
      { file: location },
    )
  }
  const settings = getTableSettings(metadata)
  if (!settings.source || !settings.syncEnabled) return
  const source = await resolveSource(context, settings.source, { allowLakeFormation: true })
  if (!findOverlap(source, await source.list(), [location])) return
  throw new RejectedError('SOURCE_OVERLAP', `${location} is inside the table's source, ${source.id}.`, {
    file: location,
    fix: buildMessage`Set ${referToOption('output')} to a location outside it.`,
  })
}

/** Returns the bounding box of `sample` without its outliers, which would shrink the map and widen the windows. */
function computeDataBbox(sample: BoundingBox[]): BoundingBox {
  const outlierCount = Math.floor(sample.length * OUTLIER_FRACTION)
  const getBoundAtRank = (bound: keyof BoundingBox, rank: number): number =>
    new Float64Array(sample.map((bbox) => bbox[bound])).sort().at(rank) as number
  const [low, high] = [outlierCount, -1 - outlierCount]
  const dataBbox = {
    xmin: getBoundAtRank('xmin', low),
    ymin: getBoundAtRank('ymin', low),
    xmax: getBoundAtRank('xmax', high),
    ymax: getBoundAtRank('ymax', high),
  }
  return getLongerSide(dataBbox) > 0 ? dataBbox : createSquare(dataBbox.xmin, dataBbox.ymin, 1)
}

/** Returns the area around `sample` that the window stays in, for coordinates that are not longitude and latitude. */
function computeLimits(sample: BoundingBox[], dataBbox: BoundingBox): BoundingBox {
  const { xmin, ymin, xmax, ymax } = sample.reduce(unionBboxes, dataBbox)
  const margin = getLongerSide(dataBbox) / 2
  return {
    xmin: Math.floor(xmin - margin),
    ymin: Math.floor(ymin - margin),
    xmax: Math.ceil(xmax + margin),
    ymax: Math.ceil(ymax + margin),
  }
}

/** Returns the options of `connect` that select the warehouse and catalog of `context`. */
function getConnectionOptions({
  warehouse,
  catalog: { endpoint, isGlue },
}: Context): Record<string, string | undefined> {
  if (!endpoint) return { warehouse, catalog: isGlue ? 'glue' : undefined }
  return { warehouse, catalog: 'rest', catalogUri: endpoint.uri, catalogWarehouse: endpoint.warehouse }
}

/**
 * Writes one offline HTML page that compares what queries read before and after clustering. The table is only read.
 * The page shows its `cluster` command in `notation`, which adds the options that select the catalog.
 */
export async function writeReport(
  context: Context,
  options: ReportOptions,
  notation = createCommandLineNotation(getConnectionOptions(context)),
): Promise<Report> {
  const { table, where } = options
  const view = await loadTableView(context, table)
  const rewriteOptions = resolveRewriteOptions(
    { rowGroupRows: options.rowGroupRows },
    computeManifestTotals(await readSnapshotManifests(context.storage, view.metadata)).rowCount,
  )
  const column = selectGeometryColumn(view.geometry, options.geometry)
  const geometry = column.name
  const location = toAbsoluteLocation(options.output ?? `${table}.html`)
  await validateOutputLocation(context, view.metadata, location)

  const { layouts, sources, rowCount, sample, rewriteBytes } = await compareLayouts(
    context,
    { table, geometry, where },
    rewriteOptions,
  )
  const points = sample.map(({ center }) => center)
  const dataBbox = computeDataBbox(sample)
  const isLonLat = mayBeLonLat(column) && containsBbox(PADDED_WORLD, dataBbox)
  const limits = isLonLat ? WORLD : computeLimits(sample, dataBbox)
  const windows = selectEvenly(points, WINDOW_COUNT).map(([x, y]) =>
    roundWindow(clampWindow(createSquare(x, y, WINDOW_FRACTION * getLongerSide(dataBbox)), limits)),
  )
  const reads = findTypicalWindow(layouts, windows, points)
  // The layouts give upper bounds, whose ratio says little about the gain.
  const queryBytes = {
    before: await measureBytesRead(context.storage, sources[0], reads.window, reads.before.bytes),
    after: sources[1]
      ? await measureBytesRead(context.storage, sources[1], reads.window, reads.after.bytes)
      : reads.after.bytes,
  }
  const recommendation = recommendAction(reads, queryBytes, rewriteBytes)
  if (options.dryRun) return { table, location, advice: recommendation }

  const { columns } = await inspectSourceOrTable(context, { source: table })
  const clusterOptions = { table, geometry: options.geometry, where, rowGroupRows: options.rowGroupRows }
  const page = await renderPage({
    table,
    rowCount,
    geometry,
    filters: [where ?? []].flat(),
    columns,
    recommendation,
    rewriteOptions,
    // The notation encloses a command in backticks.
    clusterCommand: notation.formatJob({ job: 'cluster', options: clusterOptions }).slice(1, -1),
    maps: { layouts, points, dataBbox, limits, window: recommendation.window, isLonLat },
  })
  await context.storage.write(location, Buffer.from(page))
  return { table, location, advice: recommendation }
}
