import type { Storage, StoredObject } from '../storage/storage.js'

/** Returns the objects below `directory` whose location `isIncluded` accepts. */
export async function listObjects(
  storage: Storage,
  directory: string,
  isIncluded = (_location: string): boolean => true,
): Promise<StoredObject[]> {
  const objects: StoredObject[] = []
  for await (const object of storage.list(directory)) if (isIncluded(object.location)) objects.push(object)
  return objects
}
