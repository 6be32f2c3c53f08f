import type { Column } from './column.js'
import { getPlainBytes } from './concat.js'
import { computePlainBytes, hasLongDictionaryEntries } from './value-sizes.js'

/** Estimates the memory that a column takes, or will take once a dictionary of long values is expanded. */
export function estimateColumnBytes({ entryCount, values }: Column): number {
  const direct = values.kind === 'dictionary' ? values.dictionary : values
  const expandedBytes = hasLongDictionaryEntries(values) ? computePlainBytes(values) : 0
  return 2 * entryCount + 4 * values.count + Math.max(getPlainBytes(direct).length, expandedBytes)
}
