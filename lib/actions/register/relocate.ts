import { createPathMapper } from '../../catalog/moved.js'
import { NotFoundError } from '../../common/errors.js'
import { formatCount } from '../../common/units.js'
import { POSITION_SCHEMA, readPositions } from '../../data/read/delete-files.js'
import { DELETE_FILE_PATH_ID, type LiveFile } from '../../iceberg/data-file.js'
import { removeSnapshots } from '../../iceberg/expiry.js'
import { type ManifestEntry, readManifest } from '../../iceberg/manifest.js'
import { ManifestBuilder } from '../../iceberg/manifest-builder.js'
import type { ManifestFile } from '../../iceberg/manifest-file.js'
import { readManifestList, writeManifestList } from '../../iceberg/manifest-list.js'
import { getDataDirectory, type Snapshot, setProperties, type TableMetadata } from '../../iceberg/metadata.js'
import { shredRows } from '../../parquet/shred.js'
import { ParquetWriter } from '../../parquet/writer.js'
import { getBaseName, getParentLocation } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import type { Context } from '../../table/context.js'
import { createDataFileLocation } from '../../table/file-names.js'
import { getTableSettings, setTableSettings } from '../../table/properties.js'
import type { ShardList } from '../../table/source-index/entries.js'
import { readShardList } from '../../table/source-index/shards.js'
import {
  getSourceIndexLocation,
  readSourceIndex,
  SOURCE_INDEX_KEY,
  type SourceIndex,
  writeSourceIndex,
} from '../../table/source-index/source-index.js'

/** Returns `storage` with each read redirected by `move`. */
function redirectReads(storage: Storage, move: (location: string) => string): Storage {
  const read: Storage['read'] = (location, options) => storage.read(move(location), options)
  return Object.create(storage, { read: { value: read } }) as Storage
}

/**
 * Finds the source files that were moved together with the table, such as those of a project directory that holds both.
 * Returns their new locations by their old ones, and the table's source as it is now called.
 */
async function findMovedSources(
  storage: Storage,
  metadata: TableMetadata,
  directory: string,
): Promise<{ locations: Map<string, string>; source: string | undefined }> {
  let [oldRoot, newRoot] = [metadata.location, directory]
  while (oldRoot !== newRoot && getBaseName(oldRoot) === getBaseName(newRoot))
    [oldRoot, newRoot] = [getParentLocation(oldRoot), getParentLocation(newRoot)]
  const move = createPathMapper(oldRoot, newRoot)
  const sourceIndex = await readSourceIndex(
    redirectReads(storage, createPathMapper(metadata.location, directory)),
    metadata,
  )
  const locations = new Map<string, string>()
  for (const location of sourceIndex?.sources.keys() ?? []) {
    const moved = move(location)
    if (moved !== location && (await storage.stat(moved)) && !(await storage.stat(location)))
      locations.set(location, moved)
  }
  const { source } = getTableSettings(metadata)
  return { locations, source: source && locations.size > 0 ? move(source) : source }
}

/**
 * Returns the metadata of a table at `location` with the history of the table in `directory`. Rewrites its manifests
 * and its position delete files, which name data files too; all other files are imported in place. A table that is
 * repaired in its own directory keeps its source index.
 */
export async function relocateTable(
  context: Pick<Context, 'storage' | 'onWarning'>,
  metadata: TableMetadata,
  directory: string,
  location: string,
): Promise<TableMetadata> {
  const resetFields = { location, 'metadata-log': [], statistics: undefined, 'partition-statistics': undefined }
  const isInPlace = directory === location
  const sources =
    isInPlace && getSourceIndexLocation(metadata)
      ? await findMovedSources(context.storage, metadata, directory)
      : undefined
  const hasSourceMoved = sources !== undefined && sources.source !== getTableSettings(metadata).source
  if (hasSourceMoved) context.onWarning(`The source has been moved too, and is now ${sources.source}.`)
  const relocated = setProperties(
    { ...(hasSourceMoved ? setTableSettings(metadata, { source: sources.source }) : metadata), ...resetFields },
    {
      'write.data.path': undefined,
      'write.metadata.path': undefined,
      ...(!isInPlace && { 'gc.enabled': 'false' }),
    },
  )
  const sizes = new Map<string, number>()
  for await (const object of context.storage.list(directory)) sizes.set(object.location, object.size)
  for (const moved of sources?.locations.values() ?? []) {
    const stored = await context.storage.stat(moved)
    if (stored) sizes.set(moved, stored.size)
  }
  const moveTableFile = createPathMapper(metadata.location, directory)
  const move = (file: string): string => sources?.locations.get(file) ?? moveTableFile(file)
  const relocator = new Relocator(context.storage, relocated, move, sizes, isInPlace)
  const snapshots: Snapshot[] = []
  const incompleteIds = new Set<bigint>()
  for (const snapshot of metadata.snapshots.toReversed()) {
    try {
      snapshots.push(await relocator.relocateSnapshot(snapshot))
    } catch (error) {
      if (!(error instanceof NotFoundError) || snapshot['snapshot-id'] === metadata['current-snapshot-id']) throw error
      incompleteIds.add(snapshot['snapshot-id'])
    }
  }
  if (incompleteIds.size > 0)
    context.onWarning(`Left out ${formatCount(incompleteIds.size, 'old snapshot')} whose files were not copied along.`)
  return removeSnapshots({ ...relocated, snapshots: snapshots.reverse() }, incompleteIds)
}

