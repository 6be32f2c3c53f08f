import { sumBy } from '../common/collections.js'
import { type Arena, HeapScope, heap } from './arena.js'
import type { Column, DictionaryValues, DirectValues, Values } from './column.js'
import { buildDictionary } from './dictionary.js'
import { copyWithShift, takeInts } from './kernels.js'
import { toDirectValues, validateByteLength } from './take.js'
import { computePlainBytes, hasLongDictionaryEntries } from './value-sizes.js'

/** Returns the PLAIN form of `values`, excluding other bytes of their buffer. */
export function getPlainBytes(values: DirectValues): Uint8Array {
  return values.kind === 'fixed' ? values.bytes : values.bytes.subarray(values.offsets[0], values.offsets[values.count])
}

function concatDirect(parts: DirectValues[], arena: Arena): DirectValues {
  const count = sumBy(parts, (part) => part.count)
  const plainParts = parts.map(getPlainBytes)
  const bytes = arena.allocateBytes(validateByteLength(sumBy(plainParts, (plainPart) => plainPart.length)))
  const [first] = parts
  const offsets = arena.allocateInts(first.kind === 'variable' ? count + 1 : 0)
  let [valueOffset, byteOffset] = [0, 0]
  parts.forEach((part, index) => {
    bytes.set(plainParts[index], byteOffset)
    if (part.kind === 'variable')
      copyWithShift(part.offsets, part.count + 1, byteOffset - part.offsets[0], offsets, valueOffset)
    valueOffset += part.count
    byteOffset += plainParts[index].length
  })
  return first.kind === 'fixed'
    ? { kind: 'fixed', count, width: first.width, bytes }
    : { kind: 'variable', count, offsets, bytes }
}

/** Merges the dictionaries, which costs a hash per entry and none per value. */
function concatDictionaries(parts: DictionaryValues[], arena: Arena): DictionaryValues {
  const starts = new Map<DirectValues, number>()
  let entryCount = 0
  for (const { dictionary } of parts) {
    if (starts.has(dictionary)) continue
    starts.set(dictionary, entryCount)
    entryCount += dictionary.count
  }
  const merged =
    starts.size > 1 ? buildDictionary(concatDirect([...starts.keys()], arena), entryCount, arena) : undefined
  const ids = arena.allocateInts(sumBy(parts, (part) => part.count))
  let offset = 0
  for (const part of parts) {
    if (merged) takeInts(merged.ids.subarray(starts.get(part.dictionary)), part.ids, ids, offset)
    else ids.set(part.ids, offset)
    offset += part.count
  }
  return { kind: 'dictionary', count: ids.length, ids, dictionary: merged?.dictionary ?? parts[0].dictionary }
}

function toDictionary(values: Values): DictionaryValues {
  if (values.kind === 'dictionary') return values
  const ids = new Int32Array(values.count).map((_, index) => index)
  return { kind: 'dictionary', count: values.count, ids, dictionary: values }
}

/** Returns whether `parts` would more than double in size without their dictionaries. */
function isExpansionLarge(parts: Values[]): boolean {
  if (!parts.some(hasLongDictionaryEntries)) return false
  const stored = new Set(parts.map((part) => (part.kind === 'dictionary' ? part.dictionary : part)))
  return sumBy(parts, computePlainBytes) > 2 * sumBy([...stored], computePlainBytes)
}

function concatValues(allParts: Values[], arena: Arena): Values {
  const parts = allParts.filter((part) => part.count > 0)
  if (parts.length > 0 && parts.every((part) => part.kind === 'dictionary')) {
    const dictionaries = [...new Set(parts.map((part) => part.dictionary))]
    const hasRepeats = sumBy(parts, (part) => part.count) >= 2 * sumBy(dictionaries, (dictionary) => dictionary.count)
    if (dictionaries.length === 1 || hasRepeats) return concatDictionaries(parts, arena)
  }
  if (isExpansionLarge(parts)) return concatDictionaries(parts.map(toDictionary), arena)
  const memory = new HeapScope()
  const joined = concatDirect(
    (parts.length > 0 ? parts : [allParts[0]]).map((part) => toDirectValues(part, memory)),
    arena,
  )
  memory.free()
  return joined
}

function concatLevels(
  parts: Column[],
  getLevels: (part: Column) => Uint8Array | number,
  arena: Arena,
): Uint8Array | number {
  const first = getLevels(parts[0])
  if (typeof first === 'number' && parts.every((part) => getLevels(part) === first)) return first
  const joined = arena.allocateBytes(sumBy(parts, (part) => part.entryCount))
  let offset = 0
  for (const part of parts) {
    const levels = getLevels(part)
    if (typeof levels === 'number') joined.fill(levels, offset, offset + part.entryCount)
    else joined.set(levels, offset)
    offset += part.entryCount
  }
  return joined
}

/** Concatenates `parts`, one or more columns of the same leaf. The result shares at most a dictionary with them. */
export function concatColumns(parts: Column[], arena: Arena = heap): Column {
  const rep = concatLevels(parts, (part) => part.rep ?? 0, arena)
  return {
    rowCount: sumBy(parts, (part) => part.rowCount),
    entryCount: sumBy(parts, (part) => part.entryCount),
    rep: typeof rep === 'number' ? undefined : rep,
    def: concatLevels(parts, (part) => part.def, arena),
    values: concatValues(
      parts.map((part) => part.values),
      arena,
    ),
  }
}
