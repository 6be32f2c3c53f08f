import { createHash } from 'node:crypto'
import { loadTable } from '../catalog/catalog.js'
import { RejectedError } from '../common/errors.js'
import { planFiles } from '../data/read/plan-files.js'
import { getFileKey, type LiveFile } from '../iceberg/data-file.js'
import { toAbsoluteLocation } from '../storage/location.js'
import type { Context } from '../table/context.js'
import type { ListedTable, Listing, Source, SourceFile } from './source.js'
import { describeUnseenCommit } from './unseen-commit.js'

export const TABLE_PREFIX = 'table:'

function computeRevision(file: LiveFile, deletes: LiveFile[]): string {
  const digest = createHash('sha256').update(deletes.map(getFileKey).sort().join('\n')).digest('base64')
  return `${file.sequenceNumber}${deletes.length > 0 ? ` ${digest}` : ''}`
}

/** Throws `RejectedError` if `sourceId` names an Iceberg table that is known to lack commits of another catalog. */
export async function assertSourceIsCurrent(context: Context, sourceId = ''): Promise<void> {
  if (!sourceId.startsWith(TABLE_PREFIX)) return
  const table = await loadTable(context.catalog, sourceId.slice(TABLE_PREFIX.length))
  const unseenCommit = await describeUnseenCommit(context, table)
  if (unseenCommit) throw new RejectedError('SYNC_STOPPED', unseenCommit)
}

/** Returns the source for the current snapshot of `name`. A file's revision changes with its delete files. */
export function createTableSource(context: Context, name: string): Source {
  const { storage, catalog, onWarning } = context
  return {
    id: TABLE_PREFIX + name,
    async list(): Promise<Listing> {
      const loaded = await loadTable(catalog, name)
      const { metadata } = loaded
      const unseenCommit = await describeUnseenCommit(context, loaded)
      if (unseenCommit) onWarning(unseenCommit)
      const plannedFiles = await planFiles(storage, metadata)
      const table: ListedTable = { metadata, files: new Map() }
      const files = plannedFiles.map(({ entry, task }): SourceFile => {
        const { location, size } = entry
        // The target table assigns its own row ids to the rewritten rows.
        table.files.set(location, { entry, input: { ...task, firstRowId: undefined } })
        return {
          location,
          size,
          version: task.version,
          partition: [],
          revision: computeRevision(entry, task.deletes),
        }
      })
      return { files, partitionKeys: [], directories: [toAbsoluteLocation(metadata.location)], table }
    },
  }
}
