import type { Storage } from '../storage/storage.js'
import type { DataFile } from './data-file.js'
import type { ManifestEntry } from './manifest.js'
import { ManifestBuilder, type NewManifest } from './manifest-builder.js'
import type { TableMetadata } from './metadata.js'
import { MetricsModes } from './metrics-modes.js'
import { countFile, createFileCounters, type FileCounters } from './summary.js'

/** About Iceberg's 8 MB for a wide table. It bounds the memory of a reader. */
export const ENTRIES_PER_MANIFEST = 4096

/** Sorts a stream of entries into manifests of bounded size, each with one spec and one kind of content. */
export class ManifestWriter {
  private readonly pending = new Map<string, ManifestBuilder>()
  private readonly written: NewManifest[] = []

  /** With `havasuBounds` undefined, existing entries keep their bounds and added entries get none. */
  constructor(
    private readonly storage: Storage,
    private readonly metadata: TableMetadata,
    private readonly havasuBounds: boolean | undefined,
  ) {}

  async add(entry: ManifestEntry): Promise<void> {
    const { specId, geometryBounds } = entry.file
    const content = entry.file.content === 'data' ? 'data' : 'deletes'
    const hasHavasuBounds =
      content === 'data' && (this.havasuBounds ?? (entry.status === 'existing' && geometryBounds !== undefined))
    const key = `${specId} ${content} ${hasHavasuBounds}`
    const builder = this.pending.get(key) ?? new ManifestBuilder(this.metadata, { specId, content }, hasHavasuBounds)
    this.pending.set(key, builder)
    builder.add(entry)
    if (builder.length < ENTRIES_PER_MANIFEST) return
    this.pending.delete(key)
    this.written.push(await builder.write(this.storage))
  }

  async close(): Promise<NewManifest[]> {
    for (const builder of this.pending.values()) this.written.push(await builder.write(this.storage))
    return this.written
  }
}

/** New files, already in manifests. Any number of commit attempts can use it. */
export interface StagedFiles {
  manifests: NewManifest[]
  counters: FileCounters
}

export interface StageOptions {
  havasuBounds?: boolean
  /** For a rewrite, the sequence number of the snapshot that it read, so that later equality deletes still apply. */
  dataSequenceNumber?: number
  /** Needed only in v1, where entries cannot inherit it. */
  snapshotId?: bigint
}

/** Writes new files into manifests as they arrive, for `writeSnapshot`'s `staged`. Applies the table's metrics modes. */
export async function stageFiles(
  storage: Storage,
  metadata: TableMetadata,
  files: Iterable<DataFile> | AsyncIterable<DataFile>,
  { havasuBounds = false, dataSequenceNumber, snapshotId }: StageOptions = {},
): Promise<StagedFiles> {
  const writer = new ManifestWriter(storage, metadata, havasuBounds)
  const metricsModes = new MetricsModes(metadata)
  const counters = createFileCounters()
  const assigned = {
    snapshotId,
    sequenceNumber: dataSequenceNumber,
    fileSequenceNumber: undefined,
    firstRowId: undefined,
  }
  for await (const file of files) {
    countFile(counters, file)
    const metrics = file.content === 'data' ? metricsModes.restrictMetrics(file) : undefined
    await writer.add({ status: 'added', file: { ...file, ...metrics, ...assigned } })
  }
  return { manifests: await writer.close(), counters }
}
