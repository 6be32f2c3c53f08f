// Derives the requirements and updates of the REST specification from two versions of a table's metadata.
import { isDeepStrictEqual } from 'node:util'
import { RejectedError } from '../../common/errors.js'
import type { PartitionSpec, Snapshot, TableMetadata } from '../../iceberg/metadata.js'
import { GEOMETRY_TAG, mapFieldsJson, parseTypeJson, type SchemaJson } from '../../iceberg/schema.js'

export interface TableUpdate {
  action: string
  [key: string]: unknown
}

export interface CommitRequest {
  requirements: { type: string; [key: string]: unknown }[]
  updates: TableUpdate[]
}

/** Returns whether a server that does not know Havasu takes `a` and `b` for one schema. */
export function isSameStructure(a: SchemaJson, b: SchemaJson): boolean {
  const parseUntagged = (schema: SchemaJson) =>
    parseTypeJson(mapFieldsJson(schema, ({ [GEOMETRY_TAG]: _tag, ...field }) => field))
  return a === b || isDeepStrictEqual(parseUntagged(a), parseUntagged(b))
}

export function isSameSpec(a: PartitionSpec, b: PartitionSpec): boolean {
  const listFields = ({ fields }: PartitionSpec) =>
    fields.map((field) => [field.name, field.transform, field['source-id'], field['field-id']])
  return isDeepStrictEqual(listFields(a), listFields(b))
}

export const getNextSchemaId = (schemas: SchemaJson[]): number =>
  Math.max(-1, ...schemas.map((schema) => schema['schema-id'])) + 1

/**
 * Returns the schema updates, and the server's id for each schema id of `next`. A server ignores the id of an added
 * schema: it reuses that of an equal one, and otherwise takes the next.
 */
function diffSchemas(base: TableMetadata | undefined, next: TableMetadata) {
  const stored = [...(base?.schemas ?? [])]
  const serverIds = new Map<number | undefined, number>()
  const updates: TableUpdate[] = []
  for (const schema of next.schemas) {
    const id = schema['schema-id']
    if (schema.fields.length === 0 && id !== next['current-schema-id']) continue
    const candidates = [...stored.filter((candidate) => candidate['schema-id'] === id), ...stored]
    let match = candidates.find((candidate) => isSameStructure(candidate, schema))
    if (!match) {
      match = { ...schema, 'schema-id': getNextSchemaId(stored) }
      stored.push(match)
      updates.push({ action: 'add-schema', schema: match, 'last-column-id': next['last-column-id'] })
    }
    serverIds.set(id, match['schema-id'])
  }
  const currentId = serverIds.get(next['current-schema-id'])
  if (currentId !== base?.['current-schema-id']) {
    const isLastAdded = updates.length > 0 && currentId === stored.at(-1)?.['schema-id']
    updates.push({ action: 'set-current-schema', 'schema-id': isLastAdded ? -1 : currentId })
  }
  return { updates, serverIds }
}

/** Returns the spec updates. Throws if the server would number a spec differently from the manifests that use it. */
export function diffSpecs(base: TableMetadata | undefined, next: TableMetadata): TableUpdate[] {
  const stored = [...(base?.['partition-specs'] ?? [])]
  const updates: TableUpdate[] = []
  for (const spec of next['partition-specs']) {
    const id = spec['spec-id']
    if (stored.some((candidate) => candidate['spec-id'] === id && isSameSpec(candidate, spec))) continue
    const nextId = Math.max(-1, ...stored.map((candidate) => candidate['spec-id'])) + 1
    if (id !== nextId || stored.some((candidate) => isSameSpec(candidate, spec)))
      throw new RejectedError(
        'UNSUPPORTED_FEATURE',
        `A REST catalog would give partition spec ${id} another id, because the table's specs have a gap or a duplicate.`,
      )
    stored.push(spec)
    updates.push({ action: 'add-spec', spec })
  }
  if (next['default-spec-id'] !== base?.['default-spec-id'])
    updates.push({ action: 'set-default-spec', 'spec-id': next['default-spec-id'] })
  return updates
}

function diffSortOrders(base: TableMetadata | undefined, next: TableMetadata): TableUpdate[] {
  const storedIds = base?.['sort-orders'].map((order) => order['order-id']) ?? []
  const updates: TableUpdate[] = next['sort-orders']
    .filter((order) => !storedIds.includes(order['order-id']))
    .map((order) => ({ action: 'add-sort-order', 'sort-order': order }))
  if (next['default-sort-order-id'] !== base?.['default-sort-order-id'])
    updates.push({ action: 'set-default-sort-order', 'sort-order-id': next['default-sort-order-id'] })
  return updates
}

