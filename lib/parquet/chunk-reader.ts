import { Encodings } from 'hyparquet/src/constants.js'
import { CorruptError, getErrorMessage } from '../common/errors.js'
import { KiB, MiB } from '../common/units.js'
import { isRemote } from '../storage/location.js'
import { formatFieldPath } from '../types/type.js'
import { type Arena, HeapScope, heap } from './arena.js'
import { releaseBuffer } from './buffer-pool.js'
import { loadDecompressor } from './codecs.js'
import type { Column, DictionaryValues, Values } from './column.js'
import { concatColumns } from './concat.js'
import { compactDictionary } from './dictionary.js'
import type { ParquetFile, ReadBytes } from './file.js'
import type { ByteRange, Chunk, RowGroup } from './footer.js'
import { isStreamedPage, LARGE_PAGE_BYTES, readLargePage } from './large-page.js'
import { advanceCursor, type Cursor, START_CURSOR, sliceColumn, sliceValues } from './levels.js'
import { type Page, PageDecoder } from './page-decoder.js'
import { type PageLocation, readPageLocations } from './page-index.js'
import type { Leaf } from './schema.js'
import { takeDirect } from './take.js'
import { DICTIONARY_PAGE, type PageHeader, readPageHeader } from './thrift-structs.js'
import { createEmptyValues } from './value-decoder.js'
import { computePlainBytes, hasLongDictionaryEntries } from './value-sizes.js'

const LOOKAHEAD_BYTES = 32 * KiB
const REMOTE_WINDOW_BYTES = MiB
/** The size of each read of a large page. */
const [LOCAL_PART_BYTES, REMOTE_PART_BYTES] = [MiB, 8 * MiB]
/** A page whose values average more than this has long values. */
const LONG_VALUE_BYTES = KiB
/** How many times `maxValueBytes` a read may return of values that are not long. */
const SHORT_VALUE_ALLOWANCE = 16
const MAX_HEADER_BYTES = 16 * MiB
/** PARQUET-816: parquet-mr before 1.2.9 left the dictionary page's header out of a chunk's size. */
const UNCOUNTED_HEADER_BYTES = 100

export interface ChunkReaderOptions {
  /** The chunk's offset index. With it, only the pages that hold the rows being read are fetched. */
  pages?: PageLocation[]
  /** Replaces `file.read`, for example with the result of `preloadRanges`. */
  read?: ReadBytes
  /** The size of each read if `pages` is undefined. */
  windowBytes?: number
}

/** Returns the byte ranges that a reader with the offset index `pages` fetches for `rowRanges`, dictionary first. */
export function getByteRangesForRows(chunk: Chunk, pages: PageLocation[], rowRanges: ByteRange[]): ByteRange[] {
  const isRequested = (page: PageLocation): boolean =>
    rowRanges.some(({ start, end }) => start < page.firstRow + page.rowCount && page.firstRow < end)
  return [{ start: chunk.start, end: pages[0]?.start ?? chunk.end }, ...pages.filter(isRequested)]
}

/** Returns `values` without any reference to their dictionary. */
function copyUsedEntries(values: DictionaryValues): Values {
  return values.dictionary.count === 1
    ? { ...values, dictionary: takeDirect(values.dictionary, Int32Array.of(0)) }
    : compactDictionary(values, values.count / 2, heap)
}

/** A page's header, and the file range of its body. */
interface StoredPage {
  header: PageHeader
  body: ByteRange
}

/** The partial result of one call of `ChunkReader.read`. */
interface ReadState {
  parts: Column[]
  /** Holds the rows copied out of large pages. Undefined if they may become the result, and so go on the heap. */
  memory: HeapScope | undefined
  /** The fraction of `maxValueBytes` that is still free. */
  freeFraction: number
  maxValueBytes: number
}

/**
 * Reads a column chunk sequentially, holding one page at a time. Rows are copied out of a large page or dictionary, so
 * that it can be freed before the next one is loaded.
 */
export class ChunkReader {
  private readonly chunk: Chunk
  private readonly fetch: ReadBytes
  private readonly windowBytes: number
  private pages: PageLocation[] | undefined
  private decoder: PageDecoder | undefined
  private page: Page | undefined
  private cursor: Cursor = START_CURSOR
  private row = 0
  private remainingEntryCount: number
  /** The file offset of the next page, and the bytes already fetched from there on. */
  private offset: number
  private window: Uint8Array = new Uint8Array(0)
  private windowMemory = new HeapScope()
  /** The pages that the partial result refers to. */
  private readonly referencedPages: Page[] = []
  /** A large dictionary, which is loaded only while the data pages refer to it. */
  private largeDictionary: StoredPage | undefined

