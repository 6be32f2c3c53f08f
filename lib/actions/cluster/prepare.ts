import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { hasHavasuBounds } from '../../iceberg/write-snapshot.js'
import type { Storage } from '../../storage/storage.js'
import { addMissingBboxColumns } from '../../table/bbox-columns.js'
import { getGeometryColumns } from '../../table/geometry-tags.js'
import { getTableSettings, setTableSettings, type TableProperties } from '../../table/properties.js'

export type ClusterSettings = Pick<TableProperties, 'havasuBounds' | 'bboxColumns' | 'geoparquet'>

/** Returns `metadata` with the settings applied, and with bbox columns if they are enabled. */
export function applyClusterSettings(
  metadata: TableMetadata,
  { havasuBounds, bboxColumns, geoparquet }: ClusterSettings,
): TableMetadata {
  const updated = setTableSettings(metadata, { havasuBounds, bboxColumns, geoparquet })
  const settings = getTableSettings(updated)
  return (settings.bboxColumns ?? settings.source !== undefined) ? addMissingBboxColumns(updated) : updated
}

/** Returns the error that says why clustering would not speed up queries of `metadata`, or undefined if it would. */
export async function findClusterError(
  storage: Storage,
  table: string,
  metadata: TableMetadata,
): Promise<RejectedError | undefined> {
  const geometry = getGeometryColumns(metadata)
  if (geometry.length === 0) {
    return new RejectedError('NO_GEOMETRY', `${table} has no geometry column to cluster by.`, {
      table,
      fix: buildMessage`Detect one with ${referToJob('sync', { table })}, or name it with ${referToJob('setGeometry')}.`,
    })
  }
  if (geometry.some(({ bbox, native }) => bbox || native)) return undefined
  if (getTableSettings(metadata).havasuBounds ?? (await hasHavasuBounds(storage, metadata))) return undefined
  return new RejectedError(
    'CLUSTERING_INEFFECTIVE',
    `Clustering ${table} gains nothing until engines have statistics to skip files by.`,
    {
      table,
      fix: buildMessage`Add ${referToOption('bboxColumns', true)}, which adds four columns that every engine can use, or ${referToOption('havasuBounds', true)}, which Wherobots uses but PyIceberg cannot read.`,
    },
  )
}
