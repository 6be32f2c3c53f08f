import { asDataView } from '../../parquet/arena.js'
import type { Values } from '../../parquet/column.js'

const NO_BYTES = new Uint8Array(0)
const NO_VALUES: Values = { kind: 'fixed', count: 0, width: 1, bytes: NO_BYTES }

/** Locates the bytes of values, through the dictionary if there is one, without allocating a view per value. */
export class ValueReader {
  values: Values = NO_VALUES
  bytes: Uint8Array = NO_BYTES
  view = asDataView(NO_BYTES)
  /** The end offset of the value of the latest `seek`. */
  end = 0
  private ids: Int32Array | undefined
  private offsets: Int32Array | undefined
  private width = 0

  setValues(values: Values): this {
    const direct = values.kind === 'dictionary' ? values.dictionary : values
    this.values = values
    this.bytes = direct.bytes
    this.view = asDataView(direct.bytes)
    this.ids = values.kind === 'dictionary' ? values.ids : undefined
    this.offsets = direct.kind === 'variable' ? direct.offsets : undefined
    this.width = direct.kind === 'fixed' ? direct.width : 0
    return this
  }

  /** Returns the start offset in `bytes` of the value at `valueIndex`, and sets `end`. */
  seek(valueIndex: number): number {
    const { ids, offsets } = this
    const index = ids === undefined ? valueIndex : ids[valueIndex]
    this.end = offsets === undefined ? (index + 1) * this.width : offsets[index + 1]
    return offsets === undefined ? index * this.width : offsets[index] + 4
  }
}
