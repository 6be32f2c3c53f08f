// A new table's files are written before its first commit, so its location must be known first. A staged creation gives
// it without creating anything. S3 Tables and Glue cannot stage, so there an empty table reserves the name.
import { setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema, serializeSchema } from '../../iceberg/schema.js'
import { type Field, getChildFields, walkFields } from '../../types/type.js'
import { isServiceManaged } from '../service-managed.js'
import { isSameSpec } from './updates.js'

const RESERVED_KEY = 'geoberg.reserved'

/** Returns whether `metadata` only reserves the name and location of a table that has not been committed. */
export const isReservation = (metadata: TableMetadata): boolean =>
  RESERVED_KEY in metadata.properties && metadata.snapshots.length === 0

/**
 * Returns the body of a request to create `planned` as `name`. A server numbers a new table's columns by position, but
 * keeps the field ids of a schema that a commit adds. So this schema has only the ids up to the last one that the first
 * partition spec needs, each at its position, and the first commit adds the real schema.
 */
export function buildCreateRequest(
  name: string,
  planned: TableMetadata,
  location: string | undefined,
  isStaged: boolean,
) {
  const [spec] = planned['partition-specs']
  const plannedFields = new Map(Array.from(walkFields(getCurrentSchema(planned)), (entry) => [entry.field.id, entry]))
  const fieldCount = Math.max(1, ...spec.fields.map((field) => field['source-id']))
  const fields = Array.from({ length: fieldCount }, (_, index): Field => {
    const id = index + 1
    const { field, fieldPath } = plannedFields.get(id) ?? {}
    const placeholder = { id, name: `geoberg_field_${id}`, required: false }
    if (!field || getChildFields(field.type).length > 0) return { ...placeholder, type: { kind: 'string' } }
    return { ...placeholder, type: field.type, ...(fieldPath?.length === 1 && { name: field.name }) }
  })
  return {
    name,
    location,
    schema: serializeSchema({ kind: 'struct', fields }, 0),
    'partition-spec': spec,
    'stage-create': isStaged,
    properties: { 'format-version': String(planned['format-version']), ...(!isStaged && { [RESERVED_KEY]: 'true' }) },
  }
}

/** Returns whether one commit can turn `reservation` into `planned`. */
export function fitsReservation(reservation: TableMetadata, planned: TableMetadata): boolean {
  return (
    reservation['format-version'] <= planned['format-version'] &&
    isSameSpec(reservation['partition-specs'][0], planned['partition-specs'][0])
  )
}

/** Returns `planned` with the location, UUID and default properties that the server has `assigned`. */
export function applyAssignment(planned: TableMetadata, assigned: TableMetadata): TableMetadata {
  // The server writes the metadata files, so it must also discard them.
  const retention = {
    'write.metadata.delete-after-commit.enabled': 'true',
    'write.metadata.previous-versions-max': '10',
  }
  const isManaged = isServiceManaged(assigned)
  const metadata = {
    ...planned,
    location: assigned.location,
    'table-uuid': assigned['table-uuid'],
    properties: { ...(!isManaged && retention), ...assigned.properties, ...planned.properties },
  }
  // A service-managed table has no in-place files to protect, and its service must be free to expire snapshots.
  return setProperties(metadata, { [RESERVED_KEY]: undefined, ...(isManaged && { 'gc.enabled': undefined }) })
}
