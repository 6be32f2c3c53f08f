import { mapConcurrently } from '../../common/concurrency.js'
import { openDataFile } from '../../data/read/data-file-reader.js'
import { planFiles, UNPINNED } from '../../data/read/plan-files.js'
import { getStoredInvalidCount } from '../../data/statistics/find-invalid-values.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { RewriteTarget } from '../../rewrite/types.js'
import type { Storage } from '../../storage/storage.js'
import type { Candidate } from './candidates.js'

const CONCURRENT_FOOTERS = 16

/**
 * Marks as unclustered the `candidates` whose bbox values and bounds may omit a geometry: files that have values without
 * bounds, and no count of invalid values in their footer. Their writer could not parse curves or other encodings.
 */
export async function markFilesToRepair(
  storage: Storage,
  metadata: TableMetadata,
  target: RewriteTarget,
  candidates: Candidate[],
): Promise<void> {
  const suspects = candidates.filter(({ run, mayHoldUnparsed }) => run && mayHoldUnparsed)
  const entries = suspects.map(({ file }) => file)
  const planned = await planFiles(storage, metadata, { entries, ignoreDeletes: true, versions: UNPINNED })
  await mapConcurrently(planned, CONCURRENT_FOOTERS, async ({ task }, index) => {
    const file = await openDataFile(storage, task, target)
    if (getStoredInvalidCount(file, target.geometry) === undefined) suspects[index].run = undefined
  })
}
