import { asBuffer } from '../common/bytes.js'
import { CorruptError } from '../common/errors.js'
import type { Scalar, Type } from '../types/type.js'
import type { DataFile } from './data-file.js'
import type { PartitionField, PartitionSpec, TableMetadata } from './metadata.js'
import { findField } from './schema.js'

/** Returns the spec `specId`, by default the one that new files use. */
export function getPartitionSpec(metadata: TableMetadata, specId = metadata['default-spec-id']): PartitionSpec {
  const spec = metadata['partition-specs'].find((candidate) => candidate['spec-id'] === specId)
  if (!spec)
    throw new CorruptError('CORRUPT_METADATA', `The table at ${metadata.location} has no partition spec ${specId}.`)
  return spec
}

/** Returns the type of the source column of `field`, even if that column has been dropped. */
export function getPartitionSourceType(metadata: TableMetadata, field: PartitionField): Type {
  return findField(metadata, field['source-id'])?.at(-1)?.type ?? { kind: 'null' }
}

export function isUnpartitioned(spec: PartitionSpec): boolean {
  return spec.fields.every((field) => field.transform === 'void')
}

/** Returns a key that is equal for two files exactly when their spec and partition values are. */
export function getPartitionKey({ specId, partition }: Pick<DataFile, 'specId' | 'partition'>): string {
  return `${specId}${getScalarsKey(partition)}`
}

/**
 * Returns a key that is equal for two lists of the same types exactly when their `values` are. NaN equals NaN; -0 does
 * not equal 0.
 */
export function getScalarsKey(values: (Scalar | null)[]): string {
  let key = ''
  for (const value of values) {
    if (value instanceof Uint8Array) key += `/${value.length}:${asBuffer(value).toString('latin1')}`
    else if (typeof value === 'string') key += `/${value.length}:${value}`
    else key += Object.is(value, -0) ? '/-0' : `/${value}`
  }
  return key
}

/** Returns the identity partition values of `file`, by the field id of their source column. */
export function getIdentityValues(
  metadata: TableMetadata,
  file: Pick<DataFile, 'specId' | 'partition'>,
): Map<number, Scalar | null> {
  const values = new Map<number, Scalar | null>()
  getPartitionSpec(metadata, file.specId).fields.forEach((field, index) => {
    if (field.transform === 'identity') values.set(field['source-id'], file.partition[index])
  })
  return values
}

/** Makes `partitionBy` the default spec, reusing an equal spec and the ids of equal fields. For v2 and later. */
export function setDefaultSpec(
  metadata: TableMetadata,
  partitionBy: Omit<PartitionField, 'field-id'>[],
): TableMetadata {
  const specs = metadata['partition-specs']
  const existingFields = specs.flatMap((spec) => spec.fields)
  let lastId = metadata['last-partition-id']
  const fields = partitionBy.map((field) => {
    const equalField = existingFields.find(
      (other) => other['source-id'] === field['source-id'] && other.transform === field.transform,
    )
    return { ...field, 'field-id': equalField?.['field-id'] ?? ++lastId }
  })
  const getSignature = (list: PartitionField[]): string =>
    JSON.stringify(list.map((other) => [other['field-id'], other.name]))
  const equalSpecId = specs.find((spec) => getSignature(spec.fields) === getSignature(fields))?.['spec-id']
  if (equalSpecId !== undefined)
    return equalSpecId === metadata['default-spec-id'] ? metadata : { ...metadata, 'default-spec-id': equalSpecId }
  const specId = Math.max(...specs.map((spec) => spec['spec-id'])) + 1
  return {
    ...metadata,
    'partition-specs': [...specs, { 'spec-id': specId, fields }],
    'default-spec-id': specId,
    'last-partition-id': lastId,
  }
}
