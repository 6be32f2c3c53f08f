import type { Storage } from '../storage/storage.js'
import { getFileKey, type LiveFile } from './data-file.js'
import { indexDeletes } from './delete-index.js'
import { listLiveFiles } from './live-files.js'
import type { TableMetadata } from './metadata.js'

/** A data file as a rewrite read it, with the delete files that the rewrite applied. */
export interface RewriteInputFile {
  location: string
  sequenceNumber: number
  firstRowId?: number
  deletes: LiveFile[]
}

/**
 * Returns a function that gives the reason why the output of a rewrite cannot replace `files` in `metadata`, or
 * undefined if it can. `dataSequenceNumber` is that of the snapshot which the rewrite read; the output files must be
 * committed with it.
 */
export async function createRewriteConflictCheck(
  storage: Storage,
  metadata: TableMetadata,
  dataSequenceNumber: number,
): Promise<(files: RewriteInputFile[]) => string | undefined> {
  const { data, deletes } = await listLiveFiles(storage, metadata, { statistics: false })
  const live = new Map(data.map((file) => [file.location, file]))
  const findDeletes = indexDeletes(metadata, deletes)
  const findConflictReason = (input: RewriteInputFile): string | undefined => {
    const file = live.get(input.location)
    if (!file || file.sequenceNumber !== input.sequenceNumber) return `${input.location} was removed or replaced`
    // The first commit after an upgrade to v3 gives old rows their ids, which the output files then lack.
    if (file.firstRowId !== input.firstRowId) return `the rows of ${input.location} were given ids`
    const applied = new Set(input.deletes.map(getFileKey))
    // A later equality delete applies to the output files too. Any other change would be lost.
    const current = findDeletes(file).filter(
      (deleteFile) => deleteFile.content !== 'equality-deletes' || deleteFile.sequenceNumber <= dataSequenceNumber,
    )
    const isUnchanged =
      current.length === applied.size && current.every((deleteFile) => applied.has(getFileKey(deleteFile)))
    return isUnchanged ? undefined : `the deleted rows of ${input.location} changed`
  }
  return (files) => files.map(findConflictReason).find((reason) => reason !== undefined)
}
