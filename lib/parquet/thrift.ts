import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js'
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js'
import { serializeTCompactProtocol, ThriftStruct } from 'hyparquet-writer/src/thrift.js'
import { asDataView } from './arena.js'

// The Thrift compact protocol. Field ids in this directory are those of parquet.thrift. The footer functions of
// hyparquet and hyparquet-writer are not used: they convert statistics to JavaScript values, which loses bytes, and
// infer Thrift types from those values.

/** A struct as hyparquet decodes it, keyed by field id. Only thrift-structs.ts accesses its fields. */
// biome-ignore lint/suspicious/noExplicitAny: parquet.thrift gives the type of each field
export type RawStruct = { [field: `field_${number}`]: any }

/** Returns the struct at the start of `bytes`, and its encoded length. */
export function readStruct(bytes: Uint8Array): { struct: RawStruct; length: number } {
  const reader = { view: asDataView(bytes), offset: 0 }
  return { struct: deserializeTCompactProtocol(reader), length: reader.offset }
}

const parseFieldId = (key: string): number => Number(key.slice('field_'.length))

/** Returns the field id of the member that is set in `union`, or 0 if none is. */
export const getUnionMemberId = (union: RawStruct): number => parseFieldId(Object.keys(union)[0] ?? '')

/** Returns the fields of `raw` in the order of their ids. */
export function listRawFields(raw: RawStruct): { id: number; value: unknown }[] {
  return Object.entries(raw)
    .map(([key, value]) => ({ id: parseFieldId(key), value }))
    .sort((a, b) => a.id - b.id)
}

export const decodeText = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString()

type ThriftField = ThriftStruct['fields'][number]

export const bool = (id: number, value: boolean | undefined): ThriftField => [id, value ? 1 : 2, value]
export const i8 = (id: number, value: number): ThriftField => [id, 3, value]
export const i32 = (id: number, value: number | undefined): ThriftField => [id, 5, value]
export const i64 = (id: number, value: number | undefined): ThriftField => [
  id,
  6,
  value === undefined ? undefined : BigInt(value),
]
export const double = (id: number, value: number | undefined): ThriftField => [id, 7, value]
export const binary = (id: number, value: string | Uint8Array | undefined): ThriftField => [id, 8, value]
export const list = (id: number, items: unknown[] | undefined): ThriftField => [id, 9, items] as ThriftField
export const child = (id: number, value: ThriftStruct | undefined): ThriftField => [id, 12, value] as ThriftField
export const struct = (...fields: ThriftField[]): ThriftStruct => new ThriftStruct(fields)

const writer = new ByteWriter()

export function writeStruct(value: ThriftStruct): Uint8Array {
  writer.offset = writer.index = 0
  serializeTCompactProtocol(writer, value as unknown as RawStruct)
  return Buffer.from(writer.getBytes())
}

export type { ThriftStruct }
