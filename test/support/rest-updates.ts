// Applies the requirements and updates of a REST commit, as Iceberg Java's `TableMetadata.Builder` does.
import { isDeepStrictEqual } from 'node:util'
import { removeSnapshots } from '../../lib/iceberg/expiry.js'
import { setProperties } from '../../lib/iceberg/metadata.js'
import { GEOMETRY_TAG, getLastFieldId, mapFieldsJson, parseTypeJson } from '../../lib/iceberg/schema.js'
import { setCurrentSnapshot } from '../../lib/iceberg/snapshots.js'

export class HttpError extends Error {
  constructor(
    readonly status,
    message,
  ) {
    super(message)
  }
}

export function assertRequest(condition, status, message) {
  if (!condition) throw new HttpError(status, message)
}

const REQUIRED_KEYS = {
  'assert-table-uuid': ['uuid', 'table-uuid'],
  'assert-current-schema-id': ['current-schema-id', 'current-schema-id'],
  'assert-last-assigned-field-id': ['last-assigned-field-id', 'last-column-id'],
  'assert-last-assigned-partition-id': ['last-assigned-partition-id', 'last-partition-id'],
  'assert-default-spec-id': ['default-spec-id', 'default-spec-id'],
  'assert-default-sort-order-id': ['default-sort-order-id', 'default-sort-order-id'],
}

export function meetsRequirement(metadata, requirement) {
  if (requirement.type === 'assert-create') return !metadata
  if (requirement.type === 'assert-ref-snapshot-id')
    return String(metadata.refs[requirement.ref]?.['snapshot-id'] ?? null) === String(requirement['snapshot-id'])
  const [requirementKey, metadataKey] = REQUIRED_KEYS[requirement.type]
  return requirement[requirementKey] === metadata[metadataKey]
}

export const EMPTY_METADATA = {
  'format-version': 2,
  'last-sequence-number': 0,
  'last-updated-ms': 0,
  'last-column-id': 0,
  'last-partition-id': 999,
  ...{ schemas: [], 'partition-specs': [], 'sort-orders': [], snapshots: [], 'snapshot-log': [], 'metadata-log': [] },
  properties: {},
  refs: {},
}

const getNextId = (items, key) => Math.max(-1, ...items.map((item) => item[key])) + 1
const hasSnapshot = (metadata, id) => metadata.snapshots.some((snapshot) => snapshot['snapshot-id'] === id)

/** Returns `base` after `updates`. Unless `keepsTags`, Havasu's keys are dropped from added schemas. */
export function applyUpdates(base, updates, keepsTags) {
  let lastAddedSchemaId: number | undefined
  const handlers = {
    'assign-uuid': (_, { uuid }) => ({ 'table-uuid': uuid }),
    'upgrade-format-version': (_, { 'format-version': version }) => ({
      'format-version': version,
      ...(version > 2 && { 'next-row-id': 0 }),
    }),
    'set-location': (_, { location }) => ({ location }),
    'set-properties': (metadata, update) => setProperties(metadata, update.updates),
    'remove-properties': (metadata, { removals }) =>
      setProperties(metadata, Object.fromEntries(removals.map((key) => [key, undefined]))),
    'add-schema'({ schemas, 'last-column-id': lastId }, update) {
      const schema = keepsTags
        ? update.schema
        : mapFieldsJson(update.schema, ({ [GEOMETRY_TAG]: _, ...field }) => field)
      if (schemas.some((stored) => isDeepStrictEqual(parseTypeJson(stored), parseTypeJson(schema)))) return {}
      lastAddedSchemaId = getNextId(schemas, 'schema-id')
      return {
        schemas: [...schemas, { ...schema, 'schema-id': lastAddedSchemaId }],
        'last-column-id': Math.max(lastId, getLastFieldId(parseTypeJson(schema))),
        ...(keepsTags && { 'havasu.format-version': '0.1.0' }),
      }
    },
    'set-current-schema'({ schemas }, update) {
      const id = update['schema-id'] === -1 ? lastAddedSchemaId : update['schema-id']
      assertRequest(
        schemas.some((schema) => schema['schema-id'] === id),
        400,
        `Unknown schema ${id}`,
      )
      return { 'current-schema-id': id }
    },
    'add-spec': ({ 'partition-specs': specs, 'last-partition-id': lastId }, { spec }) => ({
      'partition-specs': [...specs, { ...spec, 'spec-id': getNextId(specs, 'spec-id') }],
      'last-partition-id': Math.max(lastId, ...spec.fields.map((field) => field['field-id'])),
    }),
    'set-default-spec': (_, update) => ({ 'default-spec-id': update['spec-id'] }),
    'add-sort-order': (metadata, update) => ({ 'sort-orders': [...metadata['sort-orders'], update['sort-order']] }),
    'set-default-sort-order': (_, update) => ({ 'default-sort-order-id': update['sort-order-id'] }),
    'add-snapshot'(metadata, { snapshot }) {
      const { 'sequence-number': sequenceNumber, 'parent-snapshot-id': parent } = snapshot
      assertRequest(sequenceNumber > metadata['last-sequence-number'] || !parent, 409, 'Stale sequence number')
      return {
        snapshots: [...metadata.snapshots, { ...snapshot, 'snapshot-id': BigInt(snapshot['snapshot-id']) }],
        'last-sequence-number': sequenceNumber,
        ...(metadata['format-version'] > 2 && { 'next-row-id': metadata['next-row-id'] + snapshot['added-rows'] }),
      }
    },
    'set-snapshot-ref'(metadata, update) {
      const id = BigInt(update['snapshot-id'])
      assertRequest(update['ref-name'] === 'main' && hasSnapshot(metadata, id), 400, `Unknown snapshot ${id}`)
      return setCurrentSnapshot(metadata, id)
    },
    'remove-snapshot-ref': () => ({ refs: {}, 'current-snapshot-id': undefined }),
    'remove-snapshots': (metadata, update) => removeSnapshots(metadata, new Set(update['snapshot-ids'].map(BigInt))),
  }
  let metadata = base
  for (const update of updates) metadata = { ...metadata, ...handlers[update.action](metadata, update) }
  return metadata
}
