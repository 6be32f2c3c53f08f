import type { Table } from '../../catalog/catalog.js'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToOption } from '../../common/message.js'
import { formatCount } from '../../common/units.js'
import { createArchivedError, formatNameList } from '../../sources/data-files.js'
import type { Listing, OmittedFile, Source, SourceFile } from '../../sources/source.js'
import type { Context } from '../../table/context.js'
import { isInPlace, type SourceIndex } from '../../table/source-index/source-index.js'
import type { IngestionSettings } from './ingestion/settings.js'
import { removePartitionKeys } from './schema/partition-columns.js'
import { assertIntegerKeysRoundTrip } from './schema/partition-values.js'

/** The numbers of source files whose rows are not in the table, by reason. */
export type OmittedCounts = Partial<Record<OmittedFile['reason'], number>>

const OMISSION_REASONS: Record<OmittedFile['reason'], string> = {
  sidecar: 'not data',
  excluded: 'excluded',
  archived: 'archived, and unreadable until restored',
}

/** Returns `listing` with the archived files whose rows the table has rewritten, which stay in it. */
export function retainRewrittenFiles(listing: Listing, sourceIndex: SourceIndex): Listing {
  const isRetained = ({ location, version, reason }: OmittedFile): boolean => {
    const entry = reason === 'archived' ? sourceIndex.sources.get(location) : undefined
    return entry !== undefined && entry.version === version && !isInPlace(entry)
  }
  const retained = listing.omittedFiles?.filter(isRetained) ?? []
  if (retained.length === 0) return listing
  return {
    ...listing,
    files: listing.files.concat(retained as SourceFile[]).sort((a, b) => (a.location < b.location ? -1 : 1)),
    omittedFiles: listing.omittedFiles?.filter((file) => !isRetained(file)),
  }
}

/** Throws if a file that the table has ingested now counts as a sidecar, since the sync would remove its rows. */
function assertNoIngestedSidecar({ files, omittedFiles = [] }: Listing, sourceIndex: SourceIndex): void {
  const ingested = omittedFiles.find(
    ({ location, reason }) => reason === 'sidecar' && sourceIndex.sources.has(location),
  )
  if (!ingested) return
  const other = files[0] ? `, and the source's data is now files such as ${files[0].location}` : ''
  throw new RejectedError('UNSUPPORTED_SOURCE', `The table has the rows of ${ingested.location}${other}.`, {
    file: ingested.location,
    fix: buildMessage`Leave out the files of one format with ${referToOption('exclude')}, or give the file the extension of its format.`,
  })
}

/** Returns the numbers of omitted files of `listing`, or undefined if it has none. */
export function countOmittedFiles({ omittedFiles = [] }: Listing): OmittedCounts | undefined {
  const counts: OmittedCounts = {}
  for (const { reason } of omittedFiles) counts[reason] = (counts[reason] ?? 0) + 1
  return omittedFiles.length > 0 ? counts : undefined
}

/** Names the omitted files of `listing` through `context.onWarning`, in one message per reason. */
export function warnOfOmittedFiles(context: Context, { omittedFiles = [] }: Listing): void {
  for (const [reason, description] of Object.entries(OMISSION_REASONS)) {
    const locations = omittedFiles.filter((file) => file.reason === reason).map(({ location }) => location)
    if (locations.length > 0)
      context.onWarning(
        `Ignored ${formatCount(locations.length, 'file')} (${description}): ${formatNameList(locations)}.`,
      )
  }
}

/** Throws if `listing` has no files only because they are archived, which must not be taken for an empty source. */
function assertNotAllArchived({ files, omittedFiles = [] }: Listing): void {
  const archived = omittedFiles.filter(({ reason }) => reason === 'archived')
  if (files.length === 0 && archived.length > 0) throw createArchivedError(archived)
}

/** Lists `source`, and returns the files that `table` is to hold, given those in `sourceIndex`. Warns of the others. */
export async function listSource(
  context: Context,
  { table, source, settings }: { table: Table | undefined; source: Source; settings: IngestionSettings },
  sourceIndex: SourceIndex,
): Promise<Listing> {
  const listed = await source.list()
  assertNoIngestedSidecar(listed, sourceIndex)
  const listing = removePartitionKeys(retainRewrittenFiles(listed, sourceIndex), settings.ignorePartitionKeys)
  assertNotAllArchived(listing)
  warnOfOmittedFiles(context, listing)
  if (table) assertIntegerKeysRoundTrip(table.metadata, listing, (file) => sourceIndex.sources.has(file.location))
  return listing
}
