import { asDataView } from './arena.js'

// Parquet's hybrid of run lengths and bit packing, for levels, dictionary ids and booleans.

type Integers = Uint8Array | Int32Array

export function getBitWidth(maximum: number): number {
  return 32 - Math.clz32(maximum)
}

export const createOutOfRangeError = (): Error => new Error('a level or dictionary id is out of range')

/** Returns a negative number if a value is above `maximum`. */
function unpackWords(
  view: DataView,
  start: number,
  width: number,
  output: Integers,
  outputOffset: number,
  count: number,
  maximum: number,
): number {
  const mask = (1 << width) - 1
  let overflowBits = 0
  for (let i = 0, bit = 0; i < count; i++, bit += width) {
    const value = (view.getInt32(start + (bit >>> 3), true) >>> (bit & 7)) & mask
    output[outputOffset + i] = value
    overflowBits |= maximum - value
  }
  return overflowBits
}

/** The widest values of which four fit in the word that is read at their first byte. */
const MAX_QUAD_WIDTH = 6

/** Like `unpackWords` for an `output` of bytes, of which it stores four at once. `count` is a multiple of four. */
function unpackQuads(
  view: DataView,
  start: number,
  width: number,
  output: DataView,
  outputOffset: number,
  count: number,
  maximum: number,
): number {
  const mask = (1 << width) - 1
  const gap = 8 - width
  // Adding this sets the high bit of each byte that is above `maximum`.
  const margins = Math.imul(127 - maximum, 0x01010101)
  let overflowBits = 0
  for (let i = 0, bit = 0; i < count; i += 4, bit += width << 2) {
    const packed = view.getInt32(start + (bit >>> 3), true) >> (bit & 7)
    const quad =
      (packed & mask) |
      ((packed << gap) & (mask << 8)) |
      ((packed << (gap << 1)) & (mask << 16)) |
      ((packed << (3 * gap)) & (mask << 24))
    output.setInt32(outputOffset + i, quad, true)
    overflowBits |= quad + margins
  }
  return -(overflowBits & 0x808080) | overflowBits
}

/**
 * Unpacks `count` values of at most `maximum`, least significant bit first, from `input[start..]` into
 * `output[outputOffset..]`.
 */
export function unpackBits(
  input: DataView,
  start: number,
  width: number,
  output: Integers,
  outputOffset: number,
  count: number,
  maximum: number,
): void {
  const available = input.byteLength - start
  if (count * width > available * 8) throw new Error('bit-packed values are truncated')
  // A value can be read with one word if it starts four bytes before the end and is not too wide.
  const wordReadCount =
    width <= 25 && count < 2 ** 26 ? Math.max(Math.min(count, Math.floor(((available - 4) * 8) / width)), 0) : 0
  if (unpackWords(input, start, width, output, outputOffset, wordReadCount, maximum) < 0) throw createOutOfRangeError()
  for (let i = wordReadCount; i < count; i++) {
    const first = start + Math.floor((i * width) / 8)
    let window = 0
    for (let byte = Math.min(first + 4, input.byteLength - 1); byte >= first; byte--)
      window = window * 256 + input.getUint8(byte)
    const value = Math.floor(window / (1 << ((i * width) % 8))) % 2 ** width
    if (value > maximum) throw createOutOfRangeError()
    output[outputOffset + i] = value
  }
}

class RunReader {
  offset = 0

  constructor(private readonly input: Uint8Array) {}

  private readByte(): number {
    if (this.offset >= this.input.length) throw new Error('run-length data is truncated')
    return this.input[this.offset++]
  }

  readHeader(): number {
    let value = 0
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.readByte()
      value |= (byte & 127) << shift
      if (byte < 128) return value
    }
    throw new Error('a run length is too large')
  }

  readValue(width: number, maximum: number): number {
    let value = 0
    for (let shift = 0; shift < width; shift += 8) value |= this.readByte() << shift
    if (value < 0 || value > maximum) throw createOutOfRangeError()
    return value
  }
}

