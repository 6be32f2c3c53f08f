import { type Arena, asDataView, asFloat64Array, heap } from './arena.js'
import type { Values } from './column.js'
import { decodeScalars } from './scalars.js'
import type { Leaf } from './schema.js'
import { toDirectValues } from './take.js'

/** Returns the `values` of a numeric leaf as doubles, which may share their memory. A decimal is rounded to the nearest. */
export function decodeNumbers(values: Values, leaf: Leaf, arena: Arena = heap): Float64Array {
  const { type, physical } = leaf
  const { bytes, count } = toDirectValues(values, arena)
  if (physical === 'DOUBLE') return asFloat64Array(bytes)
  if (physical === 'FLOAT') return new Float64Array(new Float32Array(bytes.buffer, bytes.byteOffset, count))
  const scale = type.kind === 'decimal' ? type.scale : 0
  const parseUnscaled = (unscaled: unknown): number => Number(scale === 0 ? unscaled : `${unscaled}e${-scale}`)
  if ((physical !== 'INT32' && physical !== 'INT64') || (type.kind === 'int' && !type.signed)) {
    return Float64Array.from(decodeScalars(values, leaf), parseUnscaled)
  }
  const view = asDataView(bytes)
  const divisor = Number(`1e${scale}`)
  return new Float64Array(count).map((_, index) => {
    if (physical === 'INT32') return view.getInt32(4 * index, true) / divisor
    // One division of two exact doubles is correctly rounded.
    const unscaled = view.getInt32(8 * index + 4, true) * 2 ** 32 + view.getUint32(8 * index, true)
    return Number.isSafeInteger(unscaled) ? unscaled / divisor : parseUnscaled(view.getBigInt64(8 * index, true))
  })
}
