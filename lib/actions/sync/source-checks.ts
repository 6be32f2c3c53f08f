import { existsSync, realpathSync } from 'node:fs'
import { RejectedError } from '../../common/errors.js'
import { buildMessage, referToJob, referToOption } from '../../common/message.js'
import { type Listing, SkippedSourceError, type Source } from '../../sources/source.js'
import {
  getBaseName,
  getParentLocation,
  isRemote,
  isWithin,
  joinLocation,
  toAbsoluteLocation,
} from '../../storage/location.js'
import type { Context } from '../../table/context.js'
import { getStateDirectory } from '../../table/state.js'

/** Resolves the symbolic links in `location`, which need not exist yet. */
function resolveLinks(location: string): string {
  if (isRemote(location) || location === '') return location
  if (existsSync(location)) return toAbsoluteLocation(realpathSync(location))
  return joinLocation(resolveLinks(getParentLocation(location)), getBaseName(location))
}

/** Returns the first of the absolute `targets` that contains the source, or that a listing of `source` would reach. */
export function findOverlap(
  source: Source,
  { directories }: Pick<Listing, 'directories'>,
  targets: string[],
): string | undefined {
  const realTargets = targets.map(resolveLinks)
  for (const directory of directories) {
    const realDirectory = resolveLinks(directory)
    const reaches = (target: string): boolean =>
      source.includesDirectory?.(directory + target.slice(realDirectory.length)) ?? true
    const index = realTargets.findIndex(
      (target) => isWithin(realDirectory, target) || (isWithin(target, realDirectory) && reaches(target)),
    )
    if (index >= 0) return targets[index]
  }
  return undefined
}

/** Throws if `table` would write below `source`, where its files would be ingested as source files. */
export function assertNoOverlap(
  context: Context,
  table: { name: string; location: string },
  source: Source,
  directories: string[] = [],
): void {
  const overlapping = findOverlap(source, { directories }, [
    toAbsoluteLocation(table.location),
    getStateDirectory(context, table.name),
  ])
  if (!overlapping) return
  throw new RejectedError(
    'SOURCE_OVERLAP',
    `${table.name} would write to ${overlapping}, which overlaps its source ${source.id}.`,
    { table: table.name, fix: buildMessage`Set ${referToOption('warehouse')} to a location outside the source.` },
  )
}

export function rejectEmptySource(table: string | undefined, source: Source): never {
  if (!table) throw new SkippedSourceError('SOURCE_EMPTY', `${source.id} does not exist or holds no data files.`)
  throw new RejectedError(
    'SOURCE_EMPTY',
    `${source.id} no longer exists or holds no data files, so ${table} is unchanged.`,
    { table, fix: buildMessage`Restore the source, or stop syncing it with ${referToJob('detach', { table })}.` },
  )
}
