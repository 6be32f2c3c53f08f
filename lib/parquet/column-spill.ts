import { type Arena, asInt32Array, asUint8Array } from './arena.js'
import type { Column, DirectValues, Values } from './column.js'
import { getPlainBytes } from './concat.js'
import { compactDictionary } from './dictionary.js'
import { copyWithShift } from './kernels.js'

// A block is a set of rows in a spill: a header of 32-bit integers, then the columns' arrays in their in-memory form,
// each 8-byte aligned so that decoding copies nothing. It is not kept after the job that wrote it.

export interface ColumnSet {
  rowCount: number
  columns: Map<number, Column>
}

const ABSENT = -1
const alignLength = (length: number): number => Math.ceil(length / 8) * 8

/** Returns `column` with only the dictionary entries in use, or without a dictionary if most values are distinct. */
export function trimDictionary(column: Column, arena: Arena): Column {
  const { values } = column
  if (values.kind !== 'dictionary' || getPlainBytes(values.dictionary).length <= values.count / 4) return column
  return { ...column, values: compactDictionary(values, values.count / 2, arena) }
}

/** Serializes `columns`, each with its whole dictionary. */
export function encodeBlock({ rowCount, columns }: ColumnSet, arena: Arena): Uint8Array {
  const header = [rowCount, columns.size]
  const arrays: Uint8Array[] = []
  const addArray = (view: ArrayBufferView | undefined): void => {
    header.push(view?.byteLength ?? ABSENT)
    if (view) arrays.push(asUint8Array(view))
  }
  for (const [id, { entryCount, rep, def, values }] of columns) {
    const stored = values.kind === 'dictionary' ? values.dictionary : values
    header.push(id, entryCount, typeof def === 'number' ? def : ABSENT, stored.kind === 'fixed' ? stored.width : 0)
    addArray(rep)
    addArray(typeof def === 'number' ? undefined : def)
    addArray(values.kind === 'dictionary' ? values.ids : undefined)
    addArray(stored.kind === 'variable' ? stored.offsets : undefined)
    addArray(getPlainBytes(stored))
  }
  const parts = [asUint8Array(Int32Array.of(header.length, ...header)), ...arrays]
  const block = arena.allocateBytes(parts.reduce((total, part) => total + alignLength(part.length), 0))
  let offset = 0
  for (const part of parts) {
    block.set(part, offset)
    offset += alignLength(part.length)
  }
  return block
}

function rebase(offsets: Int32Array): Int32Array {
  copyWithShift(offsets, offsets.length, -offsets[0], offsets, 0)
  return offsets
}

/** Decodes `block`, which must be 8-byte aligned. The columns are views of it. */
export function decodeBlock(block: Uint8Array): ColumnSet {
  const ints = asInt32Array(block)
  let position = 1
  let offset = alignLength(4 * (ints[0] + 1))
  const readNumber = (): number => ints[position++]
  const readArray = (): Uint8Array | undefined => {
    const length = readNumber()
    if (length === ABSENT) return undefined
    offset += alignLength(length)
    return block.subarray(offset - alignLength(length), offset - alignLength(length) + length)
  }
  const rowCount = readNumber()
  const columns = Array.from({ length: readNumber() }, (): [number, Column] => {
    const [id, entryCount, level, width] = [readNumber(), readNumber(), readNumber(), readNumber()]
    const [rep, def, ids, offsets, bytes] = [
      readArray(),
      readArray(),
      readArray(),
      readArray(),
      readArray() as Uint8Array,
    ]
    const stored: DirectValues = offsets
      ? { kind: 'variable', count: offsets.length / 4 - 1, offsets: rebase(asInt32Array(offsets)), bytes }
      : { kind: 'fixed', count: bytes.length / width, width, bytes }
    const values: Values = ids
      ? { kind: 'dictionary', count: ids.length / 4, ids: asInt32Array(ids), dictionary: stored }
      : stored
    return [id, { rowCount, entryCount, rep, def: def ?? level, values }]
  })
  return { rowCount, columns: new Map(columns) }
}
