import type { Transform } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import zlib from 'node:zlib'
import { CompressionCodecs } from 'hyparquet/src/constants.js'
import { MiB } from '../common/units.js'
import { HeapScope, heap } from './arena.js'
import { acquireBuffer } from './buffer-pool.js'
import { decompressZstdStream, STREAM_OPTIONS } from './codecs.js'
import type { ByteRange } from './footer.js'
import { SnappyStream } from './snappy-stream.js'
import type { PageHeader } from './thrift-structs.js'
import { MAX_PAGE_BYTES } from './value-decoder.js'

/** One-shot decompression holds up to four copies of a page, so a larger one is decompressed as a stream. */
export const LARGE_PAGE_BYTES = 8 * MiB

/** Decompresses `parts` into `output`, and returns the decompressed length. */
type DecompressStream = (parts: AsyncIterable<Uint8Array>, output: Uint8Array) => Promise<number>

async function copyParts(parts: AsyncIterable<Uint8Array>, output: Uint8Array): Promise<number> {
  let length = 0
  for await (const part of parts) {
    output.set(part, length)
    length += part.length
  }
  return length
}

/** Yields a copy of each of `parts`, for a decompressor that queues its input. */
async function* cloneParts(parts: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  for await (const part of parts) yield heap.copy(part)
}

function wrapTransform(createTransform: () => Transform): DecompressStream {
  return (parts, output) =>
    pipeline(cloneParts(parts), createTransform(), (decompressed: AsyncIterable<Uint8Array>) =>
      copyParts(decompressed, output),
    )
}

async function decompressSnappy(parts: AsyncIterable<Uint8Array>, output: Uint8Array): Promise<number> {
  const stream = new SnappyStream(output)
  for await (const part of parts) stream.push(part, false)
  stream.push(new Uint8Array(0), true)
  return stream.length
}

async function decompressZstd(parts: AsyncIterable<Uint8Array>, output: Uint8Array): Promise<number> {
  let length = 0
  await decompressZstdStream(cloneParts(parts), (bytes) => {
    output.set(bytes, length)
    length += bytes.length
  })
  return length
}

const STREAM_DECOMPRESSORS: Record<string, DecompressStream | undefined> = {
  UNCOMPRESSED: copyParts,
  SNAPPY: decompressSnappy,
  GZIP: wrapTransform(() => zlib.createUnzip(STREAM_OPTIONS)),
  BROTLI: wrapTransform(() => zlib.createBrotliDecompress(STREAM_OPTIONS)),
  ZSTD: decompressZstd,
}

/** Returns whether the page of `header` is to be read with `readLargePage`. */
export function isStreamedPage(header: PageHeader, codec: number): boolean {
  const length = header.uncompressedSize
  return length > LARGE_PAGE_BYTES && length <= MAX_PAGE_BYTES && CompressionCodecs[codec] in STREAM_DECOMPRESSORS
}

export interface LargePageSource {
  header: PageHeader
  codec: number
  /** The file range of the page's body. */
  body: ByteRange
  /** The size of each read. */
  partBytes: number
  read(start: number, end: number, allocate: (length: number) => Uint8Array): Promise<Uint8Array>
}

/** Returns the decompressed body of a page, holding one part of its input at a time. Throws if the page is corrupt. */
export async function readLargePage({ header, codec, body, partBytes, read }: LargePageSource): Promise<Uint8Array> {
  const { uncompressedSize: length, checksum: expectedChecksum, dataPageV2 } = header
  // A version 2 page does not compress its levels.
  const levelBytes = dataPageV2 ? dataPageV2.definitionLevelBytes + dataPageV2.repetitionLevelBytes : 0
  if (!(levelBytes >= 0 && levelBytes <= Math.min(length, body.end - body.start)))
    throw new Error('levels are truncated')
  const memory = new HeapScope()
  const buffer = memory.allocateBytes(partBytes)
  let checksum = 0
  async function* readParts(start: number, end: number): AsyncGenerator<Uint8Array> {
    for (let offset = start; offset < end; offset += partBytes) {
      const part = await read(offset, Math.min(offset + partBytes, end), (size) => buffer.subarray(0, size))
      if (expectedChecksum !== undefined) checksum = zlib.crc32(part, checksum)
      yield part
    }
  }
  const decompress = dataPageV2?.isCompressed === false ? copyParts : STREAM_DECOMPRESSORS[CompressionCodecs[codec]]
  const page = acquireBuffer(length)
  const actualLength =
    (await copyParts(readParts(body.start, body.start + levelBytes), page)) +
    (await (decompress as DecompressStream)(readParts(body.start + levelBytes, body.end), page.subarray(levelBytes)))
  memory.free()
  if (expectedChecksum !== undefined && checksum !== expectedChecksum)
    throw new Error('a page does not match its checksum')
  if (actualLength !== length) throw new Error(`a page has ${actualLength} bytes, expected ${length}`)
  return page
}
