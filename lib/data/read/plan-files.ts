import type { LiveFile } from '../../iceberg/data-file.js'
import { indexDeletes } from '../../iceberg/delete-index.js'
import { streamLiveFiles } from '../../iceberg/live-files.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import type { Storage } from '../../storage/storage.js'
import { readInPlaceVersions } from '../../table/source-index/source-index.js'
import { createFileScanTask, type FileScanTask } from './file-scan-task.js'

export interface PlanOptions<Entry extends LiveFile> {
  /** Default: the current snapshot. */
  snapshotId?: bigint
  /** The manifest entries to plan, if the caller has them already. Default: every data file of the snapshot. */
  entries?: readonly Entry[]
  /** Maps each data file of the snapshot to the entry to keep, or to undefined to skip it. Not applied to `entries`. */
  select?(file: LiveFile): Entry | undefined
  /** Whether to decode the column statistics of data files. Default: false. */
  statistics?: boolean
  /** Whether the tasks read deleted rows too. Default: false. */
  ignoreDeletes?: boolean
  /** The versions to pin, by location. Default: those in the snapshot's source index. */
  versions?: ReadonlyMap<string, string | undefined>
}

export interface PlannedFile<Entry extends LiveFile = LiveFile> {
  entry: Entry
  task: FileScanTask
}

/** The value of `PlanOptions.versions` that pins no file, and so does not read the source index. */
export const UNPINNED: ReadonlyMap<string, string> = new Map()

/**
 * Returns a file scan task for each data file, in the order of the manifests or of `options.entries`. Each task has
 * the delete files that apply to it, and is pinned to its version if the file was imported in place.
 */
export async function planFiles<Entry extends LiveFile = LiveFile>(
  storage: Storage,
  metadata: TableMetadata,
  options: PlanOptions<Entry> = {},
): Promise<PlannedFile<Entry>[]> {
  const { entries, deleteFiles } = await listEntries(storage, metadata, options)
  const findDeletes = indexDeletes(metadata, deleteFiles)
  const locations = entries.map(({ location }) => location)
  const versions = options.versions ?? (await readInPlaceVersions(storage, metadata, locations, options.snapshotId))
  return entries.map((entry) => ({
    entry,
    task: createFileScanTask(metadata, entry, findDeletes(entry), versions.get(entry.location)),
  }))
}

/** Returns the selected data files and all delete files, reading only the manifests that `options` makes necessary. */
async function listEntries<Entry extends LiveFile>(
  storage: Storage,
  metadata: TableMetadata,
  options: PlanOptions<Entry>,
): Promise<{ entries: Entry[]; deleteFiles: LiveFile[] }> {
  const { snapshotId, statistics = false, ignoreDeletes, select = (file) => file as Entry } = options
  const entries = [...(options.entries ?? [])]
  const deleteFiles: LiveFile[] = []
  if (options.entries && (ignoreDeletes || entries.length === 0)) return { entries, deleteFiles }
  const content = options.entries ? 'deletes' : ignoreDeletes ? 'data' : undefined
  for await (const file of streamLiveFiles(storage, metadata, { snapshotId, statistics, content })) {
    if (file.content !== 'data') {
      deleteFiles.push(file)
      continue
    }
    const entry = select(file)
    if (entry) entries.push(entry)
  }
  return { entries, deleteFiles }
}
