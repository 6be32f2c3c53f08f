import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { formatInvalidValues } from '../../data/statistics/invalid-values.js'
import { combineFilters, listSpatialPredicates } from '../../expressions/bound-tree.js'
import type { Expression } from '../../expressions/tree.js'
import { type EncodeOptions, type FormatName, loadEncoding, writeEncodedFile } from '../../formats/output/registry.js'
import {
  bindFilter,
  createSpatialPredicate,
  type FilterInput,
  listFilterLeaves,
  parseFilter,
} from '../../scan/filter.js'
import { moveColumnFirst, selectGeometryColumn } from '../../scan/geometry-selection.js'
import { DISTANCE_FIELD, NearestScan } from '../../scan/nearest-scan.js'
import type { OutputLimits } from '../../scan/output-values.js'
import { createProjection } from '../../scan/projection.js'
import type { RowStream } from '../../scan/row-stream.js'
import { decodeRows, type QueryRow } from '../../scan/row-values.js'
import { type QueryStats, type ScanRequest, TableScan } from '../../scan/table-scan.js'
import { loadTableView, type TableView } from '../../scan/table-view.js'
import { type Bbox, createShapeWindow, diagnoseEmptyResult, validateBbox } from '../../scan/window.js'
import { parseWindowBbox, parseWindowShape, type ShapeInput } from '../../scan/window-shape.js'
import type { Context } from '../../table/context.js'
import { mapFields } from '../../types/map-fields.js'
import { walkFields } from '../../types/type.js'
import { countExportThreads, encodePartsOnThreads } from '../export/threaded-export.js'
import { BOOLEAN, NUMBER, type OptionTypes, STRING, validateOptions } from '../job-options.js'
import { buildNearRequest, type NearOptions } from './near.js'

const ENCODE_OPTION_TYPES: OptionTypes<EncodeOptions> = {
  escapeFormulas: BOOLEAN,
  width: NUMBER,
  postgresTable: STRING,
  postgresMode: STRING,
  postgis: BOOLEAN,
  workers: NUMBER,
}

export interface QueryOptions extends NearOptions {
  /** `db.table`, or a Parquet file, directory or glob, on disk or S3. */
  table: string
  /** Only rows whose geometry intersects this bounding box. */
  bbox?: Bbox
  /** Only rows whose geometry intersects this shape. */
  intersects?: ShapeInput
  /** The CRS of `bbox`, `intersects` and `near`. Default: that of the column, but longitude and latitude for GeoJSON. */
  windowCrs?: string
  /** The geometry column that is tested, and that comes first in GeoJSON and GeoParquet. Default: the primary one. */
  geometry?: string
  /** Names or paths, such as `brand.names.primary` or `tags.name`. Default: all but the bbox columns. */
  columns?: string[]
  /** SQL conditions, such as `kind = 'cafe' and rating > 4`. All must hold. */
  where?: string | string[]
  limit?: number
  snapshot?: bigint
  /** `false` reads every row instead of trusting statistics. The result is the same. */
  prune?: boolean
  /** How a selected value that is not valid geometry is handled: an error (the default), or null. */
  invalid?: 'error' | 'null'
}

/** The options of a query whose filter may be parsed already. */
export type QueryRequest = Omit<QueryOptions, 'where'> & { where?: FilterInput }

/** A query that is bound to one snapshot. Nothing is read from data files until one of its methods is used. */
export interface QueryResult extends RowStream {
  /** The statistics of the latest scan. */
  readonly stats: QueryStats
  count(): Promise<number>
  rows(): AsyncIterable<QueryRow>
  /** Yields the bytes of a file in `format`. */
  encode(format: FormatName, options?: EncodeOptions): AsyncIterable<Uint8Array>
}

/** Prepares a query of `options.table`. Manifests, footers and page indexes are cached per `context`. */
export async function queryTable(context: Context, options: QueryRequest): Promise<QueryResult> {
  const where = options.where === undefined ? undefined : parseFilter(options.where)
  return bindQuery(context, await loadQueryView(context, options, where), { ...options, where })
}