  constructor(
    private readonly file: ParquetFile,
    private readonly rowGroup: RowGroup,
    readonly leaf: Leaf,
    options: ChunkReaderOptions = {},
  ) {
    this.chunk = rowGroup.chunks[leaf.index]
    this.fetch = options.read ?? ((start, end, allocate) => file.read(start, end, allocate))
    this.windowBytes = options.windowBytes ?? (isRemote(file.location) ? REMOTE_WINDOW_BYTES : 0)
    this.pages = options.pages
    this.offset = this.chunk.start
    this.remainingEntryCount = this.chunk.entryCount
  }

  get uncompressedBytes(): number {
    return this.chunk.uncompressedBytes
  }

  /** The memory that the reader holds between two reads. */
  get heldBytes(): number {
    const values = this.page?.column.values
    const indexBytes = values && values.kind !== 'fixed' ? 4 * values.count : 0
    const dictionaryBytes = this.decoder?.dictionary?.bytes.length ?? 0
    return this.window.length + (this.page?.sizeBytes ?? 0) + indexBytes + dictionaryBytes
  }

  /**
   * Returns the next `rowCount` rows, or all remaining rows, allocated in `arena`. Returns fewer rows, but at least
   * one, if long values would exceed about `maxValueBytes` without their dictionary.
   */
  async read(rowCount: number, arena: Arena = heap, maxValueBytes = Number.POSITIVE_INFINITY): Promise<Column> {
    const parts: Column[] = []
    const memory = arena === heap ? undefined : new HeapScope()
    await this.consumeRows(Math.min(rowCount, this.rowGroup.rowCount - this.row), {
      parts,
      memory,
      freeFraction: 1,
      maxValueBytes,
    })
    if (parts.length === 0)
      return { rowCount: 0, entryCount: 0, rep: undefined, def: 0, values: createEmptyValues(this.leaf) }
    const referencedPages = this.referencedPages.splice(0)
    if (
      arena === heap &&
      parts.length === 1 &&
      (referencedPages.length === 0 || parts[0] === referencedPages[0].column)
    )
      return parts[0]
    // A dictionary that is merged from several parts must outlive the arena, as the chunk's own does.
    const dictionaries = new Set(parts.map(({ values }) => (values.kind === 'dictionary' ? values.dictionary : null)))
    const isExpanded = dictionaries.has(null) && !parts.some(({ values }) => hasLongDictionaryEntries(values))
    const column = concatColumns(parts, dictionaries.size > 1 && !isExpanded ? heap : arena)
    for (const page of referencedPages) if (page !== this.page) page.memory.free()
    memory?.free()
    return column
  }

  async skip(rowCount: number): Promise<void> {
    if (rowCount === 0) return
    const target = Math.min(this.row + rowCount, this.rowGroup.rowCount)
    this.pages ??= (await readPageLocations(this.file, this.rowGroup, [this.leaf]))[0]
    const page = this.pages?.findLast(({ firstRow }) => firstRow <= target)
    if (this.pages && page && page.firstRow > this.row) {
      while (this.offset < this.pages[0].start) await this.loadNextPage()
      this.seekTo(page.start)
      this.releasePage()
      this.row = page.firstRow
    }
    await this.consumeRows(target - this.row)
  }

  /** Frees the memory that no result refers to. The reader cannot be used afterwards. */
  close(): void {
    this.releasePage()
    this.unloadLargeDictionary()
    this.decoder = undefined
    this.window = new Uint8Array(0)
  }

  private isLargePage({ sizeBytes, column }: Page): boolean {
    return sizeBytes > LARGE_PAGE_BYTES || (column.values.kind === 'dictionary' && this.largeDictionary !== undefined)
  }

  private releasePage(): void {
    if (this.page && this.isLargePage(this.page) && !this.referencedPages.includes(this.page)) this.page.memory.free()
    this.page = undefined
  }

  private unloadLargeDictionary(): void {
    if (!this.largeDictionary || !this.decoder?.dictionary) return
    releaseBuffer(this.decoder.dictionary.bytes)
    this.decoder.dictionary = undefined
  }

