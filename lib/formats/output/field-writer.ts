// Converts a block of rows to text one field at a time, so that each loop handles one type and one leaf. The text of a
// field in one slot is a cell: a range of the shared buffer. A struct or list joins the cells of its children.
import { createTextConstant, type TextBuffer, type TextConstant } from '../../common/text-buffer.js'
import type { Arena } from '../../parquet/arena.js'
import type { Column } from '../../parquet/column.js'
import type { Nesting } from '../../parquet/nesting.js'
import type { Leaf } from '../../parquet/schema.js'
import { type ScalarWriter, selectScalarWriter } from './scalar-text.js'
import { computeSlotLayout, getItemSlots, type SlotLayout, type Slots } from './slot-layout.js'
import type { ValueReader } from './value-reader.js'

const NO_INTS = new Int32Array(0)

/** The text around a field's value. */
export interface FieldSyntax {
  /** Precedes the value, null or not. */
  prefix?: string
  nullText?: string
  /** These enclose a value that is not null. */
  open?: string
  close?: string
  /** Separates the items of a list or map. */
  separator?: string
  /** Edits a value that is not null, from `start` to the end of `buffer`. */
  finish?: (buffer: TextBuffer, start: number) => void
}

/** Appends the value at `index` of its column. */
export type ValueWriter = (index: number) => void

/** The buffer that writers append to, and the current block of rows. */
export interface TextTarget {
  buffer: TextBuffer
  /** By leaf index. */
  columns: Column[]
  readers: ValueReader[]
  /** Is reset for each block. */
  arena: Arena
}

/** The cell of slot `i` starts at `ranges[first + i * stride]`, and the next element is its end. */
interface Cells {
  ranges: Int32Array
  first: number
  stride: number
}

/** The parts of a `FieldSyntax` that are applied to each cell. */
interface CellSyntax {
  prefixLength: number
  /** These two start with the prefix. */
  nullText: TextConstant
  open: TextConstant
  close: TextConstant
  separator: TextConstant
  finish: FieldSyntax['finish']
}

/** Appends the cells of a field, of which `layout` marks those that are not null. */
type WriteCells = (syntax: CellSyntax, layout: SlotLayout, slots: Slots, cells: Cells) => void

/** Converts one field from levels and bytes to text, without decoding its values. */
export class FieldWriter {
  private readonly syntax: CellSyntax

  private constructor(
    private readonly target: TextTarget,
    private readonly nesting: Nesting | undefined,
    { prefix = '', nullText = '', open = '', close = '', separator = '', finish }: FieldSyntax,
    private readonly writeCells: WriteCells,
  ) {
    this.syntax = {
      prefixLength: Buffer.byteLength(prefix),
      nullText: createTextConstant(prefix + nullText),
      open: createTextConstant(prefix + open),
      close: createTextConstant(close),
      separator: createTextConstant(separator),
      finish,
    }
  }

  /** Returns a writer of each of `fields` in turn. Without `nesting` it is never null, as a row or a map entry. */
  static createStruct(
    target: TextTarget,
    nesting: Nesting | undefined,
    syntax: FieldSyntax,
    fields: FieldWriter[],
  ): FieldWriter {
    return new FieldWriter(target, nesting, syntax, (cellSyntax, { present }, slots, cells) => {
      const offsets = target.arena.allocateInts(present.length + 1)
      const itemCount = fillStructOffsets(present, fields.length, offsets)
      const ranges = target.arena.allocateInts(2 * itemCount)
      const fieldSlots = { def: nesting?.def ?? slots.def, rep: slots.rep }
      if (itemCount > 0) {
        for (const [index, field] of fields.entries())
          field.writeSlots(itemCount / fields.length, fieldSlots, {
            ranges,
            first: 2 * index,
            stride: 2 * fields.length,
          })
      }
      joinCells(target.buffer, cellSyntax, present, offsets, ranges, cells)
    })
  }

  /** Returns a writer of the list or map `nesting`. */
  static createList(target: TextTarget, nesting: Nesting, syntax: FieldSyntax, item: FieldWriter): FieldWriter {
    return new FieldWriter(target, nesting, syntax, (cellSyntax, { present, offsets }, _, cells) => {
      const ranges = item.write(offsets[present.length], getItemSlots(nesting))
      joinCells(target.buffer, cellSyntax, present, offsets, ranges, cells)
    })
  }

