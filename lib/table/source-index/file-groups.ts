import { randomUUID } from 'node:crypto'
import { mapConcurrently } from '../../common/concurrency.js'
import { GeobergError } from '../../common/errors.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { matchesVersion } from '../../storage/content-version.js'
import type { Storage } from '../../storage/storage.js'
import { isSyncedFile, readSourceIndex, type SourceIndex, writeSourceIndex } from './source-index.js'

const CONCURRENT_CHECKS = 32

/** The live data files that a rewrite replaces, and its output files. */
export interface GroupRewrite<OutputFile = { location: string }> {
  /** `version` is the one that the rewrite read. `deletes` are the delete files that it applied. */
  replaced: { location: string; version?: string; deletes?: unknown[] }[]
  outputFiles: OutputFile[]
}

export interface FileGroupUpdate<T> {
  /** The rewrites that may be committed. */
  accepted: T[]
  /** The rewrites whose source files have changed since they were read. Their output files must be discarded. */
  stale: T[]
  /** Entries for the summary of the snapshot that commits `accepted`. */
  summary: Record<string, string>
}

/** Returns the `files` that are missing or no longer have their `version`. */
export async function findChangedFiles<T extends { location: string; version?: string }>(
  storage: Storage,
  files: T[],
): Promise<T[]> {
  const changed = await mapConcurrently(files, CONCURRENT_CHECKS, async ({ location, version }) => {
    if (version === undefined) return false
    const stored = await storage.stat(location)
    return !stored || !(await matchesVersion(storage, stored, version))
  })
  return files.filter((_, index) => changed[index])
}

async function areInputsUnchanged(
  storage: Storage,
  sourceIndex: SourceIndex,
  { replaced }: GroupRewrite,
): Promise<boolean> {
  const inPlaceFiles = replaced.filter((file) => sourceIndex.sources.has(file.location))
  if (inPlaceFiles.some((file) => sourceIndex.sources.get(file.location)?.version !== file.version)) return false
  return (await findChangedFiles(storage, inPlaceFiles)).length === 0
}

/** Records each of `rewrites` as one file group, merged with every group whose output file it replaced. */
export function recordRewrites(sourceIndex: SourceIndex, rewrites: GroupRewrite[]): void {
  const mergedInto = new Map<string, string>()
  // External deletes in one group apply to every group that is merged with it.
  const withDeletes = [...sourceIndex.sources.values()].flatMap(
    (entry) => (entry.hasExternalDeletes && entry.group) || [],
  )
  const findMergedGroup = (group: string): string => {
    let root = group
    for (let next = mergedInto.get(root); next; next = mergedInto.get(root)) root = next
    if (root !== group) mergedInto.set(group, root)
    return root
  }
  for (const { replaced, outputFiles } of rewrites) {
    const group = randomUUID()
    if (replaced.some((file) => file.deletes?.length)) withDeletes.push(group)
    for (const { location } of replaced) {
      const source = sourceIndex.sources.get(location)
      const earlier = sourceIndex.outputs.get(location)?.group
      if (source) source.group = group
      else if (earlier && findMergedGroup(earlier) !== group) mergedInto.set(findMergedGroup(earlier), group)
      sourceIndex.outputs.delete(location)
    }
    for (const { location } of outputFiles) sourceIndex.outputs.set(location, { location, group })
  }
  for (const records of [sourceIndex.sources, sourceIndex.outputs]) {
    for (const record of records.values()) if (record.group) record.group = findMergedGroup(record.group)
  }
  const mergedWithDeletes = new Set(withDeletes.map(findMergedGroup))
  for (const source of sourceIndex.sources.values())
    if (source.group && mergedWithDeletes.has(source.group)) source.hasExternalDeletes = true
}

/**
 * Writes the source index for the commit of `rewrites`. Call it in every attempt, with the base `metadata` and only the
 * rewrites whose replaced files are still live. A table without a source index accepts all of them.
 */
export async function updateFileGroups<T extends GroupRewrite>(
  storage: Storage,
  metadata: TableMetadata,
  rewrites: T[],
): Promise<FileGroupUpdate<T>> {
  const sourceIndex = await readSourceIndex(storage, metadata)
  if (!sourceIndex) return { accepted: rewrites, stale: [], summary: {} }
  const syncedRewrites = rewrites.filter(({ replaced }) => {
    const syncedCount = replaced.filter((file) => isSyncedFile(sourceIndex, file.location)).length
    if (syncedCount > 0 && syncedCount < replaced.length) {
      throw new GeobergError(
        'INTERNAL_ERROR',
        `A rewrite of ${replaced[0].location} mixes the source's rows with rows from an external writer.`,
        { file: replaced[0].location },
      )
    }
    return syncedCount > 0
  })
  const current = await mapConcurrently(syncedRewrites, CONCURRENT_CHECKS / 4, (rewrite) =>
    areInputsUnchanged(storage, sourceIndex, rewrite),
  )
  const stale = new Set(syncedRewrites.filter((_, index) => !current[index]))
  const accepted = rewrites.filter((rewrite) => !stale.has(rewrite))
  recordRewrites(
    sourceIndex,
    syncedRewrites.filter((rewrite) => !stale.has(rewrite)),
  )
  return {
    accepted,
    stale: [...stale],
    summary: accepted.length > 0 ? await writeSourceIndex(storage, metadata, sourceIndex) : {},
  }
}
