import type { StagedFiles } from '../../iceberg/manifest-writer.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { IngestionCounts, PendingCommit } from './pending-commit.js'

/** The operation of a conversion plan. Its keys are a stored format, which only this module reads and writes. */
export interface ConversionOperation {
  kind: 'convert'
  publication: {
    id: string
    table: string
    basis: string
    definition: { draft: TableMetadata; properties: Record<string, string | undefined> }
    rebuild: boolean
    forget: string[]
    drop: string[]
    sources: { location: string; version?: string; context: string; rows: number }[]
    staged: { manifests: StagedFiles['manifests']; tally: StagedFiles['counters'] }
    counts: IngestionCounts
  }
}

export function serializePendingCommit(commit: PendingCommit): ConversionOperation {
  const { id, table, pendingMetadata, rebuild, staged, counts } = commit
  return {
    kind: 'convert',
    publication: {
      id,
      table,
      basis: commit.requirements,
      definition: { draft: pendingMetadata.metadata, properties: pendingMetadata.changedProperties },
      rebuild,
      forget: commit.removedSources,
      drop: commit.removedDataFiles,
      sources: commit.addedSources.map((source) => ({
        location: source.location,
        version: source.version,
        context: source.fingerprint,
        rows: source.rowCount,
      })),
      staged: { manifests: staged.manifests, tally: staged.counters },
      counts,
    },
  }
}

export function parsePendingCommit({ publication: stored }: ConversionOperation): PendingCommit {
  const { id, table, definition, rebuild, staged, counts } = stored
  return {
    id,
    table,
    requirements: stored.basis,
    pendingMetadata: { metadata: definition.draft, changedProperties: definition.properties },
    rebuild,
    removedSources: stored.forget,
    removedDataFiles: stored.drop,
    addedSources: stored.sources.map((source) => ({
      location: source.location,
      version: source.version,
      fingerprint: source.context,
      rowCount: source.rows,
    })),
    staged: { manifests: staged.manifests, counters: staged.tally },
    counts,
  }
}
