import { readVarInt } from 'hyparquet/src/thrift.js'
import { copyPair } from '../common/bytes.js'
import { KiB } from '../common/units.js'
import { type Arena, asDataView } from './arena.js'

/** A tag byte and up to four bytes of length or offset. Also the longest preamble. */
const MAX_HEADER_BYTES = 5
/** The longest copy. A longer literal has an operand. */
const MAX_SHORT_ELEMENT_BYTES = 64
/** Covers the bytes that a short element, copied in blocks of 16, reads or writes past a limit. */
const PADDING_BYTES = 128

// Short elements are decoded in one scratch buffer, so that a literal and a copy differ only in their source offset and
// need no branch. Its layout is: input, the preceding output that copies refer to, and new output.
const INPUT_BYTES = 256 * KiB
const HISTORY_BYTES = 64 * KiB
const OUTPUT_START = INPUT_BYTES + PADDING_BYTES + HISTORY_BYTES
const OUTPUT_END = OUTPUT_START + 256 * KiB
const scratch = new Uint8Array(OUTPUT_END + PADDING_BYTES)
const scratchView = new DataView(scratch.buffer)
/** The read and write offsets in `scratch` after `decodeShortElements`. */
const cursors = new Int32Array(2)

/** By tag: the element's length, the high bits of its distance, and the mask of its operand. 0 if it is not short. */
const TAG_TABLE = Int32Array.from({ length: 256 }, (_, tag) => {
  const size = tag >>> 2
  const lengthAndDistance = [size < 60 ? size + 1 : 0, (size & 7) + 4 + ((tag >>> 5) << 8), size + 1, 0][tag & 3]
  return lengthAndDistance | ([0, 0xff, 0xffff, 0][tag & 3] << 16)
})

const createCorruptionError = (): Error => new Error('the snappy data is corrupt')

/** Copies byte by byte, so that an overlap of the two ranges repeats the pattern. */
function copyForward(bytes: Uint8Array, from: number, to: number, length: number): void {
  for (let index = 0; index < length; index++) bytes[to + index] = bytes[from + index]
}

/**
 * Advances `positions` until a limit, or an element that is long, reads before `historyStart`, overlaps its source
 * within a double or holds a NaN. The arrays are parameters, since a bundler turns module constants into variables.
 */
function decodeShortElements(
  view: DataView,
  tags: Int32Array,
  positions: Int32Array,
  readLimit: number,
  writeLimit: number,
  historyStart: number,
): void {
  let read = positions[0]
  let write = positions[1]
  while (read < readLimit && write < writeLimit) {
    const header = view.getInt32(read, true)
    const entry = tags[header & 0xff]
    const length = entry & 0xff
    const kind = header & 3
    // All ones for a literal.
    const literalMask = (kind - 1) >> 31
    const distance = ((header >> 8) & (entry >>> 16)) | (entry & 0x700)
    const copyStart = (write - distance) | 0
    if (((length - 1) | (copyStart - historyStart) | ((distance - 8) & ~literalMask)) < 0) break
    const from = ((read + 1) & literalMask) | (copyStart & ~literalMask)
    let sum = copyPair(view, from, write)
    for (let copied = 16; copied < length; copied = (copied + 16) | 0)
      sum += copyPair(view, (from + copied) | 0, (write + copied) | 0)
    if (Number.isNaN(sum)) break
    read = (read + 1 + kind + ((((header & 0xff) >> 2) + 1) & literalMask)) | 0
    write = (write + length) | 0
  }
  positions[0] = read
  positions[1] = write
}

/** Decodes one raw snappy block into `output`, from input that arrives in parts of any size. */
export class SnappyStream {
  /** Bytes of `output` that are filled. */
  length = 0
  private literalBytesLeft = 0
  private hasReadPreamble = false
  /** The end of the previous part, where a header may be incomplete. */
  private remainder: Uint8Array = new Uint8Array(0)

  constructor(private readonly output: Uint8Array) {}

  /** Decodes `part`, and keeps no reference to it. Throws if the data is corrupt or overflows the output. */
  push(part: Uint8Array, isLast: boolean): void {
    const joined = this.remainder.length > 0 ? Buffer.concat([this.remainder, part]) : part
    const input = new Uint8Array(joined.buffer, joined.byteOffset, joined.length)
    const headerLimit = isLast ? input.length : input.length - MAX_HEADER_BYTES
    let offset = 0
    if (!this.hasReadPreamble && headerLimit > 0) {
      while (input[offset++] >= 0x80);
      this.hasReadPreamble = true
    }
    offset = this.copyLiteral(input, offset)
    while (offset < headerLimit) {
      offset = this.decodeWindow(input, offset)
      if (offset < headerLimit) offset = this.decodeElement(input, offset)
    }
    if (offset > input.length || (isLast && this.literalBytesLeft > 0)) throw createCorruptionError()
    this.remainder = input.slice(offset)
  }

