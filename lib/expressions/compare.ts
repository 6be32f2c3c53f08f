import { compareScalars } from '../iceberg/bounds.js'
import { asFloat64Array, asInt32Array } from '../parquet/arena.js'
import type { DirectValues, Values } from '../parquet/column.js'
import type { StoredType } from '../parquet/scalars.js'
import type { Scalar } from '../types/type.js'
import { EQUAL, GREATER, LESS } from './bound-tree.js'

// `orderScalars` and `createComparator` both have the order of DuckDB, Spark and Postgres: text by its UTF-8 bytes, -0 equal to 0, and NaN
// equal to itself and greater than every number.

/** Returns how the value at `leftIndex` relates to the value at `rightIndex`: `LESS`, `EQUAL` or `GREATER`. */
export type Comparator = (leftIndex: number, rightIndex: number) => number

const toOrdering = (sign: number): number => (sign < 0 ? LESS : sign > 0 ? GREATER : EQUAL)

/** Returns how `left` relates to `right`, a value of the same type: `LESS`, `EQUAL` or `GREATER`. */
export function orderScalars(left: Scalar, right: Scalar): number {
  return left === right ? EQUAL : toOrdering(compareScalars(left, right))
}

function createFloatComparator(left: Float32Array | Float64Array, right: Float32Array | Float64Array): Comparator {
  return (leftIndex, rightIndex) => {
    const a = left[leftIndex]
    const b = right[rightIndex]
    return a < b ? LESS : a > b ? GREATER : toOrdering(Number(Number.isNaN(a)) - Number(Number.isNaN(b)))
  }
}

/** Compares little-endian 64-bit integers by their 32-bit halves, which allocates no bigint. */
function createLongComparator(left: Int32Array, right: Int32Array): Comparator {
  return (leftIndex, rightIndex) =>
    toOrdering(
      left[2 * leftIndex + 1] - right[2 * rightIndex + 1] ||
        (left[2 * leftIndex] >>> 0) - (right[2 * rightIndex] >>> 0),
    )
}

/** Compares byte strings. If `isSigned`, they are big-endian two's complement integers of one width. */
function createBytesComparator(left: DirectValues, right: DirectValues, isSigned: boolean): Comparator {
  const [leftBytes, rightBytes] = [left.bytes, right.bytes]
  return (leftIndex, rightIndex) => {
    let a = left.kind === 'fixed' ? leftIndex * left.width : left.offsets[leftIndex] + 4
    let b = right.kind === 'fixed' ? rightIndex * right.width : right.offsets[rightIndex] + 4
    const aEnd = left.kind === 'fixed' ? a + left.width : left.offsets[leftIndex + 1]
    const bEnd = right.kind === 'fixed' ? b + right.width : right.offsets[rightIndex + 1]
    if (isSigned && (leftBytes[a] ^ rightBytes[b]) >= 0x80) return leftBytes[a] >= 0x80 ? LESS : GREATER
    for (; a < aEnd && b < bEnd; a++, b++) {
      if (leftBytes[a] !== rightBytes[b]) return leftBytes[a] < rightBytes[b] ? LESS : GREATER
    }
    return toOrdering(aEnd - a - (bEnd - b))
  }
}

/** Returns a comparator of the physical values of `left` and `right`, which are both stored as `storedType`. */
export function createComparator({ physical, type }: StoredType, left: DirectValues, right: DirectValues): Comparator {
  switch (physical) {
    case 'INT32': {
      const [leftInts, rightInts] = [asInt32Array(left.bytes), asInt32Array(right.bytes)]
      return (leftIndex, rightIndex) => toOrdering(leftInts[leftIndex] - rightInts[rightIndex])
    }
    case 'INT64':
      return createLongComparator(asInt32Array(left.bytes), asInt32Array(right.bytes))
    case 'FLOAT': {
      const asFloats = ({ bytes, count }: DirectValues): Float32Array =>
        new Float32Array(bytes.buffer, bytes.byteOffset, count)
      return createFloatComparator(asFloats(left), asFloats(right))
    }
    case 'DOUBLE':
      return createFloatComparator(asFloat64Array(left.bytes), asFloat64Array(right.bytes))
    default:
      return createBytesComparator(left, right, type.kind === 'decimal')
  }
}

export type IndexTest = (index: number) => boolean

/** Returns the test of `values` by index. It runs the test that `createTest` returns once per dictionary entry. */
export function createIndexTest(values: Values, createTest: (values: DirectValues) => IndexTest): IndexTest {
  if (values.kind !== 'dictionary') return createTest(values)
  const { ids, dictionary } = values
  const test = createTest(dictionary)
  // 0 until the entry is tested, then 1 or -1.
  const results = new Int8Array(dictionary.count)
  return (index) => {
    const id = ids[index]
    results[id] ||= test(id) ? 1 : -1
    return results[id] > 0
  }
}

/** Returns the first index below `count` at which `isAtOrAfter` holds, or `count`. It must hold from there on. */
export function findLowerBound(count: number, isAtOrAfter: (index: number) => boolean): number {
  let low = 0
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1
    if (isAtOrAfter(middle)) high = middle
    else low = middle + 1
  }
  return low
}
