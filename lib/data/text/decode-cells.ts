import { readDecimal } from '../../geometry/decimal.js'
import { asDataView, heap } from '../../parquet/arena.js'
import type { Column, DirectValues } from '../../parquet/column.js'
import { encodeScalars } from '../../parquet/scalars.js'
import type { Leaf } from '../../parquet/schema.js'
import type { Scalar } from '../../types/type.js'
import { NULL_SPELLINGS } from './cell-values.js'
import { ABSENT, type ByteText, type Cells, copyCells } from './cells.js'
import { readBoolean, readDate, readInteger, readTimestamp, trimUtcOffset } from './plain-values.js'

/** Returns the value of the byte string `cell`, which is at `index`, or undefined if it means null. */
type CellParser = (cell: string, index: number) => Scalar | undefined

const decimal = new Float64Array(1)

/** Writes the value from `start` to `end` at `offset` if it is in its usual form and in range. Returns whether it is. */
type PlainWriter = (text: ByteText, start: number, end: number, view: DataView, offset: number) => boolean

function setInt32(view: DataView, offset: number, value: number): boolean {
  view.setInt32(offset, value, true)
  return Math.abs(value) < 2 ** 31
}

function setInt64(view: DataView, offset: number, value: number): boolean {
  view.setInt32(offset, value, true)
  view.setInt32(offset + 4, Math.floor(value / 2 ** 32), true)
  return !Number.isNaN(value)
}

const writeInt32: PlainWriter = ({ bytes }, start, end, view, offset) =>
  setInt32(view, offset, readInteger(bytes, start, end))

const writeInt64: PlainWriter = ({ bytes }, start, end, view, offset) =>
  setInt64(view, offset, readInteger(bytes, start, end))

const writeDate: PlainWriter = ({ bytes }, start, end, view, offset) =>
  setInt32(view, offset, readDate(bytes, start, end))

const writeTimestamp: PlainWriter = ({ bytes }, start, end, view, offset) =>
  setInt64(view, offset, readTimestamp(bytes, start, trimUtcOffset(bytes, start, end)))

const writeBoolean: PlainWriter = ({ bytes }, start, end, view, offset) => {
  const value = readBoolean(bytes, start, end)
  view.setUint8(offset, value)
  return !Number.isNaN(value)
}

const writeFloat32: PlainWriter = (text, start, end, view, offset) => {
  const isNumber = readDecimal(text.view, start, end, true, decimal, 0) === end
  view.setFloat32(offset, decimal[0], true)
  return isNumber && Number.isFinite(Math.fround(decimal[0]))
}

const writeFloat64: PlainWriter = (text, start, end, view, offset) => {
  const isNumber = readDecimal(text.view, start, end, true, decimal, 0) === end
  view.setFloat64(offset, decimal[0], true)
  return isNumber && Number.isFinite(decimal[0])
}

function findPlainWriter({ type }: Leaf): PlainWriter | undefined {
  if (type.kind === 'boolean') return writeBoolean
  if (type.kind === 'date') return writeDate
  if (type.kind === 'timestamp') return type.unit === 'us' ? writeTimestamp : undefined
  if (type.kind === 'float') return { 16: undefined, 32: writeFloat32, 64: writeFloat64 }[type.bits]
  if (type.kind !== 'int' || !type.signed) return undefined
  return type.bits === 64 ? writeInt64 : type.bits === 32 ? writeInt32 : undefined
}

function decodeFixed(cells: Cells, leaf: Leaf, writePlain: PlainWriter, parseCell: CellParser): DirectValues {
  const { text, starts, ends } = cells
  const { width } = leaf
  const bytes = heap.allocateBytes(starts.length * width)
  const view = asDataView(bytes)
  let count = 0
  for (let index = 0; index < starts.length; index++) {
    if (starts[index] === ABSENT) continue
    if (!writePlain(text, starts[index], ends[index], view, count * width)) {
      const scalar = parseCell(text.slice(starts[index], ends[index]), index)
      if (scalar === undefined) {
        starts[index] = ABSENT
        continue
      }
      if (leaf.physical === 'DOUBLE') view.setFloat64(count * width, scalar as number, true)
      else if (leaf.physical === 'FLOAT') view.setFloat32(count * width, scalar as number, true)
      else if (leaf.physical === 'INT32') view.setInt32(count * width, scalar as number, true)
      else if (leaf.physical === 'BOOLEAN') view.setUint8(count, Number(scalar))
      else view.setBigInt64(count * width, BigInt(scalar as number | bigint), true)
    }
    count++
  }
  return { kind: 'fixed', count, width, bytes: bytes.subarray(0, count * width) }
}

/**
 * Returns the values of `cells` for `leaf`. Strings and plain values are read from their bytes, and any other cell is
 * passed to `parseCell`. A cell for which it returns undefined is made absent.
 */
export function decodeValues(cells: Cells, leaf: Leaf, parseCell: CellParser): DirectValues {
  if (leaf.type.kind === 'string') return copyCells(cells)
  const writePlain = findPlainWriter(leaf)
  if (writePlain) return decodeFixed(cells, leaf, writePlain, parseCell)
  const { text, starts, ends } = cells
  const scalars: Scalar[] = []
  for (let index = 0; index < starts.length; index++) {
    if (starts[index] === ABSENT) continue
    const scalar = parseCell(text.slice(starts[index], ends[index]), index)
    if (scalar === undefined) starts[index] = ABSENT
    else scalars.push(scalar)
  }
  return encodeScalars(scalars, leaf)
}

/** Returns the column of a top-level `leaf` whose `values` are those of the `cells` that are not absent. */
export function buildColumn({ starts }: Cells, leaf: Leaf, values: DirectValues): Column {
  const rowCount = starts.length
  const def = new Uint8Array(values.count === rowCount ? 0 : rowCount)
  for (let row = 0; row < def.length; row++) def[row] = +(starts[row] !== ABSENT)
  return { rowCount, entryCount: rowCount, rep: undefined, def: def.length > 0 ? def : leaf.maxDef, values }
}

/**
 * Decodes the cells of a top-level primitive. `parseCell` parses a trimmed cell that is not a string. `reject` is called
 * with the row of a cell that is not of the type, or is null in a required column.
 */
export function decodePrimitive(
  cells: Cells,
  leaf: Leaf,
  parseCell: (text: string) => Scalar | undefined,
  reject: (row: number) => never,
): Column {
  const present = { ...cells, starts: cells.starts.slice() }
  const values = decodeValues(present, leaf, (cell, row) => {
    const text = cell.trim()
    const scalar = text === '' ? undefined : parseCell(text)
    return scalar === undefined && text !== '' && !NULL_SPELLINGS.has(text) ? reject(row) : scalar
  })
  if (leaf.maxDef === 0 && values.count < cells.starts.length) reject(present.starts.indexOf(ABSENT))
  return buildColumn(present, leaf, values)
}
