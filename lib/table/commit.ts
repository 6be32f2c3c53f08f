import { setTimeout as sleep } from 'node:timers/promises'
import { requireTable, type Table } from '../catalog/catalog.js'
import { isServiceManaged } from '../catalog/service-managed.js'
import { ConflictError, UnknownOutcomeError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { linkToBaseMetadata, type TableMetadata } from '../iceberg/metadata.js'
import { writeEntryMarker } from './catalog-entries.js'
import type { Context } from './context.js'
import { reconcileGeometryTags } from './geometry-tags.js'
import { discardOldMetadata, trimMetadataLog } from './metadata-files.js'
import { listCommitWarnings } from './rest-warnings.js'
import { recordCurrentSourceIndex } from './source-index/source-index.js'

const MAX_ATTEMPTS = 40
const INITIAL_BACKOFF_MS = 20
const MAX_BACKOFF_MS = 2000

type CommitContext = Pick<Context, 'catalog' | 'storage'> & Partial<Pick<Context, 'onWarning'>>

export interface CommitResult {
  /** Under `dryRun`, the table as it would be, with its present `metadataLocation` (empty for a new table). */
  table: Table
  changed: boolean
  /** Set if `table` is what a dry run would send, of which a catalog may drop a part. */
  isPreview?: true
}

/** Returns the metadata to commit. Undefined, or the table's current metadata, means no change. */
export type MetadataChange<T> = (table: T) => Promise<TableMetadata | undefined> | TableMetadata | undefined

export interface CommitOptions {
  /** Skips the commit. `change` itself must then write nothing. */
  dryRun?: boolean
  /** False if a second run of the job would repeat its change, as that of an insert would. */
  isIdempotent?: boolean
}

/** Returns `error`, of the commit of `metadata` to `table`, with a fix that does not suggest repeating the change. */
function addRepetitionWarning(error: UnknownOutcomeError, table: string, metadata: TableMetadata): UnknownOutcomeError {
  const fix = buildMessage`A second run would repeat the change, so first check with ${referToJob('history', { table })} whether snapshot ${String(metadata['current-snapshot-id'])} has become current. The commit may still arrive.`
  return new UnknownOutcomeError(error.code, error.problem, { ...error.context, cause: error.cause, fix })
}

/**
 * Commits the result of `change`, which receives undefined if the table does not exist. After a commit conflict
 * `change` is called again with the new table, so it must recheck its requirements. Also restores erased geometry tags.
 */
export async function commitWithRetry(
  context: CommitContext,
  name: string,
  change: MetadataChange<Table | undefined>,
  { dryRun, isIdempotent = true }: CommitOptions = {},
): Promise<CommitResult> {
  const { catalog, storage } = context
  for (let attempt = 1; ; attempt++) {
    const base = await catalog.load(name)
    const proposed = await change(base)
    const tagged = proposed && proposed !== base?.metadata && recordCurrentSourceIndex(reconcileGeometryTags(proposed))
    if (!tagged || (base && catalog.isUnchanged?.(base, tagged))) {
      const table = requireTable(base, name)
      if (!dryRun) await catalog.finishCommit?.(table)
      return { table, changed: false }
    }
    const metadata = base ? trimMetadataLog(linkToBaseMetadata(tagged, base.metadata, base.metadataLocation)) : tagged
    if (dryRun)
      return { table: { name, metadataLocation: '', token: '', ...base, metadata }, changed: true, isPreview: true }
    if (metadata.snapshots.length > (base?.metadata.snapshots.length ?? 0) && !isServiceManaged(metadata))
      await writeEntryMarker(storage, metadata, catalog.getEntryId(name))
    try {
      const table = await catalog.commit(name, base, metadata)
      // The commit has succeeded, so this failure must not be reported. A later commit discards what is left.
      if (!catalog.endpoint) await discardOldMetadata(storage, table, catalog.getEntryId(name)).catch(() => {})
      if (catalog.endpoint) for (const warning of listCommitWarnings(base, table)) context.onWarning?.(warning)
      return { table, changed: true }
    } catch (error) {
      if (error instanceof UnknownOutcomeError && !isIdempotent) throw addRepetitionWarning(error, name, metadata)
      if (!(error instanceof ConflictError)) throw error
      if (attempt === MAX_ATTEMPTS) {
        throw new ConflictError('COMMIT_CONFLICT', `Other writers committed to ${name} first ${attempt} times.`, {
          table: name,
          cause: error,
          fix: 'Try again when fewer writers are active.',
        })
      }
    }
    await sleep(Math.random() * Math.min(INITIAL_BACKOFF_MS * 2 ** (attempt - 1), MAX_BACKOFF_MS))
  }
}

/** Calls `commitWithRetry` for a table that must exist. */
export function updateTable(
  context: CommitContext,
  name: string,
  change: MetadataChange<Table>,
  options?: CommitOptions,
): Promise<CommitResult> {
  return commitWithRetry(context, name, (table) => change(requireTable(table, name)), options)
}