/** Loads the table `table` or, if the catalog has none of that name, the files at that path. */
async function loadQueryView(
  context: Context,
  { table, snapshot }: QueryRequest,
  where: Expression | undefined,
): Promise<TableView> {
  try {
    return await loadTableView(context, table, snapshot, where && ((schema) => listFilterLeaves(schema, where)))
  } catch (error) {
    if (!(error instanceof RejectedError && ['TABLE_NOT_FOUND', 'INVALID_TABLE_NAME'].includes(error.code))) throw error
    if (!(await (await import('../../sources/query-source.js')).isQueryPath(context, table))) throw error
  }
  if (snapshot !== undefined) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('snapshot')} needs a table, but ${table} is a path.`,
    )
  }
  return (await import('../sync/source-view.js')).loadSourceView(context, table)
}

/** Prepares a query of `storedView`. */
async function bindQuery(
  context: Pick<Context, 'storage' | 'onWarning'>,
  storedView: TableView,
  options: QueryRequest,
): Promise<QueryResult> {
  const view = options.invalid === 'null' ? makeGeometryOptional(storedView) : storedView
  const request = await buildScanRequest(view, options)
  const near = await buildNearRequest(context, view, options)
  const selectable = near ? addDistanceColumn(view) : view
  const columnNames = resolveColumnNames(context, selectable, options)
  const projection = createProjection(selectable.target.schema, columnNames)
  const selectedFieldIds = new Set(Array.from(walkFields(projection.schema), ({ field }) => field.id))
  const geometry = moveColumnFirst(view.geometry, options.geometry).filter(({ fieldId }) =>
    selectedFieldIds.has(fieldId),
  )

  let latestScan: TableScan | undefined
  const startScan = (): TableScan => {
    latestScan = near
      ? new NearestScan(context.storage, view, request, near)
      : new TableScan(context.storage, view, request)
    return latestScan
  }
  const emitWarnings = ({ stats }: TableScan): void => {
    const diagnosis =
      stats.rows === 0 &&
      request.limit > 0 &&
      options.windowCrs === undefined &&
      options.bbox &&
      diagnoseEmptyResult(validateBbox(options.bbox), selectGeometryColumn(view.geometry, options.geometry))
    if (diagnosis) context.onWarning(`Nothing matched. ${diagnosis}`)
    for (const warning of getValueWarnings(stats, request, near !== undefined)) context.onWarning(warning)
  }
  const createStream = (limits?: OutputLimits): RowStream => ({
    table: view.exportName ?? view.name,
    schema: projection.schema,
    geometry,
    async *readBatches(arena) {
      const scan = startScan()
      for await (const { rowCount, columns } of scan.readMatches(projection.fieldIds, limits, arena)) {
        yield { rowCount, columns: projection.apply(columns) }
      }
      emitWarnings(scan)
    },
  })
  async function* encodeFile(format: FormatName, encodeOptions: EncodeOptions): AsyncGenerator<Uint8Array> {
    const encoding = await loadEncoding(createStream, format, { ...encodeOptions, onWarning: context.onWarning })
    const job = { view, request, columnNames, geometry, format, options: encodeOptions }
    const threadCount = near ? 1 : countExportThreads(context.storage, job)
    if (threadCount === 1) return yield* writeEncodedFile(encoding, encoding.encodeParts())
    const scan = startScan()
    yield* writeEncodedFile(encoding, encodePartsOnThreads(context.storage, job, threadCount, scan.stats))
    emitWarnings(scan)
  }
  return {
    ...createStream(),
    get stats() {
      return (latestScan ?? startScan()).stats
    },
    async count() {
      const scan = startScan()
      const rowCount = await scan.count()
      emitWarnings(scan)
      return rowCount
    },
    async *rows() {
      const stream = createStream({ isLinear: true })
      for await (const batch of stream.readBatches()) for (const row of decodeRows(stream, batch)) yield row
    },
    encode: (format, encodeOptions = {}) => {
      validateOptions('encode', encodeOptions, ENCODE_OPTION_TYPES)
      return encodeFile(format, encodeOptions)
    },
  }
}

/** Returns `view` with a last column for each row's distance. Its name gets more underscores until it is unique. */
function addDistanceColumn(view: TableView): TableView {
  const { schema } = view.target
  let { name } = DISTANCE_FIELD
  while (schema.fields.some((field) => field.name.toLowerCase() === name)) name = `_${name}`
  return {
    ...view,
    target: { ...view.target, schema: { ...schema, fields: [...schema.fields, { ...DISTANCE_FIELD, name }] } },
    defaultColumns: [...view.defaultColumns, name],
  }
}

/** Returns `view` with geometry columns that can hold null. */
function makeGeometryOptional(view: TableView): TableView {
  const fieldIds = new Set<number | undefined>(view.geometry.map(({ fieldId }) => fieldId))
  const schema = mapFields(view.target.schema, (field) =>
    fieldIds.has(field.id) ? { ...field, required: false } : field,
  )
  return { ...view, target: { ...view.target, schema } }
}

function getValueWarnings(
  { invalidValues, linearizedValues }: QueryStats,
  { filter, invalid }: ScanRequest,
  isNear: boolean,
): string[] {
  const hasWindow = isNear || listSpatialPredicates(filter).length > 0
  const warnings: string[] = []
  if (invalidValues) {
    const effects = [...(hasWindow ? ['in no window'] : []), ...(invalid === 'null' ? ['exported as null'] : [])]
    warnings.push(`Found ${formatInvalidValues(invalidValues)}. Invalid values are ${effects.join(', and ')}.`)
  }
  if (linearizedValues) {
    warnings.push(
      `Exported ${formatCount(linearizedValues, 'value')} with curve or surface types as linear geometry, since this ` +
        'format has no such types. The csv, arrow and postgres formats keep them.',
    )
  }
  return warnings
}

function resolveColumnNames(context: Pick<Context, 'onWarning'>, view: TableView, { columns }: QueryRequest): string[] {
  const unreadable = view.unreadableColumns.filter((name) => columns?.includes(name) ?? true)
  if (unreadable.length === 0) return columns ?? view.defaultColumns
  if (columns) {
    throw new RejectedError('UNSUPPORTED_TYPE', `geoberg cannot read the type of ${unreadable.join(', ')}.`, {
      table: view.name,
      column: unreadable[0],
      fix: buildMessage`Remove it from ${referToOption('columns')}.`,
    })
  }
  context.onWarning(`Leaving out ${unreadable.join(', ')}, whose type geoberg cannot read.`)
  return view.defaultColumns
}

async function buildScanRequest(view: TableView, options: QueryRequest): Promise<ScanRequest> {
  const { bbox, intersects, windowCrs, limit = Number.POSITIVE_INFINITY, prune = true, invalid = 'error' } = options
  if (invalid !== 'error' && invalid !== 'null') {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('invalid')} must be "error" or "null", got ${JSON.stringify(invalid)}.`,
    )
  }
  if (!(limit >= 0 && Math.floor(limit) === limit)) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('limit')} must be a whole number of 0 or more, got ${limit}.`,
    )
  }
  if (bbox && intersects !== undefined) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`Set either ${referToOption('bbox')} or ${referToOption('intersects')}, not both.`,
    )
  }
  if (windowCrs !== undefined && !bbox && intersects === undefined && !options.near) {
    throw new RejectedError(
      'INVALID_OPTION',
      buildMessage`${referToOption('windowCrs')} needs ${referToOption('bbox')}, ${referToOption('intersects')} or ${referToOption('near')}.`,
      { fix: 'In a filter, state the CRS of a shape with ST_SetSRID.' },
    )
  }
  const request = { filter: await bindFilter(view, options.where), limit, prune, invalid }
  if (!bbox && intersects === undefined) return request
  const column = selectGeometryColumn(view.geometry, options.geometry)
  const window = bbox
    ? await parseWindowBbox(bbox, column, windowCrs)
    : await createShapeWindow(await parseWindowShape(intersects as ShapeInput, column, windowCrs), column)
  return { ...request, filter: combineFilters('and', [createSpatialPredicate(view, column, window), request.filter]) }
}
