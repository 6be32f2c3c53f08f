import { CorruptError } from '../common/errors.js'
import { TRUNCATED_FILE_FIX } from './manifest.js'
import type { Totals } from './manifest-file.js'
import type { Snapshot } from './metadata.js'

/** Avro writers end a block at 16 kB or more, or at 100 records. A shorter first block is the file's last. */
const MIN_FULL_BLOCK_RECORDS = 50

/** The contents of a manifest list. */
export interface ListContents {
  totals: Totals
  /** The record count of each Avro block. */
  blockRecordCounts: number[]
}

/** Returns how many of the live files that the summary of `snapshot` counts are missing from `totals`. */
export function countMissingFiles({ summary }: Snapshot, totals: Totals): number {
  const countMissing = (key: string, listed: number): number => Math.max(Number(summary?.[key]) - listed, 0) || 0
  return countMissing('total-data-files', totals.fileCount) + countMissing('total-delete-files', totals.deleteFileCount)
}

/**
 * Throws `CorruptError` if the manifest list of `snapshot` is truncated between two blocks. Avro has no end marker, so
 * only the snapshot's totals reveal that.
 *
 * geoberg computes its totals from the list. Other writers add to the parent's totals, so one miscounted commit makes
 * all later totals inexact. `countMissingInParent` returns `countMissingFiles` of the parent, if that can be read.
 */
export async function assertListComplete(
  snapshot: Snapshot,
  { totals, blockRecordCounts }: ListContents,
  countMissingInParent: () => Promise<number | undefined>,
): Promise<void> {
  const { summary = {} } = snapshot
  const missingCount = countMissingFiles(snapshot, totals)
  const isEmpty = blockRecordCounts.length === 0
  if (missingCount === 0 && !(isEmpty && Number(summary['total-records']) > 0)) return
  if (summary['engine-name'] !== 'geoberg' && !isEmpty) {
    const inheritedCount = await countMissingInParent()
    if (missingCount <= (inheritedCount ?? 0)) return
    const appendLostFiles = summary.operation === 'append' && inheritedCount !== undefined
    const endsWithFinalBlock = blockRecordCounts.length === 1 && blockRecordCounts[0] < MIN_FULL_BLOCK_RECORDS
    if (endsWithFinalBlock && !appendLostFiles) return
  }
  const listed = { 'data-files': totals.fileCount, 'delete-files': totals.deleteFileCount, records: totals.rowCount }
  const differences = Object.entries(listed)
    .filter(([name, count]) => count < Number(summary[`total-${name}`]))
    .map(([name, count]) => `total-${name} is ${count}, expected ${summary[`total-${name}`]}`)
  throw new CorruptError(
    'CORRUPT_METADATA',
    `The manifest list ${snapshot['manifest-list']} of snapshot ${snapshot['snapshot-id']} is truncated: ${differences.join('; ')}.`,
    { file: snapshot['manifest-list'], fix: TRUNCATED_FILE_FIX },
  )
}
