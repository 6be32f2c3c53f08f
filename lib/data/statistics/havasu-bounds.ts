import { mapConcurrently } from '../../common/concurrency.js'
import { formatCount } from '../../common/units.js'
import type { DataFile, LiveFile } from '../../iceberg/data-file.js'
import { readManifests, readSnapshotManifests } from '../../iceberg/live-files.js'
import type { Manifest } from '../../iceberg/manifest.js'
import type { TableMetadata } from '../../iceberg/metadata.js'
import { hasHavasuBounds, writeSnapshot } from '../../iceberg/write-snapshot.js'
import type { Storage } from '../../storage/storage.js'
import type { Context } from '../../table/context.js'
import { isManagedDataFile } from '../../table/file-names.js'
import type { GeometryColumn } from '../../table/geometry-column.js'
import { getUntaggedFieldIds, reconcileGeometryTags } from '../../table/geometry-tags.js'
import { getTableSettings, setTableSettings } from '../../table/properties.js'
import { openDataFile } from '../read/data-file-reader.js'
import { planFiles } from '../read/plan-files.js'
import { getReadTarget, type ReadTarget } from '../read/read-target.js'
import { repairCoveringBounds } from './covering-bounds.js'
import {
  buildBoundsSummary,
  computeFileBounds,
  type HavasuBounds,
  isSourceChangedError,
  listTaggedColumns,
} from './file-bounds.js'

const CONCURRENT_FILES = 8

/** Returns the Havasu bounds of `file`, which need not be in the table yet. Reads are pinned to `version`. */
export async function computeHavasuBounds(
  storage: Storage,
  metadata: TableMetadata,
  file: DataFile,
  version?: string,
): Promise<HavasuBounds> {
  const versions = new Map([[file.location, version]])
  const [{ task }] = await planFiles(storage, metadata, { entries: [file as LiveFile], ignoreDeletes: true, versions })
  const reader = await openDataFile(storage, task, getReadTarget(metadata))
  return computeFileBounds(reader, listTaggedColumns(metadata), metadata['table-uuid'])
}

/**
 * Enables the `havasuBounds` setting if it is unset and the manifests have bounds, so that they are restored after an
 * external writer drops them.
 */
export async function adoptHavasuBounds(storage: Storage, metadata: TableMetadata): Promise<TableMetadata> {
  const shouldAdopt =
    getTableSettings(metadata).havasuBounds === undefined &&
    (await hasHavasuBounds(storage, reconcileGeometryTags(metadata)))
  return shouldAdopt ? setTableSettings(metadata, { havasuBounds: true }) : metadata
}

export interface BoundsOptions {
  /** Writes nothing, warns of what would be rewritten, and returns a copy of `metadata` if anything would. */
  dryRun?: boolean
  /** The ids of the fields whose encoding has changed, which invalidates their bounds. */
  staleFieldIds?: Set<number>
  /** Caches the computed bounds between commit attempts. */
  boundsCache?: Map<string, HavasuBounds>
}

/**
 * Adds the missing Havasu bounds or removes them all, according to the table's setting, in a snapshot that changes no
 * data file. Returns `metadata` itself if the manifests are up to date.
 */
export async function updateHavasuBounds(
  context: Pick<Context, 'storage' | 'onWarning' | 'onProgress'>,
  metadata: TableMetadata,
  options: BoundsOptions = {},
): Promise<TableMetadata> {
  const isEnabled = getTableSettings(metadata).havasuBounds
  if (isEnabled === undefined || metadata['format-version'] > 2) return metadata
  const amended = await amendManifests(context, metadata, isEnabled, options)
  return isEnabled ? repairCoveringBounds(context.storage, amended, options.dryRun) : amended
}

async function amendManifests(
  context: Pick<Context, 'storage' | 'onWarning' | 'onProgress'>,
  metadata: TableMetadata,
  isEnabled: boolean,
  options: BoundsOptions,
): Promise<TableMetadata> {
  const { storage } = context
  const amender = new BoundsAmender(context, metadata, isEnabled, options)
  const manifests = (await readSnapshotManifests(storage, metadata)).filter(({ content }) => content === 'data')
  const outdated = new Set<string>()
  for await (const manifest of readManifests(storage, metadata, manifests)) {
    if (await amender.isOutdated(manifest)) outdated.add(manifest.file.location)
  }
  if (outdated.size === 0) return metadata
  if (options.dryRun) {
    context.onWarning(
      `Would rewrite ${formatCount(outdated.size, 'manifest')} to ${isEnabled ? 'update' : 'remove'} Havasu bounds.`,
    )
    return { ...metadata }
  }
  return writeSnapshot(storage, metadata, {
    operation: 'replace',
    havasuBounds: isEnabled && (amender.columns.length > 0 || undefined),
    amend: { needed: async ({ file }) => outdated.has(file.location), apply: (files) => amender.amendFiles(files) },
    summary: buildBoundsSummary(metadata),
  })
}

