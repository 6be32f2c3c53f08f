import { isSameVersion, loadTable, type Table } from '../catalog/catalog.js'
import { KiB, MiB } from '../common/units.js'
import type { ReadTarget } from '../data/read/read-target.js'
import { ROW_LINEAGE_FIELDS } from '../iceberg/data-file.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import { getNameMapping } from '../iceberg/name-mapping.js'
import { getCurrentSchema } from '../iceberg/schema.js'
import { getSnapshot } from '../iceberg/snapshots.js'
import type { Leaf } from '../parquet/schema.js'
import { Cache } from '../storage/cache.js'
import type { Context } from '../table/context.js'
import { type GeometryColumn, listBboxFieldIds } from '../table/geometry-column.js'
import { getGeometryColumns } from '../table/geometry-tags.js'
import { mapFields } from '../types/map-fields.js'
import { isOpaque, omitFields } from '../types/opaque.js'
import { formatFieldPath, type Type, walkFields } from '../types/type.js'
import { listSnapshotFiles, type SnapshotFile } from './snapshot-files.js'

/** The schema and data files of one snapshot of a table. */
export interface TableView {
  name: string
  /** The `db.table` that an export is named after, if `name` is a path. */
  exportName?: string
  /** The table metadata, with the snapshot's schema as the current one. */
  metadata: TableMetadata
  snapshotId: bigint | undefined
  /** Every column that can be read, with v3's row lineage. Exactly the geometry columns are tagged. */
  target: ReadTarget
  geometry: GeometryColumn[]
  /** The columns of a query without `columns`: all except bbox columns and row lineage. */
  defaultColumns: string[]
  /** Top-level columns that hold a raster or a type such as `variant`. `target` has their other leaves. */
  unreadableColumns: string[]
  files: SnapshotFile[]
}

type SnapshotSchema = Omit<TableView, 'name' | 'snapshotId' | 'files'>

const viewCache = new Cache<{ table: Table; view: TableView }>(
  64 * MiB,
  ({ view: { files, metadata } }) => 64 * KiB + (files.length + metadata.snapshots.length) * KiB,
)

/**
 * Loads `snapshotId` of the table `name`. The catalog is always read, so a query sees the latest commit; its metadata and
 * manifests are cached. If they are read, the metrics of the leaves that `listFilterLeaves` returns are kept.
 */
export async function loadTableView(
  context: Context,
  name: string,
  snapshotId?: bigint,
  listFilterLeaves?: (schema: SnapshotSchema) => Leaf[],
): Promise<TableView> {
  const key = [context.warehouse, name, snapshotId].join('\0')
  const cached = viewCache.get(context.storage, key)
  const table = await loadTable(context.catalog, name, cached?.table)
  if (isSameVersion(cached?.table, table) && cached.table.metadata['table-uuid'] === table.metadata['table-uuid'])
    return cached.view
  const snapshotSchema = resolveSnapshotSchema(table.metadata, snapshotId)
  const filterLeaves = listFilterLeaves?.(snapshotSchema) ?? []
  const files = await listSnapshotFiles(
    context.storage,
    table.metadata,
    snapshotId,
    snapshotSchema.geometry,
    filterLeaves,
  )
  const view = { name, snapshotId, files, ...snapshotSchema }
  viewCache.set(context.storage, key, { table, view })
  return view
}

/**
 * Returns the columns of `snapshotId`: the schema that it was written with, as in Iceberg, and the current geometry
 * tags.
 */
export function resolveSnapshotSchema(latestMetadata: TableMetadata, snapshotId?: bigint): SnapshotSchema {
  const schemaId = snapshotId === undefined ? undefined : getSnapshot(latestMetadata, snapshotId)?.['schema-id']
  const metadata = { ...latestMetadata, 'current-schema-id': schemaId ?? latestMetadata['current-schema-id'] }
  const { fields } = getCurrentSchema(metadata)
  const isUnreadable = (type: Type): boolean => type.kind === 'other' || isOpaque(type)
  const unreadable = fields
    .filter((field) => [{ field }, ...walkFields(field.type)].some((nested) => isUnreadable(nested.field.type)))
    .map(({ name }) => name)
  const readable = omitFields({ kind: 'struct', fields }, isUnreadable)

  const names = new Map(
    Array.from(walkFields(readable), ({ field, fieldPath }) => [field.id, formatFieldPath(fieldPath)]),
  )
  const geometry = getGeometryColumns(latestMetadata).flatMap((column): GeometryColumn[] => {
    const name = names.get(column.fieldId)
    const bbox = column.bbox && names.has(column.bbox.xmin) ? column.bbox : undefined
    return name === undefined ? [] : [{ ...column, name, bbox }]
  })
  const tags = new Map(geometry.map((column) => [column.fieldId, column.native ? undefined : column.encoding]))
  const schema = mapFields(readable, (field) => ({ ...field, geometry: tags.get(field.id as number) }))
  const lineage = metadata['format-version'] < 3 ? [] : ROW_LINEAGE_FIELDS
  const bboxFieldIds = listBboxFieldIds(geometry)
  return {
    metadata,
    target: { schema: { ...schema, fields: [...schema.fields, ...lineage] }, nameMapping: getNameMapping(metadata) },
    geometry,
    defaultColumns: schema.fields
      .filter(({ id, name }) => !bboxFieldIds.has(id as number) && !unreadable.includes(name))
      .map(({ name }) => name),
    unreadableColumns: unreadable,
  }
}
