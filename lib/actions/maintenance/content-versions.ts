import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob } from '../../common/message.js'
import { openDataFile } from '../../data/read/data-file-reader.js'
import { planFiles } from '../../data/read/plan-files.js'
import { indexLeavesById } from '../../data/read/read-target.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { loadTableView } from '../../scan/table-view.js'
import {
  computeSha256,
  formatContentVersion,
  matchesVersion,
  parseContentVersion,
} from '../../storage/content-version.js'
import { hasSameSizeAndModificationTime } from '../../storage/local-pending-file.js'
import { isRemote } from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import type { SourceEntry } from '../../table/source-index/source-index.js'
import { findStatisticsViolation } from '../validate/column-bounds.js'

/**
 * Returns, by location, a current content version for each local file of `sources` that lacks one. A detached table
 * cannot ingest a file again, so only a digest can tell a later `chmod` from an overwrite.
 * Throws `RejectedError` if a file is missing or was overwritten.
 */
export async function computeContentVersions(
  context: Context,
  table: { name: string; metadata: TableMetadata },
  sources: SourceEntry[],
): Promise<Map<string, string>> {
  const { storage } = context
  const contentVersions = new Map<string, string>()
  const unverified = new Set<string>()
  for (const [index, { location, version }] of sources.entries()) {
    context.onProgress({ step: 'computing digests', done: index, total: sources.length })
    if (version === undefined || isRemote(location)) continue
    const stored = await storage.stat(location)
    if (!stored) throw createChangedError(table.name, location, 'does not exist')
    const { sha256 } = parseContentVersion(version)
    if (!(await matchesVersion(storage, stored, version))) {
      if (sha256 !== undefined || !hasSameSizeAndModificationTime(stored.version, version))
        throw createChangedError(table.name, location, 'has been overwritten')
      unverified.add(location)
    }
    const contentVersion = formatContentVersion(stored.version, sha256 ?? (await computeSha256(storage, stored)))
    if (contentVersion !== version) contentVersions.set(location, contentVersion)
  }
  if (unverified.size > 0) await assertMatchManifests(context, table, unverified, contentVersions)
  return contentVersions
}

/** Reads the files at `locations`, for which no digest was recorded, and checks them against their manifest entries. */
async function assertMatchManifests(
  context: Context,
  { name, metadata }: { name: string; metadata: TableMetadata },
  locations: Set<string>,
  versions: Map<string, string>,
): Promise<void> {
  const { target } = await loadTableView(context, name)
  const leaves = new Map([...indexLeavesById(target.schema)].filter(([id]) => id <= metadata['last-column-id']))
  for await (const entry of streamLiveFiles(context.storage, metadata, { content: 'data' })) {
    if (!locations.has(entry.location)) continue
    const [{ task }] = await planFiles(context.storage, metadata, { entries: [entry], ignoreDeletes: true, versions })
    const file = await openDataFile(context.storage, task, target)
    for (const rowGroup of file.parquet.rowGroups) {
      for await (const { columns } of file.readBatches({ rowGroup, fieldIds: [...leaves.keys()] })) {
        for (const [id, values] of columns) {
          const leaf = leaves.get(id)
          const violation = leaf && findStatisticsViolation(entry, leaf, values)
          if (violation) throw createChangedError(name, entry.location, `has been overwritten: it ${violation}`)
        }
      }
    }
  }
}

function createChangedError(table: string, location: string, change: string): RejectedError {
  return new RejectedError('FILE_CHANGED', `${table} imports ${location} in place, and that file ${change}.`, {
    table,
    file: location,
    fix: buildMessage`Restore it, or ingest the current source into a new table with ${referToJob('migrate')}.`,
  })
}
