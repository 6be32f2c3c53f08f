import { mapConcurrently } from '../common/concurrency.js'
import { CorruptError, getErrorMessage, NotFoundError } from '../common/errors.js'
import { formatSize, KiB, MiB } from '../common/units.js'
import { isRemote } from '../storage/location.js'
import type { ReadOptions, Storage } from '../storage/storage.js'
import { asDataView } from './arena.js'
import type { Column } from './column.js'
import { type ByteRange, type Footer, parseFooter, type RowGroup } from './footer.js'
import { createOtherFormatError, SIGNATURE_BYTES } from './other-formats.js'
import type { Leaf } from './schema.js'
import { decodeText } from './thrift.js'

/** Most footers fit, so that opening a file takes one request. */
export const TAIL_BYTES = 64 * KiB
const MAX_FOOTER_BYTES = 256 * MiB
/** On S3, skipping a smaller gap costs more time than reading through it. */
const REMOTE_GAP_BYTES = 64 * KiB
const MAX_REQUEST_BYTES = 16 * MiB
const CONCURRENT_REQUESTS = 8

export type ReadBytes = (start: number, end: number, allocate?: ReadOptions['allocate']) => Promise<Uint8Array>

export interface ParquetFile extends Footer {
  location: string
  size: number
  /** Bytes fetched from storage so far, the footer included. */
  bytesRead: number
  read: ReadBytes
  /** Set if the file is in another format, and so has no pages. Returns all rows of `leaf` in `rowGroup`. */
  decodeChunk?(rowGroup: RowGroup, leaf: Leaf): Promise<Column>
}

export interface ParquetLocation {
  location: string
  /** A wrong size, as some manifests have, costs two more requests. */
  size?: number
  /** Every read is pinned to it. */
  version?: string
}

async function readFileSize(storage: Storage, location: string): Promise<number> {
  const object = await storage.stat(location)
  if (!object) throw new NotFoundError('FILE_NOT_FOUND', `${location} does not exist.`, { file: location })
  return object.size
}

export async function openParquet(storage: Storage, source: ParquetLocation): Promise<ParquetFile> {
  const { location, version } = source
  const size = source.size ?? (await readFileSize(storage, location))
  const createCorruptError = (reason: string): CorruptError =>
    new CorruptError('CORRUPT_DATA_FILE', `${location} cannot be read as Parquet: ${reason}.`, {
      file: location,
      fix: 'Restore the file or, if it is not part of the data, move it out of the source.',
    })
  const fetch: ReadBytes = (start, end, allocate) =>
    storage.read(location, { range: { start, end }, version, allocate })

  // Requesting one more byte detects a file that is longer than `source.size`.
  const tailStart = Math.max(size - TAIL_BYTES, 0)
  const tail = size === 0 ? new Uint8Array(0) : await fetch(tailStart, size + 1)
  if (tailStart + tail.length !== size && source.size !== undefined) return openParquet(storage, { location, version })
  const magic = decodeText(tail.subarray(-4))
  if (magic === 'PARE') throw createCorruptError('it is encrypted')
  if (magic !== 'PAR1' || size < 12) {
    const head = tailStart === 0 ? tail.subarray(0, SIGNATURE_BYTES) : await fetch(0, SIGNATURE_BYTES)
    throw (
      createOtherFormatError(location, head) ??
      createCorruptError('it is truncated or in another format, as it does not end with PAR1')
    )
  }

  const footerLength = asDataView(tail).getUint32(tail.length - 8, true)
  const footerStart = size - 8 - footerLength
  if (footerStart < 4) throw createCorruptError(`its footer length is ${footerLength}, but the file has ${size} bytes`)
  if (footerLength > MAX_FOOTER_BYTES)
    throw createCorruptError(`its footer has ${footerLength} bytes, expected at most ${formatSize(MAX_FOOTER_BYTES)}`)
  const buffered = footerStart < tailStart ? Buffer.concat([await fetch(footerStart, tailStart), tail]) : tail
  const bufferedStart = size - buffered.length

  let footer: Footer
  try {
    footer = parseFooter(buffered.subarray(footerStart - bufferedStart, -8), footerStart)
  } catch (error) {
    throw createCorruptError(
      error instanceof TypeError || error instanceof RangeError ? 'its footer is corrupt' : getErrorMessage(error),
    )
  }
  const file: ParquetFile = {
    ...footer,
    location,
    size,
    bytesRead: buffered.length,
    async read(start, end, allocate) {
      if (start >= bufferedStart) return buffered.subarray(start - bufferedStart, end - bufferedStart)
      const bytes = await fetch(start, end, allocate)
      this.bytesRead += bytes.length
      return bytes
    },
  }
  return file
}

/** Returns the requests that fetch `ranges` of `file`, with nearby ones coalesced. */
export function coalesceRanges(file: ParquetFile, ranges: ByteRange[]): ByteRange[] {
  const maxGapBytes = isRemote(file.location) ? REMOTE_GAP_BYTES : 0
  const spans: ByteRange[] = []
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = spans.at(-1)
    if (last && start <= last.end + maxGapBytes && end - last.start <= MAX_REQUEST_BYTES)
      last.end = Math.max(last.end, end)
    else if (end > start) spans.push({ start, end })
  }
  return spans
}

/** Fetches `ranges`, coalescing nearby ones, and returns a reader that serves them from memory. */
export async function preloadRanges(file: ParquetFile, ranges: ByteRange[]): Promise<ReadBytes> {
  const spans = coalesceRanges(file, ranges)
  const loaded = await mapConcurrently(spans, CONCURRENT_REQUESTS, (span) => file.read(span.start, span.end))
  return async (start, end) => {
    const index = spans.findIndex((span) => span.start <= start && end <= span.end)
    if (index < 0) return file.read(start, end)
    return loaded[index].subarray(start - spans[index].start, end - spans[index].start)
  }
}