class BoundsAmender {
  readonly columns: GeometryColumn[]
  private readonly target: ReadTarget
  /** Other fields keep their bounds: Havasu has them for rasters too. */
  private readonly staleFieldIds: Set<number>
  private readonly measured: Map<string, HavasuBounds>
  private readonly progress = { step: 'measuring geometry', done: 0, total: 0 }

  constructor(
    private readonly context: Pick<Context, 'storage' | 'onProgress'>,
    private readonly metadata: TableMetadata,
    private readonly isEnabled: boolean,
    private readonly options: BoundsOptions,
  ) {
    this.columns = isEnabled ? listTaggedColumns(metadata) : []
    this.target = getReadTarget(metadata)
    this.staleFieldIds = new Set([...getUntaggedFieldIds(metadata), ...(options.staleFieldIds ?? [])])
    this.measured = options.boundsCache ?? new Map()
  }

  async isOutdated(manifest: Manifest): Promise<boolean> {
    if (!this.isEnabled) return manifest.hasHavasuBounds
    const files = (await manifest.readEntries()).flatMap(({ status, file }) => (status === 'deleted' ? [] : [file]))
    if (files.some((file) => this.getValidBounds(file).size < (file.geometryBounds?.size ?? 0))) return true
    const incomplete = files.filter((file) => this.listMissingColumns(file).length > 0)
    if (incomplete.length > 0 && this.options.dryRun && !manifest.hasHavasuBounds) return true
    // A file with only empty or invalid values has no bounds, and must not cause a commit on every run.
    const amended = await this.amendFiles(incomplete)
    return amended.some((file, index) => (file.geometryBounds?.size ?? 0) > this.getValidBounds(incomplete[index]).size)
  }

  async amendFiles(files: LiveFile[]): Promise<LiveFile[]> {
    const { storage } = this.context
    const unmeasured = files.filter(
      (file) => this.listMissingColumns(file).length > 0 && !this.measured.has(this.getCacheKey(file)),
    )
    const planned = await planFiles(storage, this.metadata, { entries: unmeasured, ignoreDeletes: true })
    this.progress.total += unmeasured.length
    await mapConcurrently(planned, CONCURRENT_FILES, async ({ entry: file, task }) => {
      try {
        const reader = await openDataFile(storage, task, this.target)
        const bounds = await computeFileBounds(reader, this.listMissingColumns(file), this.metadata['table-uuid'])
        this.measured.set(this.getCacheKey(file), bounds)
      } catch (error) {
        // An in-place file that its source has changed stays without bounds until a sync replaces it.
        if (!isSourceChangedError(error, task)) throw error
        this.measured.set(this.getCacheKey(file), new Map())
      }
      this.context.onProgress({ ...this.progress, done: ++this.progress.done })
    })
    return files.map((file) => {
      const bounds = new Map([...this.getValidBounds(file), ...(this.measured.get(this.getCacheKey(file)) ?? [])])
      return { ...file, geometryBounds: bounds.size > 0 ? bounds : undefined }
    })
  }

  private getValidBounds(file: LiveFile): HavasuBounds {
    return new Map(
      [...(file.geometryBounds ?? [])].filter(([fieldId]) => this.isEnabled && !this.staleFieldIds.has(fieldId)),
    )
  }

  /** Returns the columns that lack bounds in `file`, unless its entry shows that no row has a bounding box. */
  private listMissingColumns(file: LiveFile): GeometryColumn[] {
    const isAllNull = (fieldId: number): boolean => file.rows === 0 || file.nullCounts?.get(fieldId) === file.rows
    return this.columns.filter(({ fieldId, bbox }) => {
      if (isAllNull(fieldId)) return false
      if (this.staleFieldIds.has(fieldId)) return true
      const hasNoBboxValues =
        bbox && isAllNull(bbox.xmin) && isManagedDataFile(this.metadata['table-uuid'], file.location)
      return !hasNoBboxValues && !file.geometryBounds?.has(fieldId)
    })
  }

  private getCacheKey(file: LiveFile): string {
    const columns = this.listMissingColumns(file).map(({ fieldId, encoding }) => `${fieldId}${encoding}`)
    return `${file.snapshotId} ${columns} ${file.location}`
  }
}
