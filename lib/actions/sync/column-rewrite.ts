import type { TableMetadata } from '../../iceberg/metadata.js'
import { getNameMapping } from '../../iceberg/name-mapping.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { SourceFile } from '../../sources/source.js'
import { isInPlace, type SourceEntry, type SourceIndex } from '../../table/source-index/source-index.js'
import { createSyncStoppedError, type SourceChanges } from './changes.js'
import type { IngestionSettings } from './ingestion/settings.js'
import { matchesCast, parseCasts } from './schema/column-casts.js'
import { ColumnRewriteRequired, type RewriteScope } from './schema/column-change.js'
import { ColumnSelection } from './schema/column-selection.js'
import { resolveFilePath } from './schema/schema-merge.js'

/** Returns whether the table lacks a column of `settings.casts`, or has it in another type. */
function hasPendingCast(metadata: TableMetadata, settings: IngestionSettings): boolean {
  const columns = { schema: getCurrentSchema(metadata), mapping: getNameMapping(metadata) ?? [] }
  const selection = new ColumnSelection(metadata, columns, [], settings.excludeColumns)
  return parseCasts(settings.casts, metadata['format-version']).some((cast) => {
    const path = selection.renamePath(cast.column.split('.'))
    const field = resolveFilePath(columns.schema, columns.mapping, path)
    return field !== null && !selection.isExcluded(path) && !(field && matchesCast(field.type, cast))
  })
}

/** Calls `plan` with the smallest scope that the columns of the table `metadata` need, and returns its result. */
export async function planWithColumnRewrite<Plan>(
  metadata: TableMetadata | undefined,
  settings: IngestionSettings,
  plan: (scope: RewriteScope | undefined) => Promise<Plan>,
): Promise<Plan> {
  let scope: RewriteScope | undefined =
    metadata && settings.casts && hasPendingCast(metadata, settings) ? 'all' : undefined
  for (;;) {
    try {
      return await plan(scope)
    } catch (error) {
      if (!(error instanceof ColumnRewriteRequired)) throw error
      scope = error.change.scope
    }
  }
}

/** Returns the source files in `scope`, and the locations of the data files that hold their rows. */
export function listFilesInScope(
  sourceIndex: SourceIndex,
  scope: RewriteScope,
): { sources: SourceEntry[]; dataFiles: string[] } {
  const sources = [...sourceIndex.sources.values()].filter((entry) => scope === 'all' || isInPlace(entry))
  const inPlaceFiles = sources.filter(isInPlace).map(({ location }) => location)
  return { sources, dataFiles: [...inPlaceFiles, ...(scope === 'all' ? sourceIndex.outputs.keys() : [])] }
}

/** Returns `changes`, extended to ingest again the `listed` files in `scope`. Throws if that would revive deleted rows. */
export function invalidateSources(
  table: string,
  changes: SourceChanges,
  sourceIndex: SourceIndex,
  listed: SourceFile[],
  scope: RewriteScope | undefined,
): SourceChanges {
  if (!scope) return changes
  const { sources, dataFiles } = listFilesInScope(sourceIndex, scope)
  const withDeletes = sources.find((entry) => entry.hasExternalDeletes)
  if (withDeletes) throw createSyncStoppedError(table, withDeletes.location)
  const outdated = new Set(changes.removedSources)
  const invalidated = sources.map(({ location }) => location).filter((location) => !outdated.has(location))
  const removedSources = new Set([...outdated, ...invalidated])
  return {
    ...changes,
    filesToIngest: listed.filter(({ location }) => removedSources.has(location) || !sourceIndex.sources.has(location)),
    unchangedSources: new Set([...changes.unchangedSources, ...invalidated]),
    removedSources: [...removedSources],
    removedDataFiles: [...new Set([...changes.removedDataFiles, ...dataFiles])],
  }
}
