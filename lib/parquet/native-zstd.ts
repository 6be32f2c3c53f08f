// `zlib.zstdCompressSync` and `zstdDecompressSync` create a context and a buffer for every page, which adds half to their
// time, and their garbage starts a full collection every few megabytes. Node has no public synchronous call that reuses
// either, so this module calls the handle of a stream, as those functions do.
import zlib from 'node:zlib'
import { GeobergError } from '../common/errors.js'
import { MiB } from '../common/units.js'
import { type Arena, heap } from './arena.js'
import { releaseBuffer } from './buffer-pool.js'
import { HashLogTuner } from './zstd-tuning.js'

type Range = [bytes: Uint8Array, offset: number, length: number]

interface ZstdStream extends zlib.ZstdCompress {
  _handle: { writeSync(flush: number, ...inputAndOutput: [...Range, ...Range]): void }
  /** The unused output and input bytes of the last write. */
  _writeState: Uint32Array
  reset(): void
}

/** Fits a page of the usual maximum size. Only the part that is written becomes resident. */
const scratch = heap.allocateBytes(4 * MiB)
/** The longest minimum that zstd allows. */
const TUNED_MIN_MATCH = 7
const streams = new Map<string, ZstdStream>()
const tunersByColumn = new WeakMap<object, HashLogTuner>()
let decompressor: ZstdStream | undefined

/** A failure destroys `stream`, which its caller detects before the event is emitted. */
const silenceErrors = (stream: zlib.ZstdCompress): ZstdStream => stream.on('error', () => {}) as ZstdStream

function createStream(level: number, hashLog: number | undefined): ZstdStream {
  const { ZSTD_c_compressionLevel, ZSTD_c_hashLog, ZSTD_c_minMatch } = zlib.constants
  const tuned = hashLog === undefined ? {} : { [ZSTD_c_hashLog]: hashLog, [ZSTD_c_minMatch]: TUNED_MIN_MATCH }
  return silenceErrors(zlib.createZstdCompress({ params: { [ZSTD_c_compressionLevel]: level, ...tuned } }))
}

/** Compresses `input` to one frame in `output`, and returns its length. */
function writeFrame(input: Uint8Array, output: Uint8Array, level: number, hashLog: number | undefined): number {
  const key = `${level} ${hashLog}`
  const stream = streams.get(key) ?? createStream(level, hashLog)
  streams.set(key, stream)
  stream._handle.writeSync(zlib.constants.ZSTD_e_end, input, 0, input.length, output, 0, output.length)
  const [unusedOutputBytes, unusedInputBytes] = stream._writeState
  if (!stream.destroyed && unusedOutputBytes > 0 && unusedInputBytes === 0) return output.length - unusedOutputBytes
  streams.delete(key)
  throw new GeobergError('INTERNAL_ERROR', `zstd failed to compress ${input.length} bytes.`)
}

function getTuner(column: object): HashLogTuner {
  const tuner = tunersByColumn.get(column) ?? new HashLogTuner()
  tunersByColumn.set(column, tuner)
  return tuner
}

/** Compresses `input` to one zstd frame in `memory`. Level 1 is tuned for each `column`. Needs Node 22.15. */
export function compressNative(input: Uint8Array, level: number, memory: Arena = heap, column?: object): Uint8Array {
  // More than ZSTD_compressBound, so a complete frame leaves some of it unused.
  const maxLength = input.length + (input.length >>> 7) + 256
  const output = maxLength <= scratch.length ? scratch : new Uint8Array(maxLength)
  const write = (hashLog: number | undefined): number => writeFrame(input, output, level, hashLog)
  const length = write(column && level === 1 ? getTuner(column).chooseHashLog(input.length, write) : undefined)
  const frame = memory.copy(output.subarray(0, length))
  if (output !== scratch) releaseBuffer(output)
  return frame
}

/** Decompresses the frames of `input` into `memory`, up to one byte more than the expected `length`. Needs Node 22.15. */
export function decompressNative(input: Uint8Array, length: number, memory: Arena): Uint8Array {
  if (!decompressor || decompressor.destroyed) decompressor = silenceErrors(zlib.createZstdDecompress())
  // A truncated input leaves the stream inside a frame.
  decompressor.reset()
  const output = memory.allocateBytes(length + 1)
  let [readOffset, writeOffset] = [0, 0]
  for (let previousOffset = -1; readOffset > previousOffset && readOffset < input.length; ) {
    const unread: Range = [input, readOffset, input.length - readOffset]
    decompressor._handle.writeSync(
      zlib.constants.ZSTD_e_end,
      ...unread,
      output,
      writeOffset,
      output.length - writeOffset,
    )
    if (decompressor.errored) throw decompressor.errored
    previousOffset = readOffset
    writeOffset = output.length - decompressor._writeState[0]
    readOffset = input.length - decompressor._writeState[1]
  }
  return output.subarray(0, writeOffset)
}