  /**
   * Returns a writer of the text that `formatScalar` gives, or with `escapesJson` of a JSON string's content. It calls
   * `writeOther` for rare types and values, such as NaN or a year before 1, and without `leaf` for every value.
   */
  static createLeaf(
    target: TextTarget,
    nesting: Nesting,
    syntax: FieldSyntax & { escapesJson?: boolean },
    writeOther: ValueWriter,
    leaf?: Leaf,
  ): FieldWriter {
    const writeScalar = leaf && selectScalarWriter(leaf, syntax.escapesJson)
    const reader = target.readers[nesting.firstLeaf]
    return new FieldWriter(target, nesting, syntax, (cellSyntax, { present }, _, cells) => {
      const { values } = reader
      const isCached = values.kind === 'dictionary' && values.dictionary.count < values.count
      const cache = isCached ? target.arena.allocateInts(values.dictionary.count).fill(-1) : NO_INTS
      const ids = isCached ? values.ids : undefined
      writeLeafCells(target.buffer, cellSyntax, present, reader, writeScalar, writeOther, ids, cache, cells)
    })
  }

  /**
   * Appends the field's text in each of its `slotCount` slots of the block. Returns the start and end of each cell. The
   * cells of a struct without a nesting are consecutive, and end the buffer.
   */
  write(slotCount: number, slots: Slots): Int32Array {
    const ranges = this.target.arena.allocateInts(2 * slotCount)
    if (slotCount > 0) this.writeSlots(slotCount, slots, { ranges, first: 0, stride: 2 })
    return ranges
  }

  private writeSlots(slotCount: number, slots: Slots, cells: Cells): void {
    const { nesting } = this
    const { columns, arena } = this.target
    // A field without leaves is always null.
    const layout =
      nesting && nesting.firstLeaf < nesting.endLeaf
        ? computeSlotLayout(columns[nesting.firstLeaf], nesting, slots, arena)
        : {
            present: arena.allocateBytes(slotCount).fill(+!nesting),
            offsets: arena.allocateInts(slotCount + 1).fill(0),
          }
    this.writeCells(this.syntax, layout, slots, cells)
  }
}

/** Fills `offsets` with the index of each slot's first field among those of all slots, and returns their number. */
function fillStructOffsets(present: Uint8Array, fieldCount: number, offsets: Int32Array): number {
  let itemCount = 0
  offsets[0] = 0
  for (let slot = 0; slot < present.length; slot++) {
    itemCount += present[slot] * fieldCount
    offsets[slot + 1] = itemCount
  }
  return itemCount
}

/** Writes a cell for each slot, of the items of `itemRanges` that `offsets` assigns to it. */
function joinCells(
  buffer: TextBuffer,
  { prefixLength, nullText, open, close, separator, finish }: CellSyntax,
  present: Uint8Array,
  offsets: Int32Array,
  itemRanges: Int32Array,
  { ranges, first, stride }: Cells,
): void {
  const nullStart = buffer.length
  buffer.writeConstant(nullText)
  for (let slot = 0, position = first; slot < present.length; slot++, position += stride) {
    if (present[slot] === 0) {
      ranges[position] = nullStart
      ranges[position + 1] = nullStart + nullText.length
      continue
    }
    const start = buffer.length
    buffer.writeConstant(open)
    buffer.writeRanges(itemRanges, offsets[slot], offsets[slot + 1], separator)
    buffer.writeConstant(close)
    if (finish !== undefined) finish(buffer, start + prefixLength)
    ranges[position] = start
    ranges[position + 1] = buffer.length
  }
}

/** Writes a cell for each slot of a leaf. With `ids`, equal values share one cell, whose position is in `cache`. */
function writeLeafCells(
  buffer: TextBuffer,
  { prefixLength, nullText, open, close, finish }: CellSyntax,
  present: Uint8Array,
  reader: ValueReader,
  writeScalar: ScalarWriter | undefined,
  writeOther: ValueWriter,
  ids: Int32Array | undefined,
  cache: Int32Array,
  { ranges, first, stride }: Cells,
): void {
  const nullStart = buffer.length
  buffer.writeConstant(nullText)
  for (let slot = 0, index = -1, position = first; slot < present.length; slot++, position += stride) {
    if (present[slot] === 0) {
      ranges[position] = nullStart
      ranges[position + 1] = nullStart + nullText.length
      continue
    }
    index++
    if (ids !== undefined) {
      const cached = cache[ids[index]]
      if (cached >= 0) {
        ranges[position] = ranges[cached]
        ranges[position + 1] = ranges[cached + 1]
        continue
      }
      cache[ids[index]] = position
    }
    const start = buffer.length
    buffer.writeConstant(open)
    if (writeScalar === undefined || !writeScalar(buffer, reader.view, reader.seek(index), reader.end))
      writeOther(index)
    if (close.length > 0) buffer.writeConstant(close)
    if (finish !== undefined) finish(buffer, start + prefixLength)
    ranges[position] = start
    ranges[position + 1] = buffer.length
  }
}