export function decodeHybrid(input: Uint8Array, width: number, output: Integers, maximum: number): void {
  if (width > 32) throw new Error(`a bit width of ${width} is too large`)
  if (maximum < 0) throw createOutOfRangeError()
  if (width === 0) return void output.fill(0)
  const view = asDataView(input)
  const quads = output instanceof Uint8Array && width <= MAX_QUAD_WIDTH ? asDataView(output) : undefined
  const runs = new RunReader(input)
  const [inputLength, outputLength] = [input.length, output.length]
  for (let filled = 0; filled < outputLength; ) {
    const header = runs.readHeader()
    const count = Math.min(header & 1 ? (header >>> 1) * 8 : header >>> 1, outputLength - filled)
    if (header & 1) {
      const start = runs.offset
      runs.offset += (header >>> 1) * width
      // Most runs are short, and not near the end, where a word cannot be read.
      if (width > 25 || header >>> 20 > 0 || runs.offset + 4 > inputLength || count & 3)
        unpackBits(view, start, width, output, filled, count, maximum)
      else if (
        (quads
          ? unpackQuads(view, start, width, quads, filled, count, maximum)
          : unpackWords(view, start, width, output, filled, count, maximum)) < 0
      )
        throw createOutOfRangeError()
    } else {
      const value = runs.readValue(width, maximum)
      if (count > 64) output.fill(value, filled, filled + count)
      else if (quads && filled + count + 4 <= outputLength)
        for (let i = 0; i < count; i += 4) quads.setInt32(filled + i, Math.imul(value, 0x01010101))
      else for (let i = 0; i < count; i++) output[filled + i] = value
    }
    filled += count
  }
}

/** Returns the value of the first run, if that run covers `count` values. */
export function readSingleRun(input: Uint8Array, width: number, count: number, maximum: number): number | undefined {
  const runs = new RunReader(input)
  const header = runs.readHeader()
  return (header & 1) === 0 && header >>> 1 >= count ? runs.readValue(width, maximum) : undefined
}

function writeVarint(output: Uint8Array, start: number, value: number): number {
  let offset = start
  let rest = value
  for (; rest >= 128; rest >>>= 7) output[offset++] = rest | 128
  output[offset++] = rest
  return offset
}

/** Writes one run and returns the offset after it, as the other encoders here do. */
export function encodeRun(value: number, count: number, width: number, output: Uint8Array, start: number): number {
  let offset = writeVarint(output, start, count * 2)
  for (let shift = 0; shift < width; shift += 8) output[offset++] = value >>> shift
  return offset
}

/** Packs whole groups of eight, and overwrites up to four bytes after them. `width` is at most 24. */
function packGroups(values: Integers, from: number, to: number, width: number, output: DataView, start: number): void {
  // Four narrow values are joined and packed as one.
  const step = width <= 6 ? 4 : 1
  for (let i = from, offset = start, pending = 0, bits = 0; i < to; i += step) {
    let value = values[i]
    if (step === 4) value |= (values[i + 1] | ((values[i + 2] | (values[i + 3] << width)) << width)) << width
    pending |= value << bits
    bits += step * width
    output.setInt32(offset, pending, true)
    offset += bits >> 3
    pending >>= bits & 24
    bits &= 7
  }
}

const lastGroup = new Int32Array(8)

/** Packs `values[from..to]`, padded with zeros to a multiple of eight. */
export function packBits(
  values: Integers,
  from: number,
  to: number,
  width: number,
  output: DataView,
  start: number,
): number {
  const groups = (to - from) >>> 3
  const rest = from + 8 * groups
  packGroups(values, from, rest, width, output, start)
  if (rest === to) return start + groups * width
  lastGroup.fill(0).set(values.subarray(rest, to))
  packGroups(lastGroup, 0, 8, width, output, start + groups * width)
  return start + (groups + 1) * width
}

export function computeMaxHybridSize(count: number, width: number): number {
  return Math.ceil(count / 8) * (width + 2) + 16
}

/** Returns the first index, in steps of eight from `from`, at which `length` equal values begin, or else `to`. */
function findNextRun(values: Integers, from: number, to: number, length: number): number {
  for (let i = from; i + length <= to; i += 8) {
    const value = values[i]
    // Comparing several values per branch makes the common case, no run, predictable.
    if (
      ((values[i + 1] ^ value) |
        (values[i + 3] ^ value) |
        (values[i + 5] ^ value) |
        (values[i + 7] ^ value) |
        (values[i + length - 1] ^ value)) !==
      0
    )
      continue
    if (findRunEnd(values, i, i + length) === i + length) return i
  }
  return to
}

function findRunEnd(values: Integers, from: number, to: number): number {
  let end = from
  for (const value = values[from]; end < to && values[end] === value; ) end++
  return end
}

export function encodeHybrid(values: Integers, width: number, output: Uint8Array, start: number): number {
  // A shorter run takes more bytes than packing it would.
  const minRunLength = width <= 2 ? 32 : 16
  const view = asDataView(output)
  let offset = start
  for (let from = 0; from < values.length; ) {
    const runStart = findNextRun(values, from, values.length, minRunLength)
    if (runStart > from)
      offset = packBits(
        values,
        from,
        runStart,
        width,
        view,
        writeVarint(output, offset, ((runStart - from + 7) >>> 3) * 2 + 1),
      )
    from = runStart < values.length ? findRunEnd(values, runStart, values.length) : runStart
    if (from > runStart) offset = encodeRun(values[runStart], from - runStart, width, output, offset)
  }
  return offset
}