  /** Decodes the elements at `start` that fit in `scratch`, and returns the offset after them. */
  private decodeWindow(input: Uint8Array, start: number): number {
    const { output, length } = this
    const inputLength = Math.min(input.length - start, INPUT_BYTES)
    const outputEnd = Math.min(OUTPUT_START + output.length - length, OUTPUT_END)
    const [readLimit, writeLimit] = [inputLength - MAX_SHORT_ELEMENT_BYTES, outputEnd - MAX_SHORT_ELEMENT_BYTES]
    if (readLimit <= 0 || writeLimit <= OUTPUT_START) return start
    const historyStart = OUTPUT_START - Math.min(length, HISTORY_BYTES)
    scratch.set(input.subarray(start, start + inputLength))
    scratch.set(output.subarray(length - (OUTPUT_START - historyStart), length), historyStart)
    cursors[0] = 0
    cursors[1] = OUTPUT_START
    do decodeShortElements(scratchView, TAG_TABLE, cursors, readLimit, writeLimit, historyStart)
    while (
      cursors[0] < readLimit &&
      cursors[1] < writeLimit &&
      decodeOtherElement(inputLength, outputEnd, output, length)
    )
    output.set(scratch.subarray(OUTPUT_START, cursors[1]), length)
    this.length += cursors[1] - OUTPUT_START
    return start + cursors[0]
  }

  /** Decodes the element at `start` directly into the output, and returns the offset after it. */
  private decodeElement(input: Uint8Array, start: number): number {
    const { end, length, distance } = parseElement(input, start)
    if (distance === undefined) {
      this.literalBytesLeft = length
      return this.copyLiteral(input, end)
    }
    if (distance > this.length || this.length + length > this.output.length) throw createCorruptionError()
    copyForward(this.output, this.length - distance, this.length, length)
    this.length += length
    return end
  }

  /** Copies the part of the current literal that `input` has from `start`, and returns the offset after it. */
  private copyLiteral(input: Uint8Array, start: number): number {
    const count = Math.min(this.literalBytesLeft, input.length - start)
    if (count < 0 || this.length + this.literalBytesLeft > this.output.length) throw createCorruptionError()
    this.output.set(input.subarray(start, start + count), this.length)
    this.length += count
    this.literalBytesLeft -= count
    return start + count
  }
}

/** Returns the end of the header at `start`, and its element's length. `distance` is undefined for a literal. */
function parseElement(input: Uint8Array, start: number): { end: number; length: number; distance: number | undefined } {
  const tag = input[start]
  const [kind, size] = [tag & 3, tag >>> 2]
  const operandBytes = kind === 0 ? Math.max(size - 59, 0) : kind === 3 ? 4 : kind
  let operand = 0
  for (let index = 0; index < operandBytes; index++) operand |= input[start + 1 + index] << (8 * index)
  const distance = kind === 0 ? undefined : kind === 1 ? ((tag >>> 5) << 8) | operand : operand
  if (operand < 0 || distance === 0) throw createCorruptionError()
  const length = kind === 1 ? (size & 7) + 4 : (kind === 0 && operandBytes > 0 ? operand : size) + 1
  return { end: start + 1 + operandBytes, length, distance }
}

/**
 * Decodes the element at `cursors`, at which `decodeShortElements` stopped. `output` has the `outputLength` bytes before
 * the window. Returns false if the element does not fit in the window.
 */
function decodeOtherElement(inputEnd: number, outputEnd: number, output: Uint8Array, outputLength: number): boolean {
  const write = cursors[1]
  const { end, length, distance } = parseElement(scratch, cursors[0])
  if (write + length > outputEnd) return false
  if (distance === undefined) {
    if (end + length > inputEnd) return false
    scratch.copyWithin(write, end, end + length)
  } else {
    const from = write - distance - OUTPUT_START
    if (outputLength + from < 0) return false
    for (let index = 0; index < length; index++) {
      const offset = from + index
      scratch[write + index] = offset < 0 ? output[outputLength + offset] : scratch[OUTPUT_START + offset]
    }
  }
  cursors[0] = distance === undefined ? end + length : end
  cursors[1] = write + length
  return true
}

/** Decompresses the block `input` into `memory`. Throws if it is corrupt, or declares more than `maxLength` bytes. */
export function decompressSnappy(input: Uint8Array, maxLength: number, memory: Arena): Uint8Array {
  const length = readVarInt({ view: asDataView(input), offset: 0 })
  if (!(length >= 0 && length <= maxLength))
    throw new Error(`snappy data declares ${length} bytes, expected at most ${maxLength}`)
  const output = memory.allocateBytes(length)
  const stream = new SnappyStream(output)
  stream.push(input, true)
  if (stream.length !== length) throw createCorruptionError()
  return output
}
