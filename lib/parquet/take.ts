import { RejectedError } from '../common/errors.js'
import { buildMessage, referToOption } from '../common/message.js'
import { type Arena, asInt32Array, heap } from './arena.js'
import type { Column, DirectValues, FixedValues, Values, VariableValues } from './column.js'
import { BLOCK_BYTES, copySpans, layOutSpans, takeBytes, takeInts, takePairs, takeWords } from './kernels.js'

export function validateByteLength(length: number): number {
  if (length < 2 ** 31) return length
  throw new RejectedError('LIMIT_EXCEEDED', `One column of a batch has ${length} bytes, expected less than 2 GiB.`, {
    fix: buildMessage`Lower ${referToOption('rowGroupRows')} or ${referToOption('memoryBytes')}.`,
  })
}

function takeFixed({ width, bytes: source }: FixedValues, indexes: Int32Array, arena: Arena): FixedValues {
  const bytes = arena.allocateBytes(validateByteLength(indexes.length * width))
  if (width === 4) takeInts(asInt32Array(source), indexes, asInt32Array(bytes))
  else if (width === 8) takePairs(asInt32Array(source), indexes, asInt32Array(bytes))
  else if (width % 4 === 0) takeWords(asInt32Array(source), indexes, width >> 2, asInt32Array(bytes))
  else takeBytes(source, indexes, width, bytes)
  return { kind: 'fixed', count: indexes.length, width, bytes }
}

function takeVariable(values: VariableValues, indexes: Int32Array, arena: Arena): VariableValues {
  const count = indexes.length
  const offsets = arena.allocateInts(count + 1)
  const starts = arena.allocateInts(count)
  offsets[count] = validateByteLength(layOutSpans(values.offsets, indexes, starts, offsets))
  const length = offsets[count]
  const bytes = arena.allocateBytes(length + BLOCK_BYTES)
  copySpans(values.bytes, bytes, { reads: starts, writes: offsets, bounds: offsets })
  return { kind: 'variable', count, offsets, bytes: bytes.subarray(0, length) }
}

export function takeDirect(values: DirectValues, indexes: Int32Array, arena: Arena = heap): DirectValues {
  return values.kind === 'fixed' ? takeFixed(values, indexes, arena) : takeVariable(values, indexes, arena)
}

function takeValues(values: Values, indexes: Int32Array, arena: Arena = heap): Values {
  if (values.kind !== 'dictionary') return takeDirect(values, indexes, arena)
  const ids = arena.allocateInts(indexes.length)
  if (values.dictionary.count === 1) ids.fill(0)
  else takeInts(values.ids, indexes, ids)
  return { kind: 'dictionary', count: ids.length, ids, dictionary: values.dictionary }
}

/** Returns `values` with their dictionary expanded. */
export function toDirectValues(values: Values, arena: Arena = heap): DirectValues {
  return values.kind === 'dictionary' ? takeDirect(values.dictionary, values.ids, arena) : values
}

/** Fills `slots` with each entry's value index or, for a null, the complement of its definition level. */
function fillSlots(def: Uint8Array, maxDef: number, slots: Int32Array): Int32Array {
  for (let i = 0, value = 0, count = def.length; i < count; i++) {
    const isNull = (def[i] - maxDef) >> 31
    slots[i] = (~def[i] & isNull) | (value & ~isNull)
    value += isNull + 1
  }
  return slots
}

function takeSlots(
  slots: Int32Array,
  entries: Int32Array,
  maxDef: number,
  def: Uint8Array,
  indexes: Int32Array,
): number {
  let count = 0
  for (let i = 0, entryCount = entries.length; i < entryCount; i++) {
    const slot = slots[entries[i]]
    const isNull = slot >> 31
    def[i] = (~slot & isNull) | (maxDef & ~isNull)
    indexes[count] = slot
    count += isNull + 1
  }
  return count
}

function fillRowStarts(rep: Uint8Array, starts: Int32Array): Int32Array {
  for (let entry = 0, row = 0, count = rep.length; entry <= count; entry++) {
    starts[row] = entry
    if (entry < count) row += (rep[entry] - 1) >>> 31
  }
  return starts
}

/** Sets `deltas`, initially zero, at the first entry of each row to the change in its source offset. */
function writeEntryDeltas(starts: Int32Array, offsets: Int32Array, deltas: Int32Array): void {
  for (let i = 0, shift = 0, count = starts.length; i < count; i++) {
    deltas[offsets[i]] = starts[i] - offsets[i] - shift
    shift = starts[i] - offsets[i]
  }
}

/** Converts the deltas in `entries` to entry indexes. This avoids a loop per row, whose length is unpredictable. */
function accumulateEntryDeltas(entries: Int32Array, sourceRep: Uint8Array, rep: Uint8Array): void {
  for (let i = 0, entry = -1, count = entries.length; i < count; i++) {
    entry += entries[i] + 1
    entries[i] = entry
    rep[i] = sourceRep[entry]
  }
}

/** The entries of some rows of a repeated leaf, and their repetition levels. */
type Entries = { rep: Uint8Array | undefined; entries: Int32Array }

/** Copies rows of a column by index, in any order and any number of times. */
export class RowPicker {
  private readonly rowStarts: Int32Array | undefined
  private readonly slots: Int32Array | undefined

  constructor(
    private readonly column: Column,
    private readonly maxDef: number,
    arena: Arena = heap,
  ) {
    const { rep, def, rowCount, entryCount, values } = column
    if (rep && entryCount > rowCount) this.rowStarts = fillRowStarts(rep, arena.allocateInts(rowCount + 1))
    if (typeof def !== 'number' && values.count < entryCount)
      this.slots = fillSlots(def, maxDef, arena.allocateInts(entryCount))
  }

  take(rowIndexes: Int32Array, arena: Arena = heap): Column {
    const { column, maxDef, slots } = this
    const { rep, entries } = this.findEntries(rowIndexes, arena)
    let def: Column['def'] = typeof column.def === 'number' ? column.def : maxDef
    let indexes = def === maxDef ? entries : entries.subarray(0, 0)
    if (slots) {
      def = arena.allocateBytes(entries.length)
      indexes = arena.allocateInts(entries.length)
      indexes = indexes.subarray(0, takeSlots(slots, entries, maxDef, def, indexes))
    }
    return {
      rowCount: rowIndexes.length,
      entryCount: entries.length,
      rep,
      def,
      values: takeValues(column.values, indexes, arena),
    }
  }

  private findEntries(rowIndexes: Int32Array, arena: Arena): Entries {
    if (!this.rowStarts || !this.column.rep) return { rep: undefined, entries: rowIndexes }
    const [starts, offsets] = [arena.allocateInts(rowIndexes.length), arena.allocateInts(rowIndexes.length)]
    const entryCount = layOutSpans(this.rowStarts, rowIndexes, starts, offsets)
    const entries = arena.allocateInts(entryCount).fill(0)
    const rep = arena.allocateBytes(entryCount)
    writeEntryDeltas(starts, offsets, entries)
    accumulateEntryDeltas(entries, this.column.rep, rep)
    return { rep, entries }
  }
}

export function takeRows(
  column: Column,
  rowIndexes: Int32Array,
  leaf: { maxDef: number },
  arena: Arena = heap,
): Column {
  return new RowPicker(column, leaf.maxDef, arena).take(rowIndexes, arena)
}
