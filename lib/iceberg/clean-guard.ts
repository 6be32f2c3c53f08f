import { mapConcurrently } from '../common/concurrency.js'
import { GeobergError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import type { Storage } from '../storage/storage.js'
import { getDataDirectory, getMetadataDirectory, setProperties, type TableMetadata } from './metadata.js'

const PROPERTY = 'geoberg.cleaned-before'
const CONCURRENT_CHECKS = 32

const getCleanedBefore = (metadata: TableMetadata): number => Number(metadata.properties[PROPERTY] ?? 0)

/** Returns the data directory of `metadata`, and the default one, which has the files from before `write.data.path`. */
export function listDataDirectories(metadata: TableMetadata): string[] {
  return [...new Set([getDataDirectory(metadata), getDataDirectory({ ...metadata, properties: {} })])]
}

/** Records that unreferenced files modified before `timeMs` may be deleted. Commit it before deleting any. */
export function setCleanedBefore(metadata: TableMetadata, timeMs: number): TableMetadata {
  return setProperties(metadata, { [PROPERTY]: String(Math.max(timeMs, getCleanedBefore(metadata))) })
}

/**
 * Prevents a job that ran longer than the grace period of `clean` from committing files that `clean` may delete. The
 * catalog orders the two commits: either `clean` sees the files in the table, or the job sees `PROPERTY`.
 */
export class CleanGuard {
  private readonly watched: { location: string }[] = []

  constructor(
    private readonly storage: Storage,
    private readonly metadata: TableMetadata,
  ) {}

  async *watch<T extends { location: string }>(files: Iterable<T> | AsyncIterable<T>): AsyncGenerator<T> {
    for await (const file of files) {
      if (this.isCleanable(file.location)) this.watched.push({ location: file.location })
      yield file
    }
  }

  /** Throws if one of `files` or of the watched files is missing or old enough for `clean` to delete. */
  async check(files: { location: string }[]): Promise<void> {
    const cleanableFiles = [...this.watched, ...files.filter((file) => this.isCleanable(file.location))]
    await mapConcurrently(cleanableFiles, CONCURRENT_CHECKS, async ({ location }) => {
      if (((await this.storage.stat(location))?.modifiedMs ?? 0) >= getCleanedBefore(this.metadata)) return
      throw new GeobergError(
        'COMMIT_CONFLICT',
        buildMessage`The uncommitted file ${location} is older than the grace period of ${referToJob('clean')}, which may have deleted it as an orphan file. The table is unchanged.`,
        { file: location, fix: 'Run the job again.' },
      )
    })
  }

  private isCleanable(location: string): boolean {
    if (getCleanedBefore(this.metadata) === 0) return false
    return [...listDataDirectories(this.metadata), getMetadataDirectory(this.metadata)].some((directory) =>
      location.startsWith(`${directory}/`),
    )
  }
}
