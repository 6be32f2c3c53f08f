import { randomBytes } from 'node:crypto'
import { promisify } from 'node:util'
import { crc32, deflateRaw, deflateRawSync, inflateRaw, inflateRawSync } from 'node:zlib'
import avsc from 'avsc'
import avscUtils from 'avsc/lib/utils.js'
import { asBuffer } from '../common/bytes.js'
import { CorruptError, getErrorMessage } from '../common/errors.js'
import { heap } from '../parquet/arena.js'
import { decompressZstdStream } from '../parquet/codecs.js'
import { decompressSnappy } from '../parquet/snappy-stream.js'

export type AvroSchema = string | AvroSchema[] | AvroComplex

export interface AvroComplex {
  type: string
  name?: string
  fields?: AvroField[]
  items?: AvroSchema
  [attribute: string]: unknown
}

export interface AvroField {
  name: string
  type: AvroSchema
  'field-id'?: number
  default?: null
}

/** How a file's fields appear in JavaScript. Iceberg identifies them by id; writers differ in their names. */
export interface AvroView {
  /** Property names by field id. */
  names: Map<number, string>
  /** Fields whose longs need all 64 bits, and so are bigints. */
  exact: Set<number>
  /** Fields that are not decoded. */
  skipped?: Set<number>
}

const MAGIC = 'Obj\x01'
const BLOCK_BYTES = 1 << 18
const MAX_BLOCK_BYTES = 1 << 30
/** Below this, handing a block to the thread pool takes longer than the work. */
const SMALL_BLOCK_BYTES = 1 << 15
/** The densest snappy element encodes 64 bytes in 3. */
const MAX_SNAPPY_RATIO = 22
const MAX_CACHED_CODECS = 64

const SYNC = avsc.Type.forSchema({ type: 'fixed', name: 'Sync', size: 16 })
const createRecordType = (fields: Record<string, unknown>): avsc.Type =>
  avsc.Type.forSchema({
    type: 'record',
    fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  } as avsc.Schema)
const HEADER = createRecordType({ meta: { type: 'map', values: 'bytes' }, sync: SYNC })
const BLOCK = createRecordType({ count: 'long', data: 'bytes', sync: SYNC })

const BIGINT = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint) => {
    const bytes = Buffer.allocUnsafe(8)
    bytes.writeBigInt64LE(value)
    return bytes
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
})

/**
 * Returns `schema` with the names and types of `view`. With `isExact`, as in a partition tuple, longs are bigints and
 * fields are named by position: `_0`, `_1`.
 */
function applyView(schema: AvroSchema, view: AvroView, isExact: boolean): unknown {
  if (Array.isArray(schema)) return schema.map((branch) => applyView(branch, view, isExact))
  if (typeof schema === 'string' || schema.type === 'long') {
    return isExact && (schema === 'long' || typeof schema === 'object') ? BIGINT : schema
  }
  if (schema.items) return { type: 'array', items: applyView(schema.items, view, isExact) }
  if (!schema.fields) return schema
  const fields = schema.fields.flatMap((field, index) => {
    const id = field['field-id'] ?? -1
    if (view.skipped?.has(id)) return []
    const name = isExact ? `_${index}` : (view.names.get(id) ?? field.name)
    const type = applyView(field.type, view, isExact || view.exact.has(id))
    return [{ name, type, ...(Array.isArray(field.type) && field.type[0] === 'null' && { default: null }) }]
  })
  return { type: 'record', name: schema.name, fields }
}

interface Codec {
  type: avsc.Type
  resolver?: avsc.Resolver
}

const codecCache = new WeakMap<AvroView, Map<string, Codec>>()

function compileCodec(schemaText: string, view: AvroView): Codec {
  const cache = codecCache.get(view) ?? new Map<string, Codec>()
  codecCache.set(view, cache)
  let codec = cache.get(schemaText)
  if (codec) return codec
  const createType = (typeView: AvroView): avsc.Type =>
    avsc.Type.forSchema(applyView(JSON.parse(schemaText), typeView, false) as avsc.Schema, { wrapUnions: false })
  const type = createType(view)
  codec = { type, resolver: view.skipped && type.createResolver(createType({ ...view, skipped: undefined })) }
  if (cache.size === MAX_CACHED_CODECS) cache.clear()
  cache.set(schemaText, codec)
  return codec
}

/**
 * Limits the reads from a buffer to twice its length, which no valid input exceeds. avsc does not validate array
 * lengths and deflated blocks have no checksum, so one corrupt byte could cause billions of iterations. The public
 * `Type.decode` checks bounds only after decoding and has no hook for array lengths, hence the internal `Tap`.
 */
class BoundedTap extends avscUtils.Tap {
  private remainingReadCount = 2 * this.buf.length

  get isAtEnd(): boolean {
    return this.pos >= this.buf.length
  }

  readValue<T>(decoder: avsc.Type | avsc.Resolver): T {
    this.countRead()
    const value = (decoder as { _read(tap: BoundedTap): T })._read(this)
    if (this.pos > this.buf.length) throw new Error('it is truncated')
    return value
  }

  override readLong(): number {
    this.countRead()
    return super.readLong()
  }

  override skipLong(): void {
    this.countRead()
    super.skipLong()
  }

  // In avsc these two are the same functions as those for longs, and so would not be counted.
  override readInt(): number {
    return this.readLong()
  }

  override skipInt(): void {
    this.skipLong()
  }

  private countRead(): void {
    if (--this.remainingReadCount < 0) throw new Error('an array length exceeds the size of its block')
  }
}

