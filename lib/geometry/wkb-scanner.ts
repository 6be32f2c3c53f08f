import { FAILED, GeometryScanner, MAX_NESTING } from './scanner.js'
import {
  COLLECTION,
  EWKB_M,
  EWKB_SRID,
  EWKB_Z,
  getOrdinateCount,
  isPathType,
  isRingListType,
  LINEAR_TYPES,
  M,
  MULTI,
  POINT,
  Z,
} from './type-code.js'

const EWKB_FLAGS = EWKB_Z | EWKB_M | EWKB_SRID
const TRUNCATED = 'it is truncated'
const ANY_TYPE = 0

const PLAIN_POINT_BYTES = 21

/**
 * Reads a finite little-endian 2D point, the commonest value, without the scanner. Stores its bounding
 * box at `bboxes[bboxOffset]`. Returns false for any other value.
 */
export function readPlainPoint(
  view: DataView,
  start: number,
  end: number,
  bboxes: Float64Array,
  bboxOffset: number,
): boolean {
  if (end - start !== PLAIN_POINT_BYTES || view.getUint8(start) !== 1 || view.getInt32(start + 1, true) !== POINT)
    return false
  const x = view.getFloat64(start + 5, true)
  const y = view.getFloat64(start + 13, true)
  bboxes[bboxOffset] = bboxes[bboxOffset + 2] = x
  bboxes[bboxOffset + 1] = bboxes[bboxOffset + 3] = y
  return Number.isFinite(x + y)
}

/** ISO WKB and EWKB, in either byte order. Each part has its own byte order and dimensions. */
export class WkbScanner extends GeometryScanner {
  protected readValue(start: number): number {
    return this.readGeometry(start, 0, ANY_TYPE)
  }

  private readGeometry(start: number, depth: number, expectedType: number): number {
    const { view, end, flat } = this
    if (end - start < 9) return this.fail(TRUNCATED)
    const byteOrder = view.getUint8(start)
    if (byteOrder > 1) return this.fail('it has no byte order mark')
    const isLittleEndian = byteOrder === 1
    let type = view.getInt32(start + 1, isLittleEndian)
    let offset = start + 5
    let dimensions = 0
    if (type < POINT || type > COLLECTION) {
      const flags = type & EWKB_FLAGS
      const code = type & ~EWKB_FLAGS
      type = code % 1000
      if (code >= 4000 || type < POINT || (type > COLLECTION && !LINEAR_TYPES[type]))
        return this.fail('its type code is unknown')
      if (type > COLLECTION) this.hasCurves = true
      dimensions = (code / 1000) | (flags & EWKB_Z ? Z : 0) | (flags & EWKB_M ? M : 0)
      this.dimensions |= dimensions
      if (flags !== 0) this.extended = true
      if (flags & EWKB_SRID) {
        // PostGIS once wrote -1 for "unknown".
        if (depth === 0) this.srid = Math.max(0, view.getInt32(offset, isLittleEndian))
        offset += 4
      }
    }
    if (depth === 0) this.typeCode = type
    else if (expectedType !== ANY_TYPE && type !== expectedType) return this.fail('a part has the wrong type')
    if (flat !== undefined) flat.appendShapeValue(type)

    if (type !== POINT) return this.readSequence(offset, type, isLittleEndian, dimensions, depth)
    const next = offset + getVertexStride(dimensions)
    if (next > end) return this.fail(TRUNCATED)
    this.includePoint(view.getFloat64(offset, isLittleEndian), view.getFloat64(offset + 8, isLittleEndian))
    if (flat !== undefined) this.recordVertices(offset, next, isLittleEndian, dimensions)
    return next
  }

  private readSequence(
    start: number,
    type: number,
    isLittleEndian: boolean,
    dimensions: number,
    depth: number,
  ): number {
    if (isPathType(type)) return this.readPath(start, isLittleEndian, dimensions, false)
    const count = this.readCount(start, isLittleEndian, 4)
    if (count === FAILED) return FAILED
    let offset = start + 4
    if (isRingListType(type)) {
      for (let ring = 0; ring < count && offset !== FAILED; ring++)
        offset = this.readPath(offset, isLittleEndian, dimensions, true)
      return offset
    }
    if (depth === MAX_NESTING) return this.failTooDeep()
    const expectedType = type >= COLLECTION ? ANY_TYPE : type - MULTI
    for (let part = 0; part < count && offset !== FAILED; part++)
      offset = this.readGeometry(offset, depth + 1, expectedType)
    return offset
  }

  /** Reads the count at `offset`, and fails unless that many items of `itemBytes` bytes fit in the value. */
  private readCount(offset: number, isLittleEndian: boolean, itemBytes: number): number {
    const remainingBytes = this.end - offset - 4
    if (remainingBytes < 0) return this.fail(TRUNCATED)
    const count = this.view.getInt32(offset, isLittleEndian)
    if (count < 0 || count * itemBytes > remainingBytes)
      return this.fail('an element count exceeds the remaining bytes')
    if (this.flat !== undefined) this.flat.appendShapeValue(count)
    return count
  }

  private readPath(start: number, isLittleEndian: boolean, dimensions: number, isRing: boolean): number {
    const stride = getVertexStride(dimensions)
    const count = this.readCount(start, isLittleEndian, stride)
    if (count === FAILED) return FAILED
    const first = start + 4
    if (count === 0) return first
    const next = first + count * stride
    const { view } = this
    let { xmin, ymin, xmax, ymax } = this
    for (let offset = first; offset < next; offset += stride) {
      const x = view.getFloat64(offset, isLittleEndian)
      const y = view.getFloat64(offset + 8, isLittleEndian)
      if (x < xmin) xmin = x
      if (x > xmax) xmax = x
      if (y < ymin) ymin = y
      if (y > ymax) ymax = y
    }
    this.xmin = xmin
    this.ymin = ymin
    this.xmax = xmax
    this.ymax = ymax
    if (this.flat !== undefined) this.recordVertices(first, next, isLittleEndian, dimensions)
    const last = next - stride
    const isClosed =
      isRing &&
      view.getFloat64(last, isLittleEndian) === view.getFloat64(first, isLittleEndian) &&
      view.getFloat64(last + 8, isLittleEndian) === view.getFloat64(first + 8, isLittleEndian)
    return this.checkPath(count, isRing, isClosed, next)
  }

  private recordVertices(first: number, next: number, isLittleEndian: boolean, dimensions: number): void {
    const { view, flat } = this
    const stride = getVertexStride(dimensions)
    for (let offset = first; offset < next; offset += stride) {
      const z = dimensions & Z ? view.getFloat64(offset + 16, isLittleEndian) : Number.NaN
      const m = dimensions & M ? view.getFloat64(offset + stride - 8, isLittleEndian) : Number.NaN
      flat?.addVertex(view.getFloat64(offset, isLittleEndian), view.getFloat64(offset + 8, isLittleEndian), z, m)
    }
  }
}

function getVertexStride(dimensions: number): number {
  return 8 * getOrdinateCount(dimensions)
}