  /** Returns `rowCount`, or fewer if the values of `page` would exceed the remainder of `state.maxValueBytes`. */
  private limitRowCount(page: Page, rowCount: number, state: ReadState): number {
    const { column } = page
    const { values } = column
    const isDictionary = values.kind === 'dictionary'
    if (isDictionary ? !hasLongDictionaryEntries(values) : values.kind === 'fixed') return rowCount
    // Consumers scan a shared dictionary once for each read, so a read may be as large as it.
    const sharedBytes = isDictionary && !this.largeDictionary ? values.dictionary.bytes.length : 0
    const isLong = isDictionary || page.sizeBytes > LONG_VALUE_BYTES * values.count
    const allowance = Math.max(state.maxValueBytes * (isLong ? 1 : SHORT_VALUE_ALLOWANCE), sharedBytes)
    const measure = (from: Cursor, to: Cursor): number =>
      computePlainBytes(sliceValues(values, from.value, to.value)) / allowance
    const restFraction = isDictionary ? Number.POSITIVE_INFINITY : computePlainBytes(values) / allowance
    if (restFraction < state.freeFraction) {
      state.freeFraction -= measure(this.cursor, { ...this.cursor, value: values.count })
      return rowCount
    }
    for (let from = this.cursor, takenCount = 0; takenCount < rowCount && from.entry < column.entryCount; ) {
      const step = Math.min(Math.ceil((takenCount + 1) / 4), rowCount - takenCount)
      const to = advanceCursor(column, this.leaf.maxDef, from, step)
      state.freeFraction -= measure(from, to)
      takenCount += step
      if (state.freeFraction <= 0) return Math.max(to.row - this.cursor.row, 1)
      from = to
    }
    return rowCount
  }

  private collectRows(page: Page, end: Cursor, { parts, memory }: ReadState, isLastPart: boolean): void {
    const part = sliceColumn(page.column, this.cursor, end)
    const { values } = part
    if (!this.isLargePage(page)) {
      parts.push(part)
      this.referencedPages.push(page)
    } else if (values.kind === 'dictionary' && this.largeDictionary)
      parts.push(concatColumns([{ ...part, values: copyUsedEntries(values) }], memory))
    else if (memory && isLastPart) {
      // No other page is loaded before `read` has copied this part to the arena.
      parts.push(part)
      this.referencedPages.push(page)
    } else parts.push(concatColumns([part], memory))
  }

  /** Returns whether the rows before `target` are complete at the end of the current page. */
  private endsRead(target: number): boolean {
    // Without an offset index, a row of a repeated leaf may go on in the next page.
    return this.row === target && (this.leaf.maxRep === 0 || this.pages !== undefined || this.remainingEntryCount === 0)
  }

  private async consumeRows(rowCount: number, state?: ReadState): Promise<void> {
    let target = this.row + rowCount
    for (;;) {
      if (this.page) {
        const { column } = this.page
        if (state) target = this.row + this.limitRowCount(this.page, target - this.row, state)
        const end = advanceCursor(column, this.leaf.maxDef, this.cursor, target - this.row)
        this.row += end.row - this.cursor.row
        const isLastPart = end.entry < column.entryCount || this.endsRead(target)
        if (state && end.entry > this.cursor.entry) this.collectRows(this.page, end, state, isLastPart)
        this.cursor = end
        if (end.entry < column.entryCount) break
        this.releasePage()
      }
      if (this.endsRead(target)) break
      if (this.remainingEntryCount === 0)
        throw this.createCorruptError(`it has ${this.row} rows, expected ${this.rowGroup.rowCount}`)
      await this.loadNextPage(state ? 0 : target - this.row)
    }
    if (this.row === this.rowGroup.rowCount && (this.page || (!this.pages && this.remainingEntryCount > 0))) {
      throw this.createCorruptError(`it has more than the ${this.row} rows of its row group`)
    }
  }

  /** Loads the next page, or skips it without decoding if it lies within the next `skipRowCount` rows. */
  private async loadNextPage(skipRowCount = 0): Promise<void> {
    if (this.file.decodeChunk) return this.loadWholeChunk(await this.file.decodeChunk(this.rowGroup, this.leaf))
    const header = await this.readNextHeader()
    const length = header.headerSize
    const end = length + header.compressedSize
    const details = header.dataPage ?? header.dataPageV2
    const entryCount = Number(details?.entryCount)
    if (
      this.leaf.maxRep === 0 &&
      end >= length &&
      entryCount > 0 &&
      entryCount <= Math.min(skipRowCount, this.remainingEntryCount)
    ) {
      this.page = undefined
      this.row += entryCount
      this.remainingEntryCount -= entryCount
      return this.seekTo(this.offset + end)
    }
    const stored = { header, body: { start: this.offset + length, end: this.offset + end } }
    const isStreamed = isStreamedPage(header, this.chunk.codec)
    const limit = Math.min(this.chunk.end + UNCOUNTED_HEADER_BYTES, this.file.size)
    if (!(end >= length) || !(isStreamed ? stored.body.end <= limit : await this.fillWindow(end)))
      throw this.createCorruptError('a page runs past the end of its chunk')
    const isFirst = this.remainingEntryCount === this.chunk.entryCount
    const encoding = details && Encodings[details.encoding]
    if (!encoding?.endsWith('DICTIONARY')) this.unloadLargeDictionary()
    else if (this.largeDictionary && !this.decoder?.dictionary) await this.decodePage(this.largeDictionary)
    this.page = undefined
    if (isStreamed && header.type === DICTIONARY_PAGE) this.largeDictionary = stored
    else this.page = await this.decodePage(stored, isStreamed ? undefined : this.window.subarray(length, end))
    if (isFirst && this.page?.column.rep?.[0]) throw this.createCorruptError('it begins in the middle of a row')
    this.cursor = START_CURSOR
    this.remainingEntryCount -= this.page?.column.entryCount ?? 0
    this.seekTo(this.offset + end)
  }