async function decompressBlock(codec: string, block: Buffer): Promise<Buffer> {
  if (codec === 'null') return block
  if (codec === 'deflate' && block.length < SMALL_BLOCK_BYTES) return inflateRawSync(block)
  if (codec === 'deflate') return promisify(inflateRaw)(block, { maxOutputLength: MAX_BLOCK_BYTES, chunkSize: 1 << 17 })
  if (codec === 'zstandard') return decompressZstdBlock(block)
  if (codec !== 'snappy') throw new Error(`its codec is ${codec}, expected null, deflate, snappy or zstandard`)
  const output = asBuffer(decompressSnappy(block.subarray(0, -4), MAX_SNAPPY_RATIO * block.length, heap))
  // The last four bytes are the CRC-32 of the decompressed data.
  if (crc32(output) !== block.readUInt32BE(block.length - 4)) throw new Error('a block does not match its checksum')
  return output
}

/** Decompresses `block` as a stream, since neither Avro nor a frame written by Avro Java records its length. */
async function decompressZstdBlock(block: Buffer): Promise<Buffer> {
  const parts: Uint8Array[] = []
  let length = 0
  await decompressZstdStream([block], (bytes) => {
    length += bytes.length
    if (length > MAX_BLOCK_BYTES) throw new Error(`a block exceeds the limit of ${MAX_BLOCK_BYTES} bytes`)
    parts.push(bytes)
  })
  return Buffer.concat(parts)
}

export interface AvroFile<T> {
  header: Record<string, string>
  /** Yields the records of each block. */
  blocks(): AsyncGenerator<T[]>
}

/** Opens an Avro container file. `location` names it in errors. */
export function openAvro<T>(file: Uint8Array, location: string, view: AvroView): AvroFile<T> {
  const bytes = asBuffer(file)
  const createCorruptError = (error: unknown): CorruptError =>
    new CorruptError('CORRUPT_METADATA', `Cannot read the Avro file ${location}: ${getErrorMessage(error)}.`, {
      file: location,
      cause: error,
    })
  const start = new BoundedTap(bytes, MAGIC.length)
  let fileHeader: { meta: Record<string, Buffer>; sync: Buffer }
  try {
    if (bytes.toString('latin1', 0, MAGIC.length) !== MAGIC)
      throw new Error('it does not begin with the Avro magic bytes')
    fileHeader = start.readValue(HEADER)
  } catch (error) {
    throw createCorruptError(error)
  }
  const header = Object.fromEntries(Object.entries(fileHeader.meta).map(([key, value]) => [key, value.toString()]))

  async function* blocks(): AsyncGenerator<T[]> {
    try {
      const { type, resolver } = compileCodec(header['avro.schema'], view)
      for (const file = new BoundedTap(bytes, start.pos); !file.isAtEnd; ) {
        const block = file.readValue<{ count: number; data: Buffer; sync: Buffer }>(BLOCK)
        if (!block.sync.equals(fileHeader.sync)) throw new Error('a block has a wrong sync marker')
        const data = new BoundedTap(await decompressBlock(header['avro.codec'] ?? 'null', block.data), 0)
        const records: T[] = []
        while (!data.isAtEnd) records.push(data.readValue(resolver ?? type))
        if (records.length !== block.count)
          throw new Error(`a block has ${records.length} records, expected ${block.count}`)
        yield records
      }
    } catch (error) {
      throw createCorruptError(error)
    }
  }
  return { header, blocks }
}

/** Builds a deflated Avro container. `add` encodes each record immediately, so that it is short-lived. */
export class AvroWriter {
  private readonly type: avsc.Type
  private readonly sync = randomBytes(16)
  private readonly parts: (Buffer | Promise<Buffer>)[]
  private block = Buffer.allocUnsafe(BLOCK_BYTES)
  private length = 0
  private count = 0

  /** Writes `schema` to the header unchanged, since avsc would drop its field ids. */
  constructor(schema: AvroSchema, view: AvroView, header: Record<string, string>) {
    const schemaText = JSON.stringify(schema)
    this.type = compileCodec(schemaText, view).type
    const entries = Object.entries({ ...header, 'avro.schema': schemaText, 'avro.codec': 'deflate' })
    const meta = Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value)]))
    this.parts = [Buffer.from(MAGIC), HEADER.toBuffer({ meta, sync: this.sync })]
  }

  add(value: unknown): void {
    // A negative result is the number of bytes that did not fit.
    let end = this.type.encode(value, this.block, this.length)
    if (end < 0) {
      const size = this.block.length - this.length - end
      this.flush()
      this.block = Buffer.allocUnsafe(Math.max(size, BLOCK_BYTES))
      end = this.type.encode(value, this.block, 0)
    }
    this.length = end
    this.count++
  }

  async finish(): Promise<Buffer> {
    this.flush()
    return Buffer.concat(await Promise.all(this.parts))
  }

  private flush(): void {
    const { count, sync } = this
    if (count === 0) return
    const uncompressed = this.block.subarray(0, this.length)
    const encodeBlock = (data: Buffer): Buffer => BLOCK.toBuffer({ count, data, sync })
    if (uncompressed.length < SMALL_BLOCK_BYTES) this.parts.push(encodeBlock(deflateRawSync(uncompressed)))
    else this.parts.push(promisify(deflateRaw)(uncompressed, { level: 3, chunkSize: 1 << 17 }).then(encodeBlock))
    this.length = 0
    this.count = 0
  }
}
