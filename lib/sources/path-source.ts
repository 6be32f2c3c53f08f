import picomatch from 'picomatch'
import { getBaseName, getParentLocation, isWithin, toAbsoluteLocation } from '../storage/location.js'
import type { Storage, StoredObject } from '../storage/storage.js'
import { assertNotArchived, listDataFiles } from './data-files.js'
import { createExclusionMatcher, escapeGroups, GLOB_OPTIONS } from './exclusion.js'
import { selectDataFiles } from './file-selection.js'
import { isPartitionDirectory, parsePartitionPath, partitionByPath } from './hive-partitions.js'
import type { Listing, Source } from './source.js'

const GLOB = /[*?[{]/

export interface PathSourceOptions {
  /** Globs of files and directories to leave out. */
  exclude?: string[]
  onWarning?(message: string): void
}

const compareLocations = (a: StoredObject, b: StoredObject): number => (a.location < b.location ? -1 : 1)

/** Returns the listing of `objects`, which are below `directory`, partitioned by their directories below `root`. */
function buildListing(objects: StoredObject[], directory: string, root: string, exclude?: string[]): Listing {
  const { files, omittedFiles } = selectDataFiles(objects.sort(compareLocations), { directory, exclude })
  for (const file of omittedFiles)
    file.partition = parsePartitionPath(getParentLocation(file.location).slice(root.length)).values
  return { ...partitionByPath(files, root), omittedFiles, directories: [directory] }
}

function createFileSource(storage: Storage, id: string): Source {
  return {
    id,
    async list(): Promise<Listing> {
      const object = await storage.stat(id)
      return { ...partitionByPath(assertNotArchived(object ? [object] : []), getParentLocation(id)), directories: [id] }
    },
  }
}

function createDirectorySource(storage: Storage, id: string, { exclude, onWarning }: PathSourceOptions): Source {
  return {
    id,
    directories: [id],
    async list(): Promise<Listing> {
      const isExcluded = createExclusionMatcher(id, exclude)
      return buildListing(await listDataFiles(storage, id, undefined, { isExcluded, onWarning }), id, id, exclude)
    },
  }
}

function createGlobSource(
  storage: Storage,
  id: string,
  directory: string,
  { exclude, onWarning }: PathSourceOptions,
): Source {
  const pattern = escapeGroups(id.slice(directory.length + 1))
  // A matching directory includes its files, as in Spark. A last segment of `*` matches files only, as in DuckDB.
  const patterns = getBaseName(pattern) === '*' ? [pattern] : [pattern, `${pattern}/*/**`, `${pattern}/*`]
  const matches = picomatch(patterns, GLOB_OPTIONS)
  // In `theme=places/type=*/*`, both `theme` and `type` are partition keys.
  let root = directory
  while (isPartitionDirectory(getBaseName(root))) root = getParentLocation(root)
  function reaches(target: string): boolean {
    if (!isWithin(target, directory)) return isWithin(directory, target)
    const names = target.slice(directory.length).split('/').slice(1)
    const segments = pattern.split('/')
    for (const [depth, segment] of segments.entries()) {
      if (segment.includes('**') || depth === names.length) return true
      if (!picomatch.isMatch(names[depth], segment, GLOB_OPTIONS)) return false
    }
    return patterns.length > 1
  }
  return {
    id,
    directories: [directory],
    async list(): Promise<Listing> {
      const files = await listDataFiles(storage, directory, (path) => matches(path), {
        includesDirectory: reaches,
        isExcluded: createExclusionMatcher(directory, exclude),
        onWarning,
      })
      return buildListing(files, directory, root, exclude)
    },
    includesDirectory: reaches,
  }
}

export async function isExistingPath(storage: Storage, location: string): Promise<boolean> {
  if (await storage.stat(location)) return true
  for await (const _ of storage.list(location)) return true
  return false
}

/** Returns the source for the file, directory or glob `text`, local or on S3. An existing path is never a glob. */
export async function createPathSource(
  storage: Storage,
  text: string,
  options: PathSourceOptions = {},
): Promise<Source> {
  const id = toAbsoluteLocation(text)
  if (await storage.stat(id)) return createFileSource(storage, id)
  const names = id.split('/')
  for (const [depth, name] of names.entries()) {
    if (GLOB.test(name) && !(await isExistingPath(storage, names.slice(0, depth + 1).join('/')))) {
      return createGlobSource(storage, id, names.slice(0, depth).join('/'), options)
    }
  }
  return createDirectorySource(storage, id, options)
}
