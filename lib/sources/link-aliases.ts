import { realpathSync } from 'node:fs'
import { getParentLocation, joinLocation, toLocalPath } from '../storage/location.js'
import type { StoredObject } from '../storage/storage.js'
import { parsePartitionPath } from './hive-partitions.js'

export interface Alias {
  location: string
  /** The location under which the same file is listed. */
  original: string
}

/**
 * Returns the `files` below `directory` that symbolic links make duplicates of other `files`. The path without a link is
 * the original. A file link in another partition is no duplicate, since its rows have other partition values.
 */
export function findAliases(directory: string, files: StoredObject[]): Alias[] {
  const linked = files.filter(({ link }) => link)
  if (linked.length === 0) return []
  const prefix = joinLocation(directory, '')
  const resolvedPrefix = joinLocation(realpathSync.native(toLocalPath(directory)), '')
  const getPartition = (location: string): (string | null)[] =>
    parsePartitionPath(getParentLocation(location.slice(prefix.length))).values
  const originalsByTarget = new Map<string, string[]>()
  for (const { location, link } of files) {
    if (!link) originalsByTarget.set(resolvedPrefix + location.slice(prefix.length), [location])
  }
  const candidates = linked
    .map((file) => ({ ...file, partition: getPartition(file.location) }))
    .sort((a, b) => b.partition.length - a.partition.length || (a.location < b.location ? -1 : 1))
  const aliases: Alias[] = []
  for (const { location, link, partition } of candidates) {
    const { target, isDirectoryLink } = link as NonNullable<StoredObject['link']>
    const originals = originalsByTarget.get(target) ?? []
    const original = originals.find((other) => {
      const otherPartition = getPartition(other)
      const isOtherPartition =
        partition.length === otherPartition.length && partition.some((value, index) => value !== otherPartition[index])
      return isDirectoryLink || !isOtherPartition
    })
    if (original) aliases.push({ location, original })
    else originalsByTarget.set(target, [...originals, location])
  }
  return aliases
}
