import { mapConcurrently } from '../../common/concurrency.js'
import { CorruptError, NotFoundError } from '../../common/errors.js'
import { readManifests } from '../../iceberg/live-files.js'
import { isManagedManifest } from '../../iceberg/manifest-builder.js'
import type { ManifestFile } from '../../iceberg/manifest-file.js'
import { readManifestList } from '../../iceberg/manifest-list.js'
import type { Snapshot, TableMetadata } from '../../iceberg/metadata.js'
import { getBaseName } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import { isManagedDataFile } from '../../table/file-names.js'
import { isSourceIndexFile } from '../../table/source-index/shards.js'
import { listSourceIndexFiles } from '../../table/source-index/source-index.js'

const CONCURRENT_SNAPSHOTS = 16
/** A killed process leaves a hidden temporary file named after the file that it was writing. */
const TEMPORARY_FILE = /\/\.([^/]+)\.[0-9a-f]+\.tmp$/

/** Returns whether geoberg wrote the file for this table. Such names contain the table's UUID. */
export function isManagedFile(metadata: TableMetadata, location: string): boolean {
  const finalLocation = location.replace(TEMPORARY_FILE, '/$1')
  return (
    isManagedDataFile(metadata['table-uuid'], finalLocation) ||
    isManagedManifest(metadata, finalLocation) ||
    isSourceIndexFile(finalLocation, metadata['table-uuid'])
  )
}

/**
 * Finds the managed files that snapshots refer to. It compares base names, which are unique, because external writers
 * may use another scheme (`s3a://`, `file:`). Manifests are cached for later commit attempts.
 */
export class ReachableFiles {
  private readonly namesByManifest = new Map<string, string[]>()

  constructor(private readonly storage: Storage) {}

  /**
   * Returns the base names that `snapshots` need. Throws if any file is unreadable, so that none seems unreferenced.
   */
  async listNames(metadata: TableMetadata, snapshots: Snapshot[]): Promise<Set<string>> {
    const names = new Set<string>()
    const manifests = new Map<string, ManifestFile>()
    await mapConcurrently(snapshots, CONCURRENT_SNAPSHOTS, async (snapshot) => {
      names.add(getBaseName(snapshot['manifest-list'] ?? ''))
      for (const manifest of await readManifestList(this.storage, metadata, snapshot))
        manifests.set(manifest.location, manifest)
      for (const location of await listSourceIndexFiles(this.storage, { ...metadata, snapshots: [snapshot] }))
        names.add(getBaseName(location))
    })
    const unread = [...manifests.values()].filter(({ location }) => !this.namesByManifest.has(location))
    for await (const manifest of readManifests(this.storage, metadata, unread)) {
      const live = (await manifest.readEntries({ statistics: false })).filter(({ status }) => status !== 'deleted')
      const managedLocations = live
        .map(({ file }) => file.location)
        .filter((location) => isManagedFile(metadata, location))
      this.namesByManifest.set(manifest.file.location, managedLocations.map(getBaseName))
    }
    for (const location of manifests.keys()) {
      names.add(getBaseName(location))
      for (const name of this.namesByManifest.get(location) as string[]) names.add(name)
    }
    return names
  }

  /** Returns the base names of expiring `snapshots`, or none if one is corrupt: their files then count as orphans. */
  async listExpiringNames(metadata: TableMetadata, snapshots: Snapshot[]): Promise<Set<string>> {
    try {
      return await this.listNames(metadata, snapshots)
    } catch (error) {
      if (error instanceof NotFoundError || error instanceof CorruptError) return new Set()
      throw error
    }
  }
}
