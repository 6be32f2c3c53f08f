import { mapConcurrently } from '../common/concurrency.js'
import { getParentLocation, isWithin } from '../storage/location.js'
import type { Storage, StoredObject } from '../storage/storage.js'
import { listDataFiles } from './data-files.js'

const CONCURRENT_LISTINGS = 32
/** The number of objects that one S3 request lists. */
const OBJECTS_PER_PAGE = 1000

/** Lists the data files below `location`, or `location` itself, which a crawler may set to a single file. */
export async function listFilesAtLocation(storage: Storage, location: string): Promise<StoredObject[]> {
  const files = await listDataFiles(storage, location)
  const singleFile = files.length === 0 ? await storage.stat(location) : undefined
  return singleFile?.size ? [singleFile] : files
}

/** Returns a view of `storage` whose `list` and `stat` answer from `objects`, which are at or below one location. */
function createListedStorage(storage: Storage, objects: StoredObject[]): Storage {
  const overrides: Pick<Storage, 'list' | 'stat'> = {
    async *list(directory) {
      yield* objects.filter(({ location }) => location !== directory)
    },
    stat: async (location) => objects.find((object) => object.location === location),
  }
  return Object.assign(Object.create(storage), overrides)
}

/**
 * Lists `root` and returns the objects at or below each of `locations`. Returns undefined once the objects outside them
 * have cost more requests than a listing per location would. Throws if `root` is a table of another format.
 */
async function listRootByLocation(
  storage: Storage,
  root: string,
  locations: string[],
): Promise<Map<string, StoredObject[]> | undefined> {
  const objectsByLocation = new Map<string, StoredObject[]>(locations.map((location) => [location, []]))
  const unregistered: StoredObject[] = []
  for await (const object of storage.list(root)) {
    let ancestor = object.location
    while (ancestor.length > root.length && !objectsByLocation.has(ancestor)) ancestor = getParentLocation(ancestor)
    const objects = objectsByLocation.get(ancestor) ?? unregistered
    objects.push(object)
    if (unregistered.length > (locations.length + 1) * OBJECTS_PER_PAGE) return undefined
  }
  // This selects no file, and only looks for a marker such as `_delta_log`.
  await listDataFiles(createListedStorage(storage, unregistered), root, () => false)
  return objectsByLocation
}

/** Returns the data files at each of `locations`, which do not overlap. Those below `root` share one listing. */
export async function listPartitionFiles(
  storage: Storage,
  root: string,
  locations: string[],
): Promise<StoredObject[][]> {
  const innerLocations = locations.filter((location) => isWithin(location, root))
  const objectsByLocation = await listRootByLocation(storage, root, innerLocations)
  return mapConcurrently(locations, CONCURRENT_LISTINGS, (location) => {
    const objects = objectsByLocation?.get(location)
    return listFilesAtLocation(objects ? createListedStorage(storage, objects) : storage, location)
  })
}
