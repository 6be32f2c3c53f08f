import { type Arena, asDataView } from './arena.js'
import type { DictionaryValues, DirectValues } from './column.js'
import { takeDirect } from './take.js'

/** Dictionary encoding is aborted if nearly all of the first `SAMPLE_SIZE` values are distinct. */
const SAMPLE_SIZE = 1024
const TOO_MANY_DISTINCT = -1

// The last word of a value overlaps the one before, since a loop over the remaining bytes would be mispredicted.

function hashBytes(view: DataView, start: number, end: number): number {
  let hash = end - start
  if (hash < 4) for (let offset = start; offset < end; offset++) hash = (hash << 8) | view.getUint8(offset)
  else {
    for (let offset = start; offset < end - 4; offset += 4)
      hash = Math.imul(hash ^ view.getInt32(offset, true), 0x9e3779b1) ^ (hash >>> 15)
    hash = Math.imul(hash ^ view.getInt32(end - 4, true), 0x9e3779b1) ^ (hash >>> 15)
  }
  return Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
}

function areBytesEqual(view: DataView, a: number, b: number, length: number): boolean {
  // Below four bytes, the hash is one-to-one.
  if (length < 4) return hashBytes(view, a, a + length) === hashBytes(view, b, b + length)
  for (let offset = 0; offset < length - 4; offset += 4)
    if (view.getInt32(a + offset, true) !== view.getInt32(b + offset, true)) return false
  return view.getInt32(a + length - 4, true) === view.getInt32(b + length - 4, true)
}

/** Fills `ids` in order of first use, and returns the number of distinct values or `TOO_MANY_DISTINCT`. */
function assignIds(
  view: DataView,
  offsets: Int32Array,
  width: number,
  table: Int32Array,
  ids: Int32Array,
  firstIndexes: Int32Array,
): number {
  const mask = table.length - 1
  const shift = Math.clz32(mask)
  const sampleEnd = firstIndexes.length < ids.length ? SAMPLE_SIZE : -1
  let distinctCount = 0
  for (let i = 0, end = ids.length; i < end; i++) {
    if (i === sampleEnd && distinctCount > SAMPLE_SIZE * 0.9) return TOO_MANY_DISTINCT
    const start = width ? i * width : offsets[i]
    const length = width || offsets[i + 1] - start
    let slot = hashBytes(view, start, start + length) >>> shift
    for (; table[slot] !== 0; slot = (slot + 1) & mask) {
      const other = firstIndexes[table[slot] - 1]
      // Byte arrays begin with their length, so one of another length differs in its first word.
      if (areBytesEqual(view, start, width ? other * width : offsets[other], length)) break
    }
    if (table[slot] === 0) {
      if (distinctCount === firstIndexes.length) return TOO_MANY_DISTINCT
      firstIndexes[distinctCount] = i
      table[slot] = ++distinctCount
    }
    ids[i] = table[slot] - 1
  }
  return distinctCount
}

/**
 * Dictionary-encodes `values` by their bytes. Returns undefined if more than `maxDistinct` are, or are likely to be,
 * distinct.
 */
export function buildDictionary(values: DirectValues, maxDistinct: number, arena: Arena): DictionaryValues | undefined {
  const { count } = values
  const [ids, firstIndexes] = [arena.allocateInts(count), arena.allocateInts(maxDistinct)]
  const arenaOffset = arena.used
  const table = arena.allocateInts(2 ** (33 - Math.clz32(Math.max(maxDistinct, 1)))).fill(0)
  const [offsets, width] = values.kind === 'fixed' ? [ids, values.width] : [values.offsets, 0]
  const distinctCount = assignIds(asDataView(values.bytes), offsets, width, table, ids, firstIndexes)
  arena.used = arenaOffset
  if (distinctCount === TOO_MANY_DISTINCT) return undefined
  return {
    kind: 'dictionary',
    count,
    ids,
    dictionary: takeDirect(values, firstIndexes.subarray(0, distinctCount), arena),
  }
}

/** One more than the new id of each old one. All zero between calls, so that a call costs nothing per unused entry. */
let idRemapTable = new Int32Array(0)

function remapIds(oldIds: Int32Array, remapTable: Int32Array, ids: Int32Array, used: Int32Array): number {
  let distinctCount = 0
  for (let i = 0, end = oldIds.length; i < end; i++) {
    const id = oldIds[i]
    // Branchless, since whether an id is new is unpredictable in a large dictionary.
    const isNew = (remapTable[id] - 1) >>> 31
    used[distinctCount] = id
    distinctCount += isNew
    const newIdPlusOne = remapTable[id] | (distinctCount & -isNew)
    remapTable[id] = newIdPlusOne
    ids[i] = newIdPlusOne - 1
  }
  return distinctCount
}

function clearRemapTable(remapTable: Int32Array, used: Int32Array): void {
  for (let i = 0, end = used.length; i < end; i++) remapTable[used[i]] = 0
}

/** Returns the ids of the dictionary entries in use (`used`), and the values as indexes into them (`ids`). */
function findUsedEntries(
  { count, ids: oldIds, dictionary }: DictionaryValues,
  arena: Arena,
): { ids: Int32Array; used: Int32Array } {
  if (idRemapTable.length < dictionary.count) idRemapTable = new Int32Array(dictionary.count)
  const ids = arena.allocateInts(count)
  const usedIdBuffer = arena.allocateInts(Math.min(count, dictionary.count) + 1)
  const used = usedIdBuffer.subarray(0, remapIds(oldIds, idRemapTable, ids, usedIdBuffer))
  clearRemapTable(idRemapTable, used)
  return { ids, used }
}

/** Drops the dictionary entries that no value uses, or the dictionary itself if more than `maxDistinct` are used. */
export function compactDictionary(
  values: DictionaryValues,
  maxDistinct: number,
  arena: Arena,
): DictionaryValues | DirectValues {
  const { count, dictionary } = values
  if (dictionary.count === 1 && count > 0 && maxDistinct > 0) return values
  const { ids, used } = findUsedEntries(values, arena)
  if (used.length > maxDistinct) return takeDirect(dictionary, values.ids, arena)
  return { kind: 'dictionary', count, ids, dictionary: takeDirect(dictionary, used, arena) }
}
