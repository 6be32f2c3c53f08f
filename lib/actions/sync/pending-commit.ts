import { ConflictError } from '../../common/errors.js'
import type { StagedFiles } from '../../iceberg/manifest-writer.js'
import { setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import { reconcileGeometryTags } from '../../table/geometry-tags.js'
import { getSourceIndexLocation, type SourceEntry } from '../../table/source-index/source-index.js'

export interface IngestionCounts {
  /** Source files, compared with the source index. */
  added: number
  changed: number
  removed: number
  /** Files imported in place. Like `converted`, it includes the unchanged files of invalidated file groups. */
  borrowed: number
  converted: number
}

/** Everything that the commit of a sync needs, except converted files. */
export interface PendingCommit {
  id: string
  table: string
  /** `computeCommitRequirements` of the metadata that the sync was planned on. */
  requirements: string
  pendingMetadata: PendingMetadata
  /** Removes every data file, and starts from an empty source index. */
  rebuild: boolean
  /** Locations to remove from the source index. */
  removedSources: string[]
  /** Locations of the data files to remove from the table. */
  removedDataFiles: string[]
  addedSources: SourceEntry[]
  /** Manifests of the in-place files. */
  staged: StagedFiles
  counts: IngestionCounts
}

interface PendingMetadata {
  /** The planned metadata, without snapshots. */
  metadata: TableMetadata
  /** The properties that differ from the base metadata. Undefined removes one. */
  changedProperties: Record<string, string | undefined>
}

/** The metadata keys that a sync replaces with their planned values. */
const PLANNED_KEYS = [
  'last-column-id',
  'schemas',
  'current-schema-id',
  'partition-specs',
  'default-spec-id',
  'last-partition-id',
  'havasu.format-version',
] as const
const REQUIRED_PROPERTY = /^(geoberg\.(?!cleaned-before)|schema\.name-mapping)/

export function createPendingMetadata(planned: TableMetadata, base: TableMetadata | undefined): PendingMetadata {
  const [before, after] = [base?.properties ?? {}, planned.properties]
  const changedKeys = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key])
  return {
    metadata: { ...planned, snapshots: [] },
    changedProperties: Object.fromEntries(changedKeys.map((key) => [key, after[key]])),
  }
}

/** Returns `current` with the planned schemas, partition specs and properties, or the planned metadata for a new table. */
export function applyPendingMetadata(
  current: TableMetadata | undefined,
  { metadata, changedProperties }: PendingMetadata,
): TableMetadata {
  if (!current) return metadata
  const planned = Object.fromEntries(PLANNED_KEYS.map((key) => [key, metadata[key]]))
  return setProperties({ ...current, ...planned }, changedProperties)
}

/**
 * Serializes the parts of `metadata` that a plan depends on, which exclude the data and properties of external writers.
 * Conversion plans store the result, so its layout must not change.
 */
export function computeCommitRequirements(metadata: TableMetadata | undefined): string {
  if (!metadata) return ''
  return JSON.stringify([
    [metadata['table-uuid'], metadata['format-version'], getSourceIndexLocation(metadata)],
    [metadata['current-schema-id'], metadata.schemas.length, metadata['last-column-id']],
    [metadata['default-spec-id'], metadata['partition-specs'].length],
    Object.entries(reconcileGeometryTags(metadata).properties)
      .filter(([key]) => REQUIRED_PROPERTY.test(key))
      .sort(),
  ])
}

/** Throws `ConflictError` if `metadata` does not meet the requirements of the pending commit. */
export function assertCommitRequirements(
  { table, requirements }: PendingCommit,
  metadata: TableMetadata | undefined,
): void {
  if (computeCommitRequirements(metadata) === requirements) return
  throw new ConflictError('COMMIT_CONFLICT', `${table} was changed while it was being synced.`, {
    table,
    fix: 'Sync it again.',
  })
}
