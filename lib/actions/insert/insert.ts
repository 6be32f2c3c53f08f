import { loadTable, type Table } from '../../catalog/catalog.js'
import { ConflictError, RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { PartitionedWriter, type TableRows } from '../../data/write/partitioned-writer.js'
import { listWriteWarnings } from '../../data/write/write-properties.js'
import { buildWriteTarget } from '../../data/write/write-target.js'
import { type InsertInput, type LineConsumer, readInput } from '../../formats/input/registry.js'
import type { DataFile } from '../../iceberg/data-file.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema, getCurrentSchemaJson, mapFieldsJson } from '../../iceberg/schema.js'
import { writeSnapshot } from '../../iceberg/write-snapshot.js'
import { selectGeometryColumn } from '../../scan/geometry-selection.js'
import { type MetadataChange, updateTable } from '../../table/commit.js'
import type { Context } from '../../table/context.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { getTableSettings } from '../../table/properties.js'
import { isOpaque, omitFields } from '../../types/opaque.js'
import { formatFieldPath, type StructType, walkFields } from '../../types/type.js'
import { buildTableResult, type TableResult } from '../table-result.js'
import { BatchConverter } from './batch-converter.js'
import type { CoercionOptions } from './coerce-row.js'
import { IgnoredColumns } from './ignored-columns.js'
import { wrapRejection } from './rejection.js'
import { convertOnThreads, countTextThreads } from './threaded-text.js'

export interface InsertOptions extends InsertInput, CoercionOptions {
  table: string
  /** The column that takes the geometry of GeoJSON Features. Default: the primary geometry column. */
  geometry?: string
  /** Checks every row, and writes nothing. */
  dryRun?: boolean
}

export interface InsertResult extends TableResult {
  inserted: number
  /** By input column or Feature member, how many non-null values were dropped. Absent if none was. */
  ignoredColumns?: Record<string, number>
}

/** Appends the input to `options.table` in one commit. If any row is rejected, none is inserted. */
export async function insertRows(context: Context, options: InsertOptions): Promise<InsertResult> {
  const { storage } = context
  const base = await loadTable(context.catalog, options.table)
  assertNotSynced(base)
  for (const warning of listWriteWarnings(base.metadata)) context.onWarning(warning)
  const ignored = new IgnoredColumns()
  const { inserted, files } = await writeRows(context, base.metadata, options, ignored)
  const counts = { inserted, ...ignored.report(context) }
  if (options.dryRun) {
    const before = await buildTableResult(context, { table: base, changed: inserted > 0 })
    return { ...before, rows: before.rows + inserted, ...counts }
  }
  const appendFiles: MetadataChange<Table> = (table) => {
    if (inserted === 0) return undefined
    assertNotSynced(table)
    assertCompatible(base.metadata, table)
    const { havasuBounds } = getTableSettings(table.metadata)
    return writeSnapshot(storage, table.metadata, { operation: 'append', add: files, havasuBounds })
  }
  const committed = await updateTable(context, options.table, appendFiles, { isIdempotent: false })
  return { ...(await buildTableResult(context, committed)), ...counts }
}

function assertNotSynced({ name, metadata }: Table): void {
  const { syncEnabled: following, source } = getTableSettings(metadata)
  if (!following) return
  throw new RejectedError(
    'WRONG_TABLE_KIND',
    `${name} is synced from ${source}, so its rows must be those of that source.`,
    {
      table: name,
      fix: buildMessage`Add the rows to the source and run ${referToJob('sync', { table: name })}, or first stop syncing with ${referToJob('detach', { table: name })}.`,
    },
  )
}

/**
 * Throws if the table's UUID, geometry encodings, bbox columns or required fields differ from `base`, for which rows were written.
 */
function assertCompatible(base: TableMetadata, { name, metadata }: Table): void {
  const getSignature = (version: TableMetadata): string => {
    const encodings = getGeometryColumns(version).map(({ fieldId, encoding, bbox }) => [fieldId, encoding, bbox])
    const required = getCurrentSchema(version).fields.flatMap((field) => (field.required ? [field.id] : []))
    return JSON.stringify([version['table-uuid'], encodings, required])
  }
  if (getSignature(base) === getSignature(metadata)) return
  throw new ConflictError(
    'COMMIT_CONFLICT',
    `${name} was replaced or altered during the insert, so nothing was inserted.`,
    { table: name, fix: 'Run it again.' },
  )
}

function getWriteDefaults(metadata: TableMetadata): Map<number, unknown> {
  const defaults = new Map<number, unknown>()
  mapFieldsJson(getCurrentSchemaJson(metadata), (field) => {
    if ('write-default' in field) defaults.set(field.id, field['write-default'])
    return field
  })
  return defaults
}

/** Returns the schema without rasters and variants, which read as null where a file lacks them. */
function getWritableSchema(metadata: TableMetadata): StructType {
  const schema = getCurrentSchema(metadata)
  const required = [...walkFields(schema)].find(({ field }) => field.required && isOpaque(field.type))
  if (!required) return omitFields(schema, isOpaque)
  const column = formatFieldPath(required.fieldPath)
  throw new RejectedError(
    'UNSUPPORTED_TYPE',
    `Column ${column} is a required raster or variant, which insert cannot write.`,
    { column },
  )
}

async function writeRows(
  { storage }: Context,
  metadata: TableMetadata,
  options: InsertOptions,
  ignored: IgnoredColumns,
): Promise<{ inserted: number; files: DataFile[] }> {
  const target = { ...buildWriteTarget(metadata), schema: getWritableSchema(metadata) }
  if (options.geometry !== undefined) selectGeometryColumn(target.geometry, options.geometry)
  const { ignoreUnknown, assumeTableCrs, geometry: geometryName } = options
  const coercion = { ...target, ignoreUnknown, assumeTableCrs, defaults: getWriteDefaults(metadata) }
  const converter = new BatchConverter({ ...coercion, ignored }, geometryName)
  const writer = new PartitionedWriter(storage, metadata, target)
  let inserted = 0
  const writeBatches = async (batches: Iterable<TableRows>): Promise<void> => {
    for (const rows of batches) {
      if (!options.dryRun) await writer.add(rows)
      const [{ rowCount }] = rows.columns.values()
      inserted += rowCount
    }
  }
  const consumeLines: LineConsumer = async (file, dialect, from) => {
    const job = { file, dialect, start: from.start, target: coercion, geometryName }
    const threadCount = countTextThreads(storage, job)
    if (threadCount === 1) return from
    await writeBatches(converter.flush())
    return convertOnThreads(storage, job, from.line, threadCount, (lines, line) => {
      for (const [path, count] of lines.ignoredCounts) ignored.add(path, count)
      if (lines.firstFeatureLine !== undefined)
        converter.recordConverter.addFeatureWithoutCrs({ file: file.location, line: line + lines.firstFeatureLine - 1 })
      return writeBatches(lines.batches)
    })
  }
  try {
    for await (const batch of readInput(storage, options, target.schema, consumeLines))
      await writeBatches(converter.convertBatch(batch))
    await writeBatches(converter.finish())
    return { inserted, files: await writer.close() }
  } catch (error) {
    // Files that cannot be deleted now are orphan files, which `clean` removes.
    await writer.abort().catch(() => {})
    if (!(error instanceof RejectedError)) throw error
    throw wrapRejection(error, '', { table: options.table }, ' Nothing was inserted.')
  }
}
