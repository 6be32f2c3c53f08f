import { isUtf8 } from 'node:buffer'
import fs from 'node:fs'
import { isWithin, joinLocation, toLocalPath } from './location.js'
import type { ListOptions, SkippedEntry } from './storage.js'

export interface LocalFile {
  location: string
  stats: fs.BigIntStats
  link?: { target: string; isDirectoryLink: boolean }
}

interface Directory {
  location: string
  /** The resolved paths of this directory, which is the last, and of those through which it was reached. */
  resolvedPaths: string[]
  isLinked: boolean
}

/** Returns a name that is not UTF-8 with each byte outside ASCII as `\xNN`. */
const escapeName = (name: Buffer): string =>
  name.toString('latin1').replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`)

/** Yields the files below `root`, which must be a directory. Follows symbolic links. */
export function* walkDirectory(root: string, { onSkipped }: ListOptions): Generator<LocalFile> {
  const reportSkipped = (location: string, kind: SkippedEntry['kind'], reason: string): void =>
    onSkipped?.({ location, kind, reason })
  const reportInaccessible = (location: string, error: unknown): void => {
    const { code } = error as NodeJS.ErrnoException
    if (!onSkipped || (code !== 'EACCES' && code !== 'EPERM')) throw error
    reportSkipped(location, 'inaccessible', `cannot be read (${code}). Grant read access`)
  }
  const pending: Directory[] = [
    { location: root, resolvedPaths: [fs.realpathSync.native(toLocalPath(root))], isLinked: false },
  ]

  /** Returns the entry if it is a file, and adds it to `pending` if it is a directory. */
  function visitEntry(parent: Directory, name: string): LocalFile | undefined {
    const location = joinLocation(parent.location, name)
    const path = toLocalPath(location)
    let stats = fs.lstatSync(path, { bigint: true, throwIfNoEntry: false })
    let target = joinLocation(parent.resolvedPaths.at(-1) as string, name)
    const isLink = stats?.isSymbolicLink() === true
    try {
      if (isLink) [stats, target] = [fs.statSync(path, { bigint: true }), fs.realpathSync.native(path)]
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException
      if (!['ENOENT', 'ENOTDIR', 'ELOOP'].includes(code)) throw error
      const reason = `is a link to ${fs.readlinkSync(path)}, which cannot be resolved (${code})`
      reportSkipped(location, 'unresolved', `${reason}. Restore or mount its target, or remove the link`)
      return undefined
    }
    const isLinked = isLink || parent.isLinked
    if (stats?.isFile()) return { location, stats, ...(isLinked && { link: { target, isDirectoryLink: !isLink } }) }
    if (!stats?.isDirectory()) return undefined
    if (isLink && parent.resolvedPaths.some((ancestor) => isWithin(ancestor, target))) {
      reportSkipped(location, 'cycle', `is a link to its ancestor ${target}`)
    } else if (isLink && isEmptyDirectory(path)) {
      const reason = `is a link to the empty directory ${target}, which may be the mount point of an unmounted disk`
      reportSkipped(location, 'unresolved', `${reason}. Mount it, remove the link, or create an empty file in it`)
    } else pending.push({ location, resolvedPaths: [...parent.resolvedPaths, target], isLinked })
    return undefined
  }

  for (let directory = pending.pop(); directory; directory = pending.pop()) {
    let names: Buffer[] = []
    try {
      names = fs.readdirSync(toLocalPath(directory.location), 'buffer')
    } catch (error) {
      // A writer may remove its temporary directory during the listing.
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || directory.isLinked)
        reportInaccessible(directory.location, error)
    }
    for (const name of names) {
      if (!isUtf8(name)) {
        const reason = 'has a name that is not UTF-8, which Iceberg cannot store. Rename it'
        reportSkipped(joinLocation(directory.location, escapeName(name)), 'unresolved', reason)
        continue
      }
      let file: LocalFile | undefined
      try {
        file = visitEntry(directory, name.toString())
      } catch (error) {
        reportInaccessible(joinLocation(directory.location, name.toString()), error)
      }
      if (file) yield file
    }
  }
}

function isEmptyDirectory(path: string): boolean {
  const directory = fs.opendirSync(path)
  try {
    return directory.readSync() === null
  } finally {
    directory.closeSync()
  }
}
