import type { FlatGeometry } from './flat-geometry.js'
import { EWKB_M, EWKB_SRID, EWKB_Z, getOrdinateCount, isPathType, isRingListType, M, POINT, Z } from './type-code.js'

const LITTLE_ENDIAN = 1

/** Returns an upper bound on the bytes that `writeWkb` writes for `flat`. */
export function computeMaxWkbSize(flat: FlatGeometry): number {
  return 4 + 5 * flat.shapeLength + 8 * getOrdinateCount(flat.dimensions) * flat.vertexCount
}

/** Writes little-endian ISO WKB, or with `extended` EWKB and its SRID. Returns the offset after it. */
export function writeWkb(flat: FlatGeometry, extended: boolean, view: DataView, start: number): number {
  const { shape, ordinates, dimensions } = flat
  const flags = (dimensions & Z ? EWKB_Z : 0) | (dimensions & M ? EWKB_M : 0)
  const dimensionCode = extended ? flags : 1000 * dimensions
  let offset = start
  let ordinateOffset = 0
  // `shape` is in WKB's own order, so the parts of a collection need no recursion.
  for (let index = 0; index < flat.shapeLength; ) {
    const hasSrid = extended && index === 0 && flat.srid !== 0
    const type = shape[index++]
    view.setUint8(offset, LITTLE_ENDIAN)
    view.setInt32(offset + 1, (type + dimensionCode) | (hasSrid ? EWKB_SRID : 0), true)
    offset += 5
    if (hasSrid) {
      view.setInt32(offset, flat.srid, true)
      offset += 4
    }
    let remainingPaths = 1
    if (type !== POINT && !isPathType(type)) {
      view.setInt32(offset, shape[index], true)
      offset += 4
      remainingPaths = isRingListType(type) ? shape[index] : 0
      index++
    }
    for (; remainingPaths > 0; remainingPaths--) {
      let vertexCount = 1
      if (type !== POINT) {
        vertexCount = shape[index++]
        view.setInt32(offset, vertexCount, true)
        offset += 4
      }
      for (; vertexCount > 0; vertexCount--, ordinateOffset += 4) {
        view.setFloat64(offset, ordinates[ordinateOffset], true)
        view.setFloat64(offset + 8, ordinates[ordinateOffset + 1], true)
        offset += 16
        if (dimensions & Z) {
          view.setFloat64(offset, ordinates[ordinateOffset + 2], true)
          offset += 8
        }
        if (dimensions & M) {
          view.setFloat64(offset, ordinates[ordinateOffset + 3], true)
          offset += 8
        }
      }
    }
  }
  return offset
}
