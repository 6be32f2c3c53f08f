// Encodes values in Parquet's Variant Binary Encoding. Objects and arrays are written with 4-byte sizes and offsets.
import { asBuffer } from '../common/bytes.js'
import type { PrimitiveType, Scalar } from '../types/type.js'

const [OBJECT, ARRAY] = [2, 3]
const LARGE_OBJECT_HEADER = (0b1_11_11 << 2) | OBJECT
const LARGE_ARRAY_HEADER = (0b1_11 << 2) | ARRAY

export const VARIANT_NULL = Uint8Array.of(0)

/** An object's fields, each as its id in the metadata and the offset of its value in `data`. */
interface EncodedObject {
  fields: { id: number; offset: number }[]
  data: Uint8Array
}

function encodeInteger(value: number | bigint, byteCount: number): Uint8Array {
  const bits = BigInt(value)
  return Uint8Array.from({ length: byteCount }, (_, index) => Number((bits >> BigInt(8 * index)) & 255n))
}

const encodeWords = (words: number[]): Uint8Array => new Uint8Array(Uint32Array.from(words).buffer)

const addHeader = (typeId: number, ...parts: Uint8Array[]): Uint8Array =>
  Buffer.concat([Uint8Array.of(typeId << 2), ...parts])

/** Encodes `value` of the Parquet `type`. Throws if the shredding specification does not allow that type. */
export function encodeVariantPrimitive(value: Scalar, type: PrimitiveType): Uint8Array {
  const integer = value as number | bigint
  switch (type.kind) {
    case 'boolean':
      return addHeader(value ? 1 : 2)
    case 'int':
      if (!type.signed) break
      return addHeader(Math.log2(type.bits), encodeInteger(integer, type.bits / 8))
    case 'float':
      return type.bits === 64
        ? addHeader(7, new Uint8Array(Float64Array.of(value as number).buffer))
        : addHeader(14, new Uint8Array(Float32Array.of(value as number).buffer))
    case 'decimal': {
      const [typeId, byteCount] = type.precision <= 9 ? [8, 4] : type.precision <= 18 ? [9, 8] : [10, 16]
      return addHeader(typeId, Uint8Array.of(type.scale), encodeInteger(integer, byteCount))
    }
    case 'date':
      return addHeader(11, encodeInteger(integer, 4))
    case 'timestamp':
      if (type.unit === 'ms') break
      return addHeader((type.unit === 'us' ? 12 : 18) + (type.utc ? 0 : 1), encodeInteger(integer, 8))
    case 'time':
      if (type.unit !== 'us') break
      return addHeader(17, encodeInteger(integer, 8))
    case 'binary':
    case 'string': {
      const bytes = Buffer.from(value as string)
      return addHeader(type.kind === 'binary' ? 15 : 16, encodeWords([bytes.length]), bytes)
    }
    case 'uuid':
      return addHeader(20, value as Uint8Array)
  }
  throw new RangeError(`a variant has no type for this ${type.kind}`)
}

export function encodeVariantArray(elements: Uint8Array[]): Uint8Array {
  const words = [elements.length, 0]
  for (const { length } of elements) words.push(words[words.length - 1] + length)
  return Buffer.concat([Uint8Array.of(LARGE_ARRAY_HEADER), encodeWords(words), ...elements])
}

/** Returns the UTF-8 field names in a variant's `metadata`, by id. Throws `RangeError` if it is truncated. */
export function decodeVariantNames(metadata: Uint8Array): Buffer[] {
  const buffer = asBuffer(metadata)
  const width = (buffer.readUInt8(0) >> 6) + 1
  const readWord = (index: number): number => buffer.readUIntLE(1 + index * width, width)
  const start = 1 + (readWord(0) + 2) * width
  const names: Buffer[] = []
  for (let id = 0; id < readWord(0); id++)
    names.push(buffer.subarray(start + readWord(id + 1), start + readWord(id + 2)))
  return names
}

function decodeObject(value: Uint8Array): EncodedObject {
  const buffer = asBuffer(value)
  const header = buffer.readUInt8(0)
  if ((header & 3) !== OBJECT) throw new RangeError('it has shredded fields, but its value is not an object')
  const [offsetWidth, idWidth, countWidth] = [((header >> 2) & 3) + 1, ((header >> 4) & 3) + 1, header & 64 ? 4 : 1]
  const count = buffer.readUIntLE(1, countWidth)
  const offsetsStart = 1 + countWidth + count * idWidth
  const fields: EncodedObject['fields'] = []
  for (let index = 0; index < count; index++) {
    fields.push({
      id: buffer.readUIntLE(1 + countWidth + index * idWidth, idWidth),
      offset: buffer.readUIntLE(offsetsStart + index * offsetWidth, offsetWidth),
    })
  }
  return { fields, data: buffer.subarray(offsetsStart + (count + 1) * offsetWidth) }
}

/**
 * Encodes an object with the encoded `members` and the fields of the object `residual`. `names` are those of the
 * metadata. Throws `RangeError` if they lack a member's name.
 */
export function encodeVariantObject(
  members: [name: string, value: Uint8Array][],
  residual: Uint8Array | undefined,
  names: Buffer[],
): Uint8Array {
  const { fields, data } = residual ? decodeObject(residual) : { fields: [], data: new Uint8Array(0) }
  let size = data.length
  for (const [name, value] of members) {
    const bytes = Buffer.from(name)
    const id = names.findIndex((candidate) => candidate.equals(bytes))
    if (id < 0) throw new RangeError(`its metadata lacks the field name ${name}`)
    fields.push({ id, offset: size })
    size += value.length
  }
  fields.sort((a, b) => Buffer.compare(names[a.id], names[b.id]))
  const words = [fields.length, ...fields.map(({ id }) => id), ...fields.map(({ offset }) => offset), size]
  const values = members.map(([, value]) => value)
  return Buffer.concat([Uint8Array.of(LARGE_OBJECT_HEADER), encodeWords(words), data, ...values])
}
