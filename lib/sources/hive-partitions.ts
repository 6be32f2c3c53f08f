import { RejectedError } from '../common/errors.js'
import { getParentLocation } from '../storage/location.js'
import type { StoredObject } from '../storage/storage.js'
import { inferPartitionType } from './partition-types.js'
import type { Listing, PartitionKey, SourceFile } from './source.js'

const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__'

/** Decodes `%XX` in `text`. A `+`, a lone `%` and escapes that are not UTF-8 are left unchanged. */
function unescapeName(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => {
    const decoded = Buffer.from(run.replaceAll('%', ''), 'hex').toString()
    return decoded.includes('\ufffd') ? run : decoded
  })
}

/** Returns the partition value `text`, or null if it is Hive's null marker. */
export function parseHiveValue(text: string): string | null {
  return text === NULL_PARTITION ? null : text
}

export const isPartitionDirectory = (name: string): boolean => name.indexOf('=') > 0

/** Returns the keys and values of the `key=value` segments of `directory`, in order. */
export function parsePartitionPath(directory: string): { keys: string[]; values: (string | null)[] } {
  const names = directory.split('/').filter(isPartitionDirectory)
  return {
    keys: names.map((name) => unescapeName(name.slice(0, name.indexOf('=')))),
    values: names.map((name) => parseHiveValue(unescapeName(name.slice(name.indexOf('=') + 1)))),
  }
}

/**
 * Assigns each of `objects` the values of its `key=value` directories below `root`, and infers the keys' types. Throws
 * if their keys differ.
 */
export function partitionByPath(objects: StoredObject[], root: string): Pick<Listing, 'files' | 'partitionKeys'> {
  const valuesByDirectory = new Map<string, (string | null)[]>()
  const formatKeys = (keys: string[]): string => (keys.length === 0 ? 'no keys' : keys.join('/').toLowerCase())
  let first: { location: string; keys: string[] } | undefined
  const parseValues = (location: string): (string | null)[] => {
    const { keys, values } = parsePartitionPath(getParentLocation(location).slice(root.length))
    first ??= { location, keys }
    if (formatKeys(keys) !== formatKeys(first.keys)) {
      throw new RejectedError(
        'INVALID_PARTITION',
        `The partition directories have different keys: ${first.location} has ${formatKeys(first.keys)}, but ${location} has ${formatKeys(keys)}.`,
        { file: location, fix: 'Select one table with a subdirectory or a glob.' },
      )
    }
    if (new Set(keys.map((key) => key.toLowerCase())).size < keys.length) {
      throw new RejectedError('INVALID_PARTITION', `A partition key occurs twice in ${location}.`, {
        file: location,
        fix: 'Use a subdirectory as the source.',
      })
    }
    valuesByDirectory.set(getParentLocation(location), values)
    return values
  }
  const files = objects.map(
    ({ location, size, version }): SourceFile => ({
      location,
      size,
      version,
      partition: valuesByDirectory.get(getParentLocation(location)) ?? parseValues(location),
    }),
  )
  const partitionKeys = first?.keys.map((name, index): PartitionKey => {
    const type = inferPartitionType(Array.from(valuesByDirectory.values(), (values) => values[index]))
    return type ? { name, type, typeOrigin: 'values' } : { name }
  })
  return { files, partitionKeys: partitionKeys ?? [] }
}
