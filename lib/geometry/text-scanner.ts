import { FAILED, GeometryScanner } from './scanner.js'
import { COLLECTION, isPathType, isRingListType, M, MULTI, MULTI_POINT, POINT, Z } from './type-code.js'

export const SPACE = 0x20
export const COMMA = 0x2c
/** Returned by `peek` at the end of the value. */
const END = 0

/** Base class of the WKT and GeoJSON scanners. Both formats nest comma-separated lists of vertices. */
export abstract class TextScanner extends GeometryScanner {
  /** The ordinates of the vertex last read. */
  protected readonly vertex = new Float64Array(4)
  protected abstract readonly open: number
  protected abstract readonly close: number

  /** Reads one vertex of a line or ring, and passes it to `acceptVertex`. */
  protected abstract readVertex(start: number): number
  /** Tries the fast path of plain-path.ts. */
  protected abstract readPlainPath(start: number, isRing: boolean): number
  /** Reads the coordinates of a point that is not empty. */
  protected abstract readPoint(start: number, inMultiPoint: boolean): number
  /** Returns the offset after the marker of an empty list, or `FAILED` if there is none at `start`. */
  protected abstract skipEmpty(start: number): number

  protected peek(offset: number): number {
    return offset < this.end ? this.bytes[offset] : END
  }

  protected skipSpace(start: number): number {
    const { bytes, end } = this
    let offset = start
    for (; offset < end; offset++) {
      const byte = bytes[offset]
      if (byte > SPACE || (byte !== SPACE && byte !== 0x0a && byte !== 0x09 && byte !== 0x0d)) break
    }
    return offset
  }

  protected acceptVertex(dimensions: number): void {
    const { vertex, flat } = this
    this.includePoint(vertex[0], vertex[1])
    this.dimensions |= dimensions
    if (flat === undefined) return
    const z = dimensions & Z ? vertex[2] : Number.NaN
    flat.addVertex(vertex[0], vertex[1], z, dimensions & M ? vertex[2 + (dimensions & Z)] : Number.NaN)
  }

  /** Reads the coordinates of a type whose parts have no keywords. `start` is past any space. */
  protected readCoordinates(start: number, type: number, inMultiPoint: boolean): number {
    const { flat } = this
    if (flat !== undefined) flat.appendShapeValue(type)
    if (isPathType(type)) return this.readPath(start, false)
    if (type !== POINT) return this.readList(start, type, 0)
    const afterEmpty = this.skipEmpty(start)
    if (afterEmpty === FAILED) return this.readPoint(start, inMultiPoint)
    if (flat !== undefined) flat.addEmptyVertex()
    return afterEmpty
  }

  /** Reads a collection's member, whose syntax differs between the formats. */
  protected abstract readMember(start: number, depth: number, parentType?: number): number

  /** Reads the rings of a polygon, or the parts of a multi geometry or collection. */
  protected readList(start: number, type: number, depth: number): number {
    const { flat } = this
    const countIndex = flat === undefined ? 0 : flat.appendShapeValue(0)
    const afterEmpty = this.skipEmpty(start)
    if (afterEmpty !== FAILED) return afterEmpty
    if (this.peek(start) !== this.open) return this.failExpecting(this.open)
    let offset = start
    let count = 0
    do {
      offset = this.skipSpace(offset + 1)
      if (isRingListType(type)) offset = this.readPath(offset, true)
      else if (type >= COLLECTION) offset = this.readMember(offset, depth + 1, type)
      else offset = this.readCoordinates(offset, type - MULTI, type === MULTI_POINT)
      if (offset === FAILED) return FAILED
      offset = this.skipSpace(offset)
      count++
    } while (this.peek(offset) === COMMA)
    if (flat !== undefined) flat.shape[countIndex] = count
    return this.skipByte(offset, this.close)
  }

  private readPath(start: number, isRing: boolean): number {
    const { flat, vertex } = this
    const countIndex = flat === undefined ? 0 : flat.appendShapeValue(0)
    const afterEmpty = this.skipEmpty(start)
    if (afterEmpty !== FAILED) return afterEmpty
    if (this.peek(start) !== this.open) return this.failExpecting(this.open)
    const afterPlain = flat === undefined ? this.readPlainPath(start + 1, isRing) : FAILED
    if (afterPlain !== FAILED) return afterPlain
    let offset = this.readVertex(start + 1)
    const firstX = vertex[0]
    const firstY = vertex[1]
    let count = 1
    for (; offset !== FAILED && this.peek(offset) === COMMA; count++) offset = this.readVertex(offset + 1)
    if (offset === FAILED) return FAILED
    if (this.peek(offset) !== this.close) return this.failExpecting(this.close)
    if (flat !== undefined) flat.shape[countIndex] = count
    return this.checkPath(count, isRing, vertex[0] === firstX && vertex[1] === firstY, offset + 1)
  }

  protected skipByte(offset: number, byte: number): number {
    return this.peek(offset) === byte ? offset + 1 : this.failExpecting(byte)
  }

  protected failExpecting(byte: number): number {
    return this.fail(`a '${String.fromCharCode(byte)}' is missing`)
  }
}

/** Returns the dimensions of a vertex that has `ordinateCount` ordinates and no declared dimensions. */
export function inferDimensions(ordinateCount: number): number {
  return ordinateCount === 2 ? 0 : ordinateCount === 3 ? Z : Z | M
}

export function encodeAscii(text: string): Uint8Array {
  return new TextEncoder().encode(text)
}