class Relocator {
  private readonly manifests = new Map<string, ManifestFile>()
  private readonly positionDeletes = new Map<string, Pick<LiveFile, 'location' | 'size'>>()
  /** The shard list that was written last, whose shards the next source index shares. */
  private previousShardList?: ShardList

  constructor(
    private readonly storage: Storage,
    private readonly metadata: TableMetadata,
    private readonly move: (location: string) => string,
    private readonly sizes: Map<string, number>,
    private readonly keepsSourceIndex: boolean,
  ) {}

  async relocateSnapshot({ manifests: inline, ...snapshot }: Snapshot): Promise<Snapshot> {
    const moved = redirectReads(this.storage, this.move)
    const manifests: ManifestFile[] = []
    for (const file of await readManifestList(moved, this.metadata, { ...snapshot, manifests: inline })) {
      if (!this.manifests.has(file.location))
        this.manifests.set(file.location, await this.relocateManifest(moved, file))
      manifests.push(this.manifests.get(file.location) as ManifestFile)
    }
    const { [SOURCE_INDEX_KEY]: sourceIndex, ...summary } = snapshot.summary ?? {}
    if (sourceIndex && this.keepsSourceIndex)
      summary[SOURCE_INDEX_KEY] = await this.relocateSourceIndex(moved, snapshot)
    const list = await writeManifestList(this.storage, this.metadata, snapshot, manifests)
    return { ...snapshot, summary: snapshot.summary && summary, 'manifest-list': list }
  }

  /** Writes the source index of `snapshot` with the new locations, and returns its location. */
  private async relocateSourceIndex(moved: Storage, snapshot: Snapshot): Promise<string> {
    const { sources, outputs } = (await readSourceIndex(moved, this.metadata, snapshot['snapshot-id'])) as SourceIndex
    const moveRecords = <T extends { location: string }>(records: Map<string, T>): Map<string, T> =>
      new Map(
        Array.from(records, ([original, record]) => [
          this.move(original),
          { ...record, location: this.move(original) },
        ]),
      )
    const sourceIndex: SourceIndex = {
      sources: moveRecords(sources),
      outputs: moveRecords(outputs),
      shardList: this.previousShardList,
    }
    const { [SOURCE_INDEX_KEY]: location } = await writeSourceIndex(this.storage, this.metadata, sourceIndex)
    this.previousShardList = await readShardList(this.storage, location)
    return location
  }

  private async relocateManifest(moved: Storage, file: ManifestFile): Promise<ManifestFile> {
    const manifest = await readManifest(moved, this.metadata, file)
    const builder = new ManifestBuilder(this.metadata, file, manifest.hasHavasuBounds)
    for (const entry of await manifest.readEntries()) builder.add({ ...entry, file: await this.relocateFile(entry) })
    return { ...file, ...(await builder.write(this.storage)), minSequenceNumber: file.minSequenceNumber }
  }

  private async relocateFile({ status, file: original }: ManifestEntry<LiveFile>): Promise<LiveFile> {
    const location = this.move(original.location)
    const size = this.sizes.get(location)
    if (size === undefined && location !== original.location && status !== 'deleted') {
      throw new NotFoundError('FILE_NOT_FOUND', `The table needs ${location}, which is missing.`, {
        file: location,
        fix: 'Copy all of its files.',
      })
    }
    const referencedDataFile = original.referencedDataFile && this.move(original.referencedDataFile)
    const file = { ...original, location, size: size ?? original.size, referencedDataFile }
    if (file.content !== 'position-deletes') return file
    for (const bounds of [file.lowerBounds, file.upperBounds]) bounds?.delete(DELETE_FILE_PATH_ID)
    if (file.contentOffset !== undefined || status === 'deleted') return file
    if (!this.positionDeletes.has(location)) this.positionDeletes.set(location, await this.rewritePositions(file))
    return { ...file, ...this.positionDeletes.get(location), columnSizes: undefined, splitOffsets: undefined }
  }

  private async rewritePositions(file: LiveFile): Promise<Pick<LiveFile, 'location' | 'size'>> {
    const schema = { ...POSITION_SCHEMA, fields: POSITION_SCHEMA.fields.map((field) => ({ ...field, required: true })) }
    const location = createDataFileLocation(getDataDirectory(this.metadata), this.metadata['table-uuid'])
    const chunks: Uint8Array[] = []
    const writer = new ParquetWriter({ write: async (bytes) => void chunks.push(Buffer.from(bytes)) }, schema)
    for (const [path, positions] of await readPositions(this.storage, file)) {
      const rows = positions.map((position) => ({ file_path: this.move(path), pos: BigInt(position) }))
      await writer.writeRowGroup(shredRows(schema, rows))
    }
    const { size } = await writer.close()
    await this.storage.write(location, Buffer.concat(chunks))
    return { location, size }
  }
}
