import type { DirectValues, Values } from './column.js'

/** The ids of a dictionary without longer entries expand by a small factor, so their exact size is not computed. */
export const SHORT_VALUE_BYTES = 64

const maxLengths = new WeakMap<DirectValues, number>()

/** Returns the length of the longest entry of `dictionary`. */
function getMaxValueBytes(dictionary: DirectValues): number {
  if (dictionary.kind === 'fixed') return dictionary.width
  let maxLength = maxLengths.get(dictionary)
  if (maxLength !== undefined) return maxLength
  const { offsets, count } = dictionary
  maxLength = 0
  for (let index = 0; index < count; index++) maxLength = Math.max(maxLength, offsets[index + 1] - offsets[index])
  maxLengths.set(dictionary, maxLength)
  return maxLength
}

/** Returns the size of `values` in their PLAIN form, that is, without a dictionary. */
export function computePlainBytes(values: Values): number {
  const direct = values.kind === 'dictionary' ? values.dictionary : values
  if (direct.kind === 'fixed') return values.count * direct.width
  const { offsets } = direct
  if (values.kind !== 'dictionary') return offsets[values.count] - offsets[0]
  const { ids } = values
  let sizeBytes = 0
  for (let index = 0; index < ids.length; index++) sizeBytes += offsets[ids[index] + 1] - offsets[ids[index]]
  return sizeBytes
}

/** Returns whether `values` are ids that may grow many times over when their dictionary is expanded. */
export function hasLongDictionaryEntries(values: Values): boolean {
  return values.kind === 'dictionary' && getMaxValueBytes(values.dictionary) > SHORT_VALUE_BYTES
}
