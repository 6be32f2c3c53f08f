import { isTableName, type Table } from '../../catalog/catalog.js'
import { sumBy } from '../../common/collections.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { getPathKey } from '../../detect/declarations.js'
import type { DetectionResult, GeometryDescription } from '../../detect/detection-result.js'
import type { DetectOptions } from '../../detect/detector.js'
import type { PointPair } from '../../detect/point-pairs.js'
import { sampleTable } from '../../detect/table.js'
import { formatCrs } from '../../geometry/crs.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import { isExistingPath } from '../../sources/path-source.js'
import { resolveSource } from '../../sources/resolve-source.js'
import { toAbsoluteLocation } from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import { formatType } from '../../types/glue-printer.js'
import { type Field, type GeometryEncoding, type StructType, walkFields } from '../../types/type.js'
import { detectInFiles } from '../sync/footers/sample-files.js'
import { findPointPairs } from '../sync/point-suggestion.js'
import { findFieldByPath } from '../sync/schema/schema-merge.js'
import { countOmittedFiles, type OmittedCounts, warnOfOmittedFiles } from '../sync/source-listing.js'
import { buildTableResult } from '../table-result.js'
import { type MigrationPreview, previewMigration } from './migration-preview.js'

export interface InspectOptions {
  /** A data file, directory, glob or S3 prefix, `glue:db.table`, or a table's name. An existing path takes precedence. */
  source: string
  /** Encodings to try in place of detection, by column. */
  geometry?: DetectOptions['overrides']
}

export interface InspectedGeometry extends Pick<GeometryDescription, 'edges' | 'geometryTypes' | 'srids' | 'evidence'> {
  encoding: GeometryEncoding
  /** A code such as `EPSG:4326`, or else the CRS's name. Null if it is unknown. */
  crs: string | null
}

export interface InspectedColumn {
  /** A top-level column, or the dotted path of a nested field that has a detection result. */
  name: string
  type: string
  /** Null unless the column can be tagged without conversion. */
  geometry: InspectedGeometry | null
  /** Geometry in a form that a conversion turns into `encoding`. */
  convertible?: InspectedGeometry & { form: string }
  /** Why a column that looks like geometry was rejected. */
  passedOver?: string
  /** Its values come from directory names or the catalog. */
  partitionKey?: true
}

export interface Inspection {
  kind: 'source' | 'table'
  files: number
  rows: number
  columns: InspectedColumn[]
  /** Likely values for the `points` option. None is ever assumed. */
  pointPairs: PointPair[]
  /** Present if files of a source are left out. */
  omitted?: OmittedCounts
  /** Present for a source. */
  migration?: MigrationPreview
}

/** Reports the types and geometry of a source or table from its footers and a bounded sample. Writes nothing. */
export async function inspectSourceOrTable(context: Context, options: InspectOptions): Promise<Inspection> {
  const table = await findTable(context, options.source)
  return table
    ? inspectTable(context, table, { overrides: options.geometry, suggestPoints: true })
    : inspectSource(context, options)
}

async function findTable({ storage, catalog }: Context, text: string): Promise<Table | undefined> {
  if (!isTableName(catalog, text) || (await isExistingPath(storage, toAbsoluteLocation(text)))) return undefined
  const table = await catalog.load(text)
  if (table) return table
  throw new RejectedError('SOURCE_NOT_FOUND', `There is no file, directory or table ${text}.`, {
    fix: buildMessage`For a table, check ${referToOption('warehouse')} and ${referToOption('catalog')}.`,
  })
}

async function inspectTable(context: Context, table: Table, options: DetectOptions): Promise<Inspection> {
  const { files, rows: rowCount } = await buildTableResult(context, { table, changed: false })
  const detector = await sampleTable(context.storage, table.metadata, options)
  const columns = describeColumns(getCurrentSchema(table.metadata), detector.getResults())
  return { kind: 'table', files, rows: rowCount, columns, pointPairs: detector.getPointPairs() }
}

async function inspectSource(context: Context, { source, geometry }: InspectOptions): Promise<Inspection> {
  const { storage } = context
  const { migration, footers, tableSchema } = await previewMigration(context, { source, geometry })
  const { exclude, partitionTypes } = migration.options
  const listing = await (await resolveSource(context, source, { exclude, partitionTypes })).list()
  const { files, partitionKeys } = listing
  warnOfOmittedFiles(context, listing)
  if (files.length === 0) {
    throw new RejectedError('SOURCE_EMPTY', `No data file was found at ${source}.`, {
      fix: 'Check the path, and quote a glob. Empty files, and names that begin with _ or a dot, do not count.',
    })
  }
  await footers.read(files, [])
  const detections = await detectInFiles(storage, files, (file) => footers.get(file), { overrides: geometry })
  const fileSchemas = Array.from(footers.getSignatures(files).keys(), ({ schema }) => schema)
  const columns = describeColumns(mergeSchemas(fileSchemas, tableSchema), detections)
  for (const { name, type } of partitionKeys) {
    const stored = columns.find((column) => column.name.toLowerCase() === name.toLowerCase())
    if (stored) stored.partitionKey = true
    else columns.push({ name, type: formatType(type ?? { kind: 'string' }), geometry: null, partitionKey: true })
  }
  return {
    kind: 'source',
    files: files.length,
    rows: sumBy(files, (file) => footers.get(file).rowCount),
    columns,
    pointPairs: await findPointPairs(storage, files),
    omitted: countOmittedFiles(listing),
    migration,
  }
}

/**
 * Returns one field for each top-level column of `fileSchemas`. It has the files' type if they agree, and otherwise
 * that in `tableSchema`, or else the first file's.
 */
function mergeSchemas(fileSchemas: StructType[], tableSchema: StructType | undefined): StructType {
  const columns = new Map<string, Field>()
  for (const { fields } of fileSchemas) {
    const keys = new Set<string>()
    for (const field of fields) {
      // Names match regardless of case, except within one file.
      const key = keys.has(field.name.toLowerCase()) ? `\0${field.name}` : field.name.toLowerCase()
      keys.add(key)
      const first = columns.get(key) ?? field
      const isSameType = formatType(first.type) === formatType(field.type)
      const tableField = isSameType || !tableSchema ? undefined : findFieldByPath(tableSchema, [], [first.name])
      columns.set(key, tableField ?? first)
    }
  }
  return { kind: 'struct', fields: [...columns.values()] }
}

function describeColumns(schema: StructType, detections: DetectionResult[]): InspectedColumn[] {
  const byPath = new Map(detections.map((detection) => [getPathKey(detection.path), detection]))
  return [...walkFields(schema)].flatMap(({ field, fieldPath }): InspectedColumn[] => {
    const path = fieldPath.map(({ name }) => name)
    const detection = byPath.get(getPathKey(path))
    const column = { name: path.join('.'), type: formatType(field.type), geometry: null }
    if (detection?.status === 'geometry') return [{ ...column, geometry: describeGeometry(detection) }]
    if (detection?.status === 'convertible')
      return [{ ...column, convertible: { form: detection.form, ...describeGeometry(detection) } }]
    if (detection?.status === 'near-miss') return [{ ...column, passedOver: detection.evidence }]
    return fieldPath.length === 1 ? [column] : []
  })
}

function describeGeometry({
  encoding,
  crs,
  edges,
  geometryTypes,
  srids,
  evidence,
}: GeometryDescription): InspectedGeometry {
  return { encoding, crs: crs === null ? null : formatCrs(crs), edges, geometryTypes, srids, evidence }
}
