import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { planFiles, UNPINNED } from '../../data/read/plan-files.js'
import type { DataFile } from '../../iceberg/data-file.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { getCurrentSchema } from '../../iceberg/schema.js'
import type { Storage } from '../../storage/storage.js'
import { createSourceIndex, isSyncedFile, readSourceIndex } from '../../table/source-index/source-index.js'
import { type Field, formatFieldPath, walkFields } from '../../types/type.js'
import { describeRebuild } from './changes.js'
import { listFilesInScope } from './column-rewrite.js'
import { getIngestionSettings } from './ingestion/settings.js'
import type { ColumnChange, RewriteScope } from './schema/column-change.js'

const isAllNull = (file: DataFile, { id }: Field): boolean => file.nullCounts?.get(id as number) === file.rows

/** Returns whether the manifests of `metadata` prove that `field` is null in every row. */
export async function hasOnlyNulls(storage: Storage, metadata: TableMetadata, field: Field): Promise<boolean> {
  for await (const file of streamLiveFiles(storage, metadata, { content: 'data' }))
    if (!isAllNull(file, field)) return false
  return true
}

/** Returns the error for a `column` whose type cannot change, because of `obstacle`, a clause about `file`. */
function createRetypeError(table: string, column: string, file: string, obstacle: string): RejectedError {
  return new RejectedError(
    'SYNC_STOPPED',
    `Column ${column} of ${table} needs another type, but its rows cannot be rewritten from the source: ${obstacle}.`,
    {
      table,
      column,
      file,
      fix: buildMessage`${referToOption('excludeColumns', [column])} keeps the column, and leaves it null in the files ingested from now on. ${describeRebuild(table)} ${referToJob('detach', { table, sync: false })} keeps the table as it is.`,
    },
  )
}

/** Returns a file in `scope` some of whose rows an external writer has moved or deleted, or undefined. */
export async function findExternalDeletes(
  storage: Storage,
  metadata: TableMetadata,
  scope: RewriteScope,
): Promise<string | undefined> {
  const sourceIndex = (await readSourceIndex(storage, metadata)) ?? createSourceIndex()
  const { sources, dataFiles } = listFilesInScope(sourceIndex, scope)
  const liveFiles = await planFiles(storage, metadata, { versions: UNPINNED })
  const intact = new Set(liveFiles.flatMap(({ entry, task }) => (task.deletes.length > 0 ? [] : entry.location)))
  return sources.find((source) => source.hasExternalDeletes)?.location ?? dataFiles.find((file) => !intact.has(file))
}

/** Throws `RejectedError` if an external writer has moved or deleted rows of the files that `change` replaces. */
export async function assertNoExternalDeletes(
  storage: Storage,
  table: string,
  metadata: TableMetadata,
  { path, scope }: ColumnChange,
): Promise<void> {
  const file = await findExternalDeletes(storage, metadata, scope)
  if (file)
    throw createRetypeError(table, path.join('.'), file, `an external writer has moved or deleted rows of ${file}`)
}

/**
 * Throws `RejectedError` if a file of an external writer may have values of a field that `next` replaces, or deletes
 * rows by them. Only the source's rows can be read again, so those values would be lost.
 */
export async function assertNoExternalValues(
  storage: Storage,
  table: string,
  current: TableMetadata | undefined,
  next: TableMetadata,
): Promise<void> {
  // A target table follows the columns that an Iceberg source drops.
  if (!current || current['current-schema-id'] === next['current-schema-id'] || getIngestionSettings(next).sourceUuid)
    return
  const retainedIds = new Set(Array.from(walkFields(getCurrentSchema(next)), ({ field }) => field.id))
  const replaced = [...walkFields(getCurrentSchema(current))].filter(({ field }) => !retainedIds.has(field.id))
  const sourceIndex = replaced.length > 0 && (await readSourceIndex(storage, current))
  if (!sourceIndex) return
  for await (const file of streamLiveFiles(storage, current)) {
    const dependency = replaced.find(({ field }) =>
      file.content === 'data'
        ? !isSyncedFile(sourceIndex, file.location) && !isAllNull(file, field)
        : file.equalityIds?.includes(field.id as number),
    )
    if (!dependency) continue
    const obstacle = `an external writer has added ${file.location}, which uses the column`
    throw createRetypeError(table, formatFieldPath(dependency.fieldPath), file.location, obstacle)
  }
}
