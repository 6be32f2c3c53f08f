import { asDataView } from './arena.js'
import type { Column, Values } from './column.js'

/** Below this length, creating a view costs more than counting by words saves. */
const MIN_WORD_COUNTED_LEVELS = 256

/** Counts the bytes of `words` that equal those of `pattern`. */
function countEqualBytes(words: DataView, pattern: number, end: number): number {
  let count = 0
  for (let offset = 0; offset < end; offset += 4) {
    const difference = words.getInt32(offset, true) ^ pattern
    const zeroBits = ~(((difference & 0x7f7f7f7f) + 0x7f7f7f7f) | difference) & 0x80808080
    count += Math.imul(zeroBits >>> 7, 0x01010101) >>> 24
  }
  return count
}

/** Counts the items of `levels[from..to]` that equal `level`. */
export function countLevel(levels: Uint8Array | number, level: number, from: number, to: number): number {
  if (typeof levels === 'number') return levels === level ? to - from : 0
  const wordBytes = to - from < MIN_WORD_COUNTED_LEVELS ? 0 : (to - from) & ~3
  let count = wordBytes && countEqualBytes(asDataView(levels.subarray(from)), Math.imul(level, 0x01010101), wordBytes)
  // Branchless, since the positions of nulls are unpredictable.
  for (let i = from + wordBytes; i < to; i++) count += ((levels[i] ^ level) - 1) >>> 31
  return count
}

/** A position between two entries of a column. */
export interface Cursor {
  row: number
  entry: number
  value: number
}

export const START_CURSOR: Cursor = { row: 0, entry: 0, value: 0 }

/** Returns the position `rowCount` rows after `from`, or the end of `column`. */
export function advanceCursor(column: Column, maxDef: number, from: Cursor, rowCount: number): Cursor {
  const { rep, entryCount } = column
  const row = from.row + rowCount
  if (row >= column.rowCount) return { row: column.rowCount, entry: entryCount, value: column.values.count }
  let entry = row
  if (rep) {
    entry = from.entry
    let startedRowCount = 0
    // No row is shorter than one entry, so this many entries cannot pass the last row.
    for (let step = rowCount; step >= MIN_WORD_COUNTED_LEVELS; step = rowCount - startedRowCount) {
      startedRowCount += countLevel(rep, 0, entry, entry + step)
      entry += step
    }
    for (; startedRowCount <= rowCount; entry++) startedRowCount += (rep[entry] - 1) >>> 31
    entry--
  }
  return { row, entry, value: from.value + countLevel(column.def, maxDef, from.entry, entry) }
}

export function sliceValues(values: Values, from: number, to: number): Values {
  const count = to - from
  if (values.kind === 'dictionary')
    return { kind: 'dictionary', count, ids: values.ids.subarray(from, to), dictionary: values.dictionary }
  if (values.kind === 'variable')
    return { kind: 'variable', count, offsets: values.offsets.subarray(from, to + 1), bytes: values.bytes }
  const { width } = values
  return { kind: 'fixed', count, width, bytes: values.bytes.subarray(from * width, to * width) }
}

/** Returns the entries between `from` and `to`, without copying. Fixed-width values are aligned to their width only. */
export function sliceColumn(column: Column, from: Cursor, to: Cursor): Column {
  if (from.entry === 0 && to.entry === column.entryCount) return column
  return {
    rowCount: to.row - from.row,
    entryCount: to.entry - from.entry,
    rep: column.rep?.subarray(from.entry, to.entry),
    def: typeof column.def === 'number' ? column.def : column.def.subarray(from.entry, to.entry),
    values: sliceValues(column.values, from.value, to.value),
  }
}

export function findRowOfEntry({ rep }: Column, entry: number): number {
  return countLevel(rep ?? 0, 0, 0, entry + 1) - 1
}

/** Returns the index of the first entry of `column` whose definition level is at least `level`, or -1. */
export function findEntryAtLevel({ def, entryCount }: Column, level: number): number {
  if (typeof def !== 'number') return def.findIndex((entryLevel) => entryLevel >= level)
  return entryCount > 0 && def >= level ? 0 : -1
}
