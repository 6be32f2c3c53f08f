import { randomBytes } from 'node:crypto'
import { ConflictError, GeobergError } from '../common/errors.js'
import type { Storage } from '../storage/storage.js'
import { CleanGuard } from './clean-guard.js'
import { type DataFile, getFileKey, type LiveFile } from './data-file.js'
import { indexDeletes } from './delete-index.js'
import { listLiveFiles, readManifests, readSnapshotManifests } from './live-files.js'
import { type Manifest, readManifest } from './manifest.js'
import type { NewManifest } from './manifest-builder.js'
import { computeManifestTotals, getLiveCount, type ManifestFile } from './manifest-file.js'
import { writeManifestList } from './manifest-list.js'
import { ENTRIES_PER_MANIFEST, ManifestWriter, type StagedFiles, stageFiles } from './manifest-writer.js'
import { getCommitTime, type Operation, type Snapshot, type TableMetadata } from './metadata.js'
import { GEOMETRY_TAG, getCurrentSchemaJson, mapFieldsJson } from './schema.js'
import { getSnapshot, setCurrentSnapshot } from './snapshots.js'
import { buildSummaryMetrics, countFile, createFileCounters, type FileCounters } from './summary.js'

/** Small manifests of one spec are merged once there are this many. */
const MIN_MERGE_COUNT = 16

export interface SnapshotChange {
  operation: Operation
  /** Read once, as a stream. A location may be both removed and added. */
  add?: Iterable<DataFile> | AsyncIterable<DataFile>
  /** More files to add, from `stageFiles`. */
  staged?: StagedFiles[]
  /** Throws `ConflictError` unless each is live. Also removes delete files that apply only to these files. */
  remove?: Iterable<Pick<DataFile, 'location' | 'contentOffset'>>
  /** Changes the entries of retained files, such as their statistics. They remain EXISTING. */
  amend?: {
    needed(manifest: Manifest): Promise<boolean>
    apply(files: LiveFile[]): Promise<LiveFile[]>
  }
  summary?: Record<string, string>
  /** For a rewrite, the sequence number of the snapshot that it read, so that later equality deletes still apply. */
  dataSequenceNumber?: number
  /** Whether new manifests have Havasu bounds. By default they do if the table's newest manifest does. */
  havasuBounds?: boolean
}

/** Writes the manifests and the list of a new current snapshot, and returns the metadata to commit. */
export async function writeSnapshot(
  storage: Storage,
  metadata: TableMetadata,
  change: SnapshotChange,
): Promise<TableMetadata> {
  const version = metadata['format-version']
  const snapshotId = createSnapshotId()
  const sequenceNumber = version > 1 ? (metadata['last-sequence-number'] ?? 0) + 1 : 0
  const parent = getSnapshot(metadata)
  const parentManifests = (await readSnapshotManifests(storage, metadata)).filter(
    (manifest) => getLiveCount(manifest.files) > 0,
  )
  const havasuBounds = change.havasuBounds ?? ((await hasHavasuBounds(storage, metadata, parentManifests)) || undefined)

  const guard = new CleanGuard(storage, metadata)
  const options = { havasuBounds, dataSequenceNumber: change.dataSequenceNumber, snapshotId }
  const staged = [await stageFiles(storage, metadata, guard.watch(change.add ?? []), options), ...(change.staged ?? [])]
  await guard.check(change.staged?.flatMap((stagedFiles) => stagedFiles.manifests) ?? [])
  const inherited = await rewriteParentManifests(
    storage,
    metadata,
    parentManifests,
    { ...change, havasuBounds },
    snapshotId,
  )
  const added = createFileCounters(staged.map((stagedFiles) => stagedFiles.counters))
  if (change.operation === 'replace' && added.records > inherited.removed.records) {
    throw new GeobergError(
      'INTERNAL_ERROR',
      `A rewrite would turn ${inherited.removed.records} rows into ${added.records}. Nothing was committed.`,
    )
  }

  const inheritFromSnapshot = (manifest: NewManifest): ManifestFile => ({
    ...manifest,
    snapshotId,
    sequenceNumber,
    minSequenceNumber: manifest.minSequenceNumber ?? sequenceNumber,
  })
  const manifests = [
    ...[...staged.flatMap((stagedFiles) => stagedFiles.manifests), ...inherited.written].map(inheritFromSnapshot),
    ...inherited.kept,
  ]
  const firstRowId = metadata['next-row-id'] ?? 0
  const nextRowId = version > 2 ? assignRowIds(manifests, firstRowId) : undefined
  const snapshot: Snapshot = {
    'snapshot-id': snapshotId,
    'parent-snapshot-id': parent?.['snapshot-id'],
    ...(version > 1 && { 'sequence-number': sequenceNumber }),
    'timestamp-ms': getCommitTime(metadata),
    summary: {
      operation: change.operation,
      ...buildSummaryMetrics(parent, added, inherited.removed, computeManifestTotals(manifests)),
      'engine-name': 'geoberg',
      ...change.summary,
    },
    'schema-id': metadata['current-schema-id'],
    ...(nextRowId !== undefined && { 'first-row-id': firstRowId, 'added-rows': nextRowId - firstRowId }),
  }
  snapshot['manifest-list'] = await writeManifestList(storage, metadata, snapshot, manifests)
  const next = {
    ...metadata,
    ...(version > 1 && { 'last-sequence-number': sequenceNumber }),
    ...(nextRowId !== undefined && { 'next-row-id': nextRowId }),
    snapshots: [...metadata.snapshots, snapshot],
  }
  return setCurrentSnapshot(next, snapshotId, snapshot['timestamp-ms'])
}

