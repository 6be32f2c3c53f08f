import { RejectedError } from '../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../common/message.js'
import type { TableMetadata } from '../iceberg/metadata.js'
import { getSchema } from '../iceberg/schema.js'
import { getSnapshot } from '../iceberg/snapshots.js'
import { formatFieldPath, walkFields } from '../types/type.js'
import { getValidatedProperties, setGeobergProperties } from './properties.js'

const PROPERTY = 'geoberg.replaced-field-ids'

export function listReplacedIds(metadata: TableMetadata): number[] {
  return getValidatedProperties(metadata)[PROPERTY]?.split(',').map(Number) ?? []
}

/** Records that a sync has replaced or dropped the fields `fieldIds`. */
export function addReplacedFields(metadata: TableMetadata, fieldIds: number[]): TableMetadata {
  return setGeobergProperties(metadata, { [PROPERTY]: [...listReplacedIds(metadata), ...fieldIds].join() || undefined })
}

/** Throws `RejectedError` if `snapshotId` has a column that a sync has replaced, which would read as null. */
export function assertNoReplacedColumns(metadata: TableMetadata, snapshotId: bigint): void {
  const replacedIds = listReplacedIds(metadata)
  const schemaId = getSnapshot(metadata, snapshotId)?.['schema-id']
  if (replacedIds.length === 0 || schemaId === undefined) return
  for (const { field, fieldPath } of walkFields(getSchema(metadata, schemaId))) {
    if (!replacedIds.includes(field.id as number)) continue
    const column = formatFieldPath(fieldPath)
    throw new RejectedError(
      'SNAPSHOT_UNAVAILABLE',
      `Snapshot ${snapshotId} precedes the replacement of column ${column}, which would read as null.`,
      {
        column,
        fix: buildMessage`Choose a later snapshot, or restore the source and run ${referToJob('sync')} with ${referToOption('rebuild', true)}.`,
      },
    )
  }
}