  /** Makes `column` the chunk's only page. */
  private loadWholeChunk(column: Column): void {
    const sizeBytes = column.values.kind === 'dictionary' ? 0 : column.values.bytes.length
    this.page = { column, sizeBytes, memory: new HeapScope() }
    this.remainingEntryCount = 0
  }

  /** Decodes a page from `bytes`, or without them as a stream from the file. */
  private async decodePage({ header, body }: StoredPage, bytes?: Uint8Array): Promise<Page | undefined> {
    const { codec } = this.chunk
    const partBytes = isRemote(this.file.location) ? REMOTE_PART_BYTES : LOCAL_PART_BYTES
    let storageError: unknown
    const read: ReadBytes = (start, end, allocate) =>
      this.fetch(start, end, allocate).catch((error) => {
        storageError = error
        throw error
      })
    try {
      this.decoder ??= new PageDecoder(this.leaf, await loadDecompressor(codec))
      const input = bytes ?? (await readLargePage({ header, codec, body, partBytes, read }))
      return this.decoder.decode(header, input, this.remainingEntryCount, !bytes)
    } catch (error) {
      const isOutOfRange = error instanceof TypeError || error instanceof RangeError
      throw storageError ?? this.createCorruptError(isOutOfRange ? 'a page is corrupt' : getErrorMessage(error))
    }
  }

  /** Returns the next page header. Its length is not stored, so the window grows until it parses. */
  private async readNextHeader(): Promise<PageHeader> {
    for (let minLength = 1; minLength <= MAX_HEADER_BYTES; minLength = Math.max(this.window.length, minLength) * 2) {
      const isFilled = await this.fillWindow(minLength)
      try {
        return readPageHeader(this.window)
      } catch {
        if (!isFilled) break
      }
    }
    throw this.createCorruptError('a page header is corrupt')
  }

  /** Extends the window to at least `length` bytes. Returns false if the chunk has fewer left. */
  private async fillWindow(length: number): Promise<boolean> {
    if (this.window.length >= length) return true
    const from = this.offset + this.window.length
    const requiredEnd = this.offset + length
    const limit = requiredEnd > this.chunk.end ? this.chunk.end + UNCOUNTED_HEADER_BYTES : this.chunk.end
    const page = this.pages?.find(({ end }) => end > this.offset)
    const readAheadEnd = page
      ? Math.min(page.start > this.offset ? page.start : page.end, this.offset + LARGE_PAGE_BYTES)
      : Math.max(requiredEnd + LOOKAHEAD_BYTES, from + this.windowBytes)
    const to = Math.min(Math.max(requiredEnd, readAheadEnd), limit, this.file.size)
    if (to <= from) return false
    const memory = new HeapScope()
    // The fetch fills the buffer after the bytes already held, so that they are not fetched again.
    const held = this.window
    let buffer: Uint8Array | undefined
    const fetched = await this.fetch(from, to, (size) => {
      buffer = memory.allocateBytes(held.length + size)
      buffer.set(held)
      return buffer.subarray(held.length)
    })
    const joined =
      buffer?.subarray(0, held.length + fetched.length) ?? (held.length > 0 ? Buffer.concat([held, fetched]) : fetched)
    this.window = new Uint8Array(joined.buffer, joined.byteOffset, joined.length)
    this.windowMemory.free()
    this.windowMemory = memory
    return this.window.length >= length
  }

  private seekTo(offset: number): void {
    this.window = offset < this.offset ? new Uint8Array(0) : this.window.subarray(offset - this.offset)
    this.offset = offset
    if (this.window.length > 0) return
    this.window = new Uint8Array(0)
    this.windowMemory.free()
  }

  private createCorruptError(reason: string): CorruptError {
    const [file, column] = [this.file.location, formatFieldPath(this.leaf.fieldPath)]
    return new CorruptError('CORRUPT_DATA_FILE', `Column ${column} of ${file} cannot be read: ${reason}.`, {
      file,
      column,
    })
  }
}
