import { type Data, type DataType, makeData } from 'apache-arrow'
import { copyBytes } from '../../common/bytes.js'
import { RejectedError } from '../../common/errors.js'
import { type Arena, asDataView } from '../../parquet/arena.js'
import type { FixedValues, Values } from '../../parquet/column.js'
import type { Nesting } from '../../parquet/nesting.js'
import { toDirectValues, validateByteLength } from '../../parquet/take.js'
import { computePlainBytes } from '../../parquet/value-sizes.js'
import type { RowBatch } from '../../scan/row-stream.js'
import { computeSlotLayout, getItemSlots, ROW_SLOTS, type Slots } from './slot-layout.js'
import { ValueReader } from './value-reader.js'

/** From this length, memmove is faster than a loop of word copies. */
const MIN_MEMMOVE_BYTES = 320

/** Sets a bit of the zeroed `bits` for each of `flags` that is 1, and returns their number. */
function fillBits(flags: Uint8Array, bits: Uint8Array): number {
  let count = 0
  for (let index = 0; index < flags.length; index++) {
    bits[index >> 3] |= flags[index] << (index & 7)
    count += flags[index]
  }
  return count
}

function packBits(flags: Uint8Array, arena: Arena): { bits: Uint8Array; zeroCount: number } {
  const bits = arena.allocateBytes(Math.ceil(flags.length / 64) * 8).fill(0)
  return { bits, zeroCount: flags.length - fillBits(flags, bits) }
}

/** Returns the field `nesting` as Arrow data, built in `arena` from the levels and bytes of `batch`. */
export function buildArrowData(nesting: Nesting, type: DataType, batch: RowBatch, slots: Slots, arena: Arena): Data {
  const { field, children } = nesting
  if (field.type.kind === 'struct' && nesting.firstLeaf === nesting.endLeaf) {
    if (slots !== ROW_SLOTS) {
      throw new RejectedError('UNSUPPORTED_TYPE', `Arrow cannot represent ${field.name}, an empty struct in a list.`, {
        column: field.name,
      })
    }
    return makeData({ type, length: batch.rowCount, children: [] } as never)
  }
  const column = batch.columns[nesting.firstLeaf]
  const { present, offsets } = computeSlotLayout(column, nesting, slots, arena)
  const { length } = present
  const validity = !field.required && present.includes(0) ? packBits(present, arena) : undefined
  const nulls = { nullBitmap: validity?.bits, nullCount: validity?.zeroCount ?? 0 }
  const buildData = (buffers: object): Data => makeData({ type, length, ...nulls, ...buffers } as never)
  const buildChildren = (parent: DataType, childSlots: Slots): Data[] =>
    children.map((child, index) => buildArrowData(child, parent.children[index].type, batch, childSlots, arena))
  const itemSlots = getItemSlots(nesting)

  if (field.type.kind === 'struct') return buildData({ children: buildChildren(type, slots) })
  if (field.type.kind === 'list') return buildData({ valueOffsets: offsets, child: buildChildren(type, itemSlots)[0] })
  if (field.type.kind === 'map') {
    const pair = type.children[0].type
    const pairs = { type: pair, length: offsets[length], nullCount: 0, children: buildChildren(pair, itemSlots) }
    return buildData({ valueOffsets: offsets, child: makeData(pairs as never) })
  }
  return buildData(buildValueBuffers(column.values, nesting, type, present, arena))
}

function buildValueBuffers(
  stored: Values,
  { field }: Nesting,
  type: DataType,
  present: Uint8Array,
  arena: Arena,
): object {
  if ((stored.kind === 'dictionary' ? stored.dictionary : stored).kind === 'variable')
    return buildVariableBuffers(stored, present, arena)
  const values = toDirectValues(stored, arena) as FixedValues
  const slots = expandToSlots(
    field.type.kind === 'decimal' ? toDecimal128(values, field.type.precision) : values,
    present,
    arena,
  )
  if (field.type.kind === 'boolean') return { data: packBits(slots, arena).bits }
  return { data: new type.ArrayType(slots.buffer, slots.byteOffset, slots.length / type.ArrayType.BYTES_PER_ELEMENT) }
}

function copyToPresentSlots(source: DataView, width: number, present: Uint8Array, target: DataView): void {
  for (let slot = 0, offset = 0; slot < present.length; slot++) {
    if (present[slot] === 0) continue
    copyBytes(source, offset, offset + width, target, slot * width)
    offset += width
  }
}

/** Returns the values with one slot of `width` bytes per entry of `present`, since Arrow stores null slots too. */
function expandToSlots({ bytes, width, count }: FixedValues, present: Uint8Array, arena: Arena): Uint8Array {
  if (count === present.length && bytes.byteOffset % 8 === 0) return bytes.subarray(0, count * width)
  const expanded = arena.allocateBytes(present.length * width).fill(0)
  copyToPresentSlots(asDataView(bytes), width, present, asDataView(expanded))
  return expanded
}

/** Converts Parquet decimals: little-endian integers up to a `precision` of 18, and big-endian bytes above it. */
function toDecimal128({ bytes, width, count }: FixedValues, precision: number): FixedValues {
  const wide = new Uint8Array(count * 16)
  for (let value = 0; value < count; value++) {
    const offset = value * 16
    for (let byte = 0; byte < width; byte++) {
      wide[offset + byte] = bytes[value * width + (precision <= 18 ? byte : width - 1 - byte)]
    }
    if (wide[offset + width - 1] >= 0x80) wide.fill(0xff, offset + width, offset + 16)
  }
  return { kind: 'fixed', count, width: 16, bytes: wide }
}

/** Copies the values of `reader` to `data` without their length prefixes, and fills `valueOffsets` from index 1. */
function copyVariableValues(
  reader: ValueReader,
  present: Uint8Array,
  data: Uint8Array,
  valueOffsets: Int32Array,
): void {
  const { bytes, view } = reader
  const target = asDataView(data)
  for (let slot = 0, value = 0, offset = 0; slot < present.length; slot++) {
    if (present[slot] !== 0) {
      const start = reader.seek(value++)
      const { end } = reader
      if (end - start < MIN_MEMMOVE_BYTES) copyBytes(view, start, end, target, offset)
      else data.set(bytes.subarray(start, end), offset)
      offset += end - start
    }
    valueOffsets[slot + 1] = offset
  }
}

function buildVariableBuffers(values: Values, present: Uint8Array, arena: Arena): object {
  const data = arena.allocateBytes(validateByteLength(computePlainBytes(values) - 4 * values.count))
  const valueOffsets = arena.allocateInts(present.length + 1).fill(0, 0, 1)
  copyVariableValues(new ValueReader().setValues(values), present, data, valueOffsets)
  return { valueOffsets, data }
}
