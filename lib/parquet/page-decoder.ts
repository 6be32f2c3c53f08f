import { crc32 } from 'node:zlib'
import { formatSize } from '../common/units.js'
import { type Arena, asDataView, HeapScope, heap } from './arena.js'
import type { DecompressPage } from './codecs.js'
import type { Column, DirectValues } from './column.js'
import { countLevel } from './levels.js'
import { createOutOfRangeError, decodeHybrid, getBitWidth, readSingleRun } from './rle.js'
import type { Leaf } from './schema.js'
import { type DataPageHeader, type DataPageHeaderV2, DICTIONARY_PAGE, type PageHeader } from './thrift-structs.js'
import { decodePlain, decodeValues, MAX_PAGE_BYTES } from './value-decoder.js'

const BIT_PACKED = 4
const MAX_PAGE_ENTRIES = 2 ** 28

type Levels = Uint8Array | number
type PageParts = { rep: Levels; def: Levels; values: Uint8Array }

function decodeHybridLevels(bytes: Uint8Array, maximum: number, entryCount: number, memory: Arena): Levels {
  if (maximum === 0 || entryCount === 0) return 0
  const width = getBitWidth(maximum)
  const constant = readSingleRun(bytes, width, entryCount, maximum)
  if (constant !== undefined) return constant
  const levels = memory.allocateBytes(entryCount)
  decodeHybrid(bytes, width, levels, maximum)
  return levels
}

/** Decodes the deprecated BIT_PACKED encoding, which stores the most significant bit first. */
function decodeBitPackedLevels(bytes: Uint8Array, maximum: number, entryCount: number): Levels {
  const width = getBitWidth(maximum)
  if (bytes.length * 8 < entryCount * width) throw new Error('levels are truncated')
  const levels = new Uint8Array(entryCount)
  for (let bit = 0; bit < entryCount * width; bit++) {
    const entry = Math.floor(bit / width)
    levels[entry] = (levels[entry] << 1) | ((bytes[bit >>> 3] >> (7 - (bit & 7))) & 1)
  }
  if (levels.some((level) => level > maximum)) throw createOutOfRangeError()
  return levels
}

/** A data page's entries, whose first row may have begun on the page before. */
export interface Page {
  column: Column
  /** Holds all of the column but its dictionary. */
  memory: HeapScope
  /** The decompressed size of its body. */
  sizeBytes: number
}

/** Decodes the pages of one column chunk, in order. No result refers to the input bytes. */
export class PageDecoder {
  dictionary: DirectValues | undefined

  constructor(
    private readonly leaf: Leaf,
    private readonly decompress: DecompressPage,
  ) {}

  /**
   * Returns the decoded data page, or undefined for another page type. With `isDecompressed`, `body` is from
   * `readLargePage`, and the result takes ownership of it.
   */
  decode(header: PageHeader, body: Uint8Array, maxEntryCount: number, isDecompressed = false): Page | undefined {
    const { uncompressedSize: length, checksum, dataPage, dataPageV2 } = header
    if (!(length >= 0 && length <= MAX_PAGE_BYTES)) {
      throw new Error(`a page has ${length} bytes, expected at most ${formatSize(MAX_PAGE_BYTES)}`)
    }
    if (!isDecompressed && checksum !== undefined && crc32(body) !== checksum)
      throw new Error('a page does not match its checksum')
    if (header.type === DICTIONARY_PAGE) {
      const count = header.dictionaryEntryCount as number
      if (!(count >= 0 && count <= length * 8))
        throw new Error(`a dictionary of ${length} bytes declares ${count} entries`)
      this.dictionary = decodePlain(isDecompressed ? body : this.decompress(body, length, heap), count, this.leaf, heap)
    }
    const details = dataPage ?? dataPageV2
    if (!details) return undefined
    const { entryCount } = details
    if (!(entryCount >= 0 && entryCount <= Math.min(maxEntryCount, MAX_PAGE_ENTRIES))) {
      throw new Error(`a page has ${entryCount} values, expected at most ${Math.min(maxEntryCount, MAX_PAGE_ENTRIES)}`)
    }
    const memory = new HeapScope()
    const parts = dataPage
      ? this.splitPageV1(dataPage, isDecompressed ? memory.adopt(body) : this.decompress(body, length, memory), memory)
      : this.splitPageV2(dataPageV2 as DataPageHeaderV2, body, length, memory, isDecompressed)
    const rep =
      typeof parts.rep !== 'number' ? parts.rep : parts.rep ? new Uint8Array(entryCount).fill(parts.rep) : undefined
    const count = countLevel(parts.def, this.leaf.maxDef, 0, entryCount)
    const values = decodeValues(parts.values, details.encoding, count, this.leaf, this.dictionary, memory)
    return {
      column: { rowCount: countLevel(parts.rep, 0, 0, entryCount), entryCount, rep, def: parts.def, values },
      memory,
      sizeBytes: length,
    }
  }

  private splitPageV1(details: DataPageHeader, page: Uint8Array, memory: HeapScope): PageParts {
    const { entryCount } = details
    let offset = 0
    const readLevels = (maximum: number, encoding: number): Levels => {
      if (maximum === 0) return 0
      const isBitPacked = encoding === BIT_PACKED
      const start = isBitPacked ? offset : offset + 4
      offset =
        start +
        (isBitPacked ? Math.ceil((entryCount * getBitWidth(maximum)) / 8) : asDataView(page).getUint32(offset, true))
      return (isBitPacked ? decodeBitPackedLevels : decodeHybridLevels)(
        page.subarray(start, offset),
        maximum,
        entryCount,
        memory,
      )
    }
    const rep = readLevels(this.leaf.maxRep, details.repetitionLevelEncoding)
    const def = readLevels(this.leaf.maxDef, details.definitionLevelEncoding)
    return { rep, def, values: page.subarray(offset) }
  }

  private splitPageV2(
    details: DataPageHeaderV2,
    body: Uint8Array,
    length: number,
    memory: HeapScope,
    isDecompressed: boolean,
  ): PageParts {
    const { entryCount, definitionLevelBytes: defLength, repetitionLevelBytes: repLength, isCompressed } = details
    const levelsEnd = repLength + defLength
    if (!(repLength >= 0 && defLength >= 0 && levelsEnd <= Math.min(body.length, length)))
      throw new Error('levels are truncated')
    const rep = decodeHybridLevels(body.subarray(0, repLength), this.leaf.maxRep, entryCount, memory)
    const def = decodeHybridLevels(body.subarray(repLength, levelsEnd), this.leaf.maxDef, entryCount, memory)
    const stored = body.subarray(levelsEnd)
    if (isDecompressed) return { rep, def, values: memory.adopt(stored) }
    const values = isCompressed ? this.decompress(stored, length - levelsEnd, memory) : memory.copy(stored)
    return { rep, def, values }
  }
}