function createSnapshotId(): bigint {
  return randomBytes(8).readBigUInt64LE() >> 1n || 1n
}

/** Returns whether the table has a geometry tag and its newest data manifest has Havasu's fields. */
export async function hasHavasuBounds(
  storage: Storage,
  metadata: TableMetadata,
  manifests?: ManifestFile[],
): Promise<boolean> {
  let hasGeometryTag = false
  mapFieldsJson(getCurrentSchemaJson(metadata), (field) => {
    hasGeometryTag ||= GEOMETRY_TAG in field
    return field
  })
  if (!hasGeometryTag || metadata['format-version'] > 2) return false
  const newest = (manifests ?? (await readSnapshotManifests(storage, metadata))).find(
    (manifest) => manifest.content === 'data',
  )
  return newest !== undefined && (await readManifest(storage, metadata, newest)).hasHavasuBounds
}

/** Gives each data manifest that lacks one its range of row ids, and returns the next free id. */
function assignRowIds(manifests: ManifestFile[], firstRowId: number): number {
  let nextRowId = firstRowId
  for (const manifest of manifests) {
    if (manifest.content !== 'data' || manifest.firstRowId !== undefined) continue
    manifest.firstRowId = nextRowId
    nextRowId += getLiveCount(manifest.rows)
  }
  return nextRowId
}

function selectManifestsToMerge(metadata: TableMetadata, manifests: ManifestFile[]): Set<ManifestFile> {
  if (metadata.properties['commit.manifest-merge.enabled']?.toLowerCase() === 'false') return new Set()
  const small = manifests.filter(
    (manifest) => manifest.content === 'data' && getLiveCount(manifest.files) < ENTRIES_PER_MANIFEST / 2,
  )
  const counts = new Map<number, number>()
  for (const { specId } of small) counts.set(specId, (counts.get(specId) ?? 0) + 1)
  return new Set(small.filter(({ specId }) => (counts.get(specId) as number) >= MIN_MERGE_COUNT))
}

/** Returns the delete files that apply to a file of `removals`, and to no retained or added file. */
async function findDanglingDeletes(
  storage: Storage,
  metadata: TableMetadata,
  removals: Set<string>,
  addedSequenceNumber = Number.POSITIVE_INFINITY,
): Promise<LiveFile[]> {
  const { data, deletes } = await listLiveFiles(storage, metadata, { statistics: false })
  const findDeletes = indexDeletes(metadata, deletes)
  const dangling = new Set<LiveFile>()
  for (const file of data)
    if (removals.has(file.location)) for (const deleteFile of findDeletes(file)) dangling.add(deleteFile)
  for (const file of data)
    if (!removals.has(file.location)) for (const deleteFile of findDeletes(file)) dangling.delete(deleteFile)
  return [...dangling].filter(
    (deleteFile) => deleteFile.content === 'position-deletes' || deleteFile.sequenceNumber <= addedSequenceNumber,
  )
}

/** Rewrites those of the parent's manifests that lose a file, are amended or are merged, and keeps the rest. */
async function rewriteParentManifests(
  storage: Storage,
  metadata: TableMetadata,
  manifests: ManifestFile[],
  { remove = [], amend, havasuBounds, dataSequenceNumber }: SnapshotChange,
  snapshotId: bigint,
): Promise<{ kept: ManifestFile[]; written: NewManifest[]; removed: FileCounters }> {
  const pendingRemovals = new Map(Array.from(remove, (file) => [getFileKey(file), file.location]))
  const removals = new Set(pendingRemovals.keys())
  if (removals.size > 0 && manifests.some(({ content }) => content === 'deletes')) {
    for (const dangling of await findDanglingDeletes(storage, metadata, removals, dataSequenceNumber))
      removals.add(getFileKey(dangling))
  }
  const isRemoved = (file: LiveFile): boolean => removals.has(getFileKey(file))
  const merged = selectManifestsToMerge(metadata, manifests)
  const rewritten = new Set<ManifestFile>()
  const writer = new ManifestWriter(storage, metadata, havasuBounds)
  const removed = createFileCounters()
  const needsRewrite = async (manifest: Manifest): Promise<boolean> => {
    if (merged.has(manifest.file) || (await amend?.needed(manifest))) return true
    if (removals.size === 0) return false
    const entries = await manifest.readEntries({ statistics: false })
    return entries.some(({ status, file }) => status !== 'deleted' && isRemoved(file))
  }
  for await (const manifest of readManifests(storage, metadata, amend || removals.size > 0 ? manifests : [...merged])) {
    if (!(await needsRewrite(manifest))) continue
    rewritten.add(manifest.file)
    const retainedFiles: LiveFile[] = []
    for (const { status, file } of await manifest.readEntries()) {
      if (status === 'deleted') continue
      if (!isRemoved(file)) retainedFiles.push(file)
      else {
        pendingRemovals.delete(getFileKey(file))
        countFile(removed, file)
        await writer.add({ status: 'deleted', file: { ...file, snapshotId } })
      }
    }
    for (const file of amend ? await amend.apply(retainedFiles) : retainedFiles)
      await writer.add({ status: 'existing', file })
  }
  const [missingLocation] = pendingRemovals.values()
  if (missingLocation !== undefined)
    throw new ConflictError(
      'COMMIT_CONFLICT',
      `${missingLocation} is no longer in the table: another writer removed it.`,
      {
        file: missingLocation,
      },
    )
  return { kept: manifests.filter((manifest) => !rewritten.has(manifest)), written: await writer.close(), removed }
}
