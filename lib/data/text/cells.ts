import { copyBytes } from '../../common/bytes.js'
import { asDataView, heap } from '../../parquet/arena.js'
import type { DirectValues } from '../../parquet/column.js'

/** The start of a cell that has no value. */
export const ABSENT = -1
/** Up to this size, making the view for a block copy costs more than a loop. */
const MAX_LOOP_COPY_BYTES = 96
/** Decoding a whole text costs as much as decoding one short range for each of this many bytes. */
const BYTES_PER_SLICE = 1024

/** A copy of UTF-8 text. `bytes` has a zero byte after it, which ends a scanning loop without a bounds check. */
export class ByteText {
  readonly bytes: Buffer
  readonly view: DataView
  readonly length: number
  private byteString: string | undefined
  private sliceCount = 0

  constructor(parts: Uint8Array[]) {
    this.bytes = Buffer.concat([...parts, Uint8Array.of(0)])
    this.view = asDataView(this.bytes)
    this.length = this.bytes.length - 1
  }

  /** Returns a range as a byte string. `bytes` must not change after the first call. */
  slice(start: number, end: number): string {
    if (this.sliceCount++ * BYTES_PER_SLICE < this.length) return this.bytes.toString('latin1', start, end)
    this.byteString ??= this.bytes.toString('latin1')
    return this.byteString.slice(start, end)
  }
}

/** The values of one column, as ranges of `text`. */
export interface Cells {
  text: ByteText
  starts: Int32Array
  ends: Int32Array
}

/** Returns `count` cells of `text`, all absent. */
export function createAbsentCells(text: ByteText, count: number): Cells {
  return { text, starts: new Int32Array(count).fill(ABSENT), ends: new Int32Array(count) }
}

/** Returns the cell at `index` as a byte string, or null if it is absent. */
export function getCellText({ text, starts, ends }: Cells, index: number): string | null {
  return starts[index] === ABSENT ? null : text.slice(starts[index], ends[index])
}

/** Returns new cells with the result of `replace` for the byte string of each cell that is not absent. */
export function mapCells(cells: Cells, replace: (cell: string) => string): Cells {
  const { starts, ends } = createAbsentCells(cells.text, cells.starts.length)
  let joined = ''
  for (let index = 0; index < starts.length; index++) {
    const cell = getCellText(cells, index)
    if (cell === null) continue
    starts[index] = joined.length
    joined += replace(cell)
    ends[index] = joined.length
  }
  return { text: new ByteText([Buffer.from(joined, 'latin1')]), starts, ends }
}

/** Returns the cells that are not absent as byte arrays. */
export function copyCells({ text, starts, ends }: Cells): DirectValues {
  const offsets = heap.allocateInts(starts.length + 1)
  offsets[0] = 0
  let count = 0
  for (let index = 0; index < starts.length; index++) {
    if (starts[index] === ABSENT) continue
    offsets[count + 1] = offsets[count] + 4 + ends[index] - starts[index]
    count++
  }
  const bytes = heap.allocateBytes(offsets[count])
  const view = asDataView(bytes)
  const { buffer, byteOffset } = text.bytes
  for (let index = 0, offset = 0; index < starts.length; index++) {
    if (starts[index] === ABSENT) continue
    view.setInt32(offset, ends[index] - starts[index], true)
    const start = starts[index]
    const end = ends[index]
    if (end - start <= MAX_LOOP_COPY_BYTES) copyBytes(text.view, start, end, view, offset + 4)
    else bytes.set(new Uint8Array(buffer, byteOffset + start, end - start), offset + 4)
    offset += 4 + end - start
  }
  return { kind: 'variable', count, offsets: offsets.subarray(0, count + 1), bytes }
}
