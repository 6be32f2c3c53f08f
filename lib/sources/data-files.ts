import { RejectedError } from '../common/errors.js'
import { buildMessage, referToJob } from '../common/message.js'
import { formatCount, formatInteger } from '../common/units.js'
import { getParentLocation, joinLocation } from '../storage/location.js'
import type { SkippedEntry, Storage, StoredObject } from '../storage/storage.js'
import { findAliases } from './link-aliases.js'

/** The directory and path pattern that identify each table format. Its files include obsolete ones, so it is no source. */
const TABLE_FORMATS = [
  { name: 'a Delta Lake table', directory: '_delta_log', marker: /\/_delta_log\// },
  { name: 'a Hudi table', directory: '.hoodie', marker: /\/\.hoodie\// },
  {
    name: 'an Iceberg table',
    directory: 'metadata',
    marker: /\/metadata\/([^/]*\.metadata\.json(\.gz)?|[^/]*-m\d+\.avro)$/,
  },
]
type TableFormat = (typeof TABLE_FORMATS)[number]

/** A directory named `metadata` can hold any number of unrelated objects, so only its first page is listed. */
const MAX_PROBED_OBJECTS = 1000
const MAX_LISTED_NAMES = 5

/** Names that start with `_` or `.`, other than partition directories such as `_day=1`, and Hadoop's directory markers. */
const HIDDEN_PATH = /\/\.|\/_(?![^/]*=[^/]*\/)|_\$folder\$$|\._COPYING_$|\/$/

function createTableFormatError(format: TableFormat, directory: string): RejectedError {
  const fix =
    format.directory === 'metadata'
      ? buildMessage`Run ${referToJob('register')} with its newest metadata file, then ${referToJob('sync')}.`
      : 'Export its current rows to plain Parquet and migrate those.'
  return new RejectedError(
    'UNSUPPORTED_SOURCE',
    `${directory} is ${format.name}, whose directory also contains files that are no longer part of it.`,
    { file: directory, fix },
  )
}

/** Formats `names` as `a, b, c and 4 more`. */
export function formatNameList(names: string[]): string {
  const omittedCount = names.length - MAX_LISTED_NAMES
  return (
    names.slice(0, MAX_LISTED_NAMES).join(', ') + (omittedCount > 0 ? ` and ${formatInteger(omittedCount)} more` : '')
  )
}

export interface LocalListingOptions {
  /** Whether files below the directory at `location` can be part of the source. */
  includesDirectory?(location: string): boolean
  /** Whether the user excludes `location`. Such a file is still returned, but nothing about it rejects the source. */
  isExcluded?(location: string): boolean
  /** Receives a message about the links that are omitted. */
  onWarning?(message: string): void
}

/**
 * Returns the files at any depth below `directory`, without markers, hidden names, empty objects and duplicates that links
 * create, for `selectDataFiles` to choose from. Throws `RejectedError` for other table formats, and entries that cannot
 * be listed. `includesFile` receives a path relative to `directory`.
 */
export async function listDataFiles(
  storage: Storage,
  directory: string,
  includesFile: (path: string) => boolean = () => true,
  { includesDirectory = () => true, isExcluded = () => false, onWarning }: LocalListingOptions = {},
): Promise<StoredObject[]> {
  const prefix = joinLocation(directory, '')
  const files: StoredObject[] = []
  const excludedFiles: StoredObject[] = []
  const tables = new Map<string, TableFormat>()
  const unlisted: string[] = []
  const omittedLinks: string[] = []
  const onSkipped = ({ location, kind, reason }: SkippedEntry): void => {
    const path = location.slice(prefix.length - 1)
    // The root of every ext4 file system has this directory, which only the superuser can read.
    if (kind === 'inaccessible' && path.endsWith('/lost+found')) return
    if (isExcluded(location)) return
    const canBeFile = !HIDDEN_PATH.test(path) && includesFile(path.slice(1))
    const canContainFiles = !HIDDEN_PATH.test(`${path}/file`) && includesDirectory(location)
    if (canBeFile || canContainFiles) (kind === 'cycle' ? omittedLinks : unlisted).push(`${location} ${reason}`)
  }
  for await (const object of storage.list(directory, { onSkipped })) {
    const path = object.location.slice(prefix.length - 1)
    const format = TABLE_FORMATS.find(({ marker }) => marker.test(path))
    if (format) tables.set(prefix + path.slice(1, path.search(format.marker) + 1), format)
    else if (object.size > 0 && !HIDDEN_PATH.test(path) && includesFile(path.slice(1)))
      (isExcluded(object.location) ? excludedFiles : files).push(object)
  }
  if (unlisted.length > 0) {
    const [first, ...others] = unlisted.sort()
    const more = others.length > 0 ? ` (and ${formatCount(others.length, 'more path')} that cannot be listed)` : ''
    throw new RejectedError('SOURCE_UNREADABLE', `Cannot list all files of ${directory}: ${first}${more}.`, {
      file: directory,
    })
  }
  for (const [table, format] of tables) {
    if (table === prefix || files.some((file) => file.location.startsWith(table)))
      throw createTableFormatError(format, getParentLocation(table))
  }
  const aliases = findAliases(directory, files)
  for (const { location, original } of aliases) omittedLinks.push(`${location} is the same file as ${original}`)
  if (omittedLinks.length > 0)
    onWarning?.(
      `Omitted ${formatCount(omittedLinks.length, 'linked path')}, so that no file is read twice: ${formatNameList(omittedLinks)}.`,
    )
  const aliasLocations = new Set(aliases.map(({ location }) => location))
  return files.filter(({ location }) => !aliasLocations.has(location)).concat(excludedFiles)
}

export function createArchivedError(files: { location: string }[]): RejectedError {
  const locations = files.map(({ location }) => location)
  return new RejectedError('OBJECT_ARCHIVED', `Archived objects cannot be read: ${formatNameList(locations)}.`, {
    file: locations[0],
    fix: 'Move them to a readable storage class.',
  })
}

export function assertNotArchived(files: StoredObject[]): StoredObject[] {
  const archived = files.filter((file) => file.archived)
  if (archived.length > 0) throw createArchivedError(archived)
  return files
}

async function containsMarker(storage: Storage, directory: string, format: TableFormat): Promise<boolean> {
  let objectCount = 0
  try {
    for await (const { location } of storage.list(joinLocation(directory, format.directory))) {
      if (format.marker.test(location.slice(directory.length))) return true
      if (++objectCount === MAX_PROBED_OBJECTS) break
    }
  } catch (error) {
    // Access is often granted to the source's own prefix only.
    const { code, name, cause } = error as NodeJS.ErrnoException
    if (code !== 'EACCES' && ![name, (cause as Error | undefined)?.name].includes('AccessDenied')) throw error
  }
  return false
}

/** Throws `RejectedError` if one of `directories` is inside a Delta Lake, Hudi or Iceberg table. */
export async function assertOutsideTables(storage: Storage, directories: string[]): Promise<void> {
  const ancestors = new Set<string>()
  for (const directory of directories) {
    for (
      let ancestor = getParentLocation(directory);
      ancestor !== '' && !ancestor.endsWith(':/');
      ancestor = getParentLocation(ancestor)
    )
      ancestors.add(ancestor)
  }
  for (const directory of ancestors) {
    const found = await Promise.all(TABLE_FORMATS.map((format) => containsMarker(storage, directory, format)))
    if (found.includes(true)) throw createTableFormatError(TABLE_FORMATS[found.indexOf(true)], directory)
  }
}