/** Returns the snapshots of `metadata` that `other` lacks. */
export function subtractSnapshots(metadata: TableMetadata | undefined, other: TableMetadata | undefined): Snapshot[] {
  const otherIds = new Set(other?.snapshots.map((snapshot) => snapshot['snapshot-id']))
  return metadata?.snapshots.filter((snapshot) => !otherIds.has(snapshot['snapshot-id'])) ?? []
}

function diffSnapshots(
  base: TableMetadata | undefined,
  next: TableMetadata,
  serverSchemaIds: Map<number | undefined, number>,
): TableUpdate[] {
  const baseRefs = base?.refs ?? {}
  return [
    ...subtractSnapshots(next, base).map((snapshot) => ({
      action: 'add-snapshot',
      snapshot: { ...snapshot, 'schema-id': serverSchemaIds.get(snapshot['schema-id']) },
    })),
    ...Object.entries(next.refs)
      .filter(([name, ref]) => !isDeepStrictEqual(ref, baseRefs[name]))
      .map(([name, ref]) => ({ action: 'set-snapshot-ref', 'ref-name': name, ...ref })),
    ...Object.keys(baseRefs)
      .filter((name) => !Object.hasOwn(next.refs, name))
      .map((name) => ({ action: 'remove-snapshot-ref', 'ref-name': name })),
    // Servers that are built on older releases of Iceberg Java accept one id per update.
    ...subtractSnapshots(base, next).map((snapshot) => ({
      action: 'remove-snapshots',
      'snapshot-ids': [snapshot['snapshot-id']],
    })),
  ]
}

function diffProperties(base: Record<string, string>, next: Record<string, string>): TableUpdate[] {
  const changed = Object.entries(next).filter(([key, value]) => base[key] !== value)
  const removals = Object.keys(base).filter((key) => !Object.hasOwn(next, key))
  return [
    ...(changed.length > 0 ? [{ action: 'set-properties', updates: Object.fromEntries(changed) }] : []),
    ...(removals.length > 0 ? [{ action: 'remove-properties', removals }] : []),
  ]
}

/** Returns the updates that turn `base`, or no table, into `next`. They ignore a change of Havasu's keys alone. */
export function buildUpdates(base: TableMetadata | undefined, next: TableMetadata): TableUpdate[] {
  const updateIfChanged = (key: keyof TableMetadata, action: string, name: string = key): TableUpdate[] =>
    next[key] === base?.[key] ? [] : [{ action, [name]: next[key] }]
  const schemas = diffSchemas(base, next)
  return [
    ...updateIfChanged('table-uuid', 'assign-uuid', 'uuid'),
    ...updateIfChanged('format-version', 'upgrade-format-version'),
    ...schemas.updates,
    ...diffSpecs(base, next),
    ...diffSortOrders(base, next),
    ...updateIfChanged('location', 'set-location'),
    ...diffProperties(base?.properties ?? {}, next.properties),
    ...diffSnapshots(base, next, schemas.serverIds),
  ]
}

/**
 * Returns the requirements under which `updates` apply to `base`. Every job decides from the current rows, schema and
 * spec, so those are required even if it changes only properties.
 */
export function buildRequirements(
  base: TableMetadata | undefined,
  updates: TableUpdate[],
): CommitRequest['requirements'] {
  if (!base) return [{ type: 'assert-create' }]
  const hasAction = (...actions: string[]): boolean => updates.some(({ action }) => actions.includes(action))
  const refNames = new Set([
    'main',
    ...updates.flatMap((update) => (update['ref-name'] as string | undefined) ?? []),
    ...(hasAction('remove-snapshots') ? Object.keys(base.refs) : []),
  ])
  const requireValue = (name: string, value: number) => ({ type: `assert-${name}`, [name]: value })
  return [
    { type: 'assert-table-uuid', uuid: base['table-uuid'] },
    ...Array.from(refNames, (ref) => ({
      type: 'assert-ref-snapshot-id',
      ref,
      'snapshot-id': base.refs[ref]?.['snapshot-id'] ?? null,
    })),
    requireValue('current-schema-id', base['current-schema-id']),
    requireValue('last-assigned-field-id', base['last-column-id']),
    requireValue('default-spec-id', base['default-spec-id']),
    ...(hasAction('add-spec') ? [requireValue('last-assigned-partition-id', base['last-partition-id'])] : []),
    ...(hasAction('set-default-sort-order')
      ? [requireValue('default-sort-order-id', base['default-sort-order-id'])]
      : []),
  ]
}
