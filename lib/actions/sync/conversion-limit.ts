import { MAX_PLAN_BYTES, MAX_PLAN_FILES } from '../../rewrite/plan-limits.js'
import type { SourceChanges } from './changes.js'
import type { IngestionPlan } from './ingestion/ingestion.js'

/**
 * Returns `changes` and `ingestion` without the new files that exceed the limits of one plan. The next sync finds them
 * again. A file whose rows the table has is never postponed, so no row is missing between two commits.
 */
export function limitConversion(
  changes: SourceChanges,
  ingestion: IngestionPlan,
): { changes: SourceChanges; ingestion: IngestionPlan } {
  // After a compaction of the source, the rows of the removed files are in new files.
  if (changes.counts.removed > 0) return { changes, ingestion }
  const replacedLocations = new Set(changes.removedSources)
  const postponedLocations = new Set<string>()
  let [fileCount, sizeBytes] = [0, 0]
  for (const { input } of ingestion.filesToConvert) {
    if ((fileCount >= MAX_PLAN_FILES || sizeBytes >= MAX_PLAN_BYTES) && !replacedLocations.has(input.location))
      postponedLocations.add(input.location)
    fileCount++
    sizeBytes += input.size
  }
  return {
    changes: {
      ...changes,
      filesToIngest: changes.filesToIngest.filter(({ location }) => !postponedLocations.has(location)),
      counts: { ...changes.counts, added: changes.counts.added - postponedLocations.size },
    },
    ingestion: {
      ...ingestion,
      filesToConvert: ingestion.filesToConvert.filter(({ input }) => !postponedLocations.has(input.location)),
    },
  }
}
