import { RejectedError } from '../../../common/errors.js'
import { buildMessage, referToOption } from '../../../common/message.js'
import type { FormatVersion, TableMetadata } from '../../../iceberg/metadata.js'
import type { NameMapping } from '../../../iceberg/name-mapping.js'
import { setDefaultSpec } from '../../../iceberg/partition.js'
import { getCurrentSchema } from '../../../iceberg/schema.js'
import type { Listing, PartitionKey } from '../../../sources/source.js'
import { formatType } from '../../../types/glue-printer.js'
import { type Field, getChildFields, type StructType } from '../../../types/type.js'
import { findFieldByPath, toTableType } from './schema-merge.js'

export function removePartitionKeys(listing: Listing, ignored: string[] = []): Listing {
  const isRetained = listing.partitionKeys.map(
    ({ name }) => !ignored.some((key) => key.toLowerCase() === name.toLowerCase()),
  )
  if (!isRetained.includes(false)) return listing
  return {
    ...listing,
    partitionKeys: listing.partitionKeys.filter((_, index) => isRetained[index]),
    files: listing.files.map((file) => ({
      ...file,
      partition: file.partition.filter((_, index) => isRetained[index]),
    })),
  }
}

/** Appends a column for each key that the files have none for. */
export function addPartitionColumns(schema: StructType, keys: PartitionKey[], version: FormatVersion): void {
  for (const { name, type = { kind: 'string' } as const } of keys) {
    const field = findFieldByPath(schema, [], [name]) ?? { name, required: false, type: { kind: 'null' } }
    if (!schema.fields.includes(field)) schema.fields.push(field)
    if (field.type.kind === 'null') field.type = toTableType(type, version)
    if (getChildFields(field.type).length > 0) {
      throw new RejectedError(
        'INVALID_PARTITION',
        `The partition key ${name} is a column of type ${formatType(field.type)}, not of a primitive type.`,
        { column: name, fix: buildMessage`Add ${referToOption('ignorePartitionKeys', [name])}.` },
      )
    }
  }
}

export function setPartitionSpec(metadata: TableMetadata, keys: PartitionKey[]): TableMetadata {
  const schema = getCurrentSchema(metadata)
  const fields = keys.map(({ name }) => findFieldByPath(schema, [], [name]) as Field)
  const next = setDefaultSpec(
    metadata,
    fields.map(({ name, id }) => ({ name, transform: 'identity', 'source-id': id as number })),
  )
  const spec = next['partition-specs'][next['partition-specs'].length - 1]
  return { ...next, 'partition-specs': [{ ...spec, 'spec-id': 0 }], 'default-spec-id': 0 }
}

/** Throws if `partitionTypes` gives `key` another type than `column` has. */
function assertRequestedType(table: string, key: PartitionKey, column: Field, version: FormatVersion): void {
  if (!key.type || key.typeOrigin !== 'option') return
  const [requested, actual] = [formatType(toTableType(key.type, version)), formatType(column.type)]
  if (requested === actual) return
  throw new RejectedError(
    'INVALID_OPTION',
    buildMessage`${referToOption('partitionTypes')} makes ${key.name} ${requested}, but that column of ${table} is ${actual}.`,
    { table, column: key.name, fix: 'It applies only to a new table whose files have no such column.' },
  )
}

/**
 * Returns the columns of the table's first partition spec, which in-place files always use. Throws if they are not
 * `keys`.
 */
export function getPartitionColumns(
  table: string,
  metadata: TableMetadata,
  mapping: NameMapping,
  keys: PartitionKey[],
): Field[] {
  const schema = getCurrentSchema(metadata)
  const columns = keys.map(({ name }) => findFieldByPath(schema, mapping, [name]))
  const { fields } = metadata['partition-specs'][0]
  if (String(columns.map((column) => column?.id ?? 'none')) === String(fields.map((field) => field['source-id']))) {
    for (const [index, key] of keys.entries())
      assertRequestedType(table, key, columns[index] as Field, metadata['format-version'])
    return columns as Field[]
  }
  const formatNames = (list: { name: string }[]): string => list.map(({ name }) => name).join(', ') || 'nothing'
  throw new RejectedError(
    'INVALID_PARTITION',
    `${table} is partitioned by ${formatNames(fields)}, but its source now is by ${formatNames(keys)}.`,
    { table, fix: 'Migrate the source to a new table name.' },
  )
}
