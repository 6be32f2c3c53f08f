import { crc32 } from 'node:zlib'
import { asBuffer } from '../common/bytes.js'

const MAGIC = 0xd1d33964
const COOKIE_WITH_RUNS = 12347
const COOKIE_WITHOUT_RUNS = 12346
const MAX_ARRAY_CARDINALITY = 4096
const BITSET_BYTES = 8192

/** Calls `visit` with each range of positions in a `deletion-vector-v1` blob; `end` is exclusive. Throws if corrupt. */
export function readDeletionVector(blob: Uint8Array, visit: (start: number, end: number) => void): void {
  const bytes = asBuffer(blob)
  const payload = bytes.subarray(4, -4)
  if (bytes.readUInt32BE(0) !== payload.length || payload.readUInt32BE(0) !== MAGIC) {
    throw new Error('it is not a deletion vector')
  }
  if (crc32(payload) !== bytes.readUInt32BE(bytes.length - 4)) throw new Error('its checksum is wrong')
  let offset = 12
  for (let bitmapCount = payload.readBigUInt64LE(4); bitmapCount > 0n; bitmapCount--) {
    const high = payload.readUInt32LE(offset) * 2 ** 32
    offset = readRoaring(payload, offset + 4, (start, end) => visit(high + start, high + end))
  }
}

/** Reads one 32-bit Roaring bitmap in the portable format, and returns where it ends. */
function readRoaring(bytes: Buffer, start: number, visit: (start: number, end: number) => void): number {
  const cookie = bytes.readUInt16LE(start)
  if (cookie !== COOKIE_WITH_RUNS && cookie !== COOKIE_WITHOUT_RUNS) throw new Error('it holds no Roaring bitmap')
  const hasRuns = cookie === COOKIE_WITH_RUNS
  const containerCount = hasRuns ? bytes.readUInt16LE(start + 2) + 1 : bytes.readUInt32LE(start + 4)
  const runFlagsOffset = start + 4
  const headersOffset = runFlagsOffset + (hasRuns ? Math.ceil(containerCount / 8) : 4)
  const hasOffsets = !hasRuns || containerCount >= 4
  const isBitSet = (offset: number, bit: number): boolean =>
    ((bytes.readUInt8(offset + (bit >> 3)) >> (bit & 7)) & 1) === 1
  let offset = headersOffset + containerCount * (hasOffsets ? 8 : 4)
  const readUint16 = (): number => {
    offset += 2
    return bytes.readUInt16LE(offset - 2)
  }
  for (let index = 0; index < containerCount; index++) {
    const base = bytes.readUInt16LE(headersOffset + index * 4) * 2 ** 16
    const cardinality = bytes.readUInt16LE(headersOffset + index * 4 + 2) + 1
    const visitRun = (low: number, length: number): void => visit(base + low, base + low + length)
    if (hasRuns && isBitSet(runFlagsOffset, index)) {
      for (let runCount = readUint16(); runCount > 0; runCount--) visitRun(readUint16(), readUint16() + 1)
    } else if (cardinality <= MAX_ARRAY_CARDINALITY) {
      for (let remainingCount = cardinality; remainingCount > 0; remainingCount--) visitRun(readUint16(), 1)
    } else {
      for (let bit = 0; bit < BITSET_BYTES * 8; bit++) if (isBitSet(offset, bit)) visitRun(bit, 1)
      offset += BITSET_BYTES
    }
  }
  return offset
}
