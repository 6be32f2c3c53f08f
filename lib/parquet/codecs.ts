import { pipeline } from 'node:stream/promises'
import zlib from 'node:zlib'
import { CompressionCodecs } from 'hyparquet/src/constants.js'
import { KiB } from '../common/units.js'
import { type Arena, heap } from './arena.js'
import { compressNative, decompressNative } from './native-zstd.js'
import { decompressSnappy } from './snappy-stream.js'

export const UNCOMPRESSED = 0
export const ZSTD = 6

/** Node has zstd from 22.15. Earlier versions use a WebAssembly build, which cannot stream, and fzstd, which can. */
const HAS_NATIVE_ZSTD = typeof zlib.zstdCompressSync === 'function'
export const STREAM_OPTIONS = { chunkSize: 256 * KiB }

/** Decompresses `input` to its expected `length`. The result shares no memory with `input`. */
type Decompress = (input: Uint8Array, length: number) => Uint8Array
/** Like `Decompress`, with a result that belongs to `memory`. */
export type DecompressPage = (input: Uint8Array, length: number, memory: Arena) => Uint8Array
/** The result is in `memory`, or else owned by the garbage collector. Inputs with the same `column` are alike. */
export type Compress = (input: Uint8Array, level: number, memory?: Arena, column?: object) => Uint8Array

/** Returns the zlib options that decompress `length` bytes into one buffer, instead of concatenating 16 KiB chunks. */
function getSingleBufferOptions(length: number): { chunkSize: number; maxOutputLength: number } {
  return { chunkSize: length + 64, maxOutputLength: length + 1 }
}

function memoizeLoader<T>(load: () => Promise<T>): () => Promise<T> {
  let loaded: Promise<T> | undefined
  return () => {
    loaded ??= load()
    return loaded
  }
}

export const loadZstd = memoizeLoader(async (): Promise<{ compress: Compress; decompress: DecompressPage }> => {
  if (HAS_NATIVE_ZSTD) return { compress: compressNative, decompress: decompressNative }
  const wasm = await import('@bokuweb/zstd-wasm')
  await wasm.init()
  return {
    compress: wasm.compress,
    decompress: adoptOutput((input, length) => wasm.decompress(input, { defaultHeapSize: length })),
  }
})

/** Decompresses `parts`, whose memory must not be reused, and calls `onOutput` with each part of the output in order. */
export async function decompressZstdStream(
  parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  onOutput: (bytes: Uint8Array) => void,
): Promise<void> {
  if (HAS_NATIVE_ZSTD) {
    return pipeline(parts, zlib.createZstdDecompress(STREAM_OPTIONS), async (output: AsyncIterable<Uint8Array>) => {
      for await (const bytes of output) onOutput(bytes)
    })
  }
  const stream = new (await import('fzstd')).Decompress(onOutput)
  for await (const part of parts) stream.push(part)
  stream.push(new Uint8Array(0), true)
}

interface Compressor {
  /** parquet.thrift's CompressionCodec. */
  id: number
  /** Absent if the codec has no levels. */
  levels?: { min: number; max: number; default: number }
  load(): Promise<Compress>
}

export type CodecName = 'uncompressed' | 'snappy' | 'gzip' | 'brotli' | 'zstd'

/** The codecs that can be written, by their names in Iceberg's table properties. */
export const COMPRESSORS: Record<CodecName, Compressor> = {
  uncompressed: { id: UNCOMPRESSED, load: async () => (input) => heap.copy(input) },
  snappy: { id: 1, load: memoizeLoader(async () => (await import('hysnappy')).snappyCompressor()) },
  gzip: {
    id: 2,
    levels: { min: -1, max: 9, default: 6 },
    load: async () => (input, level) => heap.copy(zlib.gzipSync(input, { level })),
  },
  brotli: {
    id: 4,
    levels: { min: 0, max: 11, default: 1 },
    load: async () => (input, level) =>
      heap.copy(zlib.brotliCompressSync(input, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: level } })),
  },
  zstd: { id: ZSTD, levels: { min: -(2 ** 17), max: 22, default: 1 }, load: async () => (await loadZstd()).compress },
}

export function isWritableCodec(name: string): name is CodecName {
  return Object.hasOwn(COMPRESSORS, name)
}

/** Adapts a library's decompressor, which allocates its own output. */
function adoptOutput(decompress: Decompress): DecompressPage {
  return (input, length, memory) => memory.adopt(decompress(input, length))
}

const DECOMPRESSORS: Record<string, () => Promise<DecompressPage>> = {
  UNCOMPRESSED: async () => (input, _, memory) => memory.copy(input),
  SNAPPY: async () => decompressSnappy,
  GZIP: async () => adoptOutput((input, length) => zlib.unzipSync(input, getSingleBufferOptions(length))),
  BROTLI: async () => adoptOutput((input, length) => zlib.brotliDecompressSync(input, getSingleBufferOptions(length))),
  LZ4: async () => adoptOutput((await import('hyparquet-compressors')).decompressLz4),
  LZ4_RAW: async () => adoptOutput((await import('hyparquet-compressors')).decompressLz4Raw),
  ZSTD: async () => (await loadZstd()).decompress,
}

export async function loadDecompressor(
  codec: number,
): Promise<(input: Uint8Array, length: number, memory?: Arena) => Uint8Array> {
  const name = CompressionCodecs[codec] ?? `number ${codec}`
  const decompress = await DECOMPRESSORS[name]?.()
  if (!decompress) throw new Error(`the codec ${name} is not supported`)
  return (input, length, memory = heap) => {
    const output = length === 0 ? new Uint8Array(0) : decompress(input, length, memory)
    if (output.length !== length) throw new Error(`a page has ${output.length} bytes, expected ${length}`)
    // A plain Uint8Array, not a Buffer, so that the kernels see one kind of array.
    return new Uint8Array(output.buffer, output.byteOffset, length)
  }
}
