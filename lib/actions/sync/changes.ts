import { RejectedError } from '../../common/errors.js'
import { buildMessage, type MessageText, referToJob } from '../../common/message.js'
import type { SourceFile } from '../../sources/source.js'
import { isInPlace, type SourceEntry, type SourceIndex } from '../../table/source-index/source-index.js'

/** The changes that make a target table equal to its source. */
export interface SourceChanges {
  /** New and changed files, and the other files of invalidated file groups. */
  filesToIngest: SourceFile[]
  /** Locations of those other files, which have not changed. */
  unchangedSources: Set<string>
  /** Locations to remove from the source index: changed and removed files, and the other files of their groups. */
  removedSources: string[]
  /** Locations of the table's data files that hold the rows of `removedSources`. */
  removedDataFiles: string[]
  counts: { added: number; changed: number; removed: number }
}

export function computeFingerprint(file: SourceFile): string {
  return JSON.stringify(file.partition) + (file.revision ?? '')
}

/** Returns the suggested fix for a `table` that can no longer be synced incrementally. */
export function describeRebuild(table: string): MessageText {
  return buildMessage`${referToJob('sync', { table, rebuild: true })} ingests the source from scratch and discards what external writers wrote.`
}

export function createSyncStoppedError(table: string, location: string): RejectedError {
  return new RejectedError(
    'SYNC_STOPPED',
    `${table} can no longer be synced: rows from ${location} must be replaced, but an external writer has moved or deleted some of them.`,
    {
      table,
      file: location,
      fix: buildMessage`${describeRebuild(table)} ${referToJob('detach', { table, sync: false })} keeps the table as it is.`,
    },
  )
}

/** Compares `listed`, a complete listing, with `sourceIndex`. Throws if rows with external deletes must be replaced. */
export function findChanges(table: string, sourceIndex: SourceIndex, listed: SourceFile[]): SourceChanges {
  const files = new Map(listed.map((file) => [file.location, file]))
  const counts = { added: 0, changed: 0, removed: 0 }
  const outdated = new Set<SourceEntry>()
  const invalidGroups = new Set<string | undefined>()
  for (const source of sourceIndex.sources.values()) {
    const file = files.get(source.location)
    if (file && file.version === source.version && computeFingerprint(file) === source.fingerprint) continue
    counts[file ? 'changed' : 'removed']++
    if (source.hasExternalDeletes) throw createSyncStoppedError(table, source.location)
    outdated.add(source)
    if (source.group) invalidGroups.add(source.group)
  }
  const removedEntries = [...sourceIndex.sources.values()].filter(
    (source) => outdated.has(source) || invalidGroups.has(source.group),
  )
  const removedSources = new Set(removedEntries.map((source) => source.location))
  const outputFiles = [...sourceIndex.outputs.values()].filter((outputFile) => invalidGroups.has(outputFile.group))
  counts.added = files.size - (sourceIndex.sources.size - counts.removed)
  return {
    filesToIngest: [...files.values()].filter(
      ({ location }) => removedSources.has(location) || !sourceIndex.sources.has(location),
    ),
    unchangedSources: new Set(removedEntries.filter((source) => !outdated.has(source)).map(({ location }) => location)),
    removedSources: [...removedSources],
    removedDataFiles: [...removedEntries.filter(isInPlace), ...outputFiles].map((file) => file.location),
    counts,
  }
}
