import { Encodings } from 'hyparquet/src/constants.js'
import { deltaBinaryUnpack } from 'hyparquet/src/delta.js'
import { type Arena, asDataView, asUint8Array } from './arena.js'
import type { DirectValues, FixedValues, Values, VariableValues } from './column.js'
import { decodeHybrid, unpackBits } from './rle.js'
import type { Leaf } from './schema.js'

export const MAX_PAGE_BYTES = 2 ** 30

const createTruncatedPageError = (): Error => new Error('a page has fewer values than its header declares')

function createFixedValues(bytes: Uint8Array, width: number): FixedValues {
  return { kind: 'fixed', count: bytes.length / width, width, bytes }
}

export function createEmptyValues({ width }: Pick<Leaf, 'width'>): DirectValues {
  const bytes = new Uint8Array(0)
  return width ? createFixedValues(bytes, width) : { kind: 'variable', count: 0, offsets: new Int32Array(1), bytes }
}

function fillOffsets(view: DataView, offsets: Int32Array): boolean {
  const last = view.byteLength - 4
  for (let i = 1, offset = 0, end = offsets.length; i < end; i++) {
    const length = offset <= last ? view.getInt32(offset, true) : -1
    if (length < 0 || length > last - offset) return false
    offset += 4 + length
    offsets[i] = offset
  }
  return true
}

function decodePlainByteArrays(bytes: Uint8Array, count: number, memory: Arena): VariableValues {
  if (count * 4 > bytes.length) throw createTruncatedPageError()
  const offsets = memory.allocateInts(count + 1)
  offsets[0] = 0
  if (!fillOffsets(asDataView(bytes), offsets)) throw createTruncatedPageError()
  return { kind: 'variable', count, offsets, bytes }
}

export function decodePlain(bytes: Uint8Array, count: number, { physical, width }: Leaf, memory: Arena): DirectValues {
  if (physical === 'BYTE_ARRAY') return decodePlainByteArrays(bytes, count, memory)
  if (physical === 'BOOLEAN') {
    const booleans = memory.allocateBytes(count)
    unpackBits(asDataView(bytes), 0, 1, booleans, 0, count, 1)
    return createFixedValues(booleans, 1)
  }
  if (count * width > bytes.length) throw createTruncatedPageError()
  const values = bytes.subarray(0, count * width)
  return createFixedValues(values.byteOffset % 8 === 0 ? values : memory.copy(values), width)
}

function decodeDictionaryIds(
  bytes: Uint8Array,
  count: number,
  dictionary: DirectValues | undefined,
  memory: Arena,
): Values {
  if (!dictionary) throw new Error('a page refers to a dictionary that its chunk does not have')
  if (bytes.length === 0) throw createTruncatedPageError()
  const ids = memory.allocateInts(count)
  decodeHybrid(bytes.subarray(1), bytes[0], ids, dictionary.count - 1)
  return { kind: 'dictionary', count, ids, dictionary }
}

function decodeByteStreamSplit(bytes: Uint8Array, count: number, width: number, memory: Arena): FixedValues {
  if (count * width !== bytes.length) throw createTruncatedPageError()
  const joined = memory.allocateBytes(bytes.length)
  for (let stream = 0; stream < width; stream++) {
    for (let i = 0, from = stream * count; i < count; i++) joined[i * width + stream] = bytes[from + i]
  }
  return createFixedValues(joined, width)
}

/** Decodes DELTA_BYTE_ARRAY if `hasPrefixes`, and otherwise DELTA_LENGTH_BYTE_ARRAY. */
function decodeDeltaByteArrays(
  bytes: Uint8Array,
  count: number,
  width: number,
  hasPrefixes: boolean,
  memory: Arena,
): DirectValues {
  const reader = { view: asDataView(bytes), offset: 0 }
  const [prefixes, suffixes] = [new Int32Array(count), new Int32Array(count)]
  if (hasPrefixes) deltaBinaryUnpack(reader, count, prefixes)
  deltaBinaryUnpack(reader, count, suffixes)

  const headerBytes = width ? 0 : 4
  const offsets = new Int32Array(count + 1)
  for (let i = 0, previousLength = 0; i < count; i++) {
    const length = prefixes[i] + suffixes[i]
    const isValid =
      prefixes[i] >= 0 && prefixes[i] <= previousLength && suffixes[i] >= 0 && (!width || length === width)
    if (!isValid || offsets[i] + length > MAX_PAGE_BYTES)
      throw new Error(`a delta-encoded value has the invalid length ${length}`)
    offsets[i + 1] = offsets[i] + headerBytes + length
    previousLength = length
  }
  const output = memory.allocateBytes(offsets[count])
  const view = asDataView(output)
  for (let i = 0, from = reader.offset; i < count; from += suffixes[i++]) {
    if (from + suffixes[i] > bytes.length) throw createTruncatedPageError()
    const offset = offsets[i] + headerBytes
    if (headerBytes) view.setInt32(offsets[i], prefixes[i] + suffixes[i], true)
    if (prefixes[i]) output.copyWithin(offset, offsets[i - 1] + headerBytes, offsets[i - 1] + headerBytes + prefixes[i])
    output.set(bytes.subarray(from, from + suffixes[i]), offset + prefixes[i])
  }
  return width ? createFixedValues(output, width) : { kind: 'variable', count, offsets, bytes: output }
}

export function decodeValues(
  bytes: Uint8Array,
  encoding: number,
  count: number,
  leaf: Leaf,
  dictionary: DirectValues | undefined,
  memory: Arena,
): Values {
  if (count === 0) return createEmptyValues(leaf)
  const { physical, width } = leaf
  const name = Encodings[encoding] ?? `number ${encoding}`
  if (name === 'PLAIN') return decodePlain(bytes, count, leaf, memory)
  if (name === 'RLE_DICTIONARY' || name === 'PLAIN_DICTIONARY')
    return decodeDictionaryIds(bytes, count, dictionary, memory)
  if (name === 'BYTE_STREAM_SPLIT' && width > 0) return decodeByteStreamSplit(bytes, count, width, memory)
  if (name === 'RLE' && physical === 'BOOLEAN') {
    const booleans = memory.allocateBytes(count)
    decodeHybrid(bytes.subarray(4), 1, booleans, 1)
    return createFixedValues(booleans, 1)
  }
  if (name === 'DELTA_BINARY_PACKED' && (physical === 'INT32' || physical === 'INT64')) {
    const integers = physical === 'INT32' ? new Int32Array(count) : new BigInt64Array(count)
    deltaBinaryUnpack({ view: asDataView(bytes), offset: 0 }, count, integers)
    return createFixedValues(asUint8Array(integers), width)
  }
  if ((name === 'DELTA_BYTE_ARRAY' || name === 'DELTA_LENGTH_BYTE_ARRAY') && physical.endsWith('BYTE_ARRAY')) {
    return decodeDeltaByteArrays(bytes, count, width, name === 'DELTA_BYTE_ARRAY', memory)
  }
  throw new Error(`the encoding ${name} is not supported for ${physical}`)
}
