/**
 * One leaf column of some rows, as Parquet stores it: levels and physical bytes.
 * There is one level entry per leaf slot, null or not, and one value per entry whose definition level is the maximum.
 */
export interface Column {
  rowCount: number
  /** Level entries. Equal to `rowCount` unless the leaf is inside a list or map. */
  entryCount: number
  /** Repetition levels. Absent when all are 0, which makes each entry a row. */
  rep: Uint8Array | undefined
  /** Definition levels, or the single level that every entry has. */
  def: Uint8Array | number
  values: Values
}

export type Values = DirectValues | DictionaryValues
export type DirectValues = FixedValues | VariableValues

/** `count` values of `width` bytes in their PLAIN form. A boolean takes one byte. `bytes` is 8-byte aligned. */
export interface FixedValues {
  kind: 'fixed'
  count: number
  width: number
  bytes: Uint8Array
}

/**
 * Byte arrays in their PLAIN form, each after a 4-byte length, so pages need no conversion. Value `i` is
 * `bytes[offsets[i] + 4 .. offsets[i + 1]]`.
 */
export interface VariableValues {
  kind: 'variable'
  count: number
  offsets: Int32Array
  bytes: Uint8Array
}

export interface DictionaryValues {
  kind: 'dictionary'
  count: number
  ids: Int32Array
  dictionary: DirectValues
}

/** Returns the bytes of the value at `index`, without copying. */
export function getValueBytes(values: Values, index: number): Uint8Array {
  if (values.kind === 'dictionary') return getValueBytes(values.dictionary, values.ids[index])
  if (values.kind === 'fixed') return values.bytes.subarray(index * values.width, (index + 1) * values.width)
  return values.bytes.subarray(values.offsets[index] + 4, values.offsets[index + 1])
}
