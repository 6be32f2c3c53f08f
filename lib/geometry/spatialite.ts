import { COLLECTION, getOrdinateCount, LINE_STRING, M, MULTI_POINT, POINT, POLYGON } from './type-code.js'

const [MBR_END, ENTITY, END] = [0x7c, 0x69, 0xfe]
const MBR_END_OFFSET = 38
/** Set in the byte order mark of a TinyPoint, which has a one-byte type in place of the bounding box and class. */
const TINY_POINT_FLAG = 0x80
const TINY_POINT_TYPE_OFFSET = 6
const MIN_TINY_POINT_BYTES = 24
/** Added to the class of a line or polygon whose inner vertices are float offsets from the previous vertex. */
const COMPRESSED = 1_000_000

/** Returns whether `bytes[start..end]` has the markers of a SpatiaLite BLOB-Geometry or TinyPoint. */
export function hasSpatiaLiteMarkers(bytes: Uint8Array, start: number, end: number): boolean {
  if (bytes[start] !== 0 || bytes[end - 1] !== END || end - start < MIN_TINY_POINT_BYTES) return false
  const byteOrder = bytes[start + 1]
  if (byteOrder > 1) return (byteOrder ^ TINY_POINT_FLAG) <= 1
  return end - start > MBR_END_OFFSET && bytes[start + MBR_END_OFFSET] === MBR_END
}

/** Rewrites SpatiaLite geometry as little-endian ISO WKB. */
export class SpatiaLiteDecoder {
  /** The first `length` bytes are the WKB of the last value. */
  wkb = new Uint8Array(256)
  length = 0
  srid = 0
  private output = new DataView(this.wkb.buffer)
  private input: DataView = this.output
  private offset = 0
  private isLittleEndian = true

  /** Decodes a value that `hasSpatiaLiteMarkers`, and returns whether it is well formed. */
  decode(bytes: Uint8Array, start: number, end: number): boolean {
    // Decompression at most doubles the size of a vertex.
    if (this.wkb.length < 2 * (end - start)) {
      this.wkb = new Uint8Array(4 * (end - start))
      this.output = new DataView(this.wkb.buffer)
    }
    this.input = new DataView(bytes.buffer, bytes.byteOffset + start, end - start - 1)
    this.isLittleEndian = (bytes[start + 1] & 1) === 1
    this.srid = this.input.getInt32(2, this.isLittleEndian)
    this.length = 0
    const isTinyPoint = bytes[start + 1] >= TINY_POINT_FLAG
    this.offset = (isTinyPoint ? TINY_POINT_TYPE_OFFSET : MBR_END_OFFSET) + 1
    try {
      const classType = isTinyPoint ? POINT + 1000 * (bytes[start + TINY_POINT_TYPE_OFFSET] - 1) : this.readInt()
      return this.copyGeometry(classType, false) && this.offset === this.input.byteLength
    } catch (error) {
      // A truncated value makes `input` throw.
      if (error instanceof RangeError) return false
      throw error
    }
  }

  private copyGeometry(classType: number, isEntity: boolean): boolean {
    const isCompressed = classType >= COMPRESSED
    const typeCode = isCompressed ? classType - COMPRESSED : classType
    const [type, dimensions] = [typeCode % 1000, Math.floor(typeCode / 1000)]
    if (type < POINT || type > (isEntity ? POLYGON : COLLECTION) || dimensions > 3) return false
    this.wkb[this.length++] = 1
    this.writeInt(typeCode)
    if (type === POINT) return this.copyVertices(1, dimensions, false)
    const count = this.writeInt(this.readInt())
    if (type === LINE_STRING) return this.copyVertices(count, dimensions, isCompressed)
    for (let index = 0; index < count; index++) {
      if (type < MULTI_POINT) this.copyVertices(this.writeInt(this.readInt()), dimensions, isCompressed)
      else if (this.input.getUint8(this.offset++) !== ENTITY || !this.copyGeometry(this.readInt(), true)) return false
    }
    return true
  }

  private copyVertices(count: number, dimensions: number, isCompressed: boolean): true {
    const { input, output, isLittleEndian } = this
    const ordinateCount = getOrdinateCount(dimensions)
    // M is never compressed.
    const deltaCount = dimensions & M ? ordinateCount - 1 : ordinateCount
    for (let vertex = 0; vertex < count; vertex++) {
      for (let axis = 0; axis < ordinateCount; axis++) {
        const isDelta = isCompressed && vertex > 0 && vertex < count - 1 && axis < deltaCount
        const value = isDelta
          ? output.getFloat64(this.length - 8 * ordinateCount, true) + input.getFloat32(this.offset, isLittleEndian)
          : input.getFloat64(this.offset, isLittleEndian)
        output.setFloat64(this.length, value, true)
        this.offset += isDelta ? 4 : 8
        this.length += 8
      }
    }
    return true
  }

  private readInt(): number {
    this.offset += 4
    return this.input.getUint32(this.offset - 4, this.isLittleEndian)
  }

  private writeInt(value: number): number {
    this.output.setUint32(this.length, value, true)
    this.length += 4
    return value
  }
}
