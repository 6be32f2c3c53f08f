import { isUtf8 } from 'node:buffer'
import type { Scalar } from '../types/type.js'
import { asDataView, heap } from './arena.js'
import { type DirectValues, getValueBytes, type Values } from './column.js'
import type { Leaf } from './schema.js'
import { decodeText } from './thrift.js'

export type StoredType = Pick<Leaf, 'type' | 'physical' | 'width'>

const JULIAN_DAY_OF_1970 = 2_440_588
const NANOS_PER_DAY = 86_400_000_000_000n

function decodeFloat16(bits: number): number {
  const sign = bits >> 15 ? -1 : 1
  const exponent = (bits >> 10) & 31
  const fraction = bits & 1023
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24)
}

function decodeBigEndianSigned(bytes: Uint8Array): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${Buffer.from(bytes).toString('hex')}`))
}

/** Decodes one value from its physical bytes. Invalid UTF-8 in a string is replaced with U+FFFD. */
export function decodeScalar(bytes: Uint8Array, { type, physical }: StoredType): Scalar {
  if (type.kind === 'string') return decodeText(bytes)
  const view = asDataView(bytes)
  const unsigned = type.kind === 'int' && !type.signed
  switch (physical) {
    case 'BOOLEAN':
      return bytes[0] !== 0
    case 'INT32': {
      const value = unsigned ? view.getUint32(0, true) : view.getInt32(0, true)
      return type.kind === 'decimal' || type.kind === 'time' ? BigInt(value) : value
    }
    case 'INT64':
      return unsigned ? view.getBigUint64(0, true) : view.getBigInt64(0, true)
    case 'INT96':
      return BigInt(view.getInt32(8, true) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + view.getBigInt64(0, true)
    case 'FLOAT':
      return view.getFloat32(0, true)
    case 'DOUBLE':
      return view.getFloat64(0, true)
    default:
      if (type.kind === 'float') return decodeFloat16(view.getUint16(0, true))
      return type.kind === 'decimal' ? decodeBigEndianSigned(bytes) : bytes
  }
}

export function getScalar(values: Values, index: number, leaf: StoredType): Scalar {
  return decodeScalar(getValueBytes(values, index), leaf)
}

export function decodeScalars(values: Values, leaf: StoredType): Scalar[] {
  if (values.kind !== 'dictionary' || values.dictionary.count > values.count) {
    return Array.from({ length: values.count }, (_, index) => getScalar(values, index, leaf))
  }
  const dictionary = decodeScalars(values.dictionary, leaf)
  return Array.from(values.ids, (id) => dictionary[id])
}

/** Returns whether `scalar`, decoded from `values` at `index`, is a string whose bytes are not UTF-8. */
export function isInvalidText(scalar: Scalar, values: Values, index: number): boolean {
  return typeof scalar === 'string' && scalar.includes('\uFFFD') && !isUtf8(getValueBytes(values, index))
}

function encodeByteArrays(scalars: (string | Uint8Array)[]): DirectValues {
  const offsets = heap.allocateInts(scalars.length + 1)
  offsets[0] = 0
  for (let i = 0; i < scalars.length; i++) offsets[i + 1] = offsets[i] + 4 + Buffer.byteLength(scalars[i])
  const bytes = heap.allocateBytes(offsets[scalars.length])
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  scalars.forEach((scalar, i) => {
    buffer.writeInt32LE(offsets[i + 1] - offsets[i] - 4, offsets[i])
    if (typeof scalar === 'string') buffer.write(scalar, offsets[i] + 4)
    else buffer.set(scalar, offsets[i] + 4)
  })
  return { kind: 'variable', count: scalars.length, offsets, bytes }
}

/** Encodes `scalars` for a leaf of `buildLeaves`. The caller must check that each is in the type's range. */
export function encodeScalars(scalars: Scalar[], { physical, width }: StoredType): DirectValues {
  if (physical === 'BYTE_ARRAY') return encodeByteArrays(scalars as (string | Uint8Array)[])
  const bytes = heap.allocateBytes(scalars.length * width)
  const view = asDataView(bytes)
  scalars.forEach((scalar, index) => {
    const offset = index * width
    if (scalar instanceof Uint8Array) bytes.set(scalar, offset)
    else if (physical === 'BOOLEAN') bytes[offset] = Number(scalar)
    else if (physical === 'INT32') view.setInt32(offset, Number(scalar), true)
    else if (physical === 'INT64') view.setBigInt64(offset, BigInt(scalar), true)
    else if (physical === 'FLOAT') view.setFloat32(offset, Number(scalar), true)
    else if (physical === 'DOUBLE') view.setFloat64(offset, Number(scalar), true)
    else
      for (let i = width - 1, rest = BigInt(scalar); i >= 0; i--, rest >>= 8n) bytes[offset + i] = Number(rest & 255n)
  })
  return { kind: 'fixed', count: scalars.length, width, bytes }
}
