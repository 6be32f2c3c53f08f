import { isUtf8 } from 'node:buffer'
import { pipeline, Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { CorruptError } from '../../common/errors.js'
import { KiB, MiB } from '../../common/units.js'
import { isRemote } from '../../storage/location.js'
import type { Storage } from '../../storage/storage.js'
import { createRecordError } from './record-error.js'

const FIRST_REQUEST_BYTES = 320 * KiB
const MAX_REMOTE_REQUEST_BYTES = 8 * MiB
const INFLATED_CHUNK_BYTES = 256 * KiB
const GZIP_MAGIC = '\x1f\x8b'
const BYTE_ORDER_MARK = '\xef\xbb\xbf'

export interface TextLocation {
  location: string
  size: number
  version?: string
}

/** Yields the bytes of `file` from `start` on. On S3 the requests grow, as long as the caller keeps reading. */
async function* readChunks(storage: Storage, file: TextLocation, start: number): AsyncGenerator<Uint8Array> {
  const { location, size, version } = file
  const maxLength = isRemote(location) ? MAX_REMOTE_REQUEST_BYTES : FIRST_REQUEST_BYTES
  for (let length = FIRST_REQUEST_BYTES; start < size; start += length, length = Math.min(2 * length, maxLength))
    yield await storage.read(location, { range: { start, end: start + length }, version })
}

/** Yields a copy of each chunk, since a stream may reuse its buffer. */
async function* copyChunks(stream: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  for await (const chunk of stream) yield Buffer.from(chunk)
}

async function* inflateChunks(chunks: AsyncIterable<Uint8Array>, location?: string): AsyncGenerator<Uint8Array> {
  const compressed = Readable.from(chunks, { objectMode: false })
  try {
    // Iterating the last stream throws any error of the pipeline.
    yield* pipeline(compressed, createGunzip({ chunkSize: INFLATED_CHUNK_BYTES }), () => {})
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException
    if (!code?.startsWith('Z_')) throw cause
    throw new CorruptError('CORRUPT_DATA_FILE', `${location ?? 'The input'} cannot be read as gzip: ${message}.`, {
      file: location,
      cause,
    })
  }
}

/** The bytes of a file or a stream. */
interface ByteSource {
  /** Undefined for a stream. */
  location: string | undefined
  /** If not, `open` is called with 0 only. */
  isSeekable: boolean
  open(start: number): AsyncIterable<Uint8Array>
}

/** Reads ranges of uncompressed text. Ascending ranges are cheap; others restart a gzip stream. */
export class TextReader {
  private chunks: AsyncIterator<Uint8Array> | undefined
  private window: Buffer = Buffer.alloc(0)
  private windowStart = 0

  constructor(
    private readonly source: ByteSource,
    readonly isGzipped: boolean,
  ) {}

  get location(): string | undefined {
    return this.source.location
  }

  /** Returns the bytes from `start` to `end` as a byte string, which is shorter at the end of the file. */
  async read(start: number, end: number): Promise<string> {
    return (await this.readBytes(start, end)).toString('latin1')
  }

  /** Returns the bytes from `start` to `end`, which are fewer at the end of the file. They must not be modified. */
  async readBytes(start: number, end: number): Promise<Buffer> {
    const skipsAhead = this.canSeek && start > this.windowStart + this.window.length
    if (!this.chunks || start < this.windowStart || skipsAhead) await this.restart(start)
    const parts: Uint8Array[] = [this.window]
    for (let windowEnd = this.windowStart + this.window.length; windowEnd < end; ) {
      if (windowEnd <= start) [parts.length, this.windowStart] = [0, windowEnd]
      const { done, value } = await (this.chunks as AsyncIterator<Uint8Array>).next()
      if (done) break
      parts.push(value)
      windowEnd += value.length
    }
    const joined = parts.length === 1 && parts[0] === this.window ? this.window : Buffer.concat(parts)
    const skippedBytes = Math.min(start - this.windowStart, joined.length)
    this.window = joined.subarray(skippedBytes)
    this.windowStart += skippedBytes
    return this.window.subarray(0, end - start)
  }

  /** Returns the offset of the first byte after any byte order mark. */
  async findTextStart(): Promise<number> {
    return (await this.read(0, BYTE_ORDER_MARK.length)) === BYTE_ORDER_MARK ? BYTE_ORDER_MARK.length : 0
  }

  /** Yields the text from `start` on in chunks. */
  async *readAll(start = 0): AsyncGenerator<Uint8Array> {
    await this.read(start, start)
    yield this.window
    yield* { [Symbol.asyncIterator]: () => this.chunks as AsyncIterator<Uint8Array> }
  }

  private get canSeek(): boolean {
    return this.source.isSeekable && !this.isGzipped
  }

  private async restart(start: number): Promise<void> {
    await this.chunks?.return?.()
    this.windowStart = this.canSeek ? start : 0
    this.window = Buffer.alloc(0)
    const chunks = this.source.open(this.windowStart)
    this.chunks = (this.isGzipped ? inflateChunks(chunks, this.location) : chunks)[Symbol.asyncIterator]()
  }
}

export function createFileReader(storage: Storage, file: TextLocation, isGzipped: boolean): TextReader {
  const open = (start: number): AsyncIterable<Uint8Array> => readChunks(storage, file, start)
  return new TextReader({ location: file.location, isSeekable: true, open }, isGzipped)
}

/** Returns a reader of `file`, whose first bytes tell whether it is gzipped. */
export async function openFileReader(storage: Storage, file: TextLocation): Promise<TextReader> {
  const reader = createFileReader(storage, file, false)
  return (await reader.read(0, 2)) === GZIP_MAGIC ? createFileReader(storage, file, true) : reader
}

/** Returns a reader of `stream`, plain or gzipped, whose ranges must not descend. */
export async function openStreamReader(stream: AsyncIterable<Uint8Array>): Promise<TextReader> {
  const reader = new TextReader({ location: undefined, isSeekable: false, open: () => copyChunks(stream) }, false)
  if ((await reader.read(0, 2)) !== GZIP_MAGIC) return reader
  return new TextReader({ location: undefined, isSeekable: false, open: () => reader.readAll() }, true)
}

/** Throws `RejectedError` unless `bytes`, which start at `line` of `location`, are UTF-8. */
export function assertUtf8(bytes: Buffer, location: string | undefined, line: number): void {
  if (isUtf8(bytes)) return
  const lines = bytes.toString('latin1').split('\n')
  throw createRecordError(
    location,
    line + lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1'))),
    'it is not UTF-8 text',
    {
      fix: 'Save the file as UTF-8 ("CSV UTF-8" in a spreadsheet), plain or gzipped.',
    },
  )
}
