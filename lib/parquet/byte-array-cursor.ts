import type { Column } from './column.js'

/** Iterates over the entries of a column of byte arrays, without copying them. */
export class ByteArrayCursor {
  readonly bytes: Uint8Array
  /** The current entry's definition level. */
  level = 0
  isNull = true
  /** The range of the current value in `bytes`. Not valid if `isNull`. */
  start = 0
  end = 0
  entry = -1
  private value = 0
  private readonly ids: Int32Array | undefined
  private readonly offsets: Int32Array | undefined
  private readonly width: number

  constructor(
    private readonly column: Column,
    private readonly maxDef: number,
  ) {
    const { values } = column
    const direct = values.kind === 'dictionary' ? values.dictionary : values
    this.bytes = direct.bytes
    this.ids = values.kind === 'dictionary' ? values.ids : undefined
    this.offsets = direct.kind === 'variable' ? direct.offsets : undefined
    this.width = direct.kind === 'fixed' ? direct.width : 0
  }

  next(): boolean {
    const { def, entryCount } = this.column
    if (++this.entry >= entryCount) return false
    this.level = typeof def === 'number' ? def : def[this.entry]
    this.isNull = this.level !== this.maxDef
    if (this.isNull) return true
    const { ids, offsets } = this
    const index = ids === undefined ? this.value++ : ids[this.value++]
    this.start = offsets === undefined ? index * this.width : offsets[index] + 4
    this.end = offsets === undefined ? this.start + this.width : offsets[index + 1]
    return true
  }
}
